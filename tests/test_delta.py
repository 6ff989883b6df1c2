"""Delta Lake tables, as the deltalake package writes them, and from generated logs for other writers."""

import json
import random
import struct
import uuid
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

import bagdiff

Z85_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def assert_table_has(path, expected, **options):
    """Checks the rows through both passes: against themselves, and against no rows."""
    bagdiff.assert_equal(path, expected, **options)
    assert bagdiff.diff(path, expected.slice(0, 0), **options).summary.only_left == len(expected)
    if len(expected):
        summary = bagdiff.diff(path, expected.slice(1), **options).summary
        assert (summary.only_left, summary.only_right) == (1, 0)


def read_with_deltalake(path, version=None):
    query = QueryBuilder().register("t", DeltaTable(path, version)).execute("SELECT * FROM t")
    return pa.table(query.read_all())


def test_every_version_of_a_random_history_equals_what_deltalake_reads(tmp_path):
    rng = random.Random(1)
    for step in range(12):
        ids = [rng.randrange(50) for _ in range(20)]
        columns = {"id": ids, "part": [rng.choice(["a", "b/c", "d e%", "김", None]) for _ in ids]}
        if step > 3:
            columns[f"added{step // 4}"] = [{"x": number, f"y{step // 6}": "y"} for number in ids]
        mode = "overwrite" if step == 9 else "append"
        write_deltalake(tmp_path, pa.table(columns), mode=mode, partition_by="part", schema_mode="merge")
        table = DeltaTable(tmp_path)
        if step % 3 == 1:
            table.delete(f"id % 7 = {step % 7}")
        if step % 5 == 2:
            table.create_checkpoint()
        if step == 5:
            table.optimize.compact()
    for version in range(table.version() + 1):
        assert_table_has(tmp_path, read_with_deltalake(tmp_path, version), left_table_version=version)
    expected = read_with_deltalake(tmp_path)
    table.create_checkpoint()
    for commit in sorted(tmp_path.glob("_delta_log/*.json"))[:-1]:
        commit.unlink()
    assert_table_has(tmp_path, expected)
    for version, fragment in (0, "cannot read the Delta Lake table"), (99, "no version 99; the latest is"):
        with pytest.raises(bagdiff.Error, match=fragment):
            bagdiff.diff(tmp_path, expected, left_table_version=version)


def test_partition_values_have_the_types_of_their_columns(tmp_path):
    timestamp = datetime(2024, 3, 9, 1, 2, 3, 456)
    values = {
        "text": pa.array(["007"]),
        "byte": pa.array([-7], pa.int8()),
        "long": pa.array([2**62]),
        "float": pa.array([0.1], pa.float32()),
        "double": pa.array([0.1]),
        "flag": pa.array([True]),
        "small": pa.array([Decimal("1.50")], pa.decimal128(5, 2)),
        "large": pa.array([Decimal("123456789012345678901234.50")], pa.decimal128(30, 2)),
        "day": pa.array([date(1969, 3, 9)]),
        "local": pa.array([timestamp]),
        "instant": pa.array([timestamp.replace(tzinfo=UTC)]),
    }
    columns = {name: pa.concat_arrays([array, pa.nulls(1, array.type)]) for name, array in values.items()}
    expected = pa.table({**columns, "id": [1, 2]})
    write_deltalake(tmp_path, expected, partition_by=list(values))
    assert_table_has(tmp_path, expected, strict_types=True)


def test_a_table_with_no_files_has_its_columns(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1]}))
    DeltaTable(tmp_path).delete()
    assert_table_has(tmp_path, pa.table({"id": pa.array([], pa.int64())}), key="id")
    assert bagdiff.diff(tmp_path, tmp_path, left_table_version=0).summary.only_left == 1


def make_field(name, data_type, physical_id=None):
    mapping = {
        "delta.columnMapping.id": physical_id,
        "delta.columnMapping.physicalName": f"col-{physical_id}",
    }
    return {"name": name, "type": data_type, "nullable": True, "metadata": mapping if physical_id else {}}


def make_struct(*fields):
    return {"type": "struct", "fields": fields}


def make_header(*fields, features=(), partition_columns=(), mapping_mode=None):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    mapping = {"delta.columnMapping.mode": mapping_mode, "delta.columnMapping.maxColumnId": "99"}
    metadata = {
        "id": str(uuid.UUID(int=1)),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(make_struct(*fields)),
        "partitionColumns": partition_columns,
        "configuration": mapping if mapping_mode else {},
    }
    return [
        {"protocol": {**protocol, "readerFeatures": features, "writerFeatures": features}},
        {"metaData": metadata},
    ]


