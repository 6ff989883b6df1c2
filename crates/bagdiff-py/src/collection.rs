//! The result of two collections of tables.

use std::path::PathBuf;

use bagdiff::{PerSide, Resources};
use bagdiff_report::{CollectionSummary, OutputFiles, Report};
use bagdiff_table::{Collection, Diff, TableResult};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::comparison::Comparison;
use crate::errors::{format_keyword, to_py_error};
use crate::input::PyInput;
use crate::interrupt::run_task;

/// A table's name, its status, and its result unless it could not be compared.
type TableEntry = (String, &'static str, Option<Py<Comparison>>);

/// The result that `bagdiff.CollectionDiff` wraps.
#[pyclass(frozen, module = "bagdiff._native")]
pub struct CollectionComparison {
    summary: CollectionSummary,
    tables: Vec<TableEntry>,
    paths: PerSide<PathBuf>,
}

impl CollectionComparison {
    /// Compares every table of `collection`, and writes the report of `files`.
    pub fn new(
        py: Python<'_>,
        collection: &Collection,
        paths: PerSide<PathBuf>,
        files: &OutputFiles,
        resources: &Resources,
    ) -> PyResult<Self> {
        let (mut summary, mut results) = (CollectionSummary::new(collection, true), Vec::new());
        run_task(py, resources, false, || {
            collection.compare_tables(|name, result| {
                summary.add_table(name, &result, &format_keyword)?;
                results.push((name.to_owned(), result));
                Ok(())
            })?;
            files.report().map_or(Ok(()), |report| summary.write_report(report))
        })?;
        let wrap = |diff: Diff| {
            Py::new(py, Comparison { diff, sides: paths.clone().map(PyInput::Path), run_inline: false })
        };
        let convert = |(name, result): (String, TableResult)| match (result.status_name(), result) {
            (status, TableResult::Compared(diff)) => Ok((name, status, Some(wrap(*diff)?))),
            (status, _) => Ok((name, status, None)),
        };
        let tables = results.into_iter().map(convert).collect::<PyResult<_>>()?;
        Ok(Self { summary, tables, paths })
    }
}

#[pymethods]
impl CollectionComparison {
    #[getter]
    fn equal(&self) -> bool {
        self.summary.equal()
    }

    #[getter]
    fn is_acceptable(&self) -> bool {
        self.summary.is_acceptable()
    }

    fn list_tables(&self) -> Vec<(&str, &str, Option<&Py<Comparison>>)> {
        self.tables
            .iter()
            .map(|(name, status, comparison)| (name.as_str(), *status, comparison.as_ref()))
            .collect()
    }

    fn render_json<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut json = Vec::new();
        self.summary.write_json(&mut json).map_err(to_py_error)?;
        Ok(PyBytes::new(py, &json))
    }

    fn render_text(&self) -> PyResult<String> {
        let mut text = (self.summary.format_counts() + "\n").into_bytes();
        self.summary.write_text(&mut text).map_err(to_py_error)?;
        Ok(String::from_utf8_lossy(&text).trim_end().into())
    }

    fn write_report(&self, path: PathBuf) -> PyResult<()> {
        Report::new(path, &self.paths)
            .and_then(|report| self.summary.write_report(&report))
            .map_err(to_py_error)
    }
}
