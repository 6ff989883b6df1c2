//! Tolerances, renamed columns, loose rules for one column, and the pairing of repeated keys.

mod common;

use common::{CommandOutput, compare};
use serde_json::json;

/// Compares two CSV texts whose rows are separated by spaces.
fn compare_csv(left: &str, right: &str, options: &str) -> CommandOutput {
    let [left, right] = [left, right].map(|rows| rows.replace(' ', "\n") + "\n");
    compare(&left, &right, &format!("a.csv b.csv {options}"))
}

#[test]
fn a_changed_row_lists_only_the_columns_outside_the_tolerance() {
    let (left, right) = (
        "id,net,tax 1,0.1,2.5 2,0.7,3.5 3,4.5,1.5",
        "id,net,tax 1,0.10000000000000002,2.5 2,0.7000000000001,3.6 3,4.5,1.5",
    );
    compare_csv(left, right, "--key id --rel-tol 1e-9 --format json").assert_status(1).assert_json_includes(
        json!({"summary": {"matched": 2, "changed": 1}, "changed": [{"columns": ["tax"]}]}),
    );
    compare_csv(left, right, "--key id --rel-tol 1e-9 --only both")
        .assert_stdout("id,net,tax\n1,0.1,2.5\n3,4.5,1.5\n");
    compare_csv(left, right, "--key id --rel-tol 1e-9 --abs-tol tax=0.1 --verify").assert_status(0);
    compare_csv(left, right, "--key id --abs-tol 0.1 --abs-tol tax=0.09").assert_status(1);
}

#[test]
fn a_tolerance_without_a_name_skips_keys_and_pairs_of_integers() {
    let (left, right) = ("id,iban 1,7700000000001", "id,iban 1,7700000000002");
    compare_csv(left, right, "--key id --rel-tol 1e-6").assert_status(1);
    compare_csv(left, right, "--key id --rel-tol iban=1e-6").assert_status(0);
    compare_csv("id,x 1,3", "id,x 1,3.0001", "--abs-tol 0.01").assert_status(0);
    compare_csv("id,x 1.5,a", "id,x 1.501,a", "--key id --abs-tol 0.01").assert_status(1);
}

#[test]
fn an_empty_field_matches_no_number() {
    compare_csv("id,x 1,0.0 2,8.5", "id,x 1, 2,8.5", "--key id --abs-tol x=5").assert_status(1);
}

#[test]
fn rows_with_an_empty_key_match_within_the_tolerance() {
    compare_csv("id,x ,1.5 ,7.5", "id,x ,1.6 ,9.5", "--key id --abs-tol 0.1 --format json")
        .assert_json_includes(json!({"summary": {"matched": 1, "changed": 0, "only_left": 1}}));
}

#[test]
fn equal_rows_match_first_and_the_rest_get_a_maximum_matching() {
    compare_csv("g,x a,10.0 a,20.0", "g,x a,19.0 a,29.0", "--abs-tol x=10").assert_status(0);
    compare_csv("g,x a,1 a,2", "g,x a,2 a,3", "--abs-tol x=1").assert_status(1);
    compare_csv("x,y 5.01,1.5 5.02,8.5", "x,y 5.01,8.51 5.02,1.51", "--abs-tol 0.02").assert_status(0);
    compare("1.5\n2.5\n", "2.51\n1.49\n", "a.txt b.txt --abs-tol 0.01").assert_status(0);
}

#[test]
fn the_closer_of_two_rows_within_the_tolerance_matches() {
    let statement = "day,sum 2025-06-08,9.90 2025-06-11,9.90 2025-06-20,9.90";
    compare_csv("day,sum 2025-06-10,9.90 2025-06-21,9.90", statement, "--abs-tol day=3d --only right")
        .assert_stdout("day,sum\n2025-06-08,9.90\n");
    compare_csv("x,y 1.5,1.5", "x,y 1.1,1.2 1.6,1.4 1.9,1.8", "--abs-tol 0.5 --only right")
        .assert_stdout("x,y\n1.1,1.2\n1.9,1.8\n");
}

#[test]
fn unique_drops_only_equal_rows() {
    compare_csv("g,x a,1.5 a,1.5 a,1.51", "g,x a,1.49", "--abs-tol 0.1 --unique --only left")
        .assert_stdout("g,x\na,1.51\n");
}

#[test]
fn rows_of_a_repeated_key_pair_with_the_most_similar_row() {
    let get_right_line = |left: &str, right: &str| {
        compare_csv(left, right, "--key k --format json").parse_json()["changed"][0]["right"]["line"].clone()
    };
    assert_eq!(get_right_line("k,a,b 1,x,5", "k,a,b 1,y,6 1,x,900"), 3);
    assert_eq!(get_right_line("k,day 1,2025-06-30", "k,day 1,2025-06-01 1,2025-07-02 1,"), 3);
    assert_eq!(get_right_line("k,a 1,x", "k,a 1,z 1,y"), 2);
    for (row_count, expected_line) in [(100, 101), (101, 2)] {
        let right = (0..row_count).fold("k,a".to_owned(), |text, index| format!("{text} 1,{index}"));
        assert_eq!(get_right_line("k,a 1,500", &right), expected_line);
    }
}

