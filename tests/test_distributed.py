"""The distributed protocol and Spark's tasks, run in this process so that they need no Java."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest

import bagdiff
from bagdiff import _partitions as tasks
from bagdiff._native import BucketChecksums, WorkerPlan


class InProcessCluster:
    """Treats each row as an input partition, and records the passes that it is asked to run."""

    def __init__(self, left, right, **options):
        self.sides, self.passes = [pa.table({"value": left}), pa.table({"value": right})], []
        schemas = self.sides[0].schema, self.sides[1].schema
        self.job = tasks.JobSpec(schemas, options, bytes(WorkerPlan.SEED_LEN), 1024)

    def run(self):
        return self.job.create_plan().run_on_cluster(self)[0]

    def map_partitions(self, sides, task):
        for is_right, side in zip((False, True), sides, strict=True):
            for batch in side.to_batches(1):
                yield from task(is_right, [batch])

    def aggregate_checksums(self, sides, formats):
        job, merged = replace(self.job, formats=formats), tasks.PartitionChecksums(BucketChecksums(1024))
        for batch in self.map_partitions(sides, lambda *partition: tasks.compute_checksums(job, *partition)):
            merged.merge(**batch.to_pylist()[0])
        return merged.checksums, merged.format_evidence

    def compute_checksums(self, formats):
        self.passes.append("checksums")
        return self.aggregate_checksums(self.sides, formats)

    def compare_rows(self, formats, checksums):
        self.passes.append("all" if checksums is None else "candidates")
        job, filter_bytes = replace(self.job, formats=formats), checksums and bytes(checksums)
        candidates = self.map_partitions(
            self.sides, lambda *partition: tasks.filter_candidates(job, filter_bytes, 3, *partition)
        )
        checksum_batch, *results = tasks.compare_candidates(job, candidates)
        row_counts = Counter()
        for batch in results:
            row_counts[batch["kind"][0].as_py()] += batch["row_count"][0].as_py()
        compared = BucketChecksums.from_bytes(checksum_batch["payload"][0].as_py())
        pair_counts = row_counts["changed"], row_counts["within_tolerance"]
        return results, *pair_counts, (row_counts["left"], row_counts["right"]), compared

    def hash_differences(self, formats, results):
        sides = []
        for kind, side in zip(("left", "right"), self.sides, strict=True):
            batches = [batch for batch in results if batch["kind"][0].as_py() == kind]
            sides.append(pa.Table.from_batches(tasks.deserialize_rows(["value"], batches), side.schema))
        return self.aggregate_checksums(sides, formats)[0], BucketChecksums(1)


@pytest.mark.parametrize(
    ("right", "options", "expected_counts", "expected_passes"),
    [
        ([2, 1, 2], {}, [3, 3, 3, 0, 0, 0], ["checksums"]),
        ([2, 1, 2], {"verify": True}, [3, 3, 3, 0, 0, 0], ["checksums", "all"]),
        ([2, 1, 7, 8], {}, [3, 4, 2, 0, 1, 2], ["checksums", "candidates"]),
    ],
)
def test_only_the_necessary_passes_run(right, options, expected_counts, expected_passes):
    cluster = InProcessCluster([1, 2, 2], right, **options)
    assert (cluster.run(), cluster.passes) == (expected_counts, expected_passes)


def test_rows_that_change_after_the_checksum_pass_are_an_error():
    class ChangingCluster(InProcessCluster):
        def compare_rows(self, formats, checksums):
            self.sides[0] = pa.table({"value": [1, 5]})
            return super().compare_rows(formats, checksums)

    cluster = ChangingCluster([1, 2], [1])
    with pytest.raises(bagdiff.Error, match="different rows when it was evaluated again"):
        cluster.run()
    assert cluster.passes == ["checksums", "candidates", "all"]


def test_the_date_order_is_resolved_before_any_shuffle():
    cluster = InProcessCluster(["03/04/2024", "03/25/2024"], ["2024-03-04", "2024-03-25"], loose="dates")
    assert (cluster.run(), cluster.passes) == ([2, 2, 2, 0, 0, 0], ["checksums", "checksums"])


def test_an_ambiguous_date_order_is_an_error_only_if_the_result_depends_on_it():
    assert InProcessCluster(["03/04/2024"], ["2020-01-01"], loose="dates").run() == [1, 1, 0, 0, 1, 1]
    for right in (["2024-03-04"], ["2024-03-04", "2024-04-03"]):
        with pytest.raises(bagdiff.Error, match="the day or the month first"):
            InProcessCluster(["03/04/2024"], right, loose="dates").run()


@pytest.mark.parametrize(
    "options", [{"abs_tol": 1}, {"rel_tol": 0.1}, {"unique": True}, {"where": "value=1"}]
)
def test_options_that_depend_on_the_partitioning_are_rejected(options):
    with pytest.raises(bagdiff.Error, match=f"`{next(iter(options))}` .* on a cluster"):
        InProcessCluster([1.5], [1.6], **options).run()
