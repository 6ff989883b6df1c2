//! Options, assertions and compressed fixtures.

use std::io::{Cursor, Write};

use bagdiff::Result;
use bagdiff_read::ReadOptions;
use proptest::test_runner::{Config, RngSeed};

pub use crate::whole::*;

pub fn make_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2607), failure_persistence: None, ..Config::default() }
}

pub fn make_block_options(size: usize) -> ReadOptions {
    ReadOptions { block_size: Some(size), ..ReadOptions::default() }
}

pub fn make_headerless_options() -> ReadOptions {
    ReadOptions { no_header: true, ..ReadOptions::default() }
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, fragment: &str) {
    let message = result.map(drop).expect_err(fragment).to_string();
    assert!(message.contains(fragment), "{message:?} does not contain {fragment:?}");
}

pub fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn make_zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    make_zip_with_method(files, zip::CompressionMethod::Deflated)
}

pub fn make_zip_with_method(files: &[(&str, impl AsRef<[u8]>)], method: zip::CompressionMethod) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default().compression_method(method))
            .unwrap();
        archive.write_all(bytes.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
