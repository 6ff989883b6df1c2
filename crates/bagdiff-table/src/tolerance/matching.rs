//! Maximum one-to-one matchings of points that are within tolerance, which prefer closer points.

use std::collections::VecDeque;
use std::ops::Range;

use bagdiff::{Error, PerSide, Result, Side};

use super::bound::Bound;
use super::points::{Dimension, PointSet};

/// A set of up to this many points on each side is always matched.
const MAX_UNLIMITED_POINTS: usize = 1_000;
/// A larger set is refused after this many comparisons, and [`COMPARISONS_PER_POINT`] more for each point.
const MAX_COMPARISONS: usize = MAX_UNLIMITED_POINTS * MAX_UNLIMITED_POINTS * 50;
const COMPARISONS_PER_POINT: usize = 200;
/// The closest pairs are matched first if there are at most this many candidates, and two more for each point.
const MAX_SORTED_CANDIDATES: usize = 1 << 18;
/// The sweep uses the most selective of this many dimensions.
const MAX_SWEEP_CHOICES: usize = 8;
const UNMATCHED: usize = usize::MAX;

/// Returns pairs of point indices. Fails if a large set with several dimensions needs too many comparisons.
pub(super) fn find_maximum_matching(points: &PointSet<'_>) -> Result<Vec<PerSide<usize>>> {
    match &points.dimensions[..] {
        [dimension] if dimension.is_uniform() && dimension.bound.is_some_and(Bound::is_monotonic) => {
            Ok(match_sorted(dimension))
        }
        dimensions => {
            let sweeps = dimensions.iter().take(MAX_SWEEP_CHOICES).map(Sweep::new);
            match sweeps.min_by_key(Sweep::count_candidates) {
                Some(sweep) => AugmentingSearch::new(points, sweep).run(),
                None => Ok((0..points.count_points().into_iter().min().unwrap_or(0))
                    .map(|index| [index; 2])
                    .collect()),
            }
        }
    }
}

/// Matches points with one dimension. Matching the lowest pair that is within tolerance is always optimal.
fn match_sorted(dimension: &Dimension<'_>) -> Vec<PerSide<usize>> {
    let orders = dimension.coordinates.each_ref().map(|coordinates| {
        let mut order: Vec<usize> = (0..coordinates.len()).collect();
        order.sort_by(|&first, &second| dimension.compare(coordinates[first], coordinates[second]));
        order
    });
    let to_indices = |ranks: PerSide<usize>| Side::BOTH.map(|side| orders[side][ranks[side]]);
    let get_value = |side: Side, rank: usize| dimension.coordinates[side][orders[side][rank]];
    // Returns the first of `ranks` whose value is at least `target` or, with `is_upper`, exceeds it.
    let find_rank = |side: Side, ranks: Range<usize>, target, is_upper: bool| {
        ranks.start
            + orders[side][ranks].partition_point(|&index| {
                let order = dimension.compare(dimension.coordinates[side][index], target);
                order.is_lt() || is_upper && order.is_eq()
            })
    };

    let (mut pairs, mut ranks, mut ends) = (Vec::new(), [0; 2], orders.each_ref().map(Vec::len));
    while ranks[0] < ends[0] && ranks[1] < ends[1] {
        if dimension.matches(to_indices(ranks)) {
            pairs.push(ranks);
            ranks = ranks.map(|rank| rank + 1);
        } else {
            ranks[usize::from(
                dimension.compare(get_value(Side::Left, ranks[0]), get_value(Side::Right, ranks[1])).is_gt(),
            )] += 1;
        }
    }

    // Each pair has the lowest possible ranks. From the last, each moves up to the closest free values.
    let measure = |[left, right]: PerSide<usize>| {
        (get_value(Side::Left, left).approximation - get_value(Side::Right, right).approximation).abs()
    };
    for pair in pairs.iter_mut().rev() {
        for side in Side::BOTH {
            let free_ranks = pair[side] + 1..ends[side];
            let above =
                find_rank(side, free_ranks.clone(), get_value(side.other(), pair[side.other()]), false);
            for rank in [above - 1, above].into_iter().filter(|rank| free_ranks.contains(rank)) {
                let mut moved = *pair;
                moved[side] = rank;
                if measure(moved) < measure(*pair) && dimension.matches(to_indices(moved)) {
                    *pair = moved;
                }
            }
            // Taking the last of equal values leaves the others to the lower pairs.
            pair[side] = find_rank(side, pair[side] + 1..ends[side], get_value(side, pair[side]), true) - 1;
        }
        ends = *pair;
    }

    // Of equal values, the first in input order are matched.
    let mut starts = [0; 2];
    for pair in &mut pairs {
        let ranks = Side::BOTH
            .map(|side| find_rank(side, starts[side]..pair[side], get_value(side, pair[side]), false));
        (*pair, starts) = (to_indices(ranks), ranks.map(|rank| rank + 1));
    }
    pairs
}

