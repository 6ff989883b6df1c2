//! Skew handling. A record with very many copies is counted where it is read, and not copied into a partition.
//! Its unmatched copies are the last ones, so they are located by reading the splits in reverse order.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::hash::{BatchHashes, Hasher};
use super::interner::Interner;
use super::result::{RowDiffWriter, RowStatus};
use crate::spill::Entry;
use crate::{Batch, Error, PerSide, RecordSource, Resources, Result, RowId, Side};

const SLOT_BITS: u32 = 15;
/// A record is a heavy hitter after this many consecutive hits in its slot. It is also the mask of the hit count.
const MIN_HITS: u32 = 7;
const MAX_DETECTOR_BYTES: usize = 4 << 20;

/// A record of a batch that will be compared by its bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    pub span_index: u32,
    pub bucket_hash: u32,
    pub table_hash: u32,
}

#[inline(always)]
fn get_slot_index(table_hash: u32) -> usize {
    (table_hash >> (32 - SLOT_BITS)) as usize
}

/// Detects and counts the heavy hitters of one thread.
pub(super) struct HeavyHitterDetector {
    /// The last hash that mapped to each slot, with its hit count in the low bits.
    slots: Box<[u32; 1 << SLOT_BITS]>,
    /// The id in `counts` of the last heavy hitter that mapped to each slot. It is empty until there is one.
    recent_ids: Vec<u32>,
    /// The id of each candidate of the current batch, if `recent_ids` has it.
    batch_ids: Vec<Option<u32>>,
    counts: Interner<PerSide<u64>>,
    budget: usize,
}

impl HeavyHitterDetector {
    pub fn new(budget: usize) -> Self {
        let budget = budget.min(MAX_DETECTOR_BYTES);
        let (recent_ids, batch_ids, counts) = Default::default();
        Self { slots: Box::new([0; 1 << SLOT_BITS]), recent_ids, batch_ids, counts, budget }
    }

    /// Counts the `candidates` that are known heavy hitters, and removes them. All lookups come before any count
    /// is stored, so that they overlap.
    #[inline(always)]
    pub fn count_known(&mut self, side: Side, batch: Batch<'_>, candidates: &mut Vec<Candidate>) {
        if self.recent_ids.is_empty() {
            return;
        }
        self.batch_ids.resize(candidates.len(), None);
        for (candidate, batch_id) in candidates.iter().zip(&mut self.batch_ids) {
            let (hash, span) = (candidate.table_hash, &batch.spans[candidate.span_index as usize]);
            let (id, bytes) = (self.recent_ids[get_slot_index(hash)], &batch.bytes[span.start as usize..]);
            *batch_id = self.counts.is_id_of(id, hash, bytes, (span.end - span.start) as usize).then_some(id);
        }
        let mut kept_count = 0;
        for (index, &id) in self.batch_ids.iter().enumerate() {
            match id {
                Some(id) if self.counts[id][side] > 0 => self.counts[id][side] += 1,
                _ => {
                    candidates[kept_count] = candidates[index];
                    kept_count += 1;
                }
            }
        }
        candidates.truncate(kept_count);
    }

    /// Returns whether `entry` was counted here. The first counted copy on each side still goes to a partition.
    #[inline(always)]
    pub fn try_count(&mut self, side: Side, entry: &Entry<'_>) -> bool {
        let slot = &mut self.slots[get_slot_index(entry.tag)];
        let hash_bits = entry.tag & !MIN_HITS;
        if *slot != hash_bits | MIN_HITS {
            *slot = if *slot & !MIN_HITS == hash_bits { *slot + 1 } else { hash_bits };
            return false;
        }
        let id = if self.counts.estimate_memory() + entry.len < self.budget {
            self.counts.intern(entry.tag, entry.padded, entry.len, Default::default).0
        } else if let Some(id) = self.counts.find(entry.tag, entry.padded, entry.len) {
            id
        } else {
            return false;
        };
        self.recent_ids.resize(1 << SLOT_BITS, 0);
        self.recent_ids[get_slot_index(entry.tag)] = id;
        let count = &mut self.counts[id][side];
        *count += 1;
        *count > 1
    }
}

