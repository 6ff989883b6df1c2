//! Tokenizes and normalizes records, and weights each token by its information content.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::normalize::normalize_cell;
use super::vocabulary::Vocabulary;
use crate::{Progress, Result};

/// The maximum token count of a record, so that a set of tokens fits in a `u128`.
pub const MAX_TOKENS: usize = 128;
/// A longer token is split, which bounds the cost of an edit distance.
const MAX_TOKEN_SYMBOLS: usize = 48;
/// Only this many bytes at each end of a long cell are tokenized.
const CELL_END_BYTES: usize = 320;
/// The maximum information of an alphabetic token in a small corpus, where its frequency is unknown.
pub const TOKEN_BITS: f32 = 13.0;
/// The maximum information of a generic word, such as "limited".
const GENERIC_BITS: f32 = 5.0;

/// A run of letters, or of digits.
#[derive(Clone, Copy)]
pub struct Token {
    /// Equal for equal tokens. A number equals only a number in the same column.
    pub id: u64,
    /// One bit for each symbol that occurs, indexed by its code modulo 32.
    pub symbol_mask: u32,
    /// The self-information of the token's occurrence in a record.
    pub bits: f32,
    /// The corpus count of the token's rarest trigram. A typo tends to create a unique trigram, and a
    /// different name does not.
    pub min_trigram_count: u8,
    /// The corpus count of the token, minus the two occurrences in the pair itself.
    pub document_frequency: u8,
    pub column: u32,
    /// The offset of the token in the symbols of its record.
    pub start: u16,
    pub len: u8,
    pub is_number: bool,
    /// Whether the token is in the [`Vocabulary`].
    pub is_generic: bool,
}

impl Token {
    pub fn span(&self) -> Range<usize> {
        usize::from(self.start)..usize::from(self.start) + usize::from(self.len)
    }
}

/// A record, or some of its columns. `symbols` is the concatenation of the record's tokens.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub tokens: &'a [Token],
    pub symbols: &'a [char],
}

impl Record<'_> {
    /// Returns the tokens of the first `columns` columns, and those of the other columns.
    pub fn split_at(self, columns: usize) -> (Self, Self) {
        let (first, rest) =
            self.tokens.split_at(self.tokens.partition_point(|w| (w.column as usize) < columns));
        (Self { tokens: first, ..self }, Self { tokens: rest, ..self })
    }
}

/// The distinct records of both sides, tokenized.
pub struct Corpus {
    pub key_count: usize,
    vocabulary: Vocabulary,
    tokens: Vec<Token>,
    symbols: Vec<char>,
    /// The start of each record in `tokens` and `symbols`, followed by the end of the last.
    starts: Vec<(usize, usize)>,
}

