//! Reads the splits of two texts in pairs, for as long as they are in the same order.
//!
//! Each right split ends with the same lines as its left split, which absorbs any shift of up to one split. After
//! a longer insertion or deletion, one side is read alone until it has caught up.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memchr::memmem;

use super::alignment::Alignment;
use super::scan::{SplitReader, SplitVisitor};
use crate::runtime::scheduler::TaskFailure;
use crate::{PerSide, RecordSource, Resources, Result, Side, lock};

/// The number of pairs that may fail to align before any has aligned, and the number of splits for each further one.
const MIN_ATTEMPTS: u64 = 3;
const SPLITS_PER_ATTEMPT: u64 = 64;
/// The length of the text that is searched for to measure a shift.
const ANCHOR_BYTES: usize = 512;

/// A visitor that is faster on two aligned splits than on each separately.
pub(super) trait PairVisitor: SplitVisitor {
    fn visit_pair(&mut self, splits: PerSide<SplitReader<'_>>, alignment: Alignment) -> Result<()>;
}

/// Decides which splits form pairs.
struct PairSchedule {
    next_splits: PerSide<usize>,
    /// The indices of two splits that end near the same line. Later pairs have the same difference of indices.
    base_splits: PerSide<usize>,
    /// The index and the end of each split of a pair that failed to align, if no pair has aligned since.
    anchors: Option<PerSide<(usize, Vec<u8>)>>,
    /// The number of failures that ends the scan. Each aligned pair adds one.
    remaining_attempts: u64,
}

impl PairSchedule {
    /// Returns the next pair, or only a split of the side that is behind.
    fn claim_splits(&mut self) -> PerSide<Option<usize>> {
        let positions = Side::BOTH.map(|side| self.next_splits[side] + self.base_splits[side.other()]);
        Side::BOTH.map(|side| {
            let split_index = self.next_splits[side];
            let is_claimed = self.remaining_attempts > 0 && positions[side] <= positions[side.other()];
            self.next_splits[side] += usize::from(is_claimed);
            is_claimed.then_some(split_index)
        })
    }

    fn record_success(&mut self) {
        self.anchors = None;
        self.remaining_attempts += 1;
    }

    /// Measures the shift between the sides, if the anchor of one occurs in the text of the other.
    fn record_failure(&mut self, split_indices: PerSide<usize>, texts: PerSide<&[u8]>) {
        self.remaining_attempts = self.remaining_attempts.saturating_sub(1);
        let Some(anchors) = &self.anchors else {
            let copy_end = |text: &[u8]| text[text.len().saturating_sub(ANCHOR_BYTES)..].to_vec();
            self.anchors = Some(Side::BOTH.map(|side| (split_indices[side], copy_end(texts[side]))));
            return;
        };
        let is_found = |&side: &Side| memmem::find(texts[side.other()], &anchors[side].1).is_some();
        if let Some(side) = Side::BOTH.into_iter().find(is_found) {
            self.base_splits = split_indices;
            self.base_splits[side] = anchors[side].0;
            self.anchors = None;
        }
    }
}

/// Visits the first splits of each side. Returns the visitor of each thread and the number of visited splits.
///
/// `split_count` estimates the splits of both sides.
pub(super) fn scan_in_lockstep<V: PairVisitor>(
    sources: PerSide<&dyn RecordSource>,
    split_count: u64,
    resources: &Resources,
    create_visitor: impl Fn() -> V + Sync,
) -> Result<(Vec<V>, PerSide<usize>)> {
    let [left_syntax, right_syntax] = sources.map(RecordSource::describe_line_syntax);
    if left_syntax.is_none() || left_syntax != right_syntax {
        return Ok((Vec::new(), [0; 2]));
    }
    let schedule = Mutex::new(PairSchedule {
        next_splits: [0; 2],
        base_splits: [0; 2],
        anchors: None,
        remaining_attempts: MIN_ATTEMPTS + split_count / SPLITS_PER_ATTEMPT,
    });
    let (load_locks, visited_counts) = <(PerSide<Mutex<()>>, PerSide<AtomicUsize>)>::default();
    let visitors = resources.run_workers::<1, _>(resources.threads, |_, queues| {
        let ([mut left, mut right], mut visitor) = (sources.map(RecordSource::open_reader), create_visitor());
        let mut position = 0;
        let result = queues.drain(0, |_| {
            // The locks overlap, so that threads load the splits of both sides in the order of their claims.
            let left_guard = lock(&load_locks[Side::Left]);
            let claims = lock(&schedule).claim_splits();
            let split_indices @ [left_index, right_index] = claims.map(Option::unwrap_or_default);
            position = left_index + right_index;
            let left_text = if claims[0].is_some() { left.load_text(left_index, None)? } else { None };
            let right_guard = lock(&load_locks[Side::Right]);
            drop(left_guard);
            let counterpart = left_text.map(|text| text.bytes);
            let right_text =
                if claims[1].is_some() { right.load_text(right_index, counterpart)? } else { None };
            drop(right_guard);

            let is_loaded = [left_text.is_some(), right_text.is_some()];
            let alignment = left_text.zip(right_text).and_then(|(left, right)| {
                let texts = [left.bytes, right.bytes];
                let alignment =
                    (left.has_line_rows && right.has_line_rows).then(|| Alignment::find(texts)).flatten();
                match alignment {
                    Some(_) => lock(&schedule).record_success(),
                    None => lock(&schedule).record_failure(split_indices, texts),
                }
                alignment
            });
            let splits = [
                SplitReader { side: Side::Left, split_index: left_index, reader: &mut *left },
                SplitReader { side: Side::Right, split_index: right_index, reader: &mut *right },
            ];
            match alignment {
                Some(alignment) => visitor.visit_pair(splits, alignment)?,
                None => {
                    for split in splits.into_iter().filter(|split| is_loaded[split.side]) {
                        visitor.visit_split(split)?;
                    }
                }
            }
            for side in Side::BOTH {
                visited_counts[side].fetch_add(is_loaded[side].into(), Relaxed);
            }
            resources.progress.advance((is_loaded == [true; 2]).into());
            Ok(is_loaded.contains(&true) && is_loaded == claims.map(|claim| claim.is_some()))
        });
        // Threads take the lock in any order, so the index of a task does not give the position of its error.
        result.map(|()| visitor).map_err(|failure| TaskFailure { task_id: (0, position), ..failure })
    })?;
    Ok((visitors, visited_counts.map(AtomicUsize::into_inner)))
}
