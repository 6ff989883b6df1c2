//! Resolves one version of a table to its columns and its live files.

use std::sync::Arc;

use bagdiff::{Error, Resources, Result};
use delta_kernel::scan::StatsOptions;
use delta_kernel::scan::state::{DvInfo, ScanFile};
use delta_kernel::table_features::ColumnMappingMode;

use super::engine::LogEngine;
use super::types::{Field, PartitionValue};
use crate::storage::{Directory, FileEntry};

pub(super) struct Snapshot {
    engine: LogEngine,
    pub version: u64,
    pub fields: Vec<Field>,
    /// The indices in `fields` of the partition columns.
    pub partition_columns: Vec<usize>,
    /// Columns are identified by their Parquet field IDs.
    pub has_field_ids: bool,
    /// The live files in name order.
    pub files: Vec<DataFile>,
}

pub(super) struct DataFile {
    pub entry: FileEntry,
    /// One value for each partition column.
    pub partition_values: Box<[PartitionValue]>,
    deletion_vector: Option<Box<DvInfo>>,
}

impl Snapshot {
    /// Replays the log up to `version`, or to its end. Fails if the table needs a feature that is not supported.
    pub fn resolve(
        directory: &Arc<dyn Directory>,
        version: Option<u64>,
        resources: &Resources,
    ) -> Result<Self> {
        let (engine, name) = (LogEngine::new(directory, resources)?, directory.get_name());
        let mut builder = delta_kernel::Snapshot::builder_for(engine.root());
        if let Some(version) = version {
            if let Some(latest) = engine.get_latest_version().filter(|&latest| latest < version) {
                return Err(Error::input(
                    &name,
                    format!("there is no version {version}; the latest is {latest}"),
                ));
            }
            builder = builder.at_version(version);
        }
        let snapshot = builder.build(&engine).map_err(|error| engine.convert_error(error))?;
        let (schema, configuration) = (snapshot.schema(), snapshot.table_configuration());
        let mode = configuration.column_mapping_mode();
        let make_column_error =
            |column: &str, message| Error::input(&name, format!("column {column:?} {message}"));
        let fields = schema.fields().map(|field| {
            Field::new(field, mode, 0).map_err(|type_name| {
                make_column_error(field.name(), format!("has {type_name}, which cannot be compared"))
            })
        });
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let partitions = configuration.logical_partition_columns().iter().map(|column| {
            (schema.field_with_index(column)).ok_or_else(|| {
                make_column_error(column, "partitions the table, but is not in its schema".into())
            })
        });
        let partitions = partitions.collect::<Result<Vec<_>>>()?;

        let convert_file = |file: ScanFile| {
            let partition_values = partitions.iter().map(|&(index, field)| {
                let physical_name = &fields[index].physical_name;
                let text = file.partition_values.get(physical_name).or_else(|| {
                    let mut entries = file.partition_values.iter();
                    entries.find(|(key, _)| key.eq_ignore_ascii_case(physical_name)).map(|(_, text)| text)
                });
                PartitionValue::parse(text.map(String::as_str), &field.data_type)
                    .map_err(|message| make_column_error(field.name(), format!("cannot be read: {message}")))
            });
            Ok(DataFile {
                entry: (engine.resolve_path(&file.path)?, file.size as u64),
                partition_values: partition_values.collect::<Result<_>>()?,
                deletion_vector: file.dv_info.has_vector().then(|| file.dv_info.clone().into()),
            })
        };
        let scan =
            snapshot.clone().scan_builder().with_stats(StatsOptions::none()).without_row_transforms().build();
        let scan = scan.map_err(|error| engine.convert_error(error))?;
        let mut files = Vec::new();
        for batch in scan.scan_metadata(&engine).map_err(|error| engine.convert_error(error))? {
            let batch = batch.map_err(|error| engine.convert_error(error))?;
            for file in
                batch.visit_scan_files(Vec::new(), Vec::push).map_err(|error| engine.convert_error(error))?
            {
                files.push(convert_file(file)?);
            }
        }
        files.sort_unstable_by(|a: &DataFile, b| a.entry.cmp(&b.entry));
        if let Some([file, _]) = files.array_windows().find(|[a, b]| a.entry.0 == b.entry.0) {
            return Err(Error::input(
                &name,
                format!("the log adds {} twice without removing it", file.entry.0),
            ));
        }
        let partition_columns = partitions.iter().map(|&(index, _)| index).collect();
        let has_field_ids = mode == ColumnMappingMode::Id;
        Ok(Self { engine, version: snapshot.version(), fields, partition_columns, has_field_ids, files })
    }

    /// Returns the 0-based positions of the rows of `file` that its deletion vector removes, if it has one.
    pub fn read_deleted_rows(&self, file: &DataFile) -> Result<Option<Vec<u64>>> {
        let Some(vector) = &file.deletion_vector else { return Ok(None) };
        let engine = &self.engine;
        let rows =
            vector.get_row_indexes(engine, engine.root()).map_err(|error| engine.convert_error(error))?;
        let expected_count =
            vector.cardinality().map_err(|error| engine.convert_error(error))?.unwrap_or_default();
        match rows.as_ref().map_or(0, Vec::len) as u64 {
            count if count == expected_count => Ok(rows),
            count => Err(engine.convert_error(format!(
                "the deletion vector of {} should have {expected_count} rows, but has {count}",
                file.entry.0
            ))),
        }
    }
}
