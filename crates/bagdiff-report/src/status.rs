//! Writes the counts of several lists as CSV.

use bagdiff::Result;
use bagdiff_read::Value;
use bagdiff_table::format_count;
use bagdiff_table::status::{Status, StatusRow};

use crate::escape::{self, escape_for_terminal};
use crate::only::push_csv_row;
use crate::{Out, TerminalMode, push_number, write_bytes};

/// Writes a header, and a row for each distinct record with its count in each list.
///
/// # Errors
///
/// If `out` cannot be written, or an input can no longer be read.
pub fn write_status(status: &Status, terminal_mode: TerminalMode, out: Out<'_>) -> Result<()> {
    let names: Vec<_> =
        status.column_names().iter().chain(status.labels()).map(|name| Value::text(name)).collect();
    let mut header = Vec::new();
    push_csv_row(&names, |_| false, terminal_mode, &mut header);
    write_bytes(out, &header)?;
    let push_row = |StatusRow { row, columns, counts, .. }: StatusRow<'_>, out: &mut Vec<u8>| {
        let row_start = out.len();
        for value in columns.iter().map(|&index| &row.values[index]) {
            let start = out.len();
            value.write_text(out);
            if !escape::is_plain(value) {
                escape::escape_csv(out, start);
            }
            out.push(b',');
        }
        if terminal_mode != TerminalMode::None {
            escape::escape_control_chars(out, row_start);
        }
        for &count in counts {
            push_number(count, out);
            out.push(b',');
        }
        out.pop();
        out.push(b'\n');
    };
    status.render_rows(push_row, |bytes| write_bytes(out, bytes))
}

/// Returns the size of each list, how many records differ, and what was skipped, as lines for a terminal.
pub fn format_status_summary(status: &Status) -> Vec<String> {
    let (counts, labels) = (status.counts(), status.labels());
    let sizes: Vec<_> =
        counts.record_counts.iter().zip(labels).map(|(count, label)| format!("{count} {label}")).collect();
    let records = format_count(counts.distinct_count, "distinct record");
    let outcome = match counts.unequal_count {
        0 => format!("{records}; equal"),
        count => format!("the counts differ for {count} of {records}"),
    };
    let notes = labels.iter().enumerate().map(|(index, label)| (label, status.list_notes(index)));
    let notes = notes
        .filter(|(_, notes)| !notes.is_empty())
        .map(|(label, notes)| format!("{label}: {}", notes.join("; ")));
    [format!("{}: {outcome}", sizes.join(", "))]
        .into_iter()
        .chain(notes)
        .map(|line| escape_for_terminal(&line))
        .collect()
}
