//! The definition of a row's record, which every fast path must reproduce byte for byte.

use bagdiff::{Batch, BatchCallback, Error, RecordSpan, Result};
use bagdiff_read::ValueBatch;

use super::cell::{ColumnEncoder, Scratch};
use super::delimited::ESCAPED_DELIMITER;
use super::{EncodingSpec, is_non_empty_key};

/// Passes `on_batch` the record of each row of `batch` that the filter accepts. Returns how many it rejected.
pub(super) fn encode_rows_reference(
    spec: &EncodingSpec,
    batch: &ValueBatch<'_>,
    on_batch: BatchCallback<'_>,
) -> Result<u64> {
    let (mut scratch, mut rejected_count) = (Scratch::default(), 0);
    for row in batch.iter() {
        if !spec.accepts(|index| row.values[index], false, &mut scratch) {
            rejected_count += 1;
            continue;
        }
        let (mut bytes, mut key_len, mut has_key) = (Vec::new(), 0, false);
        for (position, column) in spec.compared().iter().enumerate() {
            let value = &row.values[column.index];
            let cell = scratch.encode_reference(&column.encoder, value, false);
            if let Some(delimited) = &spec.delimited {
                let escape = |&byte: &u8| if byte == delimited.delimiter { ESCAPED_DELIMITER } else { byte };
                bytes.extend((position > 0).then_some(delimited.delimiter));
                bytes.extend(cell[ColumnEncoder::text_header_len(cell)..].iter().map(escape));
            } else {
                bytes.extend_from_slice(cell);
            }
            if position < spec.key_count {
                has_key |= is_non_empty_key(cell, value);
                key_len = if has_key { bytes.len() as u32 } else { 0 };
            }
        }
        if bytes.len() > Batch::MAX_BYTES {
            return Err(Error::record_too_long(&spec.input_name, Some(row.line)));
        }
        let span = RecordSpan { start: 0, end: bytes.len() as u32, key_len, row_index: row.index };
        on_batch(Batch { bytes: &bytes, spans: &[span] })?;
    }
    Ok(rejected_count)
}
