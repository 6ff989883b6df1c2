//! Implements [`Table`] as another crate would, through the public API alone.

use bagdiff::{Resources, Result, SizeEstimate};
use bagdiff_read::{
    CachedTable, Column, HeaderMode, LogicalType, Table, TableReader, TableSchema, TypeSystem, Value,
    ValueBatch, ValueBatchCallback, iter_selected_rows,
};

use crate::support::*;

const SPLIT_COUNT: usize = 3;
const SPLIT_ROWS: usize = 1000;

/// The integers from 0, each with its parity.
struct Integers(TableSchema);

impl Table for Integers {
    fn schema(&self) -> &TableSchema {
        &self.0
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact((SPLIT_COUNT * SPLIT_ROWS) as u64, SPLIT_COUNT))
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(IntegerReader)
    }
}

struct IntegerReader;

impl TableReader for IntegerReader {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        if split_index >= SPLIT_COUNT {
            return Ok(false);
        }
        let mut batch = ValueBatch::new(0, 2, false);
        for row in iter_selected_rows(rows, SPLIT_ROWS)? {
            let integer = split_index * SPLIT_ROWS + row;
            let values = [Value::Decimal(integer as i64, 0), Value::text(["even", "odd"][integer % 2])];
            batch.push_row(row as u32, integer as u64 + 1, values, on_batch)?;
        }
        batch.flush(on_batch).map(|()| true)
    }
}

#[test]
fn a_custom_table_reads_the_same_directly_and_through_the_cache() {
    let columns = [("n", LogicalType::Number), ("parity", LogicalType::Text)]
        .map(|(name, data_type)| Column::new(name, data_type, TypeSystem::Typed));
    let table = Integers(TableSchema::new("integers", HeaderMode::Named, columns.into()).unwrap());
    let expected = read_table(&table).unwrap();
    assert_eq!(expected.rows.len(), 3000);
    assert_eq!(expected.rows[2999], (3000, vec!["2999".to_owned(), "odd".to_owned()]));
    let cached = CachedTable::new(Box::new(table), &Resources::default());
    for _ in 0..2 {
        assert_eq!(read_table(&cached).unwrap(), expected);
    }
}

#[test]
fn a_row_of_the_wrong_width_is_refused() {
    let result = ValueBatch::new(0, 2, false).push_row(0, 1, [Value::Null], &mut |_| Ok(()));
    assert_refused(result, "must have 2 values, got 1");
}
