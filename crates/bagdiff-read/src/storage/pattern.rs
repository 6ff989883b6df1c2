//! Glob patterns, for local paths and for the keys of an object store.

use bagdiff::Error;
use glob::{MatchOptions, PatternError};

/// The rules of a shell: `*` matches neither a separator nor a leading dot.
pub(super) const MATCH_OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// Splits `path` before its first component that has a wildcard. Returns `None` if none has.
pub(super) fn split_pattern(path: &str) -> Option<(&str, &str)> {
    let literal = &path[..path.find(['*', '?', '['])?];
    Some(path.split_at(literal.rfind(std::path::is_separator).map_or(0, |index| index + 1)))
}

pub(super) fn make_pattern_error(name: &str, error: PatternError) -> Error {
    Error::input(name, format!("there is no such file, and it is not a valid glob pattern: {}", error.msg))
}

pub(super) fn make_no_match_error(name: &str) -> Error {
    Error::input(name, "no file has this name or matches it as a glob pattern")
}
