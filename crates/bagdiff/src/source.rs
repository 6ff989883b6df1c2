//! The input interface of the engine: numbered splits that can be read in parallel and more than once.

use std::ops::Range;

use crate::Result;

/// One of the two inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first input.
    Left,
    /// The second input.
    Right,
}

impl Side {
    /// Both sides, in the order of a [`PerSide`].
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// Returns the opposite side.
    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    /// Returns `"left"` or `"right"`.
    pub fn name(self) -> &'static str {
        ["left", "right"][self as usize]
    }
}

/// One value for each side, indexed by [`Side`].
pub type PerSide<T> = [T; 2];

impl<T> std::ops::Index<Side> for PerSide<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> std::ops::IndexMut<Side> for PerSide<T> {
    #[inline(always)]
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

/// Identifies a row of one side. Row ids are ordered as the input is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowId(pub(crate) u64);

impl RowId {
    const ROW_BITS: u32 = 20;
    /// The maximum number of rows in a split. [`compare`](crate::compare::compare) fails for a larger one.
    pub const MAX_SPLIT_ROWS: usize = 1 << Self::ROW_BITS;

    /// Creates the id of a row. Panics unless `row_index` is below [`MAX_SPLIT_ROWS`](Self::MAX_SPLIT_ROWS).
    #[inline]
    pub fn new(split_index: usize, row_index: u32) -> Self {
        assert!((row_index as usize) < Self::MAX_SPLIT_ROWS, "row_index must be below MAX_SPLIT_ROWS");
        Self((split_index as u64) << Self::ROW_BITS | u64::from(row_index))
    }

    /// Returns the index of the split.
    pub fn split_index(self) -> usize {
        (self.0 >> Self::ROW_BITS) as usize
    }

    /// Returns the index of the row in its split.
    pub fn row_index(self) -> u32 {
        self.0 as u32 % Self::MAX_SPLIT_ROWS as u32
    }
}

/// The location of one record in a [`Batch`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RecordSpan {
    /// The offset of its first byte.
    pub start: u32,
    /// The offset past its last byte.
    pub end: u32,
    /// The length of the prefix that is its key, or 0 if the key is absent or empty.
    pub key_len: u32,
    /// The index of its row in the split. Indices ascend, and skip rows that are not records, such as blank lines.
    pub row_index: u32,
}

impl RecordSpan {
    /// Returns the byte range of the record.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Records in canonical encoding: two are equal if and only if their bytes are.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The bytes that the spans point into.
    pub bytes: &'a [u8],
    /// One span for each record.
    pub spans: &'a [RecordSpan],
}

impl Batch<'_> {
    /// A number of records that keeps a batch in the L1 cache.
    pub const MAX_RECORDS: usize = 1024;
    /// The maximum size of a batch, and so of a record.
    pub const MAX_BYTES: usize = 1 << 30;
}

/// The estimated size of a source. It affects the plan and never the result.
#[derive(Clone, Copy, Debug, Default)]
pub struct SizeEstimate {
    /// The number of records.
    pub record_count: u64,
    /// The number of splits.
    pub split_count: u64,
    /// The counts may be wrong by a large factor, as for a compressed file.
    pub is_approximate: bool,
}

impl SizeEstimate {
    /// Creates the estimate of a source whose counts are known.
    pub fn exact(record_count: u64, split_count: usize) -> Self {
        Self { record_count, split_count: split_count as u64, is_approximate: false }
    }
}

/// One side of a comparison.
pub trait RecordSource: Sync {
    /// Returns its size, or `None` if that is unknown, as for a pipe.
    fn estimate_size(&self) -> Option<SizeEstimate>;

    /// Opens a reader for one thread.
    fn open_reader(&self) -> Box<dyn RecordReader + '_>;

    /// Describes how a line of [`RecordReader::load_text`] becomes a record.
    ///
    /// Two sources with equal descriptions must give equal records for equal lines, wherever those lines are. Such
    /// lines of the right source may then never be passed to [`RecordReader::read`].
    fn describe_line_syntax(&self) -> Option<String> {
        None
    }
}

/// The text of a split, before it is parsed.
#[derive(Clone, Copy)]
pub struct SplitText<'a> {
    /// The text.
    pub bytes: &'a [u8],
    /// Row `i` is line `i`, where only LF ends a line, and the source's line syntax applies to it.
    pub has_line_rows: bool,
}

/// Receives the batches that a [`RecordReader`] reads.
pub type BatchCallback<'a> = &'a mut dyn FnMut(Batch<'_>) -> Result<()>;

/// Reads splits of a [`RecordSource`], and reuses its buffers for them.
pub trait RecordReader: Send {
    /// Passes the records of a split to `on_batch` in order. Returns false if the source has no such split.
    ///
    /// `rows` selects rows by ascending index. Every read of a split must return the same records.
    fn read(&mut self, split_index: usize, rows: Option<&[u32]>, on_batch: BatchCallback<'_>)
    -> Result<bool>;

    /// Loads the text of a split for the next [`read`](Self::read). Returns `None` if the source has no such split
    /// or no [line syntax](RecordSource::describe_line_syntax).
    ///
    /// `counterpart` is the text that it will be aligned with. If the end of the split is not yet decided, it
    /// should be the line that ends `counterpart`.
    fn load_text(
        &mut self,
        _split_index: usize,
        _counterpart: Option<&[u8]>,
    ) -> Result<Option<SplitText<'_>>> {
        Ok(None)
    }
}

/// Appends `input[range]` to `output`. A short range is copied at a fixed size and then truncated, which avoids an
/// unpredictable branch on its length.
#[inline(always)]
pub fn append_range(output: &mut Vec<u8>, input: &[u8], range: Range<usize>) {
    let end = output.len() + range.len();
    match input[range.start..].first_chunk::<32>() {
        Some(window) if range.len() <= window.len() => {
            output.extend_from_slice(window);
            output.truncate(end);
        }
        _ => output.extend_from_slice(&input[range]),
    }
}
