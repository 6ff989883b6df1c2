//! The rows that remain after the runs of identical rows have cancelled.
//!
//! A row in a run is still needed if it shares its key or its values with a row outside them, because it counts
//! as a copy, and may be the surplus one. A *fingerprint*, which is a hash of some columns, finds all such rows.

use std::hash::BuildHasher;
use std::sync::Mutex;

use bagdiff::{
    BatchCallback, PerSide, RecordReader, RecordSource, Resources, Result, Side, SizeEstimate, lock,
};
use bagdiff_read::RowBatch;
use foldhash::HashSet;
use foldhash::fast::RandomState;

use super::runs::{ColumnarInput, Run};
use crate::EncodedSource;
use crate::encoding::cell::Scratch;
use crate::plan::{ColumnPair, Plan};

/// Without a key, one of this many first columns is the fingerprint, if it has no repeat in `SAMPLE_ROWS` rows.
const MAX_SAMPLED_COLUMNS: usize = 8;
const SAMPLE_ROWS: usize = 4096;

/// Some rows of one side.
struct SelectedRows {
    /// Ascending.
    positions: Vec<u64>,
    split_starts: Vec<u64>,
}

impl SelectedRows {
    /// Selects the rows that are in no run.
    fn from_gaps(side: Side, input: &ColumnarInput<'_>, runs: &[Run]) -> Self {
        let (mut positions, mut next_position) = (Vec::new(), 0);
        for run in runs {
            positions.extend(next_position..run.starts[side]);
            next_position = run.get_end(side);
        }
        positions.extend(next_position..input.count_rows());
        Self { positions, split_starts: input.split_starts.clone() }
    }

    fn count_splits(&self) -> usize {
        self.split_starts.len() - 1
    }

    /// Returns the selected rows of a split, or `None` if there is no such split.
    fn list_rows(&self, split_index: usize) -> Option<Vec<u32>> {
        let bounds @ [start, _] = *self.split_starts.get(split_index..)?.first_chunk()?;
        let [from, to] = bounds.map(|bound| self.positions.partition_point(|&position| position < bound));
        Some(self.positions[from..to].iter().map(|position| (position - start) as u32).collect())
    }
}

/// The rows that the engine must compare.
pub(crate) struct RowSelection {
    sides: PerSide<SelectedRows>,
    /// The number of pairs of identical rows that are not selected.
    pub cancelled_count: u64,
    /// The resources that remain for the engine.
    pub resources: Resources,
}

impl RowSelection {
    /// Returns `None` if more than `max_row_count` rows would be selected.
    pub(super) fn new(
        plan: &Plan,
        inputs: PerSide<&ColumnarInput<'_>>,
        runs: &[Run],
        max_row_count: usize,
        resources: &Resources,
    ) -> Result<Option<Self>> {
        let aligned_count: u64 = runs.iter().map(|run| run.len).sum();
        let unaligned_count = inputs[0].count_rows() + inputs[1].count_rows() - 2 * aligned_count;
        let Some(spare_count) = (max_row_count as u64).checked_sub(unaligned_count) else { return Ok(None) };
        let mut sides = Side::BOTH.map(|side| SelectedRows::from_gaps(side, inputs[side], runs));
        let mut copies = Vec::new();
        if unaligned_count > 0 {
            let max_copy_count = spare_count as usize / 2;
            copies = find_aligned_copies(plan, inputs, runs, &sides, max_copy_count, resources)?;
            if copies.len() > max_copy_count {
                return Ok(None);
            }
        }
        for side in Side::BOTH {
            sides[side].positions.extend(copies.iter().map(|positions| positions[side]));
            sides[side].positions.sort();
        }
        let resources = Resources { memory: resources.memory / 8 * 7, ..resources.clone() };
        Ok(Some(Self { sides, cancelled_count: aligned_count - copies.len() as u64, resources }))
    }

    /// Returns `sources` without the rows that are not selected.
    pub fn restrict_sources<'a>(
        &'a self,
        sources: PerSide<&'a dyn RecordSource>,
    ) -> PerSide<impl RecordSource + 'a> {
        Side::BOTH.map(|side| SelectedSource { inner: sources[side], rows: &self.sides[side] })
    }
}

