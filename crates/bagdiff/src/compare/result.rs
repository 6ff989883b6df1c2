//! The result of a comparison: the counts, and a [`RowDiff`] for every record that did not match.

use crate::spill::{Entry, Sorted, Sorter, SorterWriter};
use crate::{PerSide, Result, RowId, Side};

/// The number of records in each category. `left = matched + changed + only_left`, and likewise on the right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Records on the left, excluding dropped duplicates.
    pub left: u64,
    /// Records on the right, excluding dropped duplicates.
    pub right: u64,
    /// Pairs of records that are equal or within a tolerance.
    pub matched: u64,
    /// The pairs among `matched` that are not equal.
    pub within_tolerance: u64,
    /// Pairs of different records with the same key.
    pub changed: u64,
    /// Unmatched records on the left.
    pub only_left: u64,
    /// Unmatched records on the right.
    pub only_right: u64,
}

impl Counts {
    /// Returns whether every record matched.
    pub fn equal(&self) -> bool {
        self.changed + self.only_left + self.only_right == 0
    }

    /// Adds pairs that were matched before the comparison.
    pub fn add_matches(&mut self, pair_count: u64) {
        for count in [&mut self.left, &mut self.right, &mut self.matched] {
            *count += pair_count;
        }
    }

    /// Returns the number of unmatched records on `side`.
    pub fn only(&self, side: Side) -> u64 {
        [self.only_left, self.only_right][side]
    }
}

/// The status of a record that did not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowStatus {
    /// It has no counterpart on the other side.
    Unmatched,
    /// It belongs to a changed pair, whose left row has this id.
    Changed(RowId),
    /// It was dropped; see [`CompareOptions::mark_duplicates`](super::CompareOptions::mark_duplicates).
    Duplicate,
}

/// A record that did not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowDiff {
    /// The index of its row in the split.
    pub row_index: u32,
    /// Its status.
    pub status: RowStatus,
    /// The number of records on each side that have its key or, without keys, its bytes. Zero for an empty key.
    pub multiplicity: PerSide<u64>,
}

/// The result of [`compare`](super::compare). Row differences that exceed their memory budget are on disk.
#[derive(Default)]
pub struct CompareResult {
    /// The number of records in each category.
    pub counts: Counts,
    /// The number of duplicates that [`CompareOptions::unique`](super::CompareOptions::unique) dropped.
    pub dropped_counts: PerSide<u64>,
    /// The number of splits of each side.
    pub split_counts: PerSide<usize>,
    /// The number of unmatched records and changed pairs whose key (without keys, whose bytes) is not unique.
    pub duplicate_key_count: u64,
    /// The first of them on each side. A changed pair counts on the left.
    pub first_duplicate_key: PerSide<Option<RowId>>,
    pub(super) row_diffs: PerSide<Sorted>,
}

// A `RowDiff` is stored as an `Entry`, whose tag holds the status and both multiplicities. Its bytes hold the left
// `RowId` of a changed pair, and then each multiplicity that saturates its field in the tag.
const STATUS_BITS: u32 = 2;
const MULTIPLICITY_BITS: u32 = 15;
const SATURATED: u64 = (1 << MULTIPLICITY_BITS) - 1;

impl CompareResult {
    pub(super) fn new(
        totals: &WorkerCounts,
        input_counts: PerSide<u64>,
        split_counts: PerSide<usize>,
        row_diffs: PerSide<Sorted>,
    ) -> Self {
        let ([left, right], [only_left, only_right]) = (totals.record_counts, totals.unmatched_counts);
        let changed = totals.changed_count;
        Self {
            counts: Counts {
                left,
                right,
                matched: left - changed - only_left,
                within_tolerance: totals.within_tolerance_count,
                changed,
                only_left,
                only_right,
            },
            dropped_counts: [input_counts[0] - left, input_counts[1] - right],
            split_counts,
            duplicate_key_count: totals.duplicate_key_count,
            first_duplicate_key: totals.inverted_first_duplicate.map(|id| (id != 0).then_some(RowId(!id))),
            row_diffs,
        }
    }

