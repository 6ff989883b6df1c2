//! The allowlist of Delta Lake types, and the conversion of stored values to them.
//!
//! A data file keeps the names and types that its columns had when it was written.

use bumpalo::Bump;
use delta_kernel::expressions::Scalar;
use delta_kernel::schema::{DataType, PrimitiveType, StructField};
use delta_kernel::table_features::ColumnMappingMode;

use crate::time::{SECONDS_PER_DAY, Timespec};
use crate::{
    ChildTypes, Column, LogicalType, MAX_DEPTH, NestedBuilder, PaddedBytes, SourceType, TimeResolution,
    TypeSystem, Value,
};

const VARIANT: &str = "variant";

/// A column of the table, or a position inside the nested values of one.
pub(super) struct Field {
    pub column: Column,
    /// The name in the data files.
    pub physical_name: String,
    /// The fields of a struct, the element of a list, or the key and the value of a map.
    children: Vec<Field>,
}

impl Field {
    /// Fails with a description of the type if it, or one nested in it, is not supported.
    pub fn new(field: &StructField, mode: ColumnMappingMode, depth: usize) -> Result<Self, String> {
        use {LogicalType as Logical, PrimitiveType::*};
        if depth > MAX_DEPTH {
            return Err(format!("a type with more than {MAX_DEPTH} levels of nesting"));
        }
        let make_child =
            |data_type: &DataType| Self::new(&StructField::nullable("", data_type.clone()), mode, depth + 1);
        let integer = |bits| (Logical::Number, Some(SourceType::Integer { bits, is_signed: true }));
        let timestamp = |zone: Option<&str>| {
            let (unit, zone) = (TimeResolution::Microsecond, zone.map(str::to_owned));
            (Logical::Temporal, Some(SourceType::Timestamp { unit, zone }))
        };
        let (mut children, mut child_types) = (Vec::new(), ChildTypes::default());
        let (data_type, source_type) = match &field.data_type {
            DataType::Primitive(Void) => (Logical::Null, None),
            DataType::Primitive(Boolean) => (Logical::Bool, None),
            DataType::Primitive(Byte) => integer(8),
            DataType::Primitive(Short) => integer(16),
            DataType::Primitive(Integer) => integer(32),
            DataType::Primitive(Long) => integer(64),
            DataType::Primitive(Decimal(decimal)) => {
                let (precision, scale) = (decimal.precision(), decimal.scale() as i8);
                (Logical::Number, Some(SourceType::Decimal { precision, scale }))
            }
            DataType::Primitive(Float) => (Logical::Float32, None),
            DataType::Primitive(Double) => (Logical::Float64, None),
            DataType::Primitive(String) => (Logical::Text, None),
            DataType::Primitive(Binary) => (Logical::Bytes, None),
            DataType::Primitive(Date) => (Logical::Temporal, Some(SourceType::Date)),
            DataType::Primitive(Timestamp) => timestamp(Some("UTC")),
            DataType::Primitive(TimestampNtz) => timestamp(None),
            DataType::Variant(_) => (Logical::Mixed, Some(SourceType::Named(VARIANT.into()))),
            DataType::Array(array) => {
                children.push(make_child(&array.element_type)?);
                child_types.element = Some(children[0].column.clone().into());
                (Logical::Nested, Some(SourceType::List))
            }
            DataType::Map(map) => {
                children.extend([make_child(&map.key_type)?, make_child(&map.value_type)?]);
                [child_types.key, child_types.value] =
                    [0, 1].map(|index| Some(children[index].column.clone().into()));
                (Logical::Nested, Some(SourceType::Map))
            }
            DataType::Struct(schema) => {
                children = schema
                    .fields()
                    .map(|child| Self::new(child, mode, depth + 1))
                    .collect::<Result<_, _>>()?;
                child_types.fields =
                    children.iter().map(|child| (child.column.name.clone(), child.column.clone())).collect();
                (Logical::Nested, Some(SourceType::Struct))
            }
            other => return Err(format!("the type {other}")),
        };
        let column = Column {
            source_type,
            children: child_types,
            ..Column::new(field.name(), data_type, TypeSystem::Typed)
        };
        Ok(Self { column, physical_name: field.physical_name(mode).into(), children })
    }

