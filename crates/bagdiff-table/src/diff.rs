//! [`Diff`], the entry point: it runs a comparison and gives access to its result.

use std::sync::OnceLock;

use bagdiff::compare::Counts;
use bagdiff::{PerSide, Resources, Result, Side};
use bagdiff_read::{Table, TableSchema};
use bagdiff_sql::PatchTarget;

use crate::execute::{
    DataSource, Executor, LocalExecutor, OpenInputs, ResolvedSource, compare_tables, resolve_sources,
};
use crate::options::Options;
use crate::plan::{ColumnMapping, Plan};
use crate::result::{
    ColumnChange, ComparedTables, DiffKind, DiffRow, DifferenceSample, Explanation, Findings, Hint, Preview,
    Review, Suggestion, apply_review, collect_findings, create_preview, explain, find_suggestions,
};

/// The result of a comparison. It holds few rows, and fetches them from the inputs on request.
///
/// Every method that returns a [`Result`] fails if an input can no longer be read or has changed.
pub struct Diff {
    compared: ComparedTables,
    findings: OnceLock<Findings>,
    sample: OnceLock<DifferenceSample>,
    explanation: OnceLock<Explanation>,
    preview: OnceLock<Preview>,
    suggestions: OnceLock<Vec<Suggestion>>,
}

impl From<ComparedTables> for Diff {
    fn from(compared: ComparedTables) -> Self {
        let (findings, sample, explanation, preview, suggestions) = Default::default();
        Self { compared, findings, sample, explanation, preview, suggestions }
    }
}

/// Returns the content of `cell`, which `compute` initializes unless it fails.
fn get_or_try_init<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => compute().map(|value| cell.get_or_init(|| value)),
    }
}

impl Diff {
    /// Compares two inputs.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, is malformed or ambiguous, or changes meanwhile, or if `options` do not
    /// apply to the inputs.
    pub fn new(
        left: DataSource,
        right: DataSource,
        options: &Options,
        resources: &Resources,
    ) -> Result<Self> {
        Self::from_sources(
            resolve_sources([left, right], options, resources)?,
            options.clone(),
            false,
            resources,
        )
    }

    /// With `is_member`, the `options` are those of a whole collection.
    pub(crate) fn from_sources(
        sources: PerSide<ResolvedSource>,
        mut options: Options,
        is_member: bool,
        resources: &Resources,
    ) -> Result<Self> {
        let resources = resources.with_max_threads(usize::MAX);
        let mut inputs = OpenInputs::open(sources, &mut options, is_member, &resources)?;
        let [left_memory, right_memory] = inputs.tables().map(Table::estimate_reader_memory);
        let resources = resources.reserve_per_thread(left_memory.max(right_memory));
        let result = compare_tables(&mut inputs, &options, &resources);
        // A file that changed is the likely cause of any other error.
        inputs.check_unchanged(&resources)?;
        result
            .and_then(|(plan, run)| apply_review(ComparedTables::new(inputs, plan, run, resources)))
            .map(Self::from)
    }

    /// Compares one partition of two larger tables, under a `plan` whose formats were
    /// [resolved](Plan::resolve_formats) on all their rows.
    pub fn from_plan(plan: Plan, tables: PerSide<Box<dyn Table>>, resources: &Resources) -> Result<Self> {
        let (inputs, resources) = (OpenInputs::from(tables), resources.with_max_threads(usize::MAX));
        let run = LocalExecutor { tables: inputs.tables(), resources: &resources }.run(&plan)?;
        Ok(ComparedTables::new(inputs, plan, run, resources).into())
    }

    /// Returns whether every row matched and the columns correspond.
    pub fn equal(&self) -> bool {
        self.counts().equal() && !self.plan().has_schema_difference()
    }

    /// Returns whether the inputs are equal, or differ only in as many rows as [`Options::max_differences`] allows.
    pub fn is_acceptable(&self) -> bool {
        self.plan().accepts_counts(self.counts(), self.options().max_differences)
    }

    /// Returns how many rows there are of each kind.
    pub fn counts(&self) -> Counts {
        self.compared.result.counts
    }

    /// Returns how many rows there are of one `kind`.
    pub fn count_rows(&self, kind: DiffKind) -> u64 {
        self.compared.count_rows(kind)
    }

