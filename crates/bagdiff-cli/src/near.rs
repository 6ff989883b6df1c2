//! `bagdiff similar`, `bagdiff pairs` and `bagdiff anagrams`.

use std::path::PathBuf;

use bagdiff::near::Anagrams;
use bagdiff::{Resources, Result};
use bagdiff_report::escape::escape_for_terminal;
use bagdiff_report::near::{Printer, Style};
use bagdiff_table::near::{List, ListFile, Options};

use crate::flags::{Flags, Grouping, Search};
use crate::terminal::{self, Format, ProgressReporter};

macro_rules! examples {
    ($($line:literal),*) => {
        concat!("Examples:\n", $("  bagdiff ", $line, "\n",)* "\nExit status: 0 found, 1 none, 2 error.")
    };
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the entries of a list that are near a word, or near each of many
    ///
    /// One word needs no index and little memory. With --queries, both lists are held in memory, and
    /// the --left-… options are for the queries.
    #[command(
        allow_missing_positional = true,
        override_usage = "bagdiff similar [OPTIONS] <WORD> <LIST>\n       bagdiff similar [OPTIONS] --queries <FILE> <LIST>",
        after_help = examples!(
            "similar recieve words.txt",
            "similar 김민수 members.xlsx --key name --unit jamo",
            "similar --queries typos.txt words.txt --metric osa --distance 2"
        )
    )]
    Similar {
        /// The word to look for
        #[arg(required_unless_present = "queries", conflicts_with = "queries")]
        word: Option<String>,
        /// A file, a directory of shards, a pipe, or - for standard input
        list: PathBuf,
        /// Look for each entry of this list, and print query, entry and distance
        #[arg(long, value_name = "FILE")]
        queries: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags<Search>,
        #[command(flatten)]
        output: Output,
    },
    /// Print every pair of near entries, within one list or across two
    ///
    /// The lists are held in memory. The pairs are not, so there may be any number of them.
    #[command(after_help = examples!(
        "pairs customers.csv --key name --loose case,spaces",
        "pairs reads.txt barcodes.txt --metric levenshtein --count"
    ))]
    Pairs {
        /// A file, a directory of shards, a pipe, or - for standard input
        list: PathBuf,
        /// Pair each entry of LIST with the entries of this list instead
        other: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags<Search>,
        #[command(flatten)]
        output: Output,
    },
    /// Print each group of entries that are rearrangements of each other
    ///
    /// The list is held in memory.
    #[command(after_help = examples!("anagrams words.txt --loose case"))]
    Anagrams {
        /// A file, a directory of shards, a pipe, or - for standard input
        list: PathBuf,
        #[command(flatten)]
        flags: Flags<Grouping>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// Print only how many lines there would be
    #[arg(long, help_heading = "Output")]
    count: bool,
    /// How to print what is found
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
}

/// Returns whether anything was found.
pub fn run(command: &Command) -> Result<bool> {
    let ((options, resources), output) = match command {
        Command::Similar { flags, output, .. } | Command::Pairs { flags, output, .. } => {
            (flags.resolve()?, output)
        }
        Command::Anagrams { flags, output, .. } => (flags.resolve()?, output),
    };
    let (options, resources) = (&options, &resources.with_max_threads(usize::MAX));
    crate::Allocator::set_memory_limit(resources.memory);
    let job = Job { output, reporter: ProgressReporter::start(resources, true), resources };
    match command {
        Command::Similar { queries: Some(queries), list, .. } => {
            job.print_pairs([queries, list], ["query", "entry"], options)
        }
        Command::Similar { word, list, .. } => {
            let (word, files) =
                (word.as_deref().unwrap_or_default(), options.open([list.into()], resources)?);
            job.print(&files, |printer| {
                options.similar(word, &files[0], resources, |matches| printer.print_matches(&matches))
            })
        }
        Command::Pairs { list, other: Some(other), .. } => {
            job.print_pairs([list, other], ["left", "right"], options)
        }
        Command::Pairs { list, .. } => job.print_pairs([list], ["left", "right"], options),
        Command::Anagrams { list, .. } => {
            let files = options.open([list.into()], resources)?;
            let list = job.read_list(&files[0])?;
            let groups = Anagrams::find(list.normalized(), options.search.unit, resources)?;
            job.print(&files, |printer| printer.print_groups(&groups, &list, resources))
        }
    }
}

struct Job<'a> {
    output: &'a Output,
    reporter: ProgressReporter,
    resources: &'a Resources,
}

impl Job<'_> {
    fn read_list(&self, file: &ListFile) -> Result<List> {
        file.read(self.output.format == Format::Json, self.resources)
    }

    /// Prints the pairs within one list or across two, whose entries have these `field_names` in JSON.
    fn print_pairs<const N: usize>(
        self,
        paths: [&PathBuf; N],
        field_names: [&str; 2],
        options: &Options,
    ) -> Result<bool> {
        let files = options.open(paths.map(Into::into), self.resources)?;
        let lists = files.iter().map(|file| self.read_list(file)).collect::<Result<Vec<_>>>()?;
        let pairs = options.find_pairs(&lists[0], lists.get(1), self.resources)?;
        self.print(&files, |printer| printer.print_pairs(&pairs, [&lists[0], &lists[N - 1]], field_names))
    }

    fn print(
        mut self,
        files: &[ListFile],
        write: impl FnOnce(&mut Printer<'_>) -> Result<()>,
    ) -> Result<bool> {
        let mut has_results = false;
        let is_complete = terminal::print(&mut self.reporter, |terminal_mode, out| {
            let style = match self.output.format {
                _ if self.output.count => Style::Count,
                Format::Text => Style::Text(terminal_mode),
                Format::Json => Style::Json,
            };
            let mut printer = Printer::new(style, out, &mut has_results);
            write(&mut printer).and_then(|()| printer.finish())
        })?;
        let notes = files.iter().flat_map(ListFile::list_notes).filter(|_| is_complete);
        terminal::print_stderr(notes.map(|note| escape_for_terminal(&note)));
        Ok(has_results)
    }
}
