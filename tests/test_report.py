"""Opens the HTML report in Chromium, and the workbook report with openpyxl."""

import csv
import datetime
import re
import shutil
import subprocess
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

EXAMPLE_DIRECTORY = Path(__file__).parent.parent / "examples" / "race"
ENGLISH_ARGUMENTS = (
    EXAMPLE_DIRECTORY / "entrants.csv",
    EXAMPLE_DIRECTORY / "results.csv",
    "--key",
    "bib",
    "--suggest",
)
KOREAN_ARGUMENTS = (
    EXAMPLE_DIRECTORY / "entrants-ko.csv",
    EXAMPLE_DIRECTORY / "results-ko.csv",
    "--encoding",
    "cp949",
    "--key",
    "이름",
    "--suggest",
)
MAX_SHEET_ROWS = 1_048_576

WriteFile = Callable[[str, str], Path]
OpenPage = Callable[..., Page]
LoadReport = Callable[..., openpyxl.Workbook]


def write_report(path: Path, *arguments: str | Path) -> Path:
    process = subprocess.run(
        ["bagdiff", *arguments, "--quiet", "--report", path], capture_output=True, check=False
    )
    assert (process.returncode, process.stderr) == (1, b"")
    return path


def make_number_lines(count: int) -> str:
    return "".join(f"{number}\n" for number in range(count))


