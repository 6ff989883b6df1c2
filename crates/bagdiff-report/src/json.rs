//! Writes the whole result as one JSON document, with a record on each line.

use std::fmt::Display;
use std::io::Write;

use bagdiff::{Result, Side};
use bagdiff_read::{HeaderMode, Row, TableSchema, Value};
use bagdiff_table::{Diff, DiffKind, DiffRow, Hint, Suggestion};
use serde_json::{Map, json};

use crate::escape::{self, push_json_string};
use crate::{
    Out, convert_explanation, convert_findings, get_limit, push_number, render_first_rows, write_bytes,
};

type Json = serde_json::Value;

/// Writes the document. If the options name one kind of record, it has only that list.
/// With the option `summary`, it has the explanation and no records.
///
/// # Errors
///
/// If `out` cannot be written, or an input can no longer be read.
pub fn write_json(diff: &Diff, out: Out<'_>) -> Result<()> {
    // Everything that can fail for lack of memory is computed before the first byte is written.
    let (mut head, mut tail) = (Vec::new(), Vec::new());
    push_fields(list_leading_fields(diff), &mut head);
    let (options, limit) = (diff.options(), get_limit(diff));
    let only = options.only.map(|only| [only.into()]);
    let mut kinds = only.as_ref().map_or(&DiffKind::DIFFERENCES[..], |kinds| kinds);
    if options.summary {
        kinds = &[];
        push_fields(convert_explanation(diff)?, &mut tail);
    } else {
        let suggestions = diff.suggestions()?;
        let shown = &suggestions[..(suggestions.len() as u64).min(limit) as usize];
        tail.extend_from_slice(b",\n  \"suggestions\": [");
        for (index, suggestion) in shown.iter().enumerate() {
            tail.extend_from_slice(if index > 0 { b",\n    " } else { b"\n    " });
            push_json(&convert_suggestion(diff, suggestion), &mut tail);
        }
        tail.extend_from_slice(if shown.is_empty() { b"]" } else { b"\n  ]" });
        if options.limit.is_some() {
            let counts = kinds.iter().map(|&kind| (kind.name(), diff.count_rows(kind)));
            let counts = counts.chain([("suggestions", suggestions.len() as u64)]);
            let omitted = counts.map(|(name, count)| (name, count.saturating_sub(limit)));
            push_fields([("omitted", Json::from_iter(omitted))], &mut tail);
        }
    }
    push_fields(convert_findings(diff)?, &mut tail);
    push_fields(list_trailing_fields(diff)?, &mut tail);
    head[0] = b'{';
    write_bytes(out, &head)?;
    for &kind in kinds {
        write_bytes(out, format!(",\n  \"{}\": [", kind.name()).as_bytes())?;
        // Every entry begins with a comma, which is dropped from the first.
        let mut skipped_bytes = 1;
        let sink = |bytes: &[u8]| write_bytes(out, &bytes[std::mem::take(&mut skipped_bytes)..]);
        render_first_rows(diff, kind, limit, |row, out| push_entry(diff, kind, row, out), sink)?;
        write_bytes(out, if skipped_bytes == 0 { b"\n  ]" } else { b"]" })?;
    }
    tail.extend_from_slice(b"\n}\n");
    write_bytes(out, &tail)
}

fn map_sides(convert: impl Fn(Side) -> Json) -> Json {
    Side::BOTH.into_iter().map(|side| (side.name().to_owned(), convert(side))).collect::<Map<_, _>>().into()
}

/// Returns the field `summary`.
pub(crate) fn convert_counts(diff: &Diff) -> Json {
    let counts = diff.counts();
    json!({
        "left": counts.left, "right": counts.right, "matched": counts.matched,
        "within_tolerance": counts.within_tolerance, "changed": counts.changed,
        "only_left": counts.only_left, "only_right": counts.only_right,
    })
}

pub(crate) fn convert_unshared_columns(diff: &Diff) -> Json {
    map_sides(|side| {
        diff.columns().unshared[side].iter().map(|&column| &*diff.schema(side).columns[column].name).collect()
    })
}

fn list_leading_fields(diff: &Diff) -> Vec<(&'static str, Json)> {
    let list_columns = |side| match diff.schema(side) {
        TableSchema { header_mode: HeaderMode::List, .. } => Json::Null,
        schema => schema.columns.iter().map(|column| &*column.name).collect(),
    };
    [
        ("equal", diff.equal().into()),
        ("summary", convert_counts(diff)),
        ("columns", map_sides(list_columns)),
        ("unshared_columns", convert_unshared_columns(diff)),
    ]
    .into_iter()
    .chain(crate::review::list_review_fields(diff))
    .collect()
}

