//! Finds the columns that options name.

use bagdiff::near::{self, Metric};
use bagdiff::{Error, Result, unicode};
use bagdiff_read::{HeaderMode, TableSchema};

/// Returns `name` without outer spaces, letter case and differences of Unicode composition.
pub(super) fn fold_name(name: &str) -> String {
    unicode::fold_case(&unicode::normalize_nfc(name.trim()))
}

/// Returns the columns that have exactly this `name` or, if there are none, those whose folded name equals it.
pub(crate) fn find_columns(schema: &TableSchema, name: &str) -> Vec<usize> {
    let select = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..schema.columns.len()).filter(|&index| matches(&schema.columns[index].name)).collect()
    };
    let (exact, folded) = (select(&|candidate| candidate == name), fold_name(name));
    if exact.is_empty() { select(&|candidate| fold_name(candidate) == folded) } else { exact }
}

/// Returns the only column that has this `name`.
pub(crate) fn find_column(schema: &TableSchema, name: &str) -> Result<usize> {
    match find_columns(schema, name)[..] {
        [index] => Ok(index),
        [] => Err(make_unknown_column_error(schema, name, None)),
        ref all => Err(Error::input(
            &schema.name,
            format!("{} columns are named {name:?}; rename all but one", all.len()),
        )),
    }
}

/// Splits each of `entries` at commas, unless it is the name of a column of `schemas`.
pub(crate) fn split_names<'a>(
    entries: &'a [String],
    schemas: &'a [&TableSchema],
) -> impl Iterator<Item = &'a str> {
    entries.iter().flat_map(move |entry| {
        let is_name =
            entry.contains(',') && schemas.iter().any(|schema| !find_columns(schema, entry).is_empty());
        entry.split(move |c| c == ',' && !is_name)
    })
}

/// Creates the error for a `name` that is not in `schema`, nor in the `other` schema if that was searched too.
pub(crate) fn make_unknown_column_error(
    schema: &TableSchema,
    name: &str,
    other: Option<&TableSchema>,
) -> Error {
    if schema.header_mode == HeaderMode::List {
        return Error::input(&schema.name, format!("there is no column {name:?} in a plain list"))
            .with_hint("if it is a table, name its format with `input`");
    }
    let (folded, osa) = (fold_name(name), near::Options { metric: Metric::Osa, ..Default::default() });
    let nearest =
        schema.columns.iter().min_by_key(|column| osa.distance_between(&folded, &fold_name(&column.name)));
    let nearest = nearest.map(|column| format!(" (the nearest is {:?})", column.name)).unwrap_or_default();
    let other = other.map(|other| format!(", and {} has {}", other.name, describe_columns(other)));
    let columns = describe_columns(schema) + &other.unwrap_or_default();
    Error::input(&schema.name, format!("there is no column {name:?}{nearest}. It has {columns}"))
}

/// Lists the columns of `schema` for a message.
pub(crate) fn describe_columns(schema: &TableSchema) -> String {
    const MAX_NAMES: usize = 40;
    let names: Vec<_> =
        schema.columns.iter().take(MAX_NAMES).map(|column| format!("{:?}", column.name)).collect();
    match schema.columns.len() {
        0 => "no column".into(),
        1 => format!("the column {}", names[0]),
        2..=MAX_NAMES => format!("the columns {}", names.join(", ")),
        count => format!("the columns {} and {} more", names.join(", "), count - MAX_NAMES),
    }
}
