//! Directories: shards, separate tables, hidden files, transaction logs and Hive partitions.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use bagdiff::Result;
use bagdiff_read::{Input, ReadOptions, RowBatch, ScanRequest};
use tempfile::TempDir;

use crate::support::*;

fn write_files(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    root
}

fn read_directory(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Contents> {
    read_path(write_files(files).path(), &ReadOptions::default())
}

fn check_comparable(names: [&[&str]; 2], options: &ReadOptions) -> Result<()> {
    let roots =
        names.map(|names| write_files(&names.iter().map(|&name| (name, "id\n1\n")).collect::<Vec<_>>()));
    let [left, right] = roots.each_ref().map(|root| Input::discover(root.path()).unwrap());
    Input::check_comparable([&left, &right], [options; 2])
}

/// Writes a Parquet file with the text column `v` and, if given, the integer column `day`.
fn write_parquet(values: &[&str], days: Option<Vec<Option<i64>>>) -> Vec<u8> {
    let mut columns = vec![("v", Arc::new(StringArray::from(values.to_vec())) as ArrayRef)];
    columns.extend(days.map(|days| ("day", Arc::new(Int64Array::from(days)) as ArrayRef)));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn names_that_differ_only_in_identifiers_are_shards() {
    for names in [
        ["0.csv", "17.csv.gz"],
        ["orders.csv", "orders_2027-01-01.csv"],
        ["day=a/data_0.csv", "day=b/data_1.csv"],
        ["export/part-0", "export/part-1"],
        ["0a1bcdef23456789-0.parquet", "fedcba9876543210-1.parquet"],
        [
            "part-00000-83d4d23a-59c6-4a45-8a63-0c1cd1cae543-c000.snappy.parquet",
            "part-00001-fea1d710-beef-42d5-a2c2-dc0af2c61648-c000.zstd.parquet",
        ],
    ] {
        check_comparable([&names, &names], &ReadOptions::default()).unwrap();
    }
    check_comparable([&["before.csv"], &["after.csv"]], &ReadOptions::default()).unwrap();
}

#[test]
fn two_directories_with_separate_tables_are_refused_unless_shards_is_set() {
    let shards = ReadOptions { shards: true, ..ReadOptions::default() };
    for names in [
        ["active.csv", "banned.csv"],
        ["users.active.csv", "users.banned.csv"],
        ["added.csv", "faded.csv"],
        ["eu/part-0.csv", "us/part-0.csv"],
        ["2024/part-0.csv", "2025/part-0.csv"],
        ["명단1.csv", "탈퇴1.csv"],
    ] {
        for sides in [[&names[..], &["0.csv"]], [&["0.csv"], &names]] {
            for fragment in ["separate tables", names[0], names[1], "shards"] {
                assert_refused(check_comparable(sides, &ReadOptions::default()), fragment);
            }
            check_comparable(sides, &shards).unwrap();
        }
    }
    let result = check_comparable([&["eu/0.csv"], &["us/0.csv"]], &ReadOptions::default());
    assert_refused(result, "different subdirectories");
}

fn list_tables(names: &[&str]) -> Result<Vec<String>> {
    let root = write_files(&names.iter().map(|&name| (name, "id\n1\n")).collect::<Vec<_>>());
    let tables = Input::discover(root.path())?.list_tables()?;
    Ok(tables.iter().map(|(name, table)| format!("{name} {}", table.file_count())).collect())
}

#[test]
fn tables_are_named_without_case_extension_date_or_shard_number() {
    let tables = list_tables(&[
        "Users.JSONL.gz",
        "address2.csv",
        "events/day=1/part-0.csv",
        "events/day=2/part-0.csv",
        "items.parquet/part-0.snappy.parquet",
        "ledger/_delta_log/00000000000000000000.json",
        "ledger/part-0.parquet",
        "logs-1.txt",
        "logs-2.txt",
        "orders_2027-01-01.csv",
        "sales/eu.csv",
        "sales/us.csv",
        "stock-20270131T0930Z.csv",
        "zip_12345678.csv",
    ]);
    let expected = "address2 1, events 2, items 1, ledger 0, logs 2, orders 1, sales/eu 1, sales/us 1, stock 1, users 1, zip_12345678 1";
    assert_eq!(tables.unwrap().join(", "), expected);
    for names in [["users.csv", "USERS_1999-12-31.csv"], ["users.csv", "users/0.csv"]] {
        assert_refused(list_tables(&names), r#"both have the name "users""#);
    }
}

#[test]
fn a_table_of_a_collection_keeps_its_partition_values() {
    let root = write_files(&[("day=1/a.csv", "id\n7\n"), ("day=1/b.csv", "id\n8\n")]);
    let directory = Input::discover(root.path()).unwrap();
    let (options, shards) = (ReadOptions::default(), ReadOptions { shards: true, ..ReadOptions::default() });
    assert!(Input::are_collections([&directory; 2], [&options; 2]));
    assert!(!Input::are_collections([&directory; 2], [&shards; 2]));
    let table = directory.list_tables().unwrap()[1].1.open(None, &options, &Default::default()).unwrap();
    assert_eq!(read_table(&*table).unwrap().join_values(), ["8|1"]);
}

#[test]
fn a_glob_pattern_is_one_table_of_shards() {
    let root = write_files(&[
        ("a/jan.csv", "id\n1\n"),
        ("a/feb.csv", "id\n2\n"),
        ("a/.old.csv", "id\n3\n"),
        ("a/notes.txt", "x\n"),
        ("b/day=1/0.csv", "id\n4\n"),
        ("b/day=2/0.csv", "id\n5\n"),
        ("c[1].csv", "id\n6\n"),
    ]);
    let read = |pattern| read_path(&root.path().join(pattern), &ReadOptions::default());
    assert_eq!(read("a/*.csv").unwrap().join_values(), ["2", "1"]);
    assert_eq!(read("b/day=[2-9]").unwrap().join_values(), ["5|2"]);
    assert_eq!(read("b/**/*").unwrap().join_values(), ["4|1", "5|2"]);
    assert_eq!(read("c[1].csv").unwrap().join_values(), ["6"]);
    assert_refused(read("a/*.tsv"), "no file has this name or matches it");
    let input = Input::discover(&root.path().join("a/*.csv")).unwrap();
    Input::check_comparable([&input; 2], [&ReadOptions::default(); 2]).unwrap();
}

#[test]
fn a_directory_against_a_file_is_shards() {
    let root =
        write_files(&[("d/active.csv", "id\n1\n"), ("d/banned.csv", "id\n2\n"), ("all.csv", "id\n1\n2\n")]);
    let [directory, file] = ["d", "all.csv"].map(|name| Input::discover(&root.path().join(name)).unwrap());
    Input::check_comparable([&directory, &file], [&ReadOptions::default(); 2]).unwrap();
}

#[test]
fn partition_columns_with_different_names_do_not_pair_by_position() {
    let options = ReadOptions { no_header: true, ..ReadOptions::default() };
    check_comparable([&["x=1/y=2/0.csv"], &["x=2/y=1/0.csv"]], &options).unwrap();
    assert_refused(check_comparable([&["x=1/y=2/0.csv"], &["y=1/x=2/0.csv"]], &options), "by position");
}

#[test]
fn metadata_is_skipped_and_hidden_data_is_refused() {
    let read_with = |name| read_directory(&[("0.csv", "id\n1\n"), (name, "id\n2\n")]);
    for name in [
        "_SUCCESS",
        ".0.csv.crc",
        "._0.csv",
        ".DS_Store",
        "_manifest.json",
        "_temporary/0/1.csv",
        ".ipynb_checkpoints/0-checkpoint.csv",
    ] {
        assert_eq!(read_with(name).unwrap().join_values(), ["1"], "{name}");
    }
    for name in ["_1.csv", ".1.csv", "_1.CSV.gz", "_late/1.csv", ".old/nested/1.csv", "_extra.parquet"] {
        assert_refused(read_with(name), &format!("{name} may hold data"));
    }
    assert_refused(read_directory(&[("part-0", "a\n"), ("_part-1", "b\n")]), "_part-1 may hold data");
}

#[test]
fn a_table_with_a_transaction_log_is_refused_from_above_and_below() {
    for (log, format) in [
        ("lake/t/_delta_log/00000000000000000000.json", "Delta Lake"),
        ("lake/t/.hoodie/hoodie.properties", "Hudi"),
        ("lake/t/metadata/v1.metadata.json", "Iceberg"),
        ("lake/t/_spark_metadata/0", "Spark streaming"),
    ] {
        let root = write_files(&[(log, "{}"), ("lake/t/data/day=1/0.csv", "id\n1\n")]);
        for path in ["lake", "lake/t", "lake/t/data", "lake/t/data/day=1", "lake/t/data/*/*.csv"] {
            assert_refused(read_path(&root.path().join(path), &ReadOptions::default()), format);
        }
        Input::discover(&root.path().join("lake/t/data/day=1/0.csv")).unwrap();
    }
}

#[test]
fn a_file_that_is_added_or_changed_after_discovery_is_detected() {
    for name in ["0.csv", "1.csv"] {
        let root = write_files(&[("0.csv", "id\n1\n")]);
        let input = Input::discover(root.path()).unwrap();
        input.check_unchanged().unwrap();
        std::fs::write(root.path().join(name), "id\n22\n").unwrap();
        assert_refused(input.check_unchanged(), "changed while");
    }
}

#[test]
fn partition_values_are_columns_of_lists() {
    for (name, text) in [("day=1/part.txt", "ana\n"), ("day=1/part.json", "[\"ana\"]")] {
        let contents = read_directory(&[(name, text)]).unwrap();
        assert_eq!(contents.join_values(), ["ana|1"]);
        assert_eq!(contents.columns, ["1", "day"]);
    }
    let raw = ReadOptions { raw_terminator: Some(b'\n'), ..ReadOptions::default() };
    assert_refused(read_path(write_files(&[("day=1/part", "ana\n")]).path(), &raw), "column=value");
}

#[test]
fn a_partition_value_fills_a_column_that_only_other_files_store() {
    let json = [("day=1/0.json", r#"{"v":"x","day":1}"#), ("day=02/0.json", r#"{"v":"y"}"#)];
    assert_eq!(read_directory(&json).unwrap().join_values(), ["y|2", "x|1"]);
    let parquet = [
        ("day=1/0.parquet", write_parquet(&["w", "x"], Some(vec![Some(1), None]))),
        ("day=2/0.parquet", write_parquet(&["y"], None)),
        ("day=__HIVE_DEFAULT_PARTITION__/0.parquet", write_parquet(&["z"], None)),
    ];
    assert_eq!(read_directory(&parquet).unwrap().join_values(), ["w|1", "x|1", "y|2", "z|∅"]);
}

#[test]
fn a_stored_value_must_equal_its_partition_value() {
    for (directory, stored) in
        [("01", "1"), ("1.50", "1.5"), ("True", "true"), ("2024-03-09 00%3A00%3A00", "2024-03-09")]
    {
        let contents = read_directory(&[(&format!("day={directory}/0.csv"), format!("v,day\nx,{stored}\n"))]);
        assert_eq!(contents.unwrap().join_values(), [format!("x|{stored}")]);
    }
    for (directory, stored) in
        [("1", "2"), ("10", "1"), ("1", ""), ("a", "A"), ("__HIVE_DEFAULT_PARTITION__", "1")]
    {
        let contents = read_directory(&[(&format!("DAY={directory}/0.csv"), format!("v,day\nx,{stored}\n"))]);
        assert_refused(contents, &format!("has the value {stored:?}, but its partition value"));
    }
    let root = write_files(&[(
        "day=1/0.parquet",
        write_parquet(&["x", "y", "z"], Some(vec![Some(1), Some(2), None])),
    )]);
    assert_refused(read_path(root.path(), &ReadOptions::default()), "partition value");
    assert_refused(list_batch_layouts(&root), "partition value");
}

#[test]
fn files_must_have_the_same_partition_columns() {
    let result = read_directory(&[("day=1/0.csv", "v\nx\n"), ("month=1/0.csv", "v\ny\n")]);
    assert_refused(result, r#"its partition columns are ["month"]"#);
}

fn list_batch_layouts(root: &TempDir) -> Result<Vec<&'static str>> {
    let table = Input::discover(root.path())?.open(None, &ReadOptions::default(), &Default::default())?;
    let mut layouts = Vec::new();
    table.open_reader().scan(ScanRequest::default(), &mut |batch| {
        layouts.push(match batch {
            RowBatch::Values(_) => "values",
            RowBatch::IndexedCsv(_) | RowBatch::UnquotedCsv(_) => "csv",
            RowBatch::Arrow(_) => "arrow",
        });
        Ok(())
    })?;
    Ok(layouts)
}

#[test]
fn partitioned_files_keep_the_batch_layout_of_their_format() {
    for (name, bytes, layout) in [
        ("a=1/b=%EA%B9%80/0.csv", b"v\nx\ny\n".to_vec(), "csv"),
        ("a=1/b=%EA%B9%80/0.parquet", write_parquet(&["x", "y"], None), "arrow"),
    ] {
        let root = write_files(&[(name, bytes)]);
        assert_eq!(list_batch_layouts(&root).unwrap(), [layout]);
        assert_eq!(
            read_path(root.path(), &ReadOptions::default()).unwrap().join_values(),
            ["x|1|김", "y|1|김"]
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn files_are_read_in_path_order_even_if_their_names_are_not_utf8() {
    use std::os::unix::ffi::OsStrExt;

    let root = write_files(&[("a.b/0", "3\n"), ("a/1", "2\n"), ("a/0", "1\n")]);
    std::fs::write(root.path().join(std::ffi::OsStr::from_bytes(b"b\xff")), "4\n").unwrap();
    assert_eq!(read_path(root.path(), &ReadOptions::default()).unwrap().join_values(), ["1", "2", "3", "4"]);
    Input::discover(root.path()).unwrap().check_unchanged().unwrap();
}
