//! Reads one file sequentially, and splits it at record boundaries.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use bagdiff::{Error, ErrorHint, Resources, Result, RowId};

use super::decode::{TextStream, open_text};
use super::framing::{ParseError, RecordFraming};
use super::line_index::LineIndex;
use super::simd::{TextStats, scan_text_stats};
use super::stream::{DataError, format_mebibytes};
use crate::options::ReadOptions;
use crate::storage::InputFile;

const DEFAULT_BLOCK_BYTES: usize = 256 << 10;
const INITIAL_HEADER_BYTES: usize = 32 << 10;
/// The number of segments in the [`LineIndex`] of a full block.
const SEGMENTS_PER_BLOCK: usize = 64;

/// Describes the complete records that a [`BlockSplitter`] has read into the start of a buffer.
pub(super) struct BlockInfo {
    pub len: usize,
    /// The offset in the file, if the block can be reread there.
    pub file_offset: Option<u64>,
    pub first_line: u64,
    pub first_record: u64,
    pub record_count: u64,
    pub is_ascii: bool,
    pub is_plain: bool,
    /// Present if each line is one record.
    pub line_index: Option<LineIndex>,
}

pub(super) struct BlockSplitter<H> {
    pub header: Arc<H>,
    pub is_finished: bool,
    reader: PushbackReader,
    block_bytes: usize,
    next_record: u64,
}

/// A stream that validates its text, counts its lines and takes back unconsumed bytes.
struct PushbackReader {
    name: String,
    stream: TextStream,
    /// A stack of the bytes that were read but not consumed.
    pushed_back: Vec<Cursor<Vec<u8>>>,
    is_at_end: bool,
    /// The line number of the first unconsumed byte.
    line: u64,
    is_raw: bool,
    max_record_bytes: usize,
}

impl PushbackReader {
    fn make_error(&self, text: &[u8], error: ParseError) -> Error {
        error.into_error(&self.name, self.line, text)
    }

    /// Reads into `buffer[*len..target_len]` and advances `len`. Returns false if the stream ends first.
    fn fill_buffer(&mut self, buffer: &mut Vec<u8>, len: &mut usize, target_len: usize) -> Result<bool> {
        while *len < target_len {
            if buffer.len() == *len {
                buffer.resize((8 * *len).max(4096).min(target_len), 0);
            }
            let end = target_len.min(buffer.len());
            let result = match self.pushed_back.last_mut() {
                Some(pushed_back) => pushed_back.read(&mut buffer[*len..end]),
                None if self.is_at_end => return Ok(false),
                None => self.stream.bytes.read(&mut buffer[*len..end]),
            };
            match result.map_err(io::Error::downcast) {
                Ok(0) => self.is_at_end |= self.pushed_back.pop().is_none(),
                Ok(count) => *len += count,
                Err(Ok(DataError { message, hint })) => {
                    return Err(self.make_error(buffer, ParseError::new(*len, message).with_hint(hint)));
                }
                Err(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(Err(source)) => return Err(Error::Read { name: self.name.clone(), source }),
            }
        }
        Ok(true)
    }

    /// Validates and consumes `text[..len]`, which has these `stats`, and pushes the rest back.
    fn consume(&mut self, text: &[u8], len: usize, stats: TextStats) -> Result<()> {
        if !stats.is_ascii {
            self.validate_text(&text[..len], true)?;
        }
        self.pushed_back.extend((len < text.len()).then(|| Cursor::new(text[len..].to_vec())));
        self.line += stats.line_end_count;
        self.stream.file_offset = self.stream.file_offset.map(|offset| offset + len as u64);
        Ok(())
    }

    /// Fails unless `text` is UTF-8 without NUL. Unless it `is_complete`, it may end inside a character.
    fn validate_text(&self, text: &[u8], is_complete: bool) -> Result<()> {
        if self.is_raw {
            return Ok(());
        }
        let utf8_error = simdutf8::compat::from_utf8(text)
            .err()
            .filter(|error| is_complete || error.error_len().is_some());
        let error = match (utf8_error, memchr::memchr(0, text)) {
            (None, None) => return Ok(()),
            (_, Some(offset)) => ParseError::new(offset, "the text has a NUL byte").with_hint(
                "set `encoding=utf-16le` for UTF-16 (UTF-32 is not supported), `zero_terminated=true` for records \
                 that end with NUL, or `input` for another format",
            ),
            (Some(error), None) => ParseError::new(error.valid_up_to(), "the text is not UTF-8").with_hint(
                "set `encoding` (windows-1252 for Western Europe, cp949 for Korean, shift_jis for Japanese), or \
                 compare raw lines with `bytes=true`",
            ),
        };
        Err(self.make_error(text, error))
    }

    /// Returns how many bytes to read after `len` bytes held no complete record.
    fn grow_target_len(&self, len: usize, long_record_hint: &'static str) -> Result<usize> {
        let limit = self.max_record_bytes;
        if len <= limit {
            return Ok((2 * len).min(limit + 2));
        }
        let message = format!("a record is longer than the limit of {}", format_mebibytes(limit as u64));
        let template = if limit < 256 << 20 { "{}, or increase `memory`" } else { "{}" };
        Err(Error::input_at(&self.name, self.line, message)
            .with_hint(ErrorHint::new(template, [long_record_hint])))
    }
}

impl<H> BlockSplitter<H> {
    /// Opens `file` and parses its header.
    pub fn open<F: RecordFraming<Header = H>>(
        file: &InputFile,
        framing: &F,
        first_header: Option<&H>,
        options: &ReadOptions,
        resources: &Resources,
        buffer: &mut Vec<u8>,
    ) -> Result<Self> {
        let mut reader = PushbackReader {
            name: file.name.clone(),
            stream: open_text(file, options, resources)?,
            pushed_back: Vec::new(),
            is_at_end: false,
            line: 1,
            is_raw: options.raw_terminator.is_some(),
            max_record_bytes: resources.max_record_bytes(),
        };
        let (mut len, mut target_len) = (0, INITIAL_HEADER_BYTES);
        loop {
            let is_complete = !reader.fill_buffer(buffer, &mut len, target_len)?;
            let text = &buffer[..len];
            reader.validate_text(text, is_complete)?;
            let parsed = framing.parse_header(text, is_complete, first_header);
            if let Some((header, header_len)) = parsed.map_err(|error| reader.make_error(text, error))? {
                reader.consume(text, header_len, scan_text_stats(&text[..header_len]))?;
                let block_bytes = options.block_size.unwrap_or(DEFAULT_BLOCK_BYTES);
                return Ok(Self {
                    header: header.into(),
                    is_finished: false,
                    reader,
                    block_bytes,
                    next_record: 1,
                });
            }
            target_len = reader.grow_target_len(len, F::LONG_RECORD_HINT)?;
        }
    }

