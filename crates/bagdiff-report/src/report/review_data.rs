//! The data that the page's script needs to apply decisions and to save them and the final lists.

use std::hash::{DefaultHasher, Hasher};

use bagdiff::{Result, Side};
use bagdiff_read::HeaderMode;
use bagdiff_table::{Diff, DiffKind, Suggestion, format_identity};
use serde_json::{Value as Json, json};

use super::wording::format_kind_heading;

/// The page holds all unmatched rows of a side, so that it can save them, up to this many rows and bytes.
const MAX_LIST_ROWS: u64 = 100_000;
const MAX_LIST_BYTES: usize = 8 << 20;

/// Returns the data for the first `suggestion_count` suggestions, as JSON that is safe in a script element.
pub fn serialize_review_data(diff: &Diff, suggestion_count: usize) -> Result<String> {
    let convert = |Suggestion { rows, indices, .. }: &Suggestion| {
        let identities =
            Side::BOTH.map(|side| format_identity(diff.columns(), side, &rows[side].to_values()));
        json!({"indices": indices, "identities": identities})
    };
    let suggestions = Json::from_iter(diff.suggestions()?.iter().take(suggestion_count).map(convert));
    let earlier = diff.review().decisions.iter();
    let earlier = earlier
        .map(|decision| json!({"identities": decision.identities, "isAccepted": decision.is_accepted}));
    // Another report with the same suggestions for the same inputs shares their stored decisions.
    let mut hasher = DefaultHasher::new();
    hasher.write(json!([Side::BOTH.map(|side| &diff.schema(side).name), suggestions]).to_string().as_bytes());
    let data = json!({
        "storageKey": format!("bagdiff-{:016x}", hasher.finish()),
        "suggestions": suggestions,
        "earlierDecisions": Json::from_iter(earlier),
        "sides": [convert_side(diff, Side::Left)?, convert_side(diff, Side::Right)?],
    });
    Ok(data.to_string().replace('<', "\\u003c"))
}

fn convert_side(diff: &Diff, side: Side) -> Result<Json> {
    let (kind, schema) = (DiffKind::Only(side), diff.schema(side));
    let (row_count, mut rows, mut byte_count) = (diff.count_rows(kind), Vec::new(), 0);
    diff.visit_rows(kind, if row_count <= MAX_LIST_ROWS { row_count } else { 0 }, |entry| {
        if byte_count <= MAX_LIST_BYTES {
            let texts: Vec<_> =
                entry.row.values.iter().map(|value| value.to_str().unwrap_or_default()).collect();
            byte_count += texts.iter().map(|text| text.len() + 3).sum::<usize>();
            rows.push(json!(texts));
        }
        Ok(())
    })?;
    let names = schema.columns.iter().map(|column| &column.name);
    Ok(json!({
        "heading": format_kind_heading(diff, kind),
        "rowCount": row_count,
        "header": (schema.header_mode == HeaderMode::Named).then(|| Vec::from_iter(names)),
        "rows": (rows.len() as u64 == row_count).then_some(rows),
    }))
}
