//! Byte sources, compression, and the options that select a format.

use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;

use bagdiff::{Error, Resources, Result};
use bagdiff_read::{ByteSource, FileVersion, Format, Input, Quote, ReadOptions, ReadRange};
use serde_json::json;

use crate::support::*;

fn read_input(input: Result<Input>, memory: usize) -> Result<Contents> {
    read_table(&*input?.open(None, &ReadOptions::default(), &Resources { memory, ..Resources::default() })?)
}

fn read_bytes(name: &str, bytes: &[u8]) -> Result<Contents> {
    read_input(Input::from_bytes(name, bytes), Resources::MIN_MEMORY)
}

/// A pipe whose connection is reset after its bytes.
struct FailingSource(Vec<u8>);

struct FailingStream;

impl Read for FailingStream {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::ConnectionReset.into())
    }
}

impl ByteSource for FailingSource {
    fn get_version(&self) -> io::Result<Option<FileVersion>> {
        Ok(None)
    }

    fn open_stream(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(self.0.clone()).chain(FailingStream)))
    }

    fn open_ranges(&self) -> io::Result<Arc<dyn ReadRange>> {
        Err(io::ErrorKind::NotSeekable.into())
    }
}

fn compress_zstd(bytes: &[u8], window_log: u32) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(window_log).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_connection_reset<T>(result: Result<T>) {
    let error = result.err();
    let is_reset =
        matches!(&error, Some(Error::Read { source, .. }) if source.kind() == io::ErrorKind::ConnectionReset);
    assert!(is_reset, "{error:?}");
}

#[test]
fn an_io_error_in_mid_file_is_a_read_error_for_every_reader() {
    let text = "line\n".repeat(100_000).into_bytes();
    for (name, bytes) in
        [("a.txt", text.clone()), ("a.gz", compress_gzip(&text)), ("a.zst", compress_zstd(&text, 20))]
    {
        let input = Input::from_source(name, Arc::new(FailingSource(bytes))).unwrap();
        let table = input.open(None, &ReadOptions::default(), &Resources::default()).unwrap();
        for _ in 0..2 {
            assert_connection_reset(table.open_reader().read(1, None, &mut |_| Ok(())));
        }
    }
    let input = Input::from_source("a.parquet", Arc::new(FailingSource(text)));
    assert_connection_reset(read_input(input, Resources::MIN_MEMORY));
}

#[test]
fn zero_padding_after_gzip_members_is_ignored_and_other_bytes_are_refused() {
    let padded = [compress_gzip(b"a\n"), vec![0; 3], compress_gzip(b"b\n"), vec![0; 100_000]].concat();
    assert_eq!(read_bytes("a.gz", &padded).unwrap().join_values(), ["a", "b"]);
    assert_refused(read_bytes("a.gz", &[&padded[..], b"c\n"].concat()), "truncated or damaged");
}

#[test]
fn a_zstd_window_is_limited_by_memory_once_it_is_used() {
    let small_frames = [compress_zstd(b"a\n", 28), compress_zstd(b"b\n", 28)].concat();
    assert_eq!(read_bytes("a.zst", &small_frames).unwrap().join_values(), ["a", "b"]);

    let text = ("x".repeat(99_999) + "\n").repeat(40).into_bytes();
    let with_long_window = [small_frames, compress_zstd(&text, 27)].concat();
    assert_refused(read_bytes("a.zst", &with_long_window), "window size is 128.0 MiB");
    assert_refused(read_bytes("a.zst", &with_long_window), "`memory`");
    assert_eq!(read_input(Input::from_bytes("a.zst", with_long_window), 2 << 30).unwrap().rows.len(), 42);

    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    compressor.window_log(27).unwrap();
    let single_segment = compressor.compress(&text).unwrap();
    assert_refused(read_bytes("a.zst", &single_segment), "window size is 3.8 MiB");
}

