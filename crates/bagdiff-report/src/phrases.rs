//! The phrases that several output formats share.

use bagdiff::{PerSide, Side};
use bagdiff_read::HeaderMode;
use bagdiff_table::{ColumnPair, Diff, DiffKind};

/// The maximum number of column names, and of characters of a value, in one sentence.
const MAX_NAMES: usize = 20;
const MAX_VALUE_CHARACTERS: usize = 60;

/// Returns the label of `side`, or else "left" or "right".
pub(crate) fn get_side_name(diff: &Diff, side: Side) -> &str {
    diff.options().labels.as_ref().map_or(side.name(), |labels| &labels[side])
}

/// Returns "on the left", or "in" and the label of `side`.
pub(crate) fn locate_side(diff: &Diff, side: Side) -> String {
    format!("{} {}", if diff.options().labels.is_some() { "in" } else { "on the" }, get_side_name(diff, side))
}

pub(crate) fn describe_kind(diff: &Diff, kind: DiffKind) -> String {
    match kind {
        DiffKind::Only(side) if diff.options().labels.is_some() => {
            format!("only {}", locate_side(diff, side))
        }
        DiffKind::Only(side) => format!("only {}", side.name()),
        DiffKind::Changed => "changed".into(),
        DiffKind::Matched => "matched".into(),
    }
}

/// Returns the first `max_characters` of `text`, followed by an ellipsis if there are more.
pub(crate) fn truncate_text(text: &str, max_characters: usize) -> String {
    text.char_indices()
        .nth(max_characters)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Returns the start of a value in double quotes.
pub(crate) fn quote_value(text: &str) -> String {
    format!("\"{}\"", truncate_text(text, MAX_VALUE_CHARACTERS))
}

/// Returns the first names of `columns`, followed by an ellipsis if there are more.
pub(crate) fn list_names(diff: &Diff, side: Side, columns: impl IntoIterator<Item = usize>) -> Vec<&str> {
    let mut names = columns.into_iter().map(|column| diff.schema(side).columns[column].name.as_str());
    let first: Vec<_> = names.by_ref().take(MAX_NAMES).collect();
    first.into_iter().chain(names.next().map(|_| "…")).collect()
}

pub(crate) fn describe_names(names: &[&str]) -> String {
    format!("the column{} \"{}\"", if names.len() == 1 { "" } else { "s" }, names.join("\", \""))
}

/// Returns the values of an option that lists the column `names`. A name with a comma must be a whole value.
pub(crate) fn join_column_names(names: &[&str]) -> Vec<String> {
    let (separate, joined): (Vec<&str>, Vec<&str>) = names.iter().partition(|name| name.contains(','));
    (!joined.is_empty())
        .then(|| joined.join(","))
        .into_iter()
        .chain(separate.into_iter().map(String::from))
        .collect()
}

/// Formats the option `name` once for each of `values`.
pub(crate) fn format_flags(name: &str, values: &[String]) -> String {
    values.iter().map(|value| format_flag(name, Some(value))).collect::<Vec<_>>().join(" ")
}

/// Formats how often something occurs on each side.
pub(crate) fn format_multiplicity(diff: &Diff, multiplicity: PerSide<u64>) -> String {
    let [left, right] = multiplicity.map(|count| match count {
        0 => "never".into(),
        1 => "once".into(),
        2 => "twice".into(),
        _ => format!("{count} times"),
    });
    format!("{left} {}, {right} {}", locate_side(diff, Side::Left), locate_side(diff, Side::Right))
}

/// Formats `number` with thousands separators, as in `1,048,576`.
pub(crate) fn format_grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", format_grouped(number / 1000), number % 1000),
    }
}

/// Formats the option `name` and its `value` as command-line arguments, quoted for a shell.
pub fn format_flag(name: &str, value: Option<&str>) -> String {
    let flag = format!("--{}", name.replace('_', "-"));
    let Some(value) = value.filter(|&value| value != "true") else { return flag };
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    if !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "_,.-=".contains(c)) {
        return format!("{flag}{separator}{value}");
    }
    format!("{flag}{separator}'{}'", value.replace('\'', r"'\''"))
}

/// Returns the side whose names stand for the pairs of columns: the left, unless only the right has names.
pub(crate) fn choose_naming_side(diff: &Diff) -> Side {
    let has_names = |side| diff.schema(side).header_mode == HeaderMode::Named;
    if has_names(Side::Right) && !has_names(Side::Left) { Side::Right } else { Side::Left }
}

/// Returns the heading of a `column` of `side`.
pub(crate) fn format_column_name(diff: &Diff, side: Side, column: usize) -> String {
    let schema = diff.schema(side);
    match schema.header_mode {
        HeaderMode::Named => schema.columns[column].name.clone(),
        HeaderMode::Positional => format!("Column {}", schema.columns[column].name),
        HeaderMode::List => "Value".into(),
    }
}

/// Returns the heading of a pair of `columns`.
pub(crate) fn format_pair_name(diff: &Diff, columns: ColumnPair) -> String {
    let side = choose_naming_side(diff);
    format_column_name(diff, side, columns[side])
}
