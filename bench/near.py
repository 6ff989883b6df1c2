"""`similar`, `pairs` and `anagrams`. The time includes building the index and writing every pair."""

import hashlib
import random
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

import near_peers
from generators import generate_korean_names, generate_names, generate_words, read_lines, write_lines
from harness import MB, BenchmarkError, Case, Config, FunctionCall, Implementation, Target, ensure_input
from line_peers import create_line_count
from markdown_tables import format_count

TITLE = "Near words"
ENGLISH_PATH = Path("/usr/share/dict/american-english-insane")
QUERY_COUNT = 100_000
RAPIDFUZZ_QUERY_COUNT = 2000


def load_english(config: Config) -> pl.Series:
    if not ENGLISH_PATH.exists():
        raise BenchmarkError(f"{ENGLISH_PATH} does not exist: install Debian's wamerican-insane")
    words = read_lines(ENGLISH_PATH).str.to_lowercase().unique().sort()
    return words.filter(words.str.contains("^[a-z]+$")).gather_every(max(1, round(1 / config.scale)))


DICTIONARIES: dict[str, Callable[[Config], pl.Series]] = {
    "english": load_english,
    "korean": lambda config: generate_korean_names(config.scale_count(500_000), syllable_count=2),
    "dna": lambda config: generate_words(config.scale_count(500_000), 1, 12, 20, alphabet=b"ACGT"),
}


def generate_typos(words: list[str], count: int) -> pl.Series:
    """Samples `words`, and inserts, deletes or substitutes one letter. In Hangul, substitutes one jamo."""
    rng, typos = random.Random(4), []
    for word in rng.choices(words, k=count):
        letters, alphabet = (list(unicodedata.normalize("NFD", text)) for text in (word, rng.choice(words)))
        index = rng.randrange(len(letters))
        if word.isascii():
            insert_count, delete_count = rng.choice([(1, 0), (1, 1), (0, 1)] if len(word) > 1 else [(1, 0)])
            letters[index : index + delete_count] = rng.choices(alphabet, k=insert_count)
        else:
            # The second word of a jamo's Unicode name is CHOSEONG, JUNGSEONG or JONGSEONG.
            jamo_class = unicodedata.name(letters[index]).split()[1]
            candidates = [jamo for jamo in alphabet if jamo_class in unicodedata.name(jamo)]
            letters[index] = rng.choice(candidates or [letters[index]])
        typos.append(unicodedata.normalize("NFC", "".join(letters)))
    return pl.Series(typos)


def ensure_inputs(config: Config, name: str) -> tuple[Path, Path]:
    """Returns the paths of the queries and of the dictionary."""
    count = config.scale_count(QUERY_COUNT)
    dictionary = ensure_input(
        f"near-{name}-{count}.txt", lambda path: write_lines(DICTIONARIES[name](config), path)
    )

    def write_queries(path: Path) -> None:
        write_lines(generate_typos(read_lines(dictionary).to_list(), count), path)

    return ensure_input(f"near-{name}-{count}-queries.txt", write_queries), dictionary


def ensure_anagram_input(word_count: int) -> Path:
    """Random words, of which 10% are anagrams of others."""

    def write_words(path: Path) -> None:
        words = generate_names(word_count)
        write_lines(words.zip_with(words.is_first_distinct(), words.str.reverse()), path)

    return ensure_input(f"near-words-{word_count}.txt", write_words)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def prepare_bag_distance(config: Config, name: str, distance: int, *options: str) -> list[Implementation]:
    (queries, dictionary), sample_count = (
        ensure_inputs(config, name),
        config.scale_count(RAPIDFUZZ_QUERY_COUNT),
    )
    rapidfuzz = FunctionCall(
        "RapidFuzz",
        partial(near_peers.run_rapidfuzz, distance=distance),
        setup=partial(near_peers.prepare_rapidfuzz, queries, dictionary, sample_count),
        sample_fraction=sample_count / config.scale_count(QUERY_COUNT),
        check_output=near_peers.check_sample,
    )
    arguments = "similar", "--queries", queries, dictionary, "--distance", distance, *options
    return [config.create_command(*arguments, read_answer=hash_file), rapidfuzz]


