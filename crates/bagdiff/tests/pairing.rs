//! `compare_with_matcher` against a naive reference, for various thread counts, memory limits and input orders.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bagdiff::compare::{
    CompareOptions, GroupRecords, MAX_SIMILARITY_GROUP_SIZE, RecordMatcher, RowStatus, compare_with_matcher,
};
use bagdiff::{
    Batch, BatchCallback, PerSide, RecordReader, RecordSource, RecordSpan, Resources, Result, Side,
    SizeEstimate,
};

const SPLIT_ROWS: usize = 150;

/// The key, which is empty if it is 0, an exact value, and a value with a tolerance of 1.
type Row = [u32; 3];

fn encode_row(row: &Row) -> Vec<u8> {
    row.map(u32::to_le_bytes).concat()
}

fn decode_row(record: &[u8]) -> Row {
    std::array::from_fn(|index| u32::from_le_bytes(record.as_chunks().0[index]))
}

struct TestSource<'a>(&'a [Row], CompareOptions);

impl RecordSource for TestSource<'_> {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        Some(SizeEstimate::exact(self.0.len() as u64, self.0.len().div_ceil(SPLIT_ROWS)))
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        Box::new(self)
    }
}

impl RecordReader for &TestSource<'_> {
    fn read(
        &mut self,
        split_index: usize,
        selection: Option<&[u32]>,
        on_batch: BatchCallback<'_>,
    ) -> Result<bool> {
        let Some(rows) = self.0.chunks(SPLIT_ROWS).nth(split_index) else { return Ok(false) };
        let create_span = |(row_index, row): (u32, &Row)| {
            let key_len = if self.1.keyed && row[0] != 0 { 4 } else { 0 };
            RecordSpan { start: 12 * row_index, end: 12 * row_index + 12, key_len, row_index }
        };
        let selected =
            (0..).zip(rows).filter(|(index, _)| selection.is_none_or(|selection| selection.contains(index)));
        let (bytes, spans): (Vec<_>, Vec<_>) =
            (rows.iter().flat_map(encode_row).collect(), selected.map(create_span).collect());
        on_batch(Batch { bytes: &bytes, spans: &spans }).map(|()| true)
    }
}

struct TestMatcher {
    has_tolerance: bool,
}

/// Pairs each left row with the free right row of lowest cost, if it has a cost.
fn pair_greedily(
    records: GroupRecords<'_>,
    get_cost: impl Fn(Row, Row) -> Option<u32>,
) -> Vec<PerSide<usize>> {
    let mut free: Vec<_> = records[1].iter().map(|record| decode_row(record)).enumerate().collect();
    let pair_row = |(left_index, left): (usize, &&[u8])| {
        let costs = free
            .iter()
            .enumerate()
            .filter_map(|(offset, &(_, right))| Some((get_cost(decode_row(left), right)?, offset)));
        Some([left_index, free.remove(costs.min()?.1).0])
    };
    records[0].iter().enumerate().filter_map(pair_row).collect()
}

fn is_close(left: Row, right: Row) -> bool {
    left[..2] == right[..2] && left[2].abs_diff(right[2]) <= 1
}

impl RecordMatcher for TestMatcher {
    fn has_tolerance(&self) -> bool {
        self.has_tolerance
    }

    fn is_within_tolerance(&self, records: PerSide<&[u8]>) -> bool {
        is_close(decode_row(records[0]), decode_row(records[1]))
    }

    fn hash_group(&self, record: &[u8]) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(&record[..8])
    }

    fn match_group(&self, records: GroupRecords<'_>) -> Result<Vec<PerSide<usize>>> {
        Ok(pair_greedily(records, |left, right| is_close(left, right).then_some(0)))
    }

    fn pair_similar(&self, records: GroupRecords<'_>) -> Vec<PerSide<usize>> {
        pair_greedily(records, |left, right| Some(left[2].abs_diff(right[2])))
    }
}

