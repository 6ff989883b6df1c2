//! Converts pair probabilities into a one-to-one assignment, and detects ties.

use foldhash::HashSet;

use super::belief_propagation::Candidate;
use super::records::DuplicateGroups;

/// The minimum probability of an unambiguous suggestion.
const MIN_PAIR_PROBABILITY: f64 = 0.9;
/// The minimum total probability of a tie. It is lower, since a tie is marked ambiguous.
const MIN_TIE_PROBABILITY: f64 = 0.75;
/// The minimum probability of an alternative, so that a tie among many records yields no suggestion.
const MIN_CANDIDATE_PROBABILITY: f64 = 0.16;
/// A pair ties with a better one if it has at least this fraction of its probability.
const TIE_RATIO: f64 = 0.25;

/// A left and a right record, with their duplicate groups.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub records: [usize; 2],
    pub groups: [usize; 2],
    pub ambiguous: bool,
}

impl Assignment {
    fn new(records: [usize; 2], groups: [usize; 2]) -> Self {
        Self { records, groups, ambiguous: false }
    }
}

/// An assigned candidate, and the alternatives that tie with it.
struct Match {
    pairs: Vec<Assignment>,
    alternatives: Vec<Assignment>,
    probability: f64,
    total_probability: f64,
}

impl Match {
    fn is_accepted(&self) -> bool {
        self.total_probability
            >= if self.alternatives.is_empty() { MIN_PAIR_PROBABILITY } else { MIN_TIE_PROBABILITY }
    }
}

/// The assigned records, by side and duplicate group.
struct AssignmentState<'a> {
    sides: [&'a DuplicateGroups; 2],
    /// Each group's first unassigned record.
    next_unassigned: [Vec<Option<usize>>; 2],
    /// For each group's last assigned record: the index of its match, and the record.
    last_assigned: [Vec<Option<(usize, usize)>>; 2],
    matches: Vec<Match>,
}

impl<'a> AssignmentState<'a> {
    fn new(sides: [&'a DuplicateGroups; 2]) -> Self {
        Self {
            sides,
            next_unassigned: sides.map(|side| side.first_records.iter().copied().map(Some).collect()),
            last_assigned: sides.map(|side| vec![None; side.first_records.len()]),
            matches: Vec::new(),
        }
    }

    /// Pairs as many unassigned records of the two `groups` as possible, and returns whether there were any.
    fn try_assign(&mut self, groups: [usize; 2], probability: f64) -> bool {
        let mut pairs = Vec::new();
        while let (Some(left), Some(right)) =
            (self.next_unassigned[0][groups[0]], self.next_unassigned[1][groups[1]])
        {
            for (side, record) in [left, right].into_iter().enumerate() {
                self.next_unassigned[side][groups[side]] = self.sides[side].next_duplicate[record];
                self.last_assigned[side][groups[side]] = Some((self.matches.len(), record));
            }
            pairs.push(Assignment::new([left, right], groups));
        }
        let is_assigned = !pairs.is_empty();
        self.matches.extend(is_assigned.then_some(Match {
            pairs,
            alternatives: Vec::new(),
            probability,
            total_probability: probability,
        }));
        is_assigned
    }

    /// Adds an unassigned candidate as an alternative to each conflicting match that it ties with.
    fn record_tie(&mut self, groups: [usize; 2], probability: f64) {
        let next_unassigned = [0, 1].map(|side| self.next_unassigned[side][groups[side]]);
        let conflicts = [0, 1]
            .map(|side| self.last_assigned[side][groups[side]].filter(|_| next_unassigned[side].is_none()));
        let get_record = |side: usize| next_unassigned[side].or(conflicts[side].map(|(_, record)| record));
        let Some(records) = get_record(0).zip(get_record(1)) else { return };
        for (match_index, _) in conflicts.into_iter().flatten() {
            let winner = &mut self.matches[match_index];
            if probability >= TIE_RATIO * winner.probability {
                winner.total_probability += probability;
                winner.alternatives.push(Assignment::new(records.into(), groups));
            }
        }
    }

    fn into_assignments(mut self) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        let mut listed_pairs = HashSet::default();
        for mut winner in self.matches.into_iter().filter(Match::is_accepted) {
            // An unassigned duplicate is as probable as the assigned one.
            for (side, next_unassigned) in self.next_unassigned.iter_mut().enumerate() {
                let Some(&(mut alternative)) = winner.pairs.last() else { continue };
                if let Some(duplicate) = next_unassigned[alternative.groups[side]].take() {
                    alternative.records[side] = duplicate;
                    winner.alternatives.push(alternative);
                }
            }
            assignments.extend(winner.pairs);
            assignments.extend(
                winner
                    .alternatives
                    .into_iter()
                    .filter(|alternative| listed_pairs.insert(alternative.records)),
            );
        }
        assignments
    }
}

/// Assigns pairs in descending order of probability. The alternatives of a tie follow it, all marked
/// ambiguous.
pub fn assign_pairs(candidates: &[Candidate], sides: [&DuplicateGroups; 2]) -> Vec<Assignment> {
    let eligible = candidates
        .iter()
        .map(|c| (c, c.compute_probability()))
        .filter(|ranked| ranked.1 >= MIN_CANDIDATE_PROBABILITY);
    let mut ranked: Vec<_> = eligible.collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.odds.total_cmp(&a.0.odds)));

    let get_groups =
        |candidate: &Candidate| [candidate.records[0], candidate.records[1] - sides[0].first_records.len()];
    let mut state = AssignmentState::new(sides);
    ranked.retain(|&(candidate, probability)| !state.try_assign(get_groups(candidate), probability));
    ranked
        .into_iter()
        .for_each(|(candidate, probability)| state.record_tie(get_groups(candidate), probability));

    let mut assignments = state.into_assignments();
    for (side, duplicates) in sides.into_iter().enumerate() {
        let mut use_counts = vec![0u32; duplicates.next_duplicate.len()];
        assignments.iter().for_each(|assignment| use_counts[assignment.records[side]] += 1);
        assignments
            .iter_mut()
            .for_each(|assignment| assignment.ambiguous |= use_counts[assignment.records[side]] > 1);
    }
    assignments
}
