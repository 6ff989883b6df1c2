//! Kernels: loops that encode an Arrow array, compiled for its type, with the result of [`ColumnEncoder::encode`].
//!
//! A kernel handles the common values only. It rejects any other, such as text that is not in NFC, and the caller
//! then encodes the column by the general route.

mod dictionary;
mod nested;
mod output;
mod scalar;

use std::ops::Range;

use arrow_array::Array;
use arrow_buffer::NullBuffer;
use arrow_buffer::bit_iterator::BitIndexIterator;
use arrow_schema::DataType;
use bagdiff_read::{ArrowBatch, LogicalType, PaddedBytes};
pub(crate) use dictionary::DictionaryCache;
pub(crate) use output::{CellOutput, KernelScratch};

use super::ColumnEncoder;
use super::coercion::ValueEncoder;
use super::layout::Tag;
use crate::encoding::normalize::Normalization;

/// Encodes the cells of one array. Each method writes at an offset of `output`, and gives the end of what it wrote.
pub(crate) trait Kernel {
    fn get_nulls(&self) -> Option<Nulls<'_>>;

    /// Writes the cell of a `row` that is not null.
    fn write_value(&self, row: usize, start: usize, output: &mut CellOutput<'_>) -> usize;

    #[inline(always)]
    fn write_cell(&self, row: usize, start: usize, output: &mut CellOutput<'_>) -> usize {
        match self.get_nulls() {
            Some(nulls) if nulls.buffer.is_null(row) => output.write_byte(start, nulls.byte),
            _ => self.write_value(row, start, output),
        }
    }

    /// Like [`write_column`](Self::write_column), for `rows` that are not null.
    fn write_values(&self, rows: &[usize], ends: &mut [usize], output: &mut CellOutput<'_>) {
        // A local copy of the buffer's address and length stays in registers.
        let output = &mut output.reborrow();
        for (&row, end) in rows.iter().zip(ends) {
            *end = self.write_value(row, *end, output);
        }
    }

    /// Writes the cell of each of the ascending `rows` at the corresponding one of `ends`, and advances that.
    fn write_column(&self, rows: &[usize], ends: &mut [usize], output: &mut CellOutput<'_>) {
        let Some(nulls) = self.get_nulls() else { return self.write_values(rows, ends, output) };
        // Every row first gets a null, which avoids an unpredictable branch for each.
        nulls.write_all(ends, output);
        const BLOCK_ROWS: usize = 128;
        let [valid_offsets, valid_rows, valid_ends] = &mut [[0; BLOCK_ROWS]; 3];
        for (rows, ends) in rows.chunks(BLOCK_ROWS).zip(ends.chunks_mut(BLOCK_ROWS)) {
            let mut count = 0;
            nulls.visit_valid_offsets(rows, |offset| {
                (valid_offsets[count], valid_rows[count], valid_ends[count]) =
                    (offset, rows[offset], ends[offset] - 1);
                count += 1;
            });
            self.write_values(&valid_rows[..count], &mut valid_ends[..count], output);
            valid_offsets[..count].iter().zip(&*valid_ends).for_each(|(&offset, &end)| ends[offset] = end);
        }
    }

    /// Writes the cells of `rows` consecutively.
    fn write_range(&self, rows: Range<usize>, start: usize, output: &mut CellOutput<'_>) -> usize {
        let output = &mut output.reborrow();
        match self.get_nulls() {
            Some(_) => rows.fold(start, |end, row| self.write_cell(row, end, output)),
            None => rows.fold(start, |end, row| self.write_value(row, end, output)),
        }
    }
}

pub(crate) type BoxedKernel<'a> = Box<dyn Kernel + 'a>;

impl ColumnEncoder {
    /// Returns whether a `cell` that a kernel wrote is null, or text of only spaces and tabs.
    #[inline(always)]
    pub fn is_blank(cell: &[u8]) -> bool {
        match cell.first() {
            Some(&tag) if tag > Tag::LongText as u8 => tag == Tag::Null as u8,
            Some(_) => {
                cell.get(Self::text_header_len(cell)..).is_some_and(|text| PaddedBytes::new(text).is_blank())
            }
            None => true,
        }
    }

    /// Returns the kernel for a `column` of `batch`, if there is one.
    pub fn create_kernel<'a>(
        &self,
        batch: &ArrowBatch<'a>,
        column: usize,
        dictionary: &mut DictionaryCache,
    ) -> Option<BoxedKernel<'a>> {
        // Other rules change typed values, or collect evidence of formats from each value that is encoded.
        let has_only_text_rules =
            (Normalization::CASE | Normalization::SPACES | Normalization::ACCENTS).contains(self.root.rules);
        let is_primitive =
            batch.get_plain_array(column).is_some_and(|array| array.data_type().is_primitive());
        (self.root.rules.is_empty() || has_only_text_rules && is_primitive).then_some(())?;
        if let Some(value) = batch.get_constant(column) {
            let mut cell = Vec::new();
            self.encode(&value, false, &mut cell);
            let kernel =
                (Self::is_blank(&cell) == value.is_blank()).then(|| scalar::ConstantKernel::new(cell))?;
            return Some(Box::new(kernel));
        }
        let array = batch.get_plain_array(column)?;
        dictionary.create_kernel(&self.root, array).or_else(|| create_array_kernel(&self.root, array))
    }
}

fn create_array_kernel<'a>(encoder: &ValueEncoder, array: &'a dyn Array) -> Option<BoxedKernel<'a>> {
    match array.data_type() {
        DataType::Dictionary(..) => dictionary::create_indirect_kernel(encoder, array),
        data_type if data_type.is_string() => {
            let copies_text = encoder.cast_text_to == LogicalType::Text && !encoder.fold_breaks;
            scalar::create_kernel(copies_text.then_some(encoder)?, array)
        }
        _ if encoder.compares_as_text => None,
        data_type if data_type.is_nested() => nested::create_kernel(encoder, array),
        _ => scalar::create_kernel(encoder, array),
    }
}

/// The null rows of an array, and their cell.
#[derive(Clone, Copy)]
pub(crate) struct Nulls<'a> {
    buffer: &'a NullBuffer,
    byte: u8,
}

impl<'a> Nulls<'a> {
    fn find(encoder: &ValueEncoder, array: &'a dyn Array) -> Option<Self> {
        array
            .nulls()
            .filter(|buffer| buffer.null_count() > 0)
            .map(|buffer| Self { buffer, byte: encoder.null_byte })
    }

    fn write_all(self, ends: &mut [usize], output: &mut CellOutput<'_>) {
        let output = &mut output.reborrow();
        ends.iter_mut().for_each(|end| *end = output.write_byte(*end, self.byte));
    }

    /// Calls `on_offset` with the index of each of `rows` that is not null. `rows` is ascending and not empty.
    #[inline(always)]
    fn visit_valid_offsets(self, rows: &[usize], on_offset: impl FnMut(usize)) {
        if rows[rows.len() - 1] - rows[0] == rows.len() - 1 {
            BitIndexIterator::new(self.buffer.validity(), self.buffer.offset() + rows[0], rows.len())
                .for_each(on_offset);
        } else {
            (0..rows.len()).filter(|&offset| self.buffer.is_valid(rows[offset])).for_each(on_offset);
        }
    }
}
