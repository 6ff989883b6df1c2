//! Public files from other writers, in `$BAGDIFF_DATA` or `../shared/data`: calamine's test workbooks,
//! csv-spectrum, Febrl and Apache's parquet-testing. The expected values are those that their authors publish.

use std::io::Write;
use std::path::{Path, PathBuf};

use bagdiff_read::ReadOptions;

use crate::support::*;

/// Returns the directory of a data set. If it is absent, reports that the test is skipped.
fn find_data_set(name: &str) -> Option<PathBuf> {
    let get_default_root = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let directory = std::env::var_os("BAGDIFF_DATA").map_or_else(get_default_root, PathBuf::from).join(name);
    if !directory.is_dir() {
        // Unlike `eprintln!`, this is not captured.
        let _ = writeln!(std::io::stderr(), "SKIPPED: no {}; set BAGDIFF_DATA", directory.display());
    }
    directory.is_dir().then_some(directory)
}

#[test]
fn csv_spectrum_reads_as_its_json() {
    let Some(directory) = find_data_set("csv-spectrum") else { return };
    let files: Vec<_> = directory.join("csvs").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 11);
    for file in files {
        let json_path = directory.join("json").join(file.file_name().unwrap()).with_extension("json");
        let [csv, json] = [&file, &json_path].map(|path| read_path(path, &ReadOptions::default()).unwrap());
        assert_eq!((csv.join_values(), csv.columns), (json.join_values(), json.columns), "{file:?}");
    }
}

#[test]
fn febrl_has_its_rows_and_columns() {
    let Some(directory) = find_data_set("febrl") else { return };
    for (file, rows) in [("dataset1.csv", 1000), ("dataset2.csv", 5000), ("dataset3.csv", 5000)] {
        let contents = read_path(&directory.join(file), &ReadOptions::default()).unwrap();
        assert_eq!(
            (contents.rows.len(), contents.columns.len(), &*contents.columns[1]),
            (rows, 11, "given_name")
        );
    }
}

#[test]
fn parquet_files_equal_their_expected_csv() {
    let Some(directory) = find_data_set("parquet-testing") else { return };
    for (name, rows) in [
        ("delta_binary_packed", 200),
        ("delta_byte_array", 1000),
        ("delta_encoding_optional_column", 100),
        ("delta_encoding_required_column", 100),
    ] {
        let [parquet, csv] = [".parquet", "_expect.csv"].map(|suffix| {
            let contents =
                read_path(&directory.join(format!("{name}{suffix}")), &ReadOptions::default()).unwrap();
            contents.join_values().iter().map(|row| row.replace('∅', "")).collect::<Vec<_>>()
        });
        assert_eq!(parquet.len(), rows);
        assert_eq!(parquet, csv);
    }
}

#[test]
fn parquet_files_have_the_values_that_other_readers_decode() {
    let Some(directory) = find_data_set("parquet-testing") else { return };
    let read_rows = |name: &str| {
        read_path(&directory.join(format!("{name}.parquet")), &ReadOptions::default()).unwrap().join_values()
    };
    let plain = read_rows("alltypes_plain");
    assert_eq!(plain.len(), 8);
    assert_eq!(plain[1], "5|false|1|1|1|10|1.1|10.1|03/01/09|1|2009-03-01 00:01:00");
    assert_eq!(read_rows("alltypes_dictionary"), plain[6..]);
    assert_eq!(read_rows("alltypes_plain.snappy"), plain[2..4]);
    for name in ["int32_decimal", "fixed_length_decimal"] {
        assert!(read_rows(name).into_iter().eq((1..=24).map(|n| format!("{n}.00"))));
    }
    let lists = [r#"[1,2,3]|["abc","efg","hij"]"#, "[null,1]|∅", r#"[4]|["efg",null,"hij","xyz"]"#];
    assert_eq!(read_rows("list_columns"), lists);
    assert_eq!(
        read_rows("data_index_bloom_encoding_stats").join("/"),
        "Hello/This is/a/test/How/are you/doing /today/the quick/brown fox/jumps/over/the lazy/dog"
    );
    assert!(
        read_rows("delta_length_byte_array")
            .into_iter()
            .eq((0..1000).map(|n| format!("apple_banana_mango{}", n * n)))
    );
    assert_eq!(read_rows("dict-page-offset-zero"), ["1552"; 39]);
    assert_eq!(read_rows("repeated_no_annotation").len(), 6);
    for name in ["lz4_raw_compressed", "hadoop_lz4_compressed"] {
        assert_eq!(
            read_rows(name),
            ["1593604800|abc|42", "1593604800|def|7.7", "1593604801|abc|42.125", "1593604801|def|7.7"]
        );
    }
}

#[test]
fn workbooks_have_their_documented_values() {
    let Some(directory) = find_data_set("calamine") else { return };
    let read_rows =
        |name: &str, options: ReadOptions| read_path(&directory.join(name), &options).unwrap().join_values();
    for name in ["date", "date_1904"] {
        for format in ["xlsx", "xls", "xlsb"] {
            let contents = read_rows(&format!("{name}.{format}"), make_headerless_options());
            assert_eq!(contents, ["2021-01-01|15", "2021-01-02|16", "255:10:10|17"], "{name}.{format}");
        }
    }
    assert_eq!(
        read_rows("date.ods", make_headerless_options()),
        ["2021-01-01|15", "2021-01-01 10:10:10|16", "10:10:10|17", "10:10:10.123456|18"]
    );
    for name in ["any_sheets.xlsx", "any_sheets.ods"] {
        let note = "This workbook contains 4 sheets: Visible, Hidden, VeryHidden and Chart|∅";
        assert_eq!(read_rows(name, make_headerless_options()), ["1|2", "3|4", "5|6", note]);
    }
    for name in ["merge_cells.xlsx", "merge_cells.xls"] {
        assert_eq!(
            read_rows(name, make_headerless_options()),
            ["Row Merge|∅|Not Merged", "Column Merge|Chunk Merged|∅"]
        );
    }
    assert_eq!(
        read_rows("richtext-namespaced.xlsx", make_headerless_options()),
        ["inline string\nLine 2\nLine 3|∅|∅|∅|∅|∅|∅|shared string\nLine 2\nLine 3"]
    );
    assert_refused(read_path(&directory.join("header-row.xlsx"), &ReadOptions::default()), "header_row");
    assert_eq!(
        read_rows("header-row.xlsx", ReadOptions { header_row: Some(9), ..ReadOptions::default() }),
        ["put data here|1|2|3"]
    );
    for name in ["temperature.xlsx", "temperature-in-middle.xlsx"] {
        assert_eq!(read_rows(name, ReadOptions::default()), ["celsius|22.2222", "fahrenheit|72"]);
    }
    for sheet in ["1", "2", "3"] {
        let contents = read_rows(
            "number_rows_repeated.ods",
            ReadOptions { sheet: Some(sheet.into()), ..make_headerless_options() },
        );
        assert_eq!(contents, ["A|B", "C|D", "C|D", "C|D", "C|D"]);
    }
}
