//! A comparison and its result.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch, StructArray};
use bagdiff::Side;
use bagdiff_read::HeaderMode;
use bagdiff_report::{Export, OutputFiles, Report, TerminalMode};
use bagdiff_table::{Diff, DiffKind, OwnedRow};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use serde_json::Value as Json;

use crate::collection::CollectionComparison;
use crate::errors::to_py_error;
use crate::frame::{Frame, from_arrow_error};
use crate::input::PyInput;
use crate::interrupt::{self, INLINE_THRESHOLD_BYTES};
use crate::keywords::{self, Keywords};
use crate::objects::ItemLayout;
use crate::output::{RowSelection, is_list_output};

/// The result that `bagdiff.Diff` wraps.
#[pyclass(frozen, module = "bagdiff._native")]
pub struct Comparison {
    pub diff: Diff,
    pub sides: [PyInput; 2],
    /// The inputs are small, so tasks run on the calling thread.
    pub run_inline: bool,
}

/// A suggestion's two records, their distance, and whether it is ambiguous.
type PySuggestion<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, usize, bool);

impl Comparison {
    fn run_task<T: Send>(
        &self,
        py: Python<'_>,
        task: impl FnOnce() -> bagdiff::Result<T> + Send,
    ) -> PyResult<T> {
        interrupt::run_task(py, self.diff.resources(), self.run_inline, task)
    }

    fn is_list(&self, side: Side) -> bool {
        is_list_output(&self.sides[side], self.diff.schema(side))
    }

    fn make_selection(&self, side: Side, as_list: bool) -> RowSelection<'_> {
        RowSelection::new(&self.sides[side], self.diff.schema(side), as_list)
    }

    /// Returns the caller's own object, a line, or else a dict of the row's values as text.
    fn to_record<'py>(&self, py: Python<'py>, side: Side, row: &OwnedRow) -> PyResult<Bound<'py, PyAny>> {
        match (&self.sides[side], self.diff.schema(side)) {
            (PyInput::Objects(items), _) => items.bind(py).get_item(row.line as usize - 1),
            (_, schema) if schema.header_mode == HeaderMode::List => {
                row.values[0].as_ref().into_bound_py_any(py)
            }
            (_, schema) => {
                let dict = PyDict::new(py);
                schema
                    .columns
                    .iter()
                    .zip(&row.values)
                    .try_for_each(|(column, value)| dict.set_item(&column.name, value))?;
                Ok(dict.into_any())
            }
        }
    }
}

/// Compares two arguments. Returns a [`Comparison`], or a [`CollectionComparison`] for two collections.
#[pyfunction]
pub fn compare<'py>(
    left: &Bound<'py, PyAny>,
    right: &Bound<'py, PyAny>,
    options: Keywords<'_, '_>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, (options, resources)) = (left.py(), keywords::parse_comparison_keywords(options)?);
    let names = Side::BOTH.map(Side::name);
    let sides = [PyInput::new(names[0], left)?, PyInput::new(names[1], right)?];
    let mut layouts = sides.each_ref().map(|side| side.infer_layout(py));
    if !options.names_columns()
        && layouts[0].zip(layouts[1]).is_some_and(|(left, right)| !left.is_compatible_with(right))
    {
        layouts = [Some(ItemLayout::Cells); 2];
    }
    let [left, right] = [0, 1].map(|side| sides[side].open(py, names[side], layouts[side]));
    let ((left, left_size), (right, right_size)) = (left?, right?);
    let run_inline = left_size.max(right_size) < INLINE_THRESHOLD_BYTES && !options.suggest;
    let paths: Vec<_> = sides.iter().filter_map(PyInput::as_path).map(PathBuf::as_path).collect();
    let (files, result) = interrupt::run_task(py, &resources, run_inline, || {
        let files = OutputFiles::new(&options, &paths)?;
        let result = bagdiff_table::compare(left, right, &options, &resources)?;
        if let bagdiff_table::Comparison::Table(diff) = &result {
            files.write(diff)?;
        }
        Ok((files, result))
    })?;
    match result {
        bagdiff_table::Comparison::Table(diff) => {
            Comparison { diff: *diff, sides, run_inline }.into_bound_py_any(py)
        }
        bagdiff_table::Comparison::Collection(collection) => {
            let paths = sides.map(|side| side.as_path().cloned().unwrap_or_default());
            CollectionComparison::new(py, &collection, paths, &files, &resources)?.into_bound_py_any(py)
        }
    }
}

#[pymethods]
impl Comparison {
    #[getter]
    fn equal(&self) -> bool {
        self.diff.equal()
    }

    #[getter]
    fn is_acceptable(&self) -> bool {
        self.diff.is_acceptable()
    }

    #[getter]
    fn within_tolerance(&self) -> u64 {
        self.diff.counts().within_tolerance
    }

    #[getter]
    fn counts(&self) -> [u64; 6] {
        let counts = self.diff.counts();
        [counts.left, counts.right, counts.matched, counts.changed, counts.only_left, counts.only_right]
    }

