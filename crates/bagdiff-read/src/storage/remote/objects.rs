//! Reads objects in blocks. Each block is downloaded once, ahead of its first use, and is kept in memory or in a
//! temporary file for later passes. Every request is conditional on the ETag, so all blocks are of one version.

use std::hash::BuildHasher;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, OnceLock};

use bagdiff::spill::SpillManager;
use bagdiff::{MemoryShare, Resources, lock};
use foldhash::HashMap;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore};
use positioned_io::{RandomAccessFile, ReadAt, WriteAt};
use tokio::sync::Semaphore;

use super::error::{convert_error, make_changed_error};
use super::runtime::Runtime;
use crate::storage::{ByteSource, FileVersion, InputFile, RangeReader, ReadRange};

const BLOCK_BYTES: u64 = 4 << 20;
/// The number of blocks that are requested ahead of one that is read, and the limit on concurrent requests.
const READ_AHEAD_BLOCKS: usize = 16;
/// The buffers of one connection.
const REQUEST_BYTES: usize = 512 << 10;
/// A temporary file in the page cache is nearly as fast as memory, so more would only add to the resident set.
const MAX_MEMORY_BYTES: usize = 64 << 20;

/// The client of one bucket or web server.
pub(super) struct Client {
    pub runtime: Runtime,
    pub store: Arc<dyn ObjectStore>,
    cache: Arc<BlockCache>,
}

/// The space that the downloads of one input share.
struct BlockCache {
    request_permits: Semaphore,
    memory_budget: SpillManager,
    temp_directory: PathBuf,
    /// The temporary file, and the length that has been allocated in it.
    temp_file: Mutex<Option<(Arc<RandomAccessFile>, u64)>>,
}

pub(super) struct Object {
    pub path: Path,
    pub len: u64,
    /// If it is not known from a listing, the first response sets it.
    pub e_tag: OnceLock<String>,
}

/// Objects in the order in which they are read.
struct ObjectSet {
    client: Arc<Client>,
    objects: Vec<Arc<Object>>,
    /// The blocks that have been requested, by the index of the object and their index in it.
    blocks: Mutex<HashMap<(usize, u64), SharedBlock>>,
}

type SharedBlock = Arc<Mutex<Block>>;

enum Block {
    Pending(Receiver<io::Result<BlockData>>),
    Complete(io::Result<Arc<BlockData>>),
}

enum BlockData {
    Memory(Vec<u8>),
    /// The temporary file, and the offset of the block in it.
    Disk(Arc<RandomAccessFile>, u64),
}

impl Client {
    pub fn new(runtime: Runtime, store: Arc<dyn ObjectStore>, resources: &Resources) -> Arc<Self> {
        let budget = resources.get_budget(MemoryShare::InputSpool) / 2;
        let cache = BlockCache {
            request_permits: Semaphore::new((budget / REQUEST_BYTES).clamp(2, READ_AHEAD_BLOCKS)),
            memory_budget: SpillManager::new(resources, budget.min(MAX_MEMORY_BYTES)),
            temp_directory: resources.temp_dir.clone().unwrap_or_else(std::env::temp_dir),
            temp_file: Mutex::default(),
        };
        Arc::new(Self { runtime, store, cache: cache.into() })
    }

    /// Returns a file for each of `objects`, under the name beside it. Read-ahead follows their order.
    pub fn make_files(self: &Arc<Self>, objects: Vec<(String, Object)>) -> Vec<InputFile> {
        let (names, objects): (Vec<_>, Vec<_>) =
            objects.into_iter().map(|(name, object)| (name, Arc::new(object))).unzip();
        let set = Arc::new(ObjectSet { client: self.clone(), objects, blocks: Mutex::default() });
        let make_file = |(index, name)| {
            let source = RemoteFile { set: set.clone(), index, version: set.objects[index].get_version() };
            InputFile { name, version: Some(source.version), source: Some(Arc::new(source)) }
        };
        names.into_iter().enumerate().map(make_file).collect()
    }
}

impl Object {
    pub fn new(path: Path, len: u64, e_tag: Option<String>) -> Self {
        Self { path, len, e_tag: e_tag.map(OnceLock::from).unwrap_or_default() }
    }

    pub fn get_version(&self) -> FileVersion {
        FileVersion {
            len: self.len,
            tag: foldhash::quality::FixedState::default().hash_one(self.e_tag.get()),
        }
    }

    fn count_blocks(&self) -> u64 {
        self.len.div_ceil(BLOCK_BYTES)
    }
}

impl BlockCache {
    fn allocate_block(&self, len: u64) -> io::Result<BlockData> {
        if self.memory_budget.try_reserve(len as usize) {
            return Ok(BlockData::Memory(Vec::with_capacity(len as usize)));
        }
        let mut temp_file = lock(&self.temp_file);
        let (file, file_len) = match &mut *temp_file {
            Some(open_file) => open_file,
            empty => empty
                .insert((RandomAccessFile::try_new(tempfile::tempfile_in(&self.temp_directory)?)?.into(), 0)),
        };
        Ok(BlockData::Disk(file.clone(), std::mem::replace(file_len, *file_len + len)))
    }

