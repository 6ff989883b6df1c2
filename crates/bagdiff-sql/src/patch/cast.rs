//! Predicts the value that a column stores when it is assigned a value of another input.
//!
//! A cast returns `None` where the server would round, truncate or rewrite the value. It need not preserve the
//! value otherwise, because the caller compares the result with the original.

use bagdiff_read::time::{SECONDS_PER_DAY, Timespec, parse_interval, parse_time, parse_timestamp};
use bagdiff_read::{
    Column, LogicalType, NestedBuilder, PaddedBytes, SourceType, TypeSystem, Value, parse_bytea, parse_uuid,
};
use bumpalo::Bump;

use crate::Dialect;
use crate::driver::{Affinity, SourceColumn, TypeClass};

/// The assignment of values of `source` to `target`.
#[derive(Clone, Copy)]
pub(super) struct Cast<'a> {
    pub dialect: Dialect,
    pub source: &'a Column,
    pub target: &'a SourceColumn,
}

fn format_in<'a>(value: &Value<'_>, arena: &'a Bump) -> Option<&'a str> {
    let mut text = Vec::new();
    value.write_text(&mut text);
    Some(arena.alloc_str(str::from_utf8(&text).ok()?))
}

/// Returns the position of the last nonzero digit of a number: 2 for `1.250`, and −2 for `1e2`. Returns `None`
/// if `text` is not a finite number.
fn find_scale(text: &str) -> Option<i64> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let mantissa = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (digits, exponent) = ([integer, fraction].concat(), exponent.parse::<i32>().ok()?);
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    Some(match digits.trim_end_matches('0').len() {
        0 => i64::MIN,
        len => len as i64 - integer.len() as i64 - i64::from(exponent),
    })
}

