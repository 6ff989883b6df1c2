//! The engine against a naive reference, for various thread counts, split sizes and memory limits.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bagdiff::compare::{
    BucketChecksums, CompareOptions, CompareResult, Hasher, RowStatus, compare, compare_with_hasher,
    hash_source,
};
use bagdiff::judge::diff_by_sorting;
use bagdiff::{
    Batch, BatchCallback, Error, RecordReader, RecordSource, RecordSpan, Resources, Result, Side,
    SizeEstimate, diff, diff_slices,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A key, which may be empty, and a value.
type Row = (String, String);

struct TestSource {
    rows: Vec<Row>,
    split_rows: usize,
    size_known: bool,
    /// After this many reads, every row has other bytes.
    stable_reads: usize,
    read_count: AtomicUsize,
}

impl TestSource {
    fn new(rows: &[Row], split_rows: usize) -> Self {
        Self {
            rows: rows.into(),
            split_rows,
            size_known: true,
            stable_reads: usize::MAX,
            read_count: 0.into(),
        }
    }
}

impl RecordSource for TestSource {
    fn estimate_size(&self) -> Option<SizeEstimate> {
        let split_count = self.rows.len().div_ceil(self.split_rows);
        self.size_known.then_some(SizeEstimate::exact(self.rows.len() as u64, split_count))
    }

    fn open_reader(&self) -> Box<dyn RecordReader + '_> {
        Box::new(self)
    }
}

impl RecordReader for &TestSource {
    fn read(
        &mut self,
        split_index: usize,
        selection: Option<&[u32]>,
        on_batch: BatchCallback<'_>,
    ) -> Result<bool> {
        let Some(rows) = self.rows.chunks(self.split_rows).nth(split_index) else { return Ok(false) };
        let changed = self.read_count.fetch_add(1, Relaxed) >= self.stable_reads;
        let (mut bytes, mut spans) = (Vec::new(), Vec::new());
        for (row, (key, value)) in (0..)
            .zip(rows)
            .filter(|(row, _)| selection.is_none_or(|selection| selection.binary_search(row).is_ok()))
        {
            let start = bytes.len() as u32;
            bytes.extend(format!("{key}|{value}{}", if changed { "!" } else { "" }).bytes());
            spans.push(RecordSpan {
                start,
                end: bytes.len() as u32,
                key_len: key.len() as u32,
                row_index: row,
            });
        }
        spans.chunks(Batch::MAX_RECORDS).try_for_each(|spans| on_batch(Batch { bytes: &bytes, spans }))?;
        Ok(true)
    }
}

/// By index: the unmatched rows with their multiplicities, the changed pairs, and the left's dropped duplicates.
#[derive(Debug, Default, PartialEq)]
struct IndexedDiff {
    unmatched: [Vec<(usize, [u64; 2])>; 2],
    changed: Vec<[usize; 2]>,
    duplicates: Vec<usize>,
    kept: [u64; 2],
}

fn compute_expected(sides: [&[Row]; 2], options: CompareOptions) -> IndexedDiff {
    let identity = |row: &Row| {
        if options.keyed && !row.0.is_empty() { (row.0.clone(), String::new()) } else { row.clone() }
    };
    let (mut indexed, mut multiplicities) = (IndexedDiff::default(), HashMap::<Row, [u64; 2]>::new());
    let kept = [0, 1].map(|side| {
        let mut seen = HashSet::new();
        let (kept, dropped): (Vec<usize>, _) = (0..sides[side].len()).partition(|&index| {
            seen.insert(identity(&sides[side][index]))
                || !options.unique[side]
                || options.keyed && options.key_only && sides[side][index].0.is_empty()
        });
        kept.iter()
            .for_each(|&index| multiplicities.entry(identity(&sides[side][index])).or_default()[side] += 1);
        indexed.duplicates.extend(dropped.into_iter().filter(|_| side == 0 && options.mark_duplicates));
        kept
    });
    let rows = [0, 1].map(|side| kept[side].iter().map(|&index| &sides[side][index]).collect::<Vec<_>>());
    let difference = diff_by_sorting(&rows[0], &rows[1]);
    let mut left: Vec<_> = difference.only_left.iter().map(|&index| kept[0][index]).collect();
    let mut right: Vec<_> = difference.only_right.iter().map(|&index| kept[1][index]).collect();
    let mut unpaired = HashMap::<&str, VecDeque<usize>>::new();
    for &index in right.iter().filter(|&&index| options.keyed && !sides[1][index].0.is_empty()) {
        unpaired.entry(&sides[1][index].0).or_default().push_back(index);
    }
    left.retain(|&index| {
        let right_index = unpaired.get_mut(&*sides[0][index].0).and_then(VecDeque::pop_front);
        indexed.changed.extend(right_index.map(|right_index| [index, right_index]));
        right_index.is_none()
    });
    let paired: HashSet<_> = indexed.changed.iter().map(|pair| pair[1]).collect();
    right.retain(|index| !paired.contains(index));
    for (side, unmatched) in [left, right].into_iter().enumerate() {
        let count = |row: &Row| {
            if options.keyed && row.0.is_empty() { [0, 0] } else { multiplicities[&identity(row)] }
        };
        indexed.unmatched[side] =
            unmatched.into_iter().map(|index| (index, count(&sides[side][index]))).collect();
    }
    IndexedDiff { kept: kept.map(|kept| kept.len() as u64), ..indexed }
}

