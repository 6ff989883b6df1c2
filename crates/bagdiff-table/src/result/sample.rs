//! The first differences of each kind, from which findings are derived at a bounded cost.

use bagdiff::{PerSide, Result, Side};
use bagdiff_read::{Row, RowCodec, Value};

use super::{ComparedTables, DiffKind};
use crate::plan::ColumnPair;

/// The sample has one row of each kind for this many input rows, within the bounds below. Samples of two
/// shuffled inputs then still share some rows, and analyzing them stays a small part of the run.
const INPUT_ROWS_PER_SAMPLE_ROW: u64 = 400;
const MIN_SAMPLE_ROWS: u64 = 2_000;
const MAX_SAMPLE_ROWS: u64 = 50_000;
/// The size of one side's changed rows, and of its one-sided rows.
const MAX_SAMPLE_BYTES: usize = 2 << 20;

/// Serialized rows of one side.
#[derive(Default)]
pub(super) struct SampledRows {
    bytes: Vec<u8>,
    column_count: usize,
    pub row_count: usize,
}

impl SampledRows {
    fn push(&mut self, row: &Row<'_>) {
        RowCodec::write(row, &mut self.bytes);
        (self.column_count, self.row_count) = (row.values.len(), self.row_count + 1);
    }

    /// Iterates over the values of each row.
    pub fn iter(&self) -> impl Iterator<Item = Vec<Value<'_>>> {
        let mut bytes = &self.bytes[..];
        (0..self.row_count).map(move |_| {
            let mut values = Vec::with_capacity(self.column_count);
            RowCodec::read(&mut bytes, self.column_count, &mut values);
            values
        })
    }
}

/// The first changed pairs and, if both sides have some, the first one-sided rows.
#[derive(Default)]
pub(crate) struct DifferenceSample {
    pub(super) changed: PerSide<SampledRows>,
    pub(super) unmatched: PerSide<SampledRows>,
    /// The changed columns of all pairs, and where those of each pair end.
    changed_columns: Vec<ColumnPair>,
    changed_column_ends: Vec<usize>,
    /// The sample has every difference.
    pub(super) is_complete: bool,
}

impl DifferenceSample {
    pub fn read(compared: &ComparedTables) -> Result<Self> {
        let (counts, mut sample) = (compared.result.counts, Self::default());
        let can_pair = counts.changed > 0 || counts.only_left.min(counts.only_right) > 0;
        if !can_pair || compared.plan.options().sides[0].read.raw_terminator.is_some() {
            return Ok(sample);
        }
        // Wide rows reach `MAX_SAMPLE_BYTES` first, and the rest need not be fetched.
        let [left_width, right_width] = Side::BOTH.map(|side| compared.plan.schema(side).columns.len());
        let limit = ((counts.left + counts.right) / INPUT_ROWS_PER_SAMPLE_ROW)
            .clamp(MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS)
            .min((MAX_SAMPLE_BYTES / (8 * left_width.max(right_width).max(1))) as u64);
        let keys = compared.plan.columns().keys();
        compared.visit_rows(DiffKind::Changed, limit, |pair| {
            let fits = sample.changed.iter().all(|rows| rows.bytes.len() < MAX_SAMPLE_BYTES / 2);
            // A pair that the key did not form was accepted by a person, and needs no hint.
            let has_equal_key =
                !keys.is_empty() && !pair.changed_columns.iter().any(|columns| keys.contains(columns));
            if let Some(right_row) = pair.right_row.filter(|_| fits && has_equal_key) {
                sample.changed[0].push(&pair.row);
                sample.changed[1].push(&right_row);
                sample.changed_columns.extend(pair.changed_columns);
                sample.changed_column_ends.push(sample.changed_columns.len());
            }
            Ok(())
        })?;
        for side in Side::BOTH {
            let (rows, max_bytes) = (
                &mut sample.unmatched[side],
                MAX_SAMPLE_BYTES.saturating_sub(sample.changed[side].bytes.len()),
            );
            compared.visit_rows(DiffKind::Only(side), limit, |unmatched| {
                if rows.bytes.len() < max_bytes {
                    rows.push(&unmatched.row);
                }
                Ok(())
            })?;
        }
        let row_count =
            sample.changed[0].row_count + sample.unmatched[0].row_count + sample.unmatched[1].row_count;
        sample.is_complete = row_count as u64 == counts.changed + counts.only_left + counts.only_right;
        Ok(sample)
    }

    /// Calls `on_pair` with the rows and the changed columns of each changed pair.
    pub(super) fn visit_changed(&self, mut on_pair: impl FnMut(PerSide<&[Value<'_>]>, &[ColumnPair])) {
        let mut start = 0;
        for ((left, right), &end) in
            self.changed[0].iter().zip(self.changed[1].iter()).zip(&self.changed_column_ends)
        {
            on_pair([&left, &right], &self.changed_columns[std::mem::replace(&mut start, end)..end]);
        }
    }
}
