//! A table of serialized rows in memory.

use bagdiff::{Error, Result, SizeEstimate};

use crate::table::iter_selected_rows;
use crate::{LogicalType, Table, TableReader, TableSchema, Value, ValueBatch, ValueBatchCallback};

const SPLIT_ROW_COUNT: usize = 8192;

/// A table that is built value by value: a worksheet, or a program's objects.
pub struct MemoryTable {
    /// The schema. Rows with fewer values are padded with nulls.
    pub schema: TableSchema,
    pub(crate) notes: Vec<String>,
    bytes: Vec<u8>,
    /// Each row's offset in `bytes`, and its line number.
    rows: Vec<(usize, u64)>,
    /// The offset of the row that is being built.
    row_start: usize,
}

impl MemoryTable {
    /// Creates an empty table, whose column types are inferred from the values that are pushed.
    pub fn new(mut schema: TableSchema) -> Self {
        schema.columns.iter_mut().for_each(|column| column.data_type = LogicalType::Null);
        Self { schema, notes: Vec::new(), bytes: Vec::new(), rows: Vec::new(), row_start: 0 }
    }

    /// Reserves capacity for `row_count` more rows.
    pub fn reserve(&mut self, row_count: usize) {
        self.rows.reserve(row_count);
        self.bytes.reserve(16 * row_count * self.schema.columns.len().min(4));
    }

    /// Appends a row with `values` in its first columns. Fails if the row exceeds the record size limit.
    #[inline]
    pub fn push_row(&mut self, line: u64, values: &[Value<'_>]) -> Result<()> {
        values.iter().enumerate().for_each(|(column, value)| self.push_cell(column, value));
        self.end_row(line)
    }

    /// Appends `value` to the current row, which must have a value for each column before `column`.
    #[inline(always)]
    pub fn push_cell(&mut self, column: usize, value: &Value<'_>) {
        if let Some(column) = self.schema.columns.get_mut(column) {
            column.infer_type(value);
            value.serialize(&mut self.bytes);
        }
    }

    /// Ends the current row. Fails if it exceeds the record size limit.
    #[inline]
    pub fn end_row(&mut self, line: u64) -> Result<()> {
        let start = std::mem::replace(&mut self.row_start, self.bytes.len());
        if self.bytes.len() - start > bagdiff::Batch::MAX_BYTES {
            return Err(Error::record_too_long(&self.schema.name, Some(line)));
        }
        self.rows.push((start, line));
        Ok(())
    }

    /// Returns the memory used by the rows, in bytes.
    pub fn byte_size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.rows[..])
    }
}

impl Table for MemoryTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact(self.rows.len() as u64, self.rows.len().div_ceil(SPLIT_ROW_COUNT)))
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(self)
    }

    fn list_notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}

impl TableReader for &MemoryTable {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let Some(split_rows) = self.rows.chunks(SPLIT_ROW_COUNT).nth(split_index) else { return Ok(false) };
        let width = self.schema.columns.len();
        let mut batch = ValueBatch::new(0, width, false);
        for row in iter_selected_rows(rows, split_rows.len())? {
            let (start, line) = split_rows[row];
            let end = self
                .rows
                .get(split_index * SPLIT_ROW_COUNT + row + 1)
                .map_or(self.bytes.len(), |next| next.0);
            // `bytes` extends past the row's end, as padding for its last string.
            let (mut bytes, padding_len) = (&self.bytes[start..], self.bytes.len() - end);
            for _ in 0..width {
                batch.values.push(if bytes.len() > padding_len {
                    Value::deserialize(&mut bytes)
                } else {
                    Value::Null
                });
            }
            batch.end_row(row as u32, line, on_batch)?;
        }
        batch.flush(on_batch).map(|()| true)
    }
}
