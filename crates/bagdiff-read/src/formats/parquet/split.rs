//! Divides the row groups of a file into splits, by their estimated size after decoding.

use std::ops::Range;

use bagdiff::{MemoryShare, Resources, RowId};

use super::footer::{ColumnChunk, RowGroup};

/// The target decoded size of a record batch.
const BATCH_BYTES: u64 = 1 << 20;
/// A batch of a wide table may have this size for each column, to amortize the setup of its arrays.
const BATCH_BYTES_PER_COLUMN: u64 = 40 << 10;
const MAX_BATCH_ROWS: u64 = 8192;
/// The decoded size of a value: a string view or a decimal, with its repetition and definition levels.
const VALUE_BYTES: u64 = 20;
/// The size of a dictionary page and a data page under the default settings of common writers.
const OPEN_PAGES_BYTES: u64 = 2 << 20;
/// Consecutive row groups share a split up to these limits.
const MAX_MERGED_ROWS: u64 = 32 << 10;
const MAX_MERGED_BYTES: u64 = 16 << 20;
const MAX_MERGED_FOOTER_BYTES: u64 = 256 << 10;

/// Consecutive row groups of one file, or a row range of one large row group.
pub(super) struct Split {
    pub file_index: u32,
    /// The byte range of the metadata of its row groups, which is decoded again for each scan.
    pub footer_range: Range<u64>,
    /// The 0-based position in the file of its first row.
    pub first_row: u64,
    pub row_count: u32,
    /// The number of rows of its row group that precede it.
    pub row_offset: u32,
    /// The number of rows to decode at a time.
    pub batch_rows: u16,
}

/// Creates the splits of one file.
pub(super) struct SplitPlanner {
    pub splits: Vec<Split>,
    /// The estimated working memory of a decoder for the most demanding row group.
    pub reader_memory: usize,
    /// The size of all pages after decompression.
    pub uncompressed_bytes: u64,
    file_index: u32,
    max_batch_bytes: u64,
    /// The decoded size of the last split, if it can be extended.
    open_split_bytes: Option<u64>,
}

impl SplitPlanner {
    pub fn new(file_index: u32, resources: &Resources) -> Self {
        let max_batch_bytes =
            (resources.get_budget(MemoryShare::Decoders) / resources.threads.max(1) / 16) as u64;
        Self {
            splits: Vec::new(),
            reader_memory: 0,
            uncompressed_bytes: 0,
            file_index,
            max_batch_bytes,
            open_split_bytes: None,
        }
    }

    /// Returns the number of rows that have been added.
    pub fn count_rows(&self) -> u64 {
        self.splits.last().map_or(0, |split| split.first_row + u64::from(split.row_count))
    }

    /// Adds a `group` of 1 to `u32::MAX` rows.
    pub fn add_row_group(&mut self, group: &RowGroup, footer_range: Range<u64>) {
        let sum = |size: fn(&ColumnChunk) -> u64| group.chunks.iter().map(size).fold(0, u64::saturating_add);
        self.uncompressed_bytes =
            self.uncompressed_bytes.saturating_add(sum(|chunk| chunk.uncompressed_bytes));
        // Run-length and dictionary encoding make the stored size of a value arbitrarily small.
        let decoded_bytes = sum(|chunk| {
            let data_bytes = chunk.uncompressed_bytes.max(chunk.unencoded_bytes);
            chunk.value_count.saturating_mul(VALUE_BYTES).saturating_add(data_bytes)
        });
        let row_bytes = (decoded_bytes / group.row_count).max(1);
        let wide_bytes =
            (BATCH_BYTES_PER_COLUMN * group.chunks.len() as u64).min(self.max_batch_bytes).min(decoded_bytes);
        let extra_batch_bytes = wide_bytes.saturating_sub(BATCH_BYTES);
        let batch_rows = ((BATCH_BYTES + extra_batch_bytes) / row_bytes).clamp(1, MAX_BATCH_ROWS) as u16;
        // Each open page is held both compressed and decompressed.
        let page_bytes = sum(|chunk| 2 * chunk.uncompressed_bytes.min(OPEN_PAGES_BYTES));
        self.reader_memory =
            self.reader_memory
                .max(page_bytes.saturating_add(row_bytes).saturating_add(extra_batch_bytes).min(1 << 31)
                    as usize);

        let first_row = self.count_rows();
        if let (Some(last), Some(split_bytes)) = (self.splits.last_mut(), &mut self.open_split_bytes)
            && u64::from(last.row_count) + group.row_count <= MAX_MERGED_ROWS
            && split_bytes.saturating_add(decoded_bytes) <= MAX_MERGED_BYTES
            && footer_range.end - last.footer_range.start <= MAX_MERGED_FOOTER_BYTES
        {
            *split_bytes += decoded_bytes;
            last.footer_range.end = footer_range.end;
            last.row_count += group.row_count as u32;
            last.batch_rows = last.batch_rows.min(batch_rows);
            return;
        }
        self.open_split_bytes = (group.row_count < MAX_MERGED_ROWS).then_some(decoded_bytes);
        self.splits.extend((0..group.row_count).step_by(RowId::MAX_SPLIT_ROWS).map(|row_offset| Split {
            file_index: self.file_index,
            footer_range: footer_range.clone(),
            first_row: first_row + row_offset,
            row_count: (group.row_count - row_offset).min(RowId::MAX_SPLIT_ROWS as u64) as u32,
            row_offset: row_offset as u32,
            batch_rows,
        }));
    }
}
