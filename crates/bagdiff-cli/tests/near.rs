//! `similar`, `pairs` and `anagrams`.

mod common;

use std::path::PathBuf;

use common::{CommandOutput, create_directory};
use serde_json::json;

/// Runs with `list` saved as `w`.
fn run_on_list(list: &str, args: &str) -> CommandOutput {
    create_directory(&[("w", list)]).run(args)
}

const CUSTOMERS: &str = "id,name\n1,Ana Roy\n2,\n3,Li Wei\n4,ANA  ROY\n5,\n6,Anna Roy\n";

#[test]
fn similar_keeps_list_order_and_duplicates() {
    run_on_list("GOOD\nDOLL\nGOD\nGOOD\nDOG\n", "similar DOG w")
        .assert_status(0)
        .assert_stdout("GOOD\nGOD\nGOOD\nDOG\n");
}

#[test]
fn no_results_exit_1_in_every_output_format() {
    for list in ["CAT\nHORSE\n", ""] {
        for command in ["similar DOG w", "similar --queries q w", "pairs w", "pairs q w", "anagrams w"] {
            let run = |style| {
                create_directory(&[("w", list), ("q", "DOG\n")])
                    .run(&format!("{command}{style}"))
                    .assert_status(1)
            };
            run("").assert_stdout("");
            run(" --count").assert_stdout("0\n");
            run(" --format json").assert_stdout("[]\n");
        }
    }
}

#[test]
fn results_are_ordered_by_query_and_then_by_entry() {
    create_directory(&[("q", "tca\nzzz\ndgo\n"), ("w", "dog\ncart\ncat\ndo\n")])
        .run("similar --queries q w")
        .assert_status(0)
        .assert_stdout("tca\tcart\t1\ntca\tcat\t0\ndgo\tdog\t0\ndgo\tdo\t1\n");
}

#[test]
fn a_replacement_that_moves_in_sorted_order_is_one_edit() {
    run_on_list("zbc\n", "similar abc w --count").assert_status(0).assert_stdout("1\n");
}

#[test]
fn each_pair_is_reported_once_with_the_earlier_entry_first() {
    run_on_list("aab\naba\nabb\nxyz\naab\n", "pairs w")
        .assert_status(0)
        .assert_stdout("aab\taba\t0\naab\tabb\t1\naab\taab\t0\naba\tabb\t1\naba\taab\t0\nabb\taab\t1\n");
}

#[test]
fn counts_of_a_letter_do_not_wrap() {
    run_on_list(&"a".repeat(257), "similar a w").assert_status(1);
}

#[test]
fn a_letter_is_a_grapheme_cluster() {
    run_on_list("cafe\ncafé\n猫fac\n👨‍👩‍👧caf\n猫犬ca\n", "similar café w --count")
        .assert_status(0)
        .assert_stdout("4\n");
}

#[test]
fn decomposed_entries_match_and_print_as_written() {
    run_on_list("cafe\u{301}\ncafe\n", "similar café w --distance 0").assert_stdout("cafe\u{301}\n");
}

#[test]
fn korean_compares_by_syllable_or_by_jamo() {
    let names = "김민서\n김철수\n이영희\n";
    run_on_list(names, "similar 김민수 w").assert_stdout("김민서\n김철수\n");
    run_on_list(names, "similar 김민수 w --unit jamo").assert_stdout("김민서\n");
    run_on_list("가너\n거나\n", "anagrams w").assert_status(1);
    run_on_list("가너\n거나\n", "anagrams w --unit jamo").assert_stdout("가너\t거나\n");
}

#[test]
fn the_metrics_differ_in_the_cost_of_reordering() {
    for (metric, count) in [("bag", "4\n"), ("osa", "3\n"), ("levenshtein", "2\n")] {
        run_on_list("form\nfrom\nmorf\nfarm\n", &format!("similar form w --metric {metric} --count"))
            .assert_stdout(count);
    }
}

#[test]
fn the_distance_may_exceed_the_word_lengths() {
    let lists = create_directory(&[("a", "a\n"), ("b", "xy\nxyzw\nbcdefghijklm\n")]);
    lists.run("pairs a b --distance 3").assert_status(0).assert_stdout("a\txy\t2\n");
    lists
        .run(&format!("pairs a b --distance {}", usize::MAX))
        .assert_stdout("a\txy\t2\na\txyzw\t4\na\tbcdefghijklm\t12\n");
}

