//! Counts the changes of each column by cause.
//!
//! The first changed pairs suggest the rules, which one pass over all pairs counts while it draws a uniform
//! sample. That sample decides the rules, and a second pass is needed only if it decides on others.

use std::cmp::Reverse;
use std::sync::Arc;

use bagdiff::{PerSide, Result, Side};
use bagdiff_read::{Column, Value};

use super::causes::{Amount, CellPair, Rule};
use super::inference::{MAX_INFERENCE_PAIRS, infer_rules};
use super::level::{LevelRow, convert_row};
use super::proposals::{GROUP_SAMPLE_BYTES, Group};
use super::reservoir::{Reservoir, get_priority};
use super::{Cause, ColumnChange};
use crate::plan::{ColumnPair, Plan};
use crate::result::sample::DifferenceSample;
use crate::result::scalar::{Scalar, get_text, shorten_number};
use crate::result::{ComparedTables, DiffKind};

/// The memory for the sampled cells of all columns, and as much again for their sampled rows.
const COLUMN_SAMPLES_BYTES: usize = 16 << 20;
const MAX_COLUMN_SAMPLE_BYTES: usize = 512 << 10;
/// Segments are searched for this many of the columns that changed most often.
const MAX_SEGMENTED_COLUMNS: usize = 12;

/// A [`CellPair`] that outlives its rows.
struct OwnedCellPair {
    scalars: PerSide<Scalar>,
    texts: PerSide<Box<[u8]>>,
}

impl OwnedCellPair {
    fn new(values: PerSide<&Value<'_>>, scalars: PerSide<Scalar>) -> Self {
        Self { scalars, texts: values.map(|value| get_text(value, &mut Vec::new()).into()) }
    }

    fn as_pair(&self) -> CellPair<'_> {
        CellPair { scalars: self.scalars, texts: self.texts.each_ref().map(|text| &**text) }
    }

    fn get_byte_size(&self) -> usize {
        size_of::<Self>() + self.texts[0].len() + self.texts[1].len()
    }
}

/// What has been counted of one column's changes.
#[derive(Clone, Default)]
struct ColumnCounts {
    row_count: u64,
    /// For each rule, the pairs that follow it and no earlier one.
    rule_counts: Vec<u64>,
    /// The largest difference of numbers, with the bound on its error.
    max_number: (f64, f64),
    max_nanos: i128,
}

impl ColumnCounts {
    #[inline]
    fn add_pair(&mut self, rules: &[Rule], pair: &CellPair<'_>) {
        self.row_count += 1;
        if let Some(index) = rules.iter().position(|rule| rule.matches(pair)) {
            self.rule_counts.resize(rules.len(), 0);
            self.rule_counts[index] += 1;
        }
        if let Some([left, right]) = pair.get_numbers() {
            let (difference, error) = right.subtract(left);
            self.add_number_difference((difference.abs(), error));
        } else if let Some([left, right]) = pair.get_times() {
            self.max_nanos = self.max_nanos.max((right - left).abs());
        }
    }

    fn add_number_difference(&mut self, difference: (f64, f64)) {
        if difference > self.max_number && difference.0.is_finite() {
            self.max_number = difference;
        }
    }

    fn merge(&mut self, other: &Self) {
        self.row_count += other.row_count;
        self.rule_counts.resize(self.rule_counts.len().max(other.rule_counts.len()), 0);
        self.rule_counts.iter_mut().zip(&other.rule_counts).for_each(|(count, other)| *count += other);
        self.add_number_difference(other.max_number);
        self.max_nanos = self.max_nanos.max(other.max_nanos);
    }

    fn from_pairs(rules: &[Rule], pairs: &[OwnedCellPair]) -> Self {
        let mut counts = Self::default();
        pairs.iter().for_each(|pair| counts.add_pair(rules, &pair.as_pair()));
        counts
    }
}

/// The samples that the first pass draws. The vectors are indexed by left column.
struct Samples {
    cells: Vec<Reservoir<OwnedCellPair>>,
    column_rows: Vec<Reservoir<Arc<LevelRow>>>,
    /// The rows of all changed pairs, each with the columns in which it changed.
    rows: Reservoir<(Arc<LevelRow>, Box<[ColumnPair]>)>,
}

