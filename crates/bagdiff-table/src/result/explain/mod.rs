//! Explains a result: why the values of each column changed, and where the differences concentrate.
//!
//! Samples propose causes and segments, and a pass over all rows then counts each proposal exactly. Which rows
//! are sampled depends only on their locations, so the result does not depend on the number of threads.

mod causes;
mod changes;
mod copies;
mod inference;
mod level;
mod proposals;
mod reservoir;
mod segments;
mod statistics;

use bagdiff::{PerSide, Result, Side};

use super::sample::DifferenceSample;
use super::{ComparedTables, DiffKind};
use crate::plan::ColumnPair;
pub(super) use causes::get_noise_tolerance;
pub use causes::{Amount, CauseKind};
use proposals::Group;

/// A result with fewer differences has no [`Preview`], since its records are quick to read.
const MIN_PREVIEW_DIFFERENCES: u64 = 20;
/// The preview of inputs up to these sizes is their complete explanation.
const MAX_EXACT_PREVIEW_ROWS: u64 = 50_000;
const MAX_EXACT_PREVIEW_CELLS: u64 = 500_000;
const MAX_EXACT_PREVIEW_COLUMNS: u64 = 100;
const MAX_SAMPLED_PREVIEW_COLUMNS: usize = 5;

/// As much of an [`Explanation`] as takes a bounded amount of work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preview {
    /// For large inputs, it has only the columns that changed most often, and no segments or extra copies.
    pub explanation: Explanation,
    /// If the counts are only those of the first changed pairs, how many pairs those are.
    pub sampled_pair_count: Option<u64>,
}

/// Why and where two inputs differ. Every count is exact.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// The columns that changed, by descending row count.
    pub column_changes: Vec<ColumnChange>,
    /// Where the rows of each kind concentrate, most significant first.
    pub segments: Vec<Segment>,
    /// How many one-sided rows of each side are further copies of a matched row.
    pub extra_copies: PerSide<u64>,
}

/// The changes in one pair of columns.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnChange {
    /// The columns.
    pub columns: ColumnPair,
    /// How many changed pairs differ in them.
    pub row_count: u64,
    /// The largest absolute difference between two numbers or, if there are none, two times.
    pub max_difference: Option<Amount>,
    /// The causes, by descending row count. A pair counts for at most one.
    pub causes: Vec<Cause>,
    /// Where these changes concentrate, most significant first.
    pub segments: Vec<Segment>,
}

/// A rule that turns left values into right values.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// The rule.
    pub kind: CauseKind,
    /// How many changed pairs follow it.
    pub row_count: u64,
}

/// A part of a table in which differences are far more frequent than in the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The kind of the differences. Its [side](DiffKind::side) is the table that the segment is part of.
    pub kind: DiffKind,
    /// One or two conditions, which all hold for the rows of the segment.
    pub conditions: Vec<Condition>,
    /// How many of the differences are in the segment.
    pub row_count: u64,
    /// How many rows of the table are in the segment.
    pub segment_row_count: u64,
}

/// A condition on the values of one column, as they are written. A timestamp counts as its day.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// The index of the column in the schema of the segment's side.
    pub column: usize,
    /// The values that satisfy the condition.
    pub values: ValueSet,
}

/// The values that satisfy a [`Condition`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueSet {
    /// Only null.
    Null,
    /// One value, or one day.
    Single(String),
    /// The keys or days between two inclusive bounds.
    Range(String, String),
}

pub(crate) fn create_preview(compared: &ComparedTables, first_rows: &DifferenceSample) -> Result<Preview> {
    let (counts, plan) = (compared.result.counts, &compared.plan);
    if counts.changed + counts.only_left + counts.only_right < MIN_PREVIEW_DIFFERENCES {
        return Ok(Preview::default());
    }
    let is_small = Side::BOTH.into_iter().all(|side| {
        let row_count = proposals::count_table_rows(compared, side) + compared.rejected_counts[side];
        let column_count = plan.schema(side).columns.len() as u64;
        row_count <= MAX_EXACT_PREVIEW_ROWS
            && column_count <= MAX_EXACT_PREVIEW_COLUMNS
            && row_count * column_count <= MAX_EXACT_PREVIEW_CELLS
    });
    if is_small {
        return Ok(Preview { explanation: explain(compared, first_rows)?, sampled_pair_count: None });
    }
    let column_changes = changes::explain_sampled_changes(plan, first_rows, MAX_SAMPLED_PREVIEW_COLUMNS);
    let pair_count = first_rows.changed[0].row_count as u64;
    Ok(Preview {
        explanation: Explanation { column_changes, ..Explanation::default() },
        sampled_pair_count: (pair_count < counts.changed).then_some(pair_count),
    })
}

pub(crate) fn explain(compared: &ComparedTables, first_rows: &DifferenceSample) -> Result<Explanation> {
    let (mut column_changes, mut groups) = changes::explain_changes(compared, first_rows)?;
    for side in Side::BOTH {
        groups.extend(Group::sample_unmatched(compared, side)?);
    }
    let mut status_segments = Vec::new();
    for (changed_columns, segment) in segments::find_segments(compared, &groups)? {
        match column_changes.iter_mut().find(|change| Some(change.columns) == changed_columns) {
            Some(change) => change.segments.push(segment),
            None => status_segments.push(segment),
        }
    }
    let extra_copies = copies::count_extra_copies(compared)?;
    Ok(Explanation { column_changes, segments: status_segments, extra_copies })
}
