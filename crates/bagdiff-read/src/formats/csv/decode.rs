//! Turns an indexed block into row batches. Each path falls back to values for the rows that it cannot represent.

use std::ops::Range;

use bagdiff::{RecordSpan, Result};
use bumpalo::Bump;

use super::dialect::{CsvDialect, CsvFraming, to_parse_error};
use super::field::unquote_field;
use super::footer::count_footer_rows;
use super::runs::{collect_unquoted_rows, count_regular_rows};
use super::scan::{IndexDetail, StructuralIndex, iter_field_ranges, take_offsets_below};
use crate::batch::{IndexedCsvBatch, UnquotedCsvBatch, strip_quotes};
use crate::text::{Block, BlockBuffer, BlockIndex, ParseError};
use crate::{RowBatch, RowBatchCallback, Value, ValueBatch};

/// How a table represents null.
pub(super) struct NullEncoding {
    /// The unquoted field that is null.
    pub marker: Vec<u8>,
    /// For each column, whether `marker` applies to it.
    pub is_nullable: Vec<bool>,
}

impl NullEncoding {
    fn is_null(&self, column: usize, raw_field: &[u8]) -> bool {
        raw_field == self.marker && self.is_nullable[column]
    }

    fn may_occur_in(&self, text: &[u8], index: &StructuralIndex) -> bool {
        if self.marker.is_empty() {
            index.has_unquoted_empty
        } else {
            memchr::memmem::find(text, &self.marker).is_some()
        }
    }
}

/// Decodes rows of one block, in ascending order.
pub(super) struct BlockDecoder<'a> {
    blocks: &'a BlockIndex<CsvFraming>,
    split_index: usize,
    block: &'a Block<CsvDialect>,
    text: &'a [u8],
    index: &'a StructuralIndex,
    column_count: usize,
    null_encoding: Option<&'a NullEncoding>,
    pub may_have_nulls: bool,
    /// The quote character, if the block has a quoted field.
    quote: Option<u8>,
    arena: &'a Bump,
    /// The suffixes of the offsets in `index` that are not before the current row.
    field_ends: &'a [u32],
    irregular_quotes: &'a [u32],
    quoted_line_breaks: &'a [u32],
    batch: ValueBatch<'a>,
    pub blank_count: u32,
}

impl<'a> BlockDecoder<'a> {
    pub fn new(
        blocks: &'a BlockIndex<CsvFraming>,
        split_index: usize,
        (block, text): (&'a Block<CsvDialect>, &'a [u8]),
        index: &'a StructuralIndex,
        column_count: usize,
        null_encoding: Option<&'a NullEncoding>,
        arena: &'a Bump,
    ) -> Self {
        Self {
            blocks,
            split_index,
            block,
            text,
            index,
            column_count,
            null_encoding,
            may_have_nulls: null_encoding.is_some_and(|encoding| encoding.may_occur_in(text, index)),
            quote: index.has_quotes.then_some(block.header.punctuation.quote),
            arena,
            field_ends: &index.field_ends,
            irregular_quotes: &index.irregular_quotes,
            quoted_line_breaks: &index.quoted_line_breaks,
            batch: ValueBatch::new(block.file_index, column_count, block.is_nfc(text)),
            blank_count: 0,
        }
    }

    /// Emits runs of [`UnquotedCsvBatch`] rows. `text` has the rows of the block, with or without their
    /// quotes, and `index` has its delimiter ranks.
    pub fn emit_unquoted_rows(
        &mut self,
        text: &[u8],
        index: &StructuralIndex,
        mut row_indices: impl Iterator<Item = usize>,
        row_structure: &mut StructuralIndex,
        spans: &mut Vec<RecordSpan>,
        callback: RowBatchCallback<'_>,
    ) -> Result<()> {
        let Self { column_count, block, .. } = *self;
        loop {
            let next_row = collect_unquoted_rows(
                text,
                index,
                column_count,
                block.header.punctuation,
                &mut row_indices,
                spans,
            );
            if !spans.is_empty() {
                self.flush_values(callback)?;
                let batch = UnquotedCsvBatch {
                    text,
                    rows: spans,
                    delimiter_ranks: &index.delimiter_ranks,
                    column_count,
                };
                callback(RowBatch::UnquotedCsv(&batch))?;
            }
            let Some(row_index) = next_row else { return Ok(()) };
            self.emit_sparse_rows([row_index], row_structure, callback)?;
        }
    }

