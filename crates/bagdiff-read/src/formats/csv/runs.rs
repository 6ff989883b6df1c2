//! Finds the runs of rows that need no decoding into values.

use bagdiff::RecordSpan;
use fearless_simd::{Level, dispatch};

use super::scan::{IndexDetail, Punctuation, StructuralIndex};
use super::unquoted_text::IRREGULAR_MARKER;
use crate::text::simd::skip_line_terminator;

/// The number of bytes at the start of a text that determine how it is decoded.
const SAMPLE_BYTES: usize = 8 << 10;

/// Returns whether `text` starts with so few quotes and escape characters that their rows can be decoded one at a time.
pub(super) fn has_few_quotes(text: &[u8], Punctuation { quote, escape, .. }: Punctuation) -> bool {
    let prefix = &text[..text.len().min(SAMPLE_BYTES)];
    let count_byte = |byte| memchr::memchr_iter(byte, prefix).count();
    3 * (count_byte(quote) + escape.map_or(0, count_byte)) <= count_byte(b'\n')
}

/// Returns whether most of the first rows of `text` qualify for an `UnquotedCsvBatch` once their quotes are removed.
pub(super) fn has_few_irregular_rows(text: &[u8], punctuation: Punctuation) -> bool {
    let mut index = StructuralIndex::default();
    index.build(&text[..text.len().min(SAMPLE_BYTES)], punctuation, IndexDetail::UnquotedText(b' '));
    6 * memchr::memchr_iter(IRREGULAR_MARKER, index.unquoted.as_bytes()).count() <= index.row_ends.len()
}

/// Replaces `spans` with the leading `row_indices` that qualify for an `UnquotedCsvBatch`, and returns the first
/// that does not.
pub(super) fn collect_unquoted_rows(
    text: &[u8],
    index: &StructuralIndex,
    column_count: usize,
    punctuation: Punctuation,
    row_indices: &mut impl Iterator<Item = usize>,
    spans: &mut Vec<RecordSpan>,
) -> Option<usize> {
    spans.clear();
    dispatch!(Level::new(), _ => {
        for row_index in row_indices {
            let row = index.get_row_range(text, row_index);
            if !index.delimiter_ranks.is_unquoted_row(row.clone(), column_count) || !has_content(&text[row.clone()], punctuation) {
                return Some(row_index);
            }
            spans.push(RecordSpan { start: row.start as u32, end: row.end as u32, key_len: 0, row_index: row_index as u32 });
        }
        None
    })
}

/// Counts the leading rows from the offset `start` that qualify for an `IndexedCsvBatch` and end before `limit`.
///
/// `rows` pairs the end of each row with the field ends that it has if all rows are regular.
pub(super) fn count_regular_rows<'a>(
    text: &[u8],
    mut start: usize,
    rows: impl Iterator<Item = (&'a u32, &'a [u32])>,
    limit: u32,
    punctuation: Punctuation,
) -> usize {
    let is_regular = |&(&end, field_ends): &(&u32, &[u32])| {
        let row =
            &text[std::mem::replace(&mut start, skip_line_terminator(text, end as usize))..end as usize];
        field_ends.last() == Some(&end) && end < limit && has_content(row, punctuation)
    };
    rows.take_while(is_regular).count()
}

/// Returns true if `row` is certainly not blank.
#[inline(always)]
pub(super) fn has_content(row: &[u8], Punctuation { delimiter, quote, .. }: Punctuation) -> bool {
    row.iter().any(|&byte| !matches!(byte, b' ' | b'\t') && byte != quote && byte != delimiter)
}
