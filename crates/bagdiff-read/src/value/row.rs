//! A row of values, and its serialization.

use super::Value;

/// One row and its location.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// The index within its split.
    pub index: u32,
    /// The file, as an index into [`TableSchema::files`](crate::TableSchema::files).
    pub file_index: usize,
    /// The location shown to the user, from 1: a line number, a row number in a sheet, or else a position.
    pub line: u64,
    /// One value for each column.
    pub values: &'a [Value<'a>],
}

/// Serializes rows, with their locations, for spill pages and sorters.
pub struct RowCodec;

impl RowCodec {
    /// Appends `row`.
    pub fn write(row: &Row<'_>, out: &mut Vec<u8>) {
        let location = u128::from(row.line) | u128::from(row.index) << 64 | (row.file_index as u128) << 96;
        out.extend_from_slice(&location.to_le_bytes());
        row.values.iter().for_each(|value| value.serialize(out));
    }

    /// Reads a row of `width` values into `values`, and advances `bytes` past it.
    pub fn read<'a: 'v, 'v>(bytes: &mut &'a [u8], width: usize, values: &'v mut Vec<Value<'a>>) -> Row<'v> {
        let (location, rest) = bytes
            .split_first_chunk()
            .map_or((0, &[][..]), |(location, rest)| (u128::from_le_bytes(*location), rest));
        *bytes = rest;
        values.clear();
        values.extend((0..width).map(|_| Value::deserialize(bytes)));
        Row {
            index: (location >> 64) as u32,
            file_index: (location >> 96) as usize,
            line: location as u64,
            values,
        }
    }
}
