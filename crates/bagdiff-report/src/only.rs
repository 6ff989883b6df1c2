//! Writes the records of one kind, unmarked and unaltered: lines as lines, tables as CSV.

use bagdiff::{Result, Side};
use bagdiff_read::{HeaderMode, TypeSystem, Value};
use bagdiff_table::{Diff, DiffKind, DiffRow};

use crate::{Out, TerminalMode, escape, get_limit, render_first_rows, write_bytes};

/// Formats the values of a list, one on each line.
#[derive(Clone, Copy)]
pub(crate) struct LineFormatter {
    pub terminator: u8,
    terminal_mode: TerminalMode,
    /// The list is not a file of lines, so its values may be null or contain line breaks.
    is_typed: bool,
}

impl LineFormatter {
    /// Returns the formatter for `side`, if that is a list.
    pub fn new(diff: &Diff, side: Side, terminal_mode: TerminalMode) -> Option<Self> {
        let schema = diff.schema(side);
        let is_typed = schema.columns.iter().any(|column| column.type_system != TypeSystem::Untyped);
        let terminator = diff.options().sides[side].read.raw_terminator.unwrap_or(b'\n');
        (schema.header_mode == HeaderMode::List).then_some(Self { terminator, terminal_mode, is_typed })
    }

    /// Appends `value`, without a terminator.
    #[inline]
    pub fn push_value(&self, value: &Value<'_>, out: &mut Vec<u8>) {
        let start = out.len();
        value.write_text(out);
        if self.is_typed && matches!(value, Value::Null) {
            out.extend_from_slice(b"null");
        } else if self.is_typed && out[start..].iter().any(|byte| matches!(byte, b'\n' | b'\r')) {
            escape::quote(out, start);
        } else if self.terminal_mode != TerminalMode::None {
            escape::escape_control_chars(out, start);
        }
    }
}

pub(crate) fn write_records(
    diff: &Diff,
    kind: DiffKind,
    terminal_mode: TerminalMode,
    out: Out<'_>,
) -> Result<()> {
    if let Some(formatter) = LineFormatter::new(diff, kind.side(), terminal_mode) {
        let push_line = |record: DiffRow<'_>, out: &mut Vec<u8>| {
            formatter.push_value(&record.row.values[0], out);
            out.push(formatter.terminator);
        };
        return render_first_rows(diff, kind, get_limit(diff), push_line, |bytes| write_bytes(out, bytes))
            .map(drop);
    }
    let schema = diff.schema(kind.side());
    if schema.header_mode == HeaderMode::Named && !schema.columns.is_empty() {
        let (names, mut header): (Vec<_>, _) =
            (schema.columns.iter().map(|column| Value::text(&column.name)).collect(), Vec::new());
        push_csv_row(&names, |_| false, terminal_mode, &mut header);
        write_bytes(out, &header)?;
    }
    let has_nulls = |column: usize| schema.columns[column].distinguishes_null;
    let push_row = |record: DiffRow<'_>, out: &mut Vec<u8>| {
        push_csv_row(record.row.values, has_nulls, terminal_mode, out)
    };
    render_first_rows(diff, kind, get_limit(diff), push_row, |bytes| write_bytes(out, bytes)).map(drop)
}

/// Appends a CSV row. In a column that `has_nulls`, null is an empty field and the empty string is `""`.
#[inline]
pub(crate) fn push_csv_row(
    values: &[Value<'_>],
    has_nulls: impl Fn(usize) -> bool,
    terminal_mode: TerminalMode,
    out: &mut Vec<u8>,
) {
    let row_start = out.len();
    for (column, value) in values.iter().enumerate() {
        let start = out.len();
        value.write_text(out);
        if out.len() == start && has_nulls(column) && !matches!(value, Value::Null) {
            out.extend_from_slice(b"\"\"");
        } else if !escape::is_plain(value) {
            escape::escape_csv(out, start);
        }
        out.push(b',');
    }
    out.pop();
    // Readers skip a blank line, but it is the only spelling of a row that is one null.
    if out.len() == row_start && !has_nulls(0) {
        out.extend_from_slice(b"\"\"");
    } else if terminal_mode != TerminalMode::None {
        escape::escape_control_chars(out, row_start);
    }
    out.push(b'\n');
}
