"""Each near-word command on random words, through each interface and at three sizes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import interfaces
import near
import near_peers
from generators import drop_records, generate_words, read_lines, write_lines
from harness import Case, Config, FunctionCall, Implementation, Target, ensure_input
from markdown_tables import format_interface_matrix
from package import bagdiff

TITLE = "Near words through each interface"
format_results = format_interface_matrix


def ensure_inputs(word_count: int) -> tuple[Path, Path]:
    """Returns `word_count / 10` misspelled queries, and a dictionary of which 10% are misspellings."""

    def misspell_words(words: pl.Series) -> pl.Series:
        return near.generate_typos(words.head(word_count // 5).to_list(), word_count // 10)

    def write_dictionary(path: Path) -> None:
        words = generate_words(word_count - word_count // 10, seed=1)
        write_lines(drop_records(words.append(misspell_words(words)), 0), path)

    dictionary = ensure_input(f"typos-{word_count}.txt", write_dictionary)
    queries = ensure_input(
        f"typos-{word_count}-queries.txt",
        lambda path: write_lines(misspell_words(read_lines(dictionary)), path),
    )
    return queries, dictionary


def call_package(_: Path, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
    return getattr(bagdiff, name)(*arguments, **keywords)


def read_output_lines(output_path: Path) -> list[str]:
    return output_path.read_text().splitlines()


def format_result_lines(result: list[Any]) -> list[str]:
    return [item if isinstance(item, str) else "\t".join(map(str, item)) for item in result]


def sort_groups(get_lines: Callable[[Any], list[str]], output: Any) -> list[list[str]]:
    return sorted(sorted(line.split("\t")) for line in get_lines(output))


def create_implementations(
    config: Config,
    subcommand: str,
    arguments: list[Any],
    metric: str | None,
    peer_name: str,
    run_peer: Callable[[Path], None],
) -> list[Implementation]:
    read_file, read_result = read_output_lines, format_result_lines
    if subcommand == "anagrams":
        read_file, read_result = partial(sort_groups, read_file), partial(sort_groups, read_result)
    command = config.create_command(
        subcommand, *arguments, *(["--metric", metric] if metric else []), read_answer=read_file
    )
    function = partial(
        call_package, name=subcommand, arguments=arguments, keywords={"metric": metric} if metric else {}
    )
    return [
        command,
        FunctionCall("Python", function, read_answer=read_result, is_bagdiff=True),
        interfaces.create_rust_command(command),
        FunctionCall(peer_name, run_peer, read_answer=read_file),
    ]


def prepare_similar(
    metric: str, peer_name: str, run_peer: Callable[..., None], config: Config, word_count: int
) -> list[Implementation]:
    queries, dictionary = ensure_inputs(word_count)
    word = read_lines(queries)[0]
    return create_implementations(
        config,
        "similar",
        [word, dictionary],
        metric,
        peer_name,
        partial(run_peer, word=word, dictionary=dictionary),
    )


def prepare_pairs(has_queries: bool, config: Config, word_count: int) -> list[Implementation]:
    queries, dictionary = ensure_inputs(word_count)
    run_peer = partial(
        near_peers.run_symscan, queries=queries if has_queries else None, dictionary=dictionary, distance=1
    )
    return create_implementations(
        config, "pairs", [queries] * has_queries + [dictionary], "levenshtein", "SymScan", run_peer
    )


def prepare_anagrams(config: Config, word_count: int) -> list[Implementation]:
    dictionary = near.ensure_anagram_input(word_count)
    run_peer = partial(near_peers.run_polars_anagrams, dictionary=dictionary)
    return create_implementations(config, "anagrams", [dictionary], None, "Polars", run_peer)


JOBS = {
    "similar": ("`similar`", partial(prepare_similar, "bag", "Polars", near_peers.run_polars_similar)),
    "similar-osa": (
        "`similar --metric osa`",
        partial(prepare_similar, "osa", "RapidFuzz", near_peers.run_rapidfuzz_similar),
    ),
    "within": ("`pairs`, one list, Levenshtein", partial(prepare_pairs, False)),
    "across": ("`pairs`, two lists, Levenshtein", partial(prepare_pairs, True)),
    "anagrams": ("`anagrams`", prepare_anagrams),
}


def list_cases(config: Config) -> Iterator[Case]:
    for label, word_count in interfaces.list_sizes(config):
        for name, (title, prepare) in JOBS.items():
            yield Case(f"{name}-{label}", title, partial(prepare, config, word_count), Target(2))
