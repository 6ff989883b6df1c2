//! The options of a comparison.

use crate::PerSide;

/// Defines which records match.
#[derive(Clone, Copy, Debug, Default)]
pub struct CompareOptions {
    /// Records have keys, and unmatched records with the same key form changed pairs.
    ///
    /// A record whose key is empty is in no changed pair.
    pub keyed: bool,
    /// With `keyed`: records consist of their key alone, so `unique` never drops one whose key is empty.
    pub key_only: bool,
    /// For each side, whether to keep only the first of several records with the same bytes or key.
    pub unique: PerSide<bool>,
    /// Report the dropped duplicates of the left, so that the rows without a [`RowDiff`](super::RowDiff) are
    /// exactly the matched ones.
    pub mark_duplicates: bool,
    /// Compare every record by its bytes, so that the result depends on no hash.
    pub verify: bool,
}
