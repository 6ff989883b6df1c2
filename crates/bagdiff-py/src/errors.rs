//! Converts the library's errors to exceptions.

use std::io;

use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

pyo3::create_exception!(
    bagdiff,
    Error,
    PyValueError,
    "An input is malformed or ambiguous, or the options do not apply to it."
);

/// Formats the option `name` and its `value` as a keyword argument.
pub fn format_keyword(name: &str, value: Option<&str>) -> String {
    match value {
        None => format!("`{name}`"),
        Some("true") => format!("{name}=True"),
        Some(number) if number.parse::<u64>().is_ok() => format!("{name}={number}"),
        Some(text) => format!("{name}={text:?}"),
    }
}

/// Returns the message of `error`, with its options as keywords.
pub fn format_error(error: &bagdiff::Error) -> String {
    error.format_message(&format_keyword)
}

/// Returns the matching subclass of `OSError` for an I/O error, and otherwise an [`Error`].
pub fn to_py_error(error: bagdiff::Error) -> PyErr {
    use bagdiff::Error::{Output, Read, Spill};
    let message = format_error(&error);
    match &error {
        Read { source, .. } | Spill { source, .. } | Output(source) => {
            io::Error::new(source.kind(), message).into()
        }
        _ => Error::new_err(message),
    }
}