    fn make_spill_error(&self, source: io::Error) -> io::Error {
        io::Error::other(bagdiff::Error::Spill { directory: self.temp_directory.clone(), source })
    }

    async fn download_block(
        &self,
        store: &dyn ObjectStore,
        object: &Object,
        range: Range<u64>,
    ) -> io::Result<BlockData> {
        let _permit = self.request_permits.acquire().await;
        let (expected_len, if_match) = (range.end - range.start, object.e_tag.get().cloned());
        let options = GetOptions { range: Some(range.into()), if_match, ..GetOptions::default() };
        let response = store.get_opts(&object.path, options).await.map_err(convert_error)?;
        // A server may ignore the condition. Azure quotes an ETag in a header, but not in a listing.
        let is_same_tag = |tag: &String| {
            object.e_tag.get_or_init(|| tag.clone()).trim_matches('"') == tag.trim_matches('"')
        };
        if response.meta.size != object.len || !response.meta.e_tag.as_ref().is_none_or(is_same_tag) {
            return Err(make_changed_error());
        }
        let mut data = self.allocate_block(expected_len).map_err(|error| self.make_spill_error(error))?;
        let (mut chunks, mut len) = (response.into_stream(), 0);
        while let Some(chunk) = chunks.try_next().await.map_err(convert_error)? {
            let chunk_offset = len;
            len += chunk.len() as u64;
            match &mut data {
                _ if len > expected_len => break,
                BlockData::Memory(bytes) => bytes.extend_from_slice(&chunk),
                BlockData::Disk(file, offset) => (&**file)
                    .write_all_at(*offset + chunk_offset, &chunk)
                    .map_err(|error| self.make_spill_error(error))?,
            }
        }
        if len != expected_len {
            return Err(io::Error::other(format!(
                "expected {expected_len} bytes, but the server sent {len}"
            )));
        }
        Ok(data)
    }
}

impl ObjectSet {
    /// Starts to download a block, unless it has been requested already.
    fn request_block(&self, object_index: usize, block_index: u64) -> SharedBlock {
        let start_download = || {
            let Client { runtime, store, cache } = &*self.client;
            let (store, cache, object) = (store.clone(), cache.clone(), self.objects[object_index].clone());
            let start = block_index * BLOCK_BYTES;
            let range = start..object.len.min(start + BLOCK_BYTES);
            let task = async move { cache.download_block(&*store, &object, range).await };
            Arc::new(Mutex::new(Block::Pending(runtime.spawn(task))))
        };
        lock(&self.blocks).entry((object_index, block_index)).or_insert_with(start_download).clone()
    }

    /// Requests the rest of an object, and then the header and the footer of those that follow it.
    fn read_ahead(&self, object_index: usize, block_index: u64) {
        let rest =
            (block_index + 1..self.objects[object_index].count_blocks()).map(|block| (object_index, block));
        let later_objects = (object_index + 1..self.objects.len()).flat_map(|index| {
            let block_count = self.objects[index].count_blocks();
            [block_count.saturating_sub(1), 0]
                .into_iter()
                .take(block_count.min(2) as usize)
                .map(move |block| (index, block))
        });
        for (object_index, block_index) in rest.chain(later_objects).take(READ_AHEAD_BLOCKS) {
            self.request_block(object_index, block_index);
        }
    }

    fn get_block(&self, object_index: usize, block_index: u64) -> io::Result<Arc<BlockData>> {
        let block = self.request_block(object_index, block_index);
        let mut block = lock(&block);
        loop {
            match &*block {
                Block::Pending(receiver) => {
                    self.read_ahead(object_index, block_index);
                    *block = Block::Complete(self.client.runtime.wait_for(receiver)?.map(Arc::new));
                }
                Block::Complete(Ok(data)) => return Ok(data.clone()),
                Block::Complete(Err(error)) => return Err(io::Error::new(error.kind(), error.to_string())),
            }
        }
    }
}

#[derive(Clone)]
struct RemoteFile {
    set: Arc<ObjectSet>,
    index: usize,
    /// The only version that reads return.
    version: FileVersion,
}

impl ByteSource for RemoteFile {
    fn get_version(&self) -> io::Result<Option<FileVersion>> {
        Ok(Some(self.version))
    }

    fn open_stream(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(RangeReader::new(self.open_ranges()?, self.version.len).into_stream(0)))
    }

    fn open_ranges(&self) -> io::Result<Arc<dyn ReadRange>> {
        Ok(Arc::new(self.clone()))
    }
}

impl ReadRange for RemoteFile {
    fn read_exact_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.version.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let (start, part) = (offset % BLOCK_BYTES, buffer);
            let (part, rest) = part.split_at_mut(part.len().min((BLOCK_BYTES - start) as usize));
            match &*self.set.get_block(self.index, offset / BLOCK_BYTES)? {
                BlockData::Memory(bytes) => part.copy_from_slice(&bytes[start as usize..][..part.len()]),
                BlockData::Disk(file, block_offset) => file.read_exact_at(block_offset + start, part)?,
            }
            (offset, buffer) = (offset + part.len() as u64, rest);
        }
        Ok(())
    }
}
