//! Finds the row and field boundaries of CSV text, 64 bytes at a time.
//!
//! As in Excel, a quote opens a quoted field only at the start of the field. Anywhere else (`5" nail`) it is
//! data, so such literal quotes are removed from the mask before its prefix XOR is used.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::unquoted_text::{ChunkEdits, IRREGULAR_MARKER, UnquotedText};
use crate::batch::DelimiterRankIndex;
use crate::text::simd::{Chunk, Offsets, prefix_xor, skip_line_terminator};

/// The bytes that have a meaning in a CSV file, apart from line terminators.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Punctuation {
    pub delimiter: u8,
    /// NUL, which validated text never contains, disables quoting.
    pub quote: u8,
    /// It escapes a quote or itself inside quotes or, if quoting is disabled, any separator.
    pub escape: Option<u8>,
    pub allows_spaces_around_quotes: bool,
}

/// The state that is carried between chunks. `in_quotes` is all ones or zero, and the others are one bit about
/// the last byte of the previous chunk.
struct Scanner {
    punctuation: Punctuation,
    in_quotes: u64,
    after_separator: u64,
    after_opening_quote: u64,
    after_closing_quote: u64,
    after_cr: u64,
    after_escape: u64,
    /// The chunk ended with the leading spaces of a field.
    after_leading_space: u64,
}

/// One bit for each byte of a chunk.
#[derive(Default)]
struct ChunkMasks {
    delimiters: u64,
    row_ends: u64,
    quoted_line_breaks: u64,
    quotes: u64,
    /// The bytes after a closing quote that do not end the field: an escaped quote or a syntax error.
    irregular_quotes: u64,
    /// The other bytes that make the value of a field differ from the text between its quotes: escape
    /// characters, and opening quotes after spaces.
    irregular_bytes: u64,
    quoted_delimiters: u64,
    /// Unlike `quoted_line_breaks`, it has both bytes of a CRLF.
    quoted_line_break_bytes: u64,
    /// The separators that end an unquoted empty field.
    unquoted_empty: u64,
    /// The second quote of each field that starts with two.
    quoted_empty: u64,
}

impl Scanner {
    fn new(punctuation: Punctuation) -> Self {
        Self {
            punctuation,
            in_quotes: 0,
            after_separator: 1,
            after_opening_quote: 0,
            after_closing_quote: 0,
            after_cr: 0,
            after_escape: 0,
            after_leading_space: 0,
        }
    }

    /// Returns the mask of the bytes that follow an odd number of `escapes`.
    #[inline(always)]
    fn find_escaped(&mut self, mut escapes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.after_escape);
        escapes &= !escaped;
        while escapes != 0 {
            let escape = escapes.isolate_lowest_one();
            (escaped, self.after_escape) = (escaped | escape << 1, escape >> 63);
            escapes &= !(escape | escaped);
        }
        escaped
    }

    /// Returns the mask of the bytes that follow the leading `spaces` of a field.
    #[inline(always)]
    fn skip_leading_spaces(&mut self, field_starts: u64, spaces: u64) -> u64 {
        // The carry of the addition runs through each run of spaces.
        let (sum, has_carry) = spaces.overflowing_add(field_starts & spaces | self.after_leading_space);
        self.after_leading_space = has_carry.into();
        sum & !spaces
    }

    #[inline(always)]
    fn scan_chunk<S: Simd>(&mut self, chunk: &Chunk<S>) -> ChunkMasks {
        let (mut delimiters, mut quotes) =
            (chunk.find_byte(self.punctuation.delimiter), chunk.find_byte(self.punctuation.quote));
        let (mut line_ends, line_break_bytes) = chunk.find_line_ends(&mut self.after_cr);
        let mut masks = ChunkMasks::default();
        if let Some(escape) = self.punctuation.escape {
            masks.irregular_bytes = chunk.find_byte(escape);
            // Outside quotes, a quote after an escape character is literal anyway.
            let escaped = self.find_escaped(masks.irregular_bytes);
            quotes &= !escaped;
            if self.punctuation.quote == 0 {
                masks.quoted_line_breaks = line_ends & escaped;
                (delimiters, line_ends) = (delimiters & !escaped, line_ends & !escaped);
            }
        }
        let separators = delimiters | line_break_bytes;
        let mut field_starts =
            separators << 1 | std::mem::replace(&mut self.after_separator, separators >> 63);
        let unquoted_empty = (delimiters | line_ends) & field_starts;
        if self.punctuation.allows_spaces_around_quotes {
            let spaced_quotes = quotes & self.skip_leading_spaces(field_starts, chunk.find_byte(b' '));
            (field_starts, masks.irregular_bytes) =
                (field_starts | spaced_quotes, masks.irregular_bytes | spaced_quotes);
        }
        if quotes | self.in_quotes | self.after_closing_quote == 0 {
            return ChunkMasks { delimiters, row_ends: line_ends, unquoted_empty, ..masks };
        }
        loop {
            let in_quotes = prefix_xor(quotes) ^ self.in_quotes;
            let closing_quotes = quotes & !in_quotes;
            let after_closing_quote = closing_quotes << 1 | self.after_closing_quote;
            let literal_quotes = quotes & in_quotes & !(field_starts | after_closing_quote);
            if literal_quotes == 0 {
                let opening_quotes = quotes & in_quotes & field_starts;
                let after_opening_quote = opening_quotes << 1
                    | std::mem::replace(&mut self.after_opening_quote, opening_quotes >> 63);
                (self.in_quotes, self.after_closing_quote) =
                    ((in_quotes >> 63).wrapping_neg(), closing_quotes >> 63);
                return ChunkMasks {
                    delimiters: delimiters & !in_quotes,
                    row_ends: line_ends & !in_quotes,
                    quoted_line_breaks: line_ends & in_quotes,
                    quotes,
                    irregular_quotes: after_closing_quote & !separators & chunk.valid_mask,
                    irregular_bytes: masks.irregular_bytes,
                    quoted_delimiters: delimiters & in_quotes,
                    quoted_line_break_bytes: line_break_bytes & in_quotes,
                    unquoted_empty: unquoted_empty & !in_quotes,
                    quoted_empty: after_opening_quote & closing_quotes,
                };
            }
            // Only the first is certainly literal: it inverted the parity of all later quotes.
            quotes ^= literal_quotes.isolate_lowest_one();
        }
    }
}

