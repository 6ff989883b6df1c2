//! Merges the schemas of the files of one table. Files that have the same schema share one copy of it.

use arrow_schema::Fields;
use bagdiff::Result;
use foldhash::HashMap;

use super::schema::FileSchema;
use crate::Column;
use crate::formats::arrow::{FileColumns, IndexColumns};

/// The approximate memory of one leaf column in the Parquet and Arrow schemas of a layout.
const LEAF_BYTES: usize = 640;

pub(super) struct Layout {
    pub schema: FileSchema,
    pub columns: FileColumns,
}

#[derive(Default)]
pub(super) struct LayoutSet {
    pub layouts: Vec<Layout>,
    /// The union of the columns of all layouts.
    pub columns: Vec<Column>,
    pub memory_bytes: usize,
    indices: HashMap<(Fields, IndexColumns), Vec<usize>>,
}

impl LayoutSet {
    /// Returns the index of the layout for a file. Fails if one of its types cannot be compared.
    pub fn insert(&mut self, file_name: &str, schema: &FileSchema, index: IndexColumns) -> Result<usize> {
        let candidates = self.indices.entry((schema.fields.clone(), index.clone())).or_default();
        let is_same = |other: &FileSchema| {
            other.calendar == schema.calendar
                && other.descriptor().root_schema() == schema.descriptor().root_schema()
        };
        if let Some(&index) = candidates.iter().find(|&&index| is_same(&self.layouts[index].schema)) {
            return Ok(index);
        }
        candidates.push(self.layouts.len());
        let columns = FileColumns::merge(file_name, &schema.fields, &index, &mut self.columns)?;
        self.memory_bytes += LEAF_BYTES * (schema.descriptor().num_columns() + 1);
        self.layouts.push(Layout { schema: schema.clone(), columns });
        Ok(self.layouts.len() - 1)
    }
}
