//! Opens a path, a URL or a [`ByteSource`] as a table, in the format that its options or its extension give.

mod collection;
mod signature;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bagdiff::{Error, Resources, Result};

use crate::formats::csv::CsvTable;
#[cfg(feature = "delta")]
use crate::formats::delta::open as open_delta;
use crate::formats::hive::HivePartitions;
use crate::formats::json::JsonTable;
use crate::formats::lines::LineTable;
#[cfg(feature = "workbook")]
use crate::formats::workbook::list_filled_sheets;
use crate::options::{Compression, Format, ReadOptions};
use crate::storage::{
    ByteSource, DELTA_LAKE, Directory, FileSet, InputFile, Listing, MemoryFile, Target, discover_target,
    make_table_format_error,
};
use crate::table::Table;

/// A file, a pipe, a directory or a Delta Lake table that has been found, but not read.
#[derive(Clone)]
pub struct Input {
    file_set: FileSet,
    origin: Origin,
    /// It has no extension of its own, as a pipe or `/dev/stdin`.
    is_stream: bool,
}

#[derive(Clone)]
enum Origin {
    /// The files are one table, whatever their names.
    Files,
    /// The directory is listed again to detect added and removed files.
    Directory(Listing),
    /// The transaction log selects the files when the table is opened.
    Delta(Arc<dyn Directory>),
}

impl fmt::Debug for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Input").field(&self.file_set.name).finish()
    }
}

impl Input {
    /// Calls [`discover_with_resources`](Self::discover_with_resources) with the default resources.
    pub fn discover(path: &Path) -> Result<Self> {
        Self::discover_with_resources(path, &Resources::default())
    }

    /// Finds the files of `path`, which is `-` for standard input, a pipe, a file, a directory, a URL or a glob
    /// pattern. A remote input keeps `resources`, to limit and to cancel its downloads.
    ///
    /// # Errors
    /// Fails if `path` cannot be listed, or is a directory that has no data file, has a hidden file that may hold
    /// data, belongs to a Hudi or Iceberg table, or is part of a Delta Lake table.
    pub fn discover_with_resources(path: &Path, resources: &Resources) -> Result<Self> {
        let (file_set, origin, is_stream) = match discover_target(path, resources)? {
            Target::File(file, is_stream) => (FileSet::from_file(file), Origin::Files, is_stream),
            Target::Shards(file_set) => (file_set, Origin::Files, false),
            Target::Directory(listing) => (listing.file_set.clone(), Origin::Directory(listing), false),
            Target::Delta(directory) => return Ok(Self::from_delta(directory)),
        };
        Ok(Self { file_set, origin, is_stream })
    }

    fn from_delta(directory: Arc<dyn Directory>) -> Self {
        let file_set = FileSet::from_shards(0, directory.get_name(), Vec::new());
        Self { file_set, origin: Origin::Delta(directory), is_stream: false }
    }

    /// Creates an input of one file in any storage. The extension of `name` gives its format.
    ///
    /// # Errors
    /// Fails if [`ByteSource::get_version`] does.
    pub fn from_source(name: &str, source: Arc<dyn ByteSource>) -> Result<Self> {
        let file = InputFile::new(name.to_owned(), source)?;
        Ok(Self {
            is_stream: !file.is_rereadable(),
            file_set: FileSet::from_file(file),
            origin: Origin::Files,
        })
    }

    /// Creates an input from the `bytes` of a file. The extension of `name` gives its format.
    pub fn from_bytes(name: &str, bytes: impl Into<Arc<[u8]>>) -> Result<Self> {
        Self::from_source(name, Arc::new(MemoryFile(bytes.into())))
    }

    /// Returns the path, or the URL without its credentials.
    pub fn name(&self) -> &str {
        &self.file_set.name
    }

    /// Returns whether the input is a Delta Lake table, to which [`ReadOptions::table_version`] applies.
    pub fn is_delta(&self) -> bool {
        matches!(self.origin, Origin::Delta(_))
    }

    /// Returns whether the input can be opened more than once, which a pipe cannot.
    pub fn is_rereadable(&self) -> bool {
        !self.is_stream
    }

    /// Returns the format that `options` or the extensions give, if any. That of a Delta Lake table is Parquet.
    ///
    /// # Errors
    /// Fails if the files of a directory have different formats, or if a Delta Lake table is among them.
    pub fn detect_format(&self, options: &ReadOptions) -> Result<Option<Format>> {
        match &self.origin {
            Origin::Delta(_) => return Ok(Some(Format::Parquet)),
            Origin::Directory(listing) if let Some(path) = listing.delta_paths.first() => {
                let table_name = listing.directory.join(path).get_name();
                return Err(make_table_format_error(self.name(), &table_name, DELTA_LAKE));
            }
            _ => {}
        }
        if options.raw_terminator.is_some() || options.format.is_some() {
            return Ok(options.raw_terminator.map(|_| Format::Lines).or(options.format));
        }
        let get_format =
            |file: &InputFile| Format::from_path(file.as_path()).filter(|&format| format != Format::Lines);
        let FileSet { name, files, .. } = &self.file_set;
        let format = get_format(&files[0]);
        match files.iter().find(|file| get_format(file) != format) {
            None => Ok(format.or(options.implies_csv().then_some(Format::Csv))),
            Some(other) => {
                Err(Error::input(name, format!("{} and {} are not in one format", files[0].name, other.name))
                    .with_hint("move one out of the directory, or set the format of all with `input`"))
            }
        }
    }

