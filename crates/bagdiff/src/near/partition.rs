//! Radix partitioning of hashed items by their top bits, so that each partition fits in the cache.

use super::counting_sort;

/// The layout of a 64-bit item: a hash in the upper bits, and an id in the lower.
#[derive(Clone, Copy, Debug)]
pub(super) struct ItemLayout {
    /// The bits that hold the id.
    pub id_mask: u64,
    /// The number of top bits that select the partition.
    pub partition_bits: u32,
}

impl ItemLayout {
    const ITEMS_PER_PARTITION: usize = if cfg!(test) { 64 } else { 1 << 15 };
    const MAX_PARTITION_BITS: u32 = 11;

    /// Creates a layout for about `item_count` items, whose ids are below `id_count`.
    pub fn new(item_count: usize, id_count: usize) -> Self {
        let partition_bits = (item_count / Self::ITEMS_PER_PARTITION)
            .next_power_of_two()
            .ilog2()
            .min(Self::MAX_PARTITION_BITS);
        Self { id_mask: (id_count as u64).next_power_of_two() - 1, partition_bits }
    }

    pub fn partition_count(self) -> usize {
        1 << self.partition_bits
    }

    #[inline]
    pub fn pack_item(self, hash: u64, id: usize) -> u64 {
        (hash & !self.id_mask) | id as u64
    }

    #[inline]
    pub fn get_id(self, item: u64) -> u32 {
        (item & self.id_mask) as u32
    }
}

/// Returns the top `bits` bits of `item`, for `bits` from 0 to 32.
#[inline]
pub(super) fn get_top_bits(item: u64, bits: u32) -> usize {
    (item >> 32 >> (32 - bits)) as usize
}

/// One task's items, stably sorted by partition.
pub(super) struct PartitionedItems {
    items: Vec<u64>,
    ends: Vec<u32>,
}

impl PartitionedItems {
    pub fn new(layout: ItemLayout, items: &[u64]) -> Self {
        let mut ends = vec![0; layout.partition_count()];
        let mut sorted = vec![0; items.len()];
        let get_partition = |item| get_top_bits(item, layout.partition_bits);
        counting_sort(items.iter().copied(), &mut ends, 0, get_partition, |slot, item| sorted[slot] = item);
        Self { items: sorted, ends }
    }

    /// Replaces `items` with one `partition` of every element of `partitioned`.
    pub fn gather_partition(partitioned: &[Self], partition: usize, items: &mut Vec<u64>) {
        items.clear();
        partitioned
            .iter()
            .for_each(|task_items| items.extend_from_slice(task_items.get_partition(partition)));
    }

    pub fn get_partition(&self, partition: usize) -> &[u64] {
        let start = partition.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.items[start as usize..self.ends[partition] as usize]
    }
}
