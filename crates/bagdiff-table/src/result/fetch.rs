//! Fetches the rows that the engine reported, as they were written and in input order.

use std::sync::{Mutex, OnceLock};

use bagdiff::compare::{CompareResult, RowDiff, RowStatus};
use bagdiff::spill::{self, Sorter, SpillManager};
use bagdiff::{Error, MemoryShare, Resources, Result, RowId, Side, lock};
use bagdiff_read::{Row, RowCodec, TableReader};

use super::changes::ChangedPairs;
use super::key_order::{RunWriter, SortedRows};
use super::{DiffKind, DiffRow, Review};
use crate::encoding::cell::Scratch;
use crate::execute::{OpenInputs, RunResult};
use crate::options::Only;
use crate::plan::Plan;

/// A thread passes on its output when it has this many bytes.
const OUTPUT_CHUNK_BYTES: usize = 256 << 10;
/// One more thread is started for each this many rows of the input.
const ROWS_PER_THREAD: u64 = 50_000;
/// Up to this many reported rows of a split are read together, whatever their status, so that the table can
/// cache them for the next request.
const MAX_PREFETCHED_ROWS: usize = 512;

/// Two tables and the result of their comparison.
pub(crate) struct ComparedTables {
    pub inputs: OpenInputs,
    pub plan: Plan,
    pub result: CompareResult,
    pub rejected_counts: [u64; 2],
    pub resources: Resources,
    pub review: Review,
    changed_pairs: OnceLock<ChangedPairs>,
    /// For each of [`DiffKind::DIFFERENCES`], its rows in key order.
    sorted_rows: [OnceLock<SortedRows>; 3],
}

/// One thread's reader and buffers.
struct RowFetcher<'a> {
    compared: &'a ComparedTables,
    side: Side,
    reader: Box<dyn TableReader + 'a>,
    row_diffs: Vec<RowDiff>,
    row_indices: Vec<u32>,
}

fn is_changed(row_diff: &RowDiff) -> bool {
    matches!(row_diff.status, RowStatus::Changed(_))
}

impl<'a> RowFetcher<'a> {
    fn new(compared: &'a ComparedTables, side: Side) -> Self {
        let reader = compared.inputs.tables()[side].open_reader();
        Self { compared, side, reader, row_diffs: Vec::new(), row_indices: Vec::new() }
    }

