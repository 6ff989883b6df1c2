//! CSV: row splitting against a reference parser, header detection, quoting and nulls.

use bagdiff::{Resources, Result};
use bagdiff_read::{Input, Quote, ReadOptions};
use proptest::prelude::*;

use crate::support::*;

fn read_csv(text: &str) -> Result<Contents> {
    read_bytes("a.csv", text, &ReadOptions::default())
}

fn with_quote(quote: Quote) -> ReadOptions {
    ReadOptions { quote: Some(quote), ..ReadOptions::default() }
}

fn with_header_row(line: u64) -> ReadOptions {
    ReadOptions { header_row: Some(line), ..ReadOptions::default() }
}

fn with_null(marker: &str) -> ReadOptions {
    ReadOptions { null: Some(marker.into()), ..ReadOptions::default() }
}

/// Generates a raw field: unquoted, with literal quotes, or quoted around any text.
fn generate_field() -> impl Strategy<Value = String> {
    prop_oneof!["[aé ]{0,3}", "[5 ][\" n]{0,5}", "x{50,70}\"?", "\"([aé ,\r\n]|\"\"|\r\n|y{30}){0,6}\"",]
}

fn generate_table() -> impl Strategy<Value = String> {
    let row = (prop::collection::vec(generate_field(), 0..=3), "\n|\r\n|\r");
    (prop::collection::vec(row, 0..25), any::<bool>()).prop_map(|(rows, is_terminated)| {
        let text: String =
            rows.into_iter().map(|(fields, terminator)| fields.join(",") + &terminator).collect();
        format!("a,b,c\n{}", if is_terminated { &text } else { text.trim_end_matches(['\r', '\n']) })
    })
}

fn parse_reference(text: &str, quote: u8) -> Vec<NumberedRow> {
    let mut reader = csv::ReaderBuilder::new().flexible(true).quote(quote).from_reader(text.as_bytes());
    let rows = reader.records().map(|record| {
        let record = record.unwrap();
        let suffix = &text[record.position().unwrap().byte() as usize..];
        let prefix = &text[..text.len() - suffix.trim_start_matches(['\r', '\n']).len()];
        let line = 1 + prefix.replace("\r\n", "\n").matches(['\r', '\n']).count() as u64;
        (line, (0..3).map(|index| record.get(index).unwrap_or("").to_owned()).collect::<Vec<_>>())
    });
    rows.filter(|(_, fields)| fields.iter().any(|field| !field.trim_matches(' ').is_empty())).collect()
}

/// Reads `text` completely, infers nulls in `columns`, and returns whether that changed any and the rows.
fn infer_nulls(text: &str, columns: &[usize], options: &ReadOptions) -> (bool, Vec<String>) {
    let (file, resources) = (tempfile::NamedTempFile::with_suffix(".csv").unwrap(), Resources::default());
    std::fs::write(&file, text).unwrap();
    let mut table = Input::discover(file.path()).unwrap().open(None, options, &resources).unwrap();
    read_table(&*table).unwrap();
    let is_changed = table.infer_null_columns(columns, &resources).unwrap();
    assert_eq!(table.schema().columns.iter().any(|column| column.distinguishes_null), is_changed);
    assert!(!table.infer_null_columns(columns, &resources).unwrap());
    (is_changed, read_table(&*table).unwrap().join_values())
}

