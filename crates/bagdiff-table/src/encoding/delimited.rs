//! The row encoding for two CSV files with one delimiter: the fields joined by that delimiter.
//!
//! Most rows of such files are already in this encoding, so they are used in place or copied in a few runs.

use std::ops::Range;

use bagdiff::{PerSide, Side};
use bagdiff_read::{PaddedBytes, TableSchema};

use super::cell::ColumnEncoder;
use super::normalize::Normalization;

/// Replaces a delimiter inside a field. It never occurs in UTF-8.
pub(super) const ESCAPED_DELIMITER: u8 = 0xff;
/// With more runs than this in a row, indexing all its fields is faster.
const MAX_RUNS: usize = 4;

/// How one side joins its fields.
pub(crate) struct DelimitedEncoding {
    pub delimiter: u8,
    /// The compared columns after the key, in order, as runs of adjacent columns.
    pub runs: Vec<Range<usize>>,
    /// All columns are compared, in the order of the file.
    pub is_identity: bool,
}

impl DelimitedEncoding {
    /// Returns the encoding of both sides, or of neither if it does not apply or would be slower.
    pub fn choose(
        schemas: &PerSide<TableSchema>,
        compared: &[PerSide<usize>],
        key_count: usize,
        rules: Normalization,
    ) -> PerSide<Option<Self>> {
        let has_nulls =
            schemas.iter().flat_map(|schema| &schema.columns).any(|column| column.distinguishes_null);
        let applies = schemas[0].delimiter == schemas[1].delimiter && rules.is_empty() && !has_nulls;
        let encodings = Side::BOTH.map(|side| {
            let runs = compared[key_count..].chunk_by(|pair, next| pair[side] + 1 == next[side]);
            Some(Self {
                delimiter: schemas[side].delimiter.filter(|_| applies)?,
                runs: runs.map(|run| run[0][side]..run[0][side] + run.len()).collect(),
                is_identity: compared.iter().map(|pair| pair[side]).eq(0..schemas[side].columns.len()),
            })
        });
        let is_fast = encodings.iter().flatten().all(|encoding| key_count + encoding.runs.len() <= MAX_RUNS);
        encodings.map(|encoding| encoding.filter(|_| is_fast))
    }

    /// Returns whether any of some adjacent unquoted `fields` is not blank.
    #[inline(always)]
    pub fn has_non_blank_field(&self, fields: PaddedBytes<'_>) -> bool {
        fields.bytes().iter().any(|&byte| !matches!(byte, b' ' | b'\t') && byte != self.delimiter)
    }

    /// Converts the tagged text cell in `buffer[..len]` to the delimiter and the escaped text, and returns its
    /// new length. It may overwrite up to 32 bytes after the cell.
    #[inline(always)]
    pub fn convert_cell(&self, buffer: &mut [u8], mut len: usize) -> usize {
        let escape = |text: &mut [u8]| {
            text.iter_mut().for_each(|byte| *byte |= u8::from(*byte == self.delimiter) * ESCAPED_DELIMITER)
        };
        if let Some(short_text) = buffer[1..].first_chunk_mut::<32>().filter(|_| len <= 33) {
            escape(short_text);
        } else {
            let header_len = ColumnEncoder::text_header_len(buffer);
            buffer.copy_within(header_len..len, 1);
            len -= header_len - 1;
            escape(&mut buffer[1..len]);
        }
        buffer[0] = self.delimiter;
        len
    }
}
