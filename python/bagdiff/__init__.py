"""Compare two lists or tables, counting duplicates, and see what is missing and what is only misspelled.

>>> import bagdiff
>>> bagdiff.diff(["mislav", "stanko", "mislav", "ana"], ["stanko", "ana", "mislav"]).only_left
['mislav']
>>> bagdiff.similar("DOG", ["GOD", "GOOD", "DOLL"])
['GOD', 'GOOD']

`bagdiff.spark` compares Spark DataFrames.
"""

from bagdiff._diff import (
    Change,
    CollectionDiff,
    Diff,
    Hint,
    Suggestion,
    Summary,
    TableDiff,
    assert_equal,
    diff,
)
from bagdiff._native import VERSION, Error, Index, anagrams, count_pairs, distance, pairs, similar
from bagdiff._options import NearOptions, Options
from bagdiff._status import Status, status

__version__ = VERSION
__all__ = [
    "Change",
    "CollectionDiff",
    "Diff",
    "Error",
    "Hint",
    "Index",
    "NearOptions",
    "Options",
    "Status",
    "Suggestion",
    "Summary",
    "TableDiff",
    "anagrams",
    "assert_equal",
    "count_pairs",
    "diff",
    "distance",
    "pairs",
    "similar",
    "status",
]
