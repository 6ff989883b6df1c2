//! The `bagdiff` command as a function, which the binary and the Python package both call.

mod allocator;
mod commands;
mod diff;
pub mod flags;
mod judge;
mod manual;
mod near;
mod status;
mod terminal;

use std::ffi::OsString;
use std::sync::Mutex;

pub use allocator::{Allocator, MemoryLimitGuard};
use bagdiff::{Error, Result, lock};
use clap::Parser;
use commands::{Cli, Command};

/// The exit status. For a search, `Same` means that something was found.
#[derive(Clone, Copy)]
enum Status {
    Same = 0,
    Different = 1,
    Error = 2,
    /// What a shell reports for a process that SIGINT ended.
    Interrupted = 130,
}

impl From<bool> for Status {
    fn from(is_same: bool) -> Self {
        if is_same { Self::Same } else { Self::Different }
    }
}

/// Runs the command with these arguments, its own name first, and returns its exit status.
///
/// It takes over the process's panic hook and standard streams.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Status::Error } else { Status::Same } as u8;
        }
    };
    // A decoder's panic on a damaged file becomes an error about that file, so the hook must not print.
    static PANIC: Mutex<String> = Mutex::new(String::new());
    std::panic::set_hook(Box::new(|panic| *lock(&PANIC) = panic.to_string()));
    let message = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run_command(cli))) {
        Ok(Ok(status)) => return status as u8,
        Ok(Err(Error::Cancelled)) => return Status::Interrupted as u8,
        Ok(Err(error)) => error.format_message(&bagdiff_report::format_flag),
        Err(_) => format!("internal error, which is a bug in bagdiff: {}", lock(&PANIC)),
    };
    terminal::print_stderr([format!("bagdiff: {}", bagdiff_report::escape::escape_for_terminal(&message))]);
    Status::Error as u8
}

fn run_command(cli: Cli) -> Result<Status> {
    match cli.command {
        None => diff::run(&cli.diff),
        Some(Command::Diff(args)) => diff::run(&args),
        Some(Command::Status(args)) => status::run(&args).map(Status::from),
        Some(Command::Near(command)) => near::run(&command).map(Status::from),
        Some(Command::Judge(problem)) => judge::run(&problem).map(Status::from),
        Some(Command::Completions { shell }) => manual::print_completions(shell).map(Status::from),
        Some(Command::Man) => manual::print_man_page().map(Status::from),
    }
}
