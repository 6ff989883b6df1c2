//! Formats the result of a comparison, for people and for programs. Records are streamed, not collected.

mod collection;
pub mod escape;
mod export;
mod files;
mod findings;
mod json;
mod json_findings;
mod markdown;
pub mod near;
mod only;
mod phrases;
mod recommendations;
pub mod record_batch;
mod report;
mod review;
mod sql;
mod status;
mod summary;
mod text;

use std::io::Write;

use bagdiff::{Error, Result};
use bagdiff_table::{Diff, DiffKind, DiffRow};
pub use collection::CollectionSummary;
pub use export::{Export, collect_differences};
pub use files::OutputFiles;
pub use findings::format_findings;
pub use json::write_json;
pub use json_findings::{convert_explanation, convert_findings};
pub use markdown::write_markdown;
pub use phrases::format_flag;
pub use report::{Report, render_html_fragment};
pub use review::convert_totals;
pub use sql::write_sql;
pub use status::{format_status_summary, write_status};
pub use summary::format_summary;
pub use text::{write_first, write_text};

/// The destination of output.
pub type Out<'a> = &'a mut (dyn Write + Send);

/// Whether text is written for a terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TerminalMode {
    /// Not for a terminal: values are written unaltered, to a file or a pipe.
    #[default]
    None,
    /// A terminal: control characters are escaped, and very wide rows are truncated.
    Plain,
    /// A terminal that shows color.
    Color,
}

fn write_bytes(out: Out<'_>, bytes: &[u8]) -> Result<()> {
    out.write_all(bytes).map_err(Error::Output)
}

/// Returns the most records of each kind that the output may have.
fn get_limit(diff: &Diff) -> u64 {
    diff.options().limit.map_or(u64::MAX, |limit| limit as u64)
}

/// Like [`Diff::render_rows`], for only the first `limit` rows. Returns how many are left out.
fn render_first_rows(
    diff: &Diff,
    kind: DiffKind,
    limit: u64,
    render: impl Fn(DiffRow<'_>, &mut Vec<u8>) + Sync,
    mut sink: impl FnMut(&[u8]) -> Result<()> + Send,
) -> Result<u64> {
    const CHUNK_BYTES: usize = 64 << 10;
    let (omitted_count, mut chunk) = (diff.count_rows(kind).saturating_sub(limit), Vec::new());
    if omitted_count == 0 {
        return diff.render_rows(kind, render, sink).map(|()| 0);
    }
    diff.visit_rows(kind, limit, |row| {
        render(row, &mut chunk);
        if chunk.len() < CHUNK_BYTES { Ok(()) } else { sink(&std::mem::take(&mut chunk)) }
    })?;
    if !chunk.is_empty() {
        sink(&chunk)?;
    }
    Ok(omitted_count)
}

#[inline]
fn push_number(number: u64, out: &mut Vec<u8>) {
    match number {
        ..10 => out.push(b'0' + number as u8),
        _ => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
