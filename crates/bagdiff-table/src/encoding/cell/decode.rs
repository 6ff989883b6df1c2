//! Reads encoded records back: their cells, and the numbers and times in those.

use bagdiff_read::Value;
use bagdiff_read::time::{Timespec, parse_time, parse_timestamp};

use super::float;
use super::layout::Tag;
use crate::encoding::normalize::{Decimal, decimal};

const LONG_TEXT: u8 = Tag::LongText as u8;
const BYTES: u8 = Tag::Bytes as u8;
const SMALL_DECIMAL: u8 = Tag::SmallDecimal as u8;
const BIG_DECIMAL: u8 = Tag::BigDecimal as u8;
const FLOAT: u8 = Tag::Float as u8;
const DATE_TIME: u8 = Tag::DateTime as u8;
const INSTANT: u8 = Tag::Instant as u8;
const TIME: u8 = Tag::Time as u8;
const DURATION: u8 = Tag::Duration as u8;
const INTERVAL: u8 = Tag::Interval as u8;
const UUID: u8 = Tag::Uuid as u8;
const LIST: u8 = Tag::List as u8;
const MAP: u8 = Tag::Map as u8;
const END: u8 = Tag::End as u8;
/// The length of a tag and the length that follows it.
const LONG_HEADER_BYTES: usize = 1 + size_of::<u64>();

/// A finite number or a time.
#[derive(Clone, Debug)]
pub(crate) enum Quantity {
    /// With `is_integer`, it is whole and, if it is text, has no decimal point or exponent.
    Decimal {
        value: Decimal,
        is_integer: bool,
    },
    Float(f64),
    /// Only times with the same `tag` are comparable: a time without a zone is not an instant.
    Time {
        tag: u8,
        time: Timespec,
    },
}

impl Quantity {
    /// Returns the decimal number that a finite float denotes.
    pub fn convert_float(value: f64) -> Decimal {
        float::to_decimal(value).expect("a finite float formats as a number")
    }
}

/// Which kinds of text to parse.
#[derive(Clone, Copy)]
pub(crate) struct TextKinds {
    pub numbers: bool,
    pub times: bool,
}

/// How a record is divided into cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RecordLayout {
    Tagged,
    /// Each cell is text, without a tag.
    Delimited(u8),
}

impl RecordLayout {
    /// Returns the first cell of `record`, and the others unless there are none.
    #[inline(always)]
    pub fn split_first(self, record: &[u8]) -> (&[u8], Option<&[u8]>) {
        match self {
            Self::Tagged => {
                let (cell, rest) = record.split_at(get_cell_len(record));
                (cell, (!rest.is_empty()).then_some(rest))
            }
            Self::Delimited(delimiter) => match find_byte(record, delimiter) {
                Some(end) => (&record[..end], Some(&record[end + 1..])),
                None => (record, None),
            },
        }
    }

    #[inline(always)]
    pub fn iter_cells(self, record: &[u8]) -> impl Iterator<Item = &[u8]> {
        let mut rest = (self != Self::Tagged || !record.is_empty()).then_some(record);
        std::iter::from_fn(move || {
            let cell;
            (cell, rest) = self.split_first(rest?);
            Some(cell)
        })
    }

    /// Returns the index and the start of the cell that contains or, if it is delimited, ends at `offset`.
    #[inline(always)]
    pub fn locate_cell(self, record: &[u8], offset: usize) -> (usize, usize) {
        match self {
            Self::Tagged => {
                let (mut index, mut start) = (0, 0);
                while let end = start + get_cell_len(&record[start..])
                    && end <= offset
                {
                    (index, start) = (index + 1, end);
                }
                (index, start)
            }
            Self::Delimited(delimiter) => {
                let start =
                    record[..offset].iter().rposition(|&byte| byte == delimiter).map_or(0, |end| end + 1);
                let (words, tail) = record[..start].as_chunks();
                let count_in_word = |&word| (mark_bytes(word, delimiter) >> 7).wrapping_mul(ONES) >> 56;
                let count = words.iter().map(count_in_word).sum::<u64>() as usize;
                (count + tail.iter().filter(|&&byte| byte == delimiter).count(), start)
            }
        }
    }

    /// If `cell` is a list or a map, returns whether it is a map, and its elements or its keys and values as a
    /// tagged record.
    #[inline(always)]
    pub fn open_nested(self, cell: &[u8]) -> Option<(bool, &[u8])> {
        match (self, cell) {
            (Self::Tagged, [tag @ (LIST | MAP), children @ .., _]) => Some((*tag == MAP, children)),
            _ => None,
        }
    }

    #[inline(always)]
    fn get_text(self, cell: &[u8]) -> Option<&[u8]> {
        match (self, cell) {
            (Self::Delimited(_), text) | (Self::Tagged, [..LONG_TEXT, text @ ..]) => Some(text),
            (Self::Tagged, [LONG_TEXT, ..]) => Some(&cell[LONG_HEADER_BYTES..]),
            _ => None,
        }
    }

    /// Returns whether `cell` is null or the empty string.
    pub fn is_empty(self, cell: &[u8]) -> bool {
        self.get_text(cell).map_or(cell == [Tag::Null as u8], <[u8]>::is_empty)
    }

    /// A fast test that is true of every cell that has a [`Quantity`].
    #[inline(always)]
    pub fn may_be_quantity(self, cell: &[u8]) -> bool {
        match self.get_text(cell) {
            Some(text) => matches!(text, [b'0'..=b'9' | b'-' | b'.', ..] | [b'P', b'T', ..]),
            None => {
                matches!(cell[0], SMALL_DECIMAL | BIG_DECIMAL | FLOAT | DATE_TIME | INSTANT | TIME | DURATION)
            }
        }
    }

