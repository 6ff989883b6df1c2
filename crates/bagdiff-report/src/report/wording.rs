//! The names of the sides and of the kinds of rows, in the language of the report.

use bagdiff::{PerSide, Side};
use bagdiff_table::{Diff, DiffKind, Language};

use crate::phrases::{format_grouped, format_multiplicity};

/// Formats the English or the Korean template, as the `lang` option of a [`Diff`] selects.
macro_rules! localize {
    ($diff:expr, $english:literal, $korean:literal) => {
        if $crate::report::wording::is_korean($diff) { format!($korean) } else { format!($english) }
    };
}
pub(super) use localize;

pub fn is_korean(diff: &Diff) -> bool {
    diff.options().lang == Language::Korean
}

/// Returns the label of `side`, or else the word for left or right.
pub fn get_side_label(diff: &Diff, side: Side) -> &str {
    let default = if is_korean(diff) { ["왼쪽", "오른쪽"][side] } else { side.name() };
    diff.options().labels.as_ref().map_or(default, |labels| &labels[side])
}

/// Returns the label of `side` as a heading.
pub fn format_side_heading(diff: &Diff, side: Side) -> String {
    let is_default = diff.options().labels.is_none() && !is_korean(diff);
    if is_default { ["Left", "Right"][side] } else { get_side_label(diff, side) }.into()
}

pub fn format_kind_heading(diff: &Diff, kind: DiffKind) -> String {
    let label = get_side_label(diff, kind.side());
    match kind {
        DiffKind::Only(_) if diff.options().labels.is_some() => {
            localize!(diff, "Only in {label}", "{label}에만 있음")
        }
        DiffKind::Only(side) => format_default_heading(diff, side),
        DiffKind::Changed => localize!(diff, "Changed", "변경"),
        DiffKind::Matched => localize!(diff, "Matched", "일치"),
    }
}

/// Returns the heading of the unmatched rows of `side`, without its label.
pub fn format_default_heading(diff: &Diff, side: Side) -> String {
    let (english, korean) = (side.name(), ["왼쪽", "오른쪽"][side]);
    localize!(diff, "Only {english}", "{korean}에만 있음")
}

/// Formats how often a key or a record occurs on each side.
pub fn format_copies(diff: &Diff, multiplicity: PerSide<u64>) -> String {
    let has_key = diff.columns().key_count > 0;
    if !is_korean(diff) {
        let subject = if has_key { "this key is there" } else { "there" };
        return format!("{subject} {}", format_multiplicity(diff, multiplicity));
    }
    let [left, right] = Side::BOTH
        .map(|side| format!("{}에 {}번", get_side_label(diff, side), format_grouped(multiplicity[side])));
    format!("같은 {} {left}, {right} 나옴", if has_key { "키가" } else { "값이" })
}
