//! Counts the copies of each distinct record in any number of sources.
//!
//! The splits of all sources are numbered consecutively, so the lowest [`RowId`] of a record is its first
//! occurrence. Records are hash-partitioned and counted by their bytes, and the counts are sorted by that id.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};

use super::hash::{BatchHashes, Hasher};
use super::interner::Interner;
use crate::spill::{Entry, Partition, PartitionWriter, Sorted, Sorter, SorterWriter, SpillManager};
use crate::{Error, MemoryShare, RecordSource, Resources, Result, RowId, lock};

/// The number of records, with their copies, whose hash table fits in the L2 cache.
const RECORDS_PER_PARTITION: u64 = 16 << 10;
/// The assumed number of records of a source that has no estimate.
const DEFAULT_RECORD_COUNT: u64 = 1 << 23;
/// A partition that exceeds the memory limit is split by this many bits of the hash.
const FAN_OUT_BITS: u32 = 4;

/// The result of [`count_copies`]. Counts that exceed their memory budget are on disk.
pub struct CopyCounts {
    /// The number of records of each source.
    pub record_counts: Vec<u64>,
    /// The number of distinct records.
    pub distinct_count: u64,
    /// The number of distinct records whose count is not the same in every source.
    pub unequal_count: u64,
    /// The number of the first split of each source, and then the number of all splits.
    split_offsets: Vec<usize>,
    /// For the first occurrence of each record, its counts in LEB128.
    entries: Sorted,
}

impl CopyCounts {
    /// Returns the number of splits of the source at `source_index`.
    pub fn get_split_count(&self, source_index: usize) -> usize {
        self.split_offsets[source_index + 1] - self.split_offsets[source_index]
    }

    /// Replaces `row_indices` with the rows of a split at which a record first occurs, and `counts` with one
    /// count for each of those rows and each source. Fails if a spill file does.
    pub fn read_split(
        &self,
        source_index: usize,
        split_index: usize,
        row_indices: &mut Vec<u32>,
        counts: &mut Vec<u64>,
    ) -> Result<()> {
        row_indices.clear();
        counts.clear();
        let mut cursor = self.entries.open_cursor(self.split_offsets[source_index] + split_index);
        while let Some(entry) = cursor.next_entry()? {
            row_indices.push(entry.row_id.row_index());
            let (mut count, mut shift) = (0, 0);
            for &byte in entry.bytes() {
                (count, shift) = (count | u64::from(byte & 0x7f) << shift, shift + 7);
                if byte < 0x80 {
                    counts.push(count);
                    (count, shift) = (0, 0);
                }
            }
        }
        Ok(())
    }
}

/// Counts how many copies of each distinct record each of `sources` has, and at most `max_count`.
///
/// Fails if a source fails, if spilling fails, or if the job is cancelled.
pub fn count_copies(
    sources: &[&dyn RecordSource],
    max_count: u64,
    resources: &Resources,
) -> Result<CopyCounts> {
    let sizes = sources.iter().map(|source| source.estimate_size());
    let record_count: u64 =
        sizes.map(|size| size.map_or(DEFAULT_RECORD_COUNT, |size| size.record_count)).sum();
    let resources = &resources.with_max_threads((record_count / RECORDS_PER_PARTITION) as usize + 1);
    let spill_manager = &SpillManager::new(resources, resources.get_budget(MemoryShare::Partitions));
    let writer_budget = resources.get_budget(MemoryShare::PartitionWriters) / resources.threads;
    let partition_count = ((record_count / RECORDS_PER_PARTITION) as usize)
        .next_power_of_two()
        .min(PartitionWriter::get_max_partitions(writer_budget));
    let create_writer = || PartitionWriter::new(spill_manager, partition_count, writer_budget);

    let (mut split_offsets, mut partitions_by_source) = (vec![0], Vec::new());
    for &source in sources {
        let split_offset = split_offsets[partitions_by_source.len()];
        let (partitions, split_count) =
            partition_source(source, split_offset, partition_count, create_writer, resources)?;
        split_offsets.push(split_offset + split_count);
        partitions_by_source.push(partitions.into_iter());
    }
    let take_next = |_| Mutex::new(partitions_by_source.iter_mut().flat_map(Iterator::next).collect());
    let partitions: Vec<Mutex<Vec<_>>> = (0..partition_count).map(take_next).collect();

    let pages = SpillManager::new(resources, resources.get_budget(MemoryShare::RowDiffs));
    let sort_budget = resources.get_budget(MemoryShare::RowDiffSort) / resources.threads;
    let sorter = Sorter::new(&pages, split_offsets[sources.len()], sort_budget);
    let table_budget = resources.get_budget(MemoryShare::MatcherTables) / resources.threads;
    resources.progress.begin_stage("counting", partition_count as u64);
    let counters = resources.run_tasks(
        partition_count,
        || PartitionCounter {
            spill_manager,
            budget: table_budget.min(Interner::<u64>::MAX_MEMORY),
            max_count,
            first_rows: Interner::default(),
            counts: Vec::new(),
            writer: sorter.open_writer(),
            record_counts: vec![0; sources.len()],
            distinct_count: 0,
            unequal_count: 0,
        },
        |counter, index| counter.count_partitions(std::mem::take(&mut lock(&partitions[index])), 0),
    )?;
    let (mut record_counts, mut distinct_count, mut unequal_count) = (vec![0; sources.len()], 0, 0);
    for counter in counters {
        record_counts.iter_mut().zip(counter.record_counts).for_each(|(total, count)| *total += count);
        distinct_count += counter.distinct_count;
        unequal_count += counter.unequal_count;
        counter.writer.close()?;
    }
    resources.progress.begin_stage("sorting the counts", 0);
    let entries = sorter.finish(resources)?;
    Ok(CopyCounts { record_counts, distinct_count, unequal_count, split_offsets, entries })
}

