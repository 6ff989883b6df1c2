//! Imports an Arrow C stream of arrays. arrow-rs imports only streams of record batches, which a series is
//! not, and pyo3-arrow cannot import a Polars column of the null type.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, make_array};
use arrow_schema::{ArrowError, Field};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub const CAPSULE_NAME: &CStr = c"arrow_array_stream";

/// An owned `ArrowArrayStream`.
pub struct ArrayStream {
    stream: FFI_ArrowArrayStream,
    schema: FFI_ArrowSchema,
}

impl ArrayStream {
    /// Moves the stream out of the `capsule` that `__arrow_c_stream__` returned.
    pub fn from_capsule(capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let pointer = capsule.pointer_checked(Some(CAPSULE_NAME))?;
        // SAFETY: a capsule of this name holds an `ArrowArrayStream`. It is left marked as released,
        // which is how the interface transfers ownership.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
        Ok(Self { stream, schema: FFI_ArrowSchema::empty() })
    }

    /// Reads the name and type of the arrays, which for a table are structs.
    pub fn read_field(&mut self) -> Result<Field, ArrowError> {
        let mut schema = FFI_ArrowSchema::empty();
        self.invoke_callback(self.stream.get_schema(), &mut schema)?;
        self.schema = schema;
        Field::try_from(&self.schema)
    }

    /// Reads the next array, which shares the producer's memory.
    pub fn read_array(&mut self, field: &Field) -> Result<Option<ArrayRef>, ArrowError> {
        let mut array = FFI_ArrowArray::empty();
        self.invoke_callback(self.stream.get_next(), &mut array)?;
        if array.is_released() {
            return Ok(None);
        }
        // SAFETY: the producer has just filled `array`, and guarantees that it has the stream's type.
        let data = unsafe {
            patch_null_buffers((&raw mut array).cast(), &self.schema);
            from_ffi_and_data_type(array, field.data_type().clone())
        };
        Ok(Some(make_array(data?)))
    }

    fn invoke_callback<T>(
        &mut self,
        callback: Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int>,
        out: &mut T,
    ) -> Result<(), ArrowError> {
        let (Some(_), Some(callback), Some(last_error)) =
            (self.stream.release(), callback, self.stream.get_last_error())
        else {
            return Err(ArrowError::CDataInterface("the stream has already been consumed".into()));
        };
        // SAFETY: the stream is not released, these are its own callbacks, and `&mut self` keeps them from
        // running concurrently. The message, if there is one, ends with NUL and is valid until the next call.
        let message = unsafe {
            if callback(&mut self.stream, out) == 0 {
                return Ok(());
            }
            let message = last_error(&mut self.stream);
            (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
        };
        Err(ArrowError::CDataInterface(message.unwrap_or_else(|| "the stream failed".into())))
    }
}

/// The first fields of the interface's `ArrowArray`, which arrow-rs keeps private.
#[repr(C)]
struct ArrayHeader {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const c_void,
    children: *const *mut ArrayHeader,
}

/// Sets `n_buffers` to 0 in arrays of the null type: Polars exports 1, which arrow-rs rejects.
///
/// # Safety
///
/// `array` must point to a valid `ArrowArray` of this `schema`, which the caller owns.
unsafe fn patch_null_buffers(array: *mut ArrayHeader, schema: &FFI_ArrowSchema) {
    // SAFETY: a valid array has `n_children` valid children, and owns them. Its producer frees the
    // buffers through its private data, regardless of `n_buffers`.
    unsafe {
        if schema.format() == "n" {
            (*array).n_buffers = 0;
        }
        for (index, child) in (0..(*array).n_children as usize).zip(schema.children()) {
            patch_null_buffers(*(*array).children.add(index), child);
        }
    }
}
