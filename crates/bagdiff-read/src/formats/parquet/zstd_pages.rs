//! Decompresses the pages of small Zstandard chunks with one context for each thread.
//!
//! The `parquet` crate creates a context for each column chunk, which takes longer than a small page does.

use std::cell::RefCell;
use std::io;

use parquet::basic::CompressionCodec;
use parquet::column::page::Page;
use zstd::bulk::Decompressor;

use super::footer::ColumnChunk;
use super::thrift::make_data_error;

/// The maximum size of a small chunk after decompression.
const MAX_CHUNK_BYTES: usize = 128 << 10;

thread_local! {
    static DECOMPRESSOR: RefCell<(Decompressor<'static>, Vec<u8>)> =
        RefCell::new((Decompressor::default(), Vec::with_capacity(2 * MAX_CHUNK_BYTES)));
}

/// Returns whether the pages of `chunk` are to be read as stored, and passed to [`decompress_page`].
pub(super) fn is_small_zstd_chunk(chunk: &ColumnChunk) -> bool {
    chunk.codec == CompressionCodec::ZSTD && (1..=MAX_CHUNK_BYTES as u64).contains(&chunk.uncompressed_bytes)
}

pub(super) fn decompress_page(page: &mut Page) -> io::Result<()> {
    // The levels of a version 2 page are never compressed.
    let (bytes, level_bytes) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    let (levels, compressed) = bytes
        .split_at_checked(level_bytes)
        .ok_or_else(|| make_data_error("a page is shorter than its levels"))?;
    *bytes = DECOMPRESSOR.with_borrow_mut(|(decompressor, buffer)| {
        let len = decompressor.decompress_to_buffer(compressed, buffer)?;
        io::Result::Ok([levels, &buffer[..len]].concat().into())
    })?;
    Ok(())
}
