"""The Rust library on strings in memory, against a `HashMap` with foldhash. Memory includes the input."""

from collections.abc import Iterator
from functools import partial

import lines
from harness import Case, Config, Implementation
from markdown_tables import format_count
from rust_examples import SelfTimedCommand, build_example

TITLE = "Rust"


def prepare_case(line_count: int) -> list[Implementation]:
    paths = [side.path for side in lines.ensure_inputs("names", line_count, line_count // 100)]
    return [
        SelfTimedCommand(name, [build_example("timing"), name.lower(), *paths])
        for name in ("bagdiff", "HashMap")
    ]


def list_cases(config: Config) -> Iterator[Case]:
    for count in map(config.scale_count, (100, 100_000, 10_000_000)):
        yield Case(f"rust-{count}", f"{format_count(count)} names, 1% missing", partial(prepare_case, count))
