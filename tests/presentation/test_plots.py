"""SVG, HTML and DOT, as read by an XML parser, Chromium and Graphviz."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import hunt_rs
from support.export_data import (
    SPECIAL_LEVELS,
    SPECIAL_NAMES,
    fit_special_text_tree,
    list_nodes,
    make_random_case,
)

ROOT = Path(__file__).resolve().parents[2]
# Unprintable text is shown as Python would quote it.
EXPECTED_TEXTS = [
    *SPECIAL_NAMES,
    *(v if v.isprintable() else repr(v) for v in SPECIAL_LEVELS),
    "<b>3</b>",
]
BOUNDS = """selector => [...document.querySelectorAll(selector)].map(element => {
    const {left, top, right, bottom} = element.getBoundingClientRect();
    return [left, top, right, bottom];
})"""
POINTS_ON_EDGES = """[...document.querySelectorAll("path")].flatMap(path =>
    [0.1, 0.3, 0.5, 0.7, 0.9].map(part => path.getPointAtLength(part * path.getTotalLength())
        .matrixTransform(path.getScreenCTM())).map(({x, y}) => [x, y]))"""


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    if executable is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_document(browser, tmp_path):
    """Opens a document, and at the end checks that it raised nothing and fetched nothing."""
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda r: r.url.startswith(tmp_path.as_uri()) or errors.append(r.url))

    def load_page(text, name):
        (tmp_path / name).write_text(text, encoding="utf-8")
        page.goto((tmp_path / name).as_uri())
        return page

    yield load_page
    page.close()
    assert errors == []


def extract_svg_text(svg):
    return "\n".join(node.text for node in ElementTree.fromstring(svg).findall(".//{*}text"))


def run_graphviz(source, output):
    if shutil.which("dot") is None:
        pytest.skip("Graphviz is not installed")
    process = subprocess.run(["dot", f"-T{output}"], input=source.encode(), capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")
    return process.stdout


def test_special_text_is_escaped_in_svg():
    text = extract_svg_text(fit_special_text_tree().to_svg())
    assert [item for item in EXPECTED_TEXTS if item not in text] == []


def test_special_text_is_escaped_in_graphviz():
    text = extract_svg_text(run_graphviz(fit_special_text_tree().to_dot(), "svg"))
    assert [item for item in EXPECTED_TEXTS if item not in text] == []


def test_special_text_is_escaped_in_the_page(open_document):
    page = open_document(fit_special_text_tree().to_html(), "tree.html")
    text = page.inner_text("main")
    assert [item for item in EXPECTED_TEXTS if item not in text] == []
    assert page.locator("img, b").count() == 0


@pytest.mark.parametrize("seed", range(4))
def test_graphviz_finds_the_trees_own_edges(seed):
    tree = make_random_case(seed)[0]
    graph = json.loads(run_graphviz(tree.to_dot(), "dot_json"))
    nodes = [tree.node(int(item["name"])) for item in graph["objects"]]
    actual = {(nodes[edge["tail"]], nodes[edge["head"]]) for edge in graph["edges"]}
    expected = {(node, child) for node in list_nodes(tree) for child in node.children}
    assert {edge for edge in expected if edge[1].n_samples} <= actual <= expected


def test_graphviz_takes_a_very_long_list_of_levels():
    levels = [f"level number {index}" for index in range(3000)] * 2
    tree = hunt_rs.fit({"c": levels}, np.arange(6000) % 2)
    assert len(json.loads(run_graphviz(tree.to_dot(), "dot_json"))["edges"]) == 2


@pytest.mark.parametrize("seed", range(7))
def test_nothing_overlaps_in_svg(open_document, seed):
    tree = make_random_case(seed)[0] if seed else fit_special_text_tree()
    page = open_document(tree.to_svg(max_leaves=[16, None][seed % 2]), "tree.svg")
    [frame] = page.evaluate(BOUNDS, "svg")
    boxes = page.evaluate(BOUNDS, "g.node, svg > text")
    assert len(boxes) > 3
    for left, top, right, bottom in boxes:
        assert frame[0] <= left < right <= frame[2]
        assert frame[1] <= top < bottom <= frame[3]
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    text_bounds = page.evaluate(BOUNDS, "text")
    for x, y in page.evaluate(POINTS_ON_EDGES):
        assert not any(
            left < x < right and top < y < bottom for left, top, right, bottom in text_bounds
        )


def test_an_abridged_svg_reports_hidden_nodes():
    rng = np.random.default_rng(0)
    tree = hunt_rs.fit(rng.random((500, 3)), rng.integers(0, 15, 500))
    svg = tree._repr_svg_()
    assert svg.count('class="node"') == 31
    assert f"Abridged to 31 of {2 * tree.n_leaves - 1} nodes" in extract_svg_text(svg)
    assert "other classes" in extract_svg_text(svg)


@pytest.mark.parametrize("y", [["a", "a"], [1.5, 1.5]])
def test_a_root_only_tree_is_drawn(open_document, y):
    tree = hunt_rs.fit({"x": [0, 1]}, y)
    assert f"\n{y[0]}\n" in extract_svg_text(tree.to_svg())
    assert f"\n{y[0]}\n" in "\n" + extract_svg_text(run_graphviz(tree.to_dot(), "svg"))
    assert str(y[0]) in open_document(tree.to_html(), "tree.html").inner_text("main")


def test_html_collapses_subtrees_and_shows_details(open_document):
    tree = hunt_rs.fit({"age": [20, 20, 20, 40, 50]}, ["no", "no", "no", "yes", "no"])
    page = open_document(tree.to_html(), "tree.html")
    assert page.locator(".row").count() == 5
    page.click("#fold-2")
    assert page.locator(".row").count() == 3
    details = " ".join(page.inner_text("aside").split())
    assert "Observed yes 1 50% no 1 50% Path age > 30" in details
    page.keyboard.press("Enter")
    assert page.locator(".row").count() == 5


@pytest.mark.parametrize("deep", [False, True])
def test_the_page_reaches_the_last_of_ten_thousand_leaves(open_document, deep):
    x = np.arange(10_000)
    tree = hunt_rs.fit({"x": x}, x % 2 if deep else x + 0.5)
    assert tree.n_leaves == 10_000
    page = open_document(tree.to_html(), "tree.html")
    page.click("#expand")
    page.evaluate("document.querySelector('main').scrollTop = 1e9")
    leaf = tree.apply({"x": 9_999})[0]
    page.click(f"#node-{leaf}")
    assert f"Leaf {leaf}" in page.inner_text("aside")
    assert page.locator(".row").count() < 200
    page.click("#collapse")
    assert page.locator(".row").count() == 3


def test_the_plot_in_the_docs_is_current():
    tree = hunt_rs.fit(pd.read_csv(ROOT / "examples/penguins.csv"), "species", max_leaf_nodes=6)
    assert (ROOT / "docs/penguins.svg").read_text(encoding="utf-8") == tree.to_svg(), (
        "redraw it as docs/explaining.md shows"
    )


def test_a_right_to_left_name_keeps_its_thresholds_in_order(open_document):
    tree = hunt_rs.fit({"גיל": [10, 30, 50]}, ["a", "b", "a"], max_intervals=3)
    page = open_document(tree.to_html(), "tree.html")
    positions = page.evaluate("""() => {
        const text = document.querySelector("#node-2").firstChild, range = new Range();
        return ["20", "גיל", "40"].map(part => {
            range.setStart(text, text.data.indexOf(part));
            range.setEnd(text, text.data.indexOf(part) + 1);
            return range.getBoundingClientRect().left;
        });
    }""")
    assert positions == sorted(positions)
