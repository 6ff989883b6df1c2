//! Parquet files. A table keeps a few words for each file and split, and one copy of each distinct schema.

mod calendar;
mod footer;
mod layout;
mod pages;
mod reader;
mod schema;
mod split;
mod thrift;
mod zstd_pages;

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bagdiff::spill::SpillManager;
use bagdiff::{Error, MemoryShare, Resources, Result, SizeEstimate};

use super::arrow::{DecodingReader, PandasIndex, RangeIndex};
use crate::storage::{FileSet, InputFile, RangeReader};
use crate::{Column, ColumnarTable, HeaderMode, Table, TableReader, TableSchema, catch_decoder_panic};
use footer::{Footer, read_footer};
use layout::{Layout, LayoutSet};
use pages::PageCache;
use reader::ParquetReader;
use schema::FileSchema;
use split::{Split, SplitPlanner};

/// The maximum size of the page cache of one table, whatever the memory limit.
const MAX_CACHE_BYTES: usize = 176 << 20;
/// The maximum for a table whose pages exceed that. Most are then decompressed twice with either size.
const MAX_PARTIAL_CACHE_BYTES: usize = 52 << 20;
/// The number of footers that a thread reads in one task.
const FOOTERS_PER_TASK: usize = 16;

struct ParquetFile {
    layout_index: usize,
    range_index: Option<RangeIndex>,
    /// The temporary copy of a pipe. Other files are reopened for each split, to bound the open descriptors.
    spooled_copy: Option<Box<RangeReader>>,
}

pub(crate) struct ParquetTable {
    schema: TableSchema,
    input: FileSet,
    resources: Resources,
    files: Vec<ParquetFile>,
    layouts: Vec<Layout>,
    splits: Vec<Split>,
    reader_memory: usize,
    cache: Arc<PageCache>,
    notes: BTreeSet<String>,
}

fn make_decode_error(name: &str, error: impl std::fmt::Display) -> Error {
    Error::input(
        name,
        format!("cannot read it as Parquet ({error}); check that it is not truncated or corrupt"),
    )
}

/// Distinguishes malformed and unsupported contents from a failure of the storage.
fn convert_io_error(file: &InputFile, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => make_decode_error(&file.name, error),
        io::ErrorKind::Unsupported => Error::input(&file.name, error),
        _ => file.make_read_error(error),
    }
}

/// What the footer of one file contains.
struct FileMetadata {
    file_index: usize,
    footer: Footer,
    planner: SplitPlanner,
    spooled_copy: Option<Box<RangeReader>>,
}

impl FileMetadata {
    fn read(input: &FileSet, file_index: usize, resources: &Resources) -> Result<Self> {
        let (file, mut planner) = (&input.files[file_index], SplitPlanner::new(file_index as u32, resources));
        let reader = file.open_ranges(resources)?;
        let footer = read_footer(&reader, |group, range| planner.add_row_group(group, range))
            .map_err(|error| convert_io_error(file, error))?;
        Ok(Self { file_index, footer, planner, spooled_copy: (!file.is_rereadable()).then(|| reader.into()) })
    }
}

impl ParquetTable {
    /// Reads every footer. Fails if one is malformed, or has a type that cannot be compared.
    pub fn open(input: &FileSet, resources: &Resources) -> Result<Self> {
        Self::open_with_columns(input, None, resources)
    }

