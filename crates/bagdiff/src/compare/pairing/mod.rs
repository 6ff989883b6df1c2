//! Pairs records that are similar but not equal: within a tolerance, or as the closest rows of a repeated key.
//!
//! A tolerance is not transitive, so it has no canonical encoding. Equal records are matched first by
//! [`compare`], and the others are then divided into *groups*, inside which a [`RecordMatcher`] pairs them
//! ([`refine`]). If a sample shows that most records differ, the groups that have exactly one record on each
//! side are matched beforehand, in one pass ([`join`]).

mod groups;
mod join;
mod merge;
mod refine;
mod remainder;

use super::{CompareOptions, CompareResult, compare};
use crate::{PerSide, RecordSource, Resources, Result};

/// If a key has more unmatched records than this on either side, they pair in input order.
pub const MAX_SIMILARITY_GROUP_SIZE: usize = 100;

/// The records of one group on each side, in input order.
pub type GroupRecords<'a> = PerSide<&'a [&'a [u8]]>;

/// Interprets the bytes of records. Every result must depend only on the arguments and on
/// [`update_groups`](Self::update_groups).
pub trait RecordMatcher: Sync {
    /// Returns whether records that are not equal can match. If not, only
    /// [`pair_similar`](Self::pair_similar) is called.
    fn has_tolerance(&self) -> bool;

    /// Returns whether two records match. Those with different keys must not.
    fn is_within_tolerance(&self, records: PerSide<&[u8]>) -> bool;

    /// Returns a hash that is equal for any two records that match.
    fn hash_group(&self, record: &[u8]) -> u64;

    /// Returns whether [`hash_group`](Self::hash_group) was wrong for a record that it has been given, and has now
    /// changed so that it is right. The records are then hashed again.
    fn update_groups(&self) -> bool {
        false
    }

    /// Returns a maximum one-to-one matching of the records that are within tolerance, as indices.
    ///
    /// # Errors
    ///
    /// If the group exceeds a limit.
    fn match_group(&self, records: GroupRecords<'_>) -> Result<Vec<PerSide<usize>>>;

    /// Pairs every record of the smaller side with a different record of the other, as indices. All have one key.
    fn pair_similar(&self, records: GroupRecords<'_>) -> Vec<PerSide<usize>>;
}

/// The arguments that every stage shares.
#[derive(Clone, Copy)]
struct Job<'a> {
    sources: PerSide<&'a dyn RecordSource>,
    is_keyed: bool,
    matcher: &'a dyn RecordMatcher,
    resources: &'a Resources,
}

/// Like [`compare`], and then pairs the unmatched records with `matcher`.
///
/// # Errors
///
/// As for [`compare`], or if a group of records exceeds the memory limit or a limit of `matcher`.
pub fn compare_with_matcher(
    sources: PerSide<&dyn RecordSource>,
    options: CompareOptions,
    matcher: &dyn RecordMatcher,
    resources: &Resources,
) -> Result<CompareResult> {
    let job = Job { sources, is_keyed: options.keyed, matcher, resources };
    let Some(joined) = join::match_unique_pairs(job)? else {
        return refine::refine_result(job, compare(sources, options, resources)?);
    };
    // The remaining records take part of the memory.
    let resources = &Resources { memory: resources.memory / 8 * 7, ..resources.clone() };
    let sources = joined.remainders.each_ref().map(|source| source as &dyn RecordSource);
    let mut result =
        refine::refine_result(Job { sources, resources, ..job }, compare(sources, options, resources)?)?;
    result.counts.add_matches(joined.counts.matched);
    result.counts.within_tolerance += joined.counts.within_tolerance;
    Ok(result)
}
