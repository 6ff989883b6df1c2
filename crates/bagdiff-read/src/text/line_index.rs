//! A sparse index of the lines of a block, so that a few of them can be read again without the rest.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::simd::{TextStats, scan_text_stats, skip_lines};

/// Copying selected lines is faster than parsing all if there are this many lines, or bytes, for each.
const MIN_LINES_PER_SELECTED_LINE: usize = 32;
const MIN_BYTES_PER_SELECTED_LINE: usize = 1 << 10;
/// A system call costs as much as reading this many bytes.
const MAX_GAP_BYTES: usize = 5 << 10;

/// Divides a text into segments of whole lines.
pub(super) struct LineIndex {
    /// The byte offset and the line index at which each segment starts, and then those of the end of the text.
    starts: Box<[(u32, u32)]>,
}

impl LineIndex {
    /// Indexes `text` in segments that end with the first LF after `segment_bytes`.
    pub fn build(text: &[u8], segment_bytes: usize) -> (Self, TextStats) {
        let mut total = TextStats { line_end_count: 0, has_lone_cr: false, is_ascii: true };
        let (mut starts, mut start) = (Vec::with_capacity(text.len() / segment_bytes.max(1) + 2), 0);
        while start < text.len() {
            starts.push((start as u32, total.line_end_count as u32));
            let min_end = text.len().min(start + segment_bytes);
            let end =
                memchr::memchr(b'\n', &text[min_end..]).map_or(text.len(), |offset| min_end + offset + 1);
            let stats = scan_text_stats(&text[start..end]);
            total.line_end_count += stats.line_end_count;
            total.has_lone_cr |= stats.has_lone_cr;
            total.is_ascii &= stats.is_ascii;
            start = end;
        }
        starts.push((text.len() as u32, total.line_end_count as u32 + u32::from(!text.ends_with(b"\n"))));
        (Self { starts: starts.into() }, total)
    }

    pub fn estimate_memory(&self) -> usize {
        size_of_val(&*self.starts)
    }

    /// Returns whether the ascending `lines` exist, and are few enough for [`copy_lines`](Self::copy_lines).
    pub fn is_sparse(&self, lines: &[u32]) -> bool {
        let (byte_count, line_count) = self.starts[self.starts.len() - 1];
        lines.last() < Some(&line_count)
            && (lines.len() * MIN_LINES_PER_SELECTED_LINE <= line_count as usize
                || lines.len() * MIN_BYTES_PER_SELECTED_LINE <= byte_count as usize)
    }

    /// Iterates over the segments that have some of `lines`: the byte range, the first line and those lines.
    fn iter_segments<'a>(
        &self,
        mut lines: &'a [u32],
    ) -> impl Iterator<Item = (Range<usize>, u32, &'a [u32])> {
        self.starts.array_windows().filter_map(move |&[(start, first_line), (end, end_line)]| {
            let own_lines;
            (own_lines, lines) = lines.split_at(lines.iter().take_while(|&&line| line < end_line).count());
            (!own_lines.is_empty()).then_some((start as usize..end as usize, first_line, own_lines))
        })
    }

    /// Returns byte ranges that contain the ascending `lines`.
    pub fn plan_reads(&self, lines: &[u32]) -> Vec<Range<usize>> {
        let mut reads = Vec::<Range<usize>>::new();
        for (range, ..) in self.iter_segments(lines) {
            match reads.last_mut() {
                Some(last) if range.start <= last.end + MAX_GAP_BYTES => last.end = range.end,
                _ => reads.push(range),
            }
        }
        reads
    }

    /// Sets `excerpt` to the ascending `lines` of `text`, with an empty line for each other line before the last.
    pub fn copy_lines(&self, text: &[u8], lines: &[u32], excerpt: &mut Vec<u8>) {
        excerpt.clear();
        let mut line_count = 0;
        dispatch!(Level::new(), simd => for (range, mut next_line, lines) in self.iter_segments(lines) {
            let mut rest = &text[range];
            for &line in lines {
                excerpt.resize(excerpt.len() + (line - line_count) as usize, b'\n');
                rest = &rest[skip_lines(simd, rest, line - next_line)..];
                let selected;
                (selected, rest) = rest.split_at(skip_lines(simd, rest, 1));
                excerpt.extend_from_slice(selected);
                (next_line, line_count) = (line + 1, line + 1);
            }
        });
    }
}
