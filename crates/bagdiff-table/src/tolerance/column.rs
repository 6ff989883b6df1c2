//! The tolerance of one column, applied to its cells.

use bagdiff::PerSide;

use super::bound::{Bound, approximate_fraction};
use crate::encoding::cell::decode::{Quantity, RecordLayout, TextKinds};

/// The tolerances for each kind of value in a column. A kind without one is compared exactly.
#[derive(Clone, Debug, Default)]
pub(super) struct ColumnTolerance {
    /// For two integers. It allows no more than `numbers`.
    pub integers: Option<Bound>,
    /// For any other two numbers.
    pub numbers: Option<Bound>,
    /// In seconds.
    pub times: Option<Bound>,
}

/// Returns whether `quantity` is a number that a tolerance without a column name skips, if both values are.
#[inline(always)]
pub(super) fn is_integer(quantity: &Quantity) -> bool {
    matches!(quantity, Quantity::Decimal { is_integer: true, .. })
}

/// Returns a value that is equal for two quantities exactly if they have a difference.
#[inline(always)]
pub(super) fn get_kind(quantity: &Quantity) -> u8 {
    if let Quantity::Time { tag, .. } = *quantity { tag } else { 0 }
}

/// Passes `on_token` the scalars of `cell` in order, each with whether it is a value. The others are the keys of
/// maps, and the first and last byte of each list or map.
#[inline(always)]
pub(super) fn visit_tokens<'a>(
    layout: RecordLayout,
    cell: &'a [u8],
    mut on_token: impl FnMut(&'a [u8], bool),
) {
    fn visit_nested<'a>(cell: &'a [u8], on_token: &mut impl FnMut(&'a [u8], bool)) {
        let Some((is_map, children)) = RecordLayout::Tagged.open_nested(cell) else {
            return on_token(cell, true);
        };
        on_token(&cell[..1], false);
        for (index, child) in RecordLayout::Tagged.iter_cells(children).enumerate() {
            if is_map && index.is_multiple_of(2) {
                on_token(child, false)
            } else {
                visit_nested(child, on_token)
            }
        }
        on_token(&cell[cell.len() - 1..], false);
    }
    if layout.open_nested(cell).is_some() { visit_nested(cell, &mut on_token) } else { on_token(cell, true) }
}

impl ColumnTolerance {
    #[inline(always)]
    pub fn is_exact(&self) -> bool {
        self.numbers.is_none() && self.times.is_none()
    }

    /// Returns the quantity in the scalar `cell`. Text is parsed only as a kind that has a tolerance.
    #[inline(always)]
    pub fn decode_quantity(&self, layout: RecordLayout, cell: &[u8]) -> Option<Quantity> {
        layout
            .decode_quantity(cell, TextKinds { numbers: self.numbers.is_some(), times: self.times.is_some() })
    }

    /// Returns the tolerance between `quantity` and another of its kind, which `is_other_integer` or not.
    #[inline(always)]
    pub fn get_bound(&self, quantity: &Quantity, is_other_integer: bool) -> Option<&Bound> {
        match quantity {
            Quantity::Time { .. } => &self.times,
            _ if is_other_integer && is_integer(quantity) => &self.integers,
            _ => &self.numbers,
        }
        .as_ref()
    }

    /// Returns whether two cells that are not equal are within the tolerance.
    #[inline(always)]
    pub fn matches(&self, layout: RecordLayout, [left, right]: PerSide<&[u8]>) -> bool {
        // NaN and the infinities never get a result from approximations.
        if let Some(bound) = &self.numbers
            && let Some(left) = approximate_fraction(layout, left)
            && let Some(right) = approximate_fraction(layout, right)
            && let Some(is_match) = bound.test_approximations(left, right)
        {
            return is_match;
        }
        self.matches_any_kind(layout, [left, right])
    }

    #[inline(never)]
    fn matches_any_kind(&self, layout: RecordLayout, [left, right]: PerSide<&[u8]>) -> bool {
        if let Some(left) = layout.open_nested(left) {
            return layout
                .open_nested(right)
                .is_some_and(|right| left.0 == right.0 && self.matches_children(left.0, [left.1, right.1]));
        }
        let Some(left) = self.decode_quantity(layout, left) else { return false };
        let Some(right) = self.decode_quantity(layout, right) else { return false };
        get_kind(&left) == get_kind(&right)
            && self.get_bound(&left, is_integer(&right)).is_some_and(|bound| bound.contains(&left, &right))
    }

    fn matches_children(&self, is_map: bool, children: PerSide<&[u8]>) -> bool {
        let [left, mut right] = children.map(|children| RecordLayout::Tagged.iter_cells(children));
        let is_match = left.enumerate().all(|(index, left)| {
            let is_key = is_map && index.is_multiple_of(2);
            right.next().is_some_and(|right| {
                left == right || !is_key && self.matches(RecordLayout::Tagged, [left, right])
            })
        });
        is_match && right.next().is_none()
    }
}
