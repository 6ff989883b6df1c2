//! The loose rules: normalizations of text that make differently formatted values equal.

mod char_table;
pub(crate) mod currency;
mod dates;
pub(crate) mod decimal;
mod inference;
pub(crate) mod numbers;
pub(crate) mod postgres_array;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use bagdiff::unicode;
pub(crate) use char_table::CharTable;
pub(crate) use decimal::Decimal;
pub(crate) use inference::{BasicDates, FormatInference};

/// The strings that represent null under [`Normalization::NULLS`], in any case.
const NULL_MARKERS: [&str; 10] = ["n/a", "na", "#n/a", "<na>", "null", "none", "nan", "nat", "\\n", "-"];

bitflags::bitflags! {
    /// A set of loose rules. It is parsed from and formatted as a list such as `case,spaces`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Normalization: u16 {
        /// Letter case.
        const CASE = 1;
        /// Leading and trailing whitespace, the kind and amount of inner whitespace, and zero-width spaces.
        const SPACES = 1 << 1;
        /// The accents of Latin, Greek and Cyrillic letters.
        const ACCENTS = 1 << 2;
        /// Number formats: leading and trailing zeros, a plus sign, digit grouping and a decimal comma.
        const NUMBERS = 1 << 3;
        /// Date and time formats. A time without a zone is taken as UTC.
        const DATES = 1 << 4;
        /// Representations of a missing value: the empty string, null, `N/A`, `NaN` and similar.
        const NULLS = 1 << 5;
        /// Word order, and a comma after a word.
        const WORDS = 1 << 6;
        /// Full-width and half-width forms.
        const WIDTH = 1 << 7;
        /// Typographic apostrophes, quotation marks and hyphens.
        const PUNCTUATION = 1 << 8;
        /// A spreadsheet formula that is a constant string, such as `="007"`.
        const FORMULAS = 1 << 9;
        /// Spellings of a boolean: `1`, `Y`, `t`, `yes`, `true` and their opposites.
        const BOOLEANS = 1 << 10;
        /// `NUMBERS`, and also currency symbols and accounting negatives. Two different symbols still differ.
        const CURRENCY = 1 << 11;
        /// The letter case and the word separators of column names.
        const HEADERS = 1 << 12;
    }
}

impl Normalization {
    /// No rule.
    pub const NONE: Self = Self::empty();
    /// Every rule.
    pub const ALL: Self = Self::all();

    /// Iterates over the individual rules.
    pub fn rules(self) -> impl DoubleEndedIterator<Item = Self> {
        <Self as bitflags::Flags>::FLAGS
            .iter()
            .map(|flag| *flag.value())
            .filter(move |&rule| self.contains(rule))
    }

    /// Returns the rules that apply to cells, including those that others imply.
    pub(crate) fn to_cell_rules(self) -> Self {
        let implied = if self.contains(Self::CURRENCY) { Self::NUMBERS } else { Self::NONE };
        (self | implied) - Self::HEADERS
    }

