//! The summary: the counts, what was skipped, and which options to try.

use bagdiff::{Result, Side};
use bagdiff_table::{ColumnPair, Diff, DiffKind, DuplicateKeys, Recommendation, format_count};

use crate::escape::escape_for_terminal;
use crate::findings::{format_findings, format_preview};
use crate::phrases::{
    describe_kind, describe_names, format_flags, format_multiplicity, get_side_name, join_column_names,
    list_names, locate_side, quote_value,
};
use crate::recommendations::describe_recommendation;
use crate::text::Printer;
use crate::{TerminalMode, get_limit};

/// This many changes of type get a sentence each.
const MAX_TYPE_CHANGES: usize = 5;

/// Returns the summary, as lines that are safe to show on a terminal. The first has the counts. The findings
/// follow: all of them with the option `summary`, and otherwise the top ones if there are many differences.
///
/// # Errors
///
/// If an input can no longer be read.
pub fn format_summary(diff: &Diff) -> Result<Vec<String>> {
    let (mut lines, options) = (format_sentences(diff)?, diff.options());
    lines.splice(1..1, if options.summary { format_findings(diff)? } else { format_preview(diff)? });
    if let Some(kind) = options.only.map(DiffKind::from).filter(|_| !options.summary) {
        // Standard output then has the records alone.
        let text = Printer::new(diff, TerminalMode::Plain).format_suggestions(diff.suggestions()?);
        lines.extend(String::from_utf8_lossy(&text).split_terminator(['\n', '\0']).map(escape_for_terminal));
        if let omitted_count @ 1.. = diff.count_rows(kind).saturating_sub(get_limit(diff)) {
            lines.push(format!("--limit left out {}", format_count(omitted_count, "record")));
        }
    }
    Ok(lines)
}

/// Returns the summary without findings or records.
pub(crate) fn format_sentences(diff: &Diff) -> Result<Vec<String>> {
    let (findings, mut lines) = (diff.findings()?, vec![format_counts(diff)]);
    match &findings.duplicate_keys {
        Some(duplicates) if diff.columns().key_count > 0 => {
            lines.push(describe_duplicate_keys(diff, duplicates))
        }
        Some(duplicates) => {
            let multiplicity = format_multiplicity(diff, duplicates.multiplicity);
            lines[0] += &format!(" ({} is there {multiplicity})", quote_first_duplicate(diff, duplicates));
        }
        None => {}
    }
    lines.extend(crate::review::format_review_sentences(diff));
    lines.extend(describe_unshared_columns(diff, &findings.recommendations));
    lines.extend(describe_compared_columns(diff));
    let changed_types = diff.plan().type_changes().iter().map(|change| change.columns);
    let conflict =
        findings.type_conflict.filter(|&columns| !changed_types.clone().any(|other| other == columns));
    let mut type_columns = conflict.into_iter().chain(changed_types);
    lines.extend(type_columns.by_ref().take(MAX_TYPE_CHANGES).map(|columns| describe_types(diff, columns)));
    if let count @ 1.. = type_columns.count() {
        lines.push(format!("the type differs in {}", format_count(count as u64, "more column")));
    }
    for side in Side::BOTH {
        let notes = diff.list_notes(side);
        lines
            .extend((!notes.is_empty()).then(|| format!("{}: {}", diff.schema(side).name, notes.join("; "))));
    }
    lines.extend(
        findings.recommendations.iter().map(|recommendation| describe_recommendation(diff, recommendation)),
    );
    for hint in &findings.hints {
        let (at_least, loose) =
            (if hint.at_least { "at least " } else { "" }, hint.loose | diff.options().loose);
        let pairs = format_count(hint.would_match, "more pair");
        lines.push(format!("hint: {at_least}{pairs} would match with --loose {loose}"));
    }
    lines.extend(describe_suggestions(diff)?);
    Ok(lines.iter().map(|line| escape_for_terminal(line)).collect())
}

fn format_counts(diff: &Diff) -> String {
    let counts = diff.counts();
    let tolerated =
        (counts.within_tolerance > 0).then(|| format!(" ({} within tolerance)", counts.within_tolerance));
    let kinds = [DiffKind::Changed, DiffKind::Only(Side::Left), DiffKind::Only(Side::Right)];
    let kinds = kinds.into_iter().filter(|&kind| diff.count_rows(kind) > 0);
    let differences = kinds.map(|kind| format!(", {} {}", diff.count_rows(kind), describe_kind(diff, kind)));
    let details: String = tolerated.into_iter().chain(differences).collect();
    let status = match (counts.equal(), diff.equal()) {
        (true, true) => "; equal",
        (true, false) => ", but the columns differ",
        _ => "",
    };
    let [left, right] = Side::BOTH.map(|side| get_side_name(diff, side));
    format!("{} {left}, {} {right}: {} matched{details}{status}", counts.left, counts.right, counts.matched)
}

