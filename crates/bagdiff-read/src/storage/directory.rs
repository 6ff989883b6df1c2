//! Local directories and glob patterns.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bagdiff::{Error, Result};
use walkdir::WalkDir;

use super::layout::{
    DELTA_LAKE, DELTA_LOG, ICEBERG, is_hidden_name, is_iceberg_metadata, is_known_metadata, match_table_log,
};
use super::listing::{Directory, FileEntry, ListingBuilder, Target, compare_paths, make_table_format_error};
use super::local::make_version;
use super::pattern::{MATCH_OPTIONS, make_no_match_error, make_pattern_error, split_pattern};
use super::{ByteSource, FileSet, InputFile, LocalFile};

struct LocalDirectory(PathBuf);

enum Entry {
    Data(InputFile),
    /// Its name, or that of a directory above it, is hidden.
    Hidden(InputFile),
    DeltaTable(PathBuf),
}

/// Lists the data files at every depth below `root`, unless it is a Delta Lake table.
///
/// Fails if there is none, if a skipped file may hold data, or if a transaction log selects the live files.
pub(super) fn discover_directory(root: &Path) -> Result<Target> {
    let directory = Arc::new(LocalDirectory(root.into()));
    if root.join(DELTA_LOG).is_dir() {
        return Ok(Target::Delta(directory));
    }
    check_ancestors(root)?;
    let mut builder = ListingBuilder::default();
    visit_files(root, |entry| match entry {
        Entry::Data(file) => builder.files.push(file),
        Entry::Hidden(file) => builder.hidden_paths.extend(file.version.map(|_| file.name)),
        Entry::DeltaTable(path) => {
            builder.delta_paths.push(format_path(path.strip_prefix(root).unwrap_or(&path)))
        }
    })?;
    builder.finish(directory).map(Target::Directory)
}

/// Lists the files that `pattern` matches, and those in the directories that it matches.
pub(super) fn expand_pattern(pattern: &str) -> Result<FileSet> {
    let (mut files, mut checked_directory) = (Vec::new(), None);
    for path in glob::glob_with(pattern, MATCH_OPTIONS).map_err(|error| make_pattern_error(pattern, error))? {
        let path =
            path.map_err(|error| Error::Read { name: format_path(error.path()), source: error.into() })?;
        if path.file_name().is_some_and(|name| is_known_metadata(&name.to_string_lossy())) {
            continue;
        } else if !path.is_dir() {
            if path.parent() != checked_directory.as_deref() {
                check_ancestors(&path)?;
                checked_directory = path.parent().map(Path::to_owned);
            }
            files.push(make_file(&path)?);
            continue;
        }
        match discover_directory(&path)? {
            Target::Directory(listing) if listing.delta_paths.is_empty() => {
                files.extend_from_slice(&listing.file_set.files)
            }
            _ => return Err(make_table_format_error(pattern, &format_path(&path), DELTA_LAKE)),
        }
    }
    if files.is_empty() {
        return Err(make_no_match_error(pattern));
    }
    // With `**`, a file can match both itself and through a directory above it.
    files.sort_unstable_by(|a, b| compare_paths(&a.name, &b.name));
    files.dedup_by(|a, b| a.name == b.name);
    let base = split_pattern(pattern).map_or("", |(base, _)| base);
    let is_prefix = |prefix: &&str| files.iter().all(|file| file.name.starts_with(prefix));
    let prefix_len = [base, base.trim_start_matches("./")].into_iter().find(is_prefix).map_or(0, str::len);
    Ok(FileSet::from_shards(prefix_len, pattern.into(), files))
}

impl Directory for LocalDirectory {
    fn get_name(&self) -> String {
        format_path(&self.0)
    }

    fn join(&self, path: &str) -> Arc<dyn Directory> {
        Arc::new(Self(self.0.join(path)))
    }

    fn is_unchanged(&self, files: &[InputFile]) -> Result<bool> {
        let (mut file_count, mut is_unchanged) = (0, true);
        let result = visit_files(&self.0, |entry| {
            if let Entry::Data(current) = entry {
                let index = files.binary_search_by(|file| compare_paths(&file.name, &current.name));
                is_unchanged &= index.is_ok_and(|index| files[index].version == current.version);
                file_count += 1;
            }
        });
        Ok(result.is_ok() && is_unchanged && file_count == files.len())
    }

    fn list_entries(&self) -> Result<Vec<FileEntry>> {
        let mut entries = Vec::new();
        for entry in WalkDir::new(&self.0).follow_links(true) {
            let entry = entry.map_err(|error| Error::Read { name: self.get_name(), source: error.into() })?;
            // A writer may have renamed its temporary file since the directory was read.
            if let Ok(metadata) = entry.metadata()
                && let Ok(path) = entry.path().strip_prefix(&self.0)
                && metadata.is_file()
            {
                entries.push((format_path(path).replace(std::path::MAIN_SEPARATOR, "/"), metadata.len()));
            }
        }
        Ok(entries)
    }

