//! The interface that every format implements, and that another crate can implement too.

use bagdiff::{Error, RecordSource, Resources, Result, SizeEstimate, SplitText};

use crate::{ArrowBatch, ArrowRows, IndexedCsvBatch, Row, TableSchema, UnquotedCsvBatch, Value};

/// Rows of one split, in row-major layout.
///
/// A [`TableReader`] builds it with [`push_row`](Self::push_row), and calls [`flush`](Self::flush) after the last.
#[derive(Debug, Default)]
pub struct ValueBatch<'a> {
    pub(crate) file_index: usize,
    pub(crate) width: usize,
    /// The [`Row::index`] and [`Row::line`] of each row.
    pub(crate) locations: Vec<(u32, u64)>,
    /// `width` values for each row.
    pub(crate) values: Vec<Value<'a>>,
    /// If the batch has one row, the columns outside which all its values are null, if they are known.
    pub(crate) present_columns: Option<Vec<usize>>,
    /// All text is known to be in Unicode NFC.
    pub is_nfc: bool,
}

/// Receives the rows from [`TableReader::read`].
pub type ValueBatchCallback<'a> = &'a mut dyn FnMut(&ValueBatch<'_>) -> Result<()>;

impl<'a> ValueBatch<'a> {
    /// The number of values that fit in the L1 cache.
    pub(crate) const MAX_VALUES: usize = 768;

    /// Creates an empty batch for rows of `width` values. `file_index` is 0 for a table with no files, and
    /// `is_nfc` may always be false, at the cost of a check of each text.
    pub fn new(file_index: usize, width: usize, is_nfc: bool) -> Self {
        Self { file_index, width, is_nfc, ..Self::default() }
    }

    /// For a batch of one row, returns the columns outside which all its values are null, if they are known.
    pub fn present_columns(&self) -> Option<&[usize]> {
        self.present_columns.as_deref()
    }

    /// Iterates over the rows in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        let values = self.values.chunks_exact(self.width.max(1));
        self.locations.iter().zip(values).map(|(&(index, line), values)| Row {
            index,
            file_index: self.file_index,
            line,
            values,
        })
    }

    /// Appends a row, and flushes the batch if it is full. See [`Row`] for `index` and `line`.
    ///
    /// # Errors
    /// Fails if the number of `values` is not the width of the batch, or if `on_batch` fails.
    #[inline]
    pub fn push_row(
        &mut self,
        index: u32,
        line: u64,
        values: impl IntoIterator<Item = Value<'a>>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<()> {
        let append_values = |batch_values: &mut Vec<_>| {
            batch_values.extend(values);
            Ok(())
        };
        self.push_row_with(index, line, append_values, on_batch)
    }

    /// Like [`push_row`](Self::push_row), for the values that `append_values` adds after those of the earlier rows.
    ///
    /// # Errors
    /// Also fails if `append_values` does.
    #[inline]
    pub fn push_row_with(
        &mut self,
        index: u32,
        line: u64,
        append_values: impl FnOnce(&mut Vec<Value<'a>>) -> Result<()>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<()> {
        let start = self.values.len();
        append_values(&mut self.values).inspect_err(|_| self.values.truncate(start))?;
        let (value_count, width) = (self.values.len() - start, self.width);
        if value_count != width {
            self.values.truncate(start);
            return Err(Error::usage(format!("row {line} must have {width} values, got {value_count}")));
        }
        self.end_row(index, line, on_batch)
    }

    /// Ends the row whose values have been appended to `values`, and flushes the batch if it is full.
    #[inline(always)]
    pub(crate) fn end_row(&mut self, index: u32, line: u64, on_batch: ValueBatchCallback<'_>) -> Result<()> {
        self.locations.push((index, line));
        if self.values.len() >= Self::MAX_VALUES { self.flush(on_batch) } else { Ok(()) }
    }

    /// Passes the rows, if there are any, to `on_batch`, and clears the batch.
    pub fn flush(&mut self, on_batch: ValueBatchCallback<'_>) -> Result<()> {
        if !self.locations.is_empty() {
            on_batch(self)?;
        }
        self.locations.clear();
        self.values.clear();
        Ok(())
    }
}

/// Rows of one split, in the layout that the reader has them in.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum RowBatch<'a> {
    Values(&'a ValueBatch<'a>),
    IndexedCsv(&'a IndexedCsvBatch<'a>),
    UnquotedCsv(&'a UnquotedCsvBatch<'a>),
    Arrow(&'a ArrowBatch<'a>),
}

