//! Parquet footers, decoded one row group at a time.
//!
//! The `parquet` crate decodes a whole footer into about 400 bytes for each column chunk, which for small row
//! groups is more than the data. Field IDs are those of `parquet.thrift`.

use std::io;
use std::ops::Range;

use parquet::basic::CompressionCodec;
use parquet::file::metadata::KeyValue;

use super::thrift::{BINARY, I32, I64, LIST, STRUCT, ThriftReader, make_data_error};
use crate::storage::RangeReader;

/// The metadata that determines how the columns of a file are interpreted.
#[derive(Default, PartialEq)]
pub(super) struct Footer {
    /// A serialized `FileMetaData` that has only the `schema` field.
    pub schema: Vec<u8>,
    pub key_values: Vec<KeyValue>,
}

/// The location and size of the pages of one leaf column in one row group.
#[derive(Clone, Copy)]
pub(super) struct ColumnChunk {
    pub codec: CompressionCodec,
    pub offset: u64,
    pub compressed_bytes: u64,
    pub uncompressed_bytes: u64,
    /// The number of values, including nulls and the elements of lists.
    pub value_count: u64,
    /// The total length of the byte arrays after decoding, or 0 if the writer does not record it.
    pub unencoded_bytes: u64,
    uses_dictionary: bool,
}

impl ColumnChunk {
    /// Returns whether the chunk is too small to hold many byte arrays outside its dictionary, or inside it.
    /// Each has a length of four bytes.
    pub fn has_small_dictionary(&self) -> bool {
        self.uses_dictionary && self.uncompressed_bytes / 3 < self.value_count
    }
}

#[derive(Default)]
pub(super) struct RowGroup {
    pub row_count: u64,
    pub chunks: Vec<ColumnChunk>,
}

/// Reads the footer, and calls `on_row_group` with each non-empty row group and its byte range in the file.
pub(super) fn read_footer(
    file: &RangeReader,
    mut on_row_group: impl FnMut(&RowGroup, Range<u64>),
) -> io::Result<Footer> {
    let mut reader = ThriftReader::new(file, locate_footer(file)?);
    let (mut footer, mut declared_rows, mut total_rows) = (Footer::default(), None, 0u64);
    reader.read_struct(|reader, field_id, wire_type| match (field_id, wire_type) {
        (2, LIST) => {
            let start = reader.position();
            reader.skip_value(LIST)?;
            let elements = file.read_range(start..reader.position())?;
            footer.schema = [&[2 << 4 | LIST][..], &elements, &[0]].concat();
            Ok(())
        }
        (3, I64) => reader.read_size().map(|row_count| declared_rows = Some(row_count)),
        (4, LIST) => reader.read_list(|reader, _| {
            let start = reader.position();
            let group = read_row_group(reader)?;
            total_rows = total_rows.saturating_add(group.row_count);
            if group.row_count > 0 {
                on_row_group(&group, start..reader.position());
            }
            Ok(())
        }),
        (5, LIST) => {
            reader.read_list(|reader, _| read_key_value(reader).map(|pair| footer.key_values.push(pair)))
        }
        (8, STRUCT) => Err(make_unsupported_error("encrypted columns")),
        _ => reader.skip_value(wire_type),
    })?;
    match declared_rows {
        // Early versions of parquet-rs wrote 0.
        Some(row_count) if row_count == total_rows || row_count == 0 => Ok(footer),
        Some(row_count) => Err(make_data_error(format!(
            "the footer declares {row_count} rows, but its row groups have {total_rows}"
        ))),
        None => Err(make_data_error("the footer has no row count")),
    }
}

/// Reads the non-empty row groups in `range`, whose bounds were reported by [`read_footer`].
pub(super) fn read_row_groups(file: &RangeReader, range: Range<u64>) -> io::Result<Vec<RowGroup>> {
    let (mut reader, mut groups) = (ThriftReader::new(file, range), Vec::new());
    while !reader.is_at_end() {
        groups.extend(Some(read_row_group(&mut reader)?).filter(|group| group.row_count > 0));
    }
    Ok(groups)
}

pub(super) fn make_unsupported_error(feature: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("Parquet files with {feature} are not supported"))
}

