//! Aligns the tokens of two records, in any order, and sums the information that they share and lack.

use std::ops::Range;

use rapidfuzz::distance::osa;

use super::tokens::{MAX_TOKENS, Record, Token, is_jamo};

/// Fuzzy matching considers at most this many of a record's tokens that have no exact match.
const MAX_FUZZY_TOKENS: usize = 16;
/// The minimum weight of a replaced token, since a replacement changes the meaning even of frequent tokens.
const MIN_REPLACED_BITS: f32 = 6.0;
/// The weight of `extra_edits` in Hangul. Korean names are so short that two wrong jamo usually give another
/// name.
const JAMO_WEIGHT: f32 = 4.0;

/// The information in the digits that a mistyped amount has kept.
const MISTYPED_AMOUNT_BITS: f32 = 8.0;

/// The alignment of two records. Information is in bits, so rare tokens weigh more.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alignment {
    /// The information in equal tokens, and in the unedited part of similar ones.
    pub shared_bits: f32,
    /// The part of `shared_bits` from numbers that are similar but not equal.
    pub similar_number_bits: f32,
    /// The part of `shared_bits` in columns where no number changed.
    pub unchanged_column_bits: f32,
    /// The sum of the edit distances of similar tokens.
    pub edits: f32,
    /// The edits after the first in each token.
    pub extra_edits: f32,
    /// The minimum [`Token::document_frequency`] of the aligned tokens.
    pub document_frequency: u8,
    /// The sum, over pairs of similar tokens, of the log of the lower [`Token::min_trigram_count`].
    pub min_trigram_count: f32,
    /// The information in unmatched tokens that have unmatched counterparts in the other record.
    pub replaced_bits: f32,
    /// The information in unmatched tokens that have no counterpart.
    pub dropped_bits: f32,
    /// Whether a number was replaced by another number, other than a mistyped amount.
    pub has_changed_number: bool,
    /// Whether any token has an exact or a fuzzy match.
    pub has_aligned_token: bool,
    /// Whether the records share only generic words, and each has another word.
    pub shares_only_generic_words: bool,
}

/// A token with no exact match, or two adjacent ones concatenated, since the typo may be a space.
struct Phrase {
    tokens: u128,
    symbols: Range<usize>,
    /// The length of the first token.
    first_len: usize,
    symbol_mask: u32,
    bits: f32,
    min_trigram_count: u8,
    document_frequency: u8,
    /// The column index, if the phrase is a number.
    number_column: Option<u32>,
}

impl Phrase {
    fn is_joined(&self) -> bool {
        self.first_len < self.symbols.len()
    }
}

/// Two phrases that may be spellings of the same text.
struct FuzzyMatch {
    phrases: [usize; 2],
    shared_bits: f32,
    edits: usize,
}

/// Buffers that are reused between alignments.
#[derive(Default)]
pub struct Aligner {
    phrases: [Vec<Phrase>; 2],
    fuzzy_matches: Vec<FuzzyMatch>,
}

