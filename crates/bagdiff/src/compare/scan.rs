//! One parallel pass over the splits of both sides.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::runtime::scheduler::TaskFailure;
use crate::{Batch, Error, PerSide, RecordReader, RecordSource, Resources, Result, RowId, Side};

/// The state of one thread, which visits the splits of each side in ascending order.
pub(super) trait SplitVisitor: Send {
    /// Processes one split. Returns false if the side has no such split.
    fn visit_split(&mut self, split: SplitReader<'_>) -> Result<bool>;

    /// Called after the last split of `side` that this thread visits.
    fn finish_side(&mut self, _side: Side) -> Result<()> {
        Ok(())
    }
}

/// A [`RecordReader`] that is bound to one split.
pub(super) struct SplitReader<'a> {
    pub side: Side,
    pub split_index: usize,
    pub reader: &'a mut dyn RecordReader,
}

impl SplitReader<'_> {
    /// Calls [`RecordReader::read`]. Fails if the split has more than [`RowId::MAX_SPLIT_ROWS`] rows.
    #[inline]
    pub fn read_rows(
        &mut self,
        rows: Option<&[u32]>,
        mut on_batch: impl FnMut(Batch<'_>) -> Result<()>,
    ) -> Result<bool> {
        let Self { side, split_index, .. } = *self;
        self.reader.read(split_index, rows, &mut |batch| match batch.spans.last() {
            Some(span) if span.row_index as usize >= RowId::MAX_SPLIT_ROWS => {
                let (row_index, limit) = (span.row_index, RowId::MAX_SPLIT_ROWS);
                let message =
                    format!("split {split_index} has row_index {row_index}; it must be below {limit}");
                Err(Error::input(side.name(), message))
            }
            _ => on_batch(batch),
        })
    }
}

/// Visits every split. Returns the visitor of each thread and the number of splits of each side.
pub(super) fn scan_sources<V: SplitVisitor>(
    sources: PerSide<&dyn RecordSource>,
    resources: &Resources,
    create_visitor: impl Fn() -> V + Sync,
) -> Result<(Vec<V>, PerSide<usize>)> {
    scan_remaining_splits(sources, [0; 2], resources, create_visitor)
}

/// Like [`scan_sources`], without the splits before `first_splits`.
pub(super) fn scan_remaining_splits<V: SplitVisitor>(
    sources: PerSide<&dyn RecordSource>,
    first_splits: PerSide<usize>,
    resources: &Resources,
    create_visitor: impl Fn() -> V + Sync,
) -> Result<(Vec<V>, PerSide<usize>)> {
    let split_counts = first_splits.map(AtomicUsize::new);
    let visitors = resources.run_workers::<2, _>(resources.threads, |thread_index, queues| {
        let mut visitor = create_visitor();
        // Threads start on different sides, because only one thread at a time can read a pipe or compressed file.
        let first_side = Side::BOTH[thread_index % 2];
        for side in [first_side, first_side.other()] {
            let mut reader = sources[side].open_reader();
            queues.drain(side as usize, |task_index| {
                let split_index = first_splits[side] + task_index;
                let split_exists =
                    visitor.visit_split(SplitReader { side, split_index, reader: &mut *reader })?;
                if split_exists {
                    split_counts[side].fetch_max(split_index + 1, Relaxed);
                }
                Ok(split_exists)
            })?;
            visitor
                .finish_side(side)
                .map_err(|error| TaskFailure { task_id: (side as usize, usize::MAX), error })?;
        }
        Ok(visitor)
    })?;
    Ok((visitors, split_counts.map(AtomicUsize::into_inner)))
}
