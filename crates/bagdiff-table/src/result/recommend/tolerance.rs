//! Finds the columns whose values differ by floating-point noise.

use std::collections::BTreeMap;

use bagdiff::{PerSide, Side};
use bagdiff_read::Value;
use foldhash::HashMap;

use super::{Recommendation, UnmatchedRows};
use crate::plan::{ColumnPair, Plan};
use crate::result::explain::get_noise_tolerance;
use crate::result::sample::DifferenceSample;
use crate::result::scalar::Scalar;

/// Returns a recommendation for each tolerance that some columns need, smallest first.
pub(super) fn recommend_tolerances(
    plan: &Plan,
    sample: &DifferenceSample,
    unmatched: Option<&UnmatchedRows<'_>>,
) -> Vec<Recommendation> {
    let mut tolerances = BTreeMap::<ColumnPair, f64>::new();
    let mut add_pair = |rows: PerSide<&[Value<'_>]>, changed_columns: &[ColumnPair]| {
        for &columns in changed_columns {
            let parse = |side: Side| {
                Scalar::parse(&rows[side][columns[side]], &plan.schema(side).columns[columns[side]])
            };
            if let Some(tolerance) = get_noise_tolerance(Side::BOTH.map(parse)) {
                let max = tolerances.entry(columns).or_default();
                *max = max.max(tolerance);
            }
        }
    };
    sample.visit_changed(&mut add_pair);
    if let Some(unmatched) =
        unmatched.filter(|rows| rows.discrete_positions.len() < plan.columns().compared.len())
    {
        // Without a key, the rows that agree in their discrete columns pair in input order.
        let mut right_rows = HashMap::<u64, Vec<_>>::default();
        let iter_rows = |side: Side| {
            unmatched.iter_hashes(side, &unmatched.discrete_positions).zip(&unmatched.rows[side])
        };
        iter_rows(Side::Right).for_each(|(hash, row)| right_rows.entry(hash).or_default().push(row));
        let mut scratch = Default::default();
        right_rows.values_mut().for_each(|rows| rows.reverse());
        for (hash, left) in iter_rows(Side::Left) {
            if let Some(right) = right_rows.get_mut(&hash).and_then(Vec::pop) {
                let positions = plan.iter_changed_positions([left, right], &mut scratch);
                add_pair(
                    [left, right],
                    &Vec::from_iter(positions.map(|position| plan.columns().compared[position])),
                );
            }
        }
    }
    let mut tolerances = Vec::from_iter(tolerances);
    tolerances.sort_by(|a, b| a.1.total_cmp(&b.1));
    let create_recommendation = |chunk: &[(ColumnPair, f64)]| Recommendation::Tolerance {
        columns: chunk.iter().map(|(columns, _)| *columns).collect(),
        relative: chunk[0].1,
    };
    tolerances.chunk_by(|a, b| a.1 == b.1).map(create_recommendation).collect()
}
