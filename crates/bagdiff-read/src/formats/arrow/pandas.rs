//! The index of a data frame, as pandas records it in the key-value metadata.

use std::collections::BTreeSet;
use std::io;

use arrow_array::Int64Array;
use arrow_schema::Schema;
use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Deserialize)]
#[serde(untagged)]
enum IndexLevel {
    Column(String),
    Range { name: Json, start: i64, stop: i64, step: i64 },
}

/// An index whose values are not stored: row `i` of the file has `start + i * step`.
#[derive(Clone, Copy)]
pub(crate) struct RangeIndex {
    start: i64,
    step: i64,
    len: u64,
}

impl RangeIndex {
    pub fn make_array(self, row_positions: impl Iterator<Item = u64>) -> Int64Array {
        let get_value = |position: u64| self.start.wrapping_add(self.step.wrapping_mul(position as i64));
        Int64Array::from_iter_values(row_positions.map(get_value))
    }
}

/// An index that makes the columns of the table differ from the stored fields.
#[derive(Clone)]
pub(crate) enum PandasIndex {
    /// The stored field at this position is an unnamed integer index, which only numbers the rows.
    /// Any other unnamed index (dates, strings, several levels) holds data, and remains a column.
    RowNumbers(usize),
    NamedRange(String, RangeIndex),
}

/// How the index of a file changes its columns.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct IndexColumns {
    /// The position of a stored field that is not a column.
    pub(super) skipped_field: Option<usize>,
    /// The name of an additional column, which a [`RangeIndex`] generates.
    pub(super) range_name: Option<String>,
}

impl PandasIndex {
    /// Applies the `index` of a file that has `row_count` rows, and adds to `notes` what is skipped.
    pub fn resolve(
        index: Option<&Self>,
        row_count: u64,
        notes: &mut BTreeSet<String>,
    ) -> (IndexColumns, Option<RangeIndex>) {
        match index {
            Some(&Self::RowNumbers(position)) => {
                notes.insert("skipped the unnamed pandas index".into());
                (IndexColumns { skipped_field: Some(position), range_name: None }, None)
            }
            Some(Self::NamedRange(name, range)) if range.len == row_count => {
                (IndexColumns { skipped_field: None, range_name: Some(name.clone()) }, Some(*range))
            }
            // The rows were filtered or partitioned after pandas wrote the metadata, so the values are lost.
            Some(Self::NamedRange(name, _)) => {
                notes.insert(format!("skipped the pandas index {name:?}, whose length is not the row count"));
                Default::default()
            }
            None => Default::default(),
        }
    }

    /// Fails if the `pandas` metadata of `schema` is malformed.
    pub fn parse(schema: &Schema) -> io::Result<Option<Self>> {
        // The rest of the metadata need not be valid JSON: Python writes `NaN` for floats in `DataFrame.attrs`.
        let metadata = schema.metadata().get("pandas");
        let Some((_, text)) = metadata.and_then(|text| text.split_once(r#""index_columns":"#)) else {
            return Ok(None);
        };
        let levels = Vec::<IndexLevel>::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(
            |error| {
                io::Error::new(
                    io::ErrorKind::InvalidData,
                    format!("the pandas metadata is malformed: {error}"),
                )
            },
        )?;
        Ok(match &levels[..] {
            [IndexLevel::Column(name)] if name == "__index_level_0__" && schema.fields().len() > 1 => {
                let field = schema.column_with_name(name);
                let is_integer = |field: &arrow_schema::Field| {
                    field.data_type().is_integer() && field.extension_type_name().is_none()
                };
                field.filter(|(_, field)| is_integer(field)).map(|(index, _)| Self::RowNumbers(index))
            }
            &[IndexLevel::Range { ref name, start, stop, step }] if !name.is_null() && step != 0 => {
                let span = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
                let len = (span.max(0) as u64).div_ceil(step.unsigned_abs());
                let name = name.as_str().map_or_else(|| name.to_string(), str::to_owned);
                Some(Self::NamedRange(name, RangeIndex { start, step, len }))
            }
            _ => None,
        })
    }
}
