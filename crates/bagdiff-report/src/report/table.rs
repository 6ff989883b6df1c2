//! One kind of difference as columns and rows.
//!
//! A pair of records takes one row. A column that differs in any pair appears twice, left beside right, and
//! comes straight after the key, so that changes are visible without scrolling.

use std::borrow::Cow;
use std::collections::HashMap;

use bagdiff::{Result, Side};
use bagdiff_read::{HeaderMode, Row, Value};
use bagdiff_table::{
    ColumnChange, Decision, Diff, DiffKind, DiffRow, OwnedRow, SUGGESTION_SHEET_NAMES, Suggestion,
    format_identity,
};

use super::notes::format_source_name;
use super::wording::{format_copies, format_kind_heading, get_side_label, localize};
use crate::phrases::{choose_naming_side, format_column_name, locate_side};

/// The columns that the table of suggestions has for a person's decisions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecisionColumns {
    None,
    /// One that the script fills with buttons.
    Page,
    /// Those that the `accept` option reads. Earlier decisions follow the suggestions, so that none is lost.
    Workbook,
}

#[derive(Clone, Copy)]
enum RowSource<'a> {
    Fetched(DiffKind),
    Suggested(&'a [Suggestion], &'a [Decision]),
}

/// The source of the cells of a column.
#[derive(Clone, Copy)]
enum Content {
    File(Side),
    Line(Side),
    Value(Side, usize),
    /// One side of a pair of columns that differ.
    ChangedValue(Side, [usize; 2]),
    Distance,
    Note,
    Answer,
    Identity(Side),
}

pub struct Column {
    pub name: String,
    /// In a table of pairs, the side of the column, unless both sides have the same values.
    pub side: Option<Side>,
    content: Content,
}

impl Column {
    /// Returns the CSS class of a column that has none of the user's data.
    pub fn get_class(&self) -> Option<&'static str> {
        match self.content {
            Content::Line(_) | Content::Distance => Some("count"),
            Content::Answer => Some("answer"),
            _ => None,
        }
    }
}

pub enum Cell<'a> {
    Count(u64),
    Text(Cow<'a, str>),
    Null,
    /// The value of `side`, which is not that of the other. A null is `None`.
    Changed {
        side: Side,
        values: [Option<Cow<'a, str>>; 2],
    },
    /// A note that the report adds to the row.
    Note(Cow<'a, str>),
    /// A person's decision, or the empty cell for it.
    Answer(String),
}

impl Cell<'_> {
    pub fn get_text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Note(text) => text,
            Self::Changed { side, values } => values[*side].as_deref().unwrap_or(""),
            Self::Answer(answer) => answer,
            Self::Count(_) | Self::Null => "",
        }
    }
}

pub fn format_answer(diff: &Diff, is_accepted: bool) -> String {
    if is_accepted { localize!(diff, "yes", "예") } else { localize!(diff, "no", "아니요") }
}

/// A record or a pair, with the data for its row.
pub struct Item<'a> {
    /// A one-sided record is on both sides.
    rows: [Row<'a>; 2],
    /// The left's columns that differ.
    changed_columns: Vec<usize>,
    distance: usize,
    note: String,
}

pub struct Table<'a> {
    pub diff: &'a Diff,
    rows: RowSource<'a>,
    pub title: String,
    /// A sentence that describes the rows.
    pub description: String,
    pub columns: Vec<Column>,
}

impl<'a> Table<'a> {
    pub fn from_unmatched(diff: &'a Diff, side: Side) -> Self {
        let values = (0..diff.schema(side).columns.len())
            .map(|index| (format_heading(diff, side, index), Content::Value(side, index)));
        let columns = list_location_columns(diff, side)
            .chain(values)
            .chain([(localize!(diff, "Note", "비고"), Content::Note)]);
        let [this_name, other_name] = [side, side.other()].map(|side| format_source_name(diff, side));
        Self {
            diff,
            rows: RowSource::Fetched(DiffKind::Only(side)),
            title: format_kind_heading(diff, DiffKind::Only(side)),
            description: localize!(
                diff,
                "In {this_name}, with no partner in {other_name}.",
                "{this_name}에는 있지만 {other_name}에는 짝이 없는 행입니다."
            ),
            columns: columns.map(|(name, content)| Column { name, side: None, content }).collect(),
        }
    }

