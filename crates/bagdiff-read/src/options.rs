//! The options that describe how to read one input.

mod applicability;
mod evidence;

use std::path::Path;

use encoding_rs::Encoding;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

pub use applicability::InputKind;
pub use evidence::HeaderEvidence;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    Lines,
    Csv,
    Tsv,
    Json,
    JsonLines,
    Parquet,
    Arrow,
    Xlsx,
    Xls,
    Xlsb,
    Ods,
}

impl Format {
    /// The formats by their names, which are also their extensions.
    pub const NAMES: [(&'static str, Self); 17] = [
        ("lines", Self::Lines),
        ("csv", Self::Csv),
        ("tsv", Self::Tsv),
        ("tab", Self::Tsv),
        ("json", Self::Json),
        ("jsonl", Self::JsonLines),
        ("ndjson", Self::JsonLines),
        ("parquet", Self::Parquet),
        ("arrow", Self::Arrow),
        ("arrows", Self::Arrow),
        ("feather", Self::Arrow),
        ("ipc", Self::Arrow),
        ("xlsx", Self::Xlsx),
        ("xlsm", Self::Xlsx),
        ("xls", Self::Xls),
        ("xlsb", Self::Xlsb),
        ("ods", Self::Ods),
    ];

    /// Returns the format that has this `name`, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, format)| format)
    }

    /// Returns whether a file of this format has sheets.
    pub fn is_workbook(self) -> bool {
        matches!(self, Self::Xlsx | Self::Xls | Self::Xlsb | Self::Ods)
    }

    /// Returns the format of the extension of `path`, before any `.gz` or `.zst`.
    pub(crate) fn from_path(path: &Path) -> Option<Self> {
        Self::from_name(Compression::strip_extension(path).extension()?.to_str()?)
    }

    /// Returns whether files of this format are text, which has an encoding and may be compressed.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Lines | Self::Csv | Self::Tsv | Self::Json | Self::JsonLines)
    }
}

/// Formats the error message for a `format` that needs a Cargo `feature` that this build lacks.
#[allow(dead_code, reason = "a build may have every feature")]
pub(crate) fn format_missing_feature(format: &str, feature: &str) -> String {
    format!("cannot read {format}: bagdiff was built without the Cargo feature {feature:?}")
}

/// The compression codec of a whole text file.
#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// Returns the file name of `path` without a `.gz` or `.zst` extension.
    pub fn strip_extension(path: &Path) -> &Path {
        let name = if Self::from_path(path).is_some() { path.file_stem() } else { path.file_name() };
        Path::new(name.unwrap_or_default())
    }

    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// Returns the encoding that has this `name`: a WHATWG label, or a Windows code page.
pub fn find_encoding(name: &str) -> Option<&'static Encoding> {
    let name = name.to_ascii_lowercase();
    let label = match name.replace(['-', '_'], "").as_str() {
        "cp949" | "ms949" | "uhc" | "euckr" => "euc-kr",
        "cp932" | "shiftjis" => "shift_jis",
        "cp936" => "gbk",
        "cp950" => "big5",
        "cp874" => "windows-874",
        "latin1" => "windows-1252",
        "macroman" => "macintosh",
        "utf8sig" => "utf-8",
        "utf16" | "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        _ => &name,
    };
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// The quoting of a CSV file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quote {
    /// Fields are never quoted: a quotation mark is data.
    Disabled,
    /// This ASCII character encloses a quoted field.
    Byte(u8),
}

