//! `bagdiff judge`.

use std::io;

use bagdiff::judge::{self, Method};
use bagdiff::{Error, Result};
use bagdiff_report::TerminalMode;
use bagdiff_report::escape::escape_for_terminal;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::terminal::{self, ProgressReporter};

#[derive(clap::Subcommand)]
pub enum Problem {
    /// Baekjoon 2607: read N and N words; print how many of the later ones are similar to the first
    SimilarWords,
    /// Baekjoon 10546, Programmers 42576: read N, N starters and N - 1 finishers; print who did not finish
    Marathon {
        /// Use the hash comparison, or sort both lists and merge them
        #[arg(long, default_value = "hash", value_parser = make_method_parser())]
        method: Method,
    },
}

fn make_method_parser() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(["hash", "sort"])
        .map(|name| if name == "sort" { Method::Sort } else { Method::Hash })
}

pub fn run(problem: &Problem) -> Result<bool> {
    let input = io::read_to_string(io::stdin())
        .map_err(|source| Error::Read { name: "standard input".into(), source })?;
    let answer = match *problem {
        Problem::SimilarWords => judge::similar_words(&input)?.to_string(),
        Problem::Marathon { method } => judge::marathon(&input, method)?.into(),
    };
    terminal::print(&mut ProgressReporter::default(), |terminal_mode, out| {
        writeln!(
            out,
            "{}",
            if terminal_mode == TerminalMode::None { answer } else { escape_for_terminal(&answer) }
        )
        .map_err(Error::Output)
    })?;
    Ok(true)
}
