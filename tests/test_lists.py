"""Lists of Python objects."""

import enum
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bagdiff

TEXT = st.text("ab \n\0é김", max_size=2)
CELLS = st.one_of(
    st.none(),
    TEXT,
    st.sampled_from(
        [b"", b"a", b"\xff", "1", "None", 0.5, -0.0, 1.0, 2.0**53, float("inf"), Decimal("0.50")]
    ),
    st.sampled_from([0, 1, -1, 2**53, 2**53 + 1, 2**64, 2**64 + 1, date(2024, 3, 9), "2024-03-09"]),
)


def list_unmatched_ids(records: Sequence[Hashable], others: Sequence[Hashable]) -> list[int]:
    """Returns the ids of the records in the `Counter` difference, taking the last of equal records."""
    extra, ids = Counter(records) - Counter(others), []
    for record in reversed(records):
        if extra[record] > 0:
            extra[record] -= 1
            ids.append(id(record))
    return ids[::-1]


def assert_matches_counter(left: Sequence[Hashable], right: Sequence[Hashable]) -> None:
    result = bagdiff.diff(left, right)
    assert result.equal == (Counter(left) == Counter(right))
    assert list(map(id, result.only_left)) == list_unmatched_ids(left, right)
    assert list(map(id, result.only_right)) == list_unmatched_ids(right, left)
    assert Counter(result.both) == Counter(left) & Counter(right)


@pytest.mark.parametrize(
    "records",
    [
        TEXT,
        CELLS,
        st.tuples(CELLS, TEXT),
        st.lists(st.sampled_from([None, 1, "1"]), max_size=2).map(tuple) | TEXT,
    ],
    ids=["strings", "cells", "rows", "ragged"],
)
@given(data=st.data())
def test_lists_match_counter(records: st.SearchStrategy[Hashable], data: st.DataObject) -> None:
    left = data.draw(st.lists(records))
    right = data.draw(st.permutations(left + data.draw(st.lists(records, max_size=3))))
    assert_matches_counter(left, right[data.draw(st.integers(0, 3)) :])


@pytest.mark.parametrize("missing_count", [0, 1, 30_000])
@pytest.mark.parametrize("item_type", [str, int])
def test_long_lists_match_counter(item_type: type, missing_count: int) -> None:
    left = [item_type(number % 50_000) for number in range(60_000)]
    assert_matches_counter(left, left[::-1][missing_count:])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (1, "1"),
        (1, True),
        ("", None),
        ("a", b"a"),
        ("a", "a "),
        (2**53 + 1, 2.0**53),
        (10**5000, 10**5000 + 1),
        (("ab", "c"), ("a", "bc")),
        ((1,), 1),
        ((1,), (1, None)),
        ((), None),
        ({}, None),
        ({"a": 1}, {"a": 1, "b": None}),
        ((1, [1, 2]), (1, [2, 1])),
        (datetime(2024, 3, 9, 1), datetime(2024, 3, 9, 1, tzinfo=timezone.utc)),
        (datetime(2024, 3, 9, 1), pd.Timestamp("2024-03-09 01:00:00.000000001")),
        (timedelta(0), pd.Timedelta(1)),
        (time(1, 2, 3), time(1, 2, 3, 4)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_different_values_are_unequal(left: object, right: object) -> None:
    assert not bagdiff.diff([left], [right]).equal
    assert not bagdiff.diff([right, "x"], ["x", left]).equal


class Size(enum.IntEnum):
    LARGE = 2**70


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (float("nan"), Decimal("NaN")),
        (-0.0, 0),
        (Decimal("1.50"), 1.5),
        (Decimal("1E+2"), 100),
        (Size.LARGE, 2**70),
        ("김민수", normalize("NFD", "김민수")),
        (b"a", bytearray(b"a")),
        ({"a": 1, "b": {"x": 1, "y": 2}}, {"b": {"y": 2, "x": 1}, "a": 1}),
        ((np.int8(1), np.True_, np.float32(0.5), np.str_("a")), [1, True, 0.5, "a"]),
        ((pd.NA, pd.NaT, pd.Timedelta(seconds=-1.5)), (None, None, timedelta(seconds=-1.5))),
        (
            datetime(2024, 3, 9, 9, tzinfo=timezone(timedelta(hours=9))),
            datetime(2024, 3, 9, tzinfo=timezone.utc),
        ),
    ],
)
def test_representations_of_one_value_are_equal(left: object, right: object) -> None:
    bagdiff.assert_equal([left], [right])


