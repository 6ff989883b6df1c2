//! Reads scalar values from Arrow's buffers. Each type gets its own monomorphized loop.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, GenericByteArray, GenericByteViewArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use crate::time::{Interval, SECONDS_PER_DAY, Timespec};
use crate::{PaddedBytes, Value};

/// Consumes the accessor of an array, which returns the value of a row that is not null.
#[allow(missing_docs)]
pub trait ScalarVisitor<'a>: Sized {
    type Output;

    fn visit(self, array: &'a dyn Array, get_value: impl Fn(usize) -> Value<'a> + 'a) -> Self::Output;

    #[inline(always)]
    fn visit_primitives<T: ArrowPrimitiveType>(
        self,
        array: &'a dyn Array,
        convert: impl Fn(T::Native) -> Value<'a> + 'a,
    ) -> Self::Output {
        let natives = &array.as_primitive::<T>().values()[..];
        self.visit(array, move |row| convert(natives[row]))
    }

    #[inline(always)]
    fn visit_integers<T: ArrowPrimitiveType<Native: Into<i64>>>(self, array: &'a dyn Array) -> Self::Output {
        self.visit_primitives::<T>(array, |value| Value::Decimal(value.into(), 0))
    }

    #[inline(always)]
    fn visit_times<T: ArrowPrimitiveType<Native: Into<i64>>, const PER_SECOND: i64>(
        self,
        array: &'a dyn Array,
        convert: impl Fn(Timespec) -> Value<'a> + 'a,
    ) -> Self::Output {
        self.visit_primitives::<T>(array, move |units| {
            convert(Timespec::from_units::<PER_SECOND>(units.into()))
        })
    }

    #[inline(always)]
    fn visit_strings<T: ByteArrayType>(
        self,
        array: &'a GenericByteArray<T>,
        convert: impl Fn(PaddedBytes<'a>) -> Value<'a> + 'a,
    ) -> Self::Output {
        let (offsets, data) = (array.value_offsets(), array.value_data());
        self.visit(array, move |row| {
            convert(PaddedBytes::from_range(data, offsets[row].as_usize(), offsets[row + 1].as_usize()))
        })
    }

    /// A view is a 32-bit length and 12 bytes: a short string, or the prefix, buffer and offset of a long one.
    #[inline(always)]
    fn visit_views<T: ByteViewType>(
        self,
        array: &'a GenericByteViewArray<T>,
        convert: impl Fn(PaddedBytes<'a>) -> Value<'a> + 'a,
    ) -> Self::Output {
        let (views, inline, buffers) =
            (&array.views()[..], array.views().inner().as_slice(), array.data_buffers());
        self.visit(array, move |row| {
            let (view, len) = (views[row], views[row] as u32 as usize);
            // A short string selects buffer 0, so that the bounds check is predictable.
            let buffer_index = std::hint::select_unpredictable(len <= 12, 0, (view >> 64) as u32 as usize);
            let buffer = buffers.get(buffer_index).map_or(inline, |buffer| buffer.as_slice());
            let (buffer, start) = std::hint::select_unpredictable(
                len <= 12,
                (inline, 16 * row + 4),
                (buffer, (view >> 96) as usize),
            );
            convert(PaddedBytes::from_range(buffer, start, start + len))
        })
    }

    /// Visits `array` unless it has child arrays, or numbers that may not fit in a [`Value::Decimal`].
    fn visit_scalars(self, array: &'a dyn Array) -> Option<Self::Output> {
        use DataType::*;
        use TimeUnit::*;
        Some(match array.data_type() {
            Null => self.visit(array, |_| Value::Null),
            Boolean => {
                let booleans = array.as_boolean();
                self.visit(array, |row| Value::Bool(booleans.value(row)))
            }
            Int8 => self.visit_integers::<Int8Type>(array),
            Int16 => self.visit_integers::<Int16Type>(array),
            Int32 => self.visit_integers::<Int32Type>(array),
            Int64 => self.visit_integers::<Int64Type>(array),
            UInt8 => self.visit_integers::<UInt8Type>(array),
            UInt16 => self.visit_integers::<UInt16Type>(array),
            UInt32 => self.visit_integers::<UInt32Type>(array),
            Float16 => self.visit_primitives::<Float16Type>(array, |value| Value::Float32(value.into())),
            Float32 => self.visit_primitives::<Float32Type>(array, Value::Float32),
            Float64 => self.visit_primitives::<Float64Type>(array, Value::Float64),
            Utf8 => self.visit_strings(array.as_string::<i32>(), Value::Text),
            LargeUtf8 => self.visit_strings(array.as_string::<i64>(), Value::Text),
            Utf8View => self.visit_views(array.as_string_view(), Value::Text),
            Binary => self.visit_strings(array.as_binary::<i32>(), Value::Bytes),
            LargeBinary => self.visit_strings(array.as_binary::<i64>(), Value::Bytes),
            BinaryView => self.visit_views(array.as_binary_view(), Value::Bytes),
            FixedSizeBinary(_) => {
                let binaries = array.as_fixed_size_binary();
                self.visit(array, |row| Value::Bytes(PaddedBytes::new(binaries.value(row))))
            }
            Date32 => self.visit_primitives::<Date32Type>(array, |days| {
                Value::Date(Timespec::from_units::<1>(i64::from(days) * SECONDS_PER_DAY))
            }),
            Date64 => self.visit_times::<Date64Type, 1_000>(array, Value::Date),
            Timestamp(unit, zone) => {
                let has_zone = zone.as_deref().is_some_and(|zone| !zone.is_empty());
                let convert = move |time| if has_zone { Value::Instant(time) } else { Value::DateTime(time) };
                match unit {
                    Second => self.visit_times::<TimestampSecondType, 1>(array, convert),
                    Millisecond => self.visit_times::<TimestampMillisecondType, 1_000>(array, convert),
                    Microsecond => self.visit_times::<TimestampMicrosecondType, 1_000_000>(array, convert),
                    Nanosecond => self.visit_times::<TimestampNanosecondType, 1_000_000_000>(array, convert),
                }
            }
            Time32(Second) => self.visit_times::<Time32SecondType, 1>(array, Value::Time),
            Time32(Millisecond) => self.visit_times::<Time32MillisecondType, 1_000>(array, Value::Time),
            Time64(Microsecond) => self.visit_times::<Time64MicrosecondType, 1_000_000>(array, Value::Time),
            Time64(Nanosecond) => self.visit_times::<Time64NanosecondType, 1_000_000_000>(array, Value::Time),
            Duration(Second) => self.visit_times::<DurationSecondType, 1>(array, Value::Duration),
            Duration(Millisecond) => {
                self.visit_times::<DurationMillisecondType, 1_000>(array, Value::Duration)
            }
            Duration(Microsecond) => {
                self.visit_times::<DurationMicrosecondType, 1_000_000>(array, Value::Duration)
            }
            Duration(Nanosecond) => {
                self.visit_times::<DurationNanosecondType, 1_000_000_000>(array, Value::Duration)
            }
            Interval(IntervalUnit::YearMonth) => {
                self.visit_primitives::<IntervalYearMonthType>(array, |months| make_interval(months, 0, 0))
            }
            Interval(IntervalUnit::DayTime) => self
                .visit_primitives::<IntervalDayTimeType>(array, |interval| {
                    make_interval(0, interval.days, i64::from(interval.milliseconds) * 1_000_000)
                }),
            Interval(IntervalUnit::MonthDayNano) => self
                .visit_primitives::<IntervalMonthDayNanoType>(array, |interval| {
                    make_interval(interval.months, interval.days, interval.nanoseconds)
                }),
            _ => return None,
        })
    }
}

fn make_interval<'a>(months: i32, days: i32, nanoseconds: i64) -> Value<'a> {
    Value::Interval(Interval::new(months, days, nanoseconds))
}

/// Calls `on_value` with each index into `rows` and the value of that row.
pub(super) struct RowLoop<'r, F> {
    pub rows: &'r [usize],
    pub on_value: F,
}

impl<'a, F: FnMut(usize, Value<'a>)> ScalarVisitor<'a> for RowLoop<'_, F> {
    type Output = ();

    #[inline(always)]
    fn visit(mut self, array: &'a dyn Array, get_value: impl Fn(usize) -> Value<'a> + 'a) {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        for (index, &row) in self.rows.iter().enumerate() {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                (self.on_value)(index, Value::Null);
            } else {
                (self.on_value)(index, get_value(row));
            }
        }
    }
}
