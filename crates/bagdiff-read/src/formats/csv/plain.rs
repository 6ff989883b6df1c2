//! Finds the rows of a block that has no quote and no escape character, in one pass.

use bagdiff::RecordSpan;
use fearless_simd::{Level, dispatch};

use super::runs::has_content;
use super::scan::Punctuation;
use crate::UnquotedCsvBatch;
use crate::batch::DelimiterRankIndex;
use crate::text::simd::{Chunk, MaskSlots};

/// The buffers of one reader.
#[derive(Default)]
pub(super) struct PlainScanner {
    /// The offset of each LF, and the number of delimiters before it.
    line_ends: MaskSlots<[u32; 2]>,
    delimiters: DelimiterRankIndex,
    spans: Vec<RecordSpan>,
}

impl PlainScanner {
    /// Returns all rows of `text`, in which only LF ends a line, unless one is blank, has another number of fields
    /// than `column_count` or has no terminator.
    pub fn scan_rows<'a>(
        &'a mut self,
        text: &'a [u8],
        punctuation: Punctuation,
        column_count: usize,
    ) -> Option<UnquotedCsvBatch<'a>> {
        text.ends_with(b"\n").then_some(())?;
        let Self { line_ends, delimiters, spans } = self;
        line_ends.clear();
        dispatch!(Level::new(), simd => {
            // A local copy stays in registers.
            let (mut ends, mut delimiter_count) = (std::mem::take(line_ends), 0);
            let mut masks = delimiters.reset_masks(text.len()).iter_mut();
            Chunk::visit_all(simd, text, #[inline(always)] |base, chunk| {
                let mask = chunk.find_byte(punctuation.delimiter);
                ends.push_with::<2>(chunk.find_byte(b'\n'), #[inline(always)] |rest| {
                    [base as u32 + rest.trailing_zeros(), delimiter_count + (mask & (rest ^ rest.wrapping_sub(1))).count_ones()]
                });
                delimiter_count += mask.count_ones();
                masks.next().into_iter().for_each(|slot| *slot = mask);
            });
            *line_ends = ends;
        });
        spans.resize(line_ends.len(), RecordSpan::default());
        let (mut start, mut expected_count) = (0, 0);
        for ((span, &[end, delimiter_count]), row_index) in spans.iter_mut().zip(&**line_ends).zip(0..) {
            let line = &text[start as usize..end as usize];
            let row = line.strip_suffix(b"\r").unwrap_or(line);
            expected_count += column_count as u32 - 1;
            // The first byte usually shows that the row is not blank.
            let is_filled = row.first().is_some_and(|&first| first > b' ' && first != punctuation.delimiter)
                || has_content(row, punctuation);
            (delimiter_count == expected_count && is_filled).then_some(())?;
            *span = RecordSpan { start, end: start + row.len() as u32, key_len: 0, row_index };
            start = end + 1;
        }
        Some(UnquotedCsvBatch { text, rows: spans, delimiter_ranks: delimiters, column_count })
    }
}
