//! A lazily filled table of the result of case folding and accent stripping for each character.
//!
//! No character in the table composes with its predecessor, so text can be normalized one character at a time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bagdiff::unicode;

use super::{Normalization, fold_punctuation};

/// Latin, Greek, Cyrillic and Armenian, without combining marks or whitespace other than U+0020. Typographic
/// punctuation is excluded separately.
const SUPPORTED_RANGES: [(char, char); 5] = [
    (' ', '~'),
    ('\u{a1}', '\u{2ff}'),
    ('\u{370}', '\u{482}'),
    ('\u{48a}', '\u{58f}'),
    ('\u{1e00}', '\u{1fff}'),
];
const TABLE_LEN: usize = 0x2000;
const UNSUPPORTED: u64 = u64::MAX;

/// For each combination of the two rules and each code point: 0 until it is computed, and then a
/// [`NormalizedChar`] or [`UNSUPPORTED`].
static TABLES: [[AtomicU64; TABLE_LEN]; 4] = [const { [const { AtomicU64::new(0) }; TABLE_LEN] }; 4];

/// Up to seven bytes of UTF-8, and their length in the last byte.
pub(crate) type NormalizedChar = [u8; 8];

/// The table for one combination of rules.
#[derive(Clone, Copy)]
pub(crate) struct CharTable(Normalization, &'static [AtomicU64; TABLE_LEN]);

impl CharTable {
    #[inline(always)]
    pub fn for_rules(rules: Normalization) -> Self {
        Self(
            rules,
            &TABLES[usize::from(rules.contains(Normalization::CASE))
                + 2 * usize::from(rules.contains(Normalization::ACCENTS))],
        )
    }

    /// Returns the normalized form of the code point, or `None` if it may depend on adjacent characters.
    #[inline(always)]
    pub fn get(self, code: u32) -> Option<NormalizedChar> {
        let entry = match self.1.get(code as usize)?.load(Relaxed) {
            0 => self.compute_entry(code),
            entry => entry,
        };
        (entry != UNSUPPORTED).then_some(entry.to_le_bytes())
    }

    /// Returns `text` normalized, if the table supports all its characters.
    pub fn normalize_text(self, text: &str) -> Option<String> {
        let mut normalized = Vec::with_capacity(text.len() + size_of::<NormalizedChar>());
        for character in text.chars() {
            let (bytes, len) = (self.get(character.into())?, normalized.len());
            normalized.extend_from_slice(&bytes);
            normalized.truncate(len + usize::from(bytes[7]));
        }
        String::from_utf8(normalized).ok()
    }

    #[cold]
    fn compute_entry(self, code: u32) -> u64 {
        let is_supported = |character: &char| {
            SUPPORTED_RANGES.iter().any(|(first, last)| (first..=last).contains(&character))
                && fold_punctuation(*character) == *character
        };
        let character = char::from_u32(code).filter(is_supported).map(String::from);
        let entry =
            character.filter(|character| unicode::is_nfc(character.as_bytes())).and_then(|character| {
                let (normalized, mut bytes) = (self.0.fold_chars(&character), [0; 8]);
                bytes[..7].get_mut(..normalized.len())?.copy_from_slice(normalized.as_bytes());
                bytes[7] = normalized.len() as u8;
                Some(u64::from_le_bytes(bytes))
            });
        self.1[code as usize].store(entry.unwrap_or(UNSUPPORTED), Relaxed);
        entry.unwrap_or(UNSUPPORTED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_matches_whole_string_normalization_in_any_context() {
        for names in ["spaces", "case", "accents", "case,accents"] {
            let rules: Normalization = names.parse().unwrap();
            let table = CharTable::for_rules(rules);
            let supported = ('\0'..'\u{2100}').filter(|&character| table.get(character.into()).is_some());
            assert!(supported.clone().count() > 1500);
            for (character, other) in
                supported.flat_map(|character| "aΣİ¨ᾳ=".chars().map(move |other| (character, other)))
            {
                let text = format!("{other}{character}{other}");
                assert!(unicode::is_nfc(text.as_bytes()) && (character == ' ' || !character.is_whitespace()));
                assert_eq!(
                    table.normalize_text(&text).unwrap(),
                    rules.fold_chars(&text),
                    "{text:?} under {names}"
                );
            }
        }
    }
}
