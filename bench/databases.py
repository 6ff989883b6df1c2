"""Tables of 6 columns in databases, with 0.1% of the rows changed, 0.05% dropped and 0.05% added.

The servers are those of the tests. They run on loopback and share the processors with their clients. No
connection uses TLS. The memory figures are those of the clients.
"""

import atexit
import json
import shlex
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness import (
    MB,
    REPOSITORY_ROOT,
    BenchmarkError,
    Case,
    Command,
    Config,
    FunctionCall,
    Implementation,
    Target,
    ensure_input,
    ensure_module,
)

sys.path.append(str(REPOSITORY_ROOT / "tests"))
from database_servers import Database, MariadbServer, PostgresServer, Server, find_program  # noqa: E402

TITLE = "Databases"
ROW_COUNT = 3_000_000
SMALL_TABLE_COUNT = 200
SMALL_TABLE_ROW_COUNT = 100
VALUE_COLUMNS = ["customer", "amount", "status", "note", "created"]
DEFINITION = """(id {} PRIMARY KEY, customer integer, amount decimal(12, 2), status varchar(16),
    note varchar(40), created {})"""
BARE_COPY = "bare binary COPY"
CONNECTORX = "connectorx and Polars"

Counts = tuple[int, int, int]
"""The numbers of changed rows, of rows only on the left, and of rows only on the right."""


def format_rows(dialect: str, side: str, row_count: int) -> str:
    """Returns a query for the rows of `side`, which is `l` or `r`. They are equal in every dialect."""
    seconds = "(n * 7919 % 31536000)"
    numbers, created = {
        "postgresql": (
            f"generate_series(1::bigint, {row_count}) AS numbers(n)",
            f"timestamp '2026-01-01' + {seconds} * interval '1 second'",
        ),
        "mysql": (
            f"(SELECT seq AS n FROM seq_1_to_{row_count}) AS numbers",
            f"timestamp '2026-01-01 00:00:00' + INTERVAL {seconds} SECOND",
        ),
        "sqlite": (
            f"(WITH s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {row_count}) SELECT n FROM s)",
            f"datetime('2026-01-01', {seconds} || ' seconds')",
        ),
    }[dialect]
    change, omitted = ("CASE WHEN n % 1000 = 7 THEN 1 ELSE 0 END", 11) if side == "r" else ("0", 13)
    note = "'order ' || (n * 48271 % 2147483647)"
    return f"""SELECT n AS id, CAST(n * 31 % 100000 AS integer) AS customer,
        (n * 104729 % 1000000 + {change}) / 100.0 AS amount,
        CASE n % 3 WHEN 0 THEN 'paid' WHEN 1 THEN 'shipped' ELSE 'returned' END AS status,
        {note} AS note, {created} AS created FROM {numbers} WHERE n % 2000 <> {omitted}"""


def format_table(dialect: str, name: str, side: str, row_count: int) -> str:
    key_type, time_type = {"postgresql": ("bigint", "timestamp"), "mysql": ("bigint", "datetime")}.get(
        dialect, ("integer", "text")
    )
    rows = format_rows(dialect, side, row_count)
    return f"CREATE TABLE {name} {DEFINITION.format(key_type, time_type)}; INSERT INTO {name} {rows};"


@cache
def start_server(server_class: type[Server]) -> Server:
    if not server_class.is_installed():
        raise BenchmarkError(f"{', '.join(server_class.programs)} and openssl must be installed")
    server = server_class().__enter__()
    atexit.register(server.__exit__)
    return server


@cache
def load_database(server_class: type[Server], row_count: int) -> Database:
    """Returns a database with the tables `l` and `r`."""
    tables = "".join(format_table(server_class.scheme, side, side, row_count) for side in "lr")
    if server_class is PostgresServer:
        script = f"{tables} VACUUM (FREEZE, ANALYZE) l, r; CHECKPOINT"
    else:
        script = f"SET sql_mode = PIPES_AS_CONCAT; {tables} ANALYZE TABLE l, r"
    return start_server(server_class).create_database(script)


def format_url(database: Database) -> str:
    return database.format_url("sslmode=disable" if database.dialect == "postgresql" else "ssl-mode=DISABLED")


