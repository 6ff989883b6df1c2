//! The peak memory of a search for suggestions, estimated from the records before they are stored.

use super::neighbours::estimate_blocking_key_count;
use super::tokens::{Token, estimate_token_counts};
use crate::{Error, MemoryShare, Resources, Result};

/// A record's duplicate group and its neighbour pairs, with their features and candidates.
const BYTES_PER_RECORD: usize = 480;
/// A token, and its entry in the frequency table.
const BYTES_PER_TOKEN: usize = size_of::<Token>() + 32;
/// A blocking key's partition entry, posting and posting list location.
const BYTES_PER_BLOCKING_KEY: usize = 12;

/// The memory that [`suggest`](super::suggest) needs for some records, including their
/// [`UnmatchedRecords`](super::UnmatchedRecords). It stores no record, so a caller can check it first.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryEstimate {
    record_count: usize,
    blocking_key_count: usize,
    bytes: usize,
}

impl MemoryEstimate {
    /// Adds a record of either side.
    pub fn add_record(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut cell_bytes = 0;
        let cells = cells.into_iter().inspect(|cell| cell_bytes += size_of::<usize>() + cell.as_ref().len());
        let (token_count, symbol_count) = estimate_token_counts(cells);
        let blocking_key_count = estimate_blocking_key_count(token_count, symbol_count);
        // A growing buffer is copied, so its old and its new allocation exist together.
        let buffer_bytes = (cell_bytes + symbol_count * size_of::<char>()) * 3 / 2;
        self.record_count += 1;
        self.blocking_key_count += blocking_key_count;
        self.bytes += BYTES_PER_RECORD
            + buffer_bytes
            + token_count * BYTES_PER_TOKEN
            + blocking_key_count * BYTES_PER_BLOCKING_KEY;
    }

    /// Checks the estimate, plus the `result_bytes` that the caller allocates for the suggestions.
    ///
    /// # Errors
    ///
    /// [`Error::Usage`] if the sum exceeds the budget of [`MemoryShare::UnmatchedRows`], or the records
    /// exceed the 32-bit indices of the search.
    pub fn check_budget(&self, result_bytes: usize, resources: &Resources) -> Result<()> {
        let Self { record_count, blocking_key_count, bytes } = *self;
        let needed_bytes = bytes.saturating_add(result_bytes);
        let available_bytes = resources.get_budget(MemoryShare::UnmatchedRows);
        if needed_bytes > available_bytes {
            let (needed, available) = (needed_bytes.div_ceil(1 << 20), available_bytes >> 20);
            let message = format!(
                "needs about {needed} MiB for {record_count} unmatched rows, but {available} MiB is available"
            );
            let hint = "increase `memory`, or reduce the unmatched rows with `key` or `loose`";
            return Err(Error::invalid_option("suggest", message).with_hint(hint));
        }
        // Every record is counted with at least one key, so this also bounds the record indices.
        if u32::try_from(blocking_key_count).is_err() {
            let message = format!(
                "supports fewer than 2^32 blocking keys, but {record_count} unmatched rows have about \
                 {blocking_key_count}"
            );
            let hint = "reduce the unmatched rows with `key` or `loose`";
            return Err(Error::invalid_option("suggest", message).with_hint(hint));
        }
        Ok(())
    }
}
