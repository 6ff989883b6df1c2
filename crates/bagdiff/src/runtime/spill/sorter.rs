//! An external sort by `RowId`: entries are partitioned by range, and each partition is sorted separately.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use super::partition::{MAX_PAGE_BYTES, PADDING_BYTES};
use super::{Entry, Page, Partition, PartitionWriter, SpillManager};
use crate::{Resources, Result, RowId, lock};

/// The size limit that keeps a bitmap of row ids in cache.
const MAX_BITMAP_WORDS: u64 = 64 << 10;
const FAN_OUT: u64 = 16;

/// Collects entries from any number of threads, in any order. Their row ids must be distinct.
pub struct Sorter {
    spill_manager: SpillManager,
    /// A partition holds the entries of `1 << shift` splits.
    shift: u32,
    partition_count: usize,
    budget: usize,
    partitions: Mutex<Vec<Partition>>,
}

/// Adds the entries of one thread to a [`Sorter`].
pub struct SorterWriter<'a> {
    sorter: &'a Sorter,
    writer: Option<PartitionWriter>,
}

/// Entries in `RowId` order.
#[derive(Default)]
pub struct Sorted {
    /// Each page, after the split indices of its first and last entries.
    pages: Vec<(usize, usize, Page)>,
}

impl Sorter {
    /// Creates a sorter for rows of `split_count` splits. Each thread may use `budget` bytes.
    pub fn new(spill_manager: &SpillManager, split_count: usize, budget: usize) -> Self {
        let split_count = split_count.max(1);
        let shift = split_count
            .div_ceil(PartitionWriter::get_max_partitions(budget).min(256))
            .next_power_of_two()
            .ilog2();
        Self {
            spill_manager: spill_manager.clone(),
            shift,
            partition_count: split_count.div_ceil(1 << shift),
            budget,
            partitions: Mutex::default(),
        }
    }

    /// Returns the number of splits that it accepts.
    pub(crate) fn get_split_capacity(&self) -> usize {
        self.partition_count << self.shift
    }

    /// Opens a writer, which must be [closed](SorterWriter::close).
    pub fn open_writer(&self) -> SorterWriter<'_> {
        SorterWriter { sorter: self, writer: None }
    }

    /// Sorts the entries of the closed writers.
    pub fn finish(self, resources: &Resources) -> Result<Sorted> {
        let partitions = std::mem::take(&mut *lock(&self.partitions));
        let mut sorted = Sorted::default();
        let size: usize = partitions.iter().map(|partition| partition.byte_count).sum();
        let partitions: Vec<_> =
            partitions.into_iter().filter(|partition| partition.byte_count > 0).map(Mutex::new).collect();
        let sort_partition = |(): &mut (), partition_index: usize| {
            let mut sorted_range = Sorted::default();
            self.sort_partition(std::mem::take(&mut *lock(&partitions[partition_index])), &mut sorted_range)?;
            Ok(sorted_range)
        };
        resources.with_max_threads(1 + size / (256 << 10)).map_ordered(
            partitions.len(),
            || (),
            |state, partition_index, emit| emit(sort_partition(state, partition_index)?),
            |sorted_range| {
                sorted.pages.extend(sorted_range.pages);
                Ok(())
            },
        )?;
        Ok(sorted)
    }

    fn sort_partition(&self, partition: Partition, sorted: &mut Sorted) -> Result<()> {
        // An in-memory sort holds the entries and an index of the same size.
        if partition.byte_count > self.budget / 2 {
            let (mut low, mut high) = (u64::MAX, 0);
            visit_entries(partition.iter_pages(), |entry| {
                (low, high) = (low.min(entry.row_id.0), high.max(entry.row_id.0));
                Ok(())
            })?;
            if low < high {
                let width = (high - low) / FAN_OUT + 1;
                let mut writer = PartitionWriter::new(&self.spill_manager, FAN_OUT as usize, self.budget);
                visit_entries(partition.iter_pages(), |entry| {
                    writer.push(((entry.row_id.0 - low) / width) as usize, entry)
                })?;
                drop(partition);
                return writer
                    .finish()?
                    .into_iter()
                    .try_for_each(|partition| self.sort_partition(partition, sorted));
            }
        }
        let (mut buffers, mut index) = (vec![Vec::new(); partition.iter_pages().count()], Vec::new());
        for (page, buffer) in partition.iter_pages().zip(&mut buffers) {
            let mut rest = page.read(buffer)?;
            while let Some(entry) = Entry::decode(rest) {
                index.push((entry.row_id, rest));
                rest = &rest[entry.encoded_len()..];
            }
        }
        sort_by_row_id(&mut index);
        // Full pages have the size of a partition's, so that the allocator reuses the memory of those.
        let (mut page, mut splits, mut remaining_bytes) = (Vec::new(), (0, 0), partition.byte_count);
        for entry in index.iter().filter_map(|&(_, bytes)| Entry::decode(bytes)) {
            let required_bytes = entry.encoded_len() + PADDING_BYTES;
            if page.capacity() - page.len() < required_bytes || page.is_empty() {
                if !page.is_empty() {
                    sorted.pages.push((splits.0, splits.1, self.spill_manager.store_page(&mut page)?));
                }
                page.reserve_exact((remaining_bytes + PADDING_BYTES).min(MAX_PAGE_BYTES).max(required_bytes));
                splits.0 = entry.row_id.split_index();
            }
            entry.encode(&mut page);
            (splits.1, remaining_bytes) = (entry.row_id.split_index(), remaining_bytes - entry.encoded_len());
        }
        if !page.is_empty() {
            sorted.pages.push((splits.0, splits.1, self.spill_manager.store_page(&mut page)?));
        }
        Ok(())
    }
}