fn collect_actual(result: &CompareResult, split_rows: usize) -> IndexedDiff {
    let (counts, mut row_diffs) = (result.counts, Vec::new());
    let mut indexed = IndexedDiff { kept: [counts.left, counts.right], ..IndexedDiff::default() };
    for side in Side::BOTH {
        for split_index in 0..result.split_counts[side] {
            result.read_row_diffs(side, split_index, &mut row_diffs).unwrap();
            for row_diff in &row_diffs {
                let index = split_index * split_rows + row_diff.row_index as usize;
                match row_diff.status {
                    RowStatus::Unmatched => indexed.unmatched[side].push((index, row_diff.multiplicity)),
                    RowStatus::Duplicate => indexed.duplicates.push(index),
                    RowStatus::Changed(_) if side == Side::Left => {}
                    RowStatus::Changed(left) => indexed
                        .changed
                        .push([left.split_index() * split_rows + left.row_index() as usize, index]),
                }
            }
        }
    }
    indexed.changed.sort_unstable();
    let sizes = [indexed.unmatched[0].len(), indexed.unmatched[1].len(), indexed.changed.len()]
        .map(|row_count| row_count as u64);
    assert_eq!([counts.only_left, counts.only_right, counts.changed], sizes);
    assert_eq!(counts.right, counts.matched + counts.changed + counts.only_right);
    indexed
}

/// Generates `row_count` left rows, and a shuffled copy in which one row in `mutation_interval` is mutated.
fn generate_sides(
    mut seed: u64,
    row_count: usize,
    key_count: u64,
    value_count: u64,
    mutation_interval: u64,
    keyed: bool,
) -> [Vec<Row>; 2] {
    let mut random_below = |bound: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % bound
    };
    // Lengths cross the sizes at which hashing and copying change their code path.
    let value = |n: u64| format!("{n}{}", "x".repeat((n * 7 % 61) as usize));
    let key = |n: u64| if keyed && n % 11 != 10 { format!("k{n}") } else { String::new() };
    let left: Vec<Row> =
        (0..row_count).map(|_| (key(random_below(key_count)), value(random_below(value_count)))).collect();
    let mut right = Vec::new();
    for row in &left {
        match (random_below(mutation_interval), random_below(3)) {
            (0, 0) => {}
            (0, 1) => right.push((row.0.clone(), value(random_below(2 * value_count)))),
            (0, _) => right.extend([row.clone(), row.clone()]),
            _ => right.push(row.clone()),
        }
    }
    (1..right.len()).for_each(|index| right.swap(index, random_below(index as u64 + 1) as usize));
    [left, right]
}

fn select_one<T: Clone + std::fmt::Debug + 'static>(choices: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop::sample::select(choices.to_vec())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 160,
        rng_seed: RngSeed::Fixed(10_546),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_engine_matches_the_sorting_reference(
        (seed, row_count) in (any::<u64>(), select_one(&[0, 1, 7, 300, 3_000, 12_000])),
        (key_count, value_count, mutation_interval) in (select_one(&[1, 40, 1 << 20]), select_one(&[1, 50, 1 << 20]), select_one(&[1, 20, 4_000])),
        (keyed, key_only, mark_duplicates, size_known) in any::<(bool, bool, bool, bool)>(),
        (unique, verify) in ([prop::bool::weighted(0.2), prop::bool::weighted(0.2)], prop::bool::weighted(0.2)),
        (threads, split_rows, memory) in (1..5usize, select_one(&[3, 100, 5_000]), select_one(&[128 << 10, 2 << 20, 1 << 30])),
    ) {
        let [left, right] = generate_sides(seed, row_count, key_count, value_count, mutation_interval, keyed);
        let options = CompareOptions { keyed, key_only, unique, mark_duplicates, verify };
        let sources = [&left, &right].map(|rows| TestSource { size_known, ..TestSource::new(rows, split_rows) });
        let result = compare([&sources[0], &sources[1]], options, &Resources { threads, memory, ..Resources::default() });
        prop_assert!(collect_actual(&result.unwrap(), split_rows) == compute_expected([&left, &right], options));
    }

    #[test]
    fn slices_match_the_sorting_reference(left in prop::collection::vec("[ab]{0,3}", 0..40), right in prop::collection::vec("[ab]{0,3}", 0..40)) {
        let difference = diff_slices(&left, &right, CompareOptions::default(), &Resources::default()).unwrap();
        prop_assert_eq!(difference, diff_by_sorting(&left, &right));
    }
}

