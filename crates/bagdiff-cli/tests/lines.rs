//! Comparing lists of lines.

mod common;

use common::{compare, create_directory};
use serde_json::json;

#[test]
fn the_last_of_equal_records_is_the_surplus() {
    let (started, finished) = ("mislav\nstanko\nmislav\nana\n", "stanko\nana\nmislav\n");
    compare(started, finished, "a b").assert_status(1).assert_stdout("- mislav\n").assert_stderr_contains(&[
        r#"4 left, 3 right: 3 matched, 1 only left ("mislav" is there twice on the left, once on the right)"#,
    ]);
    compare(started, finished, "a b --format json").assert_status(1).assert_json_includes(json!({
        "equal": false,
        "summary": {"left": 4, "right": 3, "matched": 3, "changed": 0, "only_left": 1, "only_right": 0},
        "columns": {"left": null, "right": null},
        "only_left": [{"line": 3, "values": ["mislav"], "namesakes": 1}],
        "only_right": [], "changed": [], "suggestions": [], "hints": [],
    }));
}

#[test]
fn order_is_ignored_and_duplicates_count() {
    create_directory(&[("a", "u\nu\nv\nu\n"), ("b", "v\nu\nu\nu\n")])
        .run("diff a b")
        .assert_status(0)
        .assert_stdout("")
        .assert_stderr_contains(&["equal"]);
    compare("tom\nida\nben\n", "ben\numa\nida\n", "a b").assert_status(1).assert_stdout("- tom\n+ uma\n");
    compare("u\nv\nv\n", "u\n", "a b --only left").assert_status(1).assert_stdout("v\nv\n");
    for args in ["a b", "a b --verify"] {
        compare("u\nu\nv\n", "u\nv\nv\n", args).assert_status(1).assert_stdout("- u\n+ v\n");
    }
}

#[test]
fn only_prints_one_kind_unmarked() {
    let files = create_directory(&[("a", "w\nu\nw\nv\nw\n"), ("b", "v\nw\nw\nz\n")]);
    files.run("a b --only both").assert_status(1).assert_stdout("w\nw\nv\n");
    files.run("a b --only both --unique").assert_status(1).assert_stdout("w\nv\n");
    files.run("a b --only right").assert_status(1).assert_stdout("z\n");
    let both = files
        .run("a b --only both --format json")
        .assert_json_includes(json!({"both": [{"line": 1}, {"line": 3}, {"line": 4}]}));
    assert!(both.parse_json().get("only_left").is_none());
}

#[test]
fn quiet_gives_the_status_alone() {
    assert_eq!(compare("u\n", "v\n", "a b -q").assert_status(1).assert_stdout("").stderr, "");
}

#[test]
fn how_a_list_was_saved_does_not_matter() {
    let clean = "Zoë\n박서연\nfir\n";
    let utf16: Vec<u8> =
        "\u{feff}fir\r\n박서연\r\nZoë\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let decomposed = bagdiff::unicode::normalize_nfd(clean);
    let saved: [&[u8]; 4] = [
        "\u{feff}fir\r\nZoë\r\n박서연".as_bytes(),
        "fir\rZoë\r\r박서연\r".as_bytes(),
        decomposed.as_bytes(),
        &utf16,
    ];
    for bytes in saved {
        create_directory(&[("b", clean)]).with_file("a", bytes).run("a b").assert_status(0);
    }
}

#[test]
fn records_print_as_they_were_written() {
    compare("Zoe\u{308}\r\n", "", "a b --only left").assert_status(1).assert_stdout("Zoe\u{308}\n");
}

#[test]
fn blank_lines_are_skipped_numbered_and_mentioned() {
    let files = create_directory(&[("a", "fir\n\n \nyew\n\n"), ("b", "fir\n")]);
    let output = json!({"summary": {"left": 2}, "only_left": [{"line": 4, "values": ["yew"]}]});
    files
        .run("a b --format json")
        .assert_json_includes(output)
        .assert_stderr_contains(&["skipped 3 blank lines"]);
    files.run("a b --keep-blank").assert_status(1).assert_stdout("- \n-  \n- yew\n- \n");
}

#[test]
fn a_side_may_be_empty() {
    compare("", "fir\n", "a b").assert_status(1).assert_stdout("+ fir\n");
    compare("", "", "a b").assert_status(0);
}

