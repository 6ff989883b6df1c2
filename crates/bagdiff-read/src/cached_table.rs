//! Caches sparse selections of rows, so that printing a difference does not decode its split a third time.

use std::sync::{Arc, Mutex};

use bagdiff::spill::SpillManager;
use bagdiff::{MemoryShare, RecordSource, Resources, Result, SizeEstimate, SplitText, lock};
use foldhash::HashMap;

use crate::table::{
    ColumnarTable, RowBatch, RowBatchCallback, ScanRequest, Table, TableReader, ValueBatch,
    ValueBatchCallback,
};
use crate::{RowCodec, TableSchema};

/// A larger cache saves no time, whatever the memory limit.
const MAX_CACHE_BYTES: usize = 48 << 20;
/// A selection is sparse if it has at most one row in this many, or at most [`SMALL_SELECTION_ROWS`].
const SPARSE_ROW_RATIO: usize = 4;
const SMALL_SELECTION_ROWS: usize = 256;
/// The bytes of `requested_rows` and `row_offsets` for each row.
const INDEX_BYTES_PER_ROW: usize = size_of::<u32>() + size_of::<(u32, usize)>();
/// The bytes of a map entry, a [`CachedRows`] and its allocations for each split.
const OVERHEAD_BYTES_PER_SPLIT: usize = 192;

fn is_sparse(rows: &[u32]) -> bool {
    rows.len() <= SMALL_SELECTION_ROWS.max(rows.last().map_or(0, |&last| last as usize / SPARSE_ROW_RATIO))
}

/// The cached selection of one split.
#[derive(Clone, Default)]
struct CachedRows {
    requested_rows: Vec<u32>,
    /// The index and the offset in `bytes` of each requested row that is not blank.
    row_offsets: Vec<(u32, usize)>,
    bytes: Vec<u8>,
    is_nfc: bool,
}

/// A table that returns the same rows as the one it wraps, and caches the largest sparse selection of each split.
pub struct CachedTable {
    inner: Box<dyn Table>,
    budget: SpillManager,
    splits: Mutex<HashMap<usize, Arc<CachedRows>>>,
    resources: Resources,
}

impl CachedTable {
    /// Wraps `inner`.
    pub fn new(inner: Box<dyn Table>, resources: &Resources) -> Self {
        Self { inner, budget: make_budget(resources), splits: Mutex::default(), resources: resources.clone() }
    }

    /// Empties the cache and releases its budget if the schema `has_changed`, which it returns.
    fn invalidate_if(&mut self, has_changed: bool) -> bool {
        if has_changed {
            (self.splits, self.budget) = (Mutex::default(), make_budget(&self.resources));
        }
        has_changed
    }
}

fn make_budget(resources: &Resources) -> SpillManager {
    SpillManager::new(resources, resources.get_budget(MemoryShare::CachedRows).min(MAX_CACHE_BYTES))
}

impl Table for CachedTable {
    fn schema(&self) -> &TableSchema {
        self.inner.schema()
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.inner.estimate_size()
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(CachedReader { table: self, inner: self.inner.open_reader() })
    }

    fn as_record_source(&self) -> Option<&dyn RecordSource> {
        self.inner.as_record_source()
    }

    fn as_columnar(&self) -> Option<&dyn ColumnarTable> {
        self.inner.as_columnar()
    }

    fn cache_rows(&self, split_index: usize, batch: &ValueBatch<'_>) {
        let mut splits = lock(&self.splits);
        if !splits.contains_key(&split_index) && !self.budget.try_reserve(OVERHEAD_BYTES_PER_SPLIT) {
            return;
        }
        let cached = Arc::make_mut(splits.entry(split_index).or_default());
        let is_ascending = cached.requested_rows.last() < batch.locations.first().map(|(index, _)| index);
        if cached.try_append(batch, &self.budget) {
            cached.requested_rows.extend(batch.locations.iter().map(|&(index, _)| index));
            if !is_ascending {
                cached.requested_rows.sort();
                cached.row_offsets.sort();
            }
        }
    }

    fn estimate_reader_memory(&self) -> usize {
        self.inner.estimate_reader_memory()
    }

    fn describe_line_syntax(&self) -> Option<String> {
        self.inner.describe_line_syntax()
    }

