"""Plot files in each format."""

import sys

import numpy as np
import pytest
from PIL import Image

import hunt_rs
from support.export_data import fit_special_text_tree

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def tree():
    return hunt_rs.fit({"Возраст": np.arange(40)}, np.arange(40) % 2)


def test_svg_and_html_files_equal_the_strings(tree, tmp_path):
    for name, options, expected in [
        ("tree.svg", {}, tree.to_svg()),
        ("tree.SVG", {"max_leaves": None, "max_depth": 20}, tree.to_svg(20, None)),
        ("tree.html", {}, tree.to_html()),
    ]:
        tree.save_plot(tmp_path / name, **options)
        assert (tmp_path / name).read_text(encoding="utf-8") == expected


def test_a_png_has_the_text_and_the_colors(tmp_path):
    hunt_rs.fit({"Возраст": [0, 1]}, ["a", "b"]).save_plot(str(tmp_path / "tree.png"))
    with Image.open(tmp_path / "tree.png") as image:
        assert image.width > 1000
        colors = {color[:3] for _, color in image.getcolors(1 << 20)}
    assert {(0x1C, 0x21, 0x28), (0x00, 0x72, 0xB2), (0xE6, 0x9F, 0x00), (255, 255, 255)} <= colors


def test_a_pdf_embeds_its_font(tmp_path):
    fit_special_text_tree().save_plot(tmp_path / "tree.pdf")
    content = (tmp_path / "tree.pdf").read_bytes()
    assert content.startswith(b"%PDF-")
    assert b"/FontFile" in content


def test_a_character_without_a_font_is_reported(tmp_path):
    rare_character = "\N{NUSHU CHARACTER-1B170}"
    with pytest.warns(UserWarning, match=f"No installed font has '{rare_character}',"):
        hunt_rs.fit({f"Долг ≤ {rare_character}": [0, 1]}, [0, 1]).save_plot(tmp_path / "tree.png")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tree.jpg", {}, r"'\.jpg'"),
        ("tree", {}, "suffix"),
        ("tree.html", {"max_depth": 2}, "max_depth is 2"),
        ("tree.svg", {"dpi": 2}, "dpi"),
        ("tree.png", {"max_leaves": 1}, "max_leaves"),
    ],
)
def test_bad_arguments_write_nothing(tree, tmp_path, name, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tree.save_plot(tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


def test_an_oversized_png_is_rejected(tmp_path):
    tree = hunt_rs.fit({"x": np.arange(400)}, np.arange(400) % 2)
    with pytest.raises(ValueError, match="Lower max_leaves"):
        tree.save_plot(tmp_path / "tree.png", max_leaves=None)


def test_a_missing_renderer_names_the_extra(tree, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    with pytest.raises(ImportError, match=r"hunt_rs\[plot\]"):
        tree.save_plot(tmp_path / "tree.pdf")
