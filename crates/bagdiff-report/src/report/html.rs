//! The report as a web page. Every value goes through the templates, which escape it.

use std::fs::File;
use std::io::{BufWriter, Write};

use askama::Template;
use bagdiff::{Error, Result, Side};
use bagdiff_table::{Diff, DiffKind, FixedPoint};

use super::notes::{list_korean_hints, list_notes, list_options};
use super::overview::{Overview, Reconciliation, can_have_changes};
use super::review_data::serialize_review_data;
use super::table::{Cell, Column, DecisionColumns, Table};
use super::wording::{format_kind_heading, format_side_heading, get_side_label, is_korean, localize};
use super::{inline_diff, korean};
use crate::escape::escape_for_terminal;
use crate::phrases::{describe_kind, format_grouped};
use crate::review::format_total;
use crate::summary::format_sentences;

/// A table stops at this many rows, cells or bytes of text, so that the page opens at once.
const MAX_ROWS: u64 = 10_000;
const MAX_CELLS: u64 = 100_000;
const MAX_BYTES: usize = 4 << 20;
/// Suggestions can be decided only if they are on the page, so they may have this many times the cells and bytes.
const SUGGESTION_SIZE_FACTOR: u64 = 3;
/// An abbreviated value keeps this many characters at each end.
const END_CHARACTERS: usize = 150;
/// The chart has a bar for this many of the columns that changed.
const MAX_BARS: usize = 8;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    body: Body<'a>,
    /// The JSON for the script that records decisions, if there are suggestions.
    review_data: Option<String>,
}

#[derive(Template)]
#[template(path = "body.html")]
struct Body<'a> {
    overview: &'a Overview<'a>,
    /// The counts, and then the notes and hints.
    sentences: Vec<String>,
    names: [String; 2],
    headings: [String; 2],
    tiles: [CountTile; 4],
    sections: Vec<Section<'a>>,
    /// Whether this is a page of its own, with a script to search and sort it.
    is_standalone: bool,
}

/// The count of one kind of record, for the chart.
struct CountTile {
    id: &'static str,
    label: String,
    count: u64,
    /// Whether the left and the right have such records.
    sides: [bool; 2],
}

impl CountTile {
    fn format_count(&self) -> String {
        format_grouped(self.count)
    }
}

struct Section<'a> {
    id: &'static str,
    table: &'a Table<'a>,
    columns: Vec<&'a Column>,
    rows: Vec<Vec<HtmlCell>>,
}

/// A cell as the page shows it.
struct HtmlCell {
    class: &'static str,
    segments: Vec<Segment>,
}

enum Segment {
    Same(String),
    Marked(String),
    /// Text that the report substitutes for a value or a part of one.
    Placeholder(String),
}

pub fn write(diff: &Diff, file: &File) -> Result<()> {
    let (overview, mut out) = (Overview::new(diff, DecisionColumns::Page)?, BufWriter::new(file));
    let body = Body::new(&overview, MAX_ROWS, true)?;
    let suggestions = body.sections.iter().find(|section| section.table.get_kind().is_none());
    let review_data =
        suggestions.map(|section| serialize_review_data(diff, section.rows.len())).transpose()?;
    let page = Page { body, review_data };
    page.write_into(&mut out).and_then(|()| out.flush()).map_err(Error::Output)
}

/// Renders the status and the first `limit` rows of each kind as HTML to embed in another page, such as a notebook.
///
/// It has no script, its styles are scoped, and it inherits its colors.
pub fn render_html_fragment(diff: &Diff, limit: u64) -> Result<String> {
    Ok(Body::new(&Overview::new(diff, DecisionColumns::None)?, limit.min(MAX_ROWS), false)?.to_string())
}

impl<'a> Body<'a> {
    fn new(overview: &'a Overview<'a>, limit: u64, is_standalone: bool) -> Result<Self> {
        let diff = overview.diff;
        let tiles =
            [DiffKind::Only(Side::Left), DiffKind::Matched, DiffKind::Changed, DiffKind::Only(Side::Right)]
                .map(|kind| CountTile {
                    id: get_kind_id(kind),
                    label: if is_korean(diff) {
                        format_kind_heading(diff, kind)
                    } else {
                        describe_kind(diff, kind)
                    },
                    count: diff.count_rows(kind),
                    sides: Side::BOTH.map(|side| kind != DiffKind::Only(side.other())),
                });
        let non_empty = overview.tables.iter().filter(|table| table.count_rows() > 0);
        let mut sections = non_empty.map(|table| Section::new(table, limit)).collect::<Result<Vec<_>>>()?;
        // Decisions on the suggestions change the other tables.
        sections.sort_by_key(|section| is_standalone && section.table.get_kind().is_some());
        let sentences = if is_korean(diff) {
            let sentences = [vec![korean::format_counts(diff)], list_notes(diff)?, list_korean_hints(diff)?];
            sentences.iter().flatten().map(|sentence| escape_for_terminal(sentence)).collect()
        } else {
            // The totals have tables.
            let totals: Vec<_> = diff.review().totals.iter().map(|total| format_total(diff, total)).collect();
            format_sentences(diff)?.into_iter().filter(|sentence| !totals.contains(sentence)).collect()
        };
        let names = Side::BOTH.map(|side| escape_for_terminal(&diff.schema(side).name));
        let headings = Side::BOTH.map(|side| format_side_heading(diff, side));
        Ok(Self { overview, sentences, names, headings, tiles, sections, is_standalone })
    }

