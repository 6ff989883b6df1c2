//! Which values are equal, by default and under each loose rule.

use bagdiff::Resources;
use bagdiff_read::time::{Interval, Timespec, parse_time, parse_timestamp};
use bagdiff_read::{
    Column, HeaderMode, LogicalType, MemoryTable, NestedBuilder, PaddedBytes, SourceType, TableSchema,
    TypeSystem, Value,
};
use bagdiff_table::{DataSource, Diff, Normalization, Options};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Side<'a> = (TypeSystem, Vec<Value<'a>>);

fn compare_sides(left: Side<'_>, right: Side<'_>, loose: &str) -> bagdiff::Result<Diff> {
    let [left, right] = [left, right].map(|side| DataSource::Table(Box::new(make_table(side))));
    let options = Options { loose: loose.parse().unwrap_or(Normalization::NONE), ..Options::default() };
    Diff::new(left, right, &options, &Resources::default())
}

#[track_caller]
fn is_equal(left: Side<'_>, right: Side<'_>, loose: &str) -> bool {
    let result = compare_sides(left.clone(), right.clone(), loose).unwrap().equal();
    assert_eq!(
        result,
        compare_sides(right, left, loose).unwrap().equal(),
        "the result depends on the order of the sides"
    );
    result
}

fn make_csv<'a>(cells: &[&'a str]) -> Side<'a> {
    (TypeSystem::Untyped, cells.iter().map(|cell| Value::text(cell)).collect())
}

fn make_typed(value: Value<'_>) -> Side<'_> {
    (TypeSystem::Typed, vec![value])
}

fn parse_datetime(text: &str) -> Value<'static> {
    parse_timestamp(text.as_bytes()).unwrap()
}

fn make_number(text: &str) -> Value<'_> {
    Value::Number(PaddedBytes::new(text.as_bytes()))
}

fn make_json(text: &str) -> Value<'_> {
    Value::Json(PaddedBytes::new(text.as_bytes()))
}

fn make_bytes(bytes: &[u8]) -> Value<'_> {
    Value::Bytes(PaddedBytes::new(bytes))
}

/// Builds `{"a": [value]}`.
fn make_nested(value: Value<'_>) -> NestedBuilder {
    let mut builder = NestedBuilder::default();
    builder.begin_map();
    builder.push(&Value::text("a"));
    builder.begin_list();
    builder.push(&value);
    builder.end();
    builder.end();
    builder
}

fn make_table((type_system, values): Side<'_>) -> MemoryTable {
    let column = Column::new("v", LogicalType::Null, type_system);
    let mut table = MemoryTable::new(TableSchema::new("side", HeaderMode::Named, vec![column]).unwrap());
    (1..).zip(values).for_each(|(line, value)| table.push_row(line, &[value]).unwrap());
    table
}

/// Compares two sides after `declare` has changed the column of the left one.
fn is_equal_as(declare: impl Fn(&mut Column), left: Side<'_>, right: Side<'_>) -> bool {
    let mut tables = [left, right].map(make_table);
    declare(&mut tables[0].schema.columns[0]);
    let [left, right] = tables.map(|table| DataSource::Table(Box::new(table)));
    Diff::new(left, right, &Options::default(), &Resources::default()).unwrap().equal()
}

