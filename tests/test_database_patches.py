"""`--format sql`: applying a patch makes the tables equal, and one that would not is refused."""

import random
import struct
from pathlib import Path

import pytest

from database_fixtures import DIALECTS, L_AND_R, apply_patch, assert_fails, list_rows

TEXTS = [
    "",
    " ",
    "a",
    "A",
    "a ",
    "á",
    "ß",
    "ss",
    "😀",
    "😁",
    "NULL",
    "O'Dell; --",
    '"',
    "\\",
    "\\'",
    "%",
    "\r\n",
    "\n.q\n",
    "\x1b",
]
BYTES = [b"", b"\0", b"a", b"A", b"a ", b"\xff'\\"]
COLLATED_TEXT = {
    "postgresql": "text COLLATE folded",
    "mysql": "varchar(20) COLLATE utf8mb4_general_ci",
    "sqlite": "text COLLATE NOCASE",
}
FOLDED_COLLATION = (
    "CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level1', deterministic = false);"
)


def quote_name(dialect, name):
    quote = "`" if dialect == "mysql" else '"'
    return quote + name.replace(quote, 2 * quote) + quote


def generate_float(generator):
    bits = generator.getrandbits(64) & ~(1 << 52)
    choices = [
        0.1,
        0.1 + 0.2,
        0.3,
        round(generator.uniform(-99, 99), 3),
        struct.unpack("d", bits.to_bytes(8, "little"))[0],
    ]
    return generator.choice(choices)


def list_column_types(dialect, generator):
    """Returns types, each with a function that generates a literal without bagdiff's own quoting."""

    def format_bytes(data):
        return f"decode('{data.hex()}', 'hex')" if dialect == "postgresql" else f"X'{data.hex()}'"

    text_format = {
        "postgresql": "convert_from({}, 'UTF8')",
        "mysql": "_utf8mb4 {}",
        "sqlite": "CAST({} AS TEXT)",
    }[dialect]
    return [
        (COLLATED_TEXT[dialect], lambda: text_format.format(format_bytes(generator.choice(TEXTS).encode()))),
        ("bytea" if dialect == "postgresql" else "blob", lambda: format_bytes(generator.choice(BYTES))),
        ("bigint", lambda: str(generator.choice([0, 1, -1, 2**53, 2**53 + 1, -(2**63)]))),
        ("double precision", lambda: f"{generate_float(generator):.17e}"),
        ("float(24)", lambda: generator.choice(["0.1", "0.10000001", "16777216"])),
        ("decimal(12, 2)", lambda: generator.choice(["0", "19.99", "-0.01"])),
        ("boolean", lambda: generator.choice(["true", "false"])),
        ("date", lambda: generator.choice(["'2024-02-29'", "'1969-12-31'"])),
    ]


def generate_table(dialect, generator, table):
    """Returns the script for each side."""
    columns = generator.sample(list_column_types(dialect, generator), generator.randint(1, 4))
    names = generator.sample(["select", "a b", "q\"'`;", "rowid", "Ünï", "ctid_"], len(columns))
    definitions = [
        f"{quote_name(dialect, name)} {column[0]}" for name, column in zip(names, columns, strict=True)
    ]
    has_key = generator.random() < 0.4
    rows = [
        ", ".join("NULL" if generator.random() < 0.2 else generate() for _, generate in columns)
        for _ in range(12)
    ]
    scripts = []
    for _ in range(2):
        selected = generator.choices(rows, k=generator.choice([0, 5, 30, 30]))
        if has_key:
            selected = [
                f"{key}, {row}" for key, row in zip(generator.sample(range(35), 35), selected, strict=False)
            ]
        script = f"CREATE TABLE {table} ({'id int PRIMARY KEY, ' * has_key}{', '.join(definitions)});"
        scripts.append(script + "".join(f"INSERT INTO {table} VALUES ({row});" for row in selected))
    return scripts


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", range(2))
def test_a_patch_makes_random_tables_equal(create_database, dialect, seed):
    generator = random.Random(seed)
    tables = [quote_name(dialect, f"order {index}'s") for index in range(25)]
    scripts = zip(*(generate_table(dialect, generator, table) for table in tables), strict=True)
    prologue = FOLDED_COLLATION * (dialect == "postgresql")
    left, right = (create_database(dialect, prologue + "".join(script)) for script in scripts)
    patch = apply_patch(left, right)
    assert all(keyword in patch for keyword in ("DELETE", "UPDATE", "INSERT"))
    assert "\r" not in patch and "\x1b" not in patch
    for table in tables:
        assert list_rows(left, table) == list_rows(right, table)


