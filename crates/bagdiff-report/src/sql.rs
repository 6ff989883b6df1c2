//! Writes the SQL statements that make the right tables equal the left.

use bagdiff::{Error, Result, Side};
use bagdiff_read::{Row, Value};
use bagdiff_sql::{PatchTarget, StoredValue};
use bagdiff_table::{ColumnPair, Diff, DiffKind, DiffRow};
use bumpalo::Bump;

use crate::{Out, write_bytes};

const DELETED: DiffKind = DiffKind::Only(Side::Right);
const INSERTED: DiffKind = DiffKind::Only(Side::Left);
const OUTPUT_CHUNK_BYTES: usize = 64 << 10;

/// Writes one transaction that makes the right table of each of `diffs` equal its left table. The right tables
/// must be in one database.
///
/// # Errors
///
/// Fails before it writes anything if the patch could lose data or leave a difference. Also fails if `out`
/// cannot be written or an input can no longer be read; the transaction then has no `COMMIT`.
pub fn write_sql(diffs: &[&Diff], out: Out<'_>) -> Result<()> {
    let mut patches = diffs.iter().map(|diff| TablePatch::new(diff)).collect::<Result<Vec<_>>>()?;
    let Some(first) = patches.first().map(|patch| patch.target) else { return Ok(()) };
    if let Some(patch) = patches.iter().find(|patch| patch.target.location() != first.location()) {
        return Err(patch.target.make_refusal("the right tables are in more than one database"));
    }
    sort_parents_first(&mut patches);

    // Deleting first frees unique values. A row is deleted before its parent, and inserted after it.
    let deletions = patches.iter().rev().map(|patch| (patch, DELETED));
    let assignments = patches.iter().flat_map(|patch| [(patch, DiffKind::Changed), (patch, INSERTED)]);
    let mut buffer = Vec::from(first.dialect().get_patch_prologue());
    for (patch, kind) in deletions.chain(assignments) {
        patch.visit_statements(kind, |statement| {
            buffer.extend_from_slice(statement.as_bytes());
            if buffer.len() < OUTPUT_CHUNK_BYTES {
                Ok(())
            } else {
                write_bytes(out, &std::mem::take(&mut buffer))
            }
        })?;
    }
    buffer.extend_from_slice(b"COMMIT;\n");
    write_bytes(out, &buffer)
}

/// Orders `patches` by their foreign keys, except within a cycle.
fn sort_parents_first(patches: &mut [TablePatch<'_>]) {
    for start in 0..patches.len() {
        let remaining = &mut patches[start..];
        let has_parent = |child: &TablePatch<'_>| {
            let name = child.target.table_name();
            remaining.iter().any(|parent| {
                parent.target.table_name() != name && parent.child_tables.iter().any(|table| table == name)
            })
        };
        let root_index = remaining.iter().position(|patch| !has_parent(patch)).unwrap_or(0);
        remaining[..=root_index].rotate_right(1);
    }
}

struct TablePatch<'a> {
    diff: &'a Diff,
    target: &'a PatchTarget,
    /// The tables that have a foreign key to this one.
    child_tables: Vec<String>,
}

impl<'a> TablePatch<'a> {
    /// Fails unless every statement can be written, and together they make the tables equal.
    fn new(diff: &'a Diff) -> Result<Self> {
        let target = diff.patch_target().ok_or_else(|| {
            let (reason, hint) = match diff.options().sides[Side::Right].derive[..] {
                [] => (
                    "it is not a table of a database",
                    "the right input must be a database, with no `right_query`",
                ),
                _ => (
                    "no statement can set a derived column",
                    "use `left_derive` to compute the values of its columns",
                ),
            };
            Error::input(&diff.schema(Side::Right).name, format!("cannot write a SQL patch: {reason}"))
                .with_hint(hint)
        })?;
        check_comparison_is_complete(diff, target)?;
        let mut patch = Self { diff, target, child_tables: Vec::new() };
        if !diff.equal() {
            patch.child_tables = target.check_side_effects(diff.count_rows(DELETED) > 0, diff.resources())?;
            [DiffKind::Changed, INSERTED]
                .into_iter()
                .try_for_each(|kind| patch.visit_statements(kind, |_| Ok(())))?;
        }
        Ok(patch)
    }

