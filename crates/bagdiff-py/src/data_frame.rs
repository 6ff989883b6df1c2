//! A data frame whose columns are Arrow arrays or Python objects.

use std::mem::discriminant;
use std::sync::Arc;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::{ArrayRef, LargeStringArray};
use arrow_schema::Field;
use bagdiff_read::{Column, LogicalType, RowCodec, Table, TypeSystem, Value};
use bagdiff_table::DataSource;
use bumpalo::Bump;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList, PyString};

use crate::conversion_error::ConversionError;
use crate::errors::to_py_error;
use crate::frame::{Frame, from_arrow_error};
use crate::interrupt::check_signals_periodically;
use crate::rows::RowWriter;
use crate::values::{Object, ValueConverter};
use bagdiff_report::record_batch;

/// A `bagdiff._frames.PreparedFrame`.
#[derive(FromPyObject)]
pub struct PreparedFrame<'py> {
    stream: Object<'py>,
    object_columns: Vec<(usize, Bound<'py, PyList>)>,
    is_series: bool,
    nan_is_null: bool,
    snapshot: Py<PyAny>,
}

pub struct DataFrame {
    /// Has a null column in place of each of `object_columns`.
    pub frame: Frame,
    /// The index and the cells of each column that no Arrow type holds losslessly.
    pub object_columns: Vec<(usize, Py<PyList>)>,
    /// Prevents pandas from writing to the buffers of `frame`.
    _snapshot: Option<Py<PyAny>>,
}

impl From<Frame> for DataFrame {
    fn from(frame: Frame) -> Self {
        Self { frame, object_columns: Vec::new(), _snapshot: None }
    }
}

impl DataFrame {
    /// Imports the Arrow columns, and converts each object column whose cells have a single scalar type.
    pub fn import(name: &str, prepared: PreparedFrame<'_>) -> PyResult<Self> {
        let (mut frame, mut object_columns) = (Frame::import(name, &prepared.stream)?, Vec::new());
        frame.is_series |= prepared.is_series;
        for (index, cells) in prepared.object_columns {
            let column_name = frame.schema.field(index).name();
            let column = match try_convert_strings(&cells, prepared.nan_is_null)? {
                Some(array) => Some((Field::new(column_name, array.data_type().clone(), true), array)),
                None => {
                    if prepared.nan_is_null {
                        replace_nan(&cells)?;
                    }
                    try_convert_scalars(column_name, &cells)?
                }
            };
            match column {
                Some((field, array)) => {
                    frame.replace_column(index, field, &array).map_err(from_arrow_error)?
                }
                None => object_columns.push((index, cells.unbind())),
            }
        }
        Ok(Self { frame, object_columns, _snapshot: Some(prepared.snapshot) })
    }

    /// Returns the table to compare, and its approximate size in bytes.
    pub fn open(&self, py: Python<'_>, name: &str) -> PyResult<(DataSource, usize)> {
        let table = self.frame.to_table(name)?;
        if self.object_columns.is_empty() {
            return Ok((DataSource::Table(Box::new(table)), self.frame.byte_size()));
        }
        let columns = &table.schema().columns;
        let column_names = columns.iter().map(|column| column.name.clone()).collect();
        let mut writer = RowWriter::new(name, table.schema().header_mode, column_names)?;
        let mut objects = vec![None; columns.len()];
        self.object_columns.iter().for_each(|(index, cells)| objects[*index] = Some(cells.bind(py)));
        // The reader's callback cannot return an exception, so each split is buffered.
        let (mut reader, mut buffer) = (table.open_reader(), Vec::new());
        for split_index in 0.. {
            buffer.clear();
            let has_split = reader.read(split_index, None, &mut |batch| {
                batch.iter().for_each(|row| RowCodec::write(&row, &mut buffer));
                Ok(())
            });
            if !has_split.map_err(to_py_error)? {
                break;
            }
            py.check_signals()?;
            let (mut bytes, mut values) = (&buffer[..], Vec::new());
            while !bytes.is_empty() {
                let row = RowCodec::read(&mut bytes, columns.len(), &mut values);
                let row_index = row.line as usize - 1;
                for (index, (value, cells)) in row.values.iter().zip(&objects).enumerate() {
                    match cells {
                        Some(cells) => {
                            writer.write_cell(index, &cells.get_item(row_index)?).map_err(|error| {
                                self.locate_error(*error, index, row_index).into_py_error(name)
                            })?
                        }
                        None => writer.table.push_cell(index, value),
                    }
                }
                writer.table.end_row(row.line).map_err(to_py_error)?;
            }
        }
        let byte_size = writer.table.byte_size();
        Ok((DataSource::Table(Box::new(writer.table)), byte_size))
    }

    fn locate_error(&self, error: ConversionError, column_index: usize, row_index: usize) -> ConversionError {
        let error = error.with_subscript(row_index);
        if self.frame.is_series {
            error
        } else {
            error.with_subscript(self.frame.schema.field(column_index).name())
        }
    }
}

fn is_nan(cell: &Object<'_>) -> bool {
    !cell.is_exact_instance_of::<PyString>()
        && cell.cast::<PyFloat>().is_ok_and(|float| float.value().is_nan())
}

fn replace_nan(cells: &Bound<'_, PyList>) -> PyResult<()> {
    let mut nan_cells = cells.iter().enumerate().filter(|(_, cell)| is_nan(cell));
    nan_cells.try_for_each(|(index, _)| cells.set_item(index, cells.py().None()))
}

/// Returns the array of `cells` if there is a string among them and all others are strings or missing.
fn try_convert_strings(cells: &Bound<'_, PyList>, nan_is_null: bool) -> PyResult<Option<ArrayRef>> {
    let (mut builder, mut has_string) = (LargeBinaryBuilder::with_capacity(cells.len(), 0), false);
    for (index, cell) in cells.iter().enumerate() {
        check_signals_periodically(cells.py(), index)?;
        if let Ok(string) = cell.cast_exact::<PyString>()
            && let Ok(text) = string.to_str()
        {
            builder.append_value(text);
            has_string = true;
        } else if cell.is_none() || nan_is_null && is_nan(&cell) {
            builder.append_null();
        } else {
            return Ok(None);
        }
    }
    let array = LargeStringArray::try_from_binary(builder.finish()).map_err(from_arrow_error)?;
    Ok(has_string.then(|| Arc::new(array) as ArrayRef))
}

/// Returns the column of `cells` if they are scalars of one variant that an Arrow type holds exactly.
/// A cell that cannot be converted gives `None`, and [`DataFrame::open`] then reports it.
fn try_convert_scalars(name: &str, cells: &Bound<'_, PyList>) -> PyResult<Option<(Field, ArrayRef)>> {
    let (arena, mut converter) = (Bump::new(), ValueConverter::default());
    let (mut values, mut first) = (Vec::with_capacity(cells.len()), None);
    for (index, cell) in cells.iter().enumerate() {
        check_signals_periodically(cells.py(), index)?;
        match converter.convert(&cell, &arena) {
            Ok(Value::Null) => values.push(Value::Null),
            Ok(Value::List(_) | Value::Map(_)) | Err(ConversionError::Unsupported { .. }) => return Ok(None),
            Ok(value) if discriminant(first.get_or_insert(value)) == discriminant(&value) => {
                values.push(value)
            }
            Ok(_) => return Ok(None),
            Err(ConversionError::Raised(error)) => return Err(error),
        }
    }
    let column = Column::new(name, LogicalType::of(&first.unwrap_or_default()), TypeSystem::Typed);
    Ok(record_batch::try_build_column(&column, &values))
}
