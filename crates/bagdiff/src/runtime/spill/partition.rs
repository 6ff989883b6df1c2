//! Spillable partitions of entries. Each is a set of page chains.

use std::ops::Range;

use super::{Page, SpillManager};
use crate::source::append_range;
use crate::{Result, RowId};

const HEADER_BYTES: usize = 16;
/// The spare capacity that [`append_range`] needs after the end of a page.
pub(super) const PADDING_BYTES: usize = 32;
/// The size of a full page. Only a page with one entry is larger.
pub(super) const MAX_PAGE_BYTES: usize = 32 << 10;

/// The bytes that are stored for one row, with a tag that the caller defines.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// The row.
    pub row_id: RowId,
    /// The tag.
    pub tag: u32,
    /// The `len` bytes of the entry, followed by the rest of their buffer.
    pub(crate) padded: &'a [u8],
    pub(crate) len: usize,
}

impl<'a> Entry<'a> {
    /// Creates an entry of `bytes`.
    #[inline]
    pub fn new(row_id: RowId, tag: u32, bytes: &'a [u8]) -> Self {
        Self::from_range(row_id, tag, bytes, 0..bytes.len())
    }

    #[inline]
    pub(crate) fn from_range(row_id: RowId, tag: u32, bytes: &'a [u8], range: Range<usize>) -> Self {
        Self { row_id, tag, padded: &bytes[range.start..], len: range.len() }
    }

    /// Returns the bytes of the entry.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        &self.padded[..self.len]
    }

    /// Decodes the entry at the start of `page`. Returns `None` if `page` is empty.
    #[inline]
    pub(super) fn decode(page: &'a [u8]) -> Option<Self> {
        let (header, padded) = page.split_first_chunk::<HEADER_BYTES>()?;
        let header = u128::from_le_bytes(*header);
        let (row_id, tag, len) = (RowId(header as u64), (header >> 64) as u32, (header >> 96) as usize);
        Some(Self { row_id, tag, padded, len })
    }

    #[inline]
    pub(super) fn encoded_len(&self) -> usize {
        HEADER_BYTES + self.len
    }

    #[inline(always)]
    pub(super) fn encode(&self, page: &mut Vec<u8>) {
        let header = u128::from(self.row_id.0) | u128::from(self.tag) << 64 | (self.len as u128) << 96;
        page.extend_from_slice(&header.to_le_bytes());
        append_range(page, self.padded, 0..self.len);
    }
}

/// Chains of pages, each written by one thread.
#[derive(Default)]
pub(crate) struct Partition {
    chains: Vec<Vec<Page>>,
    /// The encoded size of all entries.
    pub byte_count: usize,
}

/// A read position in one chain of a [`Partition`].
struct ChainCursor<'a> {
    pages: &'a [Page],
    buffer: Vec<u8>,
    offset: usize,
    next_row_id: RowId,
}

impl ChainCursor<'_> {
    /// Moves to the start of `pages[0]`. Returns false if no page remains.
    fn load_page(&mut self) -> Result<bool> {
        let Some(page) = self.pages.first() else { return Ok(false) };
        self.offset = 0;
        self.next_row_id =
            Entry::decode(page.read(&mut self.buffer)?).map_or(self.next_row_id, |entry| entry.row_id);
        Ok(true)
    }
}

impl Partition {
    /// Appends each of `others` to the partition with the same index.
    pub fn append_all(partitions: &mut Vec<Self>, others: Vec<Self>) {
        if partitions.is_empty() {
            *partitions = others;
            return;
        }
        for (partition, other) in partitions.iter_mut().zip(others) {
            partition.chains.extend(other.chains);
            partition.byte_count += other.byte_count;
        }
    }

    pub(super) fn iter_pages(&self) -> impl Iterator<Item = &Page> {
        self.chains.iter().flatten()
    }