impl Aligner {
    pub fn align(&mut self, a: Record<'_>, b: Record<'_>) -> Alignment {
        let mut result = Alignment { document_frequency: u8::MAX, ..Alignment::default() };
        let get_full_set =
            |record: Record<'_>| u128::MAX.unbounded_shr((MAX_TOKENS - record.tokens.len()) as u32);
        let mut unmatched = [get_full_set(a), get_full_set(b)];
        for (i, token) in a.tokens.iter().enumerate() {
            let is_unmatched_equal =
                |(j, other): &(usize, &Token)| other.id == token.id && unmatched[1] >> j & 1 == 1;
            if let Some((j, _)) = b.tokens.iter().enumerate().find(is_unmatched_equal) {
                unmatched = [unmatched[0] ^ 1 << i, unmatched[1] ^ 1 << j];
                result.shared_bits += token.bits;
                result.document_frequency = result.document_frequency.min(token.document_frequency);
            }
        }
        let equal_tokens = get_full_set(a) ^ unmatched[0];
        if is_mistyped_amount([a, b], unmatched) {
            let shared_bits = result.shared_bits + MISTYPED_AMOUNT_BITS;
            return Alignment { shared_bits, edits: 1.0, has_aligned_token: true, ..result };
        }
        let mut changed_columns = 0;
        self.find_fuzzy_matches([a, b], unmatched);
        for fuzzy_match in &self.fuzzy_matches {
            let [x, y] = [0, 1].map(|side| &self.phrases[side][fuzzy_match.phrases[side]]);
            if x.tokens & !unmatched[0] != 0 || y.tokens & !unmatched[1] != 0 {
                continue;
            }
            unmatched = [unmatched[0] ^ x.tokens, unmatched[1] ^ y.tokens];
            result.shared_bits += fuzzy_match.shared_bits;
            result.edits += fuzzy_match.edits as f32;
            result.document_frequency =
                result.document_frequency.min(x.document_frequency.max(y.document_frequency));
            if fuzzy_match.edits > 0 {
                let weight = if is_jamo(a.symbols[x.symbols.start]) { JAMO_WEIGHT } else { 1.0 };
                result.extra_edits += weight * (fuzzy_match.edits - 1) as f32;
                result.min_trigram_count +=
                    f32::from(x.min_trigram_count.min(y.min_trigram_count).max(1)).ln();
            }
            let digits = [iter_digits(a, x), iter_digits(b, y)];
            if fuzzy_match.edits > 0 && digits.iter().all(|d| d.clone().next().is_some()) {
                let [own_symbols, other_symbols] = digits;
                if !own_symbols.eq(other_symbols) {
                    changed_columns |= find_number_columns(a, x.tokens) | find_number_columns(b, y.tokens);
                    result.similar_number_bits += fuzzy_match.shared_bits;
                }
            }
        }
        changed_columns |= find_number_columns(a, unmatched[0]) & find_number_columns(b, unmatched[1]);
        result.has_changed_number = changed_columns != 0;
        result.has_aligned_token = unmatched[0] != get_full_set(a);
        let has_specific_word = |record, set| select_tokens(record, set).any(|token| !token.is_generic);
        result.shares_only_generic_words = has_specific_word(a, unmatched[0])
            && has_specific_word(b, unmatched[1])
            && !has_specific_word(a, get_full_set(a) ^ unmatched[0]);
        let unchanged =
            select_tokens(a, equal_tokens).filter(|token| changed_columns & get_column_bit(token) == 0);
        result.unchanged_column_bits = unchanged.map(|token| token.bits).sum();

        let sum_bits = |min_bits: f32| {
            [(a, unmatched[0]), (b, unmatched[1])]
                .map(|(r, set)| select_tokens(r, set).map(|w| w.bits.max(min_bits)).sum::<f32>())
        };
        let ([x, y], [clamped_x, clamped_y]) = (sum_bits(0.0), sum_bits(MIN_REPLACED_BITS));
        result.replaced_bits = clamped_x.min(clamped_y);
        result.dropped_bits = (x.max(y) - result.replaced_bits).max(0.0);
        result
    }

