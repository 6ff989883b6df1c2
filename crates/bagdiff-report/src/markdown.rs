//! Writes the summary and a few records as Markdown, for a comment on a pull request.
//!
//! All text that comes from the inputs is in code blocks or code spans, where no markup, mention or link is interpreted.

use bagdiff::{Result, Side};
use bagdiff_table::{Diff, DiffKind};

use crate::escape::escape_for_terminal;
use crate::phrases::{format_grouped, truncate_text};
use crate::summary::format_sentences;
use crate::text::Printer;
use crate::{Out, TerminalMode, format_findings, write_bytes};

/// The records of each kind, unless the option `limit` is set.
const DEFAULT_LIMIT: u64 = 5;
const MAX_LINE_CHARACTERS: usize = 400;
/// The findings, the notes and the three kinds of record each have a block of this size, so that the
/// document stays under 60,000 characters.
const MAX_BLOCK_BYTES: usize = 10_000;

/// Returns at least `min_length` backticks, and more than any run of them in `text`.
fn create_delimiter(text: &str, min_length: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(min_length, usize::max))
}

/// Returns the start of `text` as a code span for a cell of a table.
pub(crate) fn escape_markdown(text: &str) -> String {
    let text = truncate_text(&escape_for_terminal(text), MAX_LINE_CHARACTERS).replace('|', "\\|");
    let delimiter = create_delimiter(&text, 1);
    format!("{delimiter} {text} {delimiter}")
}

/// The lines of a fenced code block.
#[derive(Default)]
struct CodeBlock {
    text: String,
    line_count: u64,
    is_full: bool,
}

impl CodeBlock {
    /// Appends the start of `line`, unless it or an earlier line does not fit.
    fn push_line(&mut self, line: &str) {
        let line = truncate_text(&escape_for_terminal(line), MAX_LINE_CHARACTERS);
        self.is_full |= self.text.len() + line.len() >= MAX_BLOCK_BYTES;
        if !self.is_full {
            self.text.extend([&line, "\n"]);
            self.line_count += 1;
        }
    }

    /// Formats the block, and says how many of `total_count` lines it does not have.
    fn format(&self, language: &str, total_count: u64) -> String {
        let fence = create_delimiter(&self.text, 3);
        let block = (self.line_count > 0).then(|| format!("\n{fence}{language}\n{}{fence}\n", self.text));
        let omitted_count = total_count - self.line_count;
        let omission =
            (omitted_count > 0).then(|| format!("\n{} more not shown.\n", format_grouped(omitted_count)));
        block.into_iter().chain(omission).collect()
    }
}

/// Labels are the user's text, so they are not in headings.
fn get_heading(kind: DiffKind) -> &'static str {
    if kind == DiffKind::Changed { "Changed" } else { ["Only left", "Only right"][kind.side()] }
}

fn format_lines(lines: &[String]) -> String {
    let mut block = CodeBlock::default();
    lines.iter().for_each(|line| block.push_line(line));
    block.format("text", lines.len() as u64)
}

/// Writes the counts, the findings and the first records of each kind, in under 60,000 characters. With the
/// option `summary` there are no records.
///
/// # Errors
///
/// If `out` cannot be written, or an input can no longer be read.
pub fn write_markdown(diff: &Diff, out: Out<'_>) -> Result<()> {
    let (counts, options) = (diff.counts(), diff.options());
    let status = match (counts.equal(), diff.equal()) {
        (_, true) => "The inputs are equal",
        (true, false) => "The rows match, but the columns differ",
        (false, false) => "The inputs differ",
    };
    let cells =
        [counts.left, counts.right, counts.matched, counts.changed, counts.only_left, counts.only_right];
    let [left, right] = Side::BOTH.map(|side| escape_markdown(&diff.schema(side).name));
    let mut text = format!(
        "### {status}\n\n| Left: {left} | Right: {right} | Matched | Changed | Only left | Only right |\n{}|\n| {} |\n",
        "|---:".repeat(cells.len()),
        cells.map(format_grouped).join(" | ")
    );
    text += &format_lines(&format_findings(diff)?);
    text += &format_lines(&format_sentences(diff)?);

    let printer = Printer::new(diff, TerminalMode::Plain);
    let limit = options.limit.map_or(DEFAULT_LIMIT, |limit| limit.min(MAX_BLOCK_BYTES) as u64);
    let is_shown = |&kind: &DiffKind| {
        !options.summary && diff.count_rows(kind) > 0 && options.only.is_none_or(|only| kind == only.into())
    };
    for kind in DiffKind::DIFFERENCES.into_iter().filter(is_shown) {
        let (mut block, mut line) = (CodeBlock::default(), Vec::new());
        diff.visit_rows(kind, limit, |entry| {
            line.clear();
            printer.push_entry(kind, entry, &mut line);
            line.pop();
            block.push_line(&String::from_utf8_lossy(&line));
            Ok(())
        })?;
        text += &format!("\n#### {}\n{}", get_heading(kind), block.format("diff", diff.count_rows(kind)));
    }
    write_bytes(out, text.as_bytes())
}
