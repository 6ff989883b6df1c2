"""Near words, against brute force."""

import itertools
import unicodedata
from collections import Counter

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bagdiff

WORD = st.text("abc김é", max_size=5)
WORD_LISTS = st.lists(WORD, max_size=25)
DISTANCES = st.integers(0, 3)


def compute_bag_distance(a, b):
    return max((Counter(a) - Counter(b)).total(), (Counter(b) - Counter(a)).total())


def compute_levenshtein(a, b):
    if not a or not b:
        return len(a + b)
    return min(
        compute_levenshtein(a[1:], b[1:]) + (a[0] != b[0]),
        compute_levenshtein(a[1:], b) + 1,
        compute_levenshtein(a, b[1:]) + 1,
    )


@given(WORD, WORD)
def test_distance_matches_the_reference(a, b):
    assert bagdiff.distance(a, b) == compute_bag_distance(a, b)
    assert bagdiff.distance(a, b, metric="levenshtein") == compute_levenshtein(a, b)


def test_distance_applies_its_options():
    assert bagdiff.distance("ab", "ba", metric="osa") == 1
    assert bagdiff.distance("김민수", "김만서", unit="jamo") == 2
    assert bagdiff.distance("Zoë", "ZOE", loose="case,accents") == 0
    assert bagdiff.distance("김é", unicodedata.normalize("NFD", "김é")) == 0
    with pytest.raises(bagdiff.Error, match="bag, levenshtein, osa"):
        bagdiff.distance("a", "b", metric="hamming")


@given(WORD_LISTS, WORD_LISTS, DISTANCES)
def test_searches_match_brute_force(queries, entries, max_distance):
    expected = [
        [entry for entry in entries if compute_bag_distance(query, entry) <= max_distance]
        for query in queries
    ]
    index = bagdiff.Index(entries, distance=max_distance)
    assert index.search(queries) == expected
    assert [index.similar(query) for query in queries] == expected
    assert [bagdiff.similar(query, entries, distance=max_distance) for query in queries] == expected
    expected_pairs = [
        (a, b, compute_bag_distance(a, b))
        for a, matches in zip(queries, expected, strict=True)
        for b in matches
    ]
    assert index.pairs(queries) == bagdiff.pairs(queries, entries, distance=max_distance) == expected_pairs


@given(WORD_LISTS, DISTANCES)
def test_pairs_within_a_list_match_brute_force(entries, max_distance):
    expected = [
        (a, b, compute_bag_distance(a, b))
        for a, b in itertools.combinations(entries, 2)
        if compute_bag_distance(a, b) <= max_distance
    ]
    assert bagdiff.pairs(entries, distance=max_distance) == expected
    assert bagdiff.count_pairs(entries, distance=max_distance) == len(expected)


@given(WORD_LISTS)
def test_anagrams_match_brute_force(entries):
    groups = {}
    for entry in entries:
        groups.setdefault("".join(sorted(entry)), []).append(entry)
    assert bagdiff.anagrams(entries) == [group for group in groups.values() if len(group) > 1]


def test_every_input_type_gives_the_same_matches(tmp_path):
    entries = ["GOD", "DOLL", "GOOD"]
    (tmp_path / "list.txt").write_text("\n".join(entries))
    filtered = pd.DataFrame({"word": ["x", *entries]}).iloc[[1, 2, 3]]
    for source in iter(entries), tmp_path / "list.txt", pa.array(entries), pl.Series(entries):
        assert bagdiff.similar("DOG", source) == ["GOD", "GOOD"]
    assert bagdiff.similar("DOG", pd.Series(entries, index=list("abc"))) == ["GOD", "GOOD"]
    assert bagdiff.similar("DOG", filtered, key="word") == ["GOD", "GOOD"]


def test_key_selects_the_word_and_whole_records_are_returned():
    people = [{"id": 1, "name": "Ana"}, {"id": 2, "name": "Bo"}, {"id": 3, "name": "ANNA"}]
    assert bagdiff.pairs(people, key="name", loose="case") == [(people[0], people[2], 1)]
    assert bagdiff.Index(people, key="name").search(["Bob"]) == [[people[1]]]


def test_non_string_entry_error_gives_its_index():
    with pytest.raises(TypeError, match=r"words\[1\]"):
        bagdiff.anagrams(["a", 5])
