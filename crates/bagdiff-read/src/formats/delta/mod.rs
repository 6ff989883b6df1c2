//! Delta Lake tables. `delta_kernel` resolves a snapshot, and the Parquet reader decodes its files.

mod actions;
mod engine;
mod snapshot;
mod types;

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bagdiff::{Error, Resources, Result, SizeEstimate};
use bumpalo::Bump;

use super::parquet::ParquetTable;
use crate::storage::{Directory, FileSet};
use crate::{
    Column, HeaderMode, LogicalType, NestedBuilder, ReadOptions, RowBatch, RowBatchCallback, ScanRequest,
    SourceType, Table, TableReader, TableSchema, TypeSystem, Value, ValueBatch, ValueBatchCallback,
    catch_decoder_panic,
};
use snapshot::Snapshot;

struct DeltaTable {
    schema: TableSchema,
    snapshot: Snapshot,
    /// Its first columns are those of `schema`, under their physical names. The others have been dropped.
    stored: ParquetTable,
    /// The columns whose stored values do not have the current type.
    converted_columns: Vec<usize>,
    /// For each file that has a deletion vector, whether each of its rows is deleted.
    deletions: Vec<Option<BooleanBuffer>>,
}

/// Opens the version of the table in `directory` that `options` selects.
pub(crate) fn open(
    directory: &Arc<dyn Directory>,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Box<dyn Table>> {
    let name = directory.get_name();
    if options.raw_terminator.is_some() {
        return Err(Error::input(&name, "a Delta Lake table has no raw records"));
    }
    let snapshot =
        catch_decoder_panic(&name, || Snapshot::resolve(directory, options.table_version, resources))?;
    let entries: Vec<_> = snapshot.files.iter().map(|file| file.entry.clone()).collect();
    let files = directory.get_files(&entries).map_err(|error| match error {
        Error::Read { name: path, source } if source.kind() == std::io::ErrorKind::NotFound => {
            let version = snapshot.version;
            Error::input(
                &name,
                format!("version {version} needs {path}, which is missing or has been vacuumed"),
            )
        }
        other => other,
    })?;
    let file_set = FileSet::from_shards(0, name.clone(), files);
    let physical_columns = snapshot
        .fields
        .iter()
        .map(|field| Column::new(&field.physical_name, LogicalType::Null, TypeSystem::Typed));
    let stored = ParquetTable::open_with_columns(&file_set, Some(physical_columns.collect()), resources)?;
    check_stored_columns(&name, &snapshot, &stored.schema().columns)?;

    let needs_conversion = |&index: &usize| {
        !snapshot.partition_columns.contains(&index)
            && snapshot.fields[index]
                .needs_conversion(&stored.schema().columns[index], stored.layout_count() > 1)
    };
    let columns = snapshot.fields.iter().map(|field| field.column.clone()).collect();
    Ok(Box::new(DeltaTable {
        schema: TableSchema {
            files: file_set.list_file_names(),
            ..TableSchema::new(&name, HeaderMode::Named, columns)?
        },
        converted_columns: (0..snapshot.fields.len()).filter(needs_conversion).collect(),
        deletions: read_deletions(&snapshot, &stored, resources)?,
        snapshot,
        stored,
    }))
}

/// Fails if a column of the data files might be misread.
fn check_stored_columns(name: &str, snapshot: &Snapshot, stored_columns: &[Column]) -> Result<()> {
    let mut unknown_names: Vec<_> =
        stored_columns[snapshot.fields.len()..].iter().map(|column| column.name.clone()).collect();
    for (field, stored) in snapshot.fields.iter().zip(stored_columns) {
        let mut has_raw_variant = false;
        field.visit_stored(stored, &mut |field, stored| {
            has_raw_variant |= field.is_variant()
                && stored.data_type != LogicalType::Null
                && !matches!(stored.source_type, Some(SourceType::Named(_)));
            unknown_names
                .extend(stored.children.fields.keys().filter(|name| !field.has_child(name)).cloned());
        });
        if has_raw_variant {
            let column = &field.column.name;
            let message = format!(
                "column {column:?} has variants that lack Parquet's VARIANT annotation, which is not supported"
            );
            return Err(Error::input(name, message));
        }
    }
    // Writers name a mapped column `col-UUID` in every file, so that it can be found by its name. Any other
    // unknown name may be that of a current column, in a file that was imported from Iceberg.
    let is_ambiguous =
        |name: &&String| snapshot.has_field_ids && !name.starts_with("col-") && !name.starts_with('_');
    unknown_names.iter().find(is_ambiguous).map_or(Ok(()), |column| {
        let message = format!(
            "the stored column {column:?} can be identified only by its field ID, which is not supported"
        );
        Err(Error::input(name, message).with_hint("rewrite the data files, as OPTIMIZE does"))
    })
}

fn read_deletions(
    snapshot: &Snapshot,
    stored: &ParquetTable,
    resources: &Resources,
) -> Result<Vec<Option<BooleanBuffer>>> {
    let mut row_counts = vec![0; snapshot.files.len()];
    (0..)
        .map_while(|index| stored.locate_split(index))
        .for_each(|(file_index, rows)| row_counts[file_index] = rows.end);
    let read_file = |(file_index, row_count): (usize, u64)| {
        resources.progress.check_cancelled()?;
        let name = &stored.schema().files[file_index];
        let deleted_rows =
            catch_decoder_panic(name, || snapshot.read_deleted_rows(&snapshot.files[file_index]))?;
        let Some(deleted_rows) = deleted_rows else { return Ok(None) };
        if let Some(row) = deleted_rows.iter().find(|&&row| row >= row_count) {
            let message = format!(
                "its deletion vector has row {}, but the file has {row_count} rows",
                row.saturating_add(1)
            );
            return Err(Error::input(name, message));
        }
        let mut is_deleted = BooleanBufferBuilder::new(row_count as usize);
        is_deleted.append_n(row_count as usize, false);
        deleted_rows.iter().for_each(|&row| is_deleted.set_bit(row as usize, true));
        Ok(Some(is_deleted.finish()))
    };
    row_counts.into_iter().enumerate().map(read_file).collect()
}

impl DeltaTable {
    /// Returns, for each column, its value in all rows of a file if it is a partition column.
    fn list_constants(&self, file_index: usize) -> Vec<Option<Value<'_>>> {
        let mut constants = vec![None; self.schema.columns.len()];
        let values = &self.snapshot.files[file_index].partition_values;
        for (&index, value) in self.snapshot.partition_columns.iter().zip(values) {
            constants[index] = Some(value.as_value());
        }
        constants
    }

    /// Drops the deleted rows and columns of `batch`, converts its values and adds the partition values.
    fn convert_batch(&self, batch: &ValueBatch<'_>, on_batch: ValueBatchCallback<'_>) -> Result<()> {
        let (file_index, arena, mut builder) = (batch.file_index, Bump::new(), NestedBuilder::default());
        let constants = self.list_constants(file_index);
        let mut converted = ValueBatch::new(file_index, constants.len(), false);
        converted.values.reserve(batch.values.len());
        let deletions = self.deletions[file_index].as_ref();
        for row in batch
            .iter()
            .filter(|row| deletions.is_none_or(|is_deleted| !is_deleted.value(row.line as usize - 1)))
        {
            let start = converted.values.len();
            converted.locations.push((row.index, row.line));
            converted
                .values
                .extend(constants.iter().zip(row.values).map(|(constant, value)| constant.unwrap_or(*value)));
            for &index in &self.converted_columns {
                let (field, value) = (&self.snapshot.fields[index], row.values[index]);
                converted.values[start + index] =
                    field.convert_value(value, &mut builder, &arena).ok_or_else(|| {
                        let (column, text) = (&field.column, value.to_str().unwrap_or_default());
                        let message = format!(
                            "column {:?} has the type {}, but the file stores {text:.80} in another type",
                            column.name,
                            column.format_type()
                        );
                        Error::input_at(&self.schema.files[file_index], row.line, message)
                    })?;
            }
        }
        converted.flush(on_batch)
    }
}

