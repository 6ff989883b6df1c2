//! Converts rows to Arrow columns: of the types that their input declares, or else of types that hold their
//! values exactly.

use std::sync::Arc;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use bagdiff_read::time::{SECONDS_PER_DAY, Timespec};
use bagdiff_read::{
    ChildTypes, Column, LogicalType, RowCodec, SourceType, TableSchema, TimeResolution, TypeSystem, Value,
};

const MAX_DECIMAL_PRECISION: u8 = 38;

/// The cells of one column.
enum ColumnBuffer<'a> {
    /// Text, which is validated as UTF-8 in one pass.
    Text(LargeBinaryBuilder),
    Values(Vec<Value<'a>>),
}

/// Returns the batch of the rows that [`RowCodec::write`] appended to `encoded_rows`.
/// `capacity` is the expected row count. A column that no single Arrow type holds exactly becomes text.
pub fn build_record_batch(
    schema: &TableSchema,
    mut encoded_rows: &[u8],
    capacity: usize,
) -> Result<RecordBatch, ArrowError> {
    let make_buffer = |column: &Column| match column.data_type {
        LogicalType::Text => ColumnBuffer::Text(LargeBinaryBuilder::with_capacity(capacity, 0)),
        _ => ColumnBuffer::Values(Vec::with_capacity(capacity)),
    };
    let (mut buffers, mut row): (Vec<_>, _) = (schema.columns.iter().map(make_buffer).collect(), Vec::new());
    let mut row_count = 0;
    while !encoded_rows.is_empty() {
        row_count += 1;
        RowCodec::read(&mut encoded_rows, buffers.len(), &mut row);
        for (buffer, &value) in buffers.iter_mut().zip(&row) {
            match (buffer, value) {
                (ColumnBuffer::Text(builder), Value::Text(text)) => builder.append_value(text.bytes()),
                (ColumnBuffer::Text(builder), _) => builder.append_option(value.to_str().as_deref()),
                (ColumnBuffer::Values(values), _) => values.push(value),
            }
        }
    }
    let finish_column = |(column, buffer): (&Column, _)| match buffer {
        ColumnBuffer::Text(mut builder) => {
            Ok(make_column(&column.name, Arc::new(LargeStringArray::try_from_binary(builder.finish())?)))
        }
        ColumnBuffer::Values(values) => Ok(build_column(column, &values)),
    };
    let columns = schema.columns.iter().zip(buffers).map(finish_column);
    let (fields, arrays) = columns.collect::<Result<(Vec<_>, Vec<_>), ArrowError>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(row_count));
    RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options)
}

fn make_column(name: &str, array: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, array.data_type().clone(), true), array)
}

