//! Finds the last rows of a file, which `skip_footer` excludes.

use std::ops::Range;

use super::runs::has_content;
use super::scan::{IndexDetail, Punctuation, StructuralIndex};
use crate::formats::header::MAX_FOOTER_ROWS;

/// Iterates over the byte ranges of the non-blank rows of `text`, from the last.
fn iter_rows_in_reverse(text: &[u8], punctuation: Punctuation) -> impl Iterator<Item = Range<usize>> {
    let mut index = StructuralIndex::default();
    index.build(text, punctuation, IndexDetail::RowsOnly);
    let rows = (0..index.row_ends.len()).rev().map(move |row_index| index.get_row_range(text, row_index));
    // A row with an escaped quote or a quoted delimiter has a value, although all its bytes are punctuation.
    let has_value = move |row: &[u8]| {
        let is_blank = |field: &[u8]| match field.trim_ascii() {
            [first, inner @ .., last] => {
                [*first, *last] == [punctuation.quote; 2] && inner.trim_ascii().is_empty()
            }
            field => field.is_empty(),
        };
        has_content(row, punctuation) || !row.split(|&byte| byte == punctuation.delimiter).all(is_blank)
    };
    rows.filter(move |row| has_value(&text[row.clone()]))
}

/// Returns the offset of the last `row_count` non-blank rows of `text`, or 0 if it has fewer.
pub(super) fn find_footer_start(text: &[u8], punctuation: Punctuation, row_count: usize) -> usize {
    let Some(skip_count) = row_count.checked_sub(1) else { return text.len() };
    // Without quoting state to recover, the search can start at any line.
    let has_quotes =
        memchr::memchr2(punctuation.quote, punctuation.escape.unwrap_or(punctuation.quote), text).is_some();
    let line_start =
        memchr::memrchr_iter(b'\n', text).nth(row_count + MAX_FOOTER_ROWS).filter(|_| !has_quotes);
    let find_from =
        |start: usize| Some(start + iter_rows_in_reverse(&text[start..], punctuation).nth(skip_count)?.start);
    line_start.and_then(|end| find_from(end + 1)).or_else(|| find_from(0)).unwrap_or(0)
}

/// Returns the number of non-blank rows from the one that contains `offset` to the end of `text`, if they are
/// few enough for a footer.
pub(super) fn count_footer_rows(text: &[u8], punctuation: Punctuation, offset: usize) -> Option<usize> {
    let mut rows = iter_rows_in_reverse(text, punctuation).take(MAX_FOOTER_ROWS);
    Some(1 + rows.position(|row| row.start <= offset)?)
}