impl Corpus {
    pub fn new<'a>(
        records: impl Iterator<Item = impl Iterator<Item = &'a str>>,
        key_count: usize,
        progress: &Progress,
    ) -> Result<Self> {
        let mut corpus = Self {
            key_count,
            vocabulary: Vocabulary::new(),
            tokens: Vec::new(),
            symbols: Vec::new(),
            starts: vec![(0, 0)],
        };
        for cells in records {
            progress.check_cancelled()?;
            for (column, cell) in (0..).zip(cells) {
                corpus.push_cell(column, &normalize_cell(&truncate_cell(cell)));
            }
            corpus.starts.push((corpus.tokens.len(), corpus.symbols.len()));
        }
        corpus.compute_token_weights();
        corpus.count_trigrams();
        Ok(corpus)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn get_record(&self, index: usize) -> Record<'_> {
        let (start, end) = (self.starts[index], self.starts[index + 1]);
        Record { tokens: &self.tokens[start.0..end.0], symbols: &self.symbols[start.1..end.1] }
    }

    fn push_cell(&mut self, column: u32, cell: &str) {
        let mut chars = cell.chars().map(|c| c.to_ascii_lowercase()).peekable();
        let (mut start, mut in_number, mut is_initialism) = (self.symbols.len(), false, false);
        while let Some(c) = chars.next() {
            let next = chars.peek().copied().unwrap_or(' ');
            let len = self.symbols.len() - start;
            // A date, a time or an amount is one token, since the order of its components matters.
            let is_group_separator =
                || c == ',' && chars.clone().take(4).take_while(char::is_ascii_digit).count() == 3;
            if len > 0
                && in_number
                && next.is_ascii_digit()
                && (matches!(c, '.' | '-' | ':' | '/') || is_group_separator())
            {
                self.symbols.extend((c == '.' && len < MAX_TOKEN_SYMBOLS).then_some(c));
                continue;
            }
            if c == '.'
                && is_initialism
                && next.is_alphabetic()
                && !chars.clone().nth(1).is_some_and(char::is_alphabetic)
            {
                continue;
            }
            // A single digit inside a word is a misrecognized letter, as in "c0oper".
            let is_ocr_error = len > 0 && !in_number && next.is_alphabetic();
            let (is_boundary, is_digit) = (is_separator(c), c.is_ascii_digit() && !is_ocr_error);
            if is_boundary || is_digit != in_number || len >= MAX_TOKEN_SYMBOLS {
                self.finish_token(start, column, in_number);
                (start, in_number) = (self.symbols.len(), is_digit);
            }
            if self.symbols.len() == start {
                is_initialism = next == '.' && starts_initialism([c].into_iter().chain(chars.clone()));
            }
            self.symbols.extend((!is_boundary).then_some(c));
        }
        self.finish_token(start, column, in_number);
    }

    /// Appends a token for `symbols[start..]`.
    fn finish_token(&mut self, start: usize, column: u32, is_number: bool) {
        let (first_token, first_symbol) = self.starts[self.len()];
        if self.tokens.len() - first_token >= MAX_TOKENS {
            self.symbols.truncate(start);
        }
        let symbols = &self.symbols[start..];
        if symbols.is_empty() {
            return;
        }
        // An abbreviation keeps its symbols, since it may also be a part of a word that a space has split.
        let generic_word = self.vocabulary.find_generic_word(symbols);
        // Spreadsheets drop leading zeros, so they are not part of a number's id.
        let zero_count = symbols.iter().take_while(|&&c| is_number && c == '0').count();
        let seed = if is_number { u64::from(column) + 1 } else { 0 };
        self.tokens.push(Token {
            id: hash_symbols(seed, generic_word.unwrap_or(&symbols[zero_count..])),
            symbol_mask: symbols.iter().fold(0, |symbol_mask, &c| symbol_mask | 1 << (c as u32 % 32)),
            bits: 0.0,
            min_trigram_count: 0,
            document_frequency: 0,
            column,
            start: (start - first_symbol) as u16,
            len: symbols.len() as u8,
            is_number,
            is_generic: generic_word.is_some(),
        });
    }

    /// Sets each token's `bits`: from its spelling if it is unique, and from its frequency if it is repeated.
    fn compute_token_weights(&mut self) {
        let mut counts: HashMap<u64, u32> = HashMap::default();
        for token in &self.tokens {
            let count = counts.entry(token.id).or_default();
            *count = count.saturating_add(1);
        }
        let record_count = self.len() as f32;
        let max_bits = TOKEN_BITS.max(record_count.log2() + 3.0);
        // Counts in a small corpus are noisy, so the spelling estimate is a prior worth this many records.
        let prior_weight = 256.0 + record_count / 4.0;
        self.for_each_token(|token, symbols| {
            // Two of the occurrences may belong to the pair that is being scored.
            let document_frequency = counts.get(&token.id).map_or(0, |count| count.saturating_sub(2)) as f32;
            token.document_frequency = document_frequency as u8;
            token.bits =
                if token.is_generic { GENERIC_BITS } else { estimate_spelling_bits(symbols, max_bits) };
            if document_frequency > 0.0 {
                let frequency = (document_frequency + prior_weight * (-token.bits).exp2())
                    / (record_count + prior_weight);
                token.bits = (-frequency.log2()).clamp(0.1, token.bits);
            }
        });
    }

    fn count_trigrams(&mut self) {
        // A hash collision only overestimates a trigram's count.
        let mut counts = vec![0u8; (8 * self.symbols.len()).min(1 << 20).next_power_of_two()];
        let index_mask = counts.len() - 1;
        self.for_each_token(|_, symbols| {
            hash_trigrams(symbols).for_each(|trigram| {
                counts[trigram & index_mask] = counts[trigram & index_mask].saturating_add(1)
            });
        });
        self.for_each_token(|token, symbols| {
            let min_count = hash_trigrams(symbols).map(|trigram| counts[trigram & index_mask]).min();
            token.min_trigram_count = min_count.filter(|_| !token.is_number).unwrap_or(1);
        });
    }

    fn for_each_token(&mut self, mut visit: impl FnMut(&mut Token, &[char])) {
        for bounds in self.starts.windows(2) {
            let symbols = &self.symbols[bounds[0].1..];
            for token in &mut self.tokens[bounds[0].0..bounds[1].0] {
                visit(token, &symbols[token.span()]);
            }
        }
    }
}

