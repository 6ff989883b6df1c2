//! The commands and their help.

use clap::{Parser, Subcommand};

use crate::{diff, judge, near, status};

const EXAMPLES: &str = "\
Examples:
  bagdiff started.txt finished.txt                    Who did not finish?
  bagdiff before.parquet after.csv --key id           Which rows were lost, added or changed?
  bagdiff entrants.xlsx results.csv --suggest         Who is only misspelled?
  bagdiff a.csv b.csv --loose case,spaces --report differences.html
  psql -Atc 'select email from users' | bagdiff - mailing.txt --only left
  bagdiff similar recieve words.txt                   Which words are one letter away?

--key, --unique, --where and the reading options also come as --left-… and --right-….
Exit status: 0 equal, 1 different, 2 error.";

/// Compare two lists, counting duplicates, and see what is missing and what is only misspelled
#[derive(Parser)]
#[command(name = "bagdiff", bin_name = "bagdiff", version, max_term_width = 110, after_help = EXAMPLES)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
#[command(args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub diff: diff::Args,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Compare two lists or tables; the same as with no command
    #[command(after_help = EXAMPLES)]
    Diff(Box<diff::Args>),
    /// Count the copies of each record or key in several lists
    Status(Box<status::Args>),
    #[command(flatten)]
    Near(Box<near::Command>),
    /// Answer one of the two classic problems, from standard input
    #[command(subcommand)]
    Judge(judge::Problem),
    /// Print the script that completes options in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,
}
