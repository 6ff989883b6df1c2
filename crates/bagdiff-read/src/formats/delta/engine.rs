//! Gives the kernel read-only access to the transaction log, through bagdiff's own storage and Parquet reader.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};

use bagdiff::{Error, Resources, Result, lock};
use bytes::Bytes;
use delta_kernel::error::KernelResultIterator;
use delta_kernel::schema::{DataType, MetadataColumnSpec, SchemaRef, StructField, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize, FileSlice,
    FilteredEngineData, JsonHandler, KernelError, KernelResult, ParquetFooter, ParquetHandler, PredicateRef,
    StorageHandler, keep_listing,
};
use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde_json::Value as Json;
use url::Url;

use super::actions::{ActionBatch, ProjectionHandler, refuse};
use crate::formats::parquet::ParquetTable;
use crate::storage::{DELTA_LOG, Directory, FileSet, InputFile};
use crate::{Table, Value};

/// The location of every table, as the kernel sees it. A path that does not resolve below it is refused.
const ROOT_URL: &str = "memory:///table/";
const ACTIONS_PER_BATCH: usize = 1024;

type Batches<T> = KernelResult<Box<dyn KernelResultIterator<T>>>;

#[derive(Clone)]
pub(super) struct LogEngine(Arc<EngineState>);

struct EngineState {
    directory: Arc<dyn Directory>,
    resources: Resources,
    root: Url,
    /// The commits and checkpoints in name order. One listing makes a snapshot immune to concurrent writers.
    log_files: Vec<FileMeta>,
    /// The kernel reads the log twice, and a remote file keeps what it has downloaded.
    open_files: Mutex<HashMap<Url, InputFile>>,
    /// The last file of deletion vectors, which consecutive data files usually share.
    last_read: Mutex<Option<(Url, Bytes)>>,
    /// The first failure of the storage or a reader, which the kernel would reduce to a message.
    error: Mutex<Option<Error>>,
}

impl LogEngine {
    /// Lists the log of the table in `directory`.
    pub fn new(directory: &Arc<dyn Directory>, resources: &Resources) -> Result<Self> {
        let root = Url::parse(ROOT_URL).expect("ROOT_URL is valid");
        let mut entries = directory.join(DELTA_LOG).list_entries()?;
        entries.retain(|(path, _)| {
            path.starts_with(|first: char| first.is_ascii_digit())
                && (path.ends_with(".json") || path.ends_with(".parquet"))
        });
        entries.sort_unstable();
        let make_metadata =
            |(path, len)| Some(FileMeta::new(root.join(&format!("{DELTA_LOG}/{path}")).ok()?, 0, len));
        Ok(Self(Arc::new(EngineState {
            directory: directory.clone(),
            resources: resources.clone(),
            log_files: entries.into_iter().filter_map(make_metadata).collect(),
            root,
            open_files: Mutex::default(),
            last_read: Mutex::default(),
            error: Mutex::default(),
        })))
    }

    pub fn root(&self) -> &Url {
        &self.0.root
    }

    /// Returns the highest version in the log, if it has any.
    pub fn get_latest_version(&self) -> Option<u64> {
        self.0.log_files.last()?.location.path_segments()?.next_back()?.split('.').next()?.parse().ok()
    }

    /// Converts an `error` of the kernel, or returns the failure that caused it.
    pub fn convert_error(&self, error: impl ToString) -> Error {
        lock(&self.0.error).take().unwrap_or_else(|| {
            let (name, message) = (self.0.directory.get_name(), error.to_string());
            // The kernel appends a backtrace if RUST_BACKTRACE is set.
            let message = message.lines().next().unwrap_or_default().replace(ROOT_URL, &format!("{name}/"));
            Error::input(&name, format!("cannot read the Delta Lake table: {message}"))
        })
    }

    fn record_error(&self, error: Error) -> KernelError {
        let kernel_error = KernelError::generic(&error);
        lock(&self.0.error).get_or_insert(error);
        kernel_error
    }