#[test]
fn anagram_groups_are_ordered_by_first_occurrence() {
    let list = "stop\ncat\ndog\npots\nact\ntops\n";
    run_on_list(list, "anagrams w").assert_status(0).assert_stdout("stop\tpots\ttops\ncat\tact\n");
    run_on_list(list, "anagrams w --count").assert_status(0).assert_stdout("2\n");
}

#[test]
fn json_has_the_source_location_of_each_entry() {
    let lists = create_directory(&[
        ("q", "\ntca\n"),
        ("w", "cat\n\n\"x\"\nact\n"),
        ("d/1", "cat\n"),
        ("d/2", "x\nact\n"),
    ]);
    let json = |args: &str| lists.run(&format!("{args} --format json")).assert_status(0).parse_json();
    let (cat, act) = (json!({"line": 1, "value": "cat"}), json!({"line": 4, "value": "act"}));
    assert_eq!(json("similar x\" w"), json!([{"line": 3, "value": "\"x\"", "distance": 1}]));
    assert_eq!(json("pairs w"), json!([{"left": cat, "right": act, "distance": 0}]));
    assert_eq!(json("anagrams w"), json!([[cat, act]]));
    let query = json!({"line": 2, "value": "tca"});
    assert_eq!(
        json("similar --queries q w"),
        json!([{"query": query, "entry": cat, "distance": 0}, {"query": query, "entry": act, "distance": 0}])
    );
    let last = &json("anagrams d")[0][1];
    assert!(last["file"].as_str().unwrap().ends_with('2') && last["line"] == 2, "{last}");
}

#[test]
fn a_key_selects_the_column_and_empty_cells_are_skipped() {
    let table = create_directory(&[("t.csv", CUSTOMERS)]);
    table
        .run("pairs t.csv --key Name")
        .assert_stdout("Ana Roy\tAnna Roy\t1\n")
        .assert_stderr_contains(&["skipped 2 empty entries"]);
    table.run("anagrams t.csv --key name --keep-blank").assert_status(0).assert_stdout("\t\n");
    table.run("pairs t.csv").assert_error(&["--key", "name"]);
    table.run("pairs t.csv --key nmae").assert_error(&["nmae", "name"]);
}

#[test]
fn each_list_has_its_own_read_options() {
    let lists =
        create_directory(&[("t.csv", CUSTOMERS), ("u.jsonl", "{\"who\": \"Li Wey\"}\n{\"who\": null}\n")]);
    lists.run("pairs t.csv u.jsonl --left-key name --right-key who").assert_stdout("Li Wei\tLi Wey\t1\n");
    lists
        .run_with_input("similar --queries - t.csv --key name", "LiWei\n")
        .assert_stdout("LiWei\tLi Wei\t1\n");
    let korean = lists.with_file("k", b"\xb1\xe8\xb9\xce\xbc\xf6\r\n");
    korean.run("similar 김민서 k --encoding cp949").assert_stdout("김민수\n");
    korean.run("similar 김민서 k").assert_error(&["line 1", "--encoding"]);
}

#[test]
fn loose_rules_apply_to_both_words_and_not_to_the_output() {
    let table = create_directory(&[("t.csv", CUSTOMERS)]);
    table
        .run("pairs t.csv --key name --loose case,spaces --distance 0")
        .assert_stdout("Ana Roy\tANA  ROY\t0\n");
    table.run("similar LÍWEI t.csv --key name --loose all").assert_stdout("Li Wei\n");
    table
        .run("pairs t.csv --key name --loose dates")
        .assert_error(&["--loose must not have numbers, currency, dates"]);
}

#[test]
fn tabs_and_line_breaks_in_an_entry_are_escaped() {
    let table = create_directory(&[("t.csv", "id,w\n1,\"a\tb\"\n2,\"a\nb\"\n3,a\\b\n4,\"b\ta\"\n")]);
    table.run("anagrams t.csv --key w").assert_stdout("a\\tb\tb\\ta\n");
    table
        .run("pairs t.csv --key w --metric osa")
        .assert_stdout("a\\tb\ta\\nb\t1\na\\tb\ta\\\\b\t1\na\\nb\ta\\\\b\t1\n");
    table.run("similar ab t.csv --key w").assert_stdout("a\tb\na\\nb\na\\b\nb\ta\n");
}

