//! Sorts reported rows by key, for inputs whose row order means nothing, by an external merge sort.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bagdiff::spill::{Page, SpillManager};
use bagdiff::{Result, Side};
use bagdiff_read::{RowCodec, Value};

use super::{DiffKind, DiffRow};
use crate::plan::Plan;

const PAGE_BYTES: usize = 32 << 10;

/// Collects rows on one thread, and stores them as sorted runs.
pub(super) struct RunWriter<'a> {
    plan: &'a Plan,
    side: Side,
    spill: &'a SpillManager,
    max_run_bytes: usize,
    /// The sort key and the serialized content of each row of the open run.
    rows: Vec<(Vec<u8>, Vec<u8>)>,
    run_bytes: usize,
    runs: Vec<Vec<Page>>,
}

/// The rows of one kind, as sorted runs.
pub(super) struct SortedRows(Vec<Vec<Page>>);

/// Appends bytes that order as `value` does: numbers and times by value, text by code point, and null last.
fn push_sort_key(value: &Value<'_>, key: &mut Vec<u8>) {
    let flip_sign = |integer: i128| (integer as u128 ^ 1 << 127).to_be_bytes();
    match value {
        Value::Null => key.push(u8::MAX),
        Value::Decimal(..) | Value::Number(_) | Value::Float32(_) | Value::Float64(_) => {
            let text = value.to_str().unwrap_or_default();
            let bits = text.parse().unwrap_or(f64::NAN).to_bits();
            key.push(0);
            key.extend((if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }).to_be_bytes());
            // Large integers may round to the same float.
            key.extend(flip_sign(text.parse().unwrap_or(0)));
        }
        Value::Date(time)
        | Value::DateTime(time)
        | Value::Instant(time)
        | Value::Time(time)
        | Value::Duration(time) => {
            key.push(1);
            key.extend(flip_sign(i128::from(time.seconds) << 32 | i128::from(time.nanos)));
        }
        _ => {
            let mut text = Vec::new();
            value.write_text(&mut text);
            key.push(2);
            // Two zeros end the text, so a zero inside it is followed by a one.
            key.extend(
                text.into_iter()
                    .flat_map(|byte| [byte].into_iter().chain((byte == 0).then_some(1)))
                    .chain([0, 0]),
            );
        }
    }
}

fn take_number(bytes: &mut &[u8]) -> u64 {
    let (number, rest) = bytes.split_first_chunk().expect("the writer stored it");
    *bytes = rest;
    u64::from_ne_bytes(*number)
}

impl<'a> RunWriter<'a> {
    pub fn new(plan: &'a Plan, side: Side, spill: &'a SpillManager, max_run_bytes: usize) -> Self {
        Self { plan, side, spill, max_run_bytes, rows: Vec::new(), run_bytes: 0, runs: Vec::new() }
    }

    pub fn push(&mut self, entry: DiffRow<'_>) -> Result<()> {
        let mut key = Vec::new();
        self.plan
            .columns()
            .keys()
            .iter()
            .for_each(|pair| push_sort_key(&entry.row.values[pair[self.side]], &mut key));
        key.extend(entry.row.line.to_be_bytes());
        let columns = entry.changed_columns.iter().flatten().map(|&column| column as u64);
        let numbers =
            entry.multiplicity.into_iter().chain([entry.changed_columns.len() as u64]).chain(columns);
        let mut content: Vec<_> = numbers.flat_map(u64::to_ne_bytes).collect();
        [entry.row].iter().chain(&entry.right_row).for_each(|row| RowCodec::write(row, &mut content));
        self.run_bytes += key.capacity() + content.capacity() + 2 * size_of::<(Vec<u8>, Vec<u8>)>();
        self.rows.push((key, content));
        if self.run_bytes < self.max_run_bytes { Ok(()) } else { self.store_run() }
    }

    fn store_run(&mut self) -> Result<()> {
        self.rows.sort_unstable();
        let (mut rows, mut page, mut pages) = (self.rows.drain(..).peekable(), Vec::new(), Vec::new());
        while let Some((key, content)) = rows.next() {
            for field in [key, content] {
                page.extend((field.len() as u64).to_ne_bytes());
                page.extend(field);
            }
            if page.len() >= PAGE_BYTES || rows.peek().is_none() {
                pages.push(self.spill.store_page(&mut page)?);
            }
        }
        self.runs.push(pages);
        self.run_bytes = 0;
        Ok(())
    }
}

/// A position in a run.
struct RunCursor<'a> {
    pages: std::slice::Iter<'a, Page>,
    page: Vec<u8>,
    offset: usize,
}

impl RunCursor<'_> {
    /// Returns the next field: sort keys and contents alternate.
    fn read_field(&mut self) -> Result<Option<&[u8]>> {
        if self.offset == self.page.len() {
            let Some(page) = self.pages.next() else { return Ok(None) };
            (self.page, self.offset) = (page.read(&mut Vec::new())?.to_vec(), 0);
        }
        let mut rest = &self.page[self.offset..];
        let len = take_number(&mut rest) as usize;
        self.offset += size_of::<u64>() + len;
        Ok(Some(&rest[..len]))
    }
}

impl SortedRows {
    pub fn new(writers: Vec<RunWriter<'_>>) -> Result<Self> {
        let mut runs = Vec::new();
        for mut writer in writers {
            writer.store_run()?;
            runs.append(&mut writer.runs);
        }
        Ok(Self(runs))
    }

    /// Passes `on_row` the first `limit` rows in key order. They are of this `kind`, under `plan`.
    pub fn visit_rows(
        &self,
        plan: &Plan,
        kind: DiffKind,
        limit: u64,
        mut on_row: impl FnMut(DiffRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut cursors: Vec<_> = self
            .0
            .iter()
            .map(|pages| RunCursor { pages: pages.iter(), page: Vec::new(), offset: 0 })
            .collect();
        let mut next_keys = BinaryHeap::new();
        for (index, cursor) in cursors.iter_mut().enumerate() {
            next_keys.extend(cursor.read_field()?.map(|key| Reverse((key.to_vec(), index))));
        }
        for _ in 0..limit {
            let Some(Reverse((_, index))) = next_keys.pop() else { break };
            let bytes = &mut cursors[index].read_field()?.unwrap_or_default();
            let multiplicity = [take_number(bytes), take_number(bytes)];
            let changed_columns: Vec<_> =
                (0..take_number(bytes)).map(|_| Side::BOTH.map(|_| take_number(bytes) as usize)).collect();
            let (mut values, mut right_values) = (Vec::new(), Vec::new());
            let row = RowCodec::read(bytes, plan.schema(kind.side()).columns.len(), &mut values);
            let right_row = (kind == DiffKind::Changed)
                .then(|| RowCodec::read(bytes, plan.schema(Side::Right).columns.len(), &mut right_values));
            on_row(DiffRow { row, right_row, changed_columns: &changed_columns, multiplicity })?;
            next_keys.extend(cursors[index].read_field()?.map(|key| Reverse((key.to_vec(), index))));
        }
        Ok(())
    }
}
