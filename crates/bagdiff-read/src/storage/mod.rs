//! The bytes under every format. A format reads a [`FileSet`] and never sees where it is stored.

mod directory;
mod layout;
mod listing;
mod local;
mod pattern;
#[cfg(feature = "object-store")]
mod remote;
#[cfg_attr(not(feature = "parquet"), allow(dead_code, reason = "only binary formats read ranges"))]
mod source;
mod url;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bagdiff::{Error, Resources, Result};

#[cfg(feature = "delta")]
pub(crate) use layout::DELTA_LOG;
pub use layout::normalize_table_name;
pub(crate) use layout::{DELTA_LAKE, TableName, parse_partition_values, remove_extensions};
#[cfg(feature = "delta")]
pub(crate) use listing::FileEntry;
pub(crate) use listing::{Directory, Listing, Target, make_table_format_error};
use local::{LocalFile, PeekedStream, StandardInput};
#[cfg(feature = "object-store")]
use remote::discover_url;
#[cfg(feature = "parquet")]
pub(crate) use source::RangeStream;
pub use source::{ByteSource, FileVersion, ReadRange};
pub(crate) use source::{MemoryFile, RangeReader};

pub use self::url::{format_location, is_url};

/// Finds what `path` names: `-` for standard input, a URL, a directory, a file, a pipe or else a glob pattern.
pub(crate) fn discover_target(path: &Path, resources: &Resources) -> Result<Target> {
    if path == Path::new("-") {
        return Ok(Target::File(InputFile::new("standard input".into(), Arc::new(StandardInput))?, true));
    }
    match path.to_str() {
        Some(url) if is_url(path) => discover_url(url, resources),
        _ if path.is_dir() => directory::discover_directory(path),
        Some(text) if pattern::split_pattern(text).is_some() && !path.exists() => {
            directory::expand_pattern(text).map(Target::Shards)
        }
        _ => {
            let file = InputFile::new(path.display().to_string(), Arc::new(LocalFile(path.into())))?;
            Ok(Target::File(file, !path.is_file() || path.starts_with("/dev")))
        }
    }
}

#[cfg(not(feature = "object-store"))]
fn discover_url(url: &str, _: &Resources) -> Result<Target> {
    let message = crate::options::format_missing_feature("URLs", "object-store");
    Err(Error::input(&format_location(url.as_ref()), message))
}

/// A remote source reports cancellation as an [`Error`] inside `source`.
fn make_read_error(name: &str, source: io::Error) -> Error {
    source.downcast().unwrap_or_else(|source| Error::Read { name: name.into(), source })
}

/// One file or pipe of an input.
#[derive(Clone)]
pub(crate) struct InputFile {
    /// The path, for messages. Its extension gives the format.
    pub name: String,
    /// The version when the file was discovered. `None` if it can be read only once.
    pub version: Option<FileVersion>,
    /// `None` means the local path `name`, which saves two allocations for each file of a directory.
    source: Option<Arc<dyn ByteSource>>,
}

impl InputFile {
    /// Creates a file with the current version of `source`.
    pub fn new(name: String, source: Arc<dyn ByteSource>) -> Result<Self> {
        match source.get_version() {
            Ok(version) => Ok(Self { name, version, source: Some(source) }),
            Err(source) => Err(Error::Read { name, source }),
        }
    }

