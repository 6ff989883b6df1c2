"""The counts of each record in several lists."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from bagdiff._diff import _to_pyarrow
from bagdiff._native import count_copies

if TYPE_CHECKING:
    from bagdiff._options import Data


class Status(NamedTuple):
    """The result of `status`."""

    table: Any
    """A `pyarrow.Table` with each distinct record as text, in order of first appearance, and a column of
    counts for each list. Without PyArrow, an object with `__arrow_c_stream__`."""
    equal: bool
    """Whether every record has the same count in all lists."""


def status(*lists: Data, **options: Any) -> Status:
    """Counts the copies of each record or key in two or more lists, which are any inputs that `diff` takes.

    The keywords are `key`, `ignore`, `loose`, `unique`, `where`, `derive`, `labels`, and those for reading
    and for resources. Raises the same exceptions as `diff`.
    """
    frame, equal = count_copies(list(lists), options)
    return Status(_to_pyarrow(frame), equal)
