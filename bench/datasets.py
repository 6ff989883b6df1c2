"""Generates and caches pairs of tables. Every table has the columns `id` and `items`."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from generators import drop_records, generate_categories, generate_words, sample_values
from harness import ensure_input

TablePair = tuple[pl.DataFrame, pl.DataFrame]


def generate_dates(row_count: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(rng.integers(18_000, 20_000, row_count, np.int32)).cast(pl.Date)


def generate_timestamps(row_count: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(rng.integers(16 * 10**8, 17 * 10**8, row_count) * 10**6).cast(pl.Datetime("us"))


def generate_sentences(row_count: int, vocabulary: pl.Series, word_count: int) -> pl.Series:
    words = {str(index): sample_values(vocabulary, row_count, seed=index) for index in range(word_count)}
    return pl.DataFrame(words).select(pl.concat_str(pl.all(), separator=" ")).to_series()


def generate_orders(row_count: int, seed: int = 1) -> pl.DataFrame:
    """The standard table of 6 columns."""
    rng = np.random.default_rng(seed)
    columns = {
        "id": rng.permutation(row_count) + 1_000_000,
        "name": generate_words(row_count, seed),
        "city": generate_words(500, seed + 1, 4, 12).gather(rng.integers(0, 500, row_count)),
        "day": generate_dates(row_count, rng),
        "amount": rng.integers(1, 10**7, row_count) / 100,
        "items": rng.integers(1, 100, row_count),
    }
    return pl.DataFrame(columns)


def generate_sales(row_count: int) -> pl.DataFrame:
    """The standard table of 20 columns, sorted by `id`."""
    rng = np.random.default_rng(1)
    cardinalities = {"country": 40, "plan": 4, "channel": 6, "status": 5, "city": 500, "product": 2000}
    integer_limits = {"items": 100, "customer": 10**6, "store": 1000, "points": 10**4}
    columns = {
        "id": np.arange(row_count) + 1_000_000,
        **{name: generate_categories(row_count, count, count) for name, count in cardinalities.items()},
        **{name: rng.integers(1, limit, row_count) for name, limit in integer_limits.items()},
        **{name: rng.integers(1, 10**6, row_count) / 100 for name in ("price", "cost", "tax", "total")},
        **{name: generate_dates(row_count, rng) for name in ("ordered_on", "shipped_on")},
        "paid_at": generate_timestamps(row_count, rng),
        "is_gift": rng.random(row_count) < 0.2,
        "comment": generate_sentences(row_count, generate_words(5000, 1, 3, 9), word_count=5),
    }
    return pl.DataFrame(columns)


def create_pair(left: pl.DataFrame, shuffle: bool = True, drop_one_in: int = 1000) -> TablePair:
    """Derives the right side: drops one row in `drop_one_in`, and increments `items` in 0.1% of the rows."""
    right = drop_records(left, max(1, len(left) // drop_one_in), shuffle)
    is_changed = np.random.default_rng(4).permutation(len(right)) < max(1, len(left) // 1000)
    return left, right.with_columns(pl.col("items") + pl.Series(is_changed).cast(pl.Int64))


def generate_plain(row_count: int) -> TablePair:
    return create_pair(generate_orders(row_count))


def generate_all_changed(row_count: int) -> TablePair:
    left, right = generate_plain(row_count)
    return left, right.with_columns(pl.col("items") + 100)


def generate_sales_ordered(row_count: int) -> TablePair:
    return create_pair(generate_sales(row_count), shuffle=False, drop_one_in=2000)


def generate_sales_shuffled(row_count: int) -> TablePair:
    return create_pair(generate_sales(row_count), drop_one_in=2000)


def write_hive_partitions(table: pl.DataFrame, directory: Path) -> None:
    for (day,), partition in table.partition_by("day", include_key=False, as_dict=True).items():
        partition.write_parquet(directory / f"day={day}" / "part-0.parquet", mkdir=True)


# By file extension.
WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": pl.DataFrame.write_csv,
    "quoted.csv": partial(pl.DataFrame.write_csv, quote_style="always"),
    "csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode(), 1)),
    "csv.zst": partial(pl.DataFrame.write_csv, compression="zstd"),
    "tsv": partial(pl.DataFrame.write_csv, separator="\t"),
    "json": pl.DataFrame.write_json,
    "jsonl": pl.DataFrame.write_ndjson,
    "xlsx": pl.DataFrame.write_excel,
    "parquet": pl.DataFrame.write_parquet,
    "snappy.parquet": partial(pl.DataFrame.write_parquet, compression="snappy"),
    "one-group.parquet": lambda table, path: table.write_parquet(path, row_group_size=len(table)),
    "small-groups.parquet": partial(pl.DataFrame.write_parquet, row_group_size=1000),
    "hive": write_hive_partitions,
}


@dataclass(frozen=True)
class Dataset:
    """A generator, its row count at scale 1, and the file extensions, which are keys of `WRITERS`."""

    generate: Callable[[int], TablePair]
    row_count: int
    extension: str = "parquet"
    right_extension: str | None = None

    def ensure_files(self, row_count: int) -> list[Path]:
        get_tables = cache(lambda: self.generate(row_count))
        stem = f"{self.generate.__name__.removeprefix('generate_')}-{row_count}"

        def ensure_file(index: int, side: str, extension: str) -> Path:
            return ensure_input(
                f"{stem}-{side}.{extension}", lambda path: WRITERS[extension](get_tables()[index], path)
            )

        return [
            ensure_file(0, "left", self.extension),
            ensure_file(1, "right", self.right_extension or self.extension),
        ]
