//! Copies the mutable objects that an iterator yields, since it may reuse them.

use bagdiff_read::MAX_DEPTH;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::conversion_error::ConversionError;
use crate::values::Object;

/// Returns whether the value of an `object` that is inside `depth` containers can change.
#[inline]
pub fn is_mutable(object: &Object<'_>, depth: usize) -> bool {
    if object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_none()
    {
        false
    } else if object.is_instance_of::<PyDict>() || object.is_instance_of::<PyList>() {
        true
    } else if let Ok(tuple) = object.cast::<PyTuple>() {
        depth > MAX_DEPTH || tuple.iter_borrowed().any(|element| is_mutable(&element, depth + 1))
    } else {
        object.is_instance_of::<PyByteArray>() || object.get_type().name().is_ok_and(|name| name == "ndarray")
    }
}

/// Returns a deep copy of `object`, which shares its immutable parts.
pub fn take_snapshot<'py>(object: Object<'py>, depth: usize) -> Result<Object<'py>, ConversionError> {
    let py = object.py();
    let call_copy = |function| py.import(intern!(py, "copy"))?.call_method1(function, (&object,));
    let copy_elements = || -> Result<Vec<_>, ConversionError> {
        object.try_iter()?.map(|element| take_snapshot(element?, depth + 1)).collect()
    };
    Ok(if !is_mutable(&object, depth) {
        object
    } else if depth > MAX_DEPTH {
        return Err(ConversionError::too_deep());
    } else if let Ok(dict) = object.cast::<PyDict>() {
        let copy = match object.is_exact_instance_of::<PyDict>() {
            true => dict.copy()?.into_any(),
            false => call_copy(intern!(py, "copy"))?,
        };
        for (key, value) in dict.iter().filter(|(_, value)| is_mutable(value, depth + 1)) {
            copy.set_item(key, take_snapshot(value, depth + 1)?)?;
        }
        copy
    } else if object.is_exact_instance_of::<PyList>() {
        PyList::new(py, copy_elements()?)?.into_any()
    } else if object.is_exact_instance_of::<PyTuple>() {
        PyTuple::new(py, copy_elements()?)?.into_any()
    } else {
        call_copy(intern!(py, "deepcopy"))?
    })
}