/// Returns the positions of the pairs in `runs` that have the fingerprint of one of the `unaligned` rows. Stops
/// once it has more than `max_count`.
fn find_aligned_copies(
    plan: &Plan,
    inputs: PerSide<&ColumnarInput<'_>>,
    runs: &[Run],
    unaligned: &PerSide<SelectedRows>,
    max_count: usize,
    resources: &Resources,
) -> Result<Vec<PerSide<u64>>> {
    let (pairs, hasher) = (choose_fingerprint_columns(plan, inputs[0])?, RandomState::default());
    let specs = Side::BOTH.map(|side| plan.create_partial_encoding(side, pairs));
    let sources = Side::BOTH.map(|side| EncodedSource::from_spec(&specs[side], inputs[side].table));
    let mut fingerprints = HashSet::default();
    for side in Side::BOTH {
        let source = SelectedSource { inner: &sources[side], rows: &unaligned[side] };
        let open_worker = || (source.open_reader(), Vec::new());
        let workers = resources.run_tasks(
            inputs[side].count_splits(),
            open_worker,
            |(reader, hashes), split_index| {
                let on_batch = &mut |batch: bagdiff::Batch<'_>| {
                    hashes.extend(batch.spans.iter().map(|span| hasher.hash_one(&batch.bytes[span.range()])));
                    Ok(())
                };
                reader.read(split_index, None, on_batch).map(drop)
            },
        )?;
        fingerprints.extend(workers.into_iter().flat_map(|(_, hashes)| hashes));
    }

    let find_pair = |position: u64| {
        let run = runs.get(runs.partition_point(|run| run.get_end(Side::Left) <= position))?;
        Some([position, run.starts[1] + position.checked_sub(run.starts[0])?])
    };
    let (copies, split_count) = (Mutex::new(Vec::new()), inputs[0].count_splits());
    resources.progress.begin_stage("finding the differences", split_count as u64);
    resources.run_tasks(
        split_count,
        || sources[0].open_reader(),
        |reader, split_index| {
            if lock(&copies).len() > max_count {
                return Ok(());
            }
            let on_batch = &mut |batch: bagdiff::Batch<'_>| {
                let spans = batch.spans.iter();
                for span in
                    spans.filter(|span| fingerprints.contains(&hasher.hash_one(&batch.bytes[span.range()])))
                {
                    let pair = find_pair(inputs[0].split_starts[split_index] + u64::from(span.row_index));
                    let mut copies = lock(&copies);
                    if copies.len() <= max_count {
                        copies.extend(pair);
                    }
                }
                Ok(())
            };
            reader.read(split_index, None, on_batch).map(drop)
        },
    )?;
    Ok(std::mem::take(&mut lock(&copies)))
}

/// Returns the key or, without one, a column whose values seem to be unique, or else all compared columns.
fn choose_fingerprint_columns<'a>(plan: &'a Plan, left: &ColumnarInput<'_>) -> Result<&'a [ColumnPair]> {
    let (pairs, key_count) = (&plan.columns().compared[..], plan.columns().key_count);
    if key_count > 0 {
        return Ok(&pairs[..key_count]);
    }
    let (hasher, mut scratch) = (RandomState::default(), Scratch::default());
    for pair in pairs.chunks(1).take(MAX_SAMPLED_COLUMNS) {
        let spec = plan.create_partial_encoding(Side::Left, pair);
        let Some(sample) = left.columnar.decode_split(0, spec.projection.as_deref())?.next().transpose()?
        else {
            break;
        };
        let (rows, mut hashes) = (Vec::from_iter(0..sample.row_count.min(SAMPLE_ROWS)), HashSet::default());
        sample.emit_arrays(&mut |batch| {
            if let RowBatch::Arrow(batch) = batch {
                batch.visit_column(pair[0][Side::Left], &rows, |_, value| {
                    hashes.insert(hasher.hash_one(spec.columns[0].encoder.encode_to_scratch(
                        &value,
                        false,
                        &mut scratch,
                    )));
                });
            }
            Ok(())
        })?;
        if hashes.len() == rows.len() {
            return Ok(pair);
        }
    }
    Ok(pairs)
}

/// The selected rows of a source or a reader, with their original row ids.
struct SelectedSource<'a, T> {
    inner: T,
    rows: &'a SelectedRows,
}

impl<S: RecordSource + ?Sized> RecordSource for SelectedSource<'_, &S> {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact(self.rows.positions.len() as u64, self.rows.count_splits()))
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        Box::new(SelectedSource { inner: self.inner.open_reader(), rows: self.rows })
    }
}

impl RecordReader for SelectedSource<'_, Box<dyn RecordReader + '_>> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: BatchCallback<'_>,
    ) -> Result<bool> {
        let Some(mut selected) = self.rows.list_rows(split_index) else { return Ok(false) };
        selected.retain(|row| rows.is_none_or(|rows| rows.binary_search(row).is_ok()));
        if selected.is_empty() { Ok(true) } else { self.inner.read(split_index, Some(&selected), on_batch) }
    }
}
