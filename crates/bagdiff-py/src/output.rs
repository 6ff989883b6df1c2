//! Converts rows of a result to Python objects or Arrow batches.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;
use bagdiff_read::{HeaderMode, LogicalType, Row, RowCodec, Table, TableSchema, Value};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};

use crate::errors::{Error, to_py_error};
use crate::frame::{Frame, from_arrow_error};
use crate::input::PyInput;
use crate::rows::RowWriter;
use crate::snapshot::is_mutable;
use crate::values::Object;
use bagdiff_report::record_batch::build_record_batch;

/// Returns whether the records of `input` are returned as a list, rather than as Arrow data.
pub fn is_list_output(input: &PyInput, schema: &TableSchema) -> bool {
    match input {
        PyInput::Path(_) => schema.header_mode == HeaderMode::List,
        PyInput::DataFrame(_) => false,
        PyInput::Objects(_) => true,
    }
}

/// Rows of one input, in the order in which they were pushed.
pub struct RowSelection<'a> {
    input: &'a PyInput,
    schema: &'a TableSchema,
    lines: Vec<u64>,
    /// The rows in [`RowCodec`] format, unless `input` can supply them and is immutable.
    encoded_rows: Option<Vec<u8>>,
}

impl<'a> RowSelection<'a> {
    /// Creates a selection for [`to_list`](Self::to_list) if `as_list`, and otherwise for Arrow output.
    pub fn new(input: &'a PyInput, schema: &'a TableSchema, as_list: bool) -> Self {
        use LogicalType::{Bytes, Mixed, Nested};
        let needs_rows = match input {
            PyInput::Path(_) => true,
            PyInput::DataFrame(data_frame) => !data_frame.object_columns.is_empty(),
            PyInput::Objects(_) => {
                !as_list
                    || schema.header_mode != HeaderMode::List
                    || schema.columns.iter().any(|column| matches!(column.data_type, Bytes | Mixed | Nested))
            }
        };
        Self { input, schema, lines: Vec::new(), encoded_rows: needs_rows.then(Vec::new) }
    }

    pub fn push(&mut self, row: &Row<'_>) {
        self.lines.push(row.line);
        self.encoded_rows.iter_mut().for_each(|bytes| RowCodec::write(row, bytes));
    }

    /// Returns the rows as Arrow data. They must have been pushed in input order.
    pub fn to_frame(&self, py: Python<'_>) -> PyResult<Frame> {
        let frame = py.detach(|| {
            let frame = match self.input {
                PyInput::DataFrame(data_frame) => data_frame.frame.take_sorted(&self.lines)?,
                _ => return self.decode_rows().map(Frame::from),
            };
            self.insert_object_columns(frame, self.decode_rows_if_needed()?.as_ref())
        });
        frame.map_err(from_arrow_error)
    }

    /// Returns a function from a range of the rows, which may be in any order, to their batch.
    pub fn make_batch_builder(
        &self,
    ) -> Result<impl Fn(Range<usize>) -> Result<RecordBatch, ArrowError>, ArrowError> {
        let decoded = self.decode_rows_if_needed()?;
        Ok(move |range: Range<usize>| {
            let decoded = decoded.as_ref().map(|batch| batch.slice(range.start, range.len()));
            match (self.input, decoded) {
                (PyInput::DataFrame(data_frame), decoded) => {
                    let frame = data_frame.frame.take(&self.lines[range])?.into();
                    Ok(self.insert_object_columns(frame, decoded.as_ref())?.batches.remove(0))
                }
                (_, Some(decoded)) => Ok(decoded),
                (_, None) => Err(ArrowError::InvalidArgumentError("the selection is for a list".into())),
            }
        })
    }

    fn decode_rows(&self) -> Result<RecordBatch, ArrowError> {
        build_record_batch(self.schema, self.encoded_rows.as_deref().unwrap_or_default(), self.lines.len())
    }

