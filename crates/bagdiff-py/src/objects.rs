//! Converts a list of Python objects to a table.

use bagdiff::near::Words;
use bagdiff_read::{HeaderMode, TextList};
use bagdiff_table::DataSource;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::conversion_error::ConversionError;
use crate::errors::to_py_error;
use crate::interrupt::check_signals_periodically;
use crate::rows::RowWriter;
use crate::values::{self, Object, ValueConverter};

/// The structure that all the items of a list share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemLayout {
    /// There are no items.
    Empty,
    /// Each item is one cell, of any type.
    Cells,
    /// Tuples or lists of this length.
    Sequences(usize),
    Dicts,
}

impl ItemLayout {
    pub fn infer(items: &Bound<'_, PyTuple>) -> Self {
        let mut layouts = items.iter_borrowed().map(|item| Self::of_item(&item));
        match layouts.next() {
            None => Self::Empty,
            Some(Self::Dicts) if items.iter_borrowed().all(|item| item.is_empty().unwrap_or(true)) => {
                Self::Cells
            }
            Some(first) if first != Self::Cells && layouts.all(|layout| layout == first) => first,
            Some(_) => Self::Cells,
        }
    }

    #[inline]
    fn of_item(item: &Object<'_>) -> Self {
        if item.is_instance_of::<PyDict>() {
            return Self::Dicts;
        }
        let length = match item.cast::<PyTuple>() {
            Ok(tuple) => tuple.len(),
            Err(_) => item.cast::<PyList>().map_or(0, |list| list.len()),
        };
        if length == 0 { Self::Cells } else { Self::Sequences(length) }
    }

    /// Returns whether both lists can be read as tables. Otherwise `(1,)` could equal `1` or `(1, None)`.
    pub fn is_compatible_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Empty, _)
            | (_, Self::Empty)
            | (Self::Dicts, Self::Sequences(_))
            | (Self::Sequences(_), Self::Dicts) => true,
            _ => self == other,
        }
    }
}

/// Returns the table of `items`, and its approximate size in bytes.
pub fn build_table(
    name: &str,
    items: &Bound<'_, PyTuple>,
    layout: ItemLayout,
) -> PyResult<(DataSource, usize)> {
    if layout == ItemLayout::Cells
        && let Some(words) = try_collect_strings(name, items)?
    {
        return make_text_list(name, words);
    }
    let mut writer = match layout {
        ItemLayout::Empty => RowWriter::new(name, HeaderMode::List, Vec::new())?,
        ItemLayout::Cells => RowWriter::new(name, HeaderMode::List, vec!["1".into()])?,
        ItemLayout::Dicts => RowWriter::new(name, HeaderMode::Named, Vec::new())?,
        ItemLayout::Sequences(length) => make_sequence_writer(name, items, length)?,
    };
    writer.table.reserve(items.len());
    for (index, item) in items.iter_borrowed().enumerate() {
        check_signals_periodically(items.py(), index)?;
        writer.write_item(index, &item)?;
    }
    let byte_size = writer.table.byte_size();
    Ok((DataSource::Table(Box::new(writer.table)), byte_size))
}

/// Returns a writer for sequences of `length`, whose columns have names if every item is a named tuple.
fn make_sequence_writer<'py>(
    name: &str,
    items: &Bound<'py, PyTuple>,
    length: usize,
) -> PyResult<RowWriter<'py>> {
    let (py, first, mut converter) = (items.py(), items.get_item(0)?, ValueConverter::default());
    let mut get_fields = |item: &Object<'py>| converter.convert_row(item).ok()?.cast_into::<PyDict>().ok();
    let (class, is_builtin) = (first.get_type(), first.is_exact_instance_of::<PyTuple>());
    if !is_builtin
        && let Some(fields) = get_fields(&first)
        && class.getattr(intern!(py, "__dictoffset__"))?.eq(0)?
        && items.iter_borrowed().all(|item| item.is_exact_instance(&class))
    {
        let mut writer = RowWriter::new(name, HeaderMode::Named, fields.keys().extract()?)?;
        writer.tuple_class = Some(class);
        Ok(writer)
    } else if !is_builtin && items.iter_borrowed().all(|item| get_fields(&item).is_some()) {
        RowWriter::new(name, HeaderMode::Named, Vec::new())
    } else {
        RowWriter::new(name, HeaderMode::Positional, (1..=length).map(|number| number.to_string()).collect())
    }
}

/// Like [`build_table`], for `items` that must all be strings.
pub fn build_text_list(name: &str, items: &Bound<'_, PyTuple>) -> PyResult<(DataSource, usize)> {
    let mut words = Words::with_capacity(items.len(), 16 * items.len());
    for (index, item) in items.iter_borrowed().enumerate() {
        check_signals_periodically(items.py(), index)?;
        words.push(
            values::extract_text(&item).map_err(|error| error.with_subscript(index).into_py_error(name))?,
        );
    }
    make_text_list(name, words)
}

fn make_text_list(name: &str, words: Words) -> PyResult<(DataSource, usize)> {
    let byte_size = words.as_buffers().0.len() + size_of_val(words.as_buffers().1);
    Ok((DataSource::Table(Box::new(TextList::new(name, words).map_err(to_py_error)?)), byte_size))
}

/// Returns the text of `items`, or `None` if one is not a string.
fn try_collect_strings(name: &str, items: &Bound<'_, PyTuple>) -> PyResult<Option<Words>> {
    if items.iter_borrowed().next().is_some_and(|first| !first.is_instance_of::<PyString>()) {
        return Ok(None);
    }
    let (mut words, mut converter) =
        (Words::with_capacity(items.len(), 16 * items.len()), ValueConverter::default());
    for (index, item) in items.iter_borrowed().enumerate() {
        check_signals_periodically(items.py(), index)?;
        let to_py_error = |error: ConversionError| error.with_subscript(index).into_py_error(name);
        if !item.is_exact_instance_of::<PyString>()
            && converter.convert_string(&item).map_err(to_py_error)?.is_none()
        {
            return Ok(None);
        }
        words.push(values::extract_text(&item).map_err(to_py_error)?);
    }
    Ok(Some(words))
}
