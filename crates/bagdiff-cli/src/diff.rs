//! `bagdiff LEFT RIGHT`.

use std::path::PathBuf;

use bagdiff::{Error, Result};
use bagdiff_report::{
    CollectionSummary, OutputFiles, format_flag, format_summary, write_json, write_markdown, write_sql,
    write_text,
};
use bagdiff_table::{Collection, Comparison, DataSource, Diff, TableResult};

use crate::Status;
use crate::flags::{self, Flags};
use crate::terminal::{self, ProgressReporter};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Args {
    /// A file, a directory, a database, the URL of a database or an object, a pipe, or - for standard input
    #[arg(required = true)]
    left: Option<PathBuf>,
    /// The same; the sides need not share a format
    #[arg(required = true)]
    right: Option<PathBuf>,
    /// How to print the differences
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
    /// Also write a report for people, as FILE.html or FILE.xlsx
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    report: Option<PathBuf>,
    /// Also write every difference as one table, to FILE.parquet or FILE.csv
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    export: Option<PathBuf>,
    /// Print nothing; only set the exit status
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
    #[command(flatten)]
    flags: Flags<flags::Comparison>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// A summary for a pull request
    Markdown,
    /// The statements that make the right table equal the left
    Sql,
}

pub fn run(args: &Args) -> Result<Status> {
    let (mut options, resources) = args.flags.resolve()?;
    options.report = args.report.clone().or(options.report);
    options.export = args.export.clone().or(options.export);
    crate::Allocator::set_memory_limit(resources.memory);
    let [left, right] = [&args.left, &args.right].map(|path| path.clone().unwrap_or_default());
    let files = OutputFiles::new(&options, &[&left, &right])?;
    let [left, right] = [left, right].map(DataSource::Path);
    if left.is_database_server() || right.is_database_server() {
        terminal::cancel_on_interrupt(&resources);
    }
    let reporter = ProgressReporter::start(&resources, !args.quiet);
    match bagdiff_table::compare(left, right, &options, &resources)? {
        Comparison::Table(diff) => output_table(&diff, &files, args, reporter),
        Comparison::Collection(collection) => output_collection(&collection, &files, args, reporter),
    }
}

fn output_table(
    diff: &Diff,
    files: &OutputFiles,
    args: &Args,
    mut reporter: ProgressReporter,
) -> Result<Status> {
    files.write(diff)?;
    if !args.quiet {
        let has_summary =
            args.format == Format::Markdown || args.format == Format::Text && diff.options().summary;
        let summary = if has_summary { Vec::new() } else { format_summary(diff)? };
        let is_complete = terminal::print(&mut reporter, |terminal_mode, out| match args.format {
            Format::Text => write_text(diff, terminal_mode, out),
            Format::Json => write_json(diff, out),
            Format::Markdown => write_markdown(diff, out),
            Format::Sql => write_sql(&[diff], out),
        })?;
        terminal::print_stderr(summary.into_iter().filter(|_| is_complete));
    }
    Ok(diff.is_acceptable().into())
}

fn output_collection(
    collection: &Collection,
    files: &OutputFiles,
    args: &Args,
    mut reporter: ProgressReporter,
) -> Result<Status> {
    let (mut summary, mut patched) =
        (CollectionSummary::new(collection, files.report().is_some()), Vec::new());
    collection.compare_tables(|name, result| {
        summary.add_table(name, &result, &format_flag)?;
        match result {
            _ if args.format != Format::Sql => {}
            TableResult::Compared(diff) => patched.extend((!diff.equal()).then_some(diff)),
            TableResult::Only(side) => {
                return Err(Error::usage(format!(
                    "no patch can be written, because only the {} has the table {name:?}",
                    side.name()
                )));
            }
            TableResult::Failed(error) => return Err(error),
        }
        Ok(())
    })?;
    files.report().map_or(Ok(()), |report| summary.write_report(report))?;
    if !args.quiet {
        let is_complete = terminal::print(&mut reporter, |_, out| match args.format {
            Format::Text => summary.write_text(out),
            Format::Json => summary.write_json(out),
            Format::Markdown => summary.write_markdown(out),
            Format::Sql => write_sql(&Vec::from_iter(patched.iter().map(Box::as_ref)), out),
        })?;
        terminal::print_stderr(is_complete.then(|| summary.format_counts()));
    }
    Ok(if summary.has_errors() { Status::Error } else { summary.is_acceptable().into() })
}
