//! The kernels for dictionary arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_dictionary_array};
use arrow_buffer::ArrowNativeType;
use bagdiff_read::PaddedBytes;

use super::output::{SLACK_BYTES, has_wide_values};
use super::{BoxedKernel, CellOutput, Kernel, KernelScratch, Nulls, create_array_kernel};
use crate::encoding::cell::coercion::ValueEncoder;

/// The memory for the encoded dictionaries of all columns on one thread.
const MAX_CACHE_BYTES: usize = 2 << 20;
/// A cell of up to this many bytes is stored with its length in 16.
const MAX_INLINE_BYTES: usize = 15;

/// The cell of each value of a dictionary.
enum CellTable {
    /// The last byte of each entry is the length of its cell.
    Inline(Vec<[u8; 16]>),
    Packed {
        bytes: Vec<u8>,
        offsets: Vec<u32>,
        is_wide: bool,
    },
}

impl CellTable {
    /// Returns `None` if a value has no fast path, or if the table would need more than `max_bytes`.
    fn new(encoder: &ValueEncoder, values: &dyn Array, max_bytes: usize) -> Option<Self> {
        (size_of::<u128>() * values.len() <= max_bytes).then_some(())?;
        let (kernel, scratch) = (create_array_kernel(encoder, values)?, &mut KernelScratch::default());
        let len = kernel.write_range(0..values.len(), 0, &mut CellOutput::new(&mut [], scratch));
        (scratch.take_success() && len <= max_bytes).then_some(())?;
        let (mut bytes, mut offsets) = (vec![0; len + SLACK_BYTES], vec![0]);
        let output = &mut CellOutput::new(&mut bytes, scratch);
        for index in 0..values.len() {
            offsets.push(kernel.write_cell(index, offsets[index] as usize, output) as u32);
        }
        let cells = offsets.array_windows().map(|&[start, end]| &bytes[start as usize..end as usize]);
        if cells.clone().any(|cell| cell.len() > MAX_INLINE_BYTES) {
            let is_wide = has_wide_values(cells.map(<[u8]>::len));
            return Some(Self::Packed { bytes, offsets, is_wide });
        }
        let make_entry = |cell: &[u8]| {
            let mut entry = [cell.len() as u8; 16];
            entry[..cell.len()].copy_from_slice(cell);
            entry
        };
        Some(Self::Inline(cells.map(make_entry).collect()))
    }
}

/// The cells of the last dictionary of one column. Consecutive batches usually share their dictionary.
pub(crate) struct DictionaryCache {
    max_bytes: usize,
    /// Holding the values prevents another dictionary from reusing their address.
    entry: Option<(ArrayRef, Option<Arc<CellTable>>)>,
}

impl DictionaryCache {
    /// Creates the cache for one of `column_count` columns.
    pub fn new(column_count: usize) -> Self {
        Self { max_bytes: MAX_CACHE_BYTES / column_count, entry: None }
    }

    /// Returns a kernel that copies encoded values, if `array` is a dictionary array whose values fit in the cache.
    pub(super) fn create_kernel<'a>(
        &mut self,
        encoder: &ValueEncoder,
        array: &'a dyn Array,
    ) -> Option<BoxedKernel<'a>> {
        let values = array.as_any_dictionary_opt()?.values();
        self.entry.take_if(|(cached, _)| {
            !Arc::ptr_eq(cached, values) && !cached.to_data().ptr_eq(&values.to_data())
        });
        let (_, table) = self.entry.get_or_insert_with(|| {
            (values.clone(), CellTable::new(encoder, values, self.max_bytes).map(Arc::new))
        });
        let (table, nulls) = (table.clone()?, Nulls::find(encoder, array));
        downcast_dictionary_array!(
            array => Some(Box::new(TableKernel { keys: array.keys().values(), nulls, table })),
            _ => None
        )
    }
}

struct TableKernel<'a, K> {
    keys: &'a [K],
    nulls: Option<Nulls<'a>>,
    table: Arc<CellTable>,
}

impl<K: ArrowNativeType> Kernel for TableKernel<'_, K> {
    fn get_nulls(&self) -> Option<Nulls<'_>> {
        self.nulls
    }

    fn write_value(&self, row: usize, start: usize, output: &mut CellOutput<'_>) -> usize {
        let mut ends = [start];
        self.write_values(&[row], &mut ends, output);
        ends[0]
    }

    fn write_values(&self, rows: &[usize], ends: &mut [usize], output: &mut CellOutput<'_>) {
        let (output, keys) = (&mut output.reborrow(), self.keys);
        let cursors = rows.iter().map(|&row| keys[row].as_usize()).zip(ends);
        match &*self.table {
            CellTable::Inline(entries) => {
                let entries = &entries[..];
                for (key, end) in cursors {
                    *end = output.write_window(*end, &entries[key], entries[key][MAX_INLINE_BYTES].into());
                }
            }
            &CellTable::Packed { ref bytes, ref offsets, is_wide } => {
                let (bytes, offsets) = (&bytes[..], &offsets[..]);
                for (key, end) in cursors {
                    let cell =
                        PaddedBytes::from_range(bytes, offsets[key] as usize, offsets[key + 1] as usize);
                    *end = output.write_bytes(*end, cell, is_wide);
                }
            }
        }
    }
}

/// Returns a kernel that encodes a value for each row that references it.
pub(super) fn create_indirect_kernel<'a>(
    encoder: &ValueEncoder,
    array: &'a dyn Array,
) -> Option<BoxedKernel<'a>> {
    let values = create_array_kernel(encoder, array.as_any_dictionary_opt()?.values())?;
    let nulls = Nulls::find(encoder, array);
    downcast_dictionary_array!(
        array => Some(Box::new(IndirectKernel { keys: array.keys().values(), nulls, values })),
        _ => None
    )
}

struct IndirectKernel<'a, K> {
    keys: &'a [K],
    nulls: Option<Nulls<'a>>,
    values: BoxedKernel<'a>,
}

impl<K: ArrowNativeType> Kernel for IndirectKernel<'_, K> {
    fn get_nulls(&self) -> Option<Nulls<'_>> {
        self.nulls
    }

    #[inline(always)]
    fn write_value(&self, row: usize, start: usize, output: &mut CellOutput<'_>) -> usize {
        self.values.write_cell(self.keys[row].as_usize(), start, output)
    }
}
