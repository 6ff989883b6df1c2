//! Formats near-word results as tab-separated lines, as a JSON array with one item per line, or as a count.

mod entry;

use bagdiff::near::{Anagrams, Pair, Pairs};
use bagdiff::{EmitCallback, Resources, Result};
use bagdiff_table::near::{List, Matches};

use self::entry::{EntryFormatter, LINE_BREAKS, SEPARATORS};
use crate::{Out, TerminalMode, push_number, write_bytes};

/// Output is emitted in chunks of this size, while it is still in the CPU cache.
const CHUNK_BYTES: usize = 256 << 10;
const GROUPS_PER_TASK: usize = 4096;

/// The output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// One line per result.
    Text(TerminalMode),
    /// An array with one item per result.
    Json,
    /// Only the number of results.
    Count,
}

/// Prints the results of one search. [`finish`](Self::finish) ends the output.
pub struct Printer<'a> {
    style: Style,
    out: Out<'a>,
    has_results: &'a mut bool,
    count: u64,
}

impl<'a> Printer<'a> {
    /// Sets `has_results` before it prints a result, so that the flag is correct even if the write fails.
    pub fn new(style: Style, out: Out<'a>, has_results: &'a mut bool) -> Self {
        *has_results = false;
        Self { style, out, has_results, count: 0 }
    }

    /// Prints the next chunk of the matches of one query.
    pub fn print_matches(&mut self, matches: &Matches) -> Result<()> {
        if self.style == Style::Count {
            self.count += matches.distances.len() as u64;
            return Ok(());
        }
        let (formatter, mut out) =
            (EntryFormatter::new(&matches.entries, self.style, LINE_BREAKS), Vec::new());
        for (entry, &distance) in matches.distances.iter().enumerate() {
            if self.style == Style::Json {
                out.extend_from_slice(b",\n  {");
                formatter.push_fields(entry, &mut out);
                push_distance_field(distance, &mut out);
            } else {
                formatter.push_text(entry, b'\n', &mut out);
            }
        }
        self.write_chunk(&out)
    }

    /// Prints the `pairs` of two `lists`. `names` are the JSON field names of their entries.
    pub fn print_pairs(&mut self, pairs: &Pairs<'_>, lists: [&List; 2], names: [&str; 2]) -> Result<()> {
        if self.style == Style::Count {
            return pairs.count().map(|count| self.count += count);
        }
        let (style, [left, right]) =
            (self.style, lists.map(|list| EntryFormatter::new(list, self.style, SEPARATORS)));
        let labels = [format!(",\n  {{\"{}\": {{", names[0]), format!("}}, \"{}\": {{", names[1])];
        let push = |pair: &Pair, out: &mut Vec<u8>| {
            if style == Style::Json {
                out.extend_from_slice(labels[0].as_bytes());
                left.push_fields(pair.left, out);
                out.extend_from_slice(labels[1].as_bytes());
                right.push_fields(pair.right, out);
                out.push(b'}');
                return push_distance_field(pair.distance, out);
            }
            left.push_text(pair.left, b'\t', out);
            right.push_text(pair.right, b'\t', out);
            push_number(pair.distance as u64, out);
            out.push(b'\n');
        };
        let render = |batch: &[Pair], emit: EmitCallback<'_, Vec<u8>>| {
            let chunks = batch
                .chunks(128)
                .inspect(|pairs| right.prefetch_entries(pairs.iter().map(|pair| pair.right)));
            render_chunks(chunks.flatten(), push, emit)
        };
        pairs.stream(render, |chunk| self.write_chunk(&chunk))
    }

    /// Prints the `groups` of `list`.
    pub fn print_groups(&mut self, groups: &Anagrams, list: &List, resources: &Resources) -> Result<()> {
        if self.style == Style::Count {
            self.count += groups.len() as u64;
            return Ok(());
        }
        let (style, formatter) = (self.style, EntryFormatter::new(list, self.style, SEPARATORS));
        let push = |(group, index): (&[u32], usize), out: &mut Vec<u8>| {
            let (entry, is_last) = (group[index] as usize, index + 1 == group.len());
            if style == Style::Json {
                out.extend_from_slice(if index == 0 { b",\n  [{" } else { b", {" });
                formatter.push_fields(entry, out);
                out.extend_from_slice(if is_last { b"}]" } else { b"}" });
            } else {
                formatter.push_text(entry, if is_last { b'\n' } else { b'\t' }, out);
            }
        };
        let render = |(): &mut (), task: usize, emit: EmitCallback<'_, Vec<u8>>| {
            let task_groups =
                (task * GROUPS_PER_TASK..groups.len()).take(GROUPS_PER_TASK).map(|index| &groups[index]);
            render_chunks(
                task_groups.flat_map(|group| (0..group.len()).map(move |index| (group, index))),
                push,
                emit,
            )
        };
        let task_count = groups.len().div_ceil(GROUPS_PER_TASK);
        resources.progress.begin_stage("writing", task_count as u64);
        resources.map_ordered(task_count, || (), render, |chunk| self.write_chunk(&chunk))
    }

    /// Ends the output.
    pub fn finish(self) -> Result<()> {
        *self.has_results |= self.count > 0;
        match self.style {
            Style::Text(_) => Ok(()),
            Style::Json => write_bytes(self.out, if *self.has_results { b"\n]\n" } else { b"[]\n" }),
            Style::Count => write_bytes(self.out, format!("{}\n", self.count).as_bytes()),
        }
    }

    /// Every JSON item starts with a comma; that of the first item is replaced by the opening bracket.
    fn write_chunk(&mut self, chunk: &[u8]) -> Result<()> {
        if chunk.is_empty() || std::mem::replace(self.has_results, true) || self.style != Style::Json {
            return write_bytes(self.out, chunk);
        }
        write_bytes(self.out, b"[").and_then(|()| write_bytes(self.out, &chunk[1..]))
    }
}

fn push_distance_field(distance: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(b", \"distance\": ");
    push_number(distance as u64, out);
    out.push(b'}');
}

#[inline]
fn render_chunks<T>(
    mut items: impl Iterator<Item = T>,
    push: impl Fn(T, &mut Vec<u8>),
    emit: EmitCallback<'_, Vec<u8>>,
) -> Result<()> {
    while let Some(first) = items.next() {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 16);
        let mut next = Some(first);
        while let Some(item) = next {
            push(item, &mut chunk);
            next = if chunk.len() < CHUNK_BYTES { items.next() } else { None };
        }
        emit(chunk)?;
    }
    Ok(())
}
