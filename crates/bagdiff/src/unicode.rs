//! Unicode normalization and case folding, independent of the locale.

mod quick_check;

use std::borrow::Cow;
use std::sync::LazyLock;

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

/// Returns `text` in NFC, borrowed if it is already normalized.
pub fn normalize_nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || passes_quick_check(text.as_bytes()) {
        return text.into();
    }
    let nfc = ComposingNormalizerBorrowed::new_nfc();
    match compose_jamo(text.as_bytes()).and_then(|composed| String::from_utf8(composed).ok()) {
        Some(composed) if is_nfc_inert(composed.as_bytes()) => composed.into(),
        _ => nfc.normalize(text),
    }
}

/// Returns `text`, which must be valid UTF-8, in NFC.
pub fn normalize_nfc_utf8(text: &[u8]) -> Vec<u8> {
    match compose_jamo(text) {
        Some(composed) if is_nfc_inert(&composed) => composed,
        _ => ComposingNormalizerBorrowed::new_nfc().normalize_utf8(text).into_owned().into_bytes(),
    }
}

/// Composes the conjoining jamo of UTF-8 `text` into Hangul syllables. Returns `None` if nothing composes.
/// macOS writes Korean decomposed, and arithmetic is many times faster than the general normalizer.
fn compose_jamo(text: &[u8]) -> Option<Vec<u8>> {
    const JAMO_LEAD: u8 = 0xe1;
    let mut offset = memchr::memchr(JAMO_LEAD, text)?;
    let (mut composed, mut len) = (text.to_vec(), offset);
    // The code point at `offset` minus `first` if it is a jamo, and a large number otherwise.
    let get_jamo_index = |offset: usize, first: u32| match text.get(offset..offset + 3) {
        Some(&[lead, middle, last]) => {
            let low = u32::from(middle & 0x3f) << 6 | u32::from(last & 0x3f);
            (u32::from(lead ^ JAMO_LEAD) << 16 | 0x1000 | low).wrapping_sub(first)
        }
        _ => u32::MAX,
    };
    while offset < text.len() {
        if text[offset] == JAMO_LEAD
            && let (initial @ ..19, vowel @ ..21) =
                (get_jamo_index(offset, 0x1100), get_jamo_index(offset + 3, 0x1161))
        {
            let last = get_jamo_index(offset + 6, 0x11a8);
            let has_final = u32::from(last < 27);
            let syllable = 0xac00 + (initial * 21 + vowel) * 28 + last.wrapping_add(1) * has_final;
            let bytes = [0xe0 | syllable >> 12, 0x80 | syllable >> 6 & 0x3f, 0x80 | syllable & 0x3f];
            composed[len..len + 3].copy_from_slice(&bytes.map(|byte| byte as u8));
            (offset, len) = (offset + 6 + 3 * has_final as usize, len + 3);
        } else {
            composed[len] = text[offset];
            (offset, len) = (offset + 1, len + 1);
        }
    }
    composed.truncate(len);
    (len < text.len()).then_some(composed)
}

/// Returns whether `text`, which must be valid UTF-8, is in NFC.
#[inline]
pub fn is_nfc(text: &[u8]) -> bool {
    passes_quick_check(text) || ComposingNormalizerBorrowed::new_nfc().is_normalized_utf8(text)
}

/// Returns true only if `text` is in NFC.
#[inline]
fn passes_quick_check(text: &[u8]) -> bool {
    // Text that starts in an inert script usually stays in it, and that test is the faster one.
    let prefix = &text[..text.len().min(64)];
    is_nfc_inert(prefix) && (prefix.len() == text.len() || is_nfc_inert(text))
        || quick_check::is_certainly_nfc(text)
}

/// Returns whether every character is in a range that NFC never changes: Latin, basic Cyrillic, Han and Hangul
/// syllables. The first two bytes of a character determine its range.
#[inline]
fn is_nfc_inert(text: &[u8]) -> bool {
    #[inline(always)]
    fn check_bytes(text: &[u8]) -> bool {
        let pairs = text.iter().zip(text.get(1..).unwrap_or_default());
        pairs.fold(true, |is_inert, (&first, &second)| {
            let is_inert_lead =
                (first < 0xcc) | (first & 0xfe == 0xd0) | (first.wrapping_sub(0xe4) <= 0xed - 0xe4);
            is_inert & is_inert_lead & ((first != 0xea) | (second >= 0xb0))
        })
    }
    if text.len() < 256 {
        check_bytes(text)
    } else {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => check_bytes(text))
    }
}

