//! A tree of decoders for an array, built once so that no value needs a downcast or an allocation.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array, downcast_run_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field};
use bumpalo::Bump;

use super::extension::Extension;
use super::scalars::{RowLoop, ScalarVisitor};
use super::types::format_unsupported_type;
use super::{DecodeResult, variant};
use crate::time::{Interval, SECONDS_PER_DAY, Timespec};
use crate::value::write_decimal;
use crate::{NestedBuilder, PaddedBytes, Value};

/// The Julian day number of 1970-01-01.
const EPOCH_JULIAN_DAY: i64 = 2_440_588;

pub(super) trait ArrayDecoder {
    /// Pushes the value of `row` to `builder`.
    fn push(&self, row: usize, builder: &mut NestedBuilder) -> DecodeResult;

    /// Stores the values of `rows` at every `stride`th index of `out`.
    fn fill<'v>(
        &'v self,
        rows: &[usize],
        out: &mut [Value<'v>],
        stride: usize,
        arena: &'v Bump,
    ) -> DecodeResult {
        let mut builder = NestedBuilder::default();
        for (index, &row) in rows.iter().enumerate() {
            self.push(row, &mut builder)?;
            out[index * stride] = builder.finish_in(arena).ok_or(NestedBuilder::TOO_LARGE)?;
        }
        Ok(())
    }
}

type BoxedDecoder<'a> = Box<dyn ArrayDecoder + 'a>;

/// Returns the decoder of `array`, which has the type of `field`.
pub(super) fn make_decoder<'a>(field: &Field, array: &'a dyn Array) -> DecodeResult<BoxedDecoder<'a>> {
    let extension = match array.data_type() {
        DataType::Dictionary(..) => None,
        storage => Extension::parse(field, storage)?,
    };
    let Some(extension) = extension else { return make_storage_decoder(field, array) };
    let visitor = DecoderFactory;
    Ok(match extension {
        Extension::Uuid => make_fixed_size_decoder(array, Value::Uuid),
        Extension::Bool8 => visitor.visit_primitives::<Int8Type>(array, |value| Value::Bool(value != 0)),
        Extension::Json => match array.data_type() {
            DataType::Utf8 => visitor.visit_strings(array.as_string::<i32>(), Value::Json),
            DataType::LargeUtf8 => visitor.visit_strings(array.as_string::<i64>(), Value::Json),
            _ => visitor.visit_views(array.as_string_view(), Value::Json),
        },
        Extension::Variant { metadata_index, value_index } => {
            make_composite_decoder(array, move |row, builder| {
                let [metadata, value] =
                    [metadata_index, value_index].map(|index| &**array.as_struct().column(index));
                variant::push_variant(metadata, value, row, builder)
            })
        }
        Extension::Int96 { is_utc } => {
            make_fixed_size_decoder(array, move |[nanos @ .., a, b, c, d]: [u8; 12]| {
                let mut time = Timespec::from_units::<1_000_000_000>(i64::from_le_bytes(nanos));
                time.seconds +=
                    (i64::from(i32::from_le_bytes([a, b, c, d])) - EPOCH_JULIAN_DAY) * SECONDS_PER_DAY;
                if is_utc { Value::Instant(time) } else { Value::DateTime(time) }
            })
        }
        Extension::ParquetInterval { is_signed } => make_fixed_size_decoder(array, move |bytes: [u8; 12]| {
            let [months, days, millis] =
                [0, 1, 2].map(|index| i32::from_le_bytes(bytes.as_chunks().0[index]));
            let millis = if is_signed { i64::from(millis) } else { i64::from(millis.cast_unsigned()) };
            Value::Interval(Interval::new(months, days, millis * 1_000_000))
        }),
        Extension::Labeled(label) => {
            make_struct_decoder(array, vec![(label, make_storage_decoder(field, array)?)])
        }
    })
}

