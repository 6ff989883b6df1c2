//! The `bagdiff` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: bagdiff_cli::Allocator = bagdiff_cli::Allocator;

fn main() -> ExitCode {
    bagdiff_cli::run(std::env::args_os()).into()
}
