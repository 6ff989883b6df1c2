//! JSON arrays and JSON Lines. The first byte selects the block size, the extension and the path of the records.

#![no_main]

use bagdiff_read::ReadOptions;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [flags, bytes @ ..] = data else { return };
    let name = if flags % 2 == 0 { "a.json" } else { "a.jsonl" };
    let options = ReadOptions { json_path: (flags % 4 == 2).then(|| "a.b".into()), ..ReadOptions::default() };
    bagdiff_fuzz::assert_independent_of_block_size(name, bytes, flags / 4, options);
});
