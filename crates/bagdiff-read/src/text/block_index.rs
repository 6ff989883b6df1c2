//! The blocks of a text input, by split index. The first pass finds them, one thread at a time. Later passes
//! read them from the file or, if it is not rereadable, from a spool.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use bagdiff::spill::{Page, SpillManager};
use bagdiff::{Error, MemoryShare, Resources, Result, SizeEstimate, SplitText, lock};

use super::framing::{ParseError, RecordFraming};
use super::line_index::LineIndex;
use super::splitter::{BlockInfo, BlockSplitter};
use crate::options::{Compression, ReadOptions};
use crate::storage::{FileSet, InputFile, RangeReader};

/// The compression ratio that size estimates assume.
const ESTIMATED_COMPRESSION_RATIO: u64 = 4;
/// A file of up to this size is faster to keep in memory than to reopen.
const MAX_CACHED_FILE_BYTES: usize = 8 << 10;

/// Consecutive complete records of one file.
pub(crate) struct Block<H> {
    pub file_index: usize,
    pub header: Arc<H>,
    pub first_line: u64,
    pub first_record: u64,
    /// The number of blank records that were skipped.
    pub blank_count: AtomicU32,
    is_nfc: OnceLock<bool>,
    len: usize,
    /// Each line is one record, and ends with LF or with the file.
    has_line_records: bool,
    /// It `has_line_records`, no quote and no escape character.
    pub is_plain: bool,
    /// Present if `has_line_records` and it fits in the budget.
    line_index: Option<LineIndex>,
    location: BlockLocation,
}

/// A block and its text.
type LoadedBlock<'a, H> = (&'a Block<H>, &'a [u8]);

enum BlockLocation {
    File { offset: u64 },
    Spool(Page),
}

impl<H> Block<H> {
    /// Returns whether `text`, which is this block's or an excerpt of it, is in Unicode NFC.
    pub fn is_nfc(&self, text: &[u8]) -> bool {
        if text.len() < self.len {
            return self.is_nfc.get() == Some(&true) || bagdiff::unicode::is_nfc(text);
        }
        *self.is_nfc.get_or_init(|| bagdiff::unicode::is_nfc(text))
    }
}

/// One thread's current block, its bytes, and the file that the thread last read, with its index.
pub(crate) struct BlockBuffer<H> {
    bytes: Vec<u8>,
    open_file: Option<(usize, RangeReader)>,
    block: Option<Arc<Block<H>>>,
    /// The split index of `block`, if [`BlockIndex::load_text`] has left its text in `bytes`.
    loaded_split: Option<usize>,
    excerpt: Vec<u8>,
}

impl<H> Default for BlockBuffer<H> {
    fn default() -> Self {
        Self { bytes: Vec::new(), open_file: None, block: None, loaded_split: None, excerpt: Vec::new() }
    }
}

/// The position of the first pass.
struct ScanState<H> {
    file_index: usize,
    splitter: Option<BlockSplitter<H>>,
    previous_header: Option<Arc<H>>,
    /// An error leaves the stream at an unknown offset, so every later call fails with a copy of it.
    error: Option<Error>,
}

pub(crate) struct BlockIndex<F: RecordFraming> {
    pub framing: F,
    /// The header of the first file that is not empty.
    pub first_header: OnceLock<Arc<F::Header>>,
    pub size_estimate: Option<SizeEstimate>,
    files: Arc<[InputFile]>,
    options: ReadOptions,
    resources: Resources,
    spool: SpillManager,
    scan_state: Mutex<ScanState<F::Header>>,
    blocks: Mutex<Vec<Arc<Block<F::Header>>>>,
}

impl<F: RecordFraming> BlockIndex<F> {
    /// Reads up to the first block, which gives `first_header` and `size_estimate`.
    pub fn open(input: &FileSet, framing: F, options: &ReadOptions, resources: &Resources) -> Result<Self> {
        let mut index = Self {
            framing,
            first_header: OnceLock::new(),
            size_estimate: None,
            files: input.files.clone(),
            options: options.clone(),
            resources: resources.clone(),
            spool: SpillManager::new(resources, resources.get_budget(MemoryShare::InputSpool)),
            scan_state: Mutex::new(ScanState {
                file_index: 0,
                splitter: None,
                previous_header: None,
                error: None,
            }),
            blocks: Mutex::default(),
        };
        let first_block = index.index_next_block(&mut lock(&index.scan_state), None, &mut Vec::new())?;
        index.size_estimate = index.estimate_size(first_block);
        Ok(index)
    }

