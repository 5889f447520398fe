"""A tree as SVG: a box for each node, under the label of the branch that leads to it."""

from html import escape
from itertools import groupby
from typing import NamedTuple
from xml.etree import ElementTree

from hunt_rs._explain.format import TreeFormatter, fix_text_direction
from hunt_rs._export.display_tree import DisplayNode, DisplayTree
from hunt_rs._messages import format_count
from hunt_rs._model.conditions import format_name
from hunt_rs._model.view import TreeView

from .colors import OTHER_COLOR, SCALE, Palette
from .layout import compute_centers
from .text_metrics import estimate_width, format_branch_lines, truncate_text, wrap_text

_MARGIN = 24
_BOX_SPACING = 14
_BAR_HEIGHT = 10
_HEADING_LINE_HEIGHT = 18
_MIN_TEXT_WIDTH, _MAX_TEXT_WIDTH = 72, 210
_MAX_TEXT_LENGTH = 80
_PADDING = 9
_EDGE_HEIGHT = 36
_CAPTION_HEIGHT = 20
_LINE_HEIGHT = 16
_NOTE_LINE_HEIGHT = 19
_MAX_EDGE_WIDTH = 16
_MIN_CONTENT_WIDTH = 480
_TITLE_SIZE, _HEADING_SIZE, _LABEL_SIZE, _DETAIL_SIZE = 18, 15, 13, 12
# XML attributes carry the light theme, for programs that ignore style sheets. The plot has its own
# background, so it stays readable on a page whose theme is not the system's.
_TEXT_COLOR, _MUTED_COLOR, _BACKGROUND, _BORDER_COLOR = "#1c2128", "#57606a", "#ffffff", "#c4cad1"
_DARK_THEME = (
    "<style>@media (prefers-color-scheme:dark){"
    ".hunt-tree .background{fill:#161b22}.hunt-tree text{fill:#e6edf3}"
    ".hunt-tree path{stroke-opacity:1}"
    ".hunt-tree .muted{fill:#a5afba}.hunt-tree .border{stroke:#545d68}}</style>"
)


class SvgDocument(NamedTuple):
    text: str
    width: int
    height: int

    @property
    def visible_text(self) -> str:
        elements = ElementTree.fromstring(self.text).iterfind(".//{*}text")
        return "".join(element.text or "" for element in elements)


def draw_svg(view: TreeView, max_depth: int | None, max_leaves: int | None) -> SvgDocument:
    display_tree = DisplayTree(view, max_depth, max_leaves)
    palette, nodes = Palette(view, display_tree), display_tree.nodes
    boxes = {node: _Box(view, node) for node in nodes}
    widths = {node: box.outer_width + _BOX_SPACING for node, box in boxes.items()}
    centers = compute_centers(nodes, widths)
    tree_width = max(centers[node] + widths[node] / 2 for node in boxes)
    content_width = max(tree_width, _MIN_CONTENT_WIDTH)

    title, y, elements = display_tree.formatter.format_title(), _MARGIN - 10.0, []
    for line in wrap_text(title, content_width, _TITLE_SIZE, bold=True):
        y += _TITLE_SIZE + 6
        elements.append(_draw_text(_MARGIN, y, line, _TITLE_SIZE, bold=True, anchor="start"))
    legend, y = _draw_legend(view, display_tree.formatter, palette, y + 26, content_width)
    elements += legend
    y = _assign_vertical_positions(list(boxes.values()), y) + 12
    for node, box in boxes.items():
        box.x = centers[node] + _MARGIN + (content_width - tree_width) / 2
    for node, box in boxes.items():
        children = [boxes[child] for child in node.children]
        elements += _draw_edges(box, children, palette, nodes[0].row_count)
    elements += [box.draw_node(view, palette) for box in boxes.values()]
    notes = display_tree.format_notes("to_html()")
    if view.labels and (view.is_weighted or view.costs is not None):
        notes.insert(0, "A bar shows the observed classes. A leaf's color is its prediction.")
    for note in notes:
        for line in wrap_text(note, content_width, _DETAIL_SIZE):
            y += _NOTE_LINE_HEIGHT
            elements.append(_draw_text(_MARGIN, y, line, _DETAIL_SIZE, muted=True, anchor="start"))
    width, height = round(content_width + 2 * _MARGIN), round(y + _MARGIN - 4)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="hunt-tree" role="img" '
        f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'style="max-width:100%;height:auto" fill="{_TEXT_COLOR}" '
        f'font-family="Helvetica, Arial, Liberation Sans, sans-serif">',
        f"<title>{escape(title)}</title>{_DARK_THEME}",
        _draw_rect(0, 0, width, height, f'class="background" rx="10" fill="{_BACKGROUND}"'),
        *elements,
        "</svg>\n",
    ]
    return SvgDocument("\n".join(lines), width, height)


