//! What a reader must know besides the counts: how equality was defined, and what was not compared.

use bagdiff::{Result, Side};
use bagdiff_table::{Assignment, Decision, Diff};

use super::wording::{format_copies, format_side_heading, get_side_label, is_korean, localize};
use crate::phrases::{format_flag, format_grouped, format_pair_name, list_names, quote_value};
use crate::review::{
    MAX_UNAPPLIED_DECISIONS, count_decisions, format_decision_sentences, iter_unapplied_decisions,
};

/// The Korean name of each loose rule.
const KOREAN_RULE_NAMES: [(&str, &str); 13] = [
    ("case", "대소문자"),
    ("spaces", "공백"),
    ("accents", "악센트"),
    ("numbers", "숫자 표기"),
    ("dates", "날짜 표기"),
    ("nulls", "빈 값 표기"),
    ("words", "단어 순서"),
    ("currency", "통화 표기"),
    ("booleans", "참·거짓 표기"),
    ("width", "전각·반각"),
    ("punctuation", "문장 부호"),
    ("formulas", "수식으로 감싼 값"),
    ("headers", "열 이름 표기"),
];

/// Returns the options that define equality, by label. Without them the status could mislead.
pub fn list_options(diff: &Diff) -> Vec<(String, String)> {
    let options = diff.options();
    let translate_rule = |name: String| {
        let korean = KOREAN_RULE_NAMES.iter().find(|rule| is_korean(diff) && rule.0 == name);
        korean.map_or(name, |rule| rule.1.into())
    };
    let list_rules = |rules: bagdiff_table::Normalization| {
        rules.rules().map(|rule| translate_rule(rule.to_string())).collect::<Vec<_>>()
    };
    let column_rules = options
        .column_loose
        .iter()
        .map(|(name, rules)| format!("{name} ({})", list_rules(*rules).join(", ")));
    let list_assignments = |assignments: &[Assignment], separator: &str| {
        let format = |Assignment { name, value }: &Assignment| {
            name.as_ref().map_or(value.clone(), |name| format!("{name}{separator}{value}"))
        };
        assignments.iter().map(format).collect::<Vec<_>>()
    };
    let unique_sides = Side::BOTH.into_iter().filter(|&side| options.sides[side].unique);
    let mut lists: Vec<(String, Vec<String>)> = vec![
        (
            localize!(diff, "Key", "키"),
            diff.columns().keys().iter().map(|&key| format_pair_name(diff, key)).collect(),
        ),
        (localize!(diff, "Compared columns", "비교한 열"), options.columns.clone()),
        (localize!(diff, "Ignored columns", "제외한 열"), options.ignore.clone()),
        (localize!(diff, "Renamed columns", "이름이 다른 열"), list_assignments(&options.rename, " = ")),
        (
            localize!(diff, "Ignored differences", "무시한 차이"),
            list_rules(options.loose).into_iter().chain(column_rules).collect(),
        ),
        (localize!(diff, "Absolute tolerance", "허용 오차"), list_assignments(&options.abs_tol, " ± ")),
        (localize!(diff, "Relative tolerance", "상대 허용 오차"), list_assignments(&options.rel_tol, " ± ")),
        (
            localize!(diff, "Column types", "열의 자료형"),
            options.strict_types.then(|| localize!(diff, "must be equal", "같아야 함")).into_iter().collect(),
        ),
        (
            localize!(diff, "Duplicates dropped", "중복 제거"),
            unique_sides.map(|side| get_side_label(diff, side).to_owned()).collect(),
        ),
    ];
    for side in Side::BOTH {
        let (label, options) = (get_side_label(diff, side), &options.sides[side]);
        let filters = options.filters.iter().map(ToString::to_string).collect();
        lists.push((
            localize!(diff, "Derived columns ({label})", "계산한 열 ({label})"),
            list_assignments(&options.derive, " = "),
        ));
        lists.push((localize!(diff, "Rows kept ({label})", "포함한 행 ({label})"), filters));
    }
    lists
        .into_iter()
        .filter(|list| !list.1.is_empty())
        .map(|(label, values)| (label, values.join(", ")))
        .collect()
}

