//! Objects and prefixes in S3, Google Cloud Storage and Azure, and files on web servers.

mod error;
mod objects;
mod runtime;
mod store;
mod web;

use std::io;
use std::sync::{Arc, OnceLock};

use bagdiff::{Error, Resources, Result};
use foldhash::HashSet;
use futures_util::{StreamExt, TryStreamExt};
use glob::Pattern;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::layout::{
    DELTA_LAKE, DELTA_LOG, ICEBERG, TABLE_LOGS, is_hidden_name, is_iceberg_metadata, is_known_metadata,
    match_table_log,
};
use super::listing::{
    Directory, FileEntry, Listing, ListingBuilder, Target, compare_paths, make_table_format_error,
};
use super::pattern::{MATCH_OPTIONS, make_no_match_error, make_pattern_error, split_pattern};
use super::url::{Provider, format_location, split_scheme};
use super::{FileSet, InputFile, make_read_error};
use crate::options::Format;
use error::convert_error;
use objects::{Client, Object};
use runtime::Runtime;

/// Finds the object, the prefix or the glob pattern at `url`. A key is taken literally, as the clouds' tools do.
pub(super) fn discover_url(url: &str, resources: &Resources) -> Result<Target> {
    let name = format_location(url.as_ref());
    let make_error = |error| make_read_error(&name, error);
    let Some((provider, scheme, rest)) =
        split_scheme(url).filter(|(provider, ..)| *provider != Provider::Http)
    else {
        let file = web::open_web_file(url, &name, resources).map_err(make_error)?;
        // Like a pipe, a URL with no extension takes the format of the other side.
        let is_stream = !file.is_rereadable() || file.as_path().extension().is_none();
        return Ok(Target::File(file, is_stream));
    };
    if name != url {
        return Err(Error::input(&name, "the URL must have no credentials and no query string")
            .with_hint("put the credentials in the standard environment variables of the cloud"));
    }
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let bucket_url = format!("{scheme}://{bucket}");
    let runtime = Runtime::new(resources).map_err(make_error)?;
    let store =
        store::build_store(provider, &bucket_url).map_err(|error| make_error(convert_error(error)))?;
    let bucket = Prefix::new(Client::new(runtime, store, resources), bucket_url, "");

    let mut metadata = None;
    if !key.is_empty() && !key.ends_with('/') {
        let (store, path) = (bucket.client.store.clone(), bucket.parse_key(key)?);
        match bucket.client.runtime.run(async move { store.head(&path).await.map_err(convert_error) }) {
            Ok(found) => metadata = Some(found),
            // A policy may allow a prefix to be listed, but not the object of that name to be read.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {}
            Err(error) => return Err(make_error(error)),
        }
    }
    // An empty object may be the marker of a directory.
    if metadata.as_ref().is_none_or(|metadata| metadata.size == 0) {
        let prefix = bucket.with_key(key);
        let objects = prefix.list_objects(true)?;
        if objects.last().is_some_and(|(path, _)| is_in_delta_log(path)) {
            return Ok(Target::Delta(Arc::new(prefix)));
        } else if !objects.is_empty() {
            return prefix.make_listing(objects, None).map(Target::Directory);
        }
    }
    match (metadata, split_pattern(key)) {
        (Some(ObjectMeta { location, size, e_tag, .. }), _) => {
            let mut files = bucket.client.make_files(vec![(name, Object::new(location, size, e_tag))]);
            Ok(Target::File(files.remove(0), false))
        }
        (None, Some((base, pattern))) => {
            let pattern = Pattern::new(pattern).map_err(|error| make_pattern_error(&name, error))?;
            let prefix = bucket.with_key(base);
            let listing = prefix.make_listing(prefix.list_objects(false)?, Some((&name, &pattern)))?;
            Ok(Target::Shards(FileSet { name, ..listing.file_set }))
        }
        (None, None) => Err(Error::input(&name, "no object has this name or this prefix")),
    }
}

fn is_in_delta_log(path: &str) -> bool {
    path.split_once('/').is_some_and(|(directory, _)| directory == DELTA_LOG)
}

/// Iterates over the directories above `path`, innermost first.
fn iter_parents(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(index, _)| &path[..index])
}

