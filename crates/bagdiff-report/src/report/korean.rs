//! The counts and the findings as Korean sentences. No particle follows a user's text, whose final sound is unknown.

use bagdiff::{Result, Side};
use bagdiff_table::{Amount, CauseKind, ColumnChange, Condition, Diff, DiffKind, Segment, ValueSet};

use super::wording::{format_kind_heading, get_side_label};
use crate::findings::{format_amount, format_number};
use crate::phrases::{format_column_name, format_grouped, format_pair_name, quote_value};

/// The most columns that get a sentence.
const MAX_COLUMNS: usize = 20;

pub fn format_counts(diff: &Diff) -> String {
    let (counts, [left, right]) = (diff.counts(), Side::BOTH.map(|side| get_side_label(diff, side)));
    let kinds =
        [DiffKind::Matched, DiffKind::Changed, DiffKind::Only(Side::Left), DiffKind::Only(Side::Right)];
    let kinds = kinds.into_iter().filter(|&kind| kind == DiffKind::Matched || diff.count_rows(kind) > 0);
    let clauses: Vec<_> = kinds
        .map(|kind| {
            format!("{} {}건", format_kind_heading(diff, kind), format_grouped(diff.count_rows(kind)))
        })
        .collect();
    format!(
        "{left} {}건, {right} {}건: {}",
        format_grouped(counts.left),
        format_grouped(counts.right),
        clauses.join(", ")
    )
}

pub fn format_findings(diff: &Diff) -> Result<Vec<String>> {
    let explanation = diff.explanation()?;
    let changes = &explanation.column_changes[..explanation.column_changes.len().min(MAX_COLUMNS)];
    let mut lines: Vec<_> = changes.iter().map(|change| describe_column_change(diff, change)).collect();
    let omitted_count = explanation.column_changes.len() - changes.len();
    lines.extend((omitted_count > 0).then(|| format!("그 밖에 {omitted_count}개 열이 바뀜")));
    for segment in explanation
        .segments
        .iter()
        .filter(|segment| !changes.iter().any(|change| change.segments.contains(segment)))
    {
        let (heading, conditions) =
            (format_kind_heading(diff, segment.kind), describe_conditions(diff, segment));
        let [row_count, segment_row_count] =
            [segment.row_count, segment.segment_row_count].map(format_grouped);
        let share =
            if row_count == segment_row_count { "모두".into() } else { format!("중 {row_count}건") };
        lines.push(format!("{heading}: {conditions}인 {segment_row_count}건 {share}"));
    }
    for side in Side::BOTH.into_iter().filter(|&side| explanation.extra_copies[side] > 0) {
        let (heading, count) =
            (format_kind_heading(diff, DiffKind::Only(side)), format_grouped(explanation.extra_copies[side]));
        lines.push(format!("{heading}: {count}건은 이미 일치한 행의 중복"));
    }
    Ok(lines)
}

fn describe_column_change(diff: &Diff, change: &ColumnChange) -> String {
    let format_share = |count: u64| {
        if count == change.row_count { "모두".into() } else { format!("{}건은", format_grouped(count)) }
    };
    let mut clauses = vec![format!("{}건 변경", format_grouped(change.row_count))];
    clauses.extend(
        change
            .causes
            .iter()
            .map(|cause| format!("{} {}", format_share(cause.row_count), describe_cause(diff, &cause.kind))),
    );
    clauses.extend(change.segments.iter().map(|segment| {
        format!("{} {}인 행", format_share(segment.row_count), describe_conditions(diff, segment))
    }));
    clauses.extend(change.max_difference.map(|amount| format!("최대 차이 {}", format_amount(amount, " "))));
    format!("{}: {}", format_pair_name(diff, change.columns), clauses.join(", "))
}

fn describe_cause(diff: &Diff, kind: &CauseKind) -> String {
    let label = |side| get_side_label(diff, side);
    match *kind {
        CauseKind::ToNull => format!("{}에서 빈 값", label(Side::Right)),
        CauseKind::FromNull => format!("{}에서 빈 값", label(Side::Left)),
        CauseKind::Mojibake { side, .. } => format!("{}에서 글자가 깨짐", label(side)),
        CauseKind::Noise => "부동소수점 오차".into(),
        CauseKind::Rounded { side, digits: digits @ 1.. } => {
            format!("{}에서 소수 {digits}자리로 반올림", label(side))
        }
        CauseKind::Rounded { side, digits } => {
            format!("{}에서 {} 단위로 반올림", label(side), 10f64.powi(-digits))
        }
        CauseKind::RoundedTime { side, unit_nanos } => {
            format!("{}에서 {} 단위로 반올림", label(side), format_amount(Amount::Duration(unit_nanos), " "))
        }
        CauseKind::Offset(amount) => match format_amount(amount, " ") {
            text if text.starts_with('-') => format!("{}만큼 감소", &text[1..]),
            text => format!("{text}만큼 증가"),
        },
        CauseKind::Scale(factor) => format!("{}배", format_number(factor)),
        CauseKind::Truncated { side, length, counts_bytes } => {
            format!("{}에서 {length}{}로 잘림", label(side), if counts_bytes { "바이트" } else { "자" })
        }
        CauseKind::Replaced { ref from, ref to } => {
            format!("{} → {}", from.as_deref().map_or("다른 값".into(), quote_value), quote_value(to))
        }
    }
}

fn describe_conditions(diff: &Diff, segment: &Segment) -> String {
    let describe = |Condition { column, values }: &Condition| {
        let values = match values {
            ValueSet::Null => "빈 값".into(),
            ValueSet::Single(value) => quote_value(value),
            ValueSet::Range(min, max) => format!("{} ~ {}", quote_value(min), quote_value(max)),
        };
        format!("{} = {values}", format_column_name(diff, segment.kind.side(), *column))
    };
    segment.conditions.iter().map(describe).collect::<Vec<_>>().join("이고 ")
}
