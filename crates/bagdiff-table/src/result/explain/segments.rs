//! Counts the proposed segments exactly, and selects those that are significant.

use bagdiff::{Result, Side};

use super::Segment;
use super::level::{Level, LevelRange};
use super::proposals::{
    Group, MIN_GROUP_SHARE, MIN_SHARED_ROWS, MIN_TABLE_RATIO, TableSample, can_have_segments,
    count_table_rows,
};
use super::statistics::{Contingency, LN_SIGNIFICANCE_LEVEL};
use crate::plan::ColumnPair;
use crate::result::scan::ColumnScanner;
use crate::result::{ComparedTables, DiffKind};

/// A group's rate in a segment is at least this many times its rate outside it.
const MIN_OUTSIDE_RATIO: f64 = 3.0;
const MAX_SEGMENTS_PER_GROUP: usize = 4;
/// A second condition must make a segment this much less probable, as a logarithm, than chance variation could.
const SECOND_CONDITION_PENALTY: f64 = 7.0;
/// The rows that a sample missed at each end of a range are within this many mean gaps of the sample.
const RANGE_MARGIN_GAPS: i64 = 12;

/// A proposed segment of one group.
struct Candidate<'a> {
    group: &'a Group,
    conditions: Vec<LevelRange>,
    row_count: u64,
    segment_row_count: u64,
}

/// Returns the segments of `groups`, most significant first, each with its group's `changed_columns`.
pub(super) fn find_segments(
    compared: &ComparedTables,
    groups: &[Group],
) -> Result<Vec<(Option<ColumnPair>, Segment)>> {
    let mut segments = Vec::new();
    for side in Side::BOTH {
        let is_searched =
            |group: &&Group| group.kind.side() == side && can_have_segments(compared, side, group.row_count);
        let side_groups: Vec<_> = groups.iter().filter(is_searched).collect();
        let mut candidates = propose_candidates(compared, side, &side_groups)?;
        if candidates.is_empty() {
            continue;
        }
        for kind in DiffKind::DIFFERENCES {
            count_group_rows(compared, kind, &mut candidates)?;
        }
        count_segment_rows(compared, side, &mut candidates)?;
        for group in side_groups {
            let candidates = candidates.iter().filter(|candidate| std::ptr::eq(candidate.group, group));
            segments.extend(select_candidates(compared, candidates.collect(), groups.len()).into_iter().map(
                |(score, Candidate { conditions, row_count, segment_row_count, .. })| {
                    let conditions = conditions.iter().map(LevelRange::to_condition).collect();
                    let (row_count, segment_row_count) = (*row_count, *segment_row_count);
                    (
                        score,
                        group.changed_columns,
                        Segment { kind: group.kind, conditions, row_count, segment_row_count },
                    )
                },
            ));
        }
    }
    segments.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(segments.into_iter().map(|(_, changed_columns, segment)| (changed_columns, segment)).collect())
}

fn propose_candidates<'a>(
    compared: &ComparedTables,
    side: Side,
    groups: &[&'a Group],
) -> Result<Vec<Candidate<'a>>> {
    let plan = &compared.plan;
    let frequent_values: Vec<_> = groups.iter().map(|group| group.list_frequent_values(plan)).collect();
    let range_columns = groups.iter().flat_map(|group| group.list_range_columns(plan));
    let mut columns: Vec<_> =
        frequent_values.iter().flatten().map(|value| value.column).chain(range_columns).collect();
    columns.sort_unstable();
    columns.dedup();
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let table = TableSample::read(compared, side, &columns)?;
    let candidates = groups.iter().zip(&frequent_values).flat_map(|(&group, values)| {
        let proposals = group.propose_segments(plan, values, &table).into_iter();
        proposals.map(move |conditions| Candidate { group, conditions, row_count: 0, segment_row_count: 0 })
    });
    Ok(candidates.collect())
}

