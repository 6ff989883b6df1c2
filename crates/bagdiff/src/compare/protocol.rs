//! The checksum protocol, for local and distributed comparisons: filter, prove, and fall back.

use super::checksum::MultisetHash;
use crate::Error;

/// The records that a pass collects for comparison by their bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordSelection {
    /// The records of the mismatched buckets.
    Candidates,
    /// Every record.
    All,
}

/// Collects the records that must be compared by their bytes, and proves that all others match.
///
/// `input_hash` and `has_mismatched_buckets` are results of the checksum pass. `collect_records` reads the inputs
/// again, and returns the selected records with their hash. With `verify`, it is asked for all of them.
///
/// Returns `None` if the sides are equal. Fails with [`Error::InputChanged`] if a pass over all records does not
/// reproduce `input_hash`.
pub fn run_checksum_protocol<T, E: From<Error>>(
    input_hash: MultisetHash,
    has_mismatched_buckets: bool,
    verify: bool,
    mut collect_records: impl FnMut(RecordSelection) -> Result<(T, MultisetHash), E>,
) -> Result<Option<T>, E> {
    if !verify {
        let (candidates, candidate_hash) = if has_mismatched_buckets {
            collect_records(RecordSelection::Candidates).map(|(records, hash)| (Some(records), hash))?
        } else {
            (None, MultisetHash::default())
        };
        if candidate_hash.compute_difference() == input_hash.compute_difference() {
            return Ok(candidates);
        }
        // Either a 32-bit bucket summed to zero by chance, or an input changed. A full pass distinguishes them.
    }
    let (records, hash) = collect_records(RecordSelection::All)?;
    // The sums themselves are not compared, because `input_hash` may omit records that both sides have.
    let is_reproduced = hash.record_counts == input_hash.record_counts
        && hash.compute_difference() == input_hash.compute_difference();
    if is_reproduced { Ok(Some(records)) } else { Err(Error::InputChanged.into()) }
}
