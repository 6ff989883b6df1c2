//! The interface that a kind of storage implements.

use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

/// Identifies the content of a file at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    /// The size in bytes.
    pub len: u64,
    /// A number that changes with the content, such as a modification time or a hash of an ETag.
    pub tag: u64,
}

/// The stored bytes of one file. Every format reads through this trait.
pub trait ByteSource: Send + Sync {
    /// Returns the current version, or `None` if the bytes can be read only once, as those of a pipe.
    fn get_version(&self) -> io::Result<Option<FileVersion>>;

    /// Opens the bytes for a sequential read from offset 0.
    fn open_stream(&self) -> io::Result<Box<dyn Read + Send>>;

    /// Opens the bytes for positioned reads. It is called only on a source that has a version.
    fn open_ranges(&self) -> io::Result<Arc<dyn ReadRange>>;
}

/// Positioned reads, which threads may issue concurrently.
pub trait ReadRange: Send + Sync {
    /// Fills `buffer` from `offset`. Fails with [`io::ErrorKind::UnexpectedEof`] if the file ends first.
    fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
}

/// An open file of a known length. Its clones share no cursor.
#[derive(Clone)]
pub(crate) struct RangeReader {
    ranges: Arc<dyn ReadRange>,
    len: u64,
}

impl RangeReader {
    pub(super) fn new(ranges: Arc<dyn ReadRange>, len: u64) -> Self {
        Self { ranges, len }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.ranges.read_exact_at(offset, buffer)
    }

    /// Reads `range`. It is checked before any allocation, because it may come from a corrupt file.
    pub fn read_range(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        if range.start > range.end || range.end > self.len {
            let message = format!("the byte range {range:?} is outside the file of {} bytes", self.len);
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_exact_at(range.start, &mut bytes).map(|()| bytes)
    }

    /// Converts into an unbuffered stream that starts at `offset`.
    pub fn into_stream(self, offset: u64) -> RangeStream {
        RangeStream { reader: self, offset }
    }
}

/// A [`RangeReader`] with its own cursor.
pub(crate) struct RangeStream {
    reader: RangeReader,
    offset: u64,
}

impl Read for RangeStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.len.saturating_sub(self.offset).min(buffer.len() as u64);
        self.reader.read_exact_at(self.offset, &mut buffer[..count as usize])?;
        self.offset += count;
        Ok(count as usize)
    }
}

/// The bytes of a file that is held in memory.
#[derive(Clone)]
pub(crate) struct MemoryFile(pub Arc<[u8]>);

impl ByteSource for MemoryFile {
    fn get_version(&self) -> io::Result<Option<FileVersion>> {
        Ok(Some(FileVersion { len: self.0.len() as u64, tag: 0 }))
    }

    fn open_stream(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(self.0.clone())))
    }

    fn open_ranges(&self) -> io::Result<Arc<dyn ReadRange>> {
        Ok(Arc::new(self.clone()))
    }
}

impl ReadRange for MemoryFile {
    fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        positioned_io::ReadAt::read_exact_at(&&*self.0, offset, buffer)
    }
}
