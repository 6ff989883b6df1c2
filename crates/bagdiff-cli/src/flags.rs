//! The flags that set the library's options, and their help. The library parses and checks their values.

use std::marker::PhantomData;

use bagdiff::near::{Metric, Unit};
use bagdiff::{Resources, Result, Side};
use bagdiff_read::Format;
use bagdiff_table::{Language, Only, OptionError, OptionValues, Options, ResourceOptions, near};
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use serde_json::Value;

fn option(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value_name).help(help)
}

fn repeatable(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    option(name, value_name, help).action(ArgAction::Append)
}

fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

fn with_choices<T>(arg: Arg, choices: &[(&'static str, T)]) -> Arg {
    arg.value_parser(PossibleValuesParser::new(choices.iter().map(|choice| choice.0)))
}

fn with_heading(heading: &'static str, args: impl IntoIterator<Item = Arg>) -> Vec<Arg> {
    args.into_iter().map(|arg| arg.help_heading(heading)).collect()
}

/// Returns a `--left-…` and a `--right-…` form of each of `args`.
fn derive_side_args(args: &[Arg]) -> Vec<Arg> {
    let derive = |arg: &Arg, side: Side| {
        let name = format!("{}-{}", side.name(), arg.get_id());
        let help = format!("--{} for the {} alone", arg.get_id(), side.name());
        let has_value = arg.get_action().takes_values();
        arg.clone().id(&name).long(name).help(help).hide_short_help(true).hide_possible_values(has_value)
    };
    with_heading("One side", args.iter().flat_map(|arg| Side::BOTH.map(|side| derive(arg, side))))
}

fn list_reading_args() -> Vec<Arg> {
    let input =
        option("input", "FORMAT", "The format, if not the one that the extension names").ignore_case(true);
    with_heading(
        "Reading",
        [
            with_choices(input, &Format::NAMES),
            option(
                "encoding",
                "NAME",
                "The encoding of text, if not UTF-8: cp949, shift_jis, windows-1252, …",
            ),
            option("delimiter", "C", "The delimiter of a CSV file: one character, or \"tab\""),
            option("quote", "C", "The quote of a CSV file: one character, or \"none\""),
            option("escape", "C", "The character that escapes a quote in a CSV field, such as \\"),
            option("null", "TEXT", "The unquoted CSV field that means null, such as \\N or ''"),
            option("sheet", "NAME", "The sheet of a workbook, by name or by number from 1"),
            option("header-row", "N", "The line or row of the header, from 1; what is above it is skipped"),
            flag("no-header", "The first row is data, and columns are named 1, 2, …"),
            option("skip-footer", "N", "Skip the last N non-blank rows"),
            option("json-path", "A.B", "The records are the array at this path of a JSON document"),
            option("decimal-mark", ".|,", "The decimal mark under --loose numbers, if not the inferred one"),
            flag("keep-blank", "Blank lines and rows are records"),
            option("table-version", "N", "The version of a Delta Lake table [default: the latest]"),
            flag("shards", "The files of a directory are one table, whatever their names"),
        ],
    )
}

fn list_resource_args() -> Vec<Arg> {
    with_heading(
        "Resources",
        [
            option(
                "memory",
                "SIZE",
                "The memory limit, such as 256M; past it, work spills to disk [default: half of the machine or container]",
            ),
            option("threads", "N", "The maximum number of threads [default: one for each core]"),
            option("temp-dir", "DIR", "Where to spill [default: the system's temporary directory]"),
        ],
    )
}

/// The flags of one kind of command, and the options that they set.
pub trait FlagSet {
    /// The library's options.
    type Options;

    /// Returns the flags, apart from those for resources.
    fn list_args() -> Vec<Arg>;

    /// Extracts the options from `values`.
    fn extract(values: &mut OptionValues) -> Result<Self::Options, OptionError>;
}

/// The flags of `bagdiff diff`.
pub struct Comparison;

impl FlagSet for Comparison {
    type Options = Options;

    fn list_args() -> Vec<Arg> {
        let only =
            option("only", "WHICH", "Print just those records, unmarked: lines as lines, tables as CSV");
        let selection = with_heading(
            "Comparing",
            [
                repeatable("key", "A,B", "Rows are the same thing when these columns agree"),
                repeatable(
                    "derive",
                    "NAME=EXPR",
                    "A computed column, which replaces its operands: concat(A,B), A-B or -A",
                ),
                flag("unique", "Keep only the first of a duplicate record or key"),
                repeatable(
                    "where",
                    "COL=VALUE",
                    "Keep only these rows, or with COL!=VALUE the others; repeatable",
                ),
            ],
        );
        let comparing = with_heading(
            "Comparing",
            [
                repeatable("columns", "A,B", "Compare only these columns and the key"),
                repeatable("ignore", "A,B", "Do not compare these columns"),
                repeatable(
                    "loose",
                    "[COL=]LIST",
                    "Ignore case, spaces, accents, width, punctuation, words (their order), numbers, currency, \
                     dates, booleans, nulls, formulas, headers, or all",
                ),
                repeatable(
                    "abs-tol",
                    "[COL=]X",
                    "Numbers match within X, and dates and times within a duration: 500ms, 2h, 3d",
                )
                .allow_negative_numbers(true),
                repeatable("rel-tol", "[COL=]X", "Numbers match within X times the larger of them")
                    .allow_negative_numbers(true),
                repeatable("rename", "LEFT=RIGHT", "These two columns are one"),
                flag("strict-types", "A change of type between two typed inputs is a difference"),
                option("max-differences", "N|P%", "Exit with 0 if no more rows than this differ"),
                flag("suggest", "Pair unmatched records that look like misspellings of each other"),
                option(
                    "accept",
                    "FILE",
                    "Count the pairs that a person accepted as changed: a CSV file, or a workbook report",
                ),
                option(
                    "config",
                    "FILE",
                    "Read options from a TOML file, under their Python names; the command line wins",
                ),
                flag("all-sheets", "Compare every sheet of a workbook, each as a table of its name"),
                flag("verify", "Compare every record by its bytes, and rely on no hash"),
            ],
        );
        let raw = with_heading(
            "Reading",
            [
                flag("bytes", "Lines are raw bytes: nothing is decoded, normalized or skipped"),
                flag("zero-terminated", "Like --bytes, and records end with NUL, in the output too")
                    .short('z'),
            ],
        );
        let output = with_heading(
            "Output",
            [
                with_choices(only, &Only::NAMES),
                flag(
                    "summary",
                    "Print no records, but the changes by column, their causes, and where they concentrate",
                ),
                option("limit", "N", "Print at most N records of each kind"),
                repeatable(
                    "total",
                    "COL",
                    "Add the exact sums of this column, for each status, to the summary",
                ),
                option("labels", "LEFT,RIGHT", "The names of the two sides in output for people"),
                with_choices(option("lang", "LANG", "The language of reports"), &Language::NAMES),
            ],
        );
        let database = [
            option("table", "[SCHEMA.]NAME", "The table of a database; by default, all of them"),
            option("query", "SQL", "The query whose result is the table of a database")
                .allow_hyphen_values(true),
        ];
        let reading = [list_reading_args(), with_heading("Reading", database)].concat();
        let sides = [derive_side_args(&selection), derive_side_args(&reading)];
        [output, selection, comparing, reading, raw].into_iter().chain(sides).flatten().collect()
    }

    fn extract(values: &mut OptionValues) -> Result<Options, OptionError> {
        Options::from_values(values)
    }
}

fn list_column_args() -> Vec<Arg> {
    let key = option("key", "COLUMN", "The column of a table that is the list");
    with_heading("Reading", [key].into_iter().chain(list_reading_args()))
}

/// The flags of `bagdiff anagrams`.
pub struct Grouping;

impl FlagSet for Grouping {
    type Options = near::Options;

    fn list_args() -> Vec<Arg> {
        let unit =
            option("unit", "UNIT", "What one letter is; jamo splits Hangul syllables [default: letter]");
        let loose =
            repeatable("loose", "LIST", "Ignore case, spaces, accents, nulls, words (their order), or all");
        with_heading("Searching", [with_choices(unit, &Unit::NAMES), loose])
            .into_iter()
            .chain(list_column_args())
            .collect()
    }

    fn extract(values: &mut OptionValues) -> Result<near::Options, OptionError> {
        near::Options::from_grouping_values(values)
    }
}

/// The flags of `bagdiff similar` and `bagdiff pairs`.
pub struct Search;

impl FlagSet for Search {
    type Options = near::Options;

    fn list_args() -> Vec<Arg> {
        let distance = option("distance", "K", "The most letters to add, remove or replace [default: 1]");
        let metric = option(
            "metric",
            "METRIC",
            "bag, the default, ignores the order of letters; osa counts a swap as one edit",
        );
        let own = with_heading(
            "Searching",
            [distance.allow_negative_numbers(true), with_choices(metric, &Metric::NAMES)],
        );
        [own, Grouping::list_args(), derive_side_args(&list_column_args())].into_iter().flatten().collect()
    }

    fn extract(values: &mut OptionValues) -> Result<near::Options, OptionError> {
        near::Options::from_values(values)
    }
}

/// The values that were given for the flags of `F` and for the resources.
pub struct Flags<F>(OptionValues, PhantomData<F>);

impl<F: FlagSet> Flags<F> {
    /// Returns the options and the resources.
    ///
    /// # Errors
    ///
    /// If a value is malformed or out of range.
    pub fn resolve(&self) -> Result<(F::Options, Resources)> {
        let mut values = self.0.clone();
        let (options, resources) = (F::extract(&mut values)?, values.extract::<ResourceOptions>(None)?);
        values.check_all_extracted()?;
        Ok((options, resources.into()))
    }
}

impl<F: FlagSet> Args for Flags<F> {
    fn augment_args(command: Command) -> Command {
        command.args(F::list_args()).args(list_resource_args())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<F: FlagSet> FromArgMatches for Flags<F> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut values = OptionValues::default();
        for arg in F::list_args().into_iter().chain(list_resource_args()) {
            let name = arg.get_id().as_str();
            let value = match arg.get_action() {
                ArgAction::SetTrue => matches.get_flag(name).then_some(Value::Bool(true)),
                ArgAction::Append => matches.get_many::<String>(name).map(|texts| texts.cloned().collect()),
                _ => matches.get_one::<String>(name).cloned().map(Value::String),
            };
            value.into_iter().for_each(|value| values.set(name.replace('-', "_"), value));
        }
        Ok(Self(values, PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
