//! Encodes Arrow batches one column at a time, so that each column's type is dispatched once.

use bagdiff::{Batch, BatchCallback, Error, Result};
use bagdiff_read::{ArrowBatch, Value};
use fearless_simd::{Level, dispatch};

use super::{BATCH_BYTES, RecordBounds, RowEncoder};
use crate::encoding::cell::kernel::{CellOutput, DictionaryCache, Kernel, KernelScratch};
use crate::encoding::cell::{CellBuffer, ColumnEncoder, MAX_OVERWRITE_BYTES, Scratch};
use crate::encoding::{EncodedColumn, FastPaths, is_non_empty_key};

/// At least this many rows are encoded for each dispatch, unless they would exceed `MAX_CHUNK_BYTES`.
const MIN_CHUNK_ROWS: usize = 64;
const MAX_CHUNK_BYTES: usize = 256 << 10;
const CACHE_LINE_BYTES: usize = 64;

/// The rows of a batch that are encoded together. The vectors have one item for each row.
#[derive(Default)]
struct Chunk {
    rows: Vec<usize>,
    /// The offsets of the cell that was encoded last.
    starts: Vec<usize>,
    ends: Vec<usize>,
    key_ends: Vec<usize>,
    has_key: Vec<bool>,
    /// The length that the longest row has had. A discarded attempt to encode a cell may be longer than the cell,
    /// because text shrinks when it is composed, and it must not overrun the stride either.
    max_len: usize,
    stride: usize,
    scratch: KernelScratch,
}

impl Chunk {
    fn update_max_len(&mut self) {
        let lengths = self.ends.iter().enumerate().map(|(offset, end)| end - offset * self.stride);
        self.max_len = lengths.fold(self.max_len, usize::max);
    }
}

