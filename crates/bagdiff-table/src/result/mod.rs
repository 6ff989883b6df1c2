//! The result of a comparison, and what is derived from it on request.

mod changes;
mod explain;
mod fetch;
mod findings;
mod hints;
mod key_order;
mod recommend;
mod review;
mod rows;
mod sample;
mod scalar;
mod scan;
mod suggestions;

pub use explain::{
    Amount, Cause, CauseKind, ColumnChange, Condition, Explanation, Preview, Segment, ValueSet,
};
pub(crate) use explain::{create_preview, explain};
pub(crate) use fetch::ComparedTables;
pub(crate) use findings::collect_findings;
pub use findings::{DuplicateKeys, Findings};
pub use hints::Hint;
pub use recommend::Recommendation;
pub(crate) use review::apply_review;
pub use review::{ColumnTotal, Decision, Review, SUGGESTION_SHEET_NAMES, SideTotal, format_identity};
pub use rows::{DiffKind, DiffRow, OwnedRow};
pub(crate) use sample::DifferenceSample;
pub use suggestions::Suggestion;
pub(crate) use suggestions::find_suggestions;
