//! The bindings of distributed execution, for `bagdiff.spark`.

use std::num::NonZeroU32;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use bagdiff::compare::{self, Counts, Hasher, MultisetHash};
use bagdiff::{PerSide, Resources, Side};
use bagdiff_read::{ArrowTable, Table};
use bagdiff_table::Diff;
use bagdiff_table::execute::distributed::{self, Cluster, ComparedRows, run_on_cluster};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::comparison::Comparison;
use crate::errors::{Error, to_py_error};
use crate::frame::{Frame, from_arrow_error};
use crate::keywords::{self, Keywords};

/// The checksums of some rows of both sides.
#[pyclass(module = "bagdiff._native")]
pub struct BucketChecksums(compare::BucketChecksums);

#[pymethods]
impl BucketChecksums {
    #[new]
    fn new(bucket_count: u32) -> Self {
        Self(compare::BucketChecksums::new(bucket_count as usize))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        compare::BucketChecksums::from_bytes(bytes).map(Self).map_err(to_py_error)
    }

    fn __bytes__<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    fn merge(&mut self, other: &Self) -> PyResult<()> {
        self.0.merge(&other.0).map_err(to_py_error)
    }

    #[getter]
    fn row_count(&self) -> u64 {
        self.0.get_multiset_hash().record_counts.iter().sum()
    }

    #[getter]
    fn mismatched_fraction(&self) -> f64 {
        self.0.compute_mismatched_fraction()
    }
}

/// Implements [`Cluster`] by calling the methods with the same names on a Python object.
struct PyCluster<'py>(Bound<'py, PyAny>);

/// An exception from a method of a [`PyCluster`], or an error of the library.
struct ClusterError(PyErr);

impl From<PyErr> for ClusterError {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<bagdiff::Error> for ClusterError {
    fn from(error: bagdiff::Error) -> Self {
        Self(match error {
            bagdiff::Error::InputChanged => Error::new_err(
                "a DataFrame returned different rows when it was evaluated again; \
                 materialize it first with checkpoint() or localCheckpoint(), or write it to storage",
            ),
            error => to_py_error(error),
        })
    }
}

type ChecksumsRef<'py> = PyRef<'py, BucketChecksums>;

impl<'py> Cluster for PyCluster<'py> {
    type Differences = Bound<'py, PyAny>;
    type Error = ClusterError;

    fn compute_checksums(
        &mut self,
        formats: &[u8],
    ) -> Result<(compare::BucketChecksums, Vec<u8>), ClusterError> {
        let (checksums, evidence): (ChecksumsRef<'_>, _) =
            self.0.call_method1("compute_checksums", (formats,))?.extract()?;
        Ok((checksums.0.clone(), evidence))
    }

    fn compare_rows(
        &mut self,
        formats: &[u8],
        filter: Option<&compare::BucketChecksums>,
    ) -> Result<ComparedRows<Self::Differences>, ClusterError> {
        let arguments = (formats, filter.cloned().map(BucketChecksums));
        let (differences, changed_count, within_tolerance_count, unmatched_counts, checksums): (
            _,
            _,
            _,
            _,
            ChecksumsRef<'_>,
        ) = self.0.call_method1("compare_rows", arguments)?.extract()?;
        Ok(ComparedRows {
            differences,
            changed_count,
            within_tolerance_count,
            unmatched_counts,
            hash: checksums.0.get_multiset_hash(),
        })
    }

    fn hash_differences(
        &mut self,
        formats: &[u8],
        differences: &Self::Differences,
    ) -> Result<[MultisetHash; 2], ClusterError> {
        let (unmatched, changed): (ChecksumsRef<'_>, ChecksumsRef<'_>) =
            self.0.call_method1("hash_differences", (formats, differences))?.extract()?;
        Ok([unmatched, changed].map(|checksums| checksums.0.get_multiset_hash()))
    }
}

/// Encodes, hashes and compares rows. All that are created from the same arguments agree, in any process.
#[pyclass(frozen, module = "bagdiff._native")]
pub struct WorkerPlan {
    worker: distributed::WorkerPlan,
    resources: Resources,
}

fn import_table(side: Side, rows: &Bound<'_, PyAny>) -> PyResult<(Frame, ArrowTable)> {
    let frame = Frame::import(side.name(), rows)?;
    frame.to_table(side.name()).map(|table| (frame, table))
}

fn get_side(is_right: bool) -> Side {
    Side::BOTH[usize::from(is_right)]
}

#[pymethods]
impl WorkerPlan {
    #[classattr]
    const SEED_LEN: usize = Hasher::SEED_LEN;