#[test]
fn options_deserialize_from_typed_values_and_from_strings() {
    for number in [json!(3), json!("3")] {
        let value = json!({"input": "TSV", "delimiter": "tab", "quote": "none", "null": "", "encoding": null,
            "sheet": number, "header_row": number, "shards": true});
        let options: ReadOptions = serde_json::from_value(value).unwrap();
        assert_eq!((options.format, options.delimiter), (Some(Format::Tsv), Some(b'\t')));
        assert_eq!((options.quote, options.null.as_deref()), (Some(Quote::Disabled), Some("")));
        assert_eq!((options.sheet.as_deref(), options.header_row), (Some("3"), Some(3)));
        assert!(options.shards && !options.no_header && options.encoding.is_none());
    }
    for (name, value) in [
        ("input", json!("xml")),
        ("encoding", json!("utf-32")),
        ("delimiter", json!("ab")),
        ("quote", json!("é")),
        ("header_row", json!(0)),
        ("sheet", json!(1.5)),
        ("no_header", json!("yes")),
    ] {
        let message = serde_json::from_value::<ReadOptions>(json!({name: value})).unwrap_err().to_string();
        assert!(message.starts_with("must be ") && message.ends_with(&format!("got {value}")), "{message}");
    }
}

#[test]
fn csv_options_imply_csv_unless_the_extension_has_a_format() {
    for value in [json!({"delimiter": ";"}), json!({"quote": "'"}), json!({"null": "\\N"})] {
        let options = serde_json::from_value(value).unwrap();
        let detect_format = |name| Input::from_bytes(name, []).unwrap().detect_format(&options).unwrap();
        assert_eq!(
            ["a.txt", "a.tsv", "a.json"].map(detect_format),
            [Format::Csv, Format::Tsv, Format::Json].map(Some)
        );
    }
}

#[test]
fn the_error_says_what_a_misnamed_file_is() {
    let zip = make_zip(&[("a.csv", "id\n1\n")]);
    for (name, bytes, content) in [
        ("a", &compress_gzip(b"id\n1\n")[..], "compressed with gzip"),
        ("a.csv.gz", &compress_zstd(b"id\n1\n", 20), "compressed with Zstandard"),
        ("a", b"PAR1\x15\x04\x15", "a Parquet file"),
        ("a.csv", b"SQLite format 3\0\x10\0", "a SQLite database"),
        ("a.csv", &zip, "a ZIP archive"),
        ("a.xls", &zip, "a ZIP archive"),
        ("a.csv", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an XLS workbook"),
        ("a.parquet", b"<?xml version=\"1.0\"?><Error/>", "an HTML or XML document"),
        ("a.csv", b"\n<!DOCTYPE html>\n<p>Sign in</p>\n", "an HTML or XML document"),
    ] {
        assert_refused(read_bytes(name, bytes), &format!("but it is {content}"));
        let pipe = Input::from_source(name, Arc::new(FailingSource([bytes, &[b' '; 64]].concat())));
        assert_refused(read_input(pipe, Resources::MIN_MEMORY), content);
    }
    assert_eq!(read_bytes("a.csv", b"PAR1,PK\n1,2\n").unwrap().join_values(), ["1|2"]);
    assert_eq!(read_bytes("a.txt", b"<html>\n").unwrap().join_values(), ["<html>"]);
}

#[test]
fn a_formatted_url_has_no_credentials() {
    for (url, expected) in [
        ("https://ana:secret@example.test:8443/a.csv?signature=secret", "https://example.test:8443/a.csv"),
        ("https://secret@example.test/@a.csv?secret", "https://example.test/@a.csv"),
        ("s3://key:sec/ret@bucket/a.csv", "s3://bucket/a.csv"),
        ("az://container/a.csv?sv=1&sig=sec/ret", "az://container/a.csv"),
        ("abfss://container@account.example.test/a", "abfss://container@account.example.test/a"),
        ("s3://bucket/2027-0?/day=1", "s3://bucket/2027-0?/day=1"),
        ("a@b?c=d", "a@b?c=d"),
    ] {
        assert_eq!(bagdiff_read::format_location(url.as_ref()), expected);
    }
}
