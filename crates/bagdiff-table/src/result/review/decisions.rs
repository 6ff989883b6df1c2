//! The file of decisions: a CSV file or a workbook with the columns `left`, `right` and optionally `accept`.

use std::borrow::Cow;
use std::path::Path;

use bagdiff::{Error, PerSide, Resources, Result, Side};
use bagdiff_read::{Format, Input, ReadOptions, Table, Value};

use crate::plan::lookup::{describe_columns, find_columns};
use crate::plan::{ColumnMapping, ColumnPair};

/// The sheet of a workbook report that has the decisions, in each [`Language`](crate::Language).
pub const SUGGESTION_SHEET_NAMES: [&str; 2] = ["Suggestions", "제안"];
const ACCEPT_COLUMN_NAMES: [&str; 2] = ["accept", "수락"];
const YES_WORDS: [&str; 6] = ["yes", "y", "true", "1", "예", "네"];
const NO_WORDS: [&str; 6] = ["no", "n", "false", "0", "아니요", "아니오"];

/// A person's decision on one pair of rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// The line or row in the file of decisions.
    pub line: u64,
    /// The left and the right row, as [`format_identity`] writes them.
    pub identities: PerSide<String>,
    /// The rows are the same entity.
    pub is_accepted: bool,
    /// It is accepted, and has paired two unmatched rows.
    pub is_applied: bool,
}

/// Returns the columns that identify a row in a decision: the key or, without one, all compared columns.
pub(super) fn get_identity_columns(columns: &ColumnMapping) -> &[ColumnPair] {
    if columns.key_count > 0 { columns.keys() } else { columns.values() }
}

/// Formats the key of a row of `side` or, without a key, its compared values. Several values form a CSV record.
pub fn format_identity(columns: &ColumnMapping, side: Side, values: &[Value<'_>]) -> String {
    let pairs = get_identity_columns(columns);
    let format_field = |pair: &ColumnPair| match values[pair[side]].to_str().unwrap_or_default() {
        text if pairs.len() > 1 && text.contains([',', '"']) => {
            format!("\"{}\"", text.replace('"', "\"\"")).into()
        }
        text => text,
    };
    pairs.iter().map(format_field).collect::<Vec<Cow<'_, str>>>().join(",")
}

/// Splits the result of [`format_identity`] for `column_count` columns into its values.
pub(super) fn split_identity(identity: &str, column_count: usize) -> Vec<String> {
    if column_count == 1 {
        return vec![identity.into()];
    }
    let (mut fields, mut field, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = identity.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => field.push('"'),
            '"' if is_quoted || field.is_empty() => is_quoted = !is_quoted,
            ',' if !is_quoted => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

/// Removes the apostrophe with which the HTML report keeps a spreadsheet from evaluating or converting `text`.
fn strip_text_marker(text: &str) -> &str {
    let is_guarded =
        |rest: &&str| rest.starts_with(|c: char| c.is_ascii_digit() || "=+-@'\t\r\n".contains(c));
    text.strip_prefix('\'').filter(is_guarded).unwrap_or(text)
}

/// Opens the file at `path`, and returns whether it is a workbook.
fn open_table(path: &Path, resources: &Resources) -> Result<(Box<dyn Table>, bool)> {
    let input = Input::discover(path)?;
    let format = input.detect_format(&ReadOptions::default())?.unwrap_or(Format::Csv);
    let open = |sheet: Option<&str>| {
        let options = ReadOptions {
            format: Some(format),
            sheet: sheet.map(Into::into),
            allows_spaces_around_quotes: true,
            ..Default::default()
        };
        input.open(None, &options, resources)
    };
    let is_workbook = format.is_workbook();
    let report_sheet =
        SUGGESTION_SHEET_NAMES.iter().filter(|_| is_workbook).find_map(|name| open(Some(name)).ok());
    Ok((report_sheet.map_or_else(|| open(None), Ok)?, is_workbook))
}

/// Reads the rows of the file at `path` that are decided. A row whose `accept` cell is empty is not.
pub(super) fn read_decisions(path: &Path, resources: &Resources) -> Result<Vec<Decision>> {
    let (table, is_workbook) = open_table(path, resources)?;
    let schema = table.schema();
    // In a report, the user's columns are between the report's own, and may have the same names.
    let [Some(left), Some(right)] = Side::BOTH.map(|side| find_columns(schema, side.name()).pop()) else {
        let message =
            format!("expected the columns \"left\" and \"right\", found {}", describe_columns(schema));
        return Err(Error::input(&schema.name, message).with_hint(
            "`accept` takes such a CSV file, or a workbook report that was written with `suggest=true`",
        ));
    };
    let is_accept_column = |name: &str| ACCEPT_COLUMN_NAMES.contains(&name.trim().to_lowercase().as_str());
    let accept_column = schema.columns.iter().position(|column| is_accept_column(&column.name));
    let (mut decisions, mut reader, mut split_index) = (Vec::new(), table.open_reader(), 0);
    while reader.read(split_index, None, &mut |batch| {
        for row in batch.iter() {
            let get_text = |index: usize| row.values[index].to_str().unwrap_or_default();
            let answer = accept_column.map_or("yes".into(), |index| get_text(index).trim().to_lowercase());
            let is_accepted = YES_WORDS.contains(&answer.as_str());
            if is_accepted || NO_WORDS.contains(&answer.as_str()) {
                let texts = [left, right].map(get_text);
                let identities =
                    texts.map(|text| if is_workbook { &text } else { strip_text_marker(&text) }.into());
                decisions.push(Decision { line: row.line, identities, is_accepted, is_applied: false });
            } else if !answer.is_empty() {
                let message = format!("the accept column must be yes, no or empty, got {answer:?}");
                return Err(Error::input_at(&schema.name, row.line, message));
            }
        }
        Ok(())
    })? {
        split_index += 1;
    }
    Ok(decisions)
}