@pytest.fixture
def write_file(tmp_path: Path) -> WriteFile:
    def write_file(name: str, text: str) -> Path:
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_file


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser: Browser, tmp_path: Path) -> Iterator[OpenPage]:
    """Opens a report. Fails on teardown if the page made a request, opened a dialog or logged an error."""
    unexpected_events: list[object] = []

    def open_page(*arguments: str | Path, scripts: bool = True) -> Page:
        url = write_report(tmp_path / "report.html", *arguments).as_uri()
        page = browser.new_page(offline=True, java_script_enabled=scripts)
        page.on("request", lambda request: request.url == url or unexpected_events.append(request.url))
        page.on("dialog", lambda dialog: (unexpected_events.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: unexpected_events.append(message.text))
        page.on("pageerror", lambda error: unexpected_events.append(error))
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert unexpected_events == []


@pytest.fixture
def load_report(tmp_path: Path) -> LoadReport:
    return lambda *arguments: openpyxl.load_workbook(write_report(tmp_path / "report.xlsx", *arguments))


def get_column_texts(page: Page, section: str, column_number: int) -> list[str]:
    return page.locator(f"#{section} td:nth-child({column_number})").all_inner_texts()


def test_page_starts_with_the_status_and_a_chart(open_page: OpenPage) -> None:
    page = open_page(*ENGLISH_ARGUMENTS)
    assert page.inner_text("body").startswith("The lists differ\n")
    counts = ["2 only left", "11 matched", "3 changed", "1 only right"]
    expect(page.locator(".counts li")).to_have_text(counts)
    expect(page.locator(".changes > *")).to_have_text(["course", "2", "name", "1"])
    bars = page.locator(".bar").first.locator("span[class]")
    only_left, matched, changed = bars.evaluate_all("bars => bars.map(bar => bar.offsetWidth)")
    assert (only_left / matched, changed / matched) == pytest.approx((2 / 11, 3 / 11), abs=0.02)


def test_changed_cells_and_differing_letters_are_marked(open_page: OpenPage) -> None:
    row = open_page(*ENGLISH_ARGUMENTS).locator("#changed tbody tr").first
    expect(row.locator(".left, .right")).to_have_text(["Li Wei", "Li Wey"])
    expect(row.locator("mark")).to_have_text(["i", "y"])


def test_suggestion_is_side_by_side_and_its_unmatched_rows_have_notes(open_page: OpenPage) -> None:
    page = open_page(*KOREAN_ARGUMENTS)
    expect(page.locator("#suggestions").locator(".left, .right")).to_have_text(["이서연", "이서언"])
    expect(page.locator("#suggestions mark")).to_have_text(["연", "언"])
    notes = ["probably line 6 on the right", "this key is there twice on the left, once on the right"]
    expect(page.locator("#only-left .note")).to_have_text(notes)


def test_hints_are_shown(open_page: OpenPage, write_file: WriteFile) -> None:
    page = open_page(write_file("a", "ana\n"), write_file("b", "ANA\n"))
    expect(page.locator(".remarks")).to_contain_text("--loose case")


def test_similar_looking_values_are_distinguished(open_page: OpenPage, write_file: WriteFile) -> None:
    left = write_file("a.jsonl", '{"id": 1, "v": 1}\n{"id": 2, "v": null}\n{"id": 3, "v": "a\\u00a0b"}\n')
    right = write_file("b.jsonl", '{"id": 1, "v": "1"}\n{"id": 2, "v": ""}\n{"id": 3, "v": "a b"}\n')
    page = open_page(left, right, "--key", "id")
    assert get_column_texts(page, "changed", 4) == ["1", "null", r"a\u{a0}b"]
    assert get_column_texts(page, "changed", 5) == ['"1"', '""', "a b"]


def test_difference_inside_a_long_value_is_visible(open_page: OpenPage, write_file: WriteFile) -> None:
    left, right = (
        write_file(f"{letter}.csv", f"id,text\n1,{'x' * 5000}{letter}{'y' * 5000}\n") for letter in "ab"
    )
    cell = open_page(left, right, "--key", "id").locator("td.right")
    expect(cell.locator("mark")).to_have_text("b")
    expect(cell.locator("i")).to_have_text(["… 4,700 more characters …"] * 2)


def test_markup_is_escaped(open_page: OpenPage, write_file: WriteFile) -> None:
    markup = "</script></td><img src=x onerror=alert(1)>&amp;"
    page = open_page(write_file("a.csv", f'"{markup}"\n' * 2), write_file("b.csv", f'"{markup}"\n'))
    page.fill("input", markup)
    assert get_column_texts(page, "only-left", 2) == [markup]
    assert page.locator("img").count() == 0


def test_search_and_sort_work_by_keyboard(open_page: OpenPage) -> None:
    page = open_page(*ENGLISH_ARGUMENTS[:-1])
    page.keyboard.type("/NORTHGATE 107")
    assert get_column_texts(page, "only-left", 3) == ["Maria Silva"]
    expect(page.locator("#changed [role=status]")).to_contain_text("0 of 3 match")
    page.keyboard.press("Escape")
    for key in "Tab", "Tab", "Enter", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#only-left th").first).to_have_attribute("aria-sort", "descending")
    assert get_column_texts(page, "only-left", 1) == ["17", "8"]


def test_search_matches_an_incomplete_korean_syllable(open_page: OpenPage) -> None:
    page = open_page(*KOREAN_ARGUMENTS)
    page.fill("input", "김미")
    assert get_column_texts(page, "only-left", 3) == ["김민수"]


def test_numbers_sort_by_value(open_page: OpenPage, write_file: WriteFile) -> None:
    page = open_page(write_file("a", "10\n1.5\n-3\n1.25\n9\n"), write_file("b", ""))
    page.get_by_role("button", name="Value").click()
    assert get_column_texts(page, "only-left", 2) == ["-3", "1.25", "1.5", "9", "10"]


def test_page_truncates_a_million_differences_and_states_the_count(
    open_page: OpenPage, write_file: WriteFile
) -> None:
    page = open_page(write_file("a", make_number_lines(1_000_000)), write_file("b", ""))
    assert len(page.content()) < 100_000
    expect(page.locator(".limit")).to_contain_text("The first 10,000 of 1,000,000")
    expect(page.get_by_role("status")).to_have_text("Showing 100 of 10,000.")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("tbody tr")).to_have_count(500)
    page.fill("input", "9876 9877")
    assert get_column_texts(page, "only-left", 2) == ["9876"]


def test_all_rows_are_present_in_print_and_without_scripts(
    open_page: OpenPage, write_file: WriteFile
) -> None:
    sides = write_file("a", make_number_lines(250)), write_file("b", "")
    page = open_page(*sides)
    page.evaluate("addEventListener('beforeprint', () => (window.printed = document.body.innerText))")
    page.pdf()
    assert "\t249" in page.evaluate("window.printed")
    expect(page.locator("tbody tr")).to_have_count(100)
    expect(open_page(*sides, scripts=False).locator("tbody tr").nth(249)).to_be_visible()


