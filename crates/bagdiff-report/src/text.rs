//! Writes the differences as text: `-` only left, `+` only right, `~` changed, `?` suggested.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use bagdiff::{PerSide, Result, Side};
use bagdiff_read::{HeaderMode, Row, Value};
use bagdiff_table::{ColumnPair, Diff, DiffKind, DiffRow, Suggestion};

use crate::only::{self, LineFormatter};
use crate::phrases::{describe_kind, format_multiplicity};
use crate::{
    Out, TerminalMode, escape, format_summary, get_limit, push_number, render_first_rows, write_bytes,
};

/// A terminal shows this many columns of a row, the key first.
const MAX_TERMINAL_COLUMNS: usize = 12;
const SUGGESTIONS_PER_WRITE: usize = 1024;

/// Writes the differences and suggestions or, if the options name one kind of record, just those, unmarked.
/// With the option `summary`, writes the summary and no records.
///
/// # Errors
///
/// If `out` cannot be written, or an input can no longer be read.
pub fn write_text(diff: &Diff, terminal_mode: TerminalMode, out: Out<'_>) -> Result<()> {
    match diff.options().only {
        _ if diff.options().summary => write_bytes(out, (format_summary(diff)?.join("\n") + "\n").as_bytes()),
        Some(only) => only::write_records(diff, only.into(), terminal_mode, out),
        None => write_first(diff, u64::MAX, terminal_mode, out),
    }
}

/// Writes the first differences of each kind and suggestions, and how many more there are. Both `limit` and the
/// option of that name apply.
///
/// # Errors
///
/// As for [`write_text`].
pub fn write_first(diff: &Diff, limit: u64, terminal_mode: TerminalMode, out: Out<'_>) -> Result<()> {
    let (printer, suggestions, limit) =
        (Printer::new(diff, terminal_mode), diff.suggestions()?, limit.min(get_limit(diff)));
    for kind in DiffKind::DIFFERENCES {
        let push_entry = |entry: DiffRow<'_>, out: &mut Vec<u8>| printer.push_entry(kind, entry, out);
        let omitted_count =
            render_first_rows(diff, kind, limit, push_entry, |bytes| write_bytes(out, bytes))?;
        write_bytes(out, &printer.format_omission(omitted_count, &describe_kind(diff, kind)))?;
    }
    let (shown, omitted) = suggestions.split_at((suggestions.len() as u64).min(limit) as usize);
    shown
        .chunks(SUGGESTIONS_PER_WRITE)
        .try_for_each(|chunk| write_bytes(out, &printer.format_suggestions(chunk)))?;
    write_bytes(out, &printer.format_omission(omitted.len() as u64, "suggested"))
}

pub(crate) struct Printer<'a> {
    diff: &'a Diff,
    terminal_mode: TerminalMode,
    line_formatters: PerSide<Option<LineFormatter>>,
    /// The text before each column's value.
    labels: PerSide<Vec<Vec<u8>>>,
    /// The columns that a one-sided row shows.
    visible_columns: PerSide<Vec<usize>>,
    /// Null is printed as `null`, not as the empty string.
    distinguishes_null: bool,
    /// Text is always quoted, to tell it from values of other types.
    quotes_text: bool,
}

impl<'a> Printer<'a> {
    pub fn new(diff: &'a Diff, terminal_mode: TerminalMode) -> Self {
        let labels = Side::BOTH.map(|side| {
            let format_label = |name: &str| match diff.schema(side).header_mode {
                HeaderMode::Named => format!("{}: ", escape::escape_for_terminal(name)).into_bytes(),
                HeaderMode::Positional => format!("#{name}: ").into_bytes(),
                HeaderMode::List => Vec::new(),
            };
            diff.schema(side).columns.iter().map(|column| format_label(&column.name)).collect()
        });
        let visible_columns = Side::BOTH.map(|side| {
            let (mut columns, keys): (Vec<_>, _) =
                ((0..diff.schema(side).columns.len()).collect(), diff.columns().keys());
            if terminal_mode != TerminalMode::None && columns.len() > MAX_TERMINAL_COLUMNS {
                columns.sort_by_key(|&column| !keys.iter().any(|key| key[side] == column));
                columns.truncate(MAX_TERMINAL_COLUMNS.max(keys.len()));
            }
            columns
        });
        Self {
            diff,
            terminal_mode,
            line_formatters: Side::BOTH.map(|side| LineFormatter::new(diff, side, terminal_mode)),
            labels,
            visible_columns,
            distinguishes_null: diff.plan().distinguishes_null(),
            quotes_text: diff.plan().has_mixed_types(),
        }
    }

    #[inline]
    fn push_styled(&self, style: Style, out: &mut Vec<u8>, push: impl FnOnce(&mut Vec<u8>)) {
        let has_color = self.terminal_mode == TerminalMode::Color;
        let _ = has_color.then(|| style.write_to(out));
        push(out);
        let _ = has_color.then(|| style.write_reset_to(out));
    }