#[test]
fn usage_errors_name_the_argument() {
    run_on_list("a\n", "similar a missing").assert_error(&["missing"]);
    run_on_list("a\n", "similar w").assert_error(&["WORD"]);
    run_on_list("a\n", "similar a w --queries w").assert_error(&["--queries"]);
    run_on_list("a\n", "similar a w --distance -1").assert_error(&["--distance"]);
    run_on_list("a\n", "similar a w --key name").assert_error(&["--input csv"]);
    run_on_list("a\n", "pairs - -").assert_error(&["standard input"]);
    run_on_list("a\n", "anagrams w --distance 1").assert_error(&["--distance"]);
}

#[test]
fn a_long_pipe_is_read_to_its_end_in_order_for_any_thread_count() {
    let filler = "x".repeat(4000);
    let list: String = (0..20_000).map(|number| format!("{number}\n{filler}\n")).collect();
    let expected: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    for threads in [1, 3] {
        let args = format!("similar 12345 - --distance 5 --threads {threads}");
        assert!(create_directory(&[]).run_with_input(&args, &list).assert_status(0).stdout == expected);
    }
}

#[test]
fn long_output_is_complete_and_identical_for_any_thread_count() {
    let list: String =
        (0..30_000u64).map(|number| format!("{}\n", number * 7919 % 10_000 * 1_000_003)).collect();
    let list = create_directory(&[("w", &list)]);
    for command in ["pairs w --metric osa", "anagrams w"] {
        let run = |options| list.run(&format!("{command} {options}")).assert_status(0);
        let (text, count) = (run("--threads 1").stdout, run("--count").stdout.trim().parse().unwrap());
        assert!(run("--threads 3").stdout == text);
        assert_eq!(
            (text.lines().count(), run("--format json").parse_json().as_array().unwrap().len()),
            (count, count)
        );
    }
}

#[test]
fn the_pairs_of_a_million_duplicates_are_counted_without_listing_them() {
    run_on_list(&"ab\n".repeat(1_000_000), "pairs w --count")
        .assert_status(0)
        .assert_stdout("499999500000\n");
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let output = create_directory(&[("w", &"ab\n".repeat(200_000))])
        .run_shell("set -o pipefail; bagdiff pairs w | head -1");
    assert_eq!(output.assert_status(0).assert_stdout("ab\tab\t0\n").stderr, "");
}

#[test]
fn the_enable_word_list_has_its_known_anagrams() {
    let directory = std::env::var_os("BAGDIFF_TEST_DATA").map(PathBuf::from);
    let Some(list) = directory.map(|directory| directory.join("enable/enable1.txt.gz")) else {
        return eprintln!("skipped: set BAGDIFF_TEST_DATA to a directory that has enable/enable1.txt.gz");
    };
    let run = |args: &[&str]| {
        create_directory(&[]).run_args(&[args, &[list.to_str().unwrap()]].concat()).assert_status(0).stdout
    };
    let groups = run(&["anagrams"]);
    let groups: Vec<Vec<&str>> = groups.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!((groups.len(), groups.concat().len()), (12_301, 28_648));
    let largest =
        Vec::from_iter(groups.iter().filter(|group| group.len() >= 12).map(|group| group.join(" ")));
    assert_eq!(largest, ["apers apres asper pares parse pears prase presa rapes reaps spare spear"]);
    assert_eq!(run(&["similar", "--count", "--distance", "99", "a"]), "172823\n");
    assert_eq!(run(&["similar", "--distance", "0", "dog"]), "dog\ngod\n");
    assert_eq!(
        run(&["similar", "dog"]).replace('\n', " "),
        "ado ago bod bog cod cog dag dago dig do doc doe dog doge dogs dogy dol dom don dong dor dos dot dow dug \
         duo ego fog gad ged gid go goa goad gob god gods gold goo good gor got gowd gox goy hod hog jog log mod \
         mog nod nog od odd ode ods old oud pod rod sod tod tog udo wog yod "
    );
}
