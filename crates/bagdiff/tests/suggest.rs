//! Which records `suggest` pairs, which it does not, and which it marks ambiguous.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use bagdiff::suggest::{Suggestion, UnmatchedRecords, suggest};
use bagdiff::{Error, Resources};
use proptest::prelude::*;

/// Records whose cells are separated by `|`.
fn make_side(key_count: usize, records: &[impl AsRef<str>]) -> UnmatchedRecords {
    let columns = records.first().map_or(1, |record| record.as_ref().split('|').count());
    let mut side = UnmatchedRecords::new(key_count, columns - key_count);
    records.iter().for_each(|record| side.push(record.as_ref().split('|')));
    side
}

fn run_suggest(key_count: usize, left: &[impl AsRef<str>], right: &[impl AsRef<str>]) -> Vec<Suggestion> {
    suggest(&make_side(key_count, left), &make_side(key_count, right), &Resources::default()).unwrap()
}

/// The suggestions as sorted `(left, right, ambiguous)`.
fn get_sorted_pairs(key_count: usize, left: &[&str], right: &[&str]) -> Vec<(usize, usize, bool)> {
    let mut pairs: Vec<_> =
        run_suggest(key_count, left, right).iter().map(|s| (s.left, s.right, s.ambiguous)).collect();
    pairs.sort_unstable();
    pairs
}

/// Asserts whether each case is paired when it is the whole input, in both directions.
#[track_caller]
fn assert_pairing(key_count: usize, expected: bool, cases: &[(&str, &str)]) {
    let is_paired = |a, b| get_sorted_pairs(key_count, &[a], &[b]) == [(0, 0, false)];
    let failures: Vec<_> = cases
        .iter()
        .filter(|(a, b)| is_paired(*a, *b) != expected || is_paired(*b, *a) != expected)
        .collect();
    assert!(failures.is_empty(), "expected paired = {expected}: {failures:?}");
}

/// A seeded generator of synthetic names.
struct NameGenerator(u64);