    #[inline]
    pub fn push_entry(&self, kind: DiffKind, entry: DiffRow<'_>, out: &mut Vec<u8>) {
        let (side, row) = (kind.side(), entry.row);
        let line_formatter = self.line_formatters[side];
        if let Some(right_row) = entry.right_row {
            self.push_change([row, right_row], entry.changed_columns, out);
        } else {
            self.push_styled(get_side_style(side), out, |out| {
                out.extend_from_slice([b"- ", b"+ "][side]);
                match line_formatter {
                    Some(formatter) if !self.quotes_text => formatter.push_value(&row.values[0], out),
                    _ => self.push_row(side, row.values, out),
                }
            });
        }
        if line_formatter.is_none() {
            self.push_styled(Style::new().dimmed(), out, |out| {
                out.extend_from_slice(b"  (");
                self.push_location(side, row.file_index, row.line, out);
                if let Some(right_row) = entry.right_row {
                    out.extend_from_slice(" → ".as_bytes());
                    self.push_location(Side::Right, right_row.file_index, right_row.line, out);
                }
                if self.diff.columns().key_count > 0 && entry.multiplicity.iter().any(|&count| count > 1) {
                    let multiplicity = format_multiplicity(self.diff, entry.multiplicity);
                    let _ = write!(out, "; this key is there {}", escape::escape_for_terminal(&multiplicity));
                }
                out.push(b')');
            });
        }
        out.push(line_formatter.map_or(b'\n', |formatter| formatter.terminator));
    }

    fn push_location(&self, side: Side, file_index: usize, line: u64, out: &mut Vec<u8>) {
        if let Some(file) = self.diff.schema(side).files.get(file_index) {
            let _ = write!(out, "{} ", escape::escape_for_terminal(file));
        }
        out.extend_from_slice(b"line ");
        push_number(line, out);
    }

    #[inline]
    fn push_value(&self, value: &Value<'_>, out: &mut Vec<u8>) {
        let start = out.len();
        value.write_text(out);
        match value {
            Value::Null => out.extend_from_slice(if self.distinguishes_null { b"null" } else { b"\"\"" }),
            Value::Text(_) if self.quotes_text => escape::quote(out, start),
            Value::Text(_) => escape::quote_if_ambiguous(value, out, start),
            Value::Bytes(_) => {
                escape::quote(out, start);
                out.insert(start, b'b');
            }
            Value::Json(_) | Value::List(_) | Value::Map(_) => escape::escape_control_chars(out, start),
            _ => {}
        }
    }

    fn push_cells(
        &self,
        side: Side,
        columns: impl Iterator<Item = usize>,
        values: &[Value<'_>],
        out: &mut Vec<u8>,
    ) {
        for (index, column) in columns.enumerate() {
            if index > 0 {
                out.extend_from_slice(b", ");
            }
            out.extend_from_slice(&self.labels[side][column]);
            self.push_value(&values[column], out);
        }
    }

    fn push_row(&self, side: Side, values: &[Value<'_>], out: &mut Vec<u8>) {
        let columns = &self.visible_columns[side];
        self.push_cells(side, columns.iter().copied(), values, out);
        if values.len() > columns.len() {
            let _ = write!(out, ", … {} more columns", values.len() - columns.len());
        }
    }

    /// Appends the key, and then both values of each of `changed_columns`.
    fn push_change(&self, rows: PerSide<Row<'_>>, changed_columns: &[ColumnPair], out: &mut Vec<u8>) {
        // The rows of an accepted pair may differ in their key, or have none.
        let mut keys = self.diff.columns().keys().iter().filter(|key| !changed_columns.contains(key));
        self.push_styled(AnsiColor::Yellow.on_default(), out, |out| {
            out.extend_from_slice(b"~ ");
            self.push_cells(Side::Left, keys.clone().map(|key| key[0]), rows[0].values, out);
        });
        let has_key = keys.next().is_some();
        for (index, &[left, right]) in changed_columns.iter().enumerate() {
            if has_key || index > 0 {
                out.extend_from_slice(b", ");
            }
            out.extend_from_slice(&self.labels[0][left]);
            self.push_styled(get_side_style(Side::Left), out, |out| {
                self.push_value(&rows[0].values[left], out)
            });
            out.extend_from_slice(" → ".as_bytes());
            self.push_styled(get_side_style(Side::Right), out, |out| {
                self.push_value(&rows[1].values[right], out)
            });
        }
    }

    /// Formats the line that says how many more records of a `kind` there are, if there are any.
    pub fn format_omission(&self, omitted_count: u64, kind: &str) -> Vec<u8> {
        let terminator = char::from(self.line_formatters[0].map_or(b'\n', |formatter| formatter.terminator));
        let kind = escape::escape_for_terminal(kind);
        if omitted_count == 0 {
            Vec::new()
        } else {
            format!("  … and {omitted_count} more {kind}{terminator}").into()
        }
    }

    /// Formats each suggestion as a line, with the compared columns of both rows.
    pub fn format_suggestions(&self, suggestions: &[Suggestion]) -> Vec<u8> {
        let mut out = Vec::new();
        for Suggestion { rows, ambiguous, .. } in suggestions {
            self.push_styled(AnsiColor::Cyan.on_default(), &mut out, |out| {
                for (side, prefix) in Side::BOTH.into_iter().zip(["? ", "  ≈  "]) {
                    out.extend_from_slice(prefix.as_bytes());
                    let compared = self.diff.columns().compared.iter().map(|pair| pair[side]);
                    self.push_cells(
                        side,
                        compared.take(self.visible_columns[side].len()),
                        &rows[side].to_values(),
                        out,
                    );
                }
            });
            self.push_styled(Style::new().dimmed(), &mut out, |out| {
                for (side, prefix) in Side::BOTH.into_iter().zip(["  (", " ≈ "]) {
                    out.extend_from_slice(prefix.as_bytes());
                    self.push_location(side, rows[side].file_index, rows[side].line, out);
                }
                out.extend_from_slice(if *ambiguous { b"; ambiguous)" } else { b")" });
            });
            out.push(self.line_formatters[0].map_or(b'\n', |formatter| formatter.terminator));
        }
        out
    }
}

fn get_side_style(side: Side) -> Style {
    [AnsiColor::Red, AnsiColor::Green][side].on_default()
}
