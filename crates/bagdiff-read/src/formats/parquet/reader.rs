//! Decodes the requested rows and columns of a split.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;
use bagdiff::{Error, Result};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};

use super::footer::read_row_groups;
use super::layout::Layout;
use super::pages::{PageSource, SplitPages, StorageFailure};
use super::split::Split;
use super::{ParquetTable, convert_io_error, make_decode_error};
use crate::formats::arrow::{DecodedRows, Output, Projection, SplitDecoder, SplitEmitter};
use crate::{ArrowRows, ArrowRowsIter, ColumnarTable, ScanRequest, catch_decoder_panic};

/// Unselected rows are skipped if the split has this many rows for each selected one. Below that, decoding
/// every row is faster, and the decoder would switch to a mask that buffers an unbounded number of rows.
const MIN_ROWS_PER_SELECTED_ROW: usize = 70;

/// A split of up to this many rows is cached after decoding, in place of its pages.
const MAX_CACHED_BATCH_ROWS: u32 = 2048;

pub(super) struct ParquetReader<'a> {
    pub table: &'a ParquetTable,
}

impl SplitDecoder for ParquetReader<'_> {
    fn read_split(&mut self, request: ScanRequest<'_>, mut output: Output<'_, '_>) -> Result<bool> {
        if request.split_index >= self.table.splits.len() {
            return Ok(false);
        }
        let mut batches = SplitBatches::open(self.table, request, request.rows.is_none())?;
        while let Some(batch) = batches.decode_batch()? {
            batches.emitter.emit(&batch, &mut output)?;
        }
        Ok(true)
    }
}

impl ColumnarTable for ParquetTable {
    fn list_row_counts(&self) -> Vec<usize> {
        self.splits.iter().map(|split| split.row_count as usize).collect()
    }

    fn decode_split<'a>(
        &'a self,
        split_index: usize,
        projection: Option<&'a [bool]>,
    ) -> Result<ArrowRowsIter<'a>> {
        let mut batches = SplitBatches::open(
            self,
            ScanRequest { split_index, projection, ..ScanRequest::default() },
            false,
        )?;
        Ok(Box::new(std::iter::from_fn(move || batches.decode_batch().transpose())))
    }
}

/// The decoder of one request.
struct SplitBatches<'a> {
    table: &'a ParquetTable,
    emitter: SplitEmitter<'a>,
    decoder: Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + 'a>,
    failure: Arc<StorageFailure>,
    decoded_rows: usize,
    expected_rows: usize,
}

impl<'a> SplitBatches<'a> {
    fn open(table: &'a ParquetTable, request: ScanRequest<'a>, fills_cache: bool) -> Result<Self> {
        let split = &table.splits[request.split_index];
        if request.rows.and_then(<[u32]>::last).is_some_and(|&last| last >= split.row_count) {
            return Err(Error::InputChanged);
        }
        let file_index = split.file_index as usize;
        let (file, input_file) = (&table.files[file_index], &table.input.files[file_index]);
        let projection =
            table.layouts[file.layout_index].columns.project(table.schema.columns.len(), request.projection);
        let is_small = request.projection.is_none()
            && split.row_count <= MAX_CACHED_BATCH_ROWS.min(split.batch_rows.into());
        let cached_batch = is_small.then(|| table.cache.get_batch(request.split_index)).flatten();
        let is_sparse = |rows: &&[u32]| rows.len() * MIN_ROWS_PER_SELECTED_ROW <= split.row_count as usize;
        let selected = request.rows.filter(|rows| cached_batch.is_none() && is_sparse(rows));
        let failure = Arc::new(StorageFailure::default());
        let decoder: Box<dyn Iterator<Item = _>> = match cached_batch {
            Some(batch) => Box::new(std::iter::once(Ok(batch))),
            None => {
                let decoder = table
                    .open_decoder(split, &projection, selected, fills_cache && !is_small, failure.clone())
                    .map_err(|error| failure.replace_error(input_file, error))?;
                Box::new(decoder.inspect(move |batch| {
                    if let (Ok(batch), true) = (batch, fills_cache && is_small) {
                        table.cache.insert_batch(request.split_index, batch);
                    }
                }))
            }
        };
        let emitter = SplitEmitter {
            file_name: &input_file.name,
            file_index,
            first_row: split.first_row,
            projection,
            range_index: file.range_index,
            rows: selected.map_or(DecodedRows::All(request.rows), DecodedRows::Selected),
        };
        let expected_rows = selected.map_or(split.row_count as usize, <[u32]>::len);
        Ok(Self { table, emitter, decoder, failure, decoded_rows: 0, expected_rows })
    }

