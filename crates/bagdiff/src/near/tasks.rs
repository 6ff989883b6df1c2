//! Splits work into tasks for [`Resources`].

use std::ops::Range;
use std::sync::Mutex;

use crate::{Resources, Result, lock};

/// The words per task, for work that takes tens of nanoseconds per word.
pub(super) const WORDS_PER_TASK: usize = if cfg!(test) { 37 } else { 1 << 14 };

/// Splits `range` into ranges of `size` elements. The last may be shorter.
pub(super) fn split_range(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let (end, size) = (range.end, size.max(1));
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// Returns at most `max_count` evenly spaced values of `range`, ascending.
pub(super) fn sample_range(
    range: Range<usize>,
    max_count: usize,
) -> impl ExactSizeIterator<Item = usize> + Clone {
    let count = max_count.min(range.len());
    (0..count).map(move |index| range.start + (index as u64 * range.len() as u64 / count as u64) as usize)
}

/// Runs `work` on each of `inputs`, as one progress stage, and returns the results in input order.
///
/// A task owns its input, which may therefore be a mutable slice of a shared buffer.
pub(super) fn map<I: Send, S: Send, T: Send>(
    resources: &Resources,
    stage: &'static str,
    inputs: impl IntoIterator<Item = I>,
    init: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let slots: Vec<_> = inputs.into_iter().map(|input| Mutex::new((Some(input), None))).collect();
    resources.progress.begin_stage(stage, slots.len() as u64);
    resources.run_tasks(slots.len(), init, |state, task| {
        let (input, result) = &mut *lock(&slots[task]);
        *result = input.take().map(|input| work(state, input)).transpose()?;
        Ok(())
    })?;
    Ok(slots.iter().filter_map(|slot| lock(slot).1.take()).collect())
}
