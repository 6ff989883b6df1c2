//! The allowlist of Arrow extension types, whose values do not mean what their storage type does.

use arrow_schema::{DataType, Field, Fields};
use serde_json::{Map, Value as Json};

use super::DecodeResult;

/// A supported extension type, whose storage type has been checked.
pub(super) enum Extension {
    Uuid,
    Bool8,
    Json,
    /// An unshredded VARIANT, with the indices of its two fields.
    Variant {
        metadata_index: usize,
        value_index: usize,
    },
    /// Parquet's INT96: 64-bit nanoseconds of the day and a 32-bit Julian day, both little-endian.
    Int96 {
        is_utc: bool,
    },
    /// Parquet's INTERVAL: little-endian 32-bit months, days and milliseconds.
    ParquetInterval {
        is_signed: bool,
    },
    /// A type whose parameters are part of each value. It is read as a map from this label, which lists the
    /// name and the parameters, to the storage value.
    Labeled(String),
}

impl Extension {
    /// Returns the extension type of `field`, whose values are stored as `storage`. Fails if it is unsupported.
    pub fn parse(field: &Field, storage: &DataType) -> DecodeResult<Option<Self>> {
        use DataType::*;
        let name = match (field.extension_type_name(), storage) {
            (Some(name), _) => name,
            // Spark marks one of the two fields instead of the struct.
            (None, Struct(fields)) if fields.iter().any(|field| field.metadata().contains_key("variant")) => {
                "arrow.parquet.variant"
            }
            (None, _) => return Ok(None),
        };
        let metadata = field.extension_type_metadata().unwrap_or_default();
        let extension = match (name, storage) {
            ("arrow.uuid", FixedSizeBinary(16)) => Some(Self::Uuid),
            ("arrow.bool8", Int8) => Some(Self::Bool8),
            ("arrow.json", Utf8 | LargeUtf8 | Utf8View) => Some(Self::Json),
            ("arrow.parquet.variant" | "parquet.variant", Struct(fields)) => Self::parse_variant(fields),
            ("parquet.int96", FixedSizeBinary(12)) => Some(Self::Int96 { is_utc: metadata == "UTC" }),
            ("parquet.interval", FixedSizeBinary(12)) => {
                Some(Self::ParquetInterval { is_signed: metadata == "signed" })
            }
            ("pandas.period", Int64)
            | ("pandas.interval" | "arrow.variable_shape_tensor", Struct(_))
            | ("arrow.fixed_shape_tensor", FixedSizeList(..)) => {
                format_label(name, metadata).map(Self::Labeled)
            }
            _ => None,
        };
        extension.map(Some).ok_or_else(|| {
            let storage = match storage {
                Struct(fields) if fields.find("typed_value").is_some() => "a shredded VARIANT".into(),
                _ => storage.to_string(),
            };
            format!("has the extension type {name:?}, stored as {storage:.80}, which cannot be compared; cast or drop the column")
        })
    }

    /// Returns whether `field`, or a field nested in it, has an extension type.
    pub fn occurs_in(field: &Field) -> bool {
        use DataType::*;
        let storage = if let Dictionary(_, values) = field.data_type() { values } else { field.data_type() };
        !matches!(Self::parse(field, storage), Ok(None))
            || match storage {
                List(child) | LargeList(child) | ListView(child) | LargeListView(child) => {
                    Self::occurs_in(child)
                }
                FixedSizeList(child, _) | Map(child, _) | RunEndEncoded(_, child) => Self::occurs_in(child),
                Struct(children) => children.iter().any(|child| Self::occurs_in(child)),
                Dictionary(..) => Self::occurs_in(&field.clone().with_data_type(storage.clone())),
                _ => false,
            }
    }

    fn parse_variant(fields: &Fields) -> Option<Self> {
        let find_binary = |name| {
            let (index, field) = fields.find(name)?;
            matches!(field.data_type(), DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
                .then_some(index)
        };
        let (metadata_index, value_index) = (find_binary("metadata")?, find_binary("value")?);
        (fields.len() == 2).then_some(Self::Variant { metadata_index, value_index })
    }
}

/// Formats `name[parameter=value, …]` from the JSON `metadata`, omitting parameters that do not affect meaning.
fn format_label(name: &str, metadata: &str) -> Option<String> {
    let parameters: Map<String, Json> =
        if metadata.is_empty() { Map::new() } else { serde_json::from_str(metadata).ok()? };
    let is_redundant = |key: &str, value: &Json| match (key, value) {
        // The storage holds the same information.
        ("subtype" | "uniform_shape", _) | (_, Json::Null) => true,
        ("permutation", Json::Array(axes)) => axes.iter().enumerate().all(|(index, axis)| *axis == index),
        _ => false,
    };
    let parameters = parameters.iter().filter(|(key, value)| !is_redundant(key, value));
    let mut parameters: Vec<_> = parameters
        .map(|(key, value)| {
            format!("{key}={}", value.as_str().map_or_else(|| value.to_string(), String::from))
        })
        .collect();
    parameters.sort();
    Some(format!("{name}[{}]", parameters.join(", ")))
}
