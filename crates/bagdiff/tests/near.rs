//! Checks every near-word search against a brute force that shares no code with the engine.

use std::time::{Duration, Instant};

use bagdiff::near::{Anagrams, Index, Matcher, Metric, Options, Pair, Pairs, Unit, Words, distance};
use bagdiff::unicode::{normalize_nfc, normalize_nfd};
use bagdiff::{Error, Resources};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use unicode_segmentation::UnicodeSegmentation;

const METRICS: [Metric; 3] = [Metric::Bag, Metric::Levenshtein, Metric::Osa];

fn split_symbols(word: &str, unit: Unit) -> Vec<String> {
    let is_jamo = |c: char| ('\u{1100}'..='\u{11ff}').contains(&c);
    let mut symbols = Vec::new();
    for cluster in normalize_nfc(word).graphemes(true) {
        let decomposed = normalize_nfd(cluster);
        if unit == Unit::Letter || !decomposed.contains(is_jamo) {
            symbols.push(cluster.to_owned());
            continue;
        }
        for c in decomposed.chars() {
            match symbols.last_mut() {
                Some(last) if !is_jamo(c) => last.push(c),
                _ => symbols.push(c.to_string()),
            }
        }
    }
    symbols
}

fn compute_reference_distance(a: &[String], b: &[String], metric: Metric) -> usize {
    if metric == Metric::Bag {
        let mut remaining = Vec::from_iter(b);
        let mut remove_symbol =
            |symbol| remaining.iter().position(|&other| other == symbol).map(|index| remaining.remove(index));
        let unmatched = a.iter().filter(|&symbol| remove_symbol(symbol).is_none()).count();
        return unmatched.max(remaining.len());
    }
    let mut cost = vec![Vec::from_iter(0..=b.len()); a.len() + 1];
    for i in 1..=a.len() {
        cost[i][0] = i;
        for j in 1..=b.len() {
            let replace = cost[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
            cost[i][j] = replace.min(cost[i - 1][j] + 1).min(cost[i][j - 1] + 1);
            if metric == Metric::Osa && i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] {
                cost[i][j] = cost[i][j].min(cost[i - 2][j - 2] + 1);
            }
        }
    }
    cost[a.len()][b.len()]
}

fn find_pairs_by_brute_force(left: &Words, right: &Words, options: Options) -> Vec<Pair> {
    let split_words =
        |words: &Words| Vec::from_iter(words.iter().map(|word| split_symbols(word, options.unit)));
    let (mut pairs, entries) = (Vec::new(), split_words(right));
    for (left, a) in split_words(left).iter().enumerate() {
        for (right, b) in entries.iter().enumerate() {
            let distance = compute_reference_distance(a, b, options.metric);
            pairs.extend((distance <= options.distance).then_some(Pair { left, right, distance }));
        }
    }
    pairs
}

fn find_pairs_by_matcher(queries: &Words, words: &Words, options: Options) -> Vec<Pair> {
    let (mut pairs, (text, bounds)) = (Vec::new(), words.as_buffers());
    for (left, query) in queries.iter().enumerate() {
        let spans = bounds.windows(2).map(|word| word[0]..word[1]);
        let on_match = |right, distance| pairs.push(Pair { left, right, distance });
        Matcher::new(query, options).scan(text.as_bytes(), spans, on_match);
    }
    pairs
}

fn assert_every_path_is_exact(queries: &Words, words: &Words, options: Options, threads: usize) {
    let resources = Resources { threads, ..Resources::default() };
    let assert_pairs = |pairs: Pairs<'_>, expected: &[Pair]| {
        assert_eq!(pairs.to_vec().unwrap(), expected, "{options:?}");
        assert_eq!(pairs.count().unwrap(), expected.len() as u64, "{options:?}");
    };
    let expected = find_pairs_by_brute_force(queries, words, options);
    assert_pairs(Pairs::across(queries, words, options, &resources).unwrap(), &expected);
    assert_pairs(Index::new(words, options, &resources).unwrap().search(queries, &resources), &expected);
    assert_eq!(find_pairs_by_matcher(queries, words, options), expected, "{options:?}");
    for pair in expected {
        assert_eq!(options.distance_between(&queries[pair.left], &words[pair.right]), pair.distance);
    }

    let mut expected = find_pairs_by_brute_force(words, words, options);
    expected.retain(|pair| pair.left < pair.right);
    assert_pairs(Pairs::within(words, options, &resources).unwrap(), &expected);
}

/// Two lists over one alphabet. Adjacent fragments may combine into one symbol.
fn generate_lists() -> impl Strategy<Value = (Words, Words)> {
    let alphabets: [&[&str]; 5] = [
        &["a", "b"],
        &["a", "b", "c", "d", "e", "\t", "\r", "\n", "\0"],
        &["e", "é", "\u{301}", "\u{323}", "K", "\u{212a}", "猫", "я"],
        &["김", "민", "수", "서", "기", "\u{1106}", "\u{1175}", "\u{11ab}", "\u{20dd}", "a"],
        &["👨", "👩", "\u{200d}", "🇰", "🇷", "🏽", "1", "\u{fe0f}"],
    ];
    select(alphabets.to_vec()).prop_flat_map(|fragments| {
        let word = prop::collection::vec(select(fragments), 0..7).prop_map(|fragments| fragments.concat());
        let generate_list =
            |max_count| prop::collection::vec(word.clone(), 0..max_count).prop_map(Words::from_iter);
        (generate_list(10), generate_list(30))
    })
}

/// Returns a seeded generator of numbers below `bound`.
fn make_rng(mut state: u64) -> impl FnMut(usize) -> usize {
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    }
}

