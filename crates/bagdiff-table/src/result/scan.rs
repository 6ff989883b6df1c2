//! Reads some columns of the rows that an input's filter accepts, matched or not.

use bagdiff::{Error, Result, Side};
use bagdiff_read::{RowBatch, ScanRequest, TableReader, Value};

use super::ComparedTables;
use crate::encoding::EncodingSpec;
use crate::encoding::cell::Scratch;

/// One thread's reader of some columns of one side.
pub(super) struct ColumnScanner<'a> {
    reader: Box<dyn TableReader + 'a>,
    spec: &'a EncodingSpec,
    columns: &'a [usize],
    projection: Vec<bool>,
}

/// The accepted rows of a batch.
pub(super) struct ScannedBatch<'a, 'b> {
    batch: RowBatch<'b>,
    columns: &'a [usize],
    /// The ascending indices of the rows in `batch`.
    rows: &'a [usize],
}

impl<'a> ColumnScanner<'a> {
    pub fn new(compared: &'a ComparedTables, side: Side, columns: &'a [usize]) -> Self {
        let spec = compared.plan.encoding(side);
        // A filter may use any column.
        let mut projection = vec![!spec.filter.is_empty(); compared.plan.schema(side).columns.len()];
        columns.iter().for_each(|&column| projection[column] = true);
        Self { reader: compared.inputs.tables()[side].open_reader(), spec, columns, projection }
    }

    /// Passes `on_batch` the first `max_rows` accepted rows of a split. A scanner that has stopped at
    /// `max_rows` must not be used again.
    pub fn scan_split(
        &mut self,
        split_index: usize,
        mut max_rows: usize,
        mut on_batch: impl FnMut(&ScannedBatch<'_, '_>),
    ) -> Result<()> {
        let (spec, columns, mut rows, mut scratch) =
            (self.spec, self.columns, Vec::new(), Scratch::default());
        let request =
            ScanRequest { split_index, projection: Some(&self.projection), ..ScanRequest::default() };
        let result = self.reader.scan(request, &mut |batch| {
            rows.clear();
            match batch {
                RowBatch::Values(batch) => {
                    rows.extend(batch.iter().enumerate().filter_map(|(index, row)| {
                        spec.accepts(|column| row.values[column], batch.is_nfc, &mut scratch).then_some(index)
                    }))
                }
                RowBatch::IndexedCsv(batch) => {
                    rows.extend(batch.iter().enumerate().filter_map(|(index, (_, get_field))| {
                        spec.accepts(|column| Value::Text(get_field(column)), batch.is_nfc, &mut scratch)
                            .then_some(index)
                    }))
                }
                RowBatch::Arrow(batch) => {
                    rows.extend(0..batch.row_count);
                    spec.filter.retain_rows(&spec.columns, batch, &mut rows, &mut scratch);
                }
                RowBatch::UnquotedCsv(_) => unreachable!("the request has no raw_delimiter"),
            }
            rows.truncate(max_rows);
            max_rows -= rows.len();
            on_batch(&ScannedBatch { batch, columns, rows: &rows });
            // Only an error stops a reader before the end of its split.
            if max_rows == 0 { Err(Error::InputChanged) } else { Ok(()) }
        });
        if max_rows == 0 { Ok(()) } else { result.map(drop) }
    }
}

impl ScannedBatch<'_, '_> {
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Calls `on_cell` with the position of a column among those requested, the offset of a row and their
    /// value, for the offsets that satisfy `is_selected`. The rows of each column are in order.
    #[inline]
    pub fn visit_cells(
        &self,
        is_selected: impl Fn(usize) -> bool,
        mut on_cell: impl FnMut(usize, usize, Value<'_>),
    ) {
        let selected = self.rows.iter().copied().enumerate().filter(|&(offset, _)| is_selected(offset));
        let (columns, mut selected) = (self.columns.iter().copied().enumerate(), selected.peekable());
        let mut find_offset =
            |index: usize| selected.next_if(|&(_, row)| row == index).map(|(offset, _)| offset);
        match self.batch {
            RowBatch::Values(batch) => {
                for (offset, row) in
                    batch.iter().enumerate().filter_map(|(index, row)| Some((find_offset(index)?, row)))
                {
                    columns
                        .clone()
                        .for_each(|(position, column)| on_cell(position, offset, row.values[column]));
                }
            }
            RowBatch::IndexedCsv(batch) => {
                for (offset, (_, get_field)) in
                    batch.iter().enumerate().filter_map(|(index, row)| Some((find_offset(index)?, row)))
                {
                    columns.clone().for_each(|(position, column)| {
                        on_cell(position, offset, Value::Text(get_field(column)))
                    });
                }
            }
            RowBatch::Arrow(batch) => {
                let (offsets, rows): (Vec<_>, Vec<_>) = selected.unzip();
                for (position, column) in columns {
                    batch
                        .visit_column(column, &rows, |index, value| on_cell(position, offsets[index], value));
                }
            }
            RowBatch::UnquotedCsv(_) => unreachable!("the request has no raw_delimiter"),
        }
    }
}
