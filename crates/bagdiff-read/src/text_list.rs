//! An in-memory list of strings, which the engine reads without copying.

use std::ops::Range;

use bagdiff::near::Words;
use bagdiff::{
    Batch, BatchCallback, Error, RecordReader, RecordSource, RecordSpan, Result, SizeEstimate, unicode,
};

use crate::table::iter_selected_rows;
use crate::{
    Column, HeaderMode, LogicalType, PaddedBytes, Table, TableReader, TableSchema, TypeSystem, Value,
    ValueBatch, ValueBatchCallback,
};

const MAX_SPLIT_ROWS: usize = 16 << 10;
/// The offsets in a split must fit in 32 bits after NFC normalization, which can triple the length.
const MAX_SPLIT_BYTES: usize = 1 << 30;

/// A list in which every string is a record, including the empty string.
pub struct TextList {
    schema: TableSchema,
    words: Words,
    /// The row range of each split, and whether its text is in NFC.
    splits: Vec<(Range<usize>, bool)>,
}

impl TextList {
    /// Creates the list of `words`. Fails if one is longer than 1 GiB.
    pub fn new(name: &str, words: Words) -> Result<Self> {
        let ((text, offsets), mut splits, mut first_row) = (words.as_buffers(), Vec::new(), 0);
        while first_row < words.len() {
            let ends = &offsets[first_row + 1..offsets.len().min(first_row + 1 + MAX_SPLIT_ROWS)];
            let rows = first_row
                ..first_row + ends.partition_point(|end| end - offsets[first_row] <= MAX_SPLIT_BYTES);
            if rows.is_empty() {
                return Err(Error::record_too_long(name, Some(first_row as u64 + 1)));
            }
            // Every substring of NFC text is in NFC.
            let is_nfc = unicode::is_nfc(&text.as_bytes()[offsets[first_row]..offsets[rows.end]]);
            first_row = rows.end;
            splits.push((rows, is_nfc));
        }
        let column = Column::new("1", LogicalType::Text, TypeSystem::Typed);
        Ok(Self { schema: TableSchema::new(name, HeaderMode::List, vec![column])?, words, splits })
    }
}

impl Table for TextList {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact(self.words.len() as u64, self.splits.len()))
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(self)
    }

    fn as_record_source(&self) -> Option<&dyn RecordSource> {
        Some(self)
    }
}

impl TableReader for &TextList {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        callback: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let Some((row_range, is_nfc)) = self.splits.get(split_index) else { return Ok(false) };
        let ((text, offsets), mut batch) = (self.words.as_buffers(), ValueBatch::new(0, 1, *is_nfc));
        for row_index in iter_selected_rows(rows, row_range.len())? {
            let word_index = row_range.start + row_index;
            batch.values.push(Value::Text(PaddedBytes::from_range(
                text.as_bytes(),
                offsets[word_index],
                offsets[word_index + 1],
            )));
            batch.end_row(row_index as u32, word_index as u64 + 1, callback)?;
        }
        batch.flush(callback).map(|()| true)
    }
}

impl RecordSource for TextList {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        Table::estimate_size(self)
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        Box::new(ListRecordReader { list: self, spans: Vec::new() })
    }
}

struct ListRecordReader<'a> {
    list: &'a TextList,
    spans: Vec<RecordSpan>,
}

impl RecordReader for ListRecordReader<'_> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        callback: BatchCallback<'_>,
    ) -> Result<bool> {
        let Self { list: TextList { words, splits, .. }, spans } = self;
        let Some((row_range, is_nfc)) = splits.get(split_index) else { return Ok(false) };
        let normalized: Option<Words> = (!is_nfc).then(|| {
            row_range.clone().map(|word_index| unicode::normalize_nfc(&words[word_index])).collect()
        });
        let (text, offsets) = match &normalized {
            Some(words) => words.as_buffers(),
            None => (words.as_buffers().0, &words.as_buffers().1[row_range.start..=row_range.end]),
        };
        let (bytes, mut rows) = (&text.as_bytes()[offsets[0]..], iter_selected_rows(rows, row_range.len())?);
        let get_offset = |row_index: usize| (offsets[row_index] - offsets[0]) as u32;
        loop {
            let batch = rows.by_ref().take(Batch::MAX_RECORDS);
            spans.clear();
            spans.extend(batch.map(|row_index| RecordSpan {
                start: get_offset(row_index),
                end: get_offset(row_index + 1),
                key_len: 0,
                row_index: row_index as u32,
            }));
            if spans.is_empty() {
                return Ok(true);
            }
            callback(Batch { bytes, spans })?;
        }
    }
}
