//! Chooses the fastest plan from the size estimates and a sample. The choice never changes the result.

use foldhash::HashSet;

use super::hash::{BatchHashes, Hasher};
use crate::{PerSide, RecordSource, Result, SizeEstimate};

/// Below this many records, the checksum pass costs more than it saves.
const MIN_CHECKSUM_RECORDS: u64 = 2_000;
/// From this many records, sampling the first split is worth its cost.
const MIN_SAMPLED_RECORDS: u64 = 500_000;
/// The number of records that justifies one more thread.
const RECORDS_PER_THREAD: u64 = 16_000;
/// The assumed number of records of a source that has no estimate.
const DEFAULT_RECORD_COUNT: u64 = 1 << 23;

pub(super) struct CostModel {
    sizes: PerSide<Option<SizeEstimate>>,
    /// The estimated number of records of both sides.
    pub record_count: u64,
    /// The estimated number of splits of both sides, or 0 if either is unknown.
    pub split_count: u64,
}

impl CostModel {
    pub fn new(sources: PerSide<&dyn RecordSource>) -> Self {
        let sizes = sources.map(RecordSource::estimate_size);
        let record_count =
            sizes.iter().map(|size| size.map_or(DEFAULT_RECORD_COUNT, |size| size.record_count)).sum();
        let split_count =
            sizes[0].zip(sizes[1]).map_or(0, |(left, right)| left.split_count + right.split_count);
        Self { sizes, record_count, split_count }
    }

    pub fn choose_thread_count(&self) -> usize {
        (self.record_count / RECORDS_PER_THREAD + 1).max(self.split_count / 2) as usize
    }

    /// Returns whether the sizes of the sides are unknown or imply many unmatched records.
    pub fn expects_many_differences(&self) -> bool {
        self.sizes[0]
            .zip(self.sizes[1])
            .is_none_or(|(left, right)| left.split_count.abs_diff(right.split_count) > 2)
    }

    /// Returns whether the checksum pass is likely to save more than it costs.
    pub fn should_run_checksum_pass(&self, left: &dyn RecordSource, keyed: bool) -> Result<bool> {
        if self.record_count < MIN_CHECKSUM_RECORDS || self.is_size_skewed() {
            return Ok(false);
        }
        Ok(self.record_count < MIN_SAMPLED_RECORDS || keyed || !has_low_cardinality(left)?)
    }

    /// Returns whether one side is so much smaller that nearly every bucket would be mismatched.
    fn is_size_skewed(&self) -> bool {
        let [Some(left), Some(right)] = self.sizes.map(|size| size.filter(|size| !size.is_approximate))
        else {
            return false;
        };
        let is_skewed = |left: u64, right: u64| 3 * left.min(right) < 2 * left.max(right);
        is_skewed(left.record_count, right.record_count) && is_skewed(left.split_count, right.split_count)
    }
}

/// Returns whether the first split has few distinct records, unsorted. One difference would then select a large
/// fraction of all records, and counting heavy hitters is nearly as fast as the checksum pass.
fn has_low_cardinality(source: &dyn RecordSource) -> Result<bool> {
    const SAMPLE_SIZE: usize = 4096;
    let (mut distinct_hashes, mut hashes) = (HashSet::default(), BatchHashes::default());
    let (mut record_count, mut run_count, mut previous_hash) = (0, 0, 0);
    source.open_reader().read(0, None, &mut |mut batch| {
        batch.spans = &batch.spans[..batch.spans.len().min(SAMPLE_SIZE - record_count)];
        Hasher::get_shared().digest_batch(batch, &mut hashes);
        for record in hashes.iter() {
            distinct_hashes.insert(record.hash);
            run_count += usize::from(std::mem::replace(&mut previous_hash, record.hash) != record.hash);
        }
        record_count += batch.spans.len();
        Ok(())
    })?;
    Ok(distinct_hashes.len() * 4 < record_count && run_count * 4 > record_count)
}
