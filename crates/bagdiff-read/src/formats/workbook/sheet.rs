//! Builds a table from the non-empty cells of a sheet.

use std::collections::VecDeque;

use bagdiff::{Error, Result};
use calamine::DataRef;

use super::cells::CellPosition;
use super::limits::make_expansion_error;
use super::serial::convert_serial;
use crate::formats::header::{
    Header, HeaderError, MAX_FOOTER_ROWS, SampledRow, format_skip_note, get_sample_row_count,
};
use crate::table::format_blank_note;
use crate::time::{SECONDS_PER_DAY, parse_time, parse_timestamp};
use crate::{MAX_COLUMNS, MemoryTable, ReadOptions, TableSchema, Value};

/// The number of rows of an Excel sheet.
const MAX_ROWS: u32 = 1 << 20;

/// The non-empty cells of one row, each serialized after its column index.
#[derive(Default)]
struct SparseRow {
    line: u64,
    bytes: Vec<u8>,
}

impl SparseRow {
    fn iter_cells(&self) -> impl Iterator<Item = (usize, Value<'_>)> {
        let mut remaining = &self.bytes[..];
        std::iter::from_fn(move || {
            let column;
            (column, remaining) = remaining.split_first_chunk()?;
            Some((u16::from_le_bytes(*column).into(), Value::deserialize(&mut remaining)))
        })
    }
}

/// Appends rows to the table, once the header is known.
struct TableWriter {
    table: MemoryTable,
    header: Header,
    /// For each column of the sheet from `first_column`, its column in the table.
    table_columns: Vec<Option<usize>>,
    first_column: usize,
    last_line: Option<u64>,
    blank_row_count: u64,
    /// The error of a row that does not fit the header and may start a footer, its line, and the number of rows
    /// from it on.
    extra_field: Option<(HeaderError, u64, usize)>,
}

pub(super) struct SheetBuilder<'a> {
    name: &'a str,
    options: &'a ReadOptions,
    available_bytes: usize,
    current_row: SparseRow,
    /// For each column, the last line that had a cell in it.
    last_lines: Vec<u64>,
    /// The last non-blank rows, which are held back because they may be the footer.
    pending_rows: VecDeque<SparseRow>,
    /// The rows from which the header is detected.
    sample_rows: Vec<SparseRow>,
    writer: Option<TableWriter>,
}

impl<'a> SheetBuilder<'a> {
    pub fn new(name: &'a str, options: &'a ReadOptions, available_bytes: usize) -> Self {
        let (current_row, last_lines) = (SparseRow::default(), vec![0; MAX_COLUMNS]);
        Self {
            name,
            options,
            available_bytes,
            current_row,
            last_lines,
            pending_rows: VecDeque::new(),
            sample_rows: Vec::new(),
            writer: None,
        }
    }

    pub fn push_cell(&mut self, (row, column): CellPosition, data: DataRef<'_>) -> Result<()> {
        let line = u64::from(row) + 1;
        let last_line = self.last_lines.get_mut(column as usize).map(|last| std::mem::replace(last, line));
        if line < self.current_row.line || last_line.is_none_or(|last_line| last_line == line) {
            let message = format!(
                "the cell in column {} is a duplicate, out of order or out of range; save the workbook again",
                u64::from(column) + 1
            );
            return Err(Error::input_at(self.name, line, message));
        }
        if line > self.current_row.line {
            self.end_row()?;
            self.current_row.line = line;
        }
        let error_text;
        let value = match &data {
            DataRef::Empty => Value::Null,
            DataRef::Int(value) => Value::Decimal(*value, 0),
            DataRef::Float(value) => Value::Float64(*value),
            DataRef::String(text) => Value::text(text),
            DataRef::SharedString(text) => Value::text(text),
            DataRef::Bool(value) => Value::Bool(*value),
            DataRef::DateTime(serial) => convert_serial(serial),
            DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => parse_iso_8601(text),
            DataRef::Error(error) => {
                error_text = error.to_string();
                Value::text(&error_text)
            }
        };
        let bytes = &mut self.current_row.bytes;
        bytes.extend_from_slice(&(column as u16).to_le_bytes());
        value.serialize(bytes);
        if bytes.len() > self.available_bytes { Err(make_expansion_error(self.name)) } else { Ok(()) }
    }

    fn end_row(&mut self) -> Result<()> {
        let row = &mut self.current_row;
        if row.iter_cells().all(|(_, value)| value.is_blank()) {
            row.bytes.clear();
            return Ok(());
        } else if self.options.skip_footer > 0 {
            let remaining = self.available_bytes.checked_sub(row.bytes.len());
            self.available_bytes = remaining.ok_or_else(|| make_expansion_error(self.name))?;
            self.pending_rows.push_back(std::mem::take(row));
            if self.pending_rows.len() <= self.options.skip_footer {
                return Ok(());
            }
            *row = self.pending_rows.pop_front().unwrap_or_default();
            self.available_bytes += row.bytes.len();
        }
        if let Some(writer) = &mut self.writer {
            writer.push_row(row, self.options)?;
            row.bytes.clear();
            if writer.table.byte_size() > self.available_bytes {
                return Err(make_expansion_error(self.name));
            }
        } else {
            let remaining = self.available_bytes.checked_sub(row.bytes.len());
            self.available_bytes = remaining.ok_or_else(|| make_expansion_error(self.name))?;
            self.sample_rows.push(SparseRow { line: row.line, bytes: std::mem::take(&mut row.bytes) });
            if self.sample_rows.len() as u64 >= get_sample_row_count(self.options) {
                self.writer = Some(self.start_table()?);
            }
        }
        Ok(())
    }

