"""A tree as a CASE expression.

Engines limit how deeply CASE may nest, but not the number of its arms. So each node's child with
the deepest nesting continues in the same CASE, and only the others nest. The nesting is then at
most log2 of the leaf count, and past `_MAX_NESTING` predicates are joined by AND instead.
"""

from collections.abc import Iterator
from typing import NamedTuple

from hunt_rs._model.view import TreeView

# SQLite's parser allows 18. The rest is for predicates, and for an enclosing query.
_MAX_NESTING = 8


class _Subtree(NamedTuple):
    """A subtree that is still to be written as arms of a CASE."""

    node_id: int
    nesting: int
    #: The predicates that its rows satisfy, in addition to matching no earlier arm.
    conjuncts: tuple[str, ...] = ()


def format_case(
    view: TreeView, predicates: list[str], leaf_literals: dict[int, str], first_arms: list[str]
) -> str:
    """An expression for each row's leaf literal. `predicates[id]` selects a node's branch.

    `first_arms` precede the tree's own arms.
    """
    literals, inline_children = _plan_nesting(view, leaf_literals)
    if 0 in literals:
        return literals[0]
    tree_lines = _generate_lines(view, predicates, literals, inline_children)
    return "\n  ".join(["CASE", *(f"  {arm}" for arm in first_arms), *tree_lines, "END"])


def _generate_lines(
    view: TreeView, predicates: list[str], literals: dict[int, str], inline_children: dict[int, int]
) -> Iterator[str]:
    stack: list[str | _Subtree] = [_Subtree(0, 1)]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield item
            continue
        node_id, nesting, conjuncts = item
        indent = "  " * nesting
        if node_id in literals:
            clause = f"WHEN {' AND '.join(conjuncts)} THEN" if conjuncts else "ELSE"
            yield f"{indent}{clause} {literals[node_id]}"
            continue
        stack.append(_Subtree(inline_children[node_id], nesting, conjuncts))
        for child in reversed(view.get_children(node_id)):
            if child == inline_children[node_id]:
                continue
            if child in literals or nesting == _MAX_NESTING:
                stack.append(_Subtree(child, nesting, (*conjuncts, predicates[child])))
            else:
                first_line = f"{indent}WHEN {predicates[child]} THEN CASE"
                stack += f"{indent}END", _Subtree(child, nesting + 1), first_line


def _plan_nesting(
    view: TreeView, leaf_literals: dict[int, str]
) -> tuple[dict[int, str], dict[int, int]]:
    """The literal of each constant subtree, and each other node's child that is not nested."""
    literals = dict(leaf_literals)
    inline_children = {}
    nestings = [0] * view.node_count
    for node_id, split in reversed(list(enumerate(view.splits))):
        if split is None:
            continue
        children = view.get_children(node_id)
        literal = literals.get(children[0])
        if literal is not None and all(literals.get(child) == literal for child in children):
            literals[node_id] = literal
            continue
        # The inline child needs no predicate. On a tie, omit the longest: that of missing values.
        inline = max([children[split.missing_branch], *children], key=nestings.__getitem__)
        inline_children[node_id] = inline
        nestings[node_id] = max(nestings[child] + (child != inline) for child in children)
    return literals, inline_children
