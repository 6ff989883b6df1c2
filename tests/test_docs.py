"""The examples in the docs produce their documented output. Each page runs in a copy of the examples."""

import doctest
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import bagdiff

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def parametrize_pages(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if find_code_blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def use_example_directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in "race", "bank", "trail":
        shutil.copytree(ROOT / "examples" / name, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@parametrize_pages("console")
def test_console_examples_print_the_documented_output(page):
    for block in find_code_blocks(page, "console"):
        for command, expected_output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            shell_command = command.replace("cargo run -q --release --", "bagdiff")
            process = subprocess.run(
                ["bash", "-c", f"({shell_command}) 2>&1"], capture_output=True, encoding="utf-8"
            )
            assert process.stdout == expected_output, command


@parametrize_pages("pycon")
def test_python_examples_pass(page):
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(find_code_blocks(page, "pycon")), {}, page.name, None, 0
    )
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize("module", [bagdiff, bagdiff._diff])
def test_docstring_examples_pass(module):
    failed, attempted = doctest.testmod(module)
    assert failed == 0 < attempted


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_link_targets_exist():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in list_anchors(target), f"{page.name} links to {path}#{anchor}"