def format_psql(database: Database, *statements: str) -> str:
    options = [option for statement in statements for option in ("--command", statement)]
    return shlex.join(
        [find_program("psql"), "-XAtq", "--set=ON_ERROR_STOP=1", *options, format_url(database)]
    )


def create_bare_copy(sides: list[tuple[Database, list[str]]]) -> Command:
    """The lower bound: the server sends both sides at once, and the clients discard them."""
    left, right = (
        format_psql(database, *(f"COPY {table} TO STDOUT (FORMAT binary)" for table in tables))
        + " >/dev/null"
        for database, tables in sides
    )
    return Command(BARE_COPY, f"{left} & {right} && wait $!", check_output=lambda *_: "compares nothing")


def read_counts(path: Path) -> Counts:
    result = json.loads(path.read_text())
    summaries = [table["summary"] for table in result.get("tables", [result])]
    changed, only_left, only_right = (
        sum(summary[name] for summary in summaries) for name in ("changed", "only_left", "only_right")
    )
    return changed, only_left, only_right


def read_integers(path: Path) -> tuple[int, ...]:
    return tuple(map(int, path.read_text().split("|")))


def read_reladiff_counts(path: Path) -> Counts:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    left, right = ({values[0] for sign, values in rows if sign == expected} for expected in "-+")
    return len(left & right), len(left - right), len(right - left)


def create_bagdiff(config: Config, *arguments: object) -> Command:
    return config.create_command(*arguments, answer_options=["--format", "json"], read_answer=read_counts)


def import_polars() -> Any:
    import connectorx  # noqa: F401
    import polars

    return polars


def compare_with_polars(sources: list[tuple[str, str]], _: Path, polars: Any) -> Counts:
    """Each source is a URL and its table, or a Parquet file and no table. Both are read at once."""
    from concurrent.futures import ThreadPoolExecutor

    def read_frame(location: str, table: str) -> Any:
        frame = (
            polars.read_database_uri(f"SELECT * FROM {table}", location)
            if table
            else polars.read_parquet(location)
        )
        return frame.lazy()

    with ThreadPoolExecutor(2) as executor:
        left, right = executor.map(read_frame, *zip(*sources, strict=True))
    column = polars.col
    is_changed = polars.any_horizontal(
        column(name).ne_missing(column(f"{name}_right")) for name in VALUE_COLUMNS
    )
    is_left_only, is_right_only = column("id_right").is_null(), column("id").is_null()
    counts = left.join(right, on="id", how="full").select(
        changed=(is_changed & ~is_left_only & ~is_right_only).sum(),
        left=is_left_only.sum(),
        right=is_right_only.sum(),
    )
    return counts.collect().row(0)


def create_connectorx(*sources: tuple[str, str]) -> FunctionCall:
    return FunctionCall(
        CONNECTORX, partial(compare_with_polars, list(sources)), import_polars, read_answer=tuple
    )


def compare_l_and_r(config: Config, location: object) -> Command:
    return create_bagdiff(config, location, location, "--left-table", "l", "--right-table", "r")


def prepare_postgres(config: Config, row_count: int) -> list[Implementation]:
    ensure_module("reladiff", "reladiff", "psycopg2-binary")
    database = load_database(PostgresServer, row_count)
    url = format_url(database)
    left, right = (", ".join(f"{side}.{name}" for name in VALUE_COLUMNS) for side in "lr")
    full_join = f"""SELECT count(*) FILTER (WHERE l.id = r.id), count(*) FILTER (WHERE r.id IS NULL),
        count(*) FILTER (WHERE l.id IS NULL) FROM l FULL JOIN r ON l.id = r.id
        WHERE l.id IS NULL OR r.id IS NULL OR ({left}) IS DISTINCT FROM ({right})"""
    reladiff = [
        sys.executable,
        "-m",
        "reladiff",
        url,
        "l",
        url,
        "r",
        "--algorithm=hashdiff",
        "--json",
        "--threads=2",
    ]
    reladiff += [f"--columns={name}" for name in VALUE_COLUMNS]
    return [
        compare_l_and_r(config, url),
        Command("FULL JOIN in the server", format_psql(database, full_join), read_answer=read_integers),
        create_connectorx((url, "l"), (url, "r")),
        # reladiff wraps its output at the width of the terminal.
        Command(
            "reladiff", ["env", "COLUMNS=1000", *reladiff], read_answer=read_reladiff_counts, is_slow=True
        ),
    ]


