//! Lines and CSV, with decoding. The first three bytes select the block size and the options.

#![no_main]

use bagdiff_read::{Quote, ReadOptions, find_encoding};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let &[block_size, low_flags, high_flags, ref bytes @ ..] = data else { return };
    let flags = usize::from(u16::from_le_bytes([low_flags, high_flags]));
    let get_bits = |offset: u8, count: u8| (flags >> offset) % (1 << count);
    let (name, raw_terminator) =
        [("a.csv", None), ("a.tsv", None), ("a.txt", None), ("a.txt", Some(0))][get_bits(0, 2)];
    let options = ReadOptions {
        raw_terminator,
        encoding: find_encoding(["utf-8", "cp949", "utf-16le", "windows-1252"][get_bits(2, 2)]),
        keep_blank: get_bits(4, 1) == 1,
        no_header: get_bits(5, 1) == 1,
        header_row: (get_bits(6, 1) == 1).then_some(2),
        delimiter: (get_bits(7, 1) == 1).then_some(b';'),
        quote: [None, None, Some(Quote::Disabled), Some(Quote::Byte(b'\''))][get_bits(8, 2)],
        null: [None, None, Some(""), Some("\\N")][get_bits(10, 2)].map(Into::into),
        escape: (get_bits(12, 1) == 1).then_some(b'\\'),
        allows_spaces_around_quotes: get_bits(13, 1) == 1,
        skip_footer: get_bits(14, 2),
        ..ReadOptions::default()
    };
    bagdiff_fuzz::assert_independent_of_block_size(name, bytes, block_size, options);
});
