//! Holds the alignment of texts in the same order, and the reading of excerpts, to a comparison of every record.

#[path = "common/results.rs"]
mod results;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bagdiff::{Resources, Result, SizeEstimate, SplitText};
use bagdiff_read::{Input, ReadOptions, Table, TableReader, TableSchema, ValueBatchCallback};
use bagdiff_table::{DataSource, Diff, Options};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use results::{describe_result, parse_options};
use serde_json::json;

/// Rows that need another route than the rest: blank, short, quoted, multi-line, not in NFC, with a lone CR, long.
const IRREGULAR_ROWS: [&str; 10] = [
    "",
    " ,,",
    "7",
    ",v,w",
    "7,\"a,\"\"b\",w",
    "7,\"a\n1,v,w\nb, c\",w",
    "e\u{301},v,w",
    "é,v,w",
    "8,v,w\r9,v,w",
    "7,5\" nail,w",
];

/// Generates `row_count` rows, and a copy with `edit_count` insertions, deletions, changes and moves.
fn generate_sides(mut seed: u64, row_count: usize, key_count: usize, edit_count: usize) -> [Vec<String>; 2] {
    let mut random_below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % bound
    };
    let mut left: Vec<_> = (0..row_count)
        .map(|_| match random_below(key_count) {
            _ if random_below(150) == 0 => IRREGULAR_ROWS[random_below(IRREGULAR_ROWS.len())].to_owned(),
            key => format!("{key},{},w{}", "v".repeat(key % 40), random_below(2)),
        })
        .collect();
    let mut right = left.clone();
    for _ in 0..edit_count {
        let rows = if random_below(2) == 0 { &mut left } else { &mut right };
        let (start, target) = (random_below(rows.len()), random_below(rows.len()));
        let max_len = [1, 1, 4, row_count / 12][random_below(4)];
        let end = rows.len().min(start + 1 + random_below(max_len));
        match random_below(6) {
            0 => drop(rows.drain(start..end)),
            1 => drop(rows.splice(target..target, rows[start..end].to_vec())),
            2 => rows[start.min(target)..end.max(target)].rotate_left(end - start),
            3 => rows[start..end].iter_mut().for_each(|row| row.push('x')),
            4 => rows[start].insert(0, '1'),
            _ => rows.insert(start, IRREGULAR_ROWS[random_below(IRREGULAR_ROWS.len())].to_owned()),
        }
    }
    [left, right]
}

fn open_text(name: &str, text: &str, options: &ReadOptions, block_size: usize) -> Box<dyn Table> {
    let options = ReadOptions { block_size: Some(block_size), ..options.clone() };
    let input = Input::from_bytes(name, text.as_bytes().to_vec()).unwrap();
    input.open(None, &options, &Resources::default()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 120,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..ProptestConfig::default()
    })]

    #[test]
    fn aligned_texts_give_the_result_of_comparing_every_record(
        (seed, key_count, edit_count) in (any::<u64>(), select(&[3, 500, 1 << 20]), select(&[0, 1, 5, 40])),
        (name, given) in select(vec![
            ("list.txt", json!({})),
            ("list.txt", json!({"keep_blank": true})),
            ("table.csv", json!({})),
            ("table.csv", json!({"key": "a"})),
            ("table.csv", json!({"key": "c,a", "ignore": "b"})),
            ("table.csv", json!({"key": "a", "null": ""})),
            ("table.csv", json!({"key": "a", "where": "c!=w0"})),
        ]),
        (terminator, endings) in (select(&["\n", "\r\n"]), [select(&["", "\n"]), select(&["", "\n"])]),
        (threads, block_size, memory) in (1..4usize, select(&[300, 2_000, 9_000]), select(&[128 << 10, 1 << 30])),
    ) {
        let sides = generate_sides(seed, 1_600, key_count, edit_count);
        let texts = [0, 1].map(|side| format!("a,b,c{terminator}{}{}", sides[side].join(terminator), endings[side]));
        let options = parse_options(given);
        let open_tables = |block_size| texts.each_ref().map(|text| open_text(name, text, &options.sides[0].read, block_size));
        // With `verify` nothing is aligned, and a block this large has one segment and so no excerpts.
        let expected = describe_result(open_tables(1 << 26), &Options { verify: true, ..options.clone() }, &Resources::default());
        let actual = describe_result(open_tables(block_size), &options, &Resources { threads, memory, ..Resources::default() });
        prop_assert_eq!(actual, expected);
    }
}

