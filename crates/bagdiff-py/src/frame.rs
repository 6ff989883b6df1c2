//! Arrow data that is imported from Python or exported to it.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchIterator, UInt64Array};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use bagdiff_read::{ArrowTable, HeaderMode};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{Error, to_py_error};
use crate::stream::{ArrayStream, CAPSULE_NAME};

/// Record batches, which pandas, Polars, PyArrow and DuckDB import without a copy.
#[pyclass(frozen, module = "bagdiff._native")]
#[derive(Clone)]
pub struct Frame {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    /// The single column is a list rather than a table.
    #[pyo3(get)]
    pub is_series: bool,
}

impl From<RecordBatch> for Frame {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch], is_series: false }
    }
}

pub fn from_arrow_error(error: ArrowError) -> PyErr {
    Error::new_err(error.to_string())
}

impl Frame {
    /// Reads the whole Arrow stream of `object`, which is the input called `name`.
    pub fn import(name: &str, object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = object.py();
        let make_error = |error| Error::new_err(format!("{name}: {error}"));
        let capsule = object.call_method0(intern!(py, "__arrow_c_stream__"))?;
        let mut stream = ArrayStream::from_capsule(capsule.cast()?)?;
        let (field, mut chunks) = (stream.read_field().map_err(make_error)?, Vec::new());
        while let Some(chunk) = py.detach(|| stream.read_array(&field)).map_err(make_error)? {
            py.check_signals()?;
            chunks.push(chunk);
        }
        // A null struct is not a row of nulls, and the storage of an extension type is not its value.
        let is_table = field.extension_type_name().is_none() && chunks.iter().all(|it| it.null_count() == 0);
        let (fields, is_series) = match field.data_type() {
            DataType::Struct(fields) if is_table => (fields.clone(), false),
            _ => (vec![field.with_nullable(true)].into(), true),
        };
        let schema = Arc::new(Schema::new(fields));
        let make_batch = |chunk: ArrayRef| match is_series {
            true => RecordBatch::try_new(schema.clone(), vec![chunk]),
            false => Ok(chunk.as_struct().into()),
        };
        let batches = chunks.into_iter().map(make_batch).collect::<Result<_, _>>().map_err(make_error)?;
        Ok(Self { schema, batches, is_series })
    }

    /// Returns a table that shares the buffers. Fails with a `TypeError` if a column type is not supported.
    pub fn to_table(&self, name: &str) -> PyResult<ArrowTable> {
        let header_mode = if self.is_series { HeaderMode::List } else { HeaderMode::Named };
        ArrowTable::new(name, header_mode, &self.schema, &self.batches).map_err(|error| match error {
            bagdiff::Error::Input { .. } => PyTypeError::new_err(error.to_string()),
            other => to_py_error(other),
        })
    }

    /// Returns the approximate size of the buffers.
    pub fn byte_size(&self) -> usize {
        self.batches.iter().map(RecordBatch::get_array_memory_size).sum()
    }

    /// Replaces the column at `index` by `array`, which has a value for each row of the frame.
    pub fn replace_column(&mut self, index: usize, field: Field, array: &ArrayRef) -> Result<(), ArrowError> {
        let (mut fields, mut offset) = (self.schema.fields().to_vec(), 0);
        fields[index] = field.into();
        self.schema = Arc::new(Schema::new(fields));
        for batch in &mut self.batches {
            let mut columns = batch.columns().to_vec();
            columns[index] = array.slice(offset, batch.num_rows());
            offset += batch.num_rows();
            *batch = RecordBatch::try_new(self.schema.clone(), columns)?;
        }
        Ok(())
    }

    /// Returns the rows at the ascending, 1-based positions `lines`, with a batch for each source batch.
    pub fn take_sorted(&self, mut lines: &[u64]) -> Result<Self, ArrowError> {
        let (mut batches, mut first_line) = (Vec::new(), 1);
        for batch in &self.batches {
            let (end_line, batch_lines) = (first_line + batch.num_rows() as u64, lines);
            lines = &lines[lines.partition_point(|&line| line < end_line)..];
            let batch_lines = &batch_lines[..batch_lines.len() - lines.len()];
            if !batch_lines.is_empty() {
                let indices = UInt64Array::from_iter_values(batch_lines.iter().map(|line| line - first_line));
                batches.push(take_record_batch(batch, &indices)?);
            }
            first_line = end_line;
        }
        Ok(Self { schema: self.schema.clone(), batches, is_series: self.is_series })
    }

    /// Returns the rows at the 1-based positions `lines`, in that order. Fails if one batch cannot hold
    /// them, as when the merged dictionaries overflow their key type.
    pub fn take(&self, lines: &[u64]) -> Result<RecordBatch, ArrowError> {
        let mut order: Vec<usize> = (0..lines.len()).collect();
        order.sort_by_key(|&index| lines[index]);
        let sorted_lines: Vec<u64> = order.iter().map(|&index| lines[index]).collect();
        let sorted = concat_batches(&self.schema, &self.take_sorted(&sorted_lines)?.batches)?;
        if lines.is_sorted() {
            return Ok(sorted);
        }
        let mut inverse_order = vec![0; lines.len()];
        (0..).zip(order).for_each(|(rank, index)| inverse_order[index] = rank);
        take_record_batch(&sorted, &UInt64Array::from(inverse_order))
    }

    /// Builds the frame of `rows` from batches. A range for which `build_batch` fails is split in two.
    pub fn from_ranges(
        rows: Range<usize>,
        build_batch: &impl Fn(Range<usize>) -> Result<RecordBatch, ArrowError>,
    ) -> Result<Self, ArrowError> {
        match build_batch(rows.clone()) {
            Err(_) if rows.len() > 1 => {
                let middle = rows.start.midpoint(rows.end);
                let mut frame = Self::from_ranges(rows.start..middle, build_batch)?;
                frame.batches.extend(Self::from_ranges(middle..rows.end, build_batch)?.batches);
                Ok(frame)
            }
            result => result.map(Self::from),
        }
    }
}

#[pymethods]
impl Frame {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer ignore the request.
        drop(requested_schema);
        let reader = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE_NAME)
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn __repr__(&self) -> String {
        let names: Vec<_> = self.schema.fields().iter().map(|field| field.name()).collect();
        format!("<Arrow stream of {} rows with the columns {names:?}>", self.__len__())
    }
}
