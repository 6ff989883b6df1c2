//! Hash aggregation of one partition: compares its records by their bytes, and classifies each.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use super::heavy_hitters::HeavyHitters;
use super::interner::Interner;
use super::options::CompareOptions;
use super::result::{RowDiffWriter, RowStatus};
use crate::spill::{Partition, PartitionWriter, Sorter, SpillManager};
use crate::{MemoryShare, PerSide, Resources, Result, RowId, Side};

/// A larger hash table misses the cache so often that repartitioning is faster.
const MAX_TABLE_BYTES: usize = 32 << 20;
/// The target size of a partition after repartitioning, if the budget allows that many.
const SUBPARTITION_BYTES: usize = 512 << 10;
/// The size of a short record in a partition, for capacity estimates.
const TYPICAL_ENTRY_BYTES: usize = 24;
const NO_KEY: u32 = u32::MAX;

/// The left and right partitions with the same index.
type PartitionPair = PerSide<Partition>;

/// The state of one distinct record.
#[derive(Default)]
struct RecordState {
    multiplicity: PerSide<u64>,
    /// The number of copies visited on the side that is being classified.
    visited_count: u64,
    key_id: u32,
}

/// The state of one distinct key.
#[derive(Default)]
struct KeyState {
    multiplicity: PerSide<u64>,
    unmatched_counts: PerSide<u64>,
    /// The index in `left_row_ids` of its first changed pair.
    first_pair_index: u64,
    /// The number of unmatched records visited on the side that is being classified.
    visited_count: u64,
}

impl KeyState {
    fn count_pairs(&self) -> u64 {
        self.unmatched_counts[0].min(self.unmatched_counts[1])
    }
}

/// Returns the key and the record of a keyed entry, which is `key_len` followed by the record.
#[inline]
fn decode_keyed_entry(bytes: &[u8]) -> (&[u8], &[u8]) {
    let (key_len, record) = bytes.split_first_chunk().unwrap_or((&[0; 4], &[]));
    (&record[..u32::from_le_bytes(*key_len) as usize], record)
}

/// The hash tables of one thread, reused for every partition.
pub(super) struct PartitionMatcher<'a> {
    options: CompareOptions,
    heavy_hitters: &'a HeavyHitters,
    spill_manager: &'a SpillManager,
    resources: &'a Resources,
    budget: usize,
    key_hasher: RandomState,
    records: Interner<RecordState>,
    keys: Interner<KeyState>,
    /// The record id of each row in order, if they fit in the budget. It avoids a second table lookup.
    record_ids: PerSide<Vec<(RowId, u32)>>,
    /// The left row of each changed pair.
    left_row_ids: Vec<RowId>,
}

impl<'a> PartitionMatcher<'a> {
    pub fn new(
        options: CompareOptions,
        heavy_hitters: &'a HeavyHitters,
        spill_manager: &'a SpillManager,
        resources: &'a Resources,
    ) -> Self {
        let budget = (resources.get_budget(MemoryShare::MatcherTables) / resources.threads)
            .min(Interner::<KeyState>::MAX_MEMORY / 8);
        let (key_hasher, records, keys, record_ids, left_row_ids) = Default::default();
        Self {
            options,
            heavy_hitters,
            spill_manager,
            resources,
            budget,
            key_hasher,
            records,
            keys,
            record_ids,
            left_row_ids,
        }
    }

    /// Matches one pair. A pair that is much larger than `mean_bytes` has a skewed key, so it is not subdivided first.
    pub fn match_partitions(
        &mut self,
        pair: PartitionPair,
        mean_bytes: usize,
        writer: &mut RowDiffWriter<'_>,
    ) -> Result<()> {
        let byte_count = pair[0].byte_count + pair[1].byte_count;
        if !(4 * SUBPARTITION_BYTES..(2 * mean_bytes).min(self.budget / 2)).contains(&byte_count) {
            return self.match_recursively(pair, writer);
        }
        // Repartitioning in memory costs less than the cache misses that it avoids.
        let (pairs, _) = self.repartition(pair, None, &SpillManager::new(self.resources, self.budget))?;
        pairs.into_iter().try_for_each(|pair| self.match_recursively(pair, writer))
    }

    /// Matches `pair` with one hash table or, if that exceeds the budget, after repartitioning.
    fn match_recursively(&mut self, pair: PartitionPair, writer: &mut RowDiffWriter<'_>) -> Result<()> {
        self.resources.progress.check_cancelled()?;
        if self.try_count_records(&pair)? && self.try_allocate_changed_pairs() {
            return self.classify_records(&pair, writer);
        }
        // No hash of the key separates the rows of one key, so the most frequent key is matched separately.
        let skewed_key = self.keys.ids().max_by_key(|&id| self.keys[id].multiplicity.iter().sum::<u64>());
        let skewed_key = skewed_key.map(|id| self.keys.get(id).1.to_vec());
        let (pairs, skewed_pairs) = self.repartition(pair, skewed_key.as_deref(), self.spill_manager)?;
        pairs.into_iter().try_for_each(|pair| self.match_recursively(pair, writer))?;
        if skewed_key.is_some() { self.match_single_key(skewed_pairs, writer) } else { Ok(()) }
    }

