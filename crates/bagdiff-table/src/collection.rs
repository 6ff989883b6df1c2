//! Compares two collections of tables: databases, directories of separate tables, or the sheets of workbooks.

use std::collections::BTreeMap;

use bagdiff::{Error, PerSide, Resources, Result, Side};
use bagdiff_read::{Input, normalize_table_name};
use bagdiff_sql::Database;

use crate::diff::Diff;
use crate::execute::{DataSource, ResolvedSource, resolve_sources};
use crate::options::{Options, SideOptions};

/// The result of [`compare`].
pub enum Comparison {
    /// Each input was one table.
    Table(Box<Diff>),
    /// Both inputs are collections, whose tables have been paired and not yet read.
    Collection(Box<Collection>),
}

/// Compares two tables, or pairs the tables of two collections.
///
/// # Errors
///
/// As for [`Diff::new`], and if only one input is a collection.
pub fn compare(
    left: DataSource,
    right: DataSource,
    options: &Options,
    resources: &Resources,
) -> Result<Comparison> {
    let sources = resolve_sources([left, right], options, resources)?;
    if is_collection_pair(&sources, options)? {
        Collection::new(sources, options, resources)
            .map(|collection| Comparison::Collection(collection.into()))
    } else {
        Diff::from_sources(sources, options.clone(), false, resources)
            .map(|diff| Comparison::Table(diff.into()))
    }
}

fn is_collection_pair(sources: &PerSide<ResolvedSource>, options: &Options) -> Result<bool> {
    let read_options = options.sides.each_ref().map(|side| &side.read);
    let is_directory =
        |side: Side| sources[side].as_files().is_some_and(Input::is_directory) && !read_options[side].shards;
    let [left, right] = Side::BOTH.map(|side| match &sources[side] {
        ResolvedSource::Database(_) => {
            Ok(options.sides[side].table.is_none() && options.sides[side].query.is_none())
        }
        ResolvedSource::Files(input) if options.all_sheets && !input.is_directory() => Ok::<_, Error>(
            input.detect_format(read_options[side])?.is_some_and(|format| format.is_workbook()),
        ),
        _ => Ok(false),
    });
    let is_named_collection = [left?, right?];
    match (sources.each_ref().map(ResolvedSource::as_files), is_named_collection) {
        (_, [false, false]) if options.all_sheets => {
            Err(Error::invalid_option("all_sheets", "applies to a workbook, and neither input is one"))
        }
        ([Some(left), Some(right)], [false, false]) => {
            Ok(Input::are_collections([left, right], read_options))
        }
        // A single table is then an error for a database, which must name one, and not for a workbook.
        _ => Ok(is_named_collection.contains(&true)
            && Side::BOTH.into_iter().all(|side| is_named_collection[side] || is_directory(side))),
    }
}

/// One table of a collection.
enum Member {
    Files(Input),
    /// A workbook and the name of a sheet.
    Sheet(Input, String),
    /// A database and the name of a table.
    Database(Database, String),
}

impl Member {
    /// Returns the source of the table, and sets the `options` that select it.
    fn select(&self, options: &mut SideOptions) -> ResolvedSource {
        match self {
            Self::Files(input) => ResolvedSource::Files(input.clone()),
            Self::Sheet(input, name) => {
                options.read.sheet = Some(name.clone());
                ResolvedSource::Files(input.clone())
            }
            Self::Database(database, name) => {
                options.table = Some(name.clone());
                ResolvedSource::Database(database.clone())
            }
        }
    }
}

/// Returns the name and the source of each table of `source`.
fn list_members(
    source: &ResolvedSource,
    options: &SideOptions,
    resources: &Resources,
) -> Result<Vec<(String, Member)>> {
    Ok(match source {
        ResolvedSource::Database(database) => database
            .list_tables()?
            .into_iter()
            .map(|name| (name.clone(), Member::Database(database.clone(), name)))
            .collect(),
        ResolvedSource::Files(input) if input.is_directory() => {
            input.list_tables()?.into_iter().map(|(name, input)| (name, Member::Files(input))).collect()
        }
        ResolvedSource::Files(input) => input
            .list_sheets(&options.read, resources)?
            .into_iter()
            .map(|name| (name.clone(), Member::Sheet(input.clone(), name)))
            .collect(),
        ResolvedSource::Table(_) => Vec::new(),
    })
}

/// The tables of two collections, paired by name.
pub struct Collection {
    sources: PerSide<ResolvedSource>,
    tables: BTreeMap<String, PerSide<Option<Member>>>,
    options: Options,
    resources: Resources,
}