/// The complete rows at the start of a text.
#[derive(Default)]
pub(super) struct CompleteRows {
    pub len: usize,
    /// Their number, if the text has a line break that ends no row.
    pub row_count: Option<u64>,
    /// The text ends inside quotes.
    pub ends_in_quotes: bool,
    /// The text has no quote and no escape character.
    pub is_plain: bool,
}

pub(super) fn measure_complete_rows(text: &[u8], punctuation: Punctuation) -> CompleteRows {
    if memchr::memchr2(punctuation.quote, punctuation.escape.unwrap_or(punctuation.quote), text).is_none() {
        let len = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1);
        return CompleteRows { len, is_plain: true, ..CompleteRows::default() };
    }
    dispatch!(Level::new(), simd => {
        let (mut scanner, mut last_chunk, mut row_count, mut line_breaks) = (Scanner::new(punctuation), (0, 0), 0, 0);
        for base in (0..text.len()).step_by(64) {
            let ChunkMasks { row_ends, quoted_line_breaks, .. } = scanner.scan_chunk(&Chunk::load(simd, text, base));
            last_chunk = if row_ends == 0 { last_chunk } else { (base, row_ends) };
            row_count += u64::from(row_ends.count_ones());
            line_breaks |= quoted_line_breaks;
        }
        let (base, row_ends) = last_chunk;
        CompleteRows {
            len: row_ends.checked_ilog2().map_or(0, |bit| skip_line_terminator(text, base + bit as usize)),
            row_count: (line_breaks != 0).then_some(row_count),
            ends_in_quotes: scanner.in_quotes != 0,
            is_plain: false,
        }
    })
}

/// The byte offsets of the structure of some complete rows. The end of the text also ends a row.
#[derive(Default)]
pub(super) struct StructuralIndex {
    pub row_ends: Offsets,
    /// The delimiters and the row ends, with [`IndexDetail::FieldEnds`].
    pub field_ends: Offsets,
    pub quoted_line_breaks: Offsets,
    /// The bytes that make a field need [`unquote_field`](super::field::unquote_field).
    pub irregular_quotes: Offsets,
    /// Built with [`IndexDetail::UnquotedText`].
    pub unquoted: UnquotedText,
    /// Built with [`IndexDetail::DelimiterRanks`].
    pub delimiter_ranks: DelimiterRankIndex,
    pub has_quotes: bool,
    pub has_unquoted_empty: bool,
    /// Also true for a field that starts with an escaped quote.
    pub may_have_quoted_empty: bool,
}

/// What a [`StructuralIndex`] records about fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IndexDetail {
    RowsOnly,
    DelimiterRanks,
    FieldEnds,
    /// A copy of the text without its quotes, in which this byte replaces each quoted delimiter.
    UnquotedText(u8),
}