    fn list_notes(&self) -> Vec<String> {
        self.inner.list_notes()
    }

    fn infer_null_columns(&mut self, columns: &[usize], resources: &Resources) -> Result<bool> {
        let has_changed = self.inner.infer_null_columns(columns, resources)?;
        Ok(self.invalidate_if(has_changed))
    }

    fn infer_full_schema(&mut self, resources: &Resources) -> Result<bool> {
        let has_changed = self.inner.infer_full_schema(resources)?;
        Ok(self.invalidate_if(has_changed))
    }
}

struct CachedReader<'a> {
    table: &'a CachedTable,
    inner: Box<dyn TableReader + 'a>,
}

impl TableReader for CachedReader<'_> {
    fn load_text(&mut self, split_index: usize, counterpart: Option<&[u8]>) -> Result<Option<SplitText<'_>>> {
        self.inner.load_text(split_index, counterpart)
    }

    fn scan(&mut self, request: ScanRequest<'_>, on_batch: RowBatchCallback<'_>) -> Result<bool> {
        if request.rows.is_some_and(is_sparse) {
            self.read(request.split_index, request.rows, &mut |batch| on_batch(RowBatch::Values(batch)))
        } else {
            self.inner.scan(request, on_batch)
        }
    }

    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        let Self { table, inner } = self;
        let Some(requested_rows @ &[_, ..]) = rows else { return inner.read(split_index, rows, on_batch) };
        let cached = lock(&table.splits).get(&split_index).cloned();
        if let Some(cached) = &cached
            && requested_rows.iter().all(|row| cached.requested_rows.binary_search(row).is_ok())
        {
            return cached.read(requested_rows, table.schema().columns.len(), on_batch).map(|()| true);
        } else if !is_sparse(requested_rows)
            || cached.is_some_and(|cached| cached.requested_rows.len() >= requested_rows.len())
        {
            return inner.read(split_index, rows, on_batch);
        }
        let mut cached = CachedRows { is_nfc: true, ..CachedRows::default() };
        let mut is_within_budget = table.budget.try_reserve(OVERHEAD_BYTES_PER_SPLIT);
        let has_split = inner.read(split_index, rows, &mut |batch| {
            // A sparse row is faster to parse again than to store with all its nulls.
            is_within_budget = is_within_budget
                && batch.present_columns().is_none()
                && cached.try_append(batch, &table.budget);
            on_batch(batch)
        })?;
        if has_split && is_within_budget {
            cached.bytes.shrink_to_fit();
            cached.requested_rows = requested_rows.into();
            lock(&table.splits).insert(split_index, cached.into());
        }
        Ok(has_split)
    }
}

impl CachedRows {
    /// Stores the rows of `batch`, and returns true, if they fit in `budget`.
    fn try_append(&mut self, batch: &ValueBatch<'_>, budget: &SpillManager) -> bool {
        let (byte_count, row_count) = (self.bytes.len(), self.row_offsets.len());
        for row in batch.iter() {
            self.row_offsets.push((row.index, self.bytes.len()));
            RowCodec::write(&row, &mut self.bytes);
        }
        self.is_nfc &= batch.is_nfc;
        let is_within_budget =
            budget.try_reserve(self.bytes.len() - byte_count + INDEX_BYTES_PER_ROW * batch.locations.len());
        if !is_within_budget {
            self.bytes.truncate(byte_count);
            self.row_offsets.truncate(row_count);
        }
        is_within_budget
    }

    fn read(&self, rows: &[u32], width: usize, on_batch: ValueBatchCallback<'_>) -> Result<()> {
        let (mut batch, mut values) = (ValueBatch::new(0, width, self.is_nfc), Vec::new());
        let find_entry = |row| self.row_offsets.binary_search_by_key(row, |&(index, _)| index).ok();
        for (_, offset) in rows.iter().filter_map(find_entry).map(|entry| self.row_offsets[entry]) {
            let row = RowCodec::read(&mut &self.bytes[offset..], width, &mut values);
            let (index, line) = (row.index, row.line);
            if row.file_index != batch.file_index {
                batch.flush(on_batch)?;
                batch.file_index = row.file_index;
            }
            batch.push_row(index, line, values.iter().copied(), on_batch)?;
        }
        batch.flush(on_batch)
    }
}
