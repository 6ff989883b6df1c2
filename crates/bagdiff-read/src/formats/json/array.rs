//! The boundaries of the elements of the JSON array of records.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use jiter::Jiter;

use super::parse::{is_end_of_input, skip_whitespace, to_parse_error};
use super::path::check_document_end;
use crate::text::simd::{Chunk, Offsets, prefix_xor};
use crate::text::{BlockBoundary, ParseError};

/// Takes a row index and a range that starts with a record, and returns the end offset of the record.
pub(super) type RecordVisitor<'a, E> = &'a mut dyn FnMut(usize, Range<usize>) -> Result<usize, E>;

/// Finds the complete elements at the start of `text`, which must close the array if it `is_last`.
/// `field_names` are those of the objects that contain the array.
pub(super) fn find_boundary(
    mut text: &[u8],
    is_last: bool,
    field_names: &[String],
) -> Result<BlockBoundary, ParseError> {
    let mut ends = Offsets::default();
    let is_closed = find_element_ends(text, &mut ends);
    if let (true, Some(&end), [_, ..]) = (is_closed, ends.last(), field_names) {
        let (document, end) = (text, end as usize);
        text = &document[..=end];
        if is_last && document[end] == b']' {
            check_document_end(document, end + 1, field_names)?;
        }
        if document[..=end].trim_ascii() == b"]" {
            return Ok(BlockBoundary { len: 0, record_count: Some(0), is_plain: false });
        }
    }
    if is_last && is_closed && text[ends[ends.len() - 1] as usize..].trim_ascii_end() == b"]" {
        return Ok(BlockBoundary { len: text.len(), record_count: Some(ends.len() as u64), is_plain: false });
    }
    let commas = &ends[..ends.len() - usize::from(is_closed)];
    if is_last || is_closed || commas.is_empty() {
        // A malformed element invalidates the scan, and only the parser can locate it.
        visit_elements::<ParseError>(text, &mut |_, range| {
            Ok(find_value_end(text, range.start)?.unwrap_or(range.end))
        })?;
    }
    if is_last {
        return Err(ParseError::new(
            text.len(),
            "invalid JSON: the array is not closed; the file may be truncated",
        ));
    }
    Ok(BlockBoundary {
        is_plain: false,
        len: commas.last().map_or(0, |&end| end as usize + 1),
        record_count: Some(commas.len() as u64),
    })
}

/// Finds the comma after each element, 64 bytes at a time, and returns true if the last of `ends` is the closing
/// bracket. The elements are assumed to be valid.
pub(super) fn find_element_ends(text: &[u8], ends: &mut Offsets) -> bool {
    ends.clear();
    dispatch!(Level::new(), simd => {
        let (mut depth, mut string_carry, mut escape_carry) = (0isize, 0u64, 0u64);
        for base in (0..text.len()).step_by(64) {
            let chunk = Chunk::load(simd, text, base);
            let mut escaped = std::mem::take(&mut escape_carry);
            let mut backslashes = chunk.find_byte(b'\\') & !escaped;
            while backslashes != 0 {
                let backslash = backslashes.isolate_lowest_one();
                (escaped, escape_carry) = (escaped | backslash << 1, backslash >> 63);
                backslashes &= !(backslash | escaped);
            }
            let in_string = prefix_xor(chunk.find_byte(b'"') & !escaped) ^ string_carry;
            string_carry = (in_string >> 63).wrapping_neg();
            let (opening, commas) = (chunk.find_byte(b'[') | chunk.find_byte(b'{'), chunk.find_byte(b',') & !in_string);
            let mut brackets = (opening | chunk.find_byte(b']') | chunk.find_byte(b'}')) & !in_string;
            let mut top_level = u64::from(depth == 0).wrapping_neg();
            while brackets != 0 {
                let (bracket, previous_depth) = (brackets.isolate_lowest_one(), depth);
                depth += 2 * isize::from(opening & bracket != 0) - 1;
                top_level ^= bracket.wrapping_neg() * u64::from(previous_depth == 0 || depth == 0);
                if depth < 0 {
                    ends.push_mask::<2>(base, commas & top_level | bracket);
                    return true;
                }
                brackets ^= bracket;
            }
            ends.push_mask::<2>(base, commas & top_level);
        }
        false
    })
}

/// Visits the elements in order, and validates the text between them.
pub(super) fn visit_elements<E: From<ParseError>>(
    text: &[u8],
    visit_record: RecordVisitor<'_, E>,
) -> Result<(), E> {
    let (mut row_index, mut start) = (0, 0);
    while skip_whitespace(text, start) < text.len() {
        let end = skip_whitespace(text, visit_record(row_index, start..text.len())?);
        match text.get(end) {
            Some(b',') => (row_index, start) = (row_index + 1, end + 1),
            Some(b']') if skip_whitespace(text, end + 1) < text.len() => {
                let error = ParseError::new(end, "text follows the array");
                return Err(error.with_hint("set `input=jsonl` if each line is a record").into());
            }
            Some(b']') | None => break,
            Some(_) => {
                return Err(
                    ParseError::new(end, "invalid JSON: expected a comma or ] after an element").into()
                );
            }
        }
    }
    Ok(())
}

/// Returns the end offset of the value at `start`, or `None` if `text` ends first.
fn find_value_end(text: &[u8], start: usize) -> Result<Option<usize>, ParseError> {
    let mut jiter = Jiter::new(&text[start..]).with_allow_inf_nan();
    match jiter.next_skip() {
        Ok(()) => Ok(Some(start + jiter.current_index())),
        Err(error) if is_end_of_input(&error) => Ok(None),
        Err(error) => Err(to_parse_error(start, &error)),
    }
}