fn generate_words(count: usize, symbols: &[char], lengths: std::ops::Range<usize>, seed: u64) -> Words {
    let mut rng = make_rng(seed);
    let word = |_| {
        let length = lengths.start + rng(lengths.len());
        String::from_iter((0..length).map(|_| symbols[rng(symbols.len())]))
    };
    (0..count).map(word).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_search_path_equals_brute_force(
        (queries, words) in generate_lists(),
        distance in select(&[0, 1, 1, 2, 2, 3, 5, usize::MAX][..]),
        metric in select(&METRICS[..]),
        unit in select(&[Unit::Letter, Unit::Jamo][..]),
        threads in 1..4usize,
    ) {
        assert_every_path_is_exact(&queries, &words, Options { distance, metric, unit }, threads);
    }

    #[test]
    fn anagram_groups_are_the_words_with_equal_sorted_letters(
        (_, words) in generate_lists(),
        unit in select(&[Unit::Letter, Unit::Jamo][..]),
    ) {
        let mut groups: Vec<(Vec<String>, Vec<u32>)> = Vec::new();
        for (word, index) in words.iter().zip(0..) {
            let mut bag = split_symbols(word, unit);
            bag.sort();
            match groups.iter_mut().find(|group| group.0 == bag) {
                Some(group) => group.1.push(index),
                None => groups.push((bag, vec![index])),
            }
        }
        let expected = groups.iter().map(|group| &group.1[..]).filter(|group| group.len() > 1);
        let actual = Anagrams::find(&words, unit, &Resources::default())?;
        prop_assert_eq!(Vec::from_iter(actual.iter()), Vec::from_iter(expected));
    }
}

#[test]
fn long_words_and_large_alphabets_are_exact() {
    let mut rng = make_rng(2);
    for (symbols, length) in [('a'..'c', 62), ('a'..'{', 130), ('一'..'侀', 64), ('一'..'侀', 200)] {
        let symbols = Vec::from_iter(symbols);
        let mut word = Vec::from_iter(generate_words(1, &symbols, length..length + 1, 3)[0].chars());
        let mut words = Words::new();
        for step in 0..8 {
            let index = rng(word.len() - 1);
            match step % 4 {
                0 => word.swap(index, index + 1),
                1 => word[index] = symbols[rng(symbols.len())],
                _ => word.insert(index, symbols[rng(symbols.len())]),
            }
            words.push(&String::from_iter(&word));
        }
        for (metric, distance) in METRICS.into_iter().flat_map(|metric| [1, 3, 40].map(|k| (metric, k))) {
            assert_every_path_is_exact(&words, &words, Options { distance, metric, unit: Unit::Letter }, 2);
        }
    }
}

#[test]
fn counts_of_one_letter_do_not_wrap() {
    let words = Words::from_iter([1, 2, 255, 256, 257, 300, 301].map(|count| "a".repeat(count)));
    assert_every_path_is_exact(&words, &words, Options::default(), 1);
    assert_eq!(distance("a", &"a".repeat(65_537)), 65_536);
}

/// The matcher, which the tests above check against brute force, is fast enough to be the reference for lists
/// large enough that the planner chooses signatures.
#[test]
fn planned_indexes_agree_with_the_matcher() {
    for (symbols, lengths) in [('a'..'e', 7..10), ('a'..'m', 3..8), ('가'..'곀', 2..4)] {
        let words = generate_words(20_000, &Vec::from_iter(symbols.clone()), lengths.clone(), 4);
        let queries = generate_words(10, &Vec::from_iter(symbols), lengths, 5);
        for (metric, distance) in METRICS.into_iter().flat_map(|metric| [(metric, 1), (metric, 2)]) {
            let (options, resources) =
                (Options { distance, metric, unit: Unit::Letter }, Resources::default());
            let actual =
                Index::new(&words, options, &resources).unwrap().search(&queries, &resources).to_vec();
            assert!(actual.unwrap() == find_pairs_by_matcher(&queries, &words, options), "{options:?}");
        }
    }
}

#[test]
fn duplicates_are_counted_without_enumerating_their_pairs() {
    let (words, resources) = (Words::from_iter(std::iter::repeat_n("same", 300_000)), Resources::default());
    for metric in METRICS {
        let options = Options { metric, ..Options::default() };
        let count = |pairs: bagdiff::Result<Pairs<'_>>| pairs.unwrap().count().unwrap();
        assert_eq!(count(Pairs::within(&words, options, &resources)), 300_000 * 299_999 / 2);
        assert_eq!(count(Pairs::across(&words, &words, options, &resources)), 300_000 * 300_000);
    }
}

#[test]
fn a_large_stream_stops_on_cancellation_or_sink_error() {
    let (words, resources) = (Words::from_iter(std::iter::repeat_n("same", 100_000)), Resources::default());
    let pairs = Pairs::within(&words, Options::default(), &resources).unwrap();
    let start = Instant::now();
    let sink_result = pairs.stream(|batch, emit| emit(batch.len()), |_| Err(Error::usage("full")));
    assert!(matches!(sink_result, Err(Error::Usage { .. })));
    let cancel = |size| {
        assert!(size < words.len() - 1, "one query's pairs come in several batches");
        resources.progress.cancel();
        Ok(())
    };
    assert!(matches!(pairs.stream(|batch, emit| emit(batch.len()), cancel), Err(Error::Cancelled)));
    assert!(start.elapsed() < Duration::from_secs(10));
}

#[test]
fn matcher_accepts_invalid_utf8_and_out_of_range_spans() {
    let mut actual = Vec::new();
    let mut matcher = Matcher::new("ab", Options::default());
    matcher.scan(b"a\xffab", [0..2, 2..9, 2..4], |index, distance| actual.push((index, distance)));
    assert_eq!(actual, [(0, 1), (2, 0)]);
}
