//! Text with one record on each line.

use std::sync::atomic::Ordering::Relaxed;

use bagdiff::{
    Batch, BatchCallback, RecordReader, RecordSource, RecordSpan, Resources, Result, SizeEstimate, SplitText,
    unicode,
};

use crate::storage::FileSet;
use crate::table::{format_blank_note, iter_selected_rows};
use crate::text::simd::{Offsets, find_line_ends, skip_line_terminator};
use crate::text::{
    Block, BlockBoundary, BlockBuffer, BlockIndex, ParseError, RecordFraming, find_line_boundary,
};
use crate::{
    Column, HeaderMode, LogicalType, PaddedBytes, ReadOptions, Table, TableReader, TableSchema, TypeSystem,
    Value, ValueBatch, ValueBatchCallback,
};

#[derive(Clone, Copy)]
struct LineFraming {
    raw_terminator: Option<u8>,
    keep_blank: bool,
}

impl RecordFraming for LineFraming {
    type Header = ();
    const LONG_RECORD_HINT: &'static str = "check that the file is a list of lines";

    fn parse_header(&self, _: &[u8], _: bool, _: Option<&()>) -> Result<Option<((), usize)>, ParseError> {
        Ok(Some(((), 0)))
    }

    fn find_boundary(&self, (): &(), text: &[u8], is_last: bool) -> Result<BlockBoundary, ParseError> {
        Ok(find_line_boundary(text, self.raw_terminator, is_last))
    }
}

pub(crate) struct LineTable {
    blocks: BlockIndex<LineFraming>,
    schema: TableSchema,
}

impl LineTable {
    pub fn open(files: &FileSet, options: &ReadOptions, resources: &Resources) -> Result<Self> {
        let raw_terminator = options.raw_terminator;
        let framing =
            LineFraming { raw_terminator, keep_blank: options.keep_blank || raw_terminator.is_some() };
        let column = Column::new("1", LogicalType::Text, TypeSystem::Untyped);
        let mut schema = TableSchema::new(&files.name, HeaderMode::List, vec![column])?;
        schema.files = files.list_file_names();
        Ok(Self { blocks: BlockIndex::open(files, framing, options, resources)?, schema })
    }

    fn create_reader(&self) -> Box<LineReader<'_>> {
        let splitter =
            LineSplitter { framing: self.blocks.framing, line_ends: Offsets::default(), spans: Vec::new() };
        Box::new(LineReader { blocks: &self.blocks, buffer: BlockBuffer::default(), splitter })
    }
}

impl Table for LineTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.blocks.size_estimate
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        self.create_reader()
    }

    fn as_record_source(&self) -> Option<&dyn RecordSource> {
        Some(self)
    }

    fn describe_line_syntax(&self) -> Option<String> {
        Some(self.blocks.describe_options())
    }

    fn list_notes(&self) -> Vec<String> {
        format_blank_note(self.blocks.count_blank_records(), "line").into_iter().collect()
    }
}

impl RecordSource for LineTable {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.blocks.size_estimate
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        self.create_reader()
    }

    fn describe_line_syntax(&self) -> Option<String> {
        Table::describe_line_syntax(self)
    }
}

struct LineReader<'a> {
    blocks: &'a BlockIndex<LineFraming>,
    buffer: BlockBuffer<()>,
    splitter: LineSplitter,
}

struct LineSplitter {
    framing: LineFraming,
    line_ends: Offsets,
    spans: Vec<RecordSpan>,
}

