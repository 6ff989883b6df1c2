//! Interprets encoded rows for the engine.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bagdiff::compare::{GroupRecords, RecordMatcher};
use bagdiff::{PerSide, Result, Side};
use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::column::{ColumnTolerance, get_kind, visit_tokens};
use super::points::PointSet;
use super::{Tolerances, matching, similarity};
use crate::encoding::cell::decode::RecordLayout;

/// A column, and whether its values divide rows into groups.
///
/// Only its values show whether a tolerance applies to a column: text may be numbers, and numbers may all be
/// integers. So each column is exact until a value shows otherwise.
struct GroupedColumn<'a> {
    tolerance: &'a ColumnTolerance,
    /// The group hash omits its numbers and times.
    is_masked: AtomicBool,
    /// A row that was hashed has a value to which the tolerance applies.
    has_tolerant_value: AtomicBool,
}

/// Matches the encoded rows of one comparison.
pub(crate) struct RowMatcher<'a> {
    layout: RecordLayout,
    /// The records have the sparse encoding, and there is no tolerance.
    pub is_sparse: bool,
    tolerances: &'a [ColumnTolerance],
    columns: Vec<GroupedColumn<'a>>,
}

impl<'a> RowMatcher<'a> {
    pub fn new(Tolerances { columns: tolerances, .. }: &'a Tolerances, layout: RecordLayout) -> Self {
        let create_column = |tolerance| GroupedColumn {
            tolerance,
            is_masked: false.into(),
            has_tolerant_value: false.into(),
        };
        Self { layout, is_sparse: false, tolerances, columns: tolerances.iter().map(create_column).collect() }
    }

    // Each caller passes a constant variant of `layout`, so that the loop does not test it.
    #[inline(always)]
    fn match_records(&self, layout: RecordLayout, [mut left, mut right]: PerSide<&[u8]>) -> bool {
        let mut position = 0;
        while let Some(offset) = find_mismatch(left, right) {
            let (equal_count, start) = layout.locate_cell(left, offset);
            let (left_cell, left_rest) = layout.split_first(&left[start..]);
            let (right_cell, right_rest) = layout.split_first(&right[start..]);
            let tolerance = &self.tolerances[position + equal_count];
            if tolerance.is_exact() || !tolerance.matches(layout, [left_cell, right_cell]) {
                return false;
            }
            (left, right) = (left_rest.unwrap_or_default(), right_rest.unwrap_or_default());
            position += equal_count + 1;
        }
        true
    }

    #[inline(always)]
    fn hash_record(&self, layout: RecordLayout, record: &[u8]) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        let mut rest = None;
        for GroupedColumn { tolerance, is_masked, has_tolerant_value } in &self.columns {
            let cell;
            (cell, rest) = layout.split_first(rest.unwrap_or(record));
            if tolerance.is_exact() {
                hasher.write(cell);
                continue;
            }
            let is_masked = is_masked.load(Relaxed);
            visit_tokens(
                layout,
                cell,
                #[inline(always)]
                |token, is_value| {
                    let may_be_quantity = is_value && layout.may_be_quantity(token);
                    if may_be_quantity && is_masked {
                        return hasher.write_u8(0);
                    }
                    hasher.write(token);
                    if may_be_quantity
                        && tolerance
                            .decode_quantity(layout, token)
                            .is_some_and(|quantity| tolerance.get_bound(&quantity, true).is_some())
                    {
                        has_tolerant_value.store(true, Relaxed);
                    }
                },
            );
        }
        hasher.finish()
    }

    /// Divides `records` into sets that differ only in values with a tolerance, in order of first appearance.
    fn collect_point_sets<'r>(&'r self, records: GroupRecords<'r>) -> Vec<PointSet<'r>> {
        let (mut sets, mut set_indices) = (Vec::<PointSet<'r>>::new(), HashMap::<Vec<u8>, usize>::default());
        let (mut exact_part, mut coordinates) = (Vec::new(), Vec::new());
        for side in Side::BOTH {
            for (record_index, record) in records[side].iter().enumerate() {
                exact_part.clear();
                for (cell, GroupedColumn { tolerance, is_masked, .. }) in
                    self.layout.iter_cells(record).zip(&self.columns)
                {
                    visit_tokens(self.layout, cell, |token, is_value| {
                        let quantity = (is_value && is_masked.load(Relaxed))
                            .then(|| tolerance.decode_quantity(self.layout, token));
                        match quantity
                            .flatten()
                            .filter(|quantity| tolerance.get_bound(quantity, false).is_some())
                        {
                            Some(quantity) => {
                                // No token is this long.
                                exact_part.extend((u32::MAX - u32::from(get_kind(&quantity))).to_le_bytes());
                                coordinates.push((*tolerance, token, quantity));
                            }
                            None => {
                                exact_part.extend((token.len() as u32).to_le_bytes());
                                exact_part.extend_from_slice(token);
                            }
                        }
                    });
                }
                let set_index = set_indices.get(&exact_part).copied().unwrap_or_else(|| {
                    set_indices.insert(exact_part.clone(), sets.len());
                    sets.push(PointSet::new(self.layout));
                    sets.len() - 1
                });
                sets[set_index].push(side, record_index, coordinates.drain(..));
            }
        }
        sets
    }
}

