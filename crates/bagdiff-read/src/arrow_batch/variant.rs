//! Decodes version 1 of the binary VARIANT encoding of Parquet and Spark.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::DecodeResult;
use crate::time::{SECONDS_PER_DAY, Timespec};
use crate::value::write_decimal;
use crate::{MAX_DEPTH, NestedBuilder, PaddedBytes, Value};

/// Pushes the variant at `row` of two binary arrays. Fails if it is malformed or too deeply nested.
pub(super) fn push_variant(
    metadata: &dyn Array,
    values: &dyn Array,
    row: usize,
    builder: &mut NestedBuilder,
) -> DecodeResult {
    let (metadata, bytes) = (get_binary(metadata, row), get_binary(values, row));
    if bytes == [0] {
        // A variant that holds null is not a SQL NULL, just as JSON's `null` is not.
        builder.push(&Value::Json(PaddedBytes::new(b"null")));
        return Ok(());
    }
    VariantDecoder { metadata, builder, remaining_values: bytes.len() }.push_value(bytes, 0).ok_or_else(|| {
        format!("has a VARIANT value that is malformed, has an unknown type or version, or exceeds {MAX_DEPTH} levels")
    })
}

fn get_binary(array: &dyn Array, row: usize) -> &[u8] {
    match array.data_type() {
        DataType::Binary => array.as_binary::<i32>().value(row),
        DataType::LargeBinary => array.as_binary::<i64>().value(row),
        _ => array.as_binary_view().value(row),
    }
}

/// Returns item `index` of an array of little-endian unsigned integers of `width` bytes.
fn read_unsigned(bytes: &[u8], width: usize, index: usize) -> Option<usize> {
    let bytes = bytes.get(index * width..(index + 1) * width)?;
    Some(bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}

struct VariantDecoder<'a> {
    /// The dictionary of field names.
    metadata: &'a [u8],
    builder: &'a mut NestedBuilder,
    /// Each value takes at least a byte. This bounds the output when malformed offsets overlap.
    remaining_values: usize,
}

impl<'a> VariantDecoder<'a> {
    fn get_field_name(&self, id: usize) -> Option<&'a [u8]> {
        let (header, bytes) = self.metadata.split_first()?;
        let width = usize::from(header >> 6) + 1;
        let name_count = read_unsigned(bytes, width, 0).filter(|&count| header & 15 == 1 && id < count)?;
        let names = bytes.get((name_count + 2) * width..)?;
        names.get(read_unsigned(bytes, width, id + 1)?..read_unsigned(bytes, width, id + 2)?)
    }

    fn push_value(&mut self, bytes: &[u8], depth: usize) -> Option<()> {
        self.remaining_values = self.remaining_values.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
        let (&first, bytes) = bytes.split_first()?;
        let header = usize::from(first >> 2);
        let (id_width, is_large) = match first & 3 {
            0 => return self.push_primitive(header, bytes),
            1 => {
                self.builder.push(&Value::Text(PaddedBytes::new(bytes.get(..header)?)));
                return Some(());
            }
            2 => ((header >> 2 & 3) + 1, header & 16 != 0),
            _ => (0, header & 4 != 0),
        };
        // An object has a count, field ids, offsets and values. An array has no field ids.
        let (count_width, offset_width, is_object) =
            (if is_large { 4 } else { 1 }, (header & 3) + 1, id_width > 0);
        let count = read_unsigned(bytes, count_width, 0)?;
        let (ids, bytes) = bytes[count_width..].split_at_checked(count * id_width)?;
        let (offsets, values) = bytes.split_at_checked((count + 1) * offset_width)?;
        if is_object {
            self.builder.begin_map()
        } else {
            self.builder.begin_list()
        }
        for index in 0..count {
            if is_object {
                let name = self.get_field_name(read_unsigned(ids, id_width, index)?)?;
                self.builder.push(&Value::Text(PaddedBytes::new(name)));
            }
            self.push_value(values.get(read_unsigned(offsets, offset_width, index)?..)?, depth + 1)?;
        }
        self.builder.end();
        Some(())
    }

    fn push_primitive(&mut self, type_id: usize, bytes: &[u8]) -> Option<()> {
        let read_i64 = || bytes.first_chunk().map(|&bytes| i64::from_le_bytes(bytes));
        let read_i32 = || bytes.first_chunk().map(|&bytes| i64::from(i32::from_le_bytes(bytes)));
        let read_micros = || read_i64().map(Timespec::from_units::<1_000_000>);
        let read_nanos = || read_i64().map(Timespec::from_units::<1_000_000_000>);
        let read_string = || bytes.get(4..)?.get(..read_unsigned(bytes, 4, 0)?).map(PaddedBytes::new);
        let mut text = Vec::new();
        let value = match type_id {
            0 => Value::Null,
            1 | 2 => Value::Bool(type_id == 1),
            3 => Value::Decimal(bytes.first()?.cast_signed().into(), 0),
            4 => Value::Decimal(i16::from_le_bytes(*bytes.first_chunk()?).into(), 0),
            5 => Value::Decimal(read_i32()?, 0),
            6 => Value::Decimal(read_i64()?, 0),
            7 => Value::Float64(f64::from_le_bytes(*bytes.first_chunk()?)),
            8 => Value::Decimal(i32::from_le_bytes(*bytes.get(1..)?.first_chunk()?).into(), bytes[0]),
            9 => Value::Decimal(i64::from_le_bytes(*bytes.get(1..)?.first_chunk()?), bytes[0]),
            10 => {
                let units = i128::from_le_bytes(*bytes.get(1..)?.first_chunk()?);
                write_decimal(itoa::Buffer::new().format(units), bytes[0].into(), &mut text);
                Value::Number(PaddedBytes::new(&text))
            }
            11 => Value::Date(Timespec::from_units::<1>(read_i32()? * SECONDS_PER_DAY)),
            12 => Value::Instant(read_micros()?),
            13 => Value::DateTime(read_micros()?),
            14 => Value::Float32(f32::from_le_bytes(*bytes.first_chunk()?)),
            15 => Value::Bytes(read_string()?),
            16 => Value::Text(read_string()?),
            17 => Value::Time(read_micros()?),
            18 => Value::Instant(read_nanos()?),
            19 => Value::DateTime(read_nanos()?),
            20 => Value::Uuid(*bytes.first_chunk()?),
            _ => return None,
        };
        self.builder.push(&value);
        Some(())
    }
}
