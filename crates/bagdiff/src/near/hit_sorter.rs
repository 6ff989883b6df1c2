//! Sorts the matches of one query into list order.

use super::classes::ClassMembers;
use super::counting_sort;
use super::searcher::Hit;

/// Below this entry count, a comparison sort is faster than clearing the radix counters.
const RADIX_SORT_THRESHOLD: usize = 48;

/// Expands classes into their members, sorted by index.
#[derive(Debug, Default)]
pub(super) struct HitSorter {
    /// A word index in the upper 32 bits, and its distance in the lower.
    entries: Vec<u64>,
    scratch: Vec<u64>,
    bucket_ends: Vec<u32>,
}

impl HitSorter {
    /// Returns the index and distance of each member of `hits` whose index is at least `min_index`,
    /// ascending.
    pub fn sort_members(
        &mut self,
        hits: &[Hit],
        members: &ClassMembers,
        min_index: u32,
    ) -> impl Iterator<Item = (usize, usize)> {
        self.entries.clear();
        for hit in hits {
            let selected =
                members.get_members(hit.class as usize).iter().rev().take_while(|&&index| index >= min_index);
            selected.for_each(|&index| self.entries.push(u64::from(index) << 32 | u64::from(hit.distance)));
        }
        if self.entries.len() < RADIX_SORT_THRESHOLD {
            self.entries.sort_unstable();
        } else {
            self.radix_sort(members.word_count().next_power_of_two().ilog2());
        }
        self.entries.iter().map(|&entry| ((entry >> 32) as usize, entry as u32 as usize))
    }

    /// Sorts by word indices of `bits` bits. The digit width grows with the entry count, to bound the cost of
    /// clearing the counters.
    fn radix_sort(&mut self, bits: u32) {
        let pass_count = bits.div_ceil((self.entries.len().ilog2() + 2).min(11));
        let digit_bits = bits.div_ceil(pass_count);
        self.scratch.resize(self.entries.len(), 0);
        for pass in 0..pass_count {
            let get_digit =
                |entry: u64| (entry >> (32 + pass * digit_bits)) as usize & ((1 << digit_bits) - 1);
            self.bucket_ends.resize(1 << digit_bits, 0);
            let sorted = &mut self.scratch[..];
            counting_sort(
                self.entries.iter().copied(),
                &mut self.bucket_ends,
                0,
                get_digit,
                |slot, entry| sorted[slot] = entry,
            );
            std::mem::swap(&mut self.entries, &mut self.scratch);
        }
    }
}
