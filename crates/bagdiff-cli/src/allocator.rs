//! mimalloc for large blocks and for jobs that allocate much, and the system allocator otherwise.
//!
//! mimalloc uses huge pages, which avoids most page faults. It also keeps tens of megabytes more resident, which
//! slows a small job and exceeds a low memory limit.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use mimalloc::MiMalloc;

/// A block of this size fills a huge page.
const LARGE_BLOCK_BYTES: usize = 2 << 20;
/// All blocks go to mimalloc once the counted blocks exceed this total.
const SWITCH_THRESHOLD_BYTES: usize = 4 << 20;
/// The block sizes that count towards `SWITCH_THRESHOLD_BYTES`.
const COUNTED_SIZES: Range<usize> = 1 << 10..LARGE_BLOCK_BYTES;
/// Under a lower memory limit, no block goes to mimalloc.
const MIN_MIMALLOC_LIMIT: usize = 512 << 20;

static COUNTED_BYTES: AtomicUsize = AtomicUsize::new(0);
static LOW_MEMORY_JOB_COUNT: AtomicUsize = AtomicUsize::new(0);
static HAS_SWITCHED: AtomicBool = AtomicBool::new(false);

/// The allocator for a program that runs bagdiff's jobs.
pub struct Allocator;

impl Allocator {
    /// Adapts the allocator to a limit of `memory` bytes for the rest of the process.
    pub fn set_memory_limit(memory: usize) {
        std::mem::forget(Self::enter_memory_limit(memory));
    }

    /// Adapts the allocator to a limit of `memory` bytes until the guard is dropped.
    pub fn enter_memory_limit(memory: usize) -> MemoryLimitGuard {
        let job_count = usize::from(memory < MIN_MIMALLOC_LIMIT);
        LOW_MEMORY_JOB_COUNT.fetch_add(job_count, Relaxed);
        MemoryLimitGuard { job_count }
    }
}

/// See [`Allocator::enter_memory_limit`].
#[must_use]
pub struct MemoryLimitGuard {
    job_count: usize,
}

impl Drop for MemoryLimitGuard {
    fn drop(&mut self) {
        LOW_MEMORY_JOB_COUNT.fetch_sub(self.job_count, Relaxed);
    }
}

/// Counts a new block, and returns whether mimalloc should allocate it.
#[inline]
fn route_allocation(size: usize) -> bool {
    if !HAS_SWITCHED.load(Relaxed)
        && COUNTED_SIZES.contains(&size)
        && COUNTED_BYTES.fetch_add(size, Relaxed) + size > SWITCH_THRESHOLD_BYTES
    {
        HAS_SWITCHED.store(true, Relaxed);
    }
    (size >= LARGE_BLOCK_BYTES || HAS_SWITCHED.load(Relaxed)) && LOW_MEMORY_JOB_COUNT.load(Relaxed) == 0
}

/// Returns whether mimalloc allocated `block`, which is about to be freed, and uncounts it otherwise.
#[inline]
fn route_deallocation(block: *mut u8, size: usize) -> bool {
    // The allocation of a small mimalloc block read `HAS_SWITCHED` as true and happens before this load, so by
    // read-read coherence this load is true too.
    if size >= LARGE_BLOCK_BYTES || HAS_SWITCHED.load(Relaxed) {
        // SAFETY: the function accepts any address, and never dereferences it.
        return unsafe { mimalloc::sys::mi_any_heap_contains(block.cast()) };
    } else if COUNTED_SIZES.contains(&size) {
        COUNTED_BYTES.fetch_sub(size, Relaxed);
    }
    false
}

// SAFETY: every block is freed by the allocator that allocated it, with the caller's layout.
#[allow(unsafe_op_in_unsafe_fn, reason = "each call has the preconditions of its caller")]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if route_allocation(layout.size()) { MiMalloc.alloc(layout) } else { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if route_allocation(layout.size()) {
            MiMalloc.alloc_zeroed(layout)
        } else {
            System.alloc_zeroed(layout)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match route_deallocation(block, layout.size()) {
            true => MiMalloc.dealloc(block, layout),
            false => System.dealloc(block, layout),
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let from_mimalloc = route_deallocation(block, layout.size());
        let (source, target): (&dyn GlobalAlloc, &dyn GlobalAlloc) =
            match (from_mimalloc, route_allocation(size)) {
                (true, true) => return MiMalloc.realloc(block, layout, size),
                (false, false) => return System.realloc(block, layout, size),
                (true, false) => (&MiMalloc, &System),
                (false, true) => (&System, &MiMalloc),
            };
        let new_block = target.alloc(Layout::from_size_align_unchecked(size, layout.align()));
        if !new_block.is_null() {
            new_block.copy_from_nonoverlapping(block, size.min(layout.size()));
            source.dealloc(block, layout);
        }
        new_block
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One test covers all transitions, because the allocator's state is global.
    #[test]
    fn blocks_keep_their_content_across_allocators_and_a_limit_ends_with_its_guard() {
        let create_layout = |size| Layout::from_size_align(size, 64).unwrap();
        // SAFETY: the layout has a nonzero size.
        let (mut block, mut size) = (unsafe { Allocator.alloc_zeroed(create_layout(100)) }, 100);
        // SAFETY: `block` has 100 bytes.
        unsafe { block.write_bytes(7, 50) };
        // SAFETY: `block` is live with `size` bytes, of which the first 100 are initialized.
        let mut resize_into_mimalloc = |new_size| unsafe {
            block = Allocator.realloc(block, create_layout(size), new_size);
            size = new_size;
            assert_eq!(std::slice::from_raw_parts(block, 100), [[7; 50], [0; 50]].as_flattened());
            assert!(block.addr().is_multiple_of(64));
            mimalloc::sys::mi_any_heap_contains(block.cast())
        };
        assert!(!resize_into_mimalloc(5_000));
        assert!(resize_into_mimalloc(LARGE_BLOCK_BYTES));
        assert!(!resize_into_mimalloc(5_000));
        let guards = [32 << 20, MIN_MIMALLOC_LIMIT].map(Allocator::enter_memory_limit);
        assert!(!resize_into_mimalloc(LARGE_BLOCK_BYTES));
        drop(guards);
        assert!(resize_into_mimalloc(2 * LARGE_BLOCK_BYTES));

        // SAFETY: the layout has a nonzero size.
        let counted_blocks = [1 << 20; 5].map(|size| unsafe { Allocator.alloc(create_layout(size)) });
        assert!(resize_into_mimalloc(5_000));
        for (block, size) in counted_blocks.map(|block| (block, 1 << 20)).into_iter().chain([(block, size)]) {
            // SAFETY: each block is live and has this layout.
            unsafe { Allocator.dealloc(block, create_layout(size)) };
        }
    }
}