/// Returns the offset of the first byte that differs, or that only one of the two has.
#[inline(always)]
fn find_mismatch(left: &[u8], right: &[u8]) -> Option<usize> {
    let mut offset = 0;
    for (&left, &right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        if let difference @ 1.. = u64::from_le_bytes(left) ^ u64::from_le_bytes(right) {
            return Some(offset + difference.trailing_zeros() as usize / 8);
        }
        offset += 8;
    }
    offset += left[offset..].iter().zip(&right[offset..]).take_while(|(left, right)| left == right).count();
    (offset < left.len().max(right.len())).then_some(offset)
}

impl RecordMatcher for RowMatcher<'_> {
    fn has_tolerance(&self) -> bool {
        !self.tolerances.is_empty()
    }

    fn is_within_tolerance(&self, records: PerSide<&[u8]>) -> bool {
        match self.layout {
            RecordLayout::Tagged => self.match_records(RecordLayout::Tagged, records),
            RecordLayout::Delimited(delimiter) => {
                self.match_records(RecordLayout::Delimited(delimiter), records)
            }
        }
    }

    fn hash_group(&self, record: &[u8]) -> u64 {
        match self.layout {
            RecordLayout::Tagged => self.hash_record(RecordLayout::Tagged, record),
            RecordLayout::Delimited(delimiter) => {
                self.hash_record(RecordLayout::Delimited(delimiter), record)
            }
        }
    }

    fn update_groups(&self) -> bool {
        let tolerant = self.columns.iter().filter(|column| column.has_tolerant_value.load(Relaxed));
        // Every column must be masked, so this cannot stop at the first one.
        tolerant.filter(|column| !column.is_masked.swap(true, Relaxed)).count() > 0
    }

    fn match_group(&self, records: GroupRecords<'_>) -> Result<Vec<PerSide<usize>>> {
        let mut pairs = Vec::new();
        for mut set in
            self.collect_point_sets(records).into_iter().filter(|set| !set.count_points().contains(&0))
        {
            set.remove_constant_dimensions();
            pairs.extend(
                matching::find_maximum_matching(&set)?.into_iter().map(|pair| set.get_record_indices(pair)),
            );
        }
        Ok(pairs)
    }

    fn pair_similar(&self, records: GroupRecords<'_>) -> Vec<PerSide<usize>> {
        if self.is_sparse {
            let expanded = crate::encoding::sparse::expand_records(records);
            let [left, right] =
                expanded.each_ref().map(|records| records.iter().map(Vec::as_slice).collect::<Vec<_>>());
            return similarity::pair_similar(self.layout, self.tolerances, [&left, &right]);
        }
        similarity::pair_similar(self.layout, self.tolerances, records)
    }
}
