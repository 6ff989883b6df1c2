//! Reads the pages of column chunks, through a bounded cache of decompressed pages.
//!
//! Candidate rows are usually spread over every page, so without the cache the second pass would decompress
//! the whole file again. Pages are about half the size of the arrays that they decode to.

use std::io::{self, BufReader, Read};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use bagdiff::spill::SpillManager;
use bagdiff::{Error, lock};
use bytes::Bytes;
use foldhash::HashMap;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use parquet::schema::types::ColumnDescPtr;

use super::footer::{ColumnChunk, RowGroup};
use super::zstd_pages::{decompress_page, is_small_zstd_chunk};
use crate::storage::{InputFile, RangeReader, RangeStream};

/// A column chunk up to this size is fetched with one read.
const MAX_PREFETCH_BYTES: u64 = 64 << 10;
const PAGE_HEADER_BUFFER_BYTES: usize = 1 << 10;
/// The memory of a cached page in addition to its data: the `Page` and its allocations.
const PAGE_OVERHEAD_BYTES: usize = size_of::<Page>() + 96;
/// The memory of a column of a cached batch in addition to its array.
const FIELD_BYTES: usize = 384;
/// The memory of a map entry, with the spare capacity of the map.
const ENTRY_BYTES: usize = 96;

/// The index of a file, the offset of a column chunk in it, and the index of a page in that.
type PageKey = (u32, u64, usize);

pub(super) struct PageCache {
    budget: SpillManager,
    /// `None` is the end of a column chunk.
    pages: Mutex<HashMap<PageKey, Option<Box<Page>>>>,
    /// The decoded rows of small splits, by split index. Opening their decoder costs more than running it.
    batches: Mutex<HashMap<usize, RecordBatch>>,
}

impl PageCache {
    pub fn new(budget: SpillManager) -> Self {
        Self { budget, pages: Mutex::default(), batches: Mutex::default() }
    }

    pub fn get_batch(&self, split_index: usize) -> Option<RecordBatch> {
        lock(&self.batches).get(&split_index).cloned()
    }

    /// Does nothing if the budget is exhausted.
    pub fn insert_batch(&self, split_index: usize, batch: &RecordBatch) {
        if self
            .budget
            .try_reserve(batch.get_array_memory_size() + FIELD_BYTES * batch.num_columns() + ENTRY_BYTES)
        {
            lock(&self.batches).insert(split_index, batch.clone());
        }
    }

    fn get(&self, key: PageKey) -> Option<Option<Page>> {
        lock(&self.pages).get(&key).map(|page| page.as_deref().cloned())
    }

    /// Does nothing if the budget is exhausted. Every pass reads in the same order, so eviction would not help.
    fn insert(&self, key: PageKey, page: Option<&Page>) {
        let page_bytes = page.map_or(0, |page| page.buffer().len() + PAGE_OVERHEAD_BYTES);
        if self.budget.try_reserve(page_bytes + ENTRY_BYTES) {
            lock(&self.pages).insert(key, page.cloned().map(Box::new));
        }
    }
}

/// A failure of the storage, which the decoder would report as a message about corrupt data.
#[derive(Default)]
pub(super) struct StorageFailure(Mutex<Option<io::Error>>);

impl StorageFailure {
    /// Keeps `error` unless it is caused by the content of the file, and returns an error for the decoder.
    fn record(&self, error: io::Error) -> io::Error {
        if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::Interrupted) {
            return error;
        }
        lock(&self.0).get_or_insert(error).kind().into()
    }

    /// Returns the recorded failure to read `file` or, without one, the decoder's `error`.
    pub fn replace_error(&self, file: &InputFile, error: Error) -> Error {
        lock(&self.0).take().map_or(error, |failure| file.make_read_error(failure))
    }
}

/// A stream that records its failure.
pub(super) struct PageStream(RangeStream, Arc<StorageFailure>);

impl Read for PageStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| self.1.record(error))
    }
}

/// The file from which the pages of one split are read.
#[derive(Clone)]
pub(super) struct PageSource {
    pub file: RangeReader,
    pub file_index: u32,
    pub cache: Arc<PageCache>,
    /// Pages that are not in the cache are added to it while its budget lasts.
    pub fills_cache: bool,
    pub failure: Arc<StorageFailure>,
}

