//! The join of two inputs that are in the same order: a merge that stores only the hash of each matched pair.
//!
//! Each thread merges one range of splits from both sides. The hashes then prove that no matched pair shares
//! its group with a third record.

use std::ops::Range;

use foldhash::HashMap;

use super::Job;
use super::remainder::{JoinOutput, JoinWriter, Joined};
use crate::{Error, MemoryShare, PerSide, Result, RowId, Side, SizeEstimate};

/// The group hashes are divided into this many lists, which are sorted in cache.
const HASH_LIST_COUNT: usize = 256;
/// This many queued records are searched before an index of them is built.
const LOOKAHEAD: usize = 8;
/// The low bit of a stored group hash is set for a matched pair.
const IS_MATCHED: u64 = 1;

struct QueuedRecord {
    group_hash: u64,
    row_id: RowId,
    key_len: u32,
    range: Range<usize>,
}

/// The records that one side has read beyond the last pair.
#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    records: Vec<QueuedRecord>,
    /// The index of the first record that has not been removed.
    head: usize,
    /// Maps the group hashes of `records[head..indexed_count]` to their indices.
    index: HashMap<u64, usize>,
    indexed_count: usize,
}

impl Queue {
    fn len(&self) -> usize {
        self.records.len() - self.head
    }

    fn estimate_memory(&self) -> usize {
        self.bytes.len() + self.records.len() * size_of::<QueuedRecord>()
    }

    #[inline]
    fn find(&mut self, group_hash: u64) -> Option<usize> {
        let offset = self.records[self.head..]
            .iter()
            .take(LOOKAHEAD)
            .position(|record| record.group_hash == group_hash);
        match offset {
            None if self.len() > LOOKAHEAD => self.find_in_index(group_hash),
            _ => offset.map(|offset| self.head + offset),
        }
    }

    #[inline(never)]
    fn find_in_index(&mut self, group_hash: u64) -> Option<usize> {
        let unindexed = self.indexed_count.max(self.head)..self.records.len();
        self.index.extend(unindexed.map(|index| (self.records[index].group_hash, index)));
        self.indexed_count = self.records.len();
        self.index.get(&group_hash).copied().filter(|&index| index >= self.head)
    }

    #[inline]
    fn push(&mut self, group_hash: u64, row_id: RowId, key_len: u32, record: &[u8]) {
        if self.head > 0 && self.len() == 0 {
            self.bytes.clear();
            self.records.clear();
            self.index.clear();
            (self.head, self.indexed_count) = (0, 0);
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(record);
        self.records.push(QueuedRecord { group_hash, row_id, key_len, range: start..self.bytes.len() });
    }
}

/// The state of one thread.
struct Merger<'a> {
    job: Job<'a>,
    queues: PerSide<Queue>,
    queue_budget: usize,
    writer: JoinWriter<'a>,
    hash_lists: Vec<Vec<u64>>,
}

impl Merger<'_> {
    #[inline]
    fn store_hash(&mut self, group_hash: u64, flag: u64) {
        self.hash_lists[(group_hash >> 32) as usize % HASH_LIST_COUNT].push(group_hash & !IS_MATCHED | flag);
    }

    /// Moves the queued records of `side` before the index `end` to the remainder.
    #[inline]
    fn evict(&mut self, side: Side, end: usize) -> Result<()> {
        for index in std::mem::replace(&mut self.queues[side].head, end)..end {
            let Queue { bytes, records, .. } = &self.queues[side];
            let QueuedRecord { group_hash, row_id, key_len, ref range } = records[index];
            self.writer.write_remaining(side, row_id, key_len, &bytes[range.clone()])?;
            self.store_hash(group_hash, 0);
        }
        Ok(())
    }

    #[inline]
    fn evict_all(&mut self, side: Side) -> Result<()> {
        self.evict(side, self.queues[side].records.len())
    }

    #[inline]
    fn add_record(&mut self, side: Side, row_id: RowId, key_len: u32, record: &[u8]) -> Result<()> {
        let (other, group_hash) = (side.other(), self.job.hash_join_group(record, key_len));
        if let Some(index) = self.queues[other].find(group_hash) {
            // In inputs of the same order, the unpaired records before a pair have no counterpart.
            self.evict_all(side)?;
            self.evict(other, index)?;
            let queue = &mut self.queues[other];
            let mut records = [record; 2];
            records[other] = &queue.bytes[queue.records[index].range.clone()];
            if self.writer.try_match(records) {
                queue.head += 1;
                self.store_hash(group_hash, IS_MATCHED);
                return Ok(());
            }
        }
        if self.queues[side].len() > 0 && self.queues[side].estimate_memory() > self.queue_budget {
            self.evict_all(side)?;
        }
        // Only one side is ahead at a time, so the sides share the allocation of the larger queue.
        if self.queues.iter().all(|queue| queue.len() == 0)
            && self.queues[other].bytes.capacity() > self.queues[side].bytes.capacity()
        {
            self.queues.swap(0, 1);
        }
        self.queues[side].push(group_hash, row_id, key_len, record);
        Ok(())
    }

    fn merge_splits(&mut self, mut splits: PerSide<Range<usize>>) -> Result<()> {
        let mut readers = self.job.sources.map(|source| source.open_reader());
        // The side that is behind has the shorter queue.
        while let Some(side) = Side::BOTH
            .into_iter()
            .filter(|&side| !splits[side].is_empty())
            .min_by_key(|&side| self.queues[side].len())
            && let Some(split_index) = splits[side].next()
        {
            self.job.resources.progress.check_cancelled()?;
            let split_exists = readers[side].read(split_index, None, &mut |batch| {
                if batch.spans.last().is_some_and(|span| span.row_index as usize >= RowId::MAX_SPLIT_ROWS) {
                    return Err(Error::InputChanged);
                }
                batch.spans.iter().try_for_each(|span| {
                    self.add_record(
                        side,
                        RowId::new(split_index, span.row_index),
                        span.key_len,
                        &batch.bytes[span.range()],
                    )
                })
            })?;
            split_exists.then_some(()).ok_or(Error::InputChanged)?;
            self.job.resources.progress.advance(1);
        }
        Side::BOTH.into_iter().try_for_each(|side| self.evict_all(side))
    }
}

