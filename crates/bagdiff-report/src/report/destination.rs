//! An output file that never overwrites an input, and is written atomically.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use bagdiff::{Error, Result};
use same_file::Handle;
use walkdir::WalkDir;

#[derive(Debug)]
pub struct Destination {
    /// The path as the user gave it.
    name: String,
    /// The path with every link followed.
    target: PathBuf,
}

impl Destination {
    pub fn new(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let destination =
            Self { target: resolve_path(path).map_err(|error| make_output_error(&name, &error))?, name };
        match destination.target.metadata() {
            Ok(existing) if !existing.is_file() => {
                return Err(destination.make_usage_error("is not a regular file"));
            }
            Ok(existing) if existing.permissions().readonly() => {
                return Err(destination.make_usage_error("is read-only"));
            }
            _ => {}
        }
        destination.create_temp_file()?;
        Ok(destination)
    }

    /// Fails if writing here would change `input`.
    pub fn check_distinct_from(&self, input: &Path) -> Result<()> {
        let existing = Handle::from_path(&self.target).ok();
        let is_target = |file: io::Result<Handle>| file.is_ok_and(|file| Some(&file) == existing.as_ref());
        if input == Path::new("-") {
            let same = is_target(Handle::stdin());
            return if same {
                Err(self.make_usage_error("would overwrite the standard input"))
            } else {
                Ok(())
            };
        }
        // Only regular files are opened, since opening a pipe would consume it.
        for entry in WalkDir::new(input).follow_links(true).into_iter().flatten() {
            let (path, kind) = (entry.path(), entry.file_type());
            if kind.is_dir() && path.canonicalize().is_ok_and(|directory| self.target.starts_with(directory))
            {
                return Err(self.make_usage_error(&format!("would be inside the input {}", input.display())));
            } else if kind.is_file() && existing.is_some() && is_target(Handle::from_path(path)) {
                return Err(self.make_usage_error(&format!("would overwrite the input {}", path.display())));
            }
        }
        Ok(())
    }

    /// Calls `write` with a temporary file, and then atomically replaces the target with it.
    pub fn replace(&self, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let temp_file = self.create_temp_file()?;
        match write(&temp_file).and_then(|()| self.publish(temp_file).map_err(Error::Output)) {
            Err(Error::Output(error)) => Err(make_output_error(&self.name, &error)),
            other => other,
        }
    }

    /// Creates an unnamed file, so that a process that is killed while it writes leaves nothing behind.
    fn create_temp_file(&self) -> Result<File> {
        tempfile::tempfile_in(self.directory())
            .map_err(|error| make_output_error(&self.name, &error.kind().into()))
    }

    fn publish(&self, mut temp_file: File) -> io::Result<()> {
        // A temporary file is private by default, and a report should have the usual permissions.
        let create = |path: &Path| File::create_new(path);
        let mut named = tempfile::Builder::new().prefix(".bagdiff").make_in(self.directory(), create)?;
        if let Ok(existing) = self.target.metadata() {
            named.as_file().set_permissions(existing.permissions())?;
        }
        temp_file.rewind()?;
        io::copy(&mut temp_file, named.as_file_mut())?;
        named.as_file().sync_data()?;
        named.persist(&self.target).map(drop).map_err(|failure| failure.error)
    }

    fn directory(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    fn make_usage_error(&self, reason: &str) -> Error {
        Error::usage(format!("the report {} {reason}; choose another path", self.name))
    }
}

/// Returns the absolute path of a file that may not exist yet, in a directory that must.
fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let path = std::path::absolute(path)?;
        let (directory, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(directory.canonicalize()?.join(name))
    })
}

fn make_output_error(name: &str, error: &io::Error) -> Error {
    Error::Output(io::Error::new(error.kind(), format!("{name}: {error}")))
}