    /// Returns the name and columns of `side`. An input with no header has the columns of the other.
    pub fn schema(&self, side: Side) -> &TableSchema {
        self.plan().schema(side)
    }

    /// Returns how the columns correspond.
    pub fn columns(&self) -> &ColumnMapping {
        self.plan().columns()
    }

    /// Returns how the inputs were compared.
    pub fn plan(&self) -> &Plan {
        &self.compared.plan
    }

    /// Returns the options of the comparison.
    pub fn options(&self) -> &Options {
        self.plan().options()
    }

    /// Returns the decisions of [`Options::accept`] and the sums of [`Options::total`].
    pub fn review(&self) -> &Review {
        &self.compared.review
    }

    /// Returns the resources of the comparison, which fetching rows also uses.
    pub fn resources(&self) -> &Resources {
        &self.compared.resources
    }

    /// Returns the right table, if it is a table of a database.
    pub fn patch_target(&self) -> Option<&PatchTarget> {
        self.compared.inputs.patch_target.as_ref()
    }

    /// Returns a sentence for each kind of thing that was skipped on `side`.
    pub fn list_notes(&self, side: Side) -> Vec<String> {
        let skipped = [
            (self.compared.rejected_counts[side], "row", "that --where excludes"),
            (self.compared.result.dropped_counts[side], "repeat", "under --unique"),
        ];
        let skipped = skipped.into_iter().filter(|(count, ..)| *count > 0);
        let skipped =
            skipped.map(|(count, noun, reason)| format!("skipped {} {reason}", format_count(count, noun)));
        self.compared.inputs.tables()[side].list_notes().into_iter().chain(skipped).collect()
    }

    /// Passes `on_row` the first `limit` rows of one `kind`, in input order, on the caller's thread.
    pub fn visit_rows(
        &self,
        kind: DiffKind,
        limit: u64,
        on_row: impl FnMut(DiffRow<'_>) -> Result<()>,
    ) -> Result<()> {
        self.compared.visit_rows(kind, limit, on_row)
    }

    /// Calls `render` to append each row of one `kind` to a buffer, on several threads, and passes `sink` the
    /// non-empty buffers in input order. Memory stays bounded for any number of rows.
    pub fn render_rows(
        &self,
        kind: DiffKind,
        render: impl Fn(DiffRow<'_>, &mut Vec<u8>) + Sync,
        sink: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        self.compared.render_rows(kind, render, sink)
    }

    /// Returns the facts of the summary. The first call derives them from a bounded sample of the differences.
    pub fn findings(&self) -> Result<&Findings> {
        get_or_try_init(&self.findings, || collect_findings(&self.compared, self.get_sample()?))
    }

    fn get_sample(&self) -> Result<&DifferenceSample> {
        get_or_try_init(&self.sample, || DifferenceSample::read(&self.compared))
    }

    /// Returns why the values of each column changed, and where the differences concentrate. The first call
    /// reads every difference and, if there may be a segment, some columns of the inputs.
    pub fn explanation(&self) -> Result<&Explanation> {
        get_or_try_init(&self.explanation, || explain(&self.compared, self.get_sample()?))
    }

    /// Returns the part of the [explanation](Self::explanation) that takes a bounded amount of work. It is
    /// empty if there are few differences.
    pub fn preview(&self) -> Result<&Preview> {
        get_or_try_init(&self.preview, || create_preview(&self.compared, self.get_sample()?))
    }

    /// Returns the normalization rules that would match more rows.
    pub fn hints(&self) -> Result<&[Hint]> {
        Ok(&self.findings()?.hints)
    }

    /// Returns the pairs of similar unmatched rows, most probable first; none unless [`Options::suggest`] is set.
    ///
    /// # Errors
    ///
    /// If the search or its result would exceed the memory limit.
    pub fn suggestions(&self) -> Result<&[Suggestion]> {
        get_or_try_init(&self.suggestions, || find_suggestions(&self.compared)).map(Vec::as_slice)
    }

    /// Returns the columns that changed, most often first, from the [explanation](Self::explanation).
    pub fn column_changes(&self) -> Result<&[ColumnChange]> {
        Ok(&self.explanation()?.column_changes)
    }
}

/// Formats `count` and `noun`, which takes an "s" unless `count` is 1.
pub fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
