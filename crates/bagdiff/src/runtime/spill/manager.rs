//! Pages of bytes, in memory or in a temporary file.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

use crate::{Error, Resources, Result, lock};

/// Stores pages of bytes in memory up to a budget, and on disk beyond it.
///
/// Its files are unlinked, so other processes cannot open them and they are deleted however the process exits.
#[derive(Clone)]
pub struct SpillManager(Arc<SharedState>);

struct SharedState {
    available_bytes: AtomicUsize,
    temp_directory: Option<PathBuf>,
    /// There are several, because the operating system serializes the writes to one file.
    files: [Mutex<Option<SpillFile>>; 3],
}

/// An open file and its length.
type SpillFile = (Arc<RandomAccessFile>, u64);

/// Bytes stored by a [`SpillManager`]. Dropping a page returns its memory to the budget.
pub struct Page {
    manager: SpillManager,
    location: PageLocation,
}

enum PageLocation {
    Memory(Vec<u8>),
    Disk { file: Arc<RandomAccessFile>, offset: u64, len: usize },
}

impl SpillManager {
    /// Creates a manager that stores at most `budget` bytes in memory.
    pub fn new(resources: &Resources, budget: usize) -> Self {
        let temp_directory = resources.temp_dir.clone();
        Self(Arc::new(SharedState {
            available_bytes: budget.into(),
            temp_directory,
            files: Default::default(),
        }))
    }

    /// Deducts `byte_count` from the budget, for memory that the caller owns. Returns false if it does not fit.
    pub fn try_reserve(&self, byte_count: usize) -> bool {
        self.0
            .available_bytes
            .try_update(Relaxed, Relaxed, |available| available.checked_sub(byte_count))
            .is_ok()
    }

    /// Returns a page with a copy of `bytes`, if they fit in the budget.
    pub fn try_store_in_memory(&self, bytes: &[u8]) -> Option<Page> {
        self.try_reserve(bytes.len())
            .then(|| Page { manager: self.clone(), location: PageLocation::Memory(bytes.into()) })
    }

    /// Moves the content of `bytes` into a page, and leaves it empty. Fails if the page must spill and cannot.
    pub fn store_page(&self, bytes: &mut Vec<u8>) -> Result<Page> {
        let location = if self.try_reserve(bytes.capacity()) {
            PageLocation::Memory(std::mem::take(bytes))
        } else {
            self.write_to_file(bytes).map_err(|source| self.make_spill_error(source))?
        };
        bytes.clear();
        Ok(Page { manager: self.clone(), location })
    }

    fn write_to_file(&self, bytes: &[u8]) -> io::Result<PageLocation> {
        let unlocked_slot = self.0.files.iter().find_map(|file| file.try_lock().ok());
        let mut slot = unlocked_slot.unwrap_or_else(|| lock(&self.0.files[0]));
        let (file, file_len) = match &mut *slot {
            Some(open_file) => open_file,
            empty => empty
                .insert((RandomAccessFile::try_new(tempfile::tempfile_in(self.get_directory())?)?.into(), 0)),
        };
        let offset = std::mem::replace(file_len, *file_len + bytes.len() as u64);
        (&**file).write_all_at(offset, bytes)?;
        Ok(PageLocation::Disk { file: file.clone(), offset, len: bytes.len() })
    }

    fn get_directory(&self) -> PathBuf {
        self.0.temp_directory.clone().unwrap_or_else(std::env::temp_dir)
    }

    fn make_spill_error(&self, source: io::Error) -> Error {
        Error::Spill { directory: self.get_directory(), source }
    }
}

impl Page {
    /// Returns the bytes of the page, which are read into `buffer` if they are on disk.
    pub fn read<'a>(&'a self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if let PageLocation::Disk { file, offset, len } = &self.location {
            buffer.resize(*len, 0);
            file.read_exact_at(*offset, buffer).map_err(|source| self.manager.make_spill_error(source))?;
        }
        Ok(self.get_loaded_bytes(buffer))
    }

    /// Returns the same bytes as the last call of [`read`](Self::read) with this page and `buffer`.
    pub(super) fn get_loaded_bytes<'a>(&'a self, buffer: &'a [u8]) -> &'a [u8] {
        match &self.location {
            PageLocation::Memory(bytes) => bytes,
            PageLocation::Disk { .. } => buffer,
        }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if let PageLocation::Memory(bytes) = &self.location {
            self.manager.0.available_bytes.fetch_add(bytes.capacity(), Relaxed);
        }
    }
}