/// Returns `text` in NFD, in which accents are combining marks and Hangul syllables are jamo.
pub fn normalize_nfd(text: &str) -> Cow<'_, str> {
    DecomposingNormalizerBorrowed::new_nfd().normalize(text)
}

/// Returns `text` in NFKD, which also replaces width variants, ligatures and presentation forms.
pub fn normalize_nfkd(text: &str) -> Cow<'_, str> {
    DecomposingNormalizerBorrowed::new_nfkd().normalize(text)
}

/// Returns `text` case-folded and in NFC, so that `STRASSE` equals `Straße`.
pub fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Canonical caseless matching (Unicode D145) decomposes first, because U+0345 folds to a starter.
    normalize_nfc(&CaseMapper::new().fold_string(&normalize_nfd(text))).into_owned()
}

/// Returns `name` case-folded and without word separators, so that `First Name`, `first_name` and `firstName`
/// are equal. A separator between two digits is kept.
pub fn fold_identifier(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    for word in fold_case(name).split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '.')) {
        if folded.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            folded.push('_');
        }
        folded.push_str(word);
    }
    folded
}

/// Returns `text`, which must be in NFC, with full-width and half-width forms replaced by the ordinary ones.
pub fn fold_width(text: &str) -> Cow<'_, str> {
    const FORMS: std::ops::RangeInclusive<char> = '\u{ff00}'..='\u{ffef}';
    static ORDINARY_FORMS: LazyLock<Vec<char>> = LazyLock::new(|| {
        let decompose =
            |form: char| DecomposingNormalizerBorrowed::new_nfkd().normalize_iter([form].into_iter()).last();
        // NFKD also decomposes the macron and the Hangul letters, which are the ordinary forms.
        let decomposable: Vec<_> =
            ('\u{3131}'..='\u{3164}').chain(['¯']).map(|ordinary| (decompose(ordinary), ordinary)).collect();
        let find_ordinary = |form| {
            let decomposed = decompose(form);
            decomposable
                .iter()
                .find(|pair| pair.0 == decomposed)
                .map_or(decomposed.unwrap_or(form), |pair| pair.1)
        };
        FORMS.map(find_ordinary).collect()
    });
    let fold = |character: char| match character {
        '\u{3000}' => ' ',
        _ if FORMS.contains(&character) => ORDINARY_FORMS[character as usize - *FORMS.start() as usize],
        _ => character,
    };
    if text.is_ascii() || text.chars().all(|character| fold(character) == character) {
        return text.into();
    }
    let mut folded = String::with_capacity(text.len());
    folded.extend(text.chars().map(fold));
    // A half-width voicing mark composes with the kana before it.
    if is_nfc(folded.as_bytes()) { folded.into() } else { normalize_nfc(&folded).into_owned().into() }
}

/// Returns `text` in NFC, without the accents of Latin, Greek and Cyrillic letters.
///
/// The marks of other scripts are vowels or distinguish consonants (Devanagari, Thai, kana), and are kept.
pub fn strip_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    // Unicode gives letters with a stroke no decomposition.
    const STROKED: [(char, char); 9] = [
        ('ø', 'o'),
        ('Ø', 'O'),
        ('ł', 'l'),
        ('Ł', 'L'),
        ('đ', 'd'),
        ('Đ', 'D'),
        ('ħ', 'h'),
        ('Ħ', 'H'),
        ('ı', 'i'),
    ];
    let mut stripped = String::with_capacity(text.len());
    let mut after_letter = false;
    for character in normalize_nfd(text).chars() {
        // The same marks negate symbols, and ≠ must not become =.
        if after_letter && ('\u{300}'..='\u{36f}').contains(&character) {
            continue;
        }
        after_letter = character.is_alphabetic();
        stripped.push(STROKED.iter().find(|pair| pair.0 == character).map_or(character, |pair| pair.1));
    }
    normalize_nfc(&stripped).into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            cases: 4000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn nfc_fast_paths_match_the_general_normalizer(
            text in "([\u{1100}-\u{1113}][\u{1160}-\u{1176}][\u{11a7}-\u{11c3}]?|[ae\n가각é\u{301}\u{11a8}ḁ]){0,4}"
        ) {
            let expected = ComposingNormalizerBorrowed::new_nfc().normalize(&text);
            assert_eq!(normalize_nfc(&text), expected);
            assert_eq!(normalize_nfc_utf8(text.as_bytes()), expected.as_bytes());
            assert_eq!(is_nfc(text.as_bytes()), text == expected);
        }
    }
}
