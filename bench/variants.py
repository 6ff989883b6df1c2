"""Every table format and option, through each interface and at three sizes. 0.2% of the rows differ.

Under `--loose`, the right side needs the normalization, and Polars is told which column does.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

import interfaces
import reference_queries as queries
import table_peers
from datasets import Dataset, TablePair, create_pair, generate_all_changed, generate_orders, generate_plain
from harness import DATA_DIRECTORY, Case, Config, FunctionCall, Implementation, Target
from markdown_tables import format_interface_matrix
from reference_queries import SIGN

TITLE = "Tables through each interface"
format_results = format_interface_matrix
ID, NAME, CITY, DAY, AMOUNT = map(pl.col, ("id", "name", "city", "day", "amount"))
LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз"
Transform = Callable[[pl.LazyFrame], pl.LazyFrame]


def translate_characters(column: pl.Expr, old: str, new: str) -> pl.Expr:
    return column.str.replace_many(list(old), list(new))


def generate_cyrillic(row_count: int) -> TablePair:
    left, right = create_pair(
        generate_orders(row_count).with_columns(translate_characters(NAME, LATIN, CYRILLIC))
    )
    return left, right.with_columns(NAME.str.to_titlecase())


def generate_accented(row_count: int) -> TablePair:
    left, right = generate_plain(row_count)
    return left, right.with_columns(translate_characters(NAME, "en", "éñ"))


def generate_decimal_commas(row_count: int) -> TablePair:
    left, right = generate_plain(row_count)
    return left, right.with_columns(AMOUNT.cast(pl.Decimal(12, 2)).cast(pl.String).str.replace(r"\.", ","))


def generate_day_first(row_count: int) -> TablePair:
    left, right = generate_plain(row_count)
    return left, right.with_columns(DAY.dt.strftime("%d/%m/%Y"))


def generate_null_markers(row_count: int) -> TablePair:
    left, right = create_pair(generate_orders(row_count).with_columns(pl.when(ID % 5 > 0).then(CITY)))
    return left, right.with_columns(CITY.fill_null("N/A"))


def generate_surname_first(row_count: int) -> TablePair:
    (left, right), given_name, surname = generate_plain(row_count), NAME.str.head(4), NAME.str.slice(4)
    return left.with_columns(given_name + " " + surname), right.with_columns(surname + ", " + given_name)


def generate_skewed_key(row_count: int) -> TablePair:
    """Half of the rows have the same `name`, which is the key."""
    name = pl.when(ID % 2 == 0).then(pl.lit("anonymous")).otherwise(NAME)
    return create_pair(generate_orders(row_count).with_columns(name=name))


def replace_column(column: pl.Expr) -> Transform:
    return lambda table: table.with_columns(column)


@dataclass(frozen=True)
class Variant:
    """A pair of tables, bagdiff's options, and the Polars transforms that are equivalent to the options."""

    title: str
    options: str = ""
    generate: Callable[[int], TablePair] = generate_plain
    extension: str = "csv"
    transform_both: Transform = pl.LazyFrame.lazy
    transform_right: Transform = pl.LazyFrame.lazy
    max_rows: int = 10**9


VARIANTS = {
    "csv": Variant("CSV"),
    "tsv": Variant("TSV", extension="tsv"),
    "csv-zstd": Variant("CSV in zstd", extension="csv.zst"),
    "jsonl": Variant("JSON Lines", extension="jsonl"),
    "json": Variant("One JSON array", extension="json"),
    "parquet": Variant("Parquet", extension="parquet"),
    "xlsx": Variant("XLSX, at most 1M rows", extension="xlsx", max_rows=1_000_000),
    "key": Variant("`--key`", "--key id"),
    "hot-key": Variant("`--key`, one key in half of the rows", "--key name", generate_skewed_key),
    "all-changed": Variant(
        "`--key`, every row changed, at most 1M", "--key id", generate_all_changed, max_rows=1_000_000
    ),
    "where": Variant(
        "`--where`", "--where items!=7", transform_both=lambda table: table.filter(pl.col("items") != 7)
    ),
    "ignore": Variant(
        "`--ignore`", "--ignore city,day", transform_both=lambda table: table.drop("city", "day")
    ),
    "unique": Variant("`--unique`", "--unique"),
    "verify": Variant("`--verify`", "--verify"),
    "both": Variant("`--only both`", "--only both"),
    "report": Variant("`--report` to XLSX", "--report"),
    "case": Variant(
        "`--loose case`, Cyrillic",
        "--loose case",
        generate_cyrillic,
        transform_both=replace_column(NAME.str.to_lowercase()),
    ),
    "accents": Variant(
        "`--loose accents`",
        "--loose accents",
        generate_accented,
        transform_right=replace_column(NAME.str.normalize("NFD").str.replace_all(r"\p{M}", "")),
    ),
    "numbers": Variant(
        "`--loose numbers`",
        "--loose numbers",
        generate_decimal_commas,
        transform_right=replace_column(AMOUNT.str.replace(",", ".", literal=True).cast(pl.Float64)),
    ),
    "dates": Variant(
        "`--loose dates`",
        "--loose dates",
        generate_day_first,
        transform_right=replace_column(DAY.str.to_date("%d/%m/%Y").cast(pl.String)),
    ),
    "nulls": Variant(
        "`--loose nulls`",
        "--loose nulls",
        generate_null_markers,
        transform_right=replace_column(CITY.replace("N/A", None)),
    ),
    "words": Variant(
        "`--loose words`",
        "--loose words",
        generate_surname_first,
        transform_both=replace_column(
            NAME.str.replace(",", "", literal=True).str.split(" ").list.sort().list.join(" ")
        ),
    ),
}


def run_polars(name: str, paths: list[Path], output_path: Path) -> None:
    variant = VARIANTS[name]
    left, right = map(variant.transform_both, table_peers.TableJob(*paths).scan_tables())
    right = variant.transform_right(right)
    if name == "both":
        groups = queries.concat_signed(left, right).group_by(pl.exclude("n"))
        rows = groups.agg(n=(pl.len().cast(pl.Int32) - SIGN.sum().abs()) // 2).filter(SIGN > 0)
    else:
        rows = queries.compute_difference(left, right, unique=name == "unique")
    if name == "report":
        table = rows.collect(engine="streaming")
        table.write_excel(output_path.with_suffix(".xlsx"))
        rows = table.lazy()
    queries.write_result(rows, output_path)


def digest_matched_rows(output_path: Path) -> queries.Digest:
    return queries.compute_digest(queries.scan_result(output_path).with_columns(n=1), "id")


def prepare_variant(config: Config, name: str, row_count: int) -> list[Implementation]:
    variant = VARIANTS[name]
    paths = Dataset(variant.generate, row_count, variant.extension).ensure_files(
        min(row_count, variant.max_rows)
    )
    options = variant.options.split() + [str(DATA_DIRECTORY / "report.xlsx")] * (name == "report")
    command, *peers = table_peers.create_implementations(
        config, paths, options, write_rows=name == "all-changed"
    )
    if name == "both":
        command = config.create_command(*paths, *options, read_answer=digest_matched_rows)
    if variant.options and "--key" not in options:
        peers = [FunctionCall("Polars", partial(run_polars, name, paths), read_answer=queries.digest_result)]
    return [*interfaces.create_interfaces(command, "id"), *peers]


def list_cases(config: Config) -> Iterator[Case]:
    for label, row_count in interfaces.list_sizes(config):
        for name, variant in VARIANTS.items():
            yield Case(
                f"{name}-{label}", variant.title, partial(prepare_variant, config, name, row_count), Target(2)
            )