#[test]
fn encodings_are_never_guessed() {
    // 똠 is in cp949 and not in EUC-KR.
    let files = create_directory(&[("b", "똠\nfir\n")]).with_file("old.txt", b"fir\n\x8c\x63\n");
    files.run("old.txt b").assert_error(&["old.txt, line 2", "encoding"]);
    files.run("old.txt b --left-encoding cp949").assert_status(0);
    files.run("old.txt b --encoding klingon").assert_error(&["cp949"]);
}

#[test]
fn raw_bytes_are_compared_and_printed_untouched() {
    let files = create_directory(&[]).with_file("a", b"x\xff\n\ny\r\n").with_file("b", b"x\xfe\ny\n");
    assert_eq!(files.run("a b --bytes --only left").assert_status(1).stdout_bytes, b"x\xff\n\ny\r\n");
    files
        .run("a b --bytes --format json")
        .assert_json_includes(json!({"only_right": [{"values": ["x\\xFE"]}, {"values": ["y"]}]}));
    compare("two\nlines\0u\0", "u", "a b -z").assert_status(1).assert_stdout("- two\nlines\0");
    files.run("a b --bytes --loose case").assert_error(&["--loose"]);
}

#[test]
fn json_escapes_every_control_character() {
    let output = compare("\"\\\t\u{1b}\u{7f}\u{9b}§\n", "", "a b --format json");
    assert!(!output.stdout.contains(|c: char| c.is_control() && c != '\n'));
    output.assert_json_includes(json!({"only_left": [{"values": ["\"\\\t\u{1b}\u{7f}\u{9b}§"]}]}));
}

#[test]
fn unique_drops_duplicates_on_the_side_that_asks() {
    let files = create_directory(&[("a", "4\n5\n6\n"), ("b", "4\n4\n6\n")]);
    files
        .run("a b --right-unique")
        .assert_status(1)
        .assert_stdout("- 5\n")
        .assert_stderr_contains(&["1 repeat"]);
    files.run("a b --left-unique").assert_status(1).assert_stdout("- 5\n+ 4\n");
}

#[test]
fn a_directory_is_its_shards() {
    let shards = [
        ("d/0.txt", "w\nv"),
        ("d/1.txt", "u\nz\n"),
        ("d/_SUCCESS", ""),
        ("d/.0.txt.crc", "junk"),
        ("a", "u\nv\nw\n"),
    ];
    let output = create_directory(&shards)
        .run("a d --format json")
        .assert_json_includes(json!({"only_right": [{"line": 2, "values": ["z"]}]}));
    assert!(output.parse_json()["only_right"][0]["file"].as_str().unwrap().ends_with("1.txt"));
}

#[test]
fn standard_input_is_a_side() {
    create_directory(&[("b", "v\nu\n")])
        .run_with_input("- b --only left", "u\nv\nu\n")
        .assert_status(1)
        .assert_stdout("u\n");
}

#[cfg(unix)]
#[test]
fn pipes_and_archives_are_sides_in_any_locale() {
    let script =
        "printf 'a-b\\nAb\\nab\\n' | gzip > a.gz; LC_ALL=en_US.UTF-8 bagdiff a.gz <(printf 'ab\\na-b\\n')";
    create_directory(&[]).run_shell(script).assert_status(1).assert_stdout("- Ab\n");
}

#[test]
fn output_is_the_same_with_any_threads_or_memory() {
    let list = |step: usize, size: usize| {
        (0..size).map(|n| format!("runner {}\n", n * step % 90_001)).collect::<String>()
    };
    let files = create_directory(&[("a", &list(7, 200_000)), ("b", &list(11, 150_000))]);
    let first = files.run("a b").assert_status(1).stdout;
    for args in ["a b --threads 1", "a b --threads 7", "a b --memory 32M", "a b --verify"] {
        assert!(files.run(args).assert_status(1).stdout == first, "{args}");
    }
}

#[test]
fn help_completions_and_the_manual_list_the_options() {
    for args in ["--help", "completions bash", "completions zsh", "completions fish", "man"] {
        assert!(
            create_directory(&[])
                .run(args)
                .assert_status(0)
                .stdout
                .replace('\\', "")
                .contains("left-encoding"),
            "{args}"
        );
    }
}
