//! The records that a join did not match, as a source with the row ids of the input.

use super::Job;
use crate::spill::{Entry, Sorted, Sorter, SorterWriter, SpillManager};
use crate::{
    Batch, BatchCallback, MemoryShare, PerSide, RecordReader, RecordSource, RecordSpan, Result, RowId, Side,
    SizeEstimate,
};

const BATCH_BYTES: usize = 32 << 10;

/// How many pairs a join matched, and how many records it did not.
#[derive(Clone, Copy, Default)]
pub(super) struct JoinCounts {
    pub matched: u64,
    pub within_tolerance: u64,
    remaining: PerSide<u64>,
}

/// The result of a join.
pub(super) struct Joined {
    pub counts: JoinCounts,
    pub remainders: PerSide<Remainder>,
}

/// Collects the results of the threads of a join.
pub(super) struct JoinOutput<'a> {
    job: Job<'a>,
    sorters: PerSide<Sorter>,
    split_counts: PerSide<usize>,
}

impl<'a> JoinOutput<'a> {
    pub fn new(job: Job<'a>, split_counts: PerSide<usize>) -> Self {
        let pages = SpillManager::new(job.resources, job.resources.get_budget(MemoryShare::RowDiffs));
        let budget = job.resources.get_budget(MemoryShare::RowDiffSort) / job.resources.threads;
        Self {
            job,
            sorters: split_counts.map(|split_count| Sorter::new(&pages, split_count, budget)),
            split_counts,
        }
    }

    pub fn open_writer(&self) -> JoinWriter<'_> {
        JoinWriter {
            job: self.job,
            writers: self.sorters.each_ref().map(Sorter::open_writer),
            counts: JoinCounts::default(),
        }
    }

    /// Returns the result, given the total `counts` from [`JoinWriter::close_all`].
    pub fn finish(self, counts: JoinCounts) -> Result<Joined> {
        let [left, right] = self.sorters.map(|sorter| sorter.finish(self.job.resources));
        let create_remainder = |side: Side, records| Remainder {
            records,
            size: SizeEstimate::exact(counts.remaining[side], self.split_counts[side]),
        };
        Ok(Joined {
            counts,
            remainders: [create_remainder(Side::Left, left?), create_remainder(Side::Right, right?)],
        })
    }
}

/// The output of one thread.
pub(super) struct JoinWriter<'a> {
    job: Job<'a>,
    writers: PerSide<SorterWriter<'a>>,
    counts: JoinCounts,
}

impl JoinWriter<'_> {
    /// Counts two records as a pair and returns true, if they match.
    #[inline]
    pub fn try_match(&mut self, records: PerSide<&[u8]>) -> bool {
        let is_equal = records[0] == records[1];
        let is_match = is_equal || self.job.matcher.is_within_tolerance(records);
        self.counts.matched += u64::from(is_match);
        self.counts.within_tolerance += u64::from(is_match && !is_equal);
        is_match
    }

    pub fn write_remaining(&mut self, side: Side, row_id: RowId, key_len: u32, record: &[u8]) -> Result<()> {
        self.counts.remaining[side] += 1;
        self.writers[side].push(Entry::new(row_id, key_len, record))
    }

    /// Closes `writers`, and returns the sum of their counts.
    pub fn close_all(writers: impl IntoIterator<Item = Self>) -> Result<JoinCounts> {
        let mut total = JoinCounts::default();
        for Self { writers, counts, .. } in writers {
            writers.into_iter().try_for_each(SorterWriter::close)?;
            total.matched += counts.matched;
            total.within_tolerance += counts.within_tolerance;
            total.remaining = Side::BOTH.map(|side| total.remaining[side] + counts.remaining[side]);
        }
        Ok(total)
    }
}

/// The remaining records of one side. The tag of each entry is its key length.
pub(super) struct Remainder {
    records: Sorted,
    size: SizeEstimate,
}

impl RecordSource for Remainder {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(self.size)
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        Box::new(self)
    }
}

impl RecordReader for &Remainder {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: BatchCallback<'_>,
    ) -> Result<bool> {
        let (mut cursor, mut bytes, mut spans) =
            (self.records.open_cursor(split_index), Vec::new(), Vec::new());
        while let Some(entry) = cursor.next_entry()? {
            let (row_index, start) = (entry.row_id.row_index(), bytes.len() as u32);
            if rows.is_none_or(|rows| rows.binary_search(&row_index).is_ok()) {
                bytes.extend_from_slice(entry.bytes());
                spans.push(RecordSpan { start, end: bytes.len() as u32, key_len: entry.tag, row_index });
            }
            if bytes.len() >= BATCH_BYTES || spans.len() == Batch::MAX_RECORDS {
                on_batch(Batch { bytes: &bytes, spans: &spans })?;
                bytes.clear();
                spans.clear();
            }
        }
        if !spans.is_empty() {
            on_batch(Batch { bytes: &bytes, spans: &spans })?;
        }
        Ok((split_index as u64) < self.size.split_count)
    }
}
