//! Emits the arrays of one record batch in columnar or row layout.

use std::cell::OnceCell;

use bagdiff::{Error, Result};
use bumpalo::Bump;

use crate::arrow_batch::ArrowColumn;
use crate::{ArrowBatch, ArrowRows, RowBatch, RowBatchCallback, Value, ValueBatch, ValueBatchCallback};

/// Fewer rows per batch would not amortize the dispatch on each column's type.
const MIN_BATCH_ROWS: usize = 32;
/// The number of value batches that share an arena and a buffer.
const BATCHES_PER_ARENA: usize = 16;

impl ArrowRows<'_> {
    /// Fails on an unsupported type.
    fn create_decoders(&self) -> Result<Vec<Option<ArrowColumn<'_>>>> {
        let columns = self.columns.iter().map(Option::as_ref);
        let columns =
            columns.map(|column| column.map(|(field, array)| ArrowColumn::new(field, array)).transpose());
        columns.collect::<Result<_, _>>().map_err(|message| Error::input(self.input_name, message))
    }

    /// Emits all rows as one [`ArrowBatch`].
    ///
    /// # Errors
    /// Fails if `on_batch` fails or visited a malformed value.
    pub fn emit_arrays(&self, on_batch: RowBatchCallback<'_>) -> Result<()> {
        let Self { file_index, first_row_index, row_count, .. } = *self;
        let (columns, error) = (&self.create_decoders()?, &OnceCell::new());
        on_batch(RowBatch::Arrow(&ArrowBatch {
            columns,
            constants: &[],
            error,
            file_index,
            first_row_index,
            row_count,
        }))?;
        error.get().map_or(Ok(()), |message| Err(Error::input(self.input_name, message)))
    }

    /// Emits the rows at the ascending `offsets` as value batches.
    ///
    /// # Errors
    /// Fails if `on_batch` fails or a value is malformed.
    pub fn emit_values(
        &self,
        offsets: impl Iterator<Item = usize>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<()> {
        self.emit_located_values(
            offsets.map(|offset| (offset, self.first_row_index + offset as u32)),
            on_batch,
        )
    }

    /// Emits those of the ascending `rows` of the split that this batch has, or else all.
    pub(crate) fn emit_requested(
        &self,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<()> {
        let Some(rows) = rows else { return self.emit_values(0..self.row_count, on_batch) };
        let start = self.first_row_index as usize;
        let [from, to] =
            [start, start + self.row_count].map(|bound| rows.partition_point(|&row| (row as usize) < bound));
        self.emit_values(rows[from..to].iter().map(|&row| row as usize - start), on_batch)
    }

    /// Each of `rows` is an offset into the arrays, with the index of that row in its split.
    pub(crate) fn emit_located_values(
        &self,
        rows: impl Iterator<Item = (usize, u32)>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<()> {
        let mut rows = rows.peekable();
        if rows.peek().is_none() {
            return Ok(());
        }
        let (columns, width) = (self.create_decoders()?, self.columns.len());
        let batch_rows = (ValueBatch::MAX_VALUES / width.max(1)).max(MIN_BATCH_ROWS);
        let (mut arena, mut indices) = (Bump::new(), Vec::new());
        loop {
            arena.reset();
            let mut batch = ValueBatch::new(self.file_index, width, false);
            for _ in 0..BATCHES_PER_ARENA {
                indices.clear();
                batch.locations.clear();
                for (index, row_index) in rows.by_ref().take(batch_rows) {
                    indices.push(index);
                    batch.locations.push((row_index, self.first_split_line + u64::from(row_index)));
                }
                if indices.is_empty() || width == 0 {
                    return Ok(());
                }
                batch.values.resize(indices.len() * width, Value::Null);
                for (offset, column) in columns.iter().enumerate() {
                    let Some(column) = column else { continue };
                    let result = column.fill(&indices, &mut batch.values[offset..], width, &arena);
                    result.map_err(|message| Error::input(self.input_name, message))?;
                }
                on_batch(&batch)?;
            }
        }
    }
}
