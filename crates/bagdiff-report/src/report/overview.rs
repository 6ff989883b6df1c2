//! The content of a report, in any format.

use bagdiff::{PerSide, Result, Side};
use bagdiff_table::{ColumnTotal, Diff, DiffKind, FixedPoint, SideTotal};

use super::korean;
use super::table::{DecisionColumns, Table};
use super::wording::{format_kind_heading, is_korean, localize};
use crate::findings::format_findings;
use crate::phrases::format_pair_name;

pub struct Overview<'a> {
    pub diff: &'a Diff,
    /// Why the inputs differ, most important first.
    pub findings: Vec<String>,
    /// The name of each column that changed and in how many rows, most first.
    pub changes: Vec<(String, u64)>,
    /// A table for each kind of difference that the options allow, even if it has no rows.
    pub tables: Vec<Table<'a>>,
}

/// The row counts, or the sums of a column, by status. The last row is the sum of the others.
pub struct Reconciliation {
    pub title: String,
    /// The status, and its figure on each side that it applies to.
    pub rows: Vec<(String, PerSide<Option<FixedPoint>>)>,
}

impl Reconciliation {
    fn new(diff: &Diff, title: String, sides: PerSide<Option<SideTotal>>) -> Self {
        let get_sums = |kind: DiffKind| {
            Side::BOTH.map(|side| match kind {
                DiffKind::Matched => Some(sides[side]?.matched),
                DiffKind::Changed => Some(sides[side]?.changed),
                DiffKind::Only(only) => (only == side).then_some(sides[side]?.unmatched),
            })
        };
        let kinds =
            [DiffKind::Matched, DiffKind::Changed, DiffKind::Only(Side::Left), DiffKind::Only(Side::Right)];
        let kinds = kinds.into_iter().filter(|&kind| kind != DiffKind::Changed || can_have_changes(diff));
        let rows = kinds.map(|kind| (format_kind_heading(diff, kind), get_sums(kind)));
        let all = (localize!(diff, "Total", "합계"), sides.map(|sums| Some(sums?.all)));
        Self { title, rows: rows.chain([all]).collect() }
    }

    /// Returns the left figure, the right figure, and the left minus the right, for one of `rows`.
    pub fn add_difference(&self, [left, right]: PerSide<Option<FixedPoint>>) -> [Option<FixedPoint>; 3] {
        let has_both_sides = self.rows[0].1.iter().all(Option::is_some);
        let difference = left.unwrap_or_default().checked_sub(right.unwrap_or_default());
        [left, right, difference.filter(|_| has_both_sides)]
    }
}

/// Returns whether rows can form changed pairs: by a key, or by a person's decision.
pub fn can_have_changes(diff: &Diff) -> bool {
    diff.columns().key_count > 0 || diff.counts().changed > 0
}

impl<'a> Overview<'a> {
    pub fn new(diff: &'a Diff, decision_columns: DecisionColumns) -> Result<Self> {
        let changes = diff.column_changes()?;
        let mut tables = Vec::from(Side::BOTH.map(|side| Table::from_unmatched(diff, side)));
        tables.extend(can_have_changes(diff).then(|| Table::from_changes(diff, changes)));
        if diff.options().suggest || !diff.review().decisions.is_empty() {
            tables.push(Table::from_suggestions(diff, diff.suggestions()?, decision_columns));
        }
        Ok(Self {
            diff,
            findings: if is_korean(diff) { korean::format_findings(diff)? } else { format_findings(diff)? },
            changes: changes
                .iter()
                .map(|change| (format_pair_name(diff, change.columns), change.row_count))
                .collect(),
            tables,
        })
    }

    pub fn format_status(&self) -> String {
        match (self.diff.counts().equal(), self.diff.equal()) {
            (_, true) => localize!(self.diff, "The lists are equal", "두 목록이 같습니다"),
            (true, false) => localize!(
                self.diff,
                "The rows match, but the columns differ",
                "행은 일치하지만 열이 다릅니다"
            ),
            (false, false) => localize!(self.diff, "The lists differ", "두 목록이 다릅니다"),
        }
    }

    pub fn reconcile_counts(&self) -> Reconciliation {
        let counts = self.diff.counts();
        let count_side = |side: Side| {
            let [all, matched, changed, unmatched] =
                [[counts.left, counts.right][side], counts.matched, counts.changed, counts.only(side)]
                    .map(|count| FixedPoint { units: count.into(), scale: 0 });
            Some(SideTotal { all, matched, changed, unmatched })
        };
        Reconciliation::new(self.diff, localize!(self.diff, "Rows", "건수"), Side::BOTH.map(count_side))
    }

    pub fn reconcile_totals(&self) -> Vec<Reconciliation> {
        let reconcile = |total: &ColumnTotal| Reconciliation::new(self.diff, total.name.clone(), total.sides);
        self.diff.review().totals.iter().map(reconcile).collect()
    }
}