def test_a_patch_repairs_duplicates_and_quotes_in_a_table_with_no_key(create_database):
    script = "CREATE TABLE t (n int, v text); INSERT INTO t VALUES (1, 'x'), (1, 'x'), "
    left = create_database("sqlite", script + "(2, 'O''Dell; --'), (3, NULL)")
    right = create_database("sqlite", script + "(1, 'x'), (4, NULL)")
    delete_one = 'DELETE FROM "t" WHERE (rowid) = (SELECT rowid FROM "t" WHERE {} LIMIT 1);'
    assert apply_patch(left, right, "--table", "t").splitlines()[2:] == [
        delete_one.format(""""n" = 1 AND "v" COLLATE BINARY = 'x'"""),
        delete_one.format('"n" = 4 AND "v" IS NULL'),
        """INSERT INTO "t" ("n", "v") VALUES (2, 'O''Dell; --');""",
        """INSERT INTO "t" ("n", "v") VALUES (3, NULL);""",
        "COMMIT;",
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_patch_loads_a_file_and_fails_as_a_whole(create_database, dialect):
    script = """CREATE TABLE t (id int PRIMARY KEY, name varchar(9), price decimal(8, 2) CHECK (price > 0),
        day date);
        INSERT INTO t VALUES (1, 'Ana', 1, NULL), (2, 'Li', 2, NULL)"""
    database = create_database(dialect, script)
    original_rows = list_rows(database, "t")
    Path("t.csv").write_text("id,name,cost,day\n1,Ana,1e1,2024-03-09\n3,,-1,\n")
    with pytest.raises(Exception, match="(?i)constraint"):
        apply_patch("t.csv", database, "--table", "t", "--rename", "cost=price")
    assert list_rows(database, "t") == original_rows
    Path("t.csv").write_text("id,name,cost,day\n1,Ana,1e1,2024-03-09\n3,,0.10,\n")
    apply_patch("t.csv", database, "--table", "t", "--rename", "cost=price")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_patch_follows_foreign_keys_and_skips_generated_columns(create_database, dialect):
    identity = {
        "postgresql": "int GENERATED ALWAYS AS IDENTITY",
        "mysql": "int AUTO_INCREMENT",
        "sqlite": "integer",
    }
    script = f"""CREATE TABLE parent (id {identity[dialect]} PRIMARY KEY, n int,
        m int GENERATED ALWAYS AS (n + 1) STORED);
        CREATE TABLE child (parent_id int, FOREIGN KEY (parent_id) REFERENCES parent (id));
        INSERT INTO parent (n) VALUES (1), (2); INSERT INTO child VALUES ({{0}});
        DELETE FROM parent WHERE id <> {{0}}"""
    apply_patch(create_database(dialect, script.format(1)), create_database(dialect, script.format(2)))


def test_a_mysql_patch_keeps_zero_keys_and_automatic_timestamps(create_database):
    script = """SET sql_mode = NO_AUTO_VALUE_ON_ZERO;
        CREATE TABLE l (id int AUTO_INCREMENT PRIMARY KEY, n int, at datetime ON UPDATE CURRENT_TIMESTAMP);
        CREATE TABLE r LIKE l; INSERT INTO l VALUES (0, 0, NULL), (1, 1, '2020-01-01');
        INSERT INTO r VALUES (1, 2, '2020-01-01')"""
    database = create_database("mysql", script)
    apply_patch(database, database, *L_AND_R)


def test_a_postgresql_patch_deletes_from_one_partition(create_database):
    script = """CREATE TABLE r (n int) PARTITION BY LIST (n);
        CREATE TABLE r1 PARTITION OF r FOR VALUES IN (1);
        CREATE TABLE r2 PARTITION OF r DEFAULT; INSERT INTO r VALUES (1), (2);
        CREATE TABLE l AS SELECT 2 AS n"""
    database = create_database("postgresql", script)
    apply_patch(database, database, *L_AND_R)


@pytest.mark.parametrize(
    ("expected_message", "options"),
    [
        ("--where", "--right-table r --where n=1"),
        ("--unique", "--right-table r --unique"),
        ("--loose", "--right-table r --loose v=case"),
        ("--abs-tol", "--right-table r --abs-tol n=1"),
        ("--only", "--right-table r --only left"),
        ("--ignore", "--right-table r --ignore v"),
        ("--columns", "--right-table r --columns n"),
        ('only the right input has the column "extra"', "--right-table wide"),
        ("a view", "--right-table v"),
        ("not a table of a database", "--right-query SELECT*FROM(r)"),
    ],
)
def test_a_patch_of_an_incomplete_comparison_is_refused(create_database, expected_message, options):
    script = """CREATE TABLE l AS SELECT 1 AS n, 'a' AS v; CREATE TABLE r AS SELECT 1 AS n, 'b' AS v;
        CREATE TABLE wide AS SELECT *, 0 AS extra FROM r; CREATE VIEW v AS SELECT * FROM r"""
    database = create_database("sqlite", script)
    assert_fails(
        expected_message, database, database, "--left-table", "l", *options.split(), "--format", "sql"
    )


@pytest.mark.parametrize(
    ("dialect", "column_type", "text"),
    [
        ("postgresql", "numeric(8, 2)", "1.005"),
        ("postgresql", "real", "0.1234567891"),
        ("postgresql", "timestamp(0)", "2024-03-09 10:00:00.5"),
        ("postgresql", "timestamptz", "2024-03-09 10:00:00"),
        ("postgresql", "date", "today"),
        ("postgresql", "varchar(2)", "ab "),
        ("postgresql", "int4range", '"[1,2]"'),
        ("mysql", "int", "1.5"),
        ("mysql", "date", "2024-03-09 10:00:00"),
        ("mysql", "char(4)", "ab "),
        ("mysql", "binary(4)", "ab"),
        ("mysql", "enum('a')", "A"),
        ("sqlite", "int", "007"),
        ("sqlite", "numeric", "0.12345678901234567890123"),
    ],
)
def test_a_value_that_the_column_would_alter_is_refused(create_database, dialect, column_type, text):
    database = create_database(dialect, f"CREATE TABLE t (n int, v {column_type})")
    Path("t.csv").write_text(f"n,v\n1,{text}\n")
    assert_fails('the column "v"', "t.csv", database, "--table", "t", "--format", "sql")


CASCADE = "CREATE TABLE child (n int, FOREIGN KEY (n) REFERENCES r (n) ON DELETE CASCADE)"


@pytest.mark.parametrize(
    ("dialect", "script", "expected_message"),
    [
        *((dialect, CASCADE, '"child" through a foreign key') for dialect in DIALECTS),
        ("postgresql", "CREATE TABLE heir () INHERITS (r)", "inherited"),
        ("postgresql", "CREATE RULE keep AS ON DELETE TO r DO INSTEAD NOTHING", '"keep"'),
        (
            "postgresql",
            "CREATE TRIGGER skip BEFORE UPDATE ON r FOR EACH ROW "
            "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
            '"skip"',
        ),
        ("mysql", "CREATE TRIGGER reset BEFORE INSERT ON r FOR EACH ROW SET NEW.n = 0", '"reset"'),
        ("mysql", "ALTER TABLE r ENGINE = MyISAM", "MyISAM"),
        ("sqlite", "CREATE TRIGGER reset AFTER INSERT ON r BEGIN UPDATE r SET n = 0; END", '"reset"'),
    ],
)
def test_a_patch_with_side_effects_is_refused(create_database, dialect, script, expected_message):
    tables = "CREATE TABLE l (n int); CREATE TABLE r (n int PRIMARY KEY); INSERT INTO r VALUES (1);"
    database = create_database(dialect, tables + script)
    assert_fails(expected_message, database, database, *L_AND_R, "--format", "sql")
