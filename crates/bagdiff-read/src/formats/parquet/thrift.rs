//! A streaming decoder for the Thrift compact protocol, in which Parquet footers are serialized.

use std::io;
use std::ops::Range;

use crate::storage::RangeReader;

const BUFFER_BYTES: u64 = 64 << 10;
const MAX_DEPTH: usize = 32;

/// The type code of a field or of the elements of a list.
pub(super) type WireType = u8;
pub(super) const I32: WireType = 5;
pub(super) const I64: WireType = 6;
pub(super) const BINARY: WireType = 8;
pub(super) const LIST: WireType = 9;
pub(super) const STRUCT: WireType = 12;

pub(super) fn make_data_error(message: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.to_string())
}

/// Decodes a byte range of a file, and holds at most [`BUFFER_BYTES`] of it.
pub(super) struct ThriftReader<'a> {
    file: &'a RangeReader,
    buffer: std::vec::IntoIter<u8>,
    /// The byte range that follows `buffer`.
    unread: Range<u64>,
}

impl<'a> ThriftReader<'a> {
    pub fn new(file: &'a RangeReader, range: Range<u64>) -> Self {
        Self { file, buffer: Vec::new().into_iter(), unread: range }
    }

    /// Returns the file offset of the next byte.
    pub fn position(&self) -> u64 {
        self.unread.start - self.buffer.len() as u64
    }

    pub fn is_at_end(&self) -> bool {
        self.position() == self.unread.end
    }

    #[inline]
    fn read_byte(&mut self) -> io::Result<u8> {
        self.buffer.next().map_or_else(|| self.refill_and_read_byte(), Ok)
    }

    #[cold]
    fn refill_and_read_byte(&mut self) -> io::Result<u8> {
        let end = self.unread.end.min(self.unread.start + BUFFER_BYTES);
        self.buffer = self.file.read_range(self.unread.start..end)?.into_iter();
        self.unread.start = end;
        self.buffer.next().ok_or_else(|| make_data_error("the footer ends inside a value"))
    }

    fn read_varint(&mut self) -> io::Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.read_byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(make_data_error("an integer in the footer has more than 64 bits"))
    }

    pub fn read_integer(&mut self) -> io::Result<i64> {
        self.read_varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Reads a count, size or offset. Fails if it is negative.
    pub fn read_size(&mut self) -> io::Result<u64> {
        let value = self.read_integer()?;
        value.try_into().map_err(|_| make_data_error(format!("a size in the footer is negative: {value}")))
    }

    pub fn read_string(&mut self) -> io::Result<String> {
        let bytes = (0..self.read_varint()?).map(|_| self.read_byte()).collect::<io::Result<_>>()?;
        Ok(String::from_utf8_lossy_owned(bytes))
    }

    /// Calls `on_element` for each element of a list. It must consume the element.
    pub fn read_list(
        &mut self,
        mut on_element: impl FnMut(&mut Self, WireType) -> io::Result<()>,
    ) -> io::Result<()> {
        let header = self.read_byte()?;
        let len = if header >> 4 == 15 { self.read_varint()? } else { (header >> 4).into() };
        (0..len).try_for_each(|_| on_element(self, header & 15))
    }

    /// Calls `on_field` with the ID and type of each field of a struct. It must consume the value.
    pub fn read_struct(
        &mut self,
        mut on_field: impl FnMut(&mut Self, i64, WireType) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut field_id = 0i64;
        loop {
            let header = self.read_byte()?;
            field_id = match (header >> 4, header & 15) {
                (_, 0) => return Ok(()),
                (0, _) => self.read_integer()?,
                (delta, _) => field_id.wrapping_add(delta.into()),
            };
            // The value of a boolean field is its type code, and no caller needs one.
            if header & 15 > 2 {
                on_field(self, field_id, header & 15)?;
            }
        }
    }

    pub fn skip_value(&mut self, wire_type: WireType) -> io::Result<()> {
        self.skip_nested(wire_type, 0)
    }

    fn skip_nested(&mut self, wire_type: WireType, depth: usize) -> io::Result<()> {
        let byte_count = match wire_type {
            _ if depth > MAX_DEPTH => {
                return Err(make_data_error(format!("the footer has more than {MAX_DEPTH} nesting levels")));
            }
            1..=3 => 1,
            4..=I64 => return self.read_varint().map(drop),
            7 => 8,
            BINARY => self.read_varint()?,
            LIST | 10 => return self.read_list(|reader, element| reader.skip_nested(element, depth + 1)),
            STRUCT => return self.read_struct(|reader, _, field| reader.skip_nested(field, depth + 1)),
            _ => {
                return Err(make_data_error(format!(
                    "the footer has the unexpected Thrift type {wire_type}"
                )));
            }
        };
        (0..byte_count).try_for_each(|_| self.read_byte().map(drop))
    }
}
