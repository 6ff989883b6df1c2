//! Comparing tables: keys, columns, filters, hints and formats against each other.

mod common;

use common::{compare, create_directory};
use serde_json::json;

#[test]
fn equal_rows_match_before_a_key_pairs_the_rest() {
    let files = create_directory(&[
        ("a.csv", "id,item\n1,nib\n1,oil\n2,jug\n"),
        ("b.csv", "id,item\n1,oil\n2,pot\n"),
    ]);
    files.run("a.csv b.csv --key id --format json").assert_status(1).assert_json_includes(json!({
        "summary": {"matched": 1, "changed": 1, "only_left": 1, "only_right": 0},
        "only_left": [{"line": 2, "values": ["1", "nib"], "namesakes": 1}],
        "changed": [{"left": {"line": 4, "values": ["2", "jug"]}, "right": {"line": 3}, "columns": ["item"]}],
    }));
    let text = "- id: 1, item: nib  (line 2; this key is there twice on the left, once on the right)\n\
                ~ id: 2, item: jug → pot  (line 4 → line 3)\n";
    files.run("a.csv b.csv --key id").assert_stdout(text).assert_stderr_contains(&["which of those rows"]);
    compare("k,v\n1,x\n1,x\n1,x\n", "k,v\n1,x\n1,x\n", "a.csv b.csv --key k --only left")
        .assert_status(1)
        .assert_stdout("k,v\n1,x\n");
}

#[test]
fn an_empty_key_never_pairs() {
    let (left, right) = ("bib,name\n,Ida\n,Tom\n,Uma\n", "bib,name\n,Ben\n,Tom\n");
    for args in ["a.csv b.csv --key bib --format json", "a.csv b.csv --key bib --unique --format json"] {
        compare(left, right, args).assert_json_includes(
            json!({"summary": {"matched": 1, "changed": 0, "only_left": 2, "only_right": 1}}),
        );
    }
}

#[test]
fn cells_keep_their_columns_and_boundaries() {
    compare("x,y\n1,2\n", "x,y\n2,1\n", "a.csv b.csv").assert_status(1);
    compare("x,y\nab,c\n", "x,y\na,bc\n", "a.csv b.csv").assert_status(1);
    let keyed = compare("x,y,z\nab,c,1\n", "x,y,z\na,bc,2\n", "a.csv b.csv --key x,y --format json");
    keyed.assert_json_includes(json!({"summary": {"changed": 0}}));
    compare("n,n\n1,2\n", "n,N\n2,1\n", "a.csv b.csv").assert_status(1);
    compare("n,n\n1,2\n", "N,N\n1,2\n", "a.csv b.csv").assert_status(0);
}

#[test]
fn how_a_table_was_saved_does_not_matter() {
    let clean = "town,name\nNice,\"Fox, Ida\"\nXi'an,\"two\nlines\"\n";
    let saved = [
        "\u{feff}Name;Town \r\n\"Fox, Ida\";Nice\r\n\"two\r\nlines\";\"Xi'an\"\r\n",
        "sep=|\nname|town\nFox, Ida|Nice\n\"two\nlines\"|Xi'an",
        "Autumn 5K,,,\n,,,\ntown,name,,\nNice,\"Fox, Ida\",,\n,,,\nXi'an,\"two\nlines\",,\n",
    ];
    for saved in saved {
        compare(saved, clean, "A.CSV b.csv").assert_status(0);
    }
    compare("v,w\n\"a\r\nb\",1\n", "v,w\n\"a\nb\",1\n", "a.csv b.csv").assert_status(1);
}

#[test]
fn lines_count_titles_blank_rows_and_breaks_in_cells() {
    let left = "Parts,\n,\nid,note\n1,\"two\nlines\"\n,\n2,3\" bolt\n3,z\n";
    let output = compare(left, "id,note\n2,\"3\"\" bolt\"\n1,\"two\nlines\"\n", "a.csv b.csv --format json");
    output
        .assert_json_includes(json!({"only_left": [{"line": 8, "values": ["3", "z"]}], "only_right": []}))
        .assert_stderr_contains(&["title", "blank row"]);
}

