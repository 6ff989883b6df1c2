//! Evaluates each changed pair once: its right row, and the columns in which it differs.

use std::sync::OnceLock;

use bagdiff::spill::{Page, Sorted, SortedCursor, SpillManager};
use bagdiff::{Error, PerSide, Result, Side};
use bagdiff_read::{Row, RowCodec, Value};

use super::DiffRow;
use crate::encoding::cell::Scratch;
use crate::plan::{ColumnPair, Plan};

/// Ends the positions of one pair in a page of changed columns.
const END_OF_PAIR: u16 = u16::MAX;

/// What is stored about the changed pairs, in memory or on disk.
pub(super) struct ChangedPairs {
    /// The right rows, in the order of their left rows.
    right_rows: Sorted,
    /// For each split of the left that has been visited completely: each pair's changed columns, as `u16`
    /// positions in the plan's compared columns.
    changed_columns: Vec<OnceLock<Page>>,
    spill: SpillManager,
}

/// Completes the changed pairs of one split, given their left rows in order.
pub(super) struct PairCursor<'a> {
    pairs: &'a ChangedPairs,
    plan: &'a Plan,
    split_index: usize,
    right_rows: SortedCursor<'a>,
    /// The content of the split's page, or the part of it that has been evaluated.
    positions: Vec<u8>,
    offset: usize,
    columns: Vec<ColumnPair>,
    value_buffer: Vec<Value<'static>>,
    scratch: PerSide<Scratch>,
}

impl ChangedPairs {
    pub fn new(right_rows: Sorted, split_count: usize, spill: SpillManager) -> Self {
        Self { right_rows, changed_columns: (0..split_count).map(|_| OnceLock::new()).collect(), spill }
    }

    pub fn open_cursor<'a>(&'a self, plan: &'a Plan, split_index: usize) -> Result<PairCursor<'a>> {
        let page = self.changed_columns[split_index].get();
        let positions = page.map_or(Ok(Vec::new()), |page| page.read(&mut Vec::new()).map(<[u8]>::to_vec))?;
        let (right_rows, (columns, value_buffer, scratch)) =
            (self.right_rows.open_cursor(split_index), Default::default());
        Ok(PairCursor {
            pairs: self,
            plan,
            split_index,
            right_rows,
            positions,
            offset: 0,
            columns,
            value_buffer,
            scratch,
        })
    }
}

/// Returns an empty vector with the capacity of `values`, for values of another lifetime.
fn reuse_allocation<'a>(mut values: Vec<Value<'_>>) -> Vec<Value<'a>> {
    values.clear();
    values.into_iter().map(|_| Value::Null).collect()
}

impl PairCursor<'_> {
    /// Passes `on_row` the next pair, whose left row is `row`.
    #[inline]
    pub fn visit_next(
        &mut self,
        row: Row<'_>,
        multiplicity: PerSide<u64>,
        on_row: impl FnOnce(DiffRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut serialized = self.right_rows.next_entry()?.ok_or(Error::InputChanged)?.bytes();
        let mut values = reuse_allocation(std::mem::take(&mut self.value_buffer));
        let right_row =
            RowCodec::read(&mut serialized, self.plan.schema(Side::Right).columns.len(), &mut values);
        let compared = &self.plan.columns().compared;
        self.columns.clear();
        if self.offset == self.positions.len() {
            for position in
                self.plan.iter_changed_positions([row.values, right_row.values], &mut self.scratch)
            {
                self.positions.extend_from_slice(&(position as u16).to_ne_bytes());
                self.columns.push(compared[position]);
            }
            self.positions.extend_from_slice(&END_OF_PAIR.to_ne_bytes());
        } else {
            let positions =
                self.positions[self.offset..].as_chunks().0.iter().map(|&bytes| u16::from_ne_bytes(bytes));
            let positions = positions.take_while(|&position| position != END_OF_PAIR);
            self.columns.extend(positions.map(|position| compared[usize::from(position)]));
        }
        self.offset += size_of::<u16>() * (self.columns.len() + 1);
        on_row(DiffRow { row, right_row: Some(right_row), changed_columns: &self.columns, multiplicity })?;
        self.value_buffer = reuse_allocation(values);
        Ok(())
    }

    /// Stores the changed columns for later visits, if every pair of the split has been visited.
    pub fn finish(mut self) -> Result<()> {
        let slot = &self.pairs.changed_columns[self.split_index];
        if slot.get().is_none() && !self.positions.is_empty() && self.right_rows.next_entry()?.is_none() {
            let page = self.pairs.spill.store_page(&mut self.positions)?;
            slot.get_or_init(|| page);
        }
        Ok(())
    }
}