def test_dark_theme_applies_to_screens_only(open_page: OpenPage) -> None:
    page = open_page(*ENGLISH_ARGUMENTS)

    def is_light(style: str) -> bool:
        color = page.evaluate(f"getComputedStyle(document.documentElement).{style}")
        return int(re.findall(r"\d+", color)[0]) > 127

    for media, scheme, dark in ("screen", "light", False), ("screen", "dark", True), ("print", "dark", False):
        page.emulate_media(media=media, color_scheme=scheme)
        assert (is_light("color"), is_light("backgroundColor")) == (dark, not dark)


def test_workbook_has_a_summary_and_a_sheet_for_each_kind(load_report: LoadReport) -> None:
    workbook = load_report(*ENGLISH_ARGUMENTS)
    assert workbook.sheetnames == ["Summary", "Only left", "Only right", "Changed", "Suggestions"]
    assert (
        [sheet.title for sheet in workbook if sheet.sheet_view.tabSelected]
        == [workbook.active.title]
        == ["Summary"]
    )
    assert workbook["Summary"]["A1"].value == "The lists differ"
    assert {("Matched", 11), ("Changed", 3), ("Key", "bib"), ("course", 2)} <= {
        row[:2] for row in workbook["Summary"].values
    }
    header, first, *_ = workbook["Changed"].values
    assert header[:5] == ("Line (left)", "Line (right)", "bib", "name (left)", "name (right)")
    assert first[:5] == (3, 7, 102, "Li Wei", "Li Wey")
    assert [cell.column_letter for cell in workbook["Changed"][2] if cell.fill.fill_type] == ["D", "E"]
    for sheet in workbook.worksheets[1:]:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)


def test_cells_of_a_mixed_column_are_text_and_columns_fit_them(
    load_report: LoadReport, write_file: WriteFile
) -> None:
    values = [
        "007",
        "=1+1",
        "@SUM(A1)",
        "1e3",
        "2024-03-09",
        " a ",
        "<script>",
        "http://a.example",
        "가" * 15,
    ]
    sheet = load_report(write_file("a", "\n".join(values)), write_file("b", ""))["Only left"]
    assert [(cell.value, cell.data_type) for cell in sheet["B"][1:]] == [(value, "s") for value in values]
    assert 30 <= sheet.column_dimensions["B"].width <= 36


def test_value_over_the_cell_limit_is_marked_as_truncated(
    load_report: LoadReport, write_file: WriteFile
) -> None:
    workbook = load_report(write_file("a", f"{'😀' * 20_000}\n{'가' * 32_767}\n"), write_file("b", ""))
    truncated, complete = (cell.value for cell in workbook["Only left"]["B"][1:])
    assert truncated.endswith("😀… [truncated: 20,000 characters in all]")
    assert complete == "가" * 32_767
    assert "that Excel holds: 1." in str(list(workbook["Summary"].values))


def test_columns_over_the_limit_are_reported(load_report: LoadReport, write_file: WriteFile) -> None:
    row = ",".join(f"c{number}" for number in range(16_384))
    workbook = load_report(write_file("a.csv", f"{row}\n{row}\n"), write_file("b.csv", f"{row}\n"))
    assert workbook["Only left"].max_column == 16_384
    assert "Only left has more columns than a sheet holds" in str(list(workbook["Summary"].values))


def test_rows_over_the_limit_continue_on_another_sheet(write_file: WriteFile, tmp_path: Path) -> None:
    path = write_report(
        tmp_path / "report.xlsx", write_file("a", make_number_lines(MAX_SHEET_ROWS + 1)), write_file("b", "")
    )
    # Reading a million rows with openpyxl takes too long, so the sheets are searched as text.
    with zipfile.ZipFile(path) as archive:
        names = re.findall('<sheet name="(.*?)"', archive.read("xl/workbook.xml").decode())
        first_sheet, second_sheet = (archive.read(f"xl/worksheets/sheet{number}.xml") for number in (2, 3))
    assert names == ["Summary", "Only left", "Only left 2", "Only right"]
    assert first_sheet.count(b"<row ") == MAX_SHEET_ROWS
    assert re.findall(rb"<v>(.*?)</v>", first_sheet[-3000:])[-1] == b"1048574"
    assert re.findall(rb"<t>(.*?)</t>", second_sheet) == [b"Line", b"Value", b"Note"]
    assert re.findall(rb"<v>(.*?)</v>", second_sheet) == [b"1048576", b"1048575", b"1048577", b"1048576"]


