//! Converts the table of differences to Arrow batches that all have one schema.

use std::io;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, TimeUnit};
use bagdiff::{Error, Result};
use bagdiff_read::{Column, LogicalType, Row, RowCodec, SourceType, TableSchema, TimeResolution};
use bagdiff_table::{Diff, DiffKind, DiffRow};

use super::DifferenceTable;
use crate::record_batch::build_record_batch;

/// Returns the table that an [`Export`](super::Export) writes, as a schema and batches.
///
/// # Errors
///
/// If an input can no longer be read.
pub fn collect_differences(diff: &Diff) -> Result<(Schema, Vec<RecordBatch>)> {
    let (table, mut batches) = (DifferenceTable::new(diff), Vec::new());
    let (schema, arrow_schema) = choose_types(&table)?;
    visit_batches(&table, &schema, |batch| {
        batches.push(batch);
        Ok(())
    })?;
    Ok((arrow_schema, batches))
}

pub(super) fn convert_error(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Output(io::Error::other(error))
}

/// Passes `on_batch` the rows of `table` in batches, with the column types of `schema`.
pub(super) fn visit_batches(
    table: &DifferenceTable<'_>,
    schema: &TableSchema,
    mut on_batch: impl FnMut(RecordBatch) -> Result<()> + Send,
) -> Result<()> {
    DiffKind::DIFFERENCES.into_iter().try_for_each(|kind| {
        let serialize = |difference: DiffRow<'_>, out: &mut Vec<u8>| {
            RowCodec::write(&Row { values: &table.list_values(kind, &difference), ..difference.row }, out);
        };
        table.diff.render_rows(kind, serialize, |rows| {
            on_batch(build_record_batch(schema, rows, 0).map_err(convert_error)?)
        })
    })
}

/// Returns the schema under which every batch has the same Arrow types, and those types.
///
/// The Arrow type of a column depends on the values of a batch where the input declares none, as for JSON
/// numbers. If two batches disagree, the column is widened, and if they still do, it becomes text.
pub(super) fn choose_types(table: &DifferenceTable<'_>) -> Result<(TableSchema, Schema)> {
    let mut schema = table.schema.clone();
    // The Parquet writer does not support calendar intervals with nanoseconds.
    schema
        .columns
        .iter_mut()
        .filter(|column| column.data_type == LogicalType::Interval)
        .for_each(|column| column.data_type = LogicalType::Mixed);
    let mut is_widened = vec![false; schema.columns.len()];
    loop {
        let mut arrow_schema = build_record_batch(&schema, &[], 0).map_err(convert_error)?.schema();
        let mut seen_types = vec![Vec::new(); schema.columns.len()];
        if schema.columns.iter().any(|column| column.data_type != LogicalType::Text) {
            visit_batches(table, &schema, |batch| {
                arrow_schema = batch.schema();
                for (types, field) in seen_types.iter_mut().zip(arrow_schema.fields()) {
                    types.extend((!types.contains(field.data_type())).then(|| field.data_type().clone()));
                }
                Ok(())
            })?;
        }
        if seen_types.iter().all(|types| types.len() <= 1) {
            return Ok((schema, Schema::clone(&arrow_schema)));
        }
        for (index, types) in seen_types.iter().enumerate().filter(|(_, types)| types.len() > 1) {
            match std::mem::replace(&mut is_widened[index], true) {
                false => widen_column(&mut schema.columns[index], types),
                true => schema.columns[index].data_type = LogicalType::Mixed,
            }
        }
    }
}

/// Declares for `column` the widest of the `types` that its batches had.
fn widen_column(column: &mut Column, types: &[DataType]) {
    let get_scale = |data_type: &DataType| {
        if let DataType::Decimal128(_, scale) = data_type { Some(*scale) } else { None }
    };
    let get_timestamp = |data_type: &DataType| match data_type {
        DataType::Timestamp(unit, zone) => {
            Some((*unit == TimeUnit::Nanosecond, zone.as_deref().map(String::from)))
        }
        _ => None,
    };
    if let Some(scale) = types.iter().filter_map(get_scale).max() {
        column.source_type = Some(SourceType::Decimal { precision: 38, scale });
    } else if let Some((has_nanos, zone)) = types.iter().filter_map(get_timestamp).max() {
        let unit = if has_nanos { TimeResolution::Nanosecond } else { TimeResolution::Microsecond };
        column.source_type = Some(SourceType::Timestamp { unit, zone });
    } else if types.contains(&DataType::Float64) {
        column.data_type = LogicalType::Float64;
    }
}