class _Box:
    """A node's box and branch label. (`x`, `y`) is the center of the box's top side.

    Edges curve only below `level_bottom`, where they are clear of every box at this depth.
    """

    def __init__(self, view: TreeView, node: DisplayNode) -> None:
        self.node = node
        self.condition = view.conditions.build_condition(node.id) if node.id > 0 else None
        if self.condition and view.is_otherwise_branch(node.id):
            self.label_lines = ["otherwise"]
        else:
            self.label_lines = format_branch_lines(node, self.condition)
        heading = truncate_text(node.heading, _MAX_TEXT_LENGTH)
        self.heading_lines = wrap_text(heading, _MAX_TEXT_WIDTH, _HEADING_SIZE, bold=True)
        self.detail_lines = [
            line
            for text in node.format_details()
            for line in wrap_text(
                truncate_text(text, _MAX_TEXT_LENGTH), _MAX_TEXT_WIDTH, _DETAIL_SIZE
            )
        ]
        self.width = 2 * _PADDING + max(
            _MIN_TEXT_WIDTH,
            *(estimate_width(line, _HEADING_SIZE, bold=True) for line in self.heading_lines),
            *(estimate_width(line, _DETAIL_SIZE) for line in self.detail_lines),
        )
        self.bar_offset = _PADDING + len(self.heading_lines) * _HEADING_LINE_HEIGHT
        self.height = self.bar_offset + _BAR_HEIGHT + len(self.detail_lines) * _LINE_HEIGHT + 8
        outer_lines = [*self.label_lines, node.caption]
        self.outer_width = max(self.width, *(estimate_width(s, _LABEL_SIZE) for s in outer_lines))
        self.x = self.y = self.level_bottom = 0.0

    @property
    def label_top(self) -> float:
        return self.y - len(self.label_lines) * _LINE_HEIGHT - 6

    def draw_node(self, view: TreeView, palette: Palette) -> str:
        node, x, y = self.node, self.x, self.y
        left = x - self.width / 2
        tooltip = f"{node.heading} ({', '.join(node.format_details())})"
        if node.record is not None:
            tooltip = f"{self.condition or 'all rows'}\n{tooltip}"
        elements = [f'<g class="node"><title>{escape(tooltip)}</title>']
        for number, line in enumerate(self.label_lines, 1):
            baseline = self.label_top + number * _LINE_HEIGHT - 1
            elements.append(_draw_text(x, baseline, line, _LABEL_SIZE))
        style = f'class="background border" rx="7" fill="{_BACKGROUND}" stroke="{_BORDER_COLOR}"'
        if node.caption:
            elements.append(_draw_rect(left + 4, y + 4, self.width - 8, self.height, style))
            baseline = y + self.height + 18
            elements.append(_draw_text(x, baseline, node.caption, _DETAIL_SIZE, muted=True))
        elements.append(_draw_rect(left, y, self.width, self.height, style))
        if not node.children:
            color = palette.get_color(node)
            style = f'rx="7" fill="{color}" fill-opacity=".16" stroke="{color}" stroke-width="1.5"'
            elements.append(_draw_rect(left, y, self.width, self.height, style))
        for number, line in enumerate(self.heading_lines, 1):
            baseline = y + 2 + number * _HEADING_LINE_HEIGHT
            elements.append(_draw_text(x, baseline, line, _HEADING_SIZE, bold=True))
        bar_top = y + self.bar_offset
        if node.record is not None and node.row_count:
            segments = _compute_bar_segments(view, node, palette)
            elements += _draw_bar(segments, left + _PADDING, bar_top, self.width - 2 * _PADDING)
        for number, line in enumerate(self.detail_lines, 1):
            baseline = bar_top + _BAR_HEIGHT + number * _LINE_HEIGHT - 1
            elements.append(_draw_text(x, baseline, line, _DETAIL_SIZE, muted=number == 1))
        return "".join(elements) + "</g>"


def _assign_vertical_positions(boxes: list[_Box], y: float) -> float:
    """Sets each box's `y`, starting from `y`, and returns the bottom of the deepest level."""
    for depth, group in groupby(sorted(boxes, key=_get_depth), _get_depth):
        level = list(group)
        if depth:
            y += _EDGE_HEIGHT + max(len(box.label_lines) for box in level) * _LINE_HEIGHT + 6
        height = max(box.height + _CAPTION_HEIGHT * bool(box.node.caption) for box in level)
        for box in level:
            box.y, box.level_bottom = y, y + height
        y += height
    return y