#[test]
fn nested_values_are_cast_and_normalized_like_top_level_values() {
    let cases = [
        (parse_datetime("2024-03-09 10:00:00"), r#""2024-03-09T10:00:00""#, "", true),
        (parse_datetime("2024-03-09 10:00:00"), r#""2024-03-09T10:00:00Z""#, "", false),
        (parse_datetime("2024-03-19"), r#""19/3/2024""#, "dates", true),
        (Value::Float32(0.1), "0.1", "", true),
        (Value::Decimal(7, 0), r#""7""#, "", false),
        (Value::Decimal(7, 0), r#""007""#, "numbers", true),
        (Value::text("Ana"), r#"" ANA""#, "case,spaces", true),
        (Value::Null, r#""""#, "", false),
        (Value::Null, r#""N/A""#, "nulls", true),
    ];
    for (value, element, rules, expected) in cases {
        let (builder, text) = (make_nested(value), format!(r#"{{"a": [{element}]}}"#));
        for other in [(TypeSystem::Json, vec![make_json(&text)]), make_csv(&[&text])] {
            assert_eq!(
                is_equal(make_typed(builder.as_value()), other, rules),
                expected,
                "{value:?} and {text}"
            );
        }
    }
}

#[test]
fn absent_json_field_is_null_only_against_a_struct() {
    let mut builder = NestedBuilder::default();
    builder.begin_map();
    [Value::text("a"), Value::Null].iter().for_each(|value| builder.push(value));
    builder.end();
    let is_equal_to = |source_type: SourceType, text| {
        let declare = |column: &mut Column| column.source_type = Some(source_type.clone());
        is_equal_as(declare, make_typed(builder.as_value()), (TypeSystem::Json, vec![make_json(text)]))
    };
    assert!(is_equal_to(SourceType::Struct, "{}") && is_equal_to(SourceType::Struct, r#"{"a":null}"#));
    for text in [r#"{"a":""}"#, r#"{"b":null}"#, r#"{"a":null,"a":null}"#, "[]"] {
        assert!(!is_equal_to(SourceType::Struct, text), "{text}");
    }
    assert!(!is_equal_to(SourceType::Map, "{}"));
}

#[test]
fn half_float_equals_its_shortest_representation() {
    let is_equal_to = |text| {
        is_equal_as(
            |column| column.data_type = LogicalType::Float16,
            make_typed(Value::Float32(1638.0 / 16384.0)),
            make_csv(&[text]),
        )
    };
    assert!(["0.1", "0.099976", "0.099975586", "0.0999755859375"].into_iter().all(is_equal_to));
    assert!(!["0.09998", "0.10001", "0.1001"].into_iter().any(is_equal_to));
}

#[test]
fn null_differs_from_the_empty_string_if_both_columns_distinguish_them() {
    for distinguishes_null in [false, true] {
        let declare = |column: &mut Column| column.distinguishes_null = distinguishes_null;
        assert_eq!(is_equal_as(declare, make_csv(&[""]), make_typed(Value::Null)), !distinguishes_null);
    }
}

#[test]
fn binary_values_and_invalid_utf8_are_not_normalized() {
    assert!(is_equal(make_typed(make_bytes("e\u{301}".as_bytes())), make_csv(&["e\u{301}"]), ""));
    assert!(!is_equal(make_typed(make_bytes("e\u{301}".as_bytes())), make_csv(&["\\xc3a9"]), ""));
    let [left, right] = [b"\xc3\xa9\x80", b"\xc3\xa9\x81"].map(|text| Value::Text(PaddedBytes::new(text)));
    // The second row pads the first, which puts it on the SIMD path.
    let padding = "x".repeat(200);
    let [left, right] = [left, right].map(|value| (TypeSystem::Typed, vec![value, Value::text(&padding)]));
    assert!(!is_equal(left, right, "case"));
}

#[test]
fn leap_second_differs_from_the_preceding_second() {
    for text in ["2016-12-31 23:59:60", "2016-12-31T235960"] {
        assert!(
            !is_equal(make_typed(parse_datetime("2016-12-31 23:59:59")), make_csv(&[text]), ""),
            "{text}"
        );
    }
}

#[test]
fn text_is_cast_to_the_type_of_the_other_column() {
    let time = parse_time(b"01:02:03").unwrap();
    let cases: [(Value, &[&str], &[&str]); 20] = [
        (Value::Decimal(1200, 0), &["1.2E3", "12e+2", "12.e2"], &["12e2", "12E02"]),
        (Value::Float64(1e16), &["1e16", "1E+016"], &["1e016", "10e15"]),
        (
            Value::Uuid([0xab; 16]),
            &["abababab-abab-abab-ABAB-abababababab"],
            &["abababab-abab-abab-abab-abababababaa"],
        ),
        (make_bytes(b"\0\xff"), &["\\x00ff", "\\x00FF"], &["00ff", "\\x00f", "\\x5c7830306666"]),
        (
            Value::Duration(Timespec::from_units::<1>(86_400)),
            &["24:00:00", "PT24H"],
            &["23:59:60", "00:00:00"],
        ),
        (
            Value::Interval(Interval::new(14, 1, 1_000_000_000)),
            &["P1Y2M1DT1S", "1 year 2 mons 1 day 00:00:01", "14 months 1 day 00:00:01"],
            &["P1Y2MT24H1S", "2 mons 1 day 00:00:01", ""],
        ),
        (
            Value::Decimal(7, 0),
            &["7", "7.0", "7.", "0.7e1", "70E-1"],
            &["007", "+7", " 7", "7.01", "7e", "seven", ""],
        ),
        (Value::Decimal(0, 2), &["0", "-0", "0.00", ".0", "0e+99"], &["0e99", "00", "-", ".", ""]),
        (
            Value::Decimal(9_007_199_254_740_993, 0),
            &["9007199254740993"],
            &["9007199254740992", "9.007199254740992e15"],
        ),
        (Value::Decimal(i64::MIN, 0), &["-9223372036854775808.0"], &["9223372036854775808"]),
        (
            make_number("123456789012345678901234567890.5"),
            &["1234567890123456789012345678905e-1"],
            &["123456789012345678901234567890.4"],
        ),
        (
            Value::Float64(0.1),
            &["0.1", "0.10", "1e-1", "0.10000000000000001"],
            &["0.10000000000000002", "0.100000000000000001"],
        ),
        (Value::Float64(0.1 + 0.2), &["0.30000000000000004", "3.0000000000000004e-1"], &["0.3"]),
        (
            Value::Float64(2f64.powi(60)),
            &["1152921504606846976", "1.152921504606847e18"],
            &["1152921504606846977", "1152921504606847000"],
        ),
        (Value::Float32(0.1), &["0.1", "0.10000000149011612", "0.100000001"], &["0.10000001"]),
        (Value::Float64(f64::NAN), &["NaN", "nan"], &["", "inf"]),
        (Value::Bool(true), &["true", "TRUE", "t"], &["1", "false", "yes"]),
        (
            parse_datetime("2024-03-09"),
            &["2024-03-09", "2024-03-09 00:00:00"],
            &["2024-03-09T00:00:01", "2024-03-09T00:00:00Z", "09/03/2024"],
        ),
        (
            parse_datetime("2024-03-09T10:00:00Z"),
            &["2024-03-09 19:00:00+09:00", "2024-03-09 10:00:00.000 UTC"],
            &["2024-03-09 10:00:00"],
        ),
        (time, &["1:02:03", "01:02:03.000"], &["01:02:03.001", "62:03"]),
    ];
    for (value, expected_equal, other) in cases {
        expected_equal.iter().for_each(|text| {
            assert!(is_equal(make_typed(value), make_csv(&[text]), ""), "{value:?} is {text}")
        });
        other.iter().for_each(|text| {
            assert!(!is_equal(make_typed(value), make_csv(&[text]), ""), "{value:?} is not {text}")
        });
    }
}

#[test]
fn typed_columns_distinguish_types_but_not_widths() {
    let (hour, invalid) = (Timespec::from_units::<1>(3600), |bytes| Value::Text(PaddedBytes::new(bytes)));
    let cases = [
        (Value::Decimal(1, 0), Value::Float64(1.0), true),
        (Value::Decimal(1990, 2), Value::Float64(19.9), true),
        (Value::Float64(-0.0), Value::Float32(0.0), true),
        (Value::Float64(f64::NAN), Value::Float32(-f32::NAN), true),
        (make_json(r#"{"a": [1.0, "e\u0301"], "b": null}"#), make_json(r#"{"b":null,"a":[1,"é"]}"#), true),
        (Value::Float32(0.1), Value::Float64(0.1), false),
        (Value::Decimal(9_007_199_254_740_993, 0), Value::Float64(9_007_199_254_740_992.0), false),
        (Value::Decimal(1, 0), Value::text("1"), false),
        (Value::Decimal(1, 0), Value::Bool(true), false),
        (Value::Null, Value::text(""), false),
        (Value::Null, Value::Float64(f64::NAN), false),
        (make_bytes(b"a"), Value::text("a"), false),
        (Value::Duration(hour), Value::Time(hour), false),
        (Value::Duration(hour), Value::Interval(Interval { time: hour, ..Interval::default() }), true),
        (Value::Interval(Interval::new(1, 0, 0)), Value::Interval(Interval::new(0, 30, 0)), false),
        (Value::Uuid([0; 16]), Value::text("00000000-0000-0000-0000-000000000000"), true),
        (Value::Decimal(9_000_000_000, 0), Value::Float32(9e9), false),
        (Value::Decimal(1, 1), Value::Float32(0.1), true),
        (parse_datetime("2024-01-01"), Value::text("2024-01-01"), false),
        (invalid(b"e\xcc\x81\xff"), invalid(b"e\xcc\x81\xfe"), false),
        (make_json("[1,2]"), make_json("[2,1]"), false),
        (make_json("[[1],2]"), make_json("[[1,2]]"), false),
        (make_json("[1]"), make_json(r#"["1"]"#), false),
        (make_json("[9007199254740993]"), make_json("[9007199254740992]"), false),
        (make_json(r#"{"a":1,"a":2}"#), make_json(r#"{"a":2,"a":1}"#), false),
    ];
    for (left, right, expected_equal) in cases {
        assert_eq!(
            is_equal(make_typed(left), make_typed(right), ""),
            expected_equal,
            "{left:?} and {right:?}"
        );
        let [left, right] = [left, right].map(make_nested);
        assert_eq!(
            is_equal(make_typed(left.as_value()), make_typed(right.as_value()), ""),
            expected_equal,
            "{left:?} and {right:?}"
        );
    }
}

#[test]
fn json_strings_are_cast_to_dates_but_not_to_numbers() {
    let json = |text| (TypeSystem::Json, vec![Value::text(text)]);
    assert!(is_equal(json("2024-03-09"), make_typed(parse_datetime("2024-03-09")), ""));
    assert!(!is_equal(json("7"), make_typed(Value::Decimal(7, 0)), ""));
}

#[test]
fn typed_cells_of_a_mixed_column_compare_as_text() {
    let sheet = || {
        (TypeSystem::Untyped, vec![Value::Float64(1.5), Value::text("DNF"), Value::Null, make_number("2.0")])
    };
    assert!(is_equal(sheet(), make_csv(&["1.5", "DNF", "", "2"]), ""));
    assert!(!is_equal(sheet(), make_csv(&["1.50", "DNF", "", "2"]), ""));
}

#[test]
fn each_loose_rule_ignores_only_its_own_differences() {
    let cases: [(&str, &str, &[&str], &[&str]); 15] = [
        ("numbers", "0e1234", &[], &["0e9876", "0"]),
        ("numbers", "12e345", &[], &["120e344", "1.2e346"]),
        ("case", "Straße", &["STRASSE"], &["Strase", "Straße "]),
        ("spaces", "Ana Roy", &[" Ana\u{a0}\tRoy\n", "Ana\u{200b} Roy"], &["AnaRoy", "ana Roy"]),
        ("accents", "Zoë Łoś", &["Zoe Los"], &["zoe los"]),
        ("accents", "が≠", &[], &["か≠", "が="]),
        ("nulls", "", &["N/A", "null", "NaN", "-"], &["0", " ", "nil!"]),
        ("words", "Ana Maria Roy", &["Roy, Ana Maria"], &["Ana Roy", "Ana Ana Maria Roy"]),
        (
            "numbers",
            "1234.5",
            &["01234.50", "+1,234.5", "1.234,5", "1 234,50", "1.2345E3"],
            &["-1234.5", "12,34.5", "$1234.5"],
        ),
        ("numbers", "1234567", &["12,34,567", "1'234'567"], &["1.234.56", "1,2345,67"]),
        ("numbers", "9007199254740993", &["09007199254740993.0"], &["9007199254740992"]),
        (
            "dates",
            "2024-03-19",
            &["19/3/2024", "3/19/24", "19-Mar-2024", "March 19th, 2024", "2024. 3. 19.", "2024년 3월 19일"],
            &["19/4/2024", "2024-03-19 00:01", "19 3 2024"],
        ),
        (
            "dates",
            "2024-03-19 17:30:00",
            &["19.03.2024 17:30", "3/19/2024 5:30 PM", "2024-03-19 오후 5:30", "2024-03-19T18:30+01:00"],
            &["3/19/2024 5:30 AM"],
        ),
        ("dates", "2024-03-19 00:05", &["Mar 19, 2024 12:05 am"], &["Mar 19, 2024 12:05 pm"]),
        ("dates", "2024-03-01", &[], &["30/02/2024", "2024-02-30"]),
    ];
    for (rule, text, expected_equal, other) in cases {
        for equal_text in expected_equal {
            assert!(
                is_equal(make_csv(&[text]), make_csv(&[equal_text]), rule),
                "{equal_text:?} under {rule}"
            );
            assert!(is_equal(make_csv(&[text]), make_csv(&[equal_text]), "all"), "{equal_text:?} under all");
            assert!(!is_equal(make_csv(&[text]), make_csv(&[equal_text]), ""), "{equal_text:?} by default");
        }
        other.iter().for_each(|other| {
            assert!(!is_equal(make_csv(&[text]), make_csv(&[other]), rule), "{other:?} under {rule}")
        });
    }
}

#[test]
fn decimal_mark_is_inferred_per_column() {
    assert!(is_equal(make_csv(&["1,234", "2,5"]), make_csv(&["1.234", "2.5"]), "numbers"));
    assert!(is_equal(make_csv(&["1.234", "2,5"]), make_csv(&["1234", "2.5"]), "numbers"));
    assert!(is_equal(make_csv(&["1,234", "2.5"]), make_csv(&["1234", "2.5"]), "numbers"));
    assert!(!is_equal(make_csv(&["1,234", "2,5"]), make_csv(&["1234", "2.5"]), "numbers"));
    assert!(is_equal(make_csv(&["12,50"]), make_typed(Value::Float64(12.5)), "numbers"));
}

#[test]
fn day_month_order_is_an_error_only_when_ambiguous_and_significant() {
    assert!(is_equal(
        make_csv(&["03/04/1990", "12/25/1985"]),
        make_csv(&["1990-03-04", "1985-12-25"]),
        "dates"
    ));
    assert!(!is_equal(
        make_csv(&["03/04/1990", "25/12/1985"]),
        make_csv(&["1990-03-04", "1985-12-25"]),
        "dates"
    ));
    assert!(is_equal(make_csv(&["03/04/1990"]), make_csv(&["3/4/1990"]), "dates"));
    assert!(!is_equal(make_csv(&["03/04/1990"]), make_csv(&["2001-01-01"]), "dates"));
    for (left, right) in [(&["03/04/1990"][..], "1990-03-04"), (&["03/04/1990", "04/03/1990"], "1990-03-04")]
    {
        let error = compare_sides(make_csv(left), make_csv(&[right]), "dates").err().unwrap();
        assert!(error.to_string().contains("day or the month first"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2607), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn float_equals_its_representations_and_not_adjacent_floats(float in prop_oneof![prop::num::f64::NORMAL, -1e6..1e6]) {
        for text in [format!("{float:?}"), format!("{float:e}"), format!("{float:.16e}"), format!("{float:.18e}")] {
            prop_assert!(is_equal(make_typed(Value::Float64(float)), make_csv(&[&text]), ""), "{}", text);
            prop_assert!(!is_equal(make_typed(Value::Float64(float.next_up())), make_csv(&[&text]), ""), "{}", text);
        }
    }

    #[test]
    fn decimals_are_equal_exactly_when_their_values_are(a in any::<i64>(), offset in 0..2i128, scale in 0..19u8, zeros in 0..25usize) {
        let text = format!("{}{}e-{}", i128::from(a) + offset, "0".repeat(zeros), usize::from(scale) + zeros);
        prop_assert_eq!(is_equal(make_typed(Value::Decimal(a, scale)), make_csv(&[&text]), ""), offset == 0);
    }

    #[test]
    fn simd_normalization_matches_the_reference(texts in prop::collection::vec("[aAzZ@\\[`{ \t]{0,40}|[aA ]{0,4}", 2), rules in "case|spaces|case,spaces") {
        let loose: Normalization = rules.parse().unwrap();
        prop_assert_eq!(is_equal(make_csv(&[&texts[0]]), make_csv(&[&texts[1]]), &rules), loose.normalize(&texts[0]) == loose.normalize(&texts[1]));
        prop_assert!(is_equal(make_csv(&[&texts[0]]), make_csv(&[&loose.normalize(&texts[0])]), &rules));
    }

    #[test]
    fn any_text_equals_itself_under_all_rules(text in "[0-9:/., TZ+eE년월일ampé-]{0,24}|\\PC{0,12}") {
        prop_assert!(is_equal(make_csv(&[&text]), make_csv(&[&text]), "all"));
    }
}
