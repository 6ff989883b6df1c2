"""Every type of each database is compared by its full value."""

import csv
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

import bagdiff
from database_fixtures import DIALECTS, L_AND_R, USES_MYSQL, apply_patch, assert_equal, compare, list_rows

BIG = "1" + "0" * 60
# Each entry is a type, a value, a value that differs as little as possible, and the first as a CSV field.
POSTGRESQL_TYPES = [
    ("boolean", "true", "false", "true"),
    ("smallint", "-32768", "32767", "-32768"),
    ("integer", "0", "NULL", "0"),
    ("bigint", "9007199254740993", "9007199254740992", "9007199254740993"),
    ("oid", "4294967295", "2147483647", "4294967295"),
    ("real", "1.0000001", "1", "1.0000001"),
    ("double precision", "0.30000000000000004", "0.3", "0.30000000000000004"),
    ("double precision", "'NaN'", "NULL", "NaN"),
    ("real", "'Infinity'", "'-Infinity'", "inf"),
    ("numeric(12,2)", "-1", "1", "-1.00"),
    ("numeric", "0.00000123", "0.0000123", "0.00000123"),
    ("numeric", "1e-30", "1e-34", "1e-30"),
    ("numeric", "120000000", "12000", "120000000"),
    ("numeric", "9999999999999999.5", "9999999999999999.6", "9999999999999999.5"),
    ("numeric", f"-{BIG}.000000001", f"-{BIG}.000000002", f"-{BIG}.000000001"),
    ("numeric", "'NaN'", "0", "NaN"),
    ("numeric", "'-Infinity'", "'Infinity'", "-inf"),
    ("money", "12.34", "12.35", "12.34"),
    ("text", "''", "NULL", ""),
    ("text", r"E'O''Dell \\ \r\n\x1b 김'", r"E'O''Dell \\ \n\x1b 김'", "O'Dell \\ \r\n\x1b 김"),
    ("varchar(5)", "'a '", "'a'", "a "),
    ("char(3)", "'a'", "'A'", "a  "),
    ('"char"', "'a'", "'b'", "a"),
    ("name", "'a'", "'b'", "a"),
    ("bytea", r"'\x00ff'", r"'\x00fe'", r"\x00ff"),
    ("date", "'1999-12-31'", "'2000-01-01'", "1999-12-31"),
    ("date", "'0044-03-15 BC'", "'0044-03-15'", None),
    ("date", "'5874897-12-31'", "'infinity'", None),
    ("date", "'-infinity'", "'infinity'", "-infinity"),
    ("time", "'24:00:00'", "'00:00:00'", "24:00:00"),
    ("timetz", "'10:00+02'", "'08:00+00'", "10:00:00+02"),
    ("timestamp", "'1969-12-31 23:59:59.999999'", "'1970-01-01'", "1969-12-31 23:59:59.999999"),
    ("timestamp", "'294276-12-31 23:59:59.999999'", "'infinity'", None),
    ("timestamptz", "'2024-03-09 10:00+09'", "'2024-03-09 10:00+00'", "2024-03-09T01:00:00Z"),
    ("timestamptz", "'0001-01-01 00:00+00 BC'", "'-infinity'", None),
    ("interval", "'1 month'", "'30 days'", "P1M"),
    ("interval", "'-1 day +02:00:00.000001'", "'-21:59:59.999999'", "-1 days +02:00:00.000001"),
    ("uuid", f"'{'ab' * 16}'", f"'{'ab' * 15}ac'", "abababab-abab-abab-abab-abababababab"),
    ("mood", "'sad'", "'Sad'", "sad"),
    ("price", "1.5", "1.51", "1.50"),
    ("json", """'{"a": 1, "b": [null]}'""", """'{"a": "1", "b": [null]}'""", '{"b":[null],"a":1}'),
    ("jsonb", "'null'", "NULL", "null"),
    ("jsonb", "'[0.10000000000000000001]'", "'[0.1]'", "[0.10000000000000000001]"),
    ("xml", "'<a/>'", "'<b/>'", "<a/>"),
    ("integer[]", "'{1,2,3,4}'", "'{{1,2},{3,4}}'", "[1,2,3,4]"),
    ("integer[]", "'{{1,2,3},{4,5,6}}'", "'{{1,2},{3,4},{5,6}}'", "[[1,2,3],[4,5,6]]"),
    ("integer[]", "'[0:1][-1:-1]={{1},{2}}'", "'{{1},{2}}'", None),
    ("integer[]", "'{}'", "'{NULL}'", "[]"),
    ("text[]", r"""'{"NULL","a\"\\,b"}'""", r"""'{NULL,"a\"\\,b"}'""", r'["NULL","a\"\\,b"]'),
    ("char(2)[]", "'{a}'", "'{b}'", '["a "]'),
    ("bytea[]", r"ARRAY['\x00'::bytea]", "ARRAY[''::bytea]", None),
    ("mood[]", "'{sad}'", "'{Sad}'", '["sad"]'),
    ("price[]", "'{1.5}'", "'{1.6}'", "[1.5]"),
    ("timestamptz[]", "'{2024-03-09 10:00+00}'", "'{infinity}'", '["2024-03-09T10:00:00Z"]'),
    ("json[]", "ARRAY['[1]'::json]", "ARRAY[ARRAY['1'::json]]", "{[1]}"),
    ("inet[]", "'{10.0.0.1}'", "'{10.0.0.1/8}'", "{10.0.0.1}"),
    ("int4range", "'[1,2]'", "'[1,2)'", "[1,3)"),
    ("numrange", "'empty'", "'(,)'", "empty"),
    ("tstzrange", "'[2024-03-09 10:00+09,)'", "'(2024-03-09 10:00+09,)'", '["2024-03-09 01:00:00+00",)'),
    ("int4multirange", "'{[1,2),[3,4)}'", "'{[1,4)}'", "{[1,2),[3,4)}"),
    ("inet", "'10.0.0.1'", "'10.0.0.1/8'", "10.0.0.1"),
    ("cidr", "'2001:db8::/32'", "'2001:db8::/33'", "2001:db8::/32"),
    ("macaddr", "'08:00:2b:01:02:03'", "'08:00:2b:01:02:04'", "08:00:2b:01:02:03"),
    ("bit(3)", "B'001'", "B'100'", "001"),
    ("varbit", "B'01'", "B'010'", "01"),
    ("point", "'(0.30000000000000004,1)'", "'(0.3,1)'", "(0.30000000000000004,1)"),
    ("box", "'(2,2),(0,0)'", "'(4,1),(0,0)'", "(2,2),(0,0)"),
    ("tsvector", "'a:1'", "'a:2'", "'a':1"),
    ("pg_lsn", "'0/1'", "'1/0'", "0/1"),
    ("pair", "'(,)'", "NULL", "(,)"),
]
POSTGRESQL_DEFINITIONS = """
    CREATE TYPE mood AS ENUM ('sad', 'Sad');
    CREATE DOMAIN price AS numeric(8, 2);
    CREATE TYPE pair AS (a int, b text);
"""
MYSQL_TYPES = [
    ("tinyint(1)", "2", "1", "2"),
    ("tinyint", "-1", "1", "-1"),
    ("tinyint unsigned", "255", "127", "255"),
    ("smallint unsigned", "65535", "32767", "65535"),
    ("mediumint", "-8388608", "8388607", "-8388608"),
    ("int unsigned", "4294967295", "NULL", "4294967295"),
    ("bigint", "-9223372036854775808", "-9223372036854775807", "-9223372036854775808"),
    ("bigint unsigned", "18446744073709551615", "18446744073709551614", "18446744073709551615"),
    ("float", "1.0000001", "1", "1.0000001"),
    ("double", "0.30000000000000004", "0.3", "0.30000000000000004"),
    ("decimal(65,4)", f"-{BIG}.0001", f"-{BIG}.0002", f"-{BIG}.0001"),
    ("decimal(8,2) zerofill", "1.5", "15", "1.5"),
    ("year", "2155", "0", "2155"),
    ("date", "'0000-00-00'", "NULL", "0000-00-00"),
    ("date", "'2024-00-10'", "'2024-01-00'", "2024-00-10"),
    ("date", "'9999-12-31'", "'1000-01-01'", "9999-12-31"),
    ("datetime", "'0000-00-00 00:00:00'", "'0000-00-00 00:00:01'", "0000-00-00 00:00:00"),
    ("datetime(6)", "'1969-12-31 23:59:59.999999'", "'1970-01-01'", "1969-12-31 23:59:59.999999"),
    ("timestamp(3) NULL", "FROM_UNIXTIME(86400.5)", "FROM_UNIXTIME(86400.501)", "1970-01-02T00:00:00.5Z"),
    ("time(6)", "'-838:59:58.000001'", "'838:59:58.000001'", "-838:59:58.000001"),
    ("time", "'00:00:00'", "'24:00:00'", "00:00:00"),
    ("bit(10)", "b'0100000001'", "b'1'", "0100000001"),
    ("char(3)", "'a'", "'A'", "a"),
    ("varchar(5)", "'a '", "'a'", "a "),
    ("varchar(5) CHARACTER SET latin1", "'é'", "'e'", "é"),
    ("text", "''", "NULL", ""),
    ("text", r"'O''Dell \\ \r\n\Z 😀'", r"'O''Dell \\ \r\n\Z 😁'", "O'Dell \\ \r\n\x1a 😀"),
    ("binary(2)", "X'ff'", "X'00ff'", r"\xff00"),
    ("blob", "X'00ff'", "X'00fe'", r"\x00ff"),
    ("enum('a','b''c')", "'b''c'", "'a'", "b'c"),
    ("set('a','b')", "'b,a'", "''", "a,b"),
    ("json", """'{"a": 1, "b": [null]}'""", """'{"a": "1", "b": [null]}'""", '{"b":[null],"a":1}'),
    ("uuid", f"'{'12' * 16}'", f"'{'12' * 15}13'", "12121212-1212-1212-1212-121212121212"),
    ("inet6", "'::1'", "'::2'", "::1"),
    ("point", "POINT(1, 2)", "POINT(2, 1)", None),
    ("int INVISIBLE", "1", "2", "1"),
]
SQLITE_TYPES = [
    ("integer", "9007199254740993", "9007199254740992", "9007199254740993"),
    ("integer", "'n/a'", "0", "n/a"),
    ("real", "0.1 + 0.2", "0.3", "0.30000000000000004"),
    ("real", "9e999", "-9e999", "inf"),
    ("real", "5e-324", "0", "5e-324"),
    ("numeric", "10.5", "10", "10.50"),
    ("text", "''", "NULL", ""),
    ("text COLLATE NOCASE", "'Ana'", "'ANA'", "Ana"),
    ("text", "'a' || char(13, 10) || ''''", "'a' || char(10) || ''''", "a\r\n'"),
    ("text", "'a' || char(0) || 'b'", "'a' || char(0) || 'c'", None),
    ("blob", "X'61'", "'a'", r"\x61"),
    ("date", "'2024-03-09'", "'2024-03-09 00:00:00'", "2024-03-09"),
    ("", "1", "'1'", "1.0"),
]
if USES_MYSQL:
    MYSQL_TYPES = [entry for entry in MYSQL_TYPES if entry[0] not in ("uuid", "inet6")]
