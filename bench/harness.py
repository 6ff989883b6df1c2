"""Measures bagdiff and its peers on one case, and checks that their answers are equal.

A *group* is a module in this directory with a constant `TITLE` and a function `list_cases(config)` that
yields `Case`s. It may define `format_results(results)` to replace the default table, and
`create_report(config)` to append Markdown of its own.
"""

import importlib.util
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

MB = 1 << 20
REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
DATA_DIRECTORY = Path(os.environ.get("BAGDIFF_BENCH_DATA", REPOSITORY_ROOT / "bench" / "data")).resolve()


class BenchmarkError(Exception):
    """An implementation failed, or its answer differs from bagdiff's."""


@dataclass(frozen=True)
class Config:
    """The settings of a benchmark run."""

    binary: Path
    scale: float
    run_count: int
    time_budget_seconds: float
    """An implementation is not run again once its runs total this duration."""

    def scale_count(self, record_count: int) -> int:
        """Multiplies `record_count` by `scale`, without going below 100 records."""
        return max(round(record_count * self.scale), min(record_count, 100))

    def create_command(self, *arguments: object, name: str = "bagdiff", **fields: Any) -> "Command":
        """The binary under test with `arguments`. `fields` are passed to `Command`."""
        return Command(name, [self.binary, *arguments], exit_codes=(0, 1), **fields)

    def should_repeat(self, durations: Sequence[float]) -> bool:
        """Jobs that total under 0.25 s are noisy, so they get up to ten times `run_count` runs."""
        max_runs = self.run_count if sum(durations) > 0.25 else 10 * self.run_count
        return not durations or (len(durations) < max_runs and sum(durations) < self.time_budget_seconds)


def ensure_input(name: str, write: Callable[[Path], object]) -> Path:
    """Returns the cached file or directory `name`. If it does not exist, `write` creates it."""
    path = DATA_DIRECTORY / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=DATA_DIRECTORY) as directory:
            write(Path(directory, name))
            Path(directory, name).rename(path)
    # Load the page cache, or only the first implementation would wait for the disk.
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as source, open(os.devnull, "wb") as sink:
            shutil.copyfileobj(source, sink)
    return path


def run_pip_install(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *map(str, arguments)], check=True)


def ensure_module(module: str, *pip_arguments: str) -> None:
    """Installs a dependency of a single group, unless `module` is importable."""
    if importlib.util.find_spec(module) is None:
        run_pip_install(*pip_arguments)
        importlib.invalidate_caches()


@dataclass
class Measurement:
    """The minimum wall time and the peak memory of one implementation."""

    name: str
    seconds: float
    peak_bytes: int
    note: str = ""


@dataclass(frozen=True)
class Implementation:
    """One implementation of a case: bagdiff or a peer."""

    name: str
    _: KW_ONLY
    read_answer: Callable[[Any], object] = Path.read_bytes
    """Reduces the output file to a value that is equal for all correct implementations. It is not timed."""
    check_output: Callable[[Path, Path], str] | None = None
    """Replaces `read_answer` for a peer that does a different job. Takes the output paths of bagdiff and of
    the peer, and raises `BenchmarkError` or returns a note for the table."""
    sample_fraction: float = 1.0
    """The fraction of the job that is timed. The measured time is divided by it."""
    is_bagdiff: bool = False
    """True for bagdiff through another interface, which is not a peer."""
    is_slow: bool = False
    """True for a peer that runs only under `--full` or `--peer`."""

    def measure(self, config: Config, output_path: Path) -> tuple[Measurement, object]:
        """Runs the job with its output in `output_path`, and returns the measurement and the answer."""
        raise NotImplementedError


@dataclass(frozen=True)
class Command(Implementation):
    """An argument list or a bash script, timed from start to exit. Memory is that of its largest process."""

    arguments: Sequence[object] | str
    stdin: Path | None = None
    exit_codes: tuple[int, ...] = (0,)
    answer_options: Sequence[object] = ()
    """If not empty, the answer is read from an extra, untimed run with these options appended."""

    def get_argv(self) -> list[str]:
        if isinstance(self.arguments, str):
            return ["bash", "-o", "pipefail", "-c", self.arguments]
        return [str(argument) for argument in self.arguments]

    def measure(self, config: Config, output_path: Path) -> tuple[Measurement, object]:
        # A child of this process would inherit its peak resident size, so GNU time starts the first run.
        peak_path, gnu_time = output_path.with_suffix(".peak"), shutil.which("gtime") or "time"
        argv = [gnu_time, "--quiet", "--format=%M", f"--output={peak_path}", *self.get_argv()]
        durations = self.collect_durations(config, output_path, self.run_once(argv, output_path))
        if self.answer_options:
            self.run_once([*self.get_argv(), *map(str, self.answer_options)], output_path)
        measurement = Measurement(self.name, min(durations), int(peak_path.read_text()) * 1024)
        return measurement, None if self.check_output else self.read_answer(output_path)

    def collect_durations(self, config: Config, output_path: Path, first_duration: float) -> list[float]:
        durations = [first_duration]
        while config.should_repeat(durations):
            durations.append(self.run_once(self.get_argv(), output_path))
        return durations

    def run_once(self, argv: list[str], output_path: Path) -> float:
        """Returns the wall time in seconds. The working directory is that of `output_path`."""
        stderr_path = output_path.with_suffix(".stderr")
        with (
            open(self.stdin or os.devnull) as stdin,
            output_path.open("w") as stdout,
            stderr_path.open("w") as stderr,
        ):
            start = time.perf_counter()
            code = subprocess.call(argv, stdin=stdin, stdout=stdout, stderr=stderr, cwd=output_path.parent)
            seconds = time.perf_counter() - start
        if code not in self.exit_codes:
            message = stderr_path.read_text().strip()
            raise BenchmarkError(f"{self.name} exited with {code}, expected {self.exit_codes}: {message}")
        return seconds


