//! The second pass: copies the candidate records into hash partitions that fit in cache.

use fearless_simd::{Level, dispatch};

use super::checksum::MultisetHash;
use super::checksum_pass::ChecksumPass;
use super::hash::{BatchHashes, Hasher, RecordHash};
use super::heavy_hitters::{Candidate, HeavyHitterDetector, HeavyHitters};
use super::options::CompareOptions;
use super::scan::{SplitReader, SplitVisitor, scan_sources};
use crate::spill::{Entry, Partition, PartitionWriter, SpillManager};
use crate::{Batch, MemoryShare, PerSide, RecordSource, Resources, Result, RowId, Side};

/// The number of records whose hash table fits in the L2 cache.
const RECORDS_PER_PARTITION: u64 = 4 << 10;
/// Up to this many records, detecting heavy hitters costs more than it saves.
const HEAVY_HITTER_THRESHOLD: u64 = 16 << 10;

/// The candidate records. Those that are equal or share a key are in partitions with the same index.
#[derive(Default)]
pub(super) struct PartitionedRecords {
    pub partitions: PerSide<Vec<Partition>>,
    pub heavy_hitters: HeavyHitters,
    pub candidate_hash: MultisetHash,
    pub split_counts: PerSide<usize>,
}

/// The configuration of one pass, which all threads share.
pub(super) struct Partitioner<'a> {
    pub options: &'a CompareOptions,
    pub hasher: &'a Hasher,
    pub spill_manager: &'a SpillManager,
    /// Selects the candidates. If it is `None`, every record is one.
    pub checksum_pass: Option<&'a ChecksumPass>,
    /// The sums of `candidate_hash` will be compared with those of a checksum pass.
    pub is_proof_required: bool,
    /// The estimated number of records of both sides, candidates or not.
    pub record_count: u64,
}

struct PartitionWorker<'a> {
    partitioner: &'a Partitioner<'a>,
    partition_count: usize,
    writer_budget: usize,
    writer: Option<PartitionWriter>,
    partitions: PerSide<Vec<Partition>>,
    detector: Option<HeavyHitterDetector>,
    candidate_hash: MultisetHash,
    hashes: BatchHashes,
    candidates: Vec<Candidate>,
    row_buffer: Vec<u32>,
    keyed_entry: Vec<u8>,
}

impl PartitionWorker<'_> {
    #[inline(always)]
    fn add_batch(&mut self, side: Side, split_index: usize, batch: Batch<'_>) -> Result<()> {
        let Partitioner { options, hasher, spill_manager, checksum_pass, .. } = *self.partitioner;
        if self.partitioner.is_proof_required {
            hasher.hash_batch(batch, &mut self.hashes);
        } else {
            hasher.digest_batch(batch, &mut self.hashes);
        }
        let (mut candidate_count, mut hash_sum) = (0, 0u128);
        self.candidates.resize(batch.spans.len(), Candidate::default());
        for (index, RecordHash { hash, bucket_hash, table_hash }) in self.hashes.iter().enumerate() {
            let is_candidate = checksum_pass.is_none_or(|pass| pass.is_candidate(bucket_hash));
            self.candidates[candidate_count] =
                Candidate { span_index: index as u32, bucket_hash, table_hash };
            candidate_count += usize::from(is_candidate);
            hash_sum = hash_sum.wrapping_add(hash & u128::from(is_candidate).wrapping_neg());
        }
        self.candidate_hash.add_records(side, candidate_count as u64, hash_sum);
        self.candidates.truncate(candidate_count);
        if let Some(detector) = &mut self.detector {
            detector.count_known(side, batch, &mut self.candidates);
        }

        let writer = self.writer.get_or_insert_with(|| {
            PartitionWriter::new(spill_manager, self.partition_count, self.writer_budget)
        });
        for &Candidate { span_index, bucket_hash, table_hash: hash } in &self.candidates {
            let span = &batch.spans[span_index as usize];
            let mut entry =
                Entry::from_range(RowId::new(split_index, span.row_index), hash, batch.bytes, span.range());
            if let Some(detector) = &mut self.detector
                && detector.try_count(side, &entry)
            {
                continue;
            }
            if options.keyed {
                self.keyed_entry.clear();
                self.keyed_entry.extend_from_slice(&span.key_len.to_le_bytes());
                self.keyed_entry.extend_from_slice(entry.bytes());
                entry = Entry::new(entry.row_id, hash, &self.keyed_entry);
            }
            // The top bits select the bucket, so the low bits distribute even the records of one bucket.
            writer.push(bucket_hash as usize & (self.partition_count - 1), entry)?;
        }
        Ok(())
    }
}

impl SplitVisitor for PartitionWorker<'_> {
    fn visit_split(&mut self, mut split: SplitReader<'_>) -> Result<bool> {
        let (side, split_index) = (split.side, split.split_index);
        let (checksum_pass, mut row_buffer) =
            (self.partitioner.checksum_pass, std::mem::take(&mut self.row_buffer));
        let split_exists = match checksum_pass
            .and_then(|pass| pass.find_candidate_rows(side, split_index, &mut row_buffer))
        {
            Some([]) => Ok(true),
            rows => split.read_rows(
                rows,
                |batch| dispatch!(Level::new(), _ => self.add_batch(side, split_index, batch)),
            ),
        };
        self.row_buffer = row_buffer;
        split_exists
    }

    fn finish_side(&mut self, side: Side) -> Result<()> {
        if let Some(writer) = self.writer.take() {
            self.partitions[side] = writer.finish()?;
        }
        Ok(())
    }
}

impl Partitioner<'_> {
    pub fn partition_records(
        &self,
        sources: PerSide<&dyn RecordSource>,
        resources: &Resources,
    ) -> Result<PartitionedRecords> {
        let writer_budget = resources.get_budget(MemoryShare::PartitionWriters) / resources.threads;
        let detector_budget = resources.get_budget(MemoryShare::HeavyHitters) / resources.threads;
        let candidate_fraction =
            self.checksum_pass.map_or(1.0, |pass| pass.mismatched_buckets.compute_density());
        let candidate_count = (self.record_count as f64 * candidate_fraction) as u64;
        let partition_count = ((candidate_count / RECORDS_PER_PARTITION) as usize)
            .next_power_of_two()
            .min(PartitionWriter::get_max_partitions(writer_budget));
        // This tests `record_count`, because a few buckets hold most records if they are those of heavy hitters.
        let detect_heavy_hitters = self.record_count > HEAVY_HITTER_THRESHOLD
            && !self.options.keyed
            && !self.options.mark_duplicates;
        let (workers, split_counts) = scan_sources(sources, resources, || PartitionWorker {
            partitioner: self,
            partition_count,
            writer_budget,
            writer: None,
            partitions: Default::default(),
            detector: detect_heavy_hitters.then(|| HeavyHitterDetector::new(detector_budget)),
            candidate_hash: MultisetHash::default(),
            hashes: BatchHashes::default(),
            candidates: Vec::new(),
            row_buffer: Vec::new(),
            keyed_entry: Vec::new(),
        })?;
        let mut records = PartitionedRecords { split_counts, ..PartitionedRecords::default() };
        for worker in workers {
            records.candidate_hash.merge(&worker.candidate_hash);
            for (partitions, worker_partitions) in records.partitions.iter_mut().zip(worker.partitions) {
                Partition::append_all(partitions, worker_partitions);
            }
            if let Some(detector) = worker.detector {
                records.heavy_hitters.merge(detector, self.options.unique);
            }
        }
        records.partitions.iter_mut().for_each(|side| side.resize_with(partition_count, Partition::default));
        Ok(records)
    }
}