    fn estimate_size(&self, first_block: Option<BlockInfo>) -> Option<SizeEstimate> {
        let is_compressed = |file: &InputFile| Compression::from_path(file.as_path()).is_some();
        let is_approximate = first_block.as_ref().is_some_and(|block| block.file_offset.is_none())
            || self.files.iter().any(is_compressed);
        let (block_len, block_records) =
            first_block.map_or((1, 0), |block| (block.len as u64, block.record_count));
        let estimate_text_len = |file: &InputFile| {
            let ratio = if is_compressed(file) { ESTIMATED_COMPRESSION_RATIO } else { 1 };
            file.version.map(|version| ratio * version.len).or((self.files.len() > 1).then_some(0))
        };
        let is_fully_read = lock(&self.scan_state).file_index == self.files.len();
        let text_len: u64 = if is_fully_read {
            block_len
        } else {
            self.files.iter().map(estimate_text_len).sum::<Option<_>>()?
        };
        let block_count = text_len.div_ceil(block_len);
        let split_count = block_count.max(self.files.len() as u64);
        Some(SizeEstimate { record_count: block_records * block_count, split_count, is_approximate })
    }

    /// Describes the options that the text is read with, for [`Table::describe_line_syntax`](crate::Table).
    pub fn describe_options(&self) -> String {
        format!("{} {:?}", std::any::type_name::<F>(), self.options)
    }

