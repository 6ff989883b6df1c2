"""Compares Spark DataFrames, and shuffles only the rows that may differ.

1. Each partition adds the hashes of its rows into a fixed number of buckets, and the checksums are merged.
2. The rows of the mismatched buckets are shuffled and compared by their bytes.

This module runs those passes. The native library decides which to run, and verifies their results.
"""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, StringType, StructField

from bagdiff import _partitions as tasks
from bagdiff._diff import Summary
from bagdiff._native import BucketChecksums, Error, WorkerPlan
from bagdiff._options import Options
from bagdiff._partitions import JobSpec, PartitionChecksums
from bagdiff._spark_types import decode_columns, encode_columns, make_transfer_schema

if TYPE_CHECKING:
    from bagdiff._options import Columns, Several, Tolerances

__all__ = ["Diff", "diff"]

Sides = tuple[DataFrame, DataFrame]
Pin = Callable[[DataFrame], DataFrame]

_MERGE_TASK_COUNT = 32
"""The maximum number of checksums that reach the driver."""
_PARTITION_BYTES = 128 << 20
_MIN_PARALLELISM, _MIN_PARTITION_BYTES = 16, 8 << 20
"""The minimum number of shuffle partitions, unless that makes them smaller than this size."""
_ALTERNATIVES = {"where": "DataFrame.where", "unique": "DataFrame.dropDuplicates", "limit": "DataFrame.limit"}
"""The methods that replace options of `bagdiff.diff`."""


@dataclass(frozen=True)
class _Differences:
    """The pinned output of `compare_candidates`, or `None` if no row was compared."""

    sides: Sides
    result: DataFrame | None

    def select_unmatched(self, side_index: int) -> DataFrame:
        rows, columns = self._read_rows(("left", "right")[side_index], self.sides[side_index].schema.fields)
        return rows.select(columns)

    def select_changed(self) -> DataFrame:
        left, right = (side.schema.fields for side in self.sides)
        rows, columns = self._read_rows(
            "changed", [*left, *right, StructField("columns", ArrayType(StringType()))]
        )
        left_row, right_row = sql.struct(*columns[: len(left)]), sql.struct(*columns[len(left) : -1])
        return rows.select(left_row.alias("left"), right_row.alias("right"), columns[-1])

    def _read_rows(self, kind: str, fields: Sequence[StructField]) -> tuple[DataFrame, list[Column]]:
        schema = make_transfer_schema(fields)
        if self.result is None:
            rows = self.sides[0].sparkSession.createDataFrame([], schema).limit(0)
        else:
            task = partial(tasks.deserialize_rows, schema.names)
            rows = self.result.where(sql.col("kind") == kind).mapInArrow(task, schema)
        return rows, decode_columns(rows, fields)


@dataclass(frozen=True)
class Diff:
    """The result of `diff`. Its DataFrames read pinned results, and never evaluate the inputs again."""

    summary: Summary
    one_sided: tuple[list[str], list[str]]
    """The columns that only the left has, and only the right, if they make the tables different."""
    type_changes: list[tuple[str, str, str]]
    """The name, left type and right type of each compared column whose type differs."""
    equal: bool
    """Whether every row matched, `one_sided` is empty and, with `strict_types`, so is `type_changes`."""
    acceptable: bool
    """Whether the tables are equal, or differ in no more rows than `max_differences`."""
    _differences: _Differences = field(repr=False)

    @cached_property
    def only_left(self) -> DataFrame:
        """The unmatched rows of the left, in no order, with its schema."""
        return self._differences.select_unmatched(0)

    @cached_property
    def only_right(self) -> DataFrame:
        """The unmatched rows of the right, in no order, with its schema."""
        return self._differences.select_unmatched(1)

    @cached_property
    def changed(self) -> DataFrame:
        """The pairs that share a key: the structs `left` and `right`, and the `columns` that differ."""
        return self._differences.select_changed()

    def __bool__(self) -> NoReturn:
        raise TypeError("the truth value of a Diff is ambiguous; use its .equal")


def diff(
    left: DataFrame,
    right: DataFrame,
    key: Columns = None,
    *,
    left_key: Columns = None,
    right_key: Columns = None,
    columns: Columns = None,
    ignore: Columns = None,
    loose: Mapping[str, Several] | Several = None,
    abs_tol: Tolerances = None,
    rel_tol: Tolerances = None,
    rename: Mapping[str, str] | Several = None,
    strict_types: bool = False,
    max_differences: int | str | None = None,
    verify: bool = False,
    memory: int | str = "1G",
    buckets: int = 1 << 16,
    pin: Pin = lambda result: result.localCheckpoint(),
    **unsupported: NoReturn,
) -> Diff:
    """Compares two DataFrames, ignoring order and counting duplicates. Each is evaluated once if they are
    equal, and usually twice otherwise.

    The keywords from `key` to `verify` are those of `bagdiff.diff`, whose others are rejected. A tolerance
    needs a key. `memory` is the limit for each task. More `buckets` shuffle fewer rows when many differ, at
    4 bytes a bucket for each partition. `pin` evaluates the differences and stores them: if executors may be
    lost, pass `lambda result: result.checkpoint()`.

    Raises `bagdiff.Error` if the options do not apply to the columns, or if a side returns different rows
    when it is evaluated again.
    """
    if not (isinstance(left, DataFrame) and isinstance(right, DataFrame)):
        actual = f"{type(left).__name__} and {type(right).__name__}"
        raise TypeError(f"left and right must be Spark DataFrames, got {actual}; use bagdiff.diff for others")
    _reject_keywords(unsupported)
    if not 1 <= buckets <= 1 << 24:
        raise Error(f"buckets must be from 1 to {1 << 24}, got {buckets}")
    options: dict[str, Any] = {"key": key, "left_key": left_key, "right_key": right_key, "columns": columns}
    options |= {"ignore": ignore, "loose": loose, "verify": verify, "memory": memory, "threads": 1}
    options |= {"abs_tol": abs_tol, "rel_tol": rel_tol, "rename": rename}
    options |= {"strict_types": strict_types, "max_differences": max_differences}
    schemas = _fetch_arrow_schema(left), _fetch_arrow_schema(right)
    job = JobSpec(schemas, options, secrets.token_bytes(WorkerPlan.SEED_LEN), buckets)
    plan = job.create_plan()
    cluster = _SparkCluster((left, right), job, pin)
    counts, within_tolerance, (equal, acceptable), differences = plan.run_on_cluster(cluster)
    summary, (left_columns, right_columns) = Summary(*counts), plan.unshared_columns
    summary.within_tolerance = within_tolerance
    differences = differences or _Differences((left, right), None)
    return Diff(summary, (left_columns, right_columns), plan.type_changes, equal, acceptable, differences)


