//! `--report`: where it may be written, and what it holds. `tests/test_report.py` opens it as a person would.

mod common;

use std::fs;

use common::{TestDirectory, create_directory};
use serde_json::json;

const ENTRANTS: &str = "bib,name\n007,=1+1\n2,Li Wei\n3,Ana\n";
const RESULTS: &str = "bib,name\n3,Ana\n2,Li Wey\n";

fn create_race() -> TestDirectory {
    create_directory(&[("a.csv", ENTRANTS), ("b.csv", RESULTS)])
}

fn read_file(directory: &TestDirectory, name: &str) -> String {
    fs::read_to_string(directory.path(name)).unwrap()
}

fn list_files(directory: &TestDirectory) -> Vec<String> {
    let entries = fs::read_dir(directory.path("")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_report_changes_neither_the_output_nor_the_status() {
    let race = create_race();
    let plain = race.run("a.csv b.csv --key bib").assert_status(1);
    for name in ["r.html", "R.XLSX"] {
        race.run(&format!("a.csv b.csv --key bib --report {name}"))
            .assert_status(1)
            .assert_stdout(&plain.stdout);
    }
    assert_eq!(list_files(&race), ["R.XLSX", "a.csv", "b.csv", "r.html"]);
    race.run("a.csv a.csv -q --report r.html").assert_status(0).assert_stdout("");
    assert!(read_file(&race, "r.html").contains("<h1>The lists are equal</h1>"));
}

#[test]
fn a_lost_column_is_not_called_equal() {
    let directory = create_directory(&[("a.csv", "bib,name\n1,Ana\n"), ("b.csv", "bib\n1\n")]);
    directory.run("a.csv b.csv --report r.html").assert_status(1);
    let page = read_file(&directory, "r.html");
    assert!(
        page.contains("<h1>The rows match, but the columns differ</h1>") && page.contains("--ignore name")
    );
}

#[test]
fn a_report_lists_the_options_that_define_equality() {
    let race = create_race();
    race.run("a.csv b.csv --loose case --where bib=3 --ignore name --abs-tol bib=0.5 --report r.html")
        .assert_status(0);
    let page = read_file(&race, "r.html");
    for term in [
        "Ignored differences: <b>case",
        "Ignored columns: <b>name",
        "Rows kept (left): <b>bib=3",
        "Absolute tolerance: <b>bib ± 0.5",
    ] {
        assert!(page.contains(term), "{term}");
    }
}

#[test]
fn a_report_is_whole_when_the_output_is_of_one_kind() {
    let race = create_race();
    race.run("a.csv b.csv --key bib --report whole.html");
    for only in ["left", "right", "both"] {
        race.run(&format!("a.csv b.csv --key bib --only {only} --report r.html")).assert_status(1);
        assert_eq!(read_file(&race, "r.html"), read_file(&race, "whole.html"));
    }
}

#[test]
fn markup_stays_text_in_the_page() {
    let markup = "</script><img src=x onerror=alert(1)>";
    let directory = create_directory(&[
        ("<img>.csv", &format!("id,{markup}\n1,{markup}\n{markup},x\n")),
        ("b.csv", &format!("id,{markup}\n1,y\n")),
    ]);
    directory.run("<img>.csv b.csv --key id --suggest --report r.html").assert_status(1);
    let page = read_file(&directory, "r.html");
    assert!(page.contains("onerror") && !page.contains("<img"));
}

#[test]
fn values_stay_text_in_the_workbook() {
    let race = create_race().with_file("none.csv", "Line,bib,name,Note\n");
    race.run("a.csv b.csv --key bib --report r.xlsx").assert_status(1);
    race.run_args(&["r.xlsx", "none.csv", "--left-sheet", "Only left", "--format", "json"])
        .assert_json_includes(json!({"only_left": [{"values": ["2", "007", "=1+1", null]}]}));
}

#[test]
fn empty_sides_and_raw_bytes_make_a_report() {
    let directory =
        create_race().with_file("empty.csv", "").with_file("raw", b"\xff\x00a\n").with_file("none", "");
    for report in ["r.html", "r.xlsx"] {
        directory.run(&format!("empty.csv empty.csv --suggest --report {report}")).assert_status(0);
        directory.run(&format!("empty.csv a.csv --key bib --suggest --report {report}")).assert_status(1);
        directory.run(&format!("raw none --bytes --report {report}")).assert_status(1);
    }
    assert!(read_file(&directory, "r.html").contains(r"\xFF"));
}

#[test]
fn a_bad_path_is_refused_before_the_inputs_are_read() {
    let directory = create_directory(&[("directory.html/x", "")]);
    directory.run("absent absent --report r.pdf").assert_error(&["r.pdf", ".html or .xlsx"]);
    directory.run("absent absent --report nowhere/r.html").assert_error(&["nowhere/r.html"]);
    directory.run("absent absent --report directory.html").assert_error(&["not a regular file"]);
}

#[test]
fn a_report_never_overwrites_an_input() {
    let directory = create_directory(&[("a.html", "x\n"), ("b", "y\n"), ("shards/1", "x\n")]);
    fs::hard_link(directory.path("a.html"), directory.path("hard.html")).unwrap();
    for args in
        ["a.html b --report ./a.html", "b a.html --report shards/../a.html", "a.html b --report hard.html"]
    {
        directory.run(args).assert_error(&["would overwrite the input a.html"]);
    }
    directory.run("shards b --report shards/r.html").assert_error(&["inside the input shards"]);
    assert_eq!(read_file(&directory, "a.html"), "x\n");
}

#[cfg(unix)]
#[test]
fn a_report_never_overwrites_an_input_through_a_link_or_a_redirection() {
    let directory = create_directory(&[("a.html", "x\n"), ("b", "y\n"), ("shards/1", "x\n")]);
    directory
        .run_shell("ln -s a.html soft.html && ln -s ../a.html shards/2 && ln -s shards linked")
        .assert_status(0);
    for args in ["a.html b --report soft.html", "soft.html b --report a.html", "shards b --report a.html"] {
        directory.run(args).assert_error(&["would overwrite"]);
    }
    directory.run("shards b --report linked/r.html").assert_error(&["inside the input"]);
    directory.run_shell("bagdiff - b --report a.html < a.html").assert_error(&["standard input"]);
    assert_eq!(read_file(&directory, "a.html"), "x\n");
}

#[cfg(unix)]
#[test]
fn the_check_leaves_a_pipe_unread() {
    let directory = create_directory(&[("b", "y\n"), ("r.html", "old")]);
    directory
        .run_shell("mkfifo p; echo x > p & timeout 20 bagdiff p b --report r.html")
        .assert_status(1)
        .assert_stdout("- x\n+ y\n");
}

#[test]
fn bad_input_leaves_the_old_report_and_nothing_else() {
    let race = create_race().with_file("b.csv", "bib,name\n1,\"unclosed\n").with_file("r.html", "old");
    race.run("a.csv b.csv --report r.html").assert_status(2);
    assert_eq!(list_files(&race), ["a.csv", "b.csv", "r.html"]);
    assert_eq!(read_file(&race, "r.html"), "old");
}

#[cfg(unix)]
#[test]
fn a_failed_or_killed_write_leaves_the_old_report() {
    let names: String = (0..5000).map(|number| format!("runner {number}\n")).collect();
    let directory = create_directory(&[("a", &names), ("b", ""), ("r.html", "old"), ("r.xlsx", "old")]);
    for report in ["r.html", "r.xlsx"] {
        let limited = format!("ulimit -c 0 -f 4; exec bagdiff a b --report {report}");
        let failed =
            directory.run_shell(&format!("trap '' XFSZ; {limited}")).assert_error(&["cannot write", report]);
        assert_eq!(failed.stderr.lines().count(), 1, "{}", failed.stderr);
        assert_ne!(directory.run_shell(&limited).status, Some(1));
        assert_eq!(read_file(&directory, report), "old");
    }
    assert_eq!(list_files(&directory), ["a", "b", "r.html", "r.xlsx"]);
}

#[cfg(unix)]
#[test]
fn a_report_has_the_usual_permissions_or_those_of_the_one_it_replaces() {
    let script = "umask 022; touch old.html; chmod 600 old.html
        for r in new old; do bagdiff a.csv b.csv -q --report $r.html; ls -l $r.html | cut -c1-10; done";
    create_race().run_shell(script).assert_stdout("-rw-r--r--\n-rw-------\n");
}
