//! A uniform sample of bounded size, which several threads fill.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bagdiff::lock;
use bagdiff_read::Row;

/// Returns a pseudorandom number for `seed`: the output function of SplitMix64.
pub(super) fn mix_bits(seed: u64) -> u64 {
    let bits = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Returns the priority of `row` in a [`Reservoir`].
pub(super) fn get_priority(row: &Row<'_>) -> u64 {
    mix_bits(row.line ^ (row.file_index as u64) << 40)
}

struct Entry<T> {
    priority: u64,
    byte_size: usize,
    item: T,
}

/// Keeps the items of lowest priority that fit in a budget, whatever the order in which they are offered.
pub(super) struct Reservoir<T> {
    max_bytes: usize,
    /// The lowest priority that has been evicted.
    threshold: AtomicU64,
    /// The entries and their total size.
    entries: Mutex<(Vec<Entry<T>>, usize)>,
}

impl<T> Reservoir<T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, threshold: u64::MAX.into(), entries: Mutex::default() }
    }

    /// Offers the item that `create_item` returns with its size in bytes. Most calls do not create it.
    #[inline]
    pub fn offer(&self, priority: u64, create_item: impl FnOnce() -> (T, usize)) {
        if priority < self.threshold.load(Relaxed) {
            let (item, byte_size) = create_item();
            let (entries, total_bytes) = &mut *lock(&self.entries);
            entries.push(Entry { priority, byte_size, item });
            *total_bytes += byte_size;
            if *total_bytes > self.max_bytes + self.max_bytes / 2 {
                *total_bytes = self.evict_excess(entries);
            }
        }
    }

    /// Returns the size of the entries that remain.
    fn evict_excess(&self, entries: &mut Vec<Entry<T>>) -> usize {
        entries.sort_unstable_by_key(|entry| entry.priority);
        let (mut total_bytes, threshold) = (0, self.threshold.load(Relaxed));
        for (index, entry) in entries.iter().enumerate() {
            if total_bytes + entry.byte_size > self.max_bytes || entry.priority >= threshold {
                self.threshold.fetch_min(entry.priority, Relaxed);
                entries.truncate(index);
                break;
            }
            total_bytes += entry.byte_size;
        }
        total_bytes
    }

    /// Returns the sample in pseudorandom order, so that each prefix is a uniform sample too.
    pub fn into_items(self) -> Vec<T> {
        let mut entries = std::mem::take(&mut lock(&self.entries).0);
        self.evict_excess(&mut entries);
        entries.into_iter().map(|entry| entry.item).collect()
    }
}
