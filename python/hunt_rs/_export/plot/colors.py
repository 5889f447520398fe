"""Colors for predictions, from palettes designed for color-vision deficiency."""

from collections import Counter

from hunt_rs._export.display_tree import DisplayNode, DisplayTree
from hunt_rs._model.view import TreeView

# Okabe and Ito's seven, two of Paul Tol's and a violet. Yellow is faint on white, so it is last.
_CLASS_COLORS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#882255",
    "#999933",
    "#6f5bd0",
    "#f0e442",
)
# Viridis, without the ends that have no contrast with a dark or a white background.
SCALE = ("#414487", "#355f8d", "#2a788e", "#21918c", "#22a884", "#44bf70", "#7ad151", "#bddf26")
OTHER_COLOR = "#8c959f"


class Palette:
    """Colors for one plot. With more classes than colors, the most predicted classes get them."""

    def __init__(self, view: TreeView, display_tree: DisplayTree) -> None:
        predictions = [node.record.prediction for node in display_tree.nodes if node.record]
        self.min_value, self.max_value = min(predictions), max(predictions)
        class_indices = list(range(len(view.labels)))
        if len(class_indices) > len(_CLASS_COLORS):
            row_counts: Counter[int] = Counter()
            for node in display_tree.nodes:
                if node.record and not node.children:
                    row_counts[int(node.record.prediction)] += node.row_count
            if view.positive_class is not None:
                row_counts[view.positive_class] = display_tree.nodes[0].row_count + 1
            class_indices = sorted(dict(row_counts.most_common(len(_CLASS_COLORS))))
        if len(class_indices) == 2 and view.positive_class == 0:
            class_indices.reverse()  # The positive class is orange.
        self.class_colors = dict(zip(class_indices, _CLASS_COLORS, strict=False))

    def normalize_value(self, value: float) -> float:
        """Maps `min_value` to 0 and `max_value` to 1. The halving prevents overflow."""
        half_range = self.max_value / 2 - self.min_value / 2
        return (value / 2 - self.min_value / 2) / half_range if half_range > 0 else 0.5

    def get_color(self, node: DisplayNode) -> str:
        if node.record is None:
            return OTHER_COLOR
        if self.class_colors:
            return self.class_colors.get(int(node.record.prediction), OTHER_COLOR)
        position = self.normalize_value(node.record.prediction)
        return SCALE[min(int(position * len(SCALE)), len(SCALE) - 1)]
