//! Derives from the types of two compared columns how their values are coerced before they are encoded.

use std::collections::{BTreeMap, BTreeSet};

use bagdiff::unicode;
use bagdiff_read::{ChildTypes, Column, LogicalType, PaddedBytes, SourceType, TypeSystem};

use super::float::Precision;
use super::layout::{EMPTY_TEXT, Tag, write_text};
use crate::encoding::normalize::{BasicDates, Normalization};

/// Encodes the values of a column, or those at one position inside its nested values. Only `cast_text_to`,
/// `casts_any_json` and `array_element_type` differ between the encoders of the two sides.
pub(super) struct ValueEncoder {
    /// Text that parses as this type is encoded as the parsed value.
    pub cast_text_to: LogicalType,
    /// The other column holds JSON documents, so JSON scalars are cast as well as arrays and objects.
    pub casts_any_json: bool,
    /// Text may be a PostgreSQL array, whose innermost elements are compared with this type.
    pub array_element_type: Option<LogicalType>,
    /// One column is untyped and neither has a single type, so typed values are encoded as their text.
    pub compares_as_text: bool,
    /// The encoding of null.
    pub null_byte: u8,
    /// A JSON document or a variant that holds `null` differs from null.
    pub distinguishes_json_null: bool,
    /// A duration differs from a time of day. Text and worksheet cells have one notation for both.
    pub distinguishes_duration: bool,
    /// Bytes differ from text with the same content.
    pub distinguishes_bytes: bool,
    /// One column is binary, so Unicode normalization would equate different values.
    pub skips_nfc: bool,
    /// The widest precision of a float column. A number that denotes such a float is encoded as that float.
    pub float_precision: Option<Precision>,
    /// One column has the floats of a worksheet, and fractions count to the 15 significant digits that Excel shows.
    pub rounds_to_15_digits: bool,
    pub basic_dates: BasicDates,
    pub fold_breaks: bool,
    pub rules: Normalization,
    /// `None` if neither column has nested types. This encoder then applies at every depth.
    pub children: Option<Box<ChildEncoders>>,
}

/// The encoders of the positions inside nested values.
pub(super) struct ChildEncoders {
    pub element: ValueEncoder,
    pub key: ValueEncoder,
    /// Encodes the values whose key is not in `fields`.
    pub value: ValueEncoder,
    /// Indexed by the encoded field name.
    pub fields: BTreeMap<Vec<u8>, FieldEncoder>,
}

pub(super) struct FieldEncoder {
    pub encoder: ValueEncoder,
    /// A struct has the field and is compared with objects that may omit it, so null is encoded as absent.
    pub omits_null: bool,
}

/// Returns whether `data_type` is a single type whose values are not strings.
fn is_parsed_type(data_type: LogicalType) -> bool {
    !matches!(data_type, LogicalType::Null | LogicalType::Text | LogicalType::Bytes | LogicalType::Mixed)
}

fn has_json_documents(column: &Column) -> bool {
    column.source_type == Some(SourceType::Json)
}

/// Returns the type of the innermost elements of `column`, if its values may be lists.
fn find_element_type(column: &Column) -> Option<LogicalType> {
    match (&column.children.element, &column.source_type) {
        (Some(element), _) if element.data_type == LogicalType::Nested => find_element_type(element),
        (Some(element), _) => Some(element.data_type),
        (None, None | Some(SourceType::List)) => Some(LogicalType::Mixed),
        (None, Some(_)) => None,
    }
}

fn choose_basic_dates(data_types: [LogicalType; 2], rules: Normalization) -> BasicDates {
    use LogicalType::*;
    let has_any_of =
        |candidates: &[LogicalType]| data_types.iter().any(|data_type| candidates.contains(data_type));
    if has_any_of(&[Temporal]) {
        BasicDates::Always
    } else if has_any_of(&[Number, Float16, Float32, Float64]) {
        BasicDates::Never
    } else if !rules.contains(Normalization::NUMBERS) {
        BasicDates::Always
    } else if has_any_of(&[Mixed]) {
        BasicDates::Never
    } else {
        BasicDates::Inferred
    }
}

/// Returns the type that the text of `this` represents when it is compared with `other`.
fn choose_text_cast(this: &Column, other: &Column) -> LogicalType {
    use LogicalType::*;
    let is_cast = match other.data_type {
        Null | Text | Mixed => false,
        Bytes => this.type_system != TypeSystem::Typed && this.data_type != Bytes,
        _ if [this.type_system, other.type_system].contains(&TypeSystem::Untyped) => true,
        // DuckDB and Spark export UUIDs and JSON documents as strings.
        Uuid => true,
        Nested => {
            has_json_documents(other) && this.type_system == TypeSystem::Typed && this.data_type == Text
        }
        Temporal | Time | Duration | Interval => this.type_system == TypeSystem::Json,
        Bool | Number | Float16 | Float32 | Float64 => false,
    };
    if is_cast { other.data_type } else { Text }
}

