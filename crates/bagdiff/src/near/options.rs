//! Search options.

/// The maximum distance of a match, and how distance is measured.
///
/// ```
/// use bagdiff::near::{Metric, Options, Unit};
///
/// let osa = Options { metric: Metric::Osa, ..Options::default() };
/// assert_eq!(osa.distance_between("form", "from"), 1);
///
/// let jamo = Options { unit: Unit::Jamo, ..Options::default() };
/// assert_eq!(jamo.distance_between("김민수", "김철수"), 3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The maximum distance of a match. By default, 1.
    pub distance: usize,
    /// Which edits the distance counts.
    pub metric: Metric,
    /// The symbol that one edit inserts, deletes or substitutes.
    pub unit: Unit,
}

impl Default for Options {
    fn default() -> Self {
        Self { distance: 1, metric: Metric::default(), unit: Unit::default() }
    }
}

/// A distance function on words. For any pair, `Bag <= Osa <= Levenshtein`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Metric {
    /// The minimum number of insertions, deletions and substitutions that makes one word an anagram of the
    /// other.
    #[default]
    Bag,
    /// The minimum number of insertions, deletions and substitutions that makes the words equal.
    Levenshtein,
    /// Optimal string alignment: Levenshtein, with a transposition of adjacent symbols as one edit.
    Osa,
}

impl Metric {
    /// The metrics by their names, the default first.
    pub const NAMES: [(&str, Self); 3] =
        [("bag", Self::Bag), ("levenshtein", Self::Levenshtein), ("osa", Self::Osa)];
}

/// What counts as one symbol of a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Unit {
    /// A grapheme cluster of the NFC text.
    #[default]
    Letter,
    /// As `Letter`, but a Hangul syllable is its two or three jamo, as in NFD.
    Jamo,
}

impl Unit {
    /// The units by their names, the default first.
    pub const NAMES: [(&str, Self); 2] = [("letter", Self::Letter), ("jamo", Self::Jamo)];
}