/// Sorts `index` by row id. Dense row ids are ranked by population counts of a bitmap.
fn sort_by_row_id(index: &mut [(RowId, &[u8])]) {
    let iter_row_ids = || index.iter().map(|entry| entry.0.0);
    let (low, high) =
        iter_row_ids().fold((u64::MAX, 0), |(low, high), row_id| (low.min(row_id), high.max(row_id)));
    let word_count = high.saturating_sub(low) / 64 + 1;
    if word_count > 4 * index.len() as u64 || word_count > MAX_BITMAP_WORDS {
        return index.sort_unstable_by_key(|entry| entry.0);
    }
    let locate_bit = |row_id: u64| (((row_id - low) / 64) as usize, 1u64 << ((row_id - low) % 64));
    let mut bitmap = vec![0u64; word_count as usize];
    iter_row_ids().map(locate_bit).for_each(|(word, bit)| bitmap[word] |= bit);
    fearless_simd::dispatch!(fearless_simd::Level::new(), _ => {
        let mut count = 0;
        let ranks: Vec<u32> = bitmap.iter().map(|word| (count, count += word.count_ones()).0).collect();
        let unsorted = index.to_vec();
        for entry in unsorted {
            let (word, bit) = locate_bit(entry.0.0);
            index[(ranks[word] + (bitmap[word] & (bit - 1)).count_ones()) as usize] = entry;
        }
    });
}

impl SorterWriter<'_> {
    /// Adds an entry.
    #[inline]
    pub fn push(&mut self, entry: Entry<'_>) -> Result<()> {
        let Sorter { spill_manager, shift, partition_count, budget, .. } = self.sorter;
        let writer =
            self.writer.get_or_insert_with(|| PartitionWriter::new(spill_manager, *partition_count, *budget));
        writer.push(entry.row_id.split_index() >> shift, entry)
    }

    /// Transfers the entries to the sorter.
    pub fn close(self) -> Result<()> {
        if let Some(writer) = self.writer {
            let partitions = writer.finish()?;
            Partition::append_all(&mut lock(&self.sorter.partitions), partitions);
        }
        Ok(())
    }
}

/// A read position in a [`Sorted`].
pub struct SortedCursor<'a> {
    pages: &'a [(usize, usize, Page)],
    /// The splits whose entries it returns.
    splits: RangeInclusive<usize>,
    page: Option<&'a Page>,
    buffer: Vec<u8>,
    offset: usize,
}

impl Sorted {
    /// Opens a cursor over the entries of one split.
    pub fn open_cursor(&self, split_index: usize) -> SortedCursor<'_> {
        self.open_range_cursor(split_index..=split_index)
    }

    pub(crate) fn open_range_cursor(&self, splits: RangeInclusive<usize>) -> SortedCursor<'_> {
        let start = self.pages.partition_point(|(_, last_split, _)| last_split < splits.start());
        let end = self.pages.partition_point(|(first_split, ..)| first_split <= splits.end());
        SortedCursor { pages: &self.pages[start..end], splits, page: None, buffer: Vec::new(), offset: 0 }
    }
}

impl SortedCursor<'_> {
    /// Returns the next entry, or `None` at the end.
    #[inline]
    pub fn next_entry(&mut self) -> Result<Option<Entry<'_>>> {
        loop {
            let (page, start) = (self.page, self.offset);
            let next = page.and_then(|page| Entry::decode(&page.get_loaded_bytes(&self.buffer)[start..]));
            if let Some((size, split_index)) =
                next.map(|entry| (entry.encoded_len(), entry.row_id.split_index()))
            {
                self.offset += size;
                if self.splits.contains(&split_index) {
                    return Ok(
                        page.and_then(|page| Entry::decode(&page.get_loaded_bytes(&self.buffer)[start..]))
                    );
                }
            } else {
                let Some(((.., page), rest)) = self.pages.split_first() else { return Ok(None) };
                page.read(&mut self.buffer)?;
                (self.pages, self.page, self.offset) = (rest, Some(page), 0);
            }
        }
    }
}

#[inline]
fn visit_entries<'a>(
    pages: impl IntoIterator<Item = &'a Page>,
    mut on_entry: impl FnMut(Entry<'_>) -> Result<()>,
) -> Result<()> {
    let mut buffer = Vec::new();
    for page in pages {
        let mut rest = page.read(&mut buffer)?;
        while let Some(entry) = Entry::decode(rest) {
            rest = &rest[entry.encoded_len()..];
            on_entry(entry)?;
        }
    }
    Ok(())
}
