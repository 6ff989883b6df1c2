//! How a text format delimits its header and its records.

use bagdiff::{Error, ErrorHint};

use super::simd::scan_text_stats;

/// An error at a byte offset of a text, whose file and line are not yet known.
#[derive(Clone, Debug)]
pub(crate) struct ParseError {
    pub offset: usize,
    pub message: String,
    pub hint: Option<ErrorHint>,
    /// The record is valid, but does not fit the schema that was inferred from earlier records.
    pub is_schema_mismatch: bool,
}

impl ParseError {
    pub fn new(offset: usize, message: impl ToString) -> Self {
        Self { offset, message: message.to_string(), hint: None, is_schema_mismatch: false }
    }

    pub fn schema_mismatch(offset: usize, message: impl ToString) -> Self {
        Self { is_schema_mismatch: true, ..Self::new(offset, message) }
    }

    pub fn with_hint(self, hint: impl Into<ErrorHint>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Converts into an error about the file `name`, in which `text` starts at `first_line`.
    pub(super) fn into_error(self, name: &str, first_line: u64, text: &[u8]) -> Error {
        let Self { offset, message, hint, is_schema_mismatch } = self;
        let line = first_line + scan_text_stats(&text[..offset.min(text.len())]).line_end_count;
        if is_schema_mismatch {
            Error::SchemaMismatch { name: name.to_owned(), line, message }
        } else {
            Error::Input { name: name.to_owned(), line: Some(line), message, hint }
        }
    }
}

/// The end of the last complete record in a text.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockBoundary {
    /// The number of bytes before the boundary; 0 if no record is complete.
    pub len: usize,
    /// The number of records before the boundary, unless each line is exactly one record.
    pub record_count: Option<u64>,
    /// The records are known to have no quote and no escape character.
    pub is_plain: bool,
}

/// Finds where the header and the records of a format end.
pub(crate) trait RecordFraming: Send + Sync {
    /// What the start of a file determines about its records. Files with equal headers share one.
    type Header: PartialEq + Send + Sync;

    /// What to check when a record exceeds the size limit. It is plain text, and names no option.
    const LONG_RECORD_HINT: &'static str;

    /// Parses the start of a file, and returns its header and the offset of its first record, or `None` if it
    /// needs more text. `is_complete` means that `text` is the whole file. `first_header` belongs to the first
    /// file that had a record or a header that is not empty.
    fn parse_header(
        &self,
        text: &[u8],
        is_complete: bool,
        first_header: Option<&Self::Header>,
    ) -> Result<Option<(Self::Header, usize)>, ParseError>;

    /// Finds the last record boundary in `text`. If `is_last`, the file ends with `text`.
    fn find_boundary(
        &self,
        header: &Self::Header,
        text: &[u8],
        is_last: bool,
    ) -> Result<BlockBoundary, ParseError>;

    /// Returns whether a header has no information, as that of an empty file.
    fn is_empty_header(_header: &Self::Header) -> bool {
        true
    }
}

/// Finds the boundary after the last `raw_terminator` or, without one, after the last line terminator.
pub(crate) fn find_line_boundary(text: &[u8], raw_terminator: Option<u8>, is_last: bool) -> BlockBoundary {
    let end = match raw_terminator {
        Some(terminator) => memchr::memrchr(terminator, text),
        // A final CR may be the first half of a CRLF.
        None => memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)),
    };
    let len = if is_last { text.len() } else { end.map_or(0, |end| end + 1) };
    let count_records = |terminator| memchr::memchr_iter(terminator, &text[..len]).count() as u64;
    BlockBoundary { len, record_count: raw_terminator.map(count_records), ..BlockBoundary::default() }
}
