//! Checks the values of a partition column that the files store too.

use bagdiff::{Error, Result};

use crate::time::{Timespec, parse_time, parse_timestamp};
use crate::{Column, LogicalType, PaddedBytes, Value};

/// Compares the stored values of one column of one file with its partition value.
pub(super) struct StoredValueCheck<'a> {
    file_name: &'a str,
    column: &'a Column,
    /// The partition value in the directory name. `None` is null.
    text: Option<&'a str>,
    /// `text` in the type of the column, if it is a valid value of that type.
    typed_value: Option<Value<'a>>,
    /// The text of the last stored value that matched, and a buffer for the next.
    matched_text: Option<Vec<u8>>,
    buffer: Vec<u8>,
}

impl<'a> StoredValueCheck<'a> {
    pub fn new(file_name: &'a str, column: &'a Column, text: Option<&'a str>) -> Self {
        let typed_value = text.and_then(|text| parse_value(text, column.data_type));
        Self { file_name, column, text, typed_value, matched_text: None, buffer: Vec::new() }
    }

    /// Returns the partition value if `stored` is null, and `None` if `stored` equals it. Fails otherwise.
    #[inline]
    pub fn find_replacement(&mut self, stored: &Value<'_>) -> Result<Option<Value<'a>>> {
        if self.typed_value.is_some_and(|value| value.is_identical_to(stored)) {
            return Ok(None);
        } else if matches!(stored, Value::Null) {
            return match (self.text, self.typed_value) {
                // DuckDB writes null as `column=NULL`.
                (None | Some("NULL"), _) => Ok(None),
                (_, Some(value)) => Ok(Some(value)),
                (Some(text), None) => {
                    let (name, type_name) = (&self.column.name, self.column.format_type());
                    let message =
                        format!("column {name:?} has type {type_name}, but its partition value is {text:?}");
                    Err(Error::input(self.file_name, message))
                }
            };
        }
        self.buffer.clear();
        stored.write_text(&mut self.buffer);
        if self.matched_text.as_ref() != Some(&self.buffer) {
            self.check_text(&String::from_utf8_lossy(&self.buffer))?;
            self.matched_text = Some(self.buffer.clone());
        }
        Ok(None)
    }

    /// Fails unless `stored` is the partition value. Writers format it differently, as in `month=01` for 1.
    fn check_text(&self, stored: &str) -> Result<()> {
        let is_same_value = |text: &str| {
            text == stored
                || text == "NULL" && stored.is_empty()
                || self.typed_value.is_some_and(|value| value.to_str().as_deref() == Some(stored))
                || split_decimal(text).is_some_and(|decimal| split_decimal(stored) == Some(decimal))
                || parse_timespec(text).is_some_and(|time| parse_timespec(stored) == Some(time))
                || parse_bool(text).is_some_and(|flag| parse_bool(stored) == Some(flag))
        };
        // Hive and Spark write the empty string to the null partition too.
        if self.text.map_or(stored.is_empty(), is_same_value) {
            return Ok(());
        }
        let (name, expected) =
            (&self.column.name, self.text.map_or("null".into(), |text| format!("{text:?}")));
        let message =
            format!("column {name:?} has the value {stored:?}, but its partition value is {expected}");
        Err(Error::input(self.file_name, message)
            .with_hint("move the row to its partition, or rename the directory"))
    }
}

fn parse_value(text: &str, data_type: LogicalType) -> Option<Value<'_>> {
    match data_type {
        LogicalType::Null | LogicalType::Text | LogicalType::Mixed => Some(Value::text(text)),
        LogicalType::Bytes => Some(Value::Bytes(PaddedBytes::new(text.as_bytes()))),
        LogicalType::Bool => parse_bool(text).map(Value::Bool),
        LogicalType::Number => {
            let (is_negative, integer, fraction) = split_decimal(text)?;
            let units: i64 =
                format!("{}0{integer}{fraction}", if is_negative { "-" } else { "" }).parse().ok()?;
            Some(Value::Decimal(units, fraction.len().try_into().ok()?))
        }
        LogicalType::Float16 | LogicalType::Float32 => text.parse().ok().map(Value::Float32),
        LogicalType::Float64 => text.parse().ok().map(Value::Float64),
        LogicalType::Temporal => parse_timestamp(text.as_bytes()),
        LogicalType::Time => parse_time(text.as_bytes()),
        LogicalType::Duration | LogicalType::Interval | LogicalType::Uuid | LogicalType::Nested => None,
    }
}

fn parse_bool(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

fn parse_timespec(text: &str) -> Option<Timespec> {
    match parse_timestamp(text.as_bytes())? {
        Value::Date(time) | Value::DateTime(time) | Value::Instant(time) => Some(time),
        _ => None,
    }
}

/// Splits a plain decimal into its sign and its integer and fraction digits, without insignificant zeros.
fn split_decimal(text: &str) -> Option<(bool, &str, &str)> {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (integer, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
    let is_decimal =
        !integer.is_empty() && integer.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    is_decimal
        .then(|| (text.starts_with('-'), integer.trim_start_matches('0'), fraction.trim_end_matches('0')))
}
