//! Decodes Arrow arrays into values.

mod decoder;
mod extension;
mod scalars;
mod types;
mod variant;

use std::cell::OnceCell;

use arrow_array::Array;
use arrow_schema::Field;
use bumpalo::Bump;
pub use scalars::ScalarVisitor;
pub(crate) use types::convert_field;

use crate::Value;
use decoder::ArrayDecoder;
use extension::Extension;

/// The result of decoding. The error is a message about a column, without the column's name.
pub(crate) type DecodeResult<T = ()> = Result<T, String>;

/// An Arrow array and its decoder.
pub(crate) struct ArrowColumn<'a> {
    name: &'a str,
    /// The array, unless an extension type changes the meaning of its values.
    plain_array: Option<&'a dyn Array>,
    decoder: Box<dyn ArrayDecoder + 'a>,
}

impl<'a> ArrowColumn<'a> {
    /// Fails if the type of `field` is not supported.
    pub fn new(field: &'a Field, array: &'a dyn Array) -> DecodeResult<Self> {
        let (name, plain_array) = (field.name(), (!Extension::occurs_in(field)).then_some(array));
        let decoder =
            decoder::make_decoder(field, array).map_err(|error| format!("column {name:?} {error}"))?;
        Ok(Self { name, plain_array, decoder })
    }

    /// Stores the values of `rows` at every `stride`th index of `out`. Fails if a value is malformed.
    pub fn fill<'v>(
        &'v self,
        rows: &[usize],
        out: &mut [Value<'v>],
        stride: usize,
        arena: &'v Bump,
    ) -> DecodeResult {
        self.decoder.fill(rows, out, stride, arena).map_err(|error| format!("column {:?} {error}", self.name))
    }
}

/// Rows in columnar layout.
#[derive(Clone, Copy)]
pub struct ArrowBatch<'a> {
    /// A column that is `None` is null.
    pub(crate) columns: &'a [Option<ArrowColumn<'a>>],
    /// Values that replace or extend `columns`.
    pub(crate) constants: &'a [Option<Value<'a>>],
    /// The first decoding error, which the reader returns once the batch has been consumed.
    pub(crate) error: &'a OnceCell<String>,
    /// The file of the rows, as an index into [`TableSchema::files`](crate::TableSchema::files).
    pub file_index: usize,
    /// The index of the first row within its split.
    pub first_row_index: u32,
    /// The number of rows.
    pub row_count: usize,
}

impl<'a> ArrowBatch<'a> {
    /// Returns the batch in which column `i` has the value `constants[i]` in every row, where that is `Some`.
    pub fn with_constants(&self, constants: &'a [Option<Value<'a>>]) -> Self {
        Self { constants, ..*self }
    }

    /// Returns the value of `column` if the batch has no array for it, so that it is the same in every row.
    pub fn get_constant(&self, column: usize) -> Option<Value<'a>> {
        let is_absent = self.columns.get(column).is_none_or(Option::is_none);
        self.constants.get(column).copied().flatten().or(is_absent.then_some(Value::Null))
    }

    /// Returns the array of `column`, unless the column is constant or has an extension type at any depth.
    pub fn get_plain_array(&self, column: usize) -> Option<&'a dyn Array> {
        self.columns.get(column)?.as_ref()?.plain_array.filter(|_| self.get_constant(column).is_none())
    }

    /// Calls `on_value` with each index into `rows` and the value of `column` in that row of the batch.
    #[inline(always)]
    pub fn visit_column(&self, column: usize, rows: &[usize], mut on_value: impl FnMut(usize, Value<'_>)) {
        let constant = self.get_constant(column);
        let column = self.columns.get(column).and_then(Option::as_ref).filter(|_| constant.is_none());
        let (arena, mut values) = (Bump::new(), vec![constant.unwrap_or_default(); rows.len()]);
        if let Some(Err(message)) = column.map(|column| column.fill(rows, &mut values, 1, &arena)) {
            self.error.get_or_init(|| message);
        }
        for (index, value) in values.into_iter().enumerate() {
            on_value(index, value);
        }
    }
}
