//! The syntax of the options that give values to columns.

use std::fmt;
use std::str::FromStr;

/// A value for the column `name`, written `NAME=VALUE`, or a value for every column, written `VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The name of the column.
    pub name: Option<String>,
    /// The value, in the syntax of its option.
    pub value: String,
}

impl From<&str> for Assignment {
    fn from(text: &str) -> Self {
        match text.rsplit_once('=') {
            Some((name, value)) => Self { name: Some(name.into()), value: value.into() },
            None => Self { name: None, value: text.into() },
        }
    }
}

impl FromStr for Assignment {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.into())
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{name}=")).and_then(|()| f.write_str(&self.value))
    }
}
