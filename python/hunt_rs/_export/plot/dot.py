"""A tree in Graphviz's DOT language."""

import textwrap

from hunt_rs._export.display_tree import DisplayTree
from hunt_rs._model.view import TreeView

from .colors import Palette

# Graphviz reads backslash escapes and HTML entities inside quoted strings.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_MAX_LINE_LENGTH = 60


def export_dot(view: TreeView, max_depth: int | None, max_leaves: int | None) -> str:
    display_tree = DisplayTree(view, max_depth, max_leaves)
    palette, root = Palette(view, display_tree), display_tree.nodes[0]
    caption = _format_label(display_tree.formatter.format_title(), *display_tree.format_notes())
    lines = [
        "digraph tree {",
        f"  graph [fontname=Helvetica, ordering=out, label={caption}];",
        '  node [fontname=Helvetica, shape=box, style="rounded,filled", fillcolor=white];',
        '  edge [fontname=Helvetica, color="#8c959f", arrowhead=none];',
    ]
    for node in display_tree.nodes:
        attributes = f"label={_format_label(node.heading, *node.format_details(), node.caption)}"
        if not node.children:
            color = palette.get_color(node)
            attributes += f', color="{color}", fillcolor="{color}40"'
        lines.append(f"  {node.id} [{attributes}];")
        for child in node.children:
            label, width = _format_label(child.label), 1 + 7 * child.row_count / root.row_count
            lines.append(f"  {node.id} -> {child.id} [label={label}, penwidth={width:.1f}];")
    return "\n".join([*lines, "}\n"])


def _format_label(*paragraphs: str) -> str:
    """A quoted string. A long one is concatenated from lines, as Graphviz limits each's length."""
    lines: list[str] = []
    for text in filter(None, paragraphs):
        if len(text) <= _MAX_LINE_LENGTH:
            lines.append(text)
        else:
            lines += textwrap.wrap(text, _MAX_LINE_LENGTH, break_on_hyphens=False)
    separator = '\\n" + "' if len(lines) > 8 else "\\n"
    return '"' + separator.join(line.translate(_ESCAPES) for line in lines) + '"'