    fn get_source(&self) -> Arc<dyn ByteSource> {
        self.source.clone().unwrap_or_else(|| Arc::new(LocalFile(self.as_path().into())))
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&self.name)
    }

    pub fn is_rereadable(&self) -> bool {
        self.version.is_some()
    }

    /// Returns whether the file still has its `version`. A pipe never changes.
    pub fn is_unchanged(&self) -> bool {
        !self.is_rereadable() || self.get_source().get_version().is_ok_and(|version| version == self.version)
    }

    pub fn make_read_error(&self, source: io::Error) -> Error {
        make_read_error(&self.name, source)
    }

    /// Returns the first `len` bytes, or all if there are fewer. A pipe keeps them for its reader.
    pub fn peek(&mut self, len: usize) -> Result<Vec<u8>> {
        let (mut stream, mut prefix) = (self.open_stream()?, Vec::with_capacity(len));
        stream
            .by_ref()
            .take(len as u64)
            .read_to_end(&mut prefix)
            .map_err(|error| self.make_read_error(error))?;
        if !self.is_rereadable() {
            // A terminal would wait for a second end of file.
            let rest = if prefix.len() < len { Box::new(io::empty()) } else { stream };
            self.source = Some(Arc::new(PeekedStream::new(prefix.clone(), rest)));
        }
        Ok(prefix)
    }

    /// Opens the stored bytes for one sequential read.
    pub fn open_stream(&self) -> Result<Box<dyn Read + Send>> {
        self.get_source().open_stream().map_err(|error| self.make_read_error(error))
    }

    /// Opens the stored bytes for positioned reads. A file that is not rereadable is first copied to a
    /// temporary file, so it can be opened only once.
    pub fn open_ranges(&self, resources: &Resources) -> Result<RangeReader> {
        if let Some(version) = self.version {
            let ranges = self.get_source().open_ranges().map_err(|error| self.make_read_error(error))?;
            return Ok(RangeReader::new(ranges, version.len));
        }
        let directory = resources.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        let make_spill_error = |source| Error::Spill { directory: directory.clone(), source };
        let mut copy = tempfile::tempfile_in(&directory).map_err(make_spill_error)?;
        let (mut stream, mut buffer, mut len) = (self.open_stream()?, vec![0; 64 << 10], 0);
        loop {
            resources.progress.check_cancelled()?;
            match stream.read(&mut buffer) {
                Ok(0) => return Ok(RangeReader::new(Arc::new(copy), len)),
                Ok(count) => {
                    io::Write::write_all(&mut copy, &buffer[..count]).map_err(make_spill_error)?;
                    len += count as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.make_read_error(error)),
            }
        }
    }
}

/// The files of one table.
#[derive(Clone)]
pub(crate) struct FileSet {
    /// The path of the file or directory, or the pattern, for messages.
    pub name: String,
    /// The files in name order. Only a Delta Lake table may have none.
    pub files: Arc<[InputFile]>,
    pub is_directory: bool,
    /// The length of the prefix that the names of all files share, after which their relative paths begin.
    pub prefix_len: usize,
}

impl FileSet {
    pub fn from_file(file: InputFile) -> Self {
        Self {
            name: file.name.clone(),
            prefix_len: file.name.len(),
            files: Arc::new([file]),
            is_directory: false,
        }
    }

    pub fn from_shards(prefix_len: usize, name: String, files: Vec<InputFile>) -> Self {
        Self { name, files: files.into(), is_directory: true, prefix_len }
    }

    /// Returns the value of [`TableSchema::files`](crate::TableSchema::files), which is empty for a single file.
    pub fn list_file_names(&self) -> FileNames {
        FileNames(if self.is_directory { self.files.clone() } else { Arc::default() })
    }

    /// Iterates over the path of each file below the directory, which is empty for a single file.
    pub fn iter_relative_paths(&self) -> impl Iterator<Item = &Path> {
        let relative_names = self.files.iter().map(|file| &file.name[self.prefix_len..]);
        relative_names.map(|name| Path::new(name.trim_start_matches(std::path::is_separator)))
    }
}

/// The names of the files of a directory. It shares them with the input, so a clone copies none.
#[derive(Clone, Default)]
pub struct FileNames(Arc<[InputFile]>);

impl FileNames {
    /// Returns the name of the file at `index`, if there is one.
    pub fn get(&self, index: usize) -> Option<&String> {
        self.0.get(index).map(|file| &file.name)
    }

    /// Iterates over the names in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &String> {
        self.0.iter().map(|file| &file.name)
    }

    /// Returns whether there is no name, as for an input that is not a directory.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl std::ops::Index<usize> for FileNames {
    type Output = String;

    fn index(&self, index: usize) -> &String {
        &self.0[index].name
    }
}

impl PartialEq for FileNames {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for FileNames {}

impl std::fmt::Debug for FileNames {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