    fn visit_statements(
        &self,
        kind: DiffKind,
        mut on_statement: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let mut arena = Bump::new();
        self.diff.visit_rows(kind, u64::MAX, |DiffRow { row, right_row, changed_columns, .. }| {
            arena.reset();
            on_statement(match right_row {
                Some(right_row) => {
                    self.target.format_update(right_row.values, &self.cast_row(row, changed_columns, &arena)?)
                }
                None if kind == DELETED => self.target.format_delete(row.values),
                None => {
                    self.target.format_insert(&self.cast_row(row, &self.diff.columns().compared, &arena)?)
                }
            })
        })
    }

    /// Returns the assignments that give the right columns of `pairs` the values of the left `row`.
    fn cast_row<'v>(
        &self,
        row: Row<'v>,
        pairs: &[ColumnPair],
        arena: &'v Bump,
    ) -> Result<Vec<(usize, StoredValue<'v>)>> {
        let [left_schema, right_schema] = Side::BOTH.map(|side| self.diff.schema(side));
        let make_error = |[left, right]: ColumnPair| {
            let (value, column) =
                (row.values[left].to_str().unwrap_or("null".into()), &right_schema.columns[right]);
            self.target.make_refusal(format!(
                "the column {:?} ({}) cannot store {:?} unchanged, from {}, line {}",
                column.name,
                column.format_type(),
                format!("{value:.80}"),
                left_schema.name,
                row.line
            ))
        };
        let (mut assignments, mut expected_row) = (Vec::new(), vec![Value::Null; right_schema.columns.len()]);
        let mut is_assigned = vec![false; expected_row.len()];
        for &pair @ [left, right] in pairs.iter().filter(|pair| !self.target.is_generated(pair[Side::Right]))
        {
            let value = self.target.cast_value(right, row.values[left], &left_schema.columns[left], arena);
            let value = value.ok_or_else(|| make_error(pair))?;
            (expected_row[right], is_assigned[right]) = (value.as_read, true);
            assignments.push((right, value));
        }
        // The comparison itself decides whether the stored values would be equal. With no assignment, only
        // generated columns differ.
        let changed_pairs = self.diff.plan().find_changed_columns([row.values, &expected_row]);
        match changed_pairs.into_iter().find(|pair| is_assigned[pair[Side::Right]]) {
            Some(pair) => Err(make_error(pair)),
            None if assignments.is_empty() => Err(make_error(pairs[0])),
            None => Ok(assignments),
        }
    }
}

/// Fails if an option hides rows, columns or differences from the comparison, or hides them from its output.
fn check_comparison_is_complete(diff: &Diff, target: &PatchTarget) -> Result<()> {
    let options = diff.options();
    let [left, right] = &options.sides;
    let conflicts = [
        (!left.filters.is_empty() || !right.filters.is_empty(), "remove `where`"),
        (left.unique || right.unique, "remove `unique`"),
        (!right.derive.is_empty(), "use `left_derive` instead of `derive` or `right_derive`"),
        (!options.loose.is_empty() || !options.column_loose.is_empty(), "remove `loose`"),
        (!options.abs_tol.is_empty() || !options.rel_tol.is_empty(), "remove `abs_tol` and `rel_tol`"),
        (options.accept.is_some(), "remove `accept`"),
        (
            options.only.is_some() || options.limit.is_some() || options.summary,
            "remove `only`, `limit` and `summary`",
        ),
    ];
    if let Some((_, hint)) = conflicts.into_iter().find(|(is_set, _)| *is_set) {
        return Err(target.make_refusal("it requires an exact and complete comparison").with_hint(hint));
    }
    let columns = diff.columns();
    if let Some(side) = Side::BOTH.into_iter().find(|&side| !columns.unshared[side].is_empty()) {
        let name = &diff.schema(side).columns[columns.unshared[side][0]].name;
        return Err(target.make_refusal(format!("only the {} input has the column {name:?}", side.name())));
    } else if !target.has_all_columns() || columns.compared.len() < diff.schema(Side::Right).columns.len() {
        let reason =
            "some of its columns are not compared, so a deleted or inserted row would lose their values";
        return Err(target.make_refusal(reason).with_hint("remove `ignore` and `columns`"));
    } else if diff.plan().has_schema_difference() {
        return Err(target
            .make_refusal("it cannot change the type of a column")
            .with_hint("remove `strict_types`"));
    }
    Ok(())
}