/// Quotes the key of the first duplicate or, without a key, its compared values.
fn quote_first_duplicate(diff: &Diff, DuplicateKeys { first, side, .. }: &DuplicateKeys) -> String {
    let columns = diff.columns();
    let pairs = if columns.key_count > 0 { columns.keys() } else { columns.values() };
    let cells: Vec<_> =
        pairs.iter().map(|pair| first.values[pair[*side]].as_deref().unwrap_or("null")).collect();
    quote_value(&cells.join(", "))
}

fn describe_duplicate_keys(diff: &Diff, duplicates: &DuplicateKeys) -> String {
    let others = match duplicates.count - 1 {
        0 => String::new(),
        count => format!("; the same applies to {}", format_count(count, "more reported row")),
    };
    let (key, multiplicity) =
        (quote_first_duplicate(diff, duplicates), format_multiplicity(diff, duplicates.multiplicity));
    format!(
        "the key {key} is there {multiplicity}, so the data may not show which of those rows is meant{others}"
    )
}

fn describe_unshared_columns(diff: &Diff, recommendations: &[Recommendation]) -> Option<String> {
    let columns = Some(diff.columns()).filter(|columns| columns.has_unshared_columns())?;
    let is_renamed = |side: Side, column: usize| {
        recommendations.iter().any(|recommendation| match recommendation {
            Recommendation::Rename { columns, .. } => columns[side] == column,
            Recommendation::LooseHeaders { columns } => columns.iter().any(|pair| pair[side] == column),
            _ => false,
        })
    };
    let sides = Side::BOTH.into_iter().filter(|&side| !columns.unshared[side].is_empty());
    let clauses = sides.map(|side| {
        let names = list_names(diff, side, columns.unshared[side].iter().copied());
        let article = if diff.options().labels.is_some() { "" } else { "the " };
        format!("only {article}{} has {}", get_side_name(diff, side), describe_names(&names))
    });
    // Ignoring a renamed column would hide its changed values.
    let lost_names = Side::BOTH
        .map(|side| {
            list_names(
                diff,
                side,
                columns.unshared[side].iter().copied().filter(|&column| !is_renamed(side, column)),
            )
        })
        .concat();
    let has_rename = columns.unshared[0].iter().any(|&column| is_renamed(Side::Left, column));
    let advice = if lost_names.is_empty() {
        String::new()
    } else if columns.values().is_empty() && !has_rename {
        let keys = list_names(diff, Side::Left, columns.keys().iter().map(|key| key[Side::Left]));
        format!("; {} compares the key alone", format_flags("columns", &join_column_names(&keys)))
    } else {
        format!(
            "; {} leaves that out of the comparison",
            format_flags("ignore", &join_column_names(&lost_names))
        )
    };
    Some(clauses.collect::<Vec<_>>().join(", and ") + &advice)
}

/// Names the compared columns, unless they are all the columns.
fn describe_compared_columns(diff: &Diff) -> Option<String> {
    let (compared, side) = (&diff.columns().compared, crate::phrases::choose_naming_side(diff));
    let is_complete = Side::BOTH.iter().all(|&side| diff.schema(side).columns.len() == compared.len());
    (!is_complete).then(|| {
        format!(
            "compared only {}",
            describe_names(&list_names(diff, side, compared.iter().map(|pair| pair[side])))
        )
    })
}

fn describe_types(diff: &Diff, columns: ColumnPair) -> String {
    let [left, right] = Side::BOTH.map(|side| &diff.schema(side).columns[columns[side]]);
    format!(
        "the column \"{}\" has the type {} {} and {} {}",
        left.name,
        left.format_type(),
        locate_side(diff, Side::Left),
        right.format_type(),
        locate_side(diff, Side::Right)
    )
}

fn describe_suggestions(diff: &Diff) -> Result<Option<String>> {
    if !diff.options().suggest {
        let hint = "hint: some unmatched rows look like misspellings of each other; --suggest pairs them";
        return Ok(diff.findings()?.has_suggestions.then(|| hint.into()));
    }
    let suggestions = diff.suggestions()?;
    let ambiguous = match suggestions.iter().filter(|suggestion| suggestion.ambiguous).count() {
        0 => String::new(),
        count => format!(", {count} of them ambiguous"),
    };
    Ok(Some(format!("{}{ambiguous}", format_count(suggestions.len() as u64, "suggestion"))))
}
