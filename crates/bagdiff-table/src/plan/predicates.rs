//! Binds the predicates of the `where` option to columns.

use bagdiff::{ErrorHint, PerSide, Result, Side};
use bagdiff_read::{HeaderMode, TableSchema};

use super::ColumnMapping;
use crate::encoding::filter::RowFilter;
use crate::options::Options;

/// Returns the filter of each side. `encoded_pairs` has the compared columns, and gains the other columns
/// that predicates name, each with its partner if it has one.
pub(super) fn resolve_predicates(
    schemas: &PerSide<TableSchema>,
    options: &Options,
    columns: &ColumnMapping,
    encoded_pairs: &mut Vec<PerSide<Option<usize>>>,
) -> Result<PerSide<RowFilter>> {
    let mut filters = PerSide::<RowFilter>::default();
    for side in Side::BOTH {
        for predicate in &options.sides[side].filters {
            let index = columns.renames.find_column(schemas.each_ref(), side, &predicate.column).map_err(
                |error| {
                    let hint = ErrorHint::new(
                        "to filter only the other side, use `{}_where`",
                        [side.other().name()],
                    );
                    if schemas[side].header_mode == HeaderMode::List { error } else { error.with_hint(hint) }
                },
            )?;
            let position =
                encoded_pairs.iter().position(|pair| pair[side] == Some(index)).unwrap_or_else(|| {
                    let excluded = columns.excluded.iter().find(|pair| pair[side] == index);
                    let unpaired = Side::BOTH.map(|candidate| (candidate == side).then_some(index));
                    encoded_pairs.push(excluded.map_or(unpaired, |pair| pair.map(Some)));
                    encoded_pairs.len() - 1
                });
            let pair = Side::BOTH
                .map(|side| encoded_pairs[position][side].map(|index| &schemas[side].columns[index]));
            filters[side].add_predicate(position, pair, &predicate.value, predicate.is_negated);
        }
    }
    Ok(filters)
}
