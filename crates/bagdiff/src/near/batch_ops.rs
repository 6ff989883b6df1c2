//! A filter for batches of candidates.

/// Moves the `ids` that satisfy `predicate` to the front and returns them, without branching on its result.
#[inline(always)]
pub(super) fn retain_branchless(ids: &mut [u32], mut predicate: impl FnMut(usize) -> bool) -> &mut [u32] {
    let mut retained_count = 0;
    for index in 0..ids.len() {
        let id = ids[index];
        ids[retained_count] = id;
        retained_count += usize::from(predicate(id as usize));
    }
    &mut ids[..retained_count]
}
