//! Finds the compared columns whose declared types differ.

use bagdiff::{PerSide, Side};
use bagdiff_read::{TableSchema, TypeSystem};

use super::ColumnPair;

/// A compared pair of typed columns that have different types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeChange {
    /// The columns.
    pub columns: ColumnPair,
    /// Their types, as in `decimal(12,2)`.
    pub types: PerSide<String>,
}

pub(super) fn find_type_changes(schemas: PerSide<&TableSchema>, compared: &[ColumnPair]) -> Vec<TypeChange> {
    let find_change = |&pair: &ColumnPair| {
        let columns = Side::BOTH.map(|side| &schemas[side].columns[pair[side]]);
        // A type that was inferred from values has no parameters to compare.
        let is_same_class = columns[0].data_type == columns[1].data_type
            && columns.iter().any(|column| column.source_type.is_none());
        if is_same_class || columns.iter().any(|column| column.type_system != TypeSystem::Typed) {
            return None;
        }
        let types = columns.map(|column| column.format_type());
        (types[0] != types[1]).then_some(TypeChange { columns: pair, types })
    };
    compared.iter().filter_map(find_change).collect()
}
