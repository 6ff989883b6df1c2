//! Recommendations, `--limit`, labels and Markdown.

mod common;

use common::{compare, create_directory};
use serde_json::json;

#[track_caller]
fn assert_recommended(left: &str, right: &str, options: &str, expected: &[&str]) {
    let json = compare(left, right, format!("a.csv b.csv --format json {options}").trim_end()).parse_json();
    let actual: Vec<_> =
        json["recommendations"].as_array().unwrap().iter().map(|entry| entry["args"].clone()).collect();
    assert_eq!(actual, Vec::from_iter(expected.iter().map(|args| json!(Vec::from_iter(args.split(' '))))));
}

#[test]
fn a_key_is_recommended_if_it_is_unique_and_pairs_the_unmatched_rows() {
    let left = "team,player,goals\nred,Ana,1\nred,Bo,2\nblue,Cy,2\n";
    assert_recommended(left, "team,player,goals\nred,Ana,5\nred,Bo,7\nblue,Cy,2\n", "", &["--key player"]);
    // `team` pairs the one unmatched row too, but the matched rows repeat it.
    assert_recommended(left, "team,player,goals\nred,Ana,1\nred,Bo,2\nblue,Cy,9\n", "", &["--key player"]);
    assert_recommended(left, "team,player,goals\nred,Di,5\nred,Ed,7\nblue,Cy,2\n", "", &[]);
    let left = "shop,week,sold\na,1,5\na,2,5\nb,1,5\nb,2,5\n";
    assert_recommended(left, &left.replace("1,5", "1,6"), "", &["--key shop,week"]);
}

#[test]
fn a_rename_is_recommended_for_equal_content_or_a_similar_name() {
    let left = "id,surname,age\n1,Kim,30\n2,Roy,41\n3,Li,52\n";
    let right = "id,years,family\n3,52,Li\n1,30,Kim\n2,41,Roy\n";
    for options in ["--key id", ""] {
        assert_recommended(left, right, options, &["--rename surname=family", "--rename age=years"]);
    }
    assert_recommended("id,amount\n1,5\n", "id,amt\n1,6\n", "--key id", &["--rename amount=amt"]);
    assert_recommended("id,line1\n1,x\n2,y\n", "id,line2\n1,p\n2,q\n", "--key id", &[]);
    assert_recommended("id,paid\n1,no\n2,no\n", "id,void\n1,no\n2,no\n", "--key id", &[]);
}

#[test]
fn a_renamed_column_is_not_among_those_to_ignore() {
    compare("id,amount,note\n1,5,x\n", "id,amt\n1,6\n", "a.csv b.csv --key id")
        .assert_stderr_contains(&["; --ignore note leaves that out", "hint: --rename amount=amt compares"]);
}

#[test]
fn a_tolerance_is_recommended_only_for_float_noise() {
    let left = "g,x\nk,0.30000000000000004\nk,2.5\n";
    assert_recommended(left, "g,x\nk,0.3\nk,2.5\n", "", &["--rel-tol 1e-9"]);
    assert_recommended("id,x\n1,0.1\n", "id,x\n1,0.10000000149011612\n", "--key id", &["--rel-tol x=1e-6"]);
    assert_recommended(
        "id,n,m\n1,900000000001,98765432.11\n",
        "id,n,m\n1,900000000002,98765432.12\n",
        "--key id",
        &[],
    );
    compare(left, "g,x\nk,0.3\nk,2.5\n", "a.csv b.csv")
        .assert_stderr_contains(&["hides any other change that small"]);
}

#[test]
fn the_limit_applies_to_each_kind_and_says_what_is_left_out() {
    let directory = create_directory(&[("a.txt", "a\nb\nc\nz\n"), ("b.txt", "x\nz\n")]);
    directory.run("a.txt b.txt --limit 1").assert_stdout("- a\n  … and 2 more only left\n+ x\n");
    directory
        .run("a.txt b.txt --limit 2 --only left")
        .assert_stdout("a\nb\n")
        .assert_stderr_contains(&["--limit left out 1 record"]);
    directory.run("a.txt b.txt --limit 1 --format json").assert_json_includes(json!({
        "only_left": [{"values": ["a"]}], "only_right": [{"values": ["x"]}],
        "summary": {"only_left": 3}, "omitted": {"only_left": 2, "only_right": 0},
    }));
    directory.run("a.txt b.txt --limit 0 --format json").assert_json_includes(json!({"only_left": []}));
}

#[test]
fn a_summary_has_no_records() {
    let directory = create_directory(&[("a.csv", "id,v\n1,5\n2,6\n"), ("b.csv", "id,v\n1,8\n")]);
    directory.run("a.csv b.csv --key id --summary").assert_status(1).assert_stdout(
        "2 left, 1 right: 0 matched, 1 changed, 1 only left\nv: 1 row; largest difference 3\n",
    );
    let json = directory.run("a.csv b.csv --key id --summary --format json").parse_json();
    assert!(json.get("changed").is_none() && json.get("only_left").is_none());
    assert_eq!((&json["type_changes"], &json["summary"]["within_tolerance"]), (&json!([]), &json!(0)));
}

#[test]
fn labels_name_the_sides_in_the_summary() {
    compare("a\na\n", "a\n", "a.txt b.txt --labels entrants,results").assert_stderr_contains(&[
        "2 entrants, 1 results: 1 matched, 1 only in entrants (\"a\" is there twice in entrants, once in results)",
    ]);
}

#[test]
fn markdown_has_the_text_of_the_inputs_only_in_code_blocks() {
    let name = "@team <b>[x](https://example.com)";
    let left = format!("id,{name}\n1,\"\n```\n# @team\"\n2,````\n");
    let output = compare(&left, &format!("id,{name}\n1,x\n"), "a.csv b.csv --key id --format markdown")
        .assert_status(1);
    let (mut fence, mut outside) = (None, String::new());
    for line in output.stdout.lines() {
        let backtick_count = line.len() - line.trim_start_matches('`').len();
        match fence {
            None if backtick_count >= 3 => fence = Some(backtick_count),
            None => outside += line,
            Some(count) => fence = fence.filter(|_| backtick_count < count),
        }
    }
    assert!(fence.is_none() && output.stdout.contains(name), "{}", output.stdout);
    assert!(outside.contains("| 2 | 1 | 0 | 1 | 1 | 0 |") && !outside.contains(['@', '<', '[']), "{outside}");
}

#[test]
fn markdown_stays_under_its_size_limit() {
    let format_table = |first_id: u32, fill: &str| {
        let rows = (first_id..first_id + 1_000).map(|id| format!("{id},{}\n", fill.repeat(300)));
        "id,v\n".to_owned() + &rows.collect::<String>()
    };
    let output = compare(
        &format_table(0, "`"),
        &format_table(500, "가"),
        "a.csv b.csv --key id --format markdown --limit 1000",
    );
    assert!(output.stdout.len() < 60_000);
    assert_eq!(output.stdout.matches("more not shown.").count(), 3);
}

#[test]
fn the_summary_counts_the_rows_within_tolerance() {
    compare(
        "id,x\n1,0.5\n2,1.5\n",
        "id,x\n1,0.5001\n2,1.5\n",
        "a.csv b.csv --key id --abs-tol 0.01 --format json",
    )
    .assert_stderr_contains(&["2 matched (1 within tolerance); equal"])
    .assert_json_includes(json!({"summary": {"within_tolerance": 1}, "recommendations": []}));
}
