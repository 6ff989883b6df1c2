//! The options for unattended runs: `--config`, `--max-differences` and `--export`.

mod common;

use common::{TestDirectory, compare, create_directory};
use serde_json::json;

fn create_inputs(config: &str) -> TestDirectory {
    create_directory(&[
        ("a.csv", "id,name,price,status,loaded_at\n1,Ida,2.50,paid,mon\n2,Tom,1.00,void,mon\n"),
        ("b.csv", "id;name;unit_price;status;loaded_at\n1;IDA;2.504;paid;tue\n"),
        ("c.toml", config),
    ])
}

#[test]
fn the_first_stored_configuration_is_still_read() {
    create_inputs(include_str!("samples/config-v1.toml"))
        .run("a.csv b.csv --config c.toml --format json")
        .assert_status(0)
        .assert_json_includes(json!({"summary": {"left": 1, "matched": 1}}));
}

#[test]
fn the_command_line_overrides_the_configuration() {
    let files =
        create_inputs("\u{feff}left_key = \"name\"\r\nright_key = \"status\"\r\ncolumns = \"id\"\r\n");
    files
        .run("a.csv b.csv --config c.toml --format json")
        .assert_json_includes(json!({"summary": {"matched": 0}}));
    files
        .run("a.csv b.csv --config c.toml --key id --format json")
        .assert_json_includes(json!({"summary": {"matched": 1}}));
}

#[test]
fn an_invalid_configuration_is_named_with_its_key_or_line() {
    for (config, expected) in [
        ("ignroe = \"x\"", "c.toml: ignroe is not an option (the nearest is \"ignore\")"),
        ("[tables.t]\nkye = \"x\"", "c.toml: kye is not an option"),
        ("threads = 0", "c.toml: threads must be an integer of at least 1, got 0"),
        ("unique = \"yes\"", "c.toml: unique has the wrong type"),
        ("key = \"id\"\nignore = x", "c.toml, line 2: invalid TOML"),
        ("config = \"c.toml\"", "cannot name another"),
    ] {
        create_inputs(config).run("a.csv b.csv --config c.toml").assert_error(&[expected]);
    }
    create_inputs("").run("a.csv b.csv --config absent.toml").assert_error(&["absent.toml"]);
}

#[test]
fn max_differences_sets_the_status_and_leaves_equal_false() {
    let files = create_directory(&[("a.txt", "a\nb\nc\nd\n"), ("b.txt", "a\nb\nc\n")]);
    for (limit, status) in [("1", 0), ("0", 1), ("25%", 0), ("24.99%", 1)] {
        files
            .run(&format!("a.txt b.txt --format json --max-differences {limit}"))
            .assert_status(status)
            .assert_json_includes(json!({"equal": false}));
    }
    files.run("a.txt b.txt --max-differences 101%").assert_error(&["--max-differences", "101%"]);
    compare("id,v\n1,x\n", "id\n1\n", "a.csv b.csv --max-differences 100%").assert_status(1);
}

#[test]
fn export_writes_one_row_for_each_difference() {
    let files = create_directory(&[("a.csv", "sku,n\np,1\nq,2\ns,4\n"), ("b.csv", "n,sku\n3,q\n4,s\n5,r\n")]);
    files.run("a.csv b.csv --key sku -q --export out.csv").assert_status(1);
    let expected = "status,sku,left.n,right.n\nonly_left,p,1,\nonly_right,r,,5\nchanged,q,2,3\n";
    assert_eq!(std::fs::read_to_string(files.path("out.csv")).unwrap(), expected);
    files.run("a.csv b.csv --export b.csv").assert_error(&["would overwrite the input b.csv"]);
}
