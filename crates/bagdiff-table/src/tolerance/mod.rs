//! Tolerances for numbers and times, and the pairing of rows that are similar but not equal.
//!
//! Everything here works on encoded cells, so types and loose rules have already been applied.

mod bound;
mod column;
mod matcher;
mod matching;
mod points;
mod resolve;
mod similarity;

pub(crate) use matcher::RowMatcher;
pub(crate) use resolve::Tolerances;
