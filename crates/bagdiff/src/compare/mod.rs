//! The comparison of two [`RecordSource`]s of any size.
//!
//! 1. **Checksum.** Record hashes are added (left) and subtracted (right) in buckets. No record is stored.
//!    Where two texts are in the same order, their equal lines cancel by a comparison of bytes.
//! 2. **Partition.** The records of the nonzero buckets, the *candidates*, are copied into hash partitions that
//!    fit in cache and spill past the memory limit.
//! 3. **Match.** The records of each partition are compared by their bytes.
//!
//! The [`CompareResult`] identifies records by [`RowId`](crate::RowId), so callers can fetch the original rows.

mod alignment;
mod change_sample;
mod checksum;
mod checksum_pass;
mod copy_counts;
mod cost_model;
mod hash;
mod heavy_hitters;
mod interner;
mod lockstep;
mod matcher;
mod options;
mod pairing;
mod partitioner;
mod protocol;
mod relink;
mod result;
mod scan;

use std::borrow::Cow;
use std::sync::Mutex;

pub use alignment::measure_common_prefix;
pub use checksum::{BucketChecksums, MultisetHash, hash_source};
pub use copy_counts::{CopyCounts, count_copies};
pub use hash::{BatchHashes, Hasher, RecordHash};
pub use options::CompareOptions;
pub use pairing::{GroupRecords, MAX_SIMILARITY_GROUP_SIZE, RecordMatcher, compare_with_matcher};
pub use protocol::{RecordSelection, run_checksum_protocol};
pub use result::{CompareResult, Counts, RowDiff, RowStatus};

use crate::spill::{Sorter, SpillManager};
use crate::{Error, MemoryShare, PerSide, RecordSource, Resources, Result, lock};
use checksum_pass::run_checksum_pass;
use cost_model::CostModel;
use matcher::PartitionMatcher;
use partitioner::{PartitionedRecords, Partitioner};
use result::{RowDiffWriter, WorkerCounts};

/// Compares two sources. The result does not depend on the threads or the memory in `resources`.
///
/// Fails if a source fails or changes between passes, if spilling fails, or if the job is cancelled.
pub fn compare(
    sources: PerSide<&dyn RecordSource>,
    options: CompareOptions,
    resources: &Resources,
) -> Result<CompareResult> {
    compare_with_hasher(sources, options, None, resources)
}

/// Like [`compare`], with `hasher` for the checksums in place of one with a new random seed.
///
/// The collision bound holds only if the records do not depend on the seed of `hasher`.
pub fn compare_with_hasher(
    sources: PerSide<&dyn RecordSource>,
    options: CompareOptions,
    hasher: Option<&Hasher>,
    resources: &Resources,
) -> Result<CompareResult> {
    let options =
        &CompareOptions { mark_duplicates: options.mark_duplicates && options.unique[0], ..options };
    let cost_model = CostModel::new(sources);
    let resources = &resources.with_max_threads(cost_model.choose_thread_count());
    let spill_manager = &SpillManager::new(resources, resources.get_budget(MemoryShare::Partitions));

    resources.progress.begin_stage("reading", cost_model.split_count);
    let compare_all_records = || {
        let (hasher, record_count) = (Hasher::get_shared(), cost_model.record_count);
        let partitioner = Partitioner {
            options,
            hasher,
            spill_manager,
            checksum_pass: None,
            is_proof_required: false,
            record_count,
        };
        let records = partitioner.partition_records(sources, resources)?;
        match_records(sources, records.candidate_hash.record_counts, records, &partitioner, resources)
    };
    if options.verify
        || options.unique.contains(&true)
        || !cost_model.should_run_checksum_pass(sources[0], options.keyed)?
    {
        return compare_all_records();
    }

    let hasher = &*match hasher {
        Some(hasher) => Cow::Borrowed(hasher),
        None => Cow::Owned(Hasher::from_random_seed()?),
    };
    let Some(pass) = run_checksum_pass(sources, hasher, options.keyed, &cost_model, resources)? else {
        resources.progress.begin_stage("finding the differences", cost_model.split_count);
        return compare_all_records();
    };
    let (input_hash, split_counts) = (pass.input_hash, pass.split_counts);
    let has_mismatched_buckets = pass.mismatched_buckets.compute_density() > 0.0;
    let [left, right] = input_hash.record_counts;
    let partitioner = Partitioner {
        options,
        hasher,
        spill_manager,
        checksum_pass: None,
        is_proof_required: true,
        record_count: left + right,
    };
    let mut pass = Some(pass);
    let records = run_checksum_protocol(input_hash, has_mismatched_buckets, false, |selection| {
        resources.progress.begin_stage("finding the differences", split_counts.iter().sum::<usize>() as u64);
        // Taking `pass` frees its row indexes before the next stage.
        let pass = pass.take().filter(|_| selection == RecordSelection::Candidates);
        let records = Partitioner { checksum_pass: pass.as_ref(), ..partitioner }
            .partition_records(sources, resources)?;
        let candidate_hash = records.candidate_hash;
        Ok::<_, Error>((records, candidate_hash))
    })?;
    match records {
        Some(records) => match_records(sources, [left, right], records, &partitioner, resources),
        None => {
            let counts = Counts { left, right, matched: left, ..Counts::default() };
            Ok(CompareResult { counts, split_counts, ..CompareResult::default() })
        }
    }
}

/// Compares the candidates by their bytes. `input_counts` also includes the records that are not candidates.
fn match_records(
    sources: PerSide<&dyn RecordSource>,
    input_counts: PerSide<u64>,
    records: PartitionedRecords,
    &Partitioner { options, hasher, spill_manager, .. }: &Partitioner<'_>,
    resources: &Resources,
) -> Result<CompareResult> {
    let PartitionedRecords { partitions: [left, right], heavy_hitters, candidate_hash, split_counts } =
        records;
    let mean_bytes =
        left.iter().chain(&right).map(|partition| partition.byte_count).sum::<usize>() / left.len();
    let partitions: Vec<_> =
        left.into_iter().zip(right).map(|(left, right)| Mutex::new([left, right])).collect();
    let row_diff_pages = SpillManager::new(resources, resources.get_budget(MemoryShare::RowDiffs));
    let sort_budget = resources.get_budget(MemoryShare::RowDiffSort) / resources.threads;
    let sorters = split_counts.map(|split_count| Sorter::new(&row_diff_pages, split_count, sort_budget));

    resources.progress.begin_stage("matching", partitions.len() as u64);
    let mut workers = resources.run_tasks(
        partitions.len(),
        || {
            (
                PartitionMatcher::new(*options, &heavy_hitters, spill_manager, resources),
                RowDiffWriter::new(&sorters),
            )
        },
        |(matcher, writer), index| {
            matcher.match_partitions(std::mem::take(&mut lock(&partitions[index])), mean_bytes, writer)
        },
    )?;
    if !heavy_hitters.is_empty() {
        resources.progress.begin_stage("locating duplicates", 0);
        heavy_hitters.write_surplus(sources, split_counts, hasher, &mut workers[0].1, resources)?;
    }

    // Every record that is not a candidate has matched.
    let record_counts = [0, 1].map(|side| input_counts[side] - candidate_hash.record_counts[side]);
    let mut totals = WorkerCounts { record_counts, ..WorkerCounts::default() };
    for (_, writer) in workers {
        totals.merge(&writer.close()?);
    }

    resources.progress.begin_stage("sorting the differences", 0);
    let [left, right] = sorters.map(|sorter| sorter.finish(resources));
    Ok(CompareResult::new(&totals, input_counts, split_counts, [left?, right?]))
}
