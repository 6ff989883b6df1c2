//! Arrow record batches as a table.

mod batch_decoder;
#[cfg(any(feature = "ipc", feature = "parquet"))]
mod file_columns;
#[cfg(any(feature = "ipc", feature = "parquet"))]
mod pandas;
#[cfg(any(feature = "ipc", feature = "parquet"))]
mod split_emitter;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use bagdiff::{Error, Result, SizeEstimate};
#[cfg(any(feature = "ipc", feature = "parquet"))]
pub(crate) use {
    file_columns::{FileColumns, Projection},
    pandas::{IndexColumns, PandasIndex, RangeIndex},
    split_emitter::{DecodedRows, DecodingReader, Output, SplitDecoder, SplitEmitter},
};

use crate::arrow_batch::convert_field;
use crate::{
    ArrowRows, ArrowRowsIter, Column, ColumnarTable, HeaderMode, RowBatch, RowBatchCallback, ScanRequest,
    Table, TableReader, TableSchema, ValueBatchCallback,
};

const SPLIT_ROW_COUNT: usize = 16 << 10;
pub(crate) const NO_COLUMN: &str = "there are rows but no column to compare";

/// Returns the columns of `schema`. Fails if the type of one is not supported.
pub(crate) fn convert_schema(input_name: &str, schema: &Schema) -> Result<Vec<Column>> {
    let columns = schema.fields().iter().map(|field| convert_field(field));
    columns.collect::<Result<_, _>>().map_err(|message| Error::input(input_name, message))
}

/// Record batches in memory, which are read without copying.
pub struct ArrowTable {
    schema: TableSchema,
    arrow_schema: Schema,
    /// The batches of each split. Every split but the last has `SPLIT_ROW_COUNT` rows.
    splits: Vec<Vec<RecordBatch>>,
    row_count: usize,
}

impl ArrowTable {
    /// Creates a table of `batches`, which have `arrow_schema`. Fails if one of its types is not supported.
    pub fn new(
        name: &str,
        header_mode: HeaderMode,
        arrow_schema: &Schema,
        batches: &[RecordBatch],
    ) -> Result<Self> {
        let schema = TableSchema::new(name, header_mode, convert_schema(name, arrow_schema)?)?;
        let (mut splits, mut row_count) = (Vec::<Vec<_>>::new(), 0);
        for batch in batches {
            let mut offset = 0;
            while offset < batch.num_rows() {
                let len = (SPLIT_ROW_COUNT - row_count % SPLIT_ROW_COUNT).min(batch.num_rows() - offset);
                splits.resize_with(row_count / SPLIT_ROW_COUNT + 1, Vec::new);
                splits[row_count / SPLIT_ROW_COUNT].push(batch.slice(offset, len));
                (offset, row_count) = (offset + len, row_count + len);
            }
        }
        if row_count > 0 && schema.columns.is_empty() {
            return Err(Error::input(name, NO_COLUMN));
        }
        Ok(Self { schema, arrow_schema: arrow_schema.clone(), splits, row_count })
    }

    /// Calls `on_rows` with each batch of the requested split. Returns false if there is no such split.
    fn visit_batches(
        &self,
        request: ScanRequest<'_>,
        mut on_rows: impl FnMut(ArrowRows<'_>) -> Result<()>,
    ) -> Result<bool> {
        if request.split_index >= self.splits.len() {
            return Ok(false);
        }
        self.decode_split(request.split_index, request.projection)?.try_for_each(|rows| on_rows(rows?))?;
        Ok(true)
    }

    fn read_values(&self, request: ScanRequest<'_>, on_batch: ValueBatchCallback<'_>) -> Result<bool> {
        self.visit_batches(request, |batch| batch.emit_requested(request.rows, on_batch))
    }
}

impl Table for ArrowTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact(self.row_count as u64, self.splits.len()))
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(self)
    }

    fn as_columnar(&self) -> Option<&dyn ColumnarTable> {
        Some(self)
    }
}

impl ColumnarTable for ArrowTable {
    fn list_row_counts(&self) -> Vec<usize> {
        self.splits.iter().map(|batches| batches.iter().map(RecordBatch::num_rows).sum()).collect()
    }

    fn decode_split<'a>(
        &'a self,
        split_index: usize,
        projection: Option<&'a [bool]>,
    ) -> Result<ArrowRowsIter<'a>> {
        let mut next_row_index = 0;
        Ok(Box::new(self.splits[split_index].iter().map(move |batch| {
            let columns = self.arrow_schema.fields().iter().zip(batch.columns()).enumerate();
            let columns = columns.map(|(index, (field, array))| {
                projection.is_none_or(|projection| projection[index]).then(|| (field.clone(), array.clone()))
            });
            let first_row_index = next_row_index;
            next_row_index += batch.num_rows() as u32;
            Ok(ArrowRows {
                columns: columns.collect(),
                row_count: batch.num_rows(),
                input_name: &self.schema.name,
                file_index: 0,
                first_row_index,
                first_split_line: (split_index * SPLIT_ROW_COUNT) as u64 + 1,
            })
        })))
    }
}

impl TableReader for &ArrowTable {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        self.read_values(ScanRequest { split_index, rows, ..ScanRequest::default() }, on_batch)
    }

    fn scan(&mut self, request: ScanRequest<'_>, on_batch: RowBatchCallback<'_>) -> Result<bool> {
        match request.rows {
            Some(_) => self.read_values(request, &mut |values| on_batch(RowBatch::Values(values))),
            None => self.visit_batches(request, |batch| batch.emit_arrays(on_batch)),
        }
    }
}
