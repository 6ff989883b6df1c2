//! Maps a Parquet schema to Arrow fields that lose no information. Logical types are an allowlist.

use std::io;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::calendar::{HybridCalendar, is_from_spark};
use super::footer::{Footer, RowGroup};
use super::thrift::make_data_error;
use crate::formats::arrow::PandasIndex;

/// How the pages of a file are decoded.
#[derive(Clone)]
pub(super) struct FileSchema {
    /// The Parquet schema, with the replacements of [`rewrite_type`] and without row groups.
    pub metadata: Arc<ParquetMetaData>,
    /// The Arrow field of each top-level Parquet field.
    pub fields: Fields,
    pub calendar: HybridCalendar,
    pub pandas_index: Option<PandasIndex>,
}

/// How a leaf column departs from the mapping of the `parquet` crate.
#[derive(Clone, Copy, PartialEq)]
enum Conversion {
    Default,
    /// The crate overflows outside the years 1677 to 2262, or else drops nanoseconds.
    Int96,
    /// The crate drops either the months or the days and milliseconds.
    Interval,
    Uuid,
    Json,
    Enum,
    /// The first leaf of a VARIANT group, which the crate reads as a plain struct.
    Variant,
}

/// The conventions of the program that wrote a file.
#[derive(Clone, Copy)]
struct Writer {
    /// INT96 values are instants.
    is_spark: bool,
    /// The milliseconds of an INTERVAL are signed, although Parquet specifies an unsigned integer.
    is_arrow: bool,
}

impl FileSchema {
    /// Fails if the schema is malformed or has a type that is not supported.
    pub fn new(footer: &Footer) -> io::Result<Self> {
        let stored = ParquetMetaDataReader::decode_schema(&footer.schema).map_err(make_data_error)?;
        let mut conversions = Vec::new();
        let rewritten = (stored.root_schema().get_fields().iter())
            .map(|field| rewrite_type(field, field.name(), &mut conversions))
            .collect::<io::Result<_>>()?;
        let root = Type::group_type_builder(stored.name()).with_fields(rewritten).build();
        let descriptor = SchemaDescriptor::new(root.map_err(make_data_error)?.into());
        let metadata = FileMetaData::new(1, 0, None, None, descriptor.into(), None);
        let metadata = Arc::new(ParquetMetaData::new(metadata, Vec::new()));

        let schema = parquet_to_arrow_schema(&stored, Some(&footer.key_values)).map_err(make_data_error)?;
        let writer = Writer {
            is_spark: is_from_spark(&footer.key_values),
            is_arrow: footer.key_values.iter().any(|pair| pair.key == ARROW_SCHEMA_META_KEY),
        };
        let mut conversions = conversions.into_iter();
        let fields: Fields =
            schema.fields().iter().map(|field| convert_field(field, &mut conversions, writer)).collect();
        // The decoder ignores a requested type or extension that it cannot produce, and this call reports it.
        let options = ArrowReaderOptions::new().with_schema(Schema::new(fields.clone()).into());
        ArrowReaderMetadata::try_new(metadata.clone(), options).map_err(|error| {
            io::Error::new(io::ErrorKind::Unsupported, format!("a column type is not supported: {error}"))
        })?;
        let pandas_index = PandasIndex::parse(&schema)?;
        Ok(Self { metadata, fields, calendar: HybridCalendar::detect(&footer.key_values), pandas_index })
    }

    /// Returns `fields` with a dictionary type for each top-level text column whose chunk in `group` has mostly
    /// dictionary indices. The values of such a column are then decoded and encoded once.
    pub fn keep_dictionaries(&self, group: &RowGroup) -> Fields {
        let mut fields = self.fields.to_vec();
        for (leaf_index, _) in
            group.chunks.iter().enumerate().filter(|(_, chunk)| chunk.has_small_dictionary())
        {
            let field = &mut fields[self.descriptor().get_column_root_idx(leaf_index)];
            if *field.data_type() == DataType::Utf8View && field.extension_type_name().is_none() {
                let data_type = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
                *field = Field::new(field.name(), data_type, field.is_nullable()).into();
            }
        }
        fields.into()
    }

    pub fn descriptor(&self) -> &SchemaDescriptor {
        self.metadata.file_metadata().schema_descr()
    }
}

