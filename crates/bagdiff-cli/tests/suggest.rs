//! `--suggest`: what is paired, how it is shown, and what it leaves unchanged.

mod common;

use common::{compare, create_directory};
use serde_json::json;

const STARTED: &str = "Marta Kowalski\nOmar Haddad\nIngrid Solberg\nLi Wei\n";
const FINISHED: &str = "Li Wei\nSolberg Ingrid\nMarta Kowalksi\n";
const LINE_ARGS: &str = "a b --suggest --format json";
const KEYED_ARGS: &str = "a.csv b.csv --key bib --suggest --format json";

#[test]
fn a_typo_and_a_swapped_name_are_paired_and_the_absent_runner_is_not() {
    compare(STARTED, FINISHED, LINE_ARGS).assert_status(1).assert_json_includes(json!({"suggestions": [
        {"left": 3, "right": 2, "distance": 0, "ambiguous": false},
        {"left": 1, "right": 3, "distance": 0, "ambiguous": false},
    ]}));
}

#[test]
fn suggestions_follow_the_differences_as_text() {
    let expected = "- Jon Smith\n+ John Smith\n? Jon Smith  ≈  John Smith  (line 2 ≈ line 1)\n";
    compare("Ana\nJon Smith\n", "John Smith\nAna\n", "a b --suggest")
        .assert_status(1)
        .assert_stdout(expected)
        .assert_stderr_contains(&["1 suggestion"]);
}

#[test]
fn suggestions_change_neither_the_counts_nor_the_status() {
    let [mut plain, mut suggested] = ["a b --format json", LINE_ARGS]
        .map(|args| compare("Jon Smith\n", "John Smith\n", args).assert_status(1).parse_json());
    assert_ne!(plain["suggestions"].take(), suggested["suggestions"].take());
    assert_eq!(plain, suggested);
    compare("Ana\n", "Ana\n", LINE_ARGS).assert_status(0).assert_json_includes(json!({"suggestions": []}));
}

#[test]
fn a_plain_run_mentions_the_option_only_when_it_would_help() {
    compare(STARTED, FINISHED, "a b").assert_stderr_contains(&["--suggest"]);
    assert!(
        !compare("Omar Haddad\n", "Ingrid Solberg\n", "a b").assert_status(1).stderr.contains("--suggest")
    );
}

#[test]
fn an_exactly_matched_row_is_not_suggested() {
    compare("Jon Smith\nJohn Smith\n", "John Smith\n", LINE_ARGS)
        .assert_json_includes(json!({"only_left": [{"values": ["Jon Smith"]}], "suggestions": []}));
}

#[test]
fn one_wrong_vowel_ranks_above_one_wrong_syllable() {
    compare("김철서\n김민수\n", "김민서\n", LINE_ARGS).assert_json_includes(
        json!({"suggestions": [{"left": 2, "right": 1, "distance": 1, "ambiguous": false}]}),
    );
}

#[test]
fn a_tie_lists_both_pairs_as_ambiguous() {
    let (two, one) = ("Dana Whitfield\nDina Whitfield\n", "Dona Whitfield\n");
    compare(two, one, LINE_ARGS).assert_json_includes(json!({"suggestions": [
        {"left": 1, "right": 1, "ambiguous": true},
        {"left": 2, "right": 1, "ambiguous": true},
    ]}));
    assert_eq!(compare(two, one, "a b --suggest").stdout.matches("; ambiguous)").count(), 2);
}

#[test]
fn neighbouring_bibs_are_different_people() {
    compare("bib,name\n1041,Omar Haddad\n", "bib,name\n1042,Ingrid Solberg\n", KEYED_ARGS)
        .assert_status(1)
        .assert_json_includes(json!({"suggestions": []}));
}

#[test]
fn a_mistyped_bib_is_paired_when_the_rest_of_the_row_agrees_in_any_column_order() {
    compare("bib,name\n1041,Omar Haddad\n", "name,bib\nOmar Haddad,1014\n", KEYED_ARGS)
        .assert_json_includes(json!({"suggestions": [{"left": 2, "right": 2, "distance": 0}]}));
}

#[test]
fn an_ignored_column_contributes_no_features() {
    compare(
        "bib,name\n1041,Omar Haddad\n",
        "bib,name\n1014,Omar Haddad\n",
        &format!("{KEYED_ARGS} --ignore name"),
    )
    .assert_json_includes(json!({"suggestions": []}));
}

#[test]
fn with_only_the_suggestions_are_printed_to_stderr() {
    compare("Jon Smith\n", "John Smith\n", "a b --suggest --only left")
        .assert_stdout("Jon Smith\n")
        .assert_stderr_contains(&["? Jon Smith  ≈  John Smith"]);
}

#[test]
fn a_suggestion_from_a_directory_names_its_file() {
    let output =
        create_directory(&[("a/1.txt", "Ana\n"), ("a/2.txt", "Jon Smith\n"), ("b", "Ana\nJohn Smith\n")])
            .run(LINE_ARGS);
    let suggestion = &output.parse_json()["suggestions"][0];
    assert!(suggestion["left_file"].as_str().unwrap().ends_with("2.txt"), "{suggestion}");
    assert_eq!([&suggestion["left"], &suggestion["right"]], [1, 2]);
}

#[test]
fn wide_rows_that_exceed_the_memory_limit_are_refused_with_both_sizes() {
    // The text is under 10 KB a side, but the empty cells need tens of megabytes.
    let make_table = |surname: &str, column_count: usize| {
        let header = String::from_iter((1..column_count).map(|column| format!(",c{column}")));
        let empty_cells = ",".repeat(column_count - 1);
        let rows = String::from_iter((0..400).map(|row| format!("{surname} {row}{empty_cells}\n")));
        format!("name{header}\n{rows}")
    };
    let run_with_columns = |column_count| {
        let [left, right] = ["Kowalski", "Kowalksi"].map(|surname| make_table(surname, column_count));
        compare(&left, &right, "a.csv b.csv --suggest --memory 32M")
    };
    run_with_columns(2).assert_status(1);
    run_with_columns(1000).assert_error(&[
        "--suggest needs about ",
        " MiB for 800 unmatched rows, but ",
        " MiB is available; increase --memory",
    ]);
}
