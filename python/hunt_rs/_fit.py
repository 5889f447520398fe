"""The functions that take a training table: `fit`, `rank_splits` and `trace_fit`."""

# Or `inspect.signature` would evaluate the names that only type checkers import.
from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from . import _core
from ._options import Options, check_flag, check_options, format_option_docs
from ._training import encode_training_input
from ._tree import Tree

if TYPE_CHECKING:
    from ._edit.ranking import Ranking
    from ._edit.trace import Trace


def fit(X: Any, y: Any, **options: Unpack[Options]) -> Tree:
    """Grows a decision tree by Hunt's algorithm. For use on new data, pass `prune="auto"`.

    `X` is a pandas, polars or Arrow table, a 2-D array, a dict of columns, a list of rows or a
    list of dicts. `y` is labels or numbers, or the name of a column of `X`. Rows pair by position.
    """
    return fit_with_kernels(X, y, options, None)


def fit_with_kernels(
    X: Any, y: Any, options: Mapping[str, Any], kernel_config: _core.KernelConfig | None
) -> Tree:
    """`fit`. Tests pass a `kernel_config` to force each fast path."""
    checked_options = check_options(options)
    training_input = encode_training_input(X, y, checked_options)
    core, schema, cv_rows = training_input.fit_tree(checked_options.get("progress"), kernel_config)
    return Tree(core, schema, cv_rows, training_input.core_options.get("threads"))


def rank_splits(
    X: Any, y: Any, *, all_thresholds: bool = False, **options: Unpack[Options]
) -> Ranking:
    """Each feature's best split at the root, best first. Takes the arguments of `fit`.

    A feature with no valid split, such as a constant one, is omitted. With `all_thresholds`, a
    continuous feature has an entry for each of its thresholds.
    """
    from ._edit.ranking import build_ranking

    all_thresholds = check_flag("all_thresholds", all_thresholds)
    return build_ranking(encode_training_input(X, y, check_options(options)), all_thresholds)


def trace_fit(X: Any, y: Any, *, all_thresholds: bool = False, **options: Unpack[Options]) -> Trace:
    """The steps of Hunt's algorithm, one for each node, which print as a worked solution.

    Takes the arguments of `fit`, whose result is the trace's `tree`. `all_thresholds` is as in
    `rank_splits`.
    """
    from ._edit.trace import Step, Trace, TracedFit

    all_thresholds, checked_options = (
        check_flag("all_thresholds", all_thresholds),
        check_options(options),
    )
    training_input = encode_training_input(X, y, checked_options)
    core, cv_rows = training_input.fit_encoded_tree(checked_options.get("progress"))
    tree = Tree(
        *training_input.decode_tree(core), cv_rows, training_input.core_options.get("threads")
    )
    traced_fit = TracedFit(tree._view, core, training_input, all_thresholds)
    trace = Trace(Step(traced_fit, node_id) for node_id in traced_fit.preorder)
    trace.tree = tree
    return trace


fit.__doc__ = f"{fit.__doc__}\n{format_option_docs()}"
