//! Opens a file as a decompressed stream of UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use bagdiff::{Error, MemoryShare, Resources, Result};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

#[cfg(feature = "compression")]
use super::decompress::decompress;
use super::stream::{BUFFER_BYTES, ByteStream, DataError};
use crate::options::{Compression, ReadOptions};
use crate::storage::InputFile;

pub(super) struct TextStream {
    pub bytes: ByteStream,
    /// The offset of the next byte in the file, if the stream is the stored bytes and they can be reread.
    pub file_offset: Option<u64>,
}

/// Opens `file`. UTF-8 is passed through, and the caller validates it.
pub(super) fn open_text(
    file: &InputFile,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<TextStream> {
    let (mut bytes, compression) = (file.open_stream()?, Compression::from_path(file.as_path()));
    let stored_len = file.version.map(|version| version.len);
    let open = || -> io::Result<TextStream> {
        if let Some(compression) = compression {
            // A text input caches no decoded batches, so their share is free for the window.
            bytes = decompress(
                bytes,
                compression,
                stored_len,
                resources.get_budget(MemoryShare::DecodedBatches),
            )?;
        }
        let is_rereadable = file.is_rereadable() && compression.is_none();
        if options.raw_terminator.is_some() {
            return Ok(TextStream { bytes, file_offset: is_rereadable.then_some(0) });
        }
        // A small file takes one read. A pipe may block, so only a byte-order mark is requested from it.
        let prefix_len = stored_len.map_or(3, |len| len.clamp(3, 8 << 10));
        let mut prefix = Vec::with_capacity(prefix_len as usize);
        bytes.by_ref().take(prefix_len).read_to_end(&mut prefix)?;
        let (encoding, bom_len) =
            Encoding::for_bom(&prefix).unwrap_or((options.encoding.unwrap_or(UTF_8), 0));
        let bytes = Cursor::new(prefix.split_off(bom_len)).chain(bytes);
        if encoding == UTF_8 {
            return Ok(TextStream {
                bytes: Box::new(bytes),
                file_offset: is_rereadable.then_some(bom_len as u64),
            });
        }
        let transcoder = Transcoder {
            source: BufReader::with_capacity(BUFFER_BYTES, bytes),
            decoder: encoding.new_decoder_without_bom_handling(),
            decoded: Cursor::default(),
            result: DecoderResult::OutputFull,
            is_at_end: false,
        };
        Ok(TextStream { bytes: Box::new(transcoder), file_offset: None })
    };
    open().map_err(|error| match error.downcast() {
        Ok(DataError { message, hint }) => Error::input(&file.name, message).with_hint(hint),
        Err(error) => file.make_read_error(error),
    })
}

#[cfg(not(feature = "compression"))]
fn decompress(_: ByteStream, _: Compression, _: Option<u64>, _: usize) -> io::Result<ByteStream> {
    let message = crate::options::format_missing_feature("compressed text", "compression");
    Err(DataError::wrap(message, "decompress the file into a pipe".into()))
}

/// Converts to UTF-8 without replacement: it returns the text before an invalid byte, and then an error.
struct Transcoder<R> {
    source: R,
    decoder: Decoder,
    decoded: Cursor<Vec<u8>>,
    result: DecoderResult,
    is_at_end: bool,
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(output)?;
            if count == 0 && matches!(self.result, DecoderResult::Malformed(..)) {
                let message = format!("the text is not valid {}", self.decoder.encoding().name());
                return Err(DataError::wrap(message, "set another `encoding`".into()));
            }
            if count > 0 || self.is_at_end {
                return Ok(count);
            }
            let (input, decoded) = (self.source.fill_buf()?, self.decoded.get_mut());
            self.is_at_end = input.is_empty();
            decoded.resize(3 * BUFFER_BYTES + 16, 0);
            let (result, input_len, decoded_len) =
                self.decoder.decode_to_utf8_without_replacement(input, decoded, self.is_at_end);
            decoded.truncate(decoded_len);
            self.result = result;
            self.source.consume(input_len);
            self.decoded.set_position(0);
        }
    }
}
