"""`--suggest`: its speed on many unmatched records, and its accuracy against its peers' best settings."""

import csv
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from statistics import mean

import numpy as np

import suggest_datasets as datasets
import suggest_peers
from harness import (
    DATA_DIRECTORY,
    REPOSITORY_ROOT,
    BenchmarkError,
    Case,
    Config,
    FunctionCall,
    Implementation,
    Target,
    ensure_input,
    ensure_module,
)
from markdown_tables import format_count, format_table
from suggest_datasets import LabeledLists, Row, RowPair

TITLE = "Suggestions"
CORPUS_DIRECTORY = Path(os.environ.get("BAGDIFF_DATA", REPOSITORY_ROOT.parent / "shared" / "data"))
SEEDS = range(5)
RAPIDFUZZ_ROW_COUNT = 5000
"""RapidFuzz's time is linear in the left row count, so it is measured on this many rows and scaled."""


def check_corpora() -> bool:
    if not (is_available := all((CORPUS_DIRECTORY / name).is_dir() for name in ("febrl", "korean-names"))):
        print(
            f"suggest: skipped: expected febrl and korean-names in {CORPUS_DIRECTORY}; set BAGDIFF_DATA",
            file=sys.stderr,
        )
    return is_available


def write_lists(lists: LabeledLists, directory: Path) -> list[Path]:
    """Writes one column as lines and several as CSV, without a header."""
    directory.mkdir(exist_ok=True)
    paths = []
    for side, rows in ("left", lists.left), ("right", lists.right):
        paths.append(directory / (f"{side}.csv" if len(rows[0]) > 1 else side))
        with paths[-1].open("w", encoding="utf-8", newline="") as file:
            if len(rows[0]) > 1:
                csv.writer(file).writerows(rows)
            else:
                file.writelines(f"{name}\n" for (name,) in rows)
    return paths


def list_cases(config: Config) -> Iterator[Case]:
    if not check_corpora():
        return
    for full_count, target in (25_000, Target()), (100_000, Target(20)), (400_000, Target()):
        count = config.scale_count(full_count)
        title = f"{format_count(count)} unmatched records on each side"
        yield Case(f"suggest-{full_count // 1000}k", title, partial(prepare_case, config, count), target)


def prepare_case(config: Config, row_count: int) -> list[Implementation]:
    directory = ensure_input(
        f"suggest-{row_count}",
        lambda path: write_lists(
            datasets.generate_misspelled_names(CORPUS_DIRECTORY, row_count, Random(0)), path
        ),
    )
    left, right, sample_count = directory / "left", directory / "right", min(row_count, RAPIDFUZZ_ROW_COUNT)
    rapidfuzz = FunctionCall(
        "RapidFuzz cdist",
        suggest_peers.find_nearest,
        partial(suggest_peers.read_sides, left, right, sample_count),
        check_output=check_agreement,
        sample_fraction=sample_count / row_count,
    )
    return [config.create_command(left, right, "--suggest", "--format", "json"), rapidfuzz]


def check_agreement(bagdiff_output: Path, peer_output: Path) -> str:
    nearest_lines = np.fromfile(peer_output, np.int64)
    suggestions = json.loads(bagdiff_output.read_bytes())["suggestions"]
    pairs = [pair for pair in suggestions if pair["left"] <= len(nearest_lines)]
    equal_count = sum(nearest_lines[pair["left"] - 1] == pair["right"] for pair in pairs)
    if equal_count < 0.8 * len(nearest_lines):
        raise BenchmarkError(
            f"RapidFuzz agrees on {equal_count} of {len(nearest_lines)} names, expected at least 80%"
        )
    return f"timed on {len(nearest_lines):,}; same match for {equal_count / len(pairs):.0%}"


@dataclass
class Suggestions:
    """The pairs that bagdiff suggested for `lists`."""

    lists: LabeledLists
    unambiguous: Counter[RowPair]
    one_to_one: Counter[RowPair]
    """The unambiguous pairs, and the first pair of each tie."""

    def count_correct(self, pairs: Counter[RowPair]) -> int:
        return (pairs & self.lists.true_pairs).total()

    def compute_f1(self, pairs: Counter[RowPair]) -> float:
        return 2 * self.count_correct(pairs) / (pairs.total() + self.lists.true_pairs.total())


def run_suggest(config: Config, lists: LabeledLists) -> Suggestions:
    with tempfile.TemporaryDirectory(dir=DATA_DIRECTORY) as directory:
        paths = write_lists(lists, Path(directory))
        header_options = ["--no-header"] if paths[0].suffix == ".csv" else []
        argv = [config.binary, *paths, *header_options, "--suggest", "--format=json"]
        process = subprocess.run(argv, capture_output=True, check=False)
    if process.returncode != 1:
        raise BenchmarkError(
            f"bagdiff exited with {process.returncode}, expected 1: {process.stderr.decode()}"
        )
    result, paired_left, paired_right = Suggestions(lists, Counter(), Counter()), set[int](), set[int]()
    for pair in json.loads(process.stdout)["suggestions"]:
        rows = lists.left[pair["left"] - 1], lists.right[pair["right"] - 1]
        result.unambiguous[rows] += not pair["ambiguous"]
        if pair["left"] not in paired_left and pair["right"] not in paired_right:
            result.one_to_one[rows] += 1
            paired_left.add(pair["left"])
            paired_right.add(pair["right"])
    return result


