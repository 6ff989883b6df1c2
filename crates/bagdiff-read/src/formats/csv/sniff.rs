//! Chooses the delimiter from the first rows, and checks that the rows skipped as titles cannot be data.

use std::cmp::Reverse;
use std::ops::Range;

use bumpalo::Bump;

use super::field::unquote_field;
use super::footer::find_footer_start;
use super::scan::{
    CompleteRows, IndexDetail, Punctuation, StructuralIndex, iter_field_ranges, measure_complete_rows,
};
use crate::formats::header::{
    Header, HeaderError, SampledRow, find_likely_header_line, follows_blank_row, get_sample_row_count,
};
use crate::text::simd::skip_line_terminator;
use crate::{PaddedBytes, ReadOptions};

/// The delimiters that are detected, from the least likely to occur in a value.
pub(super) const DELIMITERS: [u8; 4] = *b"\t;,|";

/// The first rows of a file, parsed with one delimiter.
pub(super) struct DialectCandidate {
    pub punctuation: Punctuation,
    pub sample: Vec<SampledRow>,
    /// The byte range of each sampled row, with its line terminator.
    pub row_ranges: Vec<Range<usize>>,
    pub has_invalid_quotes: bool,
    pub header: Result<Header, HeaderError>,
}

impl DialectCandidate {
    /// Samples `text`, which starts at `first_line` and is the rest of the file if `is_complete`.
    pub fn new(
        text: &[u8],
        is_complete: bool,
        punctuation: Punctuation,
        first_line: u64,
        options: &ReadOptions,
    ) -> Self {
        let CompleteRows { len: rows_len, ends_in_quotes, .. } = measure_complete_rows(
            text.strip_suffix(b"\r").filter(|_| !is_complete).unwrap_or(text),
            punctuation,
        );
        let text = if is_complete && !ends_in_quotes { text } else { &text[..rows_len] };
        let text = &text[..find_footer_start(text, punctuation, options.skip_footer)];
        let (mut index, arena) = (StructuralIndex::default(), Bump::new());
        index.build(text, punctuation, IndexDetail::FieldEnds);
        let (mut sample, mut row_ranges, mut has_invalid_quotes) =
            (Vec::new(), Vec::new(), is_complete && ends_in_quotes);
        // Blank rows that are records determine the number of columns.
        let samples_blank_rows = options.no_header && (options.keep_blank || options.null.is_some());
        for (row_index, (row, field_ends)) in index.iter_rows(text).enumerate() {
            let line_break_count =
                index.quoted_line_breaks.partition_point(|&offset| (offset as usize) < row.start);
            let cells = iter_field_ranges(row.start, 0, field_ends).map(|field| {
                let literal = PaddedBytes::from_range(text, field.start, field.end);
                let value = unquote_field(text, field, punctuation, &arena)
                    .inspect_err(|_| has_invalid_quotes = true);
                value.unwrap_or(literal).to_str().into_owned()
            });
            let sampled_row = SampledRow {
                line: first_line + (row_index + line_break_count) as u64,
                fields: cells.collect(),
            };
            if sampled_row.width() > 0 || samples_blank_rows {
                sample.push(sampled_row);
                row_ranges.push(row.start..skip_line_terminator(text, row.end).min(text.len()));
            }
            if sample.len() as u64 >= get_sample_row_count(options) {
                break;
            }
        }
        Self { punctuation, header: Header::find(&sample, options), sample, row_ranges, has_invalid_quotes }
    }

    /// Returns how well the delimiter explains the sample, or `None` if it does not split the header.
    pub fn score_dialect(&self, default_delimiter: u8) -> Option<impl Ord + use<>> {
        let header = self.header.as_ref().ok()?;
        let (first_row, rows) = (self.sample.get(header.title_count)?, &self.sample[header.title_count..]);
        let field_count = first_row.fields.len();
        let fits_header = |row: &&SampledRow| {
            row.fields.len() > 1 && (header.is_positional || row.width() <= first_row.width())
        };
        let is_consistent =
            !self.has_invalid_quotes && 10 * rows.iter().filter(fits_header).count() >= 7 * rows.len();
        let is_rectangular = rows.len() > 1 && rows.iter().all(|row| row.fields.len() == field_count);
        let priority = match self.punctuation.delimiter {
            b'\t' if is_rectangular => 2,
            b';' if is_rectangular && default_delimiter != b'\t' => 1,
            _ => 0,
        };
        let is_default = self.punctuation.delimiter == default_delimiter;
        (field_count > 1).then_some((
            header.is_confirmed,
            is_consistent,
            Reverse(header.title_count),
            is_rectangular,
            priority,
            field_count,
            is_default,
        ))
    }

    /// Fails if the first `title_count` rows can be data, with this delimiter or with one of the `alternatives`.
    ///
    /// `is_declared` says that an option, a `sep=` line or the extension names this delimiter.
    pub fn check_titles(
        &self,
        title_count: usize,
        is_declared: bool,
        alternatives: &[Self],
    ) -> Result<(), HeaderError> {
        let (first_line, header_line) = (self.sample[0].line, self.sample[title_count].line);
        if let Some(alternative) =
            alternatives.iter().find(|alternative| alternative.has_data_above(header_line))
        {
            let header_line = find_likely_header_line(&alternative.sample).unwrap_or(header_line);
            return Err(HeaderError::ambiguous_title(first_line, header_line));
        }
        if self.can_be_one_column(title_count, is_declared) {
            return Err(HeaderError::ambiguous_title(first_line, header_line));
        }
        Ok(())
    }

    /// Returns whether this delimiter splits both a row above `header_line` and the table that starts there.
    fn has_data_above(&self, header_line: u64) -> bool {
        let (titles, rows) = self.sample.split_at(self.sample.partition_point(|row| row.line < header_line));
        let splits_header = rows.first().is_some_and(|row| row.width() > 1);
        let splits_most_rows = 2 * rows.iter().filter(|row| row.width() > 1).count() > rows.len();
        // A space follows the comma in a title such as `Sales, May`, but not a decimal comma in the rows below.
        let is_prose = |row: &SampledRow| row.fields[1].starts_with(' ');
        titles.iter().any(|row| row.width() > 1 && (splits_header || splits_most_rows && !is_prose(row)))
    }

    /// Returns whether the titles can be the first rows of one column of values such as `a;b`, or the header of
    /// rows that start with a row name, as R writes them.
    fn can_be_one_column(&self, title_count: usize, is_declared: bool) -> bool {
        let (titles, header_row, data_rows) =
            (&self.sample[..title_count], &self.sample[title_count], &self.sample[title_count + 1..]);
        // A spreadsheet pads each title with delimiters.
        if titles.iter().all(|row| row.fields.len() > 1) {
            return false;
        }
        if header_row.has_name_above_typed_values(data_rows) {
            return 2 * data_rows.iter().filter(|row| row.fields.len() > 1).count() <= data_rows.len();
        }
        // All columns are text, so only the layout is evidence. `Roy, Ana` is one value.
        let is_rectangular = data_rows.iter().all(|row| row.fields.len() == header_row.fields.len());
        let has_leading_space = header_row.fields.iter().any(|name| name.starts_with(' '));
        let is_phrase = titles[0].fields[0].trim().contains(' ');
        let has_title_layout = if follows_blank_row(&self.sample, title_count) {
            is_declared || is_phrase && !data_rows.is_empty()
        } else {
            is_declared && is_phrase && title_count == 1 && header_row.width() > 2 && !data_rows.is_empty()
        };
        !is_rectangular || has_leading_space || !has_title_layout
    }
}
