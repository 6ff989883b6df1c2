"""RapidFuzz and Splink as matchers of unmatched records."""

import logging
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, JaroWinkler, Levenshtein

from suggest_datasets import LabeledLists, Row

SCORERS = {
    "ratio": fuzz.ratio,
    "token_sort_ratio": fuzz.token_sort_ratio,
    "token_set_ratio": fuzz.token_set_ratio,
    "WRatio": fuzz.WRatio,
    "JaroWinkler": JaroWinkler.normalized_similarity,
    "Levenshtein": Levenshtein.normalized_similarity,
    "OSA": OSA.normalized_similarity,
}


def normalize_rows(rows: list[Row]) -> list[str]:
    """Lowercase NFD, which splits Hangul into jamo and gives RapidFuzz its highest F1."""
    return [unicodedata.normalize("NFD", " ".join(row)).lower() for row in rows]


def score_with_splink(lists: LabeledLists) -> np.ndarray:
    """The match weight of each pair of rows, from a model that is trained without labels."""
    import pandas as pd
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on
    from splink.comparison_library import DamerauLevenshteinAtThresholds

    logging.disable(logging.WARNING)
    columns = [f"c{index}" for index in range(len(lists.left[0]))]
    frames = [
        pd.DataFrame([[cell or None for cell in row] for row in rows], columns=columns).reset_index(
            names="unique_id"
        )
        for rows in (lists.left, lists.right)
    ]
    settings = SettingsCreator(
        link_type="link_only",
        comparisons=[
            DamerauLevenshteinAtThresholds(name).configure(term_frequency_adjustments=True)
            for name in columns
        ],
        blocking_rules_to_generate_predictions=[block_on(name) for name in columns],
        probability_two_random_records_match=1 / len(lists.left),
    )
    database = DuckDBAPI()
    linker = Linker(
        [
            database.register(frame, dataset_display_name=name)
            for frame, name in zip(frames, "ab", strict=True)
        ],
        settings,
    )
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    for name in columns[:2]:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(name))
    pairs = linker.inference.predict().as_pandas_dataframe()
    scores = np.full((len(lists.left), len(lists.right)), -np.inf)
    scores[pairs.unique_id_l, pairs.unique_id_r] = pairs.match_weight
    return scores


def compute_best_f1(lists: LabeledLists, scorer: str) -> float:
    """The F1 of greedy one-to-one matching, at the score threshold that maximizes it."""
    if scorer == "Splink":
        scores = score_with_splink(lists)
    else:
        sides = normalize_rows(lists.left), normalize_rows(lists.right)
        scores = process.cdist(*sides, scorer=SCORERS[scorer], workers=-1)
    paired_left, paired_right, remaining_pairs = set[int](), set[int](), Counter(lists.true_pairs)
    true_count, correct_count, f1_by_threshold = lists.true_pairs.total(), 0, {}
    for flat_index in np.argsort(-scores, axis=None, kind="stable").tolist():
        left, right = divmod(flat_index, len(lists.right))
        if left in paired_left or right in paired_right:
            continue
        paired_left.add(left)
        paired_right.add(right)
        pair = lists.left[left], lists.right[right]
        correct_count += remaining_pairs[pair] > 0
        remaining_pairs[pair] -= 1
        f1_by_threshold[scores[left, right]] = 2 * correct_count / (len(paired_left) + true_count)
        if len(paired_left) == min(scores.shape):
            break
    return max(f1_by_threshold.values(), default=0.0)


def read_sides(left: Path, right: Path, left_limit: int) -> list[list[str]]:
    return [left.read_text().splitlines()[:left_limit], right.read_text().splitlines()]


def find_nearest(output_path: Path, sides: list[list[str]]) -> None:
    """Writes the nearest right line number for each left line, by the scorer that `cdist` vectorizes."""
    left, right = sides
    batches = (left[start : start + 1000] for start in range(0, len(left), 1000))
    matrices = (process.cdist(batch, right, score_cutoff=80, dtype=np.uint8, workers=-1) for batch in batches)
    np.concatenate([matrix.argmax(axis=1) + 1 for matrix in matrices]).tofile(output_path)