def measure_accuracy(
    config: Config, title: str, samples: list[LabeledLists], scorers: list[str], target: str = ""
) -> list[object]:
    results = [run_suggest(config, lists) for lists in samples if lists.true_pairs]
    correct_count = sum(result.count_correct(result.unambiguous) for result in results)
    precision = correct_count / sum(result.unambiguous.total() for result in results)
    f1 = mean(result.compute_f1(result.one_to_one) for result in results)
    peer_scores = [
        (mean(suggest_peers.compute_best_f1(result.lists, name) for result in results), name)
        for name in scorers
    ]
    if target:
        print(f"{title}: precision {precision:.3f}, F1 {f1:.3f}; target {target}", file=sys.stderr)
    return [
        title,
        round(mean(result.lists.true_pairs.total() for result in results)),
        f"{precision:.3f}",
        f"**{f1:.3f}**",
        f"{mean(result.compute_f1(result.unambiguous) for result in results):.3f}",
        "{:.3f} (`{}`)".format(*max(peer_scores)) if peer_scores else "",
        f"{mean(suggest_peers.compute_best_f1(result.lists, 'Splink') for result in results):.3f}"
        if len(samples[0].left[0]) > 1
        else "",
    ]


def load_title_sets() -> list[list[RowPair]]:
    ensure_module("autofj", "--no-deps", "autofj==0.0.6")
    package_directory = Path(importlib.util.find_spec("autofj").origin).parent
    return [datasets.read_title_pairs(path) for path in sorted(package_directory.glob("benchmark/*/gt.csv"))]


def list_accuracy_rows(config: Config) -> Iterator[list[object]]:
    def sample_with_each_seed(pairs: list[RowPair]) -> list[LabeledLists]:
        return [datasets.sample_lists(pairs, Random(seed)) for seed in SEEDS]

    measure = partial(measure_accuracy, config)
    all_scorers, fast_scorers = list(suggest_peers.SCORERS), ["ratio", "token_sort_ratio"]
    rows = {
        number: datasets.pair_duplicates(datasets.read_febrl(CORPUS_DIRECTORY, number))
        for number in (1, 2, 3)
    }
    names = {
        number: [tuple(map(datasets.get_full_name, pair)) for pair in pairs] for number, pairs in rows.items()
    }
    for number, pairs in names.items():
        yield measure(
            f"Febrl {number}, names",
            sample_with_each_seed(pairs),
            all_scorers,
            "precision 0.97, F1 above RapidFuzz",
        )
    for number, pairs in rows.items():
        yield measure(f"Febrl {number}, whole rows", sample_with_each_seed(pairs), fast_scorers, "F1 0.99")
    samples = [datasets.sample_korean_lists(CORPUS_DIRECTORY, 2000, Random(seed)) for seed in SEEDS]
    yield measure("2,000 Korean names", samples, all_scorers, "F1 0.97")
    samples = [
        datasets.sample_lists(Random(size).sample(names[3], size), Random(size)) for size in range(2, 80)
    ]
    yield measure("Febrl 3, names, 2 to 79 people", samples, [])
    samples = [datasets.sample_lists(pairs, Random(0)) for pairs in load_title_sets()]
    yield measure(f"{len(samples)} sets of DBpedia titles", samples, all_scorers)


def list_false_positive_rows(config: Config) -> Iterator[list[object]]:
    febrl_rows = list(datasets.select_originals(datasets.read_febrl(CORPUS_DIRECTORY, 2)).values())
    corpora = {
        "Febrl 2, names": [datasets.get_full_name(row) for row in febrl_rows],
        "Febrl 2, whole rows": febrl_rows,
        "Korean names": [(name,) for name in datasets.sample_korean_names(CORPUS_DIRECTORY, 6000, Random(0))],
        "DBpedia titles": [title for pairs in load_title_sets() for title, _ in pairs],
    }

    def measure_rate(rows: list[Row], row_count: int, sample_count: int) -> str:
        samples = (
            datasets.sample_disjoint_lists(rows, row_count, Random(seed)) for seed in range(sample_count)
        )
        pair_count = sum(run_suggest(config, lists).one_to_one.total() for lists in samples)
        return f"{pair_count / (row_count * sample_count):.2%}"

    for title, rows in corpora.items():
        yield [title, measure_rate(rows, 5, 100), measure_rate(rows, 40, 50), measure_rate(rows, 1500, 3)]


def create_report(config: Config) -> str:
    if not check_corpora():
        return ""
    accuracy_header = [
        "Lists",
        "True pairs",
        "Precision",
        "F1",
        "F1 without ties",
        "RapidFuzz's best F1",
        "Splink's best F1",
    ]
    rate_header = ["Disjoint lists: false-positive rate", "5 a side", "40 a side", "1,500 a side"]
    accuracy_table = format_table(accuracy_header, list_accuracy_rows(config))
    return f"{accuracy_table}\n\n{format_table(rate_header, list_false_positive_rows(config))}"
