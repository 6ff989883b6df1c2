"""Ten common kinds of table. The right side is shuffled and 0.2% differs, unless the title says otherwise."""

import numpy as np
import polars as pl

from datasets import Dataset, TablePair, create_pair, generate_orders, generate_plain, generate_timestamps
from generators import generate_categories, generate_urls, generate_uuids, generate_words, sample_values
from harness import Case, Config
from table_peers import TableCase

TITLE = "Other kinds of table"


def generate_decimals(row_count: int) -> TablePair:
    rng = np.random.default_rng(5)
    types = {"amount": (12, 2), "tax": (12, 2), "fee": (9, 2), "rate": (18, 6), "balance": (38, 10)}
    columns = {
        name: pl.Series(rng.integers(1, 10**8, row_count) / 100).cast(pl.Decimal(*digits))
        for name, digits in types.items()
    }
    return create_pair(generate_orders(row_count).drop("name").with_columns(**columns))


def generate_uuid_keys(row_count: int) -> TablePair:
    return create_pair(generate_orders(row_count).with_columns(id=generate_uuids(row_count)))


def generate_composite_keys(row_count: int) -> TablePair:
    table = generate_orders(row_count).with_columns(
        id=pl.format("INV-{}", "id"),
        tenant=generate_categories(row_count, 5, 200),
        region=generate_categories(row_count, 6, 12),
    )
    return create_pair(table)


def generate_mostly_null(row_count: int) -> TablePair:
    """Adds 60 columns in which 97% of the values are null."""
    rng, sources = np.random.default_rng(5), ["name", "amount", "day", "items"] * 15
    columns = {
        f"{name}{index}": pl.when(pl.Series(rng.random(row_count) < 0.03)).then(name)
        for index, name in enumerate(sources)
    }
    return create_pair(generate_orders(row_count).select("id", "items", **columns))


def generate_events(row_count: int) -> TablePair:
    """A web log with zoned timestamps, long URLs and repeated user agents."""
    table = generate_orders(row_count).select(
        "id",
        "items",
        time=generate_timestamps(row_count, np.random.default_rng(5)).dt.replace_time_zone("UTC"),
        url=generate_urls(row_count),
        user_agent=sample_values(generate_words(300, 5, 80, 140), row_count, seed=5),
    )
    return create_pair(table)


def generate_appended(row_count: int) -> TablePair:
    """Two snapshots of an append-only table: the left side is the first 95% of the right."""
    right = generate_orders(row_count).sort("id")
    return right.head(row_count - row_count // 20), right


ROW_COUNT = 2_000_000
CASES = [
    TableCase(
        "decimals", "Parquet, {} rows with five decimal columns", Dataset(generate_decimals, ROW_COUNT)
    ),
    TableCase(
        "uuid-keys", "CSV, {} rows with a UUID key", Dataset(generate_uuid_keys, ROW_COUNT, "csv"), "--key id"
    ),
    TableCase(
        "composite-keys",
        "Parquet, {} rows with a key of three strings",
        Dataset(generate_composite_keys, ROW_COUNT),
        "--key tenant,region,id",
    ),
    TableCase("mostly-null", "Parquet, {} rows, 60 columns 97% null", Dataset(generate_mostly_null, 500_000)),
    TableCase(
        "mixed-formats",
        "Parquet against JSON Lines, {} rows",
        Dataset(generate_plain, ROW_COUNT, "parquet", "jsonl"),
    ),
    TableCase(
        "one-row-group",
        "Parquet, {} rows in one row group",
        Dataset(generate_plain, ROW_COUNT, "one-group.parquet"),
    ),
    TableCase(
        "small-row-groups",
        "Parquet, {} rows in row groups of 1,000",
        Dataset(generate_plain, ROW_COUNT, "small-groups.parquet"),
    ),
    TableCase(
        "events", "Snappy Parquet, {} web log rows", Dataset(generate_events, 1_000_000, "snappy.parquet")
    ),
    TableCase(
        "gzip-csv",
        "CSV in gzip, {} rows with a key",
        Dataset(generate_plain, ROW_COUNT, "csv.gz"),
        "--key id",
    ),
    TableCase(
        "appended",
        "Parquet, {} rows with a key, same order, 5% appended",
        Dataset(generate_appended, ROW_COUNT),
        "--key id",
    ),
]


def list_cases(config: Config) -> list[Case]:
    return [case.create_case(config) for case in CASES]
