//! The value of a cell.

mod codec;
mod format;
mod hex;
mod json;
mod nested;
mod padded_bytes;
mod row;

pub(crate) use format::write_decimal;
pub use hex::{parse_bytea, parse_uuid};
pub use nested::{NestedBuilder, NestedValues};
pub use padded_bytes::PaddedBytes;
pub use row::{Row, RowCodec};

use crate::time::{Interval, Timespec};

/// The value of a cell, or of an element of a nested value.
#[derive(Clone, Copy, Debug, Default)]
pub enum Value<'a> {
    /// No value.
    #[default]
    Null,
    /// UTF-8 text. Text from Arrow arrays is not validated.
    Text(PaddedBytes<'a>),
    /// Binary data.
    Bytes(PaddedBytes<'a>),
    /// A number of arbitrary precision, in JSON syntax.
    Number(PaddedBytes<'a>),
    /// JSON text: an array or an object or, in a column of JSON documents, any value.
    Json(PaddedBytes<'a>),
    /// A list of typed values, from a [`NestedBuilder`].
    List(NestedValues<'a>),
    /// A map or a struct: alternating typed keys and values, from a [`NestedBuilder`].
    Map(NestedValues<'a>),
    /// A boolean.
    Bool(bool),
    /// `Decimal(units, scale)` is `units` × 10^−`scale`. An integer has scale 0.
    Decimal(i64, u8),
    /// A single-precision float.
    Float32(f32),
    /// A double-precision float.
    Float64(f64),
    /// A date, as the duration from 1970-01-01 to its start.
    Date(Timespec),
    /// A date and time without a zone, as the duration since 1970-01-01.
    DateTime(Timespec),
    /// An instant, as the duration since 1970-01-01 UTC.
    Instant(Timespec),
    /// A time of day. In untyped inputs it also represents a duration.
    Time(Timespec),
    /// A duration.
    Duration(Timespec),
    /// A calendar interval.
    Interval(Interval),
    /// A UUID, in big-endian byte order.
    Uuid([u8; 16]),
}

// Batches of values are sized to fit in the L1 cache.
const _: () = assert!(size_of::<Value<'_>>() <= 32);

impl<'a> Value<'a> {
    /// Creates a text value.
    #[inline]
    pub fn text(text: &'a str) -> Self {
        Self::Text(PaddedBytes::new(text.as_bytes()))
    }

    /// Returns whether the value is null, or text of only spaces and tabs.
    #[inline]
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.is_blank(),
            _ => false,
        }
    }

    /// A fast test for identical representations of the common types. Values that fail it may still be equal.
    #[inline]
    pub fn is_identical_to(&self, other: &Value<'_>) -> bool {
        match (self, other) {
            (Self::Text(left), Value::Text(right)) | (Self::Number(left), Value::Number(right)) => {
                left.bytes() == right.bytes()
            }
            (Self::Decimal(units, scale), Value::Decimal(other_units, other_scale)) => {
                (units, scale) == (other_units, other_scale)
            }
            (Self::Float64(left), Value::Float64(right)) => left.to_bits() == right.to_bits(),
            (Self::Date(left), Value::Date(right)) => left == right,
            _ => false,
        }
    }
}
