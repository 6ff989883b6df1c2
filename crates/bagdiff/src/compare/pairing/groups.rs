//! Brings together the records of each group, in bounded memory.

use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::quality::{FixedState, RandomState};

use super::super::scan::{SplitReader, SplitVisitor, scan_sources};
use super::Job;
use crate::spill::{Entry, Partition, PartitionWriter, SpillManager};
use crate::{MemoryShare, PerSide, Resources, Result, RowId, Side, lock};

/// The number of records in a partition that fits in the L2 cache.
const RECORDS_PER_PARTITION: u64 = 2 << 10;
/// A larger partition is divided again.
const MAX_PARTITION_BYTES: usize = 8 << 20;
const FAN_OUT: usize = 32;
/// An entry holds the group hash and both multiplicities before the record. Its tag is the key length.
const HEADER_BYTES: usize = 3 * size_of::<u64>();

/// Returns the group hash of the records that have this `key`.
#[inline]
pub(super) fn hash_key(key: &[u8]) -> u64 {
    FixedState::default().hash_one(key)
}

/// A record and its group. Two are in the same group if both `group_hash` and the key are equal.
#[derive(Clone, Copy)]
pub(super) struct GroupedRecord<'a> {
    pub row_id: RowId,
    pub group_hash: u64,
    pub multiplicity: PerSide<u64>,
    pub key_len: u32,
    pub bytes: &'a [u8],
}

impl<'a> GroupedRecord<'a> {
    fn decode(row_id: RowId, key_len: u32, entry: &'a [u8]) -> Self {
        let (header, bytes) = entry.split_at(HEADER_BYTES);
        let [group_hash, left, right] =
            std::array::from_fn(|index| u64::from_le_bytes(header.as_chunks().0[index]));
        Self { row_id, group_hash, multiplicity: [left, right], key_len, bytes }
    }

    fn from_entry(entry: Entry<'a>) -> Self {
        Self::decode(entry.row_id, entry.tag, entry.bytes())
    }

    #[inline]
    fn get_group(&self) -> (u64, &'a [u8]) {
        (self.group_hash, &self.bytes[..self.key_len as usize])
    }
}

/// Adds the records of one thread and one side to partitions, in `RowId` order.
pub(super) struct GroupWriter {
    writer: PartitionWriter,
    partition_count: usize,
    entry: Vec<u8>,
}

impl GroupWriter {
    #[inline]
    pub fn push(&mut self, record: GroupedRecord<'_>) -> Result<()> {
        let [left, right] = record.multiplicity;
        self.entry.clear();
        self.entry.extend_from_slice([record.group_hash, left, right].map(u64::to_le_bytes).as_flattened());
        self.entry.extend_from_slice(record.bytes);
        let partition_index = record.group_hash as usize & (self.partition_count - 1);
        self.writer.push(partition_index, Entry::new(record.row_id, record.key_len, &self.entry))
    }
}

struct GroupVisitor<'a, S, F> {
    state: S,
    read_split: &'a F,
    create_writer: &'a (dyn Fn() -> GroupWriter + Sync),
    writer: GroupWriter,
    partitions: PerSide<Vec<Partition>>,
}