/// Returns the directory and the description of the table whose transaction log has the file at `path`.
fn find_table_log(path: &str) -> Option<(&str, &'static str)> {
    let split_last = |path| str::rsplit_once(path, '/').unwrap_or(("", path));
    if is_iceberg_metadata(path.as_ref()) {
        return Some((split_last(split_last(path).0).0, ICEBERG));
    }
    iter_parents(path).map(split_last).find_map(|(table, name)| Some((table, match_table_log(name)?)))
}

#[derive(Clone)]
struct Prefix {
    client: Arc<Client>,
    bucket_url: String,
    /// It has no separator at either end.
    key: String,
    /// The result of the first [`Directory::is_unchanged`]. Conditional reads make later listings unnecessary.
    is_unchanged: OnceLock<bool>,
}

impl Prefix {
    fn new(client: Arc<Client>, bucket_url: String, key: &str) -> Self {
        Self { client, bucket_url, key: key.trim_matches('/').into(), is_unchanged: OnceLock::new() }
    }

    /// Returns the prefix at `path` below this one.
    fn with_key(&self, path: &str) -> Self {
        Self::new(self.client.clone(), self.bucket_url.clone(), &format!("{}/{path}", self.key))
    }

    fn format_url(&self, path: &str) -> String {
        [&self.bucket_url, &self.key, path]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("/")
    }

    /// Returns the key at `path` below this prefix.
    fn parse_key(&self, path: &str) -> Result<Path> {
        Path::parse(format!("{}/{path}", self.key))
            .map_err(|error| Error::input(&self.format_url(path), format!("the key is not valid: {error}")))
    }

    /// Lists the objects, with their relative paths. If it `stops_at_delta_log`, the last may be in that log.
    fn list_objects(&self, stops_at_delta_log: bool) -> Result<Vec<(String, Object)>> {
        let (mut stream, key_len) = (self.client.store.list(Some(&self.parse_key("")?)), self.key.len());
        let list = async move {
            let mut objects = Vec::new();
            while let Some(ObjectMeta { location, size, e_tag, .. }) =
                stream.try_next().await.map_err(convert_error)?
            {
                let path =
                    location.as_ref().get(key_len..).unwrap_or_default().trim_start_matches('/').to_owned();
                let is_last = stops_at_delta_log && is_in_delta_log(&path);
                objects.extend((!path.is_empty()).then(|| (path, Object::new(location, size, e_tag))));
                if is_last {
                    break;
                }
            }
            Ok(objects)
        };
        self.client.runtime.run(list).map_err(|error| make_read_error(&self.get_name(), error))
    }

    fn make_listing(
        &self,
        objects: Vec<(String, Object)>,
        pattern: Option<(&str, &Pattern)>,
    ) -> Result<Listing> {
        self.check_ancestors()?;
        let builder = self.classify_objects(objects, pattern)?;
        match pattern {
            Some((name, _)) if builder.files.is_empty() => Err(make_no_match_error(name)),
            _ => builder.finish(Arc::new(self.clone())),
        }
    }

    /// Applies the rules of a local directory to those `objects` that match `pattern`, which is beside its URL.
    fn classify_objects(
        &self,
        objects: Vec<(String, Object)>,
        pattern: Option<(&str, &Pattern)>,
    ) -> Result<ListingBuilder> {
        let mut table_logs = foldhash::HashMap::default();
        for (directory, format) in objects.iter().filter_map(|(path, _)| find_table_log(path)) {
            // A Delta Lake table may also publish the metadata of another format.
            let known = table_logs.entry(directory.to_owned()).or_insert(format);
            *known = if format == DELTA_LAKE { format } else { known };
        }
        let directories: HashSet<_> =
            objects.iter().flat_map(|(path, _)| iter_parents(path)).map(String::from).collect();
        let (mut builder, mut data_objects, mut delta_paths) =
            (ListingBuilder::default(), Vec::new(), HashSet::default());
        for (path, object) in objects {
            let is_match = |(_, pattern): (_, &Pattern)| {
                iter_parents(&path).chain([&*path]).any(|path| pattern.matches_with(path, MATCH_OPTIONS))
            };
            let is_marker = object.len == 0
                && (directories.contains(&path) || Format::from_path(path.as_ref()).is_none());
            if is_marker || !pattern.is_none_or(is_match) || path.split('/').any(is_known_metadata) {
                continue;
            }
            let is_hidden = |(index, name)| is_hidden_name(name, index > 0);
            match iter_parents(&path)
                .chain([""])
                .filter_map(|directory| table_logs.get_key_value(directory))
                .last()
            {
                Some((directory, &DELTA_LAKE))
                    if pattern.is_none() && !directory.rsplit('/').any(|name| is_hidden_name(name, true)) =>
                {
                    delta_paths.insert(directory);
                }
                Some((directory, format)) => {
                    let name = pattern.map_or(self.get_name(), |(name, _)| name.into());
                    return Err(make_table_format_error(&name, &self.format_url(directory), format));
                }
                None if path.rsplit('/').enumerate().any(is_hidden) => {
                    builder.hidden_paths.extend((object.len > 0).then(|| self.format_url(&path)))
                }
                None => data_objects.push((self.format_url(&path), object)),
            }
        }
        data_objects.sort_unstable_by(|a, b| compare_paths(&a.0, &b.0));
        builder.files = self.client.make_files(data_objects);
        builder.delta_paths = delta_paths.into_iter().cloned().collect();
        Ok(builder)
    }

