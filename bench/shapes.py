"""Nested, wide and partitioned Parquet without a key. The right side is shuffled, and 0.2% differs."""

import numpy as np
import polars as pl

from datasets import Dataset, TablePair, create_pair, generate_orders, generate_plain, generate_sentences
from generators import generate_categories, generate_words
from harness import Case, Config
from table_peers import TableCase

TITLE = "Nested, wide and partitioned Parquet"


def create_pair_with_columns(row_count: int, columns: dict[str, object]) -> TablePair:
    return create_pair(generate_orders(row_count).select("id", "items").hstack(pl.DataFrame(columns)))


def generate_structs(row_count: int) -> TablePair:
    order = pl.struct("day", "amount", customer=pl.struct("name", "city"))
    return create_pair(generate_orders(row_count).select("id", "items", order=order))


def generate_lists(row_count: int) -> TablePair:
    """A list of strings and a list of integers, each with 0 to 8 elements."""
    rng = np.random.default_rng(5)
    elements = {
        "tags": generate_categories(8 * row_count, 5, 1000),
        "scores": pl.Series(rng.integers(0, 10**6, 8 * row_count)),
    }
    columns = {
        name: values.reshape((row_count, 8))
        .arr.to_list()
        .list.head(pl.lit(pl.Series(rng.integers(0, 9, row_count))))
        for name, values in elements.items()
    }
    return create_pair_with_columns(row_count, columns)


def generate_embeddings(row_count: int) -> TablePair:
    vectors = np.random.default_rng(5).standard_normal((row_count, 384), np.float32)
    return create_pair_with_columns(row_count, {"embedding": pl.Series(vectors).arr.to_list()})


def generate_categoricals(row_count: int) -> TablePair:
    columns = {
        f"answer{index}": generate_categories(row_count, index, 3 + index % 20).cast(pl.Categorical)
        for index in range(200)
    }
    return create_pair_with_columns(row_count, columns)


def generate_floats(row_count: int) -> TablePair:
    rng = np.random.default_rng(5)
    return create_pair_with_columns(
        row_count, {f"feature{index}": rng.standard_normal(row_count, np.float32) for index in range(500)}
    )


def generate_hindi(row_count: int) -> TablePair:
    """40 words a row. Some syllables have a nukta (U+093C), for which the NFC quick check returns Maybe."""
    consonants = [*"कखगचजटडतदनपबमयरलवशसह", "ज\u093c", "ड\u093c"]
    vowels = ["", *"\u093e\u093f\u0940\u0941\u0947\u094b"]
    syllables = pl.Series([consonant + vowel for consonant in consonants for vowel in vowels])
    vocabulary = generate_sentences(5000, syllables, word_count=3).str.replace_all(" ", "")
    return create_pair_with_columns(
        row_count,
        {"author": generate_words(row_count, 5), "text": generate_sentences(row_count, vocabulary, 40)},
    )


CASES = [
    TableCase("structs", "{} rows with a nested struct", Dataset(generate_structs, 2_000_000)),
    TableCase("lists", "{} rows with two list columns", Dataset(generate_lists, 1_000_000)),
    TableCase("embeddings", "{} embeddings of 384 floats", Dataset(generate_embeddings, 30_000)),
    TableCase("categoricals", "{} rows of 200 categorical columns", Dataset(generate_categoricals, 100_000)),
    TableCase("floats", "{} rows of 500 float32 columns", Dataset(generate_floats, 50_000)),
    TableCase("hive", "{} rows in 2,000 Hive partitions", Dataset(generate_plain, 1_000_000, "hive")),
    TableCase("hindi", "{} rows of long Hindi text", Dataset(generate_hindi, 200_000)),
]


def list_cases(config: Config) -> list[Case]:
    return [case.create_case(config) for case in CASES]
