//! Opens the two inputs of a comparison.

use std::path::Path;

use bagdiff::{PerSide, Resources, Result, Side};
use bagdiff_read::{Input, Table};
use bagdiff_sql::PatchTarget;

use super::ResolvedSource;
use super::database::{OpenTable, prepare_tables};
use super::evidence::FileOpener;
use super::sides::map_sides;
use crate::derive::derive_columns;
use crate::options::{Assignment, Options};
use crate::plan::lookup::{find_columns, split_names};

/// Two workbooks of this size are opened concurrently, because opening one reads all of it.
const LARGE_WORKBOOK_BYTES: u64 = 64 << 10;
/// Two directories of this many files are checked for changes concurrently.
const MANY_FILES: usize = 100;

/// Two tables, and what they were opened from.
pub(crate) struct OpenInputs {
    tables: PerSide<Box<dyn Table>>,
    inputs: PerSide<Option<Input>>,
    /// The order of the rows is not defined.
    pub is_database: PerSide<bool>,
    /// The right table, if it is in a database.
    pub patch_target: Option<PatchTarget>,
}

impl From<PerSide<Box<dyn Table>>> for OpenInputs {
    fn from(tables: PerSide<Box<dyn Table>>) -> Self {
        Self { tables, inputs: Default::default(), is_database: [false; 2], patch_target: None }
    }
}

/// Removes from `options` the columns that neither of `tables` has. The key remains.
fn remove_unknown_columns(
    tables: &mut PerSide<OpenTable>,
    options: &mut Options,
    resources: &Resources,
) -> Result<()> {
    if !(Options { sides: Default::default(), ..options.clone() }).names_columns() {
        return Ok(());
    }
    for table in tables.iter_mut() {
        if let OpenTable::Other(table) = table {
            table.infer_full_schema(resources)?;
        }
    }
    let schemas = tables.each_ref().map(OpenTable::schema);
    let derived =
        options.sides.iter().flat_map(|side| &side.derive).filter_map(|derived| derived.name.clone());
    let derived_names: Vec<_> = derived.collect();
    let is_known = |name: &str| {
        derived_names.iter().any(|derived| derived == name)
            || schemas.iter().any(|schema| !find_columns(schema, name).is_empty())
    };
    for names in [&mut options.ignore, &mut options.total] {
        *names = split_names(names, &schemas).filter(|name| is_known(name)).map(String::from).collect();
    }
    for assignments in [&mut options.abs_tol, &mut options.rel_tol] {
        assignments.retain(|assignment| assignment.name.as_deref().is_none_or(is_known));
    }
    options.rename.retain(|Assignment { name, value }| {
        name.as_deref().is_none_or(|name| is_known(name) && is_known(value))
    });
    options.column_loose.retain(|(name, _)| is_known(name));
    Ok(())
}

impl OpenInputs {
    /// Opens `sources`, and completes `options` from what they declare, such as a primary key. With `is_member`,
    /// the options are those of a whole collection, and may name columns that only other tables have.
    pub fn open(
        sources: PerSide<ResolvedSource>,
        options: &mut Options,
        is_member: bool,
        resources: &Resources,
    ) -> Result<Self> {
        let inputs = sources.each_ref().map(|source| source.as_files().cloned());
        let is_database = sources.each_ref().map(|source| matches!(source, ResolvedSource::Database(_)));
        let read_options = options.sides.each_ref().map(|side| &side.read);
        if let [Some(left), Some(right)] = &inputs {
            Input::check_comparable([left, right], read_options)?;
        }
        let detect_format = |side: Side| {
            inputs[side].as_ref().map_or(Ok(None), |input| input.detect_format(read_options[side]))
        };
        let formats = [detect_format(Side::Left)?, detect_format(Side::Right)?];
        let is_slow_to_open = |side: Side| {
            let Some(input) = &inputs[side] else { return false };
            let is_large = Path::new(input.name())
                .metadata()
                .is_ok_and(|metadata| metadata.len() >= LARGE_WORKBOOK_BYTES);
            !input.is_rereadable()
                || bagdiff_read::is_url(input.name().as_ref())
                || is_large && formats[side].is_some_and(|format| format.is_workbook())
        };
        let opener =
            FileOpener { inputs: inputs.each_ref().map(Option::as_ref), formats, options, resources };
        // In a collection, an option may be meant for the files of another table.
        if !is_member {
            opener.check_options()?;
        }
        resources.progress.begin_stage("opening", 0);
        let tables =
            map_sides(sources, Side::BOTH.into_iter().all(is_slow_to_open), resources, |side, source| {
                match source {
                    ResolvedSource::Table(table) => Ok(Ok(OpenTable::Other(table))),
                    ResolvedSource::Database(database) => {
                        OpenTable::from_database(&database, &options.sides[side]).map(Ok)
                    }
                    // The other side's header may yet resolve an error.
                    ResolvedSource::Files(input) => match opener.open(side, &input) {
                        Err(error) if !input.is_rereadable() => Err(error),
                        table => Ok(table.map(OpenTable::Other)),
                    },
                }
            })?;
        let mut tables = opener.match_headers(tables)?;
        if is_member {
            remove_unknown_columns(&mut tables, options, resources)?;
        }
        let (tables, patch_target) = prepare_tables(tables, options)?;
        let tables = map_sides(tables, false, resources, |side, table| {
            derive_columns(table, options, side, resources)
        })?;
        // A derived column is not in the database, so no statement could set it.
        let patch_target = patch_target.filter(|_| options.sides[Side::Right].derive.is_empty());
        Ok(Self { tables, inputs, is_database, patch_target })
    }

    pub fn tables(&self) -> PerSide<&dyn Table> {
        self.tables.each_ref().map(|table| &**table)
    }

    /// Completes the schemas that were inferred from the first rows. Returns whether either changed.
    pub fn infer_full_schemas(&mut self, resources: &Resources) -> Result<bool> {
        Ok(self.tables[0].infer_full_schema(resources)? | self.tables[1].infer_full_schema(resources)?)
    }

    /// Calls [`Table::infer_null_columns`] with each side's `candidates`. Returns whether any column changed.
    pub fn infer_null_columns(
        &mut self,
        candidates: PerSide<Vec<usize>>,
        resources: &Resources,
    ) -> Result<bool> {
        let mut has_changed = false;
        for (table, columns) in
            self.tables.iter_mut().zip(candidates).filter(|(_, columns)| !columns.is_empty())
        {
            has_changed |= table.infer_null_columns(&columns, resources)?;
        }
        Ok(has_changed)
    }

    /// Fails if a file has been changed, added or removed since the inputs were opened.
    pub fn check_unchanged(&self, resources: &Resources) -> Result<()> {
        self.check_inputs(&Side::BOTH, Input::check_unchanged, resources)
    }

    /// Fails if a compared file of `sides` has changed, so that the rows that were fetched may be wrong.
    pub fn check_known_files(&self, sides: &[Side], resources: &Resources) -> Result<()> {
        self.check_inputs(sides, Input::check_known_files, resources)
    }

    fn check_inputs(
        &self,
        sides: &[Side],
        check: fn(&Input) -> Result<()>,
        resources: &Resources,
    ) -> Result<()> {
        let inputs = Side::BOTH.map(|side| self.inputs[side].as_ref().filter(|_| sides.contains(&side)));
        let have_many_files =
            inputs.iter().all(|input| input.is_some_and(|input| input.file_count() >= MANY_FILES));
        map_sides(inputs, have_many_files, resources, |_, input| input.map_or(Ok(()), check)).map(drop)
    }
}
