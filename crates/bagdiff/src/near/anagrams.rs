//! Groups of words with equal multisets of symbols.

use super::alphabet::EncodedWords;
use super::classes::{filter_non_representatives, find_representatives};
use super::partition::{ItemLayout, PartitionedItems};
use super::tasks::{self, WORDS_PER_TASK};
use super::{Metric, Unit, Words};
use crate::{Resources, Result};

/// The groups of two or more anagrams in a list, in order of first occurrence. Duplicates count as anagrams.
///
/// ```
/// use bagdiff::Resources;
/// use bagdiff::near::{Anagrams, Unit, Words};
///
/// let words = Words::from_iter(["stop", "cat", "dog", "pots", "act", "tops"]);
/// let anagrams = Anagrams::find(&words, Unit::Letter, &Resources::default())?;
/// assert_eq!(anagrams.iter().collect::<Vec<_>>(), [&[0, 3, 5][..], &[1, 4]]);
/// # Ok::<(), bagdiff::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Anagrams {
    /// Group `g` is `word_indices[bounds[g]..bounds[g + 1]]`.
    bounds: Vec<u32>,
    word_indices: Vec<u32>,
}

impl Anagrams {
    /// Groups `words` by their multisets of symbols.
    pub fn find(words: &Words, unit: Unit, resources: &Resources) -> Result<Self> {
        const STAGE: &str = "ordering";
        let representatives =
            find_representatives(&EncodedWords::new(words, unit, resources)?, Metric::Bag, resources)?;
        // With the representative in the top bits, sorting the items yields the groups in order.
        let layout = ItemLayout::new(words.len(), words.len());
        let shift = layout.id_mask.leading_zeros().min(63);
        let ranges = tasks::split_range(0..words.len(), 4 * WORDS_PER_TASK);
        let partitioned =
            tasks::map(resources, STAGE, ranges, <(Vec<_>, Vec<_>)>::default, |(buffer, items), range| {
                let non_representatives = filter_non_representatives(range, &representatives, buffer)
                    .iter()
                    .map(|&index| index as usize);
                items.clear();
                items.extend(
                    non_representatives
                        .map(|index| layout.pack_item(u64::from(representatives[index]) << shift, index)),
                );
                Ok(PartitionedItems::new(layout, items))
            })?;
        let partition_groups =
            tasks::map(resources, STAGE, 0..layout.partition_count(), Vec::new, |items, partition| {
                PartitionedItems::gather_partition(&partitioned, partition, items);
                items.sort_unstable();
                let (mut ends, mut word_indices) = (Vec::new(), Vec::new());
                for group in items.chunk_by(|a, b| a >> shift == b >> shift) {
                    word_indices.push((group[0] >> shift) as u32);
                    word_indices.extend(group.iter().map(|&item| layout.get_id(item)));
                    ends.push(word_indices.len() as u32);
                }
                Ok((ends, word_indices))
            })?;

        let mut anagrams = Self { bounds: vec![0], word_indices: Vec::new() };
        for (ends, word_indices) in partition_groups {
            anagrams.bounds.extend(ends.iter().map(|end| anagrams.word_indices.len() as u32 + end));
            anagrams.word_indices.extend(word_indices);
        }
        Ok(anagrams)
    }

    /// Returns the number of groups.
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Returns whether there are no groups.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Iterates over the groups, each as the ascending indices of its words.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.len()).map(|group| &self[group])
    }
}

impl std::ops::Index<usize> for Anagrams {
    type Output = [u32];

    fn index(&self, group: usize) -> &[u32] {
        &self.word_indices[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }
}