impl NameGenerator {
    fn next_index(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn generate_word(&mut self, syllables: usize) -> String {
        let mut pick = |letters: &[u8]| char::from(letters[self.next_index(letters.len())]);
        (0..syllables).flat_map(|_| [pick(b"bdfgklmnprstv"), pick(b"aeiou")]).collect()
    }

    /// Distinct names, whose words have these numbers of syllables.
    fn generate_distinct(&mut self, count: usize, words: &[usize]) -> Vec<String> {
        let mut seen = HashSet::new();
        let name =
            || words.iter().map(|&syllables| self.generate_word(syllables)).collect::<Vec<_>>().join(" ");
        std::iter::repeat_with(name).filter(|name| seen.insert(name.clone())).take(count).collect()
    }

    fn add_typo(&mut self, name: &str) -> String {
        let index = self.next_index(name.len());
        format!("{}x{}", &name[..index], &name[index + 1..])
    }
}

#[test]
fn every_kind_of_typo_is_paired() {
    let cases = [
        ("Marta Kowalski", "Marta Kowalksi"),
        ("Li Wei", "Li Wey"),
        ("banana", "bananna"),
        ("apple", "aple"),
        ("Jon", "John"),
        ("Ingrid Solberg", "Solberg, Ingrid"),
        ("Ingrid Solberg", "Solbreg Ingrid"),
        ("John Michael Smith", "John Smith"),
        ("John M. Smith", "John Michael Smith"),
        ("José Núñez", "JOSE NUNEZ"),
        ("Ana", "ANA"),
        ("Siobhan O'Brien", "Siobhan OBrien"),
        ("Ann Eglinton", "Ann Eglin ton"),
        ("Tom Cooper", "Tom C0oper"),
        ("Acme Corp", "Acme Corporation"),
        ("Наталья Иванова", "Наталия Иванова"),
        ("김민수", "김민서"),
        ("김민수", "민수 김"),
        ("이서연", "이서언"),
        ("Hubert Blaine Wolfeschlegelstein", "Hubret Blane Wolfeshlegelstien"),
    ];
    assert_pairing(0, true, &cases);
}

#[test]
fn script_variants_and_abbreviations_are_paired() {
    let cases = [
        ("ﾔﾏﾀﾞ ﾊﾅｺ", "ヤマダ ハナコ"),
        ("やまだ はなこ", "ヤマダ ハナコ"),
        ("ＡＢＣ商事", "ABC商事"),
        ("علي كريمي", "علی کریمی"),
        ("مُحَمَّد نور", "محمد نور"),
        ("김 민 수", "김민수"),
        ("남궁 민 수", "남궁민수"),
        ("김 민 수", "김민서"),
        ("(주)한빛전자", "주식회사 한빛전자"),
        ("Acme Ltd", "Acme Limited"),
        ("I.B.M.", "IBM"),
        ("Smith Bros", "Smith Brothers"),
        ("Brightwell & Sons", "Brightwell and Sons"),
    ];
    assert_pairing(0, true, &cases);
}

#[test]
fn names_that_share_only_generic_words_are_not_paired() {
    let left = ["Harlow Tools Ltd", "Kestrel Freight", "RVB Capital Partners", "Acme Global Logistics Ltd"];
    let right = [
        "Harlow Tools Limited",
        "Kestrel Freight, Inc.",
        "KDM Capital Partners",
        "Zenith Global Logistics Limited",
    ];
    assert_eq!(get_sorted_pairs(0, &left, &right), [(0, 0, false), (1, 1, false)]);
}

#[test]
fn transposed_digits_in_an_amount_are_paired_when_the_rest_agrees() {
    let transposed = [
        ("2027-01-03|Shell|1,250.00", "2027-01-03|Shell|1,520.00"),
        ("Rent|45.90", "Rent|49.50"),
        ("2027-01-03|급여|125000", "2027-01-03|급여|152000"),
    ];
    assert_pairing(0, true, &transposed);
    assert_pairing(
        0,
        false,
        &[("Rent|45.90", "Rent|46.90"), ("45.90", "54.90"), ("Runner|1041", "Runner|1014")],
    );
}

#[test]
fn different_entities_are_not_paired() {
    let cases = [
        ("Omar Haddad", "Ingrid Solberg"),
        ("John Smith", "Mary Smith"),
        ("John Smith", "John Brown"),
        ("John Michael Smith", "John David Smith"),
        ("cat", "car"),
        ("a", "b"),
        ("김철서", "김민서"),
        ("김민수", "이민수"),
        ("김민수", "김수민"),
        ("Omar Haddad|Seoul|M40|finished", "Ingrid Solberg|Seoul|M40|finished"),
        ("", "?"),
    ];
    assert_pairing(0, false, &cases);
}

#[test]
fn neighbouring_numbers_are_not_misspellings() {
    let whole = [
        ("1041", "1042"),
        ("20240309", "20240390"),
        ("2024-03-09", "2024-09-03"),
        ("10.0.1.2", "10.0.2.1"),
        ("A1041", "A1042"),
        ("Runner 1041", "Runner 1042"),
        ("user1041@example.com", "user1042@example.com"),
        ("12 Main Street", "13 Main Street"),
    ];
    let keyed = [
        ("1041|Omar Haddad", "1042|Ingrid Solberg"),
        ("1041|Omar Haddad|Seoul|finished", "1042|Ingrid Solberg|Seoul|finished"),
        ("1041|Omar Haddad", "1042|Leila Haddad"),
        ("1041|finished", "1042|finished"),
    ];
    for key_count in 0..2 {
        assert_pairing(key_count, false, &whole);
        assert_pairing(key_count, false, &keyed);
    }
    let bibs = |offset| (0..200).map(|n| format!("Runner {}", 1000 + 37 * n + offset)).collect::<Vec<_>>();
    assert_eq!(run_suggest(0, &bibs(0), &bibs(1)), []);
}

#[test]
fn a_mistyped_number_is_paired_when_the_rest_of_the_row_agrees() {
    let cases = [
        ("1041|Omar Haddad", "1014|Omar Haddad"),
        ("1041|Omar Haddad", "1042|Omar Hadad"),
        ("17|Ana Roy", "71|Ana Roy"),
        ("305|김민수", "350|김민수"),
        ("007|Ana Roy", "7|Ana Roy"),
        ("|Omar Haddad", "1041|Omar Haddad"),
    ];
    assert_pairing(1, true, &cases);
    assert_pairing(0, true, &cases);
}

#[test]
fn unrelated_keys_are_not_paired_by_the_other_columns() {
    let cases = [
        ("Omar Haddad|12 Harbour Road|Leeds", "Ingrid Solberg|12 Harbour Road|Leeds"),
        ("John Smith|12 Harbour Road|Leeds", "Mary Smith|12 Harbour Road|Leeds"),
    ];
    assert_pairing(1, false, &cases);
}

#[test]
fn non_key_columns_break_a_tie_between_keys() {
    let left = ["Dana Whitfield|1971|Leeds", "Dina Whitfield|1994|Perth"];
    assert_eq!(get_sorted_pairs(1, &left, &["Dona Whitfield|1994|Perth"]), [(1, 0, false)]);
}

#[test]
fn one_wrong_vowel_ranks_above_one_wrong_syllable() {
    assert_eq!(get_sorted_pairs(0, &["김철서", "김민수"], &["김민서"]), [(1, 0, false)]);
}

#[test]
fn a_tie_lists_its_alternatives() {
    let (two, one) = (["Dana Whitfield", "Dina Whitfield"], ["Dona Whitfield"]);
    assert_eq!(get_sorted_pairs(0, &two, &one), [(0, 0, true), (1, 0, true)]);
    assert_eq!(get_sorted_pairs(0, &one, &two), [(0, 0, true), (0, 1, true)]);
    assert_eq!(get_sorted_pairs(0, &["김민수", "김민소"], &["김민서"]), [(0, 0, true), (1, 0, true)]);
    assert_eq!(get_sorted_pairs(0, &["Jon Lee", "Jan Lee"], &["Jen Lee"]), [(0, 0, true), (1, 0, true)]);
    let three = ["Dana Whitfield", "Dina Whitfield", "Dena Whitfield"];
    assert_eq!(get_sorted_pairs(0, &three, &one), [(0, 0, true), (1, 0, true), (2, 0, true)]);
    let square = get_sorted_pairs(0, &two, &["Dona Whitfield", "Dena Whitfield"]);
    assert_eq!(square, [(0, 0, true), (0, 1, true), (1, 0, true), (1, 1, true)]);
}

#[test]
fn a_tie_is_reported_among_unrelated_and_misspelled_records() {
    for count in [1, 3, 10, 40] {
        let mut names = NameGenerator(6);
        let (people, unrelated) =
            (names.generate_distinct(count, &[2, 4]), names.generate_distinct(count, &[2, 4]));
        let mistyped: Vec<_> = people.iter().map(|name| names.add_typo(name)).collect();
        let left = [vec!["Dana Whitfield".to_owned(), "Dina Whitfield".to_owned()], people].concat();
        for others in [unrelated, mistyped] {
            let suggestions = run_suggest(0, &left, &[vec!["Dona Whitfield".to_owned()], others].concat());
            assert_eq!(
                suggestions.iter().filter(|pair| pair.right == 0 && pair.ambiguous).count(),
                2,
                "{count}"
            );
        }
    }
}

#[test]
fn a_single_typo_is_found_among_unrelated_records() {
    for count in [1, 10, 40, 200] {
        let mut names = NameGenerator(7);
        let mut make_list =
            |name: &str| [vec![name.to_owned()], names.generate_distinct(count, &[2, 4])].concat();
        let suggestions = run_suggest(0, &make_list("Marta Kowalski"), &make_list("Marta Kowalksi"));
        assert_eq!(suggestions, [Suggestion { left: 0, right: 0, distance: 0, ambiguous: false }], "{count}");
    }
}

#[test]
fn a_record_with_a_better_match_is_not_an_alternative() {
    let (left, right) = (["Dana Whitfield", "Dina Whitfield"], ["Dona Whitfield", "DINA WHITFIELD"]);
    assert_eq!(get_sorted_pairs(0, &left, &right), [(0, 0, false), (1, 1, false)]);
}

#[test]
fn duplicate_records_are_paired_by_multiplicity() {
    let (jon, john) = ("Jon Smith", "John Smith");
    assert_eq!(get_sorted_pairs(0, &[jon, jon], &[john, john]), [(0, 0, false), (1, 1, false)]);
    assert_eq!(get_sorted_pairs(0, &[jon, jon], &[john]), [(0, 0, true), (1, 0, true)]);
    assert_eq!(
        get_sorted_pairs(0, &[john, john], &[jon, "John Smyth"]).iter().filter(|pair| !pair.2).count(),
        2
    );
}

#[test]
fn the_distance_is_that_of_the_keys_or_else_of_the_whole_records() {
    let (left, right) = (["Marta Kowalski|Leeds"], ["Marta Kovalski|Leods"]);
    assert_eq!(run_suggest(1, &left, &right)[0].distance, 1);
    assert_eq!(run_suggest(0, &left, &right)[0].distance, 2);
}

#[test]
fn suggestions_do_not_depend_on_thread_count() {
    let mut names = NameGenerator(1);
    let left = names.generate_distinct(3000, &[2, 4]);
    let right: Vec<_> = left[..2700].iter().map(|name| names.add_typo(name)).collect();
    let run_with_threads = |threads| {
        suggest(&make_side(0, &left), &make_side(0, &right), &Resources { threads, ..Resources::default() })
    };
    let suggestions = run_with_threads(1).unwrap();
    assert_eq!(suggestions, run_with_threads(3).unwrap());
    let correct = suggestions.iter().filter(|pair| pair.left == pair.right).count();
    assert!(correct >= 2680 && suggestions.len() - correct <= 5, "{correct} of {}", suggestions.len());
}

#[test]
fn a_dense_list_of_unrelated_words_gets_almost_no_suggestions() {
    // Half of these words are one letter away from a word on the other side.
    let words = NameGenerator(2).generate_distinct(12_000, &[3]);
    let suggestions = run_suggest(0, &words[..6000], &words[6000..]);
    assert!(suggestions.len() <= 12, "{}", suggestions.len());
}

#[test]
fn a_kind_of_change_that_is_common_in_these_lists_is_learned() {
    let mut names = NameGenerator(3);
    let before = names.generate_distinct(200, &[2, 4]);
    let after: Vec<_> =
        before.iter().map(|name| format!("{} {}", names.generate_word(3), &name[5..])).collect();
    assert_eq!(run_suggest(0, &before[..1], &after[..1]), []);
    assert!(run_suggest(0, &before, &after).iter().filter(|pair| pair.left == pair.right).count() >= 190);
}

#[test]
fn long_values_and_many_duplicates_take_bounded_time() {
    let long_text = NameGenerator(4).generate_distinct(80_000, &[2, 4]).join(" ");
    let left = [vec![long_text.clone(), "x".repeat(1 << 20)], vec!["Jon Smith".to_owned(); 50_000]].concat();
    let right = [vec![long_text.replacen('a', "e", 1)], vec!["John Smith".to_owned(); 50_000]].concat();
    let start = Instant::now();
    assert_eq!(run_suggest(0, &left, &right).len(), 50_001);
    assert!(start.elapsed() < Duration::from_secs(20));
}

#[test]
fn column_mismatch_low_memory_and_cancellation_are_errors() {
    let (names, resources) =
        (make_side(0, &NameGenerator(5).generate_distinct(100, &[4])), Resources::default());
    assert!(matches!(suggest(&names, &make_side(1, &["a|b"]), &resources), Err(Error::Usage { .. })));
    let low_memory = Resources { memory: 10_000, ..Resources::default() };
    assert!(suggest(&names, &names, &low_memory).unwrap_err().to_string().contains("increase `memory`"));
    resources.progress.cancel();
    assert!(matches!(suggest(&names, &names, &resources), Err(Error::Cancelled)));
}

fn generate_edge_cases() -> impl Strategy<Value = Vec<String>> {
    let record = r"(anna|hanna|annah|김민[수서]|[ab01 .é-]{0,9}|[^|]{0,5}|(a1 ){60,70}|1{40,99}\.1)\|(smith|smyth|1[0-2]|)";
    proptest::collection::vec(record, 1..12)
}

proptest! {
    #[test]
    fn a_suggestion_is_ambiguous_exactly_when_it_shares_a_record(
        key_count in 0..3usize,
        left in generate_edge_cases(),
        right in generate_edge_cases(),
    ) {
        let suggestions = run_suggest(key_count, &left, &right);
        for (index, pair) in suggestions.iter().enumerate() {
            prop_assert!(pair.left < left.len() && pair.right < right.len());
            let mut others = suggestions.iter().enumerate().filter(|other| other.0 != index).map(|other| other.1);
            prop_assert!(others.clone().all(|other| (other.left, other.right) != (pair.left, pair.right)));
            let shares_record = others.any(|other| other.left == pair.left || other.right == pair.right);
            prop_assert_eq!(shares_record, pair.ambiguous, "{:?}", suggestions);
        }
    }
}
