"""Two lists of lines. The right side is shuffled, unless the title says otherwise."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import polars as pl

import line_peers
from generators import (
    add_duplicates,
    drop_records,
    generate_korean_names,
    generate_names,
    generate_words,
    sample_values,
    write_lines,
)
from harness import MB, Case, Config, Implementation, Target, ensure_input
from line_peers import LineInput
from markdown_tables import format_count

TITLE = "Lines"
GENERATORS: dict[str, Callable[[int], pl.Series]] = {
    "names": generate_names,
    "korean": lambda count: add_duplicates(generate_korean_names(count)),
    "long": lambda count: add_duplicates(generate_words(count, 1, min_length=200, max_length=200)),
    "distinct100": lambda count: sample_values(generate_words(100, seed=1), count, seed=2),
    "distinct50": lambda count: sample_values(generate_words(50, seed=1), count, seed=2),
}


def ensure_inputs(
    dataset: str, line_count: int, missing_count: int, shuffle: bool = True
) -> tuple[LineInput, LineInput]:
    get_records = cache(lambda: GENERATORS[dataset](line_count))
    left = ensure_input(f"{dataset}-{line_count}.txt", lambda path: write_lines(get_records(), path))
    right = ensure_input(
        f"{dataset}-{line_count}-less-{missing_count}{'' if shuffle else '-ordered'}.txt",
        lambda path: write_lines(drop_records(get_records(), missing_count, shuffle), path),
    )
    return LineInput(left), LineInput(right)


def prepare_files(
    config: Config, dataset: str, line_count: int, missing_count: int, *options: str
) -> list[Implementation]:
    return line_peers.create_implementations(
        config, *ensure_inputs(dataset, line_count, missing_count), *options
    )


def prepare_same_order(config: Config, line_count: int) -> list[Implementation]:
    left, right = ensure_inputs("names", line_count, 1, shuffle=False)
    return [
        *line_peers.create_implementations(config, left, right),
        line_peers.create_line_count(left.path, right.path),
    ]


def prepare_pipe(config: Config, line_count: int) -> list[Implementation]:
    left, right = ensure_inputs("names", line_count, line_count // 100)
    return line_peers.create_implementations(config, left, replace(right, is_piped=True))


def prepare_memory_limit(config: Config, line_count: int) -> list[Implementation]:
    inputs = ensure_inputs("names", line_count, line_count // 2)
    return [
        line_peers.create_bagdiff(config, *inputs, "--memory", "256M"),
        line_peers.create_sort_comm(*inputs, memory="256M"),
    ]


def list_cases(config: Config) -> Iterator[Case]:
    count, bind_files = config.scale_count(10_000_000), partial(partial, prepare_files, config)
    one_percent, prefix = count // 100, f"{format_count(count)} names"
    yield Case("equal", f"{prefix}, equal", bind_files("names", count, 0), Target(20, max_bytes=64 * MB))
    for name, amount, missing_count, target in (
        ("one-missing", "1", 1, Target(20, max_bytes=64 * MB)),
        ("some-missing", "1%", one_percent, Target(10)),
        ("half-missing", "50%", count // 2, Target(3, max_memory_ratio=1)),
    ):
        title = f"{prefix}, {amount} missing"
        yield Case(name, title, bind_files("names", count, missing_count), target, chart_label=title)
    title = f"{prefix} in the same order, 1 missing"
    yield Case("same-order", title, partial(prepare_same_order, config, count), Target(0.5, "`wc -l`"))
    yield Case("korean", "Korean names, 1% missing", bind_files("korean", count, one_percent), Target(5))
    yield Case(
        "long", "200-byte lines, 1% missing", bind_files("long", count, one_percent), Target(5), is_slow=True
    )
    yield Case("pipe", "One side from a pipe, 1% missing", partial(prepare_pipe, config, count), Target(5))
    for name, cardinality, line_count in (
        ("few-values", 100, count),
        ("few-values-50", 50, config.scale_count(3_000_000)),
    ):
        title = f"{format_count(line_count)} lines of {cardinality} distinct values, 1% missing"
        yield Case(
            name, title, bind_files(f"distinct{cardinality}", line_count, line_count // 100), Target(2)
        )
    for name in "verify", "unique":
        yield Case(
            name, f"`--{name}`, 1% missing", bind_files("names", count, one_percent, f"--{name}"), Target(2)
        )
    yield Case("small", "100,000 names, 1 missing", bind_files("names", 100_000, 1), Target(5, "sort + comm"))
    count = config.scale_count(100_000_000)
    title = f"{format_count(count)} names, 50% missing, `--memory 256M`"
    yield Case(
        "capped",
        title,
        partial(prepare_memory_limit, config, count),
        Target(2, max_bytes=256 * MB),
        is_slow=True,
    )
