//! A 64-bit sketch of a word's multiset of symbols.
//!
//! A multiset is a set of tokens: the first `e`, the second `e`, and so on. Each token flips one bit of the
//! sketch. The Hamming distance of two sketches is therefore at most the number of tokens in which their
//! words differ, which rejects most pairs with one XOR and one population count.
//!
//! The most frequent tokens of a list have dedicated bits, and the others are hashed to the remaining bits.
//! If either of two words has no hashed token, the bits set in both sketches are exactly their common
//! symbols, which gives the bag distance without reading the words.

use fearless_simd::prelude::*;

use super::alphabet::{Word, hash_symbol};
use super::histogram::SymbolHistogram;

/// Set in the sketch of a word that has a hashed token.
const INEXACT_FLAG: u64 = 1 << SKETCH_BITS;
const SKETCH_BITS: u32 = 63;
const MAX_DEDICATED_BITS: usize = 61;
/// Only the first `MAX_OCCURRENCES` tokens of the first `MAX_SYMBOLS` symbols can have dedicated bits.
const MAX_SYMBOLS: usize = 256;
const MAX_OCCURRENCES: usize = 32;

/// The mapping from tokens to bits.
#[derive(Clone, Debug)]
pub(super) struct Sketcher {
    /// For each symbol, the contiguous dedicated bits of its first tokens, lowest first.
    fields: Box<[u64; MAX_SYMBOLS]>,
    /// The bits below this index belong to one token each.
    dedicated_bits: u32,
}

impl Sketcher {
    /// Assigns dedicated bits to the most frequent tokens of `sample`.
    pub fn new<'a>(sample: impl ExactSizeIterator<Item = Word<'a>>, histogram: &mut SymbolHistogram) -> Self {
        let (word_count, mut hashed_token_count) = (sample.len() as u64, 0);
        let mut frequencies = vec![0u32; MAX_SYMBOLS * MAX_OCCURRENCES];
        for word in sample {
            hashed_token_count += word.len() as u64;
            histogram.load_with(word, |symbol, occurrence| {
                if symbol < MAX_SYMBOLS && (occurrence as usize) < MAX_OCCURRENCES {
                    frequencies[symbol * MAX_OCCURRENCES + occurrence as usize] += 1;
                }
            });
        }
        let mut tokens: Vec<usize> = (0..frequencies.len()).filter(|&token| frequencies[token] > 0).collect();
        tokens.sort_by_key(|&token| std::cmp::Reverse(frequencies[token]));
        tokens.truncate(MAX_DEDICATED_BITS);
        hashed_token_count -= tokens.iter().map(|&token| u64::from(frequencies[token])).sum::<u64>();
        // If few sketches would be exact, hashing to all bits is more selective.
        if hashed_token_count > word_count / 2 {
            tokens.clear();
        }
        // A symbol's tokens have non-increasing frequencies, so the selected ones are its first occurrences.
        tokens.sort_unstable();
        let mut fields = Box::new([0; MAX_SYMBOLS]);
        tokens.iter().enumerate().for_each(|(bit, token)| fields[token / MAX_OCCURRENCES] |= 1 << bit);
        Self { fields, dedicated_bits: tokens.len() as u32 }
    }

    /// Returns the sketch of `word`. May overwrite `scratch`.
    #[inline]
    pub fn compute_sketch(&self, word: Word<'_>, scratch: &mut SymbolHistogram) -> u64 {
        let mut sketch = 0u64;
        if self.dedicated_bits > 0 {
            // Adding a field's lowest bit carries into its first clear bit, if any. This keeps the counts in
            // a register, which is several times faster than a histogram in memory.
            word.for_each(|symbol| {
                let field = self.get_field(symbol);
                sketch |= sketch.wrapping_add(field.isolate_lowest_one()) & field;
            });
        }
        if sketch.count_ones() as usize == word.len() {
            return sketch;
        }
        scratch.load_with(word, |symbol, occurrence| {
            if self.dedicated_bits == 0 || occurrence >= self.get_field(symbol).count_ones() {
                let hash = hash_symbol(symbol).wrapping_mul(2 * u64::from(occurrence) + 1) >> 32;
                sketch ^= 1
                    << (self.dedicated_bits
                        + ((hash * u64::from(SKETCH_BITS - self.dedicated_bits)) >> 32) as u32);
            }
        });
        sketch | INEXACT_FLAG
    }

    #[inline]
    fn get_field(&self, symbol: usize) -> u64 {
        self.fields.get(symbol).copied().unwrap_or(0)
    }
}

/// Returns the size of the multiset intersection of two words, if either sketch is exact.
#[inline]
pub(super) fn count_common(a: u64, b: u64) -> Option<usize> {
    (a & b & INEXACT_FLAG == 0).then(|| (a & b).count_ones() as usize)
}

/// Rejects words of one length whose sketch is too far from a query's. The bag distance is a lower bound on
/// every edit distance, so the filter is valid for every metric.
#[derive(Clone, Copy, Debug)]
pub(super) struct SketchFilter {
    sketch: u64,
    max_hamming_distance: u64,
}

impl SketchFilter {
    /// For words whose length differs from the query's by `length_delta`, which is at most `max_distance`.
    pub fn new(sketch: u64, length_delta: usize, max_distance: usize) -> Self {
        // Each edit that does not reduce `length_delta` deletes one token and inserts another.
        Self { sketch, max_hamming_distance: (max_distance as u64).saturating_mul(2) - length_delta as u64 }
    }

    #[inline(always)]
    pub fn accepts(self, sketch: u64) -> bool {
        u64::from(((self.sketch ^ sketch) & !INEXACT_FLAG).count_ones()) <= self.max_hamming_distance
    }

    /// Appends the ids of the accepted `sketches` to `accepted_ids`. `sketches[0]` has the id `first_id`.
    #[inline(always)]
    pub fn scan<S: Simd>(self, simd: S, sketches: &[u64], first_id: u32, accepted_ids: &mut Vec<u32>) {
        let (blocks, remaining) = sketches.as_chunks::<64>();
        let mut id = first_id;
        for block in blocks {
            let mut accepted_mask = 0;
            for (index, lanes) in block.chunks_exact(S::u64s::LEN).enumerate() {
                let differing = (S::u64s::from_slice(simd, lanes) ^ self.sketch) & !INEXACT_FLAG;
                accepted_mask |= differing.count_ones().simd_le(self.max_hamming_distance).to_bitmask()
                    << (index * S::u64s::LEN);
            }
            while accepted_mask != 0 {
                accepted_ids.push(id + accepted_mask.trailing_zeros());
                accepted_mask &= accepted_mask - 1;
            }
            id += 64;
        }
        for (id, &sketch) in (id..).zip(remaining) {
            if self.accepts(sketch) {
                accepted_ids.push(id);
            }
        }
    }
}
