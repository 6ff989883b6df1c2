//! Maps MySQL's types to columns, and decodes rows of its binary protocol.

use bagdiff_read::time::{SECONDS_PER_DAY, Timespec, make_date};
use bagdiff_read::{LogicalType, PaddedBytes, SourceType, Value};
use bumpalo::Bump;

use crate::driver::{ByteCursor, RowDecoder, SourceColumn, TypeClass, choose_resolution, make_decimal_type};

const BINARY_CHARSET: u16 = 63;
const UNSIGNED_FLAG: u16 = 1 << 5;
const ENUM_OR_SET_FLAGS: u16 = 1 << 8 | 1 << 11;
/// The lengths of text fields are in bytes of utf8mb4.
const BYTES_PER_CHARACTER: usize = 4;
/// A float with at least this many decimals is not rounded.
const UNLIMITED_DECIMALS: i32 = 31;

/// The wire format of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Codec {
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Float32,
    Float64,
    Decimal,
    Date,
    DateTime,
    /// The session's time zone is UTC.
    Timestamp,
    Time,
    Bits {
        bit_count: usize,
    },
    Json,
    Uuid,
    Text,
    Bytes,
}

/// A column of a result.
pub(super) struct Field {
    pub column: SourceColumn,
    codec: Codec,
}

/// Reads a length-encoded integer.
#[inline(always)]
pub(super) fn read_length(cursor: &mut ByteCursor<'_>) -> Option<usize> {
    match cursor.read_u8()? {
        len @ ..=0xfa => Some(len.into()),
        0xfc => cursor.read_array().map(|bytes| u16::from_le_bytes(bytes).into()),
        0xfd => cursor.read_array().map(|[a, b, c]| u32::from_le_bytes([a, b, c, 0]) as usize),
        0xfe => u64::from_le_bytes(cursor.read_array()?).try_into().ok(),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn read_string<'a>(cursor: &mut ByteCursor<'a>) -> Option<ByteCursor<'a>> {
    read_length(cursor).and_then(|len| cursor.take(len))
}