/// A file ends with the footer, its length in four bytes, and the magic number.
fn locate_footer(file: &RangeReader) -> io::Result<Range<u64>> {
    let end = file.len().saturating_sub(8);
    match *file.read_range(end..file.len())? {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => {
            let len = u64::from(u32::from_le_bytes([a, b, c, d]));
            let start = end.checked_sub(len).ok_or_else(|| {
                make_data_error(format!("the footer declares {len} bytes, but the file has {}", file.len()))
            })?;
            Ok(start..end)
        }
        [.., b'P', b'A', b'R', b'E'] => Err(make_unsupported_error("an encrypted footer")),
        _ => Err(make_data_error("the file does not end with the magic number PAR1")),
    }
}

fn read_key_value(reader: &mut ThriftReader<'_>) -> io::Result<KeyValue> {
    let mut pair = KeyValue { key: String::new(), value: None };
    reader.read_struct(|reader, field_id, wire_type| match (field_id, wire_type) {
        (1, BINARY) => reader.read_string().map(|key| pair.key = key),
        (2, BINARY) => reader.read_string().map(|value| pair.value = Some(value)),
        _ => reader.skip_value(wire_type),
    })?;
    Ok(pair)
}

fn read_row_group(reader: &mut ThriftReader<'_>) -> io::Result<RowGroup> {
    let mut group = RowGroup::default();
    reader.read_struct(|reader, field_id, wire_type| match (field_id, wire_type) {
        (1, LIST) => reader.read_list(|reader, _| {
            reader.read_struct(|reader, field_id, wire_type| match (field_id, wire_type) {
                (1, BINARY) => match reader.read_string()?.as_str() {
                    "" => Ok(()),
                    _ => Err(make_unsupported_error("column chunks in other files")),
                },
                (3, STRUCT) => read_column_chunk(reader).map(|chunk| group.chunks.push(chunk)),
                _ => reader.skip_value(wire_type),
            })
        }),
        (3, I64) => reader.read_size().map(|row_count| group.row_count = row_count),
        _ => reader.skip_value(wire_type),
    })?;
    match group.chunks.iter().find(|chunk| chunk.value_count > 0) {
        Some(chunk) if group.row_count == 0 => Err(make_data_error(format!(
            "a row group declares 0 rows, but a column has {} values",
            chunk.value_count
        ))),
        _ if group.row_count > u32::MAX.into() => {
            Err(make_data_error(format!("a row group declares {} rows", group.row_count)))
        }
        _ => Ok(group),
    }
}

fn read_column_chunk(reader: &mut ThriftReader<'_>) -> io::Result<ColumnChunk> {
    use CompressionCodec::*;
    let (mut integers, mut unencoded_bytes, mut uses_dictionary) = ([0; 12], 0, false);
    reader.read_struct(|reader, field_id, wire_type| match (field_id, wire_type) {
        // The encodings PLAIN_DICTIONARY and RLE_DICTIONARY.
        (2, LIST) => reader
            .read_list(|reader, _| reader.read_integer().map(|id| uses_dictionary |= matches!(id, 2 | 8))),
        (4, I32) | (5..=7 | 9, I64) => reader.read_size().map(|value| integers[field_id as usize] = value),
        (11, I64) => reader.read_integer().map(|offset| integers[11] = offset.max(0) as u64),
        (16, STRUCT) => reader.read_struct(|reader, field_id, wire_type| match (field_id, wire_type) {
            (1, I64) => reader.read_size().map(|size| unencoded_bytes = size),
            _ => reader.skip_value(wire_type),
        }),
        _ => reader.skip_value(wire_type),
    })?;
    let [.., codec, value_count, uncompressed_bytes, compressed_bytes, _, data_offset, _, dictionary_offset] =
        integers;
    let codec = match [UNCOMPRESSED, SNAPPY, GZIP, LZO, BROTLI, LZ4, ZSTD, LZ4_RAW].get(codec as usize) {
        Some(LZO) => return Err(make_unsupported_error("LZO compression")),
        Some(&codec) => codec,
        None => return Err(make_unsupported_error(&format!("compression codec {codec}"))),
    };
    // Some writers store the offset 0 for a chunk that has no dictionary page.
    let offset = if (1..data_offset).contains(&dictionary_offset) { dictionary_offset } else { data_offset };
    Ok(ColumnChunk {
        codec,
        offset,
        compressed_bytes,
        uncompressed_bytes,
        value_count,
        unencoded_bytes,
        uses_dictionary,
    })
}
