//! The interface of a local directory or a remote prefix, and the rules that their listings share.

use std::cmp::Ordering;
use std::path::{Path, is_separator};
use std::sync::Arc;

use bagdiff::{Error, Result};
use foldhash::HashSet;

use super::layout::{DELTA_LAKE, get_data_extension};
use super::{FileSet, InputFile};
use crate::options::Format;

/// A path below a [`Directory`], with `/` as its separator, and the size of the file in bytes.
pub(crate) type FileEntry = (String, u64);

/// A local directory or a prefix in an object store.
#[cfg_attr(not(feature = "delta"), allow(dead_code, reason = "only Delta Lake tables name their files"))]
pub(crate) trait Directory: Send + Sync {
    /// Returns the path or URL, for messages.
    fn get_name(&self) -> String;

    /// Returns the subdirectory at `path`.
    fn join(&self, path: &str) -> Arc<dyn Directory>;

    /// Returns whether `files` still are the data files of the directory, in the same versions.
    fn is_unchanged(&self, files: &[InputFile]) -> Result<bool>;

    /// Lists every file at every depth, in no defined order.
    fn list_entries(&self) -> Result<Vec<FileEntry>>;

    /// Returns the files at `entries`, which will be read in that order. Either this call or the first read fails
    /// if a file is missing or has another size.
    fn get_files(&self, entries: &[FileEntry]) -> Result<Vec<InputFile>>;

    /// Reads the whole file at `path`.
    fn read_file(&self, path: &str) -> Result<Vec<u8>>;
}

/// What a path, a URL or a glob pattern names.
pub(crate) enum Target {
    /// A file, or a pipe if the flag is set.
    File(InputFile, bool),
    /// The files that a pattern matches.
    Shards(FileSet),
    Directory(Listing),
    Delta(Arc<dyn Directory>),
}

/// The contents of a directory that is not itself a Delta Lake table.
#[derive(Clone)]
pub(crate) struct Listing {
    pub directory: Arc<dyn Directory>,
    /// The data files outside `delta_paths`. There may be none.
    pub file_set: FileSet,
    /// The relative paths of the subdirectories that are Delta Lake tables.
    pub delta_paths: Arc<[String]>,
}

/// Collects the entries of a directory, in any order.
#[derive(Default)]
pub(super) struct ListingBuilder {
    pub files: Vec<InputFile>,
    /// The files that are not empty, and whose name or that of a directory above them is hidden.
    pub hidden_paths: Vec<String>,
    pub delta_paths: Vec<String>,
}

impl ListingBuilder {
    /// Fails if there is no data, or if a hidden file may hold some.
    pub fn finish(mut self, directory: Arc<dyn Directory>) -> Result<Listing> {
        let name = directory.get_name();
        if self.files.is_empty() && self.delta_paths.is_empty() {
            let message = "the directory has no shards (names that begin with _ or . are skipped)";
            return Err(Error::input(&name, message));
        }
        self.files.sort_unstable_by(|a, b| compare_paths(&a.name, &b.name));
        self.delta_paths.sort_unstable();
        check_hidden_files(&name, &self.hidden_paths, &self.files)?;
        let file_set = FileSet::from_shards(name.len(), name, self.files);
        Ok(Listing { directory, file_set, delta_paths: self.delta_paths.into() })
    }
}

/// Orders paths component by component, without parsing them: the separator sorts before every other byte.
pub(super) fn compare_paths(a: &str, b: &str) -> Ordering {
    let prefix_len = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let get_key =
        |path: &str| path.as_bytes().get(prefix_len).map(|&byte| (!is_separator(byte.into()), byte));
    get_key(a).cmp(&get_key(b))
}

/// Creates the error for the input `name`, which has files of the table `table_name` in this `format`.
pub(crate) fn make_table_format_error(name: &str, table_name: &str, format: &str) -> Error {
    let subject = if table_name == name { "the directory" } else { table_name };
    if format == DELTA_LAKE {
        return Error::input(name, format!("{subject} is {format}, whose files may include deleted rows"))
            .with_hint("give the directory of that table as the input");
    }
    let message =
        format!("{subject} is {format}, which is not supported: its files may include deleted rows");
    Error::input(name, message)
        .with_hint("export the table to Parquet, or compare it as a data frame from Python")
}

/// Fails if one of `hidden_paths` has the extension of one of `files` or of a table format. JSON beside
/// another format is taken for a manifest, and a name such as `.gitignore` for a configuration file.
fn check_hidden_files(name: &str, hidden_paths: &[String], files: &[InputFile]) -> Result<()> {
    if hidden_paths.is_empty() {
        return Ok(());
    }
    let extensions: HashSet<_> = files.iter().map(|file| get_data_extension(file.as_path())).collect();
    let may_hold_data = |path: &Path| {
        let extension = get_data_extension(path);
        let is_dotfile = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        extensions.contains(&extension) && !(is_dotfile && extension.is_none())
            || Format::from_path(path).is_some_and(|format| format != Format::Json)
    };
    match hidden_paths.iter().find(|path| may_hold_data(Path::new(path))) {
        None => Ok(()),
        Some(path) => Err(Error::input(
            name,
            format!("{path} may hold data, but names that begin with _ or . are not read"),
        )
        .with_hint("rename it to include it, or move it out of the directory")),
    }
}