    /// Returns the path below the table of `reference`, which is a relative or an absolute URL.
    pub fn resolve_path(&self, reference: &str) -> Result<String> {
        let url = self.0.root.join(reference).ok();
        let path = url.as_ref().filter(|url| url.query().is_none() && url.fragment().is_none());
        let path =
            path.and_then(|url| percent_decode_str(url.as_str().strip_prefix(ROOT_URL)?).decode_utf8().ok());
        let is_below_root = |path: &str| !path.split(['/', '\\']).any(|name| matches!(name, "" | ".."));
        path.filter(|path| is_below_root(path)).map(String::from).ok_or_else(|| {
            let message = format!(
                "the log refers to {}, which is not a path below the table; shallow clones and absolute paths are \
                 not supported",
                crate::format_location(reference.as_ref())
            );
            Error::input(&self.0.directory.get_name(), message).with_hint("make a deep clone of the table")
        })
    }

    fn get_files(&self, files: &[FileMeta]) -> Result<Vec<InputFile>> {
        let mut open_files = lock(&self.0.open_files);
        let new_files: Vec<_> =
            files.iter().filter(|file| !open_files.contains_key(&file.location)).collect();
        let entries =
            new_files.iter().map(|file| Ok((self.resolve_path(file.location.as_str())?, file.size)));
        let opened = self.0.directory.get_files(&entries.collect::<Result<Vec<_>>>()?)?;
        open_files.extend(new_files.iter().map(|file| file.location.clone()).zip(opened));
        Ok(files.iter().map(|file| open_files[&file.location].clone()).collect())
    }

    /// Returns the batches of `files` in order. `open` returns a function that reads the next batch of one file.
    fn read_actions<R: FnMut() -> Result<Option<Vec<Json>>> + Send + 'static>(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        open: fn(InputFile, SchemaRef, &Resources) -> Result<R>,
    ) -> Batches<Box<dyn EngineData>> {
        let opened = self.get_files(files).map_err(|error| self.record_error(error))?;
        let mut files = opened.into_iter().zip(files.to_vec());
        let (engine, mut current) = (self.clone(), None::<(R, Url)>);
        let mut read_batch = move || loop {
            engine.0.resources.progress.check_cancelled()?;
            if let Some((read, url)) = &mut current
                && let Some(mut rows) = read()?
            {
                if let Some(field) = schema.metadata_column(&MetadataColumnSpec::FilePath) {
                    rows.iter_mut().for_each(|row| row[field.name()] = url.as_str().into());
                }
                return Ok(Some(Box::new(ActionBatch(rows)) as Box<dyn EngineData>));
            }
            let Some((file, metadata)) = files.next() else { return Ok(None) };
            current = Some((open(file, schema.clone(), &engine.0.resources)?, metadata.location));
        };
        let engine = self.clone();
        Ok(Box::new(std::iter::from_fn(move || {
            read_batch().map_err(|error| engine.record_error(error)).transpose()
        })))
    }
}

fn open_commit(
    file: InputFile,
    schema: SchemaRef,
    _: &Resources,
) -> Result<impl FnMut() -> Result<Option<Vec<Json>>> + use<>> {
    if file.version.is_none_or(|version| version.len == 0) {
        return Err(Error::input(&file.name, "the Delta Lake commit is damaged (it is empty)"));
    }
    let mut lines = (1..).zip(BufReader::new(file.open_stream()?).lines());
    Ok(move || {
        let mut rows = Vec::new();
        for (line_number, line) in lines.by_ref() {
            let line = line.map_err(|error| file.make_read_error(error))?;
            if line.trim().is_empty() {
                continue;
            }
            let mut action: serde_json::Map<_, _> = serde_json::from_str(&line).map_err(|error| {
                Error::input_at(
                    &file.name,
                    line_number,
                    format!("the Delta Lake commit is damaged ({error})"),
                )
            })?;
            action.retain(|name, _| schema.contains(name));
            rows.push(action.into());
            if rows.len() == ACTIONS_PER_BATCH {
                break;
            }
        }
        Ok((!rows.is_empty()).then_some(rows))
    })
}

fn open_checkpoint(
    file: InputFile,
    schema: SchemaRef,
    resources: &Resources,
) -> Result<impl FnMut() -> Result<Option<Vec<Json>>> + use<>> {
    let (table, mut split_indices) = (ParquetTable::open(&FileSet::from_file(file), resources)?, 0..);
    Ok(move || {
        let fields: Vec<_> = table.schema().columns.iter().map(|column| schema.field(&column.name)).collect();
        let mut rows = Vec::new();
        let has_split =
            table.open_reader().read(split_indices.next().unwrap_or_default(), None, &mut |batch| {
                for row in batch.iter() {
                    let values =
                        fields.iter().zip(row.values).filter(|(_, value)| !matches!(value, Value::Null));
                    let action: serde_json::Map<_, _> = values
                        .filter_map(|(field, value)| {
                            Some((
                                field.as_ref()?.name.clone(),
                                convert_value(value, &field.as_ref()?.data_type),
                            ))
                        })
                        .collect();
                    rows.extend((!action.is_empty()).then(|| action.into()));
                }
                Ok(())
            })?;
        Ok(has_split.then_some(rows))
    })
}

