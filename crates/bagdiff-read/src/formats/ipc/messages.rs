//! Locates the messages of an Arrow IPC file or stream, without reading their bodies.

use std::io;

use arrow_buffer::{Buffer, MutableBuffer};
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::read_footer_length;
use arrow_ipc::{Block, Message, MessageHeader, root_as_footer, root_as_message};
use arrow_schema::Schema;

use crate::storage::RangeReader;

const CONTINUATION_MARKER: [u8; 4] = [0xff; 4];

pub(super) fn make_data_error(message: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.to_string())
}

/// The serialized header of a message.
pub(super) struct Header {
    bytes: Vec<u8>,
    body_offset: u64,
}

impl Header {
    /// Reads the header at `offset`. Returns the offset after the end-of-stream marker, if that is there.
    fn read_or_end(file: &RangeReader, offset: u64) -> io::Result<Result<Self, u64>> {
        let read_word = |offset: u64| {
            let mut word = [0; 4];
            file.read_exact_at(offset, &mut word).map(|()| (word, offset + 4))
        };
        // Arrow before 0.15 wrote no marker.
        let (len, start) = match read_word(offset)? {
            (CONTINUATION_MARKER, next) => read_word(next)?,
            word => word,
        };
        let body_offset = start + u64::from(u32::from_le_bytes(len));
        let bytes = file.read_range(start..body_offset)?;
        Ok(if bytes.is_empty() { Err(start) } else { Ok(Self { bytes, body_offset }) })
    }

    pub fn read(file: &RangeReader, offset: u64) -> io::Result<Self> {
        Self::read_or_end(file, offset)?
            .map_err(|_| make_data_error(format!("no message is at byte {offset}")))
    }

    /// Returns the message and the length of its body, which is within `file`.
    pub fn parse(&self, file: &RangeReader) -> io::Result<(Message<'_>, u64)> {
        let message =
            root_as_message(&self.bytes).map_err(|_| make_data_error("a message header is malformed"))?;
        let (len, available) = (message.bodyLength(), file.len() - self.body_offset);
        match u64::try_from(len) {
            Ok(len) if len <= available => Ok((message, len)),
            _ => Err(make_data_error(format!("a message declares {len} bytes, but {available} remain"))),
        }
    }

    pub fn read_body(&self, file: &RangeReader, len: u64) -> io::Result<Buffer> {
        let mut body = MutableBuffer::from_len_zeroed(len as usize);
        file.read_exact_at(self.body_offset, &mut body).map(|()| body.into())
    }
}

/// Returns the schema, and calls `on_message` with the offset, the header and the body length of each dictionary
/// and record batch, in the order in which they must be decoded.
pub(super) fn visit_messages(
    file: &RangeReader,
    mut on_message: impl FnMut(u64, Message<'_>, u64) -> io::Result<()>,
) -> io::Result<Schema> {
    let convert_schema = |schema: Option<arrow_ipc::Schema<'_>>| match schema {
        Some(schema) if schema.endianness().equals_to_target_endianness() => {
            try_fb_to_schema(schema).map_err(make_data_error)
        }
        Some(_) => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "Arrow data in another byte order is not supported",
        )),
        None => Err(make_data_error("it has no schema")),
    };
    match &file.read_range(0..file.len().min(6))?[..] {
        b"ARROW1" => {
            let (end, mut trailer) = (file.len().saturating_sub(10), [0; 10]);
            file.read_exact_at(end, &mut trailer)?;
            let len = read_footer_length(trailer).map_err(make_data_error)?;
            let footer = file.read_range(end.saturating_sub(len as u64)..end)?;
            let footer = root_as_footer(&footer).map_err(|_| make_data_error("the footer is malformed"))?;
            for offset in [footer.dictionaries(), footer.recordBatches()]
                .into_iter()
                .flatten()
                .flatten()
                .map(Block::offset)
            {
                let offset = u64::try_from(offset).map_err(make_data_error)?;
                let header = Header::read(file, offset)?;
                header.parse(file).and_then(|(message, body_len)| on_message(offset, message, body_len))?;
            }
            convert_schema(footer.schema())
        }
        [b'F', b'E', b'A', b'1', ..] => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "Feather version 1 is not supported; write it as version 2",
        )),
        _ => {
            let (mut offset, mut schema) = (0, None);
            // A writer may end a stream by closing it.
            while offset < file.len() {
                let header = match Header::read_or_end(file, offset)? {
                    Ok(header) => header,
                    Err(end) if end == file.len() => break,
                    Err(end) => {
                        return Err(make_data_error(format!(
                            "data follows the end of the stream at byte {end}"
                        )));
                    }
                };
                let (message, body_len) = header.parse(file)?;
                match (&schema, message.header_type()) {
                    (None, _) => schema = Some(convert_schema(message.header_as_schema())?),
                    (_, MessageHeader::Schema) => return Err(make_data_error("it has more than one schema")),
                    _ => on_message(offset, message, body_len)?,
                }
                offset = header.body_offset + body_len;
            }
            schema.map_or_else(|| convert_schema(None), Ok)
        }
    }
}