impl Field {
    /// Parses a column definition.
    pub fn parse(packet: &[u8], has_extended_metadata: bool) -> Option<Self> {
        use LogicalType::*;
        let mut cursor = ByteCursor::new(packet);
        // The catalog, the schema, the table and its original name, and the column and its original name.
        let names: Vec<_> = (0..6).map(|_| read_string(&mut cursor)).collect::<Option<_>>()?;
        let mut extended_type = &b""[..];
        if has_extended_metadata
            && let mut entries = read_string(&mut cursor)?
            && entries.read_u8().is_some()
        {
            extended_type = read_string(&mut entries)?.bytes();
        }
        let [_, charset @ ..] = cursor.read_array::<3>()?;
        let len = u32::from_le_bytes(cursor.read_array()?) as usize;
        let [type_code, flags @ .., decimals] = cursor.read_array::<4>()?;
        let (flags, decimals) = (u16::from_le_bytes(flags), i32::from(decimals));
        let (is_signed, fraction_digits) = (flags & UNSIGNED_FLAG == 0, decimals.min(6));
        let unit = choose_resolution(fraction_digits);

        let make_integer = |bits, signed_codec, unsigned_codec| {
            let codec = if is_signed { signed_codec } else { unsigned_codec };
            (codec, Number, Some(SourceType::Integer { bits, is_signed }), Some(0))
        };
        let float_scale = (decimals < UNLIMITED_DECIMALS).then_some(decimals);
        let named = |name: String| Some(SourceType::Named(name));
        let (mut class, mut max_length) = (TypeClass::Plain, None);
        let (codec, data_type, source_type, scale) = match (type_code, extended_type) {
            (1, _) => {
                class = TypeClass::TinyInteger;
                make_integer(8, Codec::Int8, Codec::UInt8)
            }
            // SMALLINT and YEAR.
            (2 | 13, _) => make_integer(16, Codec::Int16, Codec::UInt16),
            // INT and MEDIUMINT.
            (3 | 9, _) => make_integer(32, Codec::Int32, Codec::UInt32),
            (8, _) => make_integer(64, Codec::Int64, Codec::UInt64),
            (4, _) => (Codec::Float32, Float32, None, float_scale),
            (5, _) => (Codec::Float64, Float64, None, float_scale),
            (0 | 246, _) => {
                // The length includes the sign and the decimal point.
                let precision = len as i32 - i32::from(is_signed) - i32::from(decimals > 0);
                (Codec::Decimal, Number, Some(make_decimal_type(Some((precision, decimals)))), Some(decimals))
            }
            (6, _) => (Codec::Bytes, Null, None, None),
            (10 | 14, _) => (Codec::Date, Temporal, Some(SourceType::Date), None),
            (7 | 12, _) => {
                let (codec, zone) = if type_code == 7 {
                    (Codec::Timestamp, Some("UTC".into()))
                } else {
                    (Codec::DateTime, None)
                };
                (codec, Temporal, Some(SourceType::Timestamp { unit, zone }), Some(fraction_digits))
            }
            (11, _) => (Codec::Time, Time, Some(SourceType::Time(unit)), Some(fraction_digits)),
            (16, _) => {
                (class, max_length) = (TypeClass::Bits, Some(len));
                (Codec::Bits { bit_count: len }, Text, named("bit".into()), None)
            }
            (245, _) | (_, b"json") => (Codec::Json, Nested, Some(SourceType::Json), None),
            (_, b"uuid") => (Codec::Uuid, Uuid, None, None),
            _ if u16::from_le_bytes(charset) == BINARY_CHARSET => {
                // BINARY(n) pads a shorter value with zeros.
                (class, max_length) =
                    if type_code == 254 { (TypeClass::FixedBytes, Some(len)) } else { (class, None) };
                (Codec::Bytes, Bytes, None, None)
            }
            (_, [_, ..]) => {
                class = TypeClass::TextForm;
                (Codec::Text, Text, named(String::from_utf8_lossy(extended_type).into()), None)
            }
            _ if flags & ENUM_OR_SET_FLAGS != 0 => {
                class = TypeClass::Enumeration;
                (Codec::Text, Text, None, None)
            }
            (254, _) => {
                (class, max_length) = (TypeClass::FixedChar, Some(len / BYTES_PER_CHARACTER));
                (Codec::Text, Text, named(format!("char({})", len / BYTES_PER_CHARACTER)), None)
            }
            _ => {
                max_length = Some(len / BYTES_PER_CHARACTER);
                (Codec::Text, Text, None, None)
            }
        };
        let column = SourceColumn::new(&String::from_utf8_lossy(names[4].bytes()), data_type, source_type);
        Some(Self { column: SourceColumn { class, scale, max_length, ..column }, codec })
    }
}

pub(super) struct MysqlDecoder(Vec<Codec>);

impl MysqlDecoder {
    pub fn new(fields: &[Field]) -> Self {
        Self(fields.iter().map(|field| field.codec).collect())
    }
}

impl RowDecoder for MysqlDecoder {
    fn decode_row<'a>(
        &self,
        mut row: ByteCursor<'a>,
        arena: &'a Bump,
        values: &mut Vec<Value<'a>>,
    ) -> Option<()> {
        // A header byte and two unused bits precede the bitmap of nulls.
        const FIRST_NULL_BIT: usize = 10;
        let null_bitmap = row.take((FIRST_NULL_BIT + self.0.len()).div_ceil(8))?.bytes();
        for (bit, codec) in (FIRST_NULL_BIT..).zip(&self.0) {
            let is_null = null_bitmap[bit / 8] >> (bit % 8) & 1 == 1;
            values.push(if is_null { Value::Null } else { codec.read_value(&mut row, arena)? });
        }
        row.is_empty().then_some(())
    }
}

