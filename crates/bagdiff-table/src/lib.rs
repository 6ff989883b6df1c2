//! Compares files and tables as bags of rows, with keys, loose rules and hints.
//!
//! ```
//! use bagdiff::{Resources, Side};
//! use bagdiff_table::{Diff, Options, DiffKind};
//!
//! # let directory = tempfile::tempdir()?;
//! # let (entrants, results) = (directory.path().join("entrants.csv"), directory.path().join("results.jsonl"));
//! std::fs::write(&entrants, "Bib;Name\n1;Ana\n2;Li\n")?;
//! std::fs::write(&results, r#"{"bib": 1, "name": "Ana"}"#)?;
//!
//! let options = Options::default().with_key(["bib"]);
//! let diff = Diff::new(entrants.into(), results.into(), &options, &Resources::default())?;
//! assert_eq!((diff.counts().matched, diff.counts().only_left), (1, 1));
//! diff.visit_rows(DiffKind::Only(Side::Left), u64::MAX, |unmatched| {
//!     assert_eq!((unmatched.row.line, unmatched.row.values[1].to_str().as_deref()), (3, Some("Li")));
//!     Ok(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Plan`] pairs the columns and gives each pair one canonical encoding. The engine compares the encoded
//! rows, and a [`Diff`] fetches those that differ as they were written.

mod alignment;
mod collection;
mod derive;
mod diff;
mod encoding;
pub mod execute;
mod fixed_point;
pub mod near;
mod options;
mod plan;
mod result;
pub mod status;
mod tolerance;

pub use collection::{Collection, Comparison, TableResult, compare};
pub use diff::{Diff, format_count};
pub use encoding::FastPaths;
pub use encoding::normalize::Normalization;
pub use encoding::source::EncodedSource;
pub use execute::DataSource;
pub use fixed_point::FixedPoint;
pub use options::deserialize::find_choice;
pub use options::{
    Assignment, DifferenceLimit, Language, Only, OptionError, OptionErrorKind, OptionValues, Options,
    Predicate, ResourceOptions, SideOptions,
};
pub use plan::{AmbiguousDates, ColumnMapping, ColumnPair, Plan, TypeChange};
pub use result::{
    Amount, Cause, CauseKind, ColumnChange, ColumnTotal, Condition, Decision, DiffKind, DiffRow,
    DuplicateKeys, Explanation, Findings, Hint, OwnedRow, Preview, Recommendation, Review,
    SUGGESTION_SHEET_NAMES, Segment, SideTotal, Suggestion, ValueSet, format_identity,
};
