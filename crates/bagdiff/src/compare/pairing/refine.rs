//! Reads the records that an exact comparison left unmatched, and pairs them again.

use std::sync::Mutex;

use super::super::result::{CompareResult, RowDiff, RowDiffWriter, RowStatus, WorkerCounts};
use super::groups::{Group, GroupedRecord, GroupedRecords, hash_key};
use super::{GroupRecords, Job, MAX_SIMILARITY_GROUP_SIZE};
use crate::spill::{Entry, Sorter, SpillManager};
use crate::{Error, MemoryShare, PerSide, Result, RowId, Side, lock};

/// The memory that matching a group takes, as a multiple of its stored size.
const MEMORY_PER_STORED_BYTE: usize = 4;
/// The number of records that justifies one more thread.
const RECORDS_PER_THREAD: u64 = 16_000;

/// What the records of one pass are grouped for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Matches the records that are within tolerance. The others with a repeated key are left unmatched.
    Tolerance,
    /// Forms the changed pairs of each repeated key.
    Similarity,
}

pub(super) fn refine_result(job: Job<'_>, mut result: CompareResult) -> Result<CompareResult> {
    let counts = result.counts;
    let resources =
        &job.resources.with_max_threads(((counts.left + counts.right) / RECORDS_PER_THREAD + 1) as usize);
    let job = Job { resources, ..job };
    if job.matcher.has_tolerance() && counts.changed + counts.only_left.min(counts.only_right) > 0 {
        result = run_stage(job, Stage::Tolerance, &result)?;
    }
    if job.is_keyed && counts.changed > 0 && result.duplicate_key_count > 0 {
        result = run_stage(job, Stage::Similarity, &result)?;
    }
    Ok(result)
}

/// Returns whether `stage` may change the status of `row`.
fn is_selected(job: Job<'_>, stage: Stage, row: &RowDiff) -> bool {
    let has_key = job.is_keyed && row.multiplicity != [0, 0];
    let is_shared_key = has_key && !row.multiplicity.contains(&0);
    row.status != RowStatus::Duplicate
        && match stage {
            Stage::Tolerance => is_shared_key || !has_key,
            Stage::Similarity => is_shared_key && row.multiplicity != [1, 1],
        }
}

fn run_stage(job: Job<'_>, stage: Stage, previous: &CompareResult) -> Result<CompareResult> {
    let (resources, counts) = (job.resources, previous.counts);
    let pages = SpillManager::new(resources, resources.get_budget(MemoryShare::RowDiffs));
    let sort_budget = resources.get_budget(MemoryShare::RowDiffSort) / resources.threads;
    let mut totals = WorkerCounts {
        record_counts: [counts.left, counts.right],
        within_tolerance_count: counts.within_tolerance,
        ..WorkerCounts::default()
    };
    let sorters = loop {
        let sorters = previous.split_counts.map(|split_count| Sorter::new(&pages, split_count, sort_budget));
        let (records, mut writers) = collect_records(job, stage, previous, &sorters)?;
        if stage == Stage::Tolerance && job.matcher.update_groups() {
            continue;
        }
        let large_group_lock = Mutex::new(());
        writers.extend(records.visit_groups(
            resources,
            || RowDiffWriter::new(&sorters),
            |writer, group| match stage {
                Stage::Tolerance => match_within_tolerance(job, group, &large_group_lock, writer),
                Stage::Similarity => pair_by_similarity(job, group, &pages, writer),
            },
        )?);
        for writer in writers {
            totals.merge(&writer.close()?);
        }
        break sorters;
    };
    let [left, right] = sorters.map(|sorter| sorter.finish(resources));
    let input_counts = Side::BOTH.map(|side| totals.record_counts[side] + previous.dropped_counts[side]);
    Ok(CompareResult::new(&totals, input_counts, previous.split_counts, [left?, right?]))
}

