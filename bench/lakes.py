"""The 6-column table as Parquet and as Delta Lake, on a MinIO server that listens on loopback."""

import atexit
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import polars as pl
from pyarrow import fs

import reference_queries as queries
from datasets import Dataset, generate_plain
from harness import (
    DATA_DIRECTORY,
    BenchmarkError,
    Case,
    Config,
    FunctionCall,
    Implementation,
    Target,
    ensure_input,
    ensure_module,
)
from markdown_tables import format_count
from table_peers import TableJob, create_bagdiff, digest_join

TITLE = "Object stores"
DATASET = Dataset(generate_plain, 3_000_000)
BUCKET = "lake"
STARTUP_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class RemoteJob(TableJob):
    """The queries of the peers, on the objects that have the names of `left` and `right`."""

    def scan_table(self, path: Path) -> pl.LazyFrame:
        return (pl.scan_delta if path.suffix == ".delta" else pl.scan_parquet)(format_url(path))


def format_url(path: Path) -> str:
    return f"s3://{BUCKET}/{path.name}"


@cache
def start_server() -> fs.S3FileSystem:
    """Runs MinIO until this process exits, and points the environment of every implementation at it."""
    if shutil.which("minio") is None:
        raise BenchmarkError("minio is not on PATH; conda-forge has it as minio-server")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    user, password, endpoint = "bench", secrets.token_hex(), f"http://127.0.0.1:{port}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=endpoint,
        AWS_ACCESS_KEY_ID=user,
        AWS_SECRET_ACCESS_KEY=password,
        AWS_REGION="us-east-1",
        AWS_ALLOW_HTTP="true",
        AWS_EC2_METADATA_DISABLED="true",
    )
    directory = tempfile.mkdtemp(dir=DATA_DIRECTORY)
    atexit.register(shutil.rmtree, directory)
    settings = {"ROOT_USER": user, "ROOT_PASSWORD": password, "BROWSER": "off", "UPDATE": "off"}
    process = subprocess.Popen(
        ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", directory],
        env={**os.environ, **{f"MINIO_{name}": value for name, value in settings.items()}},
        stdout=subprocess.DEVNULL,
    )
    atexit.register(lambda: (process.kill(), process.wait()))
    store = fs.S3FileSystem(
        access_key=user,
        secret_key=password,
        region="us-east-1",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while True:
        try:
            store.create_dir(BUCKET)
            return store
        except OSError as error:
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"minio did not start: {error}") from error
            time.sleep(0.1)


def convert_to_delta(path: Path) -> Path:
    ensure_module("deltalake", "deltalake")
    return ensure_input(f"{path.stem}.delta", lambda output: pl.read_parquet(path).write_delta(output))


def create_implementations(
    config: Config, row_count: int, is_delta: bool, key: tuple[str, ...]
) -> list[Implementation]:
    store, paths = start_server(), DATASET.ensure_files(row_count)
    if is_delta:
        paths = [convert_to_delta(path) for path in paths]
    for path in paths:
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            with store.open_output_stream(f"{BUCKET}/{file.relative_to(path.parent)}") as stream:
                stream.write(file.read_bytes())
    job = RemoteJob(*paths, key=key)
    if key:
        peer = FunctionCall("Polars join", job.run_polars_join, read_answer=digest_join)
    else:
        peer = FunctionCall("Polars", job.run_polars_group_by, read_answer=queries.digest_result)
    return [create_bagdiff(config, *map(format_url, paths), *(["--key", *key] if key else [])), peer]


def list_cases(config: Config) -> list[Case]:
    row_count = config.scale_count(DATASET.row_count)
    return [
        Case(
            f"s3-{format_name.split()[0].lower()}{'-key' * len(key)}",
            f"{format_name} on S3, " + ("with `--key`" if key else f"{format_count(row_count)} rows"),
            partial(create_implementations, config, row_count, format_name != "Parquet", key),
            Target(2),
        )
        for format_name in ("Parquet", "Delta Lake")
        for key in ((), ("id",))
    ]
