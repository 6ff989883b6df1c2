//! Decompresses gzip and Zstandard streams within limits on expansion and memory.

use std::io::{self, BufRead, BufReader, Read};

use bagdiff::ErrorHint;
use flate2::bufread::GzDecoder;
use zstd::stream::raw::{DParameter, Decoder, Operation};

use super::stream::{BUFFER_BYTES, ByteStream, DataError, format_mebibytes};
use crate::options::Compression;

/// A file may always expand to this size, and beyond it to [`MAX_EXPANSION_RATIO`] times its stored size.
const MIN_EXPANSION_LIMIT: u64 = 2 << 30;
const MAX_EXPANSION_RATIO: u64 = 200;

/// Wraps `compressed`, which has `stored_len` bytes if that is known, in a decompressor whose window takes at
/// most `max_window_bytes`.
pub(super) fn decompress(
    compressed: ByteStream,
    compression: Compression,
    stored_len: Option<u64>,
    max_window_bytes: usize,
) -> io::Result<ByteStream> {
    let source = BufReader::with_capacity(BUFFER_BYTES, TaggedSource(compressed));
    let decompressor: ByteStream = match compression {
        Compression::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(source)))),
        Compression::Zstd => Box::new(ZstdFrames::new(source, max_window_bytes as u64)?),
    };
    let remaining_bytes =
        stored_len.map_or(u64::MAX, |len| len.saturating_mul(MAX_EXPANSION_RATIO).max(MIN_EXPANSION_LIMIT));
    Ok(Box::new(LimitedDecompressor { decompressor, remaining_bytes }))
}

/// An error of the storage, which passes through a decompressor and must not be reported as corrupt data.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct SourceError(io::Error);

/// Wraps each error of a stream in a [`SourceError`].
struct TaggedSource(ByteStream);

impl Read for TaggedSource {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(output) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(|error| io::Error::other(SourceError(error))),
            }
        }
    }
}

struct LimitedDecompressor {
    decompressor: ByteStream,
    remaining_bytes: u64,
}

impl Read for LimitedDecompressor {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.decompressor.read(output).map_err(|error| match error.downcast() {
            Ok(SourceError(error)) => error,
            Err(error) if error.get_ref().is_some_and(|inner| inner.is::<DataError>()) => error,
            Err(error) => DataError::wrap(
                format!("the compressed data is truncated or damaged ({error})"),
                "copy or export the file again".into(),
            ),
        })?;
        self.remaining_bytes = self.remaining_bytes.checked_sub(count as u64).ok_or_else(|| {
            DataError::wrap(
                format!("the file expands past the limit of 2 GiB and {MAX_EXPANSION_RATIO} times its size"),
                "if that is expected, decompress it into a pipe".into(),
            )
        })?;
        Ok(count)
    }
}

/// Concatenated gzip members. Zero bytes after a member are padding, as tape and block devices write it.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(output)?;
            if count > 0 || output.is_empty() {
                return Ok(count);
            }
            let has_next_member = skip_zero_bytes(member.get_mut())?;
            self.0 =
                self.0.take().filter(|_| has_next_member).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Consumes zero bytes, and returns whether another byte follows.
fn skip_zero_bytes(source: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = source.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zero_count => source.consume(zero_count),
        }
    }
}

/// Concatenated Zstandard frames.
///
/// The decoder touches only as much of a frame's window as it has decoded, so a frame is refused when both its
/// declared window and its output exceed `max_window_bytes`.
struct ZstdFrames<R> {
    source: R,
    decoder: Decoder<'static>,
    max_window_bytes: u64,
    /// The first bytes of the current frame.
    frame_header: Vec<u8>,
    frame_output_bytes: u64,
    is_after_frame: bool,
}

impl<R> ZstdFrames<R> {
    const MAX_HEADER_BYTES: usize = 18;

    fn new(source: R, max_window_bytes: u64) -> io::Result<Self> {
        let mut decoder = Decoder::new()?;
        decoder.set_parameter(DParameter::WindowLogMax(if usize::BITS < 64 { 30 } else { 31 }))?;
        let frame_header = Vec::new();
        Ok(Self {
            source,
            decoder,
            max_window_bytes,
            frame_header,
            frame_output_bytes: 0,
            is_after_frame: false,
        })
    }

    fn check_window_size(&self) -> io::Result<()> {
        match parse_window_size(&self.frame_header) {
            Some(window_bytes) if window_bytes > self.max_window_bytes => {
                let [window, limit] = [window_bytes, self.max_window_bytes].map(format_mebibytes);
                Err(DataError::wrap(
                    format!("the Zstandard window size is {window}, but the memory limit allows {limit}"),
                    ErrorHint::from("increase `memory`, or decompress the file into a pipe"),
                ))
            }
            _ => Ok(()),
        }
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.source.fill_buf()?;
            let is_at_end = input.is_empty();
            if output.is_empty() || is_at_end && self.is_after_frame {
                return Ok(0);
            }
            let header_len = self.frame_header.len();
            self.frame_header.extend(input.iter().take(Self::MAX_HEADER_BYTES - header_len));
            let status = match self.decoder.run_on_buffers(input, output) {
                Ok(status) => status,
                // Before any output, the decoder fails if it cannot allocate the window.
                Err(error) if self.frame_output_bytes == 0 => {
                    return self.check_window_size().and(Err(error));
                }
                Err(error) => return Err(error),
            };
            self.source.consume(status.bytes_read);
            self.frame_header.truncate(header_len + status.bytes_read);
            self.frame_output_bytes += status.bytes_written as u64;
            if self.frame_output_bytes > self.max_window_bytes {
                self.check_window_size()?;
            }
            self.is_after_frame = status.remaining == 0;
            if self.is_after_frame {
                self.frame_header.clear();
                self.frame_output_bytes = 0;
            }
            if status.bytes_written > 0 {
                return Ok(status.bytes_written);
            } else if is_at_end && !self.is_after_frame {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "incomplete frame"));
            }
        }
    }
}

/// Returns the window size in the header of a Zstandard frame (RFC 8878, section 3.1.1.1).
fn parse_window_size(frame_header: &[u8]) -> Option<u64> {
    let (&descriptor, fields) = frame_header.strip_prefix(b"\x28\xb5\x2f\xfd")?.split_first()?;
    let is_single_segment = descriptor & 0x20 != 0;
    if !is_single_segment {
        let (exponent, mantissa) = (fields.first()? >> 3, u64::from(fields.first()? & 7));
        return Some((8 + mantissa) << (7 + exponent));
    }
    // The window of a single segment is its content size, which follows the dictionary id.
    let (start, len) = ([0, 1, 2, 4][usize::from(descriptor & 3)], 1 << (descriptor >> 6));
    let size = fields.get(start..start + len)?.iter().rfold(0, |size, &byte| size << 8 | u64::from(byte));
    Some(if len == 2 { size + 256 } else { size })
}