    /// Emits all rows, as runs of [`IndexedCsvBatch`] rows. Requires [`IndexDetail::FieldEnds`].
    pub fn emit_indexed_rows(&mut self, callback: RowBatchCallback<'_>) -> Result<()> {
        let (row_ends, mut row_index) = (&self.index.row_ends[..], 0);
        while row_index < row_ends.len() {
            let start_offset = self.index.get_row_range(self.text, row_index).start;
            take_offsets_below(&mut self.irregular_quotes, start_offset);
            let limit = self.irregular_quotes.first().copied().unwrap_or(u32::MAX);
            let rows = row_ends[row_index..].iter().zip(self.field_ends.chunks_exact(self.column_count));
            let row_count =
                count_regular_rows(self.text, start_offset, rows, limit, self.block.header.punctuation);
            if row_count == 0 {
                self.emit_value_rows([row_index], callback)?;
                row_index += 1;
                continue;
            }
            self.flush_values(callback)?;
            let (field_ends, rest) = self.field_ends.split_at(row_count * self.column_count);
            callback(RowBatch::IndexedCsv(&IndexedCsvBatch {
                text: self.text,
                start_offset,
                field_ends,
                column_count: self.column_count,
                first_row_index: row_index as u32,
                quote: self.quote,
                constants: &[],
                file_index: self.block.file_index,
                is_nfc: self.batch.is_nfc,
            }))?;
            (self.field_ends, row_index) = (rest, row_index + row_count);
        }
        Ok(())
    }

    /// Emits rows as values. Requires [`IndexDetail::FieldEnds`].
    pub fn emit_value_rows(
        &mut self,
        row_indices: impl IntoIterator<Item = usize>,
        callback: RowBatchCallback<'_>,
    ) -> Result<()> {
        for row_index in row_indices {
            let row = self.index.get_row_range(self.text, row_index);
            take_offsets_below(&mut self.field_ends, row.start);
            let field_ends = match self.field_ends.split_at_checked(self.column_count) {
                Some((field_ends, rest)) if field_ends.last() == Some(&(row.end as u32)) => {
                    self.field_ends = rest;
                    field_ends
                }
                _ => take_offsets_below(&mut self.field_ends, row.end + 1),
            };
            self.push_row(row_index, row, 0, field_ends, callback)?;
        }
        Ok(())
    }

    /// Emits rows as values, and finds the fields of each with `row_structure`.
    pub fn emit_sparse_rows(
        &mut self,
        row_indices: impl IntoIterator<Item = usize>,
        row_structure: &mut StructuralIndex,
        callback: RowBatchCallback<'_>,
    ) -> Result<()> {
        for row_index in row_indices {
            let row = self.index.get_row_range(self.text, row_index);
            row_structure.build(
                &self.text[row.clone()],
                self.block.header.punctuation,
                IndexDetail::FieldEnds,
            );
            // An empty line is one empty field.
            let field_ends = if row.is_empty() { &[0] } else { &row_structure.field_ends[..] };
            self.push_row(row_index, row.clone(), row.start, field_ends, callback)?;
        }
        Ok(())
    }

    pub fn flush_values(&mut self, callback: RowBatchCallback<'_>) -> Result<()> {
        self.batch.flush(&mut |values| callback(RowBatch::Values(values)))
    }

