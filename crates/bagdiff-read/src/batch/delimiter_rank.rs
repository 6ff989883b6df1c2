//! Rank and select over the delimiters and quotes of a block.

use std::ops::Range;

/// The number of empty chunks after the text.
const SENTINEL_COUNT: usize = 2;

/// Counts the delimiters and quotes between any two offsets in constant time. Each item describes 64 bytes.
#[derive(Default)]
pub(crate) struct DelimiterRankIndex {
    delimiters: Vec<u64>,
    ranks: Vec<ChunkRank>,
}

#[derive(Clone, Copy, Default)]
struct ChunkRank {
    /// The number of delimiters before the chunk, and in the upper 32 bits the number of quotes.
    rank: u64,
    quotes: u64,
}

impl DelimiterRankIndex {
    /// Prepares for a text of `text_len` bytes, and returns the delimiter mask of each chunk to be filled in.
    /// That suffices for [`select_delimiter`](Self::select_delimiter).
    pub fn reset_masks(&mut self, text_len: usize) -> &mut [u64] {
        let chunk_count = text_len.div_ceil(64);
        self.delimiters.resize(chunk_count, 0);
        self.delimiters.extend([0; SENTINEL_COUNT]);
        &mut self.delimiters[..chunk_count]
    }

    /// Prepares for a text of `text_len` bytes. [`set_chunk`](Self::set_chunk) must follow for each chunk in order.
    pub fn reset(&mut self, text_len: usize) {
        self.reset_masks(text_len);
        self.ranks.resize(self.delimiters.len(), ChunkRank::default());
    }

    /// Stores the masks of the chunk at `base`, and adds their counts to `rank`.
    #[inline(always)]
    pub fn set_chunk(&mut self, base: usize, delimiters: u64, quotes: u64, rank: &mut u64) {
        (self.delimiters[base / 64], self.ranks[base / 64]) = (delimiters, ChunkRank { rank: *rank, quotes });
        *rank += pack_counts(delimiters, quotes);
    }

    /// Fills the sentinel chunks with the final `rank`.
    pub fn finish(&mut self, rank: u64) {
        let chunk_count = self.ranks.len() - SENTINEL_COUNT;
        self.ranks[chunk_count..].fill(ChunkRank { rank, quotes: 0 });
    }

    /// Returns whether `row` has no quote and exactly `field_count` fields.
    #[inline(always)]
    pub fn is_unquoted_row(&self, row: Range<usize>, field_count: usize) -> bool {
        self.get_rank(row.end) - self.get_rank(row.start) + 1 == field_count as u64
    }

    #[inline(always)]
    fn get_rank(&self, offset: usize) -> u64 {
        let (chunk, lower_bits) = (&self.ranks[offset / 64], (1 << (offset % 64)) - 1);
        chunk.rank + pack_counts(self.delimiters[offset / 64] & lower_bits, chunk.quotes & lower_bits)
    }

    /// Returns the offset of the first delimiter from `offset` after `skip_count` others. It must exist.
    #[inline(always)]
    pub fn select_delimiter(&self, mut offset: usize, mut skip_count: usize) -> usize {
        loop {
            let [low, high] = [offset / 64, offset / 64 + 1].map(|chunk| u128::from(self.delimiters[chunk]));
            let window = ((high << 64 | low) >> (offset % 64)) as u64;
            match skip_count.checked_sub(window.count_ones() as usize) {
                Some(remaining) => (offset, skip_count) = (offset + 64, remaining),
                None => {
                    return offset
                        + (0..skip_count).fold(window, |bits, _| bits & (bits - 1)).trailing_zeros()
                            as usize;
                }
            }
        }
    }
}

#[inline(always)]
fn pack_counts(delimiters: u64, quotes: u64) -> u64 {
    u64::from(delimiters.count_ones()) | u64::from(quotes.count_ones()) << 32
}