/// Receives the rows from [`TableReader::scan`].
pub type RowBatchCallback<'a> = &'a mut dyn FnMut(RowBatch<'_>) -> Result<()>;

/// Iterates over `rows`, or over all indices below `row_count` if it is `None`.
///
/// # Errors
/// Returns [`Error::InputChanged`] if the last of `rows` is not below `row_count`.
pub fn iter_selected_rows(rows: Option<&[u32]>, row_count: usize) -> Result<impl Iterator<Item = usize>> {
    if rows.and_then(<[u32]>::last).is_some_and(|&last| last as usize >= row_count) {
        return Err(Error::InputChanged);
    }
    Ok((0..rows.map_or(row_count, <[u32]>::len)).map(move |i| rows.map_or(i, |rows| rows[i] as usize)))
}

/// Rows in numbered splits, which threads read concurrently and repeatedly.
///
/// A split has at most [`RowId::MAX_SPLIT_ROWS`](bagdiff::RowId::MAX_SPLIT_ROWS) rows, and every read of it
/// must return the same ones.
pub trait Table: Send + Sync {
    /// Returns the name and the columns.
    fn schema(&self) -> &TableSchema;

    /// Estimates the numbers of rows and splits, if they can be known before a scan.
    fn estimate_size(&self) -> Option<SizeEstimate>;

    /// Opens a reader for one thread.
    fn open_reader(&self) -> Box<dyn TableReader + '_>;

    /// Estimates the bytes that one reader allocates, beyond the buffers that every thread is allowed.
    fn estimate_reader_memory(&self) -> usize {
        0
    }

    /// For a list of lines, returns the same rows as zero-copy records, which are in NFC unless they are raw.
    fn as_record_source(&self) -> Option<&dyn RecordSource> {
        None
    }

    /// Returns the same rows as Arrow arrays, if that is how they are decoded.
    fn as_columnar(&self) -> Option<&dyn ColumnarTable> {
        None
    }

    /// Offers rows of a split that will be read again, with all their columns. A table may cache them.
    fn cache_rows(&self, _split_index: usize, _batch: &ValueBatch<'_>) {}

    /// Describes how a line of [`TableReader::load_text`] becomes a row; see
    /// [`RecordSource::describe_line_syntax`].
    fn describe_line_syntax(&self) -> Option<String> {
        None
    }

    /// Describes what was skipped or assumed. The table must have been scanned completely.
    fn list_notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Sets [`Column::distinguishes_null`](crate::Column::distinguishes_null) for those of `columns` that store
    /// null and the empty string differently, as a CSV column with both unquoted and quoted empty fields does.
    /// Returns whether any column changed. The table must have been scanned completely.
    fn infer_null_columns(&mut self, _columns: &[usize], _resources: &Resources) -> Result<bool> {
        Ok(false)
    }

    /// Reads every row to complete a schema that was inferred from the first rows, and returns whether it
    /// changed. Until then, a row that does not fit is an [`Error::SchemaMismatch`].
    fn infer_full_schema(&mut self, _resources: &Resources) -> Result<bool> {
        Ok(false)
    }
}

/// The batches of one split, in order.
pub type ArrowRowsIter<'a> = Box<dyn Iterator<Item = Result<ArrowRows<'a>>> + 'a>;

/// A [`Table`] whose splits are Arrow arrays of known length.
pub trait ColumnarTable: Sync {
    /// Returns the number of rows of each split.
    fn list_row_counts(&self) -> Vec<usize>;

    /// Starts to decode a split, which must exist. `projection` is that of a [`ScanRequest`].
    fn decode_split<'a>(
        &'a self,
        split_index: usize,
        projection: Option<&'a [bool]>,
    ) -> Result<ArrowRowsIter<'a>>;
}

/// The rows and columns that [`TableReader::scan`] must read.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanRequest<'a> {
    /// The split to read.
    pub split_index: usize,
    /// The indices of the rows to read, ascending. `None` reads all.
    pub rows: Option<&'a [u32]>,
    /// For each column, whether the caller uses it. A reader may return null for the others. `None` reads all.
    pub projection: Option<&'a [bool]>,
    /// The caller accepts an [`UnquotedCsvBatch`] that has this delimiter.
    pub raw_delimiter: Option<u8>,
    /// Such a batch may have rows whose quotes were removed, with this byte in place of each quoted delimiter.
    pub escaped_delimiter: Option<u8>,
}

/// Reads the splits of a [`Table`].
pub trait TableReader: Send {
    /// Passes the rows of a split to `on_batch` in order: those whose indices are in `rows`, which is
    /// ascending, or else all. Returns false if the table has no split at `split_index`.
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool>;

    /// Like [`read`](Self::read), with each batch in the layout that is cheapest to produce.
    fn scan(&mut self, request: ScanRequest<'_>, on_batch: RowBatchCallback<'_>) -> Result<bool> {
        self.read(request.split_index, request.rows, &mut |batch| on_batch(RowBatch::Values(batch)))
    }

    /// Loads the text of a split; see [`RecordReader::load_text`](bagdiff::RecordReader::load_text).
    fn load_text(
        &mut self,
        _split_index: usize,
        _counterpart: Option<&[u8]>,
    ) -> Result<Option<SplitText<'_>>> {
        Ok(None)
    }
}

/// Formats the note that `count` blank records were skipped. `noun` is "line" or "row".
pub(crate) fn format_blank_note(count: u64, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("skipped {count} blank {noun}{}", if count == 1 { "" } else { "s" }))
}