def add_file(root, name, columns, partition_values=None, **options):
    pq.write_table(pa.table(columns), root / name, **options)
    fields = {"path": name, "size": (root / name).stat().st_size, "partitionValues": partition_values or {}}
    return {"add": {**fields, "modificationTime": 0, "dataChange": True}}


def write_commit(root, version, *actions, suffix="json"):
    (root / "_delta_log").mkdir(exist_ok=True)
    (root / "_delta_log" / f"{version:020}.{suffix}").write_text("\n".join(map(json.dumps, actions)))


def encode_z85(data):
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(Z85_DIGITS[word // 85**power % 85] for (word,) in words for power in range(4, -1, -1))


def add_deletion_vector(root, action, rows, is_inline):
    """`rows` are at most 4,096 ascending positions below 65,536, which is one array container of a bitmap."""
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    bitmap = header + struct.pack(f"<{len(rows)}H", *rows)
    vector = {"storageType": "i", "pathOrInlineDv": encode_z85(bitmap)}
    if not is_inline:
        file_id = uuid.UUID(int=len(rows))
        content = struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap))
        (root / f"deletion_vector_{file_id}.bin").write_bytes(content)
        vector = {"storageType": "u", "pathOrInlineDv": encode_z85(file_id.bytes), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(rows)}
    return {"add": {**action["add"], "deletionVector": vector}}


@pytest.mark.parametrize("is_inline", [False, True])
def test_deletion_vectors_remove_rows_by_position(tmp_path, is_inline):
    row_count, header = 60_000, make_header(make_field("id", "long"), features=["deletionVectors"])
    previous = add_file(tmp_path, "a.parquet", {"id": range(row_count)}, row_group_size=25_000)
    write_commit(tmp_path, 0, *header, previous, add_file(tmp_path, "b.parquet", {"id": [0]}))
    for version, rows in enumerate([[0, 1], [0, 1, *range(24_998, 25_002), 50_000, row_count - 1]], 1):
        current = add_deletion_vector(tmp_path, previous, rows, is_inline)
        write_commit(tmp_path, version, {"remove": previous["add"]}, current)
        previous, expected = current, pa.table({"id": [*sorted(set(range(row_count)) - set(rows)), 0]})
        assert_table_has(tmp_path, expected)
    bagdiff.assert_equal(read_with_deltalake(tmp_path), expected)
    assert bagdiff.diff(tmp_path, tmp_path, left_table_version=1, key="id").summary.only_left == 6


def test_a_damaged_deletion_vector_is_an_error(tmp_path):
    header = make_header(make_field("id", "long"), features=["deletionVectors"])
    action = add_file(tmp_path, "a.parquet", {"id": [1, 2]})
    write_commit(tmp_path, 0, *header, add_deletion_vector(tmp_path, action, [0, 2], False))
    with pytest.raises(bagdiff.Error, match="has row 3, but the file has 2 rows"):
        bagdiff.diff(tmp_path, tmp_path)
    [path] = tmp_path.glob("*.bin")
    path.write_bytes(path.read_bytes()[:-6] + b"\1\0" + path.read_bytes()[-4:])
    with pytest.raises(bagdiff.Error, match="(?i)checksum"):
        bagdiff.diff(tmp_path, tmp_path)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_follows_renamed_and_dropped_columns(tmp_path, mode):
    def make_version(first, second, *item_fields):
        items = {"type": "array", "elementType": make_struct(*item_fields), "containsNull": True}
        fields = first, second, make_field("items", items, 3), make_field("day", "integer", 4)
        return make_header(*fields, features=["columnMapping"], partition_columns=["day"], mapping_mode=mode)

    a, b, x, y = (make_field(name, "long", number) for name, number in zip("abxy", (1, 2, 5, 6), strict=True))
    columns = {"col-1": [1], "col-2": [2], "col-3": [[{"col-5": 5, "col-6": 6}, None]]}
    write_commit(tmp_path, 0, *make_version(a, b, x, y), add_file(tmp_path, "0", columns, {"col-4": "4"}))
    assert_table_has(
        tmp_path, pa.table({"a": [1], "b": [2], "items": [[{"x": 5, "y": 6}, None]], "day": [4]})
    )
    # `b` is renamed to `a` and `y` to `x`. The old `a` and `x` are dropped, and `b` and `y` are added again.
    fields = (make_field(name, "long", number) for name, number in zip("abxy", (2, 7, 6, 8), strict=True))
    write_commit(tmp_path, 1, *make_version(*fields))
    expected = {"a": [2], "b": [None], "items": [[{"x": 6, "y": None}, None]], "day": [4]}
    assert_table_has(tmp_path, pa.table(expected))
    if mode == "id":
        write_commit(tmp_path, 2, add_file(tmp_path, "1", {"imported": [1]}, {"col-4": "4"}))
        with pytest.raises(bagdiff.Error, match="only by its field ID"):
            bagdiff.diff(tmp_path, tmp_path)


