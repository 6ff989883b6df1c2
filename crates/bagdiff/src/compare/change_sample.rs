//! Detects, early in the checksum pass, that most keyed records have changed. Nearly every bucket would then be
//! mismatched, so the rest of the pass would be wasted.

use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;

use super::hash::BatchHashes;
use crate::{PerSide, Side, lock};

/// The sample covers the first records of each side: one in this many.
const PREFIX_RATIO: u64 = 16;
/// The approximate number of keys that are kept of each side.
const SAMPLE_SIZE: u64 = 1024;
/// The number of keys that both sides must have in the sample.
const MIN_SHARED_KEYS: usize = 16;

/// The keys whose hashes end in zeros, so that both sides choose the same ones.
pub(super) struct ChangeSample {
    prefix_len: u64,
    hash_mask: u32,
    state: Mutex<SampleState>,
    is_mostly_changed: OnceLock<bool>,
}

#[derive(Default)]
struct SampleState {
    record_counts: PerSide<u64>,
    /// For each `bucket_hash` and side: the number of records, and the `table_hash` of the last.
    keys: HashMap<u32, PerSide<(u32, u32)>>,
}

impl ChangeSample {
    /// Creates the sample of inputs that have about `record_count` records together.
    pub fn new(record_count: u64) -> Self {
        let prefix_len = record_count / 2 / PREFIX_RATIO;
        let hash_mask = ((prefix_len / SAMPLE_SIZE).next_power_of_two() - 1) as u32;
        Self { prefix_len, hash_mask, state: Mutex::default(), is_mostly_changed: OnceLock::new() }
    }

    /// Ends the sampling. Unless it has already concluded, most records are taken to be unchanged.
    pub fn close(&self) {
        self.is_mostly_changed.get_or_init(|| false);
    }

    pub fn is_mostly_changed(&self) -> bool {
        self.is_mostly_changed.get() == Some(&true)
    }

    pub fn add_batch(&self, side: Side, hashes: &BatchHashes) {
        if self.is_mostly_changed.get().is_some() {
            return;
        }
        let SampleState { record_counts, keys } = &mut *lock(&self.state);
        if record_counts[side] > self.prefix_len {
            return;
        }
        record_counts[side] += hashes.iter().len() as u64;
        for record in hashes.iter().filter(|record| record.bucket_hash & self.hash_mask == 0) {
            let (count, table_hash) = &mut keys.entry(record.bucket_hash).or_default()[side];
            (*count, *table_hash) = (*count + 1, record.table_hash);
        }
        if record_counts.iter().all(|&count| count > self.prefix_len) {
            let (mut shared_count, mut changed_count) = (0, 0);
            for &[(left_count, left_hash), (right_count, right_hash)] in keys.values() {
                // A repeated key counts as unchanged, because its different records may all match later.
                shared_count += usize::from(left_count + right_count > 1);
                changed_count += usize::from([left_count, right_count] == [1, 1] && left_hash != right_hash);
            }
            self.is_mostly_changed
                .get_or_init(|| shared_count >= MIN_SHARED_KEYS && 4 * changed_count >= 3 * shared_count);
        }
    }
}