TYPES = {"postgresql": POSTGRESQL_TYPES, "mysql": MYSQL_TYPES, "sqlite": SQLITE_TYPES}


def format_table(name, types, rows):
    """Returns the script for a table with the column `id`, and the column `c0` and so on for each type."""
    definitions = ", ".join(f"c{index} {entry[0]}" for index, entry in enumerate(types))
    names = ", ".join(f"c{index}" for index in range(len(types)))
    inserts = "".join(
        f"INSERT INTO {name} (id, {names}) VALUES ({', '.join(map(str, row))});\n" for row in rows
    )
    return f"CREATE TABLE {name} (id int, {definitions});\n{inserts}"


def create_mutated_tables(create_database, dialect):
    """In `l` every row has the original values. In `r` row N has the mutation of column N."""
    types = TYPES[dialect]
    left = [[row, *(entry[1] for entry in types)] for row in range(len(types) + 1)]
    right = [
        [row, *(entry[1 + (row == index)] for index, entry in enumerate(types))] for row in range(len(left))
    ]
    script = format_table("l", types, left) + format_table("r", types, right)
    return create_database(dialect, POSTGRESQL_DEFINITIONS * (dialect == "postgresql") + script)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_mutation_of_each_type_is_one_changed_cell(create_database, dialect):
    database, type_count = create_mutated_tables(create_database, dialect), len(TYPES[dialect])
    result = compare(database, database, *L_AND_R, "--key", "id")
    assert [change["columns"] for change in result["changed"]] == [
        [f"c{index}"] for index in range(type_count)
    ]
    assert result["summary"]["matched"] == 1


