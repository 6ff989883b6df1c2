//! CSV and TSV.

mod decode;
mod dialect;
mod field;
mod footer;
mod plain;
mod quoting;
mod runs;
mod scan;
mod sniff;
mod unquoted_text;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use bagdiff::{RecordSpan, Resources, Result, SizeEstimate, SplitText};
use bumpalo::Bump;

use crate::formats::header::format_skip_note;
use crate::storage::FileSet;
use crate::table::{format_blank_note, iter_selected_rows};
use crate::text::{Block, BlockBuffer, BlockIndex};
use crate::{
    Format, ReadOptions, RowBatch, RowBatchCallback, ScanRequest, Table, TableReader, TableSchema,
    ValueBatchCallback,
};
use decode::{BlockDecoder, NullEncoding};
use dialect::{CsvDialect, CsvFraming};
use plain::PlainScanner;
use quoting::{QuotingEvidence, find_quoting_evidence, make_ambiguous_quote_error};
use scan::{IndexDetail, StructuralIndex, iter_field_ranges};

/// Flags for the two spellings of an empty field.
#[derive(Default)]
struct EmptySpellings {
    has_unquoted: AtomicBool,
    has_quoted: AtomicBool,
}

impl EmptySpellings {
    fn add(&self, has_unquoted: bool, has_quoted: bool) {
        for (flag, is_present) in [(&self.has_unquoted, has_unquoted), (&self.has_quoted, has_quoted)] {
            if is_present && !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
        }
    }

    fn has_both(&self) -> bool {
        self.has_unquoted.load(Relaxed) && self.has_quoted.load(Relaxed)
    }
}

pub(crate) struct CsvTable {
    blocks: BlockIndex<CsvFraming>,
    schema: TableSchema,
    null_encoding: Option<NullEncoding>,
    /// The spellings in any column of the blocks that have been read.
    empty_spellings: EmptySpellings,
    /// The number of blocks up to the last that has been read.
    block_count: AtomicUsize,
    /// A quoted line break is known not to be two literal quotes.
    is_quoting_confirmed: AtomicBool,
}

impl CsvTable {
    pub fn open(
        files: &FileSet,
        format: Format,
        options: &ReadOptions,
        resources: &Resources,
    ) -> Result<Self> {
        let default_delimiter = if format == Format::Tsv { b'\t' } else { b',' };
        let mut framing = CsvFraming { default_delimiter, options: options.clone() };
        if files.files.len() > 1 {
            // The schema has the metadata rows of one file, so those of the others could not be compared.
            framing.options.header_evidence = Default::default();
        }
        let blocks = BlockIndex::open(files, framing, options, resources)?;
        let dialect = blocks.first_header.get();
        let header = dialect.map(|dialect| dialect.header.clone()).unwrap_or_default();
        let mut schema = TableSchema::new(&files.name, header.header_mode(), header.to_columns())?;
        (schema.files, schema.metadata_rows) = (files.list_file_names(), header.metadata_rows);
        if let Some(dialect) = dialect {
            schema.line_terminator = dialect.line_terminator;
            schema.delimiter = dialect.has_few_irregular_rows.then_some(dialect.punctuation.delimiter);
        }
        let column_count = schema.columns.len();
        let mut table = Self {
            blocks,
            schema,
            null_encoding: None,
            empty_spellings: EmptySpellings::default(),
            block_count: 0.into(),
            // Every line fits a header of one column, so that is no evidence against quoting.
            is_quoting_confirmed: (options.quote.is_some() || options.escape.is_some() || column_count < 2)
                .into(),
        };
        if let Some(marker) = &options.null {
            table.enable_nulls(marker, 0..column_count);
        }
        Ok(table)
    }

    /// Reads the unquoted field `marker` as null in `columns`.
    fn enable_nulls(&mut self, marker: &str, columns: impl IntoIterator<Item = usize>) {
        for column in columns {
            self.schema.columns[column].distinguishes_null = true;
        }
        let is_nullable = self.schema.columns.iter().map(|column| column.distinguishes_null).collect();
        self.null_encoding = Some(NullEncoding { marker: marker.into(), is_nullable });
        // A row of delimited text cannot represent null.
        self.schema.delimiter = None;
    }