    pub fn from_changes(diff: &'a Diff, changes: &[ColumnChange]) -> Self {
        Self {
            diff,
            rows: RowSource::Fetched(DiffKind::Changed),
            title: format_kind_heading(diff, DiffKind::Changed),
            description: match diff.options().accept {
                Some(_) => localize!(
                    diff,
                    "Rows that share a key or were accepted as a pair, with values that differ.",
                    "키가 같거나 짝으로 수락되었지만 값이 다른 행입니다."
                ),
                None => localize!(
                    diff,
                    "The same key on both sides, with other values that differ.",
                    "키는 같지만 값이 다른 행입니다."
                ),
            },
            columns: list_pair_columns(
                diff,
                |pair| changes.iter().any(|change| change.columns == pair),
                None,
            ),
        }
    }

    pub fn from_suggestions(
        diff: &'a Diff,
        suggestions: &'a [Suggestion],
        decision_columns: DecisionColumns,
    ) -> Self {
        let has_changes =
            |pair| suggestions.iter().any(|suggestion| suggestion.changed_columns.contains(&pair));
        let create_column = |name, content| Column { name, side: None, content };
        let distance = create_column(localize!(diff, "Distance", "거리"), Content::Distance);
        let (mut columns, mut decisions) = (list_pair_columns(diff, has_changes, Some(distance)), &[][..]);
        if decision_columns != DecisionColumns::None {
            columns.insert(0, create_column(localize!(diff, "Accept", "수락"), Content::Answer));
        }
        if decision_columns == DecisionColumns::Workbook {
            columns.extend(Side::BOTH.map(|side| create_column(side.name().into(), Content::Identity(side))));
            decisions = &diff.review().decisions;
        }
        Self {
            diff,
            rows: RowSource::Suggested(suggestions, decisions),
            title: SUGGESTION_SHEET_NAMES[diff.options().lang as usize].into(),
            description: localize!(
                diff,
                "Probably the same, but typed differently. Both rows count as unmatched until the pair is accepted.",
                "같은 항목을 다르게 적은 것으로 보입니다. 수락하기 전까지는 두 행 모두 짝이 없는 것으로 셉니다."
            ),
            columns,
        }
    }

    /// Returns the kind of its rows, or `None` if they are suggestions.
    pub fn get_kind(&self) -> Option<DiffKind> {
        if let RowSource::Fetched(kind) = self.rows { Some(kind) } else { None }
    }

    pub fn count_rows(&self) -> u64 {
        match self.rows {
            RowSource::Fetched(kind) => self.diff.count_rows(kind),
            RowSource::Suggested(suggestions, decisions) => (suggestions.len() + decisions.len()) as u64,
        }
    }

    /// Passes `on_row` the cells of the first `limit` rows, with their item unless they are an earlier decision.
    pub fn visit_rows(
        &self,
        limit: u64,
        mut on_row: impl FnMut(&[Cell<'_>], Option<&Item<'_>>) -> Result<()>,
    ) -> Result<()> {
        let mut emit_item = |item: Item<'_>| {
            let cells: Vec<_> =
                self.columns.iter().map(|column| self.make_cell(&item, column.content)).collect();
            on_row(&cells, Some(&item))
        };
        match self.rows {
            RowSource::Fetched(kind) => {
                let (mut notes, mut index) = (self.build_suggestion_notes(kind)?, 0..);
                self.diff.visit_rows(kind, limit, |entry| {
                    emit_item(self.make_diff_item(entry, index.next().and_then(|index| notes.remove(&index))))
                })
            }
            RowSource::Suggested(suggestions, decisions) => {
                for (_, suggestion) in (0..limit).zip(suggestions) {
                    let values = suggestion.rows.each_ref().map(OwnedRow::to_values);
                    emit_item(self.make_suggestion_item(suggestion, &values))?;
                }
                (suggestions.len() as u64..limit)
                    .zip(decisions)
                    .try_for_each(|(_, decision)| on_row(&self.make_decision_cells(decision), None))
            }
        }
    }

