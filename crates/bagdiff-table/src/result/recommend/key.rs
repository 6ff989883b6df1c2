//! Finds one or two columns that are unique and pair the one-sided rows.

use std::cmp::Reverse;

use bagdiff::{Result, Side};
use foldhash::{HashMap, HashSet};

use super::{Recommendation, UnmatchedRows, combine_hashes, hash_cell, hash_first_rows};
use crate::encoding::cell::Scratch;
use crate::result::ComparedTables;

/// Keys of two columns are formed from this many of the first columns.
const MAX_COMBINED_COLUMNS: usize = 8;
/// This many of the best keys are checked for uniqueness among the matched rows too.
const MAX_CHECKED_KEYS: usize = 4;

pub(super) fn recommend_key(
    compared: &ComparedTables,
    unmatched: &UnmatchedRows<'_>,
) -> Result<Option<Recommendation>> {
    let pairs = &compared.plan.columns().compared;
    let has_no_blank = |&position: &usize| {
        Side::BOTH
            .into_iter()
            .all(|side| unmatched.rows[side].iter().all(|row| !row[pairs[position][side]].is_blank()))
    };
    let positions: Vec<_> = unmatched.discrete_positions.iter().copied().filter(has_no_blank).collect();
    let first = &positions[..positions.len().min(MAX_COMBINED_COLUMNS)];
    let singles: Vec<_> = positions.iter().map(|&position| vec![position]).collect();
    let doubles =
        first.iter().enumerate().flat_map(|(index, &a)| first[index + 1..].iter().map(move |&b| vec![a, b]));
    for keys in [singles, doubles.collect()] {
        let keys = keys.into_iter().filter(|key| key.len() < pairs.len());
        let mut keys: Vec<_> = keys.filter_map(|key| Some((count_pairs(unmatched, &key)?, key))).collect();
        keys.sort_by_key(|(pair_count, _)| Reverse(*pair_count));
        for (pair_count, key) in keys.into_iter().take(MAX_CHECKED_KEYS) {
            if let Some(is_complete) = check_uniqueness(compared, &key)? {
                let columns = key.iter().map(|&position| pairs[position]).collect();
                let is_sampled = !(is_complete && unmatched.is_complete);
                return Ok(Some(Recommendation::Key { columns, pair_count: pair_count as u64, is_sampled }));
            }
        }
    }
    Ok(None)
}

/// Returns how many `unmatched` rows the columns at `key` pair, if they are unique there and pair enough.
fn count_pairs(unmatched: &UnmatchedRows<'_>, key: &[usize]) -> Option<usize> {
    let index_rows = |side: Side| {
        let mut indices = HashMap::default();
        let is_unique = unmatched
            .iter_hashes(side, key)
            .enumerate()
            .all(|(index, hash)| indices.insert(hash, index).is_none());
        is_unique.then_some(indices)
    };
    let (left, right) = (index_rows(Side::Left)?, index_rows(Side::Right)?);
    let pairs: Vec<_> = left.iter().filter_map(|(hash, &index)| Some([index, *right.get(hash)?])).collect();
    // Rows that were edited are a small share of two samples, or of many insertions and deletions. They are
    // told from a coincidence by agreeing in most other columns.
    let [left_hashes, right_hashes] = &unmatched.hashes;
    let is_similar = |&&[left, right]: &&[usize; 2]| {
        let equal_count = left_hashes.iter().zip(right_hashes).filter(|(a, b)| a[left] == b[right]).count();
        2 * (equal_count - key.len()) > left_hashes.len() - key.len()
    };
    let has_similar_rows = pairs.len() >= 3 && 2 * pairs.iter().filter(is_similar).count() > pairs.len();
    (2 * pairs.len() >= left.len().min(right.len()) || has_similar_rows).then_some(pairs.len())
}

/// If the columns at `key` are unique in the first rows of both inputs, returns whether those are all the rows.
fn check_uniqueness(compared: &ComparedTables, key: &[usize]) -> Result<Option<bool>> {
    let (plan, counts, mut scratch, mut is_complete) =
        (&compared.plan, compared.result.counts, Scratch::default(), true);
    for side in Side::BOTH {
        let columns: Vec<_> = key.iter().map(|&position| plan.columns().compared[position][side]).collect();
        let hashes = hash_first_rows(compared, side, &columns, |index, value| {
            hash_cell(plan, side, key[index], value, &mut scratch)
        })?;
        let (row_count, mut distinct) = (hashes[0].len(), HashSet::default());
        distinct.reserve(row_count);
        if !(0..row_count)
            .all(|row_index| distinct.insert(combine_hashes(&hashes, &[0, 1][..key.len()], row_index)))
        {
            return Ok(None);
        }
        is_complete &= row_count as u64 >= [counts.left, counts.right][side];
    }
    Ok(Some(is_complete))
}