    /// Returns whether values of the `stored` type must go through [`convert_value`](Self::convert_value). It is
    /// the union over all files, so if they `differ`, a struct may lack fields in some.
    pub fn needs_conversion(&self, stored: &Column, differ: bool) -> bool {
        let ChildTypes { element, key, value, fields } = &stored.children;
        let child_needs_conversion = |child: &Self, stored: Option<&Column>| {
            stored.is_none_or(|stored| child.needs_conversion(stored, differ))
        };
        match (&self.column.source_type, &stored.source_type) {
            _ if stored.data_type == LogicalType::Null => false,
            _ if stored.data_type != self.column.data_type => true,
            (
                Some(SourceType::Timestamp { zone, .. }),
                Some(SourceType::Timestamp { zone: stored_zone, .. }),
            ) => zone.is_some() != stored_zone.is_some(),
            (Some(SourceType::Struct), Some(SourceType::Struct)) => {
                differ
                    || fields.len() != self.children.len()
                    || self.children.iter().any(|child| {
                        child.physical_name != child.column.name
                            || child_needs_conversion(child, fields.get(&child.physical_name))
                    })
            }
            (expected, actual) if expected != actual => true,
            (Some(SourceType::List), _) => child_needs_conversion(&self.children[0], element.as_deref()),
            (Some(SourceType::Map), _) => (self.children.iter().zip([key, value]))
                .any(|(child, stored)| child_needs_conversion(child, stored.as_deref())),
            _ => false,
        }
    }

    /// Calls `on_field` with this field and each one nested in it, beside its `stored` type, if a file has it.
    pub fn visit_stored(&self, stored: &Column, on_field: &mut impl FnMut(&Self, &Column)) {
        on_field(self, stored);
        let ChildTypes { element, key, value, fields } = &stored.children;
        for (index, child) in self.children.iter().enumerate() {
            let stored = match self.column.source_type {
                Some(SourceType::List) => element.as_deref(),
                Some(SourceType::Map) => [key, value][index].as_deref(),
                _ => fields.get(&child.physical_name),
            };
            stored.inspect(|stored| child.visit_stored(stored, on_field));
        }
    }

    pub fn is_variant(&self) -> bool {
        self.column.data_type == LogicalType::Mixed
    }

    pub fn has_child(&self, physical_name: &str) -> bool {
        self.children.iter().any(|child| child.physical_name == physical_name)
    }

