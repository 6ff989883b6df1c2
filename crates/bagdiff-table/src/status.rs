//! How many copies of each record or key several lists have.
//!
//! ```
//! use bagdiff_table::status::{Status, StatusOptions};
//!
//! # let directory = tempfile::tempdir()?;
//! # let paths = ["entered", "started", "finished"].map(|name| directory.path().join(name));
//! for (path, names) in paths.iter().zip(["ana\nli\n", "li\nana\n", "ana\n"]) {
//!     std::fs::write(path, names)?;
//! }
//! let status = Status::new(paths.map(Into::into).into(), &StatusOptions::default(), &Default::default())?;
//! assert_eq!((status.counts().distinct_count, status.counts().unequal_count), (2, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::Path;

use bagdiff::compare::{CopyCounts, count_copies};
use bagdiff::{Error, RecordSource, Resources, Result, Side};
use bagdiff_read::{
    Column, Format, HeaderMode, Input, InputKind, LogicalType, ReadOptions, Row, Table, TableSchema,
    TypeSystem,
};
use bagdiff_sql::DatabaseLocation;
use serde::Deserialize;

use crate::derive::derive_columns;
use crate::encoding::normalize::{FormatInference, Normalization};
use crate::execute::DataSource;
use crate::options::{Assignment, OptionError, OptionValues, Options, Predicate, SideOptions, deserialize};
use crate::plan::Plan;
use crate::plan::lookup::{find_columns, split_names};

/// How to read the lists, and what identifies a record. The fields are those of [`Options`], for every list.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct StatusOptions {
    #[serde(deserialize_with = "deserialize::parse_list")]
    pub key: Vec<String>,
    #[serde(deserialize_with = "deserialize::parse_list")]
    pub ignore: Vec<String>,
    #[serde(deserialize_with = "deserialize::parse_rules")]
    pub loose: Normalization,
    pub unique: bool,
    #[serde(rename = "where", deserialize_with = "deserialize::parse_list")]
    pub filters: Vec<Predicate>,
    #[serde(deserialize_with = "deserialize::parse_assignments")]
    pub derive: Vec<Assignment>,
    /// One name for each list. The default is the name of its file, without the extension.
    #[serde(deserialize_with = "deserialize::parse_list")]
    pub labels: Vec<String>,
    #[serde(skip)]
    pub read: ReadOptions,
}

impl StatusOptions {
    /// Extracts the options from `values`. Fails if a value has the wrong type or is out of range.
    pub fn from_values(values: &mut OptionValues) -> Result<Self, OptionError> {
        Ok(Self { read: values.extract(None)?, ..values.extract(None)? })
    }

    /// Returns the options that compare a reference schema, on the left, with one list.
    fn to_comparison(&self) -> Options {
        let (filters, derive) = (self.filters.clone(), self.derive.clone());
        Options {
            sides: [
                SideOptions::default(),
                SideOptions { filters, derive, read: self.read.clone(), ..Default::default() },
            ],
            columns: self.key.clone(),
            ignore: self.ignore.clone(),
            loose: self.loose,
            ..Default::default()
        }
        .with_key(&self.key)
    }
}

/// One of the lists.
struct List {
    table: Box<dyn Table>,
    input: Option<Input>,
}

/// The copies of each distinct record in several lists.
pub struct Status {
    lists: Vec<List>,
    /// For each list, the columns that identify a record.
    identity_columns: Vec<Vec<usize>>,
    column_names: Vec<String>,
    labels: Vec<String>,
    counts: CopyCounts,
    resources: Resources,
}

/// The first occurrence of a record, and its count in each list.
#[derive(Clone, Copy)]
pub struct StatusRow<'a> {
    /// The index of the list that has `row`.
    pub list_index: usize,
    /// The row.
    pub row: Row<'a>,
    /// The columns of `row` that identify the record.
    pub columns: &'a [usize],
    /// The number of copies in each list.
    pub counts: &'a [u64],
}

