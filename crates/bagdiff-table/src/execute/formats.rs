//! Reruns a comparison until each column's date order and decimal separator are known.

use bagdiff::Error;

use crate::plan::{AmbiguousDates, Plan};

/// Every combination of date orders is tried for at most this many columns.
const MAX_COMBINED_COLUMNS: usize = 4;

/// Runs a [`Plan`] on two tables.
pub trait Executor {
    /// The result of one run.
    type Output;
    /// The error of a run.
    type Error: From<Error>;

    /// Compares the tables under the formats that `plan` has inferred.
    fn run(&mut self, plan: &Plan) -> Result<Self::Output, Self::Error>;

    /// Returns the [format evidence](Plan::collect_format_evidence) that other processes gathered in the last run.
    fn collect_format_evidence(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Returns `ambiguities` without those whose date order is proved not to change which rows match.
    fn find_significant_orders(
        &self,
        _plan: &Plan,
        ambiguities: &[AmbiguousDates],
    ) -> Result<Vec<AmbiguousDates>, Self::Error> {
        Ok(ambiguities.to_vec())
    }

    /// Returns how many pairs of rows matched in `output`.
    fn count_matches(output: &Self::Output) -> u64;

    /// Returns whether two runs report the same rows, as `plan` encodes them.
    fn is_same_result(&mut self, plan: &Plan, outputs: [&Self::Output; 2]) -> Result<bool, Self::Error>;
}

/// What to do when the result depends on a date order that the data does not determine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AmbiguityPolicy {
    /// Return an error that names the column.
    Fail,
    /// Return the result that has the most matches.
    MaximizeMatches,
}

/// Compares two tables. One run is enough if no cell is ambiguous, or if the default formats are right.
///
/// # Errors
///
/// If a run fails, or as `policy` says.
pub fn run_with_format_inference<E: Executor>(
    plan: &mut Plan,
    executor: &mut E,
    policy: AmbiguityPolicy,
) -> Result<E::Output, E::Error> {
    let mut output = executor.run(plan)?;
    let (has_changed, ambiguities) = plan.resolve_formats(&executor.collect_format_evidence());
    if has_changed {
        drop(output);
        output = executor.run(plan)?;
    }
    let significant = match ambiguities.len() {
        0 | 1 => ambiguities.clone(),
        _ => executor.find_significant_orders(plan, &ambiguities)?,
    };
    for columns in list_combinations(&significant, &ambiguities) {
        plan.set_month_first(&columns, true);
        let alternative = executor.run(plan)?;
        plan.set_month_first(&columns, false);
        if policy == AmbiguityPolicy::Fail && !executor.is_same_result(plan, [&output, &alternative])? {
            let cause = columns.iter().find(|column| significant.contains(column)).unwrap_or(&columns[0]);
            return Err(plan.make_ambiguity_error(*cause, "the result depends on which").into());
        } else if E::count_matches(&alternative) > E::count_matches(&output) {
            output = alternative;
        }
    }
    if policy == AmbiguityPolicy::Fail && significant.len() > MAX_COMBINED_COLUMNS {
        let reason = format!(
            "the result may depend on which; both orders are tried for at most {MAX_COMBINED_COLUMNS} such columns, got {}",
            significant.len()
        );
        return Err(plan.make_ambiguity_error(significant[0], &reason).into());
    }
    Ok(output)
}

/// Returns the sets of columns to read month first: each subset of the `significant` ones if they are few, and
/// all `ambiguities`, since any of them can change which rows of a repeated key are the most similar.
fn list_combinations(
    significant: &[AmbiguousDates],
    ambiguities: &[AmbiguousDates],
) -> Vec<Vec<AmbiguousDates>> {
    let subset_count = if significant.len() <= MAX_COMBINED_COLUMNS { 1 << significant.len() } else { 0 };
    let select = |mask: usize| {
        (0..significant.len()).filter(|bit| mask >> bit & 1 == 1).map(|bit| significant[bit]).collect()
    };
    let mut combinations: Vec<Vec<_>> = (1..subset_count).map(select).collect();
    if !ambiguities.is_empty() && combinations.last().is_none_or(|last| last != ambiguities) {
        combinations.push(ambiguities.to_vec());
    }
    combinations
}