    /// Returns `text` in NFC, with all rules applied whose results are text: not those for numbers, dates and booleans.
    pub fn normalize(self, text: &str) -> Cow<'_, str> {
        let text = apply_step(unicode::normalize_nfc(text), |text| self.normalize_notation(text));
        if self.is_null_marker(text.as_bytes()) {
            "".into()
        } else {
            apply_step(text, |text| self.normalize_words(text))
        }
    }

    /// Applies the rules that precede the parsing of a value: `WIDTH`, `PUNCTUATION`, `SPACES` and `FORMULAS`.
    pub(crate) fn normalize_notation(self, text: &str) -> Cow<'_, str> {
        let mut text = if self.contains(Self::WIDTH) { unicode::fold_width(text) } else { text.into() };
        if self.contains(Self::PUNCTUATION) && !text.is_ascii() && text.contains(|c| fold_punctuation(c) != c)
        {
            let mut folded = String::with_capacity(text.len());
            folded.extend(text.chars().map(fold_punctuation));
            text = folded.into();
        }
        let text = apply_step(text, |text| self.normalize_spaces(text));
        if self.contains(Self::FORMULAS)
            && let Some(string) = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'))
            && string.split("\"\"").all(|part| !part.contains('"'))
        {
            return apply_step(string.replace("\"\"", "\"").into(), |text| self.normalize_spaces(text));
        }
        text
    }

    /// Returns the boolean that `text` spells under `BOOLEANS`, in any case.
    #[inline(always)]
    pub(crate) fn parse_boolean(self, text: &[u8]) -> Option<bool> {
        if !self.contains(Self::BOOLEANS) {
            return None;
        }
        let is_word = |word: &[u8]| word.eq_ignore_ascii_case(text);
        match *text {
            [b'1' | b'y' | b'Y' | b't' | b'T'] => Some(true),
            [b'0' | b'n' | b'N' | b'f' | b'F'] => Some(false),
            _ if is_word(b"yes") || is_word(b"true") => Some(true),
            _ => (is_word(b"no") || is_word(b"false")).then_some(false),
        }
    }

    fn normalize_spaces(self, text: &str) -> Cow<'_, str> {
        if !self.contains(Self::SPACES) || text.is_ascii() && has_normalized_spaces(text.as_bytes()) {
            return text.into();
        }
        let mut normalized = String::with_capacity(text.len());
        let is_zero_width = |c| matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}');
        for word in text.split_whitespace().filter(|word| !word.chars().all(is_zero_width)) {
            normalized.extend((!normalized.is_empty()).then_some(' '));
            normalized.extend(word.split(is_zero_width));
        }
        normalized.into()
    }

    #[inline(always)]
    pub(crate) fn is_null_marker(self, text: &[u8]) -> bool {
        self.contains(Self::NULLS)
            && text.len() <= 4
            && NULL_MARKERS.iter().any(|null| null.as_bytes().eq_ignore_ascii_case(text))
    }

    /// Applies `CASE` and `ACCENTS` to `text`.
    fn fold_chars(self, text: &str) -> Cow<'_, str> {
        let mut text = Cow::Borrowed(text);
        if self.contains(Self::CASE) && text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii())
        {
            text = unicode::fold_case(&text).into();
        }
        if self.contains(Self::ACCENTS) { apply_step(text, unicode::strip_accents) } else { text }
    }

    /// Applies `CASE`, `ACCENTS` and `WORDS` to `text`.
    pub(crate) fn normalize_words(self, text: &str) -> Cow<'_, str> {
        let uses_table = self.intersects(Self::CASE | Self::ACCENTS) && !text.is_ascii();
        let from_table = uses_table.then(|| CharTable::for_rules(self).normalize_text(text)).flatten();
        let mut text = from_table.map_or_else(|| self.fold_chars(text), Cow::Owned);
        if self.contains(Self::WORDS) && text.contains(|c: char| c.is_whitespace() || c == ',') {
            let mut words: Vec<_> =
                text.split_whitespace().map(|word| word.strip_suffix(',').unwrap_or(word)).collect();
            words.sort_unstable();
            text = words.join(" ").into();
        }
        text
    }
}

/// Returns the ASCII form of a typographic apostrophe, quotation mark or hyphen, and any other character unchanged.
fn fold_punctuation(character: char) -> char {
    match character {
        '\u{2018}'..='\u{201b}' | '′' | 'ʼ' | '´' | '‹' | '›' => '\'',
        '\u{201c}'..='\u{201f}' | '″' | '«' | '»' => '"',
        '\u{2010}'..='\u{2015}' | '−' => '-',
        _ => character,
    }
}

/// Returns whether the only whitespace in the ASCII `text` is single spaces between words.
#[inline]
fn has_normalized_spaces(text: &[u8]) -> bool {
    let (mut previous, mut needs_change) = (b' ', false);
    for &byte in text {
        needs_change |= (byte < b' ') | (byte == b' ') & (previous == b' ');
        previous = byte;
    }
    !needs_change && (previous != b' ' || text.is_empty())
}

/// Applies `step` to `text`, without copying if `step` changes nothing.
fn apply_step<'a>(text: Cow<'a, str>, step: impl for<'b> Fn(&'b str) -> Cow<'b, str>) -> Cow<'a, str> {
    match step(&text) {
        Cow::Owned(changed) => changed.into(),
        Cow::Borrowed(_) => text,
    }
}

impl FromStr for Normalization {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let parse_rule = |name: &str| match name.trim().to_ascii_uppercase().as_str() {
            "ALL" => Ok(Self::ALL),
            flag_name => Self::from_name(flag_name).ok_or_else(|| {
                format!(
                    "unknown rule {name:?}; expected {}, or all",
                    Self::ALL.to_string().replace(',', ", ")
                )
            }),
        };
        list.split(',').map(parse_rule).collect()
    }
}

impl fmt::Display for Normalization {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect();
        formatter.write_str(&names.join(","))
    }
}
