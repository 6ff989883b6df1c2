//! A stable counting sort into buffers that the caller owns.

/// Calls `store(slot, item)` with the slot of each of `items` in a stable sort by `get_bucket`, and sets
/// `bucket_ends[b]` to `base` plus the end slot of bucket `b`. `base` plus the item count must fit in a `u32`.
#[inline(always)]
pub(crate) fn counting_sort<T: Copy>(
    items: impl Iterator<Item = T> + Clone,
    bucket_ends: &mut [u32],
    base: u32,
    get_bucket: impl Fn(T) -> usize,
    mut store: impl FnMut(usize, T),
) {
    // Writing before reading also avoids a second page fault on each newly allocated page.
    bucket_ends.fill(0);
    items.clone().for_each(|item| bucket_ends[get_bucket(item)] += 1);
    let mut start = base;
    for count in bucket_ends.iter_mut() {
        start += std::mem::replace(count, start);
    }
    items.for_each(|item| {
        let end = &mut bucket_ends[get_bucket(item)];
        store((*end - base) as usize, item);
        *end += 1;
    });
}