impl Candidate<'_> {
    fn get_range(&mut self) -> Option<&mut LevelRange> {
        self.conditions.first_mut().filter(|condition| !condition.is_single())
    }

    /// Extends a range to include the rows of the group that its sample missed at each end.
    fn widen_range(&mut self) {
        let (rows, row_count) = (self.group.get_rows(), self.group.row_count);
        let Some(range) = self.get_range().filter(|_| (rows.len() as u64) < row_count) else { return };
        let sampled_count = rows.iter().filter(|row| range.contains(&row[range.column])).count();
        match (&mut range.min, &mut range.max) {
            (Level::Integer(min), Level::Integer(max)) | (Level::Day(min), Level::Day(max)) => {
                let margin =
                    max.saturating_sub(*min).saturating_mul(RANGE_MARGIN_GAPS) / sampled_count as i64;
                (*min, *max) = (min.saturating_sub(margin), max.saturating_add(margin));
            }
            (Level::Text(min), Level::Text(max)) if sampled_count == rows.len() => {
                // No UTF-8 text has the byte 0xFF.
                (*min, *max) = (Vec::new().into(), vec![u8::MAX].into());
            }
            _ => {}
        }
    }
}

/// Sets the `row_count` of the candidates of one `kind`, and fits each range to the rows that it contains.
fn count_group_rows(
    compared: &ComparedTables,
    kind: DiffKind,
    candidates: &mut [Candidate<'_>],
) -> Result<()> {
    let mut candidates: Vec<_> =
        candidates.iter_mut().filter(|candidate| candidate.group.kind == kind).collect();
    if candidates.is_empty() {
        return Ok(());
    }
    candidates.iter_mut().for_each(|candidate| candidate.widen_range());
    let create_state = || (vec![(0, None::<LevelRange>); candidates.len()], Vec::new());
    let states = compared.fold_rows(kind, create_state, |(counts, buffer), entry| {
        for (Candidate { group, conditions, .. }, (count, bounds)) in
            candidates.iter().map(|candidate| &**candidate).zip(counts)
        {
            if group.changed_columns.is_some_and(|columns| !entry.changed_columns.contains(&columns))
                || !conditions.iter().all(|condition| {
                    condition.contains(&Level::new(&entry.row.values[condition.column], buffer))
                })
            {
                continue;
            }
            *count += 1;
            if !conditions[0].is_single() {
                let column = conditions[0].column;
                extend_range(bounds, column, Level::new(&entry.row.values[column], buffer));
            }
        }
        Ok(())
    })?;
    for (index, candidate) in candidates.iter_mut().enumerate() {
        let mut range = None;
        for (count, bounds) in states.iter().map(|(counts, _)| counts[index].clone()) {
            candidate.row_count += count;
            if let Some(LevelRange { column, min, max }) = bounds {
                [min, max].into_iter().for_each(|level| extend_range(&mut range, column, level));
            }
        }
        if let Some(range) = range {
            candidate.conditions[0] = range;
        }
    }
    Ok(())
}

fn extend_range(range: &mut Option<LevelRange>, column: usize, level: Level<'_>) {
    match range {
        Some(range) if range.contains(&level) => {}
        Some(range) => {
            let level = level.into_owned();
            *(if level < range.min { &mut range.min } else { &mut range.max }) = level.clone();
        }
        None => {
            *range = Some(LevelRange { column, min: level.clone().into_owned(), max: level.into_owned() })
        }
    }
}

/// Sets the `segment_row_count` of `candidates` from a scan of the columns that they name.
fn count_segment_rows(compared: &ComparedTables, side: Side, candidates: &mut [Candidate<'_>]) -> Result<()> {
    let mut conditions: Vec<_> =
        candidates.iter().flat_map(|candidate| candidate.conditions.clone()).collect();
    conditions.sort_unstable();
    conditions.dedup();
    let mut columns: Vec<_> = conditions.iter().map(|condition| condition.column).collect();
    columns.dedup();
    let find_start = |column: usize| conditions.partition_point(|condition| condition.column < column);
    let column_conditions: Vec<_> =
        columns.iter().map(|&column| find_start(column)..find_start(column + 1)).collect();
    let find_index = |condition: &LevelRange| conditions.partition_point(|other| other < condition);
    // A candidate with one condition has it twice.
    let operands: Vec<_> = candidates
        .iter()
        .map(|Candidate { conditions, .. }| {
            [find_index(&conditions[0]), find_index(&conditions[conditions.len() - 1])]
        })
        .collect();
    let states = compared.resources.run_tasks(
        compared.result.split_counts[side],
        || {
            (
                vec![0; operands.len()],
                vec![Vec::new(); conditions.len()],
                ColumnScanner::new(compared, side, &columns),
            )
        },
        |(counts, masks, scanner), split_index| {
            let mut buffer = Vec::new();
            scanner.scan_split(split_index, usize::MAX, |batch| {
                for mask in masks.iter_mut() {
                    mask.clear();
                    mask.resize(batch.row_count(), false);
                }
                batch.visit_cells(
                    |_| true,
                    |position, offset, value| {
                        let level = Level::new(&value, &mut buffer);
                        for index in column_conditions[position].clone() {
                            masks[index][offset] = conditions[index].contains(&level);
                        }
                    },
                );
                for (count, &[first, second]) in counts.iter_mut().zip(&operands) {
                    *count += masks[first].iter().zip(&masks[second]).filter(|&(a, b)| a & b).count() as u64;
                }
            })
        },
    )?;
    for (index, candidate) in candidates.iter_mut().enumerate() {
        candidate.segment_row_count = states.iter().map(|(counts, ..)| counts[index]).sum();
    }
    compared.inputs.check_known_files(&[side], &compared.resources)
}

/// Selects the significant `candidates` of one of `group_count` groups, each with the logarithm of its adjusted
/// p-value. After the first, a segment must also be significant among the rows that no earlier one contains.
fn select_candidates<'a>(
    compared: &ComparedTables,
    candidates: Vec<&'a Candidate<'a>>,
    group_count: usize,
) -> Vec<(f64, &'a Candidate<'a>)> {
    let Some(group) = candidates.first().map(|candidate| candidate.group) else { return Vec::new() };
    let table_rows = count_table_rows(compared, group.kind.side()) as f64;
    let column_count = compared.plan.schema(group.kind.side()).columns.len() as f64;
    // A weighted Bonferroni correction for every segment that the samples could have proposed. The values of a
    // column, or of two, are weighted by their shares of the table, and ranges by their start and their length.
    let test_counts = |candidate: &Candidate<'_>, counts: Contingency| {
        let segment_rows = candidate.segment_row_count as f64;
        let hypothesis_count = match &candidate.conditions[..] {
            [condition] if condition.is_single() => column_count * table_rows / segment_rows,
            [_] => column_count * table_rows * segment_rows * (1.0 + table_rows.ln()),
            _ => column_count * column_count / 2.0 * table_rows / segment_rows,
        };
        let ln_p_value = counts.ln_tail() + (3.0 * group_count as f64 * hypothesis_count).ln();
        let is_significant = counts.shared_rows >= MIN_SHARED_ROWS as f64
            && counts.exceeds_rates(MIN_TABLE_RATIO, MIN_OUTSIDE_RATIO)
            && ln_p_value < LN_SIGNIFICANCE_LEVEL;
        is_significant.then_some(ln_p_value)
    };
    let mut ranked = Vec::from_iter(candidates.into_iter().filter_map(|candidate| {
        let (group_rows, shared_rows) = (group.row_count as f64, candidate.row_count as f64);
        let counts = Contingency {
            table_rows,
            group_rows,
            segment_rows: candidate.segment_row_count as f64,
            shared_rows,
        };
        let penalty = SECOND_CONDITION_PENALTY * (candidate.conditions.len() - 1) as f64;
        let ln_p_value =
            test_counts(candidate, counts).filter(|_| shared_rows >= MIN_GROUP_SHARE * group_rows)?;
        Some((ln_p_value + penalty, candidate))
    }));
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));

    let (sample, mut other_rows) = (group.get_rows(), table_rows);
    let mut remaining: Vec<_> = sample.iter().collect();
    ranked.retain(|&(_, candidate)| {
        let mut outside = remaining.clone();
        outside.retain(|row| {
            !candidate.conditions.iter().all(|condition| condition.contains(&row[condition.column]))
        });
        let (group_rows, shared_rows) = (remaining.len() as f64, (remaining.len() - outside.len()) as f64);
        let segment_rows = candidate.segment_row_count as f64;
        // The segment may overlap the earlier ones, so this overestimates its share of the other rows.
        let counts = Contingency { table_rows: other_rows, group_rows, segment_rows, shared_rows };
        let is_selected = remaining.len() == sample.len()
            || shared_rows >= 0.5 * MIN_GROUP_SHARE * sample.len() as f64
                && segment_rows < other_rows
                && test_counts(candidate, counts).is_some();
        if is_selected {
            (remaining, other_rows) = (outside, other_rows - segment_rows);
        }
        is_selected
    });
    ranked.truncate(MAX_SEGMENTS_PER_GROUP);
    ranked
}
