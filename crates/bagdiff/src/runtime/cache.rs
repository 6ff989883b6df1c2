//! Hints for the processor's cache.

/// Starts to load the cache line of `items[index]`, without waiting for it. `index` may be out of bounds.
#[inline(always)]
#[allow(unsafe_code, reason = "the standard library has no stable prefetch")]
pub fn prefetch<T: Copy>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch accepts any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(items.get(index).copied());
}
