//! The options of a comparison: one definition for the command, Python and Rust.

mod assignment;
mod config;
pub(crate) mod deserialize;
mod predicate;
mod resources;
mod threshold;
mod values;

use std::path::PathBuf;
use std::str::FromStr;

use bagdiff::{PerSide, Side};
use bagdiff_read::ReadOptions;
use serde::{Deserialize, Deserializer};

use crate::encoding::FastPaths;
use crate::encoding::normalize::Normalization;
pub use assignment::Assignment;
pub use predicate::Predicate;
pub use resources::ResourceOptions;
pub use threshold::DifferenceLimit;
pub use values::{OptionError, OptionErrorKind, OptionValues};

/// How to compare two inputs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The options that may differ between the left and the right input.
    #[serde(skip)]
    pub sides: PerSide<SideOptions>,
    /// If not empty, only these columns and the key are compared. An entry that names no column is split at commas.
    #[serde(deserialize_with = "deserialize::parse_list")]
    pub columns: Vec<String>,
    /// The columns to exclude. An entry that names no column is split at commas.
    #[serde(deserialize_with = "deserialize::parse_list")]
    pub ignore: Vec<String>,
    /// The normalization rules for every column.
    #[serde(skip)]
    pub loose: Normalization,
    /// Additional normalization rules for single columns, by name.
    #[serde(skip)]
    pub column_loose: Vec<(String, Normalization)>,
    /// The absolute tolerances: a number, or a duration such as `500ms`, for one column or for all.
    #[serde(deserialize_with = "deserialize::parse_assignments")]
    pub abs_tol: Vec<Assignment>,
    /// The relative tolerances, for one column or for all.
    #[serde(deserialize_with = "deserialize::parse_assignments")]
    pub rel_tol: Vec<Assignment>,
    /// Columns that have two names, as `LEFT=RIGHT`.
    #[serde(deserialize_with = "deserialize::parse_assignments")]
    pub rename: Vec<Assignment>,
    /// A change of type between two typed inputs is a difference.
    pub strict_types: bool,
    /// How many rows may differ before [`Diff::is_acceptable`](crate::Diff::is_acceptable) is false.
    #[serde(deserialize_with = "deserialize::parse_optional")]
    pub max_differences: Option<DifferenceLimit>,
    /// Output explains the differences by column, cause and segment, and has no records.
    pub summary: bool,
    /// Output has at most this many records of each kind.
    #[serde(deserialize_with = "deserialize::parse_count::<_, 0>")]
    pub limit: Option<usize>,
    /// The only kind of record that the caller will request, if there is only one.
    #[serde(deserialize_with = "deserialize::parse_optional")]
    pub only: Option<Only>,
    /// Pair the unmatched records that look like misspellings of each other.
    pub suggest: bool,
    /// Compare every record by its bytes, and rely on no hash.
    pub verify: bool,
    /// A CSV file or workbook report with the pairs that a person accepted or rejected.
    pub accept: Option<PathBuf>,
    /// The columns to sum for each status.
    #[serde(deserialize_with = "deserialize::parse_list")]
    pub total: Vec<String>,
    /// The names of the two sides in output for people.
    #[serde(deserialize_with = "parse_labels")]
    pub labels: Option<PerSide<String>>,
    /// The language of reports.
    #[serde(deserialize_with = "deserialize::parse_value")]
    pub lang: Language,
    /// The report to write, as `.html` or `.xlsx`.
    pub report: Option<PathBuf>,
    /// The table of differences to write, as `.parquet` or `.csv`.
    pub export: Option<PathBuf>,
    /// Every sheet of a workbook is a table of a collection.
    pub all_sheets: bool,
    /// The options of single tables of a collection, by name. They replace these options.
    #[serde(skip)]
    pub tables: Vec<(String, Options)>,
    /// The fast paths to turn off, for tests and measurements. They never change a result.
    #[serde(skip)]
    pub disabled_fast_paths: FastPaths,
}

/// How to read one input, and which of its rows to compare.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SideOptions {
    /// The key columns. If empty, those that the other side names.
    #[serde(deserialize_with = "deserialize::parse_list")]
    pub key: Vec<String>,
    /// Keep only the first row of a duplicate record or key.
    pub unique: bool,
    /// Keep only the rows that satisfy these predicates.
    #[serde(rename = "where", deserialize_with = "deserialize::parse_list")]
    pub filters: Vec<Predicate>,
    /// The computed columns, as `NAME=EXPR`. Each replaces its operands.
    #[serde(deserialize_with = "deserialize::parse_assignments")]
    pub derive: Vec<Assignment>,
    /// The table of a database, as `[SCHEMA.]NAME`.
    #[serde(deserialize_with = "deserialize::parse_optional")]
    pub table: Option<String>,
    /// The query whose result is the table of a database.
    pub query: Option<String>,
    /// How to read a path.
    #[serde(skip)]
    pub read: ReadOptions,
}