def _get_depth(box: _Box) -> int:
    return box.node.depth


def _draw_edges(
    parent: _Box, children: list[_Box], palette: Palette, total_row_count: int
) -> list[str]:
    """Edges whose widths are proportional to their row counts. They start side by side."""
    widths = [max(_MAX_EDGE_WIDTH * box.node.row_count / total_row_count, 1.5) for box in children]
    scale = min(1, (parent.width - 2 * _PADDING) / (sum(widths) or 1))
    x, top = parent.x - sum(widths) * scale / 2, parent.y + parent.height
    curve_top, curve_bottom = parent.level_bottom, parent.level_bottom + _EDGE_HEIGHT
    middle = curve_top + _EDGE_HEIGHT / 2
    paths = []
    for child, width in zip(children, widths, strict=True):
        start = x + width * scale / 2
        x += width * scale
        paths.append(
            f'<path d="M{start:.1f} {top:.1f}V{curve_top:.1f}C{start:.1f} {middle + 8:.1f} '
            f"{child.x:.1f} {middle - 8:.1f} {child.x:.1f} {curve_bottom:.1f}"
            f'V{child.label_top:.1f}" '
            f'fill="none" stroke="{palette.get_color(child.node)}" stroke-opacity=".6" '
            f'stroke-width="{width:.1f}"/>'
        )
    return paths


def _compute_bar_segments(
    view: TreeView, node: DisplayNode, palette: Palette
) -> list[tuple[float, str]]:
    """(fraction, color) pairs: each class's fraction of the rows, or a value on the scale."""
    assert node.record is not None
    prediction = node.record.prediction
    if not view.labels:
        return [(0.04 + 0.96 * palette.normalize_value(prediction), palette.get_color(node))]
    colors = {**palette.class_colors, int(prediction): palette.get_color(node)}
    row_counts = {index: row_count for index, row_count, _ in view.get_class_counts(node.id)}
    order = sorted(colors, key=lambda index: index != view.positive_class)
    return [(row_counts.get(index, 0) / node.row_count, colors[index]) for index in order]


def _draw_bar(segments: list[tuple[float, str]], x: float, y: float, width: float) -> list[str]:
    elements = [_draw_rect(x, y, width, _BAR_HEIGHT, f'fill="{OTHER_COLOR}" fill-opacity=".3"')]
    for fraction, color in segments:
        if fraction > 0:
            elements.append(_draw_rect(x, y, fraction * width, _BAR_HEIGHT, f'fill="{color}"'))
            x += fraction * width
    return elements


def _draw_legend(
    view: TreeView, formatter: TreeFormatter, palette: Palette, y: float, max_width: float
) -> tuple[list[str], float]:
    """The legend's elements, and the y at which the tree may start."""
    x = float(_MARGIN)
    elements = []
    if not view.labels:
        low, high = map(formatter.format_prediction, (palette.min_value, palette.max_value))
        elements.append(_draw_text(x, y, f"prediction {low}", _LABEL_SIZE, anchor="start"))
        x += estimate_width(f"prediction {low}", _LABEL_SIZE) + 6
        for color in SCALE:
            elements.append(_draw_rect(x, y - 11, 16, 12, f'fill="{color}"'))
            x += 16
        return [*elements, _draw_text(x + 6, y, high, _LABEL_SIZE, anchor="start")], y + 20
    entries = [
        (truncate_text(format_name(view.labels[class_index])), color)
        for class_index, color in palette.class_colors.items()
    ]
    if other_count := len(view.labels) - len(entries):
        entries.append((format_count(other_count, "other class", "other classes"), OTHER_COLOR))
    for name, color in entries:
        width = 18 + estimate_width(name, _LABEL_SIZE)
        if x > _MARGIN and x + width > _MARGIN + max_width:
            x, y = _MARGIN, y + 20
        elements.append(_draw_rect(x, y - 11, 12, 12, f'rx="2" fill="{color}"'))
        elements.append(_draw_text(x + 18, y, name, _LABEL_SIZE, anchor="start"))
        x += width + 16
    return elements, y + 20


def _draw_rect(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {style}/>'


def _draw_text(
    x: float,
    y: float,
    text: str,
    font_size: int,
    *,
    bold: bool = False,
    muted: bool = False,
    anchor: str = "middle",
) -> str:
    style = ' font-weight="bold"' * bold + f' class="muted" fill="{_MUTED_COLOR}"' * muted
    position = f'x="{x:.1f}" y="{y:.1f}" font-size="{font_size}" text-anchor="{anchor}"'
    return f"<text {position}{style}>{escape(fix_text_direction(text))}</text>"
