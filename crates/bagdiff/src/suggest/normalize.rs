//! Removes the differences of spelling that say nothing about identity.

use std::borrow::Cow;

use crate::unicode;

/// Removes case, accents, width and optional vowel marks, and decomposes Hangul into jamo. ASCII is lowercased
/// later, without a copy.
pub fn normalize_cell(cell: &str) -> Cow<'_, str> {
    if cell.is_ascii() {
        return cell.into();
    }
    let cell = join_syllables(cell);
    if cell.chars().all(|c| c.is_ascii() || is_hangul_syllable(c)) {
        return unicode::normalize_nfd(&cell).into_owned().into();
    }
    let folded = unicode::fold_case(&unicode::normalize_nfkd(&cell));
    unicode::normalize_nfd(&unicode::strip_accents(&folded)).chars().filter_map(fold_variant).collect()
}

fn is_hangul_syllable(c: char) -> bool {
    ('가'..='힣').contains(&c)
}

/// Removes the spaces between single Hangul syllables or Han characters, with which forms pad a name: `김 민 수`.
fn join_syllables(cell: &str) -> Cow<'_, str> {
    let is_syllable =
        |word: &str| word.parse().is_ok_and(|c| is_hangul_syllable(c) || ('一'..='鿿').contains(&c));
    if !cell.split_whitespace().any(is_syllable) {
        return cell.into();
    }
    let words: Vec<_> = cell.split_whitespace().collect();
    let runs = words.chunk_by(|first, second| is_syllable(first) && is_syllable(second));
    runs.map(<[_]>::concat).collect::<Vec<_>>().join(" ").into()
}

/// Maps the variants of a letter or a digit to one, and an optional mark to `None`.
fn fold_variant(c: char) -> Option<char> {
    match c {
        // Hebrew points, the Arabic tatweel, and Arabic vowel marks with the hamza of a decomposed letter.
        '\u{591}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' => None,
        'ي' | 'ى' | 'ے' => Some('ی'),
        'ك' => Some('ک'),
        'ة' | 'ە' | 'ہ' => Some('ه'),
        'ٱ' => Some('ا'),
        '،' | '؛' => Some(','),
        '٠'..='٩' | '۰'..='۹' => char::from_digit(c as u32 % 16, 10),
        // Katakana are 0x60 code points after the same hiragana.
        'ァ'..='ヶ' => char::from_u32(c as u32 - 0x60),
        _ => Some(c),
    }
}