def run_command(*arguments: str | Path) -> str:
    return subprocess.run(["bagdiff", *arguments], capture_output=True, encoding="utf-8", check=False).stdout


def save_download(page: Page, button_name: str, directory: Path) -> Path:
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    download.value.save_as(directory / download.value.suggested_filename)
    return directory / download.value.suggested_filename


def read_csv(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def misspelled_lists(write_file: WriteFile) -> tuple[Path, Path]:
    left = write_file("a", 'Marta Kowalski\nIngrid Solberg\n=Omar "O", Haddad\n007\n')
    return left, write_file("b", 'Marta Kowalksi\nSolberg Ingrid\n=Omar "O", Hadad\n')


def test_accepted_suggestion_updates_the_page_and_its_file_feeds_accept(
    open_page: OpenPage, tmp_path: Path
) -> None:
    page = open_page(*ENGLISH_ARGUMENTS)
    page.get_by_role("button", name="Accept").click()
    for _ in range(2):
        expect(page.locator(".review b")).to_have_text(["1", "0"])
        assert get_column_texts(page, "only-left", 3) == ["Maria Silva"]
        page.reload()
    decisions = save_download(page, "Save decisions", tmp_path)
    assert read_csv(decisions) == [["left", "right", "accept"], ["116", "161", "yes"]]
    final_list = run_command(*ENGLISH_ARGUMENTS, "--accept", decisions, "--only", "left")
    assert final_list == "bib,name,club,course\n107,Maria Silva,Northgate AC,10 km\n"
    assert save_download(page, "Save list: Only left", tmp_path).read_text("utf-8-sig") == final_list


def test_decisions_by_keyboard_stay_text_and_carry_over(
    open_page: OpenPage, misspelled_lists: tuple[Path, Path], tmp_path: Path
) -> None:
    page = open_page(*misspelled_lists, "--suggest")
    page.keyboard.type("/omar")
    page.keyboard.press("Tab")
    page.keyboard.type("ry")
    page.fill("input", "ingrid")
    page.keyboard.press("Tab")
    page.keyboard.type("ryun")
    expect(page.locator(".review [role=status]")).to_have_text("1 accepted, 1 rejected, 1 undecided")
    assert read_csv(save_download(page, "Save list: Only left", tmp_path)) == [
        ["Marta Kowalski"],
        ["Ingrid Solberg"],
        ["'007"],
    ]
    decisions = save_download(page, "Save decisions", tmp_path)
    assert ['\'=Omar "O", Haddad', '\'=Omar "O", Hadad', "yes"] in read_csv(decisions)

    page = open_page(*misspelled_lists, "--suggest", "--accept", decisions)
    page.get_by_role("button", name="Accept").click()
    decisions = save_download(page, "Save decisions", tmp_path)
    assert len(read_csv(decisions)) == 4
    assert run_command(*misspelled_lists, "--accept", decisions, "--only", "left") == "Ingrid Solberg\n007\n"


def test_row_is_in_at_most_one_accepted_pair(open_page: OpenPage, write_file: WriteFile) -> None:
    page = open_page(
        write_file("a", "Marta Kowalski\n"), write_file("b", "Marta Kowalsky\nMarta Kowalska\n"), "--suggest"
    )
    page.keyboard.type("ryy")
    expect(page.locator(".review [role=status]")).to_have_text("1 accepted, 0 rejected, 1 undecided")
    expect(page.locator(".review b")).to_have_text(["0", "1"])


@pytest.mark.parametrize(
    ("language", "sheet_name", "answers"),
    [("en", "Suggestions", ("yes", "no")), ("ko", "제안", ("예", "아니요"))],
)
def test_accept_column_reads_back_and_carries_over(
    load_report: LoadReport,
    misspelled_lists: tuple[Path, Path],
    tmp_path: Path,
    language: str,
    sheet_name: str,
    answers: tuple[str, str],
) -> None:
    arguments, edited_path = (*misspelled_lists, "--suggest", "--lang", language), tmp_path / "edited.xlsx"
    workbook = load_report(*arguments)
    for row in workbook[sheet_name].iter_rows(min_row=2):
        row[0].value = answers["Ingrid" in row[-1].value]
    workbook.save(edited_path)
    second_path = write_report(tmp_path / "second.xlsx", *arguments, "--accept", edited_path)
    for path in edited_path, second_path:
        assert run_command(*arguments, "--accept", path, "--only", "left") == "Ingrid Solberg\n007\n"


def test_workbook_has_real_numbers_and_dates_and_totals_that_tie_out(
    load_report: LoadReport, write_file: WriteFile
) -> None:
    header = "id,day,fee,zip,card\n"
    left = write_file(
        "a.csv", f"{header}1,2024-03-09,1200.50,007,1234567890123456\n2,1899-01-01,-4,102,1\n3,,1.5,,\n"
    )
    right = write_file("b.csv", f"{header}3,,1.50,,\n")
    workbook = load_report(left, right, "--key", "id", "--total", "fee", "--labels", "bank,R&D")
    assert workbook.sheetnames == ["Summary", "Only in bank", "Only in R&D", "Changed"]
    sheet = workbook["Only in bank"]
    assert [row[1:6] for row in sheet.values][1:] == [
        (1, datetime.datetime(2024, 3, 9), 1200.5, "007", "1234567890123456"),
        (2, "1899-01-01", -4, "102", 1),
    ]
    assert (sheet["D2"].number_format, sheet.oddHeader.left.text) == ("#,##0.00", "&BOnly in bank")
    assert list(workbook["Changed"].values)[1][3:5] == ("1.5", "1.50")
    rows = list(workbook["Summary"].values)
    start = rows.index(("fee", "bank", "R&D", "Difference"))
    assert rows[start + 1 : start + 6] == [
        ("Matched", 0, 0, 0),
        ("Changed", 1.5, 1.5, 0),
        ("Only in bank", 1196.5, None, 1196.5),
        ("Only in R&D", None, 0, 0),
        ("Total", 1198, 1.5, 1196.5),
    ]


def test_workbook_gives_no_advice_and_survives_any_labels(
    load_report: LoadReport, write_file: WriteFile
) -> None:
    left, right = write_file("a.csv", "name,club\nana,N\nli,S\n"), write_file("b.csv", "name\nANA\n")
    workbook = load_report(left, right, "--left-where", "club=N", "--labels", f"in/out,{'&' * 300}")
    assert workbook.sheetnames == ["Summary", "Only left", "Only right"]
    summary = str(list(workbook["Summary"].values))
    assert "Columns that only in/out has: club" in summary
    assert "--" not in summary


def test_korean_reports_have_no_english_words(open_page: OpenPage, load_report: LoadReport) -> None:
    arguments = (*KOREAN_ARGUMENTS, "--lang", "ko", "--labels", "참가자,기록")
    page, workbook = open_page(*arguments), load_report(*arguments)
    assert page.get_attribute("html", "lang") == "ko"
    assert workbook.sheetnames == ["요약", "참가자에만 있음", "기록에만 있음", "변경", "제안"]
    cells = " ".join(str(cell) for sheet in workbook for row in sheet.values for cell in row if cell)
    for text, allowed in (page.inner_text("main"), set()), (cells, {"left", "right"}):
        assert set(re.findall("[A-Za-z]{3,}", re.sub(r"\S+\.csv", "", text))) == allowed


def test_reports_lead_with_the_findings(
    open_page: OpenPage, load_report: LoadReport, write_file: WriteFile
) -> None:
    left, right = (
        write_file(
            f"{factor}.csv", "id,fee\n" + "".join(f"{number},{number * factor}\n" for number in range(1, 41))
        )
        for factor in (1, 100)
    )
    for language, finding in ("en", "fee: 40 rows, × 100"), ("ko", "fee: 40건 변경, 모두 100배"):
        arguments = left, right, "--key", "id", "--lang", language
        expect(open_page(*arguments).locator("header + .findings")).to_contain_text(finding)
        assert load_report(*arguments).active["A4"].value.startswith(finding)
