//! A copy of a block without its enclosing quotes, so that quoted rows qualify for an `UnquotedCsvBatch`.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x64};

/// Marks a row that must be decoded from the original text. It never occurs in UTF-8.
pub(super) const IRREGULAR_MARKER: u8 = 0xfe;

/// One bit for each byte of a chunk.
pub(super) struct ChunkEdits {
    pub removed: u64,
    pub replaced: u64,
    /// The bytes that become [`IRREGULAR_MARKER`].
    pub irregular: u64,
}

#[derive(Default)]
pub(super) struct UnquotedText {
    /// The text, followed by padding of one chunk.
    buffer: Vec<u8>,
    len: usize,
}

impl UnquotedText {
    /// Prepares for the chunks of a text of `text_len` bytes.
    pub fn reset(&mut self, text_len: usize) {
        self.buffer.resize(self.buffer.len().max(text_len + 64), 0);
        self.len = 0;
    }

    /// Appends up to 64 bytes from the start of `text`, with `replacement` for the bytes that `edits` replaces.
    #[inline(always)]
    pub fn push_chunk<S: Simd>(&mut self, simd: S, text: &[u8], edits: ChunkEdits, replacement: u8) {
        let (output, chunk_len) = (&mut self.buffer[self.len..][..64], text.len().min(64));
        if chunk_len < 64 {
            output[..chunk_len].copy_from_slice(text);
        }
        let mut bytes = u8x64::from_slice(simd, text.get(..64).unwrap_or(output));
        bytes = mask8x64::from_bitmask(simd, edits.replaced).select(u8x64::splat(simd, replacement), bytes);
        if edits.irregular != 0 {
            bytes = mask8x64::from_bitmask(simd, edits.irregular)
                .select(u8x64::splat(simd, IRREGULAR_MARKER), bytes);
        }
        bytes.compress(mask8x64::from_bitmask(simd, !edits.removed)).store_slice(output);
        self.len += chunk_len - edits.removed.count_ones() as usize;
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}
