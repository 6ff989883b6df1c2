//! Reads a range of two tables side by side, and finds their runs of identical rows.
//!
//! Any runs give the same result, so the search is greedy, and sees one batch of each side at a time.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use bagdiff::{PerSide, Resources, Result, Side};
use bagdiff_read::{ArrowRows, ArrowRowsIter, ColumnarTable, Table};

use super::comparator::{Comparator, create_comparator};
use crate::plan::ColumnPair;

/// The number of rows that each column is compared for at a time doubles within this range.
const STEP_ROWS: Range<usize> = 16..256;
/// A gap of up to this many rows is offered to the table's cache. Fewer rows also have too few anchors to show
/// that they are not in a batch.
const MAX_SHORT_GAP_ROWS: usize = 256;
/// The search fails when both sides have skipped this many rows, and one more for each `ROWS_PER_SKIPPED_ROW`.
const MIN_SKIPPED_ROWS: u64 = 2048;
const ROWS_PER_SKIPPED_ROW: u64 = 16;

/// Consecutive rows that are identical on both sides. A *position* is the index of a row in its whole table.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub starts: PerSide<u64>,
    pub len: u64,
}

impl Run {
    pub fn get_end(&self, side: Side) -> u64 {
        self.starts[side] + self.len
    }
}

/// One side.
pub(super) struct ColumnarInput<'a> {
    pub table: &'a dyn Table,
    pub columnar: &'a dyn ColumnarTable,
    /// The position of the first row of each split, and then the number of rows.
    pub split_starts: Vec<u64>,
}

impl<'a> ColumnarInput<'a> {
    pub fn new(table: &'a dyn Table) -> Option<Self> {
        let (columnar, mut split_starts) = (table.as_columnar()?, vec![0]);
        for (index, row_count) in columnar.list_row_counts().into_iter().enumerate() {
            split_starts.push(split_starts[index] + row_count as u64);
        }
        Some(Self { table, columnar, split_starts })
    }

    pub fn count_splits(&self) -> usize {
        self.split_starts.len() - 1
    }

    pub fn count_rows(&self) -> u64 {
        self.split_starts[self.count_splits()]
    }

    /// Returns the first position from `position` on at which a split starts or the table ends.
    pub fn find_split_start(&self, position: u64) -> u64 {
        self.split_starts
            [self.split_starts.partition_point(|&start| start < position).min(self.count_splits())]
    }
}

/// A position in one side, and the batch that contains it.
struct Cursor<'a> {
    input: &'a ColumnarInput<'a>,
    projection: Option<&'a [bool]>,
    /// The positions that remain to be read.
    positions: Range<u64>,
    /// The index of the split after that of `batches`.
    next_split: usize,
    batches: ArrowRowsIter<'a>,
    batch: Rc<ArrowRows<'a>>,
    batch_start: u64,
    /// The offsets of the short gaps in `batch`.
    gap_offsets: Vec<usize>,
    skipped_count: u64,
}

impl<'a> Cursor<'a> {
    fn new(input: &'a ColumnarInput<'a>, projection: Option<&'a [bool]>, positions: Range<u64>) -> Self {
        let next_split = input.split_starts.partition_point(|&start| start <= positions.start) - 1;
        Self {
            input,
            projection,
            positions,
            next_split,
            batches: Box::new(std::iter::empty()),
            batch: Rc::default(),
            batch_start: input.split_starts[next_split],
            gap_offsets: Vec::new(),
            skipped_count: 0,
        }
    }

    fn get_offset(&self) -> usize {
        (self.positions.start - self.batch_start) as usize
    }

    fn count_batch_rows(&self) -> usize {
        let end = self.positions.end.min(self.batch_start + self.batch.row_count as u64);
        end.saturating_sub(self.positions.start) as usize
    }