def prepare_sorted_letters(config: Config) -> list[Implementation]:
    queries, dictionary = ensure_inputs(config, "english")
    function = partial(
        near_peers.run_symscan, queries=queries, dictionary=dictionary, distance=1, is_sorted=True
    )
    return [
        prepare_bag_distance(config, "english", 1)[0],
        FunctionCall("SymScan", function, check_output=near_peers.check_subset),
    ]


def prepare_levenshtein(
    config: Config, name: str, distance: int, is_self_join: bool = False
) -> list[Implementation]:
    queries, dictionary = ensure_inputs(config, name)
    subcommand = ["pairs"] if is_self_join else ["similar", "--queries", queries]
    arguments = *subcommand, dictionary, "--metric", "levenshtein", "--distance", distance
    function = partial(
        near_peers.run_symscan,
        queries=None if is_self_join else queries,
        dictionary=dictionary,
        distance=distance,
    )
    return [
        config.create_command(*arguments, read_answer=hash_file),
        FunctionCall("SymScan", function, read_answer=hash_file),
    ]


def prepare_one_query(config: Config, word_count: int) -> list[Implementation]:
    dictionary, word = ensure_anagram_input(word_count), "listener"
    return [
        config.create_command("similar", word, dictionary),
        create_line_count(dictionary),
        FunctionCall("Polars", partial(near_peers.run_polars_similar, word=word, dictionary=dictionary)),
    ]


def prepare_anagrams(config: Config, word_count: int) -> list[Implementation]:
    dictionary = ensure_anagram_input(word_count)
    create_call = partial(FunctionCall, read_answer=near_peers.digest_groups)
    return [
        config.create_command("anagrams", dictionary, read_answer=near_peers.digest_groups),
        create_call("Polars", partial(near_peers.run_polars_anagrams, dictionary=dictionary)),
        create_call("DuckDB", partial(near_peers.run_duckdb_anagrams, dictionary=dictionary), is_slow=True),
    ]


def list_cases(config: Config) -> Iterator[Case]:
    bind_bag, bind_levenshtein = (
        partial(partial, prepare, config) for prepare in (prepare_bag_distance, prepare_levenshtein)
    )
    yield Case(
        "bag-1", "English, bag distance 1", bind_bag("english", 1), Target(500), "Near words, bag distance"
    )
    yield Case(
        "bag-1-sorted", "The same, against sorted letters", partial(prepare_sorted_letters, config), Target(2)
    )
    yield Case("bag-2", "English, bag distance 2", bind_bag("english", 2), Target(50), is_slow=True)
    yield Case(
        "jamo", "Korean names by jamo, bag distance 1", bind_bag("korean", 1, "--unit", "jamo"), Target(50)
    )
    yield Case(
        "edits-1",
        "English, Levenshtein 1",
        bind_levenshtein("english", 1),
        Target(3),
        "Near words, Levenshtein",
    )
    yield Case("edits-2", "English, Levenshtein 2", bind_levenshtein("english", 2), Target(2))
    yield Case(
        "edits-within",
        "English, `pairs`, Levenshtein 1",
        bind_levenshtein("english", 1, is_self_join=True),
        Target(2),
    )
    for distance in 1, 2:
        yield Case(
            f"dna-{distance}", f"DNA, Levenshtein {distance}", bind_levenshtein("dna", distance), Target(1)
        )
    count = config.scale_count(10_000_000)
    target = Target(0.1, "`wc -l`", max_bytes=64 * MB)
    yield Case(
        "one-query",
        f"One query, {format_count(count)} words",
        partial(prepare_one_query, config, count),
        target,
    )
    yield Case(
        "anagrams",
        f"`anagrams`, {format_count(count)} words",
        partial(prepare_anagrams, config, count),
        Target(5),
    )