def test_binary_copy_gives_the_values_of_a_query(create_database):
    """A table with a column that is read as text is not read with COPY, so each type gets its own table."""
    tables = [
        format_table(f"t{index}", [entry], [[0, entry[1]]]) for index, entry in enumerate(POSTGRESQL_TYPES)
    ]
    database = create_database("postgresql", POSTGRESQL_DEFINITIONS + "".join(tables))
    for index in range(len(tables)):
        bagdiff.assert_equal(
            database.url, database.url, left_table=f"t{index}", right_query=f"TABLE t{index}"
        )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_type_equals_its_text(create_database, dialect):
    types = [entry for entry in TYPES[dialect] if entry[3] is not None]
    script = format_table("t", types, [[0, *(entry[1] for entry in types)]])
    database = create_database(dialect, POSTGRESQL_DEFINITIONS * (dialect == "postgresql") + script)
    with open("expected.csv", "w", newline="", encoding="utf-8") as file:
        header = ["id", *(f"c{index}" for index in range(len(types)))]
        csv.writer(file).writerows([header, [0, *(entry[3] for entry in types)]])
    assert_equal(database, "expected.csv", "--table", "t", "--key", "id")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("options", [[], ["--key", "id"]], ids=["delete and insert", "update"])
@pytest.mark.parametrize("tables", ["lr", "rl"])
def test_a_patch_finds_and_writes_each_type(create_database, dialect, options, tables):
    database = create_mutated_tables(create_database, dialect)
    apply_patch(database, database, "--left-table", tables[0], "--right-table", tables[1], *options)
    assert list_rows(database, "l") == list_rows(database, "r")


