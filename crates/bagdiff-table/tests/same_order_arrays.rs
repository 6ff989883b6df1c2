//! Holds the alignment of Arrow and Parquet tables in the same order to a comparison of every row.

#[path = "common/arrays.rs"]
mod arrays;
#[path = "common/results.rs"]
mod results;

use std::sync::Arc;

use arrays::Generator;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::DataType;
use bagdiff::{Resources, SizeEstimate};
use bagdiff_read::{
    ArrowTable, CachedTable, ColumnarTable, HeaderMode, Input, Table, TableReader, TableSchema,
};
use bagdiff_read::{RowBatchCallback, ScanRequest, ValueBatchCallback};
use bagdiff_table::{DataSource, Diff, FastPaths, Options};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng};
use results::{describe_result, parse_options};
use serde_json::json;

/// The number of values from which the columns `b` and `c` draw.
const POOL_LEN: usize = 40;

/// The key, and an index into the pool of each other column.
type Row = [u32; 3];

impl Generator {
    /// Generates `row_count` rows, and a copy with insertions, deletions, changes, moves and repeats.
    fn generate_sides(&mut self, row_count: usize) -> [Vec<Row>; 2] {
        let bounds = [self.choose(&[row_count / 2, 1 << 30]), POOL_LEN, POOL_LEN];
        let left = Vec::from_iter((0..row_count).map(|_| bounds.map(|bound| self.below(bound) as u32)));
        let mut sides = [left.clone(), left];
        for _ in 0..self.choose(&[0, 1, 5, 40]) {
            let rows = &mut sides[self.below(2)];
            let (start, target, column) = (self.below(rows.len()), self.below(rows.len()), self.below(3));
            let max_len = self.choose(&[1, 1, 1, 4, row_count / 30]);
            let end = rows.len().min(start + 1 + self.below(max_len));
            match self.below(6) {
                0 => drop(rows.drain(start..end)),
                1 => drop(rows.splice(target..target, rows[start..end].to_vec())),
                2 => rows[start.min(target)..end.max(target)].rotate_left(end - start),
                _ => rows[start..end]
                    .iter_mut()
                    .for_each(|row| row[column] = self.below(bounds[column]) as u32),
            }
        }
        sides
    }

    /// Stores `batch` in memory or as Parquet, in parts of random sizes.
    fn store_table(&mut self, batch: &RecordBatch, is_parquet: bool) -> Box<dyn Table> {
        let part_len = batch.num_rows() / self.choose(&[1, 2, 3, 11]) + self.below(3);
        if !is_parquet {
            let starts = (0..batch.num_rows()).step_by(part_len);
            let parts = Vec::from_iter(
                starts.map(|start| batch.slice(start, part_len.min(batch.num_rows() - start))),
            );
            return Box::new(ArrowTable::new("rows", HeaderMode::Named, &batch.schema(), &parts).unwrap());
        }
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(part_len))
            .set_dictionary_enabled(self.below(3) > 0)
            .set_compression(self.choose(&[Compression::ZSTD(Default::default()), Compression::SNAPPY]))
            .set_writer_version(self.choose(&[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]));
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(batch).unwrap();
        let input = Input::from_bytes("rows.parquet", writer.into_inner().unwrap()).unwrap();
        let resources = &Resources::default();
        Box::new(CachedTable::new(input.open(None, &Default::default(), resources).unwrap(), resources))
    }
}

fn create_batch(rows: &[Row], pools: &[ArrayRef; 2]) -> RecordBatch {
    // A key that is a multiple of 500 is null.
    let keys = Int64Array::from_iter(rows.iter().map(|row| (row[0] % 500 != 0).then_some(i64::from(row[0]))));
    let [b, c] = [0, 1].map(|index| {
        let indices = UInt32Array::from_iter_values(rows.iter().map(|row| row[index + 1]));
        arrow_select::take::take(&pools[index], &indices, None).unwrap()
    });
    RecordBatch::try_from_iter_with_nullable([
        ("a", Arc::new(keys) as ArrayRef, true),
        ("b", b, true),
        ("c", c, true),
    ])
    .unwrap()
}

