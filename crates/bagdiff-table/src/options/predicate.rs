//! The syntax of the `where` option.

use std::fmt;
use std::str::FromStr;

/// A condition on one column, written `COL=VALUE` or `COL!=VALUE`.
///
/// A row must satisfy every predicate, except that several `=` on one column are alternatives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Predicate {
    /// The name of the column.
    pub column: String,
    /// The value, which is compared with the types and normalization rules of the comparison.
    pub value: String,
    /// Keep the rows that have any other value.
    pub is_negated: bool,
}

impl FromStr for Predicate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (column, value) =
            text.split_once('=').ok_or_else(|| format!("must be COL=VALUE or COL!=VALUE, got {text:?}"))?;
        let (column, is_negated) = column.strip_suffix('!').map_or((column, false), |column| (column, true));
        Ok(Self { column: column.into(), value: value.into(), is_negated })
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}={}", self.column, if self.is_negated { "!" } else { "" }, self.value)
    }
}
