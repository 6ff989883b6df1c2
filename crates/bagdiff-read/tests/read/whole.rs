//! Reads a complete table through every path, and checks that they agree. The fuzz targets also use this.

use std::path::Path;

use bagdiff::{Error, Resources, Result};
use bagdiff_read::{Input, ReadOptions, RowBatch, ScanRequest, Table, Value};

/// A row's line number and its formatted values. Null is `∅`.
pub type NumberedRow = (u64, Vec<String>);

/// A table that was read to its end.
#[derive(Debug, PartialEq)]
pub struct Contents {
    pub columns: Vec<String>,
    pub rows: Vec<NumberedRow>,
    pub notes: Vec<String>,
}

impl Contents {
    /// Returns each row's values, joined by `|`.
    pub fn join_values(&self) -> Vec<String> {
        self.rows.iter().map(|(_, values)| values.join("|")).collect()
    }

    pub fn lines(&self) -> Vec<u64> {
        self.rows.iter().map(|row| row.0).collect()
    }
}

fn format_value(value: &Value<'_>) -> String {
    value.to_str().unwrap_or("∅".into()).into_owned()
}

/// Returns the index and the values of each requested row, from any kind of batch.
fn scan_split(table: &dyn Table, request: ScanRequest<'_>) -> Result<Vec<(u32, Vec<String>)>> {
    let (mut rows, columns) = (Vec::new(), 0..table.schema().columns.len());
    table.open_reader().scan(request, &mut |batch| {
        match batch {
            RowBatch::Values(batch) => rows
                .extend(batch.iter().map(|row| (row.index, row.values.iter().map(format_value).collect()))),
            RowBatch::IndexedCsv(batch) => rows.extend(batch.iter().map(|(row_index, get_field)| {
                (row_index, columns.clone().map(|column| get_field(column).to_str().into_owned()).collect())
            })),
            RowBatch::UnquotedCsv(batch) => rows.extend(batch.iter().map(|(span, get_fields)| {
                let get_field = |column| get_fields(column..column + 1).to_str().into_owned();
                (span.row_index, columns.clone().map(get_field).collect())
            })),
            RowBatch::Arrow(batch) => {
                let (first_row, selection) = (rows.len(), Vec::from_iter(0..batch.row_count));
                rows.extend(
                    (batch.first_row_index..).take(batch.row_count).map(|row_index| (row_index, Vec::new())),
                );
                for column in columns.clone() {
                    batch.visit_column(column, &selection, |offset, value| {
                        rows[first_row + offset].1.push(format_value(&value))
                    });
                }
            }
        }
        Ok(())
    })?;
    Ok(rows)
}

fn read_split(
    table: &dyn Table,
    split_index: usize,
    selection: Option<&[u32]>,
) -> Result<Option<Vec<(u32, NumberedRow)>>> {
    let mut rows = Vec::new();
    let exists = table.open_reader().read(split_index, selection, &mut |batch| {
        rows.extend(
            batch.iter().map(|row| (row.index, (row.line, row.values.iter().map(format_value).collect()))),
        );
        Ok(())
    })?;
    Ok(exists.then_some(rows))
}

/// Reads every split, and checks that a second read returns the same rows, completely and in subsets.
pub fn read_table(table: &dyn Table) -> Result<Contents> {
    let mut splits = Vec::new();
    while let Some(rows) = read_split(table, splits.len(), None)? {
        splits.push(rows);
    }
    for (split_index, all_rows) in splits.iter().enumerate().rev() {
        for step in [1, 2, 50] {
            let expected: Vec<_> = all_rows.iter().rev().step_by(step).rev().cloned().collect();
            let indices: Vec<_> = expected.iter().map(|row| row.0).collect();
            let selection = (step > 1).then_some(&indices[..]);
            let expected_values: Vec<_> =
                expected.iter().map(|(index, (_, values))| (*index, values.clone())).collect();
            for raw_delimiter in [None, table.schema().delimiter] {
                let request =
                    ScanRequest { split_index, rows: selection, raw_delimiter, ..ScanRequest::default() };
                assert_eq!(scan_split(table, request)?, expected_values);
            }
            assert_eq!(read_split(table, split_index, selection)?, Some(expected));
        }
    }
    Ok(Contents {
        columns: table.schema().columns.iter().map(|column| column.name.clone()).collect(),
        rows: splits.into_iter().flatten().map(|row| row.1).collect(),
        notes: table.list_notes(),
    })
}

pub fn read_path(path: &Path, options: &ReadOptions) -> Result<Contents> {
    let resources = Resources { memory: 64 << 20, ..Resources::default() };
    let mut table = Input::discover(path)?.open(None, options, &resources)?;
    match read_table(&*table) {
        Err(Error::SchemaMismatch { .. }) if table.infer_full_schema(&resources)? => read_table(&*table),
        result => result,
    }
}

/// Reads `bytes` as a file that has this `name`.
pub fn read_bytes(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Contents> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), bytes).unwrap();
    read_path(&directory.path().join(name), options)
}
