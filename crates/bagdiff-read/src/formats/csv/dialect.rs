//! The dialect and the header of one CSV file, and the boundaries of its blocks.

use super::field::make_unclosed_quote_error;
use super::footer::find_footer_start;
use super::runs::{has_content, has_few_irregular_rows, has_few_quotes};
use super::scan::{CompleteRows, Punctuation, measure_complete_rows};
use super::sniff::{DELIMITERS, DialectCandidate};
use crate::formats::header::{Header, HeaderError};
use crate::formats::match_columns;
use crate::text::simd::skip_line_terminator;
use crate::text::{BlockBoundary, ParseError, RecordFraming};
use crate::{Quote, ReadOptions};

/// A prefix of this many bytes is sampled even if it has fewer than [`MIN_SAMPLE_ROWS`] rows.
const MAX_SAMPLE_BYTES: usize = 256 << 10;
const MIN_SAMPLE_ROWS: usize = 20;

pub(super) struct CsvFraming {
    /// The delimiter that the extension implies.
    pub default_delimiter: u8,
    pub options: ReadOptions,
}

#[derive(PartialEq)]
pub(super) struct CsvDialect {
    pub punctuation: Punctuation,
    pub line_terminator: &'static str,
    pub header: Header,
    /// For each field of a row, the index of its column. The first shard determines the order of the columns.
    pub field_columns: Vec<Option<usize>>,
    /// Each field has the column of its own index.
    pub is_in_column_order: bool,
    /// Most of the first rows qualify for an `UnquotedCsvBatch`, with or without their quotes.
    pub has_few_irregular_rows: bool,
    /// The header has a quoted field, which shows that the writer uses quoting.
    pub has_quoted_header: bool,
}

/// Parses a first line such as `sep=;`, and returns the delimiter and the length of the line.
fn parse_sep_line(text: &[u8]) -> Option<(u8, usize)> {
    let line_end = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    let line = &text[..line_end];
    let line = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(line);
    let (keyword, &[delimiter, ref padding @ ..]) = line.split_at_checked(4)? else { return None };
    let is_sep_line = keyword.eq_ignore_ascii_case(b"sep=")
        && !(delimiter.is_ascii_alphanumeric() || delimiter == b'"')
        && padding.iter().all(|byte| DELIMITERS.contains(byte));
    is_sep_line.then_some((delimiter, skip_line_terminator(text, line_end).min(text.len())))
}

impl CsvFraming {
    fn get_quote(&self) -> u8 {
        match self.options.quote {
            None => b'"',
            Some(Quote::Disabled) => 0,
            Some(Quote::Byte(quote)) => quote,
        }
    }

    /// Returns the best candidate for `text` and the other candidates, of which a `given_delimiter` has none.
    fn choose_candidate(
        &self,
        text: &[u8],
        is_complete: bool,
        given_delimiter: Option<u8>,
        first_line: u64,
    ) -> (DialectCandidate, Vec<DialectCandidate>) {
        let quote = self.get_quote();
        let make_candidate = |delimiter| {
            let punctuation = Punctuation {
                delimiter,
                quote,
                // A doubled quote is always an escaped quote.
                escape: self.options.escape.filter(|&escape| escape != quote),
                allows_spaces_around_quotes: self.options.allows_spaces_around_quotes
                    && ![delimiter, quote].contains(&b' '),
            };
            DialectCandidate::new(text, is_complete, punctuation, first_line, &self.options)
        };
        let is_possible = |&delimiter: &u8| {
            given_delimiter.is_none() && delimiter != quote && memchr::memchr(delimiter, text).is_some()
        };
        let mut candidates: Vec<_> = DELIMITERS.into_iter().filter(is_possible).map(make_candidate).collect();
        let scores = candidates
            .iter()
            .enumerate()
            .filter_map(|(index, candidate)| Some((candidate.score_dialect(self.default_delimiter)?, index)));
        let best = match scores.max() {
            Some((_, index)) => candidates.remove(index),
            None => make_candidate(given_delimiter.unwrap_or(self.default_delimiter)),
        };
        (best, candidates)
    }
}

impl RecordFraming for CsvFraming {
    type Header = CsvDialect;
    const LONG_RECORD_HINT: &'static str = "check for an unclosed quote";

