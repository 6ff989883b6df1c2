"""Runs the Cargo examples that measure the Rust library in process."""

import json
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import REPOSITORY_ROOT, Command, Config


@cache
def build_example(name: str) -> str:
    """Returns the path of the executable."""
    argv = ["cargo", "build", "--release", "--quiet", "--example", name, "--message-format", "json"]
    messages = subprocess.check_output(argv, cwd=REPOSITORY_ROOT).splitlines()
    return next(filter(None, (json.loads(message).get("executable") for message in messages)))


@dataclass(frozen=True)
class SelfTimedCommand(Command):
    """A program that repeats its job and prints the minimum time in seconds to standard error."""

    def collect_durations(self, config: Config, output_path: Path, first_duration: float) -> list[float]:
        return [float(output_path.with_suffix(".stderr").read_text())]