/// Returns the hash partitions of `source`, and its number of splits. The tag of an entry is its hash.
fn partition_source(
    source: &dyn RecordSource,
    split_offset: usize,
    partition_count: usize,
    create_writer: impl Fn() -> PartitionWriter + Sync,
    resources: &Resources,
) -> Result<(Vec<Partition>, usize)> {
    resources.progress.begin_stage("reading", source.estimate_size().map_or(0, |size| size.split_count));
    let split_count = AtomicUsize::new(0);
    let writers = resources.run_workers::<1, _>(resources.threads, |_, queues| {
        let (mut reader, mut writer, mut hashes) =
            (source.open_reader(), create_writer(), BatchHashes::default());
        queues.drain(0, |split_index| {
            let split_exists = reader.read(split_index, None, &mut |batch| {
                if batch.spans.last().is_some_and(|span| span.row_index as usize >= RowId::MAX_SPLIT_ROWS) {
                    let limit = RowId::MAX_SPLIT_ROWS;
                    return Err(Error::usage(format!("split {split_index} has more than {limit} rows")));
                }
                dispatch!(Level::new(), _ => {
                    Hasher::get_shared().hash_batch(batch, &mut hashes);
                    for (span, record) in batch.spans.iter().zip(hashes.iter()) {
                        let row_id = RowId::new(split_offset + split_index, span.row_index);
                        let entry = Entry::from_range(row_id, record.hash as u32, batch.bytes, span.range());
                        writer.push((record.hash >> 96) as usize & (partition_count - 1), entry)?;
                    }
                    Ok(())
                })
            })?;
            split_count.fetch_max(if split_exists { split_index + 1 } else { 0 }, Relaxed);
            Ok(split_exists)
        })?;
        Ok(writer)
    })?;
    let mut partitions = Vec::new();
    for writer in writers {
        Partition::append_all(&mut partitions, writer.finish()?);
    }
    Ok((partitions, split_count.into_inner()))
}

/// The hash table and the totals of one thread.
struct PartitionCounter<'a> {
    spill_manager: &'a SpillManager,
    budget: usize,
    max_count: u64,
    /// The [`RowId`] of the first occurrence of each record.
    first_rows: Interner<u64>,
    /// One count for each interned record and each source.
    counts: Vec<u64>,
    writer: SorterWriter<'a>,
    record_counts: Vec<u64>,
    distinct_count: u64,
    unequal_count: u64,
}

impl PartitionCounter<'_> {
    /// Counts the records of `partitions`, one for each source, whose hashes agree in `shift` bits.
    fn count_partitions(&mut self, partitions: Vec<Partition>, shift: u32) -> Result<()> {
        let source_count = partitions.len();
        // Records with one hash cannot be separated.
        let budget = if shift < u32::BITS { self.budget } else { usize::MAX };
        if !dispatch!(Level::new(), _ => self.try_intern(&partitions, budget))? {
            let mut children: Vec<Vec<_>> = (0..1 << FAN_OUT_BITS).map(|_| Vec::new()).collect();
            for partition in partitions {
                let mut writer = PartitionWriter::new(self.spill_manager, children.len(), self.budget);
                partition.visit_in_row_order(|entry| {
                    writer.push((entry.tag >> shift) as usize % (1 << FAN_OUT_BITS), entry).map(|()| true)
                })?;
                children.iter_mut().zip(writer.finish()?).for_each(|(child, part)| child.push(part));
            }
            return children
                .into_iter()
                .try_for_each(|child| self.count_partitions(child, shift + FAN_OUT_BITS));
        }
        drop(partitions);
        // The padding lets an entry be copied at a fixed size.
        let mut bytes = vec![0; 10 * source_count + 32];
        for (id, counts) in self.first_rows.ids().zip(self.counts.chunks_exact_mut(source_count)) {
            let mut len = 0;
            for (count, total) in counts.iter_mut().zip(&mut self.record_counts) {
                *count = self.max_count.min(*count);
                *total += *count;
                let mut rest = *count;
                while rest >= 0x80 {
                    (bytes[len], len, rest) = (rest as u8 | 0x80, len + 1, rest >> 7);
                }
                (bytes[len], len) = (rest as u8, len + 1);
            }
            self.distinct_count += 1;
            self.unequal_count += u64::from(counts.iter().any(|&count| count != counts[0]));
            self.writer.push(Entry::from_range(RowId(self.first_rows[id]), 0, &bytes, 0..len))?;
        }
        Ok(())
    }

    /// Fills the hash table from `partitions`. Returns false if it exceeds `budget` bytes.
    #[inline(always)]
    fn try_intern(&mut self, partitions: &[Partition], budget: usize) -> Result<bool> {
        let Self { first_rows, counts, .. } = self;
        first_rows.clear();
        counts.clear();
        for (source_index, partition) in partitions.iter().enumerate() {
            let fits = partition.visit_in_row_order(
                #[inline(always)]
                |entry| {
                    // Rotating keeps the bits that a split partition shares out of the bucket index.
                    let hash = entry.tag.wrapping_mul(0x9e37_79b1).rotate_left(16);
                    let (id, is_new) = first_rows.intern(hash, entry.padded, entry.len, || entry.row_id.0);
                    if is_new {
                        counts.resize(counts.len() + partitions.len(), 0);
                    }
                    counts[id as usize * partitions.len() + source_index] += 1;
                    Ok(!is_new
                        || id == 0
                        || first_rows.estimate_memory() + 2 * size_of_val(&counts[..]) <= budget)
                },
            )?;
            if !fits {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