impl Cast<'_> {
    pub fn apply<'a>(self, value: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
        let data_type = self.target.column.data_type;
        match (value, self.target.class) {
            (Value::Null, _) => return Some(Value::Null),
            (Value::Text(text), _)
                if text.is_empty()
                    && !self.source.distinguishes_null
                    && !matches!(data_type, LogicalType::Text | LogicalType::Bytes) =>
            {
                return Some(Value::Null);
            }
            (_, TypeClass::Dynamic(affinity)) => return self.apply_affinity(value, affinity, arena),
            (Value::Bool(flag), TypeClass::TinyInteger) => return Some(Value::Decimal(flag.into(), 0)),
            (Value::Bool(flag), TypeClass::Bits) => return Some(Value::text(if flag { "1" } else { "0" })),
            _ if data_type == LogicalType::Bytes => return self.cast_to_bytes(value, arena),
            _ => {}
        }
        let text = format_in(&value, arena)?;
        let has_scale = |scale: i64| self.target.scale.is_none_or(|limit| scale <= limit.into());
        let is_postgres = self.dialect == Dialect::Postgres;
        match data_type {
            LogicalType::Bool => match text.to_ascii_lowercase().as_str() {
                "true" | "t" => Some(Value::Bool(true)),
                "false" | "f" => Some(Value::Bool(false)),
                _ => None,
            },
            LogicalType::Number => match find_scale(text) {
                Some(scale) => has_scale(scale).then(|| Value::Number(PaddedBytes::new(text.as_bytes()))),
                None => text.parse().ok().filter(|_| is_postgres).map(Value::Float64),
            },
            LogicalType::Float32 | LogicalType::Float64 => {
                find_scale(text).map_or(is_postgres, has_scale).then_some(())?;
                Some(match (value, data_type) {
                    (Value::Float32(float), LogicalType::Float64) => Value::Float64(float.into()),
                    (_, LogicalType::Float64) => Value::Float64(text.parse().ok()?),
                    _ => Value::Float32(text.parse().ok()?),
                })
            }
            LogicalType::Temporal | LogicalType::Time | LogicalType::Interval => {
                self.cast_to_temporal(value, text)
            }
            LogicalType::Uuid => parse_uuid(text.as_bytes()),
            LogicalType::Nested if self.target.column.source_type == Some(SourceType::Json) => {
                // A string of a JSON file is a string, and any other is a document.
                if matches!(value, Value::Text(_)) && self.source.type_system != TypeSystem::Json {
                    return Some(Value::Json(PaddedBytes::new(text.as_bytes())));
                }
                // Only the elements of a list are formatted as JSON.
                let mut list = NestedBuilder::default();
                list.begin_list();
                list.push(&value);
                list.end();
                let json = format_in(&list.as_value(), arena)?.as_bytes();
                Some(Value::Json(PaddedBytes::new(&json[1..json.len() - 1])))
            }
            LogicalType::Nested => self.cast_to_array(value, arena),
            LogicalType::Text => self.cast_to_text(text, arena).map(Value::text),
            _ => None,
        }
    }

    fn cast_to_bytes<'a>(self, value: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
        let bytes = match value {
            Value::Text(text) if let Some(bytes) = parse_bytea(text.bytes()) => {
                PaddedBytes::new(arena.alloc_slice_copy(&bytes))
            }
            Value::Text(bytes) | Value::Bytes(bytes) => bytes,
            _ => return None,
        };
        let is_padded =
            self.target.class == TypeClass::FixedBytes && self.target.max_length != Some(bytes.len());
        (!is_padded).then_some(Value::Bytes(bytes))
    }

    fn cast_to_temporal<'a>(self, value: Value<'a>, text: &'a str) -> Option<Value<'a>> {
        let target = &self.target.column;
        let parsed = match (value, target.data_type) {
            (Value::Date(_) | Value::DateTime(_) | Value::Instant(_) | Value::Interval(_), _) => Some(value),
            (_, LogicalType::Temporal) => parse_timestamp(text.as_bytes()),
            (_, LogicalType::Time) => parse_time(text.as_bytes()),
            _ => parse_interval(text.as_bytes()),
        };
        let Some(parsed) = parsed else {
            // These are read as text. A server would also accept and convert words such as `today`.
            let is_special = match self.dialect {
                Dialect::Postgres => matches!(text, "infinity" | "-infinity"),
                _ => self.source.source_type == target.source_type,
            };
            return is_special.then_some(Value::text(text));
        };
        let step_nanos = 10u32.pow(9 - self.target.scale.unwrap_or(0).clamp(0, 9) as u32);
        let fits = |time: Timespec| time.nanos.is_multiple_of(step_nanos);
        match (parsed, &target.source_type) {
            (Value::Date(time) | Value::DateTime(time), Some(SourceType::Date)) => {
                (fits(time) && time.seconds % SECONDS_PER_DAY == 0).then_some(Value::Date(time))
            }
            (Value::Date(time) | Value::DateTime(time), Some(SourceType::Timestamp { zone: None, .. })) => {
                fits(time).then_some(Value::DateTime(time))
            }
            (Value::Instant(time), Some(SourceType::Timestamp { zone: Some(_), .. }))
            | (Value::Time(time), Some(SourceType::Time(_))) => fits(time).then_some(parsed),
            (Value::Interval(interval), None) => fits(interval.time).then_some(parsed),
            _ => None,
        }
    }

    fn cast_to_text<'a>(self, text: &'a str, arena: &'a Bump) -> Option<&'a str> {
        let free_length = self.target.max_length.unwrap_or(usize::MAX).checked_sub(text.chars().count())?;
        match (self.target.class, self.dialect) {
            (_, Dialect::Postgres) if text.contains('\0') => None,
            (TypeClass::FixedChar, Dialect::Postgres) => {
                Some(arena.alloc_str(&(text.to_owned() + &" ".repeat(free_length))))
            }
            (TypeClass::FixedChar, _) => Some(text.trim_end_matches(' ')),
            (TypeClass::Bits, _) => {
                (free_length == 0 && text.trim_matches(['0', '1']).is_empty()).then_some(text)
            }
            (TypeClass::TextForm, _) => {
                (self.source.source_type == self.target.column.source_type).then_some(text)
            }
            (TypeClass::Enumeration, _) => {
                // `type_name` is `enum('a','b')` or `set('a','b')`. A set has its members in that order.
                let type_name = &self.target.type_name;
                let find_member = |member: &str| type_name.find(&format!("'{}'", member.replace('\'', "''")));
                let is_set = type_name.starts_with("set");
                let members = text
                    .split(|character| is_set && character == ',')
                    .filter(|_| !is_set || !text.is_empty());
                let offsets: Vec<_> = members.map(find_member).collect::<Option<_>>()?;
                offsets.is_sorted_by(|left, right| left < right).then_some(text)
            }
            _ => Some(text),
        }
    }

    fn cast_to_array<'a>(self, value: Value<'a>, arena: &'a Bump) -> Option<Value<'a>> {
        let element_column = (**self.target.column.children.element.as_ref()?).clone();
        let is_fixed_char =
            element_column.data_type == LogicalType::Text && element_column.source_type.is_some();
        let class = if is_fixed_char { TypeClass::FixedChar } else { TypeClass::Plain };
        let target = &SourceColumn { column: element_column, class, ..self.target.clone() };
        let element_cast =
            Cast { target, source: self.source.children.element.as_deref().unwrap_or(self.source), ..self };
        let mut builder = NestedBuilder::default();
        match value {
            Value::List(_) => element_cast.push_elements(value, arena, &mut builder)?,
            Value::Map(entries) if self.source.source_type == Some(SourceType::List) => {
                let [bounds_key, bounds, elements_key, elements] =
                    entries.iter().collect::<Vec<_>>().try_into().ok()?;
                builder.begin_map();
                [bounds_key, bounds, elements_key].iter().for_each(|value| builder.push(value));
                element_cast.push_elements(elements, arena, &mut builder)?;
                builder.end();
            }
            _ => return None,
        }
        builder.finish_in(arena)
    }

    fn push_elements<'a>(self, value: Value<'a>, arena: &'a Bump, builder: &mut NestedBuilder) -> Option<()> {
        let Value::List(list) = value else {
            return self.apply(value, arena).map(|element| builder.push(&element));
        };
        builder.begin_list();
        for element in list.iter() {
            // An array with an empty dimension has no dimensions.
            (!matches!(element, Value::List(inner) if inner.iter().next().is_none())).then_some(())?;
            self.push_elements(element, arena, builder)?;
        }
        builder.end();
        Some(())
    }

    /// Returns one of SQLite's storage classes.
    fn apply_affinity<'a>(self, value: Value<'a>, affinity: Affinity, arena: &'a Bump) -> Option<Value<'a>> {
        let (value, is_number) = match value {
            Value::Bytes(_) => return Some(value),
            Value::Text(text) if str::from_utf8(text.bytes()).is_err() => return Some(value),
            Value::Bool(flag) if affinity != Affinity::Text => (Value::Decimal(flag.into(), 0), true),
            Value::Float32(float) => (Value::Float64(float.into()), true),
            _ => (value, matches!(value, Value::Number(_) | Value::Decimal(..) | Value::Float64(_))),
        };
        let text = format_in(&value, arena)?;
        let is_stored_as_number = match affinity {
            Affinity::Text => false,
            Affinity::Blob if self.source.type_system != TypeSystem::Untyped => is_number,
            Affinity::Blob if self.target.column.data_type != LogicalType::Number => is_number,
            _ => is_number || find_scale(text.trim_ascii()).is_some(),
        };
        match value {
            _ if !is_stored_as_number => Some(Value::text(text)),
            // SQLite stores NaN as null.
            Value::Float64(float) => (!float.is_nan()).then_some(value),
            _ if affinity != Affinity::Real
                && let Ok(integer) = text.trim_ascii().parse() =>
            {
                Some(Value::Decimal(integer, 0))
            }
            _ => text.trim_ascii().parse().ok().map(Value::Float64),
        }
    }
}
