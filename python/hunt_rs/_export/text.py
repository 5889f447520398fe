"""A tree as indented text. It adds only ASCII, so that it prints in any encoding."""

from hunt_rs._messages import format_count
from hunt_rs._model.view import TreeView

from .display_tree import DisplayTree

# Deeper lines state their depth instead, so the text is linear in the node count.
_MAX_INDENT_DEPTH = 24


def export_text(view: TreeView, max_depth: int | None, max_leaves: int | None) -> str:
    display_tree = DisplayTree(view, max_depth, max_leaves)
    details, predictions = display_tree.details, display_tree.predictions
    captions = display_tree.captions
    lines = [display_tree.formatter.format_title()]
    # The indent of the next node at each depth.
    indents = [""] * (_MAX_INDENT_DEPTH + 1)
    for node_id, depth, is_last, label in display_tree.entries:
        connector = "`-- " if is_last else "|-- "
        if depth > _MAX_INDENT_DEPTH:
            branch = f"{indents[-1]}{connector}[depth {depth}] {label}"
        elif depth:
            indent = indents[depth]
            branch = f"{indent}{connector}{label}"
            if depth < _MAX_INDENT_DEPTH and node_id not in predictions:
                indents[depth + 1] = indent + ("    " if is_last else "|   ")
        else:
            branch = "all rows"
        if node_id in predictions:
            prediction, kind = predictions[node_id], "node" if node_id in captions else "leaf"
            line = f"{branch} -> {prediction} ({kind} {node_id}: {', '.join(details[node_id])})"
        elif node_id >= 0:
            line = f"{branch} (node {node_id}: {', '.join(details[node_id])})"
        else:
            line = f"{branch} ({format_count(display_tree.omissions[node_id].row_count, 'row')})"
        lines.append(f"{line} ... {captions[node_id]}" if node_id in captions else line)
    return "\n".join(lines + display_tree.format_notes("to_text()"))
