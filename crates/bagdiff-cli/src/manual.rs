//! Shell completions and the manual page, both made from the option definitions.

use bagdiff::{Error, Result};
use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

use crate::commands::Cli;
use crate::terminal::{self, ProgressReporter};

fn build_command() -> clap::Command {
    let mut command = Cli::command();
    command.build();
    command
}

pub fn print_completions(shell: Shell) -> Result<bool> {
    terminal::print(&mut ProgressReporter::default(), |_, out| {
        shell.try_generate(&build_command(), out).map_err(Error::Output)
    })?;
    Ok(true)
}

/// Prints one page for the whole command: the comparison, and then each command that has options of its own.
pub fn print_man_page() -> Result<bool> {
    let command = build_command();
    let render = |out: &mut dyn std::io::Write| {
        Man::new(command.clone()).render(out)?;
        let has_options = |sub: &&clap::Command| !["diff", "help", "man"].contains(&sub.get_name());
        for sub in command.get_subcommands().filter(has_options) {
            writeln!(out, ".SH \"BAGDIFF {}\"\n.nf", sub.get_name().to_uppercase())?;
            let help = sub.clone().term_width(78).render_help().to_string();
            help.lines()
                .try_for_each(|line| writeln!(out, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-")))?;
            writeln!(out, ".fi")?;
        }
        Ok(())
    };
    terminal::print(&mut ProgressReporter::default(), |_, out| render(out).map_err(Error::Output))?;
    Ok(true)
}
