"""The 6-column table in each format. The right side is shuffled, with 0.1% dropped and 0.1% changed."""

from functools import partial

import polars as pl

from datasets import Dataset, TablePair, create_pair, generate_orders, generate_plain
from harness import Case, Config, Target
from table_peers import TableCase

TITLE = "Tables"
ID, NAME, CITY = pl.col("id"), pl.col("name"), pl.col("city")


def insert_into_name(table: pl.DataFrame, text: str, condition: pl.Expr) -> pl.DataFrame:
    return table.with_columns(
        pl.when(condition).then(NAME.str.head(3) + text + NAME.str.slice(3)).otherwise(NAME)
    )


def generate_multiline(row_count: int) -> TablePair:
    """Every tenth name contains a line break, and the columns of the right side are reversed."""
    left, right = create_pair(insert_into_name(generate_orders(row_count), "\n", ID % 10 == 0))
    return left, right.select(reversed(left.columns))


def generate_partly_quoted(row_count: int) -> TablePair:
    return create_pair(insert_into_name(generate_orders(row_count), ", ", ID % 5 < 3))


def generate_wide(row_count: int) -> TablePair:
    tables = [
        generate_orders(row_count, 10 * index).drop("id").select(pl.all().name.suffix(str(index)))
        for index in range(1, 40)
    ]
    return create_pair(pl.concat([generate_orders(row_count), *tables], how="horizontal")[:, :200])


def generate_unnormalized(row_count: int) -> TablePair:
    """On the right, a third of the names are uppercase and a third of the cities have a trailing space."""
    left, right = generate_plain(row_count)
    return left, right.with_columns(
        name=pl.when(ID % 3 == 0).then(NAME.str.to_uppercase()).otherwise(NAME),
        city=pl.when(ID % 3 == 1).then(CITY + " ").otherwise(CITY),
    )


ROW_COUNT = 3_000_000
create_plain = partial(Dataset, generate_plain, ROW_COUNT)
CSV_TARGET = Target(5, max_memory_ratio=0.1)
CASES = [
    TableCase("csv", "CSV, {} rows of 6 columns", create_plain("csv"), "", CSV_TARGET, "CSV, {} rows"),
    TableCase("csv-key", "CSV with `--key`", create_plain("csv"), "--key id", CSV_TARGET),
    TableCase(
        "partly-quoted",
        "CSV, three rows in five with a quoted field",
        Dataset(generate_partly_quoted, ROW_COUNT, "csv"),
        target=Target(5),
    ),
    TableCase(
        "quoted",
        "CSV, all quoted, line breaks, columns reordered",
        Dataset(generate_multiline, ROW_COUNT, "quoted.csv"),
        target=Target(3),
    ),
    TableCase("wide", "CSV, {} rows of 200 columns", Dataset(generate_wide, 100_000, "csv"), "", Target(3)),
    TableCase(
        "loose",
        "CSV, `--loose case,spaces`",
        Dataset(generate_unnormalized, ROW_COUNT, "csv"),
        "--loose case,spaces",
        Target(3),
    ),
    TableCase("jsonl", "JSON Lines", create_plain("jsonl"), target=Target(3)),
    TableCase("json", "One JSON array", create_plain("json"), target=Target(), is_slow=True),
    TableCase("parquet", "Parquet", create_plain("parquet"), chart_label="Parquet, {} rows"),
    TableCase("parquet-csv", "Parquet against CSV", create_plain("parquet", "csv")),
    TableCase("xlsx", "XLSX, {} rows", Dataset(generate_plain, 200_000, "xlsx")),
]


def list_cases(config: Config) -> list[Case]:
    return [case.create_case(config) for case in CASES]