    /// Adds the values of `row` to the batch, unless it is blank. `field_ends` are relative to `base`.
    #[inline(always)]
    fn push_row(
        &mut self,
        row_index: usize,
        row: Range<usize>,
        base: usize,
        field_ends: &[u32],
        callback: RowBatchCallback<'_>,
    ) -> Result<()> {
        let Self { text, quote, .. } = *self;
        take_offsets_below(&mut self.irregular_quotes, row.start);
        let is_regular = self.irregular_quotes.first().is_none_or(|&offset| offset as usize > row.end)
            && self.block.header.is_in_column_order
            && field_ends.len() == self.column_count;
        let (first_value, fields) = (self.batch.values.len(), iter_field_ranges(row.start, base, field_ends));
        match self.null_encoding {
            Some(encoding) if is_regular => {
                self.batch.values.extend(fields.enumerate().map(|(column, field)| {
                    if encoding.is_null(column, &text[field.clone()]) {
                        Value::Null
                    } else {
                        Value::Text(strip_quotes(text, field, quote))
                    }
                }))
            }
            None if is_regular => {
                self.batch.values.extend(fields.map(|field| Value::Text(strip_quotes(text, field, quote))))
            }
            _ => self
                .push_irregular_fields(fields)
                .map_err(|error| self.blocks.make_error(self.block, text, error))?,
        }
        // A file that represents null writes a row of nulls as bare delimiters or, with one column, as an empty line.
        let can_be_blank = self.null_encoding.is_none() || field_ends.len() == 1 && self.column_count > 1;
        if can_be_blank
            && self.batch.values[first_value..].iter().all(Value::is_blank)
            && self
                .null_encoding
                .is_none_or(|encoding| row.is_empty() || text[row.clone()] != encoding.marker)
            && !self.blocks.framing.options.keep_blank
        {
            self.batch.values.truncate(first_value);
            self.blank_count += 1;
            return Ok(());
        }
        take_offsets_below(&mut self.quoted_line_breaks, row.start);
        let line_break_count = self.index.quoted_line_breaks.len() - self.quoted_line_breaks.len();
        let line = self.block.first_line + (row_index + line_break_count) as u64;
        self.batch.end_row(row_index as u32, line, &mut |values| callback(RowBatch::Values(values)))
    }

    /// Adds one value for each column from `fields`, which can be too few, too many, reordered or escaped.
    fn push_irregular_fields(
        &mut self,
        fields: impl Iterator<Item = Range<usize>>,
    ) -> Result<(), ParseError> {
        let (dialect, first_value) = (&*self.block.header, self.batch.values.len());
        let is_null = |column, raw_field: &[u8]| {
            self.null_encoding.is_some_and(|encoding| encoding.is_null(column, raw_field))
        };
        // A missing trailing field is an unquoted empty field.
        let missing_values = (0..self.column_count)
            .map(|column| if is_null(column, b"") { Value::Null } else { Value::text("") });
        self.batch.values.extend(missing_values);
        for (field_index, field) in fields.enumerate() {
            let value = unquote_field(self.text, field.clone(), dialect.punctuation, self.arena)?;
            match dialect.field_columns.get(field_index) {
                Some(&Some(column)) => {
                    self.batch.values[first_value + column] =
                        if is_null(column, &self.text[field]) { Value::Null } else { Value::Text(value) }
                }
                _ if value.is_blank() => {}
                _ => return Err(self.make_extra_field_error(field, field_index)),
            }
        }
        Ok(())
    }

    /// Creates the error for a non-blank `field` that has no column, with a hint at the likeliest cause.
    #[cold]
    fn make_extra_field_error(&self, field: Range<usize>, field_index: usize) -> ParseError {
        let CsvDialect { punctuation, ref header, .. } = *self.block.header;
        let mut error = header.describe_extra_field(field_index);
        let line_start = memchr::memrchr2(b'\n', b'\r', &self.text[..field.start]).unwrap_or(0);
        let line_has =
            |bytes: &[u8]| memchr::memmem::find(&self.text[line_start..field.end], bytes).is_some();
        let is_last_block = || {
            let mut buffer = BlockBuffer::default();
            let next = self.blocks.load_block(self.split_index + 1, &mut buffer);
            next.is_ok_and(|next| next.is_none_or(|(next, _)| next.file_index != self.block.file_index))
        };
        if !punctuation.allows_spaces_around_quotes
            && line_has(&[punctuation.delimiter, b' ', punctuation.quote])
        {
            error.hint =
                "set `loose=spaces` if a space precedes each quoted field, or else add a column name".into();
        } else if punctuation.escape.is_none() && line_has(&[b'\\', punctuation.delimiter]) {
            error.hint = "set `quote=none` and `escape=\\` if a backslash escapes delimiters, or else add a column name".into();
        } else if header.likely_header_line.is_none()
            && !header.is_positional
            && let Some(row_count) = count_footer_rows(self.text, punctuation, field.start)
            && is_last_block()
        {
            error = error.with_footer_hint(row_count + self.blocks.framing.options.skip_footer);
        }
        to_parse_error(field.start, error)
    }
}
