//! `bagdiff status A B C…`.

use std::path::PathBuf;

use bagdiff::Result;
use bagdiff_report::{format_status_summary, write_status};
use bagdiff_table::status::{Status, StatusOptions};
use bagdiff_table::{OptionError, OptionValues};
use clap::Arg;

use crate::flags::{Comparison, FlagSet, Flags};
use crate::terminal::{self, ProgressReporter};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Args {
    /// Two or more files, directories of shards or pipes
    #[arg(required = true, num_args = 2..)]
    lists: Vec<PathBuf>,
    /// Print nothing; only set the exit status
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
    #[command(flatten)]
    flags: Flags<Counting>,
}

/// The flags of a comparison that [`StatusOptions`] has.
struct Counting;

impl FlagSet for Counting {
    type Options = StatusOptions;

    fn list_args() -> Vec<Arg> {
        let mut values = OptionValues::default();
        let _ = Self::extract(&mut values);
        let names: Vec<_> = values.list_known_names().map(|name| name.replace('_', "-")).collect();
        let args =
            Comparison::list_args().into_iter().filter(|arg| names.iter().any(|name| arg.get_id() == name));
        args.map(|arg| match arg.get_id().as_str() {
            "labels" => arg.value_name("A,B,…").help("The names of the lists [default: their file names]"),
            "key" => arg.help("Count the values of these columns, and not whole rows"),
            "loose" => arg.value_name("LIST"),
            _ => arg,
        })
        .collect()
    }

    fn extract(values: &mut OptionValues) -> Result<StatusOptions, OptionError> {
        StatusOptions::from_values(values)
    }
}

/// Returns whether every record has the same count in all lists.
pub fn run(args: &Args) -> Result<bool> {
    let (options, resources) = args.flags.resolve()?;
    crate::Allocator::set_memory_limit(resources.memory);
    let mut reporter = ProgressReporter::start(&resources, !args.quiet);
    let status = Status::new(args.lists.iter().map(Into::into).collect(), &options, &resources)?;
    if !args.quiet
        && terminal::print(&mut reporter, |terminal_mode, out| write_status(&status, terminal_mode, out))?
    {
        terminal::print_stderr(format_status_summary(&status));
    }
    Ok(status.counts().unequal_count == 0)
}