    /// Returns the block at `split_index` and its text, or `None` if the input has fewer blocks.
    pub fn load_block<'a>(
        &self,
        split_index: usize,
        buffer: &'a mut BlockBuffer<F::Header>,
    ) -> Result<Option<LoadedBlock<'a, F::Header>>> {
        self.load_rows(split_index, None, buffer)
    }

    /// Like [`load_block`](Self::load_block), but if `rows` are few, the text is an excerpt in which only those
    /// are intact. Other lines are empty, or missing at the end.
    pub fn load_rows<'a>(
        &self,
        split_index: usize,
        rows: Option<&[u32]>,
        buffer: &'a mut BlockBuffer<F::Header>,
    ) -> Result<Option<LoadedBlock<'a, F::Header>>> {
        let is_buffered = self.find_block(split_index, None, buffer)?;
        self.read_text(is_buffered, rows, buffer)
    }

    /// Implements [`TableReader::load_text`](crate::TableReader::load_text).
    pub fn load_text<'a>(
        &self,
        split_index: usize,
        counterpart: Option<&[u8]>,
        buffer: &'a mut BlockBuffer<F::Header>,
    ) -> Result<Option<SplitText<'a>>> {
        let is_buffered = self.find_block(split_index, counterpart, buffer)?;
        let is_in_file = |block: &Arc<Block<_>>| matches!(block.location, BlockLocation::File { .. });
        buffer.loaded_split =
            (is_buffered || buffer.block.as_ref().is_some_and(is_in_file)).then_some(split_index);
        Ok(self.read_text(is_buffered, None, buffer)?.map(|(block, bytes)| SplitText {
            bytes,
            has_line_rows: block.has_line_records && Some(&block.header) == self.first_header.get(),
        }))
    }

    /// Sets `buffer.block`, and returns whether `buffer.bytes` starts with its text.
    fn find_block(
        &self,
        split_index: usize,
        counterpart: Option<&[u8]>,
        buffer: &mut BlockBuffer<F::Header>,
    ) -> Result<bool> {
        if buffer.loaded_split.take() == Some(split_index) {
            return Ok(true);
        }
        let get_block = || lock(&self.blocks).get(split_index).cloned();
        let mut is_buffered = false;
        buffer.block = get_block();
        if buffer.block.is_none() {
            let mut state = lock(&self.scan_state);
            buffer.block = get_block();
            while buffer.block.is_none() {
                if let Some(error) = &state.error {
                    return Err(copy_error(error));
                }
                let next = self.index_next_block(&mut state, counterpart, &mut buffer.bytes);
                if next.inspect_err(|error| state.error = Some(copy_error(error)))?.is_none() {
                    return Ok(false);
                }
                (buffer.block, is_buffered) = (get_block(), true);
            }
        }
        Ok(is_buffered)
    }

    /// Returns `buffer.block` with its text, or with an excerpt that has `rows`.
    fn read_text<'a>(
        &self,
        is_buffered: bool,
        rows: Option<&[u32]>,
        BlockBuffer { bytes, open_file, block, excerpt, .. }: &'a mut BlockBuffer<F::Header>,
    ) -> Result<Option<LoadedBlock<'a, F::Header>>> {
        let Some(block) = block.as_deref() else { return Ok(None) };
        let selection = block.line_index.as_ref().zip(rows).filter(|(index, rows)| index.is_sparse(rows));
        let text = match &block.location {
            _ if is_buffered => &bytes[..block.len],
            BlockLocation::Spool(page) => page.read(bytes)?,
            BlockLocation::File { offset } => {
                let file = &self.files[block.file_index];
                let reader = match open_file.take() {
                    Some((file_index, reader)) if file_index == block.file_index => reader,
                    _ => file.open_ranges(&self.resources)?,
                };
                let (_, reader) = open_file.insert((block.file_index, reader));
                bytes.resize(block.len.max(bytes.len()), 0);
                let mut read_range = |range: Range<usize>| {
                    reader.read_exact_at(offset + range.start as u64, &mut bytes[range]).map_err(|error| {
                        match error.kind() {
                            io::ErrorKind::UnexpectedEof => Error::InputChanged,
                            _ => file.make_read_error(error),
                        }
                    })
                };
                match selection {
                    Some((index, rows)) => index.plan_reads(rows).into_iter().try_for_each(read_range)?,
                    None => read_range(0..block.len)?,
                }
                &bytes[..block.len]
            }
        };
        let Some((index, rows)) = selection else { return Ok(Some((block, text))) };
        index.copy_lines(text, rows, excerpt);
        Ok(Some((block, excerpt)))
    }

    /// Appends one block to the index, and leaves its text in `buffer`. Returns `None` after the last file.
    fn index_next_block(
        &self,
        state: &mut ScanState<F::Header>,
        counterpart: Option<&[u8]>,
        buffer: &mut Vec<u8>,
    ) -> Result<Option<BlockInfo>> {
        while let Some(file) = self.files.get(state.file_index) {
            let mut splitter = match state.splitter.take() {
                Some(splitter) => splitter,
                None => self.open_splitter(file, &mut state.previous_header, buffer)?,
            };
            let mut info = splitter.read_block(&self.framing, counterpart, buffer)?;
            let (header, file_index) = (splitter.header.clone(), state.file_index);
            if splitter.is_finished {
                state.file_index += 1;
            } else {
                state.splitter = Some(splitter);
            }
            if info.len > 0 || !F::is_empty_header(&header) {
                self.first_header.get_or_init(|| header.clone());
            }
            if info.len == 0 {
                continue;
            }
            let text = &buffer[..info.len];
            let is_small_file =
                info.first_record == 1 && state.splitter.is_none() && info.len <= MAX_CACHED_FILE_BYTES;
            let location = match info.file_offset {
                Some(_) if is_small_file && let Some(page) = self.spool.try_store_in_memory(text) => {
                    BlockLocation::Spool(page)
                }
                Some(offset) => BlockLocation::File { offset },
                None => BlockLocation::Spool(self.spool.store_page(&mut text.to_vec())?),
            };
            // Raw bytes are never normalized.
            let is_nfc = if info.is_ascii || self.options.raw_terminator.is_some() {
                true.into()
            } else {
                OnceLock::new()
            };
            let BlockInfo { first_line, first_record, len, .. } = info;
            let has_line_records = info.line_index.is_some();
            let line_index =
                info.line_index.take().filter(|index| self.spool.try_reserve(index.estimate_memory()));
            let block = Block {
                file_index,
                header,
                first_line,
                first_record,
                blank_count: 0.into(),
                is_nfc,
                len,
                has_line_records,
                is_plain: has_line_records && info.is_plain,
                line_index,
                location,
            };
            lock(&self.blocks).push(block.into());
            return Ok(Some(info));
        }
        Ok(None)
    }

    /// Opens `file`. If its header equals the first or the `previous_header`, it shares that allocation, so that
    /// the index does not hold the column names once for each file.
    fn open_splitter(
        &self,
        file: &InputFile,
        previous_header: &mut Option<Arc<F::Header>>,
        buffer: &mut Vec<u8>,
    ) -> Result<BlockSplitter<F::Header>> {
        let first_header = self.first_header.get();
        let (options, resources) = (&self.options, &self.resources);
        let mut splitter = BlockSplitter::open(
            file,
            &self.framing,
            first_header.map(Arc::as_ref),
            options,
            resources,
            buffer,
        )?;
        match first_header.into_iter().chain(&*previous_header).find(|&known| *known == splitter.header) {
            Some(known) => splitter.header = known.clone(),
            None => *previous_header = Some(splitter.header.clone()),
        }
        Ok(splitter)
    }

    /// Converts an `error` in the `text` of `block` into one that names the file and the line.
    pub fn make_error(&self, block: &Block<F::Header>, text: &[u8], error: ParseError) -> Error {
        error.into_error(&self.files[block.file_index].name, block.first_line, text)
    }

    /// Returns the number of blank records in the blocks that have been read.
    pub fn count_blank_records(&self) -> u64 {
        lock(&self.blocks).iter().map(|block| u64::from(block.blank_count.load(Relaxed))).sum()
    }
}

/// Copies `error` with its variant. [`io::Error`] is not `Clone`, so its code or kind and message are copied.
fn copy_error(error: &Error) -> Error {
    let copy_io_error = |source: &io::Error| {
        source
            .raw_os_error()
            .map_or_else(|| io::Error::new(source.kind(), source.to_string()), io::Error::from_raw_os_error)
    };
    match error {
        Error::Read { name, source } => Error::Read { name: name.clone(), source: copy_io_error(source) },
        Error::Spill { directory, source } => {
            Error::Spill { directory: directory.clone(), source: copy_io_error(source) }
        }
        Error::Input { name, line, message, hint } => {
            Error::Input { name: name.clone(), line: *line, message: message.clone(), hint: hint.clone() }
        }
        other => Error::usage(other.to_string()),
    }
}
