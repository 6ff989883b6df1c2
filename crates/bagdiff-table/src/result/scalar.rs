//! Interprets a value as a number or a time, whether it is typed or text.

use bagdiff_read::time::{Timespec, parse_time, parse_timestamp};
use bagdiff_read::{Column, Value};

pub(super) const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A finite number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Number {
    pub value: f64,
    /// The exact value, if it is written or typed as an integer.
    pub integer: Option<i64>,
    pub is_float32: bool,
}

impl Number {
    /// Bounds the error that binary floating point adds to a few operations on the number.
    pub fn get_error_bound(self) -> f64 {
        self.value.abs() * if self.is_float32 { f32::EPSILON.into() } else { 2.0 * f64::EPSILON }
    }

    /// Returns `self - other` and a bound on its error.
    pub fn subtract(self, other: Self) -> (f64, f64) {
        match (self.integer, other.integer) {
            (Some(this), Some(other)) => ((i128::from(this) - i128::from(other)) as f64, 0.0),
            _ => (self.value - other.value, self.get_error_bound() + other.get_error_bound()),
        }
    }

    /// Returns whether the number has at most `digits` decimal places, which may be negative.
    pub fn has_decimals(self, digits: i32) -> bool {
        let factor = 10f64.powi(digits);
        let rounded = (self.value * factor).round() / factor;
        if self.is_float32 {
            rounded as f32 == self.value as f32
        } else {
            (rounded - self.value).abs() <= if digits < 0 { self.get_error_bound() } else { 0.0 }
        }
    }
}

/// What a value means for arithmetic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Number(Number),
    /// A date, a time or a duration.
    Time(Timespec),
    Other,
}

impl Scalar {
    /// Interprets a `value` of `column`.
    #[inline]
    pub fn parse(value: &Value<'_>, column: &Column) -> Self {
        let from_float = |value: f64, integer, is_float32| {
            if value.is_finite() { Self::Number(Number { value, integer, is_float32 }) } else { Self::Other }
        };
        match *value {
            Value::Null => Self::Null,
            Value::Decimal(units, scale) => {
                from_float(units as f64 / 10f64.powi(scale.into()), (scale == 0).then_some(units), false)
            }
            Value::Float32(value) => from_float(value.into(), None, true),
            Value::Float64(value) => from_float(value, None, false),
            Value::Date(time)
            | Value::DateTime(time)
            | Value::Instant(time)
            | Value::Time(time)
            | Value::Duration(time) => Self::Time(time),
            Value::Text(text) | Value::Number(text) => match text.bytes() {
                [] if !column.distinguishes_null => Self::Null,
                bytes @ [b'0'..=b'9' | b'-' | b'+' | b'.', ..] => {
                    let text = str::from_utf8(bytes).unwrap_or_default();
                    if let Ok(integer) = text.parse::<i64>() {
                        from_float(integer as f64, Some(integer), false)
                    } else if let Ok(value) = text.parse() {
                        // A longer integer is an identifier, which a float cannot represent.
                        if text.contains(['.', 'e', 'E']) {
                            from_float(value, None, false)
                        } else {
                            Self::Other
                        }
                    } else {
                        let time = parse_timestamp(bytes).or_else(|| parse_time(bytes));
                        time.map_or(Self::Other, |time| Self::parse(&time, column))
                    }
                }
                _ => Self::Other,
            },
            _ => Self::Other,
        }
    }
}

pub(super) fn to_nanos(time: Timespec) -> i128 {
    i128::from(time.seconds) * NANOS_PER_SECOND + i128::from(time.nanos)
}

/// Iterates over `value` rounded to 1, 2, … 17 significant digits.
pub(super) fn iter_roundings(value: f64) -> impl Iterator<Item = f64> {
    (0..17).filter_map(move |precision| format!("{value:.precision$e}").parse().ok())
}

/// Returns the number with the fewest digits that is within `error` of `value`.
pub(super) fn shorten_number(value: f64, error: f64) -> f64 {
    iter_roundings(value).find(|rounded| (rounded - value).abs() <= error).unwrap_or(value)
}

/// Returns the text of `value`, which is written to `buffer` unless the value is text.
#[inline]
pub(super) fn get_text<'a>(value: &Value<'a>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    if let Value::Text(text) = value {
        return text.bytes();
    }
    buffer.clear();
    value.write_text(buffer);
    buffer
}
