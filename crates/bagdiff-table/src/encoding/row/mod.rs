//! The fast paths from rows, in each layout that readers produce, to batches of records.

mod arrow;
mod unquoted_csv;

use std::borrow::Borrow;

use bagdiff::{Batch, BatchCallback, Error, RecordSpan, Result};
use bagdiff_read::{IndexedCsvBatch, Value, ValueBatch};
use fearless_simd::{Level, Simd, dispatch};

use super::cell::kernel::DictionaryCache;
use super::cell::{CellBuffer, ColumnEncoder, MAX_OVERWRITE_BYTES, Scratch};
use super::delimited::DelimitedEncoding;
use super::{EncodedColumn, EncodingSpec, is_non_empty_key};

/// A batch is flushed at this size, while it is still in the L1 cache.
const BATCH_BYTES: usize = 16 << 10;

/// Builds batches of records.
pub(super) struct RowEncoder<'a> {
    spec: &'a EncodingSpec,
    key_columns: &'a [EncodedColumn],
    value_columns: &'a [EncodedColumn],
    delimited: Option<&'a DelimitedEncoding>,
    /// How many rows the filter has rejected since the last `reset`.
    pub rejected_count: u64,
    /// The records of the batch, followed by spare bytes that cells are encoded into.
    bytes: Vec<u8>,
    spans: Vec<RecordSpan>,
    scratch: Scratch,
    /// The distance between the starts of rows that are encoded column by column.
    row_stride: usize,
    /// For each compared column, the cells of the last dictionary that it had.
    dictionaries: Vec<DictionaryCache>,
}

impl<'a> RowEncoder<'a> {
    pub fn new(spec: &'a EncodingSpec) -> Self {
        let ((key_columns, value_columns), (bytes, spans, scratch)) =
            (spec.compared().split_at(spec.key_count), Default::default());
        let (delimited, row_stride) = (spec.delimited.as_ref(), 2 * MAX_OVERWRITE_BYTES);
        Self {
            spec,
            key_columns,
            value_columns,
            delimited,
            rejected_count: 0,
            bytes,
            spans,
            scratch,
            row_stride,
            dictionaries: Vec::new(),
        }
    }

    pub fn encode_values(&mut self, batch: &ValueBatch<'_>, on_batch: BatchCallback<'_>) -> Result<()> {
        dispatch!(Level::new(), simd => {
            for row in batch.iter() {
                let get_value = |index| &row.values[index];
                self.encode_row(simd, row.index, get_value, batch.is_nfc, on_batch)?;
            }
            Ok(())
        })
    }

    pub fn encode_indexed_csv(
        &mut self,
        batch: &IndexedCsvBatch<'_>,
        on_batch: BatchCallback<'_>,
    ) -> Result<()> {
        dispatch!(Level::new(), simd => {
            for (row_index, get_field) in batch.iter() {
                self.encode_row(simd, row_index, #[inline(always)] |index| Value::Text(get_field(index)), batch.is_nfc, on_batch)?;
            }
            Ok(())
        })
    }

    /// Discards the records that were not flushed, and sets `rejected_count` to 0.
    pub fn reset(&mut self) {
        self.spans.clear();
        self.rejected_count = 0;
    }

    pub fn flush(&mut self, on_batch: BatchCallback<'_>) -> Result<()> {
        let result = on_batch(Batch { bytes: &self.bytes, spans: &self.spans });
        self.spans.clear();
        result
    }

    /// Returns whether the filter accepts a row, and counts the row if not.
    #[inline(always)]
    fn apply_filter<'v>(&mut self, get_value: impl Fn(usize) -> Value<'v>, is_nfc: bool) -> bool {
        let is_accepted =
            self.spec.filter.is_empty() || self.spec.accepts(get_value, is_nfc, &mut self.scratch);
        self.rejected_count += u64::from(!is_accepted);
        is_accepted
    }

