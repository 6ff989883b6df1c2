//! Writes every difference as one table: `status`, the key, and `left.COL` and `right.COL` for the other columns.

mod batches;
#[cfg(feature = "parquet")]
mod parquet;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use bagdiff::{Error, PerSide, Result, Side};
use bagdiff_read::{Column, HeaderMode, LogicalType, TableSchema, TypeSystem, Value};
use bagdiff_table::{ColumnPair, Diff, DiffKind, DiffRow};

use crate::TerminalMode;
use crate::only::push_csv_row;
use crate::phrases::choose_naming_side;
use crate::report::destination::Destination;
pub use batches::collect_differences;

/// An export that has not been written yet. Create it before comparing, so that an invalid path fails early.
#[derive(Debug)]
pub struct Export {
    write_table: fn(&DifferenceTable<'_>, &File) -> Result<()>,
    destination: Destination,
}

impl Export {
    /// Checks that the differences can be written to `path`. The `inputs` are the sides that are paths, or `-`.
    ///
    /// # Errors
    ///
    /// If `path` does not end in `.csv` or `.parquet`, cannot be written, is an input or is inside one.
    pub fn new(path: impl AsRef<Path>, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let path = path.as_ref();
        let write_table = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => write_csv,
            #[cfg(feature = "parquet")]
            Some("parquet") => parquet::write_parquet,
            _ => {
                return Err(Error::invalid_option(
                    "export",
                    format!("must end in .parquet or .csv, got {}", path.display()),
                ));
            }
        };
        let destination = Destination::new(path)?;
        inputs.into_iter().try_for_each(|input| destination.check_distinct_from(input.as_ref()))?;
        Ok(Self { write_table, destination })
    }

    /// Writes the whole table or, on any failure, leaves the path as it was.
    pub fn write(&self, diff: &Diff) -> Result<()> {
        self.destination.replace(|file| (self.write_table)(&DifferenceTable::new(diff), file))
    }
}

/// The differences of a comparison as rows.
struct DifferenceTable<'a> {
    diff: &'a Diff,
    schema: TableSchema,
    /// For each column after `status`, the column of each input that supplies it. The left takes precedence.
    sources: Vec<PerSide<Option<usize>>>,
}

impl<'a> DifferenceTable<'a> {
    fn new(diff: &'a Diff) -> Self {
        let get_column = |side: Side, index: usize| &diff.schema(side).columns[index];
        let get_name = |side: Side, index: usize| match diff.schema(side).header_mode {
            HeaderMode::List => "value",
            _ => &get_column(side, index).name,
        };
        let create_key = |pair: &ColumnPair| {
            let side = choose_naming_side(diff);
            let mut column =
                Column { name: get_name(side, pair[side]).into(), ..get_column(Side::Left, pair[0]).clone() };
            column.unify(get_column(Side::Right, pair[1]));
            (column, pair.map(Some))
        };
        let create_value = |(side, index): (Side, usize)| {
            let column = Column {
                name: format!("{}.{}", side.name(), get_name(side, index)),
                ..get_column(side, index).clone()
            };
            (column, Side::BOTH.map(|source| (source == side).then_some(index)))
        };
        let mapping = diff.columns();
        let compared = mapping.values().iter().flat_map(|pair| Side::BOTH.map(|side| (side, pair[side])));
        let carried = Side::BOTH
            .into_iter()
            .flat_map(|side| mapping.carried[side].iter().map(move |&index| (side, index)));
        let (mut columns, sources): (Vec<_>, _) =
            mapping.keys().iter().map(create_key).chain(compared.chain(carried).map(create_value)).unzip();
        columns
            .iter_mut()
            .filter(|column| column.name == "status")
            .for_each(|column| column.name = "key.status".into());
        columns.insert(0, Column::new("status", LogicalType::Text, TypeSystem::Typed));
        Self { diff, schema: TableSchema { columns, ..diff.schema(Side::Left).clone() }, sources }
    }

    /// Returns the values of the row for one `difference` of this `kind`.
    fn list_values<'r>(&self, kind: DiffKind, difference: &DiffRow<'r>) -> Vec<Value<'r>> {
        let mut rows = [None, difference.right_row];
        rows[kind.side()] = Some(difference.row);
        let get_value = |source: &PerSide<Option<usize>>| {
            Side::BOTH
                .into_iter()
                .find_map(|side| Some(rows[side]?.values[source[side]?]))
                .unwrap_or_default()
        };
        [Value::text(kind.name())].into_iter().chain(self.sources.iter().map(get_value)).collect()
    }
}

fn write_csv(table: &DifferenceTable<'_>, mut file: &File) -> Result<()> {
    let (columns, mut header) = (&table.schema.columns, Vec::new());
    let names: Vec<_> = columns.iter().map(|column| Value::text(&column.name)).collect();
    push_csv_row(&names, |_| false, TerminalMode::None, &mut header);
    let mut write_bytes = |bytes: &[u8]| file.write_all(bytes).map_err(Error::Output);
    write_bytes(&header)?;
    DiffKind::DIFFERENCES.into_iter().try_for_each(|kind| {
        let has_nulls = |index: usize| columns[index].distinguishes_null;
        let push_row = |difference: DiffRow<'_>, out: &mut Vec<u8>| {
            push_csv_row(&table.list_values(kind, &difference), has_nulls, TerminalMode::None, out)
        };
        table.diff.render_rows(kind, push_row, &mut write_bytes)
    })
}
