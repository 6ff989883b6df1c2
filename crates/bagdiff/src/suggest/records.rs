//! The records of one side that have no exact match.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable};

/// The records of one side that have no exact match, in one buffer.
#[derive(Clone, Debug, Default)]
pub struct UnmatchedRecords {
    pub(super) key_count: usize,
    pub(super) column_count: usize,
    record_count: usize,
    text: String,
    /// The end offset of each cell in `text`, in row-major order.
    cell_ends: Vec<usize>,
}

impl UnmatchedRecords {
    /// Creates an empty side whose records have `key_count` key cells and then `non_key_count` other cells.
    ///
    /// With no key, whole records are compared. A list of lines is `UnmatchedRecords::new(0, 1)`.
    pub fn new(key_count: usize, non_key_count: usize) -> Self {
        Self { key_count, column_count: key_count.saturating_add(non_key_count), ..Self::default() }
    }

    /// Adds a record: the key cells, then the others, in the same order on both sides.
    ///
    /// A null is `""`. Missing cells are taken as empty, and surplus ones are ignored.
    pub fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut cells = cells.into_iter().fuse();
        for _ in 0..self.column_count {
            if let Some(cell) = cells.next() {
                self.text.push_str(cell.as_ref());
            }
            self.cell_ends.push(self.text.len());
        }
        self.record_count += 1;
    }

    /// Returns the number of records.
    pub fn len(&self) -> usize {
        self.record_count
    }

    /// Returns whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.record_count == 0
    }

    /// Returns the text of `cell_count` consecutive cells, from the row-major index `first_cell`.
    fn get_text(&self, first_cell: usize, cell_count: usize) -> &str {
        let get_start = |index: usize| index.checked_sub(1).map_or(0, |previous| self.cell_ends[previous]);
        &self.text[get_start(first_cell)..get_start(first_cell + cell_count)]
    }

    pub(super) fn iter_cells(&self, record: usize) -> impl Iterator<Item = &str> {
        (0..self.column_count).map(move |column| self.get_text(record * self.column_count + column, 1))
    }

    /// Returns the text whose distance is reported: the key, or the whole record if there is no key.
    pub(super) fn get_distance_text(&self, record: usize) -> &str {
        self.get_text(
            record * self.column_count,
            if self.key_count == 0 { self.column_count } else { self.key_count },
        )
    }

    /// Groups identical records, so that each is searched once.
    pub(super) fn group_duplicates(&self) -> DuplicateGroups {
        let hasher = RandomState::default();
        let hash_record =
            |record: usize| hasher.hash_one(self.get_text(record * self.column_count, self.column_count));
        let mut group_table = HashTable::with_capacity(self.record_count);
        let mut groups = DuplicateGroups {
            first_records: Vec::new(),
            sizes: Vec::new(),
            next_duplicate: vec![None; self.record_count],
        };
        let mut last_records: Vec<usize> = Vec::new();
        for record in 0..self.record_count {
            let is_same_record =
                |&group: &usize| self.iter_cells(groups.first_records[group]).eq(self.iter_cells(record));
            match group_table
                .entry(hash_record(record), is_same_record, |&group| hash_record(groups.first_records[group]))
            {
                Entry::Occupied(entry) => {
                    let group = *entry.get();
                    groups.next_duplicate[std::mem::replace(&mut last_records[group], record)] = Some(record);
                    groups.sizes[group] += 1;
                }
                Entry::Vacant(entry) => {
                    entry.insert(groups.first_records.len());
                    groups.first_records.push(record);
                    groups.sizes.push(1);
                    last_records.push(record);
                }
            }
        }
        groups
    }
}

/// The groups of identical records on one side, in order of first occurrence.
pub(super) struct DuplicateGroups {
    /// Each group's first record.
    pub first_records: Vec<usize>,
    /// Each group's size.
    pub sizes: Vec<usize>,
    /// For each record, the next one of its group.
    pub next_duplicate: Vec<Option<usize>>,
}