#[test]
fn only_writes_csv_that_reads_back() {
    let left = "name;note\n\"Fox, Ida\";\"say \"\"hi\"\"\"\nTom;\"a\nb\"\n";
    let out = compare(left, "name;note\n", "a.csv b.csv --only left").assert_status(1).stdout;
    assert_eq!(out, "name,note\n\"Fox, Ida\",\"say \"\"hi\"\"\"\nTom,\"a\nb\"\n");
    compare(left, &out, "a.csv b.csv").assert_status(0);
}

#[test]
fn a_lost_column_is_a_difference_with_or_without_a_key() {
    let files = create_directory(&[
        ("a.csv", "id,name,e mail\n1,Ida,i@example.org\n"),
        ("b.csv", "id,name\n1,Ida\n"),
    ]);
    files
        .run("a.csv b.csv --key id")
        .assert_status(1)
        .assert_stdout("")
        .assert_stderr_contains(&["--ignore 'e mail'"]);
    files.run("a.csv b.csv --format json").assert_status(1).assert_json_includes(json!({
        "equal": false,
        "summary": {"matched": 1},
        "columns": {"left": ["id", "name", "e mail"], "right": ["id", "name"]},
    }));
    files.run_args(&["a.csv", "b.csv", "--key", "id", "--ignore", "e mail"]).assert_status(0);
}

#[test]
fn rows_match_by_key_when_only_the_key_is_shared() {
    let entrants = "Bib,Name,Status\n1,Ida,paid\n2,Tom,paid\n3,Ben,refunded\n4,Uma,paid\n";
    let args = "a.csv b.tsv --left-key bib --right-key no --left-where Status!=refunded --right-unique";
    let results = "No\tTime\n4\t21:07\n1\t24:30\n1\t24:31\n";
    let output = compare(entrants, results, &format!("{args} --only left")).assert_status(1);
    output.assert_stdout("Bib,Name,Status\n2,Tom,paid\n").assert_stderr_contains(&[
        "compared only the column \"Bib\"",
        "--where",
        "--unique",
    ]);
    compare(entrants, results, &format!("{args} --only both"))
        .assert_stdout("Bib,Name,Status\n1,Ida,paid\n4,Uma,paid\n");
}

#[test]
fn a_list_requires_a_key_against_a_table() {
    let files = create_directory(&[
        ("a.csv", "bib,name\n1,Ida\n2,Tom\n"),
        ("one.csv", "Ida\nTom\n"),
        ("b.txt", "Tom\n"),
    ]);
    files
        .run("a.csv b.txt --key name --format json")
        .assert_json_includes(json!({"only_left": [{"values": ["1", "Ida"]}], "only_right": []}));
    files.run("one.csv b.txt").assert_error(&["--no-header", "--key"]);
    files.run("one.csv b.txt --no-header --only left").assert_status(1).assert_stdout("Ida\n");
}

#[test]
fn no_shared_column_is_an_error_until_there_is_no_header() {
    let files = create_directory(&[
        ("a.csv", "Ida,41\nTom,37\n"),
        ("b.csv", "Tom,37\nIda,41\n"),
        ("c.csv", "n,age\nTom,37\nIda,41\n"),
    ]);
    files.run("a.csv b.csv").assert_error(&["--no-header", "--left-key"]);
    files.run("a.csv b.csv --no-header").assert_status(0);
    files.run("a.csv c.csv --left-no-header").assert_status(0);
}

#[test]
fn an_unknown_column_gets_the_list_and_the_nearest() {
    let files = create_directory(&[("a.csv", "bib,surname,\"x,y\"\n1,Fox,0\n")]);
    for option in ["--key surnam", "--ignore surnam", "--where surnam=Fox"] {
        files.run(&format!("a.csv a.csv {option}")).assert_error(&["nearest is \"surname\"", "\"bib\""]);
    }
    files.run("a.csv a.csv --key x,y").assert_status(0);
    files.run("a.csv a.csv --key bib --ignore bib").assert_error(&["both a key column and ignored"]);
    files.run("a.csv a.csv --ignore bib,surname --ignore x,y").assert_error(&["no column"]);
    files.run("a.csv a.csv --left-key bib,surname --right-key bib").assert_error(&["as many columns"]);
}

