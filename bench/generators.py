"""Deterministic generators of synthetic strings."""

from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

Records = TypeVar("Records", pl.Series, pl.DataFrame)
LOWERCASE = b"abcdefghijklmnopqrstuvwxyz"
FAMILY_NAMES = "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진"
GIVEN_SYLLABLES = (
    "가강건경광규근기나남다대덕도동두라란래리린만명무문미민범병보복봉빈상서석선설섭성세소솔수숙순슬승시"
    "식신아애양언여연열영예오옥완용우욱운웅원유윤율은의익인일자재정제조종주준중지진찬창채철춘태하학한해"
    "향헌혁현형혜호홍화환효훈휘희"
)


def generate_words(
    count: int, seed: int, min_length: int = 6, max_length: int = 20, alphabet: bytes = LOWERCASE
) -> pl.Series:
    """Random strings over the ASCII `alphabet`."""
    rng = np.random.default_rng(seed)
    offsets = np.concatenate([[0], rng.integers(min_length, max_length + 1, count).cumsum()])
    data = np.frombuffer(alphabet, np.uint8)[rng.integers(0, len(alphabet), offsets[-1], np.uint8)]
    return pl.Series(
        "line", pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(data))
    )


def sample_values(values: pl.Series, count: int, seed: int) -> pl.Series:
    """A uniform sample of `values`, with replacement."""
    return values.gather(np.random.default_rng(seed).integers(0, len(values), count))


def generate_categories(count: int, seed: int, cardinality: int) -> pl.Series:
    return sample_values(generate_words(cardinality, seed, 4, 12), count, seed)


def generate_uuids(count: int) -> pl.Series:
    digits = generate_words(count, 1, 32, 32, alphabet=b"0123456789abcdef")
    return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def generate_urls(count: int) -> pl.Series:
    prefix = "https://www.example.com/catalogue/departments/home-and-garden/products/view?lang=en&item="
    return (prefix + generate_names(count)).alias("line")


def generate_korean_names(count: int, seed: int = 1, syllable_count: int = 3) -> pl.Series:
    """A Zipf-distributed family name, followed by a given name of `syllable_count` syllables."""
    rng = np.random.default_rng(seed)
    weights = 1 / np.arange(1, len(FAMILY_NAMES) + 1)
    indices = rng.choice(len(weights), count, p=weights / weights.sum())
    names = pl.Series("line", list(FAMILY_NAMES)).gather(indices)
    for _ in range(syllable_count):
        names += pl.Series(list(GIVEN_SYLLABLES)).gather(rng.integers(0, len(GIVEN_SYLLABLES), count))
    return names


def add_duplicates(records: pl.Series) -> pl.Series:
    """Shuffles `records`, and replaces 10% of them with copies of others."""
    rng, distinct_count = np.random.default_rng(2), len(records) - len(records) // 10
    duplicates = rng.integers(0, distinct_count, len(records) - distinct_count)
    return records.gather(rng.permutation(np.concatenate([np.arange(distinct_count), duplicates])))


def generate_names(count: int) -> pl.Series:
    """The standard list: 6 to 20 letters, 10% duplicates."""
    return add_duplicates(generate_words(count, seed=1))


def drop_records(records: Records, drop_count: int, shuffle: bool = True) -> Records:
    """Removes `drop_count` random records, and shuffles the rest unless `shuffle` is false."""
    indices = np.random.default_rng(3).permutation(len(records))[drop_count:]
    return records[indices if shuffle else np.sort(indices)]


def write_lines(records: pl.Series, path: Path) -> None:
    records.to_frame().write_csv(path, include_header=False, quote_style="never")


def read_lines(path: Path) -> pl.Series:
    return pl.read_lines(path).to_series()
