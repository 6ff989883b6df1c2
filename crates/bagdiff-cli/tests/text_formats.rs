//! Titles, quoting, nulls and JSON details never hide a difference.

mod common;

use common::*;
use serde_json::json;

#[test]
fn metadata_rows_do_not_hide_the_first_data_rows() {
    let format_statement = |amount: i32| {
        format!(
            "\"Konto\";\"Giro\";\"42\"\n\"\"\n\"Saldo\";\"{amount} EUR\"\n\"\"\n\"Tag\";\"Art\";\"Text\";\"Betrag\"\n\
             \"9.4.\";\"Karte\";\"Miete\";\"{amount}\"\n\"8.4.\";\"Karte\";\"Brot\";\"-3,1\"\n\"7.4.\";\"Bar\";\"Obst\";\"-6,5\"\n"
        )
    };
    let directory =
        create_directory(&[("a.csv", &format_statement(-300)), ("b.csv", &format_statement(-900))]);
    directory.run("a.csv b.csv").assert_error(&["a.csv", "line 1", "--header-row 5"]);
    directory
        .run("a.csv b.csv --header-row 5 --format json")
        .assert_status(1)
        .assert_json_includes(json!({"summary": {"matched": 2}, "only_left": [{"line": 6}]}));
}

#[test]
fn the_first_rows_of_one_column_are_not_titles() {
    let format_list = |name: &str| {
        format!("to\n{name}@example.org\nb@example.org;c@example.org\nd@example.org;e@example.org\n")
    };
    let directory = create_directory(&[("a.csv", &format_list("ana")), ("b.csv", &format_list("eve"))]);
    directory.run("a.csv b.csv").assert_error(&["--header-row 1"]);
    directory
        .run("a.csv b.csv --header-row 1 --format json")
        .assert_json_includes(json!({"only_left": [{"line": 2}]}));
}

#[test]
fn a_header_above_row_names_is_not_a_title() {
    compare("\"n\"\n\"Gene1\"\t4\n\"Gene2\"\t6\n", "\"n\"\n\"GENE1\"\t4\n\"Gene2\"\t6\n", "a.tsv b.tsv")
        .assert_error(&["--header-row 2"]);
}

#[test]
fn literal_quotes_do_not_merge_rows() {
    let directory =
        create_directory(&[("a.tsv", "id\titem\n1\t\"Open\n2\tPlain\n3\tNail 5\"\n"), ("b.txt", "1\n")]);
    directory.run("a.tsv b.txt --key id").assert_error(&["a.tsv, line 2", "--quote none"]);
    directory
        .run("a.tsv b.txt --key id --left-quote none --format json")
        .assert_json_includes(json!({"only_left": [{"line": 3}, {"line": 4}]}));
    directory.run("a.tsv b.txt --key id --left-quote \"").assert_status(0);
}

#[test]
fn a_column_with_both_empty_spellings_detects_a_lost_null() {
    let (csv, args) = ("id,v\n1,\n2,\"\"\n", "a.csv b.jsonl --key id --format json");
    compare(csv, "{\"id\":1,\"v\":null}\n{\"id\":2,\"v\":\"\"}\n", args).assert_status(0);
    let empty_strings = "{\"id\":1,\"v\":\"\"}\n{\"id\":2,\"v\":\"\"}\n";
    compare(csv, empty_strings, args).assert_json_includes(json!({"changed": [{"left": {"line": 2}}]}));
    compare("id,v\n1,\n2,\n", empty_strings, args).assert_status(0);
}

#[test]
fn the_null_option_distinguishes_null_between_two_csv_files() {
    let directory = create_directory(&[
        ("null.csv", "id,v\n1,\n"),
        ("empty.csv", "id,v\n1,\"\"\n"),
        ("null_row.csv", "id,v\n1,\n,\n"),
        ("marker.csv", "id,v\n1,\\N\n"),
    ]);
    for right in ["empty.csv", "null_row.csv"] {
        directory.run_args(&["null.csv", right]).assert_status(0);
        directory.run_args(&["null.csv", right, "--null", ""]).assert_status(1);
    }
    directory
        .run_args(&["null.csv", "marker.csv", "--left-null", "", "--right-null", "\\N"])
        .assert_status(0);
    directory.run("null.csv marker.csv --null \\N").assert_status(1);
}

#[test]
fn json_details_are_differences() {
    for (left, right) in [
        (r#"{"a":1,"a ":2}"#, r#"{"a ":1,"a":2}"#),
        (r#"{"a":1,"b":null}"#, r#"{"a":1}"#),
        (r#"{"a":{"k":1,"k":2}}"#, r#"{"a":{"k":2}}"#),
        (r#"{"a":{"k":1,"k":2}}"#, r#"{"a":{"k":2,"k":1}}"#),
        (r#"{"a":1e400}"#, r#"{"a":2e400}"#),
        (r#"{"a":1e-400}"#, r#"{"a":0}"#),
        (r#"{"a":1e99999999999999999998}"#, r#"{"a":1e99999999999999999999}"#),
        (r#"{"a":[1e99999999999999999998]}"#, r#"{"a":[1e99999999999999999999]}"#),
        (r#"{"a":0.10000000000000000001}"#, r#"{"a":0.1}"#),
    ] {
        compare(left, right, "a.jsonl b.jsonl").assert_status(1);
    }
}

#[test]
fn a_nested_lone_surrogate_is_an_error() {
    compare(r#"{"a":["\ud800"]}"#, r#"{"a":["\ud801"]}"#, "a.jsonl b.jsonl").assert_error(&["surrogate"]);
}