    /// Merges the chains, each of which must be in `RowId` order, and passes the entries to `on_entry`.
    /// Stops and returns false when `on_entry` returns false.
    #[inline]
    pub fn visit_in_row_order(&self, mut on_entry: impl FnMut(Entry<'_>) -> Result<bool>) -> Result<bool> {
        let mut cursors = Vec::with_capacity(self.chains.len());
        for pages in &self.chains {
            let mut cursor = ChainCursor { pages, buffer: Vec::new(), offset: 0, next_row_id: RowId(0) };
            if cursor.load_page()? {
                cursors.push(cursor);
            }
        }
        // A thread reads a whole split at a time, so one chain supplies a long run of consecutive entries.
        while let Some(lowest) = (0..cursors.len()).min_by_key(|&index| cursors[index].next_row_id) {
            let other_cursors = cursors.iter().enumerate().filter(|(index, _)| *index != lowest);
            let run_end =
                other_cursors.map(|(_, cursor)| cursor.next_row_id).min().unwrap_or(RowId(u64::MAX));
            let cursor = &mut cursors[lowest];
            let page = cursor.pages[0].get_loaded_bytes(&cursor.buffer);
            while let Some(entry) = Entry::decode(&page[cursor.offset..]) {
                if entry.row_id > run_end {
                    cursor.next_row_id = entry.row_id;
                    break;
                }
                cursor.offset += entry.encoded_len();
                if !on_entry(entry)? {
                    return Ok(false);
                }
            }
            if cursor.offset == page.len() {
                cursor.pages = &cursor.pages[1..];
                if !cursor.load_page()? {
                    cursors.swap_remove(lowest);
                }
            }
        }
        Ok(true)
    }
}

/// Writes the entries of one thread, with one open page for each partition.
pub(crate) struct PartitionWriter {
    spill_manager: SpillManager,
    page_size: usize,
    open_pages: Vec<Vec<u8>>,
    /// The closed pages of each partition, and their total size.
    closed_pages: Vec<(Vec<Page>, usize)>,
}

impl PartitionWriter {
    const PAGE_SIZES: Range<usize> = 2 << 10..MAX_PAGE_BYTES;

    /// Returns the largest partition count for which `budget` bytes give efficient page sizes.
    pub fn get_max_partitions(budget: usize) -> usize {
        1 << (budget / (8 << 10)).clamp(16, 1024).ilog2()
    }

    /// Creates a writer whose open pages take at most about `budget` bytes.
    pub fn new(spill_manager: &SpillManager, partition_count: usize, budget: usize) -> Self {
        let page_size =
            1 << (budget / partition_count).clamp(Self::PAGE_SIZES.start, Self::PAGE_SIZES.end).ilog2();
        let closed_pages = std::iter::repeat_with(Default::default).take(partition_count).collect();
        Self {
            spill_manager: spill_manager.clone(),
            page_size,
            open_pages: vec![Vec::new(); partition_count],
            closed_pages,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, partition_index: usize, entry: Entry<'_>) -> Result<()> {
        let page = &mut self.open_pages[partition_index];
        if page.capacity() - page.len() >= entry.encoded_len() + PADDING_BYTES {
            entry.encode(page);
            return Ok(());
        }
        self.push_on_new_page(partition_index, entry)
    }

    #[cold]
    fn push_on_new_page(&mut self, partition_index: usize, entry: Entry<'_>) -> Result<()> {
        // Page sizes double from 1 KiB, so that a few entries in many partitions take little memory.
        self.close_page(partition_index)?;
        let size = (1 << (10 + self.closed_pages[partition_index].0.len().min(8))).min(self.page_size);
        self.open_pages[partition_index].reserve_exact(size.max(entry.encoded_len() + PADDING_BYTES));
        entry.encode(&mut self.open_pages[partition_index]);
        if self.open_pages[partition_index].capacity() > self.page_size {
            self.close_page(partition_index)?;
            self.open_pages[partition_index] = Vec::new();
        }
        Ok(())
    }

    fn close_page(&mut self, partition_index: usize) -> Result<()> {
        let (page, (pages, byte_count)) =
            (&mut self.open_pages[partition_index], &mut self.closed_pages[partition_index]);
        if !page.is_empty() {
            *byte_count += page.len();
            pages.push(self.spill_manager.store_page(page)?);
        }
        Ok(())
    }

    /// Closes the open pages and returns the partitions.
    pub fn finish(mut self) -> Result<Vec<Partition>> {
        (0..self.open_pages.len()).try_for_each(|partition_index| self.close_page(partition_index))?;
        let to_partition = |(pages, byte_count)| {
            if byte_count > 0 { Partition { chains: vec![pages], byte_count } } else { Partition::default() }
        };
        Ok(self.closed_pages.into_iter().map(to_partition).collect())
    }
}
