//! Arrow record batches, in memory and in Parquet files.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use bagdiff_read::{ArrowTable, HeaderMode, ReadOptions};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::support::*;

pub fn batch() -> RecordBatch {
    let names = [Some("Ana"), None, Some("longer than twelve bytes")];
    let lists = [Some(vec![Some(1), None]), None, Some(vec![])];
    let prices = Decimal128Array::from(vec![150, -5, 10i128.pow(30)]).with_precision_and_scale(38, 2);
    let columns: [ArrayRef; 9] = [
        Arc::new(UInt64Array::from(vec![0, 7, u64::MAX])),
        Arc::new(StringViewArray::from_iter(names)),
        Arc::new(DictionaryArray::<Int32Type>::from_iter(names)),
        Arc::new(prices.unwrap()),
        Arc::new(Float32Array::from(vec![1.1, f32::NAN, 2.0])),
        Arc::new(Date32Array::from(vec![19_791, -1, 0])),
        Arc::new(TimestampMillisecondArray::from(vec![1_500, -1, 0]).with_timezone("+09:00")),
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)),
        Arc::new(BinaryArray::from_vec(vec![b"a", b"\xff", b""])),
    ];
    RecordBatch::try_from_iter(('a'..).map(String::from).zip(columns)).unwrap()
}

const EXPECTED_ROWS: [&str; 3] = [
    "0|Ana|Ana|1.50|1.1|2024-03-09|1970-01-01 00:00:01.5Z|[1,null]|a",
    "7|∅|∅|-0.05|NaN|1969-12-31|1969-12-31 23:59:59.999Z|∅|\\xFF",
    "18446744073709551615|longer than twelve bytes|longer than twelve bytes|\
     10000000000000000000000000000.00|2|1970-01-01|1970-01-01 00:00:00Z|[]|",
];

pub fn parquet(batch: &RecordBatch, group_rows: usize, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_compression(compression);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn slices_and_chunks_read_as_one_table() {
    let batch = batch();
    let chunks = [batch.slice(0, 1), batch.slice(1, 0), batch.slice(1, 2)];
    let actual =
        read_table(&ArrowTable::new("a", HeaderMode::Named, &batch.schema(), &chunks).unwrap()).unwrap();
    assert_eq!(
        (actual.join_values(), actual.lines()),
        (EXPECTED_ROWS.map(String::from).into(), vec![1, 2, 3])
    );
}

#[test]
fn parquet_reads_as_it_was_written_under_every_codec() {
    use Compression::*;
    let (gzip, zstd, brotli) = Default::default();
    for compression in [UNCOMPRESSED, SNAPPY, LZ4_RAW, GZIP(gzip), ZSTD(zstd), BROTLI(brotli)] {
        let actual =
            read_bytes("a.parquet", parquet(&batch(), 2, compression), &ReadOptions::default()).unwrap();
        assert_eq!(
            (actual.join_values(), actual.lines()),
            (EXPECTED_ROWS.map(String::from).into(), vec![1, 2, 3])
        );
    }
}

#[test]
fn long_tables_keep_their_positions_across_splits() {
    let numbers: ArrayRef = Arc::new(Int32Array::from_iter_values(1..=40_000));
    let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
    let chunks = [batch.slice(0, 10_000), batch.slice(10_000, 30_000)];
    for actual in [
        read_table(&ArrowTable::new("a", HeaderMode::Named, &batch.schema(), &chunks).unwrap()),
        read_bytes("a.parquet", parquet(&batch, 25_000, Compression::UNCOMPRESSED), &ReadOptions::default()),
    ] {
        assert!(actual.unwrap().rows.into_iter().eq((1..=40_000).map(|n| (n, vec![n.to_string()]))));
    }
}

#[test]
fn column_missing_from_one_file_is_null_in_its_rows() {
    let root = tempfile::tempdir().unwrap();
    for (name, columns) in [("0.parquet", &[0][..]), ("1.parquet", &[1, 0])] {
        let shard = batch().project(columns).unwrap().slice(0, 1);
        std::fs::write(root.path().join(name), parquet(&shard, 9, Compression::SNAPPY)).unwrap();
    }
    assert_eq!(read_path(root.path(), &ReadOptions::default()).unwrap().join_values(), ["0|∅", "0|Ana"]);
}