    fn make_decision_cells<'d>(&self, decision: &'d Decision) -> Vec<Cell<'d>> {
        let make_cell = |column: &Column| match column.content {
            Content::Answer => Cell::Answer(format_answer(self.diff, decision.is_accepted)),
            Content::Identity(side) => Cell::Note(decision.identities[side].as_str().into()),
            Content::Note => Cell::Note(localize!(self.diff, "decided earlier", "이전 결정").into()),
            _ => Cell::Null,
        };
        self.columns.iter().map(make_cell).collect()
    }

    /// Returns the value in the column at `index` and, if it changed, the value on the other side. Text is `None`
    /// unless `parses_text` is set and it spells a number or a date.
    pub fn get_typed_values<'r>(
        &self,
        item: &Item<'r>,
        index: usize,
        parses_text: bool,
    ) -> [Option<Value<'r>>; 2] {
        let get_value = |side: Side, index: usize| match item.rows[side].values[index] {
            Value::Text(_) if !parses_text => None,
            value @ Value::Text(_) => self.diff.review().parse_cell(self.diff.plan(), side, index, &value),
            value => Some(value),
        };
        match self.columns[index].content {
            Content::ChangedValue(side, pair) if item.changed_columns.contains(&pair[0]) => {
                [side, side.other()].map(|side| get_value(side, pair[side]))
            }
            Content::ChangedValue(side, pair) => [get_value(side, pair[side]), None],
            Content::Value(side, index) => [get_value(side, index), None],
            _ => [None; 2],
        }
    }

    /// Returns, by index among the unmatched rows, a note that names the suggested row on the other side.
    fn build_suggestion_notes(&self, kind: DiffKind) -> Result<HashMap<usize, String>> {
        let DiffKind::Only(side) = kind else { return Ok(HashMap::new()) };
        let (mut notes, other) = (HashMap::<_, String>::new(), side.other());
        for suggestion in self.diff.suggestions()? {
            let row = &suggestion.rows[other as usize];
            let (diff, line) = (self.diff, row.line);
            let location = match diff.schema(other).files.get(row.file_index) {
                Some(file) => localize!(diff, "line {line} of {file}", "{file} {line}행"),
                None => localize!(diff, "line {line}", "{line}행"),
            };
            let certainty = if suggestion.ambiguous { "perhaps" } else { "probably" };
            let (english_side, korean_side) = (locate_side(diff, other), get_side_label(diff, other));
            notes
                .entry(suggestion.indices[side])
                .and_modify(|suggestion_note| {
                    *suggestion_note += &localize!(diff, ", or {location}", " 또는 {location}")
                })
                .or_insert_with(|| {
                    localize!(
                        diff,
                        "{certainty} {location} {english_side}",
                        "짝 후보: {korean_side} {location}"
                    )
                });
        }
        Ok(notes)
    }

    fn make_diff_item<'r>(&self, entry: DiffRow<'r>, suggestion_note: Option<String>) -> Item<'r> {
        let rows = [entry.row, entry.right_row.unwrap_or(entry.row)];
        let duplicates = entry.multiplicity.iter().any(|&copies| copies > 1);
        let duplicates = duplicates.then(|| format_copies(self.diff, entry.multiplicity));
        let note = suggestion_note.into_iter().chain(duplicates).collect::<Vec<_>>().join("; ");
        Item {
            rows,
            changed_columns: entry.changed_columns.iter().map(|pair| pair[0]).collect(),
            distance: 0,
            note,
        }
    }

    fn make_suggestion_item<'r>(&self, suggestion: &Suggestion, values: &'r [Vec<Value<'r>>; 2]) -> Item<'r> {
        let changed_columns = suggestion.changed_columns.iter();
        Item {
            rows: [0, 1].map(|side| {
                let row = &suggestion.rows[side];
                Row { index: 0, file_index: row.file_index, line: row.line, values: &values[side] }
            }),
            changed_columns: changed_columns.map(|pair| pair[0]).collect(),
            distance: suggestion.distance,
            note: if suggestion.ambiguous {
                localize!(self.diff, "ambiguous: another pairing is as good", "비슷한 후보가 더 있음")
            } else {
                String::new()
            },
        }
    }

    fn make_cell<'r>(&'r self, item: &'r Item<'r>, content: Content) -> Cell<'r> {
        let value = |side: Side, index: usize| &item.rows[side].values[index];
        let text = |side: Side, index: usize| {
            let has_no_nulls = !self.diff.schema(side).columns[index].distinguishes_null;
            value(side, index).to_str().or(has_no_nulls.then_some("".into()))
        };
        match content {
            Content::File(side) => {
                Cell::Text(self.diff.schema(side).files[item.rows[side].file_index].as_str().into())
            }
            Content::Line(side) => Cell::Count(item.rows[side].line),
            Content::ChangedValue(side, pair) if item.changed_columns.contains(&pair[0]) => {
                let texts = Side::BOTH.map(|side| text(side, pair[side]));
                // Only the type tells 1 from "1", or null from "".
                let have_same_text = texts[0].as_deref().unwrap_or("") == texts[1].as_deref().unwrap_or("");
                let mut values = texts;
                for (side, quoted) in Side::BOTH.into_iter().zip(&mut values) {
                    if have_same_text && matches!(value(side, pair[side]), Value::Text(_)) {
                        *quoted = quoted.take().map(|text| format!("\"{text}\"").into());
                    }
                }
                Cell::Changed { side, values }
            }
            Content::ChangedValue(side, pair) => text(side, pair[side]).map_or(Cell::Null, Cell::Text),
            Content::Value(side, index) => text(side, index).map_or(Cell::Null, Cell::Text),
            Content::Distance => Cell::Count(item.distance as u64),
            Content::Note => Cell::Note(item.note.as_str().into()),
            Content::Answer => Cell::Answer(String::new()),
            Content::Identity(side) => {
                Cell::Note(format_identity(self.diff.columns(), side, item.rows[side].values).into())
            }
        }
    }
}

