"""The peers that compare two lists of lines, each with its fastest query."""

import gzip
import subprocess
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import quote

import polars as pl

import reference_queries as queries
from harness import MB, Command, Config, FunctionCall, Implementation

SLOW_PEER_THRESHOLD_BYTES = 16 * MB


@dataclass(frozen=True)
class LineInput:
    """A file of lines, optionally gzip-compressed, or a directory of such files."""

    path: Path
    encoding: str | None = None
    is_nfd: bool = False
    is_piped: bool = False

    def get_glob(self) -> str:
        return f"{self.path}/*" if self.path.is_dir() else str(self.path)

    def read_lines(self) -> list[str]:
        if self.is_piped:
            data = subprocess.check_output(["cat", self.path])
        else:
            data = b"".join(map(Path.read_bytes, self.path.iterdir() if self.path.is_dir() else [self.path]))
        text = (gzip.decompress(data) if self.path.suffix == ".gz" else data).decode(self.encoding or "utf-8")
        return (unicodedata.normalize("NFC", text) if self.is_nfd else text).splitlines()

    def scan_lines(self) -> pl.LazyFrame:
        if self.encoding:
            return pl.scan_lines(self.path.read_bytes().decode(self.encoding).encode())
        lines = pl.scan_lines(
            subprocess.check_output(["cat", self.path]) if self.is_piped else self.get_glob()
        )
        return lines.select(pl.col("line").str.normalize("NFC")) if self.is_nfd else lines

    def build_sql(self, source: str) -> str:
        options = f"columns = {{line: VARCHAR}}, quote = '', encoding = '{self.encoding or 'utf-8'}'"
        lines = f"read_csv('{source}', auto_detect = false, header = false, {options})"
        return f"(SELECT nfc_normalize(line) AS line FROM {lines})" if self.is_nfd else lines

    def build_sort_pipeline(self, sort_command: str) -> str:
        path = quote(str(self.path))
        if self.encoding:
            return f"iconv -f {self.encoding} -t utf-8 {path} | {sort_command}"
        if self.path.suffix == ".gz":
            return f"gzip -dc {path} | {sort_command}"
        if self.is_piped or self.path.is_dir():
            return f"cat {path}{'/*' if self.path.is_dir() else ''} | {sort_command}"
        return f"{sort_command} {path}"


def run_polars(output_path: Path, left: LineInput, right: LineInput, unique: bool) -> None:
    queries.write_result(
        queries.compute_difference(left.scan_lines(), right.scan_lines(), unique), output_path
    )


def run_duckdb(output_path: Path, left: LineInput, right: LineInput, unique: bool) -> None:
    def run_query(right_source: str) -> None:
        sides = left.build_sql(left.get_glob()), right.build_sql(right_source)
        rows = queries.build_concat_sql(*sides)
        set_difference = f"SELECT line, min(n) AS n FROM {rows} GROUP BY line HAVING min(n) = max(n)"
        queries.export_query(set_difference if unique else queries.build_difference_sql(*sides), output_path)

    if not right.is_piped:
        return run_query(right.get_glob())
    with subprocess.Popen(["cat", right.path], stdout=subprocess.PIPE) as process:
        run_query(f"/dev/fd/{process.stdout.fileno()}")


def run_counter(output_path: Path, left: LineInput, right: LineInput, unique: bool) -> None:
    if unique:
        left_set, right_set = set(left.read_lines()), set(right.read_lines())
        counts = dict.fromkeys(left_set - right_set, 1) | dict.fromkeys(right_set - left_set, -1)
    else:
        counts = Counter(left.read_lines())
        counts.subtract(right.read_lines())
    rows = "".join(f"{line},{surplus}\n" for line, surplus in counts.items() if surplus)
    output_path.write_text(f"line,n\n{rows}", encoding="utf-8")


def digest_prefixed_lines(output_path: Path, left_prefix: str, right_prefix: str) -> queries.Digest:
    line = pl.col("line")
    is_right = line.str.starts_with(right_prefix)
    value = (
        pl.when(is_right)
        .then(line.str.strip_prefix(right_prefix))
        .otherwise(line.str.strip_prefix(left_prefix))
    )
    records = pl.scan_lines(output_path).select(line=value, n=1 - 2 * is_right.cast(pl.Int64))
    return queries.compute_digest(records, "line")


def create_sort_comm(
    left: LineInput, right: LineInput, unique: bool = False, memory: str | None = None
) -> Command:
    """Sorts both sides concurrently or, to stay within `memory`, sequentially."""
    sort_command = "sort" + (" -u" if unique else "") + (f" -S {memory}" if memory else "")
    sort_left, sort_right = left.build_sort_pipeline(sort_command), right.build_sort_pipeline(sort_command)
    script = f"comm -3 <({sort_left}) <({sort_right}); wait"
    if memory:
        script = f"{sort_left} > sorted && {sort_right} | comm -3 sorted -"
    read_answer = partial(digest_prefixed_lines, left_prefix="", right_prefix="\t")
    return Command("sort + comm", f"export LC_ALL=C; {script}", read_answer=read_answer)


def create_bagdiff(config: Config, left: LineInput, right: LineInput, *options: str) -> Command:
    digest_text = partial(digest_prefixed_lines, left_prefix="- ", right_prefix="+ ")
    read_answer = queries.digest_json if "json" in options else digest_text
    command = config.create_command(
        left.path, "-" if right.is_piped else right.path, *options, read_answer=read_answer
    )
    if right.is_piped:
        return replace(
            command, arguments=f"cat {quote(str(right.path))} | {' '.join(map(quote, command.get_argv()))}"
        )
    return command


def create_implementations(
    config: Config, left: LineInput, right: LineInput, *options: str
) -> list[Implementation]:
    """bagdiff with `options`, followed by every peer that can read both inputs."""
    unique, is_large = "--unique" in options, left.path.stat().st_size > SLOW_PEER_THRESHOLD_BYTES
    functions = {"Polars": run_polars, "DuckDB": run_duckdb, "Counter": run_counter}
    if "cp949" in (left.encoding, right.encoding):
        del functions["DuckDB"]
    peers: list[Implementation] = [
        FunctionCall(
            name,
            partial(function, left=left, right=right, unique=unique),
            read_answer=partial(queries.digest_result, column="line"),
            is_slow=is_large and function is run_counter,
        )
        for name, function in functions.items()
    ]
    if not (left.is_nfd or right.is_nfd):
        peers.append(replace(create_sort_comm(left, right, unique), is_slow=is_large))
    return [create_bagdiff(config, left, right, *options), *peers]


def create_line_count(*paths: Path) -> Command:
    """`wc -l`, as a lower bound on the time to read `paths`."""
    return Command("`wc -l`", ["wc", "-l", *paths], check_output=lambda *_: "only counts lines")
