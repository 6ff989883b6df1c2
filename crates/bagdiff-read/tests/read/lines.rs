//! Lines, and what all text formats share: compression, decoding and the record length limit.

use bagdiff_read::{Input, ReadOptions, find_encoding};
use proptest::prelude::*;

use crate::support::*;

fn split_reference(text: &str, keep_blank: bool) -> Vec<NumberedRow> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = (1..).zip(text.split_terminator('\n'));
    let records = lines.filter(|(_, line)| keep_blank || !line.trim_matches([' ', '\t']).is_empty());
    records.map(|(number, line)| (number, vec![line.to_owned()])).collect()
}

fn with_encoding(name: &str) -> ReadOptions {
    ReadOptions { encoding: find_encoding(name), ..ReadOptions::default() }
}

proptest! {
    #![proptest_config(make_seeded_config(150))]

    #[test]
    fn encoding_compression_and_block_size_do_not_affect_lines(
        text in "([ab김민 \t]{0,5}|x{55,70}|\r|\n|\r\n){0,40}", size in 1..150usize, keep_blank: bool,
    ) {
        let (expected, options) = (split_reference(&text, keep_blank), ReadOptions { keep_blank, ..make_block_options(size) });
        let text_with_bom = format!("\u{feff}{text}");
        let (first, second) = text.as_bytes().split_at(text.len() / 2);
        for (name, bytes) in [
            ("a.txt", text.clone().into_bytes()),
            ("a.txt", text_with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("a.txt", text_with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            ("a.txt", text_with_bom.clone().into_bytes()),
            ("a.txt.GZ", [compress_gzip(first), compress_gzip(second)].concat()),
            ("a.zst", zstd::encode_all(text_with_bom.as_bytes(), 1).unwrap()),
        ] {
            prop_assert_eq!(&read_bytes(name, bytes, &options).unwrap().rows, &expected);
        }
        let korean = ReadOptions { encoding: find_encoding("cp949"), ..options };
        prop_assert_eq!(read_bytes("a.txt", encoding_rs::EUC_KR.encode(&text).0, &korean).unwrap().rows, expected);
    }

    #[test]
    fn raw_lines_end_only_at_their_terminator(text in "[a\r\n\0 ]{0,200}", size in 1..99usize, terminator in "[\n\0]") {
        let options = ReadOptions { raw_terminator: Some(terminator.as_bytes()[0]), ..make_block_options(size) };
        let expected: Vec<_> = (1..).zip(text.split_terminator(&terminator).map(|line| vec![line.to_owned()])).collect();
        prop_assert_eq!(read_bytes("a.csv", &text, &options).unwrap().rows, expected);
    }
}

#[test]
fn long_text_is_decoded_across_buffers() {
    let text = "똠방각하 x\r\n".repeat(12_000);
    let actual = read_bytes("a.txt", encoding_rs::EUC_KR.encode(&text).0, &with_encoding("cp949")).unwrap();
    assert_eq!(actual.rows, split_reference(&text, false));
}

#[test]
fn records_are_normalized_to_nfc() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "e\u{301}\n\n\u{1100}\u{1175}\u{11b7}").unwrap();
    let table = Input::discover(file.path())
        .unwrap()
        .open(None, &ReadOptions::default(), &Default::default())
        .unwrap();
    let mut actual = Vec::new();
    let read = table.as_record_source().unwrap().open_reader().read(0, None, &mut |batch| {
        actual.extend(batch.spans.iter().map(|span| (span.row_index, batch.bytes[span.range()].to_vec())));
        Ok(())
    });
    assert!(read.unwrap());
    assert_eq!(actual, [(0, "é".into()), (2, "김".into())]);
}

#[test]
fn invalid_bytes_are_rejected_with_their_line() {
    for line_count in [1, 40_000] {
        let text = [&b"ok\r\n".repeat(line_count)[..], b"caf\xe9\n"].concat();
        let prefix = format!("a.txt, line {}: the text is not", line_count + 1);
        assert_refused(read_bytes("a.txt", &text, &ReadOptions::default()), &format!("{prefix} UTF-8"));
        assert_refused(
            read_bytes("a.txt", &text, &with_encoding("cp949")),
            &format!("{prefix} valid EUC-KR"),
        );
        assert_eq!(
            read_bytes("a.txt", &text, &with_encoding("windows-1252")).unwrap().join_values()[line_count],
            "café"
        );
    }
    assert_refused(read_bytes("a.txt", b"a\0b\0", &ReadOptions::default()), "`encoding: utf-16le`");
    assert_refused(read_bytes("a.txt", b"\xff\xfea\0b", &ReadOptions::default()), "not valid UTF-16LE");
    assert_refused(read_bytes("a.txt", b"ok\n\xea\xb9", &ReadOptions::default()), "line 2");
}

#[test]
fn a_truncated_compressed_file_is_rejected() {
    let text = "ana\nstanko\nmislav\n".repeat(9).into_bytes();
    for (name, compressed) in
        [("a.gz", compress_gzip(&text)), ("a.zst", zstd::encode_all(&text[..], 1).unwrap())]
    {
        for len in 0..compressed.len() {
            assert_refused(
                read_bytes(name, &compressed[..len], &ReadOptions::default()),
                "truncated or damaged",
            );
        }
    }
}

#[test]
fn a_record_above_the_limit_is_rejected() {
    let text = format!("[\"a\",\n\"{}", "x".repeat(5 << 20));
    for name in ["a.txt", "a.csv", "a.json", "a.jsonl"] {
        let text = if name == "a.jsonl" { &text[6..] } else { &text };
        assert_refused(read_bytes(name, text, &ReadOptions::default()), "longer than the limit");
    }
}

#[test]
fn a_file_that_shrinks_is_rejected() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "ana\n".repeat(100)).unwrap();
    let input = Input::discover(file.path()).unwrap();
    let table = input.open(None, &make_block_options(64), &Default::default()).unwrap();
    assert_eq!(read_table(&*table).unwrap().rows.len(), 100);
    input.check_unchanged().unwrap();
    file.as_file().set_len(200).unwrap();
    assert_refused(read_table(&*table), "changed while");
    assert!(input.check_unchanged().is_err());
}
