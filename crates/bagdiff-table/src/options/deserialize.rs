//! Deserializers for options that the command gives as text, and Python or a file as text or numbers.
//!
//! Their messages continue the name of the option: "must be …, got …".

use std::fmt::Display;
use std::str::FromStr;

use serde::de::{Error, Unexpected};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Assignment;
use crate::encoding::normalize::Normalization;

fn parse_scalar<T: FromStr<Err: Display>, E: Error>(value: Value) -> Result<T, E> {
    let unexpected = match value {
        Value::String(text) => return text.parse().map_err(E::custom),
        Value::Number(number) => return number.to_string().parse().map_err(E::custom),
        Value::Bool(value) => Unexpected::Bool(value),
        Value::Null => Unexpected::Other("null"),
        Value::Array(_) => Unexpected::Seq,
        Value::Object(_) => Unexpected::Map,
    };
    Err(E::invalid_type(unexpected, &"a string or a number"))
}

pub(crate) fn parse_value<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<T, D::Error> {
    parse_scalar(Value::deserialize(deserializer)?)
}

pub(crate) fn parse_optional<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    parse_value(deserializer).map(Some)
}

/// Parses one value or a list of values.
pub(crate) fn parse_list<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Array(values) => values.into_iter().map(parse_scalar).collect(),
        value => Ok(vec![parse_scalar(value)?]),
    }
}

/// Parses one assignment, a list of them, or a map from names to a value or a list of values.
pub(crate) fn parse_assignments<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Assignment>, D::Error> {
    let entries = match Value::deserialize(deserializer)? {
        Value::Object(entries) => entries,
        value => return parse_list(value).map_err(D::Error::custom),
    };
    let mut assignments = Vec::new();
    for (name, values) in entries {
        let values: Vec<String> = parse_list(values).map_err(D::Error::custom)?;
        assignments.extend(values.into_iter().map(|value| Assignment { name: Some(name.clone()), value }));
    }
    Ok(assignments)
}

pub(crate) fn parse_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Normalization, D::Error> {
    Ok(parse_list::<_, Normalization>(deserializer)?.into_iter().collect())
}

/// Parses an integer of at least `MIN`.
pub(crate) fn parse_count<'de, D: Deserializer<'de>, const MIN: usize>(
    deserializer: D,
) -> Result<Option<usize>, D::Error> {
    let text: String = parse_value(deserializer)?;
    let count = text.parse().ok().filter(|&count| count >= MIN);
    count
        .map(Some)
        .ok_or_else(|| D::Error::custom(format!("must be an integer of at least {MIN}, got {text}")))
}

/// Returns the value that `choices` has for `name`.
///
/// # Errors
///
/// If there is none, with a message that lists the choices.
pub fn find_choice<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        format!("must be one of {}, got {name:?}", names.join(", "))
    })
}