impl PageSource {
    fn open_chunk(&self, column: ColumnDescPtr, chunk: ColumnChunk) -> Result<Box<dyn PageReader>> {
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression_codec(if is_small_zstd_chunk(&chunk) {
                CompressionCodec::UNCOMPRESSED
            } else {
                chunk.codec
            })
            .set_total_compressed_size(chunk.compressed_bytes as i64);
        // The row count is used only with page locations.
        Ok(if chunk.compressed_bytes <= MAX_PREFETCH_BYTES {
            let bytes = Arc::new(self.get_bytes(chunk.offset, chunk.compressed_bytes as usize)?);
            Box::new(SerializedPageReader::new(bytes, &metadata.build()?, 0, None)?)
        } else {
            let metadata = metadata.set_data_page_offset(chunk.offset as i64).build()?;
            Box::new(SerializedPageReader::new(Arc::new(self.clone()), &metadata, 0, None)?)
        })
    }
}

impl Length for PageSource {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for PageSource {
    type T = BufReader<PageStream>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(
            PAGE_HEADER_BUFFER_BYTES,
            PageStream(self.file.clone().into_stream(start), self.failure.clone()),
        ))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self
            .file
            .read_range(start..start.saturating_add(length as u64))
            .map_err(|error| self.failure.record(error))?
            .into())
    }
}

/// The pages of one column chunk. The file is read only for those that are not in the cache.
struct ChunkPages {
    source: PageSource,
    column: ColumnDescPtr,
    chunk: ColumnChunk,
    page_index: usize,
    /// The reader of the file, and the index of its next page.
    reader: Option<(Box<dyn PageReader>, usize)>,
}

impl ChunkPages {
    fn get_key(&self) -> PageKey {
        (self.source.file_index, self.chunk.offset, self.page_index)
    }

    /// Advances the reader of the file to `page_index`, and returns it.
    fn seek_reader(&mut self) -> Result<&mut (Box<dyn PageReader>, usize)> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => (self.source.open_chunk(self.column.clone(), self.chunk)?, 0),
        };
        let reader = self.reader.insert(reader);
        while reader.1 < self.page_index {
            // Peeking passes over index pages, which are not counted.
            reader.0.peek_next_page()?;
            reader.0.skip_next_page()?;
            reader.1 += 1;
        }
        Ok(reader)
    }
}

impl Iterator for ChunkPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for ChunkPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let page = match self.source.cache.get(self.get_key()) {
            Some(page) => page,
            None => {
                let (reader, reader_index) = self.seek_reader()?;
                let mut page = reader.get_next_page()?;
                *reader_index += usize::from(page.is_some());
                page.iter_mut().filter(|_| is_small_zstd_chunk(&self.chunk)).try_for_each(decompress_page)?;
                if self.source.fills_cache {
                    self.source.cache.insert(self.get_key(), page.as_ref());
                }
                page
            }
        };
        self.page_index += usize::from(page.is_some());
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        let Some(page) = self.source.cache.get(self.get_key()) else {
            return self.seek_reader()?.0.peek_next_page();
        };
        Ok(page.map(|page| PageMetadata {
            num_rows: if let Page::DataPageV2 { num_rows, .. } = page {
                Some(num_rows as usize)
            } else {
                None
            },
            num_levels: page.is_data_page().then(|| page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.page_index += usize::from(self.peek_next_page()?.is_some());
        Ok(())
    }
}

/// The row groups of one split, as the input of the Arrow decoder.
pub(super) struct SplitPages<'a> {
    pub source: PageSource,
    /// The schema, without row groups.
    pub metadata: &'a ParquetMetaData,
    /// Each has one chunk for each leaf column of the schema.
    pub groups: &'a [RowGroup],
}

impl RowGroups for SplitPages<'_> {
    fn num_rows(&self) -> usize {
        self.groups.iter().map(|group| group.row_count as usize).sum()
    }

    fn column_chunks(&self, leaf_index: usize) -> Result<Box<dyn PageIterator>> {
        let chunks: Vec<_> = self.groups.iter().map(|group| group.chunks[leaf_index]).collect();
        let column = self.metadata.file_metadata().schema_descr().column(leaf_index);
        Ok(Box::new(ChunkIterator { source: self.source.clone(), column, chunks: chunks.into_iter() }))
    }

    /// The decoder uses these only for virtual columns.
    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.metadata.row_groups().iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct ChunkIterator {
    source: PageSource,
    column: ColumnDescPtr,
    chunks: std::vec::IntoIter<ColumnChunk>,
}

impl Iterator for ChunkIterator {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (chunk, source, column) = (self.chunks.next()?, self.source.clone(), self.column.clone());
        Some(Ok(Box::new(ChunkPages { source, column, chunk, page_index: 0, reader: None })))
    }
}

impl PageIterator for ChunkIterator {}