/// Groups the records that `stage` selects, and copies the other row differences to `sorters`.
fn collect_records<'a>(
    job: Job<'_>,
    stage: Stage,
    previous: &CompareResult,
    sorters: &'a PerSide<Sorter>,
) -> Result<(GroupedRecords, Vec<RowDiffWriter<'a>>)> {
    let counts = previous.counts;
    job.resources
        .progress
        .begin_stage("reading the differences", previous.split_counts.iter().sum::<usize>() as u64);
    let (records, states) = GroupedRecords::collect(
        job,
        2 * counts.changed + counts.only_left + counts.only_right,
        || (RowDiffWriter::new(sorters), Vec::new(), Vec::new()),
        |(writer, row_diffs, row_indices), mut split, groups| {
            let (side, split_index) = (split.side, split.split_index);
            if split_index >= previous.split_counts[side] {
                return Ok(false);
            }
            previous.read_row_diffs(side, split_index, row_diffs)?;
            for row in row_diffs.extract_if(.., |row| !is_selected(job, stage, row)) {
                writer.write_row(
                    side,
                    RowId::new(split_index, row.row_index),
                    row.status,
                    row.multiplicity,
                )?;
            }
            if row_diffs.is_empty() {
                return Ok(true);
            }
            row_indices.clear();
            row_indices.extend(row_diffs.iter().map(|row| row.row_index));
            let mut rows = row_diffs.iter();
            split.read_rows(Some(row_indices), |batch| {
                batch.spans.iter().try_for_each(|span| {
                    let row = rows
                        .next()
                        .filter(|row| row.row_index == span.row_index)
                        .ok_or(Error::InputChanged)?;
                    let (bytes, key_len) =
                        (&batch.bytes[span.range()], if job.is_keyed { span.key_len } else { 0 });
                    let group_hash =
                        if stage == Stage::Similarity || job.is_keyed && row.multiplicity == [1, 1] {
                            hash_key(&bytes[..key_len as usize])
                        } else {
                            job.matcher.hash_group(bytes)
                        };
                    let row_id = RowId::new(split_index, span.row_index);
                    groups.push(GroupedRecord {
                        row_id,
                        group_hash,
                        multiplicity: row.multiplicity,
                        key_len,
                        bytes,
                    })
                })
            })?;
            rows.next().map_or(Ok(true), |_| Err(Error::InputChanged))
        },
    )?;
    Ok((records, states.into_iter().map(|(writer, ..)| writer).collect()))
}

fn write_unmatched(side: Side, record: GroupedRecord<'_>, writer: &mut RowDiffWriter<'_>) -> Result<()> {
    writer.write_row(side, record.row_id, RowStatus::Unmatched, record.multiplicity)
}

fn write_changed(
    row_ids: PerSide<RowId>,
    multiplicity: PerSide<u64>,
    writer: &mut RowDiffWriter<'_>,
) -> Result<()> {
    let status = RowStatus::Changed(row_ids[Side::Left]);
    Side::BOTH.into_iter().try_for_each(|side| writer.write_row(side, row_ids[side], status, multiplicity))
}

