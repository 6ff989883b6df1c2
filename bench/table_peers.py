"""The peers that compare two tables, each with its fastest query. The answer is a digest of `id`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import diffly
import polars as pl

import reference_queries as queries
from datasets import Dataset
from harness import Case, Command, Config, FunctionCall, Implementation, Target
from markdown_tables import format_count

COMPARA_BINARY = Path(sys.executable).with_name("compara")
COMPARA_EXPORT_OPTIONS = "--export-dir", "export"
MAX_FLOAT_VALUE = 10**4
"""An upper bound on the floats of the 20-column table, to convert a relative tolerance to an absolute one."""


@dataclass(frozen=True)
class TableJob:
    """The inputs and options of a comparison, and the query of each peer."""

    left: Path
    right: Path
    key: Sequence[str] = ()
    is_loose: bool = False
    """True for `--loose case,spaces`."""
    relative_tolerance: float = 0

    def scan_table(self, path: Path) -> pl.LazyFrame:
        # Text that is compared with Parquet is parsed with the Parquet schema.
        is_mixed = self.left.suffix == ".parquet" != path.suffix
        schema = pl.read_parquet_schema(self.left) if is_mixed else None
        match path.suffix:
            case ".parquet" | ".hive":
                table = pl.scan_parquet(path)
            case ".jsonl":
                table = pl.scan_ndjson(path, schema=schema)
            case ".json":
                table = pl.read_json(path).lazy()
            case ".xlsx":
                table = pl.read_excel(path, engine="calamine").lazy()
            case _:
                table = pl.scan_csv(path, separator="\t" if path.suffix == ".tsv" else ",", schema=schema)
        return (
            table.with_columns(pl.col(pl.String).str.strip_chars().str.to_lowercase())
            if self.is_loose
            else table
        )

    def scan_tables(self) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        return self.scan_table(self.left), self.scan_table(self.right)

    def build_sql(self, path: Path) -> str:
        # `name` and `city` are the only columns that normalization changes.
        columns = "* REPLACE (lower(trim(name)) AS name, lower(trim(city)) AS city)" if self.is_loose else "*"
        if path.suffix == ".hive":
            return f"(SELECT {columns} FROM read_parquet('{path}/*/*.parquet', hive_partitioning = true))"
        if {".csv", ".tsv"} & set(path.suffixes) and self.left.suffix != ".parquet":
            return f"(SELECT {columns} FROM read_csv('{path}', all_varchar = true, header = true))"
        return f"(SELECT {columns} FROM '{path}')"

    def run_polars_group_by(self, output_path: Path) -> None:
        queries.write_result(queries.compute_difference(*self.scan_tables()), output_path)

    def run_duckdb_group_by(self, output_path: Path) -> None:
        queries.export_query(
            queries.build_difference_sql(self.build_sql(self.left), self.build_sql(self.right)), output_path
        )

    def run_polars_join(self, output_path: Path) -> None:
        """Assumes that `key` is unique, and does not check it."""
        left, right = self.scan_tables()

        def build_inequality(name: str, data_type: pl.DataType) -> pl.Expr:
            left_value, right_value = pl.col(name), pl.col(f"{name}_right")
            if self.relative_tolerance and data_type.is_float():
                return ~left_value.is_close(right_value, rel_tol=self.relative_tolerance)
            return left_value.ne_missing(right_value)

        is_different = pl.any_horizontal(
            build_inequality(*column) for column in left.collect_schema().items()
        )
        queries.write_result(left.join(right, on=self.key, how="full").filter(is_different), output_path)

    def run_duckdb_join(self, output_path: Path) -> None:
        """Assumes that `key` is unique, and does not check it."""
        condition = " AND ".join(f"l.{name} = r.{name}" for name in self.key)
        join = f"{self.build_sql(self.left)} l FULL JOIN {self.build_sql(self.right)} r ON {condition}"
        columns = """l.*, COLUMNS(r.*) AS "\\0_right" """
        queries.export_query(f"SELECT {columns} FROM {join} WHERE l IS DISTINCT FROM r", output_path)

    def compare_with_diffly(self) -> diffly.comparison.DataFrameComparison:
        """Collects both tables first, because diffly would otherwise scan the files for each result."""
        left, right = pl.collect_all(self.scan_tables())
        return diffly.compare_frames(
            left, right, primary_key=self.key, abs_tol=0, rel_tol=self.relative_tolerance
        )

    def run_diffly(self, _: Path) -> list[pl.DataFrame]:
        """Returns the changed, left-only and right-only rows."""
        comparison = self.compare_with_diffly()
        return pl.collect_all(
            [
                comparison.joined_unequal(lazy=True),
                comparison.left_only(lazy=True),
                comparison.right_only(lazy=True),
            ]
        )

    def create_compara(self, write_rows: bool) -> Command:
        """Unless `write_rows` is set, the timed runs only count, and an untimed run exports the rows."""
        arguments = [COMPARA_BINARY, "compare", self.left, self.right, "--key", ",".join(self.key)]
        if self.relative_tolerance:
            arguments += ["--tolerance", f"{self.relative_tolerance * MAX_FLOAT_VALUE:f}"]
        return Command(
            "compara",
            [*arguments, *COMPARA_EXPORT_OPTIONS] if write_rows else arguments,
            exit_codes=(0, 1),
            answer_options=() if write_rows else COMPARA_EXPORT_OPTIONS,
            read_answer=digest_compara_export,
        )

    def create_peers(self, write_rows: bool = False) -> list[Implementation]:
        # The joins need a unique key, and every key that includes `id` is unique.
        can_join, is_exact = "id" in self.key, not self.relative_tolerance
        create_group_by = partial(FunctionCall, read_answer=queries.digest_result, is_slow=can_join)
        create_join = partial(FunctionCall, read_answer=digest_join)
        candidates = [
            (is_exact, create_group_by("Polars", self.run_polars_group_by)),
            (is_exact and self.left.suffix != ".xlsx", create_group_by("DuckDB", self.run_duckdb_group_by)),
            (can_join, create_join("Polars join", self.run_polars_join)),
            (can_join and is_exact, create_join("DuckDB join", self.run_duckdb_join)),
            (can_join, self.create_compara(write_rows)),
            (
                can_join,
                FunctionCall("diffly", self.run_diffly, read_answer=digest_keyed_rows, is_slow=is_exact),
            ),
        ]
        return [peer for is_supported, peer in candidates if is_supported]


def digest_join(output_path: Path) -> queries.Digest:
    rows = queries.scan_result(output_path)
    return queries.digest_sides(rows.select("id").drop_nulls(), rows.select(id="id_right").drop_nulls())


def digest_keyed_rows(tables: Sequence[pl.DataFrame | pl.LazyFrame]) -> queries.Digest:
    changed, only_left, only_right = (table.lazy().select("id") for table in tables)
    return queries.digest_sides(pl.concat([changed, only_left]), pl.concat([changed, only_right]))


def digest_compara_export(output_path: Path) -> queries.Digest:
    directory = output_path.with_name(COMPARA_EXPORT_OPTIONS[1])
    return digest_keyed_rows(
        [queries.scan_result(directory / f"{name}.csv") for name in ("changed", "removed", "added")]
    )


def create_bagdiff(config: Config, *arguments: object, name: str = "bagdiff") -> Command:
    read_answer = partial(queries.digest_json, column="id")
    return config.create_command(
        *arguments, name=name, read_answer=read_answer, answer_options=("--format", "json")
    )


def create_implementations(
    config: Config, paths: Sequence[Path], options: Sequence[str], write_rows: bool = False
) -> list[Implementation]:
    """bagdiff with `options`, followed by the peers configured for the same comparison."""
    values = dict(zip(options, options[1:], strict=False))
    job = TableJob(
        *paths, is_loose="--loose" in options, relative_tolerance=float(values.get("--rel-tol", 0))
    )
    if "--key" in values:
        job = replace(job, key=values["--key"].split(","))
    return [create_bagdiff(config, *paths, *options), *job.create_peers(write_rows)]


@dataclass(frozen=True)
class TableCase:
    """The definition of a case on two tables. In `title` and `chart_label`, `{}` is the row count."""

    name: str
    title: str
    dataset: Dataset
    options: str = ""
    target: Target = Target(2)
    chart_label: str = ""
    is_slow: bool = False
    write_rows: bool = False
    """True if compara must also write the differing rows while it is timed."""

    def create_case(self, config: Config) -> Case:
        row_count = config.scale_count(self.dataset.row_count)

        def prepare() -> list[Implementation]:
            return create_implementations(
                config, self.dataset.ensure_files(row_count), self.options.split(), self.write_rows
            )

        title, chart_label = (text.format(format_count(row_count)) for text in (self.title, self.chart_label))
        return Case(self.name, title, prepare, self.target, chart_label or None, self.is_slow)
