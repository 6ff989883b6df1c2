//! Decoded Arrow arrays that outlive the scan, so that two tables can be read side by side.

use arrow_array::ArrayRef;
use arrow_schema::FieldRef;

/// Consecutive rows of one split.
#[derive(Clone, Default)]
pub struct ArrowRows<'a> {
    /// An item for each column of the table. A column that is `None` is null, or was not requested.
    pub columns: Vec<Option<(FieldRef, ArrayRef)>>,
    /// The number of rows.
    pub row_count: usize,
    pub(crate) input_name: &'a str,
    pub(crate) file_index: usize,
    /// The index of the first row within its split.
    pub(crate) first_row_index: u32,
    /// The line number of the first row of the split.
    pub(crate) first_split_line: u64,
}
