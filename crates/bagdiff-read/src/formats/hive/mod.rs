//! Hive partitioning: columns whose values are in directory names, as in `year=2024/part-0.parquet`.
//!
//! A partition column that the files lack is appended to the table. Where the files store it too, the partition
//! value fills the rows that have none, and any other stored value is an error.

mod stored;

use bagdiff::{Error, Resources, Result, SizeEstimate, unicode};

use super::match_columns;
use crate::options::Format;
use crate::storage::{FileSet, parse_partition_values};
use crate::table::{
    RowBatch, RowBatchCallback, ScanRequest, Table, TableReader, ValueBatch, ValueBatchCallback,
};
use crate::{ArrowBatch, Column, HeaderMode, LogicalType, PaddedBytes, TableSchema, TypeSystem, Value};
use stored::StoredValueCheck;

/// The directory name that Hive and Spark write for null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The partition values of the files of a directory.
pub(crate) struct HivePartitions {
    column_names: Vec<String>,
    /// One value for each column, where `None` is null. Consecutive files share an entry.
    partitions: Vec<Vec<Option<String>>>,
    /// For each file, its index in `partitions`.
    partition_indices: Vec<u32>,
}

impl HivePartitions {
    /// Returns `None` if `input` has no `column=value` directory. Fails unless all files have the same columns.
    pub fn parse(input: &FileSet) -> Result<Option<Self>> {
        let mut parsed =
            Self { column_names: Vec::new(), partitions: Vec::new(), partition_indices: Vec::new() };
        for (file, path) in input.files.iter().zip(input.iter_relative_paths()) {
            let (column_names, values): (Vec<_>, Vec<_>) = parse_partition_values(path)
                .map(|(name, value)| {
                    (name.into_owned(), (value != NULL_PARTITION).then(|| value.into_owned()))
                })
                .unzip();
            if parsed.partitions.is_empty() {
                parsed.column_names = column_names;
            } else if column_names != parsed.column_names {
                let (expected, first_file) = (&parsed.column_names, &input.files[0].name);
                let message = format!(
                    "its partition columns are {column_names:?}, but those of {first_file} are {expected:?}"
                );
                return Err(Error::input(&file.name, message));
            }
            if parsed.partitions.last() != Some(&values) {
                parsed.partitions.push(values);
            }
            parsed.partition_indices.push(parsed.partitions.len() as u32 - 1);
        }
        Ok((!parsed.column_names.is_empty()).then_some(parsed))
    }

    /// Adds the partition columns to `inner`, whose files have this `format`.
    pub fn add_columns(self, inner: Box<dyn Table>, format: Format) -> Box<dyn Table> {
        let is_csv = matches!(format, Format::Csv | Format::Tsv);
        let schema = inner.schema().clone();
        let mut table = HiveTable {
            inner,
            partitions: self,
            schema,
            column_indices: Vec::new(),
            is_csv,
            can_scan: false,
        };
        table.update_schema();
        Box::new(table)
    }
}

struct HiveTable {
    inner: Box<dyn Table>,
    partitions: HivePartitions,
    schema: TableSchema,
    /// For each partition column, its index in `schema`. It is stored if `inner` has that index too.
    column_indices: Vec<usize>,
    is_csv: bool,
    /// The batches of `inner` can represent every partition value in their own layout.
    can_scan: bool,
}

impl HiveTable {
    fn update_schema(&mut self) {
        let TableSchema { columns, header_mode, .. } = self.inner.schema();
        (self.schema.columns, self.schema.header_mode) = (columns.clone(), *header_mode);
        let mut stored_names: Vec<_> = columns.iter().map(|column| &column.name).collect();
        if *header_mode == HeaderMode::List {
            self.schema.header_mode = HeaderMode::Named;
            stored_names.clear();
        }
        let HivePartitions { column_names, partitions, .. } = &self.partitions;
        self.column_indices.clear();
        for (name, stored_index) in column_names.iter().zip(match_columns(&stored_names, column_names)) {
            let column = Column {
                distinguishes_null: true,
                ..Column::new(name, LogicalType::Text, TypeSystem::Untyped)
            };
            self.column_indices.push(stored_index.unwrap_or(self.schema.columns.len()));
            match stored_index {
                None => self.schema.columns.push(column),
                Some(index) if columns[index].data_type == LogicalType::Null => {
                    self.schema.columns[index] = column
                }
                Some(_) => {}
            }
        }
        // A CSV batch can append text, but cannot hold a constant null or replace a field.
        let has_null = partitions.iter().flatten().any(Option::is_none);
        let has_stored_column = self.column_indices.iter().any(|&index| index < columns.len());
        self.can_scan = !(self.is_csv && (has_null || has_stored_column));
    }

    /// Iterates over the column index and the value of each partition column of a file.
    fn iter_partition(&self, file_index: usize) -> impl Iterator<Item = (usize, Option<&str>)> {
        let HivePartitions { partitions, partition_indices, .. } = &self.partitions;
        let values = partitions[partition_indices[file_index] as usize].iter().map(Option::as_deref);
        self.column_indices.iter().copied().zip(values)
    }

    fn is_nfc(&self, file_index: usize) -> bool {
        self.iter_partition(file_index).all(|(_, text)| unicode::is_nfc(text.unwrap_or_default().as_bytes()))
    }

