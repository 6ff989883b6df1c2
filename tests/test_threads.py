"""The GIL, Ctrl-C and `fork`."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import bagdiff

unix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and signals")


def make_huge_table() -> pa.Table:
    """Returns two billion rows that share one 8 MB buffer."""
    return pa.Table.from_batches([pa.record_batch({"a": range(1_000_000)})] * 2_000)


@unix_only
def test_other_threads_run_during_a_comparison(tmp_path: Path) -> None:
    # The comparison waits for a pipe that only another thread of the same interpreter can fill.
    script = """if True:
        import os, threading, time, bagdiff
        os.mkfifo("pipe")
        threading.Timer(0.2, lambda: os.close(os.open("pipe", os.O_WRONLY))).start()
        print(bagdiff.diff("pipe", ["a"]).only_right)
    """
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=60) == b"['a']\n"


@unix_only
def test_sigint_cancels_a_comparison() -> None:
    rows, signal_times = make_huge_table(), []

    def send_sigint() -> None:
        signal_times.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.5, send_sigint).start()
        bagdiff.diff(rows, rows)
    signal.signal(signal.SIGINT, previous_handler)
    assert time.monotonic() - signal_times[0] < 3


def test_threads_can_share_a_result() -> None:
    result = bagdiff.diff(range(50_000), range(2, 50_000))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: len(result.to_dict()["only_left"]), range(8))) == [2] * 8


@unix_only
def test_forked_child_can_compare() -> None:
    script = """if True:
        import os, sys, bagdiff
        compare = lambda: bagdiff.diff(range(100_000), range(7, 100_000)).summary.only_left
        compare()
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]) if os.fork() else compare())
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 7