fn build_column(column: &Column, values: &[Value<'_>]) -> (Field, ArrayRef) {
    try_build_column(column, values).unwrap_or_else(|| {
        make_column(&column.name, Arc::new(LargeStringArray::from_iter(values.iter().map(Value::to_str))))
    })
}

/// Builds an array of the non-null values that match a pattern, or returns `None` if one does not.
macro_rules! try_collect {
    ($array:ty, $values:expr, $pattern:pat => $native:expr) => {
        try_convert_all($values, |value| if let $pattern = value { $native } else { None })
            .map(<$array>::from_iter)
    };
}

/// Returns the field and the array of `values`, or `None` if the type of `column` cannot hold them all.
pub fn try_build_column(column: &Column, values: &[Value<'_>]) -> Option<(Field, ArrayRef)> {
    use Value::*;
    let array: ArrayRef = match column.data_type {
        LogicalType::Null if values.iter().all(|value| matches!(value, Null)) => {
            Arc::new(NullArray::new(values.len()))
        }
        LogicalType::Null | LogicalType::Mixed => return None,
        LogicalType::Text => {
            Arc::new(try_collect!(LargeStringArray, values, Text(text) => Some(text.to_str()))?)
        }
        LogicalType::Bytes => {
            Arc::new(try_collect!(LargeBinaryArray, values, Bytes(it) => Some(it.bytes()))?)
        }
        LogicalType::Bool => Arc::new(try_collect!(BooleanArray, values, Bool(boolean) => Some(boolean))?),
        LogicalType::Float16 | LogicalType::Float32 => {
            Arc::new(try_collect!(Float32Array, values, Float32(float) => Some(float))?)
        }
        LogicalType::Float64 => try_build_floats(column, values)?,
        LogicalType::Number => try_build_numbers(column, values)?,
        LogicalType::Temporal => try_build_timestamps(column, values)?,
        LogicalType::Time => {
            try_build_times(column, values).or_else(|| try_build_durations(column, values))?
        }
        LogicalType::Duration => try_build_durations(column, values)?,
        LogicalType::Interval => Arc::new(try_collect!(IntervalMonthDayNanoArray, values, Interval(it) => {
            Some(IntervalMonthDayNano::new(it.months, it.days, to_units(it.time, 1)?))
        })?),
        LogicalType::Uuid => {
            let uuids =
                try_convert_all(values, |value| if let Uuid(uuid) = value { Some(uuid) } else { None })?;
            let array = FixedSizeBinaryArray::try_from_sparse_iter_with_size(uuids.into_iter(), 16).ok()?;
            let (field, array) = make_column(&column.name, Arc::new(array));
            let metadata = [("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())];
            return Some((field.with_metadata(std::collections::HashMap::from(metadata)), array));
        }
        LogicalType::Nested => try_build_lists(column, values)
            .or_else(|| try_build_structs(column, values))
            .or_else(|| try_build_maps(column, values))?,
    };
    Some(make_column(&column.name, array))
}

/// Applies `convert` to each non-null value, or returns `None` if it fails on one.
fn try_convert_all<'a, T>(
    values: &[Value<'a>],
    convert: impl Fn(Value<'a>) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    let convert = |&value| if matches!(value, Value::Null) { Some(None) } else { convert(value).map(Some) };
    values.iter().map(convert).collect()
}

fn to_array_ref(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn try_build_numbers(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    match column.source_type {
        Some(SourceType::Integer { bits, is_signed }) => match (bits, is_signed) {
            (8, true) => try_build_integers::<Int8Type>(values),
            (16, true) => try_build_integers::<Int16Type>(values),
            (32, true) => try_build_integers::<Int32Type>(values),
            (8, false) => try_build_integers::<UInt8Type>(values),
            (16, false) => try_build_integers::<UInt16Type>(values),
            (32, false) => try_build_integers::<UInt32Type>(values),
            (64, false) => try_build_integers::<UInt64Type>(values),
            _ => try_build_integers::<Int64Type>(values),
        },
        Some(SourceType::Decimal { precision: precision @ ..=MAX_DECIMAL_PRECISION, scale: scale @ 0.. }) => {
            try_build_decimals(values, precision, scale as u32)
        }
        _ => None,
    }
    .or_else(|| try_build_integers::<Int64Type>(values))
    .or_else(|| try_build_floats(column, values))
    .or_else(|| try_build_decimals(values, MAX_DECIMAL_PRECISION, 0))
}

fn try_build_integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
    values: &[Value<'_>],
) -> Option<ArrayRef> {
    let integers = try_convert_all(values, |value| match value {
        Value::Decimal(units, 0) => i128::from(units).try_into().ok(),
        _ => value.to_str()?.parse::<i128>().ok()?.try_into().ok(),
    });
    Some(to_array_ref(PrimitiveArray::<T>::from_iter(integers?)))
}

/// A number in a text format is a float if it is the shortest representation of one.
fn try_build_floats(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    let floats = try_convert_all(values, |value| match value {
        Value::Float64(float) => Some(float),
        Value::Number(_) if column.type_system == TypeSystem::Typed => None,
        Value::Decimal(_, 0) | Value::Number(_) => {
            let text = value.to_str()?;
            let float: f64 = text.parse().ok()?;
            let shortest = Value::Float64(float).to_str()?;
            (shortest == text || text.strip_suffix(".0") == Some(&shortest)).then_some(float)
        }
        _ => None,
    });
    Some(to_array_ref(Float64Array::from(floats?)))
}

/// The scale is the largest of `min_scale` and those of the values.
fn try_build_decimals(values: &[Value<'_>], precision: u8, min_scale: u32) -> Option<ArrayRef> {
    let decimals = try_convert_all(values, |value| {
        let text = value.to_str()?;
        let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u32);
        Some((text.replace('.', "").parse::<i128>().ok()?, scale))
    })?;
    let max_scale = decimals.iter().flatten().map(|&(_, scale)| scale).fold(min_scale, u32::max);
    let rescale = |decimal: Option<(i128, u32)>| match decimal {
        Some((units, scale)) => units.checked_mul(10i128.checked_pow(max_scale - scale)?).map(Some),
        None => Some(None),
    };
    let array = decimals.into_iter().map(rescale).collect::<Option<Decimal128Array>>()?;
    let array = array.with_precision_and_scale(precision, max_scale.try_into().ok()?).ok()?;
    array.validate_decimal_precision(precision).ok().map(|()| to_array_ref(array))
}

/// Returns `timespec` as a count of units of `nanos_per_unit`, if that is an integer of 64 bits.
fn to_units(timespec: Timespec, nanos_per_unit: u32) -> Option<i64> {
    let units_per_second = i128::from(1_000_000_000 / nanos_per_unit);
    let units = i128::from(timespec.seconds) * units_per_second + i128::from(timespec.nanos / nanos_per_unit);
    units.try_into().ok().filter(|_| timespec.nanos.is_multiple_of(nanos_per_unit))
}

/// Converts the timespec that `get_timespec` returns for each value to the unit that `column` declares, or else
/// to microseconds or nanoseconds.
fn try_convert_times(
    column: &Column,
    values: &[Value<'_>],
    get_timespec: impl Fn(Value<'_>) -> Option<Timespec>,
) -> Option<(TimeUnit, Int64Array)> {
    let declared = match column.source_type {
        Some(SourceType::Timestamp { unit, .. } | SourceType::Time(unit) | SourceType::Duration(unit)) => {
            Some(unit)
        }
        _ => None,
    };
    declared.into_iter().chain([TimeResolution::Microsecond, TimeResolution::Nanosecond]).find_map(
        |resolution| {
            let (unit, nanos_per_unit) = match resolution {
                TimeResolution::Second => (TimeUnit::Second, 1_000_000_000),
                TimeResolution::Millisecond => (TimeUnit::Millisecond, 1_000_000),
                TimeResolution::Microsecond => (TimeUnit::Microsecond, 1_000),
                TimeResolution::Nanosecond => (TimeUnit::Nanosecond, 1),
            };
            Some((
                unit,
                try_convert_all(values, |value| to_units(get_timespec(value)?, nanos_per_unit))?.into(),
            ))
        },
    )
}

/// Returns `array` as a `data_type` that has the same storage.
fn reinterpret(array: impl Array, data_type: DataType) -> Option<ArrayRef> {
    array.into_data().into_builder().data_type(data_type).build().ok().map(make_array)
}

fn try_build_timestamps(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    use Value::{Date, DateTime, Instant};
    let to_days = |date: Timespec| (date.seconds / SECONDS_PER_DAY).try_into().ok();
    let (is_timestamp, zone) = match &column.source_type {
        Some(SourceType::Timestamp { zone, .. }) => (true, zone.as_deref()),
        _ => (false, values.iter().any(|value| matches!(value, Instant(_))).then_some("UTC")),
    };
    if !is_timestamp && let Some(dates) = try_collect!(Date32Array, values, Date(date) => to_days(date)) {
        return Some(to_array_ref(dates));
    }
    let (unit, array) = try_convert_times(column, values, |value| match (value, zone) {
        (Instant(timespec), Some(_)) | (Date(timespec) | DateTime(timespec), None) => Some(timespec),
        _ => None,
    })?;
    reinterpret(array, DataType::Timestamp(unit, zone.map(Into::into)))
}

/// Fails on a time outside one day, which a workbook may have.
fn try_build_times(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    let (unit, array) = try_convert_times(column, values, |value| match value {
        Value::Time(time) if (0..SECONDS_PER_DAY).contains(&time.seconds) => Some(time),
        _ => None,
    })?;
    match unit {
        TimeUnit::Second | TimeUnit::Millisecond => {
            reinterpret(array.unary::<_, Int32Type>(|units| units as i32), DataType::Time32(unit))
        }
        _ => reinterpret(array, DataType::Time64(unit)),
    }
}

fn try_build_durations(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    let (unit, array) = try_convert_times(column, values, |value| match value {
        Value::Duration(duration) | Value::Time(duration) => Some(duration),
        _ => None,
    })?;
    reinterpret(array, DataType::Duration(unit))
}

fn make_null_buffer(values: &[Value<'_>]) -> Option<NullBuffer> {
    Some(values.iter().map(|value| !matches!(value, Value::Null)).collect())
}

/// Builds the child array called `name`. Without a `child_type`, it is text.
fn build_child(name: &str, child_type: Option<&Column>, values: &[Value<'_>]) -> (Field, ArrayRef) {
    let null_type = Column::new(name, LogicalType::Null, TypeSystem::Typed);
    let (field, array) = build_column(child_type.unwrap_or(&null_type), values);
    (field.with_name(name), array)
}

fn try_build_lists(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    let ChildTypes { element, key, fields, .. } = &column.children;
    if key.is_some() || !fields.is_empty() {
        return None;
    }
    let (mut elements, mut offsets) = (Vec::new(), vec![0]);
    for value in values {
        match value {
            Value::List(list) => elements.extend(list.iter()),
            Value::Null => {}
            _ => return None,
        }
        offsets.push(elements.len() as i64);
    }
    let (field, array) = build_child("item", element.as_deref(), &elements);
    let offsets = OffsetBuffer::new(offsets.into());
    LargeListArray::try_new(field.into(), offsets, array, make_null_buffer(values)).ok().map(to_array_ref)
}

/// A field that a value lacks is null.
fn try_build_structs(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    let fields = &column.children.fields;
    if fields.is_empty() || column.source_type == Some(SourceType::Map) {
        return None;
    }
    let (names, mut children): (Vec<_>, _) =
        (fields.keys().collect(), vec![vec![None; values.len()]; fields.len()]);
    for (row, value) in values.iter().enumerate() {
        let map = match value {
            Value::Map(map) => map,
            Value::Null => continue,
            _ => return None,
        };
        for (key, value) in map.iter_entries() {
            let Value::Text(key) = key else { return None };
            let index = names.binary_search_by(|name| name.as_bytes().cmp(key.bytes())).ok()?;
            if children[index][row].replace(value).is_some() {
                return None;
            }
        }
    }
    let build_field = |((name, child_type), values): ((&String, _), Vec<Option<Value<'_>>>)| {
        build_child(
            name,
            Some(child_type),
            &values.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>(),
        )
    };
    let (fields, arrays): (Vec<_>, _) = fields.iter().zip(children).map(build_field).unzip();
    StructArray::try_new(fields.into(), arrays, make_null_buffer(values)).ok().map(to_array_ref)
}

fn try_build_maps(column: &Column, values: &[Value<'_>]) -> Option<ArrayRef> {
    let (mut entries, mut offsets) = ((Vec::new(), Vec::new()), vec![0]);
    for value in values {
        match value {
            Value::Map(map) => entries.extend(map.iter_entries()),
            Value::Null => {}
            _ => return None,
        }
        offsets.push(i32::try_from(entries.0.len()).ok()?);
    }
    let text_type = Column::new("", LogicalType::Text, TypeSystem::Typed);
    let (key_field, keys) =
        build_child("key", column.children.key.as_deref().or(Some(&text_type)), &entries.0);
    let (value_field, items) = build_child("value", column.children.value.as_deref(), &entries.1);
    let fields = vec![key_field.with_nullable(false), value_field];
    let entries = StructArray::try_new(fields.into(), vec![keys, items], None).ok()?;
    let field = Field::new("entries", DataType::Struct(entries.fields().clone()), false);
    let offsets = OffsetBuffer::new(offsets.into());
    MapArray::try_new(field.into(), offsets, entries, make_null_buffer(values), false).ok().map(to_array_ref)
}
