//! Rows whose fields are used in place through their end offsets, without a [`Value`](crate::Value) for each.

use std::ops::Range;

use crate::PaddedBytes;
use crate::text::simd::skip_line_terminator;

/// Consecutive non-blank rows without escaped quotes or nulls, each with one field for every column, in column order.
#[derive(Clone, Copy)]
pub struct IndexedCsvBatch<'a> {
    pub(crate) text: &'a [u8],
    pub(crate) start_offset: usize,
    pub(crate) field_ends: &'a [u32],
    pub(crate) column_count: usize,
    pub(crate) first_row_index: u32,
    /// The quote character, if any field can be quoted.
    pub(crate) quote: Option<u8>,
    /// The values of the columns after the first `column_count`.
    pub(crate) constants: &'a [PaddedBytes<'a>],
    /// The file of the rows, as an index into [`TableSchema::files`](crate::TableSchema::files).
    pub file_index: usize,
    /// All text is known to be in NFC.
    pub is_nfc: bool,
}

impl<'a> IndexedCsvBatch<'a> {
    /// Iterates over each row's index in its split and a function that returns the field of a column.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (u32, impl Fn(usize) -> PaddedBytes<'a>)> {
        let Self { text, quote, constants, start_offset: mut next_start, .. } = *self;
        (self.first_row_index..).zip(self.field_ends.chunks_exact(self.column_count)).map(
            #[inline(always)]
            move |(row_index, ends)| {
                let row_start = std::mem::replace(
                    &mut next_start,
                    skip_line_terminator(text, ends[ends.len() - 1] as usize),
                );
                (
                    row_index,
                    #[inline(always)]
                    move |column: usize| {
                        let Some(&end) = ends.get(column) else { return constants[column - ends.len()] };
                        let start =
                            ends.get(column.wrapping_sub(1)).map_or(row_start, |&end| end as usize + 1);
                        strip_quotes(text, start..end as usize, quote)
                    },
                )
            },
        )
    }

    /// Appends one column for each of `constants`, which has that value in every row.
    pub(crate) fn with_constants(self, constants: &'a [PaddedBytes<'a>]) -> Self {
        Self { constants, ..self }
    }
}

/// Returns the value of `text[field]`, which either is unquoted or has a `quote` only at each end.
#[inline(always)]
pub(crate) fn strip_quotes(text: &[u8], field: Range<usize>, quote: Option<u8>) -> PaddedBytes<'_> {
    let quote_len =
        usize::from(quote.is_some_and(|quote| field.end > field.start + 1 && text[field.start] == quote));
    PaddedBytes::from_range(text, field.start + quote_len, field.end - quote_len)
}