    /// Opens the input as one table. A pipe with no format takes `other_format`, which is that of the other
    /// side, if it is a text format.
    pub fn open(
        &self,
        other_format: Option<Format>,
        options: &ReadOptions,
        resources: &Resources,
    ) -> Result<Box<dyn Table>> {
        if let Origin::Delta(directory) = &self.origin {
            return open_delta(directory, options, resources);
        }
        let inherited_format = other_format.filter(|format| self.is_stream && format.is_text());
        let format = self.detect_format(options)?.or(inherited_format).unwrap_or(Format::Lines);
        let input @ FileSet { name, files, is_directory, .. } = &self.check_content(format, options)?;
        if !format.is_text()
            && let Some(file) = files.iter().find(|file| Compression::from_path(file.as_path()).is_some())
        {
            return Err(Error::input(&file.name, "only text formats can be read compressed")
                .with_hint("decompress it first"));
        }
        let partitions = HivePartitions::parse(input)?;
        if partitions.is_some() && options.raw_terminator.is_some() {
            let message = "raw records cannot include the values of its column=value directories";
            return Err(Error::input(name, message)
                .with_hint("compare one partition at a time, or compare the files as text"));
        }
        let table: Box<dyn Table> = match format {
            Format::Lines => Box::new(LineTable::open(input, options, resources)?),
            Format::Csv | Format::Tsv => Box::new(CsvTable::open(input, format, options, resources)?),
            Format::Json | Format::JsonLines => Box::new(JsonTable::open(input, format, options, resources)?),
            #[cfg(feature = "ipc")]
            Format::Arrow => Box::new(crate::formats::ipc::IpcTable::open(input, resources)?),
            #[cfg(not(feature = "ipc"))]
            Format::Arrow => {
                return Err(Error::input(name, crate::options::format_missing_feature("Arrow IPC", "ipc")));
            }
            #[cfg(feature = "parquet")]
            Format::Parquet => Box::new(crate::formats::parquet::ParquetTable::open(input, resources)?),
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => {
                return Err(Error::input(name, crate::options::format_missing_feature("Parquet", "parquet")));
            }
            Format::Xlsx | Format::Xls | Format::Xlsb | Format::Ods if *is_directory => {
                return Err(Error::input(name, "a directory of workbooks is not one table")
                    .with_hint("compare one workbook at a time"));
            }
            #[cfg(not(feature = "workbook"))]
            Format::Xlsx | Format::Xls | Format::Xlsb | Format::Ods => {
                return Err(Error::input(
                    name,
                    crate::options::format_missing_feature("workbooks", "workbook"),
                ));
            }
            #[cfg(feature = "workbook")]
            Format::Xlsx | Format::Xls | Format::Xlsb | Format::Ods => {
                Box::new(crate::formats::workbook::open(&files[0], format, options, resources)?)
            }
        };
        Ok(match partitions {
            Some(partitions) => partitions.add_columns(table, format),
            None => table,
        })
    }

    /// Returns the names of the worksheets that are not empty, in order.
    ///
    /// # Errors
    /// Fails if the input is not one readable workbook.
    pub fn list_sheets(&self, options: &ReadOptions, resources: &Resources) -> Result<Vec<String>> {
        let format =
            self.detect_format(options)?.filter(|format| format.is_workbook() && !self.file_set.is_directory);
        let format =
            format.ok_or_else(|| Error::input(self.name(), "it is not a workbook, so it has no sheets"))?;
        list_filled_sheets(&self.check_content(format, options)?.files[0], format, resources)
    }

    /// Checks the signature of the first file, and returns the files from which to read it again.
    fn check_content(&self, format: Format, options: &ReadOptions) -> Result<FileSet> {
        let mut file_set = self.file_set.clone();
        if options.raw_terminator.is_none() {
            let mut file = file_set.files[0].clone();
            let prefix = file.peek(signature::PREFIX_LEN)?;
            signature::check_signature(&file, &prefix, format)?;
            if !file.is_rereadable() {
                Arc::make_mut(&mut file_set.files)[0] = file;
            }
        }
        Ok(file_set)
    }

    /// Returns the number of files, which is 0 for a Delta Lake table.
    pub fn file_count(&self) -> usize {
        self.file_set.files.len()
    }

    /// Checks that no file has been changed, added or removed since the input was discovered.
    pub fn check_unchanged(&self) -> Result<()> {
        self.check_versions(true)
    }

    /// Like [`check_unchanged`](Self::check_unchanged), but may ignore added files, which saves listing a directory.
    pub fn check_known_files(&self) -> Result<()> {
        // An object store lists a thousand versions in one request.
        self.check_versions(crate::is_url(self.name().as_ref()))
    }

    fn check_versions(&self, lists_directory: bool) -> Result<()> {
        let FileSet { name, files, .. } = &self.file_set;
        let is_unchanged = match &self.origin {
            Origin::Directory(listing) if lists_directory => listing.directory.is_unchanged(files)?,
            // A version of a Delta Lake table is immutable.
            _ => files.iter().all(InputFile::is_unchanged),
        };
        if is_unchanged {
            return Ok(());
        }
        Err(Error::input(name, "it changed while it was being read")
            .with_hint("run again when no process is writing to it"))
    }
}

#[cfg(not(feature = "workbook"))]
fn list_filled_sheets(file: &InputFile, _: Format, _: &Resources) -> Result<Vec<String>> {
    Err(Error::input(&file.name, crate::options::format_missing_feature("workbooks", "workbook")))
}

#[cfg(not(feature = "delta"))]
fn open_delta(directory: &Arc<dyn Directory>, _: &ReadOptions, _: &Resources) -> Result<Box<dyn Table>> {
    Err(Error::input(&directory.get_name(), crate::options::format_missing_feature(DELTA_LAKE, "delta")))
}