/// Returns the facts that qualify the counts. None is advice.
pub fn list_notes(diff: &Diff) -> Result<Vec<String>> {
    let (findings, columns, mut notes) = (diff.findings()?, diff.columns(), Vec::new());
    if let count @ 1.. = diff.counts().within_tolerance {
        let count = format_grouped(count);
        notes.push(localize!(
            diff,
            "Matched within tolerance, and not exactly: {count}",
            "일치 가운데 {count}건은 허용 오차 안에서 일치"
        ));
    }
    if let Some(duplicates) = &findings.duplicate_keys {
        let pairs = if columns.key_count > 0 { columns.keys() } else { columns.values() };
        let cells: Vec<_> = pairs
            .iter()
            .map(|pair| duplicates.first.values[pair[duplicates.side]].as_deref().unwrap_or(""))
            .collect();
        let (value, copies) = (quote_value(&cells.join(", ")), format_copies(diff, duplicates.multiplicity));
        let count = format_grouped(duplicates.count);
        notes.push(localize!(
            diff,
            "Rows that have duplicates, so that another copy may be the one meant: {count}. The first is {value}: {copies}",
            "중복이 있어 어느 행인지 확정할 수 없는 행 {count}건. 첫 번째는 {value}: {copies}"
        ));
    }
    for side in Side::BOTH
        .into_iter()
        .filter(|&side| columns.has_unshared_columns() && !columns.unshared[side].is_empty())
    {
        let (name, names) = (
            format_source_name(diff, side),
            list_names(diff, side, columns.unshared[side].iter().copied()).join(", "),
        );
        notes.push(localize!(diff, "Columns that only {name} has: {names}", "{name}에만 있는 열: {names}"));
    }
    let changed_types = diff.plan().type_changes().iter().map(|change| change.columns);
    let conflict = findings.type_conflict.filter(|&pair| !changed_types.clone().any(|other| other == pair));
    for pair in conflict.into_iter().chain(changed_types) {
        let (name, [left, right]) = (
            format_pair_name(diff, pair),
            Side::BOTH.map(|side| diff.schema(side).columns[pair[side]].format_type()),
        );
        notes.push(localize!(
            diff,
            "The type of {name} differs: {left} → {right}",
            "{name} 열의 자료형이 다름: {left} → {right}"
        ));
    }
    for side in Side::BOTH {
        let skipped: Vec<_> = diff.list_notes(side).iter().map(|note| reword_skip_note(diff, note)).collect();
        notes.extend(
            (!skipped.is_empty()).then(|| format!("{}: {}", diff.schema(side).name, skipped.join("; "))),
        );
    }
    notes.extend(if is_korean(diff) {
        format_korean_decisions(diff)
    } else {
        format_decision_sentences(diff)
    });
    Ok(notes)
}

/// Returns the label of `side`, or else the name of its input.
pub fn format_source_name(diff: &Diff, side: Side) -> String {
    if diff.options().labels.is_some() {
        format_side_heading(diff, side)
    } else {
        diff.schema(side).name.clone()
    }
}

/// Rewords the common notes of a reader, such as "skipped 2 blank lines", and returns any other unchanged.
fn reword_skip_note(diff: &Diff, note: &str) -> String {
    let Some((count, subject)) = note.strip_prefix("skipped ").and_then(|rest| rest.split_once(' ')) else {
        return note.into();
    };
    match subject {
        _ if count.parse::<u64>().is_err() => note.into(),
        _ if subject.contains("where") => {
            localize!(diff, "rows excluded by the filter: {count}", "조건에 맞지 않는 {count}행 제외")
        }
        _ if subject.contains("unique") => {
            localize!(diff, "duplicates dropped: {count}", "중복 {count}건 제외")
        }
        _ if subject.starts_with("blank") => localize!(diff, "{note}", "빈 줄 {count}개 건너뜀"),
        _ if subject.contains("above the header") => {
            localize!(diff, "{note}", "머리글 위의 {count}줄 건너뜀")
        }
        _ => note.into(),
    }
}

fn format_korean_decisions(diff: &Diff) -> Vec<String> {
    let Some(path) = diff.options().accept.as_deref().map(std::path::Path::display) else {
        return Vec::new();
    };
    let ([applied_count, rejected_count], unapplied_count) =
        (count_decisions(diff), iter_unapplied_decisions(diff).count());
    let describe = |Decision { line, identities, .. }: &Decision| {
        let [left, right] = identities.each_ref().map(|identity| quote_value(identity));
        format!("{path} {line}행: {left} ≈ {right}에 해당하는 남은 행이 없음")
    };
    let unapplied = if unapplied_count > 0 {
        format!(", 적용하지 못함 {unapplied_count}건")
    } else {
        String::new()
    };
    let counts = format!("{path}: 수락 {applied_count}건, 거절 {rejected_count}건{unapplied}");
    [counts]
        .into_iter()
        .chain(iter_unapplied_decisions(diff).take(MAX_UNAPPLIED_DECISIONS).map(describe))
        .collect()
}

/// Returns the loose rules that would match more rows, in Korean.
pub fn list_korean_hints(diff: &Diff) -> Result<Vec<String>> {
    let describe = |hint: &bagdiff_table::Hint| {
        let flag = format_flag("loose", Some(&(hint.loose | diff.options().loose).to_string()));
        format!(
            "도움말: {flag} 옵션을 쓰면 {}{}쌍이 더 일치합니다",
            if hint.at_least { "적어도 " } else { "" },
            format_grouped(hint.would_match)
        )
    };
    Ok(diff.hints()?.iter().map(describe).collect())
}
