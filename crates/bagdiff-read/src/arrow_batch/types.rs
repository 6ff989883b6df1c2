//! The allowlist of Arrow types, and their logical types.

use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};

use super::DecodeResult;
use super::extension::Extension;
use crate::{ChildTypes, Column, LogicalType, MAX_DEPTH, SourceType, TimeResolution, TypeSystem};

/// Returns the column for `field`. Fails if its type, or one nested in it, is not supported.
pub(crate) fn convert_field(field: &Field) -> DecodeResult<Column> {
    convert_type(field, field.data_type(), 0).map_err(|error| format!("column {:?} {error}", field.name()))
}

pub(super) fn format_unsupported_type(data_type: &DataType) -> String {
    format!("has a type that cannot be compared: {:.80}; cast or drop the column", data_type.to_string())
}

fn make_column(field: &Field, data_type: LogicalType, source_type: Option<SourceType>) -> Column {
    Column { source_type, ..Column::new(field.name(), data_type, TypeSystem::Typed) }
}

/// `data_type` is the type of `field` or, if that is a dictionary, of its values.
fn convert_type(field: &Field, data_type: &DataType, depth: usize) -> DecodeResult<Column> {
    if depth > MAX_DEPTH {
        return Err(format!("has more than {MAX_DEPTH} levels of nesting, which is the limit"));
    }
    let extension = match data_type {
        DataType::Dictionary(..) => None,
        _ => Extension::parse(field, data_type)?,
    };
    let Some(extension) = extension else { return convert_storage_type(field, data_type, depth) };
    let named = |name: &str| Some(SourceType::Named(name.into()));
    Ok(match extension {
        Extension::Uuid => make_column(field, LogicalType::Uuid, None),
        Extension::Bool8 => make_column(field, LogicalType::Bool, None),
        Extension::Json => Column {
            type_system: TypeSystem::Json,
            ..make_column(field, LogicalType::Nested, Some(SourceType::Json))
        },
        Extension::Variant { .. } => make_column(field, LogicalType::Mixed, named("variant")),
        Extension::Int96 { is_utc } => {
            let (unit, zone) = (TimeResolution::Nanosecond, is_utc.then(|| "UTC".into()));
            make_column(field, LogicalType::Temporal, Some(SourceType::Timestamp { unit, zone }))
        }
        Extension::ParquetInterval { .. } => make_column(field, LogicalType::Interval, None),
        Extension::Labeled(label) => {
            let value = Some(convert_storage_type(field, data_type, depth + 1)?.into());
            let children = ChildTypes { value, ..ChildTypes::default() };
            Column { children, ..make_column(field, LogicalType::Nested, named(&label)) }
        }
    })
}

/// The match has no wildcard, so that a type added to Arrow must be classified here.
fn convert_storage_type(field: &Field, data_type: &DataType, depth: usize) -> DecodeResult<Column> {
    use DataType::*;
    let convert_child = |child: &Field| convert_type(child, child.data_type(), depth + 1);
    let mut children = ChildTypes::default();
    let (logical_type, source_type) = match data_type {
        Null => (LogicalType::Null, None),
        Boolean => (LogicalType::Bool, None),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => {
            let bits = 8 * data_type.primitive_width().unwrap_or_default() as u8;
            (
                LogicalType::Number,
                Some(SourceType::Integer { bits, is_signed: data_type.is_signed_integer() }),
            )
        }
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)) => {
            (LogicalType::Number, Some(SourceType::Decimal { precision, scale }))
        }
        Float16 => (LogicalType::Float16, None),
        Float32 => (LogicalType::Float32, None),
        Float64 => (LogicalType::Float64, None),
        Utf8 | LargeUtf8 | Utf8View => (LogicalType::Text, None),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => (LogicalType::Bytes, None),
        Date32 | Date64 => (LogicalType::Temporal, Some(SourceType::Date)),
        Timestamp(unit, zone) => {
            let zone = zone.as_deref().filter(|zone| !zone.is_empty()).map(String::from);
            (LogicalType::Temporal, Some(SourceType::Timestamp { unit: convert_unit(unit), zone }))
        }
        Time32(unit @ (TimeUnit::Second | TimeUnit::Millisecond))
        | Time64(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond)) => {
            (LogicalType::Time, Some(SourceType::Time(convert_unit(unit))))
        }
        Duration(unit) => (LogicalType::Duration, Some(SourceType::Duration(convert_unit(unit)))),
        Interval(IntervalUnit::YearMonth | IntervalUnit::DayTime | IntervalUnit::MonthDayNano) => {
            (LogicalType::Interval, None)
        }
        Dictionary(_, values) => return convert_type(field, values, depth + 1),
        RunEndEncoded(_, values) => {
            return Ok(Column { name: field.name().clone(), ..convert_child(values)? });
        }
        List(element)
        | LargeList(element)
        | ListView(element)
        | LargeListView(element)
        | FixedSizeList(element, _) => {
            children.element = Some(convert_child(element)?.into());
            (LogicalType::Nested, Some(SourceType::List))
        }
        Struct(fields) => {
            for field in fields {
                let column = convert_child(field)?;
                children.fields.entry(field.name().clone()).or_insert_with(|| column.clone()).unify(&column);
            }
            (LogicalType::Nested, Some(SourceType::Struct))
        }
        Map(entries, _)
            if let Struct(fields) = entries.data_type()
                && let [key, value] = &fields[..] =>
        {
            (children.key, children.value) =
                (Some(convert_child(key)?.into()), Some(convert_child(value)?.into()));
            (LogicalType::Nested, Some(SourceType::Map))
        }
        Union(..) | Map(..) | Time32(_) | Time64(_) => return Err(format_unsupported_type(data_type)),
    };
    Ok(Column { children, ..make_column(field, logical_type, source_type) })
}

fn convert_unit(unit: &TimeUnit) -> TimeResolution {
    match unit {
        TimeUnit::Second => TimeResolution::Second,
        TimeUnit::Millisecond => TimeResolution::Millisecond,
        TimeUnit::Microsecond => TimeResolution::Microsecond,
        TimeUnit::Nanosecond => TimeResolution::Nanosecond,
    }
}
