//! Signatures for the bag metric: the deletion neighbourhood of a multiset of symbols.
//!
//! Two words, the longer of `n` symbols, are within distance `K` if and only if they have a common
//! sub-multiset of `n - K` symbols. An entry is therefore inserted under every deletion of up to `K` symbols,
//! and a query looks up its deletions that leave `n - K`. A signature is the sum of the remaining symbol
//! hashes.

use super::alphabet::hash_symbol;
use super::histogram::SymbolHistogram;

/// Enumerates the deletions from one multiset.
#[derive(Debug, Default)]
pub(super) struct DeletionSignatures {
    /// The hash and multiplicity of each distinct symbol.
    symbols: Vec<(u64, u32)>,
    sum: u64,
}

impl DeletionSignatures {
    #[inline]
    pub fn load(&mut self, bag: &SymbolHistogram) {
        self.symbols.clear();
        self.symbols.extend(bag.entries().map(|(symbol, count)| (hash_symbol(symbol), count)));
        let add = |sum: u64, &(hash, count): &(u64, u32)| sum.wrapping_add(hash.wrapping_mul(count.into()));
        self.sum = self.symbols.iter().fold(0, add);
    }

    /// Appends the signature of each distinct deletion of exactly `count` symbols.
    #[inline]
    pub fn push_signatures(&self, count: usize, salt: u64, signatures: &mut Vec<u64>) {
        enumerate_deletions(&self.symbols, count, self.sum.wrapping_add(salt), signatures);
    }
}

fn enumerate_deletions(symbols: &[(u64, u32)], count: usize, sum: u64, signatures: &mut Vec<u64>) {
    match count {
        0 => signatures.push(sum),
        1 => signatures.extend(symbols.iter().map(|&(hash, _)| sum.wrapping_sub(hash))),
        _ => {
            for (index, &(hash, multiplicity)) in symbols.iter().enumerate() {
                let mut sum = sum;
                for deleted_count in 1..=count.min(multiplicity as usize) {
                    sum = sum.wrapping_sub(hash);
                    enumerate_deletions(&symbols[index + 1..], count - deleted_count, sum, signatures);
                }
            }
        }
    }
}

/// Returns an upper bound on the deletions of up to `max_distance` symbols from a multiset of
/// `distinct_count` distinct ones.
pub(super) fn estimate_max_deletions(distinct_count: usize, max_distance: usize) -> f64 {
    (1..=max_distance)
        .map(|deleted_count| (distinct_count + deleted_count) as f64 / deleted_count as f64)
        .product()
}