/// Returns the heading of the column `index` of `side`.
fn format_heading(diff: &Diff, side: Side, index: usize) -> String {
    let (name, number) = (format_column_name(diff, side, index), index + 1);
    match diff.schema(side).header_mode {
        HeaderMode::Named => name,
        HeaderMode::Positional => localize!(diff, "{name}", "{number}열"),
        HeaderMode::List => localize!(diff, "{name}", "값"),
    }
}

/// Returns the columns for the file and line of a record.
fn list_location_columns(diff: &Diff, side: Side) -> impl Iterator<Item = (String, Content)> {
    let file =
        (!diff.schema(side).files.is_empty()).then(|| (localize!(diff, "File", "파일"), Content::File(side)));
    file.into_iter().chain([(localize!(diff, "Line", "행"), Content::Line(side))])
}

fn list_pair_columns(
    diff: &Diff,
    has_changes: impl Fn([usize; 2]) -> bool,
    last: Option<Column>,
) -> Vec<Column> {
    let mut columns = Vec::new();
    for side in Side::BOTH {
        columns.extend(list_location_columns(diff, side).map(|(name, content)| Column {
            name,
            side: Some(side),
            content,
        }));
    }
    let mut pairs: Vec<_> = diff.columns().compared.iter().map(|&pair| (pair, has_changes(pair))).collect();
    pairs[diff.columns().key_count..].sort_by_key(|&(_, has_changes)| !has_changes);
    for (pair, has_changes) in pairs {
        let naming_side = choose_naming_side(diff);
        let column = |side, content| Column {
            name: format_heading(diff, naming_side, pair[naming_side]),
            side,
            content,
        };
        if has_changes {
            columns.extend(Side::BOTH.map(|side| column(Some(side), Content::ChangedValue(side, pair))));
        } else {
            columns.push(column(None, Content::Value(Side::Left, pair[0])));
        }
    }
    for side in Side::BOTH {
        let carried = |&index: &usize| Column {
            name: format_heading(diff, side, index),
            side: Some(side),
            content: Content::Value(side, index),
        };
        columns.extend(diff.columns().carried[side].iter().map(carried));
    }
    columns.extend(last.into_iter().chain([Column {
        name: localize!(diff, "Note", "비고"),
        side: None,
        content: Content::Note,
    }]));
    columns
}