#[test]
fn a_tolerance_applies_after_the_loose_rules() {
    let (left, right) = ("id;x;day 1;1.234,50;25.03.2025", "id;x;day 1;1234.51;2025-03-26");
    compare_csv(left, right, "--abs-tol x=0.01 --abs-tol day=1d --loose x=numbers --loose day=dates")
        .assert_status(0);
    compare_csv(left, right, "--abs-tol x=0.01 --abs-tol day=1d --loose x=numbers").assert_status(1);
}

#[test]
fn an_invalid_tolerance_is_an_error() {
    for (options, fragments) in [
        ("--abs-tol=-1", &["--abs-tol", "at least 0", "got -1"][..]),
        ("--abs-tol nan", &["--abs-tol", "got nan"]),
        ("--rel-tol 2h", &["--rel-tol", "got 2h"]),
        ("--abs-tol x=2h", &["x=2h needs a column of dates or times"]),
        ("--abs-tol day=3", &["day=3 needs a column of numbers", "3d"]),
        ("--rel-tol name=0.1", &["--rel-tol name=0.1 needs a column of numbers"]),
        ("--abs-tol y=1", &["no column \"y\""]),
        ("--key x --abs-tol x=1", &["key column \"x\""]),
    ] {
        let rows = "name,x,day Ana,1.5,2025-06-01";
        compare_csv(rows, rows, options).assert_error(fragments);
    }
}

#[test]
fn options_refer_to_a_renamed_column_by_either_name() {
    let (left, right) = ("no,stock,town 1,5,Graz 2,6,Linz", "id,city,units 1,GRAZ,5 2,Linz,7");
    let run = |options: &str| {
        compare_csv(left, right, &format!("--rename no=id --rename stock=units --rename town=city {options}"))
    };
    for [key, stock, town] in [["no", "stock", "town"], ["id", "units", "city"]] {
        run(&format!("--key {key} --loose {town}=case --format json")).assert_json_includes(
            json!({"changed": [{"columns": ["stock"]}], "unshared_columns": {"left": [], "right": []}}),
        );
        run(&format!("--loose {town}=case --abs-tol {stock}=1")).assert_status(0);
        run(&format!("--loose {town}=case --where {stock}=5")).assert_status(0);
        run(&format!("--ignore {stock},{town}")).assert_status(0);
        run(&format!("--columns {key}")).assert_status(0);
        run(&format!("--columns {stock}")).assert_status(1);
    }
}

#[test]
fn rename_takes_precedence_over_equal_names() {
    compare_csv("a,b 1,2", "a,b 2,1", "--rename a=b --rename b=a").assert_status(0);
    compare_csv("a,b 1,2", "b,c 1,3", "--rename a=b --ignore b,c").assert_status(0);
    compare_csv("a,b 1,2", "b,c 4,3", "--rename a=b --ignore b,c").assert_status(1);
    compare("", "b\n1\n", "a.csv b.csv --rename a=b").assert_status(1);
}

#[test]
fn an_invalid_rename_or_column_rule_is_an_error() {
    for (options, fragment) in [
        ("--rename a=c --rename b=c", "the right column \"c\" with two columns"),
        ("--rename a=c --rename a=d", "the left column \"a\" with two columns"),
        ("--rename a", "must be LEFT=RIGHT"),
        ("--rename c=a", "no column \"c\""),
        ("--rename a=c --rename b=d --loose e=case", "no column \"e\""),
    ] {
        compare_csv("a,b 1,2", "c,d 1,2", options).assert_error(&[fragment]);
    }
}

#[test]
fn many_ambiguous_date_columns_are_accepted_unless_the_order_matters() {
    let header = (0..40).map(|index| format!("d{index}")).collect::<Vec<_>>().join(",");
    let create_rows =
        |date: &str, last_date: &str| format!("{header} {}{last_date}", format!("{date},").repeat(39));
    let left = create_rows("03/04/2025", "03/04/2025");
    compare_csv(&left, &create_rows("3/4/2025", "3/4/2025"), "--loose dates").assert_status(0);
    compare_csv(&left, &create_rows("3/4/2025", "2025-04-03"), "--loose dates")
        .assert_error(&["\"d39\"", "depends"]);
    compare_csv(&left, &create_rows("2025-01-02", "2025-01-02"), "--loose dates").assert_status(1);
    compare_csv(&left, &create_rows("2025-03-04", "2025-01-02"), "--loose dates")
        .assert_error(&["at most 4"]);
    // The rows match only if two columns are month first and the third is day first.
    compare_csv(
        "a,b,c 3/4/2025,3/4/2025,3/4/2025",
        "a,b,c 2025-03-04,2025-03-04,2025-04-03",
        "--loose dates",
    )
    .assert_error(&["\"a\"", "depends"]);
    compare_csv("a,b 03/04/2025,03/04/2025", "a,b 04/04/2025,03/04/2025", "--loose dates --abs-tol a=1d")
        .assert_error(&["\"a\""]);
}