/// The points in the order of one dimension, which limits the pairs that can match.
struct Sweep {
    orders: PerSide<Vec<usize>>,
    /// For each left point, the ranks of the right points that may match it.
    candidates: Vec<Range<usize>>,
}

impl Sweep {
    fn new(dimension: &Dimension<'_>) -> Self {
        let [left, right] = &dimension.coordinates;
        let orders = [left, right].map(|coordinates| {
            let mut order: Vec<usize> = (0..coordinates.len()).collect();
            order.sort_by(|&first, &second| {
                coordinates[first].approximation.total_cmp(&coordinates[second].approximation)
            });
            order
        });
        let find_candidates = |value: f64| {
            let [low, high] = dimension.compute_interval(value);
            orders[1].partition_point(|&index| right[index].approximation < low)
                ..orders[1].partition_point(|&index| right[index].approximation <= high)
        };
        Self {
            candidates: left.iter().map(|coordinate| find_candidates(coordinate.approximation)).collect(),
            orders,
        }
    }

    fn count_candidates(&self) -> usize {
        self.candidates.iter().map(Range::len).sum()
    }
}

/// A set of ranks that can be iterated in time proportional to its size, as ranks are removed.
struct RankSet(Vec<usize>);

impl RankSet {
    fn new(rank_count: usize) -> Self {
        Self((0..=rank_count).collect())
    }

    fn remove(&mut self, rank: usize) {
        self.0[rank] = rank + 1;
    }

    /// Returns the first remaining rank from `rank`, or the original count.
    fn find_next(&mut self, mut rank: usize) -> usize {
        while self.0[rank] != rank {
            self.0[rank] = self.0[self.0[rank]];
            rank = self.0[rank];
        }
        rank
    }
}

/// A greedy matching, completed by augmenting paths. The edges are found as needed and never stored.
struct AugmentingSearch<'a> {
    points: &'a PointSet<'a>,
    sweep: Sweep,
    /// The rank of the partner of each left point.
    right_ranks: Vec<usize>,
    /// The partner of each right rank.
    left_indices: Vec<usize>,
    remaining_comparisons: usize,
}

impl<'a> AugmentingSearch<'a> {
    fn new(points: &'a PointSet<'a>, sweep: Sweep) -> Self {
        let [left_count, right_count] = points.count_points();
        let remaining_comparisons = match left_count.max(right_count) {
            ..=MAX_UNLIMITED_POINTS => usize::MAX,
            _ => MAX_COMPARISONS + COMPARISONS_PER_POINT * (left_count + right_count),
        };
        let (right_ranks, left_indices) = (vec![UNMATCHED; left_count], vec![UNMATCHED; right_count]);
        Self { points, sweep, right_ranks, left_indices, remaining_comparisons }
    }

    fn run(mut self) -> Result<Vec<PerSide<usize>>> {
        if self.sweep.count_candidates()
            <= MAX_SORTED_CANDIDATES + 2 * (self.right_ranks.len() + self.left_indices.len())
        {
            self.match_closest_first();
        } else {
            self.match_lowest_first()?;
        }
        while self.augment()? {}
        let pairs = self.right_ranks.iter().enumerate().filter(|&(_, &rank)| rank != UNMATCHED);
        Ok(pairs.map(|(left, &rank)| [left, self.sweep.orders[1][rank]]).collect())
    }