    /// The fast path of [`decode_quantity`](Self::decode_quantity), for the common numbers that are not integers.
    /// Returns a number and the power of ten to divide it by. Unless it is a float, it may be rounded.
    #[inline(always)]
    pub fn decode_fraction(self, cell: &[u8]) -> Option<(f64, usize)> {
        match (self, cell) {
            (Self::Tagged, [FLOAT, bits @ ..]) => Some((f64::from_le_bytes(*bits.first_chunk()?), 0)),
            _ => parse_fraction(self.get_text(cell)?),
        }
    }

    /// Returns the quantity in `cell`. Text is parsed as a number or in ISO 8601 format, if `kinds` has that kind.
    #[inline(always)]
    pub fn decode_quantity(self, cell: &[u8], kinds: TextKinds) -> Option<Quantity> {
        if let Some(text) = self.get_text(cell) {
            return match kinds
                .numbers
                .then(
                    #[inline(always)]
                    || parse_number(text),
                )
                .flatten()
            {
                None if kinds.times => parse_iso_time(text),
                number => number,
            };
        }
        let read_word = |offset: usize| Some(u64::from_le_bytes(*cell[offset..].first_chunk()?));
        match cell[0] {
            FLOAT => {
                Some(f64::from_bits(read_word(1)?)).filter(|value| value.is_finite()).map(Quantity::Float)
            }
            SMALL_DECIMAL => Some(Quantity::Decimal {
                value: Decimal::Small(read_word(2)? as i64, cell[1]),
                is_integer: cell[1] == 0,
            }),
            BIG_DECIMAL => Decimal::parse(&cell[LONG_HEADER_BYTES..]).map(|value| Quantity::Decimal {
                is_integer: matches!(value, Decimal::Big { exponent: 0.., .. }),
                value,
            }),
            tag @ (DATE_TIME | INSTANT | TIME | DURATION) => Some(Quantity::Time {
                tag,
                time: Timespec { seconds: read_word(5)? as i64, nanos: read_word(1)? as u32 },
            }),
            _ => None,
        }
    }
}

#[inline(always)]
fn parse_number(text: &[u8]) -> Option<Quantity> {
    let value = Decimal::parse(text)?;
    let has_fraction = matches!(value, Decimal::Small(_, 1..));
    let is_integer = !has_fraction && decimal::is_integer(text);
    (has_fraction || is_integer || !decimal::is_identifier(text))
        .then_some(Quantity::Decimal { value, is_integer })
}

/// Parses at most 19 digits around a decimal point, as units and a scale.
#[inline(always)]
fn parse_fraction(text: &[u8]) -> Option<(f64, usize)> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1.0, text), |digits| (-1.0, digits));
    if digits.len() > 20 || matches!(digits, [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let (mut units, mut rest) = (0u64, digits);
    let append_digit = |units: u64, digit: u8| units.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
    while let [digit @ b'0'..=b'9', others @ ..] = rest {
        (units, rest) = (append_digit(units, *digit), others);
    }
    let fraction = rest.strip_prefix(b".").filter(|fraction| !fraction.is_empty())?;
    let (words, tail) = fraction.as_chunks();
    for &word in words {
        let ones = u64::from_le_bytes(word) ^ (ONES * u64::from(b'0'));
        ((ones.wrapping_add(ONES * (0x80 - 10)) | ones) & ONES << 7 == 0).then_some(())?;
        let twos = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        units = units * 100_000_000 + (fours.wrapping_mul(10_000 << 32 | 1) >> 32);
    }
    for &digit in tail {
        units = digit.is_ascii_digit().then(|| append_digit(units, digit))?;
    }
    Some((sign * units as f64, fraction.len()))
}

fn parse_iso_time(text: &[u8]) -> Option<Quantity> {
    let (tag, time) = match parse_timestamp(text).or_else(|| parse_time(text))? {
        Value::Date(time) | Value::DateTime(time) => (DATE_TIME, time),
        Value::Instant(time) => (INSTANT, time),
        Value::Time(time) => (TIME, time),
        _ => return None,
    };
    Some(Quantity::Time { tag, time })
}

/// Returns the length of the tagged cell at the start of `bytes`.
#[inline(always)]
fn get_cell_len(bytes: &[u8]) -> usize {
    match bytes[0] {
        text_len @ ..LONG_TEXT => 1 + usize::from(text_len),
        FLOAT => 9,
        SMALL_DECIMAL => 10,
        DATE_TIME | INSTANT | TIME | DURATION => 13,
        UUID => 17,
        INTERVAL => 21,
        LONG_TEXT | BYTES | BIG_DECIMAL => {
            LONG_HEADER_BYTES + u64::from_le_bytes(bytes[1..].as_chunks().0[0]) as usize
        }
        LIST | MAP => get_nested_len(bytes),
        _ => 1,
    }
}

fn get_nested_len(bytes: &[u8]) -> usize {
    let mut len = 1;
    while bytes[len] != END {
        len += get_cell_len(&bytes[len..]);
    }
    len + 1
}

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Sets the high bit of each byte of `word` that equals `byte`, and clears all other bits.
#[inline(always)]
fn mark_bytes(word: [u8; 8], byte: u8) -> u64 {
    let (difference, low_bits) = (u64::from_le_bytes(word) ^ (ONES * u64::from(byte)), ONES * 0x7f);
    !(((difference & low_bits) + low_bits) | difference | low_bits)
}

/// Fields are too short for a call of `memchr` to be faster.
#[inline(always)]
fn find_byte(bytes: &[u8], byte: u8) -> Option<usize> {
    let (words, tail) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        if let marks @ 1.. = mark_bytes(word, byte) {
            return Some(8 * index + marks.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|&candidate| candidate == byte).map(|offset| 8 * words.len() + offset)
}
