//! Counts the one-sided rows that are further copies of a matched row.

use bagdiff::compare::{CompareOptions, CompareResult, RowDiff, RowStatus, compare};
use bagdiff::{PerSide, Result, Side};

use crate::result::ComparedTables;

pub(super) fn count_extra_copies(compared: &ComparedTables) -> Result<PerSide<u64>> {
    let (result, plan) = (&compared.result, &compared.plan);
    let is_copy = |side: Side, row: &RowDiff| row.multiplicity[side.other()] > 0;
    if plan.columns().key_count == 0 {
        return count_unmatched_rows(result, |side, _, row| Ok(is_copy(side, row)));
    }
    // With a key, the multiplicities are those of the key, and zero for an empty key.
    let may_be_copy = |side: Side, _, row: &RowDiff| Ok(is_copy(side, row) || row.multiplicity == [0; 2]);
    if count_unmatched_rows(result, may_be_copy)? == [0; 2] {
        return Ok([0; 2]);
    }
    // A comparison without the key finds the multiplicities of whole rows, in bounded memory.
    let [left, right] = Side::BOTH.map(|side| plan.encode_table(side, compared.inputs.tables()[side]));
    let options = CompareOptions { verify: plan.options().verify, ..CompareOptions::default() };
    let unkeyed = compare([&left, &right], options, &compared.resources)?;
    let (mut current_split, mut surplus_rows) = (None, Vec::new());
    count_unmatched_rows(result, |side, split_index, row| {
        if current_split.replace((side, split_index)) != Some((side, split_index)) {
            unkeyed.read_row_diffs(side, split_index, &mut surplus_rows)?;
        }
        let found = surplus_rows.binary_search_by_key(&row.row_index, |surplus| surplus.row_index);
        Ok(found.is_ok_and(|index| is_copy(side, &surplus_rows[index])))
    })
}

/// Counts the one-sided rows that satisfy `predicate`, which also takes their side and split index.
fn count_unmatched_rows(
    result: &CompareResult,
    mut predicate: impl FnMut(Side, usize, &RowDiff) -> Result<bool>,
) -> Result<PerSide<u64>> {
    let (mut counts, mut rows) = ([0; 2], Vec::new());
    for side in Side::BOTH.into_iter().filter(|&side| result.counts.only(side) > 0) {
        for split_index in 0..result.split_counts[side] {
            result.read_row_diffs(side, split_index, &mut rows)?;
            for row in rows.iter().filter(|row| row.status == RowStatus::Unmatched) {
                counts[side] += u64::from(predicate(side, split_index, row)?);
            }
        }
    }
    Ok(counts)
}
