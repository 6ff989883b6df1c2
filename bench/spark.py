"""`bagdiff.spark` against `exceptAll` in both directions, on `local[*]`, from Parquet."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from generators import drop_records, generate_names, generate_words
from harness import (
    MB,
    Case,
    Config,
    FunctionCall,
    Implementation,
    Measurement,
    Target,
    ensure_input,
    ensure_module,
)
from markdown_tables import format_count
from package import bagdiff

ensure_module("pyspark", "pyspark>=4")
importlib.import_module("bagdiff.spark")

from pyspark.sql import DataFrame, SparkSession  # noqa: E402

TITLE = "Spark"
FramePair = tuple[DataFrame, DataFrame]


def compute_checksums(*frames: DataFrame) -> list[Any]:
    """The row count and the sum of hashes of each frame, which forces Spark to compute every row."""
    return [tuple(frame.selectExpr("count(*)", "sum(hash(line))").first()) for frame in frames]


def run_bagdiff(_: Path, frames: FramePair) -> list[Any]:
    result = bagdiff.spark.diff(*frames)
    return compute_checksums(result.only_left, result.only_right)


def run_except_all(_: Path, frames: FramePair) -> list[Any]:
    left, right = frames
    return compute_checksums(left.exceptAll(right), right.exceptAll(left))


def start_session(paths: list[Path], warm_up: Callable[..., object]) -> FramePair:
    """Calls `warm_up` on 10,000 rows, to load the JVM classes and start the Python workers."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, PYTHONWARNINGS="ignore")
    settings = {
        "driver.memory": "4g",
        "ui.enabled": False,
        "ui.showConsoleProgress": False,
        "log.level": "OFF",
    }
    builder = SparkSession.builder.master("local[*]")
    session = builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()
    left, right = (session.read.parquet(str(path)) for path in paths)
    warm_up(None, (left.limit(10_000), right.limit(10_000)))
    return left, right


def get_shuffle_bytes() -> int:
    """The cumulative shuffle output of all tasks, from Spark's status store."""
    context = SparkSession.active().sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    return context.statusStore().executorList(True).head().totalShuffleWrite()


@dataclass(frozen=True)
class SparkCall(FunctionCall):
    """Reports the shuffle size of the first run in `note`. Memory is that of the Python driver only."""

    def measure_in_process(self, config: Config, output_path: Path) -> tuple[Measurement, object]:
        frames = self.setup()
        shuffle_totals = [get_shuffle_bytes()]

        def run_job(output_path: Path) -> object:
            answer = self.function(output_path, frames)
            shuffle_totals.append(get_shuffle_bytes())
            return answer

        call = FunctionCall(self.name, run_job, read_answer=self.read_answer)
        measurement, answer = call.measure_in_process(config, output_path)
        measurement.note = f"{(shuffle_totals[1] - shuffle_totals[0]) / MB:,.2f} MB shuffled"
        return measurement, answer


def write_input(row_count: int, variant: str, path: Path) -> None:
    names = generate_names(row_count)
    if variant == "one":
        names = drop_records(names, 1)
    elif variant == "half":
        names = drop_records(pl.concat([names[: row_count // 2], generate_words(row_count // 2, seed=5)]), 0)
    names.to_frame().write_parquet(path)


def prepare_case(row_count: int, right_variant: str) -> list[Implementation]:
    paths = [
        ensure_input(f"spark-{row_count}-{variant}.parquet", partial(write_input, row_count, variant))
        for variant in ("left", right_variant)
    ]
    functions = {"bagdiff": run_bagdiff, "exceptAll": run_except_all}
    return [
        SparkCall(name, function, partial(start_session, paths, function), read_answer=list)
        for name, function in functions.items()
    ]


def list_cases(config: Config) -> Iterator[Case]:
    row_count = config.scale_count(10_000_000)
    for variant, title, speedup in ("one", "1 missing", 2), ("half", "half differ", 0.67):
        yield Case(
            f"spark-{variant}",
            f"{format_count(row_count)} rows, {title}",
            partial(prepare_case, row_count, variant),
            Target(speedup),
        )
