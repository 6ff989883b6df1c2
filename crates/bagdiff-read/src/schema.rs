//! The columns of a table and their types.

use std::collections::BTreeMap;

use bagdiff::{Error, Result};

use crate::{FileNames, Value};

/// The maximum number of columns in a table, which is also Excel's limit.
pub const MAX_COLUMNS: usize = 16_384;
/// The maximum nesting depth of a value.
pub const MAX_DEPTH: usize = 128;
/// The maximum number of keys for which type inference keeps a separate type, in each nested position.
const MAX_INFERRED_FIELDS: usize = 256;

/// The class of a column's non-null values, which determines how they are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum LogicalType {
    /// Every value is null.
    #[default]
    Null,
    Text,
    Bytes,
    Bool,
    /// Integers and decimals, which are exact.
    Number,
    /// Half-precision floats, which are read as [`Value::Float32`].
    Float16,
    Float32,
    Float64,
    /// Dates, with or without a time and a zone.
    Temporal,
    /// Times of day.
    Time,
    Duration,
    Interval,
    Uuid,
    /// Lists, structs and maps, whose element types are in [`Column::children`].
    Nested,
    /// The values have more than one logical type.
    Mixed,
}

impl LogicalType {
    /// Returns the type of `value`.
    #[inline]
    pub fn of(value: &Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Text(_) => Self::Text,
            Value::Bytes(_) => Self::Bytes,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) | Value::Decimal(..) => Self::Number,
            Value::Float32(_) => Self::Float32,
            Value::Float64(_) => Self::Float64,
            Value::Date(_) | Value::DateTime(_) | Value::Instant(_) => Self::Temporal,
            Value::Time(_) => Self::Time,
            Value::Duration(_) => Self::Duration,
            Value::Interval(_) => Self::Interval,
            Value::Uuid(_) => Self::Uuid,
            Value::Json(_) | Value::List(_) | Value::Map(_) => Self::Nested,
        }
    }

    /// Returns the type of a column that has values of both types.
    #[inline]
    pub fn unify(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Null, data_type) | (data_type, Self::Null) => data_type,
            (Self::Number, Self::Float64) | (Self::Float64, Self::Number) => Self::Number,
            _ => Self::Mixed,
        }
    }
}

/// The resolution of a temporal type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TimeResolution {
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
}

impl std::fmt::Display for TimeResolution {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(["s", "ms", "us", "ns"][*self as usize])
    }
}

/// The type that an input declares for a column, where it is more specific than the [`LogicalType`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SourceType {
    Integer {
        bits: u8,
        is_signed: bool,
    },
    Decimal {
        precision: u8,
        scale: i8,
    },
    Date,
    Timestamp {
        unit: TimeResolution,
        zone: Option<String>,
    },
    Time(TimeResolution),
    Duration(TimeResolution),
    List,
    /// Every value has all the [`ChildTypes::fields`].
    Struct,
    Map,
    /// JSON documents, which may be scalars.
    Json,
    /// Any other type, by its name.
    Named(String),
}

/// The types inside the nested values of a column. Those inside JSON text are not known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChildTypes {
    /// The elements of lists.
    pub element: Option<Box<Column>>,
    /// The keys of maps.
    pub key: Option<Box<Column>>,
    /// The values of maps whose key is not in `fields`.
    pub value: Option<Box<Column>>,
    /// The fields of structs, by name.
    pub fields: BTreeMap<String, Column>,
}

/// Which types a format can represent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeSystem {
    /// Text may represent a value of any type: lines, CSV and worksheets.
    Untyped,
    /// Numbers and booleans are typed, but dates, UUIDs and bytes are represented as strings.
    Json,
    /// Every value is typed: Parquet, Arrow and Python.
    Typed,
}

/// A column, or a position inside the nested values of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The name in the header or, without a header, the 1-based position.
    pub name: String,
    /// The class of the values.
    pub data_type: LogicalType,
    /// The declared type, with its parameters.
    pub source_type: Option<SourceType>,
    /// The types inside nested values.
    pub children: ChildTypes,
    /// Which types the format can represent.
    pub type_system: TypeSystem,
    /// Null and the empty string are different values in this column.
    pub distinguishes_null: bool,
}

impl Column {
    /// Creates a column, which distinguishes null unless its `type_system` is untyped.
    pub fn new(name: impl Into<String>, data_type: LogicalType, type_system: TypeSystem) -> Self {
        Self {
            name: name.into(),
            data_type,
            source_type: None,
            children: ChildTypes::default(),
            type_system,
            distinguishes_null: type_system != TypeSystem::Untyped,
        }
    }

    /// Widens the inferred type, including the child types, to cover `value`.
    #[inline(always)]
    pub fn infer_type(&mut self, value: &Value<'_>) {
        self.data_type = self.data_type.unify(LogicalType::of(value));
        if matches!(value, Value::List(_) | Value::Map(_)) {
            self.infer_child_types(value);
        }
    }