impl Status {
    /// Counts the records of `sources`.
    ///
    /// # Errors
    ///
    /// If there are fewer than two, if one cannot be read, or if they have no key and different columns.
    pub fn new(sources: Vec<DataSource>, options: &StatusOptions, resources: &Resources) -> Result<Self> {
        if sources.len() < 2 {
            return Err(Error::usage(format!("status needs at least 2 lists, got {}", sources.len())));
        }
        let (comparison, resources) = (options.to_comparison(), resources.with_max_threads(usize::MAX));
        let mut lists = open_lists(sources, &comparison, &resources)?;
        let labels = choose_labels(&lists, &options.labels)?;
        let reader_memory = lists.iter().map(|list| list.table.estimate_reader_memory()).max();
        let resources = resources.reserve_per_thread(reader_memory.unwrap_or_default());
        // Rows are read once, so a schema cannot be corrected afterwards.
        lists.iter_mut().try_for_each(|list| list.table.infer_full_schema(&resources).map(drop))?;
        let mut plans = create_plans(&lists, &comparison)?;
        let is_plain = options.key.is_empty() && options.loose.is_empty() && options.filters.is_empty();
        let count = |plans: &[Plan]| {
            let encode = |index: usize| plans[index].encode_table(Side::Right, &*lists[index].table);
            let encoded: Vec<_> = (0..lists.len()).map(encode).collect();
            let lines: Option<Vec<_>> =
                lists.iter().map(|list| list.table.as_record_source().filter(|_| is_plain)).collect();
            let sources =
                lines.unwrap_or_else(|| encoded.iter().map(|source| source as &dyn RecordSource).collect());
            count_copies(&sources, if options.unique { 1 } else { u64::MAX }, &resources)
        };
        let mut counts = count(&plans)?;
        if resolve_formats(&mut plans)? {
            drop(counts);
            counts = count(&plans)?;
        }
        let list_columns = |plan: &Plan, side: Side| {
            plan.columns().compared.iter().map(|pair| pair[side]).collect::<Vec<_>>()
        };
        let reference = plans[0].schema(Side::Left);
        let get_name = |index: usize| match reference.header_mode {
            HeaderMode::List => "value".to_owned(),
            _ => reference.columns[index].name.clone(),
        };
        let column_names = list_columns(&plans[0], Side::Left).into_iter().map(get_name).collect();
        let identity_columns = plans.iter().map(|plan| list_columns(plan, Side::Right)).collect();
        let status = Self { lists, identity_columns, column_names, labels, counts, resources };
        status.check_unchanged().map(|()| status)
    }

    /// Returns the numbers of records.
    pub fn counts(&self) -> &CopyCounts {
        &self.counts
    }

    /// Returns the names of the columns that identify a record.
    pub fn column_names(&self) -> &[String] {
        &self.column_names
    }

    /// Returns the name of each list.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// Returns a sentence for each kind of thing that was skipped in the list at `list_index`.
    pub fn list_notes(&self, list_index: usize) -> Vec<String> {
        self.lists[list_index].table.list_notes()
    }

