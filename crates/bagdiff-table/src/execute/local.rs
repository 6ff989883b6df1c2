//! Runs a comparison in this process.

use bagdiff::compare::{CompareOptions, CompareResult, RowDiff, compare, compare_with_matcher};
use bagdiff::{Error, ErrorHint, PerSide, RecordSource, Resources, Result, Side};
use bagdiff_read::Table;

use super::date_order::find_significant_orders;
use super::evidence::check_metadata_rows;
use super::filtered_types::create_plan;
use super::{AmbiguityPolicy, Executor, OpenInputs, run_with_format_inference};
use crate::alignment::select_unaligned_rows;
use crate::encoding::FastPaths;
use crate::options::Options;
use crate::plan::{AmbiguousDates, Plan};
use crate::tolerance::RowMatcher;

/// The result of one run of the engine.
pub(crate) struct RunResult {
    pub result: CompareResult,
    /// How many rows the filter of each side rejected.
    pub rejected_counts: PerSide<u64>,
}

pub(crate) struct LocalExecutor<'a> {
    pub tables: PerSide<&'a dyn Table>,
    pub resources: &'a Resources,
}

impl Executor for LocalExecutor<'_> {
    type Output = RunResult;
    type Error = Error;

    fn run(&mut self, plan: &Plan) -> Result<RunResult> {
        let (options, compare_options) = (plan.options(), plan.compare_options());
        let needs_encoding = compare_options.keyed
            || !options.loose.is_empty()
            || !options.column_loose.is_empty()
            || !plan.tolerances().is_empty()
            || options.sides.iter().any(|side| !side.filters.is_empty())
            || options.disabled_fast_paths.contains(FastPaths::TEXT_LISTS);
        if !needs_encoding && let [Some(left), Some(right)] = self.tables.map(Table::as_record_source) {
            return Ok(RunResult {
                result: compare([left, right], compare_options, self.resources)?,
                rejected_counts: [0; 2],
            });
        }
        let [left, right] = Side::BOTH.map(|side| plan.encode_table(side, self.tables[side]));
        let mut matcher = RowMatcher::new(plan.tolerances(), plan.get_record_layout());
        matcher.is_sparse = plan.encoding(Side::Left).sparse.is_some();
        let result = match select_unaligned_rows(plan, self.tables, self.resources)? {
            None => compare_with_matcher([&left, &right], compare_options, &matcher, self.resources)?,
            Some(selection) => {
                // Most selected rows differ, so a checksum pass would be wasted.
                let options = CompareOptions { verify: true, ..compare_options };
                let [left, right] = selection.restrict_sources([&left, &right]);
                let mut result =
                    compare_with_matcher([&left, &right], options, &matcher, &selection.resources)?;
                result.counts.add_matches(selection.cancelled_count);
                result
            }
        };
        Ok(RunResult { result, rejected_counts: [left.count_rejected_rows(), right.count_rejected_rows()] })
    }

    fn find_significant_orders(
        &self,
        plan: &Plan,
        ambiguities: &[AmbiguousDates],
    ) -> Result<Vec<AmbiguousDates>> {
        find_significant_orders(plan, ambiguities, self.tables, self.resources)
    }

    fn count_matches(output: &RunResult) -> u64 {
        output.result.counts.matched
    }

    fn is_same_result(&mut self, _: &Plan, outputs: [&RunResult; 2]) -> Result<bool> {
        let ([first, second], [mut first_rows, mut second_rows]) =
            (outputs.map(|output| &output.result), Default::default());
        let get_status = |row: &RowDiff| (row.row_index, row.status);
        for side in Side::BOTH {
            for split_index in 0..first.split_counts[side] {
                first.read_row_diffs(side, split_index, &mut first_rows)?;
                second.read_row_diffs(side, split_index, &mut second_rows)?;
                if !first_rows.iter().map(get_status).eq(second_rows.iter().map(get_status)) {
                    return Ok(false);
                }
            }
        }
        Ok(first.counts == second.counts)
    }
}

/// Plans and runs the comparison of `inputs`, again if reading them completes a schema.
pub(crate) fn compare_tables(
    inputs: &mut OpenInputs,
    options: &Options,
    resources: &Resources,
) -> Result<(Plan, RunResult)> {
    check_metadata_rows(inputs.tables().map(Table::schema))?;
    loop {
        let tables = inputs.tables();
        // The options may name a JSON field that first occurs late in its file.
        let mut plan = match create_plan(tables, options, resources) {
            Ok(plan) => plan,
            Err(_) if inputs.infer_full_schemas(resources)? => continue,
            Err(error) => return Err(error),
        };
        seed_formats(&mut plan, tables);
        let run = match check_tolerances(&plan, tables).and_then(|()| {
            run_with_format_inference(
                &mut plan,
                &mut LocalExecutor { tables, resources },
                AmbiguityPolicy::Fail,
            )
        }) {
            Ok(run) => run,
            Err(Error::SchemaMismatch { .. }) if inputs.infer_full_schemas(resources)? => continue,
            Err(error) => return Err(error),
        };
        if !inputs.infer_null_columns(Side::BOTH.map(|side| plan.find_null_candidates(side)), resources)? {
            return check_filters_accept_rows(&plan, &run).map(|()| (plan, run));
        }
    }
}

/// Infers the formats from the first rows of large tables, which usually saves a run in the default formats.
fn seed_formats(plan: &mut Plan, tables: PerSide<&dyn Table>) {
    const MIN_SPLITS: u64 = 4;
    let options = plan.options();
    // Which rows a filter accepts, and so their evidence, may depend on the formats.
    if options.loose.is_empty() && options.column_loose.is_empty()
        || options.sides.iter().any(|side| !side.filters.is_empty())
        || tables.iter().any(|table| table.estimate_size().is_some_and(|size| size.split_count < MIN_SPLITS))
    {
        return;
    }
    for side in Side::BOTH {
        // The callback stops after one batch. The comparison reports any other error.
        let _ = plan.encode_table(side, tables[side]).open_reader().read(0, None, &mut |batch| {
            if batch.spans.is_empty() { Ok(()) } else { Err(Error::Cancelled) }
        });
    }
    plan.resolve_formats(&[]);
}

/// Fails if a tolerance names a column that has no value of its kind.
fn check_tolerances(plan: &Plan, tables: PerSide<&dyn Table>) -> Result<()> {
    let [left, right] = Side::BOTH.map(|side| plan.encode_table(side, tables[side]));
    plan.tolerances().check_named_columns([&left, &right], plan.get_record_layout())
}

/// Fails if a filter rejected every row of a side, which is more likely a typing error than the intent.
fn check_filters_accept_rows(plan: &Plan, run: &RunResult) -> Result<()> {
    let row_counts = [run.result.counts.left, run.result.counts.right];
    let Some(side) =
        Side::BOTH.into_iter().find(|&side| row_counts[side] == 0 && run.rejected_counts[side] > 0)
    else {
        return Ok(());
    };
    let predicates: Vec<_> = plan.options().sides[side].filters.iter().map(ToString::to_string).collect();
    Err(Error::input(&plan.schema(side).name, format!("no row satisfies {}", predicates.join(" and ")))
        .with_hint(ErrorHint::from("check the spelling and the letter case in `where`")))
}
