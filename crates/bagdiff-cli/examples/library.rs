//! Times the library on files, inside one running process and with the system's allocator.
//!
//! It takes the command's arguments, and prints the best time in seconds to standard error. `bench/run` runs it.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bagdiff::near::Anagrams;
use bagdiff::{Resources, Result};
use bagdiff_cli::flags::{Comparison, Flags, Search};
use bagdiff_report::near::{Printer, Style};
use bagdiff_report::{Report, TerminalMode, write_json, write_text};
use bagdiff_table::{Diff, FastPaths, near};
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Args {
    /// The file that each run writes its result to
    out: PathBuf,
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    Diff {
        left: PathBuf,
        right: PathBuf,
        #[arg(long, value_parser = ["json"])]
        format: Option<String>,
        #[arg(long)]
        report: Option<PathBuf>,
        /// The fast paths to turn off, such as INDEXED_CSV
        #[arg(long, value_parser = |name: &str| FastPaths::from_name(name).ok_or("unknown fast path"))]
        disable: Vec<FastPaths>,
        #[command(flatten)]
        flags: Flags<Comparison>,
    },
    Similar {
        word: String,
        list: PathBuf,
        #[command(flatten)]
        flags: Flags<Search>,
    },
    Pairs {
        list: PathBuf,
        other: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags<Search>,
    },
    Anagrams {
        list: PathBuf,
    },
}

/// Resolves the options of `job`, and returns a function that runs it once.
fn prepare_job(job: Job) -> Result<Box<dyn Fn(File) -> Result<()>>> {
    let read_list = |options: &near::Options, path: &PathBuf, resources: &Resources| {
        options.open([path.into()], resources)?[0].read(false, resources)
    };
    let print = |mut out: File, write: &dyn Fn(&mut Printer<'_>) -> Result<()>| {
        write(&mut Printer::new(Style::Text(TerminalMode::None), &mut out, &mut false))
    };
    Ok(match job {
        Job::Diff { left, right, format, report, disable, flags } => {
            let (mut options, resources) = flags.resolve()?;
            options.disabled_fast_paths = disable.into_iter().collect();
            Box::new(move |mut out| {
                let diff = Diff::new((&left).into(), (&right).into(), &options, &resources)?;
                report.iter().try_for_each(|path| Report::new(path, [&left, &right])?.write(&diff))?;
                if format.is_some() {
                    write_json(&diff, &mut out)
                } else {
                    write_text(&diff, TerminalMode::None, &mut out)
                }
            })
        }
        Job::Similar { word, list, flags } => {
            let (options, resources) = flags.resolve()?;
            Box::new(move |out| {
                let [file] = options.open([(&list).into()], &resources)?;
                print(out, &|printer| {
                    options.similar(&word, &file, &resources, |matches| printer.print_matches(&matches))
                })
            })
        }
        Job::Pairs { list, other, flags } => {
            let (options, resources) = flags.resolve()?;
            Box::new(move |out| {
                let list = read_list(&options, &list, &resources)?;
                let other = other.as_ref().map(|path| read_list(&options, path, &resources)).transpose()?;
                let pairs = options.find_pairs(&list, other.as_ref(), &resources)?;
                print(out, &|printer| {
                    printer.print_pairs(&pairs, [&list, other.as_ref().unwrap_or(&list)], ["left", "right"])
                })
            })
        }
        Job::Anagrams { list } => Box::new(move |out| {
            let resources = Resources::default();
            let list = read_list(&Default::default(), &list, &resources)?;
            let groups = Anagrams::find(list.normalized(), Default::default(), &resources)?;
            print(out, &|printer| printer.print_groups(&groups, &list, &resources))
        }),
    })
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let args = Args::parse();
    let (run_job, first_start, mut best) = (prepare_job(args.job)?, Instant::now(), Duration::MAX);
    for run_count in 0.. {
        if first_start.elapsed() > Duration::from_millis(if run_count < 3 { 2_000 } else { 250 }) {
            break;
        }
        let (out, start) = (File::create(&args.out)?, Instant::now());
        run_job(out)?;
        best = best.min(start.elapsed());
    }
    eprintln!("{}", best.as_secs_f64());
    Ok(())
}