fn get_columns(plan: &Plan, columns: ColumnPair) -> PerSide<&Column> {
    Side::BOTH.map(|side| &plan.schema(side).columns[columns[side]])
}

/// Returns up to `limit` changed cells of each left column from `first_rows`.
fn collect_first_cells(plan: &Plan, first_rows: &DifferenceSample, limit: usize) -> Vec<Vec<OwnedCellPair>> {
    let mut cells: Vec<_> = plan.schema(Side::Left).columns.iter().map(|_| Vec::new()).collect();
    first_rows.visit_changed(|rows, changed_columns| {
        for &columns in changed_columns {
            if cells[columns[0]].len() < limit {
                let values = Side::BOTH.map(|side| &rows[side][columns[side]]);
                let scalars =
                    Side::BOTH.map(|side| Scalar::parse(values[side], get_columns(plan, columns)[side]));
                cells[columns[0]].push(OwnedCellPair::new(values, scalars));
            }
        }
    });
    cells
}

fn infer_column_rules(cells: &[Vec<OwnedCellPair>]) -> Vec<Vec<Rule>> {
    cells.iter().map(|cells| infer_rules(cells.iter().map(OwnedCellPair::as_pair))).collect()
}

/// Explains the `limit` columns that changed most often in `first_rows`, from those rows alone.
pub(super) fn explain_sampled_changes(
    plan: &Plan,
    first_rows: &DifferenceSample,
    limit: usize,
) -> Vec<ColumnChange> {
    let mut cells = collect_first_cells(plan, first_rows, usize::MAX);
    let mut ranked: Vec<_> = cells.iter_mut().collect();
    ranked.sort_by_key(|cells| Reverse(cells.len()));
    ranked.into_iter().skip(limit).for_each(Vec::clear);
    let rules = infer_column_rules(&cells);
    let counts = rules.iter().zip(&cells).map(|(rules, cells)| ColumnCounts::from_pairs(rules, cells));
    list_changes(plan, &rules, &counts.collect::<Vec<_>>())
}

/// Returns the changes of each column, with no segments yet, and the groups of rows in which to search for those.
pub(super) fn explain_changes(
    compared: &ComparedTables,
    first_rows: &DifferenceSample,
) -> Result<(Vec<ColumnChange>, Vec<Group>)> {
    let (plan, changed_count) = (&compared.plan, compared.count_rows(DiffKind::Changed));
    if changed_count == 0 {
        return Ok(Default::default());
    }
    let first_rules = infer_column_rules(&collect_first_cells(plan, first_rows, MAX_INFERENCE_PAIRS));
    let max_bytes = (COLUMN_SAMPLES_BYTES / plan.columns().compared.len()).min(MAX_COLUMN_SAMPLE_BYTES);
    let samples = Samples {
        cells: first_rules.iter().map(|_| Reservoir::new(max_bytes)).collect(),
        column_rows: first_rules.iter().map(|_| Reservoir::new(max_bytes)).collect(),
        rows: Reservoir::new(GROUP_SAMPLE_BYTES),
    };
    let mut counts = count_changes(compared, &first_rules, Some(&samples))?;

    let cells: Vec<_> = samples.cells.into_iter().map(Reservoir::into_items).collect();
    let (rules, mut needs_second_pass) = (infer_column_rules(&cells), false);
    for (column, counts) in counts.iter_mut().enumerate() {
        if cells[column].len() as u64 == counts.row_count {
            *counts = ColumnCounts::from_pairs(&rules[column], &cells[column]);
        } else {
            needs_second_pass |= rules[column] != first_rules[column];
        }
    }
    if needs_second_pass {
        counts = count_changes(compared, &rules, None)?;
    }
    let changes = list_changes(plan, &rules, &counts);

    let rows = samples.rows.into_items();
    let mut column_rows: Vec<_> = samples.column_rows.into_iter().map(Reservoir::into_items).collect();
    let create_group = |changed_columns: Option<ColumnPair>, row_count, own_sample: Vec<_>| {
        let shared =
            rows.iter().filter(|(_, all)| changed_columns.is_none_or(|columns| all.contains(&columns)));
        let sample =
            std::cmp::max_by_key(shared.map(|(row, _)| Arc::clone(row)).collect(), own_sample, Vec::len);
        Group { kind: DiffKind::Changed, changed_columns, row_count, sample }
    };
    let mut groups = vec![create_group(None, changed_count, Vec::new())];
    groups.extend(changes.iter().take(MAX_SEGMENTED_COLUMNS).map(|change| {
        create_group(
            Some(change.columns),
            change.row_count,
            std::mem::take(&mut column_rows[change.columns[0]]),
        )
    }));
    Ok((changes, groups))
}

