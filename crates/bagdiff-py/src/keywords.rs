//! Converts keyword arguments to the library's options.

use std::path::PathBuf;

use bagdiff::Resources;
use bagdiff_table::{OptionError, OptionErrorKind, OptionValues, Options, ResourceOptions};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDelta, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple};
use serde_json::{Map, Value};

use crate::errors::{format_error, to_py_error};

pub type Keywords<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

/// No option has a value that is nested deeper than a dict of lists.
const MAX_DEPTH: usize = 2;

/// Returns the options of a comparison.
pub fn parse_comparison_keywords(keywords: Keywords<'_, '_>) -> PyResult<(Options, Resources)> {
    parse_keywords(keywords, Options::from_values)
}

/// Returns the options that `extract` takes from `keywords`, and the resources.
pub fn parse_keywords<T: Default>(
    keywords: Keywords<'_, '_>,
    extract: fn(&mut OptionValues) -> Result<T, OptionError>,
) -> PyResult<(T, Resources)> {
    let Some(keywords) = keywords.filter(|keywords| !keywords.is_empty()) else {
        return Ok(Default::default());
    };
    let mut values = OptionValues::default();
    for (name, value) in keywords.items().extract::<Vec<(String, Bound<'_, PyAny>)>>()? {
        let value = convert_value(&name, &value, 0)?;
        values.set(name, value);
    }
    let options = extract(&mut values).map_err(convert_option_error)?;
    let resources = Resources::from(values.extract::<ResourceOptions>(None).map_err(convert_option_error)?);
    values.check_all_extracted().map_err(convert_option_error)?;
    Ok((options, resources))
}

pub fn convert_option_error(OptionError { kind, error }: OptionError) -> PyErr {
    match kind {
        OptionErrorKind::InvalidValue => to_py_error(error),
        OptionErrorKind::UnknownName | OptionErrorKind::InvalidType => {
            PyTypeError::new_err(format_error(&error))
        }
    }
}

/// Converts the `value` of the keyword `name`, or an item that is `depth` levels inside it.
fn convert_value(name: &str, value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    let convert_item = |item: &Bound<'_, PyAny>| convert_value(name, item, depth + 1);
    let is_collection = value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PySet>()
        || value.is_instance_of::<PyFrozenSet>();
    Ok(if value.is_none() {
        Value::Null
    } else if let Ok(flag) = value.cast::<PyBool>() {
        flag.is_true().into()
    } else if value.is_instance_of::<PyInt>() {
        value.extract::<i64>()?.into()
    } else if let Ok(float) = value.cast::<PyFloat>() {
        // JSON has no NaN or infinity, and the option must reject them by name.
        serde_json::Number::from_f64(float.value())
            .map_or_else(|| float.value().to_string().into(), Value::Number)
    } else if value.is_instance_of::<PyString>() {
        value.extract::<String>()?.into()
    } else if value.is_instance_of::<PyDelta>() {
        format!("{}s", value.call_method0(intern!(value.py(), "total_seconds"))?.extract::<f64>()?).into()
    } else if is_collection && depth < MAX_DEPTH {
        value.try_iter()?.map(|item| convert_item(&item?)).collect::<PyResult<Vec<_>>>()?.into()
    } else if let Some(dict) = value.cast::<PyDict>().ok().filter(|_| depth == 0) {
        let entries =
            dict.copy()?.into_iter().map(|(key, item)| Ok((key.str()?.to_string(), convert_item(&item)?)));
        entries.collect::<PyResult<Map<_, _>>>()?.into()
    } else if let Ok(path) = value.extract::<PathBuf>() {
        path.to_string_lossy().into()
    } else if value.is_instance(&value.py().import("decimal")?.getattr("Decimal")?)? {
        value.str()?.to_string().into()
    } else if let Ok(flag) = value.extract::<bool>() {
        flag.into()
    } else {
        return Err(PyTypeError::new_err(format!(
            "{name} has the wrong type: got {}",
            value.get_type().name()?
        )));
    })
}
