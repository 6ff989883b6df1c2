//! The options of a near-word search in files and tables, and the lists that [`bagdiff::near`] searches.
//!
//! ```
//! use bagdiff::Resources;
//! use bagdiff_table::near::Options;
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("customers.csv");
//! std::fs::write(&path, "id,name\n1,Ana Roy\n2,Li Wei\n3,Anna Roy\n")?;
//! let (mut options, resources) = (Options::default(), Resources::default());
//! options.sides[0].key = vec!["name".into()];
//!
//! let list = options.open([path.into()], &resources)?[0].read(true, &resources)?;
//! let pairs = options.find_pairs(&list, None, &resources)?.to_vec()?;
//! assert_eq!((&list.original()[pairs[0].right], list.get_location(pairs[0].right)), ("Anna Roy", Some((None, 4))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod list;

use bagdiff::near::{self, Matcher, Metric, Pairs, Unit};
use bagdiff::{Error, PerSide, Resources, Result, Side};
use serde::Deserialize;

use crate::encoding::normalize::Normalization;
use crate::execute::DataSource;
use crate::options::deserialize::{self, find_choice};
use crate::options::{OptionError, OptionValues, SideOptions};
pub use list::{List, ListFile};

/// What counts as near, and how to read the lists.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What counts as near.
    pub search: near::Options,
    /// The normalization rules. [`Normalization::normalize`] applies them to a query.
    pub loose: Normalization,
    /// How to read the first list and the second. Only the key and the reading options apply.
    pub sides: PerSide<SideOptions>,
}

/// The options that define a letter.
#[derive(Default, Deserialize)]
#[serde(default)]
struct LetterOptions {
    unit: Option<String>,
    #[serde(deserialize_with = "deserialize::parse_rules")]
    loose: Normalization,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DistanceOptions {
    #[serde(deserialize_with = "deserialize::parse_count::<_, 0>")]
    distance: Option<usize>,
    metric: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyOption {
    #[serde(deserialize_with = "deserialize::parse_optional")]
    key: Option<String>,
}

/// The entries of a list that are near one word.
#[derive(Clone, Debug)]
pub struct Matches {
    /// The entries, in list order and with their locations.
    pub entries: List,
    /// The distance of each.
    pub distances: Vec<usize>,
}

/// Returns the choice that `name` selects for `option`, or the default if there is no `name`.
///
/// # Errors
///
/// If `name` is not among `choices`.
pub fn parse_choice<T: Copy + Default>(
    option: &str,
    name: Option<&str>,
    choices: &[(&str, T)],
) -> Result<T, OptionError> {
    name.map_or(Ok(T::default()), |name| find_choice(name, choices))
        .map_err(|message| Error::invalid_option(option, message).into())
}

/// Checks that `rules` apply to words.
///
/// # Errors
///
/// If one applies to whole values or to column names, other than as part of `all`.
pub fn check_rules(rules: Normalization) -> Result<()> {
    let value_rules =
        Normalization::NUMBERS | Normalization::CURRENCY | Normalization::DATES | Normalization::BOOLEANS;
    if rules != Normalization::ALL && rules.intersects(value_rules | Normalization::HEADERS) {
        return Err(Error::invalid_option(
            "loose",
            "must not have numbers, currency, dates, booleans or headers, since near words are compared letter by letter",
        ));
    }
    Ok(())
}

fn extract_side(values: &mut OptionValues, side: Option<Side>) -> Result<SideOptions, OptionError> {
    let key = Vec::from_iter(values.extract::<KeyOption>(side)?.key);
    Ok(SideOptions { key, read: values.extract(side)?, ..SideOptions::default() })
}

impl Options {
    /// Extracts the options of a search in one list or two from `values`.
    ///
    /// # Errors
    ///
    /// If a value has the wrong type or is out of range.
    pub fn from_values(values: &mut OptionValues) -> Result<Self, OptionError> {
        let (mut options, DistanceOptions { distance, metric }) =
            (Self::from_grouping_values(values)?, values.extract(None)?);
        options.search.distance = distance.unwrap_or(options.search.distance);
        options.search.metric = parse_choice("metric", metric.as_deref(), &Metric::NAMES)?;
        options.sides = [extract_side(values, Some(Side::Left))?, extract_side(values, Some(Side::Right))?];
        Ok(options)
    }

    /// Extracts the options for grouping anagrams, which takes one list and no distance.
    ///
    /// # Errors
    ///
    /// If a value has the wrong type or is out of range.
    pub fn from_grouping_values(values: &mut OptionValues) -> Result<Self, OptionError> {
        let LetterOptions { unit, loose } = values.extract(None)?;
        let search = near::Options {
            unit: parse_choice("unit", unit.as_deref(), &Unit::NAMES)?,
            ..Default::default()
        };
        Ok(Self { search, loose, sides: [extract_side(values, None)?, SideOptions::default()] })
    }

    /// Opens one list or two.
    ///
    /// # Errors
    ///
    /// If a list cannot be read, or the options do not apply to it.
    pub fn open<const N: usize>(
        &self,
        sources: [DataSource; N],
        resources: &Resources,
    ) -> Result<[ListFile; N]> {
        check_rules(self.loose)?;
        let is_stdin =
            |source: &&DataSource| matches!(source, DataSource::Path(path) if path.as_os_str() == "-");
        if sources.iter().filter(is_stdin).count() > 1 {
            return Err(Error::usage("only one of the lists can be standard input"));
        }
        let open_list = |(source, side)| ListFile::open(source, side, self.loose, resources);
        let files: Vec<_> = sources.into_iter().zip(&self.sides).map(open_list).collect::<Result<_>>()?;
        let has_key = self.sides.iter().take(N).any(|side| !side.key.is_empty());
        if has_key && files.iter().all(ListFile::has_no_columns) {
            return Err(Error::invalid_option("key", "names a column, but this is a plain list")
                .with_hint("if it is a table, name its format, as in `input=csv`"));
        }
        files.try_into().map_err(|_| Error::usage(format!("there can be at most 2 lists, got {N}")))
    }

    /// Prepares the search for near pairs: within `list`, or across it and `other`.
    ///
    /// # Errors
    ///
    /// If the search is cancelled, or a list has too many entries.
    pub fn find_pairs<'a>(
        &self,
        list: &'a List,
        other: Option<&'a List>,
        resources: &'a Resources,
    ) -> Result<Pairs<'a>> {
        match other {
            Some(other) => Pairs::across(list.normalized(), other.normalized(), self.search, resources),
            None => Pairs::within(list.normalized(), self.search, resources),
        }
    }

    /// Passes `sink` the entries of `list` that are near `word`, in order and in batches. It builds no index
    /// and retains none of the list.
    pub fn similar(
        &self,
        word: &str,
        list: &ListFile,
        resources: &Resources,
        mut sink: impl FnMut(Matches) -> Result<()> + Send,
    ) -> Result<()> {
        let matcher = Matcher::new(&self.loose.normalize(word), self.search);
        let search = |matcher: &mut Matcher, batch: List| {
            let ((text, offsets), mut found) = (batch.normalized().as_buffers(), (Vec::new(), Vec::new()));
            let ranges = offsets.windows(2).map(|word| word[0]..word[1]);
            matcher.scan(text.as_bytes(), ranges, |entry, distance| found.extend([(entry, distance)]));
            Matches { entries: batch.select(&found.0), distances: found.1 }
        };
        let emit_non_empty =
            |matches: Matches| if matches.distances.is_empty() { Ok(()) } else { sink(matches) };
        list.stream(true, resources, || matcher.clone(), search, emit_non_empty)
    }
}
