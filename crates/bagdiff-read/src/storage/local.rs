//! Files, named pipes and standard input.

use std::fs::{File, Metadata};
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::{ByteSource, FileVersion, ReadRange};

/// A path in the local file system.
pub(crate) struct LocalFile(pub Box<Path>);

/// Returns the version of a regular file. Files in `/proc` report a size of 0, so empty files are read as pipes.
pub(super) fn make_version(metadata: &Metadata) -> Option<FileVersion> {
    let tag = foldhash::quality::FixedState::default().hash_one(metadata.modified().ok());
    (metadata.is_file() && metadata.len() > 0).then_some(FileVersion { len: metadata.len(), tag })
}

impl ByteSource for LocalFile {
    fn get_version(&self) -> io::Result<Option<FileVersion>> {
        Ok(make_version(&self.0.metadata()?))
    }

    fn open_stream(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(File::open(&self.0)?))
    }

    fn open_ranges(&self) -> io::Result<Arc<dyn ReadRange>> {
        Ok(Arc::new(File::open(&self.0)?))
    }
}

impl ReadRange for File {
    fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        positioned_io::ReadAt::read_exact_at(self, offset, buffer)
    }
}

/// A pipe whose first bytes have been read.
pub(super) struct PeekedStream(Mutex<Option<Box<dyn Read + Send>>>);

impl PeekedStream {
    pub fn new(prefix: Vec<u8>, rest: Box<dyn Read + Send>) -> Self {
        Self(Mutex::new(Some(Box::new(io::Cursor::new(prefix).chain(rest)))))
    }
}

impl ByteSource for PeekedStream {
    fn get_version(&self) -> io::Result<Option<FileVersion>> {
        Ok(None)
    }

    fn open_stream(&self) -> io::Result<Box<dyn Read + Send>> {
        bagdiff::lock(&self.0).take().ok_or_else(|| io::Error::other("a pipe can be read only once"))
    }

    fn open_ranges(&self) -> io::Result<Arc<dyn ReadRange>> {
        Err(io::ErrorKind::NotSeekable.into())
    }
}

pub(crate) struct StandardInput;

impl ByteSource for StandardInput {
    fn get_version(&self) -> io::Result<Option<FileVersion>> {
        Ok(None)
    }

    fn open_stream(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(io::stdin()))
    }

    fn open_ranges(&self) -> io::Result<Arc<dyn ReadRange>> {
        Err(io::ErrorKind::NotSeekable.into())
    }
}
