//! When the surroundings fail: the answer is right, or there is none and the cause is named.

mod common;

use common::create_directory;

#[test]
fn a_missing_input_is_named() {
    let files = create_directory(&[("a", "u\n"), ("empty/_SUCCESS", "")]);
    files.run("a nowhere.txt").assert_error(&["nowhere.txt"]);
    files.run("a empty").assert_error(&["empty", "no shards"]);
    files.run("- -").assert_error(&["only once"]);
    files.run("a").assert_error(&["RIGHT"]);
}

#[test]
fn a_name_cannot_send_codes_to_the_terminal() {
    let output = create_directory(&[("a.csv", "\u{1b}[2Jid\n1\n")])
        .run("a.csv a.csv --key \u{1b}[31m")
        .assert_status(2);
    assert!(!output.stderr.contains('\u{1b}'), "{}", output.stderr);
}

#[test]
fn limits_are_stated_when_they_are_exceeded() {
    let wide = (0..17_000).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",");
    let deep = format!("[{}{}]", "[".repeat(5_000), "]".repeat(5_000));
    let files =
        create_directory(&[("long", &"x".repeat(4 << 20)), ("wide.csv", &wide), ("deep.json", &deep)]);
    files.run("long long --memory 32M").assert_error(&["long", "--memory"]);
    files.run("long long").assert_status(0);
    files.run("wide.csv wide.csv").assert_error(&["16384 columns"]);
    files.run("deep.json deep.json").assert_error(&["128"]);
    files.run("long long --memory 1M").assert_error(&["32M"]);
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::io::Write;
    use std::process::Stdio;

    use super::common::{CommandOutput, TestDirectory, create_directory};

    /// Two lists that share nothing, and that do not fit the least cap on memory.
    fn create_large_inputs() -> TestDirectory {
        let files = create_directory(&[]);
        files.run_shell("seq 400000 > a; seq 400001 800000 > b; mkdir spill").assert_status(0);
        files
    }

    #[test]
    fn a_truncated_archive_is_an_error() {
        create_directory(&[])
            .run_shell("seq 90000 > b; gzip -c b | head -c 60000 > a.gz; bagdiff a.gz b")
            .assert_error(&["a.gz"]);
    }

    #[test]
    fn a_closed_pipe_is_quiet_and_the_status_true() {
        let output = create_large_inputs()
            .run_shell("bagdiff a b --only left | head -n 1; exit ${PIPESTATUS[0]}")
            .assert_status(1)
            .assert_stdout("1\n");
        assert_eq!(output.stderr, "");
    }

    #[test]
    fn a_full_disk_is_an_error() {
        let files = create_large_inputs();
        files.run_shell("bagdiff a b > /dev/full").assert_error(&["cannot write the result", "No space"]);
        files
            .run_shell("trap '' XFSZ; ulimit -f 64; bagdiff a b --memory 32M --temp-dir spill")
            .assert_error(&["spill", "--temp-dir"]);
        files.run_shell("ls -A spill").assert_stdout("");
    }

    #[test]
    fn an_unusable_temporary_directory_matters_only_when_spilling() {
        let files = create_large_inputs();
        files.run("a b --memory 32M --temp-dir /proc").assert_error(&["/proc", "--temp-dir"]);
        files.run("a b -q --temp-dir /proc").assert_status(1);
    }

    #[test]
    fn a_kill_in_the_middle_of_spilling_leaves_nothing() {
        let files = create_large_inputs();
        let mut command = files.command("- b --memory 32M --temp-dir spill".split(' '));
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        // A pipe holds little, so most of this has been spooled when the write returns.
        child.stdin.as_mut().unwrap().write_all("a line\n".repeat(2 << 20).as_bytes()).unwrap();
        let open = files.run_shell(&format!("ls -l /proc/{}/fd", child.id())).stdout;
        assert!(open.contains("/spill/"), "{open}");
        child.kill().and_then(|()| child.wait()).unwrap();
        files.run_shell("ls -A spill").assert_stdout("");
    }

    #[test]
    fn an_input_that_changes_during_the_run_is_an_error() {
        for change in ["echo more >> a", "truncate -s 1000 a", "cp b a"] {
            let files = create_large_inputs();
            let mut command = files.command(["a", "-"]);
            let mut child =
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            // The command has looked at the file by the time that it has read this, and waits for the end.
            let mut input = child.stdin.take().unwrap();
            input.write_all(&std::fs::read(files.path("a")).unwrap()).unwrap();
            files.run_shell(change).assert_status(0);
            drop(input);
            CommandOutput::from(child.wait_with_output().unwrap())
                .assert_error(&["changed while it was being read"]);
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_default_memory_limit_respects_a_limit_on_address_space() {
        let script = "ulimit -v 400000; head -c 16M /dev/zero | tr '\\0' a | bagdiff - /dev/null";
        create_directory(&[]).run_shell(script).assert_error(&["increase --memory"]);
    }

    #[test]
    fn many_shards_need_few_file_descriptors() {
        let script = "seq 5000 > a; mkdir d; split -l 10 -a 3 a d/; ulimit -n 16; bagdiff a d --threads 4";
        create_directory(&[]).run_shell(script).assert_status(0);
    }

    #[test]
    fn a_terminal_gets_color_and_no_raw_control_characters() {
        let files = create_directory(&[("a", "\u{1b}]0;title\u{7}\n"), ("b", "")]);
        let on_terminal = |env: &str| {
            files.run_shell(&format!("{env} TERM=xterm script -qec 'bagdiff a b' /dev/null")).stdout
        };
        assert!(on_terminal("NO_COLOR=").starts_with("\u{1b}[31m- \\u{1b}]0;title\\u{7}\u{1b}[0m"));
        assert!(on_terminal("NO_COLOR=1").starts_with("- \\u{1b}]0;title\\u{7}\r\n"));
        files.run("a b").assert_stdout("- \u{1b}]0;title\u{7}\n");
    }
}