/// Returns whether `chars` start with three letters that periods separate, as "I.B.M." does.
fn starts_initialism(mut chars: impl Iterator<Item = char>) -> bool {
    (0..5)
        .all(|index| chars.next().is_some_and(|c| if index % 2 == 0 { c.is_alphabetic() } else { c == '.' }))
        && !chars.next().is_some_and(char::is_alphabetic)
}

/// Estimates the token and symbol counts of a record without normalizing it. The UTF-8 length of a
/// character stands for its symbol count, since a three-byte Hangul syllable has up to three jamo.
pub fn estimate_token_counts(cells: impl Iterator<Item = impl AsRef<str>>) -> (usize, usize) {
    let (mut token_count, mut symbol_count) = (0, 0);
    for cell in cells {
        let (mut token_len, mut in_number) = (0, false);
        for c in truncate_cell(cell.as_ref()).chars() {
            if is_separator(c) {
                token_len = 0;
                continue;
            }
            if token_len == 0 || token_len >= MAX_TOKEN_SYMBOLS || c.is_ascii_digit() != in_number {
                (token_count, token_len, in_number) = (token_count + 1, 0, c.is_ascii_digit());
            }
            token_len += c.len_utf8();
            symbol_count += if token_count <= MAX_TOKENS { c.len_utf8() } else { 0 };
        }
    }
    (token_count.min(MAX_TOKENS), symbol_count)
}

/// Returns the hash of each trigram of a token, padded with a boundary symbol at each end.
fn hash_trigrams(symbols: &[char]) -> impl Iterator<Item = usize> {
    let mut window = 0u64;
    let hashes = symbols.iter().chain(&['\0']).map(move |&c| {
        window = (window << 21 | u64::from(c)) & (u64::MAX >> 1);
        mix_bits(window) as usize
    });
    hashes.skip(1)
}

/// Estimates a token's information from its spelling. Long alphabetic tokens are redundant, hence `max_bits`.
fn estimate_spelling_bits(symbols: &[char], max_bits: f32) -> f32 {
    let get_symbol_bits = |c: &char| match c {
        '0'..='9' => 3.0,
        '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' => 7.0,
        _ => 2.5,
    };
    let bits = 1.0 + symbols.iter().map(get_symbol_bits).sum::<f32>();
    // In these scripts a whole name, or a whole phrase, is written without a space.
    let is_unspaced_script =
        |c: &char| matches!(c, '\u{e00}'..='\u{11ff}' | '\u{3040}'..='\u{9fff}' | '\u{20000}'..);
    if symbols.first().is_some_and(is_unspaced_script) {
        return bits;
    }
    bits.min(max_bits + 0.5 * symbols.len().saturating_sub(8) as f32)
}

/// A hash that is the same in every run and on every machine, so that the order of suggestions is too.
pub fn hash_symbols(seed: u64, symbols: &[char]) -> u64 {
    symbols.iter().fold(mix_bits(seed), |state, &c| mix_bits(state ^ u64::from(c)))
}

/// Mixes the bits of `value` with a folded multiplication.
pub fn mix_bits(value: u64) -> u64 {
    let product = u128::from(value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

pub fn is_jamo(c: char) -> bool {
    ('\u{1100}'..='\u{11ff}').contains(&c)
}

fn is_separator(c: char) -> bool {
    match c {
        '\0'..='\u{bf}' | '\u{2000}'..='\u{206f}' | '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff65}' => {
            !c.is_alphanumeric()
        }
        _ => c == '\u{30fb}' || c == '\u{feff}',
    }
}

/// Returns `cell`, or only its two ends if it is longer than `2 * CELL_END_BYTES`.
fn truncate_cell(cell: &str) -> Cow<'_, str> {
    if cell.len() <= 2 * CELL_END_BYTES {
        return cell.into();
    }
    let (head_end, tail_start) =
        (cell.floor_char_boundary(CELL_END_BYTES), cell.floor_char_boundary(cell.len() - CELL_END_BYTES));
    format!("{} {}", &cell[..head_end], &cell[tail_start..]).into()
}