fn list_trailing_fields(diff: &Diff) -> Result<Vec<(&'static str, Json)>> {
    let convert_hint = |hint: &Hint| {
        let mut object = json!({"loose": hint.loose.to_string(), "would_match": hint.would_match});
        if hint.at_least {
            object["at_least"] = true.into();
        }
        object
    };
    Ok(vec![
        ("hints", diff.hints()?.iter().map(convert_hint).collect()),
        ("notes", map_sides(|side| diff.list_notes(side).into())),
    ])
}

fn convert_suggestion(diff: &Diff, Suggestion { rows, distance, ambiguous, .. }: &Suggestion) -> Json {
    let mut object =
        json!({"left": rows[0].line, "right": rows[1].line, "distance": distance, "ambiguous": ambiguous});
    for side in Side::BOTH {
        if let Some(file) = diff.schema(side).files.get(rows[side].file_index) {
            object[format!("{}_file", side.name())] = file.as_str().into();
        }
    }
    object
}

/// Appends each field on a line of its own, after a comma.
fn push_fields(fields: impl IntoIterator<Item = (impl Display, Json)>, out: &mut Vec<u8>) {
    for (name, value) in fields {
        let _ = write!(out, ",\n  \"{name}\": ");
        push_json(&value, out);
    }
}

/// Appends `value` on one line, in the spacing of the records and with its control characters escaped.
pub(crate) fn push_json(value: &Json, out: &mut Vec<u8>) {
    match value {
        Json::String(text) => push_json_string(text, out),
        Json::Array(items) => push_delimited(*b"[]", items, out, push_json),
        Json::Object(fields) => push_delimited(*b"{}", fields, out, |(name, value), out| {
            push_json_string(name, out);
            out.extend_from_slice(b": ");
            push_json(value, out);
        }),
        scalar => out.extend_from_slice(scalar.to_string().as_bytes()),
    }
}

#[inline]
fn push_delimited<T>(
    brackets: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut push_item: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        push_item(item, out);
    }
    out.push(brackets[1]);
}

#[inline]
fn push_entry(diff: &Diff, kind: DiffKind, entry: DiffRow<'_>, out: &mut Vec<u8>) {
    out.extend_from_slice(b",\n    ");
    let push_side = |side, row, out: &mut Vec<u8>| {
        push_record(
            diff.schema(side),
            row,
            (kind != DiffKind::Matched).then(|| entry.count_duplicates(side)),
            out,
        );
    };
    let Some(right_row) = entry.right_row else { return push_side(kind.side(), entry.row, out) };
    out.extend_from_slice(b"{\"left\": ");
    push_side(Side::Left, entry.row, out);
    out.extend_from_slice(b", \"right\": ");
    push_side(Side::Right, right_row, out);
    out.extend_from_slice(b", \"columns\": ");
    let columns = &diff.schema(Side::Left).columns;
    push_delimited(*b"[]", entry.changed_columns, out, |pair, out| {
        push_json_string(&columns[pair[Side::Left]].name, out)
    });
    out.push(b'}');
}

#[inline]
fn push_record(schema: &TableSchema, row: Row<'_>, duplicate_count: Option<u64>, out: &mut Vec<u8>) {
    out.push(b'{');
    if let Some(file) = schema.files.get(row.file_index) {
        out.extend_from_slice(b"\"file\": ");
        push_json_string(file, out);
        out.extend_from_slice(b", ");
    }
    out.extend_from_slice(b"\"line\": ");
    push_number(row.line, out);
    out.extend_from_slice(b", \"values\": ");
    push_delimited(*b"[]", row.values, out, |value, out| match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bytes(_) | Value::List(_) | Value::Map(_) => {
            push_json_string(&value.to_str().unwrap_or_default(), out)
        }
        _ => {
            out.push(b'"');
            let start = out.len();
            value.write_text(out);
            if !escape::is_plain(value) {
                escape::escape_json(out, start);
            }
            out.push(b'"');
        }
    });
    if let Some(count) = duplicate_count {
        out.extend_from_slice(b", \"namesakes\": ");
        push_number(count, out);
    }
    out.push(b'}');
}
