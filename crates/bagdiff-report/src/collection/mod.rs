//! The result of two collections: one line for each table.

mod report;

use std::fmt::Write;

use bagdiff::{Error, OptionFormatter, PerSide, Result};
use bagdiff_table::{Collection, TableResult, format_count};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::escape::escape_for_terminal;
use crate::json::{convert_counts, convert_unshared_columns, push_json};
use crate::markdown::escape_markdown;
use crate::summary::format_sentences;
use crate::{Out, format_findings, render_html_fragment, write_bytes};

/// A report has this many rows of each kind for each table.
const MAX_REPORT_ROWS: u64 = 100;
/// A comment on a pull request may have 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 59_000;

/// What is kept of one table's result, so that its `Diff` can be dropped before the next table is read.
struct TableSummary {
    name: String,
    status: &'static str,
    is_acceptable: bool,
    /// The counts or the error.
    description: String,
    /// The notes and findings of a table that differs.
    details: Vec<String>,
    json: serde_json::Value,
    /// The differences as HTML, if there will be a report.
    html: String,
}

/// The results of the tables of a [`Collection`].
pub struct CollectionSummary {
    names: PerSide<String>,
    has_findings: bool,
    has_html: bool,
    tables: Vec<TableSummary>,
}

impl CollectionSummary {
    /// Creates the summary of no tables. With `has_html`, it keeps the rows that a report shows.
    pub fn new(collection: &Collection, has_html: bool) -> Self {
        let names =
            collection.options().labels.clone().unwrap_or_else(|| collection.names().map(String::from));
        Self { names, has_findings: collection.options().summary, has_html, tables: Vec::new() }
    }

    /// Adds the `result` of the table `name`. An error has its options formatted by `format_option`.
    ///
    /// # Errors
    ///
    /// If the job is cancelled. Any other error becomes the result of the table.
    pub fn add_table(
        &mut self,
        name: &str,
        result: &TableResult,
        format_option: OptionFormatter<'_>,
    ) -> Result<()> {
        let table = match self.summarize_table(name, result, format_option) {
            Err(Error::Cancelled) => Err(Error::Cancelled),
            Err(error) => self.summarize_table(name, &TableResult::Failed(error), format_option),
            table => table,
        };
        table.map(|table| self.tables.push(table))
    }

    fn summarize_table(
        &self,
        name: &str,
        result: &TableResult,
        format_option: OptionFormatter<'_>,
    ) -> Result<TableSummary> {
        let (status, is_acceptable) = (result.status_name(), result.is_acceptable());
        let (mut json, mut details, mut html) =
            (json!({"name": name, "status": status}), Vec::new(), String::new());
        let description = match result {
            TableResult::Only(side) => format!("only in {}", self.names[*side]),
            TableResult::Failed(error) => {
                json["error"] = error.format_message(format_option).into();
                error.format_message(format_option)
            }
            TableResult::Compared(diff) => {
                details = format_sentences(diff)?;
                let counts = details.remove(0);
                if diff.equal() {
                    details.clear();
                } else if self.has_findings {
                    details.extend(format_findings(diff)?);
                }
                if self.has_html && !diff.equal() {
                    html = render_html_fragment(diff, MAX_REPORT_ROWS)?;
                }
                json["summary"] = convert_counts(diff);
                json["unshared_columns"] = convert_unshared_columns(diff);
                json["details"] = details.clone().into();
                counts.trim_end_matches("; equal").into()
            }
        };
        let [name, description] = [name, &description].map(escape_for_terminal);
        Ok(TableSummary { name, status, is_acceptable, description, details, json, html })
    }

    /// Returns whether every table is on both sides and equal.
    pub fn equal(&self) -> bool {
        self.tables.iter().all(|table| table.status == "equal")
    }

    /// Returns whether every table is on both sides and within its `max_differences`.
    pub fn is_acceptable(&self) -> bool {
        self.tables.iter().all(|table| table.is_acceptable)
    }

    /// Returns whether some table could not be compared.
    pub fn has_errors(&self) -> bool {
        self.tables.iter().any(|table| table.status == "error")
    }

    /// Formats how many tables have each status.
    pub fn format_counts(&self) -> String {
        let format_status = |status: &str| {
            let count = self.tables.iter().filter(|table| table.status == status).count();
            (count > 0).then(|| format!("{count} {}", status.replace('_', " ").replace("error", "failed")))
        };
        let counts: Vec<_> = ["equal", "different", "only_left", "only_right", "error"]
            .into_iter()
            .filter_map(format_status)
            .collect();
        format!("{}: {}", format_count(self.tables.len() as u64, "table"), counts.join(", "))
    }

    /// Writes one line for each table, and under the `summary` option the findings of those that differ.
    pub fn write_text(&self, out: Out<'_>) -> Result<()> {
        let (name_width, mut text) =
            (self.tables.iter().map(|table| table.name.width()).max().unwrap_or(0), String::new());
        for TableSummary { name, status, description, details, .. } in &self.tables {
            let (padding, status) = (" ".repeat(name_width - name.width()), status.replace('_', " "));
            let _ = writeln!(text, "{name}{padding}  {status:10}  {description}");
            details.iter().filter(|_| self.has_findings).for_each(|line| text.extend(["    ", line, "\n"]));
        }
        write_bytes(out, text.as_bytes())
    }

    /// Writes a JSON document with a table on each line.
    pub fn write_json(&self, out: Out<'_>) -> Result<()> {
        let mut text = format!("{{\n  \"equal\": {},\n  \"tables\": [", self.equal()).into_bytes();
        for (index, table) in self.tables.iter().enumerate() {
            text.extend_from_slice(if index > 0 { b",\n    " } else { b"\n    " });
            push_json(&table.json, &mut text);
        }
        text.extend_from_slice(b"\n  ]\n}\n");
        write_bytes(out, &text)
    }

    /// Writes a Markdown table for a pull request, with the tables that are not equal first.
    pub fn write_markdown(&self, out: Out<'_>) -> Result<()> {
        let mut tables: Vec<_> = self.tables.iter().collect();
        tables.sort_by_key(|table| table.status == "equal");
        let mut text =
            format!("**{}**\n\n| Table | Status | Details |\n|---|---|---|\n", self.format_counts());
        for (index, table) in tables.iter().enumerate() {
            let details: Vec<_> = [&table.description]
                .into_iter()
                .chain(&table.details)
                .map(|line| escape_markdown(line))
                .collect();
            let row = format!(
                "| {} | {} | {} |\n",
                escape_markdown(&table.name),
                table.status.replace('_', " "),
                details.join("<br>")
            );
            if text.len() + row.len() > MAX_MARKDOWN_BYTES {
                let _ =
                    writeln!(text, "\n… and {}", format_count((tables.len() - index) as u64, "more table"));
                break;
            }
            text += &row;
        }
        write_bytes(out, text.as_bytes())
    }
}
