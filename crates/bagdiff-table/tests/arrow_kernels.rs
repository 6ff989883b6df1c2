//! Holds the column kernels to the reference encoder, byte for byte, on random Arrow types and layouts.

#[path = "common/arrays.rs"]
mod arrays;

use std::sync::Arc;

use arrays::Generator;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::DataType;
use bagdiff::{RecordSource, Side};
use bagdiff_read::{ArrowTable, HeaderMode, Table};
use bagdiff_table::{FastPaths, OptionValues, Options, Plan};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng};
use serde_json::json;

impl Generator {
    /// Returns a table whose first two batches share their dictionaries, and whose third has its own.
    fn generate_table(&mut self, types: &[DataType]) -> ArrowTable {
        let [shared, own] = [self.choose(&[2, 20, 150]), 5].map(|len| {
            let columns = types.iter().zip(["a", "b", "c"]);
            let columns = columns.map(|(data_type, name)| (name, self.generate_array(data_type, len), true));
            RecordBatch::try_from_iter_with_nullable(columns).unwrap()
        });
        let batches = [shared.slice(0, 1), shared.slice(1, shared.num_rows() - 1), own];
        ArrowTable::new("rows", HeaderMode::Named, &shared.schema(), &batches).unwrap()
    }
}

/// Returns the row index, key length and bytes of each record.
fn encode_records(plan: &Plan, side: Side, table: &dyn Table) -> Vec<(u32, u32, Vec<u8>)> {
    let (source, mut records) = (plan.encode_table(side, table), Vec::new());
    let result = source.open_reader().read(0, None, &mut |batch| {
        records.extend(
            batch.spans.iter().map(|span| (span.row_index, span.key_len, batch.bytes[span.range()].to_vec())),
        );
        Ok(())
    });
    assert!(result.unwrap());
    records
}

proptest! {
    #![proptest_config(Config { cases: 150, max_shrink_iters: 0, failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn kernels_give_the_records_of_the_reference(seed: [u8; 32]) {
        let mut generator = Generator(TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
        let left_types = [(); 3].map(|()| generator.generate_type(0));
        let right_types = left_types.clone().map(|same| if generator.below(4) == 0 { generator.generate_type(0) } else { same });
        let tables = [&left_types, &right_types].map(|types| generator.generate_table(types));
        let mut values = OptionValues::default();
        values.set("key", generator.choose(&[json!(null), json!("a"), json!("c,a")]));
        values.set("where", generator.choose(&[json!(null), json!(null), json!("b!=")]));
        values.set("loose", generator.choose(&[json!(null), json!(null), json!(null), json!("case"), json!("all")]));
        let options = Options::from_values(&mut values).unwrap();
        let [actual, expected] = [FastPaths::empty(), FastPaths::all()].map(|disabled_fast_paths| {
            let plan = Plan::new(tables.each_ref().map(Table::schema), &Options { disabled_fast_paths, ..options.clone() }).unwrap();
            Side::BOTH.map(|side| encode_records(&plan, side, &tables[side]))
        });
        prop_assert!(actual == expected, "the records differ for {left_types:?} and {right_types:?}");
    }
}

#[test]
fn decomposed_text_of_any_length_leaves_the_next_row_intact() {
    for syllable_count in 1..120 {
        let texts = StringArray::from(vec!["\u{1100}\u{1161}\u{11a8}".repeat(syllable_count); 3]);
        let columns =
            [("id", Arc::new(Int64Array::from(vec![1, 2, 3])) as ArrayRef), ("text", Arc::new(texts))];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let table = ArrowTable::new("rows", HeaderMode::Named, &batch.schema(), &[batch]).unwrap();
        let [by_kernel, by_cell, expected] = [FastPaths::empty(), FastPaths::ARROW_KERNELS, FastPaths::all()]
            .map(|disabled_fast_paths| {
                let plan =
                    Plan::new([table.schema(); 2], &Options { disabled_fast_paths, ..Options::default() });
                encode_records(&plan.unwrap(), Side::Left, &table)
            });
        assert!(
            by_kernel == expected && by_cell == expected,
            "the records differ for {syllable_count} syllables"
        );
    }
}
