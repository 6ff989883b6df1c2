//! An argument that is a list or a table.

use std::path::PathBuf;

use bagdiff_table::DataSource;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyString, PyTuple};

use crate::data_frame::DataFrame;
use crate::frame::Frame;
use crate::interrupt::check_signals_periodically;
use crate::objects::{self, ItemLayout};
use crate::snapshot::take_snapshot;
use crate::values::Object;

/// The approximate upper bound of the decompressed size of a file, divided by its size.
const MAX_COMPRESSION_RATIO: usize = 1024;

pub enum PyInput {
    Path(PathBuf),
    DataFrame(DataFrame),
    /// The items, which later changes to the caller's list do not affect.
    Objects(Py<PyTuple>),
}

impl From<Frame> for PyInput {
    fn from(frame: Frame) -> Self {
        Self::DataFrame(frame.into())
    }
}

impl PyInput {
    /// Reads the argument called `name`. Fails with a `TypeError` if its type is not supported.
    pub fn new(name: &str, object: &Object<'_>) -> PyResult<Self> {
        Self::extract(name, object, true)
    }

    /// Like [`new`](Self::new), for a list of words. A pandas Series is a list whatever its index.
    pub fn new_word_list(name: &str, object: &Object<'_>) -> PyResult<Self> {
        Self::extract(name, object, false)
    }

    fn extract(name: &str, object: &Object<'_>, include_series_index: bool) -> PyResult<Self> {
        static PREPARE_INPUT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = object.py();
        if let Ok(list) = object.cast_exact::<PyList>() {
            return Ok(Self::Objects(list.to_tuple().unbind()));
        } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            return Ok(Self::Objects(tuple.clone().unbind()));
        } else if object.is_instance_of::<PyString>()
            || object.get_type().hasattr(intern!(py, "__fspath__"))?
        {
            return object.extract().map(Self::Path);
        }
        let prepare_input = PREPARE_INPUT.import(py, "bagdiff._frames", "prepare_input")?;
        let prepared = prepare_input.call1((name, object, include_series_index))?;
        if let Ok(list) = prepared.cast_exact::<PyList>() {
            return Ok(Self::Objects(list.to_tuple().unbind()));
        } else if prepared.is_instance_of::<PyTuple>() {
            return DataFrame::import(name, prepared.extract()?).map(Self::DataFrame);
        }
        let copy_item = |(index, item): (usize, PyResult<_>)| {
            check_signals_periodically(py, index)?;
            take_snapshot(item?, 0).map_err(|error| error.with_subscript(index).into_py_error(name))
        };
        let items = prepared.try_iter()?.enumerate().map(copy_item).collect::<PyResult<Vec<_>>>()?;
        Ok(Self::Objects(PyTuple::new(py, items)?.unbind()))
    }

    pub fn as_path(&self) -> Option<&PathBuf> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// Returns the layout of the items, if the input is a list of objects.
    pub fn infer_layout(&self, py: Python<'_>) -> Option<ItemLayout> {
        if let Self::Objects(items) = self { Some(ItemLayout::infer(items.bind(py))) } else { None }
    }

    /// Returns the data to compare, and its approximate size in bytes. Objects are read with `layout`.
    pub fn open(
        &self,
        py: Python<'_>,
        name: &str,
        layout: Option<ItemLayout>,
    ) -> PyResult<(DataSource, usize)> {
        match self {
            Self::Path(path) => {
                let metadata = path.metadata().ok().filter(|file| file.is_file() && file.len() > 0);
                let byte_size = metadata.and_then(|file| usize::try_from(file.len()).ok());
                let byte_size =
                    byte_size.map_or(usize::MAX, |size| size.saturating_mul(MAX_COMPRESSION_RATIO));
                Ok((DataSource::Path(path.clone()), byte_size))
            }
            Self::DataFrame(data_frame) => data_frame.open(py, name),
            Self::Objects(items) => {
                objects::build_table(name, items.bind(py), layout.unwrap_or(ItemLayout::Cells))
            }
        }
    }
}