/// The result for one name of a [`Collection`].
pub enum TableResult {
    /// Both sides have the table, and it was compared.
    Compared(Box<Diff>),
    /// Only this side has the table.
    Only(Side),
    /// The table could not be compared.
    Failed(Error),
}

impl TableResult {
    /// Returns `equal`, `different`, `only_left`, `only_right` or `error`.
    pub fn status_name(&self) -> &'static str {
        match self {
            Self::Compared(diff) if diff.equal() => "equal",
            Self::Compared(_) => "different",
            Self::Only(side) => ["only_left", "only_right"][*side],
            Self::Failed(_) => "error",
        }
    }

    /// Returns whether the table was compared and [is acceptable](Diff::is_acceptable).
    pub fn is_acceptable(&self) -> bool {
        matches!(self, Self::Compared(diff) if diff.is_acceptable())
    }
}

impl Collection {
    fn new(sources: PerSide<ResolvedSource>, options: &Options, resources: &Resources) -> Result<Self> {
        let single_table_options = [
            ("only", options.only.is_some()),
            ("export", options.export.is_some()),
            ("accept", options.accept.is_some()),
        ];
        if let Some((name, _)) = single_table_options.into_iter().find(|option| option.1) {
            return Err(Error::invalid_option(
                name,
                "applies to one pair of tables, and the inputs are collections",
            ));
        }
        let [left, right] =
            Side::BOTH.map(|side| list_members(&sources[side], &options.sides[side], resources));
        let members = [left?, right?];
        // Tables of one side that differ only in letter case or a date, such as monthly ones, keep their names.
        let mut name_counts = BTreeMap::<String, PerSide<usize>>::new();
        for side in Side::BOTH {
            members[side]
                .iter()
                .for_each(|(name, _)| name_counts.entry(normalize_table_name(name)).or_default()[side] += 1);
        }
        let mut tables = BTreeMap::<String, PerSide<Option<Member>>>::new();
        for (side, members) in Side::BOTH.into_iter().zip(members) {
            for (name, member) in members {
                let normalized = normalize_table_name(&name);
                let is_unique = name_counts[&normalized].iter().all(|&count| count <= 1);
                let name = if is_unique { normalized } else { name };
                if tables.entry(name.clone()).or_default()[side].replace(member).is_some() {
                    return Err(Error::input(sources[side].name(), format!("two tables are named {name:?}")));
                }
            }
        }
        let is_known =
            |name: &String| tables.contains_key(name) || tables.contains_key(&normalize_table_name(name));
        if tables.is_empty() {
            return Err(Error::usage(format!(
                "{} and {} have no table to compare",
                sources[0].name(),
                sources[1].name()
            )));
        } else if let Some((name, _)) = options.tables.iter().find(|(name, _)| !is_known(name)) {
            return Err(Error::invalid_option(
                "config",
                format!("has the section [tables.{name}], but neither input has that table"),
            ));
        }
        Ok(Self { sources, tables, options: options.clone(), resources: resources.clone() })
    }

    /// Returns the name of each input, without credentials.
    pub fn names(&self) -> PerSide<&str> {
        self.sources.each_ref().map(ResolvedSource::name)
    }

    /// Returns the options for all tables.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Compares the tables one at a time, in name order, and passes each result to `on_table`. An error in one
    /// table does not stop the others. Each [`Diff`] may use the whole memory limit until it is dropped.
    ///
    /// # Errors
    ///
    /// If `on_table` fails, the job is cancelled, or a directory changes meanwhile.
    pub fn compare_tables(&self, mut on_table: impl FnMut(&str, TableResult) -> Result<()>) -> Result<()> {
        for (name, members) in &self.tables {
            let result = match members {
                [Some(left), Some(right)] => self.compare_table(name, [left, right]),
                [left, _] => TableResult::Only(if left.is_some() { Side::Left } else { Side::Right }),
            };
            self.resources.progress.check_cancelled()?;
            on_table(name, result)?;
        }
        self.sources.iter().filter_map(ResolvedSource::as_files).try_for_each(Input::check_unchanged)
    }

    fn compare_table(&self, name: &str, members: PerSide<&Member>) -> TableResult {
        let own_options =
            self.options.tables.iter().find(|(own, _)| own == name || normalize_table_name(own) == name);
        let mut options = own_options.map_or(&self.options, |(_, options)| options).clone();
        let sources = Side::BOTH.map(|side| members[side].select(&mut options.sides[side]));
        match Diff::from_sources(sources, options, true, &self.resources) {
            Ok(diff) => TableResult::Compared(diff.into()),
            Err(error) => TableResult::Failed(error),
        }
    }
}
