//! Distinguishes a quoted multi-line field from literal quotes in a file that has no quoting.
//!
//! Without quoting, a value that starts with a quote and a later value that ends with one look like one quoted
//! field, which would merge the rows between them. Such a file is ambiguous if every line fits the header.

use super::dialect::CsvDialect;
use super::scan::StructuralIndex;
use crate::text::ParseError;

/// What the rows of one block show about quoting.
pub(super) enum QuotingEvidence {
    /// A row is valid only with quoting.
    Confirmed,
    /// Each line of the multi-line row at this offset is also a valid row.
    Ambiguous(usize),
    None,
}

/// Classifies the rows of `text` whose quotes enclose a separator. `index` must have field ends.
pub(super) fn find_quoting_evidence(
    text: &[u8],
    index: &StructuralIndex,
    dialect: &CsvDialect,
) -> QuotingEvidence {
    let (delimiter, header_field_count) = (dialect.punctuation.delimiter, dialect.field_columns.len());
    let count_fields = |line: &[u8]| memchr::memchr_iter(delimiter, line).count() + 1;
    let mut evidence = QuotingEvidence::None;
    for (range, field_ends) in index.iter_rows(text) {
        let row = &text[range.clone()];
        let Some(last_line_start) = memchr::memrchr2(b'\n', b'\r', row) else {
            if field_ends.len() < count_fields(row) && count_fields(row) != header_field_count {
                return QuotingEvidence::Confirmed;
            }
            continue;
        };
        // A space follows the comma in the last line of an address, but not a delimiter.
        let mut last_line_fields = row[last_line_start..].split(|&byte| byte == delimiter);
        let is_prose =
            delimiter != b'\t' && last_line_fields.nth(1).is_some_and(|field| field.starts_with(b" "));
        let mut lines = row.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty());
        let field_count = header_field_count.max(field_ends.len());
        if is_prose || !lines.all(|line| count_fields(line) == field_count) {
            return QuotingEvidence::Confirmed;
        }
        if let QuotingEvidence::None = evidence {
            evidence = QuotingEvidence::Ambiguous(range.start);
        }
    }
    evidence
}

pub(super) fn make_ambiguous_quote_error(offset: usize) -> ParseError {
    ParseError::new(
        offset,
        "quotes merge this line and the next into one row, but each line also fits the header as a row",
    )
    .with_hint("set `quote=none` if quotes are data, or `quote=\"` if a quoted field has a line break")
}
