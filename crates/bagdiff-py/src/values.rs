//! Converts Python objects to values.
//!
//! Instances of the built-in types are read here. `bagdiff._values` converts or rejects every other class.

use bagdiff_read::{MAX_DEPTH, NestedBuilder, PaddedBytes, Value};
use bumpalo::Bump;
use foldhash::HashMap;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};

use crate::conversion_error::ConversionError;
use crate::datetime;

pub type Object<'py> = Bound<'py, PyAny>;

pub fn get_type_name(object: &Object<'_>) -> String {
    object.get_type().fully_qualified_name().map_or_else(|_| "unknown".into(), |name| name.to_string())
}

/// Returns the UTF-8 text of a `str`.
#[inline]
pub fn extract_text<'a>(object: &'a Object<'_>) -> Result<&'a str, ConversionError> {
    let string = object
        .cast_exact::<PyString>()
        .or_else(|_| object.cast())
        .map_err(|_| ConversionError::new(format!("must be a str, not {}", get_type_name(object))))?;
    string.to_str().map_err(|_| {
        ConversionError::new("has a lone surrogate, which UTF-8 cannot encode; pass it as bytes")
    })
}

/// Passes `on_value` the value of an exact `str`, 64-bit `int`, `float`, `None`, `date` or `datetime`.
/// Each type has its own inlined call, so that `on_value` need not dispatch on the variant again.
#[inline(always)]
pub fn try_convert_builtin<T>(object: &Object<'_>, on_value: impl FnOnce(Value<'_>) -> T) -> Option<T> {
    Some(if let Ok(string) = object.cast_exact::<PyString>() {
        on_value(Value::text(string.to_str().ok()?))
    } else if object.is_exact_instance_of::<PyInt>() {
        on_value(Value::Decimal(object.extract().ok()?, 0))
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        on_value(Value::Float64(float.value()))
    } else if object.is_none() {
        on_value(Value::Null)
    } else {
        on_value(datetime::try_convert_date(object)?)
    })
}