    /// Calls `render` to append each distinct record to a buffer, on several threads, and passes `sink` the
    /// buffers in order of first occurrence. Fails if an input can no longer be read or has changed.
    pub fn render_rows(
        &self,
        render: impl Fn(StatusRow<'_>, &mut Vec<u8>) + Sync,
        mut sink: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        const OUTPUT_CHUNK_BYTES: usize = 256 << 10;
        for (list_index, (list, columns)) in self.lists.iter().zip(&self.identity_columns).enumerate() {
            let split_count = self.counts.get_split_count(list_index);
            self.resources.progress.begin_stage("writing", split_count as u64);
            self.resources.map_ordered(
                split_count,
                || (list.table.open_reader(), Vec::new(), Vec::new()),
                |(reader, row_indices, counts), split_index, emit| {
                    self.counts.read_split(list_index, split_index, row_indices, counts)?;
                    if row_indices.is_empty() {
                        return Ok(());
                    }
                    let (mut counts, mut output) = (counts.chunks_exact(self.lists.len()), Vec::new());
                    reader.read(split_index, Some(row_indices), &mut |batch| {
                        output.reserve(if output.is_empty() { 2 * OUTPUT_CHUNK_BYTES } else { 0 });
                        for (row, counts) in batch.iter().zip(&mut counts) {
                            render(StatusRow { list_index, row, columns, counts }, &mut output);
                        }
                        if output.len() < OUTPUT_CHUNK_BYTES {
                            Ok(())
                        } else {
                            emit(std::mem::take(&mut output))
                        }
                    })?;
                    counts.next().map_or_else(|| emit(output), |_| Err(Error::InputChanged))
                },
                |output: Vec<u8>| sink(&output),
            )?;
        }
        self.check_unchanged()
    }

    fn check_unchanged(&self) -> Result<()> {
        self.lists.iter().flat_map(|list| &list.input).try_for_each(Input::check_unchanged)
    }
}

fn open_lists(sources: Vec<DataSource>, options: &Options, resources: &Resources) -> Result<Vec<List>> {
    let is_standard_input =
        |source: &&DataSource| matches!(source, DataSource::Path(path) if path == Path::new("-"));
    if sources.iter().filter(is_standard_input).count() > 1 {
        return Err(Error::usage("standard input can be read only once, so it cannot be two of the lists"));
    }
    // The memory shares of readers are those of one of two inputs.
    let memory = resources.memory / sources.len() * 2;
    let (resources, read) = (&Resources { memory, ..resources.clone() }, &options.sides[Side::Right].read);
    let discover = |source: &DataSource| match source {
        DataSource::Path(path) if DatabaseLocation::parse(path)?.is_some() => Err(Error::usage(
            "status does not read databases; export the table, or pipe it to standard input",
        )),
        DataSource::Path(path) => Input::discover_with_resources(path, resources).map(Some),
        DataSource::Table(_) => Ok(None),
    };
    let inputs = sources.iter().map(discover).collect::<Result<Vec<_>>>()?;
    let files: Vec<_> = inputs.iter().flatten().collect();
    for (index, &input) in files.iter().enumerate() {
        files[..index].iter().try_for_each(|&other| Input::check_comparable([other, input], [read; 2]))?;
    }
    let formats =
        inputs.iter().flatten().map(|input| input.detect_format(read)).collect::<Result<Vec<_>>>()?;
    let shared_format = formats.iter().find_map(|&format| format);
    let kinds = files.iter().zip(&formats).map(|(input, format)| {
        let inherited = shared_format.filter(|format| !input.is_rereadable() && format.is_text());
        (InputKind { format: format.or(inherited).or(Some(Format::Lines)), is_delta: input.is_delta() }, read)
    });
    ReadOptions::check_applicable(&Vec::from_iter(kinds))?;
    let open = |(source, input): (DataSource, Option<Input>)| {
        let table = match (source, &input) {
            (DataSource::Table(table), _) => table,
            (_, input) => {
                input.as_ref().expect("a path has an input").open(shared_format, read, resources)?
            }
        };
        Ok(List { table: derive_columns(table, options, Side::Right, resources)?, input })
    };
    sources.into_iter().zip(inputs).map(open).collect()
}

fn choose_labels(lists: &[List], given: &[String]) -> Result<Vec<String>> {
    let labels: Vec<String> = match given {
        [] => {
            let names = lists.iter().map(|list| list.table.schema().name.as_str());
            let get_stem =
                |name| Path::new(name).file_prefix().and_then(|stem| stem.to_str()).unwrap_or(name);
            let stems: Vec<_> = names.clone().map(get_stem).collect();
            let is_distinct = stems.iter().enumerate().all(|(index, stem)| !stems[..index].contains(stem));
            if is_distinct { stems } else { names.collect() }.into_iter().map(Into::into).collect()
        }
        [joined] => joined.split(',').map(|label| label.trim().into()).collect(),
        _ => given.to_vec(),
    };
    if labels.len() != lists.len() {
        let message = format!("must have one name for each of the {} lists, got {labels:?}", lists.len());
        return Err(Error::invalid_option("labels", message));
    }
    Ok(labels)
}

/// Returns a plan for each list, which is its right side. All have the same left side: a reference schema whose
/// columns have the most specific type of any list, so that equal values have one encoding in all lists.
fn create_plans(lists: &[List], options: &Options) -> Result<Vec<Plan>> {
    let schemas: Vec<_> = lists.iter().map(|list| list.table.schema()).collect();
    let get_rank = |schema: &&TableSchema| (schema.columns.is_empty(), 2 - schema.header_mode as u8);
    let base = schemas.iter().copied().min_by_key(get_rank).unwrap_or(schemas[0]);
    // A plan has two of the lists, and an ignored column may be in a third alone.
    let create_plan = |pair: [&TableSchema; 2]| {
        let is_in = |schemas: &[&TableSchema], name| {
            schemas.iter().any(|schema| !find_columns(schema, name).is_empty())
        };
        let names = split_names(&options.ignore, &schemas);
        let ignore =
            names.filter(|name| is_in(&pair, name) || !is_in(&schemas, name)).map(String::from).collect();
        Plan::new(pair, &Options { ignore, ..options.clone() })
    };
    let mut reference = TableSchema { delimiter: None, ..base.clone() };
    for schema in &schemas {
        let plan = create_plan([base, schema])?;
        let unshared = &plan.columns().unshared;
        if let Some(side) = Side::BOTH.into_iter().find(|&side| !unshared[side].is_empty())
            && plan.columns().has_unshared_columns()
        {
            let name = &plan.schema(side).columns[unshared[side][0]].name;
            let message = format!("the column {name:?} is not in {}", plan.schema(side.other()).name);
            return Err(Error::input(&plan.schema(side).name, message)
                .with_hint("name the columns that identify a record with `key`"));
        }
        for &[left, right] in &plan.columns().compared {
            merge_column(&mut reference.columns[left], &plan.schema(Side::Right).columns[right]);
        }
        if schema.line_terminator != base.line_terminator {
            // It then differs from every list, so all of them fold line breaks.
            reference.line_terminator = "";
        }
    }
    schemas
        .iter()
        .map(|schema| create_plan([&TableSchema { name: schema.name.clone(), ..reference.clone() }, schema]))
        .collect()
}

fn merge_column(reference: &mut Column, other: &Column) {
    let get_rank = |column: &Column| match column.data_type {
        LogicalType::Null => 0,
        LogicalType::Text | LogicalType::Mixed => 1 + u8::from(column.type_system == TypeSystem::Untyped),
        LogicalType::Float32 => 4,
        LogicalType::Float64 => 5,
        _ => 3,
    };
    let distinguishes_null = reference.distinguishes_null && other.distinguishes_null;
    if get_rank(other) > get_rank(reference) {
        *reference = Column { name: std::mem::take(&mut reference.name), ..other.clone() };
    }
    reference.distinguishes_null = distinguishes_null;
}

/// Infers each list's date orders and decimal marks, with the evidence of all lists as that of the reference.
/// Returns whether a cell now parses differently.
fn resolve_formats(plans: &mut [Plan]) -> Result<bool> {
    let column_count = plans[0].columns().compared.len();
    let mut shared = vec![0; column_count * size_of::<u64>()];
    for evidence in plans.iter().map(Plan::collect_format_evidence) {
        shared.iter_mut().zip(&evidence[evidence.len() / 2..]).for_each(|(shared, flags)| *shared |= flags);
    }
    // Every list must drop the same currency symbols, so each takes those of all as its own.
    let symbols = shared
        .as_chunks()
        .0
        .iter()
        .flat_map(|&flags| FormatInference::select_symbols(u64::from_le_bytes(flags)).to_le_bytes());
    let shared: Vec<_> = shared.iter().copied().chain(symbols).collect();
    let mut has_changed = false;
    for plan in plans {
        // The lists may have different date orders, which matters only to one that does not show its own.
        let (is_changed_alone, own_ambiguities) = plan.resolve_formats(&[]);
        let (is_changed, ambiguities) = plan.resolve_formats(&shared);
        if let Some(&ambiguity) = own_ambiguities.first().filter(|_| !ambiguities.is_empty()) {
            return Err(plan.make_ambiguity_error(ambiguity, "no list shows which"));
        }
        has_changed |= is_changed_alone || is_changed;
    }
    Ok(has_changed)
}
