//! Maps PostgreSQL's types to columns and codecs.

use std::collections::HashMap;

use bagdiff_read::{LogicalType, SourceType};

use super::client::Client;
use super::decoder::Codec;
use crate::driver::{DriverResult, SourceColumn, TypeClass, choose_resolution, make_decimal_type};

const MONEY: u32 = 790;
const BPCHAR: u32 = 1042;
const VARCHAR: u32 = 1043;
const BIT: u32 = 1560;
/// A length in a type modifier includes the header of a variable-length value.
const HEADER_BYTES: i32 = 4;

/// A type that is not one of the common built-in ones.
#[derive(Clone)]
enum TypeDefinition {
    Domain { base_type_id: u32, type_modifier: i32 },
    Array { element_type_id: u32, name: String },
    Scalar { codec: Codec, name: String },
}

/// The definitions that have been read from the server, by OID.
#[derive(Default)]
pub(super) struct TypeCatalog(HashMap<u32, TypeDefinition>);

fn find_builtin_codec(type_id: u32) -> Option<Codec> {
    Some(match type_id {
        16 => Codec::Bool,
        17 => Codec::Bytes,
        19 | 25 | BPCHAR | VARCHAR => Codec::Text,
        20 => Codec::Int64,
        21 => Codec::Int16,
        23 => Codec::Int32,
        26 => Codec::Oid,
        114 => Codec::Json,
        700 => Codec::Float32,
        701 => Codec::Float64,
        1082 => Codec::Date,
        1083 => Codec::Time,
        1114 => Codec::Timestamp,
        1184 => Codec::TimestampWithZone,
        1186 => Codec::Interval,
        1700 => Codec::Numeric,
        2950 => Codec::Uuid,
        3802 => Codec::Jsonb,
        _ => return None,
    })
}

impl TypeCatalog {
    fn get_definition(&mut self, client: &mut Client, type_id: u32) -> DriverResult<TypeDefinition> {
        if let Some(codec) = find_builtin_codec(type_id) {
            return Ok(TypeDefinition::Scalar { codec, name: String::new() });
        } else if let Some(definition) = self.0.get(&type_id) {
            return Ok(definition.clone());
        }
        let rows = client.query(&format!(
            "SELECT typname, typtype, typbasetype, typtypmod, typelem, typinput = 'pg_catalog.array_in'::regproc,
                scale(0::money::numeric) FROM pg_catalog.pg_type WHERE oid = {type_id}"
        ))?;
        let [name, kind, base_type_id, type_modifier, element_type_id, is_array, money_scale] =
            rows.into_iter().next().unwrap_or_default();
        let definition = match kind.as_str() {
            "d" => TypeDefinition::Domain {
                base_type_id: base_type_id.parse().unwrap_or_default(),
                type_modifier: type_modifier.parse().unwrap_or(-1),
            },
            "e" => TypeDefinition::Scalar { codec: Codec::Text, name },
            _ if is_array == "t" => {
                TypeDefinition::Array { element_type_id: element_type_id.parse().unwrap_or_default(), name }
            }
            _ if type_id == MONEY
                && let Ok(scale) = money_scale.parse() =>
            {
                TypeDefinition::Scalar { codec: Codec::Money { scale }, name }
            }
            // An extension's type whose text form is the stored string.
            _ if name == "citext" => TypeDefinition::Scalar { codec: Codec::Text, name },
            _ => TypeDefinition::Scalar { codec: Codec::TextForm, name },
        };
        Ok(self.0.entry(type_id).or_insert(definition).clone())
    }

