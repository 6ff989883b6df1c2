//! Encodes unquoted CSV rows, whose fields are already in the [`DelimitedEncoding`].

use bagdiff::{Batch, BatchCallback, RecordSpan, Result};
use bagdiff_read::{PaddedBytes, UnquotedCsvBatch, Value};
use fearless_simd::{Level, dispatch};

use super::{RecordBounds, RowEncoder, reserve_cell};
use crate::encoding::FastPaths;
use crate::encoding::delimited::DelimitedEncoding;

impl RowEncoder<'_> {
    /// A reader offers such a batch only for the delimiter of the spec's delimited encoding.
    pub fn encode_unquoted_csv(
        &mut self,
        batch: &UnquotedCsvBatch<'_>,
        on_batch: BatchCallback<'_>,
    ) -> Result<()> {
        let delimited = self.delimited.expect("a raw delimiter was requested");
        if delimited.is_identity && self.spec.fast_paths.contains(FastPaths::UNQUOTED_CSV_IN_PLACE) {
            return self.forward_rows(delimited, batch, on_batch);
        }
        dispatch!(Level::new(), _ => {
            for (span, get_fields) in batch.iter() {
                if !self.apply_filter(|index| Value::Text(get_fields(index..index + 1)), true) {
                    continue;
                }
                let (mut end, mut has_key) = (self.record_start(), false);
                for column in self.key_columns {
                    let field = get_fields(column.index..column.index + 1);
                    end = self.copy_fields(delimited.delimiter, field, end);
                    has_key |= delimited.has_non_blank_field(field);
                }
                let key_end = end;
                for run in &delimited.runs {
                    end = self.copy_fields(delimited.delimiter, get_fields(run.clone()), end);
                }
                self.finish_record(RecordBounds { end, key_end, has_key }, span.row_index, on_batch)?;
            }
            Ok(())
        })
    }

    /// Passes on the rows as they are in the reader's buffer.
    fn forward_rows(
        &mut self,
        delimited: &DelimitedEncoding,
        batch: &UnquotedCsvBatch<'_>,
        on_batch: BatchCallback<'_>,
    ) -> Result<()> {
        self.flush(on_batch)?;
        let key_count = self.key_columns.len();
        let mut forward = |spans: &[RecordSpan]| {
            spans
                .chunks(Batch::MAX_RECORDS)
                .try_for_each(|spans| on_batch(Batch { bytes: batch.text, spans }))
        };
        if key_count == 0 && self.spec.filter.is_empty() {
            return forward(batch.rows);
        }
        dispatch!(Level::new(), _ => {
            for (span, get_fields) in batch.iter() {
                if self.apply_filter(|index| Value::Text(get_fields(index..index + 1)), true) {
                    let key = (key_count > 0).then(#[inline(always)] || get_fields(0..key_count));
                    let key = key.filter(|&key| delimited.has_non_blank_field(key));
                    self.spans.push(RecordSpan { key_len: key.map_or(0, |key| key.len() as u32), ..span });
                }
            }
        });
        forward(&self.spans)?;
        self.spans.clear();
        Ok(())
    }

    /// Writes `delimiter` and `fields` at `start`, and returns their end.
    #[inline(always)]
    fn copy_fields(&mut self, delimiter: u8, fields: PaddedBytes<'_>, start: usize) -> usize {
        // A copy of one fixed size has no branch on the length.
        const COPY_BYTES: usize = 128;
        let end = start + 1 + fields.len();
        reserve_cell(&mut self.bytes, end);
        self.bytes[start] = delimiter;
        match fields.window::<COPY_BYTES>() {
            Some(window) if fields.len() <= COPY_BYTES => {
                self.bytes[start + 1..][..COPY_BYTES].copy_from_slice(window)
            }
            _ => self.bytes[start + 1..end].copy_from_slice(fields.bytes()),
        }
        end
    }
}
