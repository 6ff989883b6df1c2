"""Measures bagdiff and its peers, checks that all answers are equal, and prints Markdown tables."""

import argparse
import fcntl
import importlib
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

import chart
import markdown_tables
from harness import (
    DATA_DIRECTORY,
    REPOSITORY_ROOT,
    BenchmarkError,
    Case,
    CaseResult,
    Command,
    Config,
    run_case,
)

DEFAULT_GROUPS = ["lines", "tables", "keyed", "shapes", "workloads", "tolerance", "scaling", "near", "python"]
ALL_GROUPS = [
    *DEFAULT_GROUPS,
    "databases",
    "lakes",
    "judge",
    "status",
    "suggest",
    "rust",
    "spark",
    "dialects",
    "edge_cases",
    "variants",
    "words",
]
EPILOG = """environment: BAGDIFF is the binary to measure, instead of building one;
BAGDIFF_BENCH_USE_INSTALLED=1 measures the Python package that is already importable, instead of building one;
BAGDIFF_BENCH_DATA is the cache directory for inputs (default: bench/data); BAGDIFF_BENCH_LOCK is a file that
is locked during each case, so that other processes can wait for it. Memory figures need Linux and GNU time.
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__, epilog=EPILOG)
    add_argument = parser.add_argument
    groups_help = f"any of {', '.join(ALL_GROUPS)} (default: up to {DEFAULT_GROUPS[-1]})"
    add_argument("groups", nargs="*", metavar="GROUP", help=groups_help)
    add_argument("-c", "--case", action="append", metavar="GLOB", help="only these cases; repeatable")
    add_argument("-p", "--peer", action="append", metavar="GLOB", help="only these peers; 'none' for none")
    add_argument("--full", action="store_true", help="add the slow groups, cases and peers, and more runs")
    add_argument("--list", action="store_true", help="list the cases and exit")
    add_argument("--generate", action="store_true", help="only generate the inputs and print the commands")
    add_argument("--scale", type=float, default=1.0, help="multiply the size of every input")
    add_argument("--quick", action="store_const", dest="scale", const=0.01, help="the same as --scale 0.01")
    add_argument("--runs", type=int, default=5, help="report the fastest of this many runs, or fewer if slow")
    add_argument("--chart", action="store_true", help="draw docs/speed.svg from the latest full-size results")
    options = parser.parse_args()
    for unknown in set(options.groups) - set(ALL_GROUPS):
        parser.error(f"unknown group {unknown!r}, expected one of {', '.join(ALL_GROUPS)}")
    return options


def is_selected(name: str, globs: list[str] | None, default: bool) -> bool:
    return any(fnmatch(name.lower(), glob.lower()) for glob in globs) if globs else default


@contextmanager
def acquire_lock() -> Iterator[None]:
    if "BAGDIFF_BENCH_LOCK" not in os.environ:
        yield
        return
    with open(os.environ["BAGDIFF_BENCH_LOCK"], "a") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        yield


def run_and_log_case(config: Config, case: Case, options: argparse.Namespace) -> CaseResult | None:
    """Returns None if the case failed."""
    print(f"{case.name}: ", end="", file=sys.stderr, flush=True)
    try:
        bagdiff, *peers = case.prepare()
        peers = [
            peer for peer in peers if is_selected(peer.name, options.peer, options.full or not peer.is_slow)
        ]
        with acquire_lock():
            result = run_case(config, case, [bagdiff, *peers])
    except BenchmarkError as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return None
    measurements = map(
        markdown_tables.format_measurement, [result.bagdiff, *result.interfaces, *result.peers]
    )
    print("; ".join([*measurements, *markdown_tables.format_target_checks(result)]), file=sys.stderr)
    if config.scale == 1 and options.peer is None:
        chart.save_result(result)
    return result


def run_group(config: Config, name: str, options: argparse.Namespace) -> bool:
    """Returns False if a case failed."""
    group = importlib.import_module(name)
    include_slow = options.full or options.list
    cases = group.list_cases(config)
    cases = [case for case in cases if is_selected(case.name, options.case, include_slow or not case.is_slow)]
    if options.list or options.generate:
        for case in cases:
            bagdiff = case.prepare()[0] if options.generate else None
            description = shlex.join(bagdiff.get_argv()) if isinstance(bagdiff, Command) else case.title
            print(f"{name:10} {case.name:26} {description}{' (slow)' * case.is_slow}", flush=True)
        return True
    results = [run_and_log_case(config, case, options) for case in cases]
    if passed := [result for result in results if result]:
        format_results = getattr(group, "format_results", markdown_tables.format_results)
        print(f"## {group.TITLE}\n\n{format_results(passed)}\n", flush=True)
    if hasattr(group, "create_report") and is_selected("report", options.case, True):
        with acquire_lock():
            print(f"{group.create_report(config)}\n", flush=True)
    return None not in results


def main() -> int:
    options = parse_arguments()
    DATA_DIRECTORY.mkdir(parents=True, exist_ok=True)
    binary = Path(os.environ["BAGDIFF"]).resolve()
    config = Config(binary, options.scale, options.runs, time_budget_seconds=4 if options.full else 2)
    groups = options.groups or (
        ALL_GROUPS if options.full or options.case or options.list else DEFAULT_GROUPS
    )
    passed = [run_group(config, name, options) for name in groups]
    if not (options.list or options.generate):
        print(markdown_tables.format_environment(config))
    if options.chart:
        chart.write_chart(REPOSITORY_ROOT / "docs" / "speed.svg")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