impl LineSplitter {
    /// Passes the lines of `bytes`, or only `rows`, to `callback`. A full read stores the block's `blank_count`.
    fn split_lines(
        &mut self,
        block: &Block<()>,
        bytes: &[u8],
        rows: Option<&[u32]>,
        callback: BatchCallback<'_>,
    ) -> Result<()> {
        let Self { framing, line_ends, spans } = self;
        find_line_ends(bytes, framing.raw_terminator, line_ends);
        let line_ends = &line_ends[..];
        let may_have_crlf = framing.raw_terminator.is_none() && memchr::memchr(b'\r', bytes).is_some();
        let skip_terminator =
            |end: u32| if may_have_crlf { skip_line_terminator(bytes, end as usize) as u32 } else { end + 1 };
        if rows.is_some() {
            spans.clear();
            spans.extend(iter_selected_rows(rows, line_ends.len())?.map(|row_index| {
                let start =
                    row_index.checked_sub(1).map_or(0, |previous| skip_terminator(line_ends[previous]));
                RecordSpan { start, end: line_ends[row_index], key_len: 0, row_index: row_index as u32 }
            }));
            spans.retain(|span| framing.keep_blank || !is_blank(bytes, span));
            return spans.chunks(Batch::MAX_RECORDS).try_for_each(|spans| callback(Batch { bytes, spans }));
        }
        let (mut start, mut row_index, mut blank_count) = (0, 0, 0);
        for batch_ends in line_ends.chunks(Batch::MAX_RECORDS) {
            let mut min_first_byte = u8::MAX;
            spans.resize(batch_ends.len(), RecordSpan::default());
            for (span, &end) in spans.iter_mut().zip(batch_ends) {
                *span = RecordSpan { start, end, key_len: 0, row_index };
                min_first_byte = min_first_byte.min(bytes[start as usize]);
                (start, row_index) = (skip_terminator(end), row_index + 1);
            }
            // A blank line starts with a space, a tab or its terminator.
            if min_first_byte <= b' ' && !framing.keep_blank {
                spans.retain(|span| !is_blank(bytes, span));
                blank_count += batch_ends.len() - spans.len();
            }
            callback(Batch { bytes, spans })?;
        }
        block.blank_count.store(blank_count as u32, Relaxed);
        Ok(())
    }
}

fn is_blank(bytes: &[u8], span: &RecordSpan) -> bool {
    PaddedBytes::new(&bytes[span.range()]).is_blank()
}

impl RecordReader for LineReader<'_> {
    fn load_text(&mut self, split_index: usize, counterpart: Option<&[u8]>) -> Result<Option<SplitText<'_>>> {
        TableReader::load_text(self, split_index, counterpart)
    }

    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        callback: BatchCallback<'_>,
    ) -> Result<bool> {
        let Some((block, bytes)) = self.blocks.load_rows(split_index, rows, &mut self.buffer)? else {
            return Ok(false);
        };
        // Normalization preserves line terminators, and therefore row indices.
        let normalized = (!block.is_nfc(bytes)).then(|| unicode::normalize_nfc_utf8(bytes));
        self.splitter.split_lines(block, normalized.as_deref().unwrap_or(bytes), rows, callback)?;
        Ok(true)
    }
}

impl TableReader for LineReader<'_> {
    fn load_text(&mut self, split_index: usize, counterpart: Option<&[u8]>) -> Result<Option<SplitText<'_>>> {
        self.blocks.load_text(split_index, counterpart, &mut self.buffer)
    }

    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        callback: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let Some((block, bytes)) = self.blocks.load_rows(split_index, rows, &mut self.buffer)? else {
            return Ok(false);
        };
        let mut batch = ValueBatch::new(block.file_index, 1, block.is_nfc(bytes));
        let is_raw = self.splitter.framing.raw_terminator.is_some();
        let first_line = if is_raw { block.first_record } else { block.first_line };
        self.splitter.split_lines(block, bytes, rows, &mut |Batch { spans, .. }| {
            batch.values.extend(spans.iter().map(|span| {
                let line = PaddedBytes::from_range(bytes, span.start as usize, span.end as usize);
                if is_raw { Value::Bytes(line) } else { Value::Text(line) }
            }));
            batch
                .locations
                .extend(spans.iter().map(|span| (span.row_index, first_line + u64::from(span.row_index))));
            batch.flush(callback)
        })?;
        Ok(true)
    }
}