    /// Returns the unmatched records of the side named `kind`, or else the matched records.
    fn fetch_records<'py>(&self, py: Python<'py>, kind: &str) -> PyResult<Bound<'py, PyAny>> {
        let side = Side::BOTH.into_iter().find(|side| side.name() == kind);
        let kind = side.map_or(DiffKind::Matched, DiffKind::Only);
        let as_list = self.is_list(kind.side());
        let mut selection = self.make_selection(kind.side(), as_list);
        if self.diff.count_rows(kind) > 0 {
            self.run_task(py, || {
                self.diff.visit_rows(kind, u64::MAX, |entry| {
                    selection.push(&entry.row);
                    Ok(())
                })
            })?;
        }
        if as_list {
            selection.to_list(py).map(Bound::into_any)
        } else {
            selection.to_frame(py)?.into_bound_py_any(py)
        }
    }

    /// Returns the left row, the right row and the changed column names of each changed pair.
    fn fetch_changed<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let as_list = Side::BOTH.into_iter().all(|side| self.is_list(side));
        let [mut left, mut right] = Side::BOTH.map(|side| self.make_selection(side, as_list));
        let (mut names, mut offsets, columns) =
            (Vec::<&str>::new(), vec![0], &self.diff.schema(Side::Left).columns);
        self.run_task(py, || {
            self.diff.visit_rows(DiffKind::Changed, u64::MAX, |entry| {
                let right_row = entry.right_row.ok_or(bagdiff::Error::InputChanged)?;
                left.push(&entry.row);
                right.push(&right_row);
                names.extend(entry.changed_columns.iter().map(|pair| &*columns[pair[Side::Left]].name));
                offsets.push(names.len());
                Ok(())
            })
        })?;
        let get_names = |row: usize| &names[offsets[row]..offsets[row + 1]];
        if as_list {
            let pairs = left.to_list(py)?.into_iter().zip(right.to_list(py)?).enumerate();
            let changes = pairs.map(|(row, (left, right))| (left, right, get_names(row)));
            return PyList::new(py, changes.collect::<Vec<_>>()).map(Bound::into_any);
        }
        let frame = py.detach(|| {
            let (build_left, build_right) = (left.make_batch_builder()?, right.make_batch_builder()?);
            Frame::from_ranges(0..offsets.len() - 1, &|rows| {
                let mut name_lists = ListBuilder::new(StringBuilder::new());
                name_lists.extend(rows.clone().map(|row| Some(get_names(row).iter().map(Some))));
                RecordBatch::try_from_iter_with_nullable([
                    ("left", Arc::new(StructArray::from(build_left(rows.clone())?)) as ArrayRef, false),
                    ("right", Arc::new(StructArray::from(build_right(rows)?)), false),
                    ("columns", Arc::new(name_lists.finish()), false),
                ])
            })
        });
        frame.map_err(from_arrow_error)?.into_bound_py_any(py)
    }

    fn find_suggestions<'py>(&self, py: Python<'py>) -> PyResult<Vec<PySuggestion<'py>>> {
        let pairs = self.run_task(py, || self.diff.suggestions())?.iter();
        pairs
            .map(|pair| {
                let [left, right] = Side::BOTH.map(|side| self.to_record(py, side, &pair.rows[side]));
                Ok((left?, right?, pair.distance, pair.ambiguous))
            })
            .collect()
    }

    fn find_hints(&self, py: Python<'_>) -> PyResult<Vec<(String, u64, bool)>> {
        let hints = self.run_task(py, || self.diff.hints())?;
        Ok(hints.iter().map(|hint| (hint.loose.to_string(), hint.would_match, hint.at_least)).collect())
    }

    /// Renders the JSON fields that need only a sample of the differences.
    fn render_findings(&self, py: Python<'_>) -> PyResult<String> {
        self.run_task(py, || bagdiff_report::convert_findings(&self.diff))
            .map(|fields| Json::from(fields).to_string())
    }

    fn render_totals(&self) -> String {
        Json::from(bagdiff_report::convert_totals(&self.diff)).to_string()
    }

    /// Renders the JSON fields that `summary` adds.
    fn render_explanation(&self, py: Python<'_>) -> PyResult<String> {
        self.run_task(py, || bagdiff_report::convert_explanation(&self.diff))
            .map(|fields| Json::from(fields).to_string())
    }

    fn render_markdown(&self, py: Python<'_>) -> PyResult<String> {
        let mut text = Vec::new();
        self.run_task(py, || bagdiff_report::write_markdown(&self.diff, &mut text))?;
        Ok(String::from_utf8(text)?)
    }

    fn render_sql(&self, py: Python<'_>) -> PyResult<String> {
        let mut text = Vec::new();
        self.run_task(py, || bagdiff_report::write_sql(&[&self.diff], &mut text))?;
        Ok(String::from_utf8(text)?)
    }

    fn render_json<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut json = Vec::new();
        self.run_task(py, || bagdiff_report::write_json(&self.diff, &mut json))?;
        Ok(PyBytes::new(py, &json))
    }

    /// Renders the summary and the first `limit` differences of each kind.
    fn render_text(&self, py: Python<'_>, limit: u64) -> PyResult<String> {
        self.run_task(py, || {
            let mut text = (bagdiff_report::format_summary(&self.diff)?.join("\n") + "\n").into_bytes();
            bagdiff_report::write_first(&self.diff, limit, TerminalMode::Plain, &mut text)?;
            Ok(String::from_utf8_lossy(&text).replace('\0', "\n").trim_end_matches('\n').into())
        })
    }

    fn render_html(&self, py: Python<'_>, limit: u64) -> PyResult<String> {
        self.run_task(py, || bagdiff_report::render_html_fragment(&self.diff, limit))
    }

    fn fetch_differences(&self, py: Python<'_>) -> PyResult<Frame> {
        let (schema, batches) = self.run_task(py, || bagdiff_report::collect_differences(&self.diff))?;
        Ok(Frame { schema: schema.into(), batches, is_series: false })
    }

    fn write_export(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let export =
            Export::new(path, self.sides.iter().filter_map(PyInput::as_path)).map_err(to_py_error)?;
        self.run_task(py, || export.write(&self.diff))
    }

    fn write_report(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let report =
            Report::new(path, self.sides.iter().filter_map(PyInput::as_path)).map_err(to_py_error)?;
        self.run_task(py, || report.write(&self.diff))
    }
}
