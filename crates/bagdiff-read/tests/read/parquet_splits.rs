//! How Parquet row groups are divided into splits and batches, and scanned with a selection or a projection.

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray};
use bagdiff::{Resources, RowId};
use bagdiff_read::{Input, ReadOptions, RowBatch, ScanRequest, Table};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};

fn write_file(path: &Path, columns: Vec<ArrayRef>, group_rows: usize, version: WriterVersion) {
    let batch = RecordBatch::try_from_iter(('a'..).map(String::from).zip(columns)).unwrap();
    let properties = WriterProperties::builder()
        .set_writer_version(version)
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(group_rows))
        .set_write_batch_size(128)
        .set_data_page_row_count_limit(500);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    std::fs::write(path, writer.into_inner().unwrap()).unwrap();
}

fn open_table(path: &Path) -> Box<dyn Table> {
    Input::discover(path).unwrap().open(None, &ReadOptions::default(), &Resources::default()).unwrap()
}

/// Returns the row count of each batch of each split.
fn list_batch_sizes(table: &dyn Table) -> Vec<Vec<usize>> {
    let scan_split = |split_index| {
        let mut sizes = Vec::new();
        let exists =
            table.open_reader().scan(ScanRequest { split_index, ..Default::default() }, &mut |batch| {
                let RowBatch::Arrow(batch) = batch else { panic!("expected an Arrow batch") };
                sizes.push(batch.row_count);
                Ok(())
            });
        exists.unwrap().then_some(sizes)
    };
    (0..).map_while(scan_split).collect()
}

/// Returns each of `rows` as `index:line:values`.
fn read_rows(
    table: &dyn Table,
    split_index: usize,
    rows: &[u32],
    projection: Option<&[bool]>,
) -> Vec<String> {
    let mut lines = Vec::new();
    let request = ScanRequest { split_index, rows: Some(rows), projection, ..Default::default() };
    let exists = table.open_reader().scan(request, &mut |batch| {
        let RowBatch::Values(batch) = batch else { panic!("expected values") };
        lines.extend(batch.iter().map(|row| {
            let values: Vec<_> = row.values.iter().map(|value| value.to_str().unwrap_or_default()).collect();
            format!("{}:{}:{}", row.index, row.line, values.join("|"))
        }));
        Ok(())
    });
    assert!(exists.unwrap());
    lines
}

#[test]
fn selected_rows_and_columns_are_the_same_with_and_without_cached_pages() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.parquet");
    let make_list = |row: i64| (0..row % 4).map(move |offset| Some(row + offset));
    let format_row = |row: u32, is_projected: bool| {
        let list: Vec<_> = make_list(row.into()).flatten().map(|element| element.to_string()).collect();
        let text = if is_projected { String::new() } else { format!("text {}", row % 90) };
        format!("{row}:{}:{row}|{text}|[{}]", row + 1, list.join(","))
    };
    for (group_rows, version) in [(170, WriterVersion::PARQUET_1_0), (9000, WriterVersion::PARQUET_2_0)] {
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from_iter_values(0..12_000)),
            Arc::new(StringArray::from_iter_values((0..12_000).map(|row| format!("text {}", row % 90)))),
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(
                (0..12_000).map(|row| Some(make_list(row))),
            )),
        ];
        write_file(&path, columns, group_rows, version);
        let table = open_table(&path);
        // The complete scan at the end of the first iteration fills the cache.
        for _ in 0..2 {
            for step in [7, 69, 71, 1700, 12_000] {
                let rows: Vec<_> = (0..12_000).rev().step_by(step).rev().collect();
                for projection in [None, Some(&[true, false, true][..])] {
                    let expected: Vec<_> =
                        rows.iter().map(|&row| format_row(row, projection.is_some())).collect();
                    assert_eq!(read_rows(&*table, 0, &rows, projection), expected);
                }
            }
            assert_eq!(read_rows(&*table, 0, &[5], Some(&[false; 3])), ["5:6:||"]);
            assert_eq!(list_batch_sizes(&*table).len(), 1, "small row groups share a split");
        }
    }
}

#[test]
fn batch_size_follows_the_decoded_size_of_a_row() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.parquet");
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..50).map(|_| Some([Some(0); 10_000])));
    write_file(&path, vec![Arc::new(lists)], 50, WriterVersion::PARQUET_1_0);
    let sizes = list_batch_sizes(&*open_table(&path)).concat();
    assert_eq!(sizes.iter().sum::<usize>(), 50);
    assert!(sizes.iter().all(|row_count| row_count * 10_000 * size_of::<i64>() <= 1 << 20), "{sizes:?}");
}

#[test]
fn a_row_group_above_the_row_limit_has_several_splits() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.parquet");
    let row_count = RowId::MAX_SPLIT_ROWS + 3;
    let values = Int64Array::from_iter_values((0..row_count as i64).map(|row| row % 10));
    write_file(&path, vec![Arc::new(values)], row_count, WriterVersion::PARQUET_1_0);
    let table = open_table(&path);
    let split_sizes: Vec<usize> = list_batch_sizes(&*table).iter().map(|sizes| sizes.iter().sum()).collect();
    assert_eq!(split_sizes, [RowId::MAX_SPLIT_ROWS, 3]);
    assert_eq!(read_rows(&*table, 1, &[0, 2], None), ["0:1048577:6", "2:1048579:8"]);
}

#[test]
fn text_is_the_same_whether_a_chunk_keeps_its_dictionary_or_falls_back_to_plain_pages() {
    let get_text = |row: u32| match row {
        _ if row.is_multiple_of(7) => None,
        ..1900 => Some(format!("city {}", row % 5)),
        _ => Some(format!("town {row}")),
    };
    let texts: ArrayRef = Arc::new(StringArray::from_iter((0..2000).map(get_text)));
    let batch = RecordBatch::try_from_iter([("a", texts)]).unwrap();
    let expected = Vec::from_iter((0..2000).map(|row| get_text(row).unwrap_or("∅".into())));
    for (dictionary_bytes, group_rows) in [(1 << 20, 2000), (200, 2000), (1 << 20, 300)] {
        let properties = WriterProperties::builder()
            .set_dictionary_page_size_limit(dictionary_bytes)
            .set_max_row_group_row_count(Some(group_rows))
            .set_write_batch_size(16);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        let contents =
            crate::support::read_bytes("a.parquet", writer.into_inner().unwrap(), &ReadOptions::default());
        assert_eq!(contents.unwrap().join_values(), expected);
    }
}
