"""The multiset difference in Polars and DuckDB, and the digest by which answers are compared.

The query concatenates both sides with a column `n` of +1 or -1, groups by all other columns, and keeps the
groups whose sum of `n` is not zero. `EXCEPT ALL` is slower, and an anti-join loses duplicates.
"""

from functools import cache
from pathlib import Path

import duckdb
import polars as pl

Digest = list[tuple[int, int]]
SIGN = pl.col("n")


def concat_signed(left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
    signs = pl.lit(1, pl.Int32), pl.lit(-1, pl.Int32)
    return pl.concat([left.with_columns(n=signs[0]), right.with_columns(n=signs[1])], how="diagonal")


def compute_difference(left: pl.LazyFrame, right: pl.LazyFrame, unique: bool = False) -> pl.LazyFrame:
    """The multiset difference or, with `unique`, the set difference."""
    groups = concat_signed(left, right).group_by(pl.exclude("n"))
    if unique:
        return (
            groups.agg(SIGN.min(), max_sign=SIGN.max()).filter(SIGN.eq(pl.col("max_sign"))).drop("max_sign")
        )
    return groups.agg(SIGN.sum()).filter(SIGN != 0)


def write_result(rows: pl.LazyFrame, output_path: Path) -> None:
    """Writes CSV or, since CSV cannot hold nested columns, Arrow IPC."""
    is_nested = any(data_type.is_nested() for data_type in rows.collect_schema().dtypes())
    (rows.sink_ipc if is_nested else rows.sink_csv)(output_path, maintain_order=False)


def scan_result(output_path: Path) -> pl.LazyFrame:
    with output_path.open("rb") as file:
        is_ipc = file.read(6) == b"ARROW1"
    return pl.scan_ipc(output_path) if is_ipc else pl.scan_csv(output_path, infer_schema=False)


def build_concat_sql(left: str, right: str) -> str:
    return f"(SELECT *, 1 AS n FROM {left} UNION ALL BY NAME SELECT *, -1 AS n FROM {right})"


def build_difference_sql(left: str, right: str) -> str:
    rows = build_concat_sql(left, right)
    return f"SELECT * EXCLUDE (n), sum(n)::INT AS n FROM {rows} GROUP BY ALL HAVING sum(n) <> 0"


@cache
def get_connection() -> duckdb.DuckDBPyConnection:
    """Cached between runs, because start-up is not measured."""
    return duckdb.connect(config={"preserve_insertion_order": False})


def export_query(query: str, output_path: Path, options: str = "FORMAT csv, HEADER") -> None:
    get_connection().execute(f"COPY ({query}) TO '{output_path}' ({options})")


def compute_digest(records: pl.LazyFrame, column: str) -> Digest:
    """For each side, the count of unmatched `records` and the sum of the hashes of their `column`.

    The column `n` is a record's multiplicity on the left minus its multiplicity on the right.
    """
    surplus = SIGN.cast(pl.Int64)
    hashes = (pl.col(column).cast(pl.String).str.normalize("NFC").hash() // 2**33).cast(pl.Int64)
    sides = records.group_by(is_left=surplus > 0).agg(surplus.sum(), hash_sum=(surplus * hashes).sum())
    return sorted(sides.drop("is_left").collect(engine="streaming").rows())


def digest_sides(left: pl.LazyFrame, right: pl.LazyFrame, column: str = "id") -> Digest:
    """The digest of the unmatched rows of each side."""
    return compute_digest(concat_signed(left.select(column), right.select(column)), column)


def digest_result(output_path: Path, column: str = "id") -> Digest:
    return compute_digest(scan_result(output_path), column)


def digest_json(output_path: Path, column: str | None = None) -> Digest:
    """The digest of bagdiff's JSON output. A changed row counts as unmatched on both sides."""
    strings = pl.List(pl.String)
    row = pl.Struct({"values": strings})
    schema = {
        "only_left": pl.List(row),
        "only_right": pl.List(row),
        "changed": pl.List(pl.Struct({"left": row, "right": row})),
        "columns": pl.Struct({"left": strings, "right": strings}),
    }
    document = pl.read_json(output_path, schema=schema)

    def select_values(side: str) -> pl.LazyFrame:
        rows = pl.concat([document[f"only_{side}"][0], document["changed"][0].struct[side]])
        column_index = document["columns"][0][side].index(column) if column else 0
        return rows.struct["values"].list.get(column_index).to_frame().lazy()

    return digest_sides(select_values("left"), select_values("right"), "values")
