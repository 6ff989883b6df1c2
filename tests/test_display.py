"""Assertion messages, `repr`, notebook output and reports."""

import html
from pathlib import Path

import openpyxl
import pytest

import bagdiff


def test_assertion_message_shows_the_differences() -> None:
    with pytest.raises(AssertionError) as raised:
        bagdiff.assert_equal(
            [{"id": 1, "name": "ana"}, {"id": 2, "name": "Li"}], [{"id": 1, "name": "Ana"}], key="id"
        )
    for fragment in [
        "1 changed, 1 only left",
        "~ id: 1, name: ana → Ana",
        "- id: 2, name: Li",
        "--loose case",
    ]:
        assert fragment in str(raised.value)


def test_repr_is_truncated() -> None:
    lines = repr(bagdiff.diff(range(100_000), [])).splitlines()
    assert lines[0] == "100000 left, 0 right: 0 matched, 100000 only left"
    assert (len(lines), lines[-1].strip()) == (12, "… and 99990 more only left")


def test_notebook_html_escapes_the_data() -> None:
    markup = bagdiff.diff(["<script>"] * 2, ["<script>"])._repr_html_()
    assert "<script>" in html.unescape(markup)
    assert "<script>" not in markup


def test_diff_has_no_truth_value() -> None:
    with pytest.raises(TypeError, match=r"\.equal"):
        bool(bagdiff.diff([1], [2]))


def test_reports_are_written_and_never_overwrite_an_input(tmp_path: Path) -> None:
    result = bagdiff.diff(["ana", "stanko"], ["ana"], report=tmp_path / "a.html")
    assert "stanko" in (tmp_path / "a.html").read_text("utf-8")
    result.report(tmp_path / "a.xlsx")
    assert any(
        "stanko" in row for sheet in openpyxl.load_workbook(tmp_path / "a.xlsx") for row in sheet.values
    )
    with pytest.raises(bagdiff.Error, match=r"a\.html"):
        bagdiff.diff(tmp_path / "a.html", [], report=tmp_path / "a.html")