/// The 24-bit row index, and the plans for low cardinality and for skewed sizes, all need large inputs.
#[test]
fn the_end_of_a_truncated_list_is_unmatched() {
    let generate_values = |count: u32, value_count: u32| {
        (0..count).map(move |n| n.wrapping_mul(2_654_435_761) % value_count).collect::<Vec<_>>()
    };
    for (value_count, kept) in [(u32::MAX, 299_000), (u32::MAX, 100_000), (100, 299_000), (5_000, 299_990)] {
        let (left, right) = (generate_values(300_000, value_count), generate_values(kept, value_count));
        let difference =
            diff_slices(&left, &right, CompareOptions::default(), &Resources::default()).unwrap();
        assert!(
            difference.only_left.into_iter().eq(kept as usize..300_000) && difference.only_right.is_empty()
        );
    }
}

#[test]
fn a_record_that_is_extra_a_power_of_two_times_is_found() {
    let common: Vec<u32> = (1..5_000).collect();
    for extra in [2, 256, 65_536] {
        let left = common.iter().copied().chain(std::iter::repeat_n(0, extra));
        assert_eq!(diff(left, common.clone()).unwrap().only_left, vec![0; extra]);
    }
}

#[test]
fn records_that_differ_only_in_length_or_padding_differ() {
    let left: Vec<Vec<u8>> = (0..3_000).map(|n| vec![0; n % 70]).collect();
    let mut right = left.clone();
    for len in 0..69 {
        right[len].push(0);
        let difference =
            diff_slices(&left, &right, CompareOptions::default(), &Resources::default()).unwrap();
        assert_eq!(
            (left[difference.only_left[0]].len(), right[difference.only_right[0]].len()),
            (len, len + 1)
        );
        right[len].pop();
    }
}

#[test]
fn field_boundaries_matter_and_text_is_normalized() {
    assert!(!diff([("ab", "c")], [("a", "bc")]).unwrap().is_empty());
    assert!(!diff([None], [Some("")]).unwrap().is_empty());
    assert!(diff(["Zoe\u{308}"], ["Zoë"]).unwrap().is_empty());
}

#[test]
fn a_source_that_reads_differently_the_second_time_is_an_error() {
    let [left, right] = generate_sides(1, 5_000, 1, 1 << 20, 20, false);
    let left = TestSource { stable_reads: 50, ..TestSource::new(&left, 100) };
    let result =
        compare([&left, &TestSource::new(&right, 100)], CompareOptions::default(), &Resources::default());
    assert!(matches!(result, Err(Error::InputChanged)));
}

#[test]
fn inputs_whose_rows_have_all_changed_are_read_about_once() {
    let generate_rows = |step: usize, value: &str| -> Vec<Row> {
        (0..20_000).map(|index| (format!("k{}", index * step % 20_000), value.to_owned())).collect()
    };
    let (left, right) = (generate_rows(1, "old"), generate_rows(7_919, "new"));
    let sources = [&left, &right].map(|rows| TestSource::new(rows, 100));
    let options = CompareOptions { keyed: true, ..CompareOptions::default() };
    let result =
        compare([&sources[0], &sources[1]], options, &Resources { threads: 1, ..Resources::default() });
    assert!(collect_actual(&result.unwrap(), 100) == compute_expected([&left, &right], options));
    assert!(sources[1].read_count.load(Relaxed) < 250);
}

#[test]
fn a_cancelled_job_fails() {
    let resources = Resources::default();
    resources.progress.cancel();
    assert!(matches!(diff_slices(&[1], &[2], CompareOptions::default(), &resources), Err(Error::Cancelled)));
}

fn compute_checksums(hasher: &Hasher, bucket_count: usize, sides: [&[Row]; 2]) -> BucketChecksums {
    let mut checksums = BucketChecksums::new(bucket_count);
    for side in Side::BOTH {
        hash_source(&TestSource::new(sides[side], 100), hasher, |hashes| checksums.add_batch(side, hashes))
            .unwrap();
    }
    checksums
}