#[derive(Debug, Default, PartialEq)]
struct IndexedDiff {
    record_counts: PerSide<u64>,
    within_tolerance: u64,
    unmatched: PerSide<Vec<usize>>,
    changed: Vec<PerSide<usize>>,
}

/// Groups the `remaining` rows, removes the pairs that `find_pairs` forms in each group, and returns those.
fn remove_pairs(
    sides: PerSide<&[Row]>,
    remaining: &mut PerSide<Vec<usize>>,
    get_group: impl Fn(Row) -> Option<Row>,
    find_pairs: impl Fn(GroupRecords<'_>) -> Vec<PerSide<usize>>,
) -> Vec<PerSide<usize>> {
    let (mut groups, mut pairs) = (BTreeMap::<Row, PerSide<Vec<usize>>>::new(), Vec::new());
    for side in Side::BOTH {
        for &index in &remaining[side] {
            get_group(sides[side][index])
                .into_iter()
                .for_each(|group| groups.entry(group).or_default()[side].push(index));
        }
    }
    for members in groups.values() {
        let records = Side::BOTH.map(|side| {
            members[side].iter().map(|&index| encode_row(&sides[side][index])).collect::<Vec<_>>()
        });
        let records = records.each_ref().map(|records| records.iter().map(Vec::as_slice).collect::<Vec<_>>());
        pairs.extend(
            find_pairs([&records[0], &records[1]])
                .iter()
                .map(|pair| Side::BOTH.map(|side| members[side][pair[side]])),
        );
    }
    for side in Side::BOTH {
        let paired: HashSet<_> = pairs.iter().map(|pair| pair[side]).collect();
        remaining[side].retain(|index| !paired.contains(index));
    }
    pairs
}

fn compute_expected(sides: PerSide<&[Row]>, options: CompareOptions, matcher: &TestMatcher) -> IndexedDiff {
    let get_key = |row: Row| (options.keyed && row[0] != 0).then_some([row[0], u32::MAX, 0]);
    let pair_in_order = |records: GroupRecords<'_>| {
        (0..records[0].len().min(records[1].len())).map(|index| [index; 2]).collect()
    };
    let mut unmatched = Side::BOTH.map(|side| {
        let mut seen = HashSet::new();
        let is_kept = |&index: &usize| {
            seen.insert(get_key(sides[side][index]).unwrap_or(sides[side][index])) || !options.unique[side]
        };
        (0..sides[side].len()).filter(is_kept).collect::<Vec<_>>()
    });
    let record_counts = unmatched.each_ref().map(|rows| rows.len() as u64);
    remove_pairs(sides, &mut unmatched, Some, pair_in_order);
    let get_group = |row: Row| matcher.has_tolerance.then_some([row[0], row[1], 0]);
    let tolerated =
        remove_pairs(sides, &mut unmatched, get_group, |records| matcher.match_group(records).unwrap());
    let mut changed = remove_pairs(sides, &mut unmatched, get_key, |records| {
        let is_large = records.iter().any(|records| records.len() > MAX_SIMILARITY_GROUP_SIZE);
        if is_large { pair_in_order(records) } else { matcher.pair_similar(records) }
    });
    changed.sort_by_key(|pair| pair[1]);
    IndexedDiff { record_counts, within_tolerance: tolerated.len() as u64, unmatched, changed }
}

