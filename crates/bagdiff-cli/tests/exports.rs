//! Files as applications export them: the reading options, and the errors and hints that name them.

mod common;

use common::*;
use serde_json::json;

const LEDGER: &str = "day,payee,amount\n2025-03-01,Rent,700\n2025-03-02,Bakery,4\n";

#[test]
fn the_key_or_the_other_header_shows_where_the_header_is() {
    for preamble in [
        "Account,8812\nPeriod,March\n\n",
        "Account,8812,\n",
        "# exported by a script, version 2, nightly\n",
        "A\nB\nC\nD\nE\nF\n",
    ] {
        let statement = format!("{preamble}{LEDGER}");
        for args in ["a.csv b.csv", "a.csv b.csv --key day"] {
            compare(&statement, LEDGER, args).assert_status(0).assert_stderr_contains(&["skipped"]);
            compare(&LEDGER.replace("700", "70"), &statement, args).assert_status(1);
        }
    }
    compare(&format!("Konto;8812\n{}", LEDGER.replace(',', ";")), LEDGER, "a.csv b.csv")
        .assert_status(0)
        .assert_stderr_contains(&["skipped 1 metadata row"]);
}

#[test]
fn a_row_that_may_be_data_is_never_skipped() {
    for row in ["2025-02-28,Water,9", "2025-02-28,Water", "2025-02-28,Water,9\n", "pending,Water,9"] {
        for args in ["a.csv b.csv", "a.csv b.csv --key day"] {
            compare(&format!("{row}\n{LEDGER}"), LEDGER, args).assert_error(&["a.csv", "--header-row"]);
        }
    }
    compare("Ana\nname\nZoe\n", "name\nZoe\n", "a.csv b.csv --key name").assert_error(&["--header-row 2"]);
}

#[test]
fn different_metadata_on_both_sides_is_not_equal() {
    let [left, right] = ["Balance,704\n", "Balance,705\n\n"].map(|preamble| format!("{preamble}{LEDGER}"));
    compare(&left, &left, "a.csv b.csv --key day").assert_status(0);
    compare(&left, &right, "a.csv b.csv --key day")
        .assert_error(&["--left-header-row 2", "--right-header-row 3"]);
    compare(&left, &right, "a.csv b.csv --key day --left-header-row 2 --right-header-row 3").assert_status(0);
}

#[test]
fn a_text_file_whose_first_line_holds_the_key_is_a_table() {
    let directory = create_directory(&[
        ("table.txt", &LEDGER.replace(',', "\t")),
        ("table.tab", &LEDGER.replace(',', "\t")),
        ("column.txt", "payee\nRent, flat\n"),
        ("list.txt", "Rent\nBakery\npayee\n"),
        ("b.csv", LEDGER),
    ]);
    directory.run("table.txt b.csv --key day").assert_status(0);
    directory.run("table.tab b.csv").assert_status(0);
    directory.run("column.txt column.txt --key payee").assert_status(0);
    directory.run("list.txt b.csv --key payee --only left").assert_stdout("payee\n");
}

#[test]
fn an_error_names_the_option_that_reads_the_file() {
    let wrapped = r#"{"page":1,"data":{"tags":[],"rows":[{"id":1,"note":"a \"b\", c"}]}}"#;
    let expected = "id,note\n1,\"a \"\"b\"\", c\"\n";
    for (name, text, hint, option) in [
        ("a.csv", "id,note\n1,\"a \\\"b\\\", c\"\n", "--escape '\\'", "--left-escape \\"),
        (
            "a.csv",
            "id,note\n1,a \"b\"\\, c\n",
            "--quote none and --escape '\\'",
            "--left-quote none --left-escape \\",
        ),
        ("a.csv", "id, note\n1, \"a \"\"b\"\", c\"\n", "--loose spaces", "--loose spaces"),
        ("a.csv", &format!("{expected}\nRows,1,checked\nEnd\n"), "--skip-footer 2", "--left-skip-footer 2"),
        ("a.json", wrapped, "--json-path data.rows", "--json-path data.rows"),
        ("a.json", &wrapped.replace('{', "{\n "), "--json-path data.rows", "--left-json-path data.rows"),
    ] {
        for key in ["", " --key id"] {
            compare(text, expected, &format!("{name} b.csv{key}")).assert_error(&[name, hint]);
            compare(text, expected, &format!("{name} b.csv{key} {option}")).assert_status(0);
        }
    }
}

