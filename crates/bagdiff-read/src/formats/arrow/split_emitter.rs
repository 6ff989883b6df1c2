//! Passes the record batches of one split of an Arrow or Parquet file to the caller of a scan.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field};
use bagdiff::Result;

use super::Projection;
use super::pandas::RangeIndex;
use crate::{ArrowRows, RowBatch, RowBatchCallback, ScanRequest, TableReader, ValueBatchCallback};

/// The destination of the rows of a scan.
pub(crate) enum Output<'a, 'b> {
    Arrays(RowBatchCallback<'a>),
    Values(ValueBatchCallback<'b>),
}

/// A reader that decodes a split into record batches.
pub(crate) trait SplitDecoder: Send {
    /// Returns false if there is no such split. `output` takes arrays only if all rows are requested.
    fn read_split(&mut self, request: ScanRequest<'_>, output: Output<'_, '_>) -> Result<bool>;
}

/// The [`TableReader`] of a [`SplitDecoder`].
pub(crate) struct DecodingReader<D>(pub D);

impl<D: SplitDecoder> TableReader for DecodingReader<D> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        self.0
            .read_split(ScanRequest { split_index, rows, ..ScanRequest::default() }, Output::Values(on_batch))
    }

    fn scan(&mut self, request: ScanRequest<'_>, on_batch: RowBatchCallback<'_>) -> Result<bool> {
        match request.rows {
            None => self.0.read_split(request, Output::Arrays(on_batch)),
            Some(_) => {
                self.0.read_split(request, Output::Values(&mut |values| on_batch(RowBatch::Values(values))))
            }
        }
    }
}

/// The rows of a split that its batches hold, and those of them that were requested.
#[derive(Clone, Copy)]
pub(crate) enum DecodedRows<'a> {
    /// All rows, of which these are requested, or all.
    All(Option<&'a [u32]>),
    /// Only these rows.
    Selected(&'a [u32]),
}

pub(crate) struct SplitEmitter<'a> {
    pub file_name: &'a str,
    pub file_index: usize,
    /// The 0-based position in the file of the first row of the split.
    pub first_row: u64,
    pub projection: Projection,
    pub range_index: Option<RangeIndex>,
    pub rows: DecodedRows<'a>,
}

impl<'a> SplitEmitter<'a> {
    /// Returns the columns of the table for `batch`, which follows `start` decoded rows and has the projected fields.
    pub fn convert_batch(&self, batch: &RecordBatch, start: usize) -> ArrowRows<'a> {
        let Self { first_row, ref projection, .. } = *self;
        let get_position = |offset: usize| match self.rows {
            DecodedRows::All(_) => first_row + offset as u64,
            DecodedRows::Selected(rows) => first_row + u64::from(rows[offset]),
        };
        let columns = projection.batch_columns.iter().enumerate().map(|(column, position)| match *position {
            Some(position) => {
                Some((batch.schema_ref().fields[position].clone(), batch.column(position).clone()))
            }
            None => self.range_index.filter(|_| projection.index_column == Some(column)).map(|index| {
                let array = index.make_array((start..start + batch.num_rows()).map(get_position));
                (Field::new("", DataType::Int64, false).into(), Arc::new(array) as _)
            }),
        });
        ArrowRows {
            columns: columns.collect(),
            row_count: batch.num_rows(),
            input_name: self.file_name,
            file_index: self.file_index,
            first_row_index: start as u32,
            first_split_line: first_row + 1,
        }
    }

    /// Emits the requested rows of a result of [`convert_batch`](Self::convert_batch).
    pub fn emit(&self, batch: &ArrowRows<'_>, output: &mut Output<'_, '_>) -> Result<()> {
        match (output, self.rows) {
            (Output::Arrays(on_batch), _) => batch.emit_arrays(*on_batch),
            (Output::Values(on_batch), DecodedRows::All(rows)) => batch.emit_requested(rows, *on_batch),
            (Output::Values(on_batch), DecodedRows::Selected(rows)) => {
                let rows = &rows[batch.first_row_index as usize..][..batch.row_count];
                batch.emit_located_values(rows.iter().copied().enumerate(), *on_batch)
            }
        }
    }
}
