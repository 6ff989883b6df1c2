//! The totals and the accepted pairs, in the summary and in JSON.

use bagdiff::Side;
use bagdiff_table::{ColumnTotal, Decision, Diff, DiffKind, FixedPoint, SideTotal, format_count};
use serde_json::{Map, Value as Json, json};

use crate::phrases::{describe_kind, get_side_name, quote_value};

/// The summary quotes at most this many decisions that paired nothing.
pub(crate) const MAX_UNAPPLIED_DECISIONS: usize = 10;

/// Iterates over the accepted decisions that paired no rows.
pub(crate) fn iter_unapplied_decisions(diff: &Diff) -> impl Iterator<Item = &Decision> {
    diff.review().decisions.iter().filter(|decision| decision.is_accepted && !decision.is_applied)
}

/// Returns how many decisions paired two rows, and how many are rejections.
pub(crate) fn count_decisions(diff: &Diff) -> [u64; 2] {
    let decisions = diff.review().decisions.iter();
    let applied_count = decisions.clone().filter(|decision| decision.is_applied).count();
    [applied_count as u64, decisions.filter(|decision| !decision.is_accepted).count() as u64]
}

/// Returns the sentences about the `accept` file, and then one for each total.
pub(crate) fn format_review_sentences(diff: &Diff) -> Vec<String> {
    format_decision_sentences(diff)
        .into_iter()
        .chain(diff.review().totals.iter().map(|total| format_total(diff, total)))
        .collect()
}

pub(crate) fn format_decision_sentences(diff: &Diff) -> Vec<String> {
    let Some(path) = diff.options().accept.as_deref().map(std::path::Path::display) else {
        return Vec::new();
    };
    let [applied_count, rejected_count] = count_decisions(diff);
    let mut lines =
        vec![format!("{path}: {} accepted, {rejected_count} rejected", format_count(applied_count, "pair"))];
    let mut unapplied = iter_unapplied_decisions(diff);
    for Decision { line, identities: [left, right], .. } in unapplied.by_ref().take(MAX_UNAPPLIED_DECISIONS) {
        let [left, right] = [left, right].map(|identity| quote_value(identity));
        lines.push(format!(
            "{path}, line {line}: {left} and {right} paired nothing; they are not both unmatched"
        ));
    }
    let remaining = unapplied.count() as u64;
    lines.extend(
        (remaining > 0).then(|| format!("{path}: {} paired nothing", format_count(remaining, "more row"))),
    );
    lines
}

pub(crate) fn format_total(diff: &Diff, total: &ColumnTotal) -> String {
    let counts = diff.counts();
    let sides = || Side::BOTH.into_iter().filter_map(|side| Some((side, total.sides[side]?)));
    let format_pair = |get_sum: fn(SideTotal) -> FixedPoint, status: &str| {
        let mut sums: Vec<_> = sides().map(|(_, sums)| get_sum(sums).to_string()).collect();
        sums.dedup();
        format!("{} {status}", sums.join(" → "))
    };
    let all: Vec<_> =
        sides().map(|(side, sums)| format!("{} {}", sums.all, get_side_name(diff, side))).collect();
    let mut statuses = vec![format_pair(|sums| sums.matched, "matched")];
    statuses.extend((counts.changed > 0).then(|| format_pair(|sums| sums.changed, "changed")));
    let unmatched = sides().filter(|&(side, _)| counts.only(side) > 0);
    statuses.extend(
        unmatched
            .map(|(side, sums)| format!("{} {}", sums.unmatched, describe_kind(diff, DiffKind::Only(side)))),
    );
    format!("total {}: {}: {}", total.name, all.join(", "), statuses.join(", "))
}

/// Returns the JSON field `totals`: for each column, its sums as decimal text.
pub fn convert_totals(diff: &Diff) -> Map<String, Json> {
    let convert_total = |total: &ColumnTotal| {
        let mut object = Map::new();
        let sums =
            total.sides.map(|sums| sums.map(|sums| [sums.all, sums.unmatched, sums.matched, sums.changed]));
        for (index, prefix) in ["", "only_", "matched_", "changed_"].into_iter().enumerate() {
            for side in Side::BOTH {
                object.extend(
                    sums[side]
                        .map(|sums| (format!("{prefix}{}", side.name()), sums[index].to_string().into())),
                );
            }
        }
        (total.name.clone(), object.into())
    };
    diff.review().totals.iter().map(convert_total).collect()
}

/// Returns the JSON fields of the `total` and `accept` options, for those that are set.
pub(crate) fn list_review_fields(diff: &Diff) -> Vec<(&'static str, Json)> {
    let totals = convert_totals(diff);
    let decisions = diff.options().accept.as_ref().map(|_| {
        let convert = |Decision { line, identities: [left, right], .. }: &Decision| json!({"line": line, "left": left, "right": right});
        let ([accepted, rejected], unpaired) = (count_decisions(diff), iter_unapplied_decisions(diff).map(convert));
        ("decisions", json!({"accepted": accepted, "rejected": rejected, "unpaired": Json::from_iter(unpaired)}))
    });
    (!totals.is_empty()).then(|| ("totals", totals.into())).into_iter().chain(decisions).collect()
}
