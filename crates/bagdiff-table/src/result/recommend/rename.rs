//! Finds the unshared columns that are one column under two names.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use bagdiff::near::{self, Metric};
use bagdiff::unicode::fold_identifier;
use bagdiff::{PerSide, Result, Side};
use bagdiff_read::HeaderMode;
use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::{Recommendation, combine_hashes, hash_cell, hash_first_rows};
use crate::encoding::cell::Scratch;
use crate::result::ComparedTables;
use crate::result::scalar::{Scalar, get_text, to_nanos};

/// This many unshared columns of each side are considered.
const MAX_COLUMNS: usize = 64;
const MAX_NAME_CHARACTERS: usize = 100;
/// If `loose=headers` pairs more columns than this, they get no recommendations of their own.
const MAX_REDUNDANT_RENAMES: usize = 2;

pub(super) fn recommend_renames(compared: &ComparedTables) -> Result<Vec<Recommendation>> {
    let plan = &compared.plan;
    let unshared =
        plan.columns().unshared.each_ref().map(|columns| &columns[..columns.len().min(MAX_COLUMNS)]);
    if Side::BOTH
        .into_iter()
        .any(|side| unshared[side].is_empty() || plan.schema(side).header_mode != HeaderMode::Named)
    {
        return Ok(Vec::new());
    }
    let (contents, mut candidates) = (read_paired_contents(compared, unshared)?, Vec::new());
    for (left_content, &left) in contents[0].iter().zip(unshared[0]) {
        let mut value_counts = HashMap::<u64, usize>::default();
        left_content.iter().for_each(|&hash| *value_counts.entry(hash).or_default() += 1);
        // Two unrelated columns that mostly have one value agree in all but about this many rows.
        let varying_count = left_content.len() - value_counts.into_values().max().unwrap_or(0);
        for (right_content, &right) in contents[1].iter().zip(unshared[1]) {
            let mismatch_count = left_content.iter().zip(right_content).filter(|(a, b)| a != b).count();
            let has_equal_content = 4 * mismatch_count < varying_count;
            let has_similar_name = are_similar_names(
                Side::BOTH.map(|side| &*plan.schema(side).columns[[left, right][side]].name),
            );
            if has_equal_content || has_similar_name {
                candidates.push((
                    Reverse((has_equal_content, has_similar_name)),
                    mismatch_count,
                    [left, right],
                ));
            }
        }
    }
    candidates.sort_unstable();
    let mut renames = Vec::<(PerSide<usize>, bool)>::new();
    for (Reverse((has_equal_content, _)), _, columns) in candidates {
        if renames.iter().all(|(other, _)| other[0] != columns[0] && other[1] != columns[1]) {
            renames.push((columns, has_equal_content));
        }
    }
    renames.sort_unstable();
    let differs_in_style = |columns: &PerSide<usize>| {
        let [left, right] =
            Side::BOTH.map(|side| fold_identifier(&plan.schema(side).columns[columns[side]].name));
        left == right
    };
    let columns: Vec<_> = renames.iter().map(|rename| rename.0).filter(differs_in_style).collect();
    renames.retain(|rename| columns.len() <= MAX_REDUNDANT_RENAMES || !columns.contains(&rename.0));
    let renames = renames
        .into_iter()
        .map(|(columns, has_equal_content)| Recommendation::Rename { columns, has_equal_content });
    Ok(renames.chain((!columns.is_empty()).then_some(Recommendation::LooseHeaders { columns })).collect())
}

/// Pairs the first rows of both sides by their key or, without one, by all compared columns. Returns the
/// hashes of each of the `unshared` columns in those pairs.
fn read_paired_contents(
    compared: &ComparedTables,
    unshared: PerSide<&[usize]>,
) -> Result<PerSide<Vec<Vec<u64>>>> {
    let (plan, mapping) = (&compared.plan, compared.plan.columns());
    let key = if mapping.key_count > 0 { mapping.keys() } else { &mapping.compared };
    let [left, right] = Side::BOTH.map(|side| {
        let columns: Vec<_> =
            key.iter().map(|pair| pair[side]).chain(unshared[side].iter().copied()).collect();
        let (mut scratch, mut buffer, hasher) = (Scratch::default(), Vec::new(), FixedState::default());
        hash_first_rows(compared, side, &columns, |index, value| {
            if index < key.len() {
                return hash_cell(plan, side, index, value, &mut scratch);
            }
            match Scalar::parse(value, &plan.schema(side).columns[columns[index]]) {
                Scalar::Number(number) => hasher.hash_one(number.value.to_bits()),
                Scalar::Time(time) => hasher.hash_one(to_nanos(time)),
                Scalar::Null | Scalar::Other => hasher.hash_one(get_text(value, &mut buffer)),
            }
        })
    });
    let (hashes, key_positions) = ([left?, right?], Vec::from_iter(0..key.len()));
    let hash_key = |side: Side, row_index: usize| combine_hashes(&hashes[side], &key_positions, row_index);
    // The rows of a repeated key pair in input order.
    let mut right_rows = HashMap::<u64, Vec<usize>>::default();
    (0..hashes[1][0].len())
        .rev()
        .for_each(|index| right_rows.entry(hash_key(Side::Right, index)).or_default().push(index));
    let pairs: Vec<_> = (0..hashes[0][0].len())
        .filter_map(|index| Some([index, right_rows.get_mut(&hash_key(Side::Left, index))?.pop()?]))
        .collect();
    Ok(Side::BOTH.map(|side| {
        hashes[side][key.len()..]
            .iter()
            .map(|column| pairs.iter().map(|pair| column[pair[side]]).collect())
            .collect()
    }))
}

/// Returns whether one name is the other with different punctuation, abbreviated, extended or misspelled.
fn are_similar_names(names: PerSide<&str>) -> bool {
    let mut names = names.map(|name| {
        let characters = name.chars().filter(|c| c.is_alphanumeric()).take(MAX_NAME_CHARACTERS);
        characters.flat_map(char::to_lowercase).collect::<String>()
    });
    names.sort_by_key(String::len);
    let [short, long] = &names;
    let (length, mut remaining) = (short.chars().count(), long.chars());
    let is_abbreviation = short.chars().next() == long.chars().next()
        && short.chars().all(|c| remaining.any(|other| other == c));
    let distance = near::Options { metric: Metric::Osa, ..Default::default() }.distance_between(short, long);
    // Numbered columns, such as `address1` and `address2`, are different columns.
    short.chars().filter(|c| c.is_numeric()).eq(long.chars().filter(|c| c.is_numeric()))
        && (length > 0 && distance <= length / 6 || length >= 3 && (is_abbreviation || long.ends_with(short)))
}