#[test]
fn filters_choose_rows_by_value_and_cannot_empty_a_side() {
    let files = create_directory(&[
        ("a.csv", "id,s\n1,paid\n2,free\n3,void\n"),
        ("b.jsonl", "{\"id\":1,\"s\":\"paid\"}\n"),
    ]);
    files.run("a.csv b.jsonl --where s=paid").assert_status(0);
    files.run("a.csv b.jsonl --where s=PAID --loose case").assert_status(0);
    files.run("a.csv b.jsonl --left-where id=1 --right-where id=1.0").assert_status(0);
    files.run("a.csv b.jsonl --where s=paid --where s=free --only left").assert_stdout("id,s\n2,free\n");
    files.run("a.csv b.jsonl --where s=payed").assert_error(&["s=payed"]);
}

#[test]
fn a_malformed_row_is_an_error() {
    compare("id,name\n1,\"Ida\n2,Tom\n", "id,name\n", "a.csv b.csv").assert_error(&["a.csv", "quote"]);
    compare("id,name\n1,Ida\n2,Fox,Tom\n", "id,name\n1,Ida\n2,Fox\n", "a.csv b.csv")
        .assert_error(&["a.csv, line 3"]);
}

#[test]
fn hints_name_the_fewest_rules_that_help() {
    let hints = |left: &str, right: &str, more: &str| {
        compare(left, right, &format!("a.csv b.csv --format json{more}")).assert_status(1).parse_json()["hints"].clone()
    };
    let numbers = hints("bib;laps\n007;3,5\n012;4\n", "bib,laps\n7,3.5\n12,4.0\n", "");
    assert_eq!(numbers, json!([{"loose": "numbers", "would_match": 2}]));
    let both = hints("id,name\n1,Ida Fox\n2,tom\n", "id,name\n1,IDA\u{a0} FOX \n2,Tom\n", " --key id");
    assert_eq!(
        both,
        json!([{"loose": "case", "would_match": 1}, {"loose": "case,spaces", "would_match": 2}])
    );
    assert_eq!(hints("id,name\n1,Ida\n", "id,name\n1,Tom\n", ""), json!([]));
    compare("v\nIda Fox\n", "v\nfox ida\n", "a.csv b.csv --loose case")
        .assert_stderr_contains(&["1 more pair would match with --loose case,words"]);
}

#[test]
fn a_hint_from_a_sample_says_at_least() {
    let list = |name: &str| (0..5_000).map(|n| format!("{name} {n}\n")).collect::<String>();
    compare(&list("ida"), &list("IDA"), "a b")
        .assert_stderr_contains(&["at least 2000 more pairs would match with --loose case"]);
}

#[test]
fn loose_rules_apply_to_changed_columns_and_leave_values_as_written() {
    let (left, right) = ("name,club,n\nZOË Fox,N/A,1\nTom WU,x,1\n", "name,club,n\nfox zoe,,2\n");
    let args = "a.csv b.csv --loose case,accents,words,nulls --key name";
    compare(left, right, &format!("{args} --only left")).assert_stdout("name,club,n\nTom WU,x,1\n");
    compare(left, right, &format!("{args} --format json"))
        .assert_json_includes(json!({"changed": [{"columns": ["n"]}]}));
    compare("id,n\n9007199254740993,1\n", "id,n\n9007199254740992,1\n", "a.csv b.csv --loose all")
        .assert_status(1);
}

#[test]
fn an_ambiguous_date_order_names_the_column() {
    compare("id,born\n1,05/06/1991\n", "id,born\n1,1991-06-05\n", "a.csv b.csv --loose dates")
        .assert_error(&["a.csv", "\"born\""]);
    let unambiguous = "id,born\n1,05/06/1991\n2,24/12/1980\n";
    compare(unambiguous, "id,born\n1,1991-06-05\n2,1980-12-24\n", "a.csv b.csv --loose dates")
        .assert_status(0);
}

