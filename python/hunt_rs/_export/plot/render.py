"""The contents of a plot file, in the format that its suffix names."""

import math
from html import escape
from types import ModuleType

from hunt_rs._messages import emit_warning, format_values
from hunt_rs._model.view import TreeView

from .html import export_html
from .svg import SvgDocument, draw_svg

_SUFFIXES = (".svg", ".png", ".pdf", ".html", ".htm")
# Pixels for each SVG unit: the usual resolution, and the least at which the text is legible.
_PNG_SCALE, _MIN_PNG_SCALE = 3.0, 1.0
_MAX_PNG_PIXELS = 50_000_000
_MAX_PNG_SIDE = 32_000
# A noncharacter, which no font has, so it is drawn with the glyph for missing characters.
_NONCHARACTER = "\ufdd0"
# Code points in one block of this size usually belong to one script.
_BLOCK_SIZE = 128


def render_plot(
    view: TreeView, suffix: str, options: dict[str, int | None], default_max_leaves: int
) -> bytes:
    for name in options.keys() - {"max_depth", "max_leaves"}:
        raise TypeError(f"{name} isn't an option of save_plot. Use max_depth or max_leaves.")
    if suffix not in _SUFFIXES:
        raise ValueError(f"path has the suffix {suffix!r}. Use .svg, .png, .pdf or .html.")
    if suffix in (".html", ".htm"):
        for name, value in options.items():
            if value is not None:
                raise ValueError(
                    f"{name} is {value!r}, but an HTML plot always has the whole tree. "
                    f"Omit {name}, or use .svg, .png or .pdf."
                )
        return export_html(view).encode()
    document = draw_svg(
        view, options.get("max_depth"), options.get("max_leaves", default_max_leaves)
    )
    if suffix == ".svg":
        return document.text.encode()
    renderer = _import_renderer(suffix)
    if suffix == ".png":
        content: bytes = renderer.svg_to_png(document.text, scale=_choose_png_scale(document))
    else:
        content = renderer.svg_to_pdf(document.text)
    _check_glyphs(renderer, document.visible_text)
    return content


def _import_renderer(suffix: str) -> ModuleType:
    try:
        import vl_convert
    except ImportError as error:
        raise ImportError(
            f"A {suffix} plot needs the package vl-convert-python. Install the extra "
            "hunt_rs[plot], or save the plot as .svg or .html."
        ) from error
    return vl_convert


def _choose_png_scale(document: SvgDocument) -> float:
    width, height = document.width, document.height
    max_scale = min(math.sqrt(_MAX_PNG_PIXELS / width / height), _MAX_PNG_SIDE / max(width, height))
    if max_scale < _MIN_PNG_SCALE:
        raise ValueError(
            f"The plot is {width:,} by {height:,} pixels, and the limit for a PNG is "
            f"{_MAX_PNG_SIDE:,} a side and {_MAX_PNG_PIXELS:,} in all. "
            "Lower max_leaves or max_depth, or use .svg or .html."
        )
    return min(_PNG_SCALE, max_scale)


def _check_glyphs(renderer: ModuleType, text: str) -> None:
    """Warns of scripts that no installed font has, since the renderer draws them as boxes."""

    def render_character(char: str) -> bytes:
        element = f'<text y="12" font-size="14" font-family="Liberation Sans">{escape(char)}</text>'
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="20" height="16">{element}</svg>'
        content: bytes = renderer.svg_to_png(svg)
        return content

    samples = {
        ord(char) // _BLOCK_SIZE: char
        for char in sorted(set(text))
        if char > "\xff" and char.isprintable()
    }
    missing_glyph = render_character(_NONCHARACTER)
    if missing := [char for char in samples.values() if render_character(char) == missing_glyph]:
        emit_warning(
            f"No installed font has {format_values(missing)}, so the plot shows boxes for such "
            "characters. Install a font for that script, such as Noto Sans, or use .svg or .html."
        )