impl ValueEncoder {
    pub fn new(columns: [&Column; 2], rules: Normalization, fold_breaks: bool) -> Self {
        let ([this, other], rules) = (columns, rules.to_cell_rules());
        let data_types = columns.map(|column| column.data_type);
        let type_systems = columns.map(|column| column.type_system);
        let is_typed = type_systems == [TypeSystem::Typed; 2];
        let distinguishes_null =
            this.distinguishes_null && other.distinguishes_null && !rules.contains(Normalization::NULLS);
        let is_json_file =
            |column: &Column| column.type_system == TypeSystem::Json && !has_json_documents(column);
        let has_children = |column: &Column| {
            column.data_type == LogicalType::Nested || column.children != ChildTypes::default()
        };
        let has_sheet_floats = |column: &Column| {
            column.type_system == TypeSystem::Untyped
                && matches!(column.data_type, LogicalType::Number | LogicalType::Float64 | LogicalType::Mixed)
        };
        let cast_text_to = choose_text_cast(this, other);
        Self {
            cast_text_to,
            casts_any_json: cast_text_to == LogicalType::Nested && has_json_documents(other),
            array_element_type: find_element_type(other)
                .filter(|_| cast_text_to == LogicalType::Nested && this.type_system == TypeSystem::Untyped),
            compares_as_text: type_systems.contains(&TypeSystem::Untyped)
                && !data_types.into_iter().any(is_parsed_type),
            null_byte: if distinguishes_null { Tag::Null as u8 } else { EMPTY_TEXT },
            distinguishes_json_null: !rules.contains(Normalization::NULLS)
                && !columns.into_iter().any(is_json_file),
            distinguishes_duration: is_typed && !data_types.contains(&LogicalType::Text),
            distinguishes_bytes: is_typed,
            skips_nfc: rules.is_empty() && data_types.contains(&LogicalType::Bytes),
            float_precision: data_types.into_iter().filter_map(Precision::from_type).max(),
            rounds_to_15_digits: rules.contains(Normalization::NUMBERS)
                && columns.into_iter().any(has_sheet_floats),
            basic_dates: choose_basic_dates(data_types, rules),
            fold_breaks,
            rules,
            children: columns
                .into_iter()
                .any(has_children)
                .then(|| ChildEncoders::new(columns, rules, fold_breaks).into()),
        }
    }
}

impl ChildEncoders {
    fn new(parents: [&Column; 2], rules: Normalization, fold_breaks: bool) -> Self {
        // Nested values are either typed or parsed from JSON text, where any position may hold any type.
        let is_json = parents
            .map(|parent| parent.type_system != TypeSystem::Typed || parent.data_type == LogicalType::Text);
        let unknown = is_json.map(|is_json| {
            Column::new("", LogicalType::Mixed, if is_json { TypeSystem::Json } else { TypeSystem::Typed })
        });
        let make_encoder = |children: [Option<&Column>; 2]| {
            ValueEncoder::new([0, 1].map(|side| children[side].unwrap_or(&unknown[side])), rules, fold_breaks)
        };

        // JSON writes keys of every type as strings. Keys are names, so no loose rule applies to them.
        let default_keys = is_json.map(|is_json| Column {
            distinguishes_null: true,
            ..Column::new(
                "",
                LogicalType::Text,
                if is_json { TypeSystem::Untyped } else { TypeSystem::Typed },
            )
        });
        let keys = [0, 1].map(|side| parents[side].children.key.as_deref().unwrap_or(&default_keys[side]));

        let is_struct = parents.map(|parent| parent.source_type == Some(SourceType::Struct));
        let has_map = parents.iter().any(|parent| parent.source_type == Some(SourceType::Map));
        let values = parents.map(|parent| parent.children.value.as_deref());
        let make_field = |name: &String| {
            let fields = parents.map(|parent| parent.children.fields.get(name));
            let omits_null = !has_map
                && (0..2).any(|side| is_struct[side] && !is_struct[1 - side] && fields[side].is_some());
            let mut key = Vec::new();
            write_text(PaddedBytes::new(unicode::normalize_nfc(name).as_bytes()), &mut key);
            (
                key,
                FieldEncoder {
                    encoder: make_encoder([0, 1].map(|side| fields[side].or(values[side]))),
                    omits_null,
                },
            )
        };
        let names: BTreeSet<_> = parents.iter().flat_map(|parent| parent.children.fields.keys()).collect();
        Self {
            element: make_encoder(parents.map(|parent| parent.children.element.as_deref())),
            key: ValueEncoder::new(keys, Normalization::NONE, false),
            value: make_encoder(values),
            fields: names.into_iter().map(make_field).collect(),
        }
    }
}
