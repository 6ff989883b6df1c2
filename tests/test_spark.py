"""Spark DataFrames, against `exceptAll` and the local engine."""

import os
import random
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

import bagdiff
import bagdiff.spark

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or os.getenv("JAVA_HOME")), reason="Spark needs Java 17"
)


@contextmanager
def start_session(master: str, warehouse_directory: Path) -> Iterator[SparkSession]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings: dict[str, Any] = {
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.log.level": "OFF",
            "spark.sql.shuffle.partitions": 2,
            "spark.sql.warehouse.dir": str(warehouse_directory),
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        }
        with SparkSession.builder.master(master).config(map=settings).getOrCreate() as session:
            yield session


def count_rows(frame: DataFrame) -> Counter[str]:
    return Counter(map(repr, frame.collect()))


def assert_matches_except_all(left: DataFrame, right: DataFrame, **options: Any) -> bagdiff.spark.Diff:
    result = bagdiff.spark.diff(left, right, **options)
    only_left, only_right = count_rows(left.exceptAll(right)), count_rows(right.exceptAll(left))
    assert (count_rows(result.only_left), count_rows(result.only_right)) == (only_left, only_right)
    assert (result.only_left.schema, result.only_right.schema) == (left.schema, right.schema)
    assert (result.summary.only_left, result.summary.only_right) == (only_left.total(), only_right.total())
    assert result.equal == (not only_left and not only_right)
    return result


def generate_rows(spark: SparkSession, start: int, end: int, partitions: int = 2) -> DataFrame:
    """Returns rows with duplicates and nulls."""
    ids = spark.range(start, end, numPartitions=partitions)
    return ids.selectExpr("id % 7001 AS bib", "nullif(concat('n', id % 3), 'n0') AS name")


