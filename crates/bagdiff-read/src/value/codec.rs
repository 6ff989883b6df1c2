//! A binary serialization of values, valid within one process.
//!
//! Null is the byte 0. Any other value is a tag, a 32-bit word and a payload, whose length is the word for
//! the variable-length types and is fixed for the others.

use super::{NestedValues, PaddedBytes, Value};
use crate::time::{Interval, Timespec};

const TEXT: u8 = 1;
const BYTES: u8 = 2;
const NUMBER: u8 = 3;
const JSON: u8 = 4;
pub(super) const LIST: u8 = 5;
pub(super) const MAP: u8 = 6;
const UUID: u8 = 7;
const INTERVAL: u8 = 8;
// Tags from here on have an 8-byte payload.
const BOOL: u8 = 9;
const DECIMAL: u8 = 10;
const FLOAT32: u8 = 11;
const FLOAT64: u8 = 12;
const DATE: u8 = 13;
const DATETIME: u8 = 14;
const INSTANT: u8 = 15;
const TIME: u8 = 16;
const DURATION: u8 = 17;

/// The length of a tag and a word.
pub(super) const HEADER_LEN: usize = 5;

#[inline(always)]
pub(super) fn make_header(tag: u8, word: u32) -> [u8; HEADER_LEN] {
    let [a, b, c, d] = word.to_le_bytes();
    [tag, a, b, c, d]
}

impl<'a> Value<'a> {
    /// Appends the serialized value.
    #[inline(always)]
    pub(crate) fn serialize(&self, out: &mut Vec<u8>) {
        let mut write_variable = |tag, payload: PaddedBytes<'_>| {
            out.extend_from_slice(&make_header(tag, payload.len() as u32));
            payload.append_to(out);
        };
        let (tag, word, payload) = match *self {
            Self::Null => return out.push(0),
            Self::Text(text) => return write_variable(TEXT, text),
            Self::Bytes(bytes) => return write_variable(BYTES, bytes),
            Self::Number(text) => return write_variable(NUMBER, text),
            Self::Json(text) => return write_variable(JSON, text),
            Self::List(values) => return write_variable(LIST, values.0),
            Self::Map(values) => return write_variable(MAP, values.0),
            Self::Uuid(bytes) => return write_variable(UUID, PaddedBytes::new(&bytes)),
            Self::Interval(Interval { months, days, time }) => {
                let words =
                    [months, days, time.nanos as i32, time.seconds as i32, (time.seconds >> 32) as i32];
                return write_variable(
                    INTERVAL,
                    PaddedBytes::new(words.map(i32::to_le_bytes).as_flattened()),
                );
            }
            Self::Bool(value) => (BOOL, value.into(), 0),
            Self::Decimal(units, scale) => (DECIMAL, scale.into(), units),
            Self::Float32(value) => (FLOAT32, value.to_bits(), 0),
            Self::Float64(value) => (FLOAT64, 0, value.to_bits() as i64),
            Self::Date(time) => (DATE, time.nanos, time.seconds),
            Self::DateTime(time) => (DATETIME, time.nanos, time.seconds),
            Self::Instant(time) => (INSTANT, time.nanos, time.seconds),
            Self::Time(time) => (TIME, time.nanos, time.seconds),
            Self::Duration(time) => (DURATION, time.nanos, time.seconds),
        };
        out.extend_from_slice(&make_header(tag, word));
        out.extend_from_slice(&payload.to_le_bytes());
    }

    /// Reads a serialized value from the start of `bytes`, and advances `bytes` past it.
    #[inline(always)]
    pub(crate) fn deserialize(bytes: &mut &'a [u8]) -> Self {
        let Some((&[tag @ 1..=u8::MAX, a, b, c, d], rest)) = bytes.split_first_chunk() else {
            *bytes = bytes.get(1..).unwrap_or_default();
            return Self::Null;
        };
        let word = u32::from_le_bytes([a, b, c, d]);
        let payload = PaddedBytes::from_range(rest, 0, if tag < BOOL { word as usize } else { 8 });
        *bytes = &rest[payload.len()..];
        let read_i32 =
            |offset: usize| rest[offset..].first_chunk().map_or(0, |&bytes| i32::from_le_bytes(bytes));
        let read_i64 =
            |offset: usize| rest[offset..].first_chunk().map_or(0, |&bytes| i64::from_le_bytes(bytes));
        let read_time = || Timespec { seconds: read_i64(0), nanos: word };
        match tag {
            TEXT => Self::Text(payload),
            BYTES => Self::Bytes(payload),
            NUMBER => Self::Number(payload),
            JSON => Self::Json(payload),
            LIST => Self::List(NestedValues(payload)),
            MAP => Self::Map(NestedValues(payload)),
            UUID => Self::Uuid(rest.first_chunk().copied().unwrap_or_default()),
            INTERVAL => Self::Interval(Interval {
                months: read_i32(0),
                days: read_i32(4),
                time: Timespec { nanos: read_i32(8) as u32, seconds: read_i64(12) },
            }),
            BOOL => Self::Bool(word == 1),
            DECIMAL => Self::Decimal(read_i64(0), a),
            FLOAT32 => Self::Float32(f32::from_bits(word)),
            FLOAT64 => Self::Float64(f64::from_bits(read_i64(0) as u64)),
            DATE => Self::Date(read_time()),
            DATETIME => Self::DateTime(read_time()),
            INSTANT => Self::Instant(read_time()),
            TIME => Self::Time(read_time()),
            _ => Self::Duration(read_time()),
        }
    }
}
