//! Formats an explanation as sentences.

use bagdiff::{Result, Side};
use bagdiff_read::HeaderMode;
use bagdiff_table::{
    Amount, Cause, CauseKind, ColumnChange, Condition, Diff, DiffKind, Explanation, Segment, ValueSet,
};

use crate::escape::escape_for_terminal;
use crate::phrases::{
    describe_kind, format_column_name, format_grouped, format_pair_name, locate_side, quote_value,
};

/// The most columns that get a sentence, and causes that it names.
const MAX_COLUMNS: usize = 20;
const MAX_CAUSES: usize = 4;
/// The most columns, and other findings, that a run without the option `summary` shows.
const MAX_PREVIEW_FINDINGS: usize = 3;
/// The units of a duration, largest first, in nanoseconds.
const DURATION_UNITS: [(&str, i128); 7] = [
    ("d", 86_400_000_000_000),
    ("h", 3_600_000_000_000),
    ("min", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

/// Returns the explanation as sentences with exact counts, which are safe to show on a terminal: one for each
/// column that changed, then where the differences concentrate, and the extra copies.
///
/// # Errors
///
/// If an input can no longer be read.
pub fn format_findings(diff: &Diff) -> Result<Vec<String>> {
    Ok(format_explanation(diff, diff.explanation()?, MAX_COLUMNS, usize::MAX))
}

/// Returns the top findings, at a bounded cost.
pub(crate) fn format_preview(diff: &Diff) -> Result<Vec<String>> {
    let preview = diff.preview()?;
    let mut lines =
        format_explanation(diff, &preview.explanation, MAX_PREVIEW_FINDINGS, MAX_PREVIEW_FINDINGS);
    if let Some(pair_count) = preview.sampled_pair_count.filter(|_| !lines.is_empty()) {
        lines.iter_mut().for_each(|line| line.insert_str(0, "  "));
        lines.insert(
            0,
            format!("in the first {} changed rows (--summary explains all):", format_grouped(pair_count)),
        );
    }
    Ok(lines)
}

fn format_explanation(
    diff: &Diff,
    explanation: &Explanation,
    max_columns: usize,
    max_segments: usize,
) -> Vec<String> {
    let Explanation { column_changes, segments, extra_copies } = explanation;
    // A column that has only noise is the least likely to be the fault.
    let mut changes: Vec<_> = column_changes.iter().collect();
    changes.sort_by_key(|change| {
        change.causes == [Cause { kind: CauseKind::Noise, row_count: change.row_count }]
    });
    let shown = &changes[..changes.len().min(max_columns)];
    let mut lines: Vec<_> = shown.iter().map(|change| describe_column_change(diff, change)).collect();
    lines.extend(
        (changes.len() > shown.len())
            .then(|| "… and more columns changed; --summary --format json lists all".into()),
    );
    let is_new = |segment: &&Segment| !shown.iter().any(|change| change.segments.contains(segment));
    lines.extend(
        segments.iter().filter(is_new).take(max_segments).map(|segment| describe_segment(diff, segment)),
    );
    for side in Side::BOTH.into_iter().filter(|&side| extra_copies[side] > 0) {
        let copies = if extra_copies[side] == 1 {
            "is an extra copy of a matched row"
        } else {
            "are extra copies of matched rows"
        };
        lines.push(format!(
            "{}: {} {copies}",
            describe_kind(diff, DiffKind::Only(side)),
            format_rows(extra_copies[side])
        ));
    }
    lines.iter().map(|line| escape_for_terminal(line)).collect()
}

fn format_rows(row_count: u64) -> String {
    format!("{} row{}", format_grouped(row_count), if row_count == 1 { "" } else { "s" })
}

/// Formats `number` with the fewest digits that identify it.
pub(crate) fn format_number(number: f64) -> String {
    if number == 0.0 || (1e-5..1e16).contains(&number.abs()) {
        number.to_string()
    } else {
        format!("{number:e}")
    }
}

/// Formats `amount` as the option `abs_tol` takes it, with `separator` before the unit of a duration.
pub(crate) fn format_amount(amount: Amount, separator: &str) -> String {
    match amount {
        Amount::Number(number) => format_number(number),
        Amount::Duration(nanos) => {
            // The largest unit in which the duration is at least 1, and has at most two decimal places.
            let fits = |&(_, unit): &(&str, i128)| nanos.abs() >= unit && nanos * 100 % unit == 0;
            let (name, unit) = DURATION_UNITS.into_iter().find(fits).unwrap_or(("ns", 1));
            format!("{}{separator}{name}", (nanos * 100 / unit) as f64 / 100.0)
        }
    }
}

fn describe_column_change(diff: &Diff, change: &ColumnChange) -> String {
    let mut clauses = vec![format_rows(change.row_count)];
    let offsets = change.causes.iter().filter(|cause| matches!(cause.kind, CauseKind::Offset(_)));
    let mut causes = Vec::new();
    for cause in &change.causes {
        if !matches!(cause.kind, CauseKind::Offset(_)) {
            causes.push((describe_cause(diff, &cause.kind), cause.row_count));
        } else if offsets.clone().next() == Some(cause) {
            let amounts: Vec<_> = offsets.clone().map(|offset| describe_cause(diff, &offset.kind)).collect();
            let row_count = offsets.clone().map(|offset| offset.row_count).sum();
            causes.push((format!("shifted by {}", amounts.join(" or ")), row_count));
        }
    }
    let explained_count: u64 = causes.iter().map(|(_, row_count)| row_count).sum();
    clauses.extend(causes.iter().take(MAX_CAUSES).map(|(text, row_count)| {
        if *row_count == change.row_count {
            text.clone()
        } else {
            format!("{text} in {}", format_grouped(*row_count))
        }
    }));
    clauses.extend((causes.len() > MAX_CAUSES).then(|| "…".into()));
    // A replacement already names the column's own value.
    let names_values = change
        .causes
        .iter()
        .any(|cause| matches!(cause.kind, CauseKind::Replaced { from: Some(_), .. } | CauseKind::FromNull));
    let is_new = |segment: &&Segment| {
        !names_values || segment.conditions.iter().any(|condition| condition.column != change.columns[0])
    };
    clauses.extend(change.segments.iter().filter(is_new).map(|segment| {
        let count = if segment.row_count == change.row_count {
            "all".into()
        } else {
            format_grouped(segment.row_count)
        };
        format!("{count} where {}", describe_conditions(diff, segment))
    }));
    let is_implied = explained_count == change.row_count && offsets.count() == change.causes.len();
    let difference = change.max_difference.filter(|_| !is_implied).map(|amount| {
        // The digits of floating-point noise mean nothing.
        let amount = match amount {
            Amount::Number(number) if number < 1e-5 => {
                Amount::Number(format!("{number:.1e}").parse().unwrap_or(number))
            }
            _ => amount,
        };
        format!("; largest difference {}", format_amount(amount, " "))
    });
    format!(
        "{}: {}{}",
        format_pair_name(diff, change.columns),
        clauses.join(", "),
        difference.unwrap_or_default()
    )
}

fn describe_cause(diff: &Diff, kind: &CauseKind) -> String {
    let locate =
        |side: Side| if side == Side::Left { format!(" {}", locate_side(diff, side)) } else { String::new() };
    match *kind {
        CauseKind::ToNull => "became null".into(),
        CauseKind::FromNull => format!("null{}", locate(Side::Left)),
        CauseKind::Mojibake { side, is_lossy: false } => format!("UTF-8 read as Latin-1{}", locate(side)),
        CauseKind::Mojibake { side, is_lossy: true } => format!("non-ASCII characters lost{}", locate(side)),
        CauseKind::Noise => "floating-point noise".into(),
        CauseKind::Rounded { side, digits } => match digits {
            ..0 => format!("rounded to multiples of {}{}", 10f64.powi(-digits), locate(side)),
            0 => format!("rounded to integers{}", locate(side)),
            _ => format!(
                "rounded to {digits} decimal place{}{}",
                if digits == 1 { "" } else { "s" },
                locate(side)
            ),
        },
        CauseKind::RoundedTime { side, unit_nanos } => {
            format!("rounded to {}{}", format_amount(Amount::Duration(unit_nanos), " "), locate(side))
        }
        CauseKind::Offset(amount) => {
            let text = format_amount(amount, " ");
            text.strip_prefix('-').map_or_else(|| format!("+{text}"), |magnitude| format!("−{magnitude}"))
        }
        CauseKind::Scale(factor) => format!("× {}", format_number(factor)),
        CauseKind::Truncated { side, length, counts_bytes } => {
            let unit =
                bagdiff_table::format_count(length as u64, if counts_bytes { "byte" } else { "character" });
            format!("cut at {unit}{}", locate(side))
        }
        CauseKind::Replaced { from: Some(ref from), ref to } => {
            format!("{} → {}", quote_value(from), quote_value(to))
        }
        CauseKind::Replaced { from: None, ref to } => format!("set to {}", quote_value(to)),
    }
}

fn describe_segment(diff: &Diff, segment: &Segment) -> String {
    let rows = format_rows(segment.segment_row_count);
    let share = match segment.row_count {
        row_count if row_count == segment.segment_row_count => format!("all {rows}"),
        row_count => format!("{} of the {rows}", format_grouped(row_count)),
    };
    let others = match diff.count_rows(segment.kind) - segment.row_count {
        0 => String::new(),
        row_count => format!(", and {} elsewhere", format_grouped(row_count)),
    };
    format!(
        "{}: {share} of {}{others}",
        describe_kind(diff, segment.kind),
        describe_conditions(diff, segment)
    )
}

fn describe_conditions(diff: &Diff, segment: &Segment) -> String {
    let side = segment.kind.side();
    let format_value = |text: &str| {
        let is_word = text.len() <= 40 && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if is_word && !text.is_empty() { text.into() } else { quote_value(text) }
    };
    let describe = |Condition { column, values }: &Condition| {
        let is_list = diff.schema(side).header_mode == HeaderMode::List;
        let name = if is_list { "value".into() } else { format_column_name(diff, side, *column) };
        match values {
            ValueSet::Null => format!("{name} is null"),
            ValueSet::Single(value) => format!("{name} = {}", format_value(value)),
            ValueSet::Range(min, max) => format!("{name} = {} to {}", format_value(min), format_value(max)),
        }
    };
    segment.conditions.iter().map(describe).collect::<Vec<_>>().join(" and ")
}
