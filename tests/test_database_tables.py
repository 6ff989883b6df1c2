"""Tables, queries, keys and collections of each database."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import bagdiff
from database_fixtures import (
    DIALECTS,
    L_AND_R,
    assert_equal,
    assert_fails,
    compare,
    list_rows,
    run_bagdiff,
)
from database_servers import PASSWORD

EXAMPLES = Path(__file__).parent.parent / "examples" / "migration"
ONE_ROW = "CREATE TABLE t (n int); INSERT INTO t VALUES (1);"


def get_statuses(result):
    return {table["name"]: table["status"] for table in result["tables"]}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_primary_key_is_the_key_and_null_differs_from_the_empty_string(create_database, dialect):
    script = "CREATE TABLE t (v text, a int, b int, PRIMARY KEY (a, b)); INSERT INTO t VALUES "
    left = create_database(dialect, script + "(NULL, 2, 1), ('x', 1, 2), ('x', 1, 1)")
    right = create_database(dialect, script + "('', 2, 1), ('x', 1, 2), ('y', 1, 1)")
    result = bagdiff.diff(left.url, right.url, table="t")
    assert result.summary == (3, 3, 1, 2, 0, 0)
    assert result.to_dict() == compare(left, right, "--table", "t")
    assert [change["left"]["values"][0] for change in result.to_dict()["changed"]] == ["x", None]
    assert "hunter2" not in repr(result)
    # Without one of its columns, the primary key is no key.
    assert bagdiff.diff(left.url, right.url, table="t", ignore="b").summary == (3, 3, 1, 0, 2, 2)
    Path("t.csv").write_text("a,b,v\n1,1,z\n")
    assert bagdiff.diff("t.csv", right.url, table="t").summary == (1, 3, 0, 1, 0, 2)


def test_a_case_insensitive_collation_does_not_hide_a_change(create_database):
    script = "CREATE TABLE t (v text COLLATE NOCASE); INSERT INTO t VALUES ('{}')"
    left, right = (create_database("sqlite", script.format(name)) for name in ("Ana", "ANA"))
    assert get_statuses(compare(left, right)) == {"t": "different"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_tables_that_spill_have_exact_differences(create_database, dialect):
    script = """CREATE TABLE digits (d int);
        INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
        CREATE TABLE l AS SELECT a.d * 1000 + b.d * 100 + c.d * 10 + e.d AS id, '{}' AS v
            FROM digits a, digits b, digits c, digits e;
        CREATE TABLE r AS SELECT * FROM l WHERE id <> 5000;
        UPDATE r SET v = 'y' WHERE id % 1000 = 999"""
    database = create_database(dialect, script.format("x" * 400))
    result = compare(database, database, *L_AND_R, "--key", "id", "--memory", "32M")
    assert [change["left"]["values"][0] for change in result["changed"]] == [
        str(id) for id in range(999, 10000, 1000)
    ]
    assert (result["summary"]["matched"], result["summary"]["only_left"]) == (9989, 1)
    assert_fails("temporary file", database, database, *L_AND_R, "--memory", "32M", "--temp-dir", "missing")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_query_or_a_view_is_a_table(create_database, dialect):
    database = create_database(
        dialect, ONE_ROW + "CREATE VIEW v AS SELECT n + 1 AS n FROM t; CREATE TABLE e (n int)"
    )
    assert_equal(
        database, database, "--left-table", "v", "--right-query", "\n-- a comment\nSELECT 2 AS n; -- another"
    )
    assert_equal(database, database, "--left-table", "e", "--right-query", "SELECT n FROM t WHERE n = 0")
    assert_fails("the tables are: e, t", database, database, "--table", "missing")
    assert_fails("missing", database, database, "--query", "SELECT missing FROM t")


WRITING_QUERIES = {
    "postgresql": [
        "WITH deleted AS (DELETE FROM t RETURNING n) TABLE deleted",
        "SELECT n INTO copied FROM t",
        "SELECT set_config('transaction_read_only', 'off', true), n FROM t",
        "SELECT n FROM t) TO STDOUT; COMMIT; DELETE FROM t; COPY (TABLE t",
    ],
    "mysql": ["SET STATEMENT tx_read_only = 0 FOR DELETE FROM t RETURNING n", "OPTIMIZE TABLE t"],
    "sqlite": ["PRAGMA user_version = 7", "VACUUM INTO 'copied.db'"],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_query_that_writes_or_has_several_statements_fails(create_database, dialect):
    database = create_database(dialect, ONE_ROW)
    common_queries = [
        "DELETE FROM t RETURNING n",
        "DROP TABLE t",
        "COMMIT",
        "SELECT n FROM t; SELECT n FROM t",
    ]
    for query in common_queries + WRITING_QUERIES[dialect]:
        with pytest.raises(bagdiff.Error, match=r"\(query\)"):
            bagdiff.diff(database.url, database.url, query=query)
    assert_fails("(query)", database, database, "--query", common_queries[0])
    assert list_rows(database, "t") == ["1"]
    assert not Path("copied.db").exists()


def test_a_mysql_function_cannot_write(create_database):
    function = "DELIMITER //\nCREATE FUNCTION clear() RETURNS int BEGIN DELETE FROM t; RETURN 1; END//"
    database = create_database("mysql", f"{ONE_ROW}\n{function}")
    assert_fails("READ ONLY", database, database, "--query", "SELECT clear()")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_collection_has_each_table_once(create_database, dialect):
    quoted = "`a.b ``c`" if dialect == "mysql" else '"a.b `c"'
    script = (
        ONE_ROW + f"CREATE VIEW v AS SELECT * FROM t; CREATE TABLE {quoted} (n int); CREATE TABLE u (n int);"
    )
    left, right = (
        create_database(dialect, script + "CREATE TABLE w (n int)"),
        create_database(dialect, script),
    )
    right.execute("INSERT INTO u VALUES (1)")
    expected = {'"a.b `c"': "equal", "t": "equal", "u": "different", "w": "only_left"}
    assert get_statuses(compare(left, right)) == expected


def test_postgresql_schemas_and_partitions(create_database):
    script = """CREATE SCHEMA sales; CREATE TABLE sales."Orders" (n int); CREATE TABLE sales.orders (m int);
        CREATE TABLE parts (n int, twice int GENERATED ALWAYS AS (2 * n) STORED) PARTITION BY LIST (n);
        CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1); INSERT INTO parts VALUES (1)"""
    database = create_database("postgresql", script)
    assert list(get_statuses(compare(database, database))) == ["parts", "sales.Orders", "sales.orders"]
    for table, text in [("PARTS", "n,twice\n1,2\n"), ("part1", "n,twice\n1,2\n"), ("sales.Orders", "n\n")]:
        Path("expected.csv").write_text(text)
        assert_equal(database, "expected.csv", "--table", table)


def test_an_ignored_column_is_not_selected(create_database):
    script = f"""CREATE TABLE l (secret text, id int PRIMARY KEY, v int);
        INSERT INTO l VALUES ('s', 1, 1), ('s', 2, 2);
        CREATE TABLE r AS TABLE l LIMIT 1; CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}';
        GRANT SELECT (id, v) ON l, r TO clerk"""
    url = create_database("postgresql", script).format_url(user="clerk")
    assert_fails("permission denied", url, url, *L_AND_R)
    process = run_bagdiff(url, url, *L_AND_R, "--ignore", "secret")
    assert (process.returncode, process.stdout) == (1, "- id: 2, v: 2  (line 2)\n")
    assert 'did not read the ignored column "secret"' in process.stderr


def test_a_filter_can_use_an_ignored_column(create_database):
    script = (
        "CREATE TABLE t (a int, b int, c int); INSERT INTO t VALUES (1, 1, {0}), (2, 2, {0}), ({0}, 3, 0)"
    )
    left, right = (create_database("sqlite", script.format(number)) for number in (7, 8))
    assert_equal(left, right, "--table", "t", "--ignore", "b,c", "--where", "b!=3")


def test_a_missing_or_damaged_sqlite_file_fails(create_database):
    rows = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 9000) SELECT n FROM s"
    database = create_database("sqlite", f"CREATE TABLE t AS {rows}")
    assert_fails("No such file", database, "missing.db", "--table", "t")
    assert not Path("missing.db").exists()
    Path("text.db").write_text("n\n1\n" * 100)
    assert_fails("not a database", database, "text.db", "--table", "t")
    Path("truncated.db").write_bytes(Path(database.url).read_bytes()[:40000])
    assert_fails("malformed", database, "truncated.db", "--table", "t")


def test_sqlite_reads_the_committed_part_of_a_write_ahead_log(create_database):
    database = create_database("sqlite", "PRAGMA journal_mode = WAL;" + ONE_ROW)
    Path("expected.csv").write_text("n\n1\n2\n")
    with closing(sqlite3.connect(database.url)) as writer:
        writer.executescript("INSERT INTO t VALUES (2); BEGIN; INSERT INTO t VALUES (3)")
        assert_equal(database, "expected.csv", "--table", "t")


@pytest.mark.parametrize("name", ["before", "after"])
def test_the_example_databases_match_their_scripts(create_database, name):
    assert_equal(
        EXAMPLES / f"{name}.db", create_database("sqlite", (EXAMPLES / f"{name}.sql").read_text("utf-8"))
    )
