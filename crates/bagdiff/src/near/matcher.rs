//! Matches one query against a stream of words, without an index.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x32};

use super::Options;
use super::alphabet::Alphabet;
use super::pattern::Pattern;
use crate::unicode::normalize_nfd;

const LANES: usize = 32;

/// Finds the words within the maximum distance of one query. It stores no words, so a list of any size can be
/// passed in blocks. Each thread uses its own clone.
///
/// ```
/// use bagdiff::near::{Matcher, Options};
///
/// let mut matcher = Matcher::new("DOG", Options::default());
/// assert_eq!(matcher.distance("GOOD"), Some(1));
/// assert_eq!(matcher.distance("DOLL"), None);
///
/// let mut found = Vec::new();
/// matcher.scan(b"GOD\nDOLL\nGOOD\n", [0..3, 4..8, 9..13], |index, distance| found.push((index, distance)));
/// assert_eq!(found, [(0, 0), (2, 1)]);
/// ```
#[derive(Clone, Debug)]
pub struct Matcher {
    max_distance: usize,
    alphabet: Alphabet,
    pattern: Pattern,
    /// The set of ASCII bytes that are not in the query: bit `b / 16` of `absent_bytes[b % 16]`.
    absent_bytes: [u8; 16],
    encode_buffer: Vec<u8>,
}

impl Matcher {
    /// Creates a matcher for `query`.
    pub fn new(query: &str, options: Options) -> Self {
        let mut alphabet = Alphabet::new(options.unit);
        alphabet.insert_symbols(query);
        let (mut pattern, mut encode_buffer) = (Pattern::new(options, alphabet.size()), Vec::new());
        let word = alphabet.encode_word(query.as_bytes(), &mut encode_buffer);
        pattern.load(word);
        // The query is decomposed because a word may be in NFD, where `é` contains an `e`. CR is never
        // counted, because it forms one symbol with a following LF.
        let mut absent_bytes = [u8::MAX; 16];
        for byte in normalize_nfd(query).bytes().chain(*b"\r").filter(u8::is_ascii) {
            absent_bytes[usize::from(byte % 16)] &= !(1 << (byte / 16));
        }
        Self { max_distance: options.distance, alphabet, pattern, absent_bytes, encode_buffer }
    }

    /// Returns the distance of `word` from the query, if it is within the maximum distance.
    pub fn distance(&mut self, word: &str) -> Option<usize> {
        self.verify_word(word.as_bytes())
    }

    fn verify_word(&mut self, word: &[u8]) -> Option<usize> {
        let word = self.alphabet.encode_word(word, &mut self.encode_buffer);
        (word.len().abs_diff(self.pattern.len()) <= self.max_distance).then(|| self.pattern.distance(word))?
    }

    /// Calls `on_match` with the index in `spans` and the distance of each word within the maximum distance.
    ///
    /// The words are the `spans` of `text`, in UTF-8. Invalid bytes are read as U+FFFD, and a span outside
    /// `text` never matches.
    pub fn scan(
        &mut self,
        text: &[u8],
        spans: impl IntoIterator<Item = Range<usize>>,
        mut on_match: impl FnMut(usize, usize),
    ) {
        dispatch!(Level::new(), simd => self.scan_simd(simd, text, spans.into_iter(), &mut on_match));
    }

    /// Verifies only the words that pass a byte-level filter. Each ASCII byte that is absent from the query
    /// belongs to a different symbol, which costs one edit; and each common symbol takes at least one of the
    /// other bytes.
    #[inline(always)]
    fn scan_simd<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        spans: impl Iterator<Item = Range<usize>>,
        on_match: &mut impl FnMut(usize, usize),
    ) {
        const NIBBLE_BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];
        let absent_bytes = u8x32::block_splat(u8x16::from_slice(simd, &self.absent_bytes));
        let bits = u8x32::block_splat(u8x16::from_slice(simd, &NIBBLE_BITS));
        let (max_distance, min_common) =
            (self.max_distance, self.pattern.len().saturating_sub(self.max_distance));
        for (index, span) in spans.enumerate() {
            let Some(word) = text.get(span.clone()) else { continue };
            // A vector load must not pass the end of `text`. Omitting bytes only makes the filter less
            // selective.
            let (mut absent_count, mut start) = (0, span.start);
            while let Some(block) = text.get(start..start + LANES) {
                let block = u8x32::from_slice(simd, block);
                let absent = absent_bytes.swizzle_dyn_within_blocks(block & 15)
                    & bits.swizzle_dyn_within_blocks(block >> 4);
                let lane_mask = (1u64 << (span.end - start).min(LANES)) - 1;
                absent_count += (absent.simd_ne(0).to_bitmask() & lane_mask).count_ones() as usize;
                start += LANES;
                if start >= span.end {
                    break;
                }
            }
            if (absent_count <= max_distance) & (word.len() - absent_count >= min_common)
                && let Some(distance) = self.verify_word(word)
            {
                on_match(index, distance);
            }
        }
    }
}