    fn translate(&self, english: &'static str, korean: &'static str) -> &'static str {
        if is_korean(self.overview.diff) { korean } else { english }
    }

    fn get_side_label(&self, side: &Side) -> &str {
        get_side_label(self.overview.diff, *side)
    }

    fn describe_limit(&self, section: &Section<'_>) -> String {
        let [shown, all] = [section.count_shown_rows(), section.table.count_rows()].map(format_grouped);
        let scope = self.translate(
            " Search and sorting see only these; an .xlsx report has them all.",
            " 검색과 정렬은 이 행들에만 적용되며, .xlsx 보고서에는 모두 들어 있습니다.",
        );
        localize!(
            self.overview.diff,
            "The first {shown} of {all} are here.",
            "{all}건 중 처음 {shown}건입니다."
        ) + if self.is_standalone { scope } else { "" }
    }

    fn format_totals(&self) -> [String; 2] {
        [self.overview.diff.counts().left, self.overview.diff.counts().right].map(format_grouped)
    }

    /// The columns that changed most, each with its bar's length in percent and its count.
    fn list_bars(&self) -> Vec<(String, u64, String)> {
        let changes = &self.overview.changes;
        let bar = |&(ref name, count): &(String, u64)| {
            (escape_for_terminal(name), 80 * count / changes[0].1, format_grouped(count))
        };
        changes.iter().take(MAX_BARS).map(bar).collect()
    }

    fn has_section(&self, id: &str) -> bool {
        self.is_standalone && self.sections.iter().any(|section| section.id == id)
    }
}

fn get_kind_id(kind: DiffKind) -> &'static str {
    if let DiffKind::Only(side) = kind {
        ["only-left", "only-right"][side]
    } else if kind == DiffKind::Changed {
        "changed"
    } else {
        "matched"
    }
}

/// Formats each row of `table` as its label and its figures, with grouped thousands.
fn format_figures(table: &Reconciliation) -> Vec<Vec<String>> {
    let format_figure = |figure: Option<FixedPoint>| {
        let mut text = figure.map(|figure| figure.to_string()).unwrap_or_default();
        let digits = usize::from(text.starts_with('-'))..text.find('.').unwrap_or(text.len());
        digits.skip(1).rev().skip(2).step_by(3).for_each(|index| text.insert(index, ','));
        text
    };
    let format_row = |(label, figures): &(String, _)| {
        [label.clone()].into_iter().chain(table.add_difference(*figures).map(format_figure)).collect()
    };
    table.rows.iter().map(format_row).collect()
}

impl<'a> Section<'a> {
    fn new(table: &'a Table<'a>, limit: u64) -> Result<Self> {
        let (mut rows, mut bytes) = (Vec::<Vec<HtmlCell>>::new(), 0);
        let factor = table.get_kind().map_or(SUGGESTION_SIZE_FACTOR, |_| 1);
        table.visit_rows(limit.min(factor * MAX_CELLS / table.columns.len() as u64), |cells, _| {
            if bytes < factor as usize * MAX_BYTES {
                let row: Vec<_> = cells.iter().map(|cell| HtmlCell::new(table.diff, cell)).collect();
                bytes += row.iter().flat_map(|cell| &cell.segments).map(Segment::len).sum::<usize>();
                rows.push(row);
            }
            Ok(())
        })?;
        let mut columns: Vec<_> = table.columns.iter().collect();
        // The last column is for notes, and often there are none.
        if rows.iter().filter_map(|row| row.last()).all(|note| note.segments.is_empty()) {
            columns.pop();
            rows.iter_mut().for_each(|row| row.truncate(columns.len()));
        }
        Ok(Self { id: table.get_kind().map_or("suggestions", get_kind_id), table, columns, rows })
    }

    fn count_shown_rows(&self) -> u64 {
        self.rows.len() as u64
    }
}

impl HtmlCell {
    fn new(diff: &Diff, cell: &Cell<'_>) -> Self {
        let abbreviate = |text, segment| abbreviate(diff, text, segment);
        let null = || vec![Segment::Placeholder("null".into())];
        let (class, segments) = match cell {
            Cell::Count(count) => ("count", vec![Segment::Same(count.to_string())]),
            Cell::Text(text) => ("", abbreviate(text, Segment::Same)),
            Cell::Null => ("", null()),
            Cell::Answer(_) => ("answer", Vec::new()),
            Cell::Note(note) => ("note", abbreviate(note, Segment::Same)),
            Cell::Changed { side, values } if values[*side].is_none() => (side.name(), null()),
            Cell::Changed { side, values } => {
                let segments = inline_diff::split_segments(
                    values.each_ref().map(|value| value.as_deref().unwrap_or("")),
                    *side,
                );
                let show =
                    |(text, differs)| abbreviate(text, if differs { Segment::Marked } else { Segment::Same });
                (side.name(), segments.into_iter().flat_map(show).collect())
            }
        };
        Self { class, segments }
    }
}

impl Segment {
    fn len(&self) -> usize {
        let (Self::Same(text) | Self::Marked(text) | Self::Placeholder(text)) = self;
        text.len()
    }
}

/// Returns `text` with its hidden characters escaped and, if it is long, a character count for its middle.
fn abbreviate(diff: &Diff, text: &str, segment: fn(String) -> Segment) -> Vec<Segment> {
    let length = text.chars().count();
    if length <= 3 * END_CHARACTERS {
        return Vec::from_iter((length > 0).then(|| segment(escape_for_terminal(text))));
    }
    let offset = |characters| text.char_indices().nth(characters).map_or(text.len(), |found| found.0);
    let (head, tail) = (&text[..offset(END_CHARACTERS)], &text[offset(length - END_CHARACTERS)..]);
    let count = format_grouped((length - 2 * END_CHARACTERS) as u64);
    let gap = localize!(diff, " … {count} more characters … ", " … {count}자 생략 … ");
    vec![segment(escape_for_terminal(head)), Segment::Placeholder(gap), segment(escape_for_terminal(tail))]
}
