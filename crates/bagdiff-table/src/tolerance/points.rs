//! Rows that differ only in values with a tolerance, as points with one dimension for each such value.

use std::cmp::Ordering;

use bagdiff::{PerSide, Side};

use super::bound::{Bound, Exact, approximate, compare_approximations};
use super::column::{ColumnTolerance, is_integer};
use crate::encoding::cell::decode::{Quantity, RecordLayout};

#[derive(Clone, Copy)]
pub(super) struct Coordinate<'a> {
    pub approximation: f64,
    cell: &'a [u8],
}

pub(super) struct Dimension<'a> {
    layout: RecordLayout,
    tolerance: &'a ColumnTolerance,
    /// The widest tolerance between any two of its values.
    pub bound: Option<&'a Bound>,
    has_integer: PerSide<bool>,
    pub coordinates: PerSide<Vec<Coordinate<'a>>>,
}

impl Dimension<'_> {
    /// Returns whether `bound` applies to every pair of values.
    pub fn is_uniform(&self) -> bool {
        self.has_integer != [true; 2] || self.bound == self.tolerance.integers.as_ref()
    }

    /// Returns an interval that contains the approximation of every value that matches `value`.
    pub fn compute_interval(&self, value: f64) -> [f64; 2] {
        self.bound.map_or([value; 2], |bound| bound.compute_interval(value))
    }

    #[inline]
    pub fn matches(&self, [left, right]: PerSide<usize>) -> bool {
        let (left, right) = (self.coordinates[0][left], self.coordinates[1][right]);
        match self.bound.map(|bound| bound.test_approximations(left.approximation, right.approximation)) {
            Some(Some(false)) => false,
            Some(Some(true)) if self.has_integer != [true; 2] => true,
            _ => left.cell == right.cell || self.tolerance.matches(self.layout, [left.cell, right.cell]),
        }
    }

    /// Returns the exact order of two values.
    #[inline]
    pub fn compare(&self, first: Coordinate<'_>, second: Coordinate<'_>) -> Ordering {
        compare_approximations(first.approximation, second.approximation).unwrap_or_else(|| {
            let decode = |cell| {
                self.tolerance
                    .decode_quantity(self.layout, cell)
                    .as_ref()
                    .map(Exact::from)
                    .unwrap_or_default()
            };
            if first.cell == second.cell {
                Ordering::Equal
            } else {
                decode(first.cell).compare(&decode(second.cell))
            }
        })
    }
}

/// The points of both sides, in input order.
pub(super) struct PointSet<'a> {
    layout: RecordLayout,
    record_indices: PerSide<Vec<usize>>,
    pub dimensions: Vec<Dimension<'a>>,
}

impl<'a> PointSet<'a> {
    pub fn new(layout: RecordLayout) -> Self {
        Self { layout, record_indices: Default::default(), dimensions: Vec::new() }
    }

    /// Adds a point, which must have the same kinds of `coordinates` as the others.
    pub fn push(
        &mut self,
        side: Side,
        record_index: usize,
        coordinates: impl Iterator<Item = (&'a ColumnTolerance, &'a [u8], Quantity)>,
    ) {
        self.record_indices[side].push(record_index);
        for (index, (tolerance, cell, quantity)) in coordinates.enumerate() {
            let bound = tolerance.get_bound(&quantity, true);
            if index == self.dimensions.len() {
                let (layout, has_integer, coordinates) = (self.layout, [false; 2], Default::default());
                self.dimensions.push(Dimension { layout, tolerance, bound, has_integer, coordinates });
            }
            let dimension = &mut self.dimensions[index];
            if is_integer(&quantity) {
                dimension.has_integer[side] = true;
            } else {
                dimension.bound = bound;
            }
            dimension.coordinates[side].push(Coordinate { approximation: approximate(&quantity), cell });
        }
    }

    /// Removes the dimensions in which all points have the same cell. The left must have a point.
    pub fn remove_constant_dimensions(&mut self) {
        self.dimensions.retain(|Dimension { coordinates, .. }| {
            coordinates.iter().flatten().any(|other| other.cell != coordinates[0][0].cell)
        });
    }

    pub fn count_points(&self) -> PerSide<usize> {
        self.record_indices.each_ref().map(Vec::len)
    }

    pub fn get_record_indices(&self, pair: PerSide<usize>) -> PerSide<usize> {
        Side::BOTH.map(|side| self.record_indices[side][pair[side]])
    }

    #[inline]
    pub fn matches(&self, pair: PerSide<usize>) -> bool {
        self.dimensions.iter().all(|dimension| dimension.matches(pair))
    }

    /// Returns the sum of the differences of two points, each as a fraction of its tolerance.
    pub fn measure_distance(&self, [left, right]: PerSide<usize>) -> f64 {
        let measure = |dimension: &Dimension<'_>| {
            let (left, right) =
                (dimension.coordinates[0][left].approximation, dimension.coordinates[1][right].approximation);
            Some((left - right).abs() / dimension.bound?.compute_limit(left, right))
                .filter(|fraction| fraction.is_finite())
        };
        self.dimensions.iter().filter_map(measure).sum()
    }
}