    fn skip_rows(&mut self, row_count: usize) {
        if (1..=MAX_SHORT_GAP_ROWS).contains(&row_count) && self.projection.is_none() {
            self.gap_offsets.extend(self.get_offset()..self.get_offset() + row_count);
        }
        self.positions.start += row_count as u64;
        self.skipped_count += row_count as u64;
    }

    /// Caches the rows of the gaps, which saves decoding their split again.
    fn flush_gaps(&mut self) -> Result<()> {
        self.batch.emit_values(self.gap_offsets.drain(..), &mut |values| {
            self.input.table.cache_rows(self.next_split - 1, values);
            Ok(())
        })
    }

    /// Decodes batches until one has the next row. Returns false if no row remains.
    fn load_batch(&mut self, resources: &Resources) -> Result<bool> {
        while self.count_batch_rows() == 0 {
            self.flush_gaps()?;
            resources.progress.check_cancelled()?;
            self.batch_start += std::mem::take(&mut self.batch).row_count as u64;
            if self.positions.is_empty() {
                // At the end of a split, the decoder checks its number of rows.
                if self.batch_start == self.input.split_starts[self.next_split] {
                    self.batches.next().transpose()?;
                }
                return Ok(false);
            } else if let Some(batch) = self.batches.next() {
                self.batch = batch?.into();
            } else {
                self.batches = self.input.columnar.decode_split(self.next_split, self.projection)?;
                self.next_split += 1;
                resources.progress.advance(1);
            }
        }
        Ok(true)
    }
}

/// Compares whole rows of two batches.
struct RowComparator<'a> {
    columns: Vec<Comparator<'a>>,
    /// The index of the column that differed last, which is tested first.
    decisive_index: Cell<usize>,
}

impl<'a> RowComparator<'a> {
    fn new(pairs: &[ColumnPair], batches: PerSide<&'a ArrowRows<'_>>) -> Option<Self> {
        let compare_pair = |pair: &ColumnPair| match Side::BOTH.map(|side| &batches[side].columns[pair[side]])
        {
            [Some(left), Some(right)] => create_comparator([&left.0, &right.0], [&*left.1, &*right.1]),
            [None, None] => Some(Box::new(|_, limit| limit) as Comparator<'_>),
            _ => None,
        };
        Some(Self {
            columns: pairs.iter().map(compare_pair).collect::<Option<_>>()?,
            decisive_index: 0.into(),
        })
    }

    fn is_identical(&self, rows: PerSide<usize>) -> bool {
        self.columns[self.decisive_index.get()](rows, 1) == 1
            && (self.columns.iter().position(|compare| compare(rows, 1) == 0))
                .inspect(|&index| self.decisive_index.set(index))
                .is_none()
    }

    fn count_identical_rows(&self, starts: PerSide<usize>, limit: usize) -> usize {
        let mut count = 0;
        while count < limit {
            let (rows, step) = (
                starts.map(|start| start + count),
                count.clamp(STEP_ROWS.start, STEP_ROWS.end).min(limit - count),
            );
            let identical_count = self.columns.iter().fold(step, |limit, compare| compare(rows, limit));
            count += identical_count;
            if identical_count < step {
                break;
            }
        }
        count
    }

    /// Returns the numbers of rows between `starts` and the next run, which is within `limits` rows.
    ///
    /// Left rows at doubling distances are searched for in a window of the right that doubles too.
    fn measure_gaps(&self, starts: PerSide<usize>, limits: PerSide<usize>) -> Option<PerSide<usize>> {
        let is_identical =
            |[left, right]: PerSide<usize>| self.is_identical([starts[0] + left, starts[1] + right]);
        let mut distance = 0;
        while distance < 2 * limits[0] || distance < limits[1] / 8 {
            let left = distance.min(limits[0] - 1);
            if let Some(right) =
                (0..limits[1].min(16 * distance + 4)).find(|&right| is_identical([left, right]))
            {
                let precedes = |&back: &usize| is_identical([left - back, right - back]);
                let preceding_count = (1..=left.min(right)).take_while(precedes).count();
                return Some([left - preceding_count, right - preceding_count]);
            }
            distance = 2 * distance + 1;
        }
        None
    }
}

/// What to compare.
#[derive(Clone, Copy)]
pub(super) struct RunSearch<'a> {
    pub inputs: PerSide<&'a ColumnarInput<'a>>,
    pub pairs: &'a [ColumnPair],
    pub projections: PerSide<Option<&'a [bool]>>,
    pub max_run_count: usize,
    pub resources: &'a Resources,
}