MIGRATED_TABLES = {
    "postgresql": r"""
        CREATE TABLE t (id int PRIMARY KEY, flag boolean, bit_flag boolean, price numeric(30, 2),
            exact numeric,
            day date, at timestamptz, local timestamp, code char(4), data bytea, document jsonb, token uuid);
        INSERT INTO t VALUES (1, true, false, 19.90, 12345678901234567890.1, '2024-03-09',
            '2024-03-09 10:00+09',
            '2024-03-09 10:00', 'ab', '\x00ff', '{"a": [1]}', '12121212-1212-1212-1212-1212121212ab');
        INSERT INTO t (id) VALUES (2)""",
    "mysql": """
        SET time_zone = '+09:00';
        CREATE TABLE t (id bigint unsigned PRIMARY KEY, flag tinyint(1), bit_flag bit(1),
            price decimal(12, 3), exact decimal(30, 5), day date, at timestamp NULL, local datetime,
            code char(4), data blob, document json, token varchar(36));
        INSERT INTO t VALUES (1, 1, 0, 19.9, 12345678901234567890.1, '2024-03-09', '2024-03-09 10:00',
            '2024-03-09 10:00', 'ab', X'00ff', '{"a":[1.0]}', '12121212-1212-1212-1212-1212121212AB');
        INSERT INTO t (id) VALUES (2)""",
    "sqlite": """
        CREATE TABLE t (id integer PRIMARY KEY, flag boolean, bit_flag int, price real, exact text, day date,
            at text, local datetime, code text, data blob, document text, token text);
        INSERT INTO t VALUES (1, 1, 0, 19.9, '12345678901234567890.10', '2024-03-09', '2024-03-09T01:00:00Z',
            '2024-03-09T10:00:00', 'ab  ', X'00ff', '{ "a": [1] }', '12121212-1212-1212-1212-1212121212ab');
        INSERT INTO t (id) VALUES (2)""",
}


