//! The exact sums of columns, for each status.

use bagdiff::compare::{CompareOptions, CompareResult, RowDiff, RowStatus, compare};
use bagdiff::{Error, PerSide, Result, Side};
use bagdiff_read::MemoryTable;

use crate::encoding::cell::Scratch;
use crate::fixed_point::{FixedPoint, NumberReader, make_row_error};
use crate::plan::lookup::{find_column, find_columns, make_unknown_column_error, split_names};
use crate::result::ComparedTables;

/// The sums of one column.
pub struct ColumnTotal {
    /// The name of the column: on the left, if it is there.
    pub name: String,
    /// The sums on each side that has the column, all at the largest scale of its values.
    pub sides: PerSide<Option<SideTotal>>,
    pub(super) readers: PerSide<Option<NumberReader>>,
}

/// The sums of a column on one side: `all = matched + changed + unmatched`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SideTotal {
    pub all: FixedPoint,
    pub matched: FixedPoint,
    pub changed: FixedPoint,
    pub unmatched: FixedPoint,
}

/// The sums of a column in some of the splits of one side.
#[derive(Clone, Default)]
struct PartialSums {
    /// In the order of the fields of [`SideTotal`].
    sums: [FixedPoint; 4],
    /// The first currency symbol.
    currency: String,
}

impl PartialSums {
    /// Adds `amount` to the sum of all rows and to that at `sum_index`. Returns why that is not possible.
    #[inline]
    fn add(&mut self, sum_index: usize, amount: FixedPoint, currency: &str) -> Result<(), String> {
        if self.currency.is_empty() {
            self.currency.push_str(currency);
        } else if !currency.is_empty() && self.currency != currency {
            return Err(format!("would add {currency} to {}", self.currency));
        }
        for index in [0, sum_index] {
            self.sums[index] = self.sums[index].checked_add(amount).ok_or("exceeds 38 digits")?;
        }
        Ok(())
    }
}

/// Returns the sums of each column that the `total` option names.
pub(super) fn compute_totals(compared: &ComparedTables) -> Result<Vec<ColumnTotal>> {
    let (plan, mut totals) = (&compared.plan, Vec::<ColumnTotal>::new());
    let schemas = Side::BOTH.map(|side| plan.schema(side));
    for name in split_names(&plan.options().total, &schemas) {
        let Some(side) = Side::BOTH.into_iter().find(|&side| !find_columns(schemas[side], name).is_empty())
        else {
            return Err(make_unknown_column_error(schemas[0], name, Some(schemas[1])));
        };
        let index = find_column(schemas[side], name)?;
        let mut pairs = plan.columns().compared.iter().chain(&plan.columns().excluded);
        let unpaired = Side::BOTH.map(|candidate| (candidate == side).then_some(index));
        let indices = pairs.find(|pair| pair[side] == index).map_or(unpaired, |pair| pair.map(Some));
        let names = Side::BOTH.map(|side| indices[side].map(|index| &schemas[side].columns[index].name));
        let rules = names.iter().flatten().map(|name| plan.options().get_column_rules(name)).collect();
        let readers = Side::BOTH.map(|side| {
            indices[side].map(|index| {
                NumberReader::new(schemas[side], index, rules, plan.options().sides[side].read.decimal_mark)
            })
        });
        let name = names[0].or(names[1]).cloned().unwrap_or_default();
        if totals.iter().all(|total| total.name != name) {
            totals.push(ColumnTotal { name, sides: [None; 2], readers });
        }
    }
    if totals.is_empty() {
        return Ok(totals);
    }
    let sum_sides = |totals: &[ColumnTotal]| {
        Ok::<_, Error>([sum_side(compared, Side::Left, totals)?, sum_side(compared, Side::Right, totals)?])
    };
    let mut sums = sum_sides(&totals)?;
    let resolve =
        |total: &mut ColumnTotal| NumberReader::resolve_formats(total.readers.each_mut().map(Option::as_mut));
    if totals.iter_mut().map(resolve).filter(|&has_changed| has_changed).count() > 0 {
        sums = sum_sides(&totals)?;
    }
    compared.inputs.check_known_files(&Side::BOTH, &compared.resources)?;
    for (index, total) in totals.iter_mut().enumerate() {
        let scale = sums[0][index].sums[0].scale.max(sums[1][index].sums[0].scale);
        for side in Side::BOTH.into_iter().filter(|&side| total.readers[side].is_some()) {
            let [Some(all), Some(matched), Some(changed), Some(unmatched)] =
                sums[side][index].sums.map(|sum| sum.extend_scale(scale))
            else {
                return Err(Error::input(
                    &schemas[side].name,
                    format!("the total of {:?} exceeds 38 digits", total.name),
                ));
            };
            total.sides[side] = Some(SideTotal { all, matched, changed, unmatched });
        }
    }
    Ok(totals)
}

