//! Formats recommendations as command-line arguments and as hints.

use bagdiff::Side;
use bagdiff_table::{ColumnPair, Diff, Recommendation, format_count};

use crate::findings::format_number;
use crate::phrases::{choose_naming_side, describe_names, format_flags, join_column_names, list_names};

/// A relative tolerance up to this one is recommended for all columns, and a larger one only for those that need it.
const MAX_GLOBAL_TOLERANCE: f64 = 1e-9;

/// Returns the name of the recommended option, and each value to give it.
pub(crate) fn get_option(diff: &Diff, recommendation: &Recommendation) -> (&'static str, Vec<String>) {
    let get_name = |side: Side, columns: &ColumnPair| &*diff.schema(side).columns[columns[side]].name;
    let side = choose_naming_side(diff);
    match recommendation {
        Recommendation::Rename { columns, .. } => {
            ("rename", vec![Side::BOTH.map(|side| get_name(side, columns)).join("=")])
        }
        Recommendation::LooseHeaders { .. } => ("loose", vec!["headers".into()]),
        Recommendation::Key { columns, .. } => {
            ("key", join_column_names(&Vec::from_iter(columns.iter().map(|columns| get_name(side, columns)))))
        }
        Recommendation::Tolerance { relative, .. } if *relative <= MAX_GLOBAL_TOLERANCE => {
            ("rel-tol", vec![format_number(*relative)])
        }
        Recommendation::Tolerance { columns, relative } => {
            let assign = |columns| format!("{}={}", get_name(side, columns), format_number(*relative));
            ("rel-tol", columns.iter().map(assign).collect())
        }
    }
}

/// Returns what the option would do, including what it would hide.
pub(crate) fn describe_effect(diff: &Diff, recommendation: &Recommendation) -> String {
    match recommendation {
        Recommendation::Rename { has_equal_content, .. } => {
            let reason =
                if *has_equal_content { "their values mostly agree" } else { "their names are similar" };
            format!("compares these columns as one; {reason}")
        }
        Recommendation::LooseHeaders { columns } => {
            format!(
                "ignores case and separators in names, and so pairs {}",
                format_count(columns.len() as u64, "column")
            )
        }
        Recommendation::Key { pair_count, is_sampled: false, .. } => {
            format!(
                "is unique, and would turn unmatched rows into {}",
                format_count(*pair_count, "changed pair")
            )
        }
        Recommendation::Key { pair_count, .. } => format!(
            "is unique in a sample, and would turn unmatched rows into at least {}",
            format_count(*pair_count, "changed pair")
        ),
        Recommendation::Tolerance { columns, .. } => {
            let side = choose_naming_side(diff);
            let names = describe_names(&list_names(diff, side, columns.iter().map(|columns| columns[side])));
            format!("matches the floating-point noise in {names}, and hides any other change that small")
        }
    }
}

pub(crate) fn describe_recommendation(diff: &Diff, recommendation: &Recommendation) -> String {
    let (name, values) = get_option(diff, recommendation);
    format!("hint: {} {}", format_flags(name, &values), describe_effect(diff, recommendation))
}