    fn decode_batch(&mut self) -> Result<Option<ArrowRows<'a>>> {
        let Self { table, decoded_rows: start, expected_rows, .. } = *self;
        let SplitEmitter { file_name: name, file_index, first_row, .. } = self.emitter;
        let decode = || self.decoder.next().transpose().map_err(|error| make_decode_error(name, error));
        let batch = catch_decoder_panic(name, decode)
            .map_err(|error| self.failure.replace_error(&table.input.files[file_index], error))?;
        self.decoded_rows += batch.as_ref().map_or(0, RecordBatch::num_rows);
        match batch {
            Some(batch) if self.decoded_rows <= expected_rows => {
                check_calendar(name, &table.layouts[table.files[file_index].layout_index], &batch)?;
                Ok(Some(self.emitter.convert_batch(&batch, start)))
            }
            None if self.decoded_rows == expected_rows => Ok(None),
            _ => {
                let (line, decoded_rows) = (first_row + 1, self.decoded_rows);
                let message = format!(
                    "expected {expected_rows} rows in the row groups from row {line}, but decoded {decoded_rows}"
                );
                Err(make_decode_error(name, message))
            }
        }
    }
}

impl ParquetTable {
    fn open_decoder(
        &self,
        split: &Split,
        projection: &Projection,
        selected: Option<&[u32]>,
        fills_cache: bool,
        failure: Arc<StorageFailure>,
    ) -> Result<ParquetRecordBatchReader> {
        let (table, file_index) = (self, split.file_index);
        let (input_file, file) = (&table.input.files[file_index as usize], &table.files[file_index as usize]);
        let (name, schema) = (&input_file.name, &table.layouts[file.layout_index].schema);
        let file = match &file.spooled_copy {
            Some(copy) => (**copy).clone(),
            None => input_file.open_ranges(&table.resources)?,
        };
        let groups = read_row_groups(&file, split.footer_range.clone())
            .map_err(|error| convert_io_error(input_file, error))?;
        let leaf_count = schema.descriptor().num_columns();
        if let Some(group) = groups.iter().find(|group| group.chunks.len() != leaf_count) {
            let message =
                format!("a row group has {} columns, but the schema has {leaf_count}", group.chunks.len());
            return Err(make_decode_error(name, message));
        }
        let group_rows: u64 = groups.iter().map(|group| group.row_count).sum();
        let source = PageSource { file, file_index, cache: table.cache.clone(), fills_cache, failure };
        let pages = SplitPages { source, metadata: &schema.metadata, groups: &groups };
        let mask = ProjectionMask::roots(schema.descriptor(), projection.field_indices.iter().copied());
        let selection = make_selection(split, selected, group_rows);
        // A batch that spans two row groups would have to merge their dictionaries.
        let fields =
            if let [group] = &groups[..] { schema.keep_dictionaries(group) } else { schema.fields.clone() };
        catch_decoder_panic(name, || {
            parquet_to_arrow_field_levels(schema.descriptor(), mask, Some(&fields))
                .and_then(|levels| {
                    let batch_rows = usize::from(split.batch_rows).min(split.row_count as usize + 1);
                    ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, batch_rows, selection)
                })
                .map_err(|error| make_decode_error(name, error))
        })
    }
}

/// Returns the rows to decode from the row groups of `split`, which have `group_rows` rows. `None` is all.
fn make_selection(split: &Split, selected: Option<&[u32]>, group_rows: u64) -> Option<RowSelection> {
    let (row_offset, row_count) = (split.row_offset as usize, split.row_count as usize);
    match selected {
        Some(rows) => {
            let ranges = rows.iter().map(|&row| row_offset + row as usize).map(|row| row..row + 1);
            Some(RowSelection::from_consecutive_ranges(ranges, row_offset + row_count))
        }
        None if group_rows == row_count as u64 => None,
        None => {
            // The last split of a row group requests one more row, to detect rows that the footer omits.
            let extra_rows = usize::from((row_offset + row_count) as u64 == group_rows);
            Some(vec![RowSelector::skip(row_offset), RowSelector::select(row_count + extra_rows)].into())
        }
    }
}

fn check_calendar(name: &str, layout: &Layout, batch: &RecordBatch) -> Result<()> {
    let Some(index) =
        batch.columns().iter().position(|array| layout.schema.calendar.has_shifted_value(array))
    else {
        return Ok(());
    };
    let message = format!(
        "column {:?} has a date before 1582-10-15 or a timestamp before 1900 in the legacy hybrid calendar of Spark \
         and Hive, which is not supported; rewrite the file in Spark 3.1 or later with the rebase mode CORRECTED",
        batch.schema_ref().field(index).name()
    );
    Err(Error::input(name, message))
}
