"""Each loose rule and CSV dialect for exported data, against a Polars query that applies the same rule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import reference_queries as queries
from datasets import generate_plain
from harness import Case, Config, FunctionCall, Implementation, Target, ensure_input
from markdown_tables import format_count
from table_peers import create_bagdiff

TITLE = "Loose rules and dialects"
ROW_COUNT = 3_000_000
ID, NAME, CITY, DAY, AMOUNT = map(pl.col, ("id", "name", "city", "day", "amount"))
IS_SAMPLED = ID % 3 == 0
CENTS = AMOUNT.cast(pl.Decimal(12, 2)).cast(pl.String)
SECONDS = ID % 3000 + 600
FULL_WIDTH = {chr(code): chr(code + 0xFEE0) for code in range(0x21, 0x7F)}
TYPOGRAPHIC = dict(zip("‘’“”‐‑–—", "''\"\"----", strict=True))


def insert_into_name(text: str) -> pl.Expr:
    return pl.when(IS_SAMPLED).then(NAME.str.head(3) + text + NAME.str.slice(3)).otherwise(NAME)


def format_clock(prefix: str) -> pl.Expr:
    minutes, seconds = (value.cast(pl.String).str.zfill(2) for value in (SECONDS // 60, SECONDS % 60))
    return (prefix + minutes + ":" + seconds).alias("day")


def write_with_footer(table: pl.DataFrame, path: Path) -> None:
    path.write_text(table.write_csv() + "Total,,,,0,0\n")


def write_with_escapes(table: pl.DataFrame, path: Path) -> None:
    path.write_text(table.write_csv().replace('""', '\\"'))


def write_wrapped_json(table: pl.DataFrame, path: Path) -> None:
    path.write_text(f'{{"count": {len(table)}, "data": {table.write_json()}}}')


def scan_without_footer(path: Path) -> pl.LazyFrame:
    """Skips the footer as a comment, because removing it by position needs the row count first."""
    return pl.scan_csv(path, comment_prefix="Total")


def scan_with_escapes(path: Path) -> pl.LazyFrame:
    """Polars has no escape character, so the text is rewritten first."""
    return pl.scan_csv(path.read_bytes().replace(b'\\"', b'""'))


def scan_wrapped_json(path: Path) -> pl.LazyFrame:
    return pl.read_json(path).lazy().select(pl.col("data").explode()).unnest("data")


@dataclass(frozen=True)
class DialectCase:
    """The left side is the exported file. Polars converts it to what it reads from the right side."""

    name: str
    options: str
    left: list[pl.Expr] = field(default_factory=list)
    right: list[pl.Expr] = field(default_factory=list)
    normalize: list[pl.Expr] = field(default_factory=list)
    write: Callable[[pl.DataFrame, Path], object] = pl.DataFrame.write_csv
    scan: Callable[[Path], pl.LazyFrame] = pl.scan_csv
    extension: str = "csv"

    def run_polars(self, paths: list[Path], output_path: Path) -> None:
        left, right = self.scan(paths[0]).with_columns(self.normalize), pl.scan_csv(paths[1])
        left = left.rename(dict(zip(left.collect_schema(), right.collect_schema(), strict=True)))
        queries.write_result(queries.compute_difference(left, right), output_path)

    def prepare(self, config: Config, row_count: int) -> list[Implementation]:
        def ensure_file(index: int, name: str, write: Callable[[pl.DataFrame, Path], Any]) -> Path:
            columns = (self.left, self.right)[index]
            return ensure_input(
                f"{self.name}-{row_count}-{name}",
                lambda path: write(generate_plain(row_count)[index].with_columns(columns), path),
            )

        paths = [
            ensure_file(0, f"left.{self.extension}", self.write),
            ensure_file(1, "right.csv", pl.DataFrame.write_csv),
        ]
        return [
            create_bagdiff(config, *paths, *self.options.split()),
            FunctionCall("Polars", partial(self.run_polars, paths), read_answer=queries.digest_result),
        ]


def write_with_titled_header(table: pl.DataFrame, path: Path) -> None:
    table.rename({"name": "Na Me", "amount": "A-Mount"}).write_csv(path)


GROUPED_CENTS = CENTS.str.replace(r"(\d)(\d{3}\.)", "$1,$2")
CASES = [
    DialectCase(
        "currency",
        "--loose currency",
        left=[
            pl.when(IS_SAMPLED)
            .then("($" + GROUPED_CENTS + ")")
            .otherwise("$" + GROUPED_CENTS)
            .alias("amount")
        ],
        right=[pl.when(IS_SAMPLED).then(-AMOUNT).otherwise(AMOUNT)],
        normalize=[AMOUNT.str.replace_many({"$": "", ",": "", "(": "-", ")": ""}).cast(pl.Float64)],
    ),
    DialectCase(
        "booleans",
        "--loose booleans",
        left=[pl.when(IS_SAMPLED).then(pl.lit("Y")).otherwise(pl.lit("N")).alias("city")],
        right=[IS_SAMPLED.alias("city")],
        normalize=[CITY.replace_strict({"Y": True, "N": False})],
    ),
    DialectCase(
        "width",
        "--loose width",
        left=[pl.when(IS_SAMPLED).then(CITY.str.replace_many(FULL_WIDTH)).otherwise(CITY)],
        normalize=[pl.col("name", "city").str.normalize("NFKC")],
    ),
    DialectCase(
        "punctuation",
        "--loose punctuation",
        left=[insert_into_name("’")],
        right=[insert_into_name("'")],
        normalize=[pl.col("name", "city").str.replace_many(TYPOGRAPHIC)],
    ),
    DialectCase(
        "formulas",
        "--loose formulas",
        left=[('="' + NAME + '"').alias("name")],
        normalize=[NAME.str.strip_prefix('="').str.strip_suffix('"')],
        write=partial(pl.DataFrame.write_csv, quote_style="never"),
        scan=partial(pl.scan_csv, quote_char=None),
    ),
    DialectCase("headers", "--loose headers", write=write_with_titled_header),
    DialectCase(
        "basic-dates",
        "--loose dates",
        left=[DAY.dt.strftime("%Y%m%d")],
        normalize=[DAY.cast(pl.String).str.to_date("%Y%m%d").cast(pl.String)],
    ),
    DialectCase(
        "race-times", "--loose dates", [format_clock("")], [format_clock("00:")], [("00:" + DAY).alias("day")]
    ),
    DialectCase(
        "decimal-mark",
        "--loose numbers --left-decimal-mark ,",
        write=partial(pl.DataFrame.write_csv, separator=";", decimal_comma=True),
        scan=partial(pl.scan_csv, separator=";", decimal_comma=True),
    ),
    DialectCase(
        "escape",
        "--left-escape \\",
        left=[insert_into_name('"')],
        right=[insert_into_name('"')],
        write=write_with_escapes,
        scan=scan_with_escapes,
    ),
    DialectCase("skip-footer", "--left-skip-footer 1", write=write_with_footer, scan=scan_without_footer),
    DialectCase(
        "json-path",
        "--left-json-path data",
        write=write_wrapped_json,
        scan=scan_wrapped_json,
        extension="json",
    ),
]


def list_cases(config: Config) -> list[Case]:
    row_count = config.scale_count(ROW_COUNT)
    return [
        Case(
            case.name,
            f"{format_count(row_count)} rows, {case.name}: `{case.options}`",
            partial(case.prepare, config, row_count),
            Target(2),
        )
        for case in CASES
    ]