    /// Lists the fuzzy matches between the `unmatched` tokens, highest score first.
    fn find_fuzzy_matches(&mut self, records: [Record<'_>; 2], unmatched: [u128; 2]) {
        self.fuzzy_matches.clear();
        if unmatched.contains(&0) {
            return;
        }
        (0..2).for_each(|side| build_phrases(records[side], unmatched[side], &mut self.phrases[side]));
        for (i, x) in self.phrases[0].iter().enumerate() {
            for (j, y) in self.phrases[1].iter().enumerate() {
                let symbols =
                    [&records[0].symbols[x.symbols.clone()], &records[1].symbols[y.symbols.clone()]];
                if let Some((shared_bits, edits)) = measure_similarity([x, y], symbols) {
                    self.fuzzy_matches.push(FuzzyMatch { phrases: [i, j], shared_bits, edits });
                }
            }
        }
        let get_score = |fuzzy_match: &FuzzyMatch| fuzzy_match.shared_bits - fuzzy_match.edits as f32;
        self.fuzzy_matches.sort_by(|p, q| get_score(q).total_cmp(&get_score(p)));
    }
}

/// Returns whether the `unmatched` tokens are one number, with two adjacent digits transposed, beside a name.
/// An integer may be an identifier, so it also needs an equal number, such as a date, in another column.
fn is_mistyped_amount(records: [Record<'_>; 2], unmatched: [u128; 2]) -> bool {
    if unmatched.iter().any(|set| set.count_ones() != 1) {
        return false;
    }
    let [x, y] = [0, 1].map(|side| &records[side].tokens[unmatched[side].trailing_zeros() as usize]);
    let (p, q) = (&records[0].symbols[x.span()], &records[1].symbols[y.span()]);
    if !x.is_number || x.column != y.column || p.len() != q.len() {
        return false;
    }
    let mut differences = p.iter().zip(q).filter(|(p, _)| **p != '.').skip_while(|(p, q)| p == q);
    let is_transposed =
        differences.next().zip(differences.next()).is_some_and(|((a, b), (c, d))| (a, b) == (d, c))
            && differences.all(|(p, q)| p == q);
    let is_decimal = p.iter().filter(|&&c| c == '.').count() == 1;
    let tokens = records[0].tokens;
    is_transposed
        && tokens.iter().any(|token| !token.is_number)
        && (is_decimal || tokens.iter().any(|token| token.is_number && token.column != x.column))
}

/// Iterates over the indices of the set bits of `set`, ascending.
fn iter_set_bits(mut set: u128) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

fn select_tokens(record: Record<'_>, set: u128) -> impl Iterator<Item = &Token> + Clone {
    iter_set_bits(set).map(move |index| &record.tokens[index])
}

fn iter_digits<'a>(record: Record<'a>, phrase: &Phrase) -> impl Iterator<Item = &'a char> + Clone + use<'a> {
    record.symbols[phrase.symbols.clone()].iter().filter(|c| c.is_ascii_digit())
}

/// Column indices wrap at 64. A collision only makes the match more conservative.
fn get_column_bit(token: &Token) -> u64 {
    1 << (token.column % 64)
}

fn find_number_columns(record: Record<'_>, set: u128) -> u64 {
    let has_digit = |token: &&Token| record.symbols[token.span()].iter().any(char::is_ascii_digit);
    select_tokens(record, set).filter(has_digit).fold(0, |columns, token| columns | get_column_bit(token))
}

fn build_phrases(record: Record<'_>, unmatched: u128, phrases: &mut Vec<Phrase>) {
    phrases.clear();
    for index in iter_set_bits(unmatched).take(MAX_FUZZY_TOKENS) {
        let token = &record.tokens[index];
        let single = Phrase {
            tokens: 1 << index,
            symbols: token.span(),
            first_len: token.len.into(),
            symbol_mask: token.symbol_mask,
            bits: token.bits,
            min_trigram_count: token.min_trigram_count,
            document_frequency: token.document_frequency,
            number_column: token.is_number.then_some(token.column),
        };
        let next = record
            .tokens
            .get(index + 1)
            .filter(|next| unmatched >> (index + 1) & 1 == 1 && next.column == token.column);
        let joined = next.map(|next| Phrase {
            tokens: 3 << index,
            symbols: single.symbols.start..next.span().end,
            symbol_mask: token.symbol_mask | next.symbol_mask,
            bits: token.bits + next.bits,
            min_trigram_count: token.min_trigram_count.min(next.min_trigram_count),
            document_frequency: token.document_frequency.min(next.document_frequency),
            number_column: single.number_column.filter(|_| next.is_number),
            ..single
        });
        phrases.push(single);
        phrases.extend(joined);
    }
}

/// Returns the shared bits and the edit distance of two phrases, or `None` if they are not similar.
fn measure_similarity([x, y]: [&Phrase; 2], [p, q]: [&[char]; 2]) -> Option<(f32, usize)> {
    if x.number_column != y.number_column {
        return None;
    }
    let (max_len, min_len) = (p.len().max(q.len()), p.len().min(q.len()));
    let joined = x.is_joined() || y.is_joined();
    // `max_edits` grows with length. It is lower for concatenated tokens, or a whole token could count as a
    // typo.
    let max_edits = match (joined, x.number_column) {
        (true, _) => (min_len / 4).min(2),
        (false, Some(_)) => 1 + max_len / 8,
        (false, None) => (max_len - 1) / 2,
    };
    let missing_symbol_count = (x.symbol_mask & !y.symbol_mask)
        .count_ones()
        .max((y.symbol_mask & !x.symbol_mask).count_ones()) as usize;
    if max_len - min_len <= max_edits && missing_symbol_count <= max_edits {
        let is_rotation = |phrase: &Phrase, own_symbols: &[char], other_symbols: &[char]| {
            phrase.number_column.is_none()
                && own_symbols[phrase.first_len..]
                    .iter()
                    .chain(&own_symbols[..phrase.first_len])
                    .eq(other_symbols)
        };
        let is_equal = joined && (p == q || is_rotation(x, p, q) || is_rotation(y, q, p));
        let edits = if is_equal { 0 } else { osa::distance(p.iter().copied(), q.iter().copied()) };
        if edits <= max_edits {
            // A frequent token has many misspellings, so a fuzzy match carries no more information than an
            // exact one.
            let bits = x.bits.min(y.bits);
            // A deletion loses less information than a substitution.
            let lost_symbols = 2.0 * edits as f32 - 0.75 * (max_len - min_len) as f32;
            return Some((bits * (1.0 - lost_symbols / max_len as f32).max(0.0), edits));
        }
    }
    let is_prefix = !joined && x.number_column.is_none() && p[..min_len] == q[..min_len];
    is_prefix.then(|| (x.bits.min(y.bits) / 2.0, 1))
}