impl RowEncoder<'_> {
    /// Gives every row `row_stride` bytes. If one needs more, its chunk is encoded again with a larger stride.
    pub fn encode_arrow(&mut self, batch: &ArrowBatch<'_>, on_batch: BatchCallback<'_>) -> Result<()> {
        self.flush(on_batch)?;
        let (spec, mut next_row, mut chunk) = (self.spec, 0, Chunk::default());
        self.dictionaries.resize_with(spec.compared_count, || DictionaryCache::new(spec.compared_count));
        let mut kernels =
            Vec::from_iter(spec.compared().iter().zip(&mut self.dictionaries).map(|(column, dictionary)| {
                spec.fast_paths.contains(FastPaths::ARROW_KERNELS).then_some(())?;
                column.encoder.create_kernel(batch, column.index, dictionary)
            }));
        while next_row < batch.row_count {
            // An odd number of cache lines maps the cells of one column to different sets of the cache.
            let stride = (self.row_stride.div_ceil(CACHE_LINE_BYTES) | 1) * CACHE_LINE_BYTES;
            let chunk_len =
                (2 * BATCH_BYTES / stride).max(MIN_CHUNK_ROWS).min(MAX_CHUNK_BYTES.div_ceil(stride));
            let chunk_len = chunk_len.min(batch.row_count - next_row);
            chunk.rows.clear();
            chunk.rows.extend(next_row..next_row + chunk_len);
            spec.filter.retain_rows(&spec.columns, batch, &mut chunk.rows, &mut self.scratch);
            let row_count = chunk.rows.len();
            chunk.ends.clear();
            chunk.ends.extend((0..row_count).map(|offset| offset * stride));
            chunk.key_ends.clone_from(&chunk.ends);
            chunk.has_key.clear();
            chunk.has_key.resize(row_count, false);
            self.bytes.resize(self.bytes.len().max(row_count * stride + size_of::<CellBuffer>()), 0);

            (chunk.max_len, chunk.stride) = (0, stride);
            for (position, (column, kernel)) in spec.compared().iter().zip(&mut kernels).enumerate() {
                let is_key = position < spec.key_count;
                chunk.starts.clone_from(&chunk.ends);
                // A kernel that rejects a value is not used for the rest of the batch.
                if kernel.take_if(|kernel| !self.try_run_kernel(&**kernel, is_key, &mut chunk)).is_some() {
                    chunk.update_max_len();
                }
                if kernel.is_none() {
                    self.encode_column(batch, column, is_key, &mut chunk);
                }
                if is_key {
                    chunk.key_ends.clone_from(&chunk.ends);
                }
            }

            chunk.update_max_len();
            let max_len = chunk.max_len;
            if max_len > Batch::MAX_BYTES {
                return Err(Error::record_too_long(&spec.input_name, None));
            }
            // `row_stride` shrinks by at most 1/8 per chunk, so the rows around a long one are not encoded repeatedly.
            self.row_stride =
                (max_len + max_len / 4 + MAX_OVERWRITE_BYTES).max(self.row_stride - self.row_stride / 8);
            if max_len + MAX_OVERWRITE_BYTES <= stride {
                let rows = chunk.rows.iter().zip(&chunk.ends).zip(chunk.key_ends.iter().zip(&chunk.has_key));
                self.spans.extend(rows.enumerate().map(|(offset, ((&row, &end), (&key_end, &has_key)))| {
                    RecordBounds { end, key_end, has_key }
                        .to_span(offset * stride, batch.first_row_index + row as u32)
                }));
                self.flush(on_batch)?;
                self.rejected_count += (chunk_len - row_count) as u64;
                next_row += chunk_len;
            }
        }
        Ok(())
    }

    /// Appends one column to the rows of `chunk`, and returns false if `kernel` rejects a value.
    fn try_run_kernel(&mut self, kernel: &dyn Kernel, is_key: bool, chunk: &mut Chunk) -> bool {
        kernel.write_column(
            &chunk.rows,
            &mut chunk.ends,
            &mut CellOutput::new(&mut self.bytes, &mut chunk.scratch),
        );
        let is_success = chunk.scratch.take_success();
        if is_success && is_key {
            for ((&start, &end), has_key) in chunk.starts.iter().zip(&chunk.ends).zip(&mut chunk.has_key) {
                *has_key |= self.bytes.get(start..end).is_some_and(|cell| !ColumnEncoder::is_blank(cell));
            }
        }
        is_success
    }

    /// Writes one column at `chunk.starts`, by the route that accepts every value.
    fn encode_column(
        &mut self,
        batch: &ArrowBatch<'_>,
        column: &EncodedColumn,
        is_key: bool,
        chunk: &mut Chunk,
    ) {
        let (bytes, scratch, encoder) = (&mut self.bytes[..], &mut self.scratch, &column.encoder);
        let (starts, ends, has_key) = (&chunk.starts[..], &mut chunk.ends[..], &mut chunk.has_key[..]);
        let (max_len, stride) = (&mut chunk.max_len, chunk.stride);
        dispatch!(Level::new(), simd => batch.visit_column(column.index, &chunk.rows, #[inline(always)] |offset, value| {
            let start = starts[offset];
            let buffer = bytes.get_mut(start..).unwrap_or_default();
            let end = start + if let Some(buffer) = buffer.first_chunk_mut()
                && let Some(len) = encoder.try_encode_fast(simd, &value, false, buffer)
            {
                len
            } else {
                // The fast path may have written to its whole buffer.
                *max_len = (start - offset * stride + size_of::<CellBuffer>() - MAX_OVERWRITE_BYTES).max(*max_len);
                encode_if_it_fits(encoder, &{ value }, scratch, buffer)
            };
            ends[offset] = end;
            if is_key {
                has_key[offset] |= is_non_empty_key(bytes.get(start..end).unwrap_or_default(), &value);
            }
        }));
    }
}

/// Returns the length of the cell, whether or not it fits in `buffer`.
#[inline(never)]
fn encode_if_it_fits(
    encoder: &ColumnEncoder,
    value: &Value<'_>,
    scratch: &mut Scratch,
    buffer: &mut [u8],
) -> usize {
    let cell = scratch.encode_reference(encoder, value, false);
    if let Some(buffer) = buffer.get_mut(..cell.len()) {
        buffer.copy_from_slice(cell);
    }
    cell.len()
}
