//! What the paths in a directory mean: tables, shards, partition values and metadata. Nothing here does I/O.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::options::{Compression, Format};

pub(crate) const DELTA_LOG: &str = "_delta_log";
pub(crate) const DELTA_LAKE: &str = "a Delta Lake table";
pub(super) const ICEBERG: &str = "an Apache Iceberg table";

/// The directories that hold a transaction log, each with a description of its table.
pub(super) const TABLE_LOGS: [(&str, &str); 3] = [
    (DELTA_LOG, DELTA_LAKE),
    (".hoodie", "an Apache Hudi table"),
    ("_spark_metadata", "the output of a Spark streaming query"),
];

/// Returns the description of the table whose transaction log has this `file_name`.
pub(super) fn match_table_log(file_name: &str) -> Option<&'static str> {
    TABLE_LOGS.iter().find(|(log_name, _)| *log_name == file_name).map(|&(_, description)| description)
}

pub(super) fn is_iceberg_metadata(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    (bytes.ends_with(b".metadata.json") || bytes.ends_with(b".metadata.json.gz"))
        && path.parent().is_some_and(|parent| parent.ends_with("metadata"))
}

/// Returns whether Hive and Spark skip this name. A partition directory may begin with an underscore.
pub(super) fn is_hidden_name(file_name: &str, is_directory: bool) -> bool {
    file_name.starts_with('.') || file_name.starts_with('_') && !(is_directory && file_name.contains('='))
}

/// Returns whether a writer, an editor or an operating system uses this name for something other than rows.
pub(super) fn is_known_metadata(file_name: &str) -> bool {
    const NAMES: [&str; 8] = [
        "_SUCCESS",
        "_metadata",
        "_common_metadata",
        "_temporary",
        "__MACOSX",
        "__pycache__",
        ".git",
        ".ipynb_checkpoints",
    ];
    const PREFIXES: [&str; 6] =
        ["_committed_", "_started_", "._", ".~lock.", ".spark-staging", ".hive-staging"];
    NAMES.contains(&file_name)
        || PREFIXES.iter().any(|prefix| file_name.starts_with(prefix))
        || file_name.starts_with('.') && file_name.ends_with(".crc")
}

/// Returns the lower-case extension of `path`, before any `.gz` or `.zst`.
pub(super) fn get_data_extension(path: &Path) -> Option<OsString> {
    Compression::strip_extension(path).extension().map(|extension| extension.to_ascii_lowercase())
}

fn iter_directory_names(relative_path: &Path) -> impl Iterator<Item = &str> {
    relative_path.parent().into_iter().flatten().filter_map(|name| name.to_str())
}

/// Iterates over the decoded `column=value` directories of `relative_path`, outermost first.
pub(crate) fn parse_partition_values(
    relative_path: &Path,
) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    let decode = |text| percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text));
    let pairs = iter_directory_names(relative_path).filter_map(|name| name.split_once('='));
    pairs.map(move |(column, value)| (decode(column), decode(value)))
}

/// The table that a file belongs to. Files with equal names are shards of one table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableName {
    /// The directories above the file, other than partitions. They are kept verbatim, because even a name of
    /// digits, such as a year, may be data that no column holds.
    pub directory: PathBuf,
    /// The file name without its extensions, digits, UUIDs and long hexadecimal runs.
    pub stem: String,
}

impl TableName {
    pub fn from_relative_path(path: &Path) -> Self {
        let directory = iter_directory_names(path).filter(|name| !name.contains('=')).collect();
        Self { directory, stem: remove_shard_identifiers(&remove_extensions(path)) }
    }
}

/// Returns the file name of `path` without the extensions of its format and its compression.
pub(crate) fn remove_extensions(path: &Path) -> String {
    let file_name = Compression::strip_extension(path);
    let has_format =
        Format::from_path(path).is_some() || get_data_extension(path).is_some_and(|name| name == "txt");
    let stem = if has_format { file_name.file_stem() } else { file_name.file_name() };
    let stem = stem.unwrap_or_default().to_string_lossy();
    // Spark writes the codec of a Parquet file before its extension.
    let codecs = [".snappy", ".zstd", ".gz", ".lz4", ".lz4raw", ".br"];
    codecs.iter().find_map(|codec| stem.strip_suffix(codec)).unwrap_or(&stem).to_owned()
}

const NAME_SEPARATORS: [char; 4] = ['-', '_', '.', ' '];

/// Returns the name by which a table pairs with one of another collection: in lower case, and without a date
/// suffix such as `_2027-01-31`, `-20270131` or `_2027-01-31T09-30-00Z`.
pub fn normalize_table_name(name: &str) -> String {
    let name = bagdiff::unicode::fold_case(name);
    let starts_date = |&index: &usize| {
        !name.as_bytes()[index - 1].is_ascii_digit() && name.get(index..).is_some_and(is_timestamp)
    };
    let stem = (1..name.len()).find(starts_date).map(|index| name[..index].trim_end_matches(NAME_SEPARATORS));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(&name).to_owned()
}

/// Returns whether lower-case `text` is a year, a month and a day, followed by at most a time.
fn is_timestamp(mut text: &str) -> bool {
    let has_date = [(4, 1900..=2099), (2, 1..=12), (2, 1..=31)].into_iter().all(|(len, range)| {
        let Some((digits, rest)) = text.split_at_checked(len) else { return false };
        text = rest.strip_prefix(NAME_SEPARATORS).unwrap_or(rest);
        crate::time::parse_digits(digits.as_bytes()).is_some_and(|number| range.contains(&number))
    });
    has_date && text.bytes().all(|byte| byte.is_ascii_digit() || b"-_. :+tz".contains(&byte))
}

/// The length from which a word of hexadecimal digits is an identifier.
const MIN_HEXADECIMAL_LEN: usize = 8;
const UUID_PATTERN: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

fn remove_shard_identifiers(mut rest: &str) -> String {
    let matches_pattern = |(&expected, byte): (&u8, u8)| {
        if expected == b'x' { byte.is_ascii_hexdigit() } else { byte == expected }
    };
    let mut stem = String::new();
    while let Some(first) = rest.chars().next() {
        let word_len = rest.bytes().take_while(u8::is_ascii_alphanumeric).count().max(first.len_utf8());
        let (word, after_word) = rest.split_at(word_len);
        if rest.len() >= UUID_PATTERN.len() && UUID_PATTERN.iter().zip(rest.bytes()).all(matches_pattern) {
            rest = &rest[UUID_PATTERN.len()..];
            continue;
        } else if word_len < MIN_HEXADECIMAL_LEN || !word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            stem.extend(word.chars().filter(|character| !character.is_ascii_digit()));
        }
        rest = after_word;
    }
    stem.trim_matches(NAME_SEPARATORS).to_owned()
}
