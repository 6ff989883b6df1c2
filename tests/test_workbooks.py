"""Cell types, time precision and formulas in every workbook format."""

import itertools
import random
import struct
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter

import bagdiff

UNCALCULATED = "a formula has no saved result"


@pytest.fixture
def make_path(tmp_path):
    return lambda suffix: tmp_path / f"{len(list(tmp_path.iterdir()))}.{suffix}"


def is_equal(left, right):
    return bagdiff.diff(left, right).equal


def assert_all_distinct(paths):
    for left, right in itertools.combinations_with_replacement(paths, 2):
        assert is_equal(left, right) == (left == right), (left, right)


def write_csv(path, values):
    path.write_text("".join(f"{value}\n" for value in ["x", *values]))
    return path


def write_openpyxl(path, values, epoch=None):
    workbook = openpyxl.Workbook()
    workbook.epoch = epoch or workbook.epoch
    for value in ["x", *values]:
        workbook.active.append([value])
    workbook.save(path)
    return path


def write_zip(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_ods(path, cell):
    cells = ['<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>', cell]
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)
    entries = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:document-content><table:table table:name="S">{rows}</table:table>'
        "</office:document-content>",
    }
    return write_zip(path, entries)


def write_xls(path, formula_result, has_summary):
    """Writes a BIFF8 sheet with the header `x` and one formula, in a compound file with 512-byte sectors."""

    def record(record_type, data=b""):
        return struct.pack("<HH", record_type, len(data)) + data

    def begin(stream_type):
        return record(0x809, struct.pack("<HH12x", 0x600, stream_type))

    def make_globals(sheet_offset):
        return begin(5) + record(0x85, struct.pack("<IxxBxc", sheet_offset, 1, b"S")) + record(0xA)

    def directory_entry(name, entry_type, child, start, size):
        encoded = (name + "\0").encode("utf-16-le")
        return struct.pack("<64sHBxiii36xiQ", encoded, len(encoded), entry_type, -1, -1, child, start, size)

    label = record(0x204, struct.pack("<6xHxc", 1, b"x"))
    formula = record(6, struct.pack("<H4x8s6xHBH", 1, formula_result, 3, 0x1E, 2))
    stream = make_globals(len(make_globals(0))) + begin(0x10) + label + formula + record(0xA)
    directory = directory_entry("Root Entry", 5, 1, -2, 0) + directory_entry("Workbook", 2, -1, 2, 4096)
    directory += directory_entry("\5SummaryInformation", 2, -1, -2, 0) if has_summary else b""
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x2I4xIiIiII", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 4096, -2, 0, -2, 0, 0
    )
    allocation_table = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    sectors = [header.ljust(512, b"\xff"), allocation_table.ljust(512, b"\xff"), directory.ljust(512, b"\0")]
    path.write_bytes(b"".join(sectors) + stream.ljust(4096, b"\0"))
    return path


