"""The Python package, against the usual Python alternatives. The inputs are already in memory."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from rapidfuzz.distance import Levenshtein

import near
import reference_queries as queries
import tables
from datasets import Dataset, TablePair, create_pair, generate_orders
from generators import drop_records, generate_names, generate_words, read_lines
from harness import Case, Config, FunctionCall, Implementation, Target
from markdown_tables import format_count
from package import bagdiff

TITLE = "Python"
ListPair = tuple[list[Any], list[Any]]
WordPairs = list[tuple[str, str]]
ITEM_CONVERTERS: dict[str, Callable[[pl.DataFrame], list[Any]]] = {
    "str": lambda table: table["line"].to_list(),
    "int": lambda table: table["number"].to_list(),
    "tuple": pl.DataFrame.rows,
    "dict": pl.DataFrame.to_dicts,
}


def generate_lists(item_type: str, item_count: int, call_count: int) -> list[ListPair]:
    """One pair for each call. The sides share no object, as if they were read from two files."""
    names, name_hash = generate_names(item_count), pl.col("line").hash()
    number, day = name_hash % 10**12, (name_hash % 20_000).cast(pl.Int32).cast(pl.Date)
    left, right = (
        side.to_frame().with_columns(number=number, amount=number / 100, day=day)
        for side in (names, drop_records(names, 1))
    )
    convert = ITEM_CONVERTERS[item_type]
    return [(convert(left), convert(right)) for _ in range(call_count)]


def diff_lists_with_bagdiff(_: Path, pairs: list[ListPair]) -> object:
    for left, right in pairs:
        result = bagdiff.diff(left, right)
        answer = result.only_left, result.only_right
    return answer


def diff_lists_with_two_counters(_: Path, pairs: list[ListPair]) -> object:
    for left, right in pairs:
        left_counts, right_counts = Counter(left), Counter(right)
        answer = list((left_counts - right_counts).elements()), list((right_counts - left_counts).elements())
    return answer


def diff_lists_with_counter(_: Path, pairs: list[ListPair]) -> ListPair:
    for left, right in pairs:
        counts = Counter(left)
        counts.subtract(right)
        answer = [], []
        for item, surplus in counts.items():
            if surplus:
                answer[surplus < 0].extend([item] * abs(surplus))
    return answer


def diff_dicts_with_counter(output_path: Path, pairs: list[ListPair]) -> object:
    """Assumes that all dicts have the same keys in the same order, and does not check it."""
    keys = pairs[0][0][0].keys()
    tuple_pairs = [tuple([tuple(item.values()) for item in side] for side in pair) for pair in pairs]
    return [
        [dict(zip(keys, row, strict=True)) for row in side]
        for side in diff_lists_with_counter(output_path, tuple_pairs)
    ]


def prepare_lists(item_type: str, item_count: int, call_count: int) -> list[Implementation]:
    create_call = partial(
        FunctionCall, setup=partial(generate_lists, item_type, item_count, call_count), read_answer=tuple
    )
    implementations: list[Implementation] = [
        create_call("bagdiff", diff_lists_with_bagdiff),
        create_call(
            "Counter.subtract", diff_dicts_with_counter if item_type == "dict" else diff_lists_with_counter
        ),
    ]
    if item_type == "str":
        implementations.append(create_call("two Counters", diff_lists_with_two_counters, is_slow=True))
    return implementations


def load_frames(paths: list[Path], library: str) -> list[Any]:
    frames = [pl.read_parquet(path).rechunk() for path in paths]
    if library == "Polars":
        return frames
    arrow_tables = [frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames]
    return (
        arrow_tables
        if library == "PyArrow"
        else [table.to_pandas(date_as_object=False) for table in arrow_tables]
    )


def diff_frames_with_bagdiff(_: Path, frames: list[Any]) -> object:
    result = bagdiff.diff(*frames)
    return result.only_left, result.only_right


def diff_frames_with_polars(_: Path, frames: list[Any]) -> object:
    left, right = (
        pl.from_arrow(frame, rechunk=False) if isinstance(frame, pa.Table) else pl.DataFrame(frame)
        for frame in frames
    )
    return queries.compute_difference(left.lazy(), right.lazy()).collect(engine="streaming")


def diff_frames_with_duckdb(_: Path, frames: list[Any]) -> object:
    connection = queries.get_connection().register("l", frames[0]).register("r", frames[1])
    return connection.sql(queries.build_difference_sql("l", "r")).to_arrow_table()


def digest_frame_pair(sides: tuple[pa.Table, pa.Table]) -> queries.Digest:
    return queries.digest_sides(*map(pl.LazyFrame, sides))


def digest_signed_frame(frame: Any) -> queries.Digest:
    return queries.compute_digest(pl.DataFrame(frame).lazy(), "id")


def generate_plain_ordered(row_count: int) -> TablePair:
    return create_pair(generate_orders(row_count), shuffle=False)


def prepare_frames(dataset: Dataset, row_count: int, library: str) -> list[Implementation]:
    setup = partial(load_frames, dataset.ensure_files(row_count), library)
    return [
        FunctionCall("bagdiff", diff_frames_with_bagdiff, setup, read_answer=digest_frame_pair),
        FunctionCall("Polars", diff_frames_with_polars, setup, read_answer=digest_signed_frame),
        FunctionCall("DuckDB", diff_frames_with_duckdb, setup, read_answer=digest_signed_frame),
    ]


def generate_word_pairs(pair_count: int) -> WordPairs:
    words = generate_words(1000, seed=1, min_length=3, max_length=12).to_list()
    return list(zip(words, reversed(words), strict=True)) * max(1, pair_count // 1000)


def sum_levenshtein_distances(_: Path, pairs: WordPairs) -> int:
    distance = bagdiff.distance
    return sum([distance(left, right, metric="levenshtein") for left, right in pairs])


def sum_bag_distances(_: Path, pairs: WordPairs) -> int:
    distance = bagdiff.distance
    return sum([distance(left, right) for left, right in pairs])


def sum_rapidfuzz_distances(_: Path, pairs: WordPairs) -> int:
    distance = Levenshtein.distance
    return sum([distance(left, right) for left, right in pairs])


def compute_expected_bag_sum(pair_count: int, _: object) -> int:
    bags = ((Counter(left), Counter(right)) for left, right in generate_word_pairs(pair_count))
    return sum(max((left - right).total(), (right - left).total()) for left, right in bags)


def prepare_distances(pair_count: int, is_levenshtein: bool) -> list[Implementation]:
    """RapidFuzz has no bag distance, so `Counter` computes the expected answer for that metric."""
    setup = partial(generate_word_pairs, pair_count)
    read_expected = int if is_levenshtein else partial(compute_expected_bag_sum, pair_count)
    return [
        FunctionCall(
            "bagdiff",
            sum_levenshtein_distances if is_levenshtein else sum_bag_distances,
            setup,
            read_answer=int,
        ),
        FunctionCall("RapidFuzz", sum_rapidfuzz_distances, setup, read_answer=read_expected),
    ]


def read_word_lists(paths: tuple[Path, Path]) -> list[list[str]]:
    return [read_lines(path).to_list() for path in paths]


def search_index(_: Path, word_lists: list[list[str]]) -> list[list[str]]:
    query_words, dictionary = word_lists
    return bagdiff.Index(dictionary).search(query_words)


def hash_returned_matches(matches: list[list[str]]) -> object:
    return pl.Series([entry for entries in matches for entry in entries]).implode().hash().item()


def hash_printed_matches(output_path: Path) -> object:
    pairs = pl.read_csv(output_path, separator="\t", has_header=False, quote_char=None, infer_schema=False)
    return pairs[:, 1].implode().hash().item()


def prepare_index(config: Config) -> list[Implementation]:
    paths = near.ensure_inputs(config, "english")
    return [
        FunctionCall(
            "bagdiff", search_index, partial(read_word_lists, paths), read_answer=hash_returned_matches
        ),
        config.create_command(
            "similar", "--queries", *paths, name="the command", read_answer=hash_printed_matches
        ),
    ]


def list_cases(config: Config) -> Iterator[Case]:
    call_count, pair_count, row_count = map(config.scale_count, (10_000, 1_000_000, tables.ROW_COUNT))
    title = f"Lists of 10 `str`, {format_count(call_count)} times"
    yield Case("list-10", title, partial(prepare_lists, "str", 10, call_count), Target(1))
    for item_type in ITEM_CONVERTERS:
        for label, item_count, call_count, str_speedup in (
            ("small", 100, 100, 1),
            ("medium", config.scale_count(100_000), 1, 5),
            ("large", config.scale_count(10_000_000 if item_type in ("str", "int") else 3_000_000), 1, 10),
        ):
            title = f"Lists of {format_count(item_count)} `{item_type}`" + f", {call_count} times" * (
                call_count > 1
            )
            prepare = partial(prepare_lists, item_type, item_count, call_count)
            target = Target(str_speedup if item_type == "str" else 2)
            yield Case(f"{item_type}-{label}", title, prepare, target, is_slow=label == "large")
    shuffled, ordered = tables.create_plain(), Dataset(generate_plain_ordered, tables.ROW_COUNT)
    for library in "Polars", "pandas", "PyArrow":
        title = f"{library} frames, {format_count(row_count)} × 6, 0.2% differing"
        yield Case(library.lower(), title, partial(prepare_frames, shuffled, row_count, library), Target(8))
    prepare = partial(prepare_frames, ordered, row_count, "Polars")
    yield Case("polars-same-order", "The Polars frames in the same order", prepare, Target(8))
    title = f"`distance`, {format_count(pair_count)} calls"
    yield Case("distance", title, partial(prepare_distances, pair_count, False), Target(1))
    yield Case(
        "levenshtein", 'The same with `metric="levenshtein"`', partial(prepare_distances, pair_count, True)
    )
    query_count = config.scale_count(near.QUERY_COUNT)
    title = f"`Index(words).search`, {format_count(query_count)} queries, with indexing"
    yield Case("index", title, partial(prepare_index, config), Target(0.5))