/// Returns the pairs that `find_pairs` forms, and writes the other `records` as unmatched.
fn pair_records(
    records: PerSide<&[GroupedRecord<'_>]>,
    find_pairs: impl FnOnce(GroupRecords<'_>) -> Result<Vec<PerSide<usize>>>,
    writer: &mut RowDiffWriter<'_>,
) -> Result<Vec<PerSide<usize>>> {
    let bytes = records.map(|records| records.iter().map(|record| record.bytes).collect::<Vec<_>>());
    let pairs = find_pairs(bytes.each_ref().map(Vec::as_slice))?;
    for side in Side::BOTH.into_iter().filter(|&side| pairs.len() < records[side].len()) {
        let mut is_paired = vec![false; records[side].len()];
        pairs.iter().for_each(|pair| is_paired[pair[side]] = true);
        for (&record, _) in records[side].iter().zip(is_paired).filter(|(_, is_paired)| !is_paired) {
            write_unmatched(side, record, writer)?;
        }
    }
    Ok(pairs)
}

fn match_within_tolerance(
    job: Job<'_>,
    group: Group<'_>,
    large_group_lock: &Mutex<()>,
    writer: &mut RowDiffWriter<'_>,
) -> Result<()> {
    let counts = group.count_records();
    if counts.contains(&0) {
        return Side::BOTH
            .into_iter()
            .try_for_each(|side| group.visit_side(side, |record| write_unmatched(side, record, writer)));
    }
    let mut _guard = None;
    if let Group::Stored([left, right], _) = group {
        let required_bytes = (left.byte_count + right.byte_count) * MEMORY_PER_STORED_BYTE;
        if required_bytes > job.resources.get_budget(MemoryShare::UnmatchedRows) / 2 && counts != [1, 1] {
            let message = format!(
                "{} left and {} right rows differ only in values that have a tolerance, and matching them exceeds the memory limit",
                counts[0], counts[1]
            );
            return Err(
                Error::usage(message).with_hint("increase `memory`, or set a `key` that distinguishes them")
            );
        }
        _guard = Some(lock(large_group_lock));
    }
    group.load(|records| {
        let pair_count = match records {
            [[left], [right]] if job.matcher.is_within_tolerance([left.bytes, right.bytes]) => 1,
            [[left], [right]] if job.is_keyed && left.multiplicity == [1, 1] => {
                return write_changed([left.row_id, right.row_id], left.multiplicity, writer);
            }
            [[_], [_]] => pair_records(records, |_| Ok(Vec::new()), writer)?.len(),
            _ => pair_records(records, |bytes| job.matcher.match_group(bytes), writer)?.len(),
        };
        writer.count_within_tolerance(pair_count as u64);
        Ok(())
    })
}

fn pair_by_similarity(
    job: Job<'_>,
    group: Group<'_>,
    pages: &SpillManager,
    writer: &mut RowDiffWriter<'_>,
) -> Result<()> {
    let counts = group.count_records();
    if let Group::Stored(..) = group
        && counts.iter().any(|&count| count > MAX_SIMILARITY_GROUP_SIZE)
    {
        return pair_stored_in_order(job, group, pages, writer);
    }
    group.load(|records| {
        let is_compared =
            counts != [1, 1] && counts.iter().all(|count| (1..=MAX_SIMILARITY_GROUP_SIZE).contains(count));
        let find_pairs = |bytes: GroupRecords<'_>| match is_compared {
            true => Ok(job.matcher.pair_similar(bytes)),
            false => Ok((0..counts[0].min(counts[1])).map(|index| [index; 2]).collect()),
        };
        pair_records(records, find_pairs, writer)?.into_iter().try_for_each(|pair| {
            let [left, right] = Side::BOTH.map(|side| records[side][pair[side]]);
            write_changed([left.row_id, right.row_id], left.multiplicity, writer)
        })
    })
}

/// Pairs any number of records in input order.
fn pair_stored_in_order(
    job: Job<'_>,
    group: Group<'_>,
    pages: &SpillManager,
    writer: &mut RowDiffWriter<'_>,
) -> Result<()> {
    let budget = job.resources.get_budget(MemoryShare::MatcherTables) / job.resources.threads;
    let sorter = Sorter::new(pages, writer.get_split_capacities()[Side::Left], budget);
    let (mut left_row_ids, mut remaining) = (sorter.open_writer(), group.count_records()[Side::Right]);
    group.visit_side(Side::Left, |record| match remaining.checked_sub(1) {
        Some(next) => {
            remaining = next;
            left_row_ids.push(Entry::new(record.row_id, 0, &[]))
        }
        None => write_unmatched(Side::Left, record, writer),
    })?;
    left_row_ids.close()?;
    let left_row_ids = sorter.finish(&job.resources.with_max_threads(1))?;
    let mut cursor = left_row_ids.open_range_cursor(0..=usize::MAX);
    group.visit_side(Side::Right, |record| match cursor.next_entry()? {
        Some(left) => write_changed([left.row_id, record.row_id], record.multiplicity, writer),
        None => write_unmatched(Side::Right, record, writer),
    })
}