    /// Detects the header in the sample, and writes the rows below it.
    fn start_table(&self) -> Result<TableWriter> {
        let iter_columns =
            || self.sample_rows.iter().flat_map(SparseRow::iter_cells).map(|(column, _)| column);
        let first_column = iter_columns().min().unwrap_or(0);
        let width = iter_columns().max().map_or(0, |last| last + 1 - first_column);
        let sample = self.sample_rows.iter().map(|row| {
            let mut cells = vec![String::new(); width];
            for (column, value) in row.iter_cells() {
                cells[column - first_column] = value.to_str().unwrap_or_default().into_owned();
            }
            SampledRow { line: row.line, fields: cells }
        });
        let header = Header::find(&sample.collect::<Vec<_>>(), self.options)
            .and_then(Header::require_unambiguous)
            .map_err(|error| error.into_input_error(self.name))?;
        let mut indices = 0..;
        let table_columns =
            header.names.iter().map(|name| name.as_ref().and_then(|_| indices.next())).collect();
        let mut table =
            MemoryTable::new(TableSchema::new(self.name, header.header_mode(), header.to_columns())?);
        table.schema.metadata_rows.clone_from(&header.metadata_rows);
        let (header_rows, data_rows) = self.sample_rows.split_at(header.row_count);
        let last_line = header_rows.last().map(|row| row.line);
        let mut writer = TableWriter {
            table,
            header,
            table_columns,
            first_column,
            last_line,
            blank_row_count: 0,
            extra_field: None,
        };
        data_rows.iter().try_for_each(|row| writer.push_row(row, self.options))?;
        Ok(writer)
    }

    pub fn finish(mut self) -> Result<MemoryTable> {
        self.end_row()?;
        if self.sample_rows.is_empty() && !self.pending_rows.is_empty() {
            return Err(HeaderError::footer_too_long().into_input_error(self.name));
        }
        let TableWriter { mut table, header, blank_row_count, extra_field, .. } = match self.writer.take() {
            Some(writer) => writer,
            None => self.start_table()?,
        };
        if let Some((error, line, row_count)) = extra_field {
            return Err(error
                .with_footer_hint(row_count + self.options.skip_footer)
                .into_input_error_at(self.name, line));
        }
        let footer_note = format_skip_note(self.pending_rows.len(), "footer");
        table.notes = [header.format_note(), footer_note, format_blank_note(blank_row_count, "row")]
            .into_iter()
            .flatten()
            .collect();
        Ok(table)
    }
}

impl TableWriter {
    fn push_row(&mut self, row: &SparseRow, options: &ReadOptions) -> Result<()> {
        if let Some((error, line, row_count)) = &mut self.extra_field {
            *row_count += 1;
            let make_error = || error.clone().into_input_error_at(&self.table.schema.name, *line);
            return if *row_count > MAX_FOOTER_ROWS { Err(make_error()) } else { Ok(()) };
        }
        let mut blank_lines = self.last_line.replace(row.line).map_or(row.line, |last| last + 1)..row.line;
        if !options.keep_blank {
            self.blank_row_count += blank_lines.end - blank_lines.start;
        } else if blank_lines.is_empty() || row.line <= MAX_ROWS.into() {
            blank_lines.try_for_each(|line| self.table.push_row(line, &[]))?;
        } else {
            let message = format!("the sheet has blank rows beyond the limit of {MAX_ROWS} rows");
            return Err(Error::input_at(&self.table.schema.name, row.line, message));
        }
        let mut values = Vec::with_capacity(self.table_columns.len().min(64));
        for (sheet_column, value) in row.iter_cells() {
            match sheet_column
                .checked_sub(self.first_column)
                .and_then(|offset| *self.table_columns.get(offset)?)
            {
                Some(column) => {
                    values.resize(values.len().max(column + 1), Value::Null);
                    values[column] = value;
                }
                None if value.is_blank() => {}
                None => {
                    let error = self.header.describe_extra_field(sheet_column);
                    if self.header.likely_header_line.is_some() || self.header.is_positional {
                        return Err(error.into_input_error_at(&self.table.schema.name, row.line));
                    }
                    self.extra_field = Some((error, row.line, 1));
                    return Ok(());
                }
            }
        }
        self.table.push_row(row.line, &values)
    }
}

/// Parses a date, time or duration that is stored as text. ODS has one type for times and durations.
fn parse_iso_8601(text: &str) -> Value<'_> {
    match parse_timestamp(text.as_bytes()).or_else(|| parse_time(text.as_bytes())) {
        Some(Value::Time(time)) if !(0..SECONDS_PER_DAY).contains(&time.seconds) => Value::Duration(time),
        value => value.unwrap_or(Value::text(text)),
    }
}