def _reject_keywords(keywords: Mapping[str, object]) -> None:
    for name in keywords:
        if name not in Options.__annotations__:
            raise TypeError(f"diff() got an unexpected keyword argument {name!r}")
        alternative = _ALTERNATIVES.get(name.removeprefix("left_").removeprefix("right_"))
        raise Error(f"`{name}` is not supported on Spark" + (f"; use {alternative}" if alternative else ""))


def _fetch_arrow_schema(side: DataFrame) -> Any:
    return encode_columns(side).limit(0).toArrow().rename_columns(side.columns).schema


def _map_sides(sides: Sides, task: Callable[..., Any], schema: str) -> DataFrame:
    left, right = (
        encode_columns(side).mapInArrow(partial(task, bool(index)), schema)
        for index, side in enumerate(sides)
    )
    return left.union(right)


@dataclass
class _SparkCluster:
    """The passes that `WorkerPlan.run_on_cluster` calls, as the Rust trait `Cluster` specifies them."""

    sides: Sides
    job: JobSpec
    pin: Pin
    input_bytes: int = 0

    def compute_checksums(self, formats: bytes) -> tuple[BucketChecksums, bytes]:
        merged = self._aggregate_checksums(self.sides, formats)
        self.input_bytes = merged.byte_count
        return merged.checksums, merged.format_evidence

    def compare_rows(
        self, formats: bytes, checksums: BucketChecksums | None
    ) -> tuple[_Differences, int, int, tuple[int, int], BucketChecksums]:
        job = replace(self.job, formats=formats)
        byte_count = self.input_bytes * (1 if checksums is None else checksums.mismatched_fraction)
        min_count = min(_MIN_PARALLELISM - 1, byte_count / _MIN_PARTITION_BYTES)
        partition_count = 1 + int(max(byte_count / _PARTITION_BYTES, min_count))
        task = partial(
            tasks.filter_candidates, job, None if checksums is None else bytes(checksums), partition_count
        )
        candidates = _map_sides(self.sides, task, tasks.CANDIDATE_SCHEMA).repartition(
            partition_count, "partition"
        )
        result = self.pin(candidates.mapInArrow(partial(tasks.compare_candidates, job), tasks.RESULT_SCHEMA))

        row_counts: Counter[str] = Counter()
        compared = BucketChecksums(1)
        checksum_payload = sql.when(sql.col("kind") == "checksums", sql.col("payload"))
        for kind, row_count, payload in result.select("kind", "row_count", checksum_payload).collect():
            row_counts[kind] += row_count
            if payload is not None:
                compared.merge(BucketChecksums.from_bytes(bytes(payload)))
        unmatched_counts = row_counts["left"], row_counts["right"]
        pair_counts = row_counts["changed"], row_counts["within_tolerance"]
        return _Differences(self.sides, result), *pair_counts, unmatched_counts, compared

    def hash_differences(
        self, formats: bytes, differences: _Differences
    ) -> tuple[BucketChecksums, BucketChecksums]:
        pairs = differences.select_changed()
        unmatched = self._aggregate_checksums(
            (differences.select_unmatched(0), differences.select_unmatched(1)), formats
        )
        changed = self._aggregate_checksums((pairs.select("left.*"), pairs.select("right.*")), formats)
        return unmatched.checksums, changed.checksums

    def _aggregate_checksums(self, sides: Sides, formats: bytes) -> PartitionChecksums:
        job = replace(self.job, formats=formats)
        partials = _map_sides(sides, partial(tasks.compute_checksums, job), tasks.CHECKSUM_SCHEMA)
        grouped = partials.withColumn("group", sql.spark_partition_id() % _MERGE_TASK_COUNT).repartition(
            "group"
        )
        merge_task = partial(tasks.merge_checksums, job.bucket_count)
        merged = PartitionChecksums(BucketChecksums(job.bucket_count))
        for row in grouped.drop("group").mapInArrow(merge_task, tasks.CHECKSUM_SCHEMA).collect():
            merged.merge(bytes(row["checksums"]), bytes(row["format_evidence"]), row["byte_count"])
        return merged
