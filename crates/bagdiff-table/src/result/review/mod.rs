//! The review of a result: a person's decisions on pairs of unmatched rows, and the totals of columns.

mod accept;
mod decisions;
mod totals;

use bagdiff::{Result, Side};
use bagdiff_read::time::parse_timestamp;
use bagdiff_read::{LogicalType, TypeSystem, Value};

pub(super) use accept::RejectedPairs;
pub use decisions::{Decision, SUGGESTION_SHEET_NAMES, format_identity};
pub use totals::{ColumnTotal, SideTotal};

use super::ComparedTables;
use crate::encoding::normalize::{BasicDates, FormatInference, Normalization};
use crate::fixed_point::parse_fixed_point;
use crate::plan::Plan;

/// The results of the `accept` and `total` options.
#[derive(Default)]
pub struct Review {
    /// The decided rows of the `accept` file, in its order.
    pub decisions: Vec<Decision>,
    /// The sums of each `total` column.
    pub totals: Vec<ColumnTotal>,
}

/// Pairs the accepted rows of `compared`, and then sums its `total` columns.
pub(crate) fn apply_review(mut compared: ComparedTables) -> Result<ComparedTables> {
    if let Some(path) = &compared.plan.options().accept {
        let mut decisions = decisions::read_decisions(path, &compared.resources)?;
        let pairs = accept::find_accepted_pairs(&compared, &mut decisions)?;
        if !pairs.is_empty() {
            compared.result.link_pairs(&pairs, &compared.resources)?;
        }
        compared.review.decisions = decisions;
    }
    compared.review.totals = totals::compute_totals(&compared)?;
    Ok(compared)
}

impl Review {
    /// Returns the number or the date that `value` spells, if it is untyped text in the column `column_index` of
    /// `side`. Loose rules apply as in the comparison; without them, `007` is no number and only ISO 8601 is a date.
    pub fn parse_cell(
        &self,
        plan: &Plan,
        side: Side,
        column_index: usize,
        value: &Value<'_>,
    ) -> Option<Value<'static>> {
        let (Value::Text(text), column) = (value, &plan.schema(side).columns[column_index]) else {
            return None;
        };
        let text = str::from_utf8(text.bytes()).ok()?;
        let is_derived = plan.options().sides[side]
            .derive
            .iter()
            .any(|derived| derived.name.as_ref() == Some(&column.name));
        if column.type_system == TypeSystem::Typed && column.data_type == LogicalType::Text && !is_derived {
            return None;
        }
        let encoded = plan.encoding(side).columns.iter().find(|encoded| encoded.index == column_index);
        let summed = self
            .totals
            .iter()
            .flat_map(|total| &total.readers[side])
            .find(|reader| reader.column_index == column_index);
        // A format can be inferred only for a column that has been read.
        let inference = summed
            .map(|reader| &reader.inference)
            .or(encoded.map(|encoded| &encoded.encoder.format_inference));
        let rules = inference.map_or(Normalization::NONE, |_| plan.options().get_column_rules(&column.name));
        let is_code = text.starts_with('+') || matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        if let Some((amount, _)) =
            parse_fixed_point(text, rules, inference.unwrap_or(&FormatInference::default()))
            && (summed.is_some() || !is_code && !text.contains(['e', 'E']))
        {
            return Some(Value::Decimal(amount.units.try_into().ok()?, amount.scale));
        }
        let dates = encoded.filter(|_| rules.contains(Normalization::DATES));
        parse_timestamp(text.as_bytes())
            .or_else(|| dates?.encoder.format_inference.parse_date(text, BasicDates::Never))
    }
}
