//! Turns pairs of unmatched records, which the caller chose, into changed pairs.

use foldhash::HashMap;

use super::result::RowDiffWriter;
use super::{CompareResult, RowStatus};
use crate::spill::{Sorter, SpillManager};
use crate::{Error, MemoryShare, PerSide, Resources, Result, RowId, Side};

impl CompareResult {
    /// Makes each of `pairs` a changed pair.
    ///
    /// # Errors
    ///
    /// If a row of `pairs` is not unmatched or is in two pairs, or if spilling fails.
    pub fn link_pairs(&mut self, pairs: &[PerSide<RowId>], resources: &Resources) -> Result<()> {
        let pages = SpillManager::new(resources, resources.get_budget(MemoryShare::RowDiffs));
        let sort_budget = resources.get_budget(MemoryShare::RowDiffSort) / resources.threads;
        let sorters = self.split_counts.map(|split_count| Sorter::new(&pages, split_count, sort_budget));
        let (mut writer, mut row_diffs) = (RowDiffWriter::new(&sorters), Vec::new());
        for side in Side::BOTH {
            let left_ids: HashMap<_, _> = pairs.iter().map(|pair| (pair[side].0, pair[Side::Left])).collect();
            let mut linked_count = 0;
            for split_index in 0..self.split_counts[side] {
                self.read_row_diffs(side, split_index, &mut row_diffs)?;
                for row_diff in &mut row_diffs {
                    let row_id = RowId::new(split_index, row_diff.row_index);
                    if row_diff.status == RowStatus::Unmatched
                        && let Some(&left_id) = left_ids.get(&row_id.0)
                    {
                        row_diff.status = RowStatus::Changed(left_id);
                        linked_count += 1;
                    }
                    writer.write_row(side, row_id, row_diff.status, row_diff.multiplicity)?;
                }
            }
            if linked_count != pairs.len() {
                let counts = format!("{} distinct unmatched rows, got {linked_count}", pairs.len());
                return Err(Error::usage(format!("pairs must have, on the {}, {counts}", side.name())));
            }
        }
        writer.close()?;
        let [left, right] = sorters.map(|sorter| sorter.finish(resources));
        self.row_diffs = [left?, right?];
        self.counts.changed += pairs.len() as u64;
        self.counts.only_left -= pairs.len() as u64;
        self.counts.only_right -= pairs.len() as u64;
        Ok(())
    }
}
