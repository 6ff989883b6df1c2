//! Proposes segments by comparing a sample of a group of differences with a sample of the table.

use std::mem::discriminant;
use std::sync::Arc;

use bagdiff::{Result, Side};
use foldhash::HashMap;

use super::level::{Level, LevelRange, LevelRow, convert_row};
use super::reservoir::{Reservoir, get_priority, mix_bits};
use super::statistics::Contingency;
use crate::plan::{ColumnPair, Plan};
use crate::result::scan::ColumnScanner;
use crate::result::{ComparedTables, DiffKind};

pub(super) const GROUP_SAMPLE_BYTES: usize = 2 << 20;
/// A segment has at least this many rows of a group, and this share of them.
pub(super) const MIN_SHARED_ROWS: usize = 4;
pub(super) const MIN_GROUP_SHARE: f64 = 0.1;
/// A group's rate in a segment is at least this many times its rate in the table.
pub(super) const MIN_TABLE_RATIO: f64 = 1.5;
const MAX_GROUP_SAMPLE_ROWS: usize = 2048;
const MIN_RANGE_SHARE: f64 = 0.3;
const MAX_SINGLE_PROPOSALS: usize = 12;
const MAX_PAIR_PROPOSALS: usize = 6;
/// The table's sample is drawn from all rows of a table up to this size. A larger table contributes the first
/// `SPLIT_PREFIX_ROWS` rows of `SAMPLED_SPLITS` evenly spaced splits.
const MAX_SCANNED_ROWS: u64 = 200_000;
const SAMPLED_SPLITS: usize = 16;
const SPLIT_PREFIX_ROWS: usize = 1024;
const TABLE_SAMPLE_ROWS: usize = 4096;
const TABLE_SAMPLE_CELLS: usize = 200_000;

/// The differences of one kind, or the changed pairs that differ in one column.
pub(super) struct Group {
    pub kind: DiffKind,
    pub changed_columns: Option<ColumnPair>,
    pub row_count: u64,
    /// A uniform sample of its rows.
    pub sample: Vec<Arc<LevelRow>>,
}

pub(super) fn count_table_rows(compared: &ComparedTables, side: Side) -> u64 {
    [compared.result.counts.left, compared.result.counts.right][side]
}

/// Returns whether a group of `row_count` rows of `side` is neither too small nor too large to have a segment.
pub(super) fn can_have_segments(compared: &ComparedTables, side: Side, row_count: u64) -> bool {
    // A scan cannot tell which rows `unique` dropped, so it would overcount the rows of a segment.
    compared.result.dropped_counts[side] == 0
        && compared.plan.options().sides[side].read.raw_terminator.is_none()
        && row_count >= MIN_SHARED_ROWS as u64
        && MIN_TABLE_RATIO * row_count as f64 <= count_table_rows(compared, side) as f64
}

impl Group {
    /// Returns the group of the rows that only `side` has, if it can have segments.
    pub fn sample_unmatched(compared: &ComparedTables, side: Side) -> Result<Option<Self>> {
        let (kind, reservoir) = (DiffKind::Only(side), Reservoir::new(GROUP_SAMPLE_BYTES));
        let row_count = compared.count_rows(kind);
        if !can_have_segments(compared, side, row_count) {
            return Ok(None);
        }
        compared.fold_rows(
            kind,
            || (),
            |(), entry| {
                reservoir.offer(get_priority(&entry.row), || convert_row(entry.row.values));
                Ok(())
            },
        )?;
        Ok(Some(Self { kind, changed_columns: None, row_count, sample: reservoir.into_items() }))
    }

    pub fn get_rows(&self) -> &[Arc<LevelRow>] {
        &self.sample[..self.sample.len().min(MAX_GROUP_SAMPLE_ROWS)]
    }

    /// Returns the conditions that each hold one value which is frequent in the group.
    pub fn list_frequent_values(&self, plan: &Plan) -> Vec<LevelRange> {
        let (rows, mut conditions) = (self.get_rows(), Vec::new());
        let min_count = MIN_SHARED_ROWS.max((0.8 * MIN_GROUP_SHARE * rows.len() as f64) as usize);
        let mut counts = HashMap::<_, usize>::default();
        for column in 0..plan.schema(self.kind.side()).columns.len() {
            rows.iter().for_each(|row| *counts.entry(&row[column]).or_default() += 1);
            let frequent =
                counts.drain().filter(|&(level, count)| count >= min_count && *level != Level::Other);
            conditions.extend(frequent.map(|(level, _)| LevelRange {
                column,
                min: level.clone(),
                max: level.clone(),
            }));
        }
        conditions.sort_unstable();
        conditions
    }

    /// Returns the columns that may have a range: the key, the only column of a list, and those of dates.
    pub fn list_range_columns(&self, plan: &Plan) -> Vec<usize> {
        let (side, columns) = (self.kind.side(), plan.columns());
        let keys = if columns.compared.len() == 1 { &columns.compared } else { columns.keys() };
        let has_range = |&column: &usize| {
            keys.iter().any(|key| key[side] == column)
                || self.get_rows().iter().take(16).any(|row| matches!(row[column], Level::Day(_)))
        };
        (0..plan.schema(side).columns.len()).filter(has_range).collect()
    }

