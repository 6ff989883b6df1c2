//! One column of an input, as a list of words.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bagdiff::near::Words;
use bagdiff::{Error, Resources, Result};
use bagdiff_read::{FileNames, HeaderMode, Input, Table, TableReader};

use crate::encoding::normalize::Normalization;
use crate::execute::DataSource;
use crate::options::SideOptions;
use crate::plan::lookup::{describe_columns, find_column};

/// The splits per thread in each round of tasks, since the split count may be unknown.
const SPLITS_PER_THREAD_ROUND: usize = 64;

/// The entries of a list, or some of them, in memory.
#[derive(Clone, Debug, Default)]
pub struct List {
    original: Words,
    /// The entries after normalization, if any rule is enabled.
    normalized: Option<Words>,
    /// Each entry's file index and line number, if requested.
    locations: Vec<(usize, u64)>,
    files: FileNames,
}

impl List {
    /// Returns the entries as in the input.
    pub fn original(&self) -> &Words {
        &self.original
    }

    /// Returns the entries after normalization, as they are compared.
    pub fn normalized(&self) -> &Words {
        self.normalized.as_ref().unwrap_or(&self.original)
    }

    /// Returns the source location of `entry`: its file, if the input is a directory, and its line number,
    /// from 1. `None` unless the list was read with locations.
    pub fn get_location(&self, entry: usize) -> Option<(Option<&str>, u64)> {
        self.locations
            .get(entry)
            .map(|&(file_index, line)| (self.files.get(file_index).map(String::as_str), line))
    }

    /// Returns a list of only these `entries`, without normalization.
    pub(crate) fn select(&self, entries: &[usize]) -> Self {
        Self {
            original: entries.iter().map(|&entry| &self.original[entry]).collect(),
            normalized: None,
            locations: entries.iter().filter_map(|&entry| self.locations.get(entry).copied()).collect(),
            files: self.files.clone(),
        }
    }

    fn append(&mut self, other: &Self) {
        self.original.append(&other.original);
        if let Some(normalized) = &other.normalized {
            self.normalized.get_or_insert_default().append(normalized);
        }
        self.locations.extend(&other.locations);
    }
}

/// An open input, and the index of the column that is the list.
pub struct ListFile {
    input: Option<Input>,
    table: Box<dyn Table>,
    column: usize,
    keep_blank: bool,
    normalization: Normalization,
    files: FileNames,
    blank_count: AtomicUsize,
}

impl ListFile {
    /// Opens `data`. Fails if it is a table and `side.key` names no column, unless it has one column and no
    /// header.
    pub(crate) fn open(
        data: DataSource,
        side: &SideOptions,
        normalization: Normalization,
        resources: &Resources,
    ) -> Result<Self> {
        let (input, mut table) = match data {
            DataSource::Table(table) => (None, table),
            DataSource::Path(path) => {
                let input = Input::discover_with_resources(&path, resources)?;
                let table = input.open(None, &side.read, resources)?;
                (Some(input), table)
            }
        };
        table.infer_full_schema(resources)?;
        let schema = table.schema();
        let column = match side.key.first() {
            _ if schema.header_mode == HeaderMode::List || schema.columns.is_empty() => 0,
            Some(key) => find_column(schema, key)?,
            None if schema.columns.len() == 1
                && (schema.header_mode == HeaderMode::Positional || input.is_none()) =>
            {
                0
            }
            None => {
                let message = format!("expected a list, but found a table with {}", describe_columns(schema));
                let hint = "name the column with `key` or, if the first row is data, set `no_header=true`";
                return Err(Error::input(&schema.name, message).with_hint(hint));
            }
        };
        // An in-memory input keeps its blank entries, so that indices equal the caller's.
        let (keep_blank, files) = (side.read.keep_blank || input.is_none(), schema.files.clone());
        Ok(Self { input, table, column, keep_blank, normalization, files, blank_count: AtomicUsize::new(0) })
    }

    /// Returns whether the input is a plain list, which has no column for a key to name.
    pub(crate) fn has_no_columns(&self) -> bool {
        self.table.schema().header_mode == HeaderMode::List
    }