/// An object, reduced to a built-in type.
enum Builtin<'a, 'py> {
    Scalar(Value<'a>),
    Tuple(Bound<'py, PyTuple>),
    List(Bound<'py, PyList>),
    Dict(Bound<'py, PyDict>),
}

/// How to read the instances of a class that is not a built-in scalar or container.
#[derive(Clone)]
enum ClassReader<'py> {
    Float32,
    Uuid,
    Temporal,
    /// A function that returns an equivalent object of a simpler class.
    Convert(Object<'py>),
}

/// Converts the objects of one input.
#[derive(Default)]
pub struct ValueConverter<'py> {
    /// The key is the address of a class, which the value keeps alive, and whether the object is a row.
    readers: HashMap<(usize, bool), (Bound<'py, PyType>, ClassReader<'py>)>,
    builder: NestedBuilder,
}

impl<'py> ValueConverter<'py> {
    /// Returns the value of a cell, with its bytes in `arena`.
    pub fn convert<'a>(
        &mut self,
        object: &Object<'py>,
        arena: &'a Bump,
    ) -> Result<Value<'a>, ConversionError> {
        match self.reduce(object, arena)? {
            Builtin::Scalar(value) => Ok(value),
            container => {
                self.builder.clear();
                self.push_builtin(container, 0, arena)?;
                self.builder.finish_in(arena).ok_or_else(|| ConversionError::new(NestedBuilder::TOO_LARGE))
            }
        }
    }

    /// Converts an instance of a subclass of `tuple`, `list` or `dict` to an exact one of the three.
    pub fn convert_row(&mut self, row: &Object<'py>) -> Result<Object<'py>, ConversionError> {
        match self.get_reader(row, true)? {
            ClassReader::Convert(converter) => Ok(converter.call1((row,))?),
            _ => Err(ConversionError::new("is not a row")),
        }
    }

    /// Returns `object` as an exact `str`, or `None` if it is not a string.
    #[inline]
    pub fn convert_string(&mut self, object: &Object<'py>) -> Result<Option<Object<'py>>, ConversionError> {
        if object.is_exact_instance_of::<PyString>() {
            return Ok(Some(object.clone()));
        }
        object.is_instance_of::<PyString>().then(|| self.convert_row(object)).transpose()
    }

    /// Returns the `key` of a dict as an exact `str`.
    pub fn convert_key(&mut self, key: &Object<'py>) -> Result<Object<'py>, ConversionError> {
        let name = self.convert_string(key).ok().flatten().filter(|name| extract_text(name).is_ok());
        name.ok_or_else(|| ConversionError::new(format!("has the key {key:?}, but keys must be str")))
    }

    fn get_reader(&mut self, object: &Object<'py>, is_row: bool) -> PyResult<ClassReader<'py>> {
        static GET_CONVERTER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let key = (object.get_type_ptr().addr(), is_row);
        if let Some((_, reader)) = self.readers.get(&key) {
            return Ok(reader.clone());
        }
        let reader = match get_type_name(object).as_str() {
            "numpy.float32" => ClassReader::Float32,
            "uuid.UUID" => ClassReader::Uuid,
            "bagdiff._values.TemporalValue" => ClassReader::Temporal,
            _ => {
                let get_converter = GET_CONVERTER.import(object.py(), "bagdiff._values", "get_converter")?;
                ClassReader::Convert(get_converter.call1((object.get_type(), is_row))?)
            }
        };
        self.readers.insert(key, (object.get_type(), reader.clone()));
        Ok(reader)
    }

    fn reduce<'a>(
        &mut self,
        object: &Object<'py>,
        arena: &'a Bump,
    ) -> Result<Builtin<'a, 'py>, ConversionError> {
        let (py, copy) = (object.py(), |bytes: &[u8]| PaddedBytes::new(arena.alloc_slice_copy(bytes)));
        Ok(Builtin::Scalar(if object.is_none() {
            Value::Null
        } else if object.is_exact_instance_of::<PyString>() {
            Value::Text(copy(extract_text(object)?.as_bytes()))
        } else if let Ok(boolean) = object.cast_exact::<PyBool>() {
            Value::Bool(boolean.is_true())
        } else if object.is_exact_instance_of::<PyInt>() {
            match object.extract() {
                Ok(units) => Value::Decimal(units, 0),
                // Unlike `str`, `Decimal` formats an integer of any length.
                Err(_) => convert_decimal(&get_decimal_type(py)?.call1((object,))?, arena)?,
            }
        } else if let Ok(float) = object.cast_exact::<PyFloat>() {
            Value::Float64(float.value())
        } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            Value::Bytes(copy(bytes.as_bytes()))
        } else if let Ok(list) = object.cast_exact() {
            return Ok(Builtin::List(Bound::clone(list)));
        } else if let Ok(tuple) = object.cast_exact() {
            return Ok(Builtin::Tuple(Bound::clone(tuple)));
        } else if let Ok(dict) = object.cast_exact() {
            return Ok(Builtin::Dict(Bound::clone(dict)));
        } else if object.is_exact_instance(get_decimal_type(py)?) {
            convert_decimal(object, arena)?
        } else if let Some(value) = datetime::convert_builtin(object)? {
            value
        } else {
            match self.get_reader(object, false)? {
                ClassReader::Float32 => Value::Float32(object.extract()?),
                ClassReader::Uuid => Value::Uuid(object.getattr(intern!(py, "bytes"))?.extract()?),
                ClassReader::Temporal => datetime::convert_temporal_value(object)?,
                ClassReader::Convert(converter) => return self.reduce(&converter.call1((object,))?, arena),
            }
        }))
    }

    /// Appends an `element` that is inside `depth` containers to the builder.
    #[inline]
    fn push_element(
        &mut self,
        element: &Object<'py>,
        depth: usize,
        arena: &Bump,
    ) -> Result<(), ConversionError> {
        if try_convert_builtin(element, |value| self.builder.push(&value)).is_some() {
            return Ok(());
        }
        let builtin = self.reduce(element, arena)?;
        self.push_builtin(builtin, depth, arena)
    }

    fn push_builtin(
        &mut self,
        builtin: Builtin<'_, 'py>,
        depth: usize,
        arena: &Bump,
    ) -> Result<(), ConversionError> {
        match builtin {
            Builtin::Scalar(value) => self.builder.push(&value),
            _ if depth >= MAX_DEPTH => return Err(ConversionError::too_deep()),
            Builtin::Tuple(tuple) => self.push_list(tuple.iter(), depth + 1, arena)?,
            Builtin::List(list) => self.push_list(list.iter(), depth + 1, arena)?,
            Builtin::Dict(dict) => {
                self.builder.begin_map();
                // A conversion may run Python code, which could modify `dict`.
                for (key, value) in dict.copy()? {
                    let name = self.convert_key(&key)?;
                    self.builder.push(&Value::text(extract_text(&name)?));
                    self.push_element(&value, depth + 1, arena)
                        .map_err(|error| error.with_subscript(&key))?;
                }
                self.builder.end();
            }
        }
        Ok(())
    }

    fn push_list(
        &mut self,
        elements: impl Iterator<Item = Object<'py>>,
        depth: usize,
        arena: &Bump,
    ) -> Result<(), ConversionError> {
        self.builder.begin_list();
        for (index, element) in elements.enumerate() {
            self.push_element(&element, depth, arena).map_err(|error| error.with_subscript(index))?;
        }
        self.builder.end();
        Ok(())
    }
}

fn get_decimal_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

fn convert_decimal<'a>(decimal: &Object<'_>, arena: &'a Bump) -> PyResult<Value<'a>> {
    Ok(match decimal.str()?.to_str()? {
        "Infinity" => Value::Float64(f64::INFINITY),
        "-Infinity" => Value::Float64(f64::NEG_INFINITY),
        text if text.contains("NaN") => Value::Float64(f64::NAN),
        text => Value::Number(PaddedBytes::new(arena.alloc_slice_copy(text.as_bytes()))),
    })
}