proptest! {
    #![proptest_config(make_seeded_config(200))]

    #[test]
    fn blocks_of_any_size_match_the_reference_parser(text in generate_table(), size in 1..200usize, quote in "[\"']") {
        let (text, quote) = (text.replace('"', &quote), quote.as_bytes()[0]);
        let expected = parse_reference(&text, quote);
        for (name, bytes, block_size) in [
            ("a.csv", text.clone().into_bytes(), None),
            ("a.csv", text.clone().into_bytes(), Some(size)),
            ("a.csv.gz", compress_gzip(text.as_bytes()), Some(size)),
        ] {
            let options = ReadOptions { block_size, ..with_quote(Quote::Byte(quote)) };
            prop_assert_eq!(&read_bytes(name, bytes, &options).unwrap().rows, &expected);
        }
    }

    #[test]
    fn block_size_does_not_affect_malformed_text(body in "[a\",\r\n]{0,90}", size in 1..70usize, header in "a,b(,c,d,e,f)?") {
        let text = format!("{header}\n{body}");
        prop_assert_eq!(read_bytes("a.csv", &text, &make_block_options(size)).ok(), read_csv(&text).ok());
    }

    #[test]
    fn nulls_are_read_and_inferred_at_any_offset(
        rows in prop::collection::vec(prop::array::uniform2("|\"\"|x{1,70}|y|\"\"\"\""), 1..6),
        size in 1..200usize,
        terminator in "\n|\r\n",
    ) {
        let text = rows.iter().fold("a,b".to_owned(), |text, row| text + &terminator + &row.join(","));
        let format_rows = |is_nullable: [bool; 2]| -> Vec<String> {
            let format_field = |row: &[String; 2], column: usize| match &*row[column] {
                "" if is_nullable[column] => "∅".to_owned(),
                "\"\"" => String::new(),
                field => field.replace("\"\"\"\"", "\""),
            };
            rows.iter().map(|row| format!("{}|{}", format_field(row, 0), format_field(row, 1))).collect()
        };
        let options = ReadOptions { block_size: Some(size), ..with_null("") };
        prop_assert_eq!(read_bytes("a.csv", &text, &options).unwrap().join_values(), format_rows([true; 2]));

        let has_both = [0, 1].map(|column| ["", "\"\""].iter().all(|field| rows.iter().any(|row| row[column] == *field)));
        let mut expected = (has_both.contains(&true), format_rows(has_both));
        expected.1.retain(|row| expected.0 || row != "|");
        prop_assert_eq!(infer_nulls(&text, &[0, 1], &make_block_options(size)), expected);
    }
}

#[test]
fn dialect_and_titles_do_not_affect_the_rows() {
    for text in [
        "bib,name\n1,Ana\n2,Li Wei\n",
        "\u{feff}bib;name\r\n1;Ana\r\n2;Li Wei",
        "bib\tname\r1\tAna\r2\tLi Wei\r",
        "sep=|\nbib|name\n1|Ana\n2|Li Wei\n",
        "\"bib\",\"name\"\n\"1\",\"Ana\"\n\"2\",\"Li Wei\"\n",
        "\n bib , name ,,\n1,Ana,,\n,,,\n\n2,Li Wei,,\n",
        "Spring 10K,\nResults,\n\nbib,name\n1,Ana\n2,Li Wei\n",
        "Spring 10K\nbib;name\n1;Ana\n2;Li Wei\n",
        "Results\nbib,name\n1,Ana\n2,Li Wei\n",
        "Results, Spring 10K\n2025-05-03\n\nbib;name\n1;Ana\n2;Li Wei\n",
    ] {
        let actual = read_csv(text).unwrap();
        assert_eq!(actual.columns, ["bib", "name"], "{text:?}");
        assert_eq!(actual.join_values(), ["1|Ana", "2|Li Wei"], "{text:?}");
    }
}

#[test]
fn titles_above_text_columns_or_year_columns_are_skipped() {
    for (text, expected) in [
        ("Members,\nname,city\nAna,Lyon\n", "Ana|Lyon"),
        ("Members\n\nname,city\nAna,Lyon\n", "Ana|Lyon"),
        ("Club members\n\nname;city\nAna;Lyon\n", "Ana|Lyon"),
        ("Club members\nname,city,club\nAna,Lyon,AC\n", "Ana|Lyon|AC"),
        ("Population\n\ncountry,2023,2024\nFR,1,2\n", "FR|1|2"),
    ] {
        assert_eq!(read_csv(text).unwrap().join_values(), [expected], "{text:?}");
    }
}

#[test]
fn skipped_rows_are_noted_and_counted_as_lines() {
    let actual = read_csv("Title,\nbib,name\n\n1,\"A\nB\"\n2,C\n").unwrap();
    assert_eq!(actual.lines(), [4, 6]);
    assert_eq!(actual.notes, ["skipped 1 title row", "skipped 1 blank row"]);
}

#[test]
fn a_decimal_comma_is_not_the_delimiter() {
    assert_eq!(read_csv("name;km\nAna;1,5\nLi;2,25\n").unwrap().join_values(), ["Ana|1,5", "Li|2,25"]);
}