/// Returns a result whose left row differences are the rows of `side` that the `unique` option keeps.
fn find_unique_rows(compared: &ComparedTables, side: Side) -> Result<CompareResult> {
    let (plan, other) = (&compared.plan, side.other());
    let empty = MemoryTable::new(plan.schema(other).clone());
    let [rows, nothing] =
        [plan.encode_table(side, compared.inputs.tables()[side]), plan.encode_table(other, &empty)];
    let options = CompareOptions { unique: [true, false], mark_duplicates: false, ..plan.compare_options() };
    compare([&rows, &nothing], options, &compared.resources)
}

/// Returns the sums on `side` for each of `totals`.
fn sum_side(compared: &ComparedTables, side: Side, totals: &[ColumnTotal]) -> Result<Vec<PartialSums>> {
    let (plan, resources) = (&compared.plan, &compared.resources);
    let (schema, spec, split_count) =
        (plan.schema(side), plan.encoding(side), compared.result.split_counts[side]);
    let unique_rows =
        (compared.result.dropped_counts[side] > 0).then(|| find_unique_rows(compared, side)).transpose()?;
    let create_sums = || vec![PartialSums::default(); totals.len()];
    let describe = |total: &ColumnTotal, reason| format!("the total of {:?} {reason}", total.name);
    resources.progress.begin_stage("summing", split_count as u64);
    let workers = resources.run_tasks(
        split_count,
        || (compared.inputs.tables()[side].open_reader(), Vec::<RowDiff>::new(), create_sums()),
        |(reader, row_diffs, sums), split_index| {
            let mut kept_rows = None::<Vec<_>>;
            if let Some(result) = &unique_rows {
                result.read_row_diffs(Side::Left, split_index, row_diffs)?;
                kept_rows = Some(row_diffs.iter().map(|row_diff| row_diff.row_index).collect());
            }
            compared.result.read_row_diffs(side, split_index, row_diffs)?;
            let reported = row_diffs.iter().filter(|row_diff| row_diff.status != RowStatus::Duplicate);
            let (mut reported, mut scratch) = (reported.peekable(), Scratch::default());
            reader
                .read(split_index, kept_rows.as_deref(), &mut |batch| {
                    for row in batch.iter() {
                        let sum_index = match reported
                            .next_if(|next| next.row_index == row.index)
                            .map(|next| next.status)
                        {
                            Some(RowStatus::Unmatched) => 3,
                            Some(RowStatus::Changed(_)) => 2,
                            _ if spec.accepts(|index| row.values[index], batch.is_nfc, &mut scratch) => 1,
                            _ => continue,
                        };
                        for (total, sums) in totals.iter().zip(&mut *sums) {
                            if let Some(reader) = &total.readers[side]
                                && let Some((amount, currency)) = reader.read(schema, &row, "a total")?
                            {
                                sums.add(sum_index, amount, currency).map_err(|reason| {
                                    make_row_error(schema, &row, describe(total, reason))
                                })?;
                            }
                        }
                    }
                    Ok(())
                })
                .map(drop)
        },
    )?;
    let mut merged = create_sums();
    for (.., sums) in workers {
        for ((merged, partial), total) in merged.iter_mut().zip(sums).zip(totals) {
            (1..4)
                .try_for_each(|index| merged.add(index, partial.sums[index], &partial.currency))
                .map_err(|reason| Error::input(&schema.name, describe(total, reason)))?;
        }
    }
    Ok(merged)
}
