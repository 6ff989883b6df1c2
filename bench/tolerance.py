"""`--rel-tol` and `--summary` on the 20-column table, with both sides in the same order."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import diffly
import numpy as np
import polars as pl

import table_peers
from datasets import Dataset, TablePair, generate_sales_ordered
from harness import MB, Case, Config, FunctionCall, Implementation, Target
from keyed import ROW_COUNT
from markdown_tables import format_count
from table_peers import TableCase, TableJob

TITLE = "Tolerance and summary"
TOLERANCE = "--rel-tol 1e-9"
KEYED_NAME = "bagdiff with `--key`"
SMALL_INPUT_NAME = "bagdiff on a tenth of the rows, times 10"


def generate_sales_noisy(row_count: int) -> TablePair:
    """Every float on the right has a relative error of at most 1e-12."""
    left, right = generate_sales_ordered(row_count)
    factors = pl.Series(1 + np.random.default_rng(5).uniform(-1e-12, 1e-12, len(right)))
    return left, right.with_columns(pl.col(pl.Float64) * factors)


def generate_sales_scaled(row_count: int) -> TablePair:
    left, right = generate_sales_ordered(row_count)
    return left, right.with_columns(pl.col("total") * 0.81)


def prepare_keyless(config: Config, dataset: Dataset, multiplier: int) -> list[Implementation]:
    row_count = config.scale_count(dataset.row_count)
    arguments = [*dataset.ensure_files(row_count * multiplier), *TOLERANCE.split()]
    create_bagdiff = partial(table_peers.create_bagdiff, config)
    implementations = [create_bagdiff(*arguments), create_bagdiff(*arguments, "--key", "id", name=KEYED_NAME)]
    if multiplier > 1:
        command = config.create_command(
            *dataset.ensure_files(row_count), *TOLERANCE.split(), name=SMALL_INPUT_NAME
        )
        implementations.append(
            replace(command, sample_fraction=1 / multiplier, check_output=lambda *_: "scaled")
        )
    return implementations


def read_summary_counts(output_path: Path) -> list[int]:
    summary = json.loads(output_path.read_bytes())["summary"]
    return [summary["changed"], summary["only_left"], summary["only_right"]]


def run_diffly_summary(job: TableJob, output_path: Path) -> diffly.comparison.DataFrameComparison:
    comparison = job.compare_with_diffly()
    output_path.write_text(comparison.summary(top_k_column_changes=3).format(pretty=False), encoding="utf-8")
    return comparison


def get_diffly_counts(comparison: diffly.comparison.DataFrameComparison) -> list[int]:
    return [
        comparison.num_rows_joined_unequal(),
        comparison.num_rows_left_only(),
        comparison.num_rows_right_only(),
    ]


def prepare_summary(config: Config, dataset: Dataset) -> list[Implementation]:
    paths = dataset.ensure_files(config.scale_count(dataset.row_count))
    create_command = partial(config.create_command, *paths, "--key", "id")
    quiet = create_command("-q", name="bagdiff with `-q`", check_output=lambda *_: "exit status only")
    return [
        create_command("--summary", read_answer=read_summary_counts, answer_options=("--format", "json")),
        replace(quiet, exit_codes=(1,)),
        FunctionCall(
            "diffly", partial(run_diffly_summary, TableJob(*paths, key=["id"])), read_answer=get_diffly_counts
        ),
    ]


def list_cases(config: Config) -> Iterator[Case]:
    row_count, options = config.scale_count(ROW_COUNT), f"--key id {TOLERANCE}"
    for label in "CSV", "Parquet":
        dataset = Dataset(generate_sales_noisy, ROW_COUNT, label.lower())
        name, title = f"noise-{label.lower()}", f"Float noise, {label}, {format_count(row_count)} × 20"
        yield TableCase(name, f"{title}, with a key", dataset, options).create_case(config)
        yield TableCase(
            f"{name}-capped",
            f"{title}, with a key, `--memory 256M`",
            dataset,
            f"{options} --memory 256M",
            Target(max_bytes=256 * MB),
            is_slow=True,
        ).create_case(config)
        yield Case(
            f"{name}-keyless",
            f"{title}, no key",
            partial(prepare_keyless, config, dataset, 1),
            Target(1 / 3, KEYED_NAME),
        )
    title = f"Float noise, Parquet, {format_count(10 * row_count)} × 20, no key"
    prepare = partial(prepare_keyless, config, Dataset(generate_sales_noisy, ROW_COUNT), 10)
    yield Case("noise-keyless-10x", title, prepare, Target(0.75, SMALL_INPUT_NAME), is_slow=True)
    for name, title, generate, target in (
        ("summary", "0.1% changed", generate_sales_ordered, Target(1 / 1.5, "bagdiff with `-q`")),
        ("summary-all-changed", "every row changed", generate_sales_scaled, Target(2, "diffly")),
    ):
        yield Case(
            name,
            f"`--summary`, Parquet, {title}",
            partial(prepare_summary, config, Dataset(generate, ROW_COUNT)),
            target,
        )