def test_normalization_does_not_cross_item_boundaries() -> None:
    assert bagdiff.diff(["e", "\u0301"], ["\u0301", "e"]).equal
    assert not bagdiff.diff(["e", "\u0301"], ["é", ""]).equal


def test_collections_and_iterators_are_snapshotted() -> None:
    left = ["a", "b"]
    result = bagdiff.diff(left, (letter for letter in "a"))
    left.clear()
    assert result.only_left == ["b"]
    assert bagdiff.diff(range(3), {0, 1}).only_left == [2]


class Runner(NamedTuple):
    bib: int
    name: str


def test_changed_pairs_are_the_input_objects() -> None:
    left = [Runner(5, "Li Wei"), Runner(7, "Ana"), Runner(9, "Kim")]
    right = [{"name": "Ana R", "bib": 7}, {"name": "Li Wey", "bib": 5}]
    result = bagdiff.diff(left, right, key="bib")
    assert result.changed == [(left[0], right[1], ["name"]), (left[1], right[0], ["name"])]
    assert result.changed[0].right is right[1]
    assert (result.only_left, result.summary) == ([left[2]], (3, 2, 0, 2, 1, 0))
    assert bagdiff.diff(left, [5, 9], key="bib").only_left == [left[1]]


def make_cyclic_list() -> list[Any]:
    cyclic_list: list[Any] = []
    cyclic_list.append(cyclic_list)
    return cyclic_list


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (["a", object()], r"right\[1\] has the type object, which cannot be compared"),
        ([{"a": 1}, {"a": [0, {1}]}], r"right\[1\]\['a'\]\[1\] has the type set"),
        ([(1, 2j)], r"right\[0\]\[1\] has the type complex"),
        ([{1: 2}], r"right\[0\] has the key 1"),
        (["a", "\ud800"], r"right\[1\] has a lone surrogate"),
        (iter([make_cyclic_list()]), "nested deeper than the limit"),
        ([time(1, tzinfo=timezone.utc)], "datetime.time"),
        (make_cyclic_list(), "nested deeper than the limit"),
        (Counter("aa"), "whose values would be lost"),
        (b"ab", "right must be a path"),
        (None, "right must be a path"),
    ],
)
def test_unsupported_value_error_gives_its_location(right: Any, message: str) -> None:
    with pytest.raises(TypeError, match=message):
        bagdiff.diff(["a"], right)


def test_iterator_exception_propagates() -> None:
    with pytest.raises(ZeroDivisionError):
        bagdiff.diff((1 / number for number in [1, 0]), [])


class DateTimeSubclass(datetime):
    pass


ZONES = st.none() | st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.datetimes(datetime(1, 1, 3), datetime(9999, 12, 29), timezones=ZONES))
def test_datetime_equals_its_iso_text_and_its_subclass(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("datetime") / "value.txt"
    path.write_text(value.isoformat())
    assert bagdiff.diff([value], path).equal
    subclass_value = DateTimeSubclass.fromisoformat(value.isoformat())
    assert bagdiff.diff([value], [subclass_value]).equal
    assert not bagdiff.diff([value + timedelta(microseconds=1)], [subclass_value]).equal
    assert bagdiff.diff([value.date()], [DateTimeSubclass.fromordinal(value.toordinal())]).equal


@given(st.data(), st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 1), min_size=1)))
def test_dicts_compare_by_field_in_any_order(data, left):
    right = [dict(data.draw(st.permutations(list(row.items())))) for row in reversed(left)]
    assert bagdiff.diff(left, right).equal
    extra = {"c": 2, "a": 0}
    assert bagdiff.diff([*left, extra], [extra, *right, extra]).only_right == [extra]
