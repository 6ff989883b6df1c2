//! Infers the type of a column from the rows that `where` keeps, so that a row of units does not make it mixed.

use bagdiff::{PerSide, Resources, Result, Side};
use bagdiff_read::{LogicalType, Table, TableSchema, TypeSystem};

use crate::encoding::cell::Scratch;
use crate::options::Options;
use crate::plan::Plan;

/// Creates the plan for `tables`. It reads a table once if that has a filter and a column of mixed types.
pub(super) fn create_plan(
    tables: PerSide<&dyn Table>,
    options: &Options,
    resources: &Resources,
) -> Result<Plan> {
    let plan = Plan::new(tables.map(Table::schema), options)?;
    let [left, right] = Side::BOTH.map(|side| narrow_types(&plan, side, tables[side], resources));
    match [left?, right?] {
        [None, None] => Ok(plan),
        schemas => {
            Plan::new(Side::BOTH.map(|side| schemas[side].as_ref().unwrap_or(tables[side].schema())), options)
        }
    }
}

/// Returns the schema of the rows of `table` that the filter of `side` accepts, if it differs from that of all.
fn narrow_types(
    plan: &Plan,
    side: Side,
    table: &dyn Table,
    resources: &Resources,
) -> Result<Option<TableSchema>> {
    let (spec, columns) = (plan.encoding(side), &table.schema().columns);
    let is_mixed = |&index: &usize| {
        columns[index].data_type == LogicalType::Mixed && columns[index].type_system != TypeSystem::Typed
    };
    // For each candidate: its position, the type of its accepted values, and that of its rejected values other than text.
    let mut candidates: Vec<_> = (0..spec.compared_count)
        .filter(|&position| !spec.filter.is_empty() && is_mixed(&spec.columns[position].index))
        .map(|position| (position, LogicalType::Null, LogicalType::Null))
        .collect();
    let (mut reader, mut scratch, mut split_index) = (table.open_reader(), Scratch::default(), 0);
    while candidates.iter().any(|candidate| candidate.1 != LogicalType::Mixed)
        && reader.read(split_index, None, &mut |batch| {
            for row in batch.iter() {
                let is_accepted = spec.accepts(|index| row.values[index], batch.is_nfc, &mut scratch);
                for (position, accepted_type, rejected_type) in &mut candidates {
                    match LogicalType::of(&row.values[spec.columns[*position].index]) {
                        data_type if is_accepted => *accepted_type = accepted_type.unify(data_type),
                        LogicalType::Text => {}
                        data_type => *rejected_type = rejected_type.unify(data_type),
                    }
                }
            }
            resources.progress.check_cancelled()
        })?
    {
        split_index += 1;
    }
    let mut schema = None;
    for (position, accepted_type, rejected_type) in candidates {
        // A predicate on the column itself recognizes only text and values of the column's type.
        let keeps_filter =
            !plan.has_predicate(position) || accepted_type.unify(rejected_type) == accepted_type;
        if accepted_type != LogicalType::Mixed && keeps_filter {
            schema.get_or_insert_with(|| table.schema().clone()).columns[spec.columns[position].index]
                .data_type = accepted_type;
        }
    }
    Ok(schema)
}