fn generate_table(ids: impl IntoIterator<Item = usize>) -> String {
    ids.into_iter().fold("a,b,c\n".to_owned(), |text, id| format!("{text}{id},value {id},w\n"))
}

#[test]
fn a_malformed_row_among_aligned_rows_is_reported_with_its_file_and_line() {
    let valid = generate_table(0..3_000);
    let malformed = valid.replace("\n2500,value 2500,w\n", "\n2500,value 2500,w,extra\n");
    for (texts, expected_name) in
        [([&valid, &malformed], "right.csv"), ([&malformed, &malformed], "left.csv")]
    {
        let tables = [0, 1].map(|side| {
            open_text(["left.csv", "right.csv"][side], texts[side], &ReadOptions::default(), 2_000)
        });
        let message = describe_result(tables, &Options::default(), &Resources::default()).remove(0);
        assert!(message.contains(expected_name) && message.contains("2502"), "{message}");
    }
}

#[test]
fn equal_lines_under_different_headers_are_different_rows() {
    let left = generate_table(0..3_000);
    let right = left.replacen("a,b,c", "b,a,c", 1);
    let [left, right] = [left, right]
        .map(|text| DataSource::Table(open_text("table.csv", &text, &ReadOptions::default(), 2_000)));
    assert_eq!(
        Diff::new(left, right, &Options::default(), &Resources::default()).unwrap().counts().matched,
        0
    );
}

/// Counts the rows that are read from the table or reader that it wraps.
struct RowCounter<T> {
    inner: T,
    row_count: Arc<AtomicUsize>,
}

impl Table for RowCounter<Box<dyn Table>> {
    fn schema(&self) -> &TableSchema {
        self.inner.schema()
    }

    fn estimate_size(&self) -> Option<SizeEstimate> {
        self.inner.estimate_size()
    }

    fn open_reader(&self) -> Box<dyn TableReader + '_> {
        Box::new(RowCounter { inner: self.inner.open_reader(), row_count: self.row_count.clone() })
    }

    fn describe_line_syntax(&self) -> Option<String> {
        self.inner.describe_line_syntax()
    }
}

impl TableReader for RowCounter<Box<dyn TableReader + '_>> {
    fn read(
        &mut self,
        split_index: usize,
        rows: Option<&[u32]>,
        on_batch: ValueBatchCallback<'_>,
    ) -> Result<bool> {
        self.inner.read(split_index, rows, &mut |batch| {
            self.row_count.fetch_add(batch.iter().count(), Relaxed);
            on_batch(batch)
        })
    }

    fn load_text(&mut self, split_index: usize, counterpart: Option<&[u8]>) -> Result<Option<SplitText<'_>>> {
        self.inner.load_text(split_index, counterpart)
    }
}

#[test]
fn alignment_resumes_after_short_and_long_insertions_and_deletions() {
    let left = generate_table((0..4_000).chain(4_300..12_000).filter(|id| id % 501 != 0));
    let right = generate_table((0..1_500).chain(1_800..12_000).filter(|id| id % 499 != 0));
    let [left, right] =
        [left, right].map(|text| open_text("table.csv", &text, &ReadOptions::default(), 2_000));
    let row_count = Arc::<AtomicUsize>::default();
    let right = Box::new(RowCounter { inner: right, row_count: row_count.clone() });
    let resources = Resources { threads: 1, ..Resources::default() };
    let diff = Diff::new(DataSource::Table(left), DataSource::Table(right), &Options::default(), &resources);
    assert!(diff.unwrap().counts().matched > 11_000);
    assert!(row_count.load(Relaxed) < 5_000, "{row_count:?} right rows were parsed");
}

#[test]
fn formats_that_the_first_rows_suggest_do_not_change_the_result() {
    let options = parse_options(json!({"loose": "dates"}));
    for (first_date, last_date) in
        [("1/13/2024", "1/14/2024"), ("1/13/2024", "14/1/2024"), ("1/2/2024", "1/14/2024")]
    {
        let left = format!("day,n\n{first_date},0\n{}{last_date},2\n", "3/4/2024,1\n".repeat(3_000));
        let right = format!("day,n\n{}", "2024-03-04,1\n".repeat(3_000));
        // A table of one split is not sampled.
        let [actual, expected] = [2_000, 1 << 20].map(|block_size| {
            let tables =
                [&left, &right].map(|text| open_text("table.csv", text, &ReadOptions::default(), block_size));
            describe_result(tables, &options, &Resources::default())
        });
        assert_eq!(actual, expected, "{first_date} and {last_date}");
    }
}
