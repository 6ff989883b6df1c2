"""The exports of crates/bagdiff-py."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, final

from typing_extensions import Self, Unpack

from bagdiff._options import ArrowStream, Data, ListOptions, Metric, NearOptions, Path, Unit

VERSION: str

class Error(ValueError):
    """An input is malformed or ambiguous, or the options do not apply to it."""

def run(arguments: Sequence[str]) -> int: ...
def distance(
    a: str, b: str, *, metric: Metric | None = None, unit: Unit | None = None, loose: str | None = None
) -> int:
    """The minimum number of insertions, deletions and substitutions that make `a` an anagram of `b`."""

def similar(word: str, words: Data, **options: Unpack[NearOptions]) -> list[Any]:
    """The entries of `words` within `distance` (by default 1) of `word`, in order, duplicates included."""

def pairs(
    words: Data, other: Data | None = None, **options: Unpack[NearOptions]
) -> list[tuple[Any, Any, int]]:
    """Each pair within `distance`, and its distance: in `words`, the earlier first, or across both lists."""

def count_pairs(words: Data, other: Data | None = None, **options: Unpack[NearOptions]) -> int:
    """The number of `pairs`, computed without listing them."""

def anagrams(words: Data, **options: Unpack[ListOptions]) -> list[list[Any]]:
    """The groups of two or more anagrams, in order of first appearance."""

@final
class Index:
    """A search index over a list of words, which any thread may query."""

    def __new__(cls, words: Data, **options: Unpack[NearOptions]) -> Self: ...
    def search(self, queries: Data) -> list[list[Any]]:
        """For each query, the entries near it, in list order."""
    def similar(self, word: str) -> list[Any]:
        """The entries near one word, in list order."""
    def pairs(self, queries: Data) -> list[tuple[Any, Any, int]]:
        """Each query with each entry near it and their distance, by query and then in list order."""
    def __len__(self) -> int: ...

@final
class Frame:
    @property
    def is_series(self) -> bool: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __len__(self) -> int: ...

@final
class Comparison:
    def __new__(cls, left: Data, right: Data, options: Mapping[str, object] | None) -> Self: ...
    @property
    def equal(self) -> bool: ...
    @property
    def counts(self) -> list[int]: ...
    def fetch_records(self, kind: str) -> list[Any] | Frame: ...
    def fetch_changed(self) -> list[tuple[Any, Any, list[str]]] | Frame: ...
    def find_suggestions(self) -> list[tuple[Any, Any, int, bool]]: ...
    def find_hints(self) -> list[tuple[str, int, bool]]: ...
    def render_json(self) -> bytes: ...
    def render_text(self, limit: int) -> str: ...
    def render_html(self, limit: int) -> str: ...
    def write_report(self, path: Path) -> None: ...

@final
class BucketChecksums:
    def __new__(cls, bucket_count: int) -> Self: ...
    @staticmethod
    def from_bytes(bytes: bytes) -> BucketChecksums: ...
    def __bytes__(self) -> bytes: ...
    def merge(self, other: BucketChecksums) -> None: ...
    @property
    def row_count(self) -> int: ...
    @property
    def mismatched_fraction(self) -> float: ...

@final
class WorkerPlan:
    SEED_LEN: ClassVar[int]
    def __new__(
        cls,
        empty_tables: Sequence[ArrowStream],
        options: Mapping[str, object] | None,
        formats: bytes,
        seed: bytes,
    ) -> Self: ...
    @property
    def unshared_columns(self) -> list[list[str]]: ...
    def collect_format_evidence(self) -> bytes: ...
    def add_checksums(self, is_right: bool, rows: ArrowStream, checksums: BucketChecksums) -> None: ...
    def select_candidates(
        self, is_right: bool, rows: ArrowStream, filter: BucketChecksums | None, partition_count: int
    ) -> Frame: ...
    def compare_rows(self, left: ArrowStream, right: ArrowStream) -> Comparison: ...
    def run_on_cluster(self, cluster: object) -> tuple[list[int], Any]: ...