impl StructuralIndex {
    pub fn build(&mut self, text: &[u8], punctuation: Punctuation, detail: IndexDetail) {
        let Self {
            row_ends,
            field_ends,
            quoted_line_breaks,
            irregular_quotes,
            delimiter_ranks,
            unquoted,
            ..
        } = self;
        [&mut *row_ends, field_ends, quoted_line_breaks, irregular_quotes]
            .into_iter()
            .for_each(Offsets::clear);
        (self.has_quotes, self.has_unquoted_empty, self.may_have_quoted_empty) = dispatch!(Level::new(), simd => {
            let (mut scanner, mut rank) = (Scanner::new(punctuation), 0);
            let (mut quotes, mut unquoted_empty, mut quoted_empty) = (0, 0, 0);
            if detail == IndexDetail::DelimiterRanks {
                delimiter_ranks.reset(text.len());
            } else if let IndexDetail::UnquotedText(_) = detail {
                unquoted.reset(text.len());
            }
            for base in (0..text.len()).step_by(64) {
                let masks = scanner.scan_chunk(&Chunk::load(simd, text, base));
                row_ends.push_mask::<2>(base, masks.row_ends);
                match detail {
                    IndexDetail::RowsOnly => {}
                    IndexDetail::DelimiterRanks => {
                        delimiter_ranks.set_chunk(base, masks.delimiters, masks.quotes | masks.irregular_bytes, &mut rank)
                    }
                    IndexDetail::UnquotedText(replacement) => {
                        // The second quote of a pair is data, and any other byte after a closing quote is not regular.
                        let enclosing_quotes = masks.quotes & !masks.irregular_quotes;
                        let irregular = masks.irregular_quotes & !masks.quotes | masks.quoted_line_breaks;
                        let irregular = irregular | masks.quoted_line_break_bytes | masks.irregular_bytes;
                        let edits = ChunkEdits { removed: enclosing_quotes & !irregular, replaced: masks.quoted_delimiters, irregular };
                        unquoted.push_chunk(simd, &text[base..], edits, replacement)
                    }
                    IndexDetail::FieldEnds => field_ends.push_mask::<10>(base, masks.row_ends | masks.delimiters),
                }
                if masks.quoted_line_breaks | masks.irregular_quotes | masks.irregular_bytes != 0 {
                    quoted_line_breaks.push_mask::<2>(base, masks.quoted_line_breaks);
                    irregular_quotes.push_mask::<2>(base, masks.irregular_quotes | masks.irregular_bytes);
                }
                quotes |= masks.quotes;
                unquoted_empty |= masks.unquoted_empty;
                quoted_empty |= masks.quoted_empty;
            }
            if detail == IndexDetail::DelimiterRanks {
                delimiter_ranks.finish(rank);
            }
            (quotes != 0, unquoted_empty != 0, quoted_empty != 0)
        });
        if row_ends.last().map_or(0, |&end| skip_line_terminator(text, end as usize)) < text.len() {
            row_ends.push(text.len());
            field_ends.push(text.len());
            self.has_unquoted_empty |= text.last() == Some(&punctuation.delimiter);
        }
    }

    /// Indexes the rows and the delimiter ranks of an [`UnquotedText`].
    pub fn build_unquoted(&mut self, text: &[u8], delimiter: u8) {
        let Self { row_ends, delimiter_ranks, .. } = self;
        row_ends.clear();
        delimiter_ranks.reset(text.len());
        dispatch!(Level::new(), simd => {
            let (mut after_cr, mut rank) = (0, 0);
            for base in (0..text.len()).step_by(64) {
                let chunk = Chunk::load(simd, text, base);
                row_ends.push_mask::<2>(base, chunk.find_line_ends(&mut after_cr).0);
                delimiter_ranks.set_chunk(base, chunk.find_byte(delimiter), chunk.find_byte(IRREGULAR_MARKER), &mut rank);
            }
            delimiter_ranks.finish(rank);
        });
        if text.last().is_some_and(|byte| !matches!(byte, b'\n' | b'\r')) {
            row_ends.push(text.len());
        }
    }

    /// Returns the byte range of the row at `row_index`, without its line terminator.
    #[inline(always)]
    pub fn get_row_range(&self, text: &[u8], row_index: usize) -> Range<usize> {
        let row_ends = &self.row_ends[..];
        let start = row_index
            .checked_sub(1)
            .map_or(0, |previous| skip_line_terminator(text, row_ends[previous] as usize));
        start..row_ends[row_index] as usize
    }

    /// Iterates over the byte range and the field ends of each row. Requires [`IndexDetail::FieldEnds`].
    pub fn iter_rows(&self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, &[u32])> {
        let mut field_ends = &self.field_ends[..];
        (0..self.row_ends.len()).map(move |row_index| {
            let row = self.get_row_range(text, row_index);
            (row.clone(), take_offsets_below(&mut field_ends, row.end + 1))
        })
    }
}

/// Removes and returns the leading `offsets` that are less than `limit`.
#[inline(always)]
pub(super) fn take_offsets_below<'a>(offsets: &mut &'a [u32], limit: usize) -> &'a [u32] {
    let (taken, rest) =
        offsets.split_at(offsets.iter().take_while(|&&offset| (offset as usize) < limit).count());
    *offsets = rest;
    taken
}

/// Iterates over the byte ranges of the fields of the row at `row_start`. `field_ends` are relative to `base`.
#[inline(always)]
pub(super) fn iter_field_ranges(
    row_start: usize,
    base: usize,
    field_ends: &[u32],
) -> impl Iterator<Item = Range<usize>> {
    let mut start = row_start;
    field_ends
        .iter()
        .map(move |&end| std::mem::replace(&mut start, base + end as usize + 1)..base + end as usize)
}