    fn decode_rows_if_needed(&self) -> Result<Option<RecordBatch>, ArrowError> {
        self.encoded_rows.is_some().then(|| self.decode_rows()).transpose()
    }

    /// Replaces the placeholders of object columns in `frame` by the columns of `decoded`.
    fn insert_object_columns(
        &self,
        mut frame: Frame,
        decoded: Option<&RecordBatch>,
    ) -> Result<Frame, ArrowError> {
        if let (PyInput::DataFrame(data_frame), Some(decoded)) = (self.input, decoded) {
            for &(index, _) in &data_frame.object_columns {
                frame.replace_column(index, decoded.schema().field(index).clone(), decoded.column(index))?;
            }
        }
        Ok(frame)
    }

    /// Returns the caller's own objects, or the values of a file that is a list.
    pub fn to_list<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let list = PyList::empty(py);
        if let PyInput::Objects(items) = self.input {
            let items = items.bind(py);
            self.check_unmodified(items)?;
            self.lines
                .iter()
                .try_for_each(|&line| list.append(items.get_borrowed_item(line as usize - 1)?))?;
            return Ok(list);
        }
        let (mut bytes, mut values) = (self.encoded_rows.as_deref().unwrap_or_default(), Vec::new());
        while !bytes.is_empty() {
            list.append(to_object(py, RowCodec::read(&mut bytes, 1, &mut values).values[0])?)?;
        }
        Ok(list)
    }

    /// Fails if a selected item no longer has the values that were compared.
    fn check_unmodified(&self, items: &Bound<'_, PyTuple>) -> PyResult<()> {
        let (TableSchema { name, header_mode, columns, .. }, mut values) = (self.schema, Vec::new());
        let make_error = |line: u64| {
            Error::new_err(format!(
                "{name}[{}] was modified after the comparison; read the result first, or compare a copy",
                line - 1
            ))
        };
        let mut writer =
            RowWriter::new(name, *header_mode, columns.iter().map(|it| it.name.clone()).collect())?;
        let (mut bytes, mut expected) = (self.encoded_rows.as_deref().unwrap_or_default(), Vec::new());
        while !bytes.is_empty() {
            let row = RowCodec::read(&mut bytes, columns.len(), &mut values);
            let item = items.get_borrowed_item(row.line as usize - 1)?;
            if is_mutable(&item, 0) {
                let is_resized = *header_mode == HeaderMode::Positional && item.len()? != columns.len();
                if is_resized
                    || writer.write_item(row.line as usize - 1, &item).is_err()
                    || writer.table.schema.columns.len() != columns.len()
                {
                    return Err(make_error(row.line));
                }
                RowCodec::write(&Row { index: 0, ..row }, &mut expected);
            }
        }
        let (mut reader, mut expected, mut actual) = (writer.table.open_reader(), &expected[..], Vec::new());
        let (mut split_index, mut modified_line) = (0, None);
        while reader
            .read(split_index, None, &mut |batch| {
                for row in batch.iter() {
                    actual.clear();
                    RowCodec::write(&Row { index: 0, ..row }, &mut actual);
                    match expected.strip_prefix(&actual[..]) {
                        Some(rest) => expected = rest,
                        None => modified_line = modified_line.or(Some(row.line)),
                    }
                }
                Ok(())
            })
            .map_err(to_py_error)?
        {
            split_index += 1;
        }
        modified_line.map_or(Ok(()), |line| Err(make_error(line)))
    }
}

/// Converts a line, or an element of a JSON array.
fn to_object<'py>(py: Python<'py>, value: Value<'_>) -> PyResult<Object<'py>> {
    match (value, value.to_str()) {
        (Value::Bytes(bytes), _) => Ok(PyBytes::new(py, bytes.bytes()).into_any()),
        (Value::Text(_), Some(text)) => Ok(PyString::new(py, &text).into_any()),
        (_, Some(json)) => py.import(intern!(py, "json"))?.call_method1(intern!(py, "loads"), (json,)),
        (_, None) => Ok(py.None().into_bound(py)),
    }
}
