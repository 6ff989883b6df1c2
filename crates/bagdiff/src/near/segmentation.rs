//! Segmentation of text into symbols.

use unicode_segmentation::UnicodeSegmentation;

use super::Unit;
use crate::unicode::normalize_nfc;

/// One symbol of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symbol<'a> {
    Char(char),
    /// At least two characters, so that each symbol has one representation.
    Cluster(&'a str),
}

impl<'a> Symbol<'a> {
    fn new(cluster: &'a str) -> Self {
        let mut chars = cluster.chars();
        match (chars.next(), chars.next()) {
            (Some(c), None) => Self::Char(c),
            _ => Self::Cluster(cluster),
        }
    }
}

/// Returns whether each byte of `text` is one symbol. CR is excluded because CR LF is one grapheme cluster.
#[inline]
pub(super) fn is_single_byte_text(text: &[u8]) -> bool {
    // No early exit, so that the loop vectorises.
    !text.iter().fold(false, |has_other, &byte| has_other | (byte >= 0x80) | (byte == b'\r'))
}

/// Calls `visit` with each symbol of `word`, in order.
#[inline]
pub(super) fn for_each_symbol(word: &str, unit: Unit, mut visit: impl FnMut(Symbol<'_>)) {
    if !word.chars().all(is_standalone) {
        return split_clusters(word, unit, &mut visit);
    }
    for c in word.chars() {
        match unit {
            Unit::Letter => visit(Symbol::Char(c)),
            Unit::Jamo => split_syllable(c, |jamo| visit(Symbol::Char(jamo))),
        }
    }
}

/// Returns whether `c` is in NFC and forms no cluster with another such character, so that text of only these
/// needs neither normalization nor segmentation.
#[inline]
fn is_standalone(c: char) -> bool {
    matches!(c,
        '\0'..='\x0c' | '\x0e'..='\u{2ff}'
        | '\u{388}'..='\u{482}' | '\u{48a}'..='\u{58f}' // Greek, Cyrillic, Armenian
        | '\u{5d0}'..='\u{5ea}' | '\u{620}'..='\u{64a}' // Hebrew, Arabic
        | '\u{1e00}'..='\u{1eff}' | '\u{2010}'..='\u{2027}' // Vietnamese, dashes and quotes
        | '\u{3041}'..='\u{3096}' | '\u{30a0}'..='\u{30ff}' // kana
        | '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' // Han, Hangul
    )
}

fn split_clusters(word: &str, unit: Unit, visit: &mut dyn FnMut(Symbol<'_>)) {
    for cluster in normalize_nfc(word).graphemes(true) {
        if unit == Unit::Letter || !cluster.chars().any(is_hangul) {
            visit(Symbol::new(cluster));
            continue;
        }
        // Each jamo starts a symbol, and a combining mark belongs to the preceding jamo.
        let mut jamo = String::new();
        cluster.chars().for_each(|c| split_syllable(c, |component| jamo.push(component)));
        let mut start = 0;
        for end in jamo.match_indices(is_hangul).skip(1).map(|(index, _)| index).chain([jamo.len()]) {
            visit(Symbol::new(&jamo[start..end]));
            start = end;
        }
    }
}

/// Whether `c` is a Hangul syllable or a conjoining jamo.
fn is_hangul(c: char) -> bool {
    matches!(c, '\u{1100}'..='\u{11ff}' | '\u{a960}'..='\u{a97f}' | '\u{ac00}'..='\u{d7ff}')
}

/// Calls `visit` with each jamo of a Hangul syllable, or with any other character unchanged.
#[inline]
fn split_syllable(c: char, mut visit: impl FnMut(char)) {
    const VOWEL_COUNT: u32 = 21;
    const FINAL_COUNT: u32 = 28;
    if !('\u{ac00}'..='\u{d7a3}').contains(&c) {
        return visit(c);
    }
    let index = u32::from(c) - 0xac00;
    let mut visit_jamo = |code| visit(char::from_u32(code).unwrap_or(c));
    visit_jamo(0x1100 + index / FINAL_COUNT / VOWEL_COUNT);
    visit_jamo(0x1161 + index / FINAL_COUNT % VOWEL_COUNT);
    if index % FINAL_COUNT != 0 {
        visit_jamo(0x11a7 + index % FINAL_COUNT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unicode::normalize_nfd;

    #[test]
    fn standalone_characters_are_nfc_and_form_their_own_clusters() {
        for c in ('\0'..=char::MAX).filter(|&c| is_standalone(c)) {
            let text = format!("a{c}{c}가{c}\n");
            assert_eq!(normalize_nfc(&text), text, "{c:?}");
            assert_eq!(text.graphemes(true).count(), 6, "{c:?}");
        }
    }

    #[test]
    fn syllables_split_as_unicode_decomposes_them() {
        for c in '가'..='힣' {
            let mut jamo = String::new();
            split_syllable(c, |component| jamo.push(component));
            assert_eq!(jamo, normalize_nfd(&c.to_string()));
        }
    }
}
