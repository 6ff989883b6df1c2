//! Decodes PostgreSQL's binary formats.

use std::io::Write;

use bagdiff_read::time::{Interval, SECONDS_PER_DAY, Timespec};
use bagdiff_read::{NestedBuilder, PaddedBytes, Value};
use bumpalo::Bump;

use crate::driver::{ByteCursor, RowDecoder};

/// The seconds from 1970-01-01 to PostgreSQL's epoch, 2000-01-01.
const EPOCH_SECONDS: i64 = 946_684_800;
const MICROS_PER_SECOND: i64 = 1_000_000;
const MAX_DIMENSIONS: usize = 6;

/// An array whose indices do not start at 1 is a map with these two keys.
const LOWER_BOUNDS_KEY: &str = "lower_bounds";
const ELEMENTS_KEY: &str = "elements";

/// The wire format of a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    Bool,
    Int16,
    Int32,
    Int64,
    Oid,
    Float32,
    Float64,
    Numeric,
    /// The scale depends on the server's locale.
    Money {
        scale: u8,
    },
    Text,
    Bytes,
    Date,
    Time,
    Timestamp,
    TimestampWithZone,
    Interval,
    Uuid,
    Json,
    Jsonb,
    Array(Box<Codec>),
    /// The type has no binary decoder, and is requested as text.
    TextForm,
}

pub(super) struct PostgresDecoder(pub Vec<Codec>);

impl RowDecoder for PostgresDecoder {
    fn decode_row<'a>(
        &self,
        mut row: ByteCursor<'a>,
        arena: &'a Bump,
        values: &mut Vec<Value<'a>>,
    ) -> Option<()> {
        (usize::from(u16::from_be_bytes(row.read_array()?)) == self.0.len()).then_some(())?;
        for codec in &self.0 {
            values.push(codec.read_field(&mut row, arena)?);
        }
        row.is_empty().then_some(())
    }
}

#[inline(always)]
fn to_array<const N: usize>(field: ByteCursor<'_>) -> Option<[u8; N]> {
    field.bytes().try_into().ok()
}

#[inline(always)]
fn read_i32(cursor: &mut ByteCursor<'_>) -> Option<i32> {
    cursor.read_array().map(i32::from_be_bytes)
}

#[inline(always)]
fn decode_timestamp<'a>(field: ByteCursor<'_>, make_value: fn(Timespec) -> Value<'a>) -> Option<Value<'a>> {
    Some(match i64::from_be_bytes(to_array(field)?) {
        i64::MAX => Value::text("infinity"),
        i64::MIN => Value::text("-infinity"),
        micros => {
            let time = Timespec::from_units::<MICROS_PER_SECOND>(micros);
            make_value(Timespec { seconds: time.seconds + EPOCH_SECONDS, ..time })
        }
    })
}

impl Codec {
    /// Reads a length, which is −1 for null, and a value of that length.
    #[inline(always)]
    fn read_field<'a>(&self, cursor: &mut ByteCursor<'a>, arena: &'a Bump) -> Option<Value<'a>> {
        let mut field = match read_i32(cursor)? {
            -1 => return Some(Value::Null),
            len => cursor.take(len as u32 as usize)?,
        };
        Some(match self {
            Self::Bool => Value::Bool(to_array(field)? != [0]),
            Self::Int16 => Value::Decimal(i16::from_be_bytes(to_array(field)?).into(), 0),
            Self::Int32 => Value::Decimal(i32::from_be_bytes(to_array(field)?).into(), 0),
            Self::Int64 => Value::Decimal(i64::from_be_bytes(to_array(field)?), 0),
            Self::Oid => Value::Decimal(u32::from_be_bytes(to_array(field)?).into(), 0),
            Self::Float32 => Value::Float32(f32::from_be_bytes(to_array(field)?)),
            Self::Float64 => Value::Float64(f64::from_be_bytes(to_array(field)?)),
            Self::Numeric => decode_numeric(field, arena)?,
            Self::Money { scale } => Value::Decimal(i64::from_be_bytes(to_array(field)?), *scale),
            Self::Text | Self::TextForm => Value::Text(field.to_padded_bytes()),
            Self::Bytes => Value::Bytes(field.to_padded_bytes()),
            Self::Date => match i32::from_be_bytes(to_array(field)?) {
                i32::MAX => Value::text("infinity"),
                i32::MIN => Value::text("-infinity"),
                days => {
                    Value::Date(Timespec::from_units::<1>(i64::from(days) * SECONDS_PER_DAY + EPOCH_SECONDS))
                }
            },
            Self::Time => {
                Value::Time(Timespec::from_units::<MICROS_PER_SECOND>(i64::from_be_bytes(to_array(field)?)))
            }
            Self::Timestamp => decode_timestamp(field, Value::DateTime)?,
            Self::TimestampWithZone => decode_timestamp(field, Value::Instant)?,
            Self::Interval => {
                match (i64::from_be_bytes(field.read_array()?), read_i32(&mut field)?, read_i32(&mut field)?)
                {
                    (i64::MAX, i32::MAX, i32::MAX) => Value::text("infinity"),
                    (i64::MIN, i32::MIN, i32::MIN) => Value::text("-infinity"),
                    (micros, days, months) => {
                        let time = Timespec::from_units::<MICROS_PER_SECOND>(micros);
                        Value::Interval(Interval { months, days, time })
                    }
                }
            }
            Self::Uuid => Value::Uuid(to_array(field)?),
            Self::Json => Value::Json(field.to_padded_bytes()),
            // The first byte is the version of the format.
            Self::Jsonb => (field.read_u8()? == 1).then(|| Value::Json(field.to_padded_bytes()))?,
            Self::Array(element) => decode_array(field, element, arena)?,
        })
    }
}