    /// Fails if `block` has a multi-line row whose lines all fit the header, and no block proves quoting.
    fn check_multiline_rows(&self, block: &Block<CsvDialect>, text: &[u8]) -> Result<()> {
        let mut index = StructuralIndex::default();
        let mut find_evidence = |dialect: &CsvDialect, text: &[u8]| {
            if dialect.has_quoted_header {
                return QuotingEvidence::Confirmed;
            }
            index.build(text, dialect.punctuation, IndexDetail::FieldEnds);
            find_quoting_evidence(text, &index, dialect)
        };
        if let QuotingEvidence::Ambiguous(offset) = find_evidence(&block.header, text) {
            let mut buffer = BlockBuffer::default();
            for block_index in 0.. {
                let Some((other_block, other_text)) = self.blocks.load_block(block_index, &mut buffer)?
                else {
                    return Err(self.blocks.make_error(block, text, make_ambiguous_quote_error(offset)));
                };
                if let QuotingEvidence::Confirmed = find_evidence(&other_block.header, other_text) {
                    break;
                }
            }
        }
        self.is_quoting_confirmed.store(true, Relaxed);
        Ok(())
    }

    /// Scans all blocks for the spellings of an empty field in each column.
    fn find_empty_spellings(&self, resources: &Resources) -> Result<Vec<EmptySpellings>> {
        let spellings: Vec<_> = self.schema.columns.iter().map(|_| EmptySpellings::default()).collect();
        let create_buffers = || (BlockBuffer::default(), StructuralIndex::default());
        resources.progress.begin_stage("inferring null columns", self.block_count.load(Relaxed) as _);
        resources.run_tasks(
            self.block_count.load(Relaxed),
            create_buffers,
            |(buffer, index), block_index| {
                let Some((block, text)) = self.blocks.load_block(block_index, buffer)? else { return Ok(()) };
                let CsvDialect { punctuation, ref field_columns, .. } = *block.header;
                index.build(text, punctuation, IndexDetail::FieldEnds);
                // One field in a wider table can be a blank line.
                for (row, field_ends) in
                    index.iter_rows(text).filter(|(_, ends)| ends.len() > 1 || spellings.len() == 1)
                {
                    for (field, column) in iter_field_ranges(row.start, 0, field_ends).zip(field_columns) {
                        if let Some(column) = *column {
                            spellings[column].add(field.is_empty(), text[field] == [punctuation.quote; 2]);
                        }
                    }
                }
                Ok(())
            },
        )?;
        Ok(spellings)
    }
}

impl Table for CsvTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.blocks.size_estimate
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        let (buffer, block_structure, unquoted_structure, row_structure, plain_scanner, spans, arena) =
            Default::default();
        Box::new(CsvReader {
            table: self,
            buffer,
            block_structure,
            unquoted_structure,
            row_structure,
            plain_scanner,
            spans,
            arena,
        })
    }

    fn describe_line_syntax(&self) -> Option<String> {
        // With a footer, the position of a line determines whether it is a row.
        let dialect =
            self.blocks.first_header.get().filter(|_| self.blocks.framing.options.skip_footer == 0)?;
        let CsvDialect { punctuation, field_columns, .. } = &**dialect;
        let has_nulls: Vec<_> = self.schema.columns.iter().map(|column| column.distinguishes_null).collect();
        Some(format!("{} {punctuation:?} {field_columns:?} {has_nulls:?}", self.blocks.describe_options()))
    }

    fn list_notes(&self) -> Vec<String> {
        let title_note = self.blocks.first_header.get().and_then(|dialect| dialect.header.format_note());
        let footer_note = format_skip_note(self.blocks.framing.options.skip_footer, "footer");
        [title_note, footer_note, format_blank_note(self.blocks.count_blank_records(), "row")]
            .into_iter()
            .flatten()
            .collect()
    }

    fn infer_null_columns(&mut self, columns: &[usize], resources: &Resources) -> Result<bool> {
        let mut columns = columns.to_vec();
        columns.retain(|&column| !self.schema.columns[column].distinguishes_null);
        if columns.is_empty() || !self.empty_spellings.has_both() {
            return Ok(false);
        }
        let spellings = self.find_empty_spellings(resources)?;
        columns.retain(|&column| spellings[column].has_both());
        if columns.is_empty() {
            return Ok(false);
        }
        self.enable_nulls("", columns);
        Ok(true)
    }
}

struct CsvReader<'a> {
    table: &'a CsvTable,
    buffer: BlockBuffer<CsvDialect>,
    block_structure: StructuralIndex,
    /// The structure of the block without its quotes.
    unquoted_structure: StructuralIndex,
    /// The field ends of one row, when `block_structure` has none.
    row_structure: StructuralIndex,
    plain_scanner: PlainScanner,
    spans: Vec<RecordSpan>,
    /// Stores the fields that had escaped quotes.
    arena: Bump,
}

