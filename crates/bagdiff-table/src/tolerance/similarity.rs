//! Pairs the unmatched rows of one key: fewest differing columns, then smallest difference, then input order.

use bagdiff::PerSide;
use bagdiff::compare::GroupRecords;

use super::bound::approximate;
use super::column::{ColumnTolerance, get_kind};
use crate::encoding::cell::decode::{RecordLayout, TextKinds};

/// A cell and, if it is a number or a time, its kind and value.
type DecodedCell<'a> = (&'a [u8], Option<(u8, f64)>);

/// `tolerances` is empty, or has one for each column.
pub(super) fn pair_similar(
    layout: RecordLayout,
    tolerances: &[ColumnTolerance],
    records: GroupRecords<'_>,
) -> Vec<PerSide<usize>> {
    let decode_cell = |cell| {
        let quantity = layout.decode_quantity(cell, TextKinds { numbers: true, times: true });
        (cell, quantity.map(|quantity| (get_kind(&quantity), approximate(&quantity))))
    };
    let [left, right]: PerSide<Vec<DecodedCell<'_>>> = records.map(|records| {
        records.iter().flat_map(|record| layout.iter_cells(record)).map(decode_cell).collect()
    });
    let column_count = left.len() / records[0].len();
    let mut candidates = Vec::with_capacity(records[0].len() * records[1].len());
    for (left_index, left) in left.chunks(column_count).enumerate() {
        for (right_index, right) in right.chunks(column_count).enumerate() {
            let (mut changed_count, mut difference) = (0u32, 0.0);
            for (position, (left, right)) in left.iter().zip(right).enumerate() {
                let is_tolerated = |tolerance: &ColumnTolerance| {
                    !tolerance.is_exact() && tolerance.matches(layout, [left.0, right.0])
                };
                if left.0 != right.0 && !tolerances.get(position).is_some_and(is_tolerated) {
                    changed_count += 1;
                    difference += measure_difference(left.1, right.1);
                }
            }
            // The bits of floats that are not negative have the order of their values.
            candidates.push((changed_count, difference.to_bits(), [left_index, right_index]));
        }
    }
    candidates.sort_unstable();
    let [mut is_left_paired, mut is_right_paired] = records.map(|records| vec![false; records.len()]);
    let mut try_pair = |&[left, right]: &PerSide<usize>| {
        let is_free = !is_left_paired[left] && !is_right_paired[right];
        is_left_paired[left] |= is_free;
        is_right_paired[right] |= is_free;
        is_free
    };
    candidates.into_iter().map(|(.., pair)| pair).filter(|pair| try_pair(pair)).collect()
}

/// A number or a time is closer to any other of its kind than to a value of another kind.
fn measure_difference(left: Option<(u8, f64)>, right: Option<(u8, f64)>) -> f64 {
    match (left, right) {
        (None, None) => 0.0,
        (Some((kind, left)), Some((right_kind, right))) if kind == right_kind => (left - right).abs(),
        _ => f64::INFINITY,
    }
}
