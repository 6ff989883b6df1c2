//! Forces each scheme on lists too small for the planner to choose it. Under `cfg(test)`, tasks, partitions
//! and batches are small too, so that a short list crosses their boundaries.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::dictionary::Dictionary;
use super::plan::AccessPath;
use super::segments::{SegmentSignatures, choose_segment_bounds};
use super::signatures::SignatureScheme;
use super::{Index, Metric, Options, Pair, Pairs, Words};
use crate::Resources;

/// Builds an index with signatures in every group that supports them, and `extra_segments` above the minimum.
fn build_forced_index(
    words: &Words,
    options: Options,
    extra_segments: usize,
    max_signatures: usize,
    resources: &Resources,
) -> Index {
    let dictionary = Dictionary::new(words, options, resources).unwrap();
    let plan = dictionary.groups.iter().map(|group| {
        let segments = group.length.min(options.distance + 1 + extra_segments);
        let position_variance =
            Vec::from_iter((0..group.length).map(|position| (position * extra_segments % 3) as u32));
        let scheme = match options.metric {
            _ if group.length <= options.distance => return AccessPath::scan(),
            Metric::Bag => SignatureScheme::Deletions,
            _ => SignatureScheme::Segments(
                SegmentSignatures::new(
                    &choose_segment_bounds(&position_variance, segments),
                    options,
                    usize::MAX,
                )
                .unwrap(),
            ),
        };
        AccessPath { scheme, signatures_per_word: 8.0, search_cost: 0.0 }
    });
    let plan = plan.collect();
    Index::with_plan(dictionary, plan, options, max_signatures, resources).unwrap()
}

fn find_pairs_by_brute_force(left: &Words, right: &Words, options: Options) -> Vec<Pair> {
    let index_pairs = (0..left.len()).flat_map(|l| (0..right.len()).map(move |r| (l, r)));
    index_pairs
        .map(|(l, r)| Pair { left: l, right: r, distance: options.distance_between(&left[l], &right[r]) })
        .filter(|pair| pair.distance <= options.distance)
        .collect()
}

/// Returns every word of at most `max_len` of `symbols`.
fn enumerate_words(symbols: &str, max_len: usize) -> Words {
    let mut words = vec![String::new()];
    let mut index = 0;
    while words[index].len() < max_len {
        let base_word = words[index].clone();
        words.extend(symbols.chars().map(|symbol| format!("{base_word}{symbol}")));
        index += 1;
    }
    Words::from_iter(words)
}

#[test]
fn every_segmentation_finds_every_pair_of_short_words() {
    let resources = Resources::default();
    for words in [enumerate_words("ab", 7), enumerate_words("abc", 4)] {
        for metric in [Metric::Levenshtein, Metric::Osa] {
            let within_three = find_pairs_by_brute_force(
                &words,
                &words,
                Options { distance: 3, metric, ..Options::default() },
            );
            for distance in 0..=3 {
                let expected: Vec<_> =
                    within_three.iter().filter(|p| p.distance <= distance).copied().collect();
                let options = Options { distance, metric, ..Options::default() };
                for extra_segments in 0..7 - distance {
                    let index = build_forced_index(&words, options, extra_segments, usize::MAX, &resources);
                    assert!(
                        index.search(&words, &resources).to_vec().unwrap() == expected,
                        "{options:?} {extra_segments}"
                    );
                }
            }
        }
    }
}

#[test]
fn index_falls_back_to_a_scan_above_max_signatures() {
    let (words, options, resources) = (enumerate_words("abc", 4), Options::default(), Resources::default());
    let index = build_forced_index(&words, options, 0, 20, &resources);
    assert!(index.0.inverted_index.is_none());
    assert_eq!(
        index.search(&words, &resources).to_vec().unwrap(),
        find_pairs_by_brute_force(&words, &words, options)
    );
}

#[test]
fn planner_uses_signatures_only_when_cheaper_and_within_memory() {
    let words = enumerate_words("acgt", 7);
    let has_signatures = |query_count, distance, memory| {
        let options = Options { distance, metric: Metric::Levenshtein, ..Options::default() };
        let resources = Resources { memory, ..Resources::default() };
        Index::for_query_count(&words, query_count, options, &resources).unwrap().0.inverted_index.is_some()
    };
    assert!(has_signatures(words.len(), 1, 1 << 30));
    assert!(!has_signatures(1, 1, 1 << 30));
    assert!(!has_signatures(words.len(), 7, 1 << 30));
    assert!(!has_signatures(words.len(), 1, 100));
}

/// Variants of one word, each a few edits away, so that many pairs are just within or beyond the maximum
/// distance.
fn generate_variants() -> impl Strategy<Value = Words> {
    let symbols = prop_oneof![Just('a'..'e'), Just('a'..'{'), Just('一'..'侀')].prop_map(Vec::from_iter);
    let edits = prop::collection::vec((0..4u8, any::<u16>(), any::<u16>()), 0..5);
    let base_word = prop::collection::vec(any::<u16>(), 0..24);
    (symbols, base_word, prop::collection::vec(edits, 0..50)).prop_map(|(symbols, base_word, variants)| {
        let symbol = |symbol_index: u16| symbols[usize::from(symbol_index) % symbols.len()];
        let variants = variants.into_iter().map(|edits| {
            let mut word: Vec<char> = base_word.iter().copied().map(symbol).collect();
            for (edit, position, symbol_index) in edits {
                let index = usize::from(position) % (word.len() + 1);
                match edit {
                    0 if index + 1 < word.len() => word.swap(index, index + 1),
                    1 if index < word.len() => word[index] = symbol(symbol_index),
                    2 if index < word.len() => drop(word.remove(index)),
                    _ => word.insert(index, symbol(symbol_index)),
                }
            }
            String::from_iter(word)
        });
        // With enough distinct symbols, each id takes four bytes.
        variants.chain(symbols.chunks(8).take(20).map(String::from_iter)).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn signature_search_equals_brute_force(
        words in generate_variants(),
        metric in prop::sample::select(&[Metric::Bag, Metric::Levenshtein, Metric::Osa][..]),
        distance in 0..5usize,
        extra_segments in 0..5usize,
        threads in 1..4usize,
    ) {
        let options = Options { distance, metric, ..Options::default() };
        let resources = Resources { threads, ..Resources::default() };
        let across = build_forced_index(&words, options, extra_segments, usize::MAX, &resources).search(&words, &resources);
        let mut expected = find_pairs_by_brute_force(&words, &words, options);
        prop_assert_eq!(&across.to_vec()?, &expected);
        prop_assert_eq!(across.count()?, expected.len() as u64);

        let self_join = Pairs { is_self_join: true, ..across };
        expected.retain(|pair| pair.left < pair.right);
        prop_assert_eq!(&self_join.to_vec()?, &expected);
        prop_assert_eq!(self_join.count()?, expected.len() as u64);
    }
}
