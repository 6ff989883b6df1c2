//! The assertion that every fuzz target makes.

#[allow(dead_code)]
#[path = "../../crates/bagdiff-read/tests/read/whole.rs"]
mod whole;

use bagdiff_read::ReadOptions;

/// Asserts that a file has the same rows in blocks of `block_size` + 1 bytes as in one block, or fails in both.
pub fn assert_independent_of_block_size(name: &str, bytes: &[u8], block_size: u8, options: ReadOptions) {
    let small_blocks = ReadOptions { block_size: Some(usize::from(block_size) + 1), ..options.clone() };
    match [small_blocks, options].map(|options| whole::read_bytes(name, bytes, &options)) {
        [Ok(actual), Ok(expected)] => assert_eq!(actual, expected),
        // If the file has several errors, the block size determines which is reported.
        [Err(_), Err(_)] => {}
        results => panic!("only one read failed: {results:?}"),
    }
}
