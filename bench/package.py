"""Imports the Python package under test as `bagdiff`.

Unless `BAGDIFF_BENCH_USE_INSTALLED` is 1, an optimized build of this checkout is first installed in the data
directory, so that a stale or debug build in the environment is neither measured nor replaced.
"""

import os
import sys

from harness import DATA_DIRECTORY, REPOSITORY_ROOT, run_pip_install

if os.environ.get("BAGDIFF_BENCH_USE_INSTALLED") != "1":
    install_directory = str(DATA_DIRECTORY / "package")
    run_pip_install("--upgrade", "--no-deps", "--target", install_directory, REPOSITORY_ROOT)
    sys.path.insert(0, install_directory)
    # Subprocesses and Spark workers import this build and do not repeat it.
    os.environ.update(BAGDIFF_BENCH_USE_INSTALLED="1", PYTHONPATH=install_directory)

import bagdiff

__all__ = ["bagdiff"]