fn make_storage_decoder<'a>(field: &Field, array: &'a dyn Array) -> DecodeResult<BoxedDecoder<'a>> {
    use DataType::*;
    if let Some(decoder) = DecoderFactory.visit_scalars(array) {
        return Ok(decoder);
    }
    let make_unsupported_error = || format_unsupported_type(array.data_type());
    Ok(match array.data_type() {
        UInt64 => make_decimal_decoder::<UInt64Type>(array, 0),
        Decimal32(_, scale) => make_decimal_decoder::<Decimal32Type>(array, *scale),
        Decimal64(_, scale) => make_decimal_decoder::<Decimal64Type>(array, *scale),
        Decimal128(_, scale) => make_decimal_decoder::<Decimal128Type>(array, *scale),
        Decimal256(_, scale) => make_decimal_decoder::<Decimal256Type>(array, *scale),
        Dictionary(..) => downcast_dictionary_array!(
            array => {
                let (keys, values) = (array.keys(), make_decoder(field, array.values())?);
                let get_index = |row| keys.is_valid(row).then(|| keys.value(row).as_usize());
                Box::new(IndirectDecoder { values, get_index })
            },
            _ => return Err(make_unsupported_error())
        ),
        RunEndEncoded(_, field) => downcast_run_array!(
            array => {
                let values = make_decoder(field, array.values())?;
                Box::new(IndirectDecoder { values, get_index: |row| Some(array.get_physical_index(row)) })
            },
            _ => return Err(make_unsupported_error())
        ),
        List(field) => {
            let list = array.as_list::<i32>();
            make_list_decoder(array, make_decoder(field, list.values())?, |row| {
                get_range(list.offsets(), row)
            })
        }
        LargeList(field) => {
            let list = array.as_list::<i64>();
            make_list_decoder(array, make_decoder(field, list.values())?, |row| {
                get_range(list.offsets(), row)
            })
        }
        ListView(field) => {
            let list = array.as_list_view::<i32>();
            let get_range = |row| make_range(list.value_offset(row), list.value_size(row));
            make_list_decoder(array, make_decoder(field, list.values())?, get_range)
        }
        LargeListView(field) => {
            let list = array.as_list_view::<i64>();
            let get_range = |row| make_range(list.value_offset(row), list.value_size(row));
            make_list_decoder(array, make_decoder(field, list.values())?, get_range)
        }
        FixedSizeList(field, len) => {
            let elements = make_decoder(field, array.as_fixed_size_list().values())?;
            make_list_decoder(array, elements, |row| make_range((row * len.as_usize()) as u64, *len as u64))
        }
        Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            let fields =
                columns.map(|(field, column)| Ok((field.name().clone(), make_decoder(field, column)?)));
            make_struct_decoder(array, fields.collect::<DecodeResult<_>>()?)
        }
        Map(..) => {
            let (map, fields) = (array.as_map(), array.as_map().entries().fields());
            let (keys, values) =
                (make_decoder(&fields[0], map.keys())?, make_decoder(&fields[1], map.values())?);
            make_composite_decoder(array, move |row, builder| {
                builder.begin_map();
                for entry in get_range(map.offsets(), row) {
                    keys.push(entry, builder)?;
                    values.push(entry, builder)?;
                }
                builder.end();
                Ok(())
            })
        }
        _ => return Err(make_unsupported_error()),
    })
}

fn get_range<O: ArrowNativeType>(offsets: &[O], row: usize) -> Range<usize> {
    offsets[row].as_usize()..offsets[row + 1].as_usize()
}

fn make_range<O: ArrowNativeType>(offset: O, len: O) -> Range<usize> {
    offset.as_usize()..offset.as_usize() + len.as_usize()
}

/// Wraps the accessor of an array in a [`ScalarDecoder`].
struct DecoderFactory;

impl<'a> ScalarVisitor<'a> for DecoderFactory {
    type Output = BoxedDecoder<'a>;

    fn visit(self, array: &'a dyn Array, get_value: impl Fn(usize) -> Value<'a> + 'a) -> BoxedDecoder<'a> {
        Box::new(ScalarDecoder { array, get_value })
    }
}

struct ScalarDecoder<'a, F> {
    array: &'a dyn Array,
    get_value: F,
}

impl<'a, F: Fn(usize) -> Value<'a>> ArrayDecoder for ScalarDecoder<'a, F> {
    fn push(&self, row: usize, builder: &mut NestedBuilder) -> DecodeResult {
        builder.push(&if self.array.is_null(row) { Value::Null } else { (self.get_value)(row) });
        Ok(())
    }

    fn fill<'v>(&'v self, rows: &[usize], out: &mut [Value<'v>], stride: usize, _: &'v Bump) -> DecodeResult {
        let on_value = |index: usize, value: Value<'v>| out[index * stride] = value;
        RowLoop { rows, on_value }.visit(self.array, |row| (self.get_value)(row));
        Ok(())
    }
}

/// `array` must be a `FixedSizeBinary(N)`.
fn make_fixed_size_decoder<'a, const N: usize>(
    array: &'a dyn Array,
    convert: impl Fn([u8; N]) -> Value<'a> + 'a,
) -> BoxedDecoder<'a> {
    let (values, _) = array.as_fixed_size_binary().value_data().as_chunks();
    DecoderFactory.visit(array, move |row| convert(values[row]))
}

/// Decodes numbers that may not fit in a [`Value::Decimal`].
struct DecimalDecoder<'a, N> {
    array: &'a dyn Array,
    units: &'a [N],
    scale: i8,
}