#[test]
fn an_option_that_would_be_ignored_is_an_error() {
    let directory = create_directory(&[("a.csv", "id\n1\n"), ("b.jsonl", "{\"id\":1}\n"), ("c.txt", "1\n")]);
    for (args, option) in [
        ("a.csv b.jsonl --sheet 1", "--sheet"),
        ("a.csv a.csv --json-path rows", "--json-path"),
        ("a.csv b.jsonl --right-escape \\", "--right-escape"),
        ("a.csv b.jsonl --left-null x --right-null x", "--right-null"),
        ("c.txt c.txt --header-row 2", "--header-row"),
        ("a.csv a.csv --table-version 0", "--table-version"),
        ("a.csv a.csv --decimal-mark ,", "--decimal-mark"),
    ] {
        directory.run(args).assert_error(&[option]);
    }
    directory.run("a.csv b.jsonl --escape \\ --header-row 1").assert_status(0);
}

#[test]
fn the_decimal_mark_overrides_the_inference_on_its_side() {
    let (left, right) = ("id;n\n1;2.500\n2;3,250\n", "id,n\n1,2500\n2,3.250\n");
    compare(left, right, "a.csv b.csv --loose numbers").assert_status(1);
    compare(left, right, "a.csv b.csv --loose numbers --left-decimal-mark ,").assert_status(0);
    compare(left, right, "a.csv b.csv --loose numbers --decimal-mark ,").assert_status(1);
}

#[test]
fn loose_headers_pair_columns_that_options_may_name_either_way() {
    let (left, right) = ("Order ID,netPrice,Tax %\n1,4,7\n", "order_id,NET_PRICE,tax\n1,5,7\n");
    for key in ["order_id", "Order ID"] {
        create_directory(&[("a.csv", left), ("b.csv", right)])
            .run_args(&["a.csv", "b.csv", "--key", key, "--loose", "headers", "--format", "json"])
            .assert_json_includes(json!({"changed": [{"columns": ["netPrice"]}], "unshared_columns": {"left": ["Tax %"], "right": ["tax"]}}));
    }
}

#[test]
fn columns_that_differ_in_style_get_one_hint() {
    let (left, right) =
        ("id,Order No,netPrice,Tax-Rate\n1,2,4,7\n", "id,order_no,NET_PRICE,tax rate\n1,2,4,7\n");
    let output = create_directory(&[("a.csv", left), ("b.csv", right)])
        .run("a.csv b.csv --format json")
        .assert_stderr_contains(&["hint: --loose headers", "pairs 3 columns"]);
    assert_eq!(output.parse_json()["recommendations"].as_array().unwrap().len(), 1);
}

#[test]
fn a_hint_names_the_one_rule_that_is_needed() {
    for (left, right, rule) in [
        ("($18.40)", "-18.4", "currency"),
        ("18.40", "18.4", "numbers"),
        ("Y", "true", "booleans"),
        ("ＡＢ", "AB", "width"),
        ("d’Arc", "d'Arc", "punctuation"),
        ("=\"007\"", "007", "formulas"),
        ("20231105", "2023-11-05", "dates"),
        ("41:07", "00:41:07", "dates"),
    ] {
        compare(
            &format!("id,v\n1,{left}\n"),
            &format!("id,v\n1,{right}\n"),
            "a.csv b.csv --key id --format json",
        )
        .assert_json_includes(json!({"hints": [{"loose": rule, "would_match": 1}]}));
    }
}
