//! Undecoded rows, which one thread appends in splits while others read them.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use bagdiff::spill::{Page, SpillManager};
use bagdiff::{Error, Resources, Result, SizeEstimate, lock};

use crate::driver::{CancelToken, RowDecoder, RowSink};

/// A split is complete at this size, at which it fits in the L2 cache.
const SPLIT_BYTES: usize = 256 << 10;

/// Consecutive rows, each after its length as a native `u32`.
pub(crate) struct Split {
    pub page: Page,
    /// The number of rows in the earlier splits.
    pub first_row: u64,
    pub row_count: usize,
}

#[derive(Default)]
struct SpoolState {
    splits: Vec<Arc<Split>>,
    /// The total number of rows or the error, once the stream has ended.
    outcome: Option<Result<u64>>,
}

#[derive(Default)]
pub(crate) struct Spool {
    state: Mutex<SpoolState>,
    state_changed: Condvar,
    /// Set before the first split is appended.
    pub decoder: OnceLock<Box<dyn RowDecoder>>,
    /// The spool of the other side, which fails with this one so that no reader waits for its rows.
    pub peer: OnceLock<Weak<Spool>>,
}

impl Spool {
    fn wait_until_available(&self, split_index: usize) -> MutexGuard<'_, SpoolState> {
        let is_pending =
            |state: &mut SpoolState| state.outcome.is_none() && state.splits.len() <= split_index;
        self.state_changed.wait_while(lock(&self.state), is_pending).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a split. Returns `None` only if the stream ended before it without an error.
    pub fn wait_for_split(&self, split_index: usize) -> Result<Option<Arc<Split>>> {
        let state = self.wait_until_available(split_index);
        match &state.outcome {
            Some(Err(error)) => Err(clone_error(error)),
            _ => Ok(state.splits.get(split_index).cloned()),
        }
    }

    /// Waits for the first split, so that the size of a small table is exact.
    pub fn estimate_size(&self, estimated_row_count: Option<u64>) -> Option<SizeEstimate> {
        let state = self.wait_until_available(0);
        if let Some(Ok(row_count)) = state.outcome {
            return Some(SizeEstimate::exact(row_count, state.splits.len()));
        }
        let rows_per_split = state.splits.first()?.row_count as u64;
        let record_count = estimated_row_count.filter(|&row_count| row_count > rows_per_split)?;
        Some(SizeEstimate {
            record_count,
            split_count: record_count / rows_per_split + 1,
            is_approximate: true,
        })
    }

    /// Ends the stream, unless it has ended.
    pub fn close(&self, last_split: Option<Split>, outcome: Result<u64>) {
        let mut state = lock(&self.state);
        state.splits.extend(last_split.map(Arc::new));
        state.outcome.get_or_insert(outcome);
        self.state_changed.notify_all();
    }
}

/// Copies an error of a stream, which every reader returns.
fn clone_error(error: &Error) -> Error {
    let clone_source = |source: &io::Error| io::Error::new(source.kind(), source.to_string());
    match error {
        Error::Read { name, source } => Error::Read { name: name.clone(), source: clone_source(source) },
        Error::Input { name, line, message, hint } => {
            Error::Input { name: name.clone(), line: *line, message: message.clone(), hint: hint.clone() }
        }
        Error::Spill { directory, source } => {
            Error::Spill { directory: directory.clone(), source: clone_source(source) }
        }
        Error::Cancelled => Error::Cancelled,
        other => Error::usage(other.to_string()),
    }
}

/// Appends rows to a [`Spool`].
pub(crate) struct SpoolWriter {
    pub spool: Arc<Spool>,
    pub name: String,
    pub token: CancelToken,
    spill_manager: SpillManager,
    max_row_bytes: usize,
    buffer: Vec<u8>,
    /// The number of rows before those in `buffer`.
    first_row: u64,
    buffered_row_count: usize,
}

impl SpoolWriter {
    pub fn new(name: &str, spill_manager: &SpillManager, resources: &Resources) -> Self {
        Self {
            spool: Arc::default(),
            name: name.into(),
            token: CancelToken::new(&resources.progress),
            spill_manager: spill_manager.clone(),
            max_row_bytes: resources.max_record_bytes(),
            buffer: Vec::new(),
            first_row: 0,
            buffered_row_count: 0,
        }
    }

    fn take_split(&mut self) -> Result<Split> {
        let page = match self.spill_manager.try_store_in_memory(&self.buffer) {
            Some(page) => page,
            None => self.spill_manager.store_page(&mut self.buffer)?,
        };
        let split = Split { page, first_row: self.first_row, row_count: self.buffered_row_count };
        self.buffer.clear();
        self.first_row += std::mem::take(&mut self.buffered_row_count) as u64;
        Ok(split)
    }

    #[cold]
    fn flush_split(&mut self) {
        match self.take_split() {
            Ok(split) => {
                lock(&self.spool.state).splits.push(split.into());
                self.spool.state_changed.notify_all();
            }
            Err(error) => self.fail(error),
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.buffer.clear();
        if let Some(peer) = self.spool.peer.get().and_then(Weak::upgrade) {
            peer.close(None, Err(clone_error(&error)));
        }
        self.spool.close(None, Err(error));
        self.token.cancel();
    }

    /// Ends the stream with the driver's `result`.
    pub fn finish(mut self, result: Result<()>) {
        match result.and_then(|()| (self.buffered_row_count > 0).then(|| self.take_split()).transpose()) {
            Ok(last_split) => self.spool.close(last_split, Ok(self.first_row)),
            Err(error) => self.fail(error),
        }
    }
}

impl RowSink for SpoolWriter {
    fn set_decoder(&mut self, decoder: Box<dyn RowDecoder>) {
        let _ = self.spool.decoder.set(decoder);
    }

    fn push_row(&mut self, row: &[u8]) {
        if row.len() > self.max_row_bytes {
            let line = self.first_row + self.buffered_row_count as u64 + 1;
            let message = format!("the row has {} bytes, and the limit is {}", row.len(), self.max_row_bytes);
            let hint = "increase `memory`, or exclude its largest column with `ignore`";
            return self.fail(Error::input_at(&self.name, line, message).with_hint(hint));
        }
        self.buffer.extend_from_slice(&(row.len() as u32).to_ne_bytes());
        self.buffer.extend_from_slice(row);
        self.buffered_row_count += 1;
        if self.buffer.len() >= SPLIT_BYTES {
            self.flush_split();
        }
    }
}

/// Readers must not wait forever for a thread that panicked or could not be spawned.
impl Drop for SpoolWriter {
    fn drop(&mut self) {
        self.spool.close(None, Err(Error::input(&self.name, "the thread that reads the rows failed")));
    }
}