impl TableReader for CsvReader<'_> {
    fn load_text(&mut self, split_index: usize, counterpart: Option<&[u8]>) -> Result<Option<SplitText<'_>>> {
        self.table.blocks.load_text(split_index, counterpart, &mut self.buffer)
    }

    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        callback: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let request = ScanRequest { split_index, rows, ..ScanRequest::default() };
        self.scan_block(request, false, &mut |batch| match batch {
            RowBatch::Values(values) => callback(values),
            _ => unreachable!("a raw batch was not requested"),
        })
    }

    fn scan(&mut self, request: ScanRequest<'_>, callback: RowBatchCallback<'_>) -> Result<bool> {
        self.scan_block(request, request.rows.is_none(), callback)
    }
}

impl CsvReader<'_> {
    /// Chooses the fastest path for the requested block, and decodes it. Returns false if there is no such block.
    fn scan_block(
        &mut self,
        request: ScanRequest<'_>,
        accepts_indexed: bool,
        callback: RowBatchCallback<'_>,
    ) -> Result<bool> {
        let Self {
            table,
            buffer,
            block_structure: index,
            unquoted_structure,
            row_structure,
            plain_scanner,
            spans,
            arena,
        } = self;
        let Some((block, text)) = table.blocks.load_rows(request.split_index, request.rows, buffer)? else {
            return Ok(false);
        };
        let (dialect, column_count, null_encoding) =
            (&*block.header, table.schema.columns.len(), table.null_encoding.as_ref());
        let is_in_column_order = dialect.is_in_column_order && column_count > 0;
        let accepts_unquoted = is_in_column_order
            && null_encoding.is_none()
            && request.raw_delimiter == Some(dialect.punctuation.delimiter)
            && block.is_nfc(text);
        table.block_count.fetch_max(request.split_index + 1, Relaxed);
        if accepts_unquoted
            && block.is_plain
            && request.rows.is_none()
            && let Some(batch) = plain_scanner.scan_rows(text, dialect.punctuation, column_count)
        {
            // Assuming an empty field can only cause an unnecessary `find_empty_spellings`.
            table.empty_spellings.add(true, false);
            return callback(RowBatch::UnquotedCsv(&batch)).map(|()| true);
        }
        let mut detail = if accepts_unquoted && runs::has_few_quotes(text, dialect.punctuation) {
            IndexDetail::DelimiterRanks
        } else if request.rows.is_some_and(|rows| rows.len() * column_count.max(8) * 24 < text.len()) {
            // For a sparse selection, it is faster to find the fields of only the selected rows.
            IndexDetail::RowsOnly
        } else if accepts_unquoted && let Some(replacement) = request.escaped_delimiter {
            IndexDetail::UnquotedText(replacement)
        } else {
            IndexDetail::FieldEnds
        };
        index.build(text, dialect.punctuation, detail);
        if let IndexDetail::UnquotedText(_) = detail {
            unquoted_structure.build_unquoted(index.unquoted.as_bytes(), dialect.punctuation.delimiter);
            // A row of only `""` can vanish, at the end of the text or between a CR and an LF.
            if unquoted_structure.row_ends.len() != index.row_ends.len() {
                detail = IndexDetail::RowsOnly;
            }
        }
        table.empty_spellings.add(index.has_unquoted_empty, index.may_have_quoted_empty);
        if !index.quoted_line_breaks.is_empty() && !table.is_quoting_confirmed.load(Relaxed) {
            table.check_multiline_rows(block, text)?;
        }

        arena.reset();
        let mut decoder = BlockDecoder::new(
            &table.blocks,
            request.split_index,
            (block, text),
            index,
            column_count,
            null_encoding,
            arena,
        );
        let row_indices = iter_selected_rows(request.rows, index.row_ends.len())?;
        match detail {
            IndexDetail::DelimiterRanks => {
                decoder.emit_unquoted_rows(text, index, row_indices, row_structure, spans, callback)?
            }
            IndexDetail::UnquotedText(_) => {
                let text = index.unquoted.as_bytes();
                decoder.emit_unquoted_rows(
                    text,
                    unquoted_structure,
                    row_indices,
                    row_structure,
                    spans,
                    callback,
                )?
            }
            IndexDetail::RowsOnly => decoder.emit_sparse_rows(row_indices, row_structure, callback)?,
            IndexDetail::FieldEnds if accepts_indexed && is_in_column_order && !decoder.may_have_nulls => {
                decoder.emit_indexed_rows(callback)?
            }
            IndexDetail::FieldEnds => decoder.emit_value_rows(row_indices, callback)?,
        }
        if request.rows.is_none() {
            block.blank_count.store(decoder.blank_count, Relaxed);
        }
        decoder.flush_values(callback).map(|()| true)
    }
}