/// How to read an input.
///
/// It deserializes from the names of the Python keywords. Integers may be given as strings, and null means
/// the default. Each error message continues the name of its option, as in "must be …, got …".
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// The format, which overrides the extension.
    #[serde(rename = "input", deserialize_with = "deserialize_format")]
    pub format: Option<Format>,
    /// The encoding of text that has no byte-order mark. The default is UTF-8.
    #[serde(deserialize_with = "deserialize_encoding")]
    pub encoding: Option<&'static Encoding>,
    /// The delimiter of a CSV file. The default is inferred from the first rows.
    #[serde(deserialize_with = "deserialize_delimiter")]
    pub delimiter: Option<u8>,
    /// The quoting of a CSV file. The default is `"`.
    #[serde(deserialize_with = "deserialize_quote")]
    pub quote: Option<Quote>,
    /// The character that escapes a quote or itself in a quoted CSV field or, without quoting, any separator.
    #[serde(deserialize_with = "deserialize_escape")]
    pub escape: Option<u8>,
    /// The unquoted CSV field that means null. Every other field is then text.
    #[serde(deserialize_with = "deserialize_text")]
    pub null: Option<String>,
    /// The files of a directory are one table, whatever their names.
    #[serde(deserialize_with = "deserialize_flag")]
    pub shards: bool,
    /// The version of a Delta Lake table. The default is the latest.
    #[serde(deserialize_with = "deserialize_version")]
    pub table_version: Option<u64>,
    /// The sheet of a workbook, by name or by number from 1.
    #[serde(deserialize_with = "deserialize_text")]
    pub sheet: Option<String>,
    /// The line or row number of the header, from 1.
    #[serde(deserialize_with = "deserialize_row_number")]
    pub header_row: Option<u64>,
    /// The first row is data.
    #[serde(deserialize_with = "deserialize_flag")]
    pub no_header: bool,
    /// The number of non-blank rows to skip at the end of each CSV file or sheet.
    #[serde(deserialize_with = "deserialize_row_count")]
    pub skip_footer: usize,
    /// The field names, joined by dots, that lead to the array of records in a JSON document.
    #[serde(deserialize_with = "deserialize_text")]
    pub json_path: Option<String>,
    /// The decimal mark of numbers in text, for a caller that parses them. The default is inferred for each column.
    #[serde(deserialize_with = "deserialize_decimal_mark")]
    pub decimal_mark: Option<char>,
    /// Blank lines and rows are records.
    #[serde(deserialize_with = "deserialize_flag")]
    pub keep_blank: bool,
    /// Records are raw bytes that end with this byte.
    #[serde(skip)]
    pub raw_terminator: Option<u8>,
    /// Spaces may surround a quoted CSV field.
    #[serde(skip)]
    pub allows_spaces_around_quotes: bool,
    /// The column names that identify the header.
    #[serde(skip)]
    pub header_evidence: HeaderEvidence,
    /// The names of the options that were given for this input alone, and so must apply to it.
    #[serde(skip)]
    pub side_specific: Vec<String>,
    /// The target size of a split of text, in bytes. It never changes the rows that are read.
    #[serde(skip)]
    pub block_size: Option<usize>,
}

impl ReadOptions {
    /// Returns whether an option is set that only CSV has.
    pub(crate) fn implies_csv(&self) -> bool {
        self.delimiter.is_some() || self.quote.is_some() || self.escape.is_some() || self.null.is_some()
    }
}

/// Deserializes null as `None`, and a string or an integer with `parse`.
fn deserialize_scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let parsed = match &value {
        serde_json::Value::Null => return Ok(None),
        serde_json::Value::String(text) => parse(text),
        _ => value.as_i64().and_then(|integer| parse(&integer.to_string())),
    };
    parsed.map(Some).ok_or_else(|| D::Error::custom(format!("must be {expected}, got {value}")))
}

fn deserialize_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Format>, D::Error> {
    let expected = format!("one of {}", Format::NAMES.map(|(name, _)| name).join(", "));
    deserialize_scalar(deserializer, &expected, Format::from_name)
}

fn deserialize_encoding<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'static Encoding>, D::Error> {
    let expected = "an encoding such as utf-8, utf-16, cp949, euc-kr, shift_jis or windows-1252";
    deserialize_scalar(deserializer, expected, find_encoding)
}

fn deserialize_delimiter<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u8>, D::Error> {
    let expected = "one ASCII character (not a quote or a line terminator) or \"tab\"";
    deserialize_scalar(deserializer, expected, |text| match text.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n' | 0) => Some(byte),
        _ => None,
    })
}

fn deserialize_quote<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Quote>, D::Error> {
    let expected = "one ASCII character (not a line terminator) or \"none\"";
    deserialize_scalar(deserializer, expected, |text| match text.as_bytes() {
        _ if text.eq_ignore_ascii_case("none") => Some(Quote::Disabled),
        &[byte] if !matches!(byte, b'\r' | b'\n' | 0) => Some(Quote::Byte(byte)),
        _ => None,
    })
}

fn deserialize_escape<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u8>, D::Error> {
    deserialize_scalar(deserializer, "one ASCII punctuation character", |text| match text.as_bytes() {
        &[byte] if byte.is_ascii_punctuation() => Some(byte),
        _ => None,
    })
}

fn deserialize_decimal_mark<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<char>, D::Error> {
    deserialize_scalar(deserializer, "\".\" or \",\"", |text| {
        text.parse().ok().filter(|mark| matches!(mark, '.' | ','))
    })
}

fn deserialize_row_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let count = deserialize_scalar(deserializer, "a non-negative integer", |text| text.parse::<u32>().ok())?;
    Ok(count.unwrap_or(0) as usize)
}

fn deserialize_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    deserialize_scalar(deserializer, "a string or an integer", |text| Some(text.to_owned()))
}

fn deserialize_row_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    deserialize_scalar(deserializer, "an integer of at least 1", |text| {
        text.parse().ok().filter(|&row| row > 0)
    })
}

fn deserialize_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    deserialize_scalar(deserializer, "an integer of at least 0", |text| text.parse().ok())
}

fn deserialize_flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => Ok(false),
        serde_json::Value::Bool(flag) => Ok(flag),
        value => Err(D::Error::custom(format!("must be true or false, got {value}"))),
    }
}
