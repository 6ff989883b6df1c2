//! Fuzzy one-to-one matching of unmatched records.
//!
//! After an exact comparison, records that are only on one side are often the same entities, spelled
//! differently. [`suggest`] proposes such pairs, one to one, with no threshold to set.
//!
//! ```
//! use bagdiff::Resources;
//! use bagdiff::suggest::{UnmatchedRecords, suggest};
//!
//! let make_side = |names: &[&str]| {
//!     let mut side = UnmatchedRecords::new(0, 1);
//!     names.iter().for_each(|name| side.push([name]));
//!     side
//! };
//! let started = make_side(&["Marta Kowalski", "Omar Haddad", "Ingrid Solberg"]);
//! let finished = make_side(&["Solberg Ingrid", "Marta Kowalksi"]);
//!
//! let found = suggest(&started, &finished, &Resources::default())?;
//! let pairs: Vec<_> = found.iter().map(|pair| (pair.left, pair.right)).collect();
//! assert_eq!(pairs, [(2, 0), (0, 1)]); // Omar Haddad has no counterpart.
//! # Ok::<(), bagdiff::Error>(())
//! ```
//!
//! Records are split into tokens, weighted by rarity. An inverted index of blocking keys finds each record's
//! nearest neighbours, whose tokens are aligned in any order. Neighbours on the same side are the negative
//! samples from which the feature weights are fitted. The resulting odds give a one-to-one assignment. Time
//! and memory are linear in the size of the records.

mod align;
mod assign;
mod belief_propagation;
mod features;
mod fit;
mod memory;
mod neighbours;
mod normalize;
mod records;
mod tokens;
mod train;
mod vocabulary;

use align::Aligner;
pub use memory::MemoryEstimate;
pub use records::UnmatchedRecords;
use tokens::Corpus;
use train::NeighbourPair;

use crate::{Error, Resources, Result, near};

/// Below this many distinct records, starting a thread costs more than it saves.
const PARALLEL_THRESHOLD: usize = 1000;
const PAIRS_PER_TASK: usize = 2048;

/// Two unmatched records that probably describe the same entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suggestion {
    /// The index of the left record, in the order of [`UnmatchedRecords::push`].
    pub left: usize,
    /// The index of the right record.
    pub right: usize,
    /// The bag distance of the keys, or of the whole records when there is no key.
    pub distance: usize,
    /// Whether another pair is about as probable. The alternatives are listed too, so only an ambiguous
    /// suggestion shares a record with another.
    pub ambiguous: bool,
}

/// Pairs the records one to one, most probable first. The result does not depend on the thread count.
///
/// # Errors
///
/// [`Error::Usage`] if the sides have different column counts or their [`MemoryEstimate`] exceeds the budget,
/// and [`Error::Cancelled`].
pub fn suggest(
    left: &UnmatchedRecords,
    right: &UnmatchedRecords,
    resources: &Resources,
) -> Result<Vec<Suggestion>> {
    if (left.key_count, left.column_count) != (right.key_count, right.column_count) {
        return Err(Error::usage(format!(
            "both sides of a suggestion must have the same columns, but the left has {} ({} in the key) and the right has {} ({} in the key)",
            left.column_count, left.key_count, right.column_count, right.key_count
        )));
    }
    if left.is_empty() || right.is_empty() {
        return Ok(Vec::new());
    }
    let mut estimate = MemoryEstimate::default();
    for side in [left, right] {
        (0..side.len()).for_each(|record| estimate.add_record(side.iter_cells(record)));
    }
    estimate.check_budget(0, resources)?;
    let progress = &*resources.progress;
    progress.begin_stage("tokenizing unmatched rows", 0);
    let (left_groups, right_groups) = (left.group_duplicates(), right.group_duplicates());

    let records = [(left, &left_groups), (right, &right_groups)]
        .into_iter()
        .flat_map(|(side, groups)| groups.first_records.iter().map(|&record| side.iter_cells(record)));
    let corpus = Corpus::new(records, left.key_count, progress)?;
    let threads = if corpus.len() < PARALLEL_THRESHOLD { 1 } else { resources.threads };
    let pairs = extract_pair_features(&corpus, &Resources { threads, ..resources.clone() })?;
    drop(corpus);

    progress.begin_stage("choosing suggestions", 0);
    let has_duplicates: Vec<_> =
        left_groups.sizes.iter().chain(&right_groups.sizes).map(|&size| size > 1).collect();
    let candidates =
        train::score_candidates(pairs, left_groups.first_records.len(), &has_duplicates, progress)?;
    let assignments = assign::assign_pairs(&candidates, [&left_groups, &right_groups]);

    let mut suggestions = Vec::with_capacity(assignments.len());
    for run in assignments.chunk_by(|a, b| a.groups == b.groups) {
        progress.check_cancelled()?;
        let distance = near::distance(
            left.get_distance_text(run[0].records[0]),
            right.get_distance_text(run[0].records[1]),
        );
        suggestions.extend(run.iter().map(|assignment| {
            let [left, right] = assignment.records;
            Suggestion { left, right, distance, ambiguous: assignment.ambiguous }
        }));
    }
    Ok(suggestions)
}

/// Returns the features of each pair of a record and one of its nearest neighbours, on either side.
fn extract_pair_features(corpus: &Corpus, resources: &Resources) -> Result<Vec<NeighbourPair>> {
    let neighbours = neighbours::find_neighbour_pairs(corpus, resources)?;
    let batches: Vec<_> = neighbours.chunks(PAIRS_PER_TASK).collect();
    resources.progress.begin_stage("comparing unmatched rows", batches.len() as u64);
    let mut pairs = Vec::with_capacity(neighbours.len());
    resources.map_ordered(
        batches.len(),
        Aligner::default,
        |aligner, batch, emit| {
            let compare = |&(a, b): &(u32, u32)| {
                let (first, second) = (corpus.get_record(a as usize), corpus.get_record(b as usize));
                let features = features::extract_features(aligner, first, second, corpus.key_count)?;
                Some(NeighbourPair::new([a, b], features))
            };
            emit(batches[batch].iter().filter_map(compare).collect::<Vec<_>>())
        },
        |batch| {
            pairs.extend(batch);
            Ok(())
        },
    )?;
    Ok(pairs)
}