/// Decodes digits in base 10,000, of which the first is multiplied by 10,000 to the power of `weight`.
#[inline(always)]
fn decode_numeric<'a>(mut field: ByteCursor<'_>, arena: &'a Bump) -> Option<Value<'a>> {
    let mut read_u16 = || field.read_array().map(u16::from_be_bytes);
    let (digit_count, weight, sign, scale) = (read_u16()?, read_u16()? as i16, read_u16()?, read_u16()?);
    let (digits, []) = field.bytes().as_chunks::<2>() else { return None };
    (digits.len() == usize::from(digit_count)).then_some(())?;
    let is_negative = match sign {
        0 => false,
        0x4000 => true,
        0xc000 => return Some(Value::Float64(f64::NAN)),
        0xd000 => return Some(Value::Float64(f64::INFINITY)),
        0xf000 => return Some(Value::Float64(f64::NEG_INFINITY)),
        _ => return None,
    };
    let get_digit = |index: i32| digits.get(index as usize).map_or(0, |&digit| u16::from_be_bytes(digit));
    let (integer_count, fraction_count) = (i32::from(weight) + 1, i32::from(scale.div_ceil(4)));
    // Four digits always fit in an `i64`.
    if integer_count + fraction_count <= 4 && scale <= 18 {
        let padded = (0..integer_count + fraction_count)
            .fold(0, |sum, index| sum * 10_000 + i64::from(get_digit(index)));
        let units = match scale % 4 {
            0 => padded,
            1 => padded / 1000,
            2 => padded / 100,
            _ => padded / 10,
        };
        return Some(Value::Decimal(if is_negative { -units } else { units }, scale as u8));
    }
    let mut text = if is_negative { b"-".to_vec() } else { Vec::new() };
    let _ = write!(text, "{}", if integer_count > 0 { get_digit(0) } else { 0 });
    (1..integer_count).for_each(|index| drop(write!(text, "{:04}", get_digit(index))));
    if scale > 0 {
        let len = text.len() + 1 + usize::from(scale);
        text.push(b'.');
        (0..fraction_count).for_each(|index| drop(write!(text, "{:04}", get_digit(integer_count + index))));
        text.truncate(len);
    }
    Some(Value::Number(PaddedBytes::new(arena.alloc_slice_copy(&text))))
}

/// Decodes an array as lists that are nested once for each dimension.
#[inline(never)]
fn decode_array<'a>(mut field: ByteCursor<'a>, element: &Codec, arena: &'a Bump) -> Option<Value<'a>> {
    let dimension_count =
        usize::try_from(read_i32(&mut field)?).ok().filter(|&count| count <= MAX_DIMENSIONS)?;
    // The flag for nulls and the type of the elements.
    field.take(8)?;
    let (mut lengths, mut lower_bounds) = ([0; MAX_DIMENSIONS], [1; MAX_DIMENSIONS]);
    for index in 0..dimension_count {
        (lengths[index], lower_bounds[index]) = (read_i32(&mut field)?, read_i32(&mut field)?);
    }
    let (mut builder, has_bounds) = (NestedBuilder::default(), lower_bounds != [1; MAX_DIMENSIONS]);
    if has_bounds {
        builder.begin_map();
        builder.push(&Value::text(LOWER_BOUNDS_KEY));
        builder.begin_list();
        lower_bounds[..dimension_count]
            .iter()
            .for_each(|&bound| builder.push(&Value::Decimal(bound.into(), 0)));
        builder.end();
        builder.push(&Value::text(ELEMENTS_KEY));
    }
    push_dimension(&lengths[..dimension_count.max(1)], element, &mut field, arena, &mut builder)?;
    if has_bounds {
        builder.end();
    }
    field.is_empty().then(|| builder.finish_in(arena))?
}

fn push_dimension<'a>(
    lengths: &[i32],
    element: &Codec,
    cursor: &mut ByteCursor<'a>,
    arena: &'a Bump,
    builder: &mut NestedBuilder,
) -> Option<()> {
    builder.begin_list();
    for _ in 0..lengths[0] {
        match &lengths[1..] {
            [] => builder.push(&element.read_field(cursor, arena)?),
            inner_lengths => push_dimension(inner_lengths, element, cursor, arena, builder)?,
        }
    }
    builder.end();
    Some(())
}
