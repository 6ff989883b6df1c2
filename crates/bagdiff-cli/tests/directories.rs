//! The paths in a directory never hide a difference.

mod common;

use common::create_directory;
use serde_json::json;

#[test]
fn a_row_that_moved_between_separate_tables_is_not_equal() {
    let (first, second) = ("id\n1\n", "id\n2\n");
    let directory = create_directory(&[
        ("a/active.csv", first),
        ("a/banned.csv", second),
        ("b/active.csv", second),
        ("b/banned.csv", first),
        ("all.csv", "id\n1\n2\n"),
    ]);
    directory.run("a b").assert_status(1).assert_stderr_contains(&["2 tables: 2 different"]);
    directory.run("a b --shards").assert_status(0);
    directory.run("a all.csv").assert_status(0);
}

#[test]
fn a_line_that_moved_between_partitions_is_a_difference() {
    let directory =
        create_directory(&[("a/day=1/part.txt", "ana\n"), ("b/day=2/part.txt", "ana\n"), ("c", "ana\n")]);
    directory
        .run("a b --format json")
        .assert_status(1)
        .assert_json_includes(json!({"summary": {"matched": 0}}));
    directory.run("a b --ignore day").assert_status(0);
    directory.run("a c --left-key 1").assert_status(0);
}

#[test]
fn a_partition_value_is_compared_where_only_other_files_store_its_column() {
    let (stored, absent) = ("{\"day\":1,\"v\":\"x\"}\n", "{\"v\":\"y\"}\n");
    let directory = create_directory(&[
        ("a/day=1/part.json", stored),
        ("a/day=2/part.json", absent),
        ("b/day=1/part.json", stored),
        ("b/day=3/part.json", absent),
        ("flat.jsonl", "{\"day\":2,\"v\":\"y\"}\n{\"day\":1,\"v\":\"x\"}\n"),
    ]);
    directory
        .run("a b --format json")
        .assert_status(1)
        .assert_json_includes(json!({"summary": {"matched": 1}}));
    directory.run("a flat.jsonl").assert_status(0);
}

#[test]
fn partitioned_csv_equals_the_same_rows_in_one_file() {
    let directory = create_directory(&[
        ("a/k=x%2Cy/0.csv", "v\n1\n2\n"),
        ("a/k=z/0.csv", "v\n3\n"),
        ("flat.csv", "k,v\nz,3\n\"x,y\",1\n\"x,y\",2\n"),
        ("null/k=__HIVE_DEFAULT_PARTITION__/0.csv", "v\n1\n"),
        ("null.csv", "k,v\n,1\n"),
        ("empty/k=/0.csv", "v\n1\n"),
    ]);
    directory.run("a flat.csv").assert_status(0);
    directory.run("null null.csv").assert_status(0);
    directory.run("null empty").assert_status(1);
}

#[test]
fn a_delta_lake_table_with_a_damaged_log_is_refused() {
    let directory =
        create_directory(&[("t/_delta_log/0.json", "{}"), ("t/0.csv", "id\n1\n"), ("b.csv", "id\n1\n")]);
    directory.run("t b.csv").assert_error(&["Delta Lake"]);
}
