//! The rows that a comparison reports.

use bagdiff::{PerSide, Side};
use bagdiff_read::{Row, Value};

use crate::options::Only;
use crate::plan::ColumnPair;

/// One kind of row in a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffKind {
    /// The rows that only this side has.
    Only(Side),
    /// The left rows of changed pairs, each with its [right row](DiffRow::right_row).
    Changed,
    /// The left rows that matched. With `unique` on the left, this requires [`Only::Both`] in the options.
    Matched,
}

impl DiffKind {
    /// The kinds that are differences, in the order of the output.
    pub const DIFFERENCES: [Self; 3] = [Self::Only(Side::Left), Self::Only(Side::Right), Self::Changed];

    /// Returns the side that the rows are from.
    pub fn side(self) -> Side {
        if self == Self::Only(Side::Right) { Side::Right } else { Side::Left }
    }

    /// Returns the name of the kind in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Only(side) => ["only_left", "only_right"][side],
            Self::Changed => "changed",
            Self::Matched => "both",
        }
    }
}

impl From<Only> for DiffKind {
    fn from(only: Only) -> Self {
        match only {
            Only::Left => Self::Only(Side::Left),
            Only::Right => Self::Only(Side::Right),
            Only::Both => Self::Matched,
        }
    }
}

/// One row, or one changed pair.
#[derive(Clone, Copy, Debug)]
pub struct DiffRow<'a> {
    /// The row.
    pub row: Row<'a>,
    /// The right row of a changed pair.
    pub right_row: Option<Row<'a>>,
    /// The columns in which a changed pair differs.
    pub changed_columns: &'a [ColumnPair],
    /// How many rows on each side have its key or, without a key, equal it.
    /// Zero for an empty key and for a matched row.
    pub multiplicity: PerSide<u64>,
}

impl<'a> DiffRow<'a> {
    pub(super) fn new(row: Row<'a>, multiplicity: PerSide<u64>) -> Self {
        Self { row, right_row: None, changed_columns: &[], multiplicity }
    }

    /// Returns how many *other* rows on `side` have its key or, without a key, equal it.
    pub fn count_duplicates(&self, side: Side) -> u64 {
        self.multiplicity[side].saturating_sub(1)
    }
}

/// A row that outlives its reader.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnedRow {
    /// The index of its file in [`TableSchema::files`](bagdiff_read::TableSchema::files).
    pub file_index: usize,
    /// Its line, sheet row or position, from 1.
    pub line: u64,
    /// Its values as written.
    pub values: Vec<Option<String>>,
}

impl OwnedRow {
    /// Returns the values as text or null.
    pub fn to_values(&self) -> Vec<Value<'_>> {
        self.values.iter().map(|value| value.as_deref().map_or(Value::Null, Value::text)).collect()
    }
}

impl From<Row<'_>> for OwnedRow {
    fn from(row: Row<'_>) -> Self {
        let values = row.values.iter().map(|value| value.to_str().map(String::from)).collect();
        Self { file_index: row.file_index, line: row.line, values }
    }
}