    /// Visits the first `limit` reported rows of a split that satisfy `predicate`.
    #[inline]
    fn visit_reported(
        &mut self,
        split_index: usize,
        predicate: impl Fn(&RowDiff) -> bool,
        mut limit: u64,
        mut on_row: impl FnMut(Row<'_>, &RowDiff) -> Result<()>,
    ) -> Result<()> {
        self.compared.result.read_row_diffs(self.side, split_index, &mut self.row_diffs)?;
        if !self.row_diffs.iter().any(&predicate) {
            return Ok(());
        } else if self.row_diffs.len() > MAX_PREFETCHED_ROWS {
            self.row_diffs.retain(&predicate);
            self.row_diffs.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
        }
        self.row_indices.clear();
        self.row_indices.extend(self.row_diffs.iter().map(|row_diff| row_diff.row_index));
        let mut row_diffs = self.row_diffs.iter();
        self.reader.read(split_index, Some(&self.row_indices), &mut |batch| {
            for row in batch.iter() {
                let row_diff =
                    row_diffs.next().filter(|next| next.row_index == row.index).ok_or(Error::InputChanged)?;
                if predicate(row_diff) && limit > 0 {
                    limit -= 1;
                    on_row(row, row_diff)?;
                }
            }
            Ok(())
        })?;
        row_diffs.next().map_or(Ok(()), |_| Err(Error::InputChanged))
    }

    /// Visits the first `limit` rows of one `kind` in a split.
    #[inline]
    fn visit_split(
        &mut self,
        kind: DiffKind,
        split_index: usize,
        mut limit: u64,
        mut on_row: impl FnMut(DiffRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let compared = self.compared;
        match kind {
            DiffKind::Only(_) => {
                let is_unmatched = |row_diff: &RowDiff| row_diff.status == RowStatus::Unmatched;
                self.visit_reported(split_index, is_unmatched, limit, |row, row_diff| {
                    on_row(DiffRow::new(row, row_diff.multiplicity))
                })
            }
            DiffKind::Changed => {
                let mut pairs = compared.get_changed_pairs()?.open_cursor(&compared.plan, split_index)?;
                self.visit_reported(split_index, is_changed, limit, |row, row_diff| {
                    pairs.visit_next(row, row_diff.multiplicity, &mut on_row)
                })?;
                pairs.finish()
            }
            DiffKind::Matched => {
                compared.result.read_row_diffs(self.side, split_index, &mut self.row_diffs)?;
                let (mut row_diffs, mut scratch) = (self.row_diffs.iter().peekable(), Scratch::default());
                let spec = compared.plan.encoding(self.side);
                self.reader
                    .read(split_index, None, &mut |batch| {
                        for row in batch.iter() {
                            let is_reported = row_diffs.next_if(|next| next.row_index == row.index).is_some();
                            if !is_reported
                                && limit > 0
                                && spec.accepts(|index| row.values[index], batch.is_nfc, &mut scratch)
                            {
                                limit -= 1;
                                on_row(DiffRow::new(row, [0; 2]))?;
                            }
                        }
                        Ok(())
                    })
                    .map(drop)
            }
        }
    }
}

impl ComparedTables {
    pub fn new(inputs: OpenInputs, plan: Plan, run: RunResult, resources: Resources) -> Self {
        Self {
            inputs,
            plan,
            result: run.result,
            rejected_counts: run.rejected_counts,
            resources,
            review: Review::default(),
            changed_pairs: OnceLock::new(),
            sorted_rows: Default::default(),
        }
    }

    pub fn count_rows(&self, kind: DiffKind) -> u64 {
        match kind {
            DiffKind::Only(side) => self.result.counts.only(side),
            DiffKind::Changed => self.result.counts.changed,
            DiffKind::Matched => self.result.counts.matched,
        }
    }

    /// Passes `on_row` the first `limit` rows of one `kind`, in input order, on the caller's thread.
    pub fn visit_rows(
        &self,
        kind: DiffKind,
        limit: u64,
        mut on_row: impl FnMut(DiffRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut remaining = limit.min(self.count_rows(kind));
        if remaining == 0 {
            return Ok(());
        } else if let Some(rows) = self.get_sorted_rows(kind)? {
            return rows.visit_rows(&self.plan, kind, limit, on_row);
        }
        let mut fetcher = RowFetcher::new(self, kind.side());
        for split_index in 0..self.prepare_splits(kind)? {
            self.resources.progress.check_cancelled()?;
            fetcher.visit_split(kind, split_index, remaining, |row| {
                remaining -= 1;
                on_row(row)
            })?;
            if remaining == 0 {
                break;
            }
        }
        self.check_unchanged(kind)
    }

    /// Passes `on_row` every row of one `kind`, on several threads, each with a state from `create_state`.
    /// Returns the states.
    pub fn fold_rows<S: Send>(
        &self,
        kind: DiffKind,
        create_state: impl Fn() -> S + Sync,
        on_row: impl Fn(&mut S, DiffRow<'_>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let states = self.get_workers(kind).run_tasks(
            self.prepare_splits(kind)?,
            || (RowFetcher::new(self, kind.side()), create_state()),
            |(fetcher, state), split_index| {
                fetcher.visit_split(kind, split_index, u64::MAX, |row| on_row(state, row))
            },
        )?;
        self.check_unchanged(kind)?;
        Ok(states.into_iter().map(|(_, state)| state).collect())
    }

    /// Calls `render` to append each row of one `kind` to a buffer, on several threads, and passes `sink` the
    /// non-empty buffers in input order.
    pub fn render_rows(
        &self,
        kind: DiffKind,
        render: impl Fn(DiffRow<'_>, &mut Vec<u8>) + Sync,
        mut sink: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        let split_count = self.prepare_splits(kind)?;
        if split_count == 0 {
            return Ok(());
        } else if let Some(rows) = self.get_sorted_rows(kind)? {
            let mut output = Vec::new();
            rows.visit_rows(&self.plan, kind, u64::MAX, |row| {
                render(row, &mut output);
                if output.len() < OUTPUT_CHUNK_BYTES { Ok(()) } else { sink(&std::mem::take(&mut output)) }
            })?;
            return if output.is_empty() { Ok(()) } else { sink(&output) };
        }
        let buffer_pool = Mutex::new(Vec::<Vec<u8>>::new());
        let take_buffer = || lock(&buffer_pool).pop().unwrap_or_default();
        self.resources.progress.begin_stage("writing", split_count as u64);
        self.get_workers(kind).map_ordered(
            split_count,
            || RowFetcher::new(self, kind.side()),
            |fetcher, split_index, emit| {
                let mut output = take_buffer();
                fetcher.visit_split(kind, split_index, u64::MAX, |row| {
                    render(row, &mut output);
                    if output.len() < OUTPUT_CHUNK_BYTES {
                        Ok(())
                    } else {
                        emit(std::mem::replace(&mut output, take_buffer()))
                    }
                })?;
                if !output.is_empty() {
                    return emit(output);
                }
                lock(&buffer_pool).push(output);
                Ok(())
            },
            |mut output: Vec<u8>| {
                sink(&output)?;
                output.clear();
                lock(&buffer_pool).push(output);
                Ok(())
            },
        )?;
        self.check_unchanged(kind)
    }

    /// Passes `on_row` the reported row of `side` that has this `row_id`.
    pub fn visit_row(&self, side: Side, row_id: RowId, mut on_row: impl FnMut(DiffRow<'_>)) -> Result<()> {
        let is_requested = |row_diff: &RowDiff| row_diff.row_index == row_id.row_index();
        RowFetcher::new(self, side).visit_reported(row_id.split_index(), is_requested, 1, |row, row_diff| {
            on_row(DiffRow::new(row, row_diff.multiplicity));
            Ok(())
        })
    }

    /// Returns how many splits to search for rows of this `kind`, after computing what the search requires.
    fn prepare_splits(&self, kind: DiffKind) -> Result<usize> {
        let options = self.plan.options();
        if self.count_rows(kind) == 0 {
            return Ok(0);
        } else if kind == DiffKind::Matched && options.sides[0].unique && options.only != Some(Only::Both) {
            return Err(Error::usage("the matched rows were not told apart from the dropped duplicates")
                .with_hint("with `unique`, also set `only=both`"));
        } else if kind == DiffKind::Changed {
            self.get_changed_pairs()?;
        }
        Ok(self.result.split_counts[kind.side()])
    }

    fn check_unchanged(&self, kind: DiffKind) -> Result<()> {
        let own_side = [kind.side()];
        self.inputs.check_known_files(
            if kind == DiffKind::Changed { &Side::BOTH } else { &own_side },
            &self.resources,
        )
    }

    fn get_workers(&self, kind: DiffKind) -> Resources {
        let input_rows = [self.result.counts.left, self.result.counts.right][kind.side()];
        self.resources
            .with_max_threads((input_rows / ROWS_PER_THREAD + 1).min(self.count_rows(kind)) as usize)
    }

    /// Returns the rows of this `kind` in key order, if there is a key and they are from a database.
    fn get_sorted_rows(&self, kind: DiffKind) -> Result<Option<&SortedRows>> {
        let index = DiffKind::DIFFERENCES.iter().position(|&difference| difference == kind);
        let Some(index) =
            index.filter(|_| self.inputs.is_database[kind.side()] && self.plan.columns().key_count > 0)
        else {
            return Ok(None);
        };
        if self.sorted_rows[index].get().is_none() {
            // The three kinds and the open runs of all threads share one budget.
            let budget = self.resources.get_budget(MemoryShare::ChangedRowSort) / 4;
            let spill = SpillManager::new(&self.resources, budget);
            let create_writer =
                || RunWriter::new(&self.plan, kind.side(), &spill, budget / self.resources.threads);
            let rows = SortedRows::new(self.fold_rows(kind, create_writer, RunWriter::push)?)?;
            self.sorted_rows[index].get_or_init(|| rows);
        }
        Ok(self.sorted_rows[index].get())
    }

    /// Returns the changed pairs. The first call sorts their right rows by their left rows.
    fn get_changed_pairs(&self) -> Result<&ChangedPairs> {
        if let Some(pairs) = self.changed_pairs.get() {
            return Ok(pairs);
        }
        let (resources, [left_splits, right_splits]) =
            (self.get_workers(DiffKind::Changed), self.result.split_counts);
        let spill = SpillManager::new(&resources, resources.get_budget(MemoryShare::ChangedRows));
        let sorter = Sorter::new(
            &spill,
            left_splits,
            resources.get_budget(MemoryShare::ChangedRowSort) / resources.threads,
        );
        resources.progress.begin_stage("pairing the changed rows", right_splits as u64);
        let workers = resources.run_tasks(
            right_splits,
            || (RowFetcher::new(self, Side::Right), sorter.open_writer(), Vec::new()),
            |(fetcher, writer, serialized), split_index| {
                fetcher.visit_reported(split_index, is_changed, u64::MAX, |row, row_diff| {
                    let RowStatus::Changed(left_row_id) = row_diff.status else { return Ok(()) };
                    serialized.clear();
                    RowCodec::write(&row, serialized);
                    writer.push(spill::Entry::new(left_row_id, 0, serialized))
                })
            },
        )?;
        workers.into_iter().try_for_each(|(_, writer, _)| writer.close())?;
        let pairs = ChangedPairs::new(sorter.finish(&resources)?, left_splits, spill);
        Ok(self.changed_pairs.get_or_init(|| pairs))
    }
}
