//! Rows without quotes, whose adjacent fields can be copied as one slice.

use std::ops::Range;

use bagdiff::RecordSpan;

use super::delimiter_rank::DelimiterRankIndex;
use crate::PaddedBytes;

/// Non-blank rows of NFC text without quotes or nulls, each with one field for every column, in column order.
///
/// With [`ScanRequest::escaped_delimiter`](crate::ScanRequest::escaped_delimiter), the quotes may have been removed.
pub struct UnquotedCsvBatch<'a> {
    /// The block that contains the rows.
    pub text: &'a [u8],
    /// The span of each row in `text`.
    pub rows: &'a [RecordSpan],
    pub(crate) delimiter_ranks: &'a DelimiterRankIndex,
    pub(crate) column_count: usize,
}

impl<'a> UnquotedCsvBatch<'a> {
    /// Iterates over each row's span and a function that returns the fields of a range of columns, including
    /// the delimiters between them.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (RecordSpan, impl Fn(Range<usize>) -> PaddedBytes<'a>)> {
        let Self { text, delimiter_ranks, rows, column_count } = *self;
        rows.iter().map(
            #[inline(always)]
            move |span| {
                let row = span.range();
                (
                    *span,
                    #[inline(always)]
                    move |columns: Range<usize>| {
                        let start = if columns.start == 0 {
                            row.start
                        } else {
                            delimiter_ranks.select_delimiter(row.start, columns.start - 1) + 1
                        };
                        let end = if columns.end == column_count {
                            row.end
                        } else {
                            delimiter_ranks.select_delimiter(start, columns.len() - 1)
                        };
                        PaddedBytes::from_range(text, start, end)
                    },
                )
            },
        )
    }
}