@pytest.mark.parametrize("dialect", ["mysql", "sqlite"])
def test_a_migrated_table_equals_its_source_and_can_be_patched_both_ways(create_database, dialect):
    source, copy = (create_database(name, MIGRATED_TABLES[name]) for name in ("postgresql", dialect))
    assert_equal(source, copy, "--table", "t")
    copy.execute("UPDATE t SET flag = 2, day = '2024-03-10' WHERE id = 1")
    assert compare(copy, source, "--table", "t")["changed"][0]["columns"] == ["flag", "day"]
    apply_patch(source, copy, "--table", "t")
    for left, right in (source, copy), (copy, source):
        right.execute("DELETE FROM t")
        apply_patch(left, right, "--table", "t")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_table_equals_arrow_data_and_returns_its_rows(create_database, dialect):
    database = create_database(dialect, MIGRATED_TABLES[dialect])
    columns = {
        "id": [1, 2],
        "flag": [True, None],
        "price": [Decimal("19.90"), None],
        "day": [date(2024, 3, 9), None],
        "at": [datetime(2024, 3, 9, 1, tzinfo=timezone.utc), None],
        "data": [b"\x00\xff", None],
    }
    bagdiff.assert_equal(database.url, pa.table(columns), table="t", columns=list(columns))
    result = bagdiff.diff(database.url, pa.table(columns).slice(1), table="t", columns=list(columns))
    assert result.only_left.select(["id", "data"]).to_pylist() == [{"id": 1, "data": b"\x00\xff"}]


def test_postgresql_session_settings_and_encoding_do_not_matter(create_database):
    script = r"""CREATE TABLE t AS SELECT 'é' AS name, tstzrange('2024-03-09 10:00+00', NULL) AS period,
        ROW(0.1::float8 + 0.2, interval '-1 day 1 hour', '\xff'::bytea)::details AS details"""
    script = "CREATE TYPE details AS (a float8, b interval, c bytea);" + script
    left = create_database("postgresql", script)
    right = create_database(
        "postgresql", "SET client_encoding = UTF8;" + script, "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"
    )
    settings = "TimeZone='Asia/Seoul' DateStyle=German IntervalStyle=iso_8601 extra_float_digits=-5 "
    settings += "bytea_output=escape"
    right.execute("".join(f"ALTER DATABASE {right.name} SET {setting};" for setting in settings.split()))
    assert_equal(left, right, "--table", "t", PGCLIENTENCODING="SJIS")


def test_mysql_server_settings_do_not_matter(create_database):
    script = """CREATE TABLE t (at timestamp, code char(4));
        INSERT INTO t SELECT FROM_UNIXTIME(3600), 'é' FROM (SELECT 1 UNION SELECT 2) AS copies"""
    database = create_database("mysql", script)
    Path("expected.csv").write_text("at,code\n" + "1970-01-01T01:00:00Z,é\n" * 2, "utf-8")
    settings = {"time_zone": "'+09:00'", "sql_select_limit": 1, "sql_mode": "'PAD_CHAR_TO_FULL_LENGTH,ANSI'"}
    database.execute("".join(f"SET GLOBAL {name} = {value};" for name, value in settings.items()))
    try:
        assert_equal(database, "expected.csv", "--table", "t")
    finally:
        database.execute("".join(f"SET GLOBAL {name} = DEFAULT;" for name in settings))


def test_a_mysql_row_of_several_packets_is_read_to_its_end(create_database):
    database = create_database("mysql")
    left, right = (f"SELECT CONCAT(REPEAT('x', 17000000), '{suffix}') AS v" for suffix in "ab")
    assert not bagdiff.diff(database.url, database.url, left_query=left, right_query=right).equal
    assert bagdiff.diff(database.url, pa.table({"v": ["x" * 17000000 + "a"]}), query=left).equal