    /// Appends the row whose values `get_value` returns, by column index, if the filter accepts it.
    #[inline(always)]
    fn encode_row<'v, V: Borrow<Value<'v>> + Copy>(
        &mut self,
        simd: impl Simd,
        row_index: u32,
        get_value: impl Fn(usize) -> V,
        is_nfc: bool,
        on_batch: BatchCallback<'_>,
    ) -> Result<()> {
        if !self.apply_filter(|index| *get_value(index).borrow(), is_nfc) {
            return Ok(());
        }
        let (mut end, mut has_key) = (self.record_start(), false);
        for column in self.key_columns {
            let (value, start) = (get_value(column.index), end);
            end = self.encode_cell(simd, &column.encoder, value, is_nfc, start);
            has_key |= is_non_empty_key(&self.bytes[start..end], value.borrow());
            end = self.convert_cell(start, end);
        }
        let key_end = end;
        for column in self.value_columns {
            let cell_end = self.encode_cell(simd, &column.encoder, get_value(column.index), is_nfc, end);
            end = self.convert_cell(end, cell_end);
        }
        self.finish_record(RecordBounds { end, key_end, has_key }, row_index, on_batch)
    }

    /// Converts the cell in `start..end` to the delimited encoding if rows use it, and returns its end.
    #[inline(always)]
    fn convert_cell(&mut self, start: usize, end: usize) -> usize {
        match self.delimited {
            Some(delimited) => start + delimited.convert_cell(&mut self.bytes[start..], end - start),
            None => end,
        }
    }

    #[inline(always)]
    fn record_start(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end as usize)
    }

    #[inline(always)]
    fn finish_record(
        &mut self,
        bounds: RecordBounds,
        row_index: u32,
        on_batch: BatchCallback<'_>,
    ) -> Result<()> {
        if bounds.end > Batch::MAX_BYTES {
            return Err(Error::record_too_long(&self.spec.input_name, None));
        }
        // Every delimited cell was written after a delimiter, and the first must have none.
        let start = self.record_start() + usize::from(self.delimited.is_some());
        self.spans.push(bounds.to_span(start, row_index));
        if bounds.end >= BATCH_BYTES || self.spans.len() == Batch::MAX_RECORDS {
            self.flush(on_batch)
        } else {
            Ok(())
        }
    }

    /// Encodes a cell at `start`, and returns its end.
    #[inline(always)]
    fn encode_cell<'v>(
        &mut self,
        simd: impl Simd,
        encoder: &ColumnEncoder,
        value: impl Borrow<Value<'v>>,
        is_nfc: bool,
        start: usize,
    ) -> usize {
        if let Some(buffer) = self.bytes.get_mut(start..).and_then(<[u8]>::first_chunk_mut)
            && let Some(len) = encoder.try_encode_fast(simd, value.borrow(), is_nfc, buffer)
        {
            return start + len;
        }
        // The copy keeps `value` in registers on the path above.
        self.encode_cell_slow(encoder, &{ *value.borrow() }, is_nfc, start)
    }

    #[inline(never)]
    fn encode_cell_slow(
        &mut self,
        encoder: &ColumnEncoder,
        value: &Value<'_>,
        is_nfc: bool,
        start: usize,
    ) -> usize {
        let cell = self.scratch.encode_reference(encoder, value, is_nfc);
        let end = start + cell.len();
        reserve_cell(&mut self.bytes, end);
        self.bytes[start..end].copy_from_slice(cell);
        end
    }
}

/// Grows `bytes` to hold a [`CellBuffer`] after `end`.
#[inline(always)]
fn reserve_cell(bytes: &mut Vec<u8>, end: usize) {
    if bytes.len() < end + size_of::<CellBuffer>() {
        bytes.resize(end + end.min(BATCH_BYTES) + 2 * size_of::<CellBuffer>(), 0);
    }
}

/// The offsets of a record in its batch.
struct RecordBounds {
    end: usize,
    key_end: usize,
    /// Some cell of the key is not empty.
    has_key: bool,
}

impl RecordBounds {
    #[inline(always)]
    fn to_span(&self, start: usize, row_index: u32) -> RecordSpan {
        let key_len = if self.has_key { self.key_end - start } else { 0 };
        RecordSpan { start: start as u32, end: self.end as u32, key_len: key_len as u32, row_index }
    }
}