#[test]
fn a_bucket_that_sums_to_zero_by_chance_hides_no_difference() {
    // A birthday search finds two rows of one key, and so of one bucket, that add the same 32-bit term.
    let hasher = Hasher::from_seed([7; Hasher::SEED_LEN]);
    let rows: Vec<Row> = (0..150_000).map(|value| ("key".into(), value.to_string())).collect();
    let (mut terms, mut indices) = (Vec::new(), HashMap::new());
    hash_source(&TestSource::new(&rows, 1_000), &hasher, |hashes| {
        terms.extend(hashes.iter().map(|record| record.hash as u32 | 1))
    })
    .unwrap();
    let pair = terms
        .iter()
        .enumerate()
        .find_map(|(index, term)| Some([indices.insert(term, index)?, index]))
        .unwrap();
    let pair = pair.map(|index| vec![rows[index].clone()]);
    assert_eq!(compute_checksums(&hasher, 1, [&pair[0], &pair[1]]).compute_mismatched_fraction(), 0.0);

    // The collision is first the only difference, and then one among others.
    for mutation_interval in [1 << 30, 1_000] {
        let [left, right] = generate_sides(1, 3_000, 1 << 20, 50, mutation_interval, true);
        let (left, right) = ([&left[..], &pair[0]].concat(), [&right[..], &pair[1]].concat());
        let sources = [&left, &right].map(|rows| TestSource::new(rows, 100));
        let options = CompareOptions { keyed: true, ..CompareOptions::default() };
        let result =
            compare_with_hasher([&sources[0], &sources[1]], options, Some(&hasher), &Resources::default());
        let actual = collect_actual(&result.unwrap(), 100);
        assert!(actual.changed.contains(&[left.len() - 1, right.len() - 1]));
        assert_eq!(actual, compute_expected([&left, &right], options));
    }
}

#[test]
fn checksums_merge_across_any_grouping_and_round_trip_as_bytes() {
    let hasher = Hasher::from_seed([7; Hasher::SEED_LEN]);
    let [left, right] = generate_sides(2, 500, 40, 50, 1 << 30, true);
    let expected = compute_checksums(&hasher, 100, [&left, &right[1..]]);
    assert_eq!(expected.get_multiset_hash().record_counts, [500, 499]);
    assert_eq!(expected.compute_mismatched_fraction(), 0.01);
    let mut merged = compute_checksums(&hasher, 100, [&left[77..], &[]]);
    let serialized = compute_checksums(&hasher, 100, [&left[..77], &right[1..]]).to_bytes();
    merged.merge(&BucketChecksums::from_bytes(&serialized).unwrap()).unwrap();
    assert_eq!(merged, expected);
    assert!(merged.merge(&BucketChecksums::new(99)).is_err());
    assert!([0, 64, 67, 69].iter().all(|&len| BucketChecksums::from_bytes(&serialized[..len]).is_err()));
}

#[test]
fn values_that_are_swapped_between_rows_are_a_difference() {
    let left: Vec<[u64; 4]> = (0..3_000).map(|id| [id, 0, id % 7, 0]).collect();
    let mut right = left.clone();
    (right[1][2], right[2][2]) = (left[2][2], left[1][2]);
    let encode = |rows: Vec<[u64; 4]>| rows.into_iter().map(|row| row.map(u64::to_le_bytes).concat());
    assert_eq!(diff(encode(left), encode(right)).unwrap().only_left.len(), 2);
}

#[test]
fn a_split_with_too_many_rows_is_an_error() {
    struct OversizedSplit;
    impl RecordSource for OversizedSplit {
        fn estimate_size(&self) -> Option<SizeEstimate> {
            None
        }
        fn open_reader(&self) -> Box<dyn RecordReader + '_> {
            Box::new(Self)
        }
    }
    impl RecordReader for OversizedSplit {
        fn read(
            &mut self,
            split_index: usize,
            _: Option<&[u32]>,
            on_batch: BatchCallback<'_>,
        ) -> Result<bool> {
            let span =
                RecordSpan { row_index: bagdiff::RowId::MAX_SPLIT_ROWS as u32, ..RecordSpan::default() };
            if split_index == 0 {
                on_batch(Batch { bytes: &[], spans: &[span] }).map(|()| true)
            } else {
                Ok(false)
            }
        }
    }
    for verify in [false, true] {
        let options = CompareOptions { verify, ..CompareOptions::default() };
        let error = compare([&OversizedSplit; 2], options, &Resources::default()).err().unwrap();
        assert!(error.to_string().contains("row_index 1048576"), "{error}");
    }
}