fn compute_actual(
    sides: PerSide<&[Row]>,
    options: CompareOptions,
    matcher: &TestMatcher,
    resources: &Resources,
) -> Result<IndexedDiff> {
    let [left, right] = sides.map(|rows| TestSource(rows, options));
    let result = compare_with_matcher([&left, &right], options, matcher, resources)?;
    let (counts, mut row_diffs) = (result.counts, Vec::new());
    let mut diff = IndexedDiff {
        record_counts: [counts.left, counts.right],
        within_tolerance: counts.within_tolerance,
        ..Default::default()
    };
    for side in Side::BOTH {
        for split_index in 0..result.split_counts[side] {
            result.read_row_diffs(side, split_index, &mut row_diffs)?;
            for row in &row_diffs {
                let index = split_index * SPLIT_ROWS + row.row_index as usize;
                match row.status {
                    RowStatus::Unmatched => diff.unmatched[side].push(index),
                    RowStatus::Changed(left) if side == Side::Right => {
                        diff.changed
                            .push([left.split_index() * SPLIT_ROWS + left.row_index() as usize, index]);
                    }
                    _ => {}
                }
            }
        }
        assert_eq!(counts.only(side), diff.unmatched[side].len() as u64);
        assert_eq!(counts.matched + counts.changed + counts.only(side), diff.record_counts[side]);
        assert_eq!(result.dropped_counts[side] + diff.record_counts[side], sides[side].len() as u64);
    }
    assert_eq!(counts.changed, diff.changed.len() as u64);
    Ok(diff)
}

/// Returns a number below `limit`, from a linear congruential generator.
fn draw_number(state: &mut u64, limit: u32) -> u32 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*state >> 33) as u32 % limit
}

#[test]
fn the_result_equals_the_reference_for_any_order_threads_and_memory() {
    for seed in 0..24 {
        let mut state = seed;
        let mut draw = |limit| draw_number(&mut state, limit);
        let row_count = [300, 2_500, 2_500][seed as usize % 3];
        let mut left: Vec<Row> = (0..row_count)
            .map(|index| match seed % 4 {
                0 => [index + 1, draw(3), draw(9)],
                // A few keys repeat or are empty, after the sample.
                1 => [
                    if index > 1_000 && draw(50) == 0 { draw(2) * draw(index) } else { index + 1 },
                    0,
                    draw(4),
                ],
                2 => [draw(row_count / 5), draw(2), draw(9)],
                _ => [if index % 3 == 2 { 7 } else { index }, draw(400), draw(5)],
            })
            .collect();
        let noise_period = [1, 2, 60][draw(3) as usize];
        let add_noise = |&[key, exact, value]: &Row| {
            (draw(40) > 0).then(|| {
                [
                    key,
                    exact + u32::from(draw(40) == 0),
                    value + u32::from(draw(noise_period) == 0) * (1 + draw(4) / 3),
                ]
            })
        };
        let mut right: Vec<Row> = left.iter().filter_map(add_noise).collect();
        left.retain(|_| draw(60) > 0);
        match draw(4) {
            0 => right.sort_by_cached_key(|_| draw(u32::MAX)),
            1 => right[row_count as usize / 2..].rotate_left(100),
            _ => {}
        }
        let unique = [draw(5) == 0, draw(5) == 0];
        let options =
            CompareOptions { keyed: draw(3) > 0, unique, verify: draw(5) == 0, ..Default::default() };
        let (sides, matcher) = ([&left[..], &right[..]], TestMatcher { has_tolerance: draw(6) > 0 });
        let expected = compute_expected(sides, options, &matcher);
        for (threads, memory) in [(1, 1 << 30), (3, 1 << 30), (2, 1 << 20)] {
            let actual = compute_actual(
                sides,
                options,
                &matcher,
                &Resources { threads, memory, ..Resources::default() },
            );
            assert!(
                actual.unwrap() == expected,
                "seed {seed}, {threads} threads, {memory} bytes, {options:?}"
            );
        }
    }
}

#[test]
fn a_group_that_exceeds_the_memory_limit_is_an_error() {
    let [left, right] =
        [0, 1].map(|offset| (0..1_500).map(|index| [0, 0, 4 * index + offset]).collect::<Vec<Row>>());
    let (resources, matcher) =
        (Resources { memory: 1 << 20, ..Resources::default() }, TestMatcher { has_tolerance: true });
    let error = compute_actual([&left, &right], CompareOptions::default(), &matcher, &resources).unwrap_err();
    assert!(error.to_string().contains("1500 left and 1500 right rows"), "{error}");
}
