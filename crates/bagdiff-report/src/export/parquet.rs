//! Streams the table of differences to a Parquet file.

use std::fs::File;

use bagdiff::Result;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::DifferenceTable;
use super::batches::{choose_types, convert_error, visit_batches};

/// A row group is closed at this size, which bounds the writer's memory.
const MAX_ROW_GROUP_BYTES: usize = 8 << 20;

pub(super) fn write_parquet(table: &DifferenceTable<'_>, file: &File) -> Result<()> {
    let (schema, arrow_schema) = choose_types(table)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer =
        ArrowWriter::try_new(file, arrow_schema.into(), Some(properties)).map_err(convert_error)?;
    visit_batches(table, &schema, |batch| {
        writer.write(&batch).map_err(convert_error)?;
        if writer.memory_size() < MAX_ROW_GROUP_BYTES {
            Ok(())
        } else {
            writer.flush().map_err(convert_error)
        }
    })?;
    writer.close().map(drop).map_err(convert_error)
}