    /// Repartitions `pair` by key hash. Rows whose key is `skewed_key` go to separate partitions, returned second.
    fn repartition(
        &self,
        pair: PartitionPair,
        skewed_key: Option<&[u8]>,
        spill_manager: &SpillManager,
    ) -> Result<(Vec<PartitionPair>, Vec<PartitionPair>)> {
        let (hasher, byte_count) = (RandomState::default(), pair[0].byte_count + pair[1].byte_count);
        let max_partitions = PartitionWriter::get_max_partitions(self.budget / 4);
        let partition_count = (byte_count / SUBPARTITION_BYTES).next_power_of_two().clamp(16, max_partitions);
        // `unique` needs the first row of the skewed key, so all its rows stay in one partition.
        let skewed_count = if self.options.unique.contains(&true) { 1 } else { partition_count };
        let select_partition = |bytes: &[u8], count: usize| hasher.hash_one(bytes) as usize & (count - 1);
        let [left, right] = pair.map(|partition| {
            let mut writer =
                PartitionWriter::new(spill_manager, partition_count + skewed_count, self.budget / 2);
            partition.visit_in_row_order(|entry| {
                let key = if self.options.keyed { decode_keyed_entry(entry.bytes()).0 } else { &[] };
                let index = match key {
                    [] => select_partition(entry.bytes(), partition_count),
                    key if Some(key) == skewed_key => {
                        partition_count + select_partition(entry.bytes(), skewed_count)
                    }
                    key => select_partition(key, partition_count),
                };
                writer.push(index, entry).map(|()| true)
            })?;
            writer.finish()
        });
        let mut pairs = left?.into_iter().zip(right?).map(PartitionPair::from);
        Ok((pairs.by_ref().take(partition_count).collect(), pairs.collect()))
    }

