"""Pairs of lists with known true matches, for measuring the accuracy of suggestions."""

import csv
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from random import Random

Row = tuple[str, ...]
RowPair = tuple[Row, Row]

LEFT_ONLY_RATE = 0.10
RIGHT_ONLY_RATE = 0.05
KOREAN_TYPO_RATE = 0.15


@dataclass
class LabeledLists:
    """Two lists with no equal record. `true_pairs` holds values, because duplicates are interchangeable."""

    left: list[Row]
    right: list[Row]
    true_pairs: Counter[RowPair]


def sample_lists(pairs: Iterable[RowPair], rng: Random) -> LabeledLists:
    """Drops one side of some `pairs`, and returns the records that have no exact match."""
    left, right, true_pairs = Counter[Row](), Counter[Row](), Counter[RowPair]()
    for left_row, right_row in pairs:
        if not (any(left_row) and any(right_row)):
            continue
        draw = rng.random()
        is_left_only, is_right_only = draw < LEFT_ONLY_RATE, draw >= 1 - RIGHT_ONLY_RATE
        left[left_row] += not is_right_only
        right[right_row] += not is_left_only
        if not (is_left_only or is_right_only) and left_row != right_row:
            true_pairs[left_row, right_row] += 1
    left, right = left - right, right - left
    # A pair cannot be found if one of its records exactly matched a record of another pair.
    findable = Counter(
        {pair: min(count, left[pair[0]], right[pair[1]]) for pair, count in true_pairs.items()}
    )
    return LabeledLists(shuffle_rows(left.elements(), rng), shuffle_rows(right.elements(), rng), +findable)


def sample_disjoint_lists(rows: Iterable[Row], row_count: int, rng: Random) -> LabeledLists:
    """Two lists of `row_count` rows with no true pair."""
    distinct_rows = shuffle_rows(dict.fromkeys(row for row in rows if any(row)), rng)
    return LabeledLists(distinct_rows[:row_count], distinct_rows[row_count : 2 * row_count], Counter())


def shuffle_rows(rows: Iterable[Row], rng: Random) -> list[Row]:
    rows = list(rows)
    rng.shuffle(rows)
    return rows


def read_febrl(corpus_directory: Path, number: int) -> dict[str, Row]:
    """Maps each `rec_id` of a Febrl data set to its other fields."""
    with (corpus_directory / "febrl" / f"dataset{number}.csv").open(newline="") as file:
        _, *rows = csv.reader(file, skipinitialspace=True)
    return {row[0]: tuple(row[1:]) for row in rows}


def select_originals(rows: dict[str, Row]) -> dict[str, Row]:
    return {record_id: row for record_id, row in rows.items() if record_id.endswith("org")}


def pair_duplicates(rows: dict[str, Row]) -> list[RowPair]:
    """Pairs each original Febrl row with its first duplicate, if it has one."""
    pairs = (
        (row, rows.get(record_id.replace("org", "dup-0")))
        for record_id, row in select_originals(rows).items()
    )
    return [(original, duplicate) for original, duplicate in pairs if duplicate]


def get_full_name(row: Row) -> Row:
    """The given name and surname of a Febrl row, as one field."""
    return (" ".join(filter(None, row[:2])),)


def sample_korean_names(corpus_directory: Path, count: int, rng: Random) -> list[str]:
    family_names, given_names = (
        (corpus_directory / "korean-names" / f"{kind}_names.txt").read_text(encoding="utf-8").split()
        for kind in ("family", "given")
    )
    return [rng.choice(family_names) + rng.choice(given_names) for _ in range(count)]


def substitute_jamo(text: str, rng: Random) -> str:
    """Replaces one initial, vowel or final with another of the same class."""
    jamo_classes = (range(0x1100, 0x1113), range(0x1161, 0x1176), range(0x11A8, 0x11C3))
    jamo = list(unicodedata.normalize("NFD", text))
    index = rng.randrange(len(jamo))
    code_points = next(code_points for code_points in jamo_classes if ord(jamo[index]) in code_points)
    jamo[index] = chr(
        rng.choice([code_point for code_point in code_points if code_point != ord(jamo[index])])
    )
    return unicodedata.normalize("NFC", "".join(jamo))


def sample_korean_lists(corpus_directory: Path, count: int, rng: Random) -> LabeledLists:
    names = sample_korean_names(corpus_directory, count, rng)
    pairs = [
        ((name,), (substitute_jamo(name, rng) if rng.random() < KOREAN_TYPO_RATE else name,))
        for name in names
    ]
    return sample_lists(pairs, rng)


def add_typo(text: str, rng: Random) -> str:
    """Inserts, deletes, substitutes or transposes one letter."""
    index, letter = rng.randrange(len(text) - 1), rng.choice(string.ascii_lowercase)
    first, second = text[index : index + 2]
    replacement = rng.choice([letter + first + second, second, letter + second, second + first])
    return text[:index] + replacement + text[index + 2 :]


def generate_misspelled_names(corpus_directory: Path, row_count: int, rng: Random) -> LabeledLists:
    """`row_count` random combinations of Febrl's given names and surnames, with one typo on the right."""
    rows = [
        row for number in (1, 2, 3) for row in select_originals(read_febrl(corpus_directory, number)).values()
    ]
    given_names, surnames = (sorted({row[column] for row in rows} - {""}) for column in (0, 1))
    names: dict[str, None] = {}
    while len(names) < 1.2 * row_count:
        names[f"{rng.choice(given_names)} {rng.choice(surnames)}"] = None
    pairs = [((name,), (typo,)) for name in names if (typo := add_typo(name, rng)) not in names]
    offset = round(RIGHT_ONLY_RATE * row_count)
    left = shuffle_rows((name for name, _ in pairs[:row_count]), rng)
    right = shuffle_rows((typo for _, typo in pairs[offset : row_count + offset]), rng)
    return LabeledLists(left, right, Counter(pairs[offset:row_count]))


def read_title_pairs(path: Path) -> list[RowPair]:
    """Reads one ground-truth file of the AutoFJ benchmark: DBpedia titles, each with its first alias."""
    with path.open(encoding="utf-8", newline="") as file:
        aliases = {row["title_l"]: row["title_r"] for row in reversed(list(csv.DictReader(file)))}
    return [((title,), (alias,)) for title, alias in aliases.items()]
