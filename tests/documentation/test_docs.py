"""The Python blocks of each page run, top to bottom, from the repository's root."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
OUTPUT_BLOCK = re.compile(r"^```\n\n```text\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_script(script):
    completed_process = subprocess.run(
        [sys.executable, script], cwd=ROOT, capture_output=True, text=True, timeout=300
    )
    assert completed_process.returncode == 0, completed_process.stderr
    return completed_process.stdout


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def extract_script(page):
    """The page's code, with blank lines for its prose, so that line numbers match."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


@pytest.mark.parametrize(
    "page", [p for p in PAGES if extract_script(p)], ids=lambda page: page.name
)
def test_the_examples_of_a_page_print_what_it_shows(page, tmp_path):
    script = tmp_path / f"page_{page.stem}.py"
    script.write_text(extract_script(page), encoding="utf-8")
    output = run_script(script)
    for block in OUTPUT_BLOCK.finditer(page.read_text(encoding="utf-8")):
        assert block[1] in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\(([^)#:\s]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


def test_the_quickstart_prints_a_tree_that_predicts_well():
    output = run_script(ROOT / "examples" / "quickstart.py")
    assert "Gentoo" in output
    assert float(re.search(r"Accuracy on .*: ([\d.]+)%", output)[1]) > 90
