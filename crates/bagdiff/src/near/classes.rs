//! Equivalence classes of the words at distance 0: anagrams under the bag metric, and otherwise duplicates.
//! Each class is searched once, regardless of its size.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Metric;
use super::alphabet::{EncodedWords, Word, hash_symbol};
use super::batch_ops::retain_branchless;
use super::counting_sort;
use super::histogram::SymbolHistogram;
use super::partition::{ItemLayout, PartitionedItems};
use super::tasks::{self, WORDS_PER_TASK};
use crate::{Resources, Result, prefetch};

const STAGE: &str = "grouping";
/// Small enough that the data that one step loads is still cached in the next step.
const WORDS_PER_CHUNK: usize = 256;

/// Returns, for each word, the index of the first word of its class.
pub(super) fn find_representatives(
    words: &EncodedWords<'_>,
    metric: Metric,
    resources: &Resources,
) -> Result<Vec<u32>> {
    let layout = ItemLayout::new(words.len(), words.len());
    let ranges = tasks::split_range(0..words.len(), 4 * WORDS_PER_TASK);
    let partitioned =
        tasks::map(resources, STAGE, ranges, <(Vec<_>, Vec<_>)>::default, |(items, sums), range| {
            items.clear();
            if metric == Metric::Bag {
                tasks::split_range(range, WORDS_PER_CHUNK)
                    .for_each(|chunk| hash_bags(words, chunk, layout, sums, items));
            } else {
                items.extend(range.map(|index| {
                    layout.pack_item(FixedState::default().hash_one(words.get_word(index).bytes), index)
                }));
            }
            Ok(PartitionedItems::new(layout, items))
        })?;
    resolve_collisions(words, metric, group_by_hash(words.len(), layout, partitioned, resources)?, resources)
}

/// Appends an item for each word of `chunk`, hashed as the sum of its symbol hashes. One prefix sum over the
/// whole chunk avoids an unpredictable branch at the end of each word.
fn hash_bags(
    words: &EncodedWords<'_>,
    chunk: Range<usize>,
    layout: ItemLayout,
    sums: &mut Vec<u64>,
    items: &mut Vec<u64>,
) {
    words.get_concatenation(chunk.clone()).compute_prefix_sums(sums, hash_symbol);
    let mut start = 0;
    items.extend(chunk.map(|index| {
        let end = start + words.get_word(index).len();
        layout.pack_item(sums[end].wrapping_sub(sums[std::mem::replace(&mut start, end)]), index)
    }));
}