/// Returns `None` if a matched pair shares its group, if the inputs do not have the given `sizes`, or if a split
/// of records with about `record_bytes` each does not fit in memory.
pub(super) fn join_in_order(
    job: Job<'_>,
    sizes: PerSide<SizeEstimate>,
    record_bytes: usize,
) -> Result<Option<Joined>> {
    let (resources, split_counts) = (job.resources, sizes.map(|size| size.split_count as usize));
    let hash_bytes = (sizes[0].record_count + sizes[1].record_count) as usize * size_of::<u64>();
    // The merge replaces the partitions and their matchers.
    let shares = [MemoryShare::Partitions, MemoryShare::PartitionWriters, MemoryShare::MatcherTables];
    let queue_budget =
        shares.map(|share| resources.get_budget(share)).iter().sum::<usize>().saturating_sub(hash_bytes);
    let [left_split, right_split] =
        sizes.map(|size| (size.record_count / size.split_count.max(1)) as usize + 1);
    let queue_bytes = left_split.max(right_split) * (record_bytes + size_of::<QueuedRecord>()) / 4 * 5;
    // The ranges of the two sides start at different rows, by up to a split, so each range has several splits.
    let max_range_count = (split_counts[0].min(split_counts[1]) / 2).max(1);
    let range_count = resources.threads.min(max_range_count).min(queue_budget / queue_bytes);
    if range_count == 0 || sizes.iter().any(|size| size.is_approximate) {
        return Ok(None);
    }
    let output = JoinOutput::new(job, split_counts);
    resources.progress.begin_stage("reading", sizes[0].split_count + sizes[1].split_count);
    let mergers = resources.run_tasks(
        range_count,
        || Merger {
            job,
            queues: Default::default(),
            queue_budget: queue_budget / range_count,
            writer: output.open_writer(),
            hash_lists: vec![Vec::new(); HASH_LIST_COUNT],
        },
        |merger, index| {
            merger.merge_splits(
                split_counts.map(|count| count * index / range_count..count * (index + 1) / range_count),
            )
        },
    );
    let has_more_splits =
        |side: Side| job.sources[side].open_reader().read(split_counts[side], None, &mut |_| Ok(()));
    // A scan in input order reports the first error, which does not depend on the ranges.
    let Ok(mergers) = mergers else { return resources.progress.check_cancelled().map(|()| None) };
    if has_more_splits(Side::Left)? || has_more_splits(Side::Right)? || job.matcher.update_groups() {
        return Ok(None);
    }
    let (writers, hash_lists): (Vec<_>, Vec<_>) =
        mergers.into_iter().map(|merger| (merger.writer, merger.hash_lists)).unzip();
    let states = resources.run_tasks(
        HASH_LIST_COUNT,
        || (false, Vec::new()),
        |(has_shared_group, hashes), index| {
            hashes.clear();
            hash_lists.iter().for_each(|lists| hashes.extend_from_slice(&lists[index]));
            hashes.sort_unstable();
            *has_shared_group |= hashes.windows(2).any(|pair: &[u64]| pair[0] | IS_MATCHED == pair[1]);
            Ok(())
        },
    )?;
    let counts = JoinWriter::close_all(writers)?;
    if states.iter().any(|&(has_shared_group, _)| has_shared_group) {
        Ok(None)
    } else {
        output.finish(counts).map(Some)
    }
}
