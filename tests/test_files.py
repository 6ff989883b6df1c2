"""Paths, keywords, and agreement with the command."""

import csv
import itertools
import json
import os
import re
import subprocess
import sys
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bagdiff


def run_command(*arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [sys.executable, "-m", "bagdiff", *arguments], capture_output=True, encoding="utf-8"
    )


@pytest.fixture(autouse=True)
def write_input_files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("bib,name,km\n5,Li Wei,10\n17,Ana Roy,10\n8,김민수,10\n9,Kim,5\n", "utf-8")
    Path("b.csv").write_text("No;name;km\n5;LI WEI;10\n71;Ana Roy;10\n8;김민서;10\n", "cp949")


def test_keywords_give_the_result_of_the_command_options() -> None:
    result = bagdiff.diff(
        "a.csv",
        Path("b.csv"),
        left_key="bib",
        right_key=["No"],
        right_encoding="cp949",
        where="km=10",
        suggest=True,
        threads=1,
        unique=False,
        ignore=None,
    )
    options = "--left-key bib --right-key No --right-encoding cp949 --where km=10 --suggest --format json"
    process = run_command("a.csv", "b.csv", *options.split())
    assert (process.returncode, json.loads(process.stdout)) == (1, result.to_dict())
    assert result.summary == (3, 3, 0, 2, 1, 1)
    assert result.hints == [("case", 1, False)]
    assert [(pair.left["bib"], pair.right["No"], pair.distance) for pair in result.suggestions] == [
        ("17", "71", 0)
    ]
    assert result.only_left.to_pylist() == [{"bib": "17", "name": "Ana Roy", "km": "10"}]
    assert result.changed["columns"].to_pylist() == [["name"], ["name"]]


def test_declared_keywords_match_the_command_options() -> None:
    options = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", run_command("diff", "--help").stdout, re.MULTILINE))
    keywords = {name.replace("_", "-") for name in bagdiff.Options.__annotations__}
    assert keywords == options - {"format", "quiet", "help", "version", "color"}


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"kye": "bib"}, TypeError, '`kye` is not an option .the nearest is "key"'),
        ({"unique": "no"}, TypeError, "`unique` has the wrong type"),
        ({"key": True}, TypeError, "`key` has the wrong type"),
        ({"key": [None]}, TypeError, "`key` has the wrong type"),
        ({"loose": "cases"}, bagdiff.Error, 'unknown rule "cases"'),
        ({"threads": 0}, bagdiff.Error, "threads"),
        ({"key": "--bib"}, bagdiff.Error, 'no column "--bib"'),
    ],
)
def test_invalid_keyword_error_names_it(options: Any, error_type: type[Exception], message: str) -> None:
    with pytest.raises(error_type, match=message):
        bagdiff.diff("a.csv", "a.csv", **options)


@pytest.mark.parametrize(
    ("right", "error_type"), [("a.parquet", bagdiff.Error), ("absent.csv", FileNotFoundError)]
)
def test_error_message_matches_the_command(right: str, error_type: type[Exception]) -> None:
    Path("a.parquet").write_text("not Parquet")
    with pytest.raises(error_type) as raised:
        bagdiff.diff("a.csv", right)
    process = run_command("a.csv", right)
    assert (process.returncode, process.stderr) == (2, f"bagdiff: {raised.value}\n")


def test_error_hints_name_options_as_keywords() -> None:
    with pytest.raises(bagdiff.Error, match="bytes=True") as raised:
        bagdiff.diff("a.csv", "b.csv")
    assert "--" not in str(raised.value)


def test_list_files_are_returned_as_lists() -> None:
    Path("a.txt").write_bytes(b"ana\r\n\r\nli\r\n")
    Path("b.txt").write_bytes(b"ana\r\n\r\n\xff\n")
    Path("a.json").write_text('[1, "1", null, [1.5]]')
    result = bagdiff.diff("a.txt", ["ana", ""])
    assert (result.only_left, result.only_right) == (["li"], [""])
    assert bagdiff.diff("a.txt", "b.txt", bytes=True).only_right == [b"\xff"]
    assert bagdiff.diff("a.json", []).only_left == [1, "1", None, [1.5]]


def test_text_is_compared_with_typed_columns_by_value() -> None:
    Path("c.csv").write_text("day,km\n2024-03-09,1.50\n")
    bagdiff.assert_equal("c.csv", pa.table({"km": [1.5], "day": [date(2024, 3, 9)]}))