impl RunSearch<'_> {
    /// Returns the runs within `positions` in ascending order, or `None` if too few rows are in runs.
    ///
    /// The counterpart of the first left row is expected in the right side no later than `latest_right_start`.
    pub fn find_runs(
        &self,
        positions: PerSide<Range<u64>>,
        latest_right_start: u64,
    ) -> Result<Option<Vec<Run>>> {
        let mut cursors = Side::BOTH
            .map(|side| Cursor::new(self.inputs[side], self.projections[side], positions[side].clone()));
        let mut runs = Vec::<Run>::new();
        while cursors[0].load_batch(self.resources)? && cursors[1].load_batch(self.resources)? {
            let batches = cursors.each_ref().map(|cursor| cursor.batch.clone());
            let Some(comparator) = RowComparator::new(self.pairs, [&batches[0], &batches[1]]) else {
                return Ok(None);
            };
            while let limits @ [(1..), (1..)] = cursors.each_ref().map(Cursor::count_batch_rows) {
                let offsets = cursors.each_ref().map(Cursor::get_offset);
                let starts = cursors.each_ref().map(|cursor| cursor.positions.start);
                if let len @ 1.. = comparator.count_identical_rows(offsets, limits[0].min(limits[1])) as u64 {
                    cursors.iter_mut().for_each(|cursor| cursor.positions.start += len);
                    if runs.is_empty() {
                        // The right rows before the first run may be in the runs of another thread.
                        cursors[Side::Right].skipped_count = 0;
                    }
                    match runs.last_mut() {
                        Some(last) if Side::BOTH.map(|side| last.get_end(side)) == starts => last.len += len,
                        _ => runs.push(Run { starts, len }),
                    }
                    continue;
                }
                let gaps = comparator.measure_gaps(offsets, limits).unwrap_or_else(|| {
                    let is_seeking = runs.is_empty() && starts[1] < latest_right_start;
                    let side =
                        if is_seeking { Side::Right } else { self.choose_side_to_skip(starts, limits) };
                    Side::BOTH.map(|other| if other == side { limits[side] } else { 0 })
                });
                cursors.iter_mut().zip(gaps).for_each(|(cursor, gap)| cursor.skip_rows(gap));
                let max_skipped = MIN_SKIPPED_ROWS + (starts[0] - positions[0].start) / ROWS_PER_SKIPPED_ROW;
                if cursors.iter().all(|cursor| cursor.skipped_count > max_skipped)
                    || runs.len() > self.max_run_count
                {
                    return Ok(None);
                }
            }
        }
        for cursor in &mut cursors {
            cursor.skip_rows(cursor.count_batch_rows().min(MAX_SHORT_GAP_ROWS));
            cursor.flush_gaps()?;
        }
        Ok(Some(runs))
    }

    /// Chooses between the remainders of two batches that share no row. They have `limits` rows from `starts`.
    fn choose_side_to_skip(&self, starts: PerSide<u64>, limits: PerSide<usize>) -> Side {
        let remaining = Side::BOTH.map(|side| self.inputs[side].count_rows() - starts[side]);
        // The side that has more rows to come may be inside a long insertion.
        let is_behind = |&side: &Side| {
            limits[side.other()] > MAX_SHORT_GAP_ROWS
                && remaining[side] >= remaining[side.other()] + limits[side] as u64 / 2
        };
        Side::BOTH.into_iter().find(is_behind).unwrap_or(Side::BOTH[usize::from(limits[1] < limits[0])])
    }
}