impl Table for DeltaTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        let deleted_count: usize = self.deletions.iter().flatten().map(BooleanBuffer::count_set_bits).sum();
        let stored = self.stored.estimate_size()?;
        Some(SizeEstimate { record_count: stored.record_count - deleted_count as u64, ..stored })
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(DeltaReader { table: self, stored: self.stored.open_reader() })
    }

    fn estimate_reader_memory(&self) -> usize {
        self.stored.estimate_reader_memory()
    }
}

struct DeltaReader<'a> {
    table: &'a DeltaTable,
    stored: Box<dyn TableReader + 'a>,
}

impl TableReader for DeltaReader<'_> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        self.stored.read(split_index, rows, &mut |batch| self.table.convert_batch(batch, on_batch))
    }

    fn scan(&mut self, request: ScanRequest<'_>, on_batch: RowBatchCallback<'_>) -> Result<bool> {
        let table = self.table;
        let Some((file_index, _)) = table.stored.locate_split(request.split_index) else { return Ok(false) };
        let constants = table.list_constants(file_index);
        let is_read = |index: usize| {
            matches!(constants.get(index), Some(None))
                && request.projection.is_none_or(|is_used| is_used[index])
        };
        if table.deletions[file_index].is_some()
            || table.converted_columns.iter().any(|&index| is_read(index))
        {
            return self
                .read(request.split_index, request.rows, &mut |batch| on_batch(RowBatch::Values(batch)));
        }
        let projection: Vec<_> = (0..table.stored.schema().columns.len()).map(is_read).collect();
        self.stored.scan(ScanRequest { projection: Some(&projection), ..request }, &mut |batch| match batch {
            RowBatch::Arrow(batch) => on_batch(RowBatch::Arrow(&batch.with_constants(&constants))),
            RowBatch::Values(batch) => {
                table.convert_batch(batch, &mut |batch| on_batch(RowBatch::Values(batch)))
            }
            _ => unreachable!("Parquet has no CSV batches"),
        })
    }
}