    fn parse_header(
        &self,
        text: &[u8],
        is_complete: bool,
        first_dialect: Option<&CsvDialect>,
    ) -> Result<Option<(CsvDialect, usize)>, ParseError> {
        let (sep_delimiter, sep_line_len) =
            parse_sep_line(text).map_or((None, 0), |(delimiter, len)| (Some(delimiter), len));
        let (text, given_delimiter) = (&text[sep_line_len..], self.options.delimiter.or(sep_delimiter));
        let (candidate, alternatives) =
            self.choose_candidate(text, is_complete, given_delimiter, 1 + u64::from(sep_line_len > 0));
        let DialectCandidate { punctuation, ref sample, ref row_ranges, .. } = candidate;
        if punctuation.delimiter == punctuation.quote {
            let message = format!("the delimiter and the quote are both {:?}", char::from(punctuation.quote));
            return Err(ParseError::new(0, message).with_hint("change `quote` or `delimiter`"));
        }
        if Some(punctuation.delimiter) == punctuation.escape {
            let message =
                format!("the delimiter and the escape are both {:?}", char::from(punctuation.delimiter));
            return Err(ParseError::new(0, message).with_hint("change `escape` or `delimiter`"));
        }
        let row_count = sample.iter().filter(|row| Some(row.line) >= self.options.header_row).count();
        if !is_complete && row_count < if text.len() < MAX_SAMPLE_BYTES { MIN_SAMPLE_ROWS } else { 1 } {
            return Ok(None);
        }
        if row_count == 0 && candidate.has_invalid_quotes {
            return Err(make_unclosed_quote_error(sep_line_len + row_ranges.last().map_or(0, |row| row.end)));
        }
        let has_rows =
            || text.split(|byte| matches!(byte, b'\n' | b'\r')).any(|line| has_content(line, punctuation));
        if sample.is_empty() && self.options.skip_footer > 0 && has_rows() {
            return Err(to_parse_error(0, HeaderError::footer_too_long()));
        }
        let header = candidate.header.clone().map_err(|error| to_parse_error(0, error))?;
        if header.title_count > 0
            && self.options.header_row.is_none()
            && !header.is_confirmed
            && header.has_only_titles
        {
            let is_declared = given_delimiter.is_some() || punctuation.delimiter == self.default_delimiter;
            candidate
                .check_titles(header.title_count, is_declared, &alternatives)
                .map_err(|error| to_parse_error(0, error))?;
        }
        let header = header.require_unambiguous().map_err(|error| to_parse_error(0, error))?;
        let header_len = header.row_count.checked_sub(1).map_or(0, |last| row_ranges[last].end);
        let first_row = &text[row_ranges.get(header.title_count).cloned().unwrap_or_default()];
        let field_columns =
            map_fields_to_columns(&header, first_dialect.map_or(&header, |dialect| &dialect.header))?;
        let dialect = CsvDialect {
            punctuation,
            line_terminator: ["\r\n", "\r"]
                .into_iter()
                .find(|end| first_row.ends_with(end.as_bytes()))
                .unwrap_or("\n"),
            is_in_column_order: field_columns
                .iter()
                .enumerate()
                .all(|(index, &column)| column == Some(index)),
            field_columns,
            has_few_irregular_rows: has_few_quotes(&text[header_len..], punctuation)
                || has_few_irregular_rows(&text[header_len..], punctuation),
            has_quoted_header: !header.is_positional
                && first_row
                    .split(|&byte| byte == punctuation.delimiter)
                    .any(|name| name.starts_with(&[punctuation.quote])),
            header,
        };
        Ok(Some((dialect, sep_line_len + header_len)))
    }

    fn find_boundary(
        &self,
        dialect: &CsvDialect,
        text: &[u8],
        is_last: bool,
    ) -> Result<BlockBoundary, ParseError> {
        // A final CR can be the first half of a CRLF.
        let CompleteRows { len: rows_len, row_count, ends_in_quotes, is_plain } = measure_complete_rows(
            text.strip_suffix(b"\r").filter(|_| !is_last).unwrap_or(text),
            dialect.punctuation,
        );
        if is_last && ends_in_quotes {
            return Err(make_unclosed_quote_error(rows_len));
        }
        // Rows are held back until enough others follow them, so the footer is never part of a block.
        let rows = if is_last { text } else { &text[..rows_len] };
        let len = find_footer_start(rows, dialect.punctuation, self.options.skip_footer);
        let record_count = match row_count {
            Some(_) if len < rows.len() => measure_complete_rows(&rows[..len], dialect.punctuation).row_count,
            _ => row_count,
        };
        Ok(BlockBoundary { len, record_count, is_plain })
    }

    fn is_empty_header(dialect: &CsvDialect) -> bool {
        dialect.header.names.is_empty()
    }
}

pub(super) fn to_parse_error(offset: usize, error: HeaderError) -> ParseError {
    ParseError::new(offset, error.message).with_hint(error.hint)
}

/// Returns the column of `first_header` for each field of `header`. Fails unless they have the same names.
fn map_fields_to_columns(header: &Header, first_header: &Header) -> Result<Vec<Option<usize>>, ParseError> {
    let [table_names, file_names] =
        [first_header, header].map(|header| header.names.iter().flatten().collect::<Vec<_>>());
    if header.is_positional {
        return Ok((0..table_names.len()).map(Some).collect());
    }
    let columns = match_columns(&table_names, &file_names);
    let difference = if let Some(index) = columns.iter().position(Option::is_none) {
        format!("it has the extra column {:?}", file_names[index])
    } else if (1..table_names.len()).contains(&columns.len())
        && let Some(column) = (0..table_names.len()).find(|&column| !columns.contains(&Some(column)))
    {
        format!("it lacks the column {:?}", table_names[column])
    } else {
        let mut columns = columns.into_iter();
        return Ok(header.names.iter().map(|name| name.as_ref().and_then(|_| columns.next()?)).collect());
    };
    Err(ParseError::new(0, format!("the header is not that of the first shard: {difference}"))
        .with_hint("set `no_header=true` if the shards have no header"))
}