/// The flags that set [`ReadOptions::raw_terminator`] on both sides.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RawOptions {
    bytes: bool,
    zero_terminated: bool,
}

/// The option that sets [`Options::loose`] and [`Options::column_loose`].
#[derive(Default, Deserialize)]
#[serde(default)]
struct LooseOption {
    #[serde(deserialize_with = "parse_column_rules")]
    loose: Vec<(Option<String>, Normalization)>,
}

fn parse_column_rules<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(Option<String>, Normalization)>, D::Error> {
    let parse = |Assignment { name, value }| Ok((name, value.parse().map_err(serde::de::Error::custom)?));
    deserialize::parse_assignments(deserializer)?.into_iter().map(parse).collect()
}

fn parse_labels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PerSide<String>>, D::Error> {
    let mut labels: Vec<String> = deserialize::parse_list(deserializer)?;
    if let [joined] = &labels[..] {
        labels = joined.split(',').map(|label| label.trim().into()).collect();
    }
    let message = format!("must be two different names, as LEFT,RIGHT, got {labels:?}");
    let labels = PerSide::try_from(labels)
        .ok()
        .filter(|[left, right]| left != right && !left.is_empty() && !right.is_empty());
    labels.map(Some).ok_or_else(|| serde::de::Error::custom(message))
}

impl Options {
    /// Returns these options with `columns` as the key of both sides.
    pub fn with_key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let key: Vec<String> = columns.into_iter().map(Into::into).collect();
        self.sides.iter_mut().for_each(|side| side.key.clone_from(&key));
        self
    }

    /// Returns whether any option refers to a column.
    pub fn names_columns(&self) -> bool {
        let mut assignments = self.abs_tol.iter().chain(&self.rel_tol).chain(&self.rename);
        [&self.columns, &self.ignore, &self.total].iter().any(|names| !names.is_empty())
            || !self.column_loose.is_empty()
            || assignments.any(|assignment| assignment.name.is_some())
            || self
                .sides
                .iter()
                .any(|side| !side.key.is_empty() || !side.filters.is_empty() || !side.derive.is_empty())
    }

    /// Extracts the options of a comparison from `values`, and from the TOML file that their `config` names.
    ///
    /// # Errors
    ///
    /// If a value has the wrong type or is out of range.
    pub fn from_values(values: &mut OptionValues) -> Result<Self, OptionError> {
        let mut tables = Vec::new();
        for (name, mut table_values) in config::apply_config(values)? {
            tables.push((name, Self::extract(&mut table_values)?));
            table_values.extract::<ResourceOptions>(None)?;
            table_values.check_all_extracted()?;
        }
        Ok(Self { tables, ..Self::extract(values)? })
    }

    fn extract(values: &mut OptionValues) -> Result<Self, OptionError> {
        let raw: RawOptions = values.extract(None)?;
        let raw_terminator = raw.zero_terminated.then_some(0).or(raw.bytes.then_some(b'\n'));
        let [left, right] = Side::BOTH.map(|side| {
            let side_specific = values.list_side_fields(side);
            let read = ReadOptions { raw_terminator, side_specific, ..values.extract(Some(side))? };
            Ok::<_, OptionError>(SideOptions { read, ..values.extract(Some(side))? })
        });
        let mut options = Self { sides: [left?, right?], ..values.extract(None)? };
        for (column, rules) in values.extract::<LooseOption>(None)?.loose {
            match column {
                Some(column) => options.column_loose.push((column, rules)),
                None => options.loose |= rules,
            }
        }
        Ok(options)
    }
}

/// One kind of record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Only {
    /// The records that only the left has.
    Left,
    /// The records that only the right has.
    Right,
    /// The records that matched, as the left has them.
    Both,
}

impl Only {
    /// The kinds by name.
    pub const NAMES: [(&str, Self); 3] = [("left", Self::Left), ("right", Self::Right), ("both", Self::Both)];
}

impl FromStr for Only {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        deserialize::find_choice(name, &Self::NAMES)
    }
}

/// The language of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Language {
    #[default]
    English,
    Korean,
}

impl Language {
    /// The languages by their ISO 639 codes.
    pub const NAMES: [(&str, Self); 2] = [("en", Self::English), ("ko", Self::Korean)];
}

impl FromStr for Language {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        deserialize::find_choice(name, &Self::NAMES)
    }
}
