//! Opens the table of a database, and fits it to the comparison before its rows are read.

use bagdiff::{Error, PerSide, Result, Side};
use bagdiff_read::{Table, TableSchema};
use bagdiff_sql::{Database, DatabaseTable, PatchTarget};

use crate::options::{Options, SideOptions};
use crate::plan::Plan;

/// A table that has been opened, and none of whose rows have been compared.
pub(crate) enum OpenTable {
    Database(Box<DatabaseTable>),
    Other(Box<dyn Table>),
}

impl OpenTable {
    /// Opens the table or the query that `options` name.
    pub fn from_database(database: &Database, options: &SideOptions) -> Result<Self> {
        let table = match (&options.table, &options.query) {
            (Some(table), None) => database.open_table(table),
            (None, Some(query)) => database.open_query(query),
            (None, None) => {
                Err(Error::input(database.name(), "a whole database cannot be compared with one table")
                    .with_hint("select its rows with `table` or `query`"))
            }
            (Some(_), Some(_)) => Err(Error::input(database.name(), "both a table and a query are given")
                .with_hint("set either `table` or `query` for each side")),
        };
        Ok(Self::Database(table?.into()))
    }

    pub fn schema(&self) -> &TableSchema {
        match self {
            Self::Database(table) => table.schema(),
            Self::Other(table) => table.schema(),
        }
    }

    fn as_database(&self) -> Option<&DatabaseTable> {
        if let Self::Database(table) = self { Some(table) } else { None }
    }
}

/// Both tables, and the right one as the target of a SQL patch if it is a table of a database.
type PreparedTables = (PerSide<Box<dyn Table>>, Option<PatchTarget>);

/// Makes a primary key the key if `options` have none, removes ignored columns from the tables of databases,
/// starts to stream those, and adapts their types to the other side. Other tables are returned unchanged.
pub(crate) fn prepare_tables(
    mut tables: PerSide<OpenTable>,
    options: &mut Options,
) -> Result<PreparedTables> {
    if tables.iter().any(|table| table.as_database().is_some()) {
        use_primary_key(&tables, options);
        remove_ignored_columns(&mut tables, options);
        if let [Some(left), Some(right)] = tables.each_ref().map(OpenTable::as_database) {
            DatabaseTable::share_failures([left, right]);
        }
        tables.iter().filter_map(OpenTable::as_database).for_each(DatabaseTable::start_streaming);
        adapt_types(&mut tables, options)?;
    }
    let patch_target = tables[Side::Right].as_database().and_then(DatabaseTable::patch_target);
    let tables = tables.map(|table| match table {
        OpenTable::Database(table) => table as Box<dyn Table>,
        OpenTable::Other(table) => table,
    });
    Ok((tables, patch_target))
}

/// Returns `None` if `options` do not apply, which the comparison itself reports.
fn try_plan(tables: &PerSide<OpenTable>, options: &Options) -> Option<Plan> {
    Plan::new(tables.each_ref().map(OpenTable::schema), options).ok()
}

/// Uses the first primary key whose columns are on both sides and are not ignored.
fn use_primary_key(tables: &PerSide<OpenTable>, options: &mut Options) {
    for side in Side::BOTH {
        if let Some(table) = tables[side].as_database()
            && options.sides.iter().all(|side| side.key.is_empty())
            && !table.primary_key().is_empty()
        {
            let get_name = |&index: &usize| table.schema().columns[index].name.clone();
            options.sides[side].key = table.primary_key().iter().map(get_name).collect();
            if try_plan(tables, options).is_none() {
                options.sides[side].key.clear();
            }
        }
    }
}

/// A column is needed if it is compared, filtered or printed. The others are removed unless that changes the plan,
/// as it does if columns pair by position or another option names them.
fn remove_ignored_columns(tables: &mut PerSide<OpenTable>, options: &mut Options) {
    let may_remove = !options.ignore.is_empty()
        && options.total.is_empty()
        && options.sides.iter().all(|side| side.derive.is_empty());
    let Some(plan) = may_remove.then(|| try_plan(tables, options)).flatten() else { return };
    let (mut reduced_options, mapping) = (Options { ignore: Vec::new(), ..options.clone() }, plan.columns());
    let mut schemas = tables.each_ref().map(|table| table.schema().clone());
    let are_retained = Side::BOTH.map(|side| {
        let is_reducible = tables[side].as_database().is_some_and(|table| !table.is_query());
        let mut are_retained = Vec::new();
        schemas[side].columns.retain(|column| {
            let index = are_retained.len();
            let is_ignored = !mapping.carried[side].contains(&index)
                && !mapping.compared.iter().any(|pair| pair[side] == index);
            let is_filtered =
                plan.encoding(side).projection.as_ref().is_none_or(|projection| projection[index]);
            are_retained.push(!is_ignored || is_filtered || !is_reducible);
            reduced_options.ignore.extend((is_ignored && are_retained[index]).then(|| column.name.clone()));
            are_retained[index]
        });
        are_retained
    });
    let describe_plan = |plan: &Plan| {
        let get_names =
            |pair: &PerSide<usize>| Side::BOTH.map(|side| plan.schema(side).columns[pair[side]].name.clone());
        (
            plan.columns().compared.iter().map(get_names).collect::<Vec<_>>(),
            plan.columns().unshared.each_ref().map(Vec::len),
        )
    };
    if Plan::new(schemas.each_ref(), &reduced_options)
        .is_ok_and(|reduced| describe_plan(&reduced) == describe_plan(&plan))
    {
        *options = reduced_options;
        for (table, are_retained) in
            tables.iter_mut().zip(are_retained).filter(|(_, flags)| flags.contains(&false))
        {
            if let OpenTable::Database(table) = table {
                table.retain_columns(&are_retained);
            }
        }
    }
}

fn adapt_types(tables: &mut PerSide<OpenTable>, options: &Options) -> Result<()> {
    // The options may name columns that are derived or inferred later.
    let plan = try_plan(tables, options)
        .or_else(|| try_plan(tables, &Options { rename: options.rename.clone(), ..Options::default() }));
    let Some(plan) = plan else { return Ok(()) };
    for side in Side::BOTH {
        if let OpenTable::Database(table) = &mut tables[side] {
            let mut partners = vec![None; table.schema().columns.len()];
            for pair in plan.columns().compared.iter().chain(&plan.columns().excluded) {
                partners[pair[side]] = Some(&plan.schema(side.other()).columns[pair[side.other()]]);
            }
            table.adapt_types(&partners)?;
        }
    }
    Ok(())
}
