//! The columns of a JSON input, inferred from its records.

use foldhash::HashMap;

use crate::{Column, HeaderMode, LogicalType, MAX_COLUMNS, TypeSystem, Value};

pub(super) const MIXED_RECORDS: &str =
    "objects and other values are mixed; every record must be an object, or none";

#[derive(Default)]
pub(super) struct InferredSchema {
    /// `None` until the first record.
    pub header_mode: Option<HeaderMode>,
    pub columns: Vec<Column>,
    /// Field names are exact: letter case, spaces and Unicode normalization all distinguish them.
    columns_by_name: HashMap<Vec<u8>, usize>,
    /// The numbers of records and of fields that have been added.
    record_count: u64,
    field_count: u64,
}

impl InferredSchema {
    /// Returns whether the average record has so few of the columns that the others should not be visited.
    pub fn is_sparse(&self) -> bool {
        const MIN_COLUMNS_PER_FIELD: u64 = 8;
        self.columns.len() > 1
            && MIN_COLUMNS_PER_FIELD * self.field_count < self.record_count * self.columns.len() as u64
    }

    /// Ends a record. Fails if objects and other values are mixed.
    pub fn add_record(&mut self, is_object: bool) -> Result<(), String> {
        self.record_count += 1;
        self.set_header_mode(is_object)
    }

    fn set_header_mode(&mut self, is_object: bool) -> Result<(), String> {
        let header_mode = if is_object { HeaderMode::Named } else { HeaderMode::List };
        if *self.header_mode.get_or_insert(header_mode) == header_mode {
            Ok(())
        } else {
            Err(MIXED_RECORDS.into())
        }
    }

    /// Adds the field `name` or, with `None`, a record that is not an object.
    pub fn add_field(&mut self, name: Option<&[u8]>, value: &Value<'_>) -> Result<(), String> {
        self.field_count += 1;
        self.set_header_mode(name.is_some())?;
        let (name, data_type) = (name.unwrap_or(b"1"), LogicalType::of(value));
        if !self.columns_by_name.contains_key(name) {
            if self.columns.len() == MAX_COLUMNS {
                return Err(format!(
                    "the objects have more than {MAX_COLUMNS} field names, which is the limit"
                ));
            }
            self.columns_by_name.insert(name.into(), self.columns.len());
            self.columns.push(Column::new(String::from_utf8_lossy(name), data_type, TypeSystem::Json));
        }
        let column = &mut self.columns[self.columns_by_name[name]];
        column.data_type = column.data_type.unify(data_type);
        Ok(())
    }

    /// Returns the column of the field `name`, which is usually `expected_column`.
    #[inline(always)]
    pub fn find_column(&self, name: Option<&[u8]>, expected_column: usize) -> Option<usize> {
        match (name, self.header_mode?) {
            (None, HeaderMode::List) => Some(0),
            (Some(name), HeaderMode::Named) => match self.columns.get(expected_column) {
                Some(column) if column.name.as_bytes() == name => Some(expected_column),
                _ => self.columns_by_name.get(name).copied(),
            },
            _ => None,
        }
    }

    /// Returns whether the type of `column` includes `value`.
    #[inline(always)]
    pub fn accepts_value(&self, column: usize, value: &Value<'_>) -> bool {
        let data_type = self.columns[column].data_type;
        data_type.unify(LogicalType::of(value)) == data_type
    }

    /// Describes why the field `name` with `value` does not fit.
    #[cold]
    pub fn describe_mismatch(&self, name: Option<&[u8]>, value: &Value<'_>) -> String {
        let subject =
            name.map_or("the record".into(), |name| format!("field {:?}", String::from_utf8_lossy(name)));
        let inferred = match self.find_column(name, 0) {
            Some(column) => format!("has type {}", get_type_name(self.columns[column].data_type)),
            None if name.is_some() => "has no such field".into(),
            None => "has type object".into(),
        };
        format!(
            "{subject} has type {}, but the inferred schema {inferred}",
            get_type_name(LogicalType::of(value))
        )
    }
}

/// Returns the JSON name of the type of a value, or of a column that does not have mixed types.
fn get_type_name(data_type: LogicalType) -> &'static str {
    match data_type {
        LogicalType::Null => "null",
        LogicalType::Text => "string",
        LogicalType::Bool => "boolean",
        LogicalType::Number => "number",
        _ => "array or object",
    }
}
