//! Arrow IPC, in the file format (Feather version 2) and the stream format. A record batch is decoded whole.

mod messages;
mod reader;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bagdiff::{Error, MemoryShare, Resources, Result, RowId, SizeEstimate};

use super::arrow::{DecodingReader, FileColumns, IndexColumns, NO_COLUMN, PandasIndex, RangeIndex};
use crate::storage::{FileSet, InputFile, RangeReader};
use crate::{HeaderMode, Table, TableReader, TableSchema, catch_decoder_panic};
use messages::{make_data_error, visit_messages};
use reader::IpcReader;

/// Consecutive record batches share a split up to this many rows.
const MAX_MERGED_ROWS: u64 = 32 << 10;
/// The assumed size of a compressed message after decoding, with the message, relative to the message.
const COMPRESSION_RATIO: u64 = 8;

/// The schema that consecutive files share.
struct Layout {
    schema: SchemaRef,
    index: IndexColumns,
    columns: FileColumns,
}

struct IpcFile {
    layout_index: usize,
    range_index: Option<RangeIndex>,
    dictionary_offsets: Vec<u64>,
    /// The temporary copy of a pipe. Other files are reopened for each split, to bound the open descriptors.
    spooled_copy: Option<RangeReader>,
}

/// Consecutive record batches that have the same dictionaries, or a row range of one large record batch.
struct Split {
    file_index: usize,
    batch_offsets: Vec<u64>,
    /// The number of the file's dictionary messages that precede it.
    dictionary_count: usize,
    /// The 0-based position in the file of its first row.
    first_row: u64,
    row_count: usize,
    /// The number of rows of its record batch that precede it.
    row_offset: usize,
}

pub(crate) struct IpcTable {
    schema: TableSchema,
    input: FileSet,
    resources: Resources,
    files: Vec<IpcFile>,
    layouts: Vec<Layout>,
    splits: Vec<Split>,
    reader_memory: u64,
    notes: BTreeSet<String>,
}

/// Distinguishes malformed and unsupported contents from a failure of the storage.
fn convert_io_error(file: &InputFile, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => Error::input(
            &file.name,
            format!("cannot read it as Arrow IPC ({error}); check that it is not truncated or corrupt"),
        ),
        io::ErrorKind::Unsupported => Error::input(&file.name, error),
        io::ErrorKind::QuotaExceeded => {
            Error::input(&file.name, error).with_hint("increase `memory`, or write smaller record batches")
        }
        _ => file.make_read_error(error),
    }
}

/// Fails if a message of `byte_count` bytes exceeds the memory for decoders.
fn check_message_size(byte_count: u64, resources: &Resources) -> io::Result<()> {
    let max_bytes = resources.get_budget(MemoryShare::Decoders) as u64;
    if byte_count <= max_bytes {
        return Ok(());
    }
    let message = format!(
        "a record batch needs {} MiB, but the limit is {} MiB",
        byte_count.div_ceil(1 << 20),
        max_bytes >> 20
    );
    Err(io::Error::new(io::ErrorKind::QuotaExceeded, message))
}

impl IpcTable {
    /// Reads every message header. Fails if one is malformed, or if a type cannot be compared.
    pub fn open(input: &FileSet, resources: &Resources) -> Result<Self> {
        let (files, layouts, splits, notes) = Default::default();
        let (schema, mut columns) =
            (TableSchema::new(&input.name, HeaderMode::Named, Vec::new())?, Vec::new());
        let (input, resources) = (input.clone(), resources.clone());
        let mut table = Self { schema, input, resources, files, layouts, splits, reader_memory: 0, notes };
        for file in table.input.files.clone().iter() {
            table.resources.progress.check_cancelled()?;
            let (reader, mut dictionary_offsets) = (file.open_ranges(&table.resources)?, Vec::new());
            let (schema, row_count) = catch_decoder_panic(&file.name, || {
                table
                    .add_splits(&reader, &mut dictionary_offsets)
                    .map_err(|error| convert_io_error(file, error))
            })?;
            let pandas_index = PandasIndex::parse(&schema).map_err(|error| convert_io_error(file, error))?;
            let (index, range_index) =
                PandasIndex::resolve(pandas_index.as_ref(), row_count, &mut table.notes);
            if table
                .layouts
                .last()
                .is_none_or(|last| last.schema.fields() != schema.fields() || last.index != index)
            {
                let columns = FileColumns::merge(&file.name, schema.fields(), &index, &mut columns)?;
                table.layouts.push(Layout { schema, index, columns });
            }
            let (layout_index, spooled_copy) =
                (table.layouts.len() - 1, (!file.is_rereadable()).then_some(reader));
            table.files.push(IpcFile { layout_index, range_index, dictionary_offsets, spooled_copy });
        }
        if columns.is_empty() && !table.splits.is_empty() {
            return Err(Error::input(&table.input.name, NO_COLUMN));
        }
        let schema = TableSchema::new(&table.input.name, HeaderMode::Named, columns)?;
        table.schema = TableSchema { files: table.input.list_file_names(), ..schema };
        Ok(table)
    }

    /// Adds the splits of the next file. Returns its schema and its number of rows.
    fn add_splits(
        &mut self,
        file: &RangeReader,
        dictionary_offsets: &mut Vec<u64>,
    ) -> io::Result<(SchemaRef, u64)> {
        let (file_index, mut first_row) = (self.files.len(), 0);
        let schema = visit_messages(file, |offset, message, body_len| {
            check_message_size(body_len, &self.resources)?;
            if message.header_as_dictionary_batch().is_some() {
                dictionary_offsets.push(offset);
                return Ok(());
            }
            let batch = message
                .header_as_record_batch()
                .ok_or_else(|| make_data_error("a message is not a record batch"))?;
            let row_count = u32::try_from(batch.length())
                .map_err(|_| make_data_error(format!("a record batch declares {} rows", batch.length())))?
                as usize;
            self.reader_memory =
                self.reader_memory.max(body_len * batch.compression().map_or(1, |_| COMPRESSION_RATIO));
            let dictionary_count = dictionary_offsets.len();
            match self.splits.last_mut() {
                _ if row_count == 0 => {}
                Some(last)
                    if (last.file_index, last.dictionary_count, last.row_offset)
                        == (file_index, dictionary_count, 0)
                        && (last.row_count + row_count) as u64 <= MAX_MERGED_ROWS =>
                {
                    last.batch_offsets.push(offset);
                    last.row_count += row_count;
                }
                _ => self.splits.extend((0..row_count).step_by(RowId::MAX_SPLIT_ROWS).map(|row_offset| {
                    Split {
                        file_index,
                        batch_offsets: vec![offset],
                        dictionary_count,
                        first_row: first_row + row_offset as u64,
                        row_count: (row_count - row_offset).min(RowId::MAX_SPLIT_ROWS),
                        row_offset,
                    }
                })),
            }
            first_row += row_count as u64;
            Ok(())
        })?;
        Ok((Arc::new(schema), first_row))
    }
}

impl Table for IpcTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact(
            self.splits.iter().map(|split| split.row_count as u64).sum(),
            self.splits.len(),
        ))
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(DecodingReader(IpcReader::new(self)))
    }

    fn estimate_reader_memory(&self) -> usize {
        self.reader_memory as usize
    }

    fn list_notes(&self) -> Vec<String> {
        self.notes.iter().cloned().collect()
    }
}