    fn count_comparisons(&mut self, count: usize) -> Result<()> {
        self.remaining_comparisons = self.remaining_comparisons.checked_sub(count).ok_or_else(|| {
            let [left, right] = self.points.count_points();
            Error::usage(format!(
                "{left} left and {right} right rows differ only in values that have a tolerance, and are too close together \
                 to match; with several such values, the limit is {MAX_UNLIMITED_POINTS} rows on each side"
            ))
            .with_hint("set a `key`, or lower `abs_tol` or `rel_tol`")
        })?;
        Ok(())
    }

    /// Removes from `ranks` and returns the first one from `start` that matches the point `left`.
    fn take_match(&mut self, left: usize, mut start: usize, ranks: &mut RankSet) -> Result<Option<usize>> {
        while let rank = ranks.find_next(start)
            && rank < self.sweep.candidates[left].end
        {
            self.count_comparisons(1)?;
            if self.points.matches([left, self.sweep.orders[1][rank]]) {
                ranks.remove(rank);
                return Ok(Some(rank));
            }
            start = rank + 1;
        }
        Ok(None)
    }

    fn match_closest_first(&mut self) {
        let mut edges = Vec::new();
        for (left, ranks) in self.sweep.candidates.iter().enumerate() {
            let candidates = ranks.clone().map(|rank| ([left, self.sweep.orders[1][rank]], rank));
            // The bits of floats that are not negative have the order of their values.
            edges.extend(candidates.filter(|&(pair, _)| self.points.matches(pair)).map(|(pair, rank)| {
                (self.points.measure_distance(pair).abs().to_bits(), pair.map(|index| index as u32), rank)
            }));
        }
        edges.sort_unstable();
        for (_, [left, _], rank) in edges {
            if self.right_ranks[left as usize] == UNMATCHED && self.left_indices[rank] == UNMATCHED {
                (self.right_ranks[left as usize], self.left_indices[rank]) = (rank, left as usize);
            }
        }
    }

    fn match_lowest_first(&mut self) -> Result<()> {
        let mut free_ranks = RankSet::new(self.left_indices.len());
        for left in std::mem::take(&mut self.sweep.orders[0]) {
            if let Some(rank) = self.take_match(left, self.sweep.candidates[left].start, &mut free_ranks)? {
                (self.right_ranks[left], self.left_indices[rank]) = (rank, left);
            }
        }
        Ok(())
    }

    /// Applies disjoint augmenting paths, found breadth first. Returns false if there is none, so that the
    /// matching is maximum.
    fn augment(&mut self) -> Result<bool> {
        let (left_count, right_count) = (self.right_ranks.len(), self.left_indices.len());
        self.count_comparisons(left_count + right_count)?;
        let (mut unvisited, mut predecessors) = (RankSet::new(right_count), vec![UNMATCHED; right_count]);
        let (mut queue, mut has_augmented) = (VecDeque::new(), false);
        for root in 0..left_count {
            queue.clear();
            queue.extend((self.right_ranks[root] == UNMATCHED).then_some(root));
            'search: while let Some(left) = queue.pop_front() {
                let mut start = self.sweep.candidates[left].start;
                while let Some(mut rank) = self.take_match(left, start, &mut unvisited)? {
                    (predecessors[rank], start) = (left, rank + 1);
                    if self.left_indices[rank] != UNMATCHED {
                        queue.push_back(self.left_indices[rank]);
                        continue;
                    }
                    while rank != UNMATCHED {
                        self.left_indices[rank] = predecessors[rank];
                        rank = std::mem::replace(&mut self.right_ranks[predecessors[rank]], rank);
                    }
                    has_augmented = true;
                    break 'search;
                }
            }
        }
        Ok(has_augmented)
    }
}