/// The heavy hitters of all threads, with their counts on each side.
#[derive(Default)]
pub(super) struct HeavyHitters(Interner<PerSide<AtomicU64>>);

impl HeavyHitters {
    /// Adds the counts of one thread, except on the sides whose duplicates `unique` drops.
    pub fn merge(&mut self, HeavyHitterDetector { counts, .. }: HeavyHitterDetector, unique: PerSide<bool>) {
        for id in counts.ids() {
            let extra_counts =
                [0, 1].map(|side| if unique[side] { 0 } else { counts[id][side].saturating_sub(1) });
            if extra_counts != [0, 0] {
                let (hash, bytes) = counts.get(id);
                self.0.intern(hash, bytes, bytes.len(), Default::default);
                self.try_add_counts(hash, bytes, extra_counts);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.ids().is_empty()
    }

    /// If the record `bytes` is a heavy hitter, adds `counts` to it and returns true.
    pub fn try_add_counts(&self, hash: u32, bytes: &[u8], counts: PerSide<u64>) -> bool {
        let Some(id) = self.0.find(hash, bytes, bytes.len()) else { return false };
        for (total, count) in self.0[id].iter().zip(counts) {
            total.fetch_add(count, Relaxed);
        }
        true
    }

    /// Counts the heavy hitters and writes their unmatched copies. Every partition must have been matched.
    pub fn write_surplus(
        &self,
        sources: PerSide<&dyn RecordSource>,
        split_counts: PerSide<usize>,
        hasher: &Hasher,
        writer: &mut RowDiffWriter<'_>,
        resources: &Resources,
    ) -> Result<()> {
        let multiplicities: Vec<PerSide<u64>> =
            self.0.ids().map(|id| self.0[id].each_ref().map(|count| count.load(Relaxed))).collect();
        multiplicities.iter().for_each(|&multiplicity| writer.count_records(multiplicity));
        for side in Side::BOTH {
            let surplus: Vec<u64> = multiplicities
                .iter()
                .map(|counts| counts[side].saturating_sub(counts[side.other()]))
                .collect();
            let (mut remaining, remaining_total) = (surplus.clone(), AtomicU64::new(surplus.iter().sum()));
            if remaining_total.load(Relaxed) == 0 {
                continue;
            }
            resources.map_ordered(
                split_counts[side],
                || (sources[side].open_reader(), BatchHashes::default()),
                |(reader, hashes), task_index, emit| {
                    if remaining_total.load(Relaxed) == 0 {
                        return Ok(());
                    }
                    let (split_index, mut hits) = (split_counts[side] - 1 - task_index, Vec::new());
                    reader.read(split_index, None, &mut |batch| {
                        hasher.digest_batch(batch, hashes);
                        for (span, record) in batch.spans.iter().zip(hashes.iter()) {
                            let bytes = &batch.bytes[span.start as usize..];
                            let id = self.0.find(record.table_hash, bytes, span.range().len());
                            hits.extend(
                                id.filter(|&id| surplus[id as usize] > 0).map(|id| (span.row_index, id)),
                            );
                        }
                        Ok(())
                    })?;
                    emit((split_index, hits))
                },
                |(split_index, hits)| {
                    let mut written_count = 0;
                    for (row_index, id) in hits.into_iter().rev() {
                        if remaining[id as usize] > 0 {
                            remaining[id as usize] -= 1;
                            written_count += 1;
                            let row_id = RowId::new(split_index, row_index);
                            writer.write_row(
                                side,
                                row_id,
                                RowStatus::Unmatched,
                                multiplicities[id as usize],
                            )?;
                        }
                    }
                    remaining_total.fetch_sub(written_count, Relaxed);
                    Ok(())
                },
            )?;
            if remaining_total.load(Relaxed) > 0 {
                return Err(Error::InputChanged);
            }
        }
        Ok(())
    }
}
