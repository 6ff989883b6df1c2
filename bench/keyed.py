"""Tables with a unique key. In the 20-column table, 0.1% of the rows are changed and 0.05% are dropped."""

from datasets import Dataset, generate_all_changed, generate_sales_ordered, generate_sales_shuffled
from harness import MB, Case, Config, Target
from table_peers import TableCase

TITLE = "Tables with a key"
ROW_COUNT = 2_000_000
PARQUET_TARGET = Target(2, "compara", max_bytes=256 * MB)
CASES = [
    TableCase(name, f"{{}} × 20, {title}", Dataset(generate, ROW_COUNT, extension), "--key id", target)
    for name, title, generate, extension, target in (
        ("keyed-csv", "CSV, same order", generate_sales_ordered, "csv", Target(2, "compara")),
        ("keyed-csv-shuffled", "CSV, shuffled", generate_sales_shuffled, "csv", Target(5, "compara")),
        ("keyed-parquet", "Parquet, same order", generate_sales_ordered, "parquet", PARQUET_TARGET),
        ("keyed-parquet-shuffled", "Parquet, shuffled", generate_sales_shuffled, "parquet", PARQUET_TARGET),
    )
] + [
    TableCase(
        "all-changed",
        "{} × 6, CSV, every row changed and written",
        Dataset(generate_all_changed, 1_000_000, "csv"),
        "--key id",
        Target(2, "Polars join"),
        write_rows=True,
    )
]


def list_cases(config: Config) -> list[Case]:
    return [case.create_case(config) for case in CASES]
