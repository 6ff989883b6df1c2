//! Holds every fast path from a row to its record to the reference encoder, byte for byte.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, StringViewArray};
use bagdiff::{RecordSource, Resources, Side};
use bagdiff_read::{ArrowTable, HeaderMode, Input, ReadOptions, Table};
use bagdiff_table::{DataSource, Diff, FastPaths, OptionValues, Options, Plan};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

const COLUMNS: [&str; 4] = ["a", "b", "c", "d"];

type Rows = Vec<[String; 4]>;

#[derive(Clone, Copy, Debug)]
enum Layout {
    /// The delimiter, and whether every field is quoted.
    Csv(char, bool),
    JsonLines,
    Arrow,
}

fn generate_rows() -> impl Strategy<Value = Rows> {
    let common = "[ab]{0,2}|[01]{1,2}|-?[1-9]\\.[05]{1,2}| |1[0-3]/0[12]/2024|2024-01-1[0-3]|N/A| ?[aA] b";
    let rare = "[a,;\"\n]{1,3}|e\u{301}|É|김[a-z]{30,40}|x{120,135}|y{236,260}|1,234";
    prop::collection::vec(prop::array::uniform4(prop_oneof![30 => common, 1 => rare]), 1..40)
}

fn generate_options() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    let choose = |name, values: &[Value]| select(values.to_vec()).prop_map(move |value| (name, value));
    vec![
        choose("key", &[json!(null), json!("a"), json!("c"), json!("a,b"), json!("d,a"), json!("a,b,c,d")]),
        choose("ignore", &[json!(null), json!(null), json!("b"), json!("c")]),
        choose("where", &[json!(null), json!(null), json!("b!=a"), json!(["c=1", "c=", "c=a", "a!=0"])]),
        choose(
            "loose",
            &[json!(null), json!(null), json!(null), json!("case,spaces"), json!("numbers"), json!("all")],
        ),
        choose("keep_blank", &[json!(false), json!(true)]),
    ]
}

fn generate_layouts() -> impl Strategy<Value = [Layout; 2]> {
    let layout = select(&[
        Layout::Csv(',', false),
        Layout::Csv(';', false),
        Layout::Csv(',', true),
        Layout::JsonLines,
        Layout::Arrow,
    ]);
    prop_oneof![Just([Layout::Csv(',', false); 2]), prop::array::uniform2(layout)]
}

fn open_text(name: &str, text: String, options: &ReadOptions) -> Box<dyn Table> {
    let options = ReadOptions { block_size: Some(512), ..options.clone() };
    Input::from_bytes(name, text.into_bytes()).unwrap().open(None, &options, &Resources::default()).unwrap()
}

fn create_table(rows: &Rows, layout: Layout, options: &ReadOptions) -> Box<dyn Table> {
    match layout {
        Layout::Csv(delimiter, quotes_all) => {
            let quote = |field: &String| match quotes_all || field.contains([delimiter, '"', '\n']) {
                true => format!("\"{}\"", field.replace('"', "\"\"")),
                false => field.clone(),
            };
            let header = COLUMNS.map(String::from);
            let lines = [&header]
                .into_iter()
                .chain(rows)
                .map(|row| row.each_ref().map(quote).join(&delimiter.to_string()) + "\n");
            open_text(
                "rows.csv",
                lines.collect(),
                &ReadOptions { delimiter: Some(delimiter as u8), ..options.clone() },
            )
        }
        Layout::JsonLines => {
            let lines =
                rows.iter().map(|[a, b, c, d]| json!({"a": a, "b": b, "c": c, "d": d}).to_string() + "\n");
            open_text("rows.jsonl", lines.collect(), &ReadOptions::default())
        }
        Layout::Arrow => {
            let iter_column = |index: usize| rows.iter().map(move |row| row[index].as_str());
            let arrays: [ArrayRef; 4] = [
                Arc::new(StringArray::from_iter(iter_column(0).map(|text| (text != "b").then_some(text)))),
                Arc::new(StringViewArray::from_iter_values(iter_column(1))),
                Arc::new(Int64Array::from_iter(iter_column(2).map(|text| text.parse().ok()))),
                Arc::new(Float64Array::from_iter(iter_column(3).map(|text| text.parse().ok()))),
            ];
            let batch = RecordBatch::try_from_iter(COLUMNS.into_iter().zip(arrays)).unwrap();
            Box::new(ArrowTable::new("rows", HeaderMode::Named, &batch.schema(), &[batch]).unwrap())
        }
    }
}