    /// Reads until the last lines of `counterpart` occur, and returns the offset of their end. Searches up to two
    /// blocks, first where they are if the texts are equal.
    fn find_counterpart_end(
        &mut self,
        counterpart: &[u8],
        buffer: &mut Vec<u8>,
        len: &mut usize,
    ) -> Result<Option<usize>> {
        let margin = self.block_bytes.div_ceil(SEGMENTS_PER_BLOCK);
        // Whole lines are searched for, because the last columns of all rows may be equal.
        let tail = &counterpart[counterpart.len().saturating_sub(margin.max(64))..];
        let start = memchr::memrchr(b'\n', &tail[..tail.len().saturating_sub(64)]);
        let anchor = memchr::memmem::Finder::new(&tail[start.unwrap_or(0)..]);
        let (expected_end, anchor_len) = (counterpart.len().min(self.block_bytes), anchor.needle().len());
        for margin in [0, margin, self.block_bytes] {
            self.reader.fill_buffer(buffer, len, (expected_end + margin).min(RowId::MAX_SPLIT_ROWS))?;
            let start = expected_end.saturating_sub(margin + anchor_len).min(*len);
            if let Some(offset) = anchor.find(&buffer[start..*len]) {
                return Ok(Some(start + offset + anchor_len));
            }
        }
        Ok(None)
    }

    /// Reads the next block into the start of `buffer`. If possible, it ends with the same lines as `counterpart`.
    pub fn read_block<F: RecordFraming<Header = H>>(
        &mut self,
        framing: &F,
        counterpart: Option<&[u8]>,
        buffer: &mut Vec<u8>,
    ) -> Result<BlockInfo> {
        let mut len = 0;
        let counterpart_end = match counterpart {
            Some(counterpart @ [_, ..]) => self.find_counterpart_end(counterpart, buffer, &mut len)?,
            _ => None,
        };
        let reader = &mut self.reader;
        // `buffer[..low]` is known to hold no complete record.
        let (mut target_len, mut low) = (counterpart_end.unwrap_or(self.block_bytes), 0);
        let mut boundary = loop {
            let is_last = !reader.fill_buffer(buffer, &mut len, target_len)?;
            let end = len.min(target_len);
            let boundary = (framing.find_boundary(&self.header, &buffer[..end], is_last))
                .map_err(|error| reader.make_error(buffer, error))?;
            if boundary.len > 0 || is_last {
                self.is_finished = is_last;
                break boundary;
            }
            (low, target_len) = (end, reader.grow_target_len(end, F::LONG_RECORD_HINT)?);
        };
        // A buffer that grew for one long record may also hold more short records than a split may have. A binary
        // search finds a boundary within `block_bytes` of the end of the long record.
        let mut high = len.min(target_len);
        while low > 0 && high - low > self.block_bytes {
            let middle = low.midpoint(high);
            match framing.find_boundary(&self.header, &buffer[..middle], false) {
                Ok(earlier) if earlier.len > 0 => {
                    (boundary, high, self.is_finished) = (earlier, middle, false)
                }
                _ => low = middle,
            }
        }
        let (file_offset, first_line, first_record) =
            (reader.stream.file_offset, reader.line, self.next_record);
        let (line_index, stats) =
            LineIndex::build(&buffer[..boundary.len], self.block_bytes / SEGMENTS_PER_BLOCK);
        reader.consume(&buffer[..len], boundary.len, stats)?;
        let line_index = (boundary.record_count.is_none() && !stats.has_lone_cr).then_some(line_index);
        let (record_count, is_ascii) =
            (boundary.record_count.unwrap_or(stats.line_end_count), stats.is_ascii);
        self.next_record += record_count;
        Ok(BlockInfo {
            len: boundary.len,
            file_offset,
            first_line,
            first_record,
            record_count,
            is_ascii,
            is_plain: boundary.is_plain,
            line_index,
        })
    }
}
