//! Columns and values that must not go uncompared: unshared columns, `--columns`, `--where`, nulls and keys.

mod common;

use common::{compare, create_directory};
use serde_json::json;

#[test]
fn unshared_columns_differ_even_if_only_the_key_is_shared() {
    let files =
        create_directory(&[("a.csv", "sku,Unit Price\nA1,4\n"), ("b.csv", "sku,unit_price\nA1,40\n")]);
    files.run("a.csv b.csv --key sku --format json").assert_status(1).assert_json_includes(json!({
        "equal": false,
        "summary": {"matched": 1},
        "unshared_columns": {"left": ["Unit Price"], "right": ["unit_price"]},
    }));
    files
        .run("a.csv b.csv --key sku --columns sku")
        .assert_status(0)
        .assert_stderr_contains(&["compared only the column \"sku\""]);
    compare("sku,loaded,price\nA1,mon,4\n", "sku,loaded\nA1,tue\n", "a.csv b.csv --key sku --ignore loaded")
        .assert_status(1);
}

#[test]
fn a_list_has_no_columns_to_lose() {
    compare("bib,name\n4,Uma\n", "4\n", "a.csv b.txt --key bib")
        .assert_status(0)
        .assert_stderr_contains(&["compared only the column \"bib\""]);
}

#[test]
fn columns_selects_what_is_compared_and_prints_the_rest() {
    let files = create_directory(&[
        ("a.csv", "id,x,y,p\n1,a,b,c\n2,a,b,c\n3,a,b,c\n"),
        ("b.csv", "y,id,x,q\nB,1,a,d\nb,2,A,d\n"),
    ]);
    files.run("a.csv b.csv --key id --columns x --format json").assert_status(1).assert_json_includes(
        json!({
            "summary": {"matched": 1},
            "only_left": [{"values": ["3", "a", "b", "c"]}],
            "changed": [{"columns": ["x"]}],
            "unshared_columns": {"left": [], "right": []},
        }),
    );
    files
        .run("a.csv b.csv --key id --columns p --where id=1 --format json")
        .assert_status(1)
        .assert_json_includes(json!({"unshared_columns": {"left": ["p"], "right": []}}));
    files.run("a.csv b.csv --columns p").assert_error(&["--columns", "both"]);
    files.run("a.csv b.csv --columns z").assert_error(&["\"z\""]);
}

#[test]
fn two_empty_inputs_have_no_key_column() {
    compare("", "", "a.csv b.csv --key order_id").assert_error(&["order_id", "empty"]);
    compare("", "", "a.csv b.csv").assert_status(0);
}

#[test]
fn where_applies_the_loose_rules() {
    compare("n,v\n07,x\n7,y\n", "n,v\n07,z\n7,y\n", "a.csv b.csv --where n=7 --loose numbers")
        .assert_status(1);
    let (left, right) = ("day,v\n03/04/2024,x\n03/25/2024,y\n", "day,v\n2024-03-04,z\n2024-03-25,y\n");
    for option in ["--key=day", "--ignore=day"] {
        compare(
            left,
            right,
            &format!("a.csv b.csv --where day=2024-03-04 --loose dates {option} --format json"),
        )
        .assert_status(1)
        .assert_json_includes(json!({"summary": {"left": 1, "right": 1, "matched": 0}}));
    }
}

#[test]
fn where_selects_the_same_rows_from_text_and_typed_inputs() {
    let typed = "{\"id\":1,\"paid\":true,\"fee\":1.5}\n{\"id\":2,\"paid\":false,\"fee\":2}\n";
    for option in ["paid!=false", "paid=T", "fee=1.500", "fee!=2", "fee=1.5 --ignore fee"] {
        compare(
            "id,paid,fee\n1,True,1.50\n2,False,2.0\n",
            typed,
            &format!("a.csv b.jsonl --format json --where {option}"),
        )
        .assert_status(0)
        .assert_json_includes(json!({"summary": {"matched": 1}}));
    }
    let mixed = "{\"v\":1.0}\n{\"v\":\"x\"}\n{\"v\":null}\n";
    for option in ["v=1", "v=x", "v="] {
        compare(mixed, mixed, &format!("a.jsonl b.jsonl --format json --where {option}"))
            .assert_json_includes(json!({"summary": {"matched": 1}}));
    }
}

#[test]
fn a_line_break_in_a_field_is_compared_as_written_against_a_typed_format() {
    let csv = "id,note\r\n1,\"one\r\ntwo\"\r\n";
    compare(csv, "{\"id\":1,\"note\":\"one\\ntwo\"}", "a.csv b.jsonl").assert_status(1);
    compare(csv, "{\"id\":1,\"note\":\"one\\ntwo\"}", "a.csv b.jsonl --loose spaces").assert_status(0);
    compare(csv, "{\"id\":1,\"note\":\"one\\r\\ntwo\"}", "a.csv b.jsonl").assert_status(0);
}

#[test]
fn exact_column_names_pair_before_similar_ones() {
    compare("{\"x\":1,\"x \":2}", "{\"x \":1,\"x\":2}", "a.jsonl b.jsonl").assert_status(1);
    compare("{\"x\":1,\"X\":2}", "{\"X\":2,\"x\":1}", "a.jsonl b.jsonl").assert_status(0);
}

#[test]
fn blank_keys_are_compared_by_value() {
    for blank in ["\" \"", "\"\""] {
        compare(&format!("{{\"k\":{blank}}}"), "{\"k\":null}", "a.jsonl b.jsonl --key k").assert_status(1);
    }
    compare("k,v\n,a\n,b\n", "k,w\n,c\n", "a.csv b.csv --key k --columns k --unique --format json")
        .assert_json_includes(json!({"summary": {"matched": 1, "only_left": 1}}));
}

#[test]
fn only_writes_null_and_the_empty_string_differently() {
    let left = "{\"id\":1,\"v\":null}\n{\"id\":2,\"v\":\"\"}\n";
    let output = compare(left, "{\"id\":3,\"v\":\"x\"}", "a.jsonl b.jsonl --only left")
        .assert_stdout("id,v\n1,\n2,\"\"\n");
    compare(left, &output.stdout, "a.jsonl b.csv").assert_status(0);
}

#[test]
fn an_invalid_option_is_named_with_the_expected_and_the_actual_value() {
    for (option, message) in [
        ("--memory 1M", "--memory must be at least 32M, got 1M"),
        ("--threads 0", "--threads must be an integer of at least 1, got 0"),
        ("--left-where x", "--left-where must be COL=VALUE or COL!=VALUE, got \"x\""),
        ("--bytes --loose case", "--loose"),
    ] {
        compare("a\n", "a\n", &format!("a b {option}")).assert_error(&[message]);
    }
}