def test_stored_values_take_the_current_type(tmp_path):
    timestamp = datetime(2024, 3, 9)
    types = {"long": "long", "double": "double", "local": "timestamp_ntz", "instant": "timestamp"}
    header = make_header(*map(make_field, types, types.values()), features=["typeWidening", "timestampNtz"])
    narrow = [pa.array([1], pa.int8()), pa.array([0.1], pa.float32()), [timestamp.date()], [timestamp]]
    wide = [[2**40], [0.1], [timestamp], [timestamp.replace(tzinfo=UTC)]]
    write_commit(
        tmp_path,
        0,
        *header,
        add_file(tmp_path, "0", dict(zip(types, narrow, strict=True))),
        add_file(tmp_path, "1", dict(zip(types, wide, strict=True))),
    )
    expected = [[1, 2**40], [narrow[1][0].as_py(), 0.1], wide[2] * 2, wide[3] * 2]
    assert_table_has(tmp_path, pa.table(expected, list(types)), strict_types=True)
    write_commit(tmp_path, 1, add_file(tmp_path, "2", {"long": ["7"]}))
    with pytest.raises(bagdiff.Error, match="has the type int64, but the file stores 7 in another type"):
        bagdiff.diff(tmp_path, tmp_path)


def test_a_checkpoint_with_sidecars_is_read(tmp_path):
    action = add_file(tmp_path, "0", {"id": [1]})["add"]
    sidecar = tmp_path / "_delta_log" / "_sidecars" / f"{uuid.UUID(int=1)}.parquet"
    sidecar.parent.mkdir(parents=True)
    add_type = pa.struct(
        {"path": pa.string(), "size": pa.int64(), "modificationTime": pa.int64(), "dataChange": pa.bool_()}
        | {"partitionValues": pa.map_(pa.string(), pa.string())}
    )
    pq.write_table(pa.table({"add": pa.array([action], add_type)}), sidecar)
    write_commit(
        tmp_path,
        5,
        {"checkpointMetadata": {"version": 5}},
        *make_header(make_field("id", "long"), features=["v2Checkpoint"]),
        {"sidecar": {"path": sidecar.name, "sizeInBytes": sidecar.stat().st_size, "modificationTime": 0}},
        suffix=f"checkpoint.{uuid.UUID(int=2)}.json",
    )
    write_commit(tmp_path, 6, add_file(tmp_path, "1", {"id": [2]}))
    assert_table_has(tmp_path, pa.table({"id": [1, 2]}))


def test_what_cannot_be_interpreted_is_refused_by_name(tmp_path):
    field = make_field("id", "long")
    header, action = make_header(field), add_file(tmp_path, "0", {"id": [1]})
    for actions, fragment in [
        (make_header(field, features=["futureFeature"]), "futureFeature"),
        (make_header(make_field("id", "interval year to month")), "interval"),
        ([*header, {"add": {**action["add"], "path": "s3://other/0"}}], "shallow clones"),
        ([*header, {"add": {**action["add"], "path": "../0"}}], "not a path below the table"),
        ([*header, {"add": {**action["add"], "path": "1"}}], "vacuumed"),
        ([*header, {"add": {**action["add"], "size": 5}}], "expected 5 bytes"),
        ([*header, {"add": {**action["add"], "path": 0}}], "unexpected value 0"),
        ([*header, "truncated"], "line 3: the Delta Lake commit is damaged"),
        ([], "it is empty"),
    ]:
        write_commit(tmp_path, 0, *actions)
        with pytest.raises(bagdiff.Error, match=fragment):
            bagdiff.diff(tmp_path, tmp_path)
    write_commit(tmp_path, 0, *header)
    write_commit(tmp_path, 2, action)
    with pytest.raises(bagdiff.Error, match="cannot read the Delta Lake table"):
        bagdiff.diff(tmp_path, tmp_path)
