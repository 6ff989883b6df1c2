//! The multiset of symbols of one word.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::alphabet::Word;

/// From this word length on, one vector comparison per distinct symbol is faster than one increment per
/// symbol.
const SIMD_LENGTH_THRESHOLD: usize = 12;

/// The count of each symbol in a word. Reloading it takes time proportional to the word length, not to the
/// alphabet size.
#[derive(Clone, Debug)]
pub(super) struct SymbolHistogram {
    counts: Vec<u32>,
    /// The first `distinct_count` elements are the symbols with non-zero counts.
    symbols: Vec<u32>,
    distinct_count: usize,
    /// All zero between calls of [`Self::count_common`].
    matched_counts: Vec<u32>,
}

impl SymbolHistogram {
    /// Creates an empty histogram for symbol ids below `alphabet_size`.
    pub fn new(alphabet_size: usize) -> Self {
        let make_zeros = || vec![0; alphabet_size + 1];
        Self { counts: make_zeros(), symbols: make_zeros(), distinct_count: 0, matched_counts: make_zeros() }
    }

    /// Loads `word`, and calls `visit` with each symbol and the number of its earlier occurrences.
    #[inline(always)]
    pub fn load_with(&mut self, word: Word<'_>, mut visit: impl FnMut(usize, u32)) {
        let (counts, symbols) = (&mut self.counts[..], &mut self.symbols[..]);
        for &symbol in &symbols[..self.distinct_count] {
            counts[symbol as usize] = 0;
        }
        let mut distinct_count = 0;
        word.for_each(|symbol| {
            let occurrence = counts[symbol];
            counts[symbol] = occurrence + 1;
            symbols[distinct_count] = symbol as u32;
            distinct_count += usize::from(occurrence == 0);
            visit(symbol, occurrence);
        });
        self.distinct_count = distinct_count;
    }

    pub fn load(&mut self, word: Word<'_>) {
        self.load_with(word, |_, _| ());
    }

    /// Iterates over the distinct symbols with their counts.
    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (usize, u32)> {
        self.symbols[..self.distinct_count]
            .iter()
            .map(|&symbol| (symbol as usize, self.counts[symbol as usize]))
    }

    /// Returns the size of the multiset intersection with `word`.
    #[inline]
    pub fn count_common(&mut self, word: Word<'_>) -> usize {
        if !word.is_wide && word.len() >= SIMD_LENGTH_THRESHOLD {
            return dispatch!(Level::new(), simd => self.count_common_simd(simd, word.bytes));
        }
        let (counts, matched_counts) = (&self.counts[..], &mut self.matched_counts[..]);
        let mut common_count = 0;
        word.for_each(|symbol| {
            common_count += usize::from(matched_counts[symbol] < counts[symbol]);
            matched_counts[symbol] += 1;
        });
        word.for_each(|symbol| matched_counts[symbol] = 0);
        common_count
    }

    #[inline(always)]
    fn count_common_simd<S: Simd>(&self, simd: S, word: &[u8]) -> usize {
        let (blocks, remaining) = word.as_chunks::<64>();
        let mut last = [0; 64];
        last[..remaining.len()].copy_from_slice(remaining);
        let (last, lane_mask) = (u8x64::from_slice(simd, &last), (1 << remaining.len()) - 1);
        let mut common_count = 0;
        for (symbol, count) in self.entries() {
            let Ok(symbol) = u8::try_from(symbol) else { continue };
            let mut word_count = (last.simd_eq(symbol).to_bitmask() & lane_mask).count_ones();
            for block in blocks {
                word_count += u8x64::from_slice(simd, block).simd_eq(symbol).to_bitmask().count_ones();
            }
            common_count += word_count.min(count) as usize;
        }
        common_count
    }
}
