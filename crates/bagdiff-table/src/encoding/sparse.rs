//! The row encoding for two tables whose values are mostly null: the key and the other cells that are not null,
//! each after a cell with its position. A row then costs as much as its own values, whatever the number of columns.

use bagdiff::compare::GroupRecords;
use bagdiff::{Batch, BatchCallback, Error, PerSide, RecordSpan, Result};
use bagdiff_read::{Value, ValueBatch};

use super::cell::Scratch;
use super::cell::decode::RecordLayout;
use super::{EncodedColumn, EncodingSpec, FastPaths, is_non_empty_key};

/// The compared columns of one side, by their index in the input.
pub(crate) struct SparseEncoding {
    /// For each column of the input, its position if it is compared and is not in the key.
    value_positions: Vec<Option<u16>>,
    /// For each position, the encoding of null, which is one byte.
    null_bytes: Vec<u8>,
}

impl SparseEncoding {
    pub fn new(spec: &EncodingSpec, column_count: usize) -> Self {
        let (mut value_positions, mut scratch) = (vec![None; column_count], Scratch::default());
        for (position, column) in spec.compared().iter().enumerate().skip(spec.key_count) {
            value_positions[column.index] = Some(position as u16);
        }
        let encode_null =
            |column: &EncodedColumn| column.encoder.encode_to_scratch(&Value::Null, true, &mut scratch)[0];
        Self { value_positions, null_bytes: spec.compared().iter().map(encode_null).collect() }
    }
}

/// The buffers of one reader.
#[derive(Default)]
pub(super) struct SparseEncoder {
    positions: Vec<u16>,
    bytes: Vec<u8>,
    scratch: Scratch,
}

impl SparseEncoder {
    /// Passes `on_batch` the record of each row of `batch` that the filter accepts. Returns how many it rejected.
    pub fn encode_rows(
        &mut self,
        spec: &EncodingSpec,
        encoding: &SparseEncoding,
        batch: &ValueBatch<'_>,
        on_batch: BatchCallback<'_>,
    ) -> Result<u64> {
        let (Self { positions, bytes, scratch }, mut rejected_count) = (self, 0);
        for row in batch.iter() {
            if !spec.accepts(|index| row.values[index], batch.is_nfc, scratch) {
                rejected_count += 1;
                continue;
            }
            positions.clear();
            positions.extend(0..spec.key_count as u16);
            match batch.present_columns().filter(|_| spec.fast_paths.contains(FastPaths::CELLS)) {
                Some(columns) => {
                    positions.extend(columns.iter().filter_map(|&index| encoding.value_positions[index]))
                }
                None => positions.extend(spec.key_count as u16..spec.compared_count as u16),
            }
            positions.sort_unstable();
            bytes.clear();
            let (mut key_end, mut has_key) = (0, false);
            for &position in &*positions {
                let (column, is_key) =
                    (&spec.columns[usize::from(position)], usize::from(position) < spec.key_count);
                let value = &row.values[column.index];
                let cell = column.encoder.encode_to_scratch(value, batch.is_nfc, scratch);
                if is_key || cell != [encoding.null_bytes[usize::from(position)]] {
                    // The position is a text cell of two bytes.
                    bytes.push(2);
                    bytes.extend_from_slice(&position.to_be_bytes());
                    bytes.extend_from_slice(cell);
                }
                if is_key {
                    (key_end, has_key) = (bytes.len() as u32, has_key || is_non_empty_key(cell, value));
                }
            }
            if bytes.len() > Batch::MAX_BYTES {
                return Err(Error::record_too_long(&spec.input_name, Some(row.line)));
            }
            let span = RecordSpan {
                start: 0,
                end: bytes.len() as u32,
                key_len: if has_key { key_end } else { 0 },
                row_index: row.index,
            };
            on_batch(Batch { bytes, spans: &[span] })?;
        }
        Ok(rejected_count)
    }
}

/// Converts sparse `records` to tagged records with one cell for each position that any of them has.
pub(crate) fn expand_records(records: GroupRecords<'_>) -> PerSide<Vec<Vec<u8>>> {
    /// A text cell that stands for null. Similarity only needs it to differ from the other values.
    const ABSENT_CELL: &[u8] = &[1, 0xff];
    fn iter_entries(record: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut cells = RecordLayout::Tagged.iter_cells(record);
        std::iter::from_fn(move || cells.next().zip(cells.next()))
    }
    let all_entries = records.iter().copied().flatten().flat_map(|record| iter_entries(record));
    let positions: std::collections::BTreeSet<_> = all_entries.map(|(position, _)| position).collect();
    let expand = |record: &&[u8]| {
        let mut entries = iter_entries(record).peekable();
        let get_cell = |position: &&[u8]| {
            entries.next_if(|entry| entry.0 == *position).map_or(ABSENT_CELL, |entry| entry.1)
        };
        positions.iter().flat_map(get_cell).copied().collect()
    };
    records.map(|records| records.iter().map(expand).collect())
}