/// Converts the parts of `value` that `data_type` has. Any other value becomes one that no getter accepts.
fn convert_value(value: &Value<'_>, data_type: &DataType) -> Json {
    match (*value, data_type) {
        (Value::Null, _) => Json::Null,
        (Value::Bool(flag), _) => flag.into(),
        (Value::Decimal(integer, 0), _) => integer.into(),
        (Value::Text(text) | Value::Bytes(text), _) => text.to_str().into(),
        (Value::List(list), DataType::Array(array)) => {
            list.iter().map(|element| convert_value(&element, &array.element_type)).collect()
        }
        (Value::Map(map), _) => (map.iter_entries())
            .filter_map(|(key, value)| {
                let key = key.to_str()?;
                let data_type = match data_type {
                    DataType::Struct(schema) => &schema.field(&key)?.data_type,
                    _ => &DataType::STRING,
                };
                Some((key, convert_value(&value, data_type)))
            })
            .collect(),
        _ => f64::MAX.into(),
    }
}

impl Engine for LogEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ProjectionHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for LogEngine {
    fn list_from(&self, path: &Url, end: Option<&Url>) -> Batches<FileMeta> {
        let files = self.0.log_files.iter().filter(|file| file.location.as_str() > path.as_str());
        let files: Vec<_> = files.cloned().map(Ok).filter(|file| keep_listing(file, end)).collect();
        Ok(Box::new(files.into_iter()))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> Batches<Bytes> {
        let read_file = |(url, range): FileSlice| {
            // This hint only shortens a listing, and may be newer than `log_files`.
            if url.path().ends_with("/_last_checkpoint") {
                return Err(KernelError::file_not_found(url));
            } else if range.is_some() {
                return refuse("a part of a file");
            }
            let mut last_read = lock(&self.0.last_read);
            if let Some((_, bytes)) = last_read.as_ref().filter(|(last_url, _)| *last_url == url) {
                return Ok(bytes.clone());
            }
            let bytes = self.resolve_path(url.as_str()).and_then(|path| self.0.directory.read_file(&path));
            Ok(last_read.insert((url, bytes.map_err(|error| self.record_error(error))?.into())).1.clone())
        };
        Ok(Box::new(files.into_iter().map(read_file).collect::<Vec<_>>().into_iter()))
    }

    fn head(&self, path: &Url) -> KernelResult<FileMeta> {
        let file = self.0.log_files.iter().find(|file| file.location == *path);
        file.cloned().ok_or_else(|| KernelError::file_not_found(path))
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        refuse("a write")
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> KernelResult<()> {
        refuse("a write")
    }

    fn delete(&self, _: &Url) -> KernelResult<()> {
        refuse("a write")
    }
}

impl JsonHandler for LogEngine {
    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        self.read_actions(files, schema, open_commit)
    }

    fn parse_json(&self, _: Box<dyn EngineData>, _: SchemaRef) -> KernelResult<Box<dyn EngineData>> {
        refuse("statistics")
    }

    fn write_json_file(
        &self,
        _: &Url,
        _: Box<dyn KernelResultIterator<FilteredEngineData> + '_>,
        _: bool,
    ) -> KernelResult<FileSize> {
        refuse("a write")
    }
}

impl ParquetHandler for LogEngine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        self.read_actions(files, schema, open_checkpoint)
    }

    /// Without statistics, the kernel needs only the names of the actions, to see whether there are sidecars.
    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let table = (self.get_files(std::slice::from_ref(file)))
            .and_then(|mut files| ParquetTable::open(&FileSet::from_file(files.remove(0)), &self.0.resources))
            .map_err(|error| self.record_error(error))?;
        let fields =
            table.schema().columns.iter().map(|column| StructField::nullable(&column.name, DataType::STRING));
        Ok(ParquetFooter { schema: StructType::try_new(fields)?.into() })
    }

    fn write_parquet_file(
        &self,
        _: Url,
        _: Box<dyn KernelResultIterator<Box<dyn EngineData>>>,
    ) -> KernelResult<FileSize> {
        refuse("a write")
    }
}