def write_xlsb(path, formula_result, is_full_calc_on_load):
    """Writes a sheet with the header `x` and one formula."""

    def record(record_type, data=b""):
        type_bytes = [record_type] if record_type < 128 else [record_type % 128 + 128, record_type // 128]
        return bytes([*type_bytes, len(data)]) + data

    def wide_string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def relationship(target, kind):
        base = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        return f'<Relationships><Relationship Id="r" Type="{base}/{kind}" Target="{target}"/></Relationships>'

    workbook = record(156, bytes(8) + wide_string("r") + wide_string("S")) + record(144)
    workbook += record(157, struct.pack("<24xH", is_full_calc_on_load)) + record(132)
    sheet = record(129) + record(148, struct.pack("<4I", 0, 1, 0, 0)) + record(145)
    sheet += record(0, bytes(25)) + record(6, bytes(8) + wide_string("x"))
    sheet += record(0, struct.pack("<I21x", 1)) + record(
        9, struct.pack("<8xdxxIBH4x", formula_result, 3, 0x1E, 2)
    )
    entries = {
        "_rels/.rels": relationship("xl/workbook.bin", "officeDocument"),
        "xl/workbook.bin": workbook,
        "xl/_rels/workbook.bin.rels": relationship("worksheets/sheet1.bin", "worksheet"),
        "xl/worksheets/sheet1.bin": sheet + record(146),
    }
    return write_zip(path, entries)


def generate_mutations(rng):
    """Returns, for each cell type, values that differ in one component."""
    timestamp = datetime(2024, 3, 9) + timedelta(seconds=rng.randrange(1, 80_000))
    steps = [timedelta(microseconds=count) for count in (0, 20, 100, 400, 1000, 10**6, 60 * 10**6)]
    number = rng.uniform(1, 9)
    return {
        "number": [number, -number, number + 1e-14, number * 10, 0],
        "text": ["a", "A", "a ", "007", "7", "a\nb", "a b"],
        "boolean": [True, False, 1, 0],
        "error": ["#N/A", "#DIV/0!", "#REF!", "#VALUE!", 0],
        "date": [date(1850, 6, 1), date(1850, 6, 2), date(1900, 1, 1), date(1900, 2, 28), date(1900, 3, 1)],
        "datetime": [timestamp + step for step in [*steps, timedelta(days=1)]],
        "time": [(timestamp + step).time() for step in [*steps, timedelta(microseconds=1)]],
        "duration": [timedelta(hours=hours) + step for hours in (-30, 6, 30) for step in steps[:2]],
    }


@pytest.mark.parametrize("type_name", generate_mutations(random.Random(0)))
def test_changing_a_component_of_a_cell_is_a_difference(make_path, type_name):
    values = generate_mutations(random.Random(type_name))[type_name]
    paths = [write_openpyxl(make_path("xlsx"), [value]) for value in values]
    assert_all_distinct(paths)


def test_changing_a_component_of_an_ods_cell_is_a_difference(make_path):
    values = {
        "float": ("value", ["1", "1.000000000000001", "-1"]),
        "boolean": ("boolean-value", ["true", "false"]),
        "date": ("date-value", ["1850-06-01", "2024-03-09T10:00:00", "2024-03-09T10:00:00.000001"]),
        "time": ("time-value", ["PT06H00M00S", "PT30H00M00S", "-PT06H00M00S", "PT06H00M00.000001S"]),
        "string": ("string-value", ["a", "A"]),
    }
    paths = [
        write_ods(make_path("ods"), f'<table:table-cell office:value-type="{kind}" office:{key}="{text}"/>')
        for kind, (key, texts) in values.items()
        for text in texts
    ]
    assert_all_distinct(paths)


@pytest.mark.parametrize("epoch", [None, datetime(1904, 1, 1)])
def test_dates_and_times_equal_their_text(make_path, epoch):
    rng = random.Random(5)
    timestamps = [datetime(1800, 1, 1) + timedelta(milliseconds=rng.randrange(10**13)) for _ in range(500)]
    # openpyxl writes the last two days of 1899 as times of day.
    timestamps = [value for value in timestamps if value.year not in (1899, 1903, 1904)]
    columns = [
        [*timestamps, datetime(9999, 12, 31, 23, 59, 59), datetime(2024, 3, 9, 10, 0, 0, 100)],
        [date(1850, 6, 1), date(1900, 1, 1), date(1900, 2, 28), date(1900, 3, 1), date(1950, 6, 1)],
        [time(0, 0, 0, 1), time(14, 40), time(23, 59, 59, 999999)],
    ]
    for values in columns:
        assert is_equal(write_openpyxl(make_path("xlsx"), values, epoch), write_csv(make_path("csv"), values))


def test_durations_equal_their_text(make_path):
    workbook = write_openpyxl(make_path("xlsx"), [timedelta(hours=hours) for hours in (0.5, 36, -1.5)])
    assert is_equal(workbook, write_csv(make_path("csv"), ["00:30:00", "36:00:00", "-01:30:00"]))


@pytest.mark.parametrize("calc_mode", ["auto", "manual"])
def test_xlsxwriter_placeholder_is_rejected_and_a_supplied_result_is_read(make_path, calc_mode):
    def write_formula(*result):
        path = make_path("xlsx")
        with xlsxwriter.Workbook(path) as workbook:
            workbook.set_calc_mode(calc_mode)
            sheet = workbook.add_worksheet()
            sheet.write(0, 0, "x")
            sheet.write_formula(1, 0, "=1+1", None, *result)
        return path

    expected = write_csv(make_path("csv"), [2])
    assert is_equal(write_formula(2), expected)
    for path in [write_formula(), write_formula(""), write_openpyxl(make_path("xlsx"), ["=1+1"])]:
        with pytest.raises(bagdiff.Error, match=f"line 2: {UNCALCULATED}"):
            is_equal(path, expected)


def test_xlsx_result_of_zero_is_read_if_it_was_calculated(make_path):
    path = make_path("xlsx")
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["x", "=1-1"])
    entries = read_zip(path)
    entries["xl/workbook.xml"] = entries["xl/workbook.xml"].replace(b' fullCalcOnLoad="1"', b"")
    assert is_equal(write_zip(path, entries), write_csv(make_path("csv"), [0]))