impl Codec {
    #[inline(always)]
    fn read_value<'a>(self, row: &mut ByteCursor<'a>, arena: &'a Bump) -> Option<Value<'a>> {
        let make_integer = |integer| Value::Decimal(integer, 0);
        Some(match self {
            Self::Int8 => make_integer(i8::from_le_bytes(row.read_array()?).into()),
            Self::UInt8 => make_integer(row.read_u8()?.into()),
            Self::Int16 => make_integer(i16::from_le_bytes(row.read_array()?).into()),
            Self::UInt16 => make_integer(u16::from_le_bytes(row.read_array()?).into()),
            Self::Int32 => make_integer(i32::from_le_bytes(row.read_array()?).into()),
            Self::UInt32 => make_integer(u32::from_le_bytes(row.read_array()?).into()),
            Self::Int64 => make_integer(i64::from_le_bytes(row.read_array()?)),
            Self::UInt64 => {
                let integer = u64::from_le_bytes(row.read_array()?);
                let make_number =
                    |_| Value::Number(PaddedBytes::new(arena.alloc_str(&integer.to_string()).as_bytes()));
                integer.try_into().map_or_else(make_number, make_integer)
            }
            Self::Float32 => Value::Float32(f32::from_le_bytes(row.read_array()?)),
            Self::Float64 => Value::Float64(f64::from_le_bytes(row.read_array()?)),
            Self::Decimal => {
                // ZEROFILL adds leading zeros.
                let mut text = read_string(row)?;
                while let [b'0', b'0'..=b'9', ..] = text.bytes() {
                    text.read_u8();
                }
                Value::Number(text.to_padded_bytes())
            }
            Self::Date | Self::DateTime | Self::Timestamp => self.decode_date(read_string(row)?, arena)?,
            Self::Time => {
                let mut field = read_string(row)?;
                let (is_negative, days) =
                    (field.read_u8() == Some(1), field.read_array().map_or(0, u32::from_le_bytes));
                let time = read_clock(field);
                let micros = (i64::from(days) * SECONDS_PER_DAY + time.seconds).checked_mul(1_000_000)?
                    + i64::from(time.nanos / 1000);
                Value::Time(Timespec::from_units::<1_000_000>(if is_negative { -micros } else { micros }))
            }
            Self::Bits { bit_count } => {
                let digits: String =
                    read_string(row)?.bytes().iter().map(|byte| format!("{byte:08b}")).collect();
                let padding_len =
                    digits.find('1').unwrap_or(usize::MAX).min(digits.len().saturating_sub(bit_count));
                Value::text(arena.alloc_str(&digits[padding_len..]))
            }
            Self::Json => Value::Json(read_string(row)?.to_padded_bytes()),
            Self::Uuid => bagdiff_read::parse_uuid(read_string(row)?.bytes())?,
            Self::Text => Value::Text(read_string(row)?.to_padded_bytes()),
            Self::Bytes => Value::Bytes(read_string(row)?.to_padded_bytes()),
        })
    }

    /// A date that is not in the calendar, such as `0000-00-00`, is text.
    #[inline(always)]
    fn decode_date<'a>(self, mut field: ByteCursor<'_>, arena: &'a Bump) -> Option<Value<'a>> {
        let [year @ .., month, day] = field.read_array::<4>().unwrap_or_default();
        let (year, time) = (u16::from_le_bytes(year), read_clock(field));
        let Some(Value::Date(date)) = make_date(year.into(), month.into(), day.into()) else {
            let mut text = format!("{year:04}-{month:02}-{day:02}");
            if self != Self::Date {
                text = format!("{text} {}", Value::Time(time).to_str()?);
            }
            return Some(Value::text(arena.alloc_str(&text)));
        };
        let time = Timespec { seconds: date.seconds + time.seconds, ..time };
        Some(match self {
            Self::Date => Value::Date(time),
            Self::DateTime => Value::DateTime(time),
            _ => Value::Instant(time),
        })
    }
}

/// Reads hours, minutes, seconds and microseconds, of which trailing zeros are omitted.
#[inline(always)]
fn read_clock(mut field: ByteCursor<'_>) -> Timespec {
    let [hours, minutes, seconds] = field.read_array().unwrap_or_default().map(i64::from);
    let micros = field.read_array().map_or(0, u32::from_le_bytes);
    Timespec { seconds: hours * 3600 + minutes * 60 + seconds, nanos: micros.saturating_mul(1000) }
}