    fn get_files(&self, entries: &[FileEntry]) -> Result<Vec<InputFile>> {
        let get_file = |(path, expected_len): &FileEntry| {
            let file = make_file(&self.0.join(path))?;
            match file.version.map_or(0, |version| version.len) {
                len if len == *expected_len => Ok(file),
                len => {
                    Err(Error::input(&file.name, format!("expected {expected_len} bytes, but it has {len}")))
                }
            }
        };
        entries.iter().map(get_file).collect()
    }

    fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        let path = self.0.join(path);
        std::fs::read(&path).map_err(|source| Error::Read { name: format_path(&path), source })
    }
}

fn make_file(path: &Path) -> Result<InputFile> {
    let name = format_path(path);
    let version = match path.metadata() {
        Ok(metadata) => make_version(&metadata),
        Err(source) => return Err(Error::Read { name, source }),
    };
    let source = path.to_str().is_none().then(|| Arc::new(LocalFile(path.into())) as Arc<dyn ByteSource>);
    Ok(InputFile { name, version, source })
}

/// Calls `on_entry` with each file below `root` that is not known metadata, in no defined order.
fn visit_files(root: &Path, mut on_entry: impl FnMut(Entry)) -> Result<()> {
    let mut entries = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();
    // The depth of the outermost hidden entry on the current path.
    let mut hidden_depth = None;
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            // A hidden symbolic link with no target, such as an editor's lock, holds no data.
            Err(error) if error.path().is_some_and(is_hidden_dangling_link) => continue,
            Err(error) => {
                return Err(Error::Read {
                    name: format_path(error.path().unwrap_or(root)),
                    source: error.into(),
                });
            }
        };
        let (path, is_directory) = (entry.path(), entry.file_type().is_dir());
        let file_name = entry.file_name().to_string_lossy();
        if let Some(format) = match_table_log(&file_name) {
            return Err(make_log_error(root, path.parent().unwrap_or(root), format));
        } else if is_iceberg_metadata(path) {
            return Err(make_log_error(root, path.ancestors().nth(2).unwrap_or(root), ICEBERG));
        } else if is_known_metadata(&file_name) {
            if is_directory {
                entries.skip_current_dir();
            }
            continue;
        }
        hidden_depth = (hidden_depth.filter(|&depth| depth < entry.depth())).or(is_hidden_name(
            &file_name,
            is_directory,
        )
        .then_some(entry.depth()));
        match (is_directory, hidden_depth) {
            (true, None) if path.join(DELTA_LOG).is_dir() => {
                on_entry(Entry::DeltaTable(path.into()));
                entries.skip_current_dir();
            }
            (true, _) => {}
            (false, None) => on_entry(Entry::Data(make_file(path)?)),
            (false, Some(_)) => on_entry(Entry::Hidden(make_file(path)?)),
        }
    }
    Ok(())
}

/// Formats `path` with each byte that is not UTF-8 as `%XX`, so that different paths have different names.
fn format_path(path: &Path) -> String {
    let mut name = String::with_capacity(path.as_os_str().len());
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        name.push_str(chunk.valid());
        chunk.invalid().iter().for_each(|byte| _ = write!(name, "%{byte:02X}"));
    }
    name
}

fn is_hidden_dangling_link(path: &Path) -> bool {
    !path.exists() && path.file_name().is_some_and(|name| is_hidden_name(&name.to_string_lossy(), false))
}

/// Fails if `root` is inside a table that has a transaction log, as one of its partitions is.
fn check_ancestors(root: &Path) -> Result<()> {
    let Ok(absolute_root) = root.canonicalize() else { return Ok(()) };
    for (child, parent) in absolute_root.ancestors().zip(absolute_root.ancestors().skip(1)) {
        let has_iceberg_metadata = || {
            let mut entries = parent.join("metadata").read_dir().into_iter().flatten().flatten();
            entries.any(|entry| is_iceberg_metadata(&entry.path()))
        };
        let log = super::layout::TABLE_LOGS.iter().find(|(log_name, _)| parent.join(log_name).is_dir());
        if let Some((_, format)) = log {
            return Err(make_log_error(root, parent, format));
        } else if child.ends_with("data") && has_iceberg_metadata() {
            return Err(make_log_error(root, parent, ICEBERG));
        }
    }
    Ok(())
}

fn make_log_error(root: &Path, table_directory: &Path, format: &str) -> Error {
    make_table_format_error(&format_path(root), &format_path(table_directory), format)
}
