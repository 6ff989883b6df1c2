//! The loose rules for exported data, and the encodings of quoted CSV and sparse JSON against their references.

use bagdiff::{RecordSource, Resources, Side};
use bagdiff_read::time::Timespec;
use bagdiff_read::{
    Column, HeaderMode, Input, LogicalType, MemoryTable, NestedBuilder, ReadOptions, Table, TableSchema,
    TypeSystem, Value,
};
use bagdiff_table::{DataSource, Diff, DiffKind, FastPaths, Normalization, OptionValues, Options, Plan};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

fn create_table(type_system: TypeSystem, rows: &[&[Value<'_>]]) -> DataSource {
    let columns =
        (0..rows[0].len()).map(|index| Column::new(format!("c{index}"), LogicalType::Null, type_system));
    let mut table =
        MemoryTable::new(TableSchema::new("table", HeaderMode::Named, columns.collect()).unwrap());
    (1..).zip(rows).for_each(|(line, values)| table.push_row(line, values).unwrap());
    DataSource::Table(Box::new(table))
}

/// Creates a table whose key is the index of each of `values`.
fn create_column(type_system: TypeSystem, values: &[Value<'_>]) -> DataSource {
    let keys: Vec<_> = (0..values.len()).map(|index| format!("k{index}")).collect();
    let rows: Vec<_> = keys.iter().zip(values).map(|(key, &value)| [Value::text(key), value]).collect();
    create_table(type_system, &rows.iter().map(|row| &row[..]).collect::<Vec<_>>())
}

fn parse_options(given: serde_json::Value) -> Options {
    let mut values = OptionValues::default();
    given.as_object().unwrap().iter().for_each(|(name, value)| values.set(name, value.clone()));
    Options::from_values(&mut values).unwrap()
}

fn list_lines(diff: &Diff) -> Vec<(DiffKind, u64, Option<u64>)> {
    let mut lines = Vec::new();
    for kind in DiffKind::DIFFERENCES {
        diff.visit_rows(kind, u64::MAX, |entry| {
            lines.push((kind, entry.row.line, entry.right_row.map(|row| row.line)));
            Ok(())
        })
        .unwrap();
    }
    lines
}

/// Returns the numbers of the values that differ from their `texts`, which must not depend on the order of the sides.
#[track_caller]
fn find_changed(type_system: TypeSystem, values: &[Value<'_>], texts: &[&str], loose: &str) -> Vec<u64> {
    let options = Options { loose: loose.parse().unwrap_or_default(), ..Options::default() }.with_key(["c0"]);
    let texts: Vec<_> = texts.iter().map(|text| Value::text(text)).collect();
    let [forward, backward] = Side::BOTH.map(|first| {
        let mut sources = [create_column(type_system, values), create_column(TypeSystem::Untyped, &texts)];
        sources.rotate_left(first as usize);
        let [left, right] = sources;
        list_lines(&Diff::new(left, right, &options, &Resources::default()).unwrap())
    });
    assert_eq!(forward, backward);
    forward.into_iter().map(|entry| entry.1).collect()
}

/// Like [`find_changed`], for two lists of text that are separated by `|`.
#[track_caller]
fn find_changed_texts(left: &str, right: &str, loose: &str) -> Vec<u64> {
    let values: Vec<_> = left.split('|').map(Value::text).collect();
    find_changed(TypeSystem::Untyped, &values, &right.split('|').collect::<Vec<_>>(), loose)
}

fn make_time(seconds: i64) -> Value<'static> {
    Value::Time(Timespec::from_units::<1>(seconds))
}

#[test]
fn each_rule_equates_its_spellings_alone_and_among_all() {
    for (rule, left, right) in [
        (
            "currency",
            "$1,200.50|($18.40)|$(3)|-$5|$-6|US$ 7|$.50|1 000 $|007",
            "1200.5|-18.4|-3|-5|-6|7|0.5|1000|7",
        ),
        ("currency", "42,10-|1.200,50 €|−5,00\u{a0}€|EUR 3|12.000원", "-42.1|1200.5|-5|3|12000"),
        ("booleans", "1|0|Y|n|t|F|yes|No", "true|FALSE|1|0|Yes|N|T|f"),
        ("width", "ﾊﾟﾝﾀﾞ|Ｘ１\u{3000}ｙ|ﾡ|￦", "パンダ|X1 y|ㄱ|₩"),
        ("punctuation", "d’Arc|“a”|1–2|Saint‑Denis|Hawaiʼi", "d'Arc|\"a\"|1-2|Saint-Denis|Hawai'i"),
        ("formulas", "=\"0042\"|=\"5\"\" nail\"|=\"\"|=\"é\"", "0042|5\" nail||é"),
        ("dates", "20231105|20231105T101500|19991231", "2023-11-05|2023-11-05 10:15|31 Dec 1999"),
        ("dates", "9:05|17:30|5:30 PM|오후 1:02:03|12:00 am", "09:05:00|17:30:00|17:30|13:02:03|0:00"),
        ("dates", "41:07|9:58|1:02:03|21:07.5", "00:41:07|0:09:58|01:02:03|00:21:07.5"),
        ("case", "\u{1fb3}\u{308}|\u{1fbc}", "α\u{308}ι|αι"),
    ] {
        assert_eq!(find_changed_texts(left, right, rule), [0; 0], "{left}");
        assert_eq!(find_changed_texts(left, right, "all"), [0; 0], "{left}");
        assert_eq!(find_changed_texts(left, right, "").len(), left.split('|').count(), "{left}");
    }
}

#[test]
fn no_rule_equates_different_values() {
    let left = "($9)|9-|(-9)|$9$|(9|9%|=\"a\"&\"b\"|=A1|2|yes|²|20231105|9:05|9:65|0e1234|1.5 kg";
    let right = "9|9|9|9|-9|9|a\"&\"b|A1|true|no|2|2023-05-11|21:05|10:05|0|1.5";
    assert_eq!(find_changed_texts(left, right, "all").len(), left.split('|').count());
}

#[test]
fn different_currency_symbols_differ() {
    assert_eq!(find_changed_texts("$5|$7|$8", "€5|7|$8.00", "currency"), [1]);
    assert_eq!(find_changed_texts("$5|€7|€8", "€5|€7.0|8", "currency"), [1, 3]);
    assert_eq!(find_changed_texts("$5|€7", "€5|$7", "all"), [1, 2]);
    assert_eq!(find_changed_texts("C$5", "A$5", "all"), [1]);
    assert_eq!(find_changed_texts("$5|€7", "5|7", "currency"), [0; 0]);
}

#[test]
fn all_rules_keep_what_one_rule_equates() {
    assert_eq!(find_changed_texts("20231105|1.0|Nó", "20,231,105|1|No", "all"), [0; 0]);
    assert_eq!(
        find_changed(TypeSystem::Typed, &[Value::Decimal(20_231_105, 0)], &["20231105"], "dates"),
        [0; 0]
    );
    assert_eq!(
        find_changed(TypeSystem::Typed, &[true, false, true].map(Value::Bool), &["true", "0", "N"], "all"),
        [3]
    );
}

#[test]
fn the_other_column_decides_the_units_of_a_short_clock() {
    let (timetable, race) =
        ([7 * 3600 + 300, 630, 18 * 3600].map(make_time), [1145, 2467, 1200].map(make_time));
    assert_eq!(find_changed(TypeSystem::Untyped, &timetable, &["7:05", "00:10", "18:00"], ""), [2]);
    assert_eq!(find_changed(TypeSystem::Untyped, &timetable, &["7:05", "00:10", "18:00"], "dates"), [2]);
    assert_eq!(find_changed(TypeSystem::Untyped, &race, &["19:05", "41:08", "20:00"], "dates"), [2]);
}

#[test]
fn the_fractions_of_a_sheet_count_to_15_digits() {
    let values = [0.1 + 0.2, 0.1 + 0.2, 1.0 / 3.0, 1.0 / 3.0, 1_234_567_890_123_450.0].map(Value::Float64);
    let texts = ["0.3", "0.30000000000000004", "0.333333333333333", "0.33333333333333", "1234567890123451"];
    assert_eq!(find_changed(TypeSystem::Untyped, &values, &texts, "numbers"), [4, 5]);
    assert_eq!(find_changed(TypeSystem::Untyped, &values, &texts, ""), [1, 3, 4, 5]);
    assert_eq!(find_changed(TypeSystem::Typed, &values, &texts, "numbers"), [1, 3, 4, 5]);
}

#[test]
fn text_meets_a_list_as_postgresql_or_json_writes_it() {
    let find_changed_lists = |elements: &[Value<'_>], texts: &[&str]| {
        let mut builder = NestedBuilder::default();
        builder.begin_list();
        elements.iter().for_each(|element| builder.push(element));
        builder.end();
        find_changed(TypeSystem::Typed, &vec![builder.as_value(); texts.len()], texts, "")
    };
    let numbers = [Value::Decimal(1, 0), Value::Null, Value::Decimal(25, 1)];
    assert_eq!(
        find_changed_lists(
            &numbers,
            &["{1,NULL,2.50}", "[1, null, 2.5]", "{1,2.5}", "{1,\"NULL\",2.5}", "{1,NULL,2.5}x"]
        ),
        [3, 4, 5]
    );
    let words = ["7", "a \"b\", \\c", "NULL"].map(Value::text);
    assert_eq!(
        find_changed_lists(&words, &[r#"{7,"a \"b\", \\c","NULL"}"#, r#"{7,"a \"b\", \\c",NULL}"#]),
        [2]
    );
    assert_eq!(find_changed_lists(&[true, false].map(Value::Bool), &["{t,f}", "{f,t}", "{{t,f}}"]), [2, 3]);
}

#[test]
fn rows_that_a_filter_excludes_do_not_affect_a_type() {
    let count_changed = |given| {
        let sheet = [[Value::Null, Value::text("kg")], [Value::text("a"), Value::Float64(3.5)]];
        let left = create_table(TypeSystem::Untyped, &[&sheet[0], &sheet[1]]);
        let right = create_table(TypeSystem::Untyped, &[&["a", "3.50"].map(Value::text)]);
        Diff::new(left, right, &parse_options(given), &Resources::default()).unwrap().counts().changed
    };
    assert_eq!(count_changed(json!({"key": "c0"})), 1);
    assert_eq!(count_changed(json!({"key": "c0", "where": "c0!="})), 0);
    assert_eq!(count_changed(json!({"key": "c0", "left_where": "c1!=kg"})), 0);
}

#[test]
fn a_quoted_crlf_does_not_shift_the_rows_after_it() {
    let table = open_text(
        "a.csv",
        &format!("a,b\n{}\"x\r\n,\",y\n3,4\n\"\"", "1,\"2\"\n".repeat(20)),
        &ReadOptions::default(),
    );
    let [actual, expected] = [FastPaths::empty(), FastPaths::all()]
        .map(|disabled| encode_records(&*table, &Options::default(), disabled));
    assert_eq!(actual, expected);
}

fn open_text(name: &str, text: &str, options: &ReadOptions) -> Box<dyn Table> {
    let options = ReadOptions { block_size: Some(700), ..options.clone() };
    Input::from_bytes(name, text.as_bytes()).unwrap().open(None, &options, &Resources::default()).unwrap()
}

/// The row index, key length and bytes of a record.
type EncodedRecord = (u32, u32, Vec<u8>);

/// Returns the records of `table`, and the format evidence that they gave.
fn encode_records(
    table: &dyn Table,
    options: &Options,
    disabled_fast_paths: FastPaths,
) -> (Vec<EncodedRecord>, Vec<u8>) {
    let plan = Plan::new([table.schema(); 2], &Options { disabled_fast_paths, ..options.clone() }).unwrap();
    let (source, mut records) = (plan.encode_table(Side::Left, table), Vec::new());
    let mut reader = source.open_reader();
    for split_index in 0.. {
        let exists = reader.read(split_index, None, &mut |batch| {
            records.extend(
                batch
                    .spans
                    .iter()
                    .map(|span| (span.row_index, span.key_len, batch.bytes[span.range()].to_vec())),
            );
            Ok(())
        });
        if !exists.unwrap() {
            break;
        }
    }
    (records, plan.collect_format_evidence())
}

fn generate_sparse_json() -> impl Strategy<Value = String> {
    let object =
        ("null|1|2|3", prop::collection::btree_map(0..4usize, "null|1|2|\"\"|\"x\"", 0..3), any::<bool>());
    prop::collection::vec(object, 0..12).prop_map(|objects| {
        let format_object =
            |(id, fields, is_reversed): (String, std::collections::BTreeMap<usize, String>, bool)| {
                let mut fields: Vec<_> =
                    fields.iter().map(|(index, value)| format!("\"f{index}\":{value}")).collect();
                fields.push(format!("\"id\":{id}"));
                if is_reversed {
                    fields.reverse();
                }
                format!("{{{}}}\n", fields.join(","))
            };
        let all_fields = (0..40).map(|index| format!("{{\"id\":{},\"f{index}\":0}}\n", 10 + index));
        objects.into_iter().map(format_object).chain(all_fields).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn quoted_rows_give_the_records_of_the_reference(
        rows in prop::collection::vec((
            prop::collection::vec(prop_oneof![30 => "[a ]{0,3}|5\"|\"([a, ]|\"\"|é{20}){0,5}\"", 1 => "\"a\r?\n,\"|\"a\" b|\"a\\\\\\\\\""], 1..=3),
            "\n|\r\n|\r",
        ), 0..60),
        last_row in "(\"\")?",
        given in select(vec![json!({}), json!({"key": "a"}), json!({"key": "b"}), json!({"ignore": "b"}), json!({"where": "a!=,"}), json!({"keep_blank": true})]),
        escape in select(vec![None, Some(b'\\')]),
    ) {
        let lines = rows.into_iter().map(|(fields, terminator)| fields.join(",") + &terminator);
        let text = format!("\"a\",b,c\n{}{}{last_row}", "1,\"2,\",3\n".repeat(20), lines.collect::<String>());
        let options = parse_options(given);
        let table = open_text("a.csv", &text, &ReadOptions { escape, delimiter: Some(b','), ..options.sides[0].read.clone() });
        prop_assert_eq!(encode_records(&*table, &options, FastPaths::empty()), encode_records(&*table, &options, FastPaths::all()));
    }

    #[test]
    fn cells_under_each_rule_give_the_records_of_the_reference(
        cells in prop::collection::vec(concat!(
            "[-(+]?(\\$|€|US\\$)?[-( ]?[01]{1,4}([.,][012]{1,4}){0,3}[-) ]?(€|원)?| ?=\" ?([07yé\"=]|\"\"|’|\\$5){0,3}\" ?|",
            " ?(y|N|ý|no|TRUE|false|1|0|Ｙ|1\\.0|yes,) ?|[0-9]{1,4}:[0-6][0-9](:07|\\.5| PM)?|20[02]4[01][0-3][0-3][01][-.]?|",
            "[a1’ʼ«–Ａ１ ]{0,4}|1[0-3]/0[12]/2024",
        ), 1..12),
        decimal_mark in select(vec![None, None, Some("."), Some(",")]),
    ) {
        let text = format!("a\n{}\n{}\n", cells.join("\n"), "x".repeat(140));
        let table = open_text("a.txt", &text, &ReadOptions::default());
        for loose in Normalization::ALL.rules().chain([Normalization::ALL, Normalization::ALL - Normalization::NUMBERS - Normalization::CURRENCY]) {
            let options = Options { loose, ..parse_options(json!({"decimal_mark": decimal_mark})) };
            let [actual, expected] = [FastPaths::empty(), FastPaths::all()].map(|disabled| encode_records(&*table, &options, disabled));
            prop_assert_eq!(actual, expected, "under {}", loose);
        }
    }

    #[test]
    fn sparse_objects_give_the_result_of_dense_rows(
        texts in prop::array::uniform2(generate_sparse_json()),
        given in select(vec![json!({}), json!({"key": "id"}), json!({"key": "id,f0", "ignore": "f1"}), json!({"loose": "nulls", "where": "f2!=1"})]),
    ) {
        let [actual, expected] = [true, false].map(|is_sparse| {
            let [left, right] = texts.each_ref().map(|text| {
                let mut table = open_text("a.jsonl", text, &ReadOptions::default());
                table.infer_full_schema(&Resources::default()).unwrap();
                assert!(table.schema().is_sparse);
                if is_sparse {
                    return DataSource::Table(table);
                }
                let mut dense = MemoryTable::new(TableSchema { is_sparse: false, ..table.schema().clone() });
                for (line, object) in (1..).zip(text.lines()) {
                    let object: serde_json::Value = serde_json::from_str(object).unwrap();
                    let convert = |column: &Column| match &object[&column.name] {
                        serde_json::Value::String(text) => Value::text(text),
                        value => value.as_i64().map_or(Value::Null, |number| Value::Decimal(number, 0)),
                    };
                    dense.push_row(line, &table.schema().columns.iter().map(convert).collect::<Vec<_>>()).unwrap();
                }
                DataSource::Table(Box::new(dense))
            });
            let diff = Diff::new(left, right, &parse_options(given.clone()), &Resources::default().with_max_threads(1)).unwrap();
            (diff.counts(), list_lines(&diff))
        });
        prop_assert_eq!(actual, expected);
    }
}