    /// Converts a stored `value` to the type of the field. Returns `None` if it is not of that or a narrower type.
    pub fn convert_value<'a>(
        &self,
        value: Value<'a>,
        builder: &mut NestedBuilder,
        arena: &'a Bump,
    ) -> Option<Value<'a>> {
        if self.children.is_empty() {
            return self.convert_scalar(value);
        }
        self.push_value(value, builder)?;
        builder.finish_in(arena)
    }

    fn convert_scalar<'a>(&self, value: Value<'a>) -> Option<Value<'a>> {
        use LogicalType as Logical;
        Some(match (self.column.data_type, &self.column.source_type, value) {
            (Logical::Mixed, ..) | (.., Value::Null) => value,
            (Logical::Float64, _, Value::Float32(float)) => Value::Float64(float.into()),
            (Logical::Float64, _, Value::Decimal(integer, 0)) => {
                Value::Float64(i32::try_from(integer).ok()?.into())
            }
            (Logical::Text, _, Value::Bytes(bytes)) => str::from_utf8(bytes.bytes()).map(Value::text).ok()?,
            (Logical::Bytes, _, Value::Text(text)) => Value::Bytes(text),
            (_, Some(SourceType::Timestamp { zone, .. }), Value::DateTime(time) | Value::Instant(time)) => {
                if zone.is_some() {
                    Value::Instant(time)
                } else {
                    Value::DateTime(time)
                }
            }
            (_, Some(SourceType::Timestamp { zone: None, .. }), Value::Date(time)) => Value::DateTime(time),
            (_, Some(SourceType::Date), Value::Date(_)) => value,
            (Logical::Temporal | Logical::Nested, ..) => return None,
            (data_type, ..) => (LogicalType::of(&value) == data_type).then_some(value)?,
        })
    }

    fn push_value(&self, value: Value<'_>, builder: &mut NestedBuilder) -> Option<()> {
        match (&self.column.source_type, value) {
            (Some(SourceType::List), Value::List(list)) => {
                builder.begin_list();
                list.iter().try_for_each(|element| self.children[0].push_value(element, builder))?;
            }
            (Some(SourceType::Map), Value::Map(map)) => {
                builder.begin_map();
                for (key, value) in map.iter_entries() {
                    self.children[0].push_value(key, builder)?;
                    self.children[1].push_value(value, builder)?;
                }
            }
            (Some(SourceType::Struct), Value::Map(map)) => {
                builder.begin_map();
                for child in &self.children {
                    let name = child.physical_name.as_bytes();
                    let is_field = |(key, _): &(Value<'_>, _)| matches!(key, Value::Text(key) if key.bytes().eq_ignore_ascii_case(name));
                    builder.push(&Value::text(&child.column.name));
                    child.push_value(
                        map.iter_entries().find(is_field).map_or(Value::Null, |entry| entry.1),
                        builder,
                    )?;
                }
            }
            _ => return self.convert_scalar(value).map(|value| builder.push(&value)),
        }
        builder.end();
        Some(())
    }
}

/// The value of a partition column in one file.
#[derive(Clone, PartialEq)]
pub(super) struct PartitionValue(Scalar, String);

impl PartitionValue {
    /// Parses the `text` of the log. Fails with a message if it is not a value of a supported `data_type`.
    pub fn parse(text: Option<&str>, data_type: &DataType) -> Result<Self, String> {
        let scalar = match (text, data_type) {
            // Writers do not agree on how to escape bytes.
            (_, DataType::Primitive(PrimitiveType::Binary)) => {
                return Err("binary partition values are not supported".into());
            }
            (None, _) => Scalar::Null(data_type.clone()),
            (Some(text), DataType::Primitive(PrimitiveType::String)) => text.into(),
            (Some(text), DataType::Primitive(primitive)) => {
                primitive.parse_scalar(text).map_err(|error| error.to_string())?
            }
            _ => return Err(format!("partition values of the type {data_type} are not supported")),
        };
        let number_text = match &scalar {
            Scalar::Decimal(decimal) => format!("{}e-{}", decimal.bits(), decimal.ty().scale()),
            _ => String::new(),
        };
        Ok(Self(scalar, number_text))
    }

    pub fn as_value(&self) -> Value<'_> {
        match self.0 {
            Scalar::Boolean(flag) => Value::Bool(flag),
            Scalar::Byte(integer) => Value::Decimal(integer.into(), 0),
            Scalar::Short(integer) => Value::Decimal(integer.into(), 0),
            Scalar::Integer(integer) => Value::Decimal(integer.into(), 0),
            Scalar::Long(integer) => Value::Decimal(integer, 0),
            Scalar::Decimal(ref decimal) => match decimal.bits().try_into() {
                Ok(units) => Value::Decimal(units, decimal.ty().scale()),
                Err(_) => Value::Number(PaddedBytes::new(self.1.as_bytes())),
            },
            Scalar::Float(float) => Value::Float32(float),
            Scalar::Double(float) => Value::Float64(float),
            Scalar::String(ref text) => Value::text(text),
            Scalar::Date(days) => Value::Date(Timespec::from_units::<1>(i64::from(days) * SECONDS_PER_DAY)),
            Scalar::Timestamp(micros) => Value::Instant(Timespec::from_units::<1_000_000>(micros)),
            Scalar::TimestampNtz(micros) => Value::DateTime(Timespec::from_units::<1_000_000>(micros)),
            Scalar::Null(_) => Value::Null,
            _ => unreachable!("`Field::new` and `parse` refuse every other type"),
        }
    }
}