#[test]
fn a_row_that_can_be_data_is_not_skipped_as_a_title() {
    for (text, header_line) in [
        ("name\nAna\nRoy, Ana\nLi\nKim\n", 3),
        ("name\n1,Ana\n2,Li\n", 2),
        ("name,\nAna,31\nLi,27\n", 2),
        ("tags\na;b\nc;d\n", 2),
        ("tags\nx\n\na;b\nc;d\n", 4),
        ("all tags\n\nx\n\na;b\n\nc;d\n", 5),
        ("e mail\nana@example.org\n\nb@example.org;c@example.org\nd@example.org;e@example.org\n", 4),
        ("\"count\"\n\"Abc1\"\t1\n\"Def2\"\t3\n", 2),
        ("\"count\"\n\"Abc1\"\tNA\n\"Def2\"\t3\n", 2),
        ("\"city\"\n\"r1\",\"Lyon\"\n\"r2\",\"Oslo\"\n", 2),
    ] {
        assert_refused(
            read_csv(text),
            &format!("`header_row: {header_line}` if the header is on line {header_line}"),
        );
    }
}

#[test]
fn metadata_rows_are_an_error_that_gives_the_header_row() {
    for (text, header_line, row_count) in [
        (
            "Compte;0000 1111\nDate;Libellé;Montant\n01/05;Loyer;-700\n02/05;Pain;-4,20\n03/05;Presse;-2,10\n",
            2,
            3,
        ),
        (
            "\"Karte\";\"Visa\"\n\"\"\n\"Tag\";\"Text\";\"Betrag\"\n\"3.5.\";\"Hotel\";\"-120\"\n\"2.5.\";\"Kiosk\";\"-4,2\"\n",
            3,
            2,
        ),
        ("Account,4471\nExported,2025-05-03\n\ndate,payee,amount\n2025-05-01,Water,10\n", 4, 1),
    ] {
        assert_refused(read_csv(text), &format!("`header_row: {header_line}`"));
        let actual = read_bytes("a.csv", text, &with_header_row(header_line)).unwrap();
        assert_eq!((actual.columns.len(), actual.rows.len()), (3, row_count), "{text:?}");
    }
}

#[test]
fn options_locate_the_header() {
    assert_eq!(
        read_bytes("a.csv", "x,y\nbib,name\n1,Ana\n", &with_header_row(2)).unwrap().join_values(),
        ["1|Ana"]
    );
    assert_refused(read_bytes("a.csv", "x,y\n", &with_header_row(u64::MAX)), "no non-blank row starts there");
    assert_eq!(
        read_bytes("a.csv", "1,Ana\n2,Li\n", &make_headerless_options()).unwrap().join_values(),
        ["1|Ana", "2|Li"]
    );
    assert_eq!(
        read_bytes("a.csv", "sep=1\nx\n", &make_headerless_options()).unwrap().join_values(),
        ["sep=1", "x"]
    );
}

#[test]
fn quotes_that_merge_valid_rows_are_ambiguous_anywhere_in_the_file() {
    for (name, delimiter, row_count) in [("a.tsv", "\t", 0), ("a.tsv", "\t", 9_000), ("a.csv", ",", 300)] {
        let text = format!(
            "id|title|year\n{}1|\"Harbour|1999\n2|North|2001\n3|12\"|2004\n",
            "0|Delta|2005\n".repeat(row_count)
        );
        let text = text.replace('|', delimiter);
        assert_refused(
            read_bytes(name, &text, &make_block_options(1000)),
            &format!("line {}: quotes merge", row_count + 2),
        );
        let literal_rows = read_bytes(name, &text, &with_quote(Quote::Disabled)).unwrap().join_values();
        assert_eq!(literal_rows[row_count..], ["1|\"Harbour|1999", "2|North|2001", "3|12\"|2004"]);
        assert_eq!(
            read_bytes(name, &text, &with_quote(Quote::Byte(b'"'))).unwrap().rows.len(),
            row_count + 1
        );
    }
}

#[test]
fn a_multiline_field_is_read_if_the_file_shows_that_it_uses_quoting() {
    for text in [
        "id,address\n1,\"12 Main St\nLyon, France\"\n",
        "\"id\",\"address\"\n1,\"a\nb,c\"\n",
        "id,address\n1,\"a\nb,c\"\n2,x\n3,\"d,e\"\n",
        "id,address\n1,\"a\nb,c\"\n2,x\n3,\"d\ne\"\n",
    ] {
        for options in [make_block_options(1), ReadOptions::default()] {
            assert!(read_bytes("a.csv", text, &options).unwrap().join_values()[0].contains('\n'), "{text:?}");
        }
    }
}

