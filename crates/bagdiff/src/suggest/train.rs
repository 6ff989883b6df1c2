//! Converts features into odds, with weights that are fitted to the two lists.
//!
//! Two records on the same side are assumed to be different entities, so same-side neighbours are negative
//! samples. Features that are as frequent among them as among cross-side pairs carry no information, and any
//! cross-side excess is true pairs. Fitting alternates with belief propagation: each of the `ITERATIONS`
//! rounds weights a training pair by the probability that both records are unassigned, so later rounds fit
//! the low-similarity pairs.

use super::belief_propagation::{Candidate, propagate_beliefs};
use super::features::{DEFAULT_WEIGHTS, Features, MARGIN_FEATURE, Weights, compute_log_odds};
use super::fit::{Model, TrainingPair, WeightOffsets, compute_odds};
use crate::{Progress, Result};

/// The number of rounds of fitting and belief propagation.
const ITERATIONS: usize = 3;
/// The weights are fitted to at most about this many pairs.
const MAX_TRAINING_PAIRS: usize = 10_000;
/// Candidates with lower odds, and training pairs with a lower weight, are discarded.
const PRUNING_THRESHOLD: f64 = 0.01;
/// At this record count, sample weights are halved. The alternatives of a tie are similar, so they form a
/// negative sample, which must not dominate the fit of a small corpus.
const SHRINKAGE_RECORDS: f64 = 10.0;
/// The margin in log odds above which a neighbour no longer competes.
const MAX_MARGIN: f32 = 9.0;

/// Two neighbouring records, as indices into the corpus, in which the left side comes first.
pub struct NeighbourPair {
    records: [u32; 2],
    features: Features,
    /// The log odds under the default weights.
    score: f32,
    /// For each record, the probability that no other pair is assigned to it.
    availability: [f32; 2],
}

impl NeighbourPair {
    pub fn new(records: [u32; 2], features: Features) -> Self {
        Self {
            records,
            features,
            score: compute_log_odds(&DEFAULT_WEIGHTS, &features) as f32,
            availability: [1.0; 2],
        }
    }

    fn is_cross_side(&self, left_count: usize) -> bool {
        self.records.map(|record| (record as usize) < left_count) == [true, false]
    }
}

/// Returns the cross-side pairs with odds above `PRUNING_THRESHOLD`, after belief propagation.
pub fn score_candidates(
    mut pairs: Vec<NeighbourPair>,
    left_count: usize,
    has_duplicates: &[bool],
    progress: &Progress,
) -> Result<Vec<Candidate>> {
    let mut unassigned_probabilities = vec![1.0; has_duplicates.len()];
    let mut candidates = Vec::new();
    let mut offsets = WeightOffsets::default();
    for _ in 0..ITERATIONS {
        update_availability(&mut pairs, &candidates, &unassigned_probabilities);
        update_margins(&mut pairs, unassigned_probabilities.len());
        let model = build_model(&pairs, left_count, &unassigned_probabilities);
        offsets = model.fit_offsets(offsets, progress)?;
        let weights = model.compute_weights(&offsets);
        candidates = select_candidates(&pairs, left_count, &weights);
        unassigned_probabilities = propagate_beliefs(&mut candidates, has_duplicates, progress)?;
    }
    Ok(candidates)
}

/// Sets each pair's `availability`: the probability that no *other* pair is assigned to each record.
///
/// It does not depend on whether the pair itself is cross-side, so the negative samples stay unbiased.
fn update_availability(
    pairs: &mut [NeighbourPair],
    candidates: &[Candidate],
    unassigned_probabilities: &[f64],
) {
    let mut candidates = candidates.iter().peekable();
    for pair in pairs {
        let records = pair.records.map(|record| record as usize);
        let candidate = candidates.next_if(|candidate| candidate.records == records);
        let availability = candidate.map_or_else(
            || records.map(|record| unassigned_probabilities[record]),
            |candidate| candidate.availability,
        );
        pair.availability = availability.map(|availability| availability as f32);
    }
}

/// Sets each pair's margin over the other available neighbours of its records, minus `MAX_MARGIN`.
///
/// In a cluster of similar names every pair has a high score, and only the margin identifies the true one.
fn update_margins(pairs: &mut [NeighbourPair], record_count: usize) {
    // The score of a pair for the record at `end`, adjusted for the availability of the other record.
    let get_adjusted_score = |pair: &NeighbourPair, end: usize| pair.score + pair.availability[1 - end].ln();
    let mut top_scores = vec![[f32::NEG_INFINITY; 2]; record_count];
    for pair in pairs.iter() {
        for (end, record) in pair.records.into_iter().enumerate() {
            let ([first, second], score) = (top_scores[record as usize], get_adjusted_score(pair, end));
            top_scores[record as usize] = [first.max(score), second.max(first.min(score))];
        }
    }
    for pair in pairs {
        let competing_scores = [0, 1].map(|end| {
            let [first, second] = top_scores[pair.records[end] as usize];
            if get_adjusted_score(pair, end) >= first { second } else { first }
        });
        pair.features[MARGIN_FEATURE] = (pair.score - competing_scores[0].max(competing_scores[1]))
            .clamp(-MAX_MARGIN, MAX_MARGIN)
            - MAX_MARGIN;
    }
}

fn select_candidates(pairs: &[NeighbourPair], left_count: usize, weights: &Weights) -> Vec<Candidate> {
    let make_candidate = |pair: &NeighbourPair| Candidate {
        records: pair.records.map(|record| record as usize),
        odds: compute_odds(weights, &pair.features),
        availability: [1.0; 2],
    };
    pairs
        .iter()
        .filter(|pair| pair.is_cross_side(left_count))
        .map(make_candidate)
        .filter(|c| c.odds > PRUNING_THRESHOLD)
        .collect()
}

/// Builds the training set, with each pair weighted by the availability of its records.
fn build_model(pairs: &[NeighbourPair], left_count: usize, unassigned_probabilities: &[f64]) -> Model {
    let get_weight = |pair: &NeighbourPair| f64::from(pair.availability[0] * pair.availability[1]);
    let shrinkage = 1.0 / (1.0 + (SHRINKAGE_RECORDS / unassigned_probabilities.len() as f64).powi(2));
    let make_training_pair = |pair: &NeighbourPair| TrainingPair {
        features: pair.features,
        is_cross_side: pair.is_cross_side(left_count),
        sample_weight: shrinkage * get_weight(pair),
    };
    let iter_informative = || pairs.iter().filter(|pair| get_weight(pair) > PRUNING_THRESHOLD);
    // Some records are always assumed to be unassigned, or the last two would be paired by elimination.
    let [left_unassigned, right_unassigned] =
        [&unassigned_probabilities[..left_count], &unassigned_probabilities[left_count..]].map(|side| {
            let min_unassigned = (side.len() as f64 / 20.0).max(2.0);
            (side.iter().sum::<f64>() + min_unassigned).min(side.len() as f64)
        });
    Model {
        training_pairs: iter_informative()
            .step_by(iter_informative().count() / MAX_TRAINING_PAIRS + 1)
            .map(make_training_pair)
            .collect(),
        negative_ratio: (left_unassigned * (left_unassigned - 1.0)
            + right_unassigned * (right_unassigned - 1.0))
            / (2.0 * left_unassigned * right_unassigned),
        // The number of chance pairs grows faster with the record counts than the number of true pairs.
        intercept: DEFAULT_WEIGHTS[0] - 0.3 * (left_unassigned * right_unassigned).ln(),
    }
}