@dataclass(frozen=True)
class FunctionCall(Implementation):
    """A Python function, run in a subprocess. Start-up and imports count for neither time nor memory.

    `function` takes the output path and, if `setup` is set, its return value. If `function` returns a value,
    `read_answer` takes that instead of the path. All three must be picklable: use `functools.partial`.
    """

    function: Callable[..., object]
    setup: Callable[[], object] | None = None

    def measure(self, config: Config, output_path: Path) -> tuple[Measurement, object]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            try:
                return executor.submit(self.measure_in_process, config, output_path).result()
            except Exception as error:
                raise BenchmarkError(f"{self.name} failed: {error!r}") from error

    def measure_in_process(self, config: Config, output_path: Path) -> tuple[Measurement, object]:
        arguments = [self.setup()] if self.setup else []
        Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM to the current resident size.
        initial_bytes, added_bytes, durations, result = read_peak_bytes(), 0, [], None
        while config.should_repeat(durations):
            result = None
            output_path.unlink(missing_ok=True)
            start = time.perf_counter()
            result = self.function(output_path, *arguments)
            durations.append(time.perf_counter() - start)
            if len(durations) == 1:
                added_bytes = read_peak_bytes() - initial_bytes
        answer = None if self.check_output else self.read_answer(output_path if result is None else result)
        return Measurement(self.name, min(durations), added_bytes), answer


def read_peak_bytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


@dataclass(frozen=True)
class Target:
    """The performance that a case should reach. It is reported on standard error."""

    min_speedup: float | None = None
    baseline: str | None = None
    """The name of the peer that the limits refer to. The default is the fastest peer."""
    max_bytes: int | None = None
    max_memory_ratio: float | None = None
    """The limit on bagdiff's peak memory divided by the baseline's."""


@dataclass(frozen=True)
class Case:
    """One row of a result table."""

    name: str
    title: str
    prepare: Callable[[], Sequence[Implementation]]
    """Generates the inputs, and returns bagdiff followed by its peers."""
    target: Target = Target()
    chart_label: str | None = None
    is_slow: bool = False
    """True for a case that runs only under `--full` or `--case`."""


@dataclass
class CaseResult:
    """The measurements of a case whose answers are equal."""

    case: Case
    bagdiff: Measurement
    peers: list[Measurement] = field(default_factory=list)
    interfaces: list[Measurement] = field(default_factory=list)

    def find_fastest_peer(self, name: str | None = None) -> Measurement | None:
        """With `name`, only the peer of that name is considered."""
        peers = (peer for peer in self.peers if name in (None, peer.name))
        return min(peers, key=lambda peer: peer.seconds, default=None)

    def compute_speedup(self) -> float | None:
        peer = self.find_fastest_peer()
        return peer.seconds / self.bagdiff.seconds if peer else None


def run_case(config: Config, case: Case, implementations: Sequence[Implementation]) -> CaseResult:
    """Measures each implementation. Raises `BenchmarkError` if an answer differs from the first one's."""
    with tempfile.TemporaryDirectory(dir=DATA_DIRECTORY) as directory:
        bagdiff_output, peer_output = Path(directory, "bagdiff.out"), Path(directory, "peer.out")
        measurement, expected = implementations[0].measure(config, bagdiff_output)
        result = CaseResult(case, measurement)
        for peer in implementations[1:]:
            measurement, actual = peer.measure(config, peer_output)
            measurement.seconds /= peer.sample_fraction
            if peer.check_output:
                measurement.note = peer.check_output(bagdiff_output, peer_output)
            elif actual != expected:
                raise BenchmarkError(f"{peer.name} returned {actual!r:.200}, but bagdiff {expected!r:.200}")
            (result.interfaces if peer.is_bagdiff else result.peers).append(measurement)
    return result
