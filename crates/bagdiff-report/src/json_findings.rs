//! Converts findings and explanations to fields of the JSON document.

use bagdiff::{Result, Side};
use bagdiff_table::{
    Amount, Cause, CauseKind, ColumnChange, Condition, Diff, Recommendation, Segment, ValueSet,
};
use serde_json::{Map, Value as Json, json};

use crate::findings::{format_amount, format_number};
use crate::recommendations::{describe_effect, get_option};

fn collect_fields<const N: usize>(fields: [(&str, Json); N]) -> Map<String, Json> {
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// Returns the fields `type_changes` and `recommendations`.
///
/// # Errors
///
/// If an input can no longer be read.
pub fn convert_findings(diff: &Diff) -> Result<Map<String, Json>> {
    let convert_recommendation = |recommendation: &Recommendation| {
        let (name, values) = get_option(diff, recommendation);
        let args = values.into_iter().flat_map(|value| match value.starts_with('-') {
            true => vec![format!("--{name}={value}")],
            false => vec![format!("--{name}"), value],
        });
        json!({"args": Json::from_iter(args), "effect": describe_effect(diff, recommendation)})
    };
    let recommendations = diff.findings()?.recommendations.iter().map(convert_recommendation);
    let type_changes = diff.plan().type_changes().iter().map(|change| {
        let name = &diff.schema(Side::Left).columns[change.columns[Side::Left]].name;
        json!({"column": name, "left": change.types[Side::Left], "right": change.types[Side::Right]})
    });
    Ok(collect_fields([
        ("type_changes", type_changes.collect()),
        ("recommendations", recommendations.collect()),
    ]))
}

/// Returns the fields `column_changes`, `segments` and `extra_copies`.
///
/// # Errors
///
/// If an input can no longer be read.
pub fn convert_explanation(diff: &Diff) -> Result<Map<String, Json>> {
    let explanation = diff.explanation()?;
    let convert_change = |change: &ColumnChange| {
        json!({
            "column": diff.schema(Side::Left).columns[change.columns[Side::Left]].name,
            "rows": change.row_count,
            "max_difference": change.max_difference.map(|amount| format_amount(amount, "")),
            "causes": Json::from_iter(change.causes.iter().map(convert_cause)),
            "segments": convert_segments(diff, &change.segments),
        })
    };
    let [left, right] = explanation.extra_copies;
    Ok(collect_fields([
        ("column_changes", explanation.column_changes.iter().map(convert_change).collect()),
        ("segments", convert_segments(diff, &explanation.segments)),
        ("extra_copies", json!({"left": left, "right": right})),
    ]))
}

fn convert_cause(Cause { kind, row_count }: &Cause) -> Json {
    let name = kind.name();
    let mut object = match *kind {
        CauseKind::ToNull | CauseKind::FromNull | CauseKind::Noise => json!({"kind": name}),
        CauseKind::Mojibake { side, is_lossy } => {
            json!({"kind": name, "lossy": is_lossy, "side": side.name()})
        }
        CauseKind::Rounded { side, digits } => {
            json!({"kind": name, "value": digits.to_string(), "side": side.name()})
        }
        CauseKind::RoundedTime { side, unit_nanos } => {
            json!({"kind": name, "value": format_amount(Amount::Duration(unit_nanos), ""), "side": side.name()})
        }
        CauseKind::Offset(amount) => json!({"kind": name, "value": format_amount(amount, "")}),
        CauseKind::Scale(factor) => json!({"kind": name, "value": format_number(factor)}),
        CauseKind::Truncated { side, length, counts_bytes } => {
            let unit = if counts_bytes { "bytes" } else { "characters" };
            json!({"kind": name, "value": length.to_string(), "unit": unit, "side": side.name()})
        }
        CauseKind::Replaced { ref from, ref to } => json!({"kind": name, "from": from, "value": to}),
    };
    object["rows"] = (*row_count).into();
    object
}

fn convert_segments(diff: &Diff, segments: &[Segment]) -> Json {
    let convert_segment = |segment: &Segment| {
        let conditions = segment.conditions.iter().map(|Condition { column, values }| {
            let values = match values {
                ValueSet::Null => Json::Null,
                ValueSet::Single(value) => json!(value),
                ValueSet::Range(min, max) => json!({"min": min, "max": max}),
            };
            (&diff.schema(segment.kind.side()).columns[*column].name, values)
        });
        json!({
            "status": segment.kind.name(), "where": Json::from_iter(conditions),
            "rows": segment.row_count, "segment_rows": segment.segment_row_count,
        })
    };
    segments.iter().map(convert_segment).collect()
}