fn make_decimal_decoder<T: ArrowPrimitiveType<Native: ToString>>(
    array: &dyn Array,
    scale: i8,
) -> BoxedDecoder<'_> {
    Box::new(DecimalDecoder { array, units: array.as_primitive::<T>().values(), scale })
}

impl<N: ArrowNativeType + ToString> DecimalDecoder<'_, N> {
    #[inline(always)]
    fn get_value<'v>(&self, row: usize, arena: &'v Bump) -> Value<'v> {
        match (self.units[row].to_i64(), u8::try_from(self.scale)) {
            (Some(units), Ok(scale)) => Value::Decimal(units, scale),
            _ => {
                let mut text = Vec::new();
                write_decimal(&self.units[row].to_string(), self.scale.into(), &mut text);
                Value::Number(PaddedBytes::new(arena.alloc_slice_copy(&text)))
            }
        }
    }
}

impl<N: ArrowNativeType + ToString> ArrayDecoder for DecimalDecoder<'_, N> {
    fn push(&self, row: usize, builder: &mut NestedBuilder) -> DecodeResult {
        let arena = Bump::new();
        builder.push(&if self.array.is_null(row) { Value::Null } else { self.get_value(row, &arena) });
        Ok(())
    }

    fn fill<'v>(
        &'v self,
        rows: &[usize],
        out: &mut [Value<'v>],
        stride: usize,
        arena: &'v Bump,
    ) -> DecodeResult {
        let on_value = |index: usize, value: Value<'v>| out[index * stride] = value;
        RowLoop { rows, on_value }.visit(self.array, |row| self.get_value(row, arena));
        Ok(())
    }
}

/// Decodes a dictionary or run-end encoded array. `get_index` maps a row to an index of `values`, or to null.
struct IndirectDecoder<'a, F> {
    values: BoxedDecoder<'a>,
    get_index: F,
}

impl<F: Fn(usize) -> Option<usize>> ArrayDecoder for IndirectDecoder<'_, F> {
    fn push(&self, row: usize, builder: &mut NestedBuilder) -> DecodeResult {
        match (self.get_index)(row) {
            Some(index) => self.values.push(index, builder)?,
            None => builder.push(&Value::Null),
        }
        Ok(())
    }

    fn fill<'v>(
        &'v self,
        rows: &[usize],
        out: &mut [Value<'v>],
        stride: usize,
        arena: &'v Bump,
    ) -> DecodeResult {
        let mut indices = Vec::with_capacity(rows.len());
        indices.extend(rows.iter().filter_map(|&row| (self.get_index)(row)));
        self.values.fill(&indices, out, stride, arena)?;
        if indices.len() < rows.len() {
            // Move the non-null values to their rows, last first, so that none is overwritten before it moves.
            let mut source = indices.len();
            for (index, &row) in rows.iter().enumerate().rev() {
                let is_valid = (self.get_index)(row).is_some();
                source -= usize::from(is_valid);
                out[index * stride] = if is_valid { out[source * stride] } else { Value::Null };
            }
        }
        Ok(())
    }
}

/// Decodes an array with child arrays. `push_value` pushes a row that is not null.
struct CompositeDecoder<'a, F> {
    array: &'a dyn Array,
    push_value: F,
}

impl<F: Fn(usize, &mut NestedBuilder) -> DecodeResult> ArrayDecoder for CompositeDecoder<'_, F> {
    fn push(&self, row: usize, builder: &mut NestedBuilder) -> DecodeResult {
        if self.array.is_null(row) {
            builder.push(&Value::Null);
            return Ok(());
        }
        (self.push_value)(row, builder)
    }
}

fn make_composite_decoder<'a>(
    array: &'a dyn Array,
    push_value: impl Fn(usize, &mut NestedBuilder) -> DecodeResult + 'a,
) -> BoxedDecoder<'a> {
    Box::new(CompositeDecoder { array, push_value })
}

fn make_list_decoder<'a>(
    array: &'a dyn Array,
    elements: BoxedDecoder<'a>,
    get_range: impl Fn(usize) -> Range<usize> + 'a,
) -> BoxedDecoder<'a> {
    make_composite_decoder(array, move |row, builder| {
        builder.begin_list();
        get_range(row).try_for_each(|index| elements.push(index, builder))?;
        builder.end();
        Ok(())
    })
}

fn make_struct_decoder<'a>(
    array: &'a dyn Array,
    fields: Vec<(String, BoxedDecoder<'a>)>,
) -> BoxedDecoder<'a> {
    make_composite_decoder(array, move |row, builder| {
        builder.begin_map();
        for (name, decoder) in &fields {
            builder.push(&Value::text(name));
            decoder.push(row, builder)?;
        }
        builder.end();
        Ok(())
    })
}
