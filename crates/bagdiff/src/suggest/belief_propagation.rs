//! Belief propagation for the probability of each pair, given that a record is in at most one pair.
//!
//! Unlike a greedy assignment, it discounts a competing record that has a better match elsewhere.

use crate::{Progress, Result};

const ITERATIONS: usize = 8;

/// A possible pair of a left and a right record.
pub struct Candidate {
    /// Indices into the corpus.
    pub records: [usize; 2],
    /// The odds of the pair, ignoring the other candidates of its records.
    pub odds: f64,
    /// For each record, the probability that no other candidate is assigned to it.
    pub availability: [f64; 2],
}

impl Candidate {
    pub fn compute_probability(&self) -> f64 {
        let odds = self.odds * self.availability[0] * self.availability[1];
        odds / (1.0 + odds)
    }

    /// Returns the message from the candidate to its record on `side`.
    fn compute_message(&self, side: usize) -> f64 {
        self.odds * self.availability[1 - side]
    }
}

/// Updates each candidate's `availability`, and returns each record's probability of being unassigned.
///
/// A record with duplicates can be assigned to several candidates, so they do not compete for it.
pub fn propagate_beliefs(
    candidates: &mut [Candidate],
    has_duplicates: &[bool],
    progress: &Progress,
) -> Result<Vec<f64>> {
    let mut message_sums = vec![0.0; has_duplicates.len()];
    for side in (0..2 * ITERATIONS).map(|step| step % 2) {
        progress.check_cancelled()?;
        // Use prefix and suffix sums: subtracting a very large message from a total would lose the others to
        // rounding.
        message_sums.fill(0.0);
        for candidate in candidates.iter_mut() {
            let record = candidate.records[side];
            candidate.availability[side] = message_sums[record];
            message_sums[record] += candidate.compute_message(side);
        }
        message_sums.fill(0.0);
        for candidate in candidates.iter_mut().rev() {
            let record = candidate.records[side];
            let competing_sum = if has_duplicates[record] {
                0.0
            } else {
                candidate.availability[side] + message_sums[record]
            };
            candidate.availability[side] = 1.0 / (1.0 + competing_sum);
            message_sums[record] += candidate.compute_message(side);
        }
    }
    candidates
        .iter()
        .for_each(|candidate| message_sums[candidate.records[0]] += candidate.compute_message(0));
    Ok(message_sums.into_iter().map(|sum| 1.0 / (1.0 + sum)).collect())
}