    /// Counts the copies of each record and key. Returns false if the tables exceed the budget.
    fn try_count_records(&mut self, pair: &PartitionPair) -> Result<bool> {
        let Self { options, records, keys, key_hasher, budget, .. } = self;
        let expected_bytes =
            pair[0].byte_count.max(pair[1].byte_count).min(*budget / 8).min(SUBPARTITION_BYTES / 2);
        records.clear();
        records.reserve(expected_bytes / TYPICAL_ENTRY_BYTES, expected_bytes);
        keys.clear();
        for (side, (partition, record_ids)) in pair.iter().zip(&mut self.record_ids).enumerate() {
            record_ids.clear();
            record_ids.reserve(expected_bytes / TYPICAL_ENTRY_BYTES);
            let store_record_ids = partition.byte_count < *budget / 4;
            let is_within_budget = partition.visit_in_row_order(|entry| {
                let mut key_id = NO_KEY;
                let (mut is_duplicate, mut is_keyless) = (false, false);
                if options.keyed {
                    let (key, record) = decode_keyed_entry(entry.bytes());
                    is_keyless = options.key_only && key.is_empty();
                    if !key.is_empty() {
                        key_id = keys
                            .intern(key_hasher.hash_one(key) as u32, record, key.len(), KeyState::default)
                            .0;
                        is_duplicate = options.unique[side] && keys[key_id].multiplicity[side] > 0;
                        keys[key_id].multiplicity[side] += u64::from(!is_duplicate);
                    }
                }
                let create_state = || RecordState { key_id, ..RecordState::default() };
                let (id, is_new) = records.intern(entry.tag, entry.padded, entry.len, create_state);
                let count = &mut records[id].multiplicity[side];
                is_duplicate |= options.unique[side] && *count > 0 && !is_keyless;
                *count += u64::from(!is_duplicate);
                if store_record_ids {
                    record_ids.push((entry.row_id, id));
                }
                Ok(!is_new
                    || id == 0
                    || records.estimate_memory() + keys.estimate_memory() < MAX_TABLE_BYTES.min(*budget))
            })?;
            if !is_within_budget {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Assigns each key its range of `left_row_ids`. Returns false if they exceed the budget.
    fn try_allocate_changed_pairs(&mut self) -> bool {
        if self.keys.ids().is_empty() {
            return true;
        }
        for id in self.records.ids() {
            let RecordState { multiplicity: [left, right], key_id, .. } = self.records[id];
            if key_id != NO_KEY {
                self.keys[key_id].unmatched_counts[usize::from(right > left)] += left.abs_diff(right);
            }
        }
        let mut pair_count = 0;
        for id in self.keys.ids() {
            self.keys[id].first_pair_index = pair_count;
            pair_count += self.keys[id].count_pairs();
        }
        let is_within_budget = pair_count < (self.budget / 4 / size_of::<RowId>()) as u64;
        self.left_row_ids.resize(if is_within_budget { pair_count as usize } else { 0 }, RowId(0));
        is_within_budget
    }

    fn classify_records(&mut self, pair: &PartitionPair, writer: &mut RowDiffWriter<'_>) -> Result<()> {
        let Self { options, records, keys, left_row_ids, heavy_hitters, .. } = self;
        let mut has_unmatched = [false; 2];
        for id in records.ids() {
            let (multiplicity, (hash, bytes)) = (records[id].multiplicity, records.get(id));
            if !heavy_hitters.is_empty() && heavy_hitters.try_add_counts(hash, bytes, multiplicity) {
                // Every copy passes as matched here; `HeavyHitters::write_surplus` classifies them.
                records[id].multiplicity = [u64::MAX; 2];
                continue;
            }
            writer.count_records(multiplicity);
            has_unmatched[0] |= multiplicity[0] > multiplicity[1];
            has_unmatched[1] |= multiplicity[1] > multiplicity[0];
        }
        for side in Side::BOTH {
            let (other_side, mark_duplicates) = (side.other(), options.mark_duplicates && side == Side::Left);
            if !has_unmatched[side] && !mark_duplicates {
                continue;
            }
            records.ids().for_each(|id| records[id].visited_count = 0);
            keys.ids().for_each(|id| keys[id].visited_count = 0);
            let mut classify_row = |records: &mut Interner<RecordState>, row_id, id: u32| {
                let record = &mut records[id];
                record.visited_count += 1;
                // The counted copies come first. Any later ones were dropped as duplicates.
                if record.visited_count > record.multiplicity[side] {
                    return if mark_duplicates {
                        writer.write_row(side, row_id, RowStatus::Duplicate, [1, 0])
                    } else {
                        Ok(())
                    };
                }
                if record.visited_count <= record.multiplicity[other_side] {
                    return Ok(());
                }
                if record.key_id == NO_KEY {
                    let multiplicity = if options.keyed { [0, 0] } else { record.multiplicity };
                    return writer.write_row(side, row_id, RowStatus::Unmatched, multiplicity);
                }
                let key = &mut keys[record.key_id];
                key.visited_count += 1;
                if key.visited_count > key.count_pairs() {
                    return writer.write_row(side, row_id, RowStatus::Unmatched, key.multiplicity);
                }
                let left_row_id = &mut left_row_ids[(key.first_pair_index + key.visited_count - 1) as usize];
                if side == Side::Left {
                    *left_row_id = row_id;
                }
                writer.write_row(side, row_id, RowStatus::Changed(*left_row_id), key.multiplicity)
            };
            if self.record_ids[side].is_empty() {
                pair[side].visit_in_row_order(|entry| {
                    match records.find(entry.tag, entry.padded, entry.len) {
                        Some(id) => classify_row(records, entry.row_id, id).map(|()| true),
                        None => Ok(true),
                    }
                })?;
            } else {
                self.record_ids[side]
                    .iter()
                    .try_for_each(|&(row_id, id)| classify_row(records, row_id, id))?;
            }
        }
        Ok(())
    }

    /// Matches any number of rows with one key: compares them without the key, and pairs the unmatched ones in order.
    fn match_single_key(
        &mut self,
        mut pairs: Vec<PartitionPair>,
        writer: &mut RowDiffWriter<'_>,
    ) -> Result<()> {
        let options = self.options;
        for side in Side::BOTH.into_iter().filter(|&side| options.unique[side]) {
            let (mut first_row, mut is_first) = (PartitionWriter::new(self.spill_manager, 1, 0), true);
            pairs[0][side].visit_in_row_order(|entry| {
                if std::mem::take(&mut is_first) {
                    first_row.push(0, entry)?;
                } else if options.mark_duplicates && side == Side::Left {
                    writer.write_row(side, entry.row_id, RowStatus::Duplicate, [1, 0])?;
                }
                Ok(true)
            })?;
            pairs[0][side] = first_row.finish()?.remove(0);
        }
        let sorters = writer
            .get_split_capacities()
            .map(|count| Sorter::new(self.spill_manager, count, self.budget / 4));
        let mut unkeyed_writer = RowDiffWriter::new(&sorters);
        self.options = CompareOptions::default();
        let result = pairs.into_iter().try_for_each(|pair| self.match_recursively(pair, &mut unkeyed_writer));
        self.options = options;
        result?;
        let multiplicity = unkeyed_writer.close()?.record_counts;
        let single_thread = self.resources.with_max_threads(1);
        let [left, right] = sorters.map(|sorter| sorter.finish(&single_thread));
        let unmatched = [left?, right?];
        let [mut left, mut right] =
            unmatched.each_ref().map(|sorted| sorted.open_range_cursor(0..=usize::MAX));
        writer.count_records(multiplicity);
        loop {
            match (
                left.next_entry()?.map(|entry| entry.row_id),
                right.next_entry()?.map(|entry| entry.row_id),
            ) {
                (Some(left), Some(right)) => {
                    writer.write_row(Side::Left, left, RowStatus::Changed(left), multiplicity)?;
                    writer.write_row(Side::Right, right, RowStatus::Changed(left), multiplicity)?;
                }
                (Some(left), None) => {
                    writer.write_row(Side::Left, left, RowStatus::Unmatched, multiplicity)?
                }
                (None, Some(right)) => {
                    writer.write_row(Side::Right, right, RowStatus::Unmatched, multiplicity)?
                }
                (None, None) => return Ok(()),
            }
        }
    }
}
