"""Horizontal positions for a top-down plot, by Reingold and Tilford's algorithm.

Subtrees are as close as their contours allow, and each parent is centered over its children.
"""

from hunt_rs._export.display_tree import DisplayNode


class _Contour:
    """A subtree's (left, right) extent at each depth, deepest first, relative to `shift`."""

    def __init__(self) -> None:
        self.extents: list[tuple[float, float]] = []
        self.shift = 0.0

    def compute_separation(self, right: _Contour) -> float:
        """How far `right` must move so that it does not overlap this contour."""
        pairs = zip(reversed(self.extents), reversed(right.extents), strict=False)
        return max(first[1] - second[0] for first, second in pairs) + self.shift - right.shift

    def merge_contour(self, other: _Contour) -> _Contour:
        """The union of both. Only the shallower is copied, which keeps the layout linear."""
        deep, shallow = (self, other) if len(self.extents) >= len(other.extents) else (other, self)
        offset = shallow.shift - deep.shift
        for depth, (left, right) in enumerate(reversed(shallow.extents), 1):
            deep_left, deep_right = deep.extents[-depth]
            deep.extents[-depth] = min(deep_left, left + offset), max(deep_right, right + offset)
        return deep


def compute_centers(
    nodes: list[DisplayNode], widths: dict[DisplayNode, float]
) -> dict[DisplayNode, float]:
    """The center of each node's box, with the leftmost edge at 0. `nodes` are in preorder."""
    contours: dict[DisplayNode, _Contour] = {}
    offsets: dict[DisplayNode, float] = {}
    for node in reversed(nodes):
        contour = contours.pop(node.children[0]) if node.children else _Contour()
        positions = [0.0]
        for child in node.children[1:]:
            sibling = contours.pop(child)
            positions.append(contour.compute_separation(sibling))
            sibling.shift += positions[-1]
            contour = contour.merge_contour(sibling)
        center = positions[-1] / 2
        offsets.update(zip(node.children, (x - center for x in positions), strict=False))
        contour.shift -= center
        half_width = widths[node] / 2
        contour.extents.append((-half_width - contour.shift, half_width - contour.shift))
        contours[node] = contour
    root_contour = contours[nodes[0]]
    centers = {nodes[0]: -root_contour.shift - min(left for left, _ in root_contour.extents)}
    for node in nodes:
        centers.update((child, centers[node] + offsets[child]) for child in node.children)
    return centers