#[test]
fn duplicate_keys_are_counted_in_a_cp949_export() {
    // 배번,이름 / 1,김 / 2,김 in cp949.
    let export = b"\xb9\xe8\xb9\xf8,\xc0\xcc\xb8\xa7\r\n1,\xb1\xe8\r\n2,\xb1\xe8\r\n";
    let output = create_directory(&[("b.csv", "이름\n김\n")])
        .with_file("a.csv", export)
        .run("a.csv b.csv --left-encoding cp949 --key 이름 --format json");
    output.assert_json_includes(
        json!({"only_left": [{"line": 3, "values": ["2", "김"], "namesakes": 1}], "only_right": []}),
    );
}

#[test]
fn json_keeps_its_types() {
    let output = compare(r#"["tom", "ida", null]"#, r#"["ida"]"#, "a.json b.json --format json");
    output.assert_json_includes(
        json!({"only_left": [{"line": 1, "values": ["tom"]}, {"line": 3, "values": [null]}]}),
    );
    compare(r#"["tom", "a\nb"]"#, "[]", "a.json b.json --only left").assert_stdout("tom\n\"a\\nb\"\n");
    compare(r#"["tom", "ida"]"#, r#"["ida"]"#, "a.json b.json").assert_stdout("- tom\n");
    compare("[1]", r#"["1"]"#, "a.json b.json")
        .assert_stdout("- 1\n+ \"1\"\n")
        .assert_stderr_contains(&["number on the left and text"]);
    let (null, empty) = (r#"{"id":1,"v":null}"#, r#"{"v":"","id":1}"#);
    compare(null, empty, "a.jsonl b.jsonl --key id")
        .assert_status(1)
        .assert_stdout("~ id: 1, v: null → \"\"  (line 1 → line 1)\n");
    compare(null, "id,v\n1,\n", "a.jsonl b.csv").assert_status(0);
}

#[test]
fn a_json_field_that_first_appears_late_is_compared() {
    let rows = |late: &str| (0..60_000).map(|id| format!("{{\"id\":{id}}}\n")).collect::<String>() + late;
    let files = create_directory(&[
        ("a.jsonl", &rows(r#"{"id":-1,"late":"u"}"#)),
        ("b.jsonl", &rows(r#"{"id":-1,"late":"v"}"#)),
    ]);
    files
        .run("a.jsonl b.jsonl --key id --format json")
        .assert_status(1)
        .assert_json_includes(json!({"changed": [{"columns": ["late"]}]}));
    files.run("a.jsonl b.jsonl --ignore late").assert_status(0);
}

#[test]
fn a_wholly_empty_side_has_no_rows_and_loses_no_column() {
    compare("", "id,v\n1,x\n", "a.csv b.csv --key id --where v=x --only right")
        .assert_status(1)
        .assert_stdout("id,v\n1,x\n");
    compare("[]", "id,v\n", "a.json b.csv").assert_status(0);
}

#[test]
fn standard_input_takes_the_other_format() {
    create_directory(&[("b.csv", "id,v\n1,x\n")]).run_with_input("- b.csv", "v;id\nx;1\n").assert_status(0);
}

#[test]
fn many_changed_rows_pair_up_in_order_under_any_memory_limit() {
    let rows = |ids: &mut dyn Iterator<Item = usize>, v: &str| {
        ids.fold("id,v\n".to_owned(), |all, id| all + &format!("{},{v}{id}\n", id % 50_000))
    };
    let files = create_directory(&[
        ("a.csv", &rows(&mut (0..60_000), "old")),
        ("b.csv", &rows(&mut (0..60_000).rev(), "new")),
    ]);
    let first = files.run("a.csv b.csv --key id").assert_status(1).stdout;
    assert!(
        first.starts_with("~ id: 0, v: old0 → new50000  (line 2 → line 10001; this key is there twice"),
        "{first:.200}"
    );
    assert_eq!(first.lines().count(), 60_000);
    assert!(files.run("a.csv b.csv --key id --memory 32M --threads 3").stdout == first);
}

#[test]
fn identical_text_has_changed_if_the_sides_parse_it_differently() {
    let files = create_directory(&[
        ("a.csv", "id,day\n1,13/01/2024\n2,03/04/2024\n"),
        ("b.csv", "id,day\n1,01/13/2024\n2,03/04/2024\n"),
    ]);
    files
        .run("a.csv b.csv --key id --loose dates")
        .assert_stdout("~ id: 2, day: 03/04/2024 → 03/04/2024  (line 3 → line 3)\n");
}