    /// Replaces the content of `row_diffs` with those of one split, in row order. Fails if a spill file does.
    pub fn read_row_diffs(&self, side: Side, split_index: usize, row_diffs: &mut Vec<RowDiff>) -> Result<()> {
        row_diffs.clear();
        let mut cursor = self.row_diffs[side].open_cursor(split_index);
        while let Some(entry) = cursor.next_entry()? {
            let mut words = entry.bytes().as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            let mut read_word = || words.next().unwrap_or_default();
            let status = match entry.tag % (1 << STATUS_BITS) {
                0 => RowStatus::Unmatched,
                1 => RowStatus::Changed(RowId(read_word())),
                _ => RowStatus::Duplicate,
            };
            let multiplicity = [0, MULTIPLICITY_BITS].map(|shift| {
                match u64::from(entry.tag >> STATUS_BITS >> shift) & SATURATED {
                    SATURATED => read_word(),
                    count => count,
                }
            });
            row_diffs.push(RowDiff { row_index: entry.row_id.row_index(), status, multiplicity });
        }
        Ok(())
    }
}

/// The counts of one [`RowDiffWriter`].
#[derive(Clone, Copy, Default)]
pub(super) struct WorkerCounts {
    pub record_counts: PerSide<u64>,
    pub unmatched_counts: PerSide<u64>,
    pub changed_count: u64,
    pub within_tolerance_count: u64,
    pub duplicate_key_count: u64,
    /// The bitwise complement of the first `RowId` with a duplicate key, so that zero means none.
    pub inverted_first_duplicate: PerSide<u64>,
}

impl WorkerCounts {
    pub fn merge(&mut self, other: &Self) {
        self.changed_count += other.changed_count;
        self.within_tolerance_count += other.within_tolerance_count;
        self.duplicate_key_count += other.duplicate_key_count;
        for side in Side::BOTH {
            self.record_counts[side] += other.record_counts[side];
            self.unmatched_counts[side] += other.unmatched_counts[side];
            let first = &mut self.inverted_first_duplicate[side];
            *first = other.inverted_first_duplicate[side].max(*first);
        }
    }
}

/// Counts and stores the row differences of one thread.
pub(super) struct RowDiffWriter<'a> {
    sorters: &'a PerSide<Sorter>,
    writers: PerSide<SorterWriter<'a>>,
    counts: WorkerCounts,
}

impl<'a> RowDiffWriter<'a> {
    pub fn new(sorters: &'a PerSide<Sorter>) -> Self {
        Self {
            sorters,
            writers: sorters.each_ref().map(Sorter::open_writer),
            counts: WorkerCounts::default(),
        }
    }

    pub fn get_split_capacities(&self) -> PerSide<usize> {
        self.sorters.each_ref().map(Sorter::get_split_capacity)
    }

    /// Counts records, matched or not.
    #[inline]
    pub fn count_records(&mut self, record_counts: PerSide<u64>) {
        self.counts.record_counts[0] += record_counts[0];
        self.counts.record_counts[1] += record_counts[1];
    }

    pub fn count_within_tolerance(&mut self, pair_count: u64) {
        self.counts.within_tolerance_count += pair_count;
    }

    #[inline]
    pub fn write_row(
        &mut self,
        side: Side,
        row_id: RowId,
        status: RowStatus,
        multiplicity: PerSide<u64>,
    ) -> Result<()> {
        let (mut words, mut word_count) = ([[0; 8]; 4], 0);
        let mut push_word = |word: u64| {
            words[word_count] = word.to_le_bytes();
            word_count += 1;
        };
        let mut tag = match status {
            RowStatus::Unmatched => {
                self.counts.unmatched_counts[side] += 1;
                0
            }
            RowStatus::Changed(left_row_id) => {
                self.counts.changed_count += u64::from(side == Side::Left);
                push_word(left_row_id.0);
                1
            }
            RowStatus::Duplicate => 2,
        };
        let has_duplicate_key = match status {
            RowStatus::Changed(_) => side == Side::Left && multiplicity != [1, 1],
            _ => multiplicity[side] > 1,
        };
        self.counts.duplicate_key_count += u64::from(has_duplicate_key);
        let first = &mut self.counts.inverted_first_duplicate[side];
        *first = (!row_id.0 * u64::from(has_duplicate_key)).max(*first);
        for (count, shift) in multiplicity.into_iter().zip([0, MULTIPLICITY_BITS]) {
            tag |= (count.min(SATURATED) as u32) << shift << STATUS_BITS;
            if count >= SATURATED {
                push_word(count);
            }
        }
        self.writers[side].push(Entry::from_range(row_id, tag, words.as_flattened(), 0..8 * word_count))
    }

    pub fn close(self) -> Result<WorkerCounts> {
        self.writers.into_iter().try_for_each(SorterWriter::close)?;
        Ok(self.counts)
    }
}
