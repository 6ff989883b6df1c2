"""Collections of tables, through the command and Python: directories, workbooks and SQLite files."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

import bagdiff


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def run_command(arguments):
    return subprocess.run(["bagdiff", *arguments.split()], capture_output=True, encoding="utf-8")


def get_statuses(arguments):
    process = run_command(f"{arguments} --format json")
    assert process.stdout, process.stderr
    return process.returncode, [
        (table["name"], table["status"]) for table in json.loads(process.stdout)["tables"]
    ]


@pytest.fixture
def exports():
    write_files(
        {
            "a/orders_2027-01-01.csv": "id,n\n1,5\n",
            "a/users.csv": "id,name\n1,Ana\n",
            "a/zones.csv": "z\n1\n",
            "b/orders_2027-01-02.csv": "id,n\n1,6\n",
            "b/Users.jsonl": '{"id":1,"name":"Ana"}\n',
        }
    )


def test_tables_pair_by_name(exports):
    assert get_statuses("a b") == (1, [("orders", "different"), ("users", "equal"), ("zones", "only_left")])
    assert [line.split()[0] for line in run_command("a b").stdout.splitlines()] == [
        "orders",
        "users",
        "zones",
    ]


def test_rows_that_moved_between_tables_are_differences():
    write_files(
        {
            "a/active.csv": "id\n1\n",
            "a/banned.csv": "id\n2\n",
            "b/active.csv": "id\n2\n",
            "b/banned.csv": "id\n1\n",
        }
    )
    assert get_statuses("a b") == (1, [("active", "different"), ("banned", "different")])
    assert run_command("a b --shards").returncode == 0


def test_an_error_in_one_table_does_not_stop_the_others():
    write_files(
        {
            "a/notes.csv": 'id,v\n1,"unclosed\n',
            "a/users.csv": "id\n1\n",
            "b/notes.csv": "id,v\n1,x\n",
            "b/users.csv": "id\n1\n",
        }
    )
    assert get_statuses("a b") == (2, [("notes", "error"), ("users", "equal")])
    result = bagdiff.diff("a", "b")
    assert not result.equal
    assert result.tables["notes"] == ("error", None)
    assert "notes.csv" in result.to_dict()["tables"][0]["error"]


def test_options_apply_to_the_tables_that_have_their_columns(exports):
    Path("a/zones.csv").unlink()
    assert get_statuses("a b --ignore n") == (0, [("orders", "equal"), ("users", "equal")])
    write_files(
        {
            "own.toml": "[tables.orders]\nabs_tol = { n = 1 }\n",
            "unknown.toml": "[tables.order]\nunique = true\n",
        }
    )
    assert get_statuses("a b --config own.toml") == (0, [("orders", "equal"), ("users", "equal")])
    process = run_command("a b --config unknown.toml")
    assert (process.returncode, process.stdout) == (2, "")
    assert "[tables.order]" in process.stderr


@pytest.mark.parametrize("option", ["--only left", "--export out.csv"])
def test_options_for_one_table_are_refused(exports, option):
    process = run_command(f"a b {option}")
    assert (process.returncode, process.stdout) == (2, "")
    assert option.split()[0] in process.stderr


def test_a_workbook_a_database_and_a_directory_compare_in_any_mix():
    write_files({"csv/orders.csv": "id,n\n1,5\n", "csv/users.csv": "id,name\n1,Bea\n"})
    workbook = openpyxl.Workbook()
    for name, rows in {"Orders": [("id", "n"), (1, 5)], "Users": [("id", "name"), (1, "Ana")]}.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("shop.xlsx")
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(
            "create table orders (id integer primary key, n int); insert into orders values (1, 5);"
            "create table users (id integer primary key, name text); insert into users values (1, 'Ana');"
        )
    assert get_statuses("shop.xlsx shop.db --all-sheets") == (0, [("orders", "equal"), ("users", "equal")])
    for arguments in "shop.xlsx csv --all-sheets", "csv shop.db":
        assert get_statuses(arguments) == (1, [("orders", "equal"), ("users", "different")])


def test_python_has_the_result_of_each_table(exports):
    result = bagdiff.diff("a", "b")
    assert result.tables["orders"].diff.only_right.to_pylist() == [{"id": "1", "n": "6"}]
    assert result.to_dict() == json.loads(run_command("a b --format json").stdout)
    with pytest.raises(AssertionError, match="3 tables: 1 equal, 1 different, 1 only left"):
        bagdiff.assert_equal("a", "b")


def test_names_stay_text_in_reports():
    write_files({f"{side}/{name}.csv": f"v\n<i>{side}\n" for side in "ab" for name in ("<script>", "=cmd")})
    result = bagdiff.diff("a", "b", report="tables.html")
    page = Path("tables.html").read_text()
    assert "<i>a" not in page
    assert "&#60;script&#62;" in page
    result.report("tables.xlsx")
    cell = openpyxl.load_workbook("tables.xlsx")["Tables"]["A3"]
    assert (cell.value, cell.data_type) == ("=cmd", "s")
    assert "` <script> `" in run_command("a b --format markdown").stdout