    /// Returns the segments that may be significant, each as its conditions, given the `frequent_values`.
    pub fn propose_segments(
        &self,
        plan: &Plan,
        frequent_values: &[LevelRange],
        table: &TableSample,
    ) -> Vec<Vec<LevelRange>> {
        let evaluate = |condition: &LevelRange| Proposal {
            conditions: vec![condition.clone()],
            in_group: self.get_rows().iter().map(|row| condition.contains(&row[condition.column])).collect(),
            in_table: table.columns[condition.column].iter().map(|level| condition.contains(level)).collect(),
        };
        let rank = |proposals: &mut dyn Iterator<Item = Proposal>, limit: usize| {
            let mut ranked: Vec<_> =
                proposals.map(|proposal| (proposal.estimate_score(), proposal)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked.truncate(limit);
            ranked
        };
        let singles = rank(&mut frequent_values.iter().map(evaluate), MAX_SINGLE_PROPOSALS);
        let mut pairs = singles.iter().enumerate().flat_map(|(index, (best_score, first))| {
            let others = singles[index + 1..].iter();
            let others =
                others.filter(|(_, second)| first.conditions[0].column != second.conditions[0].column);
            others
                .map(|(_, second)| first.intersect(second))
                .filter(|pair| pair.estimate_score() >= *best_score)
        });
        let pairs = rank(&mut pairs, MAX_PAIR_PROPOSALS);
        let ranges =
            self.list_range_columns(plan).into_iter().flat_map(|column| self.find_ranges(column, table));
        let mut ranges =
            ranges.map(|range| evaluate(&range)).filter(|range| range.get_group_share() >= MIN_RANGE_SHARE);
        let ranges = rank(&mut ranges, MAX_PAIR_PROPOSALS);
        let proposals = singles.into_iter().chain(pairs).chain(ranges).map(|(_, proposal)| proposal);
        proposals.filter(Proposal::is_promising).map(|proposal| proposal.conditions).collect()
    }

    /// Returns the ranges of `column` in which the group is densest.
    fn find_ranges(&self, column: usize, table: &TableSample) -> Vec<LevelRange> {
        let mut levels: Vec<_> = self.get_rows().iter().map(|row| &row[column]).collect();
        levels.sort_unstable();
        let Some(&median @ (Level::Integer(_) | Level::Day(_) | Level::Text(_))) =
            levels.get(levels.len() / 2)
        else {
            return Vec::new();
        };
        levels.retain(|level| discriminant(*level) == discriminant(median));
        let mut table_levels: Vec<_> = table.columns[column].iter().collect();
        table_levels.sort_unstable();
        let mut ranges = vec![find_densest_range(&levels, |level| {
            let ranks = [
                table_levels.partition_point(|&other| other < level),
                table_levels.partition_point(|&other| other <= level),
            ];
            ranks.map(|rank| rank as f64 / table_levels.len() as f64)
        })];
        // Integer keys are usually evenly spaced, which locates the bounds better than the table's sample does.
        let to_number = |level: &Level<'_>| {
            if let Level::Integer(integer) = level { Some(*integer as f64) } else { None }
        };
        let numbers = || levels.iter().chain(&table_levels).filter_map(|level| to_number(level));
        if let (Level::Integer(_), Some(min), Some(max)) =
            (median, numbers().reduce(f64::min), numbers().reduce(f64::max))
        {
            ranges.push(find_densest_range(&levels, |level| {
                [0.0, 1.0].map(|step| (to_number(level).unwrap_or(min) - min + step) / (max - min + 1.0))
            }));
        }
        ranges.dedup();
        let ranges = ranges.into_iter().filter(|[min, max]| min != max);
        ranges.map(|[min, max]| LevelRange { column, min: min.clone(), max: max.clone() }).collect()
    }
}

/// Returns the bounds of the most likely dense range of the sorted `levels`. `get_shares` returns the shares
/// of the table that are below a level, and not above it.
fn find_densest_range<'a>(
    levels: &[&'a Level<'static>],
    get_shares: impl Fn(&Level<'static>) -> [f64; 2],
) -> [&'a Level<'static>; 2] {
    let (shares, count): (Vec<_>, _) =
        (levels.iter().map(|level| get_shares(level)).collect(), levels.len() as f64);
    let (mut best, mut threshold) = ([0, levels.len() - 1], 1.2);
    for _ in 0..4 {
        // Kadane's algorithm maximizes the share of the group minus `threshold` times the share of the table.
        let (mut start, mut best_gain) = (0, f64::MIN);
        let get_gain = |start: usize, end: usize| {
            (end + 1 - start) as f64 / count - threshold * (shares[end][1] - shares[start][0])
        };
        for end in 0..levels.len() {
            if get_gain(end, end) > get_gain(start, end) {
                start = end;
            }
            if get_gain(start, end) > best_gain {
                (best, best_gain) = ([start, end], get_gain(start, end));
            }
        }
        // The likelihood ratio is largest if the threshold is the logarithmic mean of the two densities.
        let group_share = (best[1] + 1 - best[0]) as f64 / (count + 0.5);
        let table_share = (shares[best[1]][1] - shares[best[0]][0]).clamp(1e-9, 1.0 - 1e-9);
        let (inside, outside) = (group_share / table_share, (1.0 - group_share) / (1.0 - table_share));
        if inside <= outside {
            break;
        }
        threshold = (inside - outside) / (inside / outside).ln();
    }
    best.map(|index| levels[index])
}