/// The split index, row index, key length and bytes of a record.
type EncodedRecord = (usize, u32, u32, Vec<u8>);

/// Returns each record, and how many rows were rejected.
fn encode_records(plan: &Plan, side: Side, table: &dyn Table) -> (Vec<EncodedRecord>, u64) {
    let (source, mut records) = (plan.encode_table(side, table), Vec::new());
    let mut reader = source.open_reader();
    let mut read_split =
        |split_index, rows: Option<&[u32]>, records: &mut Vec<_>| {
            reader.read(split_index, rows, &mut |batch| {
                records.extend(batch.spans.iter().map(|span| {
                    (split_index, span.row_index, span.key_len, batch.bytes[span.range()].to_vec())
                }));
                Ok(())
            })
        };
    for split_index in 0.. {
        let start = records.len();
        if !read_split(split_index, None, &mut records).unwrap() {
            break;
        }
        // The second pass of a comparison reads selected rows, by routes of its own.
        let selected: Vec<_> = records[start..].iter().step_by(2).map(|record| record.1).collect();
        read_split(split_index, Some(&selected), &mut records).unwrap();
    }
    drop(reader);
    (records, source.count_rejected_rows())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_route_gives_the_records_of_the_reference(rows in generate_rows(), layouts in generate_layouts(), given in generate_options()) {
        let mut values = OptionValues::default();
        given.into_iter().for_each(|(name, value)| values.set(name, value));
        let options = Options::from_values(&mut values).unwrap();
        let tables = Side::BOTH.map(|side| create_table(&rows, layouts[side], &options.sides[side].read));
        let create_plan = |disabled_fast_paths| {
            Plan::new(tables.each_ref().map(|table| table.schema()), &Options { disabled_fast_paths, ..options.clone() })
        };
        // The key may be an ignored column.
        let Ok(reference) = create_plan(FastPaths::all()) else { return Ok(()) };
        let expected = Side::BOTH.map(|side| encode_records(&reference, side, &*tables[side]));
        for disabled in FastPaths::all().iter().chain([FastPaths::empty()]) {
            let plan = create_plan(disabled).unwrap();
            let actual = Side::BOTH.map(|side| encode_records(&plan, side, &*tables[side]));
            prop_assert_eq!(&actual, &expected, "without {:?}", disabled);
            prop_assert_eq!(plan.collect_format_evidence(), reference.collect_format_evidence());
        }
    }

    #[test]
    fn lists_in_place_give_the_result_of_encoded_lists(lists in prop::array::uniform2("((a|b|é|e\u{301}| |가|가){0,2}\r?\n){0,12}"), unique: bool) {
        let [actual, expected] = [FastPaths::empty(), FastPaths::all()].map(|disabled_fast_paths| {
            let mut options = Options { disabled_fast_paths, ..Options::default() };
            options.sides[0].unique = unique;
            let [left, right] = lists.clone().map(|text| DataSource::Table(open_text("list.txt", text, &ReadOptions::default())));
            let (diff, mut lines) = (Diff::new(left, right, &options, &Resources::default()).unwrap(), Vec::new());
            for kind in bagdiff_table::DiffKind::DIFFERENCES {
                diff.visit_rows(kind, u64::MAX, |entry| {
                    lines.push((kind, entry.row.line, entry.multiplicity));
                    Ok(())
                }).unwrap();
            }
            (diff.counts(), lines)
        });
        prop_assert_eq!(actual, expected);
    }
}

#[test]
fn the_encodings_have_these_bytes() {
    // The delimited encoding requires that most rows have no quote.
    let mut rows = vec![["7", "x,y", "", "1.5"].map(String::from)];
    rows.extend(vec![["1", "2", "3", "4"].map(String::from); 8]);
    let encode_first = |layouts: [Layout; 2]| {
        let tables = layouts.map(|layout| create_table(&rows, layout, &ReadOptions::default()));
        let plan =
            Plan::new(tables.each_ref().map(|table| table.schema()), &Options::default().with_key(["a"]))
                .unwrap();
        let (_, _, key_len, bytes) = encode_records(&plan, Side::Left, &*tables[0]).0.remove(0);
        (key_len, bytes)
    };
    assert_eq!(encode_first([Layout::Csv(',', false); 2]), (1, b"7,x\xffy,,1.5".to_vec()));
    assert_eq!(encode_first([Layout::JsonLines; 2]), (2, b"\x017\x03x,y\x00\x031.5".to_vec()));
}
