//! Formats one entry of a word list, as escaped text or as JSON fields.

use bagdiff::{append_range, prefetch};
use bagdiff_table::near::List;

use super::Style;
use crate::escape::{self, push_json_string};
use crate::{TerminalMode, push_number};

/// The bytes to escape. An entry that is alone on its line needs only its line breaks escaped.
pub(super) type EscapeSet = [u8; 4];
pub(super) const LINE_BREAKS: EscapeSet = *b"\n\r\n\r";
pub(super) const SEPARATORS: EscapeSet = *b"\n\r\t\\";

/// Formats the entries of a list.
pub(super) struct EntryFormatter<'a> {
    list: &'a List,
    text: &'a [u8],
    bounds: &'a [usize],
    /// `None` if no entry contains any of these bytes.
    escape_set: Option<EscapeSet>,
    is_terminal: bool,
}

impl<'a> EntryFormatter<'a> {
    pub(super) fn new(list: &'a List, style: Style, escape_set: EscapeSet) -> Self {
        let (text, bounds) = list.original().as_buffers();
        let ([a, b, c, d], text) = (escape_set, text.as_bytes());
        let needs_escaping = memchr::memchr3(a, b, c, text).or_else(|| memchr::memchr(d, text)).is_some();
        Self {
            list,
            text,
            bounds,
            escape_set: needs_escaping.then_some(escape_set),
            is_terminal: style != Style::Text(TerminalMode::None),
        }
    }

    /// Starts to load `entries`, so that their cache misses overlap.
    pub(super) fn prefetch_entries(&self, entries: impl Iterator<Item = usize> + Clone) {
        entries.clone().for_each(|entry| prefetch(self.bounds, entry));
        for entry in entries {
            prefetch(self.text, self.bounds[entry]);
            // `append_range` copies 32 bytes, which often span two cache lines.
            prefetch(self.text, self.bounds[entry] + 31);
        }
    }

    #[inline(always)]
    pub(super) fn push_text(&self, entry: usize, terminator: u8, out: &mut Vec<u8>) {
        let start = out.len();
        append_range(out, self.text, self.bounds[entry]..self.bounds[entry + 1]);
        if self.is_terminal || self.escape_set.is_some() {
            self.escape(out, start);
        }
        out.push(terminator);
    }

    #[inline(never)]
    fn escape(&self, out: &mut Vec<u8>, start: usize) {
        if let Some(escape_set) = self.escape_set
            && out[start..].iter().any(|byte| escape_set.contains(byte))
        {
            for byte in out.split_off(start) {
                if escape_set.contains(&byte) { out.extend(byte.escape_ascii()) } else { out.push(byte) }
            }
        }
        if self.is_terminal {
            escape::escape_control_chars(out, start);
        }
    }

    /// Appends the fields of the JSON object of `entry`.
    pub(super) fn push_fields(&self, entry: usize, out: &mut Vec<u8>) {
        if let Some((file, line)) = self.list.get_location(entry) {
            if let Some(file) = file {
                out.extend_from_slice(b"\"file\": ");
                push_json_string(file, out);
                out.extend_from_slice(b", ");
            }
            out.extend_from_slice(b"\"line\": ");
            push_number(line, out);
            out.extend_from_slice(b", ");
        }
        out.extend_from_slice(b"\"value\": ");
        push_json_string(&self.list.original()[entry], out);
    }
}