class TestInOneProcess:
    @pytest.fixture(scope="class")
    @staticmethod
    def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SparkSession]:
        with start_session(
            "local[2,2]", tmp_path_factory.mktemp("spark")
        ) as session:  # Each task has two attempts.
            yield session

    @pytest.mark.parametrize(
        ("start", "end"), [(0, 30_000), (1, 30_002), (0, 0)], ids=["equal", "few", "empty"]
    )
    def test_the_result_matches_except_all(self, spark: SparkSession, start: int, end: int) -> None:
        assert (
            assert_matches_except_all(
                generate_rows(spark, 0, 30_000), generate_rows(spark, start, end, 3)
            ).summary.left
            == 30_000
        )

    def test_disjoint_sides_are_shuffled_into_several_partitions(
        self, spark: SparkSession, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setattr(bagdiff.spark, "_MIN_PARTITION_BYTES", 20_000)
        assert (
            assert_matches_except_all(
                spark.range(5_000), spark.range(5_000, 9_000), buckets=16
            ).summary.matched
            == 0
        )

    def test_one_heavy_hitter_among_empty_partitions(self, spark: SparkSession) -> None:
        skewed = spark.range(600_000, numPartitions=3).selectExpr("id", "'skewed' AS name")
        result = assert_matches_except_all(
            skewed.where("id <= 200000").drop("id"), skewed.where("id >= 400000").drop("id")
        )
        assert result.summary.only_left == 1

    def test_nested_columns_and_odd_names_keep_their_types(self, spark: SparkSession) -> None:
        schema = (
            "`a.b` array<int>, s struct<x: string, y: date>, d decimal(20, 2), t timestamp, f float, b binary"
        )
        rows = [
            (
                [1, None],
                ("x", date(2024, 3, 9)),
                Decimal("1.50"),
                datetime(2024, 3, 9, 1),
                float("nan"),
                b"\xff",
            ),
            ([], (None, None), None, None, 0.5, b""),
            ([], None, None, None, 0.5, b""),
            (None, None, None, None, None, None),
        ]
        assert_matches_except_all(
            spark.createDataFrame(rows + rows[:2], schema), spark.createDataFrame(rows + rows[2:], schema)
        )

    def test_options_match_the_local_engine(self, spark: SparkSession) -> None:
        left = spark.createDataFrame(
            [(1, "Ana", {"a": 1, "b": 2}, 0), (2, "Li", {}, 0), (None, "X", None, 0), (4, "Kim", {}, 0)],
            "bib int, name string, laps map<string, int>, seen int",
        )
        right = spark.createDataFrame(
            [("ANA", 1, {"b": 2, "a": 1}, 1, 0), ("Lee", 2, {}, 1, 0), ("Y", None, None, 1, 0)],
            "name string, no long, laps map<string, long>, seen int, extra int",
        )
        options: dict[str, Any] = {"left_key": "bib", "right_key": "no", "ignore": "seen", "loose": "case"}
        result, local = (
            bagdiff.spark.diff(left, right, **options),
            bagdiff.diff(left.toArrow(), right.toArrow(), **options),
        )
        assert result.summary == local.summary == (4, 3, 1, 1, 2, 1)
        assert result.changed.toArrow().to_pylist() == local.changed.to_pylist()
        assert result.one_sided == ([], ["extra"])
        with pytest.raises(bagdiff.Error, match='no column "bob"'):
            bagdiff.spark.diff(left, right, key="bob")

    def test_tolerance_rename_and_types_match_the_local_engine(
        self, spark: SparkSession, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setattr(bagdiff.spark, "_MIN_PARTITION_BYTES", 500)
        ids = spark.range(200, numPartitions=2)
        left = ids.selectExpr("if(id < 20, null, id) AS id", "double(id) AS fee")
        right = ids.selectExpr("int(if(id < 20, null, id)) AS id", "id + if(id = 50, 2d, 1e-6) AS cost")
        options: dict[str, Any] = {"rename": {"fee": "cost"}, "abs_tol": {"cost": 1e-3}, "max_differences": 1}
        result = bagdiff.spark.diff(left, right, "id", **options)
        local = bagdiff.diff(left.toArrow(), right.toArrow(), key="id", **options)
        assert result.summary == local.summary == (200, 200, 199, 1, 0, 0)
        assert (result.summary.within_tolerance, result.equal, result.acceptable) == (199, False, True)
        assert result.changed.toArrow().to_pylist() == local.changed.to_pylist()
        assert result.type_changes == [("id", "int64", "int32")]
        assert not bagdiff.spark.diff(left, right, columns="id", strict_types=True).equal

    def test_unsupported_options_are_rejected_by_name(self, spark: SparkSession) -> None:
        rows = spark.sql("SELECT 1.5d AS fee")
        options: dict[str, Any]
        for options in {"left_where": "fee=1"}, {"unique": True}, {"suggest": True}, {"rel_tol": 0.1}:
            with pytest.raises(
                bagdiff.Error, match=f"`{next(iter(options))}` (is not supported|needs a key)"
            ):
                bagdiff.spark.diff(rows, rows, **options)
        options = {"kye": "fee"}
        with pytest.raises(TypeError, match="kye"):
            bagdiff.spark.diff(rows, rows, **options)

    def test_one_partition_determines_the_date_order_for_all(self, spark: SparkSession) -> None:
        def create_dates(*texts: str) -> DataFrame:
            return spark.range(len(texts), numPartitions=len(texts)).select(
                sql.lit(list(texts))[sql.col("id").cast("int")].alias("day")
            )

        assert bagdiff.spark.diff(
            create_dates("03/04/2024", "03/25/2024"), create_dates("2024-03-04", "2024-03-25"), loose="dates"
        ).equal
        with pytest.raises(bagdiff.Error, match="the day or the month first"):
            bagdiff.spark.diff(create_dates("03/04/2024"), create_dates("2024-03-04"), loose="dates")

    @pytest.mark.parametrize(
        ("left_expression", "right_expression", "expected"),
        [
            ("array(cast(x'fe' as string))", "array(cast(x'ff' as string))", False),
            ("""parse_json('{"x":[1],"y":2}')""", """parse_json('{"y":2,"x":[1]}')""", True),
            ("interval 1 year", "interval 12 month", True),
            ("interval 1 month", "1", False),
        ],
        ids=["nested-invalid-utf8", "variant-key-order", "interval-units", "interval-and-integer"],
    )
    def test_values_are_compared_by_their_logical_type(
        self, spark: SparkSession, left_expression: str, right_expression: str, expected: bool
    ) -> None:
        left, right = (spark.sql(f"SELECT {it} AS value") for it in (left_expression, right_expression))
        assert bagdiff.spark.diff(left, right).equal == expected

    def test_year_month_intervals_keep_their_type_and_value(self, spark: SparkSession) -> None:
        left, right = (
            spark.sql(
                f"SELECT 1 id, interval {months} month AS age, map('a', array(interval 3 year)) AS nested"
            )
            for months in (-14, 14)
        )
        result = bagdiff.spark.diff(left, right, key="id")
        rows = result.changed.selectExpr("string(left)", "string(right)", "columns").collect()
        expected = [side.selectExpr("string(struct(*))").collect()[0][0] for side in (left, right)]
        assert rows == [(*expected, ["age"])]
        assert result.only_left.dtypes == left.dtypes

    def test_tables_that_share_only_the_key_differ_unless_columns_selects_it(
        self, spark: SparkSession
    ) -> None:
        left, right = spark.sql("SELECT 1 id, 5 price"), spark.sql("SELECT 1 id, 6 cost")
        result = bagdiff.spark.diff(left, right, key="id")
        assert (result.equal, result.one_sided) == (False, (["price"], ["cost"]))
        assert bagdiff.spark.diff(left, right, columns="id").equal

    def test_retried_tasks_count_once(self, spark: SparkSession, tmp_path: Path) -> None:
        def fail_first_attempt(batches: Any) -> Any:
            yield from batches
            task = TaskContext.get()
            if task and task.attemptNumber() == 0:
                (tmp_path / str(task.stageId())).touch()
                raise RuntimeError("lost")

        left = generate_rows(spark, 0, 30_000)
        result = bagdiff.spark.diff(
            left.mapInArrow(fail_first_attempt, left.schema), generate_rows(spark, 1, 30_000)
        )
        assert (result.summary, result.only_left.collect()) == (
            (30_000, 29_999, 29_999, 0, 1, 0),
            [(0, None)],
        )
        assert len(list(tmp_path.iterdir())) == 2

    def test_rows_that_change_between_evaluations_are_reported_unless_pinned(
        self, spark: SparkSession
    ) -> None:
        random_value = sql.udf(lambda: random.SystemRandom().getrandbits(62), "long").asNondeterministic()
        nondeterministic = spark.range(5, numPartitions=1).select(random_value().alias("id"))
        with pytest.raises(bagdiff.Error, match="different rows when it was evaluated again"):
            bagdiff.spark.diff(nondeterministic, spark.range(0))
        assert_matches_except_all(nondeterministic.localCheckpoint(), spark.range(0), verify=True)


def test_executors_in_separate_processes(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(bagdiff.spark, "_MIN_PARTITION_BYTES", 20_000)
    with start_session("local-cluster[2,1,1024]", tmp_path) as spark:
        spark.sparkContext.setCheckpointDir(str(tmp_path))
        assert_matches_except_all(
            generate_rows(spark, 0, 20_000, 3),
            generate_rows(spark, 3_000, 22_000),
            pin=lambda result: result.checkpoint(),
        )
