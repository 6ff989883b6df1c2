//! `bagdiff judge`: the two programming-contest problems.

mod common;

use common::{CommandOutput, create_directory};

fn run_judge(problem: &str, input: &str) -> CommandOutput {
    create_directory(&[]).run_with_input(&format!("judge {problem}"), input)
}

#[test]
fn similar_words_are_one_letter_apart_in_any_order() {
    let cases = [
        ("4\nDOG\nGOD\nGOOD\nDOLL\n", "2\n"),
        ("4\nABBA\nAABB\nAAAB\nAAAA\n", "2\n"),
        ("7 GOD GOOD GODL GO G GOODS GX", "3\n"),
        ("5\r\nQ\r\nR\r\nQ \r\n\r\nQR\r\nRS\r\n\r\n", "3\n"),
        ("1\nCAT\n", "0\n"),
    ];
    for (input, expected) in cases {
        run_judge("similar-words", input).assert_status(0).assert_stdout(expected);
    }
}

#[test]
fn both_methods_find_who_did_not_finish() {
    let cases = [
        ("3\nleo\nkiki\neden\neden\nkiki\n", "leo\n"),
        ("5 marina josipa nikola vinko filipa josipa filipa marina nikola", "vinko\n"),
        ("4\nmislav\nstanko\nmislav\nana\nstanko\nana\nmislav\n", "mislav\n"),
        ("1\numa\n", "uma\n"),
    ];
    for problem in ["marathon", "marathon --method hash", "marathon --method sort"] {
        for (input, expected) in cases {
            run_judge(problem, input).assert_status(0).assert_stdout(expected);
        }
        run_judge(problem, "2\ntom\nida\nben\n").assert_error(&["ben"]);
    }
}

#[test]
fn malformed_input_is_an_error() {
    for input in ["", "many\nCAT\n", "0\n", "4\nCAT\nACT\n", "1\nCAT\nACT\n", "99999999999999999999 CAT"] {
        run_judge("similar-words", input).assert_error(&["bagdiff: "]);
        run_judge("marathon", input).assert_error(&["bagdiff: "]);
    }
}
