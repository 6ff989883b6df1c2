//! JSON arrays and JSON Lines.

use bagdiff::Error;
use bagdiff_read::{Input, MAX_DEPTH, ReadOptions};
use proptest::prelude::*;

use crate::support::*;

/// Generates the text of a JSON value.
fn generate_value() -> impl Strategy<Value = String> {
    let string = r#""([aé,\]\[{} ]|\\"|\\\\|\\n|\\u00e9|\\ud83d\\ude00){0,8}""#;
    prop_oneof![
        "null|true|false|NaN|-?Infinity",
        r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,3})?([eE][+-]?[0-9])?",
        string,
        (string, string).prop_map(|(name, text)| format!("[1, {{{name}: [{text}]}}]")),
    ]
}

fn format_expected(json: &str) -> String {
    if json == "null" { "∅".into() } else { serde_json::from_str(json).unwrap_or(json.to_owned()) }
}

proptest! {
    #![proptest_config(make_seeded_config(200))]

    #[test]
    fn objects_are_rows_in_blocks_of_any_size(
        rows in prop::collection::vec((generate_value(), prop::option::of(generate_value()), any::<bool>()), 0..12),
        size in 1..120usize,
        whitespace in "[ \n]{0,2}",
    ) {
        let (mut objects, mut expected) = (vec![r#"{"a":0}"#.to_owned()], vec![(1, vec!["0".to_owned()])]);
        for (a, b, is_swapped) in &rows {
            objects.push(match b {
                Some(b) if *is_swapped => format!(r#"{{"\u0062":{b},"a":{a}}}"#),
                Some(b) => format!(r#"{{ "a": {a}, "b": {b} }}"#),
                None => format!(r#"{{"a":{a}}}"#),
            });
            expected.push((objects.len() as u64, [Some(a), b.as_ref()].into_iter().flatten().map(|value| format_expected(value)).collect()));
        }
        let column_count = 1 + usize::from(rows.iter().any(|row| row.1.is_some()));
        expected.iter_mut().for_each(|row| row.1.resize(column_count, "∅".into()));
        let array = format!("{whitespace}[{whitespace}{}{whitespace}]{whitespace}", objects.join(&format!("{whitespace},{whitespace}")));
        for (name, text) in [("a.json", array), ("a.jsonl", objects.join("\r\n")), ("a.json", objects.join("\n"))] {
            prop_assert_eq!(&read_bytes(name, text, &make_block_options(size)).unwrap().rows, &expected);
        }
    }

    /// With one record in each block, all use the parser. In one block, most use the template.
    #[test]
    fn the_template_matches_the_parser(
        values in prop::collection::vec(prop_oneof![generate_value(), "-?[01]{0,18}\\.?[05/:]{0,2}e?|\"[a\t\\\\]{0,20}\"?|nul{1,3}|true?"], 1..4),
    ) {
        let format_object = |value: &str| format!("{{\"a name of some length\": {value}, \"b\": 1}}\n");
        let text: String = ["null"].into_iter().chain(values.iter().map(|value| &**value)).chain(["null"]).map(format_object).collect();
        let [parsed, matched] = [make_block_options(1), ReadOptions::default()].map(|options| read_bytes("a.jsonl", &text, &options));
        prop_assert_eq!(parsed.ok(), matched.ok());
    }

    #[test]
    fn other_values_are_a_list(values in prop::collection::vec(generate_value(), 0..12), size in 1..60usize) {
        let actual = read_bytes("a.json", format!("[{}]", values.join(",")), &make_block_options(size)).unwrap();
        prop_assert_eq!(actual.join_values(), values.iter().map(|value| format_expected(value)).collect::<Vec<_>>());
    }
}

#[test]
fn escapes_carry_across_simd_chunks() {
    for (prefix_len, backslash_count) in
        (50..70).flat_map(|prefix_len| (0..4).map(move |backslash_count| (prefix_len, backslash_count)))
    {
        let text = format!("{}{}\"],", "a".repeat(prefix_len), "\\".repeat(backslash_count));
        let values = [&*text, &text[..text.len() - 3], "b"];
        let array = serde_json::to_string(&values).unwrap();
        assert_eq!(read_bytes("a.json", array, &ReadOptions::default()).unwrap().join_values(), values);
    }
}

#[test]
fn a_truncated_array_is_rejected() {
    let text = r#"[{"a": 12, "b": "x\"y"}, {"a": null, "b": [true]}]"#;
    for len in 1..text.len() {
        assert_refused(read_bytes("a.json", &text[..len], &make_block_options(7)), "invalid JSON");
    }
}

#[test]
fn malformed_records_are_rejected() {
    for (name, text, expected) in [
        ("a.json", "[1,\n2,]", "line 2: invalid JSON"),
        ("a.json", "[1 2]", "expected a comma"),
        ("a.json", "[1}", "expected a comma"),
        ("a.json", "[\"a\",\n\"b,\n\"c\"]", "line 2: invalid JSON"),
        ("a.json", "[[1],\n[2},\n[3]]", "line 2: invalid JSON"),
        ("a.json", "[1]\n[2]", "`input: jsonl`"),
        ("a.json", "[1, {}]", "are mixed"),
        ("a.json", "[{}, null]", "are mixed"),
        ("a.json", "[{}, {}]", "no column"),
        ("a.jsonl", "{\"a\":1}\n2", "line 2: objects and other values"),
        ("a.jsonl", "{\"a\":1}\n{\"a\":1,\"a\":2}", "line 2: an object has the field \"a\" twice"),
        ("a.jsonl", "1 2", "one value"),
        ("a.jsonl", r#"{"a":1,"\u0061":1}"#, "twice"),
        ("a.jsonl", r#"{"a":"x\ud83d"}"#, "lone surrogate"),
        ("a.jsonl", r#"{"a":"\ude00x"}"#, "lone surrogate"),
        ("a.jsonl", r#"{"\ud83dx":1}"#, "lone surrogate"),
    ] {
        for options in [make_block_options(1), ReadOptions::default()] {
            assert_refused(read_bytes(name, text, &options), expected);
        }
    }
}

#[test]
fn nesting_is_rejected_exactly_above_the_limit() {
    let format_nested = |depth| format!(r#"{{"a":{}"\"[[[["{}}}"#, "[".repeat(depth), "]".repeat(depth));
    for (name, open, close) in [("a.jsonl", "", ""), ("a.json", "[", "]")] {
        let read = |depth| {
            read_bytes(name, format!("{open}{}{close}", format_nested(depth)), &ReadOptions::default())
        };
        assert_eq!(read(MAX_DEPTH).unwrap().rows.len(), 1);
        assert_refused(read(MAX_DEPTH + 1), "limit of 128 levels");
        assert_refused(read(100_000), "limit of 128 levels");
    }
}

#[test]
fn field_names_are_exact() {
    let actual = read_bytes(
        "a.jsonl",
        "{\"a\":1,\"a \":2,\"A\":3}\n{\"A\":6,\"a \":5,\"a\":4}",
        &ReadOptions::default(),
    )
    .unwrap();
    assert_eq!(actual.columns, ["a", "a ", "A"]);
    assert_eq!(actual.join_values(), ["1|2|3", "4|5|6"]);
}

#[test]
fn a_record_outside_the_inferred_schema_is_a_schema_mismatch() {
    for (second_record, expected) in [
        (r#"{"price":"9"}"#, r#"field "price" has type string, but the inferred schema has type number"#),
        (r#"{"tax":true}"#, r#"field "tax" has type boolean, but the inferred schema has no such field"#),
        ("null", "the record has type null, but the inferred schema has type object"),
    ] {
        let file = tempfile::NamedTempFile::with_suffix(".jsonl").unwrap();
        std::fs::write(&file, format!("{{\"price\":9}}\n{second_record}\n")).unwrap();
        let table = Input::discover(file.path())
            .unwrap()
            .open(None, &make_block_options(1), &Default::default())
            .unwrap();
        let error = read_table(&*table).unwrap_err();
        assert!(
            matches!(&error, Error::SchemaMismatch { line: 2, message, .. } if message == expected),
            "{error}"
        );
    }
}