    /// Returns what was skipped or assumed during the last read, prefixed with the input's name.
    pub fn list_notes(&self) -> Vec<String> {
        let blank_count = match self.blank_count.load(Relaxed) {
            0 => None,
            1 => Some("skipped 1 empty entry".into()),
            blank_count => Some(format!("skipped {blank_count} empty entries")),
        };
        let notes = self.table.list_notes().into_iter().chain(blank_count);
        notes.map(|note| format!("{}: {note}", self.table.schema().name)).collect()
    }

    /// Reads the whole list. With `locations`, each entry takes 16 more bytes.
    pub fn read(&self, locations: bool, resources: &Resources) -> Result<List> {
        let mut list = List { files: self.files.clone(), ..List::default() };
        let append = |chunk| {
            list.append(&chunk);
            Ok(())
        };
        self.stream(locations, resources, || (), |(), chunk| chunk, append)?;
        Ok(list)
    }

    /// Calls `work` on each chunk of the list, in parallel, and passes the results to `sink` in order.
    pub(crate) fn stream<S: Send, T: Send>(
        &self,
        locations: bool,
        resources: &Resources,
        init: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, List) -> T + Sync,
        mut sink: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let expected_splits = self.table.estimate_size().map(|estimate| estimate.split_count as usize);
        let resources = resources.with_max_threads(expected_splits.unwrap_or(usize::MAX));
        resources.progress.begin_stage("reading", expected_splits.unwrap_or(0) as u64);
        self.blank_count.store(0, Relaxed);
        let round_size = expected_splits.unwrap_or(0) + SPLITS_PER_THREAD_ROUND * resources.threads;
        let end_split = AtomicUsize::new(usize::MAX);
        let result = (0..)
            .step_by(round_size)
            .take_while(|_| end_split.load(Relaxed) == usize::MAX)
            .try_for_each(|first_split| {
                resources.map_ordered(
                    round_size,
                    || (self.table.open_reader(), CapacityHint::default(), init()),
                    |(reader, capacity, state), task, emit| {
                        let split_index = first_split + task;
                        if split_index > end_split.load(Relaxed) {
                            return Ok(());
                        }
                        match self.read_split(&mut **reader, split_index, locations, capacity)? {
                            Some(chunk) => emit(work(state, chunk))?,
                            None => drop(end_split.fetch_min(split_index, Relaxed)),
                        }
                        Ok(())
                    },
                    &mut sink,
                )
            });
        self.input.iter().try_for_each(Input::check_unchanged).and(result)
    }

    /// Returns the entries of one split, or `None` if the table has fewer splits.
    fn read_split(
        &self,
        reader: &mut dyn TableReader,
        split_index: usize,
        with_locations: bool,
        capacity: &mut CapacityHint,
    ) -> Result<Option<List>> {
        let (mut text, mut bounds) =
            (Vec::with_capacity(capacity.bytes), Vec::with_capacity(capacity.entries));
        let (mut locations, mut blank_count) =
            (Vec::with_capacity(if with_locations { capacity.entries } else { 0 }), 0);
        bounds.push(0);
        // The line reader has already skipped its blank lines.
        let skip_blank = !self.keep_blank && self.table.as_record_source().is_none();
        let split_exists = reader.read(split_index, None, &mut |rows| {
            for row in rows.iter() {
                let value = &row.values[self.column];
                if skip_blank && value.is_blank() {
                    blank_count += 1;
                    continue;
                }
                value.write_text(&mut text);
                bounds.push(text.len());
                if with_locations {
                    locations.push((row.file_index, row.line));
                }
            }
            Ok(())
        })?;
        self.blank_count.fetch_add(blank_count, Relaxed);
        *capacity =
            CapacityHint { bytes: text.len() + text.len() / 8, entries: bounds.len() + bounds.len() / 8 };
        let original = Words::from_buffers(text, bounds).ok_or_else(|| {
            let schema = self.table.schema();
            let column = &schema.columns[self.column].name;
            Error::input(&schema.name, format!("column {column:?} contains bytes that are not UTF-8 text"))
        })?;
        let normalized = (!self.normalization.is_empty())
            .then(|| original.iter().map(|w| self.normalization.normalize(w)).collect());
        Ok(split_exists.then(|| List { original, normalized, locations, files: self.files.clone() }))
    }
}

/// The capacity to reserve for a chunk, estimated from the previous one.
#[derive(Default)]
struct CapacityHint {
    bytes: usize,
    entries: usize,
}