impl<S: Send, F> SplitVisitor for GroupVisitor<'_, S, F>
where
    F: Fn(&mut S, SplitReader<'_>, &mut GroupWriter) -> Result<bool> + Sync,
{
    fn visit_split(&mut self, split: SplitReader<'_>) -> Result<bool> {
        (self.read_split)(&mut self.state, split, &mut self.writer)
    }

    fn finish_side(&mut self, side: Side) -> Result<()> {
        self.partitions[side] =
            std::mem::replace(&mut self.writer, (self.create_writer)()).writer.finish()?;
        Ok(())
    }
}

/// Records in partitions, none of which divides a group.
pub(super) struct GroupedRecords {
    partitions: Vec<Mutex<PerSide<Partition>>>,
    spill_manager: SpillManager,
    pub split_counts: PerSide<usize>,
}

impl GroupedRecords {
    /// Calls `read_split` to write the records of each split, about `record_count` in all. It returns whether
    /// the split exists. Also returns the state of each thread.
    pub fn collect<S: Send>(
        Job { sources, resources, .. }: Job<'_>,
        record_count: u64,
        create_state: impl Fn() -> S + Sync,
        read_split: impl Fn(&mut S, SplitReader<'_>, &mut GroupWriter) -> Result<bool> + Sync,
    ) -> Result<(Self, Vec<S>)> {
        let spill_manager = SpillManager::new(resources, resources.get_budget(MemoryShare::Partitions));
        let budget = resources.get_budget(MemoryShare::PartitionWriters) / resources.threads;
        let partition_count = ((record_count / RECORDS_PER_PARTITION) as usize)
            .next_power_of_two()
            .min(PartitionWriter::get_max_partitions(budget));
        let create_writer = || GroupWriter {
            writer: PartitionWriter::new(&spill_manager, partition_count, budget),
            partition_count,
            entry: Vec::new(),
        };
        let (visitors, split_counts) = scan_sources(sources, resources, || GroupVisitor {
            state: create_state(),
            read_split: &read_split,
            create_writer: &create_writer,
            writer: create_writer(),
            partitions: Default::default(),
        })?;
        let (mut sides, mut states) = (PerSide::<Vec<Partition>>::default(), Vec::new());
        for visitor in visitors {
            sides.iter_mut().zip(visitor.partitions).for_each(|(all, own)| Partition::append_all(all, own));
            states.push(visitor.state);
        }
        let [left, right] = sides;
        let partitions = left.into_iter().zip(right).map(|pair| Mutex::new(pair.into())).collect();
        Ok((Self { partitions, spill_manager, split_counts }, states))
    }

    /// Passes each group to `on_group`, on several threads. Returns the state of each.
    pub fn visit_groups<S: Send>(
        self,
        resources: &Resources,
        create_state: impl Fn() -> S + Sync,
        on_group: impl Fn(&mut S, Group<'_>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let budget = (resources.get_budget(MemoryShare::MatcherTables) / resources.threads / 4)
            .min(MAX_PARTITION_BYTES);
        resources.progress.begin_stage("pairing similar rows", self.partitions.len() as u64);
        let states = resources.run_tasks(
            self.partitions.len(),
            || (create_state(), PerSide::<Vec<u8>>::default()),
            |(state, buffers), index| {
                let mut pending = vec![std::mem::take(&mut *lock(&self.partitions[index]))];
                while let Some(pair) = pending.pop() {
                    resources.progress.check_cancelled()?;
                    if pair[0].byte_count + pair[1].byte_count <= budget {
                        visit_loaded_groups(load_records(&pair, buffers)?, |group| on_group(state, group))?;
                    } else if let Some(counts) = count_single_group(&pair)? {
                        on_group(state, Group::Stored(&pair, counts))?;
                    } else {
                        pending.extend(repartition(pair, &self.spill_manager, budget)?);
                    }
                }
                Ok(())
            },
        )?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }
}

/// The records of one group, in input order. Which variant it is depends on the memory limit.
#[derive(Clone, Copy)]
pub(super) enum Group<'a> {
    Loaded(PerSide<&'a [GroupedRecord<'a>]>),
    /// A group that exceeds the budget of a thread, and its number of records on each side.
    Stored(&'a PerSide<Partition>, PerSide<usize>),
}

impl Group<'_> {
    pub fn count_records(self) -> PerSide<usize> {
        match self {
            Self::Loaded(records) => records.map(<[_]>::len),
            Self::Stored(_, counts) => counts,
        }
    }

    pub fn visit_side(
        self,
        side: Side,
        mut on_record: impl FnMut(GroupedRecord<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Loaded(records) => records[side].iter().copied().try_for_each(on_record),
            Self::Stored(pair, _) => pair[side]
                .visit_in_row_order(|entry| on_record(GroupedRecord::from_entry(entry)).map(|()| true))
                .map(drop),
        }
    }

    /// Passes `on_records` all records at once, whatever their size.
    #[inline]
    pub fn load<T>(self, on_records: impl FnOnce(PerSide<&[GroupedRecord<'_>]>) -> Result<T>) -> Result<T> {
        match self {
            Self::Loaded(records) => on_records(records),
            Self::Stored(pair, _) => {
                on_records(load_records(pair, &mut Default::default())?.each_ref().map(Vec::as_slice))
            }
        }
    }
}

fn load_records<'a>(
    pair: &PerSide<Partition>,
    buffers: &'a mut PerSide<Vec<u8>>,
) -> Result<PerSide<Vec<GroupedRecord<'a>>>> {
    let mut records = PerSide::<Vec<_>>::default();
    for ((partition, buffer), records) in pair.iter().zip(buffers).zip(&mut records) {
        let mut locations = Vec::new();
        buffer.clear();
        buffer.reserve(partition.byte_count);
        partition.visit_in_row_order(|entry| {
            locations.push((entry.row_id, entry.tag, buffer.len()..buffer.len() + entry.len));
            buffer.extend_from_slice(entry.bytes());
            Ok(true)
        })?;
        let buffer = &*buffer;
        records.extend(
            locations
                .into_iter()
                .map(|(row_id, tag, range)| GroupedRecord::decode(row_id, tag, &buffer[range])),
        );
    }
    Ok(records)
}

fn visit_loaded_groups(
    mut records: PerSide<Vec<GroupedRecord<'_>>>,
    mut on_group: impl FnMut(Group<'_>) -> Result<()>,
) -> Result<()> {
    records
        .iter_mut()
        .for_each(|records| records.sort_unstable_by_key(|record| (record.get_group(), record.row_id)));
    let mut rest = records.each_ref().map(Vec::as_slice);
    while let Some(group) =
        rest.iter().filter_map(|records| records.first()).map(GroupedRecord::get_group).min()
    {
        on_group(Group::Loaded(rest.each_mut().map(|records| {
            let (members, others) =
                records.split_at(records.iter().take_while(|record| record.get_group() == group).count());
            *records = others;
            members
        })))?;
    }
    Ok(())
}

/// Returns the number of records on each side, if all are in one group.
fn count_single_group(pair: &PerSide<Partition>) -> Result<Option<PerSide<usize>>> {
    let (mut first_group, mut counts) = (None, [0; 2]);
    for side in Side::BOTH {
        let is_single = pair[side].visit_in_row_order(|entry| {
            let (hash, key) = GroupedRecord::from_entry(entry).get_group();
            let (first_hash, first_key) = first_group.get_or_insert_with(|| (hash, key.to_vec()));
            counts[side] += 1;
            Ok(*first_hash == hash && first_key == key)
        })?;
        if !is_single {
            return Ok(None);
        }
    }
    Ok(Some(counts))
}

fn repartition(
    pair: PerSide<Partition>,
    spill_manager: &SpillManager,
    budget: usize,
) -> Result<impl Iterator<Item = PerSide<Partition>> + use<>> {
    let hasher = RandomState::default();
    let [left, right] = pair.map(|partition| {
        let mut writer = PartitionWriter::new(spill_manager, FAN_OUT, budget);
        partition.visit_in_row_order(|entry| {
            let hash = hasher.hash_one(GroupedRecord::from_entry(entry).get_group());
            writer.push(hash as usize % FAN_OUT, entry).map(|()| true)
        })?;
        writer.finish()
    });
    Ok(left?.into_iter().zip(right?).map(Into::into))
}
