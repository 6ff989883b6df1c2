//! Controls Python's cyclic garbage collector.

use pyo3::intern;
use pyo3::prelude::*;

/// Calls `allocate` with the collector disabled, since it would repeatedly traverse the new containers.
pub fn with_gc_disabled<T>(py: Python<'_>, allocate: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let gc = py.import(intern!(py, "gc"))?;
    if !gc.call_method0(intern!(py, "isenabled"))?.is_truthy()? {
        return allocate();
    }
    gc.call_method0(intern!(py, "disable"))?;
    let result = allocate();
    gc.call_method0(intern!(py, "enable")).and(result)
}
