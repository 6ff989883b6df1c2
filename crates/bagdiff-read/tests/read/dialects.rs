//! Escape characters, spaces around quotes, footers and JSON paths, at every block size.

use bagdiff_read::{HeaderEvidence, Quote, ReadOptions};
use proptest::prelude::*;

use crate::support::*;
use crate::workbook::build_xlsx_entries;

type Rows = Vec<[String; 2]>;

fn generate_rows() -> impl Strategy<Value = Rows> {
    prop::collection::vec(prop::array::uniform2("([a\",\n \\\\]|y{29}|\\\\{3}){0,6}x?"), 0..12)
        .prop_map(|rows| rows.into_iter().map(|[first, second]| [first, format!("k{second}")]).collect())
}

fn format_csv(rows: &Rows, delimiter: &str, format_field: impl Fn(&String) -> String) -> String {
    rows.iter()
        .fold("a,b\n".into(), |text, row| text + &row.each_ref().map(&format_field).join(delimiter) + "\n")
}

#[allow(clippy::ptr_arg, reason = "it is passed as a function of `&String`")]
fn quote_field(field: &String) -> String {
    format!("\"{}\"", field.replace('"', "\"\""))
}

fn read_values(text: &str, options: ReadOptions, block_size: usize) -> Vec<String> {
    let options = ReadOptions { block_size: Some(block_size), delimiter: Some(b','), ..options };
    read_bytes("a.csv", text, &options).unwrap().join_values()
}

fn join_rows(rows: &[[String; 2]]) -> Vec<String> {
    rows.iter().map(|row| row.join("|")).collect()
}

fn with_json_path(path: &str) -> ReadOptions {
    ReadOptions { json_path: Some(path.into()), ..ReadOptions::default() }
}

proptest! {
    #![proptest_config(make_seeded_config(150))]

    #[test]
    fn escaped_fields_round_trip(rows in generate_rows(), size in 1..200usize) {
        // As Spark does, this quotes only where it must, and leaves a backslash in an unquoted field alone.
        let quoted = format_csv(&rows, ",", |field| match field.contains(['"', ',', '\n']) {
            true => format!("\"{}\"", field.replace('\\', "\\\\").replace('"', "\\\"")),
            false => field.clone(),
        });
        let options = ReadOptions { escape: Some(b'\\'), ..ReadOptions::default() };
        prop_assert_eq!(read_values(&quoted, options.clone(), size), join_rows(&rows));
        for line_break in ["\\\n", "\\n"] {
            let unquoted = format_csv(&rows, ",", |field| field.replace('\\', "\\\\").replace(',', "\\,").replace('\n', line_break));
            let options = ReadOptions { quote: Some(Quote::Disabled), ..options.clone() };
            prop_assert_eq!(read_values(&unquoted, options, size), join_rows(&rows));
        }
    }

    #[test]
    fn spaces_around_quotes_are_skipped(rows in generate_rows(), size in 1..200usize, delimiter in " ?, {1,70}") {
        let options = ReadOptions { allows_spaces_around_quotes: true, quote: Some(Quote::Byte(b'"')), ..ReadOptions::default() };
        prop_assert_eq!(read_values(&format_csv(&rows, &delimiter, quote_field), options, size), join_rows(&rows));
    }

    #[test]
    fn the_footer_is_the_last_non_blank_rows(
        rows in generate_rows(),
        footer in prop::collection::vec("(Total|,,,5|\"a\nb\",c,d|\",\")\n(\n|,\n|\"\", \n){0,30}", 1..4),
        size in 1..200usize,
    ) {
        let text = format_csv(&rows, ",", quote_field) + &footer.concat();
        let options = ReadOptions { skip_footer: footer.len(), quote: Some(Quote::Byte(b'"')), ..ReadOptions::default() };
        prop_assert_eq!(read_values(&text, options, size), join_rows(&rows));
    }

    #[test]
    fn the_array_at_a_path_has_the_rows_of_a_bare_array(rows in generate_rows(), size in 1..200usize) {
        let array = serde_json::Value::from_iter(rows.iter().map(|[a, b]| serde_json::json!({"a": a, "b": b}))).to_string();
        let document = format!(r#"{{"x": [[]], "d": {{"y": "]", "e.f": {array} , "z": [{{"a": "}}"}}]}}, "n": null}}"#);
        let options = ReadOptions { block_size: Some(size), ..with_json_path("d.e.f") };
        prop_assert_eq!(read_bytes("a.json", document, &options).unwrap(), read_bytes("a.json", array, &ReadOptions::default()).unwrap());
    }
}

#[test]
fn no_record_outside_the_json_path_is_lost_silently() {
    for (document, fragment) in [
        ("{\"a\":[1]}\n{\"a\":[2]}\n", "text follows the document"),
        (r#"{"a":[1],"a":[2]}"#, "twice"),
        (r#"{"a":[1],"b":"#, "invalid JSON"),
        (r#"{"a":[1,2"#, "not closed"),
        (r#"{"a":[1}"#, "invalid JSON"),
        (r#"{"a":1,"b":{"c":[{"id":1}]}}"#, "json_path: b.c"),
        ("[1]", "no array at the path"),
    ] {
        assert_refused(read_bytes("a.json", document, &with_json_path("a")), fragment);
    }
}

#[test]
fn a_sheet_has_metadata_rows_and_a_footer() {
    let format_cell = |text: &str| match text.parse::<u32>() {
        Ok(number) => format!("<c><v>{number}</v></c>"),
        Err(_) => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let rows = [
        "Account 4471",
        "id item count",
        "1 nail 30",
        "2 bolt 12",
        "3 nut 5",
        "Total 42 of all items",
        "Signed",
    ]
    .map(|row| format!("<row>{}</row>", row.split(' ').map(format_cell).collect::<String>()));
    let bytes = make_zip(&build_xlsx_entries(&[&rows.concat()]));
    let read = |skip_footer| {
        let header_evidence = HeaderEvidence { key_names: vec!["id".into()], ..HeaderEvidence::default() };
        read_bytes("a.xlsx", &bytes, &ReadOptions { skip_footer, header_evidence, ..ReadOptions::default() })
    };
    let contents = read(2).unwrap();
    assert_eq!(contents.lines(), [3, 4, 5]);
    assert_eq!(contents.notes, ["skipped 1 metadata row", "skipped 2 footer rows"]);
    assert_refused(read(0), "skip_footer: 2");
    assert_refused(read(7), "every non-blank row");
}
