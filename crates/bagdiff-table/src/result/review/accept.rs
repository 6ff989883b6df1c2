//! Finds the unmatched rows that decisions name. Rows are identified by value, under the loose rules.

use std::collections::VecDeque;

use bagdiff::compare::RowStatus;
use bagdiff::{PerSide, Result, RowId, Side};
use bagdiff_read::{RowCodec, Value};
use foldhash::{HashMap, HashSet};

use super::decisions::{Decision, get_identity_columns, split_identity};
use crate::plan::Plan;
use crate::result::ComparedTables;

/// Of the unmatched rows that share an identity, a decision chooses among the first this many on each side.
const MAX_CANDIDATES: usize = 16;

/// Encodes the values of an identity, so that spellings which the comparison equates have the same bytes.
fn encode_texts(plan: &Plan, side: Side, texts: impl Iterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let (mut bytes, mut columns) = (Vec::new(), plan.encoding(side).compared().iter());
    for text in texts {
        match columns.next() {
            Some(column) => column.encoder.encode(&Value::text(text.as_ref()), false, &mut bytes),
            // No row has this many values.
            None => return Vec::new(),
        }
    }
    bytes
}

fn encode_row(plan: &Plan, side: Side, values: &[Value<'_>]) -> Vec<u8> {
    let columns = get_identity_columns(plan.columns()).iter();
    encode_texts(plan, side, columns.map(|pair| values[pair[side]].to_str().unwrap_or_default()))
}

/// Returns each identity as it is written, and then without the spaces that a person may type around a value.
fn encode_decision(plan: &Plan, decision: &Decision) -> PerSide<[Vec<u8>; 2]> {
    let column_count = get_identity_columns(plan.columns()).len();
    Side::BOTH.map(|side| {
        let texts = split_identity(&decision.identities[side], column_count);
        let trimmed_texts = texts.iter().map(|text| text.trim_matches(' '));
        [encode_texts(plan, side, texts.iter()), encode_texts(plan, side, trimmed_texts)]
    })
}

/// The unmatched rows of one side that have one identity.
#[derive(Default)]
struct Candidates {
    /// How many accepted decisions name the identity.
    decision_count: usize,
    /// The first rows, serialized.
    rows: VecDeque<(RowId, Vec<u8>)>,
}

/// Returns a pair of unmatched rows for each accepted decision that has one, and marks those decisions.
pub(super) fn find_accepted_pairs(
    compared: &ComparedTables,
    decisions: &mut [Decision],
) -> Result<Vec<PerSide<RowId>>> {
    let plan = &compared.plan;
    let accepted = decisions.iter_mut().filter(|decision| decision.is_accepted);
    let accepted: Vec<_> = accepted.map(|decision| (encode_decision(plan, decision), decision)).collect();
    let mut candidates = PerSide::<HashMap<Vec<u8>, Candidates>>::default();
    for side in Side::BOTH.into_iter().filter(|_| !accepted.is_empty()) {
        for identity in accepted.iter().flat_map(|(identities, _)| &identities[side]) {
            candidates[side].entry(identity.clone()).or_default().decision_count += 1;
        }
        collect_candidates(compared, side, &mut candidates[side])?;
    }
    candidates.iter_mut().for_each(|side| side.retain(|_, group| !group.rows.is_empty()));
    let (mut pairs, mut scratch) = (Vec::new(), Default::default());
    for (identities, decision) in accepted {
        let [left, right] = Side::BOTH.map(|side| {
            let [written, trimmed] = &identities[side];
            if candidates[side].contains_key(written) { written } else { trimmed }
        });
        let [left_candidates, right_candidates] = &mut candidates;
        let (Some(left), Some(right)) = (left_candidates.get_mut(left), right_candidates.get_mut(right))
        else {
            continue;
        };
        let count_differences = |&(left_index, right_index): &(usize, usize)| {
            let mut values = [Vec::new(), Vec::new()];
            for (side, row) in [(Side::Left, &left.rows[left_index]), (Side::Right, &right.rows[right_index])]
            {
                RowCodec::read(&mut &row.1[..], plan.schema(side).columns.len(), &mut values[side]);
            }
            plan.iter_changed_positions([&values[0], &values[1]], &mut scratch).count()
        };
        let [left_count, right_count] = [&left, &right].map(|side| side.rows.len().min(MAX_CANDIDATES));
        let index_pairs = (0..left_count).flat_map(|left| (0..right_count).map(move |right| (left, right)));
        if let Some((left_index, right_index)) = index_pairs.min_by_key(count_differences)
            && let Some((left, right)) = left.rows.remove(left_index).zip(right.rows.remove(right_index))
        {
            pairs.push([left.0, right.0]);
            decision.is_applied = true;
        }
    }
    Ok(pairs)
}

/// Adds the unmatched rows of `side` to those of `candidates` that have their identity.
fn collect_candidates(
    compared: &ComparedTables,
    side: Side,
    candidates: &mut HashMap<Vec<u8>, Candidates>,
) -> Result<()> {
    let (mut reader, mut row_diffs) = (compared.inputs.tables()[side].open_reader(), Vec::new());
    for split_index in 0..compared.result.split_counts[side] {
        compared.resources.progress.check_cancelled()?;
        compared.result.read_row_diffs(side, split_index, &mut row_diffs)?;
        let unmatched = row_diffs.iter().filter(|row_diff| row_diff.status == RowStatus::Unmatched);
        let row_indices: Vec<_> = unmatched.map(|row_diff| row_diff.row_index).collect();
        if row_indices.is_empty() {
            continue;
        }
        reader.read(split_index, Some(&row_indices), &mut |batch| {
            for row in batch.iter() {
                if let Some(group) = candidates.get_mut(&encode_row(&compared.plan, side, row.values))
                    && group.rows.len() < group.decision_count + MAX_CANDIDATES
                {
                    let mut serialized = Vec::new();
                    RowCodec::write(&row, &mut serialized);
                    group.rows.push_back((RowId::new(split_index, row.index), serialized));
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// The pairs that must not be suggested.
pub(crate) struct RejectedPairs<'a> {
    plan: &'a Plan,
    identities: HashSet<PerSide<Vec<u8>>>,
}

impl<'a> RejectedPairs<'a> {
    pub fn new(compared: &'a ComparedTables) -> Self {
        let rejected = compared.review.decisions.iter().filter(|decision| !decision.is_accepted);
        let plan = &compared.plan;
        let list_spellings = |decision| {
            let [left, right] = encode_decision(plan, decision);
            left.into_iter().zip(right).map(PerSide::from)
        };
        Self { plan, identities: rejected.flat_map(list_spellings).collect() }
    }

    /// Returns whether the pair of a left and a right row was rejected.
    pub fn contains(&self, rows: PerSide<&[Value<'_>]>) -> bool {
        !self.identities.is_empty()
            && self.identities.contains(&Side::BOTH.map(|side| encode_row(self.plan, side, rows[side])))
    }
}