/// A possible segment, and which rows of the two samples are in it.
struct Proposal {
    conditions: Vec<LevelRange>,
    in_group: Vec<bool>,
    in_table: Vec<bool>,
}

fn count_true(flags: &[bool]) -> f64 {
    flags.iter().filter(|&&flag| flag).count() as f64
}

impl Proposal {
    fn intersect(&self, other: &Self) -> Self {
        let intersect = |a: &[bool], b: &[bool]| a.iter().zip(b).map(|(a, b)| a & b).collect();
        let mut conditions = [&self.conditions[..], &other.conditions].concat();
        conditions.sort_unstable();
        Self {
            conditions,
            in_group: intersect(&self.in_group, &other.in_group),
            in_table: intersect(&self.in_table, &other.in_table),
        }
    }

    fn get_group_share(&self) -> f64 {
        count_true(&self.in_group) / self.in_group.len() as f64
    }

    /// Returns the counts of the two samples, as if they were one table.
    fn get_contingency(&self) -> Contingency {
        let (group_rows, shared_rows) = (self.in_group.len() as f64, count_true(&self.in_group));
        Contingency {
            table_rows: self.in_table.len() as f64 + group_rows,
            group_rows,
            segment_rows: count_true(&self.in_table) + shared_rows,
            shared_rows,
        }
    }

    fn estimate_score(&self) -> f64 {
        -self.get_contingency().ln_tail()
    }

    /// Applies weaker versions of the tests that the exact counts must pass.
    fn is_promising(&self) -> bool {
        let (group_share, table_share) =
            (self.get_group_share(), count_true(&self.in_table) / self.in_table.len() as f64);
        count_true(&self.in_group) >= MIN_SHARED_ROWS as f64
            && group_share >= 0.8 * MIN_GROUP_SHARE
            && group_share >= 1.3 * table_share
            && group_share * (1.0 - table_share) >= 2.0 * table_share * (1.0 - group_share)
            && self.estimate_score() > 3.0
    }
}

/// A sample of a table's rows, by column. The columns that were not requested are empty.
pub(super) struct TableSample {
    columns: Vec<Vec<Level<'static>>>,
}

impl TableSample {
    /// Samples `columns` of `side`, and reads a bounded number of rows to do so.
    pub fn read(compared: &ComparedTables, side: Side, columns: &[usize]) -> Result<Self> {
        let (row_count, split_count) = (count_table_rows(compared, side), compared.result.split_counts[side]);
        let sample_rows = (TABLE_SAMPLE_CELLS / columns.len().max(1)).clamp(64, TABLE_SAMPLE_ROWS);
        let (task_count, max_rows, scanned_rows) = if row_count <= MAX_SCANNED_ROWS {
            (split_count, usize::MAX, row_count as usize)
        } else {
            // Small splits have too few rows each, and a few large ones would be too few locations.
            let task_count =
                split_count.min(SAMPLED_SPLITS.max(sample_rows * split_count / row_count as usize));
            let max_rows = if split_count < SAMPLED_SPLITS / 2 { usize::MAX } else { SPLIT_PREFIX_ROWS };
            (task_count, max_rows, task_count * max_rows.min(row_count as usize / split_count).max(1))
        };
        let stride = scanned_rows.div_ceil(sample_rows).max(1) as u64;
        let create_columns = || vec![Vec::new(); compared.plan.schema(side).columns.len()];
        let states = compared.resources.run_tasks(
            task_count,
            || (create_columns(), Vec::new()),
            |(levels, buffer), task_index| {
                let split_index = (2 * task_index + 1) * split_count / (2 * task_count);
                let mut row_number = (split_index as u64) << 32;
                ColumnScanner::new(compared, side, columns).scan_split(split_index, max_rows, |batch| {
                    let is_sampled =
                        |offset: usize| mix_bits(row_number + offset as u64).is_multiple_of(stride);
                    batch.visit_cells(is_sampled, |position, _, value| {
                        levels[columns[position]].push(Level::new(&value, buffer).into_owned());
                    });
                    row_number += batch.row_count() as u64;
                })
            },
        )?;
        let mut sample = Self { columns: create_columns() };
        for (columns, _) in states {
            sample.columns.iter_mut().zip(columns).for_each(|(all, levels)| all.extend(levels));
        }
        Ok(sample)
    }
}
