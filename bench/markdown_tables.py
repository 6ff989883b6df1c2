"""Formats results as Markdown tables and log lines."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from harness import MB, CaseResult, Config, Measurement

PEER_PACKAGES = "Polars", "DuckDB", "compara", "diffly", "RapidFuzz", "SymScan"


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def format_number(value: float) -> str:
    """At least three significant digits, with no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def format_duration(seconds: float) -> str:
    return f"{format_number(seconds)} s" if seconds >= 1 else f"{format_number(seconds * 1000)} ms"


def format_count(count: int) -> str:
    """For example `10M` or `100,000`."""
    return f"{count // 10**6}M" if count % 10**6 == 0 else f"{count:,}"


def format_cost(measurement: Measurement) -> str:
    note = f" ({measurement.note})" if measurement.note else ""
    return f"{format_duration(measurement.seconds)}, {measurement.peak_bytes / MB:,.0f} MB{note}"


def format_measurement(measurement: Measurement) -> str:
    return f"{measurement.name} {format_cost(measurement)}"


def format_target_checks(result: CaseResult) -> Iterator[str]:
    """One string for each limit of the case's target. Limits whose baseline was not run are omitted."""
    target, bagdiff = result.case.target, result.bagdiff
    baseline = result.find_fastest_peer(target.baseline)

    def format_check(description: str, is_met: bool) -> str:
        return f"target {description}: {'met' if is_met else 'MISSED'}"

    if target.min_speedup and baseline:
        speedup = baseline.seconds / bagdiff.seconds
        description = f"{target.min_speedup:.3g}× {baseline.name}, measured {format_number(speedup)}×"
        yield format_check(description, speedup >= target.min_speedup)
    if target.max_bytes:
        yield format_check(f"{target.max_bytes // MB} MB", bagdiff.peak_bytes <= target.max_bytes)
    if target.max_memory_ratio and baseline:
        is_met = bagdiff.peak_bytes <= target.max_memory_ratio * baseline.peak_bytes
        yield format_check(f"{target.max_memory_ratio:.0%} of the memory of {baseline.name}", is_met)


def format_row(result: CaseResult) -> list[str]:
    peers = sorted(result.peers, key=lambda peer: peer.seconds)
    return [
        result.case.title,
        format_cost(result.bagdiff),
        format_measurement(peers[0]) if peers else "",
        f"**{format_number(result.compute_speedup())}×**" if peers else "",
        "; ".join(f"{peer.name} {format_duration(peer.seconds)}" for peer in peers[1:]),
    ]


def format_results(results: Iterable[CaseResult]) -> str:
    return format_table(["Case", "bagdiff", "Fastest peer", "Ratio", "Other peers"], map(format_row, results))


def format_interface_matrix(results: Iterable[CaseResult]) -> str:
    """For cases named `JOB-SIZE`: a row for each job, lowest speedup first, and a column for each size.

    A cell has the speedup of each interface, and the time of the fastest peer.
    """
    jobs: dict[str, dict[str, CaseResult]] = {}
    for result in results:
        jobs.setdefault(result.case.title, {})[result.case.name.rpartition("-")[2]] = result
    sizes = list(dict.fromkeys(size for job in jobs.values() for size in job))

    def format_cell(result: CaseResult | None) -> str:
        if not result or not (peer := result.find_fastest_peer()):
            return ""
        speedups = (peer.seconds / interface.seconds for interface in (result.bagdiff, *result.interfaces))
        texts = (f"{speedup:.1f}" if speedup >= 1 else f"**{speedup:.2f}**" for speedup in speedups)
        return f"{' / '.join(texts)} ({peer.name} {format_duration(peer.seconds)})"

    titles = sorted(jobs, key=lambda title: [*jobs[title].values()][-1].compute_speedup() or 0)
    rows = ([title, *(format_cell(jobs[title].get(size)) for size in sizes)] for title in titles)
    return format_table(["Case", *sizes], rows)


def format_environment(config: Config) -> str:
    """The hardware, the versions of the peers and the method."""
    cpu_models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{name} {version(name)}" for name in PEER_PACKAGES)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {cpu_models[0] if cpu_models else os.uname().machine}. "
        f"{peers}. Minimum wall time of {config.run_count} runs (more under 0.25 s in total, fewer past "
        f"{config.time_budget_seconds:g} s). Memory is peak resident size: for a pipeline, of its largest "
        "process; for Python, the increase after imports."
    )