    #[new]
    fn new(
        empty_tables: PerSide<Bound<'_, PyAny>>,
        options: Keywords<'_, '_>,
        formats: &[u8],
        seed: [u8; Hasher::SEED_LEN],
    ) -> PyResult<Self> {
        let (options, resources) = keywords::parse_comparison_keywords(options)?;
        let [left, right] = Side::BOTH.map(|side| import_table(side, &empty_tables[side]));
        let worker =
            distributed::WorkerPlan::new([left?.1.schema(), right?.1.schema()], &options, formats, seed);
        Ok(Self { worker: worker.map_err(to_py_error)?, resources })
    }

    /// The names of the columns that only one side has, if they make the tables different.
    #[getter]
    fn unshared_columns(&self) -> PerSide<Vec<&str>> {
        let plan = self.worker.plan();
        Side::BOTH.map(|side| {
            let indices =
                plan.columns().unshared[side].iter().filter(|_| plan.columns().has_unshared_columns());
            indices.map(|&index| &*plan.schema(side).columns[index].name).collect()
        })
    }

    /// The left name and both types of each compared column whose type differs.
    #[getter]
    fn type_changes(&self) -> Vec<(&str, &str, &str)> {
        let plan = self.worker.plan();
        let get_name = |column: usize| &*plan.schema(Side::Left).columns[column].name;
        let changes = plan.type_changes().iter();
        changes.map(|change| (get_name(change.columns[0]), &*change.types[0], &*change.types[1])).collect()
    }

    fn collect_format_evidence(&self) -> Vec<u8> {
        self.worker.plan().collect_format_evidence()
    }

    fn add_checksums(
        &self,
        is_right: bool,
        rows: &Bound<'_, PyAny>,
        checksums: &mut BucketChecksums,
    ) -> PyResult<()> {
        let side = get_side(is_right);
        let (_, table) = import_table(side, rows)?;
        rows.py().detach(|| self.worker.add_checksums(side, &table, &mut checksums.0)).map_err(to_py_error)
    }

    /// Returns the `row_index` and the shuffle `partition` of each candidate row.
    fn select_candidates(
        &self,
        is_right: bool,
        rows: &Bound<'_, PyAny>,
        filter: Option<&BucketChecksums>,
        partition_count: NonZeroU32,
    ) -> PyResult<Frame> {
        let (side, filter) = (get_side(is_right), filter.map(|filter| &filter.0));
        let (_, table) = import_table(side, rows)?;
        let (row_indices, partitions) = rows
            .py()
            .detach(|| self.worker.select_candidates(side, &table, filter, partition_count))
            .map_err(to_py_error)?;
        let columns = [("row_index", row_indices), ("partition", partitions)];
        let columns = columns.map(|(name, values)| (name, Arc::new(UInt32Array::from(values)) as ArrayRef));
        RecordBatch::try_from_iter(columns).map(Frame::from).map_err(from_arrow_error)
    }

    fn compare_rows(&self, left: &Bound<'_, PyAny>, right: &Bound<'_, PyAny>) -> PyResult<Comparison> {
        let (py, plan) = (left.py(), self.worker.create_plan().map_err(to_py_error)?);
        let (left, right) = (import_table(Side::Left, left)?, import_table(Side::Right, right)?);
        let diff =
            py.detach(|| Diff::from_plan(plan, [Box::new(left.1), Box::new(right.1)], &self.resources));
        Ok(Comparison {
            diff: diff.map_err(to_py_error)?,
            sides: [left.0, right.0].map(Into::into),
            run_inline: true,
        })
    }

    /// Runs the comparison on the driver.
    fn run_on_cluster<'py>(&self, cluster: Bound<'py, PyAny>) -> PyResult<ClusterResult<'py>> {
        let (plan, driver_plan) = (self.worker.plan(), self.worker.create_plan().map_err(to_py_error)?);
        let (counts, differences) =
            run_on_cluster(driver_plan, &mut PyCluster(cluster)).map_err(|error| error.0)?;
        let Counts { left, right, matched, within_tolerance, changed, only_left, only_right } = counts;
        let verdicts = [None, plan.options().max_differences].map(|limit| plan.accepts_counts(counts, limit));
        Ok(([left, right, matched, changed, only_left, only_right], within_tolerance, verdicts, differences))
    }
}

/// The counts, the pairs within tolerance, whether the tables are equal and acceptable, and the differences
/// unless no row was compared.
type ClusterResult<'py> = ([u64; 6], u64, [bool; 2], Option<Bound<'py, PyAny>>);
