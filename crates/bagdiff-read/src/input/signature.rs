//! Recognizes a file by its first bytes, to say what it is when its name or its options say otherwise.

use bagdiff::{Error, Result};

use crate::options::{Compression, Format};
use crate::storage::InputFile;

/// The number of bytes that [`check_signature`] needs.
pub(super) const PREFIX_LEN: usize = 20;

const COMPRESSION_HINT: &str = "decompress it first, or give it the extension .gz or .zst of its codec";

/// Fails if `prefix`, the first bytes of `file`, is the signature of something other than `format`.
pub(super) fn check_signature(file: &InputFile, prefix: &[u8], format: Format) -> Result<()> {
    let compression = Compression::from_path(file.as_path());
    let is_zip_format = matches!(format, Format::Xlsx | Format::Xlsb | Format::Ods);
    let starts_with = |signature: &[u8]| prefix.starts_with(signature);
    let (content, hint) = match prefix {
        [0x1f, 0x8b, 8, ..] if !matches!(compression, Some(Compression::Gzip)) => {
            ("compressed with gzip", COMPRESSION_HINT)
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] if !matches!(compression, Some(Compression::Zstd)) => {
            ("compressed with Zstandard", COMPRESSION_HINT)
        }
        [b'B', b'Z', b'h', _, rest @ ..] if rest.starts_with(b"1AY&SY") => {
            ("compressed with bzip2", "decompress it first")
        }
        _ if starts_with(b"\xfd7zXZ\0") => ("compressed with xz", "decompress it first"),
        _ if starts_with(b"PAR1\x15") && format != Format::Parquet => {
            ("a Parquet file", "set `input=parquet` for that side")
        }
        _ if starts_with(b"ARROW1\0\0") && format != Format::Arrow => {
            ("an Arrow IPC file", "set `input=arrow` for that side")
        }
        _ if starts_with(b"SQLite format 3\0") => {
            ("a SQLite database", "save it as a local file with the extension .db or .sqlite")
        }
        _ if starts_with(b"PK\x03\x04") && !is_zip_format => (
            "a ZIP archive, such as an XLSX or ODS workbook",
            "set `input=xlsx` for that side if it is a workbook; otherwise extract it",
        ),
        _ if starts_with(b"\xd0\xcf\x11\xe0") && format != Format::Xls => (
            "an XLS workbook, or a workbook that has a password",
            "set `input=xls` for that side, or save it again without the password",
        ),
        _ if starts_with(b"Obj\x01") => ("an Avro file, which is not supported", "convert it to Parquet"),
        _ if format == Format::Lines => return Ok(()),
        _ if starts_with(b"%PDF-") => ("a PDF document", "export the table as CSV"),
        _ if is_markup(prefix) && (format.is_text() || format == Format::Parquet) => (
            "an HTML or XML document",
            "if a download saved a sign-in or error page, download it again; otherwise save the table as CSV",
        ),
        _ => return Ok(()),
    };
    let expected = match format {
        Format::Lines => "lines of text".into(),
        _ => Format::NAMES.iter().find(|entry| entry.1 == format).map_or("", |entry| entry.0).to_uppercase(),
    };
    Err(Error::input(&file.name, format!("expected {expected}, but it is {content}")).with_hint(hint))
}

fn is_markup(prefix: &[u8]) -> bool {
    let text =
        prefix.strip_prefix("\u{feff}".as_bytes()).unwrap_or(prefix).trim_ascii_start().to_ascii_lowercase();
    ["<!doctype html", "<html>", "<html ", "<?xml "].iter().any(|tag| text.starts_with(tag.as_bytes()))
}
