//! The distance of one pair of words.

use std::cmp::Ordering;

use foldhash::HashMap;
use rapidfuzz::HashableChar;
use rapidfuzz::distance::{levenshtein, osa};

use super::alphabet::Word;
use super::segmentation::{Symbol, for_each_symbol, is_single_byte_text};
use super::{Metric, Options};

/// Returns the bag distance of two words: the minimum number of insertions, deletions and substitutions that
/// makes one an anagram of the other.
///
/// ```
/// use bagdiff::near::distance;
///
/// assert_eq!(distance("DOG", "GOD"), 0);
/// assert_eq!(distance("GOD", "GOOD"), 1);
/// assert_eq!(distance("café", "cafe\u{301}"), 0);
/// ```
pub fn distance(a: &str, b: &str) -> usize {
    Options::default().distance_between(a, b)
}

impl Options {
    /// Returns the distance of `a` and `b` under `metric` and `unit`, even if it exceeds `self.distance`.
    #[inline]
    pub fn distance_between(&self, a: &str, b: &str) -> usize {
        if !(is_single_byte_text(a.as_bytes()) && is_single_byte_text(b.as_bytes())) {
            return self.compute_unicode_distance(a, b);
        }
        match self.metric {
            Metric::Bag => a.len().max(b.len()) - count_common_ascii(a.as_bytes(), b.as_bytes()),
            metric if (1..=64).contains(&a.len()) => {
                let (mut match_masks, word) = ([0; 128], Word { bytes: b.as_bytes(), is_wide: false });
                a.bytes()
                    .enumerate()
                    .for_each(|(position, symbol)| match_masks[usize::from(symbol & 127)] |= 1 << position);
                match metric {
                    Metric::Osa => compute_myers_distance::<true>(&match_masks, a.len(), word),
                    _ => compute_myers_distance::<false>(&match_masks, a.len(), word),
                }
            }
            metric => compute_edit_distance(metric, a.as_bytes(), b.as_bytes()),
        }
    }

    fn compute_unicode_distance(&self, a: &str, b: &str) -> usize {
        let mut clusters = HashMap::<String, u32>::default();
        let mut get_id = |symbol: Symbol<'_>| match symbol {
            Symbol::Char(c) => u32::from(c),
            Symbol::Cluster(cluster) => {
                let next_id = u32::from(char::MAX) + 1 + clusters.len() as u32;
                *clusters.entry(cluster.to_owned()).or_insert(next_id)
            }
        };
        let mut symbols = Vec::with_capacity(a.len() + b.len());
        for_each_symbol(a, self.unit, |symbol| symbols.push(get_id(symbol)));
        let a_len = symbols.len();
        for_each_symbol(b, self.unit, |symbol| symbols.push(get_id(symbol)));
        let (a, b) = symbols.split_at_mut(a_len);
        match self.metric {
            Metric::Bag => a.len().max(b.len()) - count_common_by_sorting(a, b),
            metric => compute_edit_distance(metric, a, b),
        }
    }
}

/// Returns the size of the multiset intersection of two ASCII words.
fn count_common_ascii(a: &[u8], b: &[u8]) -> usize {
    let mut counts = [0isize; 128];
    for &symbol in a {
        counts[usize::from(symbol & 127)] += 1;
    }
    let mut common_count = 0;
    for &symbol in b {
        let count = &mut counts[usize::from(symbol & 127)];
        common_count += usize::from(*count > 0);
        *count -= 1;
    }
    common_count
}

fn count_common_by_sorting(a: &mut [u32], b: &mut [u32]) -> usize {
    a.sort_unstable();
    b.sort_unstable();
    let (mut i, mut j, mut common_count) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        let order = a[i].cmp(&b[j]);
        common_count += usize::from(order == Ordering::Equal);
        i += usize::from(order != Ordering::Greater);
        j += usize::from(order != Ordering::Less);
    }
    common_count
}

pub(super) fn compute_edit_distance<T: HashableChar + Copy + PartialEq>(
    metric: Metric,
    a: &[T],
    b: &[T],
) -> usize {
    let (a, b) = (a.iter().copied(), b.iter().copied());
    if metric == Metric::Osa { osa::distance(a, b) } else { levenshtein::distance(a, b) }
}

/// Returns the edit distance of `word` from a pattern of 1 to 64 symbols. Bit `i` of `match_masks[s]` is set
/// if the pattern has symbol `s` at position `i`.
///
/// Myers's bit-parallel algorithm, with Hyyrö's term for transpositions. RapidFuzz's version allocates and
/// clears a table for each pattern, which costs more than most searches.
#[inline]
pub(super) fn compute_myers_distance<const TRANSPOSITIONS: bool>(
    match_masks: &[u64],
    pattern_len: usize,
    word: Word<'_>,
) -> usize {
    // One column of the distance matrix, as the rows whose delta from the previous row is +1 or -1.
    let (mut vertical_plus, mut vertical_minus) = (u64::MAX, 0u64);
    let (mut diagonal_zero, mut previous_mask) = (0u64, 0u64);
    word.for_each(|symbol| {
        let match_mask = match_masks[symbol];
        let transposed =
            if TRANSPOSITIONS { ((!diagonal_zero & match_mask) << 1) & previous_mask } else { 0 };
        diagonal_zero = ((match_mask & vertical_plus).wrapping_add(vertical_plus) ^ vertical_plus)
            | match_mask
            | vertical_minus
            | transposed;
        let horizontal_plus = ((vertical_minus | !(diagonal_zero | vertical_plus)) << 1) | 1;
        let horizontal_minus = (diagonal_zero & vertical_plus) << 1;
        (vertical_plus, vertical_minus, previous_mask) = (
            horizontal_minus | !(diagonal_zero | horizontal_plus),
            horizontal_plus & diagonal_zero,
            match_mask,
        );
    });
    let row_mask = u64::MAX >> (64 - pattern_len);
    word.len() + (vertical_plus & row_mask).count_ones() as usize
        - (vertical_minus & row_mask).count_ones() as usize
}
