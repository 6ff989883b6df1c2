"""`status`, and the keywords for review."""

from decimal import Decimal

import pyarrow as pa
import pytest

import bagdiff


def test_status_counts_lists_frames_and_files(tmp_path):
    (tmp_path / "finished.txt").write_text("li\n")
    result = bagdiff.status(["ana", "li", "ana"], pa.array(["li", "ana"]), tmp_path / "finished.txt")
    assert result.table.to_pydict() == {
        "value": ["ana", "li"],
        "list_1": [2, 1],
        "list_2": [1, 1],
        "finished": [0, 1],
    }
    assert not result.equal


def test_status_takes_a_key_and_labels():
    entered, started = [{"bib": 7, "name": "Ana"}], pa.table({"bib": [7]})
    table, equal = bagdiff.status(entered, started, key="bib", labels=["entered", "started"])
    assert (table.to_pylist(), equal) == ([{"bib": "7", "entered": 1, "started": 1}], True)


def test_status_keeps_null_and_numbers_apart_from_text():
    table = bagdiff.status([None, "", 1], ["1", ""]).table
    assert table.to_pydict() == {
        "value": [None, "", "1", "1"],
        "list_1": [1, 1, 1, 0],
        "list_2": [0, 1, 0, 1],
    }


def test_status_rejects_what_it_cannot_apply():
    with pytest.raises(TypeError, match="abs_tol"):
        bagdiff.status([1], [1], abs_tol=1)
    with pytest.raises(bagdiff.Error, match="at least 2 lists"):
        bagdiff.status([1])


def test_accepted_pairs_are_changes(tmp_path):
    (tmp_path / "pairs.csv").write_text("left,right\nAna,Anna\n")
    result = bagdiff.diff(["Ana", "Li"], ["Anna"], accept=tmp_path / "pairs.csv")
    assert (result.only_left, [change[:2] for change in result.changed]) == (["Li"], [("Ana", "Anna")])


def test_derived_columns_have_totals():
    ledger = pa.table({"debit": [0.3, None], "credit": [0.1, 2.0]})
    result = bagdiff.diff(ledger, pa.table({"net": [0.2]}), left_derive={"net": "debit-credit"}, total="net")
    assert result.only_left.to_pylist() == [{"debit": None, "credit": 2.0}]
    totals = result.totals["net"]
    assert (totals["left"], totals["right"], totals["only_left"]) == (Decimal("-1.8"), Decimal("0.2"), -2)
