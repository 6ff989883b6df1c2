//! Finds out what each input is, before any of its rows are read.

use std::path::{Path, PathBuf};

use bagdiff::{Error, PerSide, Resources, Result, Side};
use bagdiff_read::{Input, Table};
use bagdiff_sql::{Database, DatabaseLocation};

use super::sides::map_sides;
use crate::options::Options;

/// One input of a comparison.
pub enum DataSource {
    /// A file, a directory, a glob pattern, the URL of a database or an object, a pipe, or `-` for standard input.
    Path(PathBuf),
    /// A table that is already open, or in memory.
    Table(Box<dyn Table>),
}

impl<P: AsRef<Path>> From<P> for DataSource {
    fn from(path: P) -> Self {
        Self::Path(path.as_ref().into())
    }
}

impl DataSource {
    /// Returns whether the source is a database server, whose query continues unless the job is cancelled.
    pub fn is_database_server(&self) -> bool {
        let location = self.as_path().and_then(|path| DatabaseLocation::parse(path).ok()?);
        location.is_some_and(|location| location.path().is_none())
    }

    fn as_path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

/// An input whose files have been listed, or whose server has been connected to.
pub(crate) enum ResolvedSource {
    Table(Box<dyn Table>),
    Files(Input),
    Database(Database),
}

impl ResolvedSource {
    pub fn as_files(&self) -> Option<&Input> {
        if let Self::Files(input) = self { Some(input) } else { None }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Table(table) => &table.schema().name,
            Self::Files(input) => input.name(),
            Self::Database(database) => database.name(),
        }
    }
}

pub(crate) fn resolve_sources(
    sources: PerSide<DataSource>,
    options: &Options,
    resources: &Resources,
) -> Result<PerSide<ResolvedSource>> {
    let paths = sources.each_ref().map(DataSource::as_path);
    check_paths(paths, options)?;
    let are_slow = paths.iter().all(|path| path.is_some_and(|path| path.is_dir() || !path.exists()));
    let sources = map_sides(sources, are_slow, resources, |_, source| match source {
        DataSource::Table(table) => Ok(ResolvedSource::Table(table)),
        DataSource::Path(path) => match DatabaseLocation::parse(&path)? {
            Some(location) => Database::connect(&location, resources).map(ResolvedSource::Database),
            None => Input::discover_with_resources(&path, resources).map(ResolvedSource::Files),
        },
    })?;
    check_database_options(&sources, options).map(|()| sources)
}

fn check_paths(paths: PerSide<Option<&Path>>, options: &Options) -> Result<()> {
    let is_stream = |path: &Path| {
        let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
        path == Path::new("-") || is_special && path != Path::new("/dev/null")
    };
    if paths[0] == paths[1] && paths[0].is_some_and(is_stream) {
        return Err(Error::usage(
            "standard input or a pipe can be read only once, so it cannot be both inputs",
        ));
    }
    let interprets_text = !options.loose.is_empty()
        || options.names_columns()
        || options.sides.iter().any(|side| side.read.format.is_some() || side.read.encoding.is_some());
    if options.sides.iter().any(|side| side.read.raw_terminator.is_some())
        && (interprets_text || paths.contains(&None))
    {
        return Err(Error::usage("raw records are whole lines of two files").with_hint(
            "`bytes` and `zero_terminated` cannot be used with `key`, `where`, `loose`, `input` or `encoding`",
        ));
    }
    Ok(())
}

/// Fails if `table` or `query` is set for an input that is not a database, unless it is shared with one that is.
fn check_database_options(sources: &PerSide<ResolvedSource>, options: &Options) -> Result<()> {
    let is_database = |side: Side| matches!(sources[side], ResolvedSource::Database(_));
    let tables = options.sides.each_ref().map(|side| &side.table);
    for (name, values) in [("table", tables), ("query", options.sides.each_ref().map(|side| &side.query))] {
        for side in Side::BOTH.into_iter().filter(|&side| values[side].is_some() && !is_database(side)) {
            if values[0] != values[1] || !is_database(side.other()) {
                return Err(Error::invalid_option(
                    name,
                    format!("applies to a database, and {} is not one", sources[side].name()),
                ));
            }
        }
    }
    Ok(())
}