    /// Fails if the prefix is inside a table that has a transaction log. Only what may be listed is checked.
    fn check_ancestors(&self) -> Result<()> {
        let mut searches = Vec::new();
        for parent in iter_parents(&self.key).chain([""]).filter(|_| !self.key.is_empty()) {
            let child = self.key[parent.len()..].trim_start_matches('/').split('/').next();
            let iceberg = (child == Some("data")).then_some(("metadata", ICEBERG));
            for (log_name, format) in TABLE_LOGS.into_iter().chain(iceberg) {
                let Ok(path) = Path::parse(format!("{parent}/{log_name}")) else { continue };
                let mut stream = self.client.store.list(Some(&path));
                let search = async move {
                    while let Some(Ok(metadata)) = stream.next().await {
                        if format != ICEBERG || is_iceberg_metadata(metadata.location.as_ref().as_ref()) {
                            return true;
                        }
                    }
                    false
                };
                searches.push((parent, format, self.client.runtime.spawn(search)));
            }
        }
        for (parent, format, search) in searches {
            if self
                .client
                .runtime
                .wait_for(&search)
                .map_err(|error| make_read_error(&self.get_name(), error))?
            {
                return Err(make_table_format_error(
                    &self.get_name(),
                    &format!("{}/{parent}", self.bucket_url),
                    format,
                ));
            }
        }
        Ok(())
    }
}

impl Directory for Prefix {
    fn get_name(&self) -> String {
        self.format_url("")
    }

    fn join(&self, path: &str) -> Arc<dyn Directory> {
        Arc::new(self.with_key(path))
    }

    fn is_unchanged(&self, files: &[InputFile]) -> Result<bool> {
        if let Some(&is_unchanged) = self.is_unchanged.get() {
            return Ok(is_unchanged);
        }
        let current = self.classify_objects(self.list_objects(false)?, None)?.files;
        let is_same = |(a, b): (&InputFile, &InputFile)| (&a.name, a.version) == (&b.name, b.version);
        Ok(*self
            .is_unchanged
            .get_or_init(|| current.len() == files.len() && current.iter().zip(files).all(is_same)))
    }

    fn list_entries(&self) -> Result<Vec<FileEntry>> {
        Ok(self.list_objects(false)?.into_iter().map(|(path, object)| (path, object.len)).collect())
    }

    fn get_files(&self, entries: &[FileEntry]) -> Result<Vec<InputFile>> {
        let make_object = |(path, len): &FileEntry| {
            Ok((self.format_url(path), Object::new(self.parse_key(path)?, *len, None)))
        };
        Ok(self.client.make_files(entries.iter().map(make_object).collect::<Result<_>>()?))
    }

    fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        let (store, key) = (self.client.store.clone(), self.parse_key(path)?);
        let read = async move { store.get(&key).await?.bytes().await };
        let bytes = self.client.runtime.run(async { read.await.map_err(convert_error) });
        bytes.map(Vec::from).map_err(|error| make_read_error(&self.format_url(path), error))
    }
}
