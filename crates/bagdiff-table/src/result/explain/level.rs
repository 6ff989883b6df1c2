//! The values by which rows are assigned to segments.

use std::borrow::Cow;
use std::sync::Arc;

use bagdiff_read::Value;
use bagdiff_read::time::{SECONDS_PER_DAY, Timespec, parse_digits, parse_timestamp};

use super::{Condition, ValueSet};
use crate::result::scalar::get_text;

/// Longer text is not a category.
const MAX_TEXT_BYTES: usize = 100;

/// A value as a level of a categorical variable. Only levels of one variant have a meaningful order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Level<'a> {
    Null,
    Integer(i64),
    /// The day of a date or a timestamp, counted from 1970-01-01.
    Day(i64),
    Text(Cow<'a, [u8]>),
    /// A value that no segment names.
    Other,
}

/// One level for each column.
pub(super) type LevelRow = [Level<'static>];

impl<'a> Level<'a> {
    /// Converts `value`, whose text may be written to `buffer`.
    #[inline]
    pub fn new(value: &Value<'a>, buffer: &'a mut Vec<u8>) -> Self {
        match *value {
            Value::Null => Self::Null,
            Value::Decimal(integer, 0) => Self::Integer(integer),
            Value::Date(time) | Value::DateTime(time) | Value::Instant(time) => {
                Self::Day(time.seconds.div_euclid(SECONDS_PER_DAY))
            }
            Value::Bytes(_) | Value::Json(_) | Value::List(_) | Value::Map(_) => Self::Other,
            _ => Self::parse(get_text(value, buffer)),
        }
    }

    #[inline]
    fn parse(text: &'a [u8]) -> Self {
        let parsed = match text {
            [_, _, _, _, b'-', _, _, b'-', _, _]
            | [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', ..] => {
                match parse_timestamp(&text[..10]) {
                    Some(Value::Date(time)) => Some(Self::Day(time.seconds.div_euclid(SECONDS_PER_DAY))),
                    _ => None,
                }
            }
            [b'0'] | [b'1'..=b'9', ..] => parse_digits(text).map(Self::Integer),
            [b'-', b'1'..=b'9', ..] => parse_digits(&text[1..]).map(|integer| Self::Integer(-integer)),
            _ => None,
        };
        parsed.unwrap_or(if text.len() > MAX_TEXT_BYTES { Self::Other } else { Self::Text(text.into()) })
    }

    pub fn into_owned(self) -> Level<'static> {
        match self {
            Self::Null => Level::Null,
            Self::Integer(integer) => Level::Integer(integer),
            Self::Day(day) => Level::Day(day),
            Self::Text(text) => Level::Text(text.into_owned().into()),
            Self::Other => Level::Other,
        }
    }

    fn format(&self) -> String {
        match self {
            Self::Null | Self::Other => String::new(),
            Self::Integer(integer) => integer.to_string(),
            Self::Day(day) => {
                let date = Value::Date(Timespec { seconds: day.saturating_mul(SECONDS_PER_DAY), nanos: 0 });
                date.to_str().unwrap_or_default().into_owned()
            }
            Self::Text(text) => String::from_utf8_lossy(text).into_owned(),
        }
    }
}

/// Returns the levels of `values`, and their size in bytes.
pub(super) fn convert_row(values: &[Value<'_>]) -> (Arc<LevelRow>, usize) {
    let mut buffer = Vec::new();
    let row: Arc<LevelRow> = values.iter().map(|value| Level::new(value, &mut buffer).into_owned()).collect();
    let text_bytes: usize =
        row.iter().map(|level| if let Level::Text(text) = level { text.len() } else { 0 }).sum();
    let byte_size = size_of_val(&*row) + text_bytes;
    (row, byte_size)
}

/// The condition that the level of a column is between two inclusive bounds, which may be equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LevelRange {
    pub column: usize,
    pub min: Level<'static>,
    pub max: Level<'static>,
}

impl LevelRange {
    #[inline]
    pub fn contains(&self, level: &Level<'_>) -> bool {
        match (&self.min, level, &self.max) {
            (Level::Text(min), Level::Text(text), Level::Text(max)) => **min <= **text && **text <= **max,
            (Level::Integer(min), Level::Integer(value), Level::Integer(max))
            | (Level::Day(min), Level::Day(value), Level::Day(max)) => min <= value && value <= max,
            (Level::Null, Level::Null, _) => true,
            _ => false,
        }
    }

    pub fn is_single(&self) -> bool {
        self.min == self.max
    }

    pub fn to_condition(&self) -> Condition {
        let values = match &self.min {
            Level::Null => ValueSet::Null,
            level if self.is_single() => ValueSet::Single(level.format()),
            _ => ValueSet::Range(self.min.format(), self.max.format()),
        };
        Condition { column: self.column, values }
    }
}
