//! Finds the normalization rules under which unmatched rows would match.

use std::cmp::Reverse;

use bagdiff::{Result, Side};
use bagdiff_read::{MemoryTable, Table};

use super::ComparedTables;
use super::sample::DifferenceSample;
use crate::encoding::normalize::Normalization;
use crate::execute::{AmbiguityPolicy, LocalExecutor, run_with_format_inference};
use crate::options::Options;
use crate::plan::Plan;

const RARE_RULES: Normalization = Normalization::WIDTH
    .union(Normalization::PUNCTUATION)
    .union(Normalization::FORMULAS)
    .union(Normalization::BOOLEANS)
    .union(Normalization::CURRENCY);

/// Rules under which more rows would match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hint {
    /// The rules to add.
    pub loose: Normalization,
    /// How many more pairs would match, including changed ones.
    pub would_match: u64,
    /// Only a sample of the unmatched rows was tried, so there may be more.
    pub at_least: bool,
}

/// Returns each rule that matches more rows by itself, and then the smallest set that matches the most.
pub(super) fn find_hints(compared: &ComparedTables, sample: &DifferenceSample) -> Result<Vec<Hint>> {
    let (given, at_least) = (compared.plan.options(), !sample.is_complete);
    if sample.changed[0].row_count + sample.unmatched[0].row_count == 0 || given.loose == Normalization::ALL {
        return Ok(Vec::new());
    }
    let [left, right] = Side::BOTH.map(|side| create_sample_table(&compared.plan, sample, side));
    let tables = [left?, right?];
    let mut options = Options { only: None, verify: true, ..given.clone() };
    for side in &mut options.sides {
        (side.unique, side.filters) = (false, Vec::new());
    }
    let mut count_matches = |rules: Normalization| -> Result<u64> {
        options.loose = given.loose | rules;
        let mut executor = LocalExecutor {
            tables: tables.each_ref().map(|table| table as &dyn Table),
            resources: &compared.resources,
        };
        let mut plan = Plan::new(Side::BOTH.map(|side| compared.plan.schema(side)), &options)?;
        Ok(run_with_format_inference(&mut plan, &mut executor, AmbiguityPolicy::MaximizeMatches)?
            .result
            .counts
            .matched)
    };
    // `HEADERS` changes which columns are compared, and a recommendation to rename covers it.
    let mut required = Normalization::ALL - Normalization::HEADERS - given.loose;
    let mut max_matches = count_matches(required)?;
    if max_matches == 0 {
        return Ok(Vec::new());
    }
    // The broadest rules are removed first: `words` would also match what `spaces` does.
    // The rare ones are first removed together, which usually saves a run for each.
    for rule in [RARE_RULES].into_iter().chain(required.rules().rev()) {
        if !required.intersects(rule) {
            continue;
        }
        let match_count = count_matches(required - rule)?;
        if match_count >= max_matches {
            (required, max_matches) = (required - rule, match_count);
        }
    }
    let mut hints = Vec::new();
    for loose in required.rules().filter(|&rule| rule != required) {
        hints.push(Hint { loose, would_match: count_matches(loose)?, at_least });
    }
    hints.sort_by_key(|hint| Reverse(hint.would_match));
    hints.push(Hint { loose: required, would_match: max_matches, at_least });
    hints.retain(|hint| hint.would_match > 0 && !hint.loose.is_empty());
    Ok(hints)
}

fn create_sample_table(plan: &Plan, sample: &DifferenceSample, side: Side) -> Result<MemoryTable> {
    let mut table = MemoryTable::new(plan.schema(side).clone());
    for (line, values) in (1..).zip(sample.changed[side].iter().chain(sample.unmatched[side].iter())) {
        table.push_row(line, &values)?;
    }
    Ok(table)
}
