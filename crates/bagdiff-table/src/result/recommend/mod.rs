//! Recommends options that would explain differences. Each search reads a bounded number of rows.

mod key;
mod rename;
mod tolerance;

use std::hash::BuildHasher;

use bagdiff::{Result, Side};
use bagdiff_read::Value;
use foldhash::quality::FixedState;

use super::ComparedTables;
use super::sample::DifferenceSample;
use super::scalar::Scalar;
use super::scan::ColumnScanner;
use crate::encoding::cell::Scratch;
use crate::plan::{ColumnPair, Plan};

/// At most this many one-sided rows of each side are paired, with at most this many cells.
const MAX_UNMATCHED_ROWS: usize = 1_000;
const MAX_UNMATCHED_CELLS: usize = 20_000;
/// At most this many rows are read from the start of an input, with at most this many cells.
const MAX_PREFIX_ROWS: usize = 10_000;
const MAX_PREFIX_CELLS: usize = 200_000;

/// An option that would explain some differences.
#[derive(Clone, Debug, PartialEq)]
pub enum Recommendation {
    /// Two unshared columns are probably one.
    Rename {
        /// The columns.
        columns: ColumnPair,
        /// Their values agree in most of the rows that were checked. Otherwise only their names are similar.
        has_equal_content: bool,
    },
    /// The loose rule for headers would pair these unshared columns.
    LooseHeaders {
        /// The columns.
        columns: Vec<ColumnPair>,
    },
    /// These columns are unique, and pair one-sided rows.
    Key {
        /// One or two columns.
        columns: Vec<ColumnPair>,
        /// How many pairs they form among the rows that were checked.
        pair_count: u64,
        /// Not all rows were checked.
        is_sampled: bool,
    },
    /// Some values differ only by floating-point noise. The tolerance would hide every smaller difference.
    Tolerance {
        /// The columns that have noise.
        columns: Vec<ColumnPair>,
        /// The relative tolerance that covers it.
        relative: f64,
    },
}

pub(super) fn find_recommendations(
    compared: &ComparedTables,
    sample: &DifferenceSample,
) -> Result<Vec<Recommendation>> {
    let mut recommendations = rename::recommend_renames(compared)?;
    let unmatched = UnmatchedRows::new(&compared.plan, sample);
    if let Some(unmatched) = &unmatched {
        recommendations.extend(key::recommend_key(compared, unmatched)?);
    }
    recommendations.extend(tolerance::recommend_tolerances(&compared.plan, sample, unmatched.as_ref()));
    Ok(recommendations)
}

/// Hashes the canonical encoding of `value`, which is in the compared column at `position`.
fn hash_cell(plan: &Plan, side: Side, position: usize, value: &Value<'_>, scratch: &mut Scratch) -> u64 {
    let encoder = &plan.encoding(side).compared()[position].encoder;
    FixedState::default().hash_one(encoder.encode_to_scratch(value, false, scratch))
}

/// Hashes one row of the columns of hashes at `positions`.
fn combine_hashes(columns: &[Vec<u64>], positions: &[usize], row_index: usize) -> u64 {
    positions
        .iter()
        .fold(0, |hash: u64, &position| FixedState::default().hash_one((hash, columns[position][row_index])))
}

/// The first one-sided rows of a comparison with no key.
struct UnmatchedRows<'a> {
    rows: [Vec<Vec<Value<'a>>>; 2],
    /// For each side and each compared column, the hash of each row's cell.
    hashes: [Vec<Vec<u64>>; 2],
    /// The positions of the compared columns that have no fractional number.
    discrete_positions: Vec<usize>,
    is_complete: bool,
}

impl<'a> UnmatchedRows<'a> {
    fn new(plan: &Plan, sample: &'a DifferenceSample) -> Option<Self> {
        let (compared, mut scratch) = (&plan.columns().compared, Scratch::default());
        if plan.columns().key_count > 0 || sample.unmatched.iter().any(|rows| rows.row_count == 0) {
            return None;
        }
        let limit = (MAX_UNMATCHED_CELLS / compared.len()).clamp(16, MAX_UNMATCHED_ROWS);
        let rows = sample.unmatched.each_ref().map(|rows| Vec::from_iter(rows.iter().take(limit)));
        let hashes = Side::BOTH.map(|side| {
            Vec::from_iter(compared.iter().enumerate().map(|(position, columns)| {
                rows[side]
                    .iter()
                    .map(|row| hash_cell(plan, side, position, &row[columns[side]], &mut scratch))
                    .collect()
            }))
        });
        let has_fraction = |side: Side, column: usize| {
            rows[side].iter().take(64).any(|row| {
                let scalar = Scalar::parse(&row[column], &plan.schema(side).columns[column]);
                matches!(scalar, Scalar::Number(number) if number.value.fract() != 0.0)
            })
        };
        let is_discrete = |&position: &usize| {
            !Side::BOTH.into_iter().any(|side| has_fraction(side, compared[position][side]))
        };
        let discrete_positions = (0..compared.len()).filter(is_discrete).collect();
        let is_complete = sample.is_complete && sample.unmatched.iter().all(|rows| rows.row_count <= limit);
        Some(Self { rows, hashes, discrete_positions, is_complete })
    }

    /// Iterates over the hash of each row of `side` in the compared columns at `positions`.
    fn iter_hashes(&self, side: Side, positions: &[usize]) -> impl Iterator<Item = u64> {
        (0..self.rows[side].len())
            .map(move |row_index| combine_hashes(&self.hashes[side], positions, row_index))
    }
}

/// Returns, for each of `columns`, the hashes of the first rows of `side`. `hash_value` also takes an index
/// into `columns`.
fn hash_first_rows(
    compared: &ComparedTables,
    side: Side,
    columns: &[usize],
    mut hash_value: impl FnMut(usize, &Value<'_>) -> u64,
) -> Result<Vec<Vec<u64>>> {
    let max_rows = (MAX_PREFIX_CELLS / columns.len()).clamp(16, MAX_PREFIX_ROWS);
    let (mut hashes, mut scanner) =
        (vec![Vec::new(); columns.len()], ColumnScanner::new(compared, side, columns));
    // A filter may reject most rows, so the number of splits is bounded too.
    for split_index in 0..compared.result.split_counts[side].min(64) {
        let remaining @ 1.. = max_rows - hashes[0].len() else { break };
        scanner.scan_split(split_index, remaining, |batch| {
            batch.visit_cells(|_| true, |index, _, value| hashes[index].push(hash_value(index, &value)));
        })?;
    }
    Ok(hashes)
}
