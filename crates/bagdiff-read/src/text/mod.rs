//! What the text formats share: decompression, decoding, and splitting a stream into blocks of whole records.

mod block_index;
mod decode;
#[cfg(feature = "compression")]
mod decompress;
mod framing;
mod line_index;
pub(crate) mod simd;
mod splitter;
mod stream;

pub(crate) use block_index::{Block, BlockBuffer, BlockIndex};
pub(crate) use framing::{BlockBoundary, ParseError, RecordFraming, find_line_boundary};
