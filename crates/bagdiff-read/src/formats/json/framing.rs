//! The boundaries of JSON records.

use bagdiff::Error;

use super::array::{self, find_element_ends, visit_elements};
use super::parse::skip_whitespace;
use super::path;
use crate::HeaderEvidence;
use crate::table::iter_selected_rows;
use crate::text::simd::{Offsets, find_line_ends, skip_line_terminator};
use crate::text::{BlockBoundary, ParseError, RecordFraming, find_line_boundary};

pub(super) struct JsonFraming {
    /// Spark gives JSON Lines the extension `.json`, so that format allows either layout.
    pub may_be_array: bool,
    pub json_path: Option<String>,
    pub header_evidence: HeaderEvidence,
}

#[derive(PartialEq, Eq)]
pub(super) enum JsonLayout {
    Lines,
    /// Each block has complete elements, each followed by a comma or by the closing bracket. The array is the
    /// value of these nested fields, outermost first.
    Array(Vec<String>),
}

impl RecordFraming for JsonFraming {
    type Header = JsonLayout;
    const LONG_RECORD_HINT: &'static str = "expected an array of records, or one record a line";

    fn parse_header(
        &self,
        text: &[u8],
        is_complete: bool,
        _: Option<&JsonLayout>,
    ) -> Result<Option<(JsonLayout, usize)>, ParseError> {
        let start = skip_whitespace(text, 0);
        Ok(match (text.get(start), &self.json_path) {
            (None, _) => is_complete.then_some((JsonLayout::Lines, 0)),
            (_, Some(json_path)) if !json_path.is_empty() => path::find_array(text, json_path, is_complete)?
                .map(|array| (JsonLayout::Array(array.field_names), array.offset)),
            (Some(b'['), _) if self.may_be_array => {
                let is_empty = is_complete && text[start + 1..].trim_ascii() == b"]";
                Some(if is_empty {
                    (JsonLayout::Lines, text.len())
                } else {
                    (JsonLayout::Array(Vec::new()), start + 1)
                })
            }
            _ => {
                if self.may_be_array {
                    path::reject_wrapper(text, &self.header_evidence)?;
                }
                Some((JsonLayout::Lines, 0))
            }
        })
    }

    fn find_boundary(
        &self,
        layout: &JsonLayout,
        text: &[u8],
        is_last: bool,
    ) -> Result<BlockBoundary, ParseError> {
        match layout {
            JsonLayout::Lines => Ok(find_line_boundary(text, None, is_last)),
            JsonLayout::Array(field_names) => array::find_boundary(text, is_last, field_names),
        }
    }
}

/// The reason that [`JsonLayout::visit_records`] stopped.
pub(super) enum VisitError {
    /// An error at an offset in the block, which still needs a file name and a line.
    Parse(ParseError),
    Other(Error),
}

impl From<ParseError> for VisitError {
    fn from(error: ParseError) -> Self {
        Self::Parse(error)
    }
}

impl From<Error> for VisitError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl VisitError {
    pub fn resolve(self, add_location: impl FnOnce(ParseError) -> Error) -> Error {
        match self {
            Self::Parse(error) => add_location(error),
            Self::Other(error) => error,
        }
    }
}

impl JsonLayout {
    /// Visits the records of a block, or only `rows`, and returns the number of blank lines.
    ///
    /// `visit_record` takes a row index and a range that starts with the record, and returns the record's end.
    pub fn visit_records(
        &self,
        text: &[u8],
        rows: Option<&[u32]>,
        record_ends: &mut Offsets,
        visit_record: array::RecordVisitor<'_, VisitError>,
    ) -> Result<u32, VisitError> {
        let mut blank_count = 0;
        if *self == Self::Lines {
            find_line_ends(text, None, record_ends);
            for row_index in iter_selected_rows(rows, record_ends.len())? {
                let start = row_index
                    .checked_sub(1)
                    .map_or(0, |previous| skip_line_terminator(text, record_ends[previous] as usize));
                let end = record_ends[row_index] as usize;
                if skip_whitespace(&text[..end], start) == end {
                    blank_count += 1;
                } else if skip_whitespace(&text[..end], visit_record(row_index, start..end)?) < end {
                    return Err(ParseError::new(
                        start,
                        "invalid JSON: a line must contain exactly one value",
                    )
                    .into());
                }
            }
        } else if rows.is_none() {
            visit_elements(text, visit_record)?;
        } else {
            find_element_ends(text, record_ends);
            for row_index in iter_selected_rows(rows, record_ends.len())? {
                let start = row_index.checked_sub(1).map_or(0, |previous| record_ends[previous] as usize + 1);
                visit_record(row_index, start..record_ends[row_index] as usize)?;
            }
        }
        Ok(blank_count)
    }
}