    /// Like [`open`](Self::open). If `columns` are given, they come first, and no pandas index is interpreted.
    pub fn open_with_columns(
        input: &FileSet,
        columns: Option<Vec<Column>>,
        resources: &Resources,
    ) -> Result<Self> {
        let (has_columns, mut layouts) = (columns.is_some(), LayoutSet::default());
        layouts.columns = columns.unwrap_or_default();
        let (mut files, mut splits, mut notes) =
            (Vec::with_capacity(input.files.len()), Vec::new(), BTreeSet::new());
        let (mut previous, mut metadata_bytes, mut reader_memory) = (None::<(Footer, FileSchema)>, 0, 0);
        let mut uncompressed_bytes = 0u64;
        let mut add_file = |FileMetadata { file_index, footer, planner, spooled_copy }| {
            let file = &input.files[file_index];
            // Consecutive files usually have the same schema, which is then decoded once.
            let (_, schema) = match &previous {
                Some(decoded) if decoded.0 == footer => decoded,
                _ => {
                    let decode = || FileSchema::new(&footer).map_err(|error| convert_io_error(file, error));
                    let schema = catch_decoder_panic(&file.name, decode)?;
                    previous.insert((footer, schema))
                }
            };
            let pandas_index = schema.pandas_index.as_ref().filter(|_| !has_columns);
            let (index, range_index) = PandasIndex::resolve(pandas_index, planner.count_rows(), &mut notes);
            files.push(ParquetFile {
                layout_index: layouts.insert(&file.name, schema, index)?,
                range_index,
                spooled_copy,
            });
            reader_memory = planner.reader_memory.max(reader_memory);
            uncompressed_bytes = uncompressed_bytes.saturating_add(planner.uncompressed_bytes);
            splits.extend(planner.splits);
            metadata_bytes = layouts.memory_bytes + size_of_val(&files[..]) + size_of_val(&splits[..]);
            check_metadata_size(&input.name, metadata_bytes, resources)
        };
        resources.map_ordered(
            input.files.len().div_ceil(FOOTERS_PER_TASK),
            || (),
            |(), task_index, emit| {
                let file_indices = (task_index * FOOTERS_PER_TASK..input.files.len()).take(FOOTERS_PER_TASK);
                emit(Vec::from_iter(
                    file_indices.map(|file_index| FileMetadata::read(input, file_index, resources)),
                ))
            },
            // Errors are returned here, so that the first one in file order is reported.
            |results| results.into_iter().try_for_each(|metadata: Result<_>| add_file(metadata?)),
        )?;
        if layouts.columns.is_empty() && !splits.is_empty() {
            return Err(Error::input(&input.name, super::arrow::NO_COLUMN));
        }
        let schema = TableSchema::new(&input.name, HeaderMode::Named, layouts.columns)?;
        let max_cache_bytes = if uncompressed_bytes <= MAX_CACHE_BYTES as u64 {
            MAX_CACHE_BYTES
        } else {
            MAX_PARTIAL_CACHE_BYTES
        };
        let cache_bytes = resources.get_budget(MemoryShare::DecodedBatches).saturating_sub(metadata_bytes);
        Ok(Self {
            schema: TableSchema { files: input.list_file_names(), ..schema },
            input: input.clone(),
            resources: resources.clone(),
            files,
            layouts: layouts.layouts,
            splits,
            reader_memory,
            cache: PageCache::new(SpillManager::new(resources, cache_bytes.min(max_cache_bytes))).into(),
            notes,
        })
    }

    /// Returns the index of the file of a split, and the 0-based positions of its rows in that file.
    #[cfg(feature = "delta")]
    pub fn locate_split(&self, split_index: usize) -> Option<(usize, Range<u64>)> {
        let split = self.splits.get(split_index)?;
        Some((split.file_index as usize, split.first_row..split.first_row + u64::from(split.row_count)))
    }

    /// Returns the number of distinct schemas of the files.
    #[cfg(feature = "delta")]
    pub fn layout_count(&self) -> usize {
        self.layouts.len()
    }
}

fn check_metadata_size(name: &str, metadata_bytes: usize, resources: &Resources) -> Result<()> {
    let max_bytes = resources.memory / 3;
    if metadata_bytes <= max_bytes {
        return Ok(());
    }
    let message = format!("the Parquet schemas and row groups need more than {} MiB", max_bytes >> 20);
    Err(Error::input(name, message).with_hint("increase `memory`"))
}

impl Table for ParquetTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        let row_count = self.splits.iter().map(|split| u64::from(split.row_count)).sum();
        Some(SizeEstimate::exact(row_count, self.splits.len()))
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(DecodingReader(ParquetReader { table: self }))
    }

    fn as_columnar(&self) -> Option<&dyn ColumnarTable> {
        Some(self)
    }

    fn estimate_reader_memory(&self) -> usize {
        self.reader_memory
    }

    fn list_notes(&self) -> Vec<String> {
        self.notes.iter().cloned().collect()
    }
}
