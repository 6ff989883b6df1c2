//! Adapts a table to the engine: its rows, filtered and encoded.

use std::collections::BTreeMap;
use std::sync::Mutex;

use bagdiff::{BatchCallback, RecordReader, RecordSource, Result, SizeEstimate, SplitText, lock};
use bagdiff_read::{RowBatch, ScanRequest, Table, TableReader};

use super::delimited::ESCAPED_DELIMITER;
use super::reference::encode_rows_reference;
use super::row::RowEncoder;
use super::sparse::SparseEncoder;
use super::{EncodingSpec, FastPaths};

/// The records of the rows of a table that its filter accepts.
pub struct EncodedSource<'a> {
    spec: &'a EncodingSpec,
    table: &'a dyn Table,
    /// How many rows the filter rejected, by split index. A split may be read more than once.
    rejected_counts: Mutex<BTreeMap<usize, u64>>,
}

impl<'a> EncodedSource<'a> {
    /// Returns the records of `table`, which must have the schema of `side`.
    pub fn new(plan: &'a crate::Plan, side: bagdiff::Side, table: &'a dyn Table) -> Self {
        plan.encode_table(side, table)
    }

    pub(crate) fn from_spec(spec: &'a EncodingSpec, table: &'a dyn Table) -> Self {
        Self { spec, table, rejected_counts: Mutex::default() }
    }

    /// Returns how many rows the filter has rejected.
    pub fn count_rejected_rows(&self) -> u64 {
        lock(&self.rejected_counts).values().sum()
    }
}

impl RecordSource for EncodedSource<'_> {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        let has_filter = !self.spec.filter.is_empty();
        self.table
            .estimate_size()
            .map(|size| SizeEstimate { is_approximate: size.is_approximate || has_filter, ..size })
    }

    /// Other encoders and filters gather evidence or counts from every row of both sides.
    fn describe_line_syntax(&self) -> Option<String> {
        let EncodingSpec { columns, key_count, filter, .. } = self.spec;
        let is_plain = filter.is_empty() && columns.iter().all(|column| column.encoder.copies_text());
        let table_syntax = self.table.describe_line_syntax().filter(|_| is_plain)?;
        let indices: Vec<_> = columns.iter().map(|column| column.index).collect();
        Some(format!("{table_syntax} {indices:?} {key_count}"))
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        Box::new(EncodedReader {
            source: self,
            reader: self.table.open_reader(),
            encoder: RowEncoder::new(self.spec),
            sparse_encoder: SparseEncoder::default(),
        })
    }
}

struct EncodedReader<'a> {
    source: &'a EncodedSource<'a>,
    reader: Box<dyn TableReader + 'a>,
    encoder: RowEncoder<'a>,
    sparse_encoder: SparseEncoder,
}

impl RecordReader for EncodedReader<'_> {
    fn load_text(&mut self, split_index: usize, counterpart: Option<&[u8]>) -> Result<Option<SplitText<'_>>> {
        self.reader.load_text(split_index, counterpart)
    }

    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: BatchCallback<'_>,
    ) -> Result<bool> {
        let (spec, encoder) = (self.source.spec, &mut self.encoder);
        let is_enabled = |path| spec.fast_paths.contains(FastPaths::CELLS | path);
        let raw_delimiter = spec.delimited.as_ref().filter(|_| is_enabled(FastPaths::UNQUOTED_CSV));
        let request = ScanRequest {
            split_index,
            rows,
            projection: spec.projection.as_deref(),
            raw_delimiter: raw_delimiter.map(|encoding| encoding.delimiter),
            // A filter reads single fields, and needs their delimiters.
            escaped_delimiter: spec.filter.is_empty().then_some(ESCAPED_DELIMITER),
        };
        encoder.reset();
        let exists = if let Some(encoding) = &spec.sparse {
            self.reader.read(split_index, rows, &mut |batch| {
                let rejected_count = self.sparse_encoder.encode_rows(spec, encoding, batch, on_batch);
                rejected_count.map(|count| encoder.rejected_count += count)
            })
        } else if is_enabled(FastPaths::INDEXED_CSV | FastPaths::ARROW_COLUMNS) {
            self.reader.scan(request, &mut |batch| match batch {
                RowBatch::UnquotedCsv(batch) => encoder.encode_unquoted_csv(batch, on_batch),
                RowBatch::IndexedCsv(batch) => encoder.encode_indexed_csv(batch, on_batch),
                RowBatch::Arrow(batch) => encoder.encode_arrow(batch, on_batch),
                RowBatch::Values(batch) => encoder.encode_values(batch, on_batch),
            })
        } else if is_enabled(FastPaths::CELLS) {
            self.reader.read(split_index, rows, &mut |batch| encoder.encode_values(batch, on_batch))
        } else {
            self.reader.read(split_index, rows, &mut |batch| {
                encode_rows_reference(spec, batch, on_batch).map(|count| encoder.rejected_count += count)
            })
        }?;
        encoder.flush(on_batch)?;
        if rows.is_none() && encoder.rejected_count > 0 {
            lock(&self.source.rejected_counts).insert(split_index, encoder.rejected_count);
        }
        Ok(exists)
    }
}