    /// Iterates over the values of the appended columns of a file.
    fn iter_appended_values(&self, file_index: usize) -> impl Iterator<Item = Value<'_>> {
        let stored_width = self.inner.schema().columns.len();
        let appended = self.iter_partition(file_index).filter(move |&(index, _)| index >= stored_width);
        appended.map(|(_, text)| text.map_or(Value::Null, Value::text))
    }

    /// Iterates over the index and the check of each stored partition column of a file that is in `projection`.
    fn iter_stored_checks(
        &self,
        file_index: usize,
        projection: Option<&[bool]>,
    ) -> impl Iterator<Item = (usize, StoredValueCheck<'_>)> {
        let stored_width = self.inner.schema().columns.len();
        let is_read =
            move |index: usize| index < stored_width && projection.is_none_or(|is_used| is_used[index]);
        self.iter_partition(file_index).filter(move |&(index, _)| is_read(index)).map(move |(index, text)| {
            (index, StoredValueCheck::new(&self.schema.files[file_index], &self.schema.columns[index], text))
        })
    }

    fn extend_value_batch(
        &self,
        batch: &ValueBatch<'_>,
        projection: Option<&[bool]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<()> {
        let (file_index, width) = (batch.file_index, self.schema.columns.len());
        let appended_values: Vec<_> = self.iter_appended_values(file_index).collect();
        let mut extended = ValueBatch::new(file_index, width, batch.is_nfc && self.is_nfc(file_index));
        extended.locations.clone_from(&batch.locations);
        extended.values.reserve(width * batch.locations.len());
        batch.iter().for_each(|row| extended.values.extend(row.values.iter().chain(&appended_values)));
        for (index, mut check) in self.iter_stored_checks(file_index, projection) {
            for value in extended.values.iter_mut().skip(index).step_by(width) {
                *value = check.find_replacement(value)?.unwrap_or(*value);
            }
        }
        extended.flush(on_batch)
    }

    fn extend_arrow_batch(
        &self,
        batch: &ArrowBatch<'_>,
        projection: Option<&[bool]>,
        on_batch: RowBatchCallback<'_>,
    ) -> Result<()> {
        let mut constants = vec![None; self.inner.schema().columns.len()];
        constants.extend(self.iter_appended_values(batch.file_index).map(Some));
        for (index, mut check) in self.iter_stored_checks(batch.file_index, projection) {
            // Every stored value that passes equals the replacement, which can thus stand for the whole column.
            let mut replacement = Ok(None);
            batch.visit_column(index, &Vec::from_iter(0..batch.row_count), |_, value| {
                if let Ok(previous) = replacement {
                    replacement = check.find_replacement(&value).map(|found| found.or(previous));
                }
            });
            constants[index] = replacement?;
        }
        on_batch(RowBatch::Arrow(&batch.with_constants(&constants)))
    }
}

impl Table for HiveTable {
    fn schema(&self) -> &TableSchema {
        &self.schema
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.inner.estimate_size()
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(HiveReader { table: self, inner: self.inner.open_reader() })
    }

    fn estimate_reader_memory(&self) -> usize {
        self.inner.estimate_reader_memory()
    }

    fn list_notes(&self) -> Vec<String> {
        self.inner.list_notes()
    }

    fn infer_null_columns(&mut self, columns: &[usize], resources: &Resources) -> Result<bool> {
        let stored_width = self.inner.schema().columns.len();
        let stored_columns: Vec<_> = columns.iter().copied().filter(|&index| index < stored_width).collect();
        let has_changed = self.inner.infer_null_columns(&stored_columns, resources)?;
        self.update_schema();
        Ok(has_changed)
    }

    fn infer_full_schema(&mut self, resources: &Resources) -> Result<bool> {
        let has_changed = self.inner.infer_full_schema(resources)?;
        self.update_schema();
        Ok(has_changed)
    }
}

struct HiveReader<'a> {
    table: &'a HiveTable,
    inner: Box<dyn TableReader + 'a>,
}

impl TableReader for HiveReader<'_> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        self.inner.read(split_index, rows, &mut |batch| self.table.extend_value_batch(batch, None, on_batch))
    }

    fn scan(&mut self, request: ScanRequest<'_>, on_batch: RowBatchCallback<'_>) -> Result<bool> {
        let table = self.table;
        if !table.can_scan {
            return self
                .read(request.split_index, request.rows, &mut |batch| on_batch(RowBatch::Values(batch)));
        }
        let projection = request.projection.map(|is_used| &is_used[..table.inner.schema().columns.len()]);
        // The raw text of a row lacks the partition values.
        self.inner.scan(
            ScanRequest { projection, raw_delimiter: None, ..request },
            &mut |batch| match batch {
                RowBatch::Values(batch) => table
                    .extend_value_batch(batch, projection, &mut |batch| on_batch(RowBatch::Values(batch))),
                RowBatch::Arrow(batch) => table.extend_arrow_batch(batch, projection, on_batch),
                RowBatch::IndexedCsv(batch) => {
                    let values = table.iter_partition(batch.file_index).filter_map(|(_, text)| text);
                    let constants: Vec<_> = values.map(|text| PaddedBytes::new(text.as_bytes())).collect();
                    let mut extended = batch.with_constants(&constants);
                    extended.is_nfc &= table.is_nfc(batch.file_index);
                    on_batch(RowBatch::IndexedCsv(&extended))
                }
                RowBatch::UnquotedCsv(_) => unreachable!("the request has no raw_delimiter"),
            },
        )
    }
}