def prepare_postgres_copy(config: Config, row_count: int) -> list[Implementation]:
    database = load_database(PostgresServer, row_count)
    return [
        compare_l_and_r(config, format_url(database)),
        create_bare_copy([(database, ["l"]), (database, ["r"])]),
    ]


def prepare_postgres_parquet(config: Config, row_count: int) -> list[Implementation]:
    url = format_url(load_database(PostgresServer, row_count))

    def write_parquet(path: Path) -> None:
        polars = import_polars()
        frame = polars.read_database_uri("SELECT * FROM r", url)
        frame.with_columns(polars.col("amount").cast(polars.Decimal(12, 2))).write_parquet(path)

    path = ensure_input(f"database-{row_count}.parquet", write_parquet)
    return [create_bagdiff(config, url, path, "--table", "l"), create_connectorx((url, "l"), (str(path), ""))]


def prepare_mariadb(config: Config, row_count: int) -> list[Implementation]:
    database = load_database(MariadbServer, row_count)
    return [
        compare_l_and_r(config, format_url(database)),
        create_connectorx((database.url, "l"), (database.url, "r")),
    ]


def run_except(path: Path, _: Path) -> Counts:
    with closing(sqlite3.connect(path)) as connection:
        left, right = (
            {row[0] for row in connection.execute(f"SELECT * FROM {first} EXCEPT SELECT * FROM {second}")}
            for first, second in ("lr", "rl")
        )
    return len(left & right), len(left - right), len(right - left)


def prepare_sqlite(config: Config, row_count: int) -> list[Implementation]:
    def write_database(path: Path) -> None:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("".join(format_table("sqlite", side, side, row_count) for side in "lr"))

    path = ensure_input(f"database-{row_count}.db", write_database)
    peer = FunctionCall("EXCEPT both ways", partial(run_except, path), read_answer=tuple)
    return [compare_l_and_r(config, path), peer]


def prepare_small_tables(config: Config, _: int) -> list[Implementation]:
    tables, server = [f"t{index}" for index in range(SMALL_TABLE_COUNT)], start_server(PostgresServer)
    left, right = (
        server.create_database(
            "".join(format_table("postgresql", name, side, SMALL_TABLE_ROW_COUNT) for name in tables)
        )
        for side in "lr"
    )

    def read_checked_counts(path: Path) -> Counts:
        # Each table has one row of each kind.
        if (counts := read_counts(path)) != (SMALL_TABLE_COUNT,) * 3:
            raise BenchmarkError(f"bagdiff returned {counts}, expected {SMALL_TABLE_COUNT} of each kind")
        return counts

    bagdiff = config.create_command(
        format_url(left),
        format_url(right),
        answer_options=["--format", "json"],
        read_answer=read_checked_counts,
    )
    return [bagdiff, create_bare_copy([(left, tables), (right, tables)])]


def list_cases(config: Config) -> list[Case]:
    row_count = config.scale_count(ROW_COUNT)
    size = f"{row_count:,} × 6"
    cases: list[tuple[str, str, Callable[[Config, int], list[Implementation]], Target]] = [
        ("postgres", f"{size}, PostgreSQL", prepare_postgres, Target(2, "FULL JOIN in the server", 256 * MB)),
        (
            "postgres-copy",
            f"{size}, PostgreSQL, against the lower bound",
            prepare_postgres_copy,
            Target(1 / 1.25),
        ),
        ("postgres-parquet", f"{size}, PostgreSQL and Parquet", prepare_postgres_parquet, Target(3)),
        ("mariadb", f"{size}, MariaDB", prepare_mariadb, Target(3)),
        ("sqlite", f"{size}, SQLite", prepare_sqlite, Target(3)),
        (
            "small-tables",
            f"{SMALL_TABLE_COUNT} tables of {SMALL_TABLE_ROW_COUNT} rows, PostgreSQL",
            prepare_small_tables,
            Target(),
        ),
    ]
    return [
        Case(name, title, partial(prepare, config, row_count), target)
        for name, title, prepare, target in cases
    ]
