//! The error for a Python object that cannot be compared.

use bagdiff_read::MAX_DEPTH;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

pyo3::import_exception!(bagdiff._values, UnsupportedValueError);

/// The reason that an object has no value.
pub enum ConversionError {
    /// `subscripts` lead from the input to the object, and `predicate` states what is wrong with it.
    Unsupported {
        subscripts: String,
        predicate: String,
    },
    Raised(PyErr),
}

impl From<PyErr> for ConversionError {
    fn from(error: PyErr) -> Self {
        Python::attach(|py| match error.is_instance_of::<UnsupportedValueError>(py) {
            true => Self::new(error.value(py).to_string()),
            false => Self::Raised(error),
        })
    }
}

impl ConversionError {
    pub fn new(predicate: impl Into<String>) -> Self {
        Self::Unsupported { subscripts: String::new(), predicate: predicate.into() }
    }

    pub fn too_deep() -> Self {
        Self::new(format!("is nested deeper than the limit of {MAX_DEPTH} levels"))
    }

    /// Prepends the `subscript` at which a container holds the object.
    pub fn with_subscript(mut self, subscript: impl std::fmt::Debug) -> Self {
        if let Self::Unsupported { subscripts, .. } = &mut self {
            subscripts.insert_str(0, &format!("[{subscript:?}]"));
        }
        self
    }

    /// Returns the exception for the input called `input_name`.
    pub fn into_py_error(self, input_name: &str) -> PyErr {
        match self {
            Self::Unsupported { subscripts, predicate } => {
                PyTypeError::new_err(format!("{input_name}{subscripts:.120} {predicate}"))
            }
            Self::Raised(error) => error,
        }
    }
}