def test_xls_placeholder_is_rejected_unless_a_spreadsheet_saved_it(make_path):
    zero, two, empty_string = struct.pack("<d", 0), struct.pack("<d", 2), b"\3\0\0\0\0\0\xff\xff"
    for placeholder, values in [(zero, [0]), (empty_string, [])]:
        expected = write_csv(make_path("csv"), values)
        assert is_equal(write_xls(make_path("xls"), placeholder, has_summary=True), expected)
        with pytest.raises(bagdiff.Error, match=UNCALCULATED):
            is_equal(write_xls(make_path("xls"), placeholder, has_summary=False), expected)
    assert is_equal(write_xls(make_path("xls"), two, has_summary=False), write_csv(make_path("csv"), [2]))


def test_xlsb_placeholder_is_rejected_if_the_workbook_requires_recalculation(make_path):
    expected = write_csv(make_path("csv"), [0])
    assert is_equal(write_xlsb(make_path("xlsb"), 0, is_full_calc_on_load=False), expected)
    with pytest.raises(bagdiff.Error, match=UNCALCULATED):
        is_equal(write_xlsb(make_path("xlsb"), 0, is_full_calc_on_load=True), expected)


def test_ods_cell_without_a_value_is_rejected_unless_it_is_empty(make_path):
    empty = write_csv(make_path("csv"), [])
    for cell, message in [
        ('<table:table-cell table:formula="of:=1+1"/>', UNCALCULATED),
        ("<table:table-cell><text:p>a</text:p></table:table-cell>", "text but no value type"),
        ('<table:table-cell office:value-type="boolean" office:boolean-value="1"/>', "boolean-value"),
    ]:
        with pytest.raises(bagdiff.Error, match=f"line 2: .*{message}"):
            is_equal(write_ods(make_path("ods"), cell), empty)
    for cell in [
        '<table:table-cell table:formula="of:=T(1)"><text:p/></table:table-cell>',
        "<table:table-cell><office:annotation><text:p>a</text:p></office:annotation></table:table-cell>",
    ]:
        assert is_equal(write_ods(make_path("ods"), cell), empty)


def test_picture_in_a_cell_is_rejected(make_path):
    path = write_openpyxl(make_path("xlsx"), ["#VALUE!"])
    write_zip(path, {**read_zip(path), "xl/richData/rdrichvalue.xml": "<rvData/>"})
    with pytest.raises(bagdiff.Error, match="picture"):
        is_equal(path, path)


def test_html_with_a_workbook_extension_is_rejected_by_name(make_path):
    path = make_path("xls")
    path.write_text("\n<html><table><tr><td>x</td></tr></table></html>")
    with pytest.raises(bagdiff.Error, match="HTML"):
        is_equal(path, path)