/// Returns the conversion for `node`, or the name of its type if that is not supported.
fn classify_type(node: &Type) -> Result<Conversion, String> {
    use LogicalType::*;
    let info = node.get_basic_info();
    match (info.logical_type_ref(), info.converted_type()) {
        _ if node.is_group() && node.get_fields().is_empty() => Err("group without fields".into()),
        (Some(Json), _) | (None, ConvertedType::JSON) => Ok(Conversion::Json),
        (Some(Enum), _) | (None, ConvertedType::ENUM) => Ok(Conversion::Enum),
        (Some(Uuid), _) => Ok(Conversion::Uuid),
        (None, ConvertedType::INTERVAL) => Ok(Conversion::Interval),
        (Some(Bson), _) | (None, ConvertedType::BSON) => Err("BSON".into()),
        (Some(Variant(variant)), _) => match variant.specification_version {
            None | Some(1) if node.is_group() && node.get_fields()[0].is_primitive() => {
                Ok(Conversion::Variant)
            }
            _ => Err("VARIANT in an unknown version or layout".into()),
        },
        (Some(Geometry(_)), _) => Err("GEOMETRY".into()),
        (Some(Geography(_)), _) => Err("GEOGRAPHY".into()),
        (Some(File), _) => Err("FILE".into()),
        (Some(_Unknown { field_id }), _) => Err(format!("with the unknown ID {field_id}")),
        (None, _) if node.is_primitive() && node.get_physical_type() == PhysicalType::INT96 => {
            Ok(Conversion::Int96)
        }
        (Some(String | Map | List | Decimal(_) | Date | Time(_) | Timestamp(_)), _)
        | (Some(Integer(_) | Unknown | Float16) | None, _) => Ok(Conversion::Default),
    }
}

/// Replaces INT96 and INTERVAL by 12 raw bytes, which are encoded identically, and JSON and ENUM by STRING,
/// whose UTF-8 the decoder validates. Appends the conversion of each leaf to `conversions`.
fn rewrite_type(node: &TypePtr, column_name: &str, conversions: &mut Vec<Conversion>) -> io::Result<TypePtr> {
    let conversion = classify_type(node).map_err(|type_name| {
        let message =
            format!("column {column_name:?} has the Parquet type {type_name}, which cannot be compared");
        io::Error::new(io::ErrorKind::Unsupported, message)
    })?;
    let info = node.get_basic_info();
    let rewritten = if node.is_group() {
        let first_leaf = conversions.len();
        let fields = node.get_fields().iter().map(|field| rewrite_type(field, column_name, conversions));
        let fields = fields.collect::<io::Result<_>>()?;
        if conversion == Conversion::Variant {
            conversions[first_leaf] = conversion;
        }
        Ok(Type::GroupType { basic_info: info.clone(), fields })
    } else {
        conversions.push(conversion);
        let builder = match conversion {
            Conversion::Default | Conversion::Uuid | Conversion::Variant => return Ok(node.clone()),
            Conversion::Int96 | Conversion::Interval => {
                Type::primitive_type_builder(info.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY).with_length(12)
            }
            Conversion::Json | Conversion::Enum => {
                Type::primitive_type_builder(info.name(), PhysicalType::BYTE_ARRAY)
                    .with_logical_type(Some(LogicalType::String))
            }
        };
        builder.with_repetition(info.repetition()).build()
    };
    rewritten.map(Arc::new).map_err(make_data_error)
}

/// Applies one of `conversions` to each leaf of `field`.
fn convert_field(
    field: &Field,
    conversions: &mut std::vec::IntoIter<Conversion>,
    writer: Writer,
) -> FieldRef {
    use DataType::*;
    let starts_variant = conversions.as_slice().first() == Some(&Conversion::Variant);
    let mut convert = |child: &FieldRef| convert_field(child, conversions, writer);
    let (data_type, extension) = match field.data_type() {
        Struct(children) => {
            let is_variant = starts_variant && !children[0].data_type().is_nested();
            (
                Struct(children.iter().map(convert).collect()),
                is_variant.then_some(("arrow.parquet.variant", "")),
            )
        }
        Map(entries, is_sorted) => (Map(convert(entries), *is_sorted), None),
        FixedSizeList(element, len) => (FixedSizeList(convert(element), *len), None),
        List(element) | LargeList(element) | ListView(element) | LargeListView(element) => {
            (List(convert(element)), None)
        }
        leaf => {
            // The keys of a dictionary type can overflow when a batch spans row groups.
            let leaf = if let Dictionary(_, values) = leaf { values } else { leaf };
            match (conversions.next().unwrap_or(Conversion::Default), leaf) {
                (Conversion::Int96, _) => {
                    let is_utc = writer.is_spark || matches!(leaf, Timestamp(_, Some(_)));
                    (FixedSizeBinary(12), Some(("parquet.int96", if is_utc { "UTC" } else { "" })))
                }
                (Conversion::Interval, _) => (
                    FixedSizeBinary(12),
                    Some(("parquet.interval", if writer.is_arrow { "signed" } else { "" })),
                ),
                (Conversion::Uuid, _) => (FixedSizeBinary(16), Some(("arrow.uuid", ""))),
                (Conversion::Json, _) => (Utf8View, Some(("arrow.json", ""))),
                // Views reference the pages, so a dictionary entry is not copied for each row.
                (Conversion::Enum, _) | (_, Utf8 | LargeUtf8) => (Utf8View, None),
                (_, Binary | LargeBinary) => (BinaryView, None),
                (Conversion::Default | Conversion::Variant, _) => (leaf.clone(), None),
            }
        }
    };
    let mut field =
        Field::new(field.name(), data_type, field.is_nullable()).with_metadata(field.metadata().clone());
    if let Some((name, metadata)) = extension {
        field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY.to_owned(), name.to_owned());
        field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY.to_owned(), metadata.to_owned());
    }
    field.into()
}
