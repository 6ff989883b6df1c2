//! Finds runs of equal lines in two texts that are mostly in the same order.
//!
//! Any runs of equal lines give the same result, so the search is greedy and takes linear time.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem, memrchr};

use crate::{PerSide, Side};

/// The bytes that are searched for to resynchronize: one line, within these bounds.
const ANCHOR_BYTES: Range<usize> = 32..256;
/// The bytes of the right text in which the first anchor is searched for.
const MIN_WINDOW_BYTES: usize = 1 << 10;
/// With a shorter mean length of a run, hashing every record is faster than resynchronizing.
const MIN_MEAN_RUN_BYTES: usize = 512;

/// Consecutive lines that are equal on both sides.
#[derive(Clone, Copy)]
struct EqualRun {
    first_rows: PerSide<u32>,
    row_count: u32,
}

/// The equal lines of two texts. A row is a line.
#[derive(Clone)]
pub(super) struct Alignment {
    /// The runs in ascending order on both sides. The last is empty, and starts at `row_counts`.
    runs: Vec<EqualRun>,
    pub row_counts: PerSide<u32>,
}

impl Alignment {
    /// Aligns `texts`. Returns `None` if less than half of the right text is in long runs.
    pub fn find(texts: PerSide<&[u8]>) -> Option<Self> {
        let (mut rest, mut rows, mut runs, mut equal_bytes) = (texts, [0; 2], Vec::new(), 0);
        loop {
            let len = measure_equal_lines(rest);
            let row_count = count_lines(&rest[0][..len]);
            runs.push(EqualRun { first_rows: rows, row_count });
            (rest, rows) = (rest.map(|text| &text[len..]), rows.map(|row| row + row_count));
            equal_bytes += len;
            if runs.len() > 16 + equal_bytes / MIN_MEAN_RUN_BYTES {
                return None;
            }
            let Some(offsets) = find_next_run(rest) else { break };
            rows = Side::BOTH.map(|side| rows[side] + count_lines(&rest[side][..offsets[side]]));
            rest = Side::BOTH.map(|side| &rest[side][offsets[side]..]);
        }
        (2 * equal_bytes >= texts[Side::Right].len()).then(|| {
            let row_counts = Side::BOTH.map(|side| rows[side] + count_lines(rest[side]));
            runs.push(EqualRun { first_rows: row_counts, row_count: 0 });
            Self { runs, row_counts }
        })
    }

    pub fn estimate_memory(&self) -> usize {
        size_of::<Self>() + self.runs.capacity() * size_of::<EqualRun>()
    }

    /// Returns the rows of `side` that are in no run.
    pub fn list_unaligned_rows(&self, side: Side) -> Vec<u32> {
        let (mut rows, mut next_row) = (Vec::new(), 0);
        for run in &self.runs {
            rows.extend(next_row..run.first_rows[side]);
            next_row = run.first_rows[side] + run.row_count;
        }
        rows
    }

    /// Returns the right rows that are in no run, or are aligned with one of the ascending `left_rows`.
    pub fn select_right_rows(&self, mut left_rows: &[u32]) -> Vec<u32> {
        let (mut rows, mut next_row) = (Vec::new(), 0);
        for &EqualRun { first_rows: [left, right], row_count } in &self.runs {
            rows.extend(next_row..right);
            let preceding;
            (preceding, left_rows) =
                left_rows.split_at(left_rows.partition_point(|&row| row < left + row_count));
            rows.extend(preceding.iter().filter_map(|row| Some(row.checked_sub(left)? + right)));
            next_row = right + row_count;
        }
        rows
    }
}

fn count_lines(text: &[u8]) -> u32 {
    memchr_iter(b'\n', text).count() as u32 + u32::from(text.last().is_some_and(|&last| last != b'\n'))
}

/// Returns the length of the terminated lines with which both texts start.
fn measure_equal_lines(texts @ [left, _]: PerSide<&[u8]>) -> usize {
    memrchr(b'\n', &left[..measure_common_prefix(texts)]).map_or(0, |end| end + 1)
}

/// Returns the number of bytes with which both slices start.
#[inline]
pub fn measure_common_prefix([left, right]: PerSide<&[u8]>) -> usize {
    fn measure_equal_chunks<const N: usize>(left: &[u8], right: &[u8]) -> usize {
        let chunks = left.as_chunks::<N>().0.iter().zip(right.as_chunks::<N>().0);
        N * chunks.take_while(|(left, right)| left == right).count()
    }
    let mut len = measure_equal_chunks::<2048>(left, right);
    len += measure_equal_chunks::<16>(&left[len..], &right[len..]);
    len + measure_equal_chunks::<1>(&left[len..], &right[len..])
}

/// Returns the offsets of an equal line after the start of `texts`, whose first lines differ.
///
/// Left lines at doubling distances are searched for in a window of the right text that doubles too.
fn find_next_run([left, right]: PerSide<&[u8]>) -> Option<PerSide<usize>> {
    let (mut distance, mut anchor_start) = (0, None);
    while distance < 2 * left.len().max(right.len()) {
        // An anchor starts with the LF before its line. Past the last line, only the window grows.
        let next_start = left.get(distance..left.len().saturating_sub(ANCHOR_BYTES.start));
        anchor_start = next_start.and_then(|text| Some(distance + memchr(b'\n', text)?)).or(anchor_start);
        let start = anchor_start?;
        let line_len = memchr(b'\n', &left[start + 1..])? + 2;
        let anchor = &left[start..][..line_len.clamp(ANCHOR_BYTES.start, ANCHOR_BYTES.end)];
        let window = &right[..right.len().min(4 * (start.max(distance) + anchor.len()) + MIN_WINDOW_BYTES)];
        if let Some(offset) = memmem::find(window, anchor)
            && right[offset..].starts_with(&left[start..][..line_len])
        {
            let len = measure_equal_last_lines([&left[..=start], &right[..=offset]]);
            return Some([start + 1 - len, offset + 1 - len]);
        }
        distance = 2 * distance.max(start) + 1;
    }
    None
}

/// Returns the length of the whole lines with which both texts end.
fn measure_equal_last_lines(texts @ [left, right]: PerSide<&[u8]>) -> usize {
    let len = left.iter().rev().zip(right.iter().rev()).take_while(|(left, right)| left == right).count();
    if texts.iter().all(|text| matches!(text[..text.len() - len].last(), None | Some(b'\n'))) {
        return len;
    }
    memchr(b'\n', &left[left.len() - len..]).map_or(0, |end| len - end - 1)
}
