//! What a summary says about a result, besides its counts.

use bagdiff::{PerSide, Result, Side};
use bagdiff_read::{LogicalType, TypeSystem};

use super::hints::{Hint, find_hints};
use super::recommend::{Recommendation, find_recommendations};
use super::sample::DifferenceSample;
use super::suggestions::has_suggestions;
use super::{ComparedTables, OwnedRow};
use crate::plan::ColumnPair;

/// The facts of a summary that take a bounded amount of work.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The reported rows that have duplicates, if any do.
    pub duplicate_keys: Option<DuplicateKeys>,
    /// If no row matched, the first pair of columns whose types are never equal.
    pub type_conflict: Option<ColumnPair>,
    /// The normalization rules that would match more rows.
    pub hints: Vec<Hint>,
    /// The options that would explain some differences.
    pub recommendations: Vec<Recommendation>,
    /// The `suggest` option is not set, and would pair some of a few unmatched rows.
    pub has_suggestions: bool,
}

/// The reported rows that share their key or, without a key, their values with another row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DuplicateKeys {
    /// How many one-sided rows and changed pairs they are.
    pub count: u64,
    /// The first of them.
    pub first: OwnedRow,
    /// The side of `first`.
    pub side: Side,
    /// How many rows on each side have the key of `first`.
    pub multiplicity: PerSide<u64>,
}

pub(crate) fn collect_findings(compared: &ComparedTables, sample: &DifferenceSample) -> Result<Findings> {
    Ok(Findings {
        duplicate_keys: find_duplicate_keys(compared)?,
        type_conflict: find_type_conflict(compared),
        hints: find_hints(compared, sample)?,
        recommendations: find_recommendations(compared, sample)?,
        has_suggestions: !compared.plan.options().suggest && has_suggestions(compared)?,
    })
}

fn find_duplicate_keys(compared: &ComparedTables) -> Result<Option<DuplicateKeys>> {
    let (result, mut duplicates) = (&compared.result, None);
    if let Some((side, row_id)) =
        Side::BOTH.into_iter().find_map(|side| Some((side, result.first_duplicate_key[side]?)))
    {
        compared.visit_row(side, row_id, |row| {
            let count = result.duplicate_key_count;
            duplicates =
                Some(DuplicateKeys { count, first: row.row.into(), side, multiplicity: row.multiplicity });
        })?;
    }
    Ok(duplicates)
}

fn find_type_conflict(compared: &ComparedTables) -> Option<ColumnPair> {
    use LogicalType::{Float16, Float32, Float64, Mixed, Null, Number, Text};
    let (counts, plan) = (compared.result.counts, &compared.plan);
    let conflicts = |pair: &ColumnPair| {
        let columns = Side::BOTH.map(|side| &plan.schema(side).columns[pair[side]]);
        let types = columns.map(|column| {
            if matches!(column.data_type, Float16 | Float32 | Float64) { Number } else { column.data_type }
        });
        // Untyped text is parsed as any type, and a JSON string as any type that JSON lacks.
        let is_parsed = columns.iter().any(|column| match column.type_system {
            TypeSystem::Untyped => column.data_type == Text,
            TypeSystem::Json => column.data_type == Text && !types.contains(&Number),
            _ => false,
        });
        types[0] != types[1] && !types.contains(&Null) && !types.contains(&Mixed) && !is_parsed
    };
    plan.columns().compared.iter().copied().filter(|_| counts.matched == 0 && !counts.equal()).find(conflicts)
}