fn check_alignment(generator: &mut Generator, row_count: usize, types: [DataType; 2], is_parquet: bool) {
    let pools = types.each_ref().map(|data_type| generator.generate_array(data_type, POOL_LEN));
    let batches = generator.generate_sides(row_count).map(|rows| create_batch(&rows, &pools));
    let given = generator.choose(&[
        json!({}),
        json!({"key": "a"}),
        json!({"key": "a,b"}),
        json!({"key": "a", "ignore": "c"}),
    ]);
    let (options, resources) =
        (parse_options(given), Resources { threads: 1 + generator.below(3), ..Resources::default() });
    let [actual, expected] = [FastPaths::empty(), FastPaths::ALIGNED_ARRAYS].map(|disabled_fast_paths| {
        let tables = batches.each_ref().map(|batch| generator.store_table(batch, is_parquet));
        describe_result(tables, &Options { disabled_fast_paths, ..options.clone() }, &resources)
    });
    assert!(actual == expected, "{types:?}: expected {}, got {}", expected[0], actual[0]);
    assert!(expected[0].starts_with("Counts"), "{}", expected[0]);
}

/// Returns whether Parquet can store `data_type`, and whether the names of its fields are distinct.
fn classify_type(data_type: &DataType) -> (bool, bool) {
    match data_type {
        DataType::Dictionary(_, values) => (**values == DataType::Utf8, classify_type(values).1),
        DataType::List(element) | DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            classify_type(element.data_type())
        }
        DataType::Struct(fields) => fields.iter().enumerate().fold((true, true), |all, (index, field)| {
            let (is_storable, is_distinct) = classify_type(field.data_type());
            let is_new =
                fields[..index].iter().all(|other| other.name() != field.name()) && field.name() != "é";
            (all.0 && is_storable, all.1 && is_distinct && is_new)
        }),
        _ => (!matches!(data_type, DataType::Null | DataType::Decimal128(_, ..0)), true),
    }
}

proptest! {
    #![proptest_config(Config { cases: 100, max_shrink_iters: 0, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn aligned_arrays_of_any_type_give_the_result_of_comparing_every_row(seed: [u8; 32], is_parquet: bool) {
        let mut generator = Generator(TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
        let is_usable = |data_type: &DataType| matches!(classify_type(data_type), (is_storable, true) if is_storable || !is_parquet);
        let types = [(); 2].map(|()| std::iter::repeat_with(|| generator.generate_type(0)).find(is_usable).unwrap());
        check_alignment(&mut generator, 1_500, types, is_parquet);
    }
}

#[test]
fn tables_that_several_threads_align_give_the_result_of_comparing_every_row() {
    for seed in 0..8 {
        let mut generator = Generator(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        check_alignment(&mut generator, 110_000, [DataType::Int32, DataType::Boolean], seed % 2 == 0);
    }
}

/// A table whose rows can be aligned or selected, and that panics if all of them are scanned.
struct UnscannedTable(ArrowTable);

impl Table for UnscannedTable {
    fn schema(&self) -> &TableSchema {
        self.0.schema()
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.0.estimate_size()
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(self)
    }

    fn as_columnar(&self) -> Option<&dyn ColumnarTable> {
        self.0.as_columnar()
    }
}

impl TableReader for &UnscannedTable {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> bagdiff::Result<bool> {
        self.0.open_reader().read(split_index, rows, on_batch)
    }

    fn scan(&mut self, request: ScanRequest<'_>, on_batch: RowBatchCallback<'_>) -> bagdiff::Result<bool> {
        assert!(request.rows.is_some(), "the table was not aligned");
        self.0.open_reader().scan(request, on_batch)
    }
}

#[test]
fn alignment_resumes_after_short_and_long_insertions_and_deletions() {
    let pools = [(); 2].map(|()| Arc::new(Int64Array::from(vec![0])) as ArrayRef);
    let create_table = |omitted: std::ops::Range<u32>, period: u32| {
        let keys = (1..200_000).filter(|key| !omitted.contains(key) && key % period != 0 && key % 500 != 0);
        let batch = create_batch(&Vec::from_iter(keys.map(|key| [key, 0, 0])), &pools);
        ArrowTable::new("rows", HeaderMode::Named, &batch.schema(), &[batch]).unwrap()
    };
    for (left_gap, right_gap) in [
        (0..0, 0..0),
        (0..0, 20_000..45_000),
        (0..0, 150_000..175_000),
        (20_000..45_000, 0..0),
        (180_000..200_000, 0..0),
    ] {
        println!("the sides omit {left_gap:?} and {right_gap:?}");
        let (left, right) = (create_table(left_gap, 701), UnscannedTable(create_table(right_gap, 997)));
        let [left, right] = [Box::new(left) as Box<dyn Table>, Box::new(right)].map(DataSource::Table);
        let diff =
            Diff::new(left, right, &Options::default(), &Resources { threads: 2, ..Resources::default() });
        assert!(diff.unwrap().counts().matched > 170_000);
    }
}