#[test]
fn only_the_unquoted_null_marker_is_null() {
    for (marker, text, expected) in [
        ("\\N", "a,b\n\\N,\"\\N\"\n,\n\n\\N,\\N\n1\n\\N\n", &["∅|\\N", "|", "∅|∅", "1|", "∅|"][..]),
        ("", "a,b\n,\"\"\n,\n\n1\n\"x\"\"\",\n ,", &["∅|", "∅|∅", "1|∅", "x\"|∅", " |∅"]),
        ("", "a\n\n\"\"\nx\n\n", &["∅", "", "x", "∅"]),
        ("NULL", "a\nNULL\n\nnull\n", &["∅", "", "null"]),
    ] {
        assert_eq!(
            read_bytes("a.csv", text, &with_null(marker)).unwrap().join_values(),
            expected,
            "{text:?}"
        );
    }
    let options = ReadOptions { no_header: true, ..with_null("") };
    assert_eq!(read_bytes("a.csv", ",\n1,\n", &options).unwrap().join_values(), ["∅|∅", "1|∅"]);
    assert_eq!(read_bytes("a.csv", "\n\n", &options).unwrap().join_values(), ["∅", "∅"]);
}

#[test]
fn null_is_inferred_only_in_a_requested_column_that_has_both_spellings() {
    let options = ReadOptions::default();
    let text = "a,b,c\n,,1\n\"\",\"\",\n";
    assert_eq!(infer_nulls(text, &[1, 2], &options), (true, vec!["|∅|1".into(), "||".into()]));
    assert_eq!(infer_nulls(text, &[2], &options), (false, vec!["||1".into()]));
    assert_eq!(
        infer_nulls("a\n\n\"\"\nx\n", &[0], &options),
        (true, vec!["∅".into(), "".into(), "x".into()])
    );
    assert_eq!(infer_nulls("a,b\n\n\"\",1\n", &[0], &options), (false, vec!["|1".into()]));
}

#[test]
fn malformed_rows_are_rejected_with_their_line() {
    for (text, expected) in [
        ("a,b\n1,2\n3,\"open\n4,5\n", "line 3: a quote opens"),
        ("a,b\n1,\"open\n2,\"closed\"\nx,\"y,z\"\n", "line 2: a quote opens"),
        ("\"a,b\n1,2\n", "line 1: a quote opens"),
        ("a,b\n1,2\n3,4,5\n", "line 3: field 3 is not empty, but the header has 2 columns"),
    ] {
        assert_refused(read_csv(text), expected);
    }
    assert_refused(read_bytes("a.csv", "a,b\n", &with_quote(Quote::Byte(b','))), "are both ','");
    let names: Vec<_> = (0..=bagdiff_read::MAX_COLUMNS).map(|column| format!("c{column}")).collect();
    assert_refused(read_csv(&names.join(",")), "16384 columns");
}

fn write_file(directory: &tempfile::TempDir, path: &str, text: &str) {
    let path = directory.path().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

#[test]
fn shards_pair_columns_by_name_and_add_partition_columns() {
    let directory = tempfile::tempdir().unwrap();
    let read_shards = || read_path(directory.path(), &ReadOptions::default());
    write_file(&directory, "_SUCCESS", "done");
    write_file(&directory, "club=A%2FC/0.csv", "");
    write_file(&directory, "club=A%2FC/1.csv", "bib,name\n1,Ana\n");
    write_file(&directory, "club=__HIVE_DEFAULT_PARTITION__/0.csv", "Name;bib\nLi;2\n");
    assert_eq!(read_shards().unwrap().join_values(), ["1|Ana|A/C", "2|Li|∅"]);
    write_file(&directory, "club=x/0.csv", "3,Kim\n");
    assert_refused(read_shards(), "not that of the first shard: it has the extra column \"3\"");
    write_file(&directory, "club=x/0.csv", "bib\n3\n");
    assert_refused(read_shards(), "it lacks the column \"name\"");
}

#[test]
fn shard_columns_that_differ_only_in_case_are_not_swapped() {
    let directory = tempfile::tempdir().unwrap();
    write_file(&directory, "0.csv", "a,A\n1,2\n");
    write_file(&directory, "1.csv", "A,a\n4,3\n");
    assert_eq!(read_path(directory.path(), &ReadOptions::default()).unwrap().join_values(), ["1|2", "3|4"]);
}
