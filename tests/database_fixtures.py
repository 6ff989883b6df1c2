"""Fixtures and helpers for the tests of databases."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass

import pytest

from database_servers import DATABASE_NUMBERS, MariadbServer, MysqlServer, PostgresServer

COMMAND = [sys.executable, "-m", "bagdiff"]
USES_MYSQL = os.environ.get("BAGDIFF_TEST_MYSQL") == "1"
"""The dialect `mysql` is tested against MySQL in place of MariaDB."""
SERVERS = ["postgresql", "mysql"]
DIALECTS = [*SERVERS, "sqlite"]
L_AND_R = ["--left-table", "l", "--right-table", "r"]


@dataclass(frozen=True)
class SqliteDatabase:
    url: str
    dialect = "sqlite"

    def execute(self, sql):
        """Runs a script, or returns one line for each row of a query."""
        with closing(sqlite3.connect(self.url)) as connection:
            if sql.startswith("SELECT"):
                return ["|".join(map(ascii, row)) for row in connection.execute(sql)]
            connection.executescript(sql)
            return []


def start_server(server_class):
    if not server_class.is_installed():
        message = f"{', '.join(server_class.programs)} and openssl must be installed"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(message)
    with server_class() as server:
        yield server


@pytest.fixture(scope="session")
def postgresql_server():
    yield from start_server(PostgresServer)


@pytest.fixture(scope="session")
def mysql_server():
    yield from start_server(MysqlServer if USES_MYSQL else MariadbServer)


@pytest.fixture
def create_database(request, tmp_path, monkeypatch):
    """Returns a function of a dialect and a script. The test sees none of the user's connection settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith(("PG", "MYSQL"))]:
        monkeypatch.delenv(name)

    def create(dialect, script="", options=""):
        if dialect != "sqlite":
            return request.getfixturevalue(f"{dialect}_server").create_database(script, options)
        database = SqliteDatabase(str(tmp_path / f"db{next(DATABASE_NUMBERS)}.db"))
        database.execute(script or "PRAGMA user_version = 1")
        return database

    return create


def run_bagdiff(*arguments, **environment):
    """Runs the command, each of whose arguments may be a database, and checks that it prints no password."""
    arguments = [str(getattr(argument, "url", argument)) for argument in arguments]
    process = subprocess.run(
        [*COMMAND, *arguments], capture_output=True, env=os.environ | environment, timeout=60
    )
    process.stdout, process.stderr = process.stdout.decode(), process.stderr.decode()
    assert "hunter2" not in process.stdout + process.stderr
    return process


def compare(*arguments, **environment):
    """Returns the JSON result."""
    process = run_bagdiff(*arguments, "--format", "json", **environment)
    assert process.stdout, process.stderr
    return json.loads(process.stdout)


def assert_equal(*arguments, **environment):
    process = run_bagdiff(*arguments, **environment)
    assert process.returncode == 0, process.stdout + process.stderr


def assert_fails(expected_message, *arguments, **environment):
    process = run_bagdiff(*arguments, **environment)
    assert (process.returncode, process.stdout) == (2, ""), process.stderr
    assert expected_message in process.stderr


def apply_patch(left, right, *options):
    """Applies the patch to `right`, checks that no difference remains, and returns the patch."""
    process = run_bagdiff(left, right, *options, "--format", "sql")
    assert process.returncode == 1, process.stderr
    right.execute(process.stdout)
    assert_equal(left, right, *options)
    return process.stdout


def list_rows(database, table):
    """Returns the sorted rows as the database's own client prints them."""
    return sorted(database.execute(f"SELECT * FROM {table}"))
