"""The peers for near words and anagrams, each with its fastest query. All write bagdiff's output format."""

import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import symscan
from rapidfuzz.distance import OSA, LCSseq
from rapidfuzz.process import cdist

import reference_queries
from generators import read_lines, write_lines
from harness import BenchmarkError

QUERY_BATCH_SIZE = 500
SortedWords = tuple[pl.Series, list[str]]
"""Words, and the sorted letters of each."""


def write_pairs(output_path: Path, queries: pl.Series, entries: pl.Series, distances: np.ndarray) -> None:
    pairs = pl.DataFrame({"query": queries, "entry": entries, "distance": distances})
    pairs.write_csv(output_path, separator="\t", include_header=False, quote_style="never")


def sort_letters(words: pl.Expr) -> pl.Expr:
    """ASCII only. Sorting bytes is several times faster than splitting into strings."""
    return words.cast(pl.Binary).cast(pl.List(pl.UInt8)).list.sort().cast(pl.Binary)


def prepare_rapidfuzz(queries: Path, dictionary: Path, sample_count: int) -> list[SortedWords]:
    """Not timed, because scaling the sample's time would multiply this fixed cost. NFD splits Hangul."""
    sides = read_lines(queries).head(sample_count), read_lines(dictionary)
    return [
        (words, ["".join(sorted(unicodedata.normalize("NFD", word))) for word in words]) for words in sides
    ]


def run_rapidfuzz(output_path: Path, sides: list[SortedWords], distance: int) -> None:
    """On sorted letters, the LCSseq distance equals the bag distance."""
    (queries, sorted_queries), (entries, sorted_entries) = sides
    matches = []
    for start in range(0, len(queries), QUERY_BATCH_SIZE):
        batch = sorted_queries[start : start + QUERY_BATCH_SIZE]
        matrix = cdist(
            batch, sorted_entries, scorer=LCSseq.distance, score_cutoff=distance, dtype=np.uint8, workers=-1
        )
        cells = np.flatnonzero(matrix <= distance)
        matches.append((start + cells // len(entries), cells % len(entries), matrix.ravel()[cells]))
    rows, columns, distances = map(np.concatenate, zip(*matches, strict=True))
    write_pairs(output_path, queries.gather(rows), entries.gather(columns), distances)


def run_rapidfuzz_similar(output_path: Path, word: str, dictionary: Path) -> None:
    words = read_lines(dictionary)
    candidates = words.filter(words.str.len_chars().is_between(len(word) - 1, len(word) + 1))
    distances = cdist([word], candidates.to_list(), scorer=OSA.distance, score_cutoff=1, workers=-1)[0]
    write_lines(candidates.filter(distances <= 1), output_path)


def check_sample(bagdiff_output: Path, peer_output: Path) -> str:
    """The sample is a prefix of the queries, so `peer_output` must be a prefix of `bagdiff_output`."""
    sample = peer_output.read_bytes()
    with bagdiff_output.open("rb") as file:
        prefix, next_line = file.read(len(sample)), file.readline()
    last_query = sample.splitlines()[-1].split(b"\t")[0]
    if prefix != sample or next_line.split(b"\t")[0] == last_query:
        raise BenchmarkError("RapidFuzz and bagdiff returned different pairs for the sampled queries")
    return "scaled from a sample"


def run_symscan(
    output_path: Path, queries: Path | None, dictionary: Path, distance: int, is_sorted: bool = False
) -> None:
    """Without `queries`, joins `dictionary` with itself. With `is_sorted`, compares sorted letters."""

    def convert_to_list(words: pl.Series) -> list[str]:
        if is_sorted:
            words = words.to_frame().select(sort_letters(pl.first()).cast(pl.String)).to_series()
        return words.to_list()

    left = right = read_lines(dictionary)
    if queries:
        left = read_lines(queries)
        rows, columns, distances = symscan.get_neighbors_across(
            convert_to_list(left), convert_to_list(right), distance
        )
    else:
        rows, columns, distances = symscan.get_neighbors_within(convert_to_list(right), distance)
    write_pairs(output_path, left.gather(rows), right.gather(columns), distances)


def check_subset(bagdiff_output: Path, peer_output: Path) -> str:
    """Levenshtein distance on sorted letters can exceed the bag distance, so the distances are ignored."""
    all_pairs, peer_pairs = (read_lines(path).str.head(-2) for path in (bagdiff_output, peer_output))
    if not peer_pairs.is_in(all_pairs.implode()).all():
        raise BenchmarkError("SymScan returned a pair that is not in bagdiff's output")
    return f"finds {len(peer_pairs) / len(all_pairs):.0%} of the pairs"


def run_polars_similar(output_path: Path, word: str, dictionary: Path) -> None:
    line, length = pl.col("line"), pl.col("line").str.len_chars()
    common_count = sum(
        line.str.count_matches(letter, literal=True).clip(0, count) for letter, count in Counter(word).items()
    )
    candidates = pl.scan_lines(dictionary).filter(length.is_between(len(word) - 1, len(word) + 1)).collect()
    write_lines(candidates.filter(common_count + 1 >= length.clip(len(word))).to_series(), output_path)


def run_polars_anagrams(output_path: Path, dictionary: Path) -> None:
    """Filtering out singletons before `group_by` is many times faster than filtering after it."""
    line = pl.col("line")
    words = pl.scan_lines(dictionary).with_columns(letters=sort_letters(line))
    groups = words.filter(pl.len().over("letters") > 1).group_by("letters").agg(line.str.join("\t"))
    groups.select(line).sink_csv(output_path, include_header=False, quote_style="never", maintain_order=False)


def run_duckdb_anagrams(output_path: Path, dictionary: Path) -> None:
    words = f"read_csv('{dictionary}', auto_detect = false, header = false, columns = {{line: VARCHAR}})"
    letters = "list_sort(string_split(line, ''))"
    query = f"SELECT string_agg(line, '\t') FROM {words} GROUP BY {letters} HAVING count(*) > 1"
    reference_queries.export_query(query, output_path, "FORMAT csv, HEADER false")


def digest_groups(output_path: Path) -> reference_queries.Digest:
    """Ignores the order of the groups and of their words, which the peers do not preserve."""
    groups = pl.scan_lines(output_path).select(
        pl.col("line").str.split("\t").list.sort().list.join("\t"), n=1
    )
    return reference_queries.compute_digest(groups, "line")
