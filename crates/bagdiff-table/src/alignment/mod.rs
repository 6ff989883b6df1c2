//! Cancels the identical rows of two Arrow or Parquet tables in the same order, with no encoding and no hash.
//!
//! [`runs`] finds the runs of identical rows, with [`comparator`]. [`selection`] then lists the other rows, and
//! every row that may share a key or its values with one of them. The engine compares only those.

mod comparator;
mod runs;
mod selection;

use bagdiff::{MemoryShare, PerSide, Resources, Result, Side};
use bagdiff_read::{Column, Table};

use crate::encoding::FastPaths;
use crate::plan::{ColumnPair, Plan};
use runs::{ColumnarInput, Run, RunSearch};
use selection::RowSelection;

/// The number of rows in which one column shows whether the order is the same. Smaller tables are not aligned.
const PROBE_ROWS: u64 = 1024;
/// The number of rows that justifies one more thread.
const ROWS_PER_THREAD: u64 = 50_000;
/// A thread starts at the next right split if that is this near, and so avoids decoding the one before it.
const MAX_START_SHIFT: u64 = 4096;
/// The memory for one selected row: its position, its fingerprint and the run before it.
const BYTES_PER_SELECTED_ROW: usize = 64;
/// If more than one row in this many is selected, comparing all rows is faster.
const ROWS_PER_SELECTED_ROW: u64 = 4;

/// Returns whether identical rows are equal under `plan`, and need not be seen by its encoders or filters.
fn allows_alignment(plan: &Plan) -> bool {
    let options = plan.options();
    let has_same_type = |pair: &ColumnPair| {
        let [left, right] = Side::BOTH.map(|side| &plan.schema(side).columns[pair[side]]);
        *left == Column { name: left.name.clone(), ..right.clone() }
    };
    !options.disabled_fast_paths.contains(FastPaths::ALIGNED_ARRAYS)
        && !options.verify
        && options.loose.is_empty()
        && options.column_loose.is_empty()
        && options.sides.iter().all(|side| side.filters.is_empty() && !side.unique)
        && plan.tolerances().is_empty()
        && !plan.columns().compared.is_empty()
        && plan.columns().compared.iter().all(has_same_type)
}

/// Returns the rows that the engine must compare, or `None` if it should compare all.
pub(crate) fn select_unaligned_rows(
    plan: &Plan,
    tables: PerSide<&dyn Table>,
    resources: &Resources,
) -> Result<Option<RowSelection>> {
    let [Some(left), Some(right)] = tables.map(ColumnarInput::new) else { return Ok(None) };
    let (inputs, row_counts) = ([&left, &right], [left.count_rows(), right.count_rows()]);
    let max_row_count = (resources.get_budget(MemoryShare::RowBucketIndex) / BYTES_PER_SELECTED_ROW)
        .min(((row_counts[0] + row_counts[1]) / ROWS_PER_SELECTED_ROW) as usize);
    // Each thread opens a second decoder.
    let decoder_bytes = tables[0].estimate_reader_memory().max(tables[1].estimate_reader_memory());
    let thread_count = (resources.get_budget(MemoryShare::Partitions) / decoder_bytes.max(1))
        .min((row_counts[0] / ROWS_PER_THREAD + 1) as usize)
        .min(resources.threads);
    if row_counts[0].min(row_counts[1]) < PROBE_ROWS
        || row_counts[0].abs_diff(row_counts[1]) > max_row_count as u64
        || thread_count == 0
        || !allows_alignment(plan)
    {
        return Ok(None);
    }
    let search = RunSearch {
        inputs,
        pairs: &plan.columns().compared,
        projections: Side::BOTH.map(|side| plan.encoding(side).projection.as_deref()),
        max_run_count: max_row_count / thread_count,
        resources,
    };
    if !starts_in_same_order(plan, search)? {
        return Ok(None);
    }
    resources.progress.begin_stage("reading", (left.count_splits() + right.count_splits()) as u64);
    let Some(runs) = find_all_runs(search, thread_count)? else { return Ok(None) };
    RowSelection::new(plan, inputs, &runs, max_row_count, resources)
}

/// Decodes only the first compared column, which is that of the key if there is one.
fn starts_in_same_order(plan: &Plan, search: RunSearch<'_>) -> Result<bool> {
    let pairs = &search.pairs[..1];
    let specs = Side::BOTH.map(|side| plan.create_partial_encoding(side, pairs));
    let probe =
        RunSearch { pairs, projections: specs.each_ref().map(|spec| spec.projection.as_deref()), ..search };
    let runs = probe.find_runs([0..PROBE_ROWS, 0..PROBE_ROWS], 0)?.unwrap_or_default();
    // A column with few values has short runs in any order.
    Ok(runs.iter().map(|run| run.len).filter(|&len| len >= 16).sum::<u64>() >= PROBE_ROWS / 2)
}

/// Gives each thread consecutive left splits. Returns runs that ascend and do not overlap on either side.
fn find_all_runs(search: RunSearch<'_>, thread_count: usize) -> Result<Option<Vec<Run>>> {
    let [left, right] = search.inputs;
    let [left_count, right_count] = search.inputs.map(ColumnarInput::count_rows);
    let half_split = left_count / left.count_splits() as u64 / 2;
    let find_left_start = |index: usize| match index {
        _ if index == thread_count => left_count,
        _ => left
            .find_split_start((left_count * index as u64 / thread_count as u64).saturating_sub(half_split)),
    };
    let results = search.resources.run_tasks(thread_count, Vec::new, |results, index| {
        let left_start = find_left_start(index);
        // The surplus rows of the longer side may be before or after `left_start`.
        let earliest = left_start.saturating_sub(left_count.saturating_sub(right_count));
        let latest = if left_start == 0 { 0 } else { left_start + right_count.saturating_sub(left_count) };
        let split_start = right.find_split_start(earliest);
        let right_start = if split_start <= earliest + MAX_START_SHIFT { split_start } else { earliest };
        let positions = [left_start..find_left_start(index + 1), right_start..right_count];
        results.push((index, search.find_runs(positions, latest)?));
        Ok(())
    })?;
    let mut results: Vec<_> = results.into_iter().flatten().collect();
    results.sort_by_key(|&(index, _)| index);
    let mut runs = Vec::<Run>::new();
    for (_, thread_runs) in results {
        let Some(thread_runs) = thread_runs else { return Ok(None) };
        for Run { starts, len } in thread_runs {
            // Two threads may have used the same right rows.
            let overlap = runs.last().map_or(0, |last| last.get_end(Side::Right).saturating_sub(starts[1]));
            runs.extend(
                (overlap < len)
                    .then(|| Run { starts: starts.map(|start| start + overlap), len: len - overlap }),
            );
        }
    }
    Ok(Some(runs))
}
