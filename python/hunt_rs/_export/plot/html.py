"""A tree as one self-contained page. Its nodes are embedded as JSON, which `page.html` renders."""

import json
from importlib.resources import files
from typing import Any

from hunt_rs._explain.format import TreeFormatter, fix_text_direction
from hunt_rs._export.display_tree import DisplayNode, DisplayTree
from hunt_rs._model.conditions import format_name
from hunt_rs._model.view import TreeView

from .colors import OTHER_COLOR, Palette


def export_html(view: TreeView) -> str:
    display_tree = DisplayTree(view, None, None)
    palette, formatter = Palette(view, display_tree), display_tree.formatter
    data = {
        "title": fix_text_direction(formatter.format_title()),
        "notes": display_tree.format_notes(),
        "isWeighted": view.is_weighted,
        "positiveClass": view.positive_class,
        "classes": [
            [format_name(label), palette.class_colors.get(index, OTHER_COLOR)]
            for index, label in enumerate(view.labels)
        ],
        "otherColor": OTHER_COLOR,
        "nodes": [_serialize_node(view, node, formatter, palette) for node in display_tree.nodes],
    }
    # With no "<", nothing in the data can end its script element.
    document = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return page.replace("TREE_DATA", document)


def _serialize_node(
    view: TreeView, node: DisplayNode, formatter: TreeFormatter, palette: Palette
) -> list[Any]:
    """A node's fields, in the order that the page unpacks. Only leaves carry class counts."""
    record = node.record
    assert record is not None
    bar: Any = []
    if not view.labels:
        bar = round(palette.normalize_value(record.prediction), 3)
    elif not record.child_count:
        bar = view.get_class_counts(node.id)
    return [
        node.id,
        node.depth,
        fix_text_direction(node.label) or "all rows",
        formatter.format_prediction(record.prediction),
        fix_text_direction(", ".join(node.details[1:])),
        palette.get_color(node),
        node.row_count,
        f"{record.weight:.10g}",
        f"{record.impurity:.4g}",
        bar,
    ]
