//! Maps the fields of Arrow and Parquet files to the columns of their table.

use arrow_schema::{DataType, Field, Fields, Schema};
use bagdiff::Result;

use super::convert_schema;
use super::pandas::IndexColumns;
use crate::Column;
use crate::formats::match_columns;

/// How the fields of a file map to the columns of the table.
pub(crate) struct FileColumns {
    /// For each stored field, its column in the table, or `None` if it is skipped.
    table_columns: Vec<Option<usize>>,
    /// The column of the range index.
    index_column: Option<usize>,
}

/// The fields of a file that a request needs.
pub(crate) struct Projection {
    pub field_indices: Vec<usize>,
    /// For each column of the table, its position in the decoded batches.
    pub(super) batch_columns: Vec<Option<usize>>,
    pub(super) index_column: Option<usize>,
}

impl FileColumns {
    /// Maps the `fields` of a file to `columns`, and adds those that are new. Fails if a type cannot be compared.
    pub fn merge(
        file_name: &str,
        fields: &Fields,
        index: &IndexColumns,
        columns: &mut Vec<Column>,
    ) -> Result<Self> {
        let mut fields = fields.to_vec();
        fields.extend(index.range_name.as_ref().map(|name| Field::new(name, DataType::Int64, false).into()));
        index.skipped_field.inspect(|&position| drop(fields.remove(position)));
        let file_columns = convert_schema(file_name, &Schema::new(fields))?;
        let [table_names, file_names] = [&*columns, &file_columns]
            .map(|columns| Vec::from_iter(columns.iter().map(|column| &column.name)));
        let matches = match_columns(&table_names, &file_names);
        let merge = |(column, matched): (Column, Option<usize>)| {
            match matched {
                Some(position) => columns[position].unify(&column),
                None => columns.push(column),
            }
            matched.or(Some(columns.len() - 1))
        };
        let mut table_columns: Vec<_> = file_columns.into_iter().zip(matches).map(merge).collect();
        index.skipped_field.inspect(|&position| table_columns.insert(position, None));
        let index_column = index.range_name.as_ref().and_then(|_| table_columns.pop()?);
        Ok(Self { table_columns, index_column })
    }

    /// Selects the fields for those of `column_count` columns that are used. `None` selects all.
    pub fn project(&self, column_count: usize, is_used: Option<&[bool]>) -> Projection {
        let is_used = |&column: &usize| is_used.is_none_or(|is_used| is_used[column]);
        let (mut field_indices, mut batch_columns) = (Vec::new(), vec![None; column_count]);
        for (field_index, column) in self.table_columns.iter().enumerate() {
            if let Some(column) = column.filter(is_used) {
                batch_columns[column] = Some(field_indices.len());
                field_indices.push(field_index);
            }
        }
        Projection { field_indices, batch_columns, index_column: self.index_column.filter(is_used) }
    }
}
