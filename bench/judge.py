"""The two problems of `bagdiff judge`. The peer is bagdiff's own sort-based method."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from generators import drop_records, generate_names, generate_words, write_lines
from harness import MB, Case, Config, Implementation, Target, ensure_input
from markdown_tables import format_count

TITLE = "Hash against sort"


def ensure_problem_input(problem: str, count: int, generate: Callable[[], pl.Series]) -> Path:
    """The input has `count` on its first line, followed by the generated words."""
    return ensure_input(
        f"{problem}-{count}.txt", lambda path: write_lines(pl.Series([str(count)]).append(generate()), path)
    )


def prepare_marathon(config: Config, runner_count: int) -> list[Implementation]:
    def generate_runners() -> pl.Series:
        participants = generate_names(runner_count)
        return pl.concat([participants, drop_records(participants, 1)])

    stdin = ensure_problem_input("marathon", runner_count, generate_runners)
    create_command = partial(config.create_command, "judge", "marathon", "--method", stdin=stdin)
    return [create_command("hash"), create_command("sort", name="`--method sort`")]


def prepare_similar_words(config: Config) -> list[Implementation]:
    stdin = ensure_problem_input(
        "similar-words", 100, lambda: generate_words(100, 1, 8, 10, alphabet=b"ABCD")
    )
    return [config.create_command("judge", "similar-words", stdin=stdin)]


def list_cases(config: Config) -> Iterator[Case]:
    memory_limit = Target(max_bytes=128 * MB)
    yield Case(
        "similar-words",
        "`judge similar-words`, 100 words",
        partial(prepare_similar_words, config),
        memory_limit,
    )
    for count in (10**power for power in range(3, 8) if 10**power <= config.scale_count(10_000_000)):
        title, target = (
            f"`judge marathon`, {format_count(count)}",
            memory_limit if count <= 100_000 else Target(),
        )
        yield Case(f"marathon-{count}", title, partial(prepare_marathon, config, count), target)