def test_rows_from_files_keep_their_types() -> None:
    rows = pa.table(
        {
            "id": [1, None],
            "price": [Decimal("1.50"), Decimal("-0.05")],
            "speed": [0.1, 2.0],
            "day": [None, date(2024, 3, 9)],
            "at": [datetime(2024, 3, 9, 1, 2, 3, 4, timezone.utc), None],
            "chip": [b"\xff", None],
            "done": [True, None],
        }
    )
    pq.write_table(rows, "a.parquet")
    assert bagdiff.diff("a.parquet", []).only_left.to_pylist() == rows.to_pylist()
    Path("a.jsonl").write_text(
        '{"a": 1, "b": 0.1, "c": 9007199254740993, "d": 1}\n{"b": 2.0, "c": 0.5, "d": "x"}'
    )
    assert bagdiff.diff("a.jsonl", []).only_left.to_pydict() == {
        "a": [1, None],
        "b": [0.1, 2.0],
        "c": [9007199254740993, Decimal("0.5")],
        "d": ["1", "x"],
    }


def test_fetching_from_a_modified_file_is_an_error() -> None:
    result = bagdiff.diff("a.csv", [])
    Path("a.csv").write_text("bib,name,km\n1,Other,2\n")
    with pytest.raises(bagdiff.Error, match="changed while"):
        _ = result.only_left


def test_formats_agree_and_detect_one_changed_value() -> None:
    table = pl.DataFrame(
        {
            "id": [1, 2, 3],
            "code": ["007", "x", None],
            "price": [1.5, 0.1, 1e-7],
            "day": [date(2024, 3, 9), None, date(1999, 12, 31)],
            "done": [True, False, None],
        }
    )
    writers = {"csv": "csv", "jsonl": "ndjson", "json": "json", "parquet": "parquet", "xlsx": "excel"}
    for extension, writer in writers.items():
        getattr(table, f"write_{writer}")(f"same.{extension}")
        getattr(table.with_columns(pl.col("code").replace("007", "7")), f"write_{writer}")(
            f"other.{extension}"
        )
    for left, right in itertools.product(writers, repeat=2):
        bagdiff.assert_equal(f"same.{left}", f"same.{right}")
        assert bagdiff.diff(f"same.{left}", f"other.{right}", key="id").summary == (3, 3, 2, 1, 0, 0)


def test_public_files_equal_their_exports() -> None:
    data = Path(os.environ.get("BAGDIFF_DATA", Path(__file__).parents[2] / "shared" / "data"))
    csv_paths = sorted(data.glob("*/**/*_expect.csv"))
    if not csv_paths:
        pytest.skip(f"{data} has no public Parquet files")
    # The fixture with required columns has different column names in its two files.
    for csv_path in (csv_path for csv_path in csv_paths if "required" not in csv_path.name):
        bagdiff.assert_equal(csv_path.with_name(csv_path.name.replace("_expect.csv", ".parquet")), csv_path)
    workbooks = sorted(data.glob("*/date*.xls*"))
    assert workbooks and all(
        bagdiff.diff(workbooks[0], workbook, no_header=True).equal for workbook in workbooks
    )


CSV_CELLS = st.sampled_from(["", "a", "b", "a,b", ",", 'a"', "é", "e\u0301", "a\nb", "x" * 70, "y," * 130])


@given(st.data(), st.lists(st.tuples(*[st.sampled_from("ab") | CSV_CELLS] * 3), max_size=4))
def test_csv_rows_compare_by_cell_under_any_quoting(tmp_path_factory, data, rows):
    """The reference is a list of dicts, which uses no CSV fast path. Padding varies the density of quotes."""
    padding_rows = [("f", str(index), "") for index in range(data.draw(st.sampled_from([1, 60])))]
    shuffled_rows = [tuple(data.draw(st.permutations(row))) for row in rows]
    directory, sides = tmp_path_factory.mktemp("sides"), []
    for name, side in ("left.csv", padding_rows + rows), ("right.csv", shuffled_rows + padding_rows):
        sides.append([dict(zip("pqr", row, strict=True)) for row in side if any(row)])
        with (directory / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(
                file,
                data.draw(st.permutations("pqr")),
                quoting=data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
                lineterminator=data.draw(st.sampled_from(["\n", "\r\n"])),
            )
            writer.writeheader()
            writer.writerows(sides[-1])
    options = data.draw(st.sampled_from([{}, {"key": "p"}, {"key": "q"}, {"ignore": "q"}, {"key": "r,p"}]))
    result = bagdiff.diff(directory / "left.csv", directory / "right.csv", delimiter=",", **options)
    assert result.summary == bagdiff.diff(*sides, **options).summary
