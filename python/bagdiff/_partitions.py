"""The tasks that run on Spark's executors. Each takes and yields Arrow batches, for `mapInArrow`.

Rows are shuffled as Arrow IPC buffers, so the JVM handles a few large values instead of every row.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bagdiff._native import BucketChecksums, WorkerPlan

Batches = Iterable[pa.RecordBatch]

CHECKSUM_SCHEMA = "checksums binary, format_evidence binary, byte_count long"
CANDIDATE_SCHEMA = "partition int, is_right boolean, payload binary"
RESULT_SCHEMA = "kind string, row_count long, payload binary"

MAX_BUFFERED_BYTES = 128 << 20
"""The size of the candidate rows that a task buffers before it repartitions them."""
IPC_BUFFER_BYTES = 4 << 20
"""The target size of one IPC buffer."""


@dataclass(frozen=True)
class JobSpec:
    """The arguments with which every process hashes and compares rows identically."""

    schemas: tuple[pa.Schema, pa.Schema]
    options: dict[str, Any]
    seed: bytes
    bucket_count: int
    formats: bytes = b""

    def create_plan(self) -> WorkerPlan:
        empty_tables = [pa.Table.from_batches([], schema) for schema in self.schemas]
        return WorkerPlan(empty_tables, self.options, self.formats, self.seed)


@dataclass
class PartitionChecksums:
    """The checksums of some rows, their evidence of date and number formats, and their size."""

    checksums: BucketChecksums
    format_evidence: bytes = b""
    byte_count: int = 0

    def merge(self, checksums: bytes, format_evidence: bytes, byte_count: int) -> None:
        self.checksums.merge(BucketChecksums.from_bytes(checksums))
        flag_pairs = zip(self.format_evidence or format_evidence, format_evidence, strict=True)
        self.format_evidence = bytes(old | new for old, new in flag_pairs)
        self.byte_count += byte_count

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        if self.checksums.row_count:
            yield pa.record_batch(
                {
                    "checksums": [bytes(self.checksums)],
                    "format_evidence": [self.format_evidence],
                    "byte_count": [self.byte_count],
                }
            )


def compute_checksums(job: JobSpec, is_right: bool, batches: Batches) -> Iterator[pa.RecordBatch]:
    """Maps the rows of one input partition to their `PartitionChecksums`."""
    plan, checksums, byte_count = job.create_plan(), BucketChecksums(job.bucket_count), 0
    for batch in batches:
        plan.add_checksums(is_right, batch, checksums)
        byte_count += batch.get_total_buffer_size()
    yield from PartitionChecksums(checksums, plan.collect_format_evidence(), byte_count).to_batches()


def merge_checksums(bucket_count: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    """Reduces several `PartitionChecksums` to one."""
    merged = PartitionChecksums(BucketChecksums(bucket_count))
    for batch in batches:
        for row in batch.to_pylist():
            merged.merge(**row)
    yield from merged.to_batches()


def filter_candidates(
    job: JobSpec, filter_bytes: bytes | None, partition_count: int, is_right: bool, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """Maps the rows of one input partition to those in mismatched buckets, grouped by shuffle partition."""
    plan = job.create_plan()
    checksums = None if filter_bytes is None else BucketChecksums.from_bytes(filter_bytes)
    rows, partitions, byte_count = [], [], 0
    for batch in batches:
        if len(candidates := plan.select_candidates(is_right, batch, checksums, partition_count)):
            row_indices, row_partitions = pa.table(candidates).columns
            rows.append(batch.take(row_indices.chunk(0)))
            partitions.append(row_partitions.chunk(0))
            byte_count += rows[-1].nbytes
        if byte_count >= MAX_BUFFERED_BYTES:
            yield from repartition_rows(rows, pa.concat_arrays(partitions), is_right)
            rows, partitions, byte_count = [], [], 0
    if rows:
        yield from repartition_rows(rows, pa.concat_arrays(partitions), is_right)


def repartition_rows(
    rows: list[pa.RecordBatch], partitions: pa.Array, is_right: bool
) -> Iterator[pa.RecordBatch]:
    order = pc.sort_indices(partitions)
    table, runs = pa.Table.from_batches(rows).take(order), pc.run_end_encode(partitions.take(order))
    ends = runs.run_ends.to_pylist()
    for partition, start, end in zip(runs.values.to_pylist(), [0, *ends], ends, strict=False):
        for _, payload in serialize_rows(table.slice(start, end - start)):
            yield pa.record_batch(
                {"partition": pa.array([partition], pa.int32()), "is_right": [is_right], "payload": [payload]}
            )


def compare_candidates(job: JobSpec, batches: Batches) -> Iterator[pa.RecordBatch]:
    """Maps shuffled candidates to their differences, and to the checksum that proves that none was lost."""
    local_directory = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    with tempfile.TemporaryDirectory(
        prefix="bagdiff-", dir=local_directory, ignore_cleanup_errors=True
    ) as directory:
        plan, checksums = job.create_plan(), BucketChecksums(1)
        sides = spool_candidates(batches, os.path.join(directory, "rows"))
        left, right = (
            pa.Table.from_batches(side, None if side else schema)
            for side, schema in zip(sides, job.schemas, strict=True)
        )
        plan.add_checksums(False, left, checksums)
        plan.add_checksums(True, right, checksums)
        yield make_result_batch("checksums", 0, bytes(checksums))
        comparison = plan.compare_rows(left, right)
        yield make_result_batch("within_tolerance", comparison.within_tolerance, b"")
        for kind in ("left", "right", "changed"):
            rows = (
                pa.table(comparison.fetch_changed()).flatten()
                if kind == "changed"
                else pa.table(comparison.fetch_records(kind))
            )
            for row_count, payload in serialize_rows(rows):
                yield make_result_batch(kind, row_count, payload)


def make_result_batch(kind: str, row_count: int, payload: bytes) -> pa.RecordBatch:
    return pa.record_batch({"kind": [kind], "row_count": [row_count], "payload": [payload]})


def spool_candidates(batches: Batches, path: str) -> tuple[list[pa.RecordBatch], list[pa.RecordBatch]]:
    """Returns the rows of each side, memory-mapped from `path` because a skewed key may exceed memory."""
    payload_sizes = []
    with open(path, "wb") as file:
        for batch in batches:
            for is_right, payload in zip(batch["is_right"].to_pylist(), batch["payload"], strict=True):
                payload_sizes.append((is_right, file.write(payload.as_buffer())))
    sides: tuple[list[pa.RecordBatch], list[pa.RecordBatch]] = [], []
    with pa.memory_map(path) as mapped_file:
        for is_right, size in payload_sizes:
            sides[is_right].extend(pa.ipc.open_stream(mapped_file.read_buffer(size)))
    return sides


def serialize_rows(rows: pa.Table) -> Iterator[tuple[int, bytes]]:
    """Splits `rows` into IPC buffers, and yields each after its row count."""
    for batch in rows.to_batches(max(1, len(rows) * IPC_BUFFER_BYTES // max(1, rows.nbytes))):
        if len(batch):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as writer:
                writer.write_batch(batch)
            yield len(batch), sink.getvalue().to_pybytes()


def deserialize_rows(column_names: list[str], batches: Batches) -> Iterator[pa.RecordBatch]:
    """Maps result batches to the rows in their IPC buffers."""
    for batch in batches:
        for payload in batch["payload"]:
            yield from (rows.rename_columns(column_names) for rows in pa.ipc.open_stream(payload.as_buffer()))
