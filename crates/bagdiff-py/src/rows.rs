//! Writes Python objects to a [`MemoryTable`], one row at a time.

use bagdiff_read::{Column, HeaderMode, LogicalType, MemoryTable, TableSchema, TypeSystem, Value};
use bumpalo::Bump;
use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};

use crate::conversion_error::ConversionError;
use crate::errors::to_py_error;
use crate::values::{self, Object, ValueConverter};

pub struct RowWriter<'py> {
    pub table: MemoryTable,
    /// A named tuple class whose fields are the columns, in order, and whose instances have no other state.
    pub tuple_class: Option<Bound<'py, PyType>>,
    converter: ValueConverter<'py>,
    arena: Bump,
    column_indices: HashMap<String, usize>,
    /// For each position in a dict, the key that was last seen there and its column index.
    cached_keys: Vec<(Object<'py>, usize)>,
    /// For each column, the position of its key in the current dict, and its value.
    pending_fields: Vec<Option<(usize, Object<'py>)>>,
}

fn make_column(name: &str) -> Column {
    Column::new(name, LogicalType::Null, TypeSystem::Typed)
}

impl<'py> RowWriter<'py> {
    pub fn new(input_name: &str, header_mode: HeaderMode, column_names: Vec<String>) -> PyResult<Self> {
        let columns = column_names.iter().map(|name| make_column(name)).collect();
        Ok(Self {
            table: MemoryTable::new(TableSchema::new(input_name, header_mode, columns).map_err(to_py_error)?),
            tuple_class: None,
            converter: ValueConverter::default(),
            arena: Bump::new(),
            cached_keys: Vec::new(),
            pending_fields: vec![None; column_names.len()],
            column_indices: column_names.into_iter().zip(0..).collect(),
        })
    }

    /// Appends `item`, which is at `index` in its input, as a row.
    #[inline(always)]
    pub fn write_item(&mut self, index: usize, item: &Object<'py>) -> PyResult<()> {
        let result = match self.table.schema.header_mode {
            HeaderMode::List => self.write_cell(0, item).map_err(|error| *error),
            HeaderMode::Positional => self.write_sequence(item),
            HeaderMode::Named => self.write_record(item),
        };
        result.map_err(|error| error.with_subscript(index).into_py_error(&self.table.schema.name))?;
        self.table.end_row(index as u64 + 1).map_err(to_py_error)
    }

    /// Appends a cell to the current row. The error is boxed to keep the result in a register.
    #[inline(always)]
    pub fn write_cell(&mut self, column: usize, object: &Object<'py>) -> Result<(), Box<ConversionError>> {
        match values::try_convert_builtin(
            object,
            #[inline(always)]
            |value| self.table.push_cell(column, &value),
        ) {
            Some(()) => Ok(()),
            None => self.write_other_cell(column, object),
        }
    }

    #[inline(never)]
    fn write_other_cell(&mut self, column: usize, object: &Object<'py>) -> Result<(), Box<ConversionError>> {
        self.arena.reset();
        self.table.push_cell(column, &self.converter.convert(object, &self.arena)?);
        Ok(())
    }

    fn write_sequence(&mut self, sequence: &Object<'py>) -> Result<(), ConversionError> {
        if !sequence.is_exact_instance_of::<PyTuple>() && !sequence.is_exact_instance_of::<PyList>() {
            // The conversion rejects a subclass that has more state than its elements.
            self.converter.convert_row(sequence)?;
        }
        self.write_elements(sequence)
    }

    fn write_elements(&mut self, sequence: &Object<'py>) -> Result<(), ConversionError> {
        let mut write = |column, element: &Object<'py>| {
            self.write_cell(column, element).map_err(|error| error.with_subscript(column))
        };
        if let Ok(tuple) = sequence.cast::<PyTuple>() {
            return tuple
                .iter_borrowed()
                .enumerate()
                .try_for_each(|(column, element)| write(column, &element));
        }
        let list = sequence.cast::<PyList>().map_err(PyErr::from)?;
        list.iter().enumerate().try_for_each(|(column, element)| write(column, &element))
    }

    /// Writes a dict or a named tuple.
    fn write_record(&mut self, record: &Object<'py>) -> Result<(), ConversionError> {
        if let Ok(dict) = record.cast_exact() {
            self.write_dict(dict)
        } else if self.tuple_class.as_ref().is_some_and(|class| record.is_exact_instance(class)) {
            self.write_elements(record)
        } else {
            let dict = self.converter.convert_row(record)?;
            self.write_dict(dict.cast().map_err(|_| ConversionError::new("has no field names"))?)
        }
    }

    /// Writes the values of `dict`, and adds a column for each new key.
    fn write_dict(&mut self, dict: &Bound<'py, PyDict>) -> Result<(), ConversionError> {
        // Converting a value may run Python code, which could modify `dict`, so they are collected first.
        for (position, (key, value)) in dict.iter().enumerate() {
            if self.cached_keys.get(position).is_none_or(|(cached_key, _)| !cached_key.is(&key)) {
                let name = self.converter.convert_key(&key)?;
                let column = self.find_or_add_column(values::extract_text(&name)?)?;
                self.cached_keys.truncate(position);
                self.cached_keys.push((key, column));
            }
            self.pending_fields[self.cached_keys[position].1] = Some((position, value));
        }
        for column in 0..self.pending_fields.len() {
            match self.pending_fields[column].take() {
                Some((position, value)) => self
                    .write_cell(column, &value)
                    .map_err(|error| error.with_subscript(&self.cached_keys[position].0))?,
                None => self.table.push_cell(column, &Value::Null),
            }
        }
        Ok(())
    }

    fn find_or_add_column(&mut self, name: &str) -> PyResult<usize> {
        if let Some(&index) = self.column_indices.get(name) {
            return Ok(index);
        }
        let schema = &mut self.table.schema;
        schema.columns.push(make_column(name));
        // The constructor enforces the column limit.
        *schema = TableSchema::new(&schema.name, schema.header_mode, std::mem::take(&mut schema.columns))
            .map_err(to_py_error)?;
        self.column_indices.insert(name.into(), self.pending_fields.len());
        self.pending_fields.push(None);
        Ok(self.pending_fields.len() - 1)
    }
}