/// Returns, for each word, the index of the first word with the same hash.
fn group_by_hash(
    word_count: usize,
    layout: ItemLayout,
    partitioned: Vec<PartitionedItems>,
    resources: &Resources,
) -> Result<Vec<u32>> {
    let representatives: Vec<AtomicU32> = (0..word_count as u32).map(AtomicU32::new).collect();
    // The top bits are constant within a partition, and `HashTable` needs entropy at both ends of the hash.
    let rehash = |item: &u64| (item & !layout.id_mask).rotate_left(32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    tasks::map(
        resources,
        STAGE,
        0..layout.partition_count(),
        <(HashTable<u64>, Vec<_>)>::default,
        |(first_by_key, items), partition| {
            PartitionedItems::gather_partition(&partitioned, partition, items);
            first_by_key.clear();
            for &item in items.iter() {
                match first_by_key.entry(rehash(&item), |first| first ^ item <= layout.id_mask, rehash) {
                    Entry::Occupied(first) => {
                        representatives[layout.get_id(item) as usize]
                            .store(layout.get_id(*first.get()), Relaxed);
                    }
                    Entry::Vacant(slot) => drop(slot.insert(item)),
                }
            }
            Ok(())
        },
    )?;
    Ok(representatives.into_iter().map(AtomicU32::into_inner).collect())
}

/// Compares each word with its proposed representative, and regroups those that differ by their symbols. The
/// members of a class have one hash, so either all or none of them equal that representative.
fn resolve_collisions(
    words: &EncodedWords<'_>,
    metric: Metric,
    mut representatives: Vec<u32>,
    resources: &Resources,
) -> Result<Vec<u32>> {
    let init = || (SymbolHistogram::new(words.alphabet.size()), Vec::new(), Vec::new());
    let ranges = tasks::split_range(0..words.len(), WORDS_PER_TASK);
    let hash_collisions =
        tasks::map(resources, STAGE, ranges, init, |(histogram, non_representatives, proposed), range| {
            let mut is_equivalent = |a: Word<'_>, b: Word<'_>| {
                a.bytes == b.bytes
                    || (metric == Metric::Bag && a.len() == b.len() && {
                        histogram.load(a);
                        histogram.count_common(b) == b.len()
                    })
            };
            let mut hash_collisions = Vec::new();
            for chunk in tasks::split_range(range, WORDS_PER_CHUNK) {
                let non_representatives =
                    filter_non_representatives(chunk, &representatives, non_representatives);
                proposed.clear();
                proposed.extend(
                    non_representatives
                        .iter()
                        .map(|&index| words.get_word(representatives[index as usize] as usize)),
                );
                proposed.iter().for_each(Word::prefetch);
                let pairs = non_representatives.iter().map(|&index| index as usize).zip(proposed.iter());
                hash_collisions.extend(
                    pairs
                        .filter(|&(index, &representative)| {
                            !is_equivalent(words.get_word(index), representative)
                        })
                        .map(|(index, _)| index),
                );
            }
            Ok(hash_collisions)
        })?;

    let mut first_by_key = HashMap::default();
    for index in hash_collisions.into_iter().flatten() {
        let mut symbols = Vec::new();
        words.get_word(index).for_each(|symbol| symbols.push(symbol));
        if metric == Metric::Bag {
            symbols.sort_unstable();
        }
        representatives[index] = *first_by_key.entry(symbols).or_insert(index as u32);
    }
    Ok(representatives)
}

/// Returns the indices in `chunk` of the words that are not their own representatives.
pub(super) fn filter_non_representatives<'a>(
    chunk: Range<usize>,
    representatives: &[u32],
    buffer: &'a mut Vec<u32>,
) -> &'a [u32] {
    buffer.clear();
    buffer.extend(chunk.start as u32..chunk.end as u32);
    retain_branchless(buffer, |index| representatives[index] as usize != index)
}

/// The ascending word indices of each class.
#[derive(Clone, Debug)]
pub(super) struct ClassMembers {
    /// Class `c` is `word_indices[bounds[c]..bounds[c + 1]]`.
    bounds: Vec<u32>,
    word_indices: Vec<u32>,
}

impl ClassMembers {
    /// Inverts `class_by_word`, whose values are below `class_count`.
    pub fn new(class_count: usize, class_by_word: &[u32]) -> Self {
        let mut bounds = vec![0; class_count + 1];
        let mut word_indices = vec![0; class_by_word.len()];
        let words = class_by_word.iter().copied().zip(0..);
        counting_sort(
            words,
            &mut bounds[1..],
            0,
            |(class, _)| class as usize,
            |slot, (_, index)| word_indices[slot] = index,
        );
        Self { bounds, word_indices }
    }

    /// Starts to load the bounds of `class`, which [`get_members`](Self::get_members) reads.
    #[inline]
    pub fn prefetch_bounds(&self, class: usize) {
        prefetch(&self.bounds, class);
    }

    pub fn class_count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Returns the number of words in all classes.
    pub fn word_count(&self) -> usize {
        self.word_indices.len()
    }

    #[inline]
    pub fn get_members(&self, class: usize) -> &[u32] {
        &self.word_indices[self.bounds[class] as usize..self.bounds[class + 1] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Unit, Words};
    use super::*;

    #[test]
    fn classes_are_exact_when_every_hash_collides() {
        let (words, resources) =
            (Words::from_iter(["ab", "cd", "ba", "dc", "cd", "abc"]), Resources::default());
        let words = EncodedWords::new(&words, Unit::Letter, &resources).unwrap();
        let find_representatives =
            |metric| resolve_collisions(&words, metric, vec![0; words.len()], &resources);
        assert_eq!(find_representatives(Metric::Bag).unwrap(), [0, 1, 0, 1, 1, 5]);
        assert_eq!(find_representatives(Metric::Osa).unwrap(), [0, 1, 2, 3, 1, 5]);
    }
}