/// Tests every changed cell against the `rules` of its left column, and offers it to the `samples`.
fn count_changes(
    compared: &ComparedTables,
    rules: &[Vec<Rule>],
    samples: Option<&Samples>,
) -> Result<Vec<ColumnCounts>> {
    let plan = &compared.plan;
    let needs_text: Vec<_> = rules.iter().map(|rules| rules.iter().any(Rule::needs_text)).collect();
    let create_counts = || vec![ColumnCounts::default(); rules.len()];
    let create_state = || (create_counts(), PerSide::<Vec<u8>>::default());
    let states = compared.fold_rows(DiffKind::Changed, create_state, |(counts, buffers), entry| {
        let rows = [entry.row, entry.right_row.unwrap_or(entry.row)];
        let (priority, mut levels) = (get_priority(&entry.row), None);
        let mut get_levels = || levels.get_or_insert_with(|| convert_row(entry.row.values)).clone();
        for &columns in entry.changed_columns {
            let (column, schemas) = (columns[0], get_columns(plan, columns));
            let values = [&rows[0].values[column], &rows[1].values[columns[1]]];
            let scalars = [Scalar::parse(values[0], schemas[0]), Scalar::parse(values[1], schemas[1])];
            let [left_buffer, right_buffer] = &mut *buffers;
            let texts = [(values[0], left_buffer), (values[1], right_buffer)].map(|(value, buffer)| {
                if needs_text[column] || matches!(value, Value::Text(_)) {
                    get_text(value, buffer)
                } else {
                    &[]
                }
            });
            counts[column].add_pair(&rules[column], &CellPair { scalars, texts });
            if let Some(samples) = samples {
                samples.cells[column].offer(priority, || {
                    let pair = OwnedCellPair::new(values, scalars);
                    let byte_size = pair.get_byte_size();
                    (pair, byte_size)
                });
                samples.column_rows[column].offer(priority, &mut get_levels);
            }
        }
        if let Some(samples) = samples {
            samples.rows.offer(priority, || {
                let (levels, byte_size) = get_levels();
                ((levels, entry.changed_columns.into()), byte_size + size_of_val(entry.changed_columns))
            });
        }
        Ok(())
    })?;
    let mut totals = create_counts();
    for (counts, _) in &states {
        totals.iter_mut().zip(counts).for_each(|(total, counts)| total.merge(counts));
    }
    Ok(totals)
}

fn list_changes(plan: &Plan, rules: &[Vec<Rule>], counts: &[ColumnCounts]) -> Vec<ColumnChange> {
    let create_change = |&columns: &ColumnPair| {
        let ColumnCounts { row_count, ref rule_counts, max_number, max_nanos } = counts[columns[0]];
        let causes = rules[columns[0]].iter().zip(rule_counts).filter(|(_, count)| **count > 0);
        let mut causes: Vec<_> =
            causes.map(|(rule, &row_count)| Cause { kind: rule.kind.clone(), row_count }).collect();
        causes.sort_by_key(|cause| Reverse(cause.row_count));
        let (difference, error) = max_number;
        let max_difference = (difference > 0.0)
            .then(|| Amount::Number(shorten_number(difference, error.min(difference / 100.0))))
            .or((max_nanos > 0).then_some(Amount::Duration(max_nanos)));
        ColumnChange { columns, row_count, max_difference, causes, segments: Vec::new() }
    };
    let changed = plan.columns().compared.iter().filter(|columns| counts[columns[0]].row_count > 0);
    let mut changes: Vec<_> = changed.map(create_change).collect();
    changes.sort_by_key(|change| Reverse(change.row_count));
    changes
}
