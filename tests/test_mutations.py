"""One mutation of a large input, in each format, must be reported as the only difference.

Set BAGDIFF_TRIALS for a longer run.
"""

import gzip
import os
from random import Random

import polars as pl
import pyarrow as pa
import pytest

import bagdiff

TRIAL_COUNT = int(os.environ.get("BAGDIFF_TRIALS", 8))
ROW_COUNT = 12_000


def format_lines(table):
    return "".join(f"{' '.join(row)}\n" for row in table.rows())


def write_shards(table, path):
    path.mkdir(exist_ok=True)
    for shard in range(7):
        table.gather_every(7, shard).write_csv(path / f"part-{shard}.csv")


def write_zstd(table, path):
    with pa.output_stream(path) as file:
        file.write(table.write_csv().encode())


WRITERS = {
    "a.txt": lambda table, path: path.write_text(format_lines(table).rstrip("\n"), "utf-8"),
    "utf-16.txt": lambda table, path: path.write_text(format_lines(table), "utf-16"),
    "a.txt.gz": lambda table, path: path.write_bytes(gzip.compress(format_lines(table).encode(), 1)),
    "a.csv": lambda table, path: table.write_csv(path),
    "quoted.csv": lambda table, path: table.write_csv(path, quote_style="always", line_terminator="\r\n"),
    "a.tsv": lambda table, path: table.write_csv(path, separator="\t"),
    "a.csv.zst": write_zstd,
    "shards": write_shards,
    "a.json": lambda table, path: table.write_json(path),
    "a.jsonl": lambda table, path: table.write_ndjson(path),
    "a.parquet": lambda table, path: table.write_parquet(path, row_group_size=5000),
    "a.xlsx": lambda table, path: table.write_excel(path),
}


def mutate_rows(rows, rng):
    """Mutates `rows`, and returns the expected `only_left` and `only_right` counts against the original."""
    row_index = rng.choice([0, len(rows) - 1, rng.randrange(len(rows)), rng.randrange(len(rows))])
    row = list(rows[row_index])
    match rng.choice(["byte", "swap", "boundary", "copy", "drop"]):
        case "copy":
            rows.insert(rng.randint(0, len(rows)), rows[row_index])
            return 0, 1
        case "drop":
            del rows[row_index]
            return 1, 0
        case "swap":
            row[1], row[2] = row[2], row[1]
        case "boundary":
            row[1], row[2] = row[1] + row[2][0], row[2][1:]
        case _:
            column = rng.randrange(3)
            offset = rng.randrange(len(row[column]))
            row[column] = f"{row[column][:offset]}#{row[column][offset + 1 :]}"
    rows[row_index] = tuple(row)
    return 1, 1


@pytest.mark.parametrize("name", WRITERS)
def test_one_mutation_is_the_only_difference(name, tmp_path):
    rng = Random(name)

    def make_word(letters):
        return "".join(rng.choices(letters, k=rng.randint(2, 40)))

    def write_input(side, rows):
        path = tmp_path / f"{side}-{name}"
        WRITERS[name](pl.DataFrame(rows, ["id", "name", "note"], orient="row"), path)
        return path

    row_count = ROW_COUNT // 8 if name.endswith("xlsx") else ROW_COUNT
    rows = [
        (f"n{number}", make_word("abcdefé김"), make_word("XYZ" * 99 + '",')) for number in range(row_count)
    ]
    rows += rows[: row_count // 10]
    left = write_input("left", rows)
    rng.shuffle(rows)
    assert bagdiff.diff(left, write_input("right", rows)).equal
    for _ in range(TRIAL_COUNT):
        mutated_rows = list(rows)
        expected = mutate_rows(mutated_rows, rng)
        summary = bagdiff.diff(left, write_input("right", mutated_rows), threads=rng.randint(1, 3)).summary
        assert (summary.only_left, summary.only_right) == expected