    #[inline(never)]
    fn infer_child_types(&mut self, value: &Value<'_>) {
        let make_child = || Self::new("", LogicalType::Null, self.type_system);
        let infer = |child: &mut Option<Box<Self>>, value| {
            child.get_or_insert_with(|| make_child().into()).infer_type(&value)
        };
        let children = &mut self.children;
        match *value {
            Value::List(list) => list.iter().for_each(|element| infer(&mut children.element, element)),
            Value::Map(map) => {
                for (key, value) in map.iter_entries() {
                    infer(&mut children.key, key);
                    let name = if let Value::Text(name) = key { Some(name.to_str()) } else { None };
                    if let Some(field) = name.as_deref().and_then(|name| children.fields.get_mut(name)) {
                        field.infer_type(&value);
                    } else if let Some(name) = name.filter(|_| children.fields.len() < MAX_INFERRED_FIELDS) {
                        children.fields.entry(name.into()).or_insert_with(make_child).infer_type(&value);
                    } else {
                        infer(&mut children.value, value);
                    }
                }
            }
            _ => {}
        }
    }

    /// Widens the type to cover `other`, which is the same column in another file.
    pub fn unify(&mut self, other: &Self) {
        if self.data_type == LogicalType::Null {
            self.source_type.clone_from(&other.source_type);
        } else if other.data_type != LogicalType::Null && self.source_type != other.source_type {
            self.source_type = None;
        }
        self.data_type = self.data_type.unify(other.data_type);
        let ChildTypes { element, key, value, fields } = &mut self.children;
        let other = &other.children;
        for (child, other) in [(element, &other.element), (key, &other.key), (value, &other.value)] {
            match (child, other) {
                (Some(child), Some(other)) => child.unify(other),
                (child @ None, other) => child.clone_from(other),
                (Some(_), None) => {}
            }
        }
        for (name, other) in &other.fields {
            fields
                .entry(name.clone())
                .and_modify(|field| field.unify(other))
                .or_insert_with(|| other.clone());
        }
    }

    /// Formats the type, as in `decimal(12,2)`, `timestamp[us, UTC]` or `list<float32>`.
    pub fn format_type(&self) -> String {
        let format_child =
            |child: &Option<Box<Self>>| child.as_deref().map_or("null".into(), Self::format_type);
        let ChildTypes { element, key, value, fields } = &self.children;
        match &self.source_type {
            None => format!("{:?}", self.data_type).to_lowercase(),
            Some(SourceType::Integer { bits, is_signed: true }) => format!("int{bits}"),
            Some(SourceType::Integer { bits, is_signed: false }) => format!("uint{bits}"),
            Some(SourceType::Decimal { precision, scale }) => format!("decimal({precision},{scale})"),
            Some(SourceType::Date) => "date".into(),
            Some(SourceType::Json) => "json".into(),
            Some(SourceType::Timestamp { unit, zone: None }) => format!("timestamp[{unit}]"),
            Some(SourceType::Timestamp { unit, zone: Some(zone) }) => format!("timestamp[{unit}, {zone}]"),
            Some(SourceType::Time(unit)) => format!("time[{unit}]"),
            Some(SourceType::Duration(unit)) => format!("duration[{unit}]"),
            Some(SourceType::List) => format!("list<{}>", format_child(element)),
            Some(SourceType::Map) => format!("map<{}, {}>", format_child(key), format_child(value)),
            Some(SourceType::Struct) => {
                let fields: Vec<_> =
                    fields.iter().map(|(name, field)| format!("{name}: {}", field.format_type())).collect();
                format!("struct<{}>", fields.join(", "))
            }
            Some(SourceType::Named(name)) => name.clone(),
        }
    }
}

/// How a table's columns are identified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderMode {
    /// The table is a list: one unnamed column.
    List,
    /// By position: there is no header.
    Positional,
    /// By name.
    Named,
}

/// The metadata of a table, available before its rows are read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableSchema {
    /// The name of the input in messages.
    pub name: String,
    /// How the columns are identified.
    pub header_mode: HeaderMode,
    /// The columns. An empty input has none.
    pub columns: Vec<Column>,
    /// For a directory, the name of each file.
    pub files: FileNames,
    /// The line terminator of a CSV file. Line breaks inside its fields may have been converted to it.
    pub line_terminator: &'static str,
    /// The delimiter of a CSV file, unless too few of its first rows qualify for an
    /// [`UnquotedCsvBatch`](crate::UnquotedCsvBatch).
    pub delimiter: Option<u8>,
    /// The rows of several values that were skipped because a later row matched the
    /// [`HeaderEvidence`](crate::HeaderEvidence).
    pub metadata_rows: Option<MetadataRows>,
    /// Most values are null, and [`ValueBatch::present_columns`](crate::ValueBatch::present_columns) lists the others.
    pub is_sparse: bool,
}

/// Rows such as `Account,4471` above a header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetadataRows {
    /// The line or row number of the header.
    pub header_line: u64,
    /// The fields of each row, up to the last that is not blank.
    pub rows: Vec<Vec<String>>,
}

impl TableSchema {
    /// Creates a schema. Fails if there are more than [`MAX_COLUMNS`] `columns`.
    pub fn new(name: &str, header_mode: HeaderMode, columns: Vec<Column>) -> Result<Self> {
        if columns.len() > MAX_COLUMNS {
            return Err(Error::input(
                name,
                format!(
                    "there are more than {MAX_COLUMNS} columns, which is the limit (found {})",
                    columns.len()
                ),
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            header_mode,
            columns,
            files: FileNames::default(),
            line_terminator: "\n",
            delimiter: None,
            metadata_rows: None,
            is_sparse: false,
        })
    }
}