    /// Returns the column `name` of a type, and its codec. A domain is resolved to its base type.
    pub fn resolve(
        &mut self,
        client: &mut Client,
        name: &str,
        type_id: u32,
        type_modifier: i32,
    ) -> DriverResult<(SourceColumn, Codec)> {
        let (codec, type_name) = match self.get_definition(client, type_id)? {
            TypeDefinition::Domain { base_type_id, type_modifier } => {
                return self.resolve(client, name, base_type_id, type_modifier);
            }
            TypeDefinition::Scalar { codec, name } => (codec, name),
            TypeDefinition::Array { element_type_id, name: type_name } => {
                match self.resolve(client, name, element_type_id, type_modifier)? {
                    // As lists, nested elements could not be told apart from further dimensions.
                    (_, Codec::TextForm | Codec::Json | Codec::Jsonb | Codec::Array(_)) => {
                        (Codec::TextForm, type_name)
                    }
                    (mut array, codec) => {
                        let list =
                            SourceColumn::new(name, LogicalType::Nested, Some(SourceType::List)).column;
                        let element = std::mem::replace(&mut array.column, list);
                        array.column.children.element = Some(element.into());
                        return Ok((
                            SourceColumn { type_id, class: TypeClass::Plain, ..array },
                            Codec::Array(codec.into()),
                        ));
                    }
                }
            }
        };
        Ok((make_column(name, &codec, type_id, type_modifier, type_name), codec))
    }
}

fn make_column(
    name: &str,
    codec: &Codec,
    type_id: u32,
    type_modifier: i32,
    type_name: String,
) -> SourceColumn {
    use LogicalType::*;
    let modifier = (type_modifier >= 0).then_some(type_modifier);
    let fraction_digits = modifier.map_or(6, |modifier| (modifier & 0xffff).min(6));
    let unit = choose_resolution(fraction_digits);
    let make_integer = |bits, is_signed| (Number, Some(SourceType::Integer { bits, is_signed }), Some(0));
    let (mut class, mut max_length) = (TypeClass::Plain, None);
    let (data_type, source_type, scale) = match codec {
        Codec::Bool => (Bool, None, None),
        Codec::Int16 => make_integer(16, true),
        Codec::Int32 => make_integer(32, true),
        Codec::Int64 => make_integer(64, true),
        Codec::Oid => make_integer(32, false),
        Codec::Float32 => (Float32, None, None),
        Codec::Float64 => (Float64, None, None),
        Codec::Numeric => {
            // The precision is in the upper 16 bits, and the scale is an 11-bit signed integer.
            let parameters =
                modifier.map(|modifier| modifier - HEADER_BYTES).map(|bits| (bits >> 16, bits << 21 >> 21));
            (Number, Some(make_decimal_type(parameters)), parameters.map(|(_, scale)| scale))
        }
        &Codec::Money { scale } => {
            (Number, Some(make_decimal_type(Some((19, scale.into())))), Some(scale.into()))
        }
        Codec::Text => {
            max_length = modifier.map(|modifier| (modifier - HEADER_BYTES) as usize);
            let fixed_length = max_length.filter(|_| type_id == BPCHAR);
            class = fixed_length.map_or(class, |_| TypeClass::FixedChar);
            (Text, fixed_length.map(|length| SourceType::Named(format!("char({length})"))), None)
        }
        Codec::Bytes => (Bytes, None, None),
        Codec::Date => (Temporal, Some(SourceType::Date), None),
        Codec::Time => (Time, Some(SourceType::Time(unit)), Some(fraction_digits)),
        Codec::Timestamp | Codec::TimestampWithZone => {
            let zone = (*codec == Codec::TimestampWithZone).then(|| "UTC".into());
            (Temporal, Some(SourceType::Timestamp { unit, zone }), Some(fraction_digits))
        }
        Codec::Interval => (Interval, None, Some(fraction_digits)),
        Codec::Uuid => (Uuid, None, None),
        Codec::Json | Codec::Jsonb => (Nested, Some(SourceType::Json), None),
        Codec::Array(_) | Codec::TextForm => {
            max_length = modifier.filter(|_| type_id == BIT).map(|length| length as usize);
            class = if max_length.is_some() { TypeClass::Bits } else { TypeClass::TextForm };
            (Text, Some(SourceType::Named(type_name)), None)
        }
    };
    SourceColumn { type_id, class, scale, max_length, ..SourceColumn::new(name, data_type, source_type) }
}
