//! Runs the real command in a fresh directory.
#![allow(dead_code, reason = "each test file uses its own part of this")]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bagdiff");

/// A directory of files to run the command in.
pub struct TestDirectory(tempfile::TempDir);

/// Creates a temporary directory with `files`, as pairs of name and text.
pub fn create_directory(files: &[(&str, &str)]) -> TestDirectory {
    files.iter().fold(TestDirectory(tempfile::tempdir().unwrap()), |directory, (name, text)| {
        directory.with_file(name, text)
    })
}

/// Compares two texts that are saved under the first two words of `args`.
pub fn compare(left: &str, right: &str, args: &str) -> CommandOutput {
    let names: Vec<_> = args.split(' ').collect();
    create_directory(&[(names[0], left), (names[1], right)]).run(args)
}

impl TestDirectory {
    pub fn with_file(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Runs with `args` split at spaces.
    pub fn run(&self, args: &str) -> CommandOutput {
        self.run_args(&args.split(' ').collect::<Vec<_>>())
    }

    pub fn run_args(&self, args: &[&str]) -> CommandOutput {
        self.command(args.iter().copied()).output().unwrap().into()
    }

    pub fn run_with_input(&self, args: &str, input: impl AsRef<[u8]>) -> CommandOutput {
        let mut command = self.command(args.split(' '));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that streams would wait for its output to be read before it took more.
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    /// Runs a bash script, in which `bagdiff` is the command.
    pub fn run_shell(&self, script: &str) -> CommandOutput {
        let directory = Path::new(BINARY).parent().unwrap().display();
        let path = format!("{directory}:{}", std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-c", script]).env("PATH", path).current_dir(&self.0).stdin(Stdio::null());
        command.output().unwrap().into()
    }
}

/// The exit status and streams of one run.
#[derive(Debug)]
pub struct CommandOutput {
    pub status: Option<i32>,
    pub stdout_bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Self { status: output.status.code(), stdout_bytes: output.stdout, stdout, stderr }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout: {:.500}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_stdout(self, expected: &str) -> Self {
        assert_eq!(self.stdout, expected, "stderr: {}", self.stderr);
        self
    }

    /// Asserts that standard error contains each of `texts`.
    #[track_caller]
    pub fn assert_stderr_contains(self, texts: &[&str]) -> Self {
        texts.iter().for_each(|text| assert!(self.stderr.contains(text), "no {text:?} in: {}", self.stderr));
        self
    }

    /// Asserts exit status 2, empty standard output, and each of `texts` in standard error.
    #[track_caller]
    pub fn assert_error(self, texts: &[&str]) -> Self {
        self.assert_status(2).assert_stdout("").assert_stderr_contains(texts)
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Asserts that standard output is JSON with the fields of `expected`, and with its lists in full.
    #[track_caller]
    pub fn assert_json_includes(self, expected: Value) -> Self {
        fn includes_json(actual: &Value, expected: &Value) -> bool {
            match (actual, expected) {
                (Value::Object(actual), Value::Object(expected)) => {
                    expected.iter().all(|(name, expected)| {
                        actual.get(name).is_some_and(|actual| includes_json(actual, expected))
                    })
                }
                (Value::Array(actual), Value::Array(expected)) => {
                    actual.len() == expected.len()
                        && actual
                            .iter()
                            .zip(expected)
                            .all(|(actual, expected)| includes_json(actual, expected))
                }
                _ => actual == expected,
            }
        }
        assert!(includes_json(&self.parse_json(), &expected), "expected {expected} in {}", self.stdout);
        self
    }
}
