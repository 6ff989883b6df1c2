//! Compare two lists, counting duplicates, and see what is missing and what is only misspelled.
//!
//! A *bag* is a list whose order is ignored and whose duplicates count: a multiset. [`diff`] finds the runner
//! who did not finish, even when another with the same name did:
//!
//! ```
//! let difference = bagdiff::diff(["mislav", "stanko", "mislav", "ana"], ["stanko", "ana", "mislav"])?;
//! assert_eq!(difference.only_left, ["mislav"]);
//! # Ok::<(), bagdiff::Error>(())
//! ```
//!
//! [`distance`] compares two words as bags of letters:
//!
//! ```
//! assert_eq!(bagdiff::distance("DOG", "GOOD"), 1);
//! ```
//!
//! [`near`] searches whole lists that way, and [`suggest`] pairs unmatched records that look like misspellings.
//! [`compare`] takes any [`RecordSource`], with keys, and spills past a memory limit. This crate knows no file
//! format: `bagdiff-table` compares files.

pub mod compare;
mod error;
pub mod judge;
mod lists;
pub mod near;
mod runtime;
mod source;
pub mod suggest;
pub mod unicode;

pub use error::{Error, ErrorHint, OptionFormatter, Result};
pub use lists::{Difference, Record, diff, diff_slices};
pub use near::distance;
pub use runtime::{EmitCallback, MemoryShare, Progress, Resources, prefetch, spill};
pub use source::{
    Batch, BatchCallback, PerSide, RecordReader, RecordSource, RecordSpan, RowId, Side, SizeEstimate,
    SplitText, append_range,
};

/// Locks a mutex. Poisoning is ignored, because the panic that caused it already fails the job.
#[doc(hidden)]
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
