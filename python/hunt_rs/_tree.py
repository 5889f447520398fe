"""The fitted tree: the core's nodes, and the schema that maps them to names and values."""

# Or `inspect.signature` would evaluate the names that only type checkers import.
from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._data.readers.single_row import read_single_row
from ._data.scoring import compute_accuracy, compute_r2
from ._data.table_encoder import TableEncoder
from ._model.node import Node
from ._model.view import TreeView
from ._options import Options, check_flag, check_integer, check_number
from ._results import CvRow, CvTable, PruningPath

if TYPE_CHECKING:
    import onnx

    from ._core import Tree as Core
    from ._data.row_encoder import RowEncoder
    from ._edit.ranking import Ranking
    from ._edit.rows import LabeledRows
    from ._evaluation.evaluator import LeafEvaluator
    from ._evaluation.table import LeafTable
    from ._explain.paths import Explanation, PathExplainer
    from ._explain.rules import Rules
    from ._schema import Schema

_MAX_PRINTED_LEAVES = 40
_MAX_PLOTTED_LEAVES = 16


class Tree:
    """A decision tree, from `hunt_rs.fit` or `hunt_rs.load`. Immutable, and safe across threads.

    Methods that take `X` accept whatever `fit` does, and a dict of scalars as one row.
    """

    _core: Core
    _schema: Schema
    _cv_rows: tuple[tuple[float, int, float], ...]
    _threads: int | None

    def __init__(
        self,
        core: Core,
        schema: Schema,
        cv_rows: Iterable[tuple[float, int, float]] = (),
        threads: int | None = None,
    ) -> None:
        vars(self).update(_core=core, _schema=schema, _cv_rows=tuple(cv_rows), _threads=threads)

    # Properties

    @property
    def classes(self) -> NDArray[Any] | None:
        """The sorted labels. None for regression."""
        return self._schema.classes

    @property
    def positive_class(self) -> Any:
        """The class whose rate the outputs report: the one given to `fit`, or the rarer of two."""
        index = self._view.positive_class
        return None if index is None else self._view.labels[index]

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self._schema.features]

    @property
    def criterion(self) -> str:
        return self._core.criterion

    @property
    def n_leaves(self) -> int:
        """The number of leaves that have training rows."""
        return self._view.leaf_count

    @property
    def depth(self) -> int:
        """The number of splits on the longest path. A root-only tree has depth 0."""
        return self._view.depth

    @property
    def feature_importances(self) -> dict[str, float]:
        """Each feature's fraction of the total impurity decrease."""
        return self._importances.copy()

    @property
    def cv_table(self) -> CvTable:
        """Cross-validated loss by leaf count. Empty unless the fit was cross-validated."""
        return CvTable(map(CvRow._make, self._cv_rows), self.n_leaves)

    @property
    def root(self) -> Node:
        return Node(self._view, 0, self.node)

    def node(self, id: int) -> Node:
        """The node with an id, such as one from `apply`."""
        return Node(self._view, self._check_node_id(id, "id"), self.node)

    # Prediction

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's label, in the type given to `fit`, or its number."""
        classes, row = self._schema.classes, read_single_row(X)
        if row is not None and (codes := self._row_encoder.encode_row(row)) is not None:
            value = self._core.route_row(codes)[1]
            if classes is None:
                return np.array([value])
            index = int(value)
            return classes[index : index + 1].copy()
        blocks, row_count = self._encoder.encode_input(X)
        if classes is None:
            return self._core.predict(blocks, row_count, self._threads)
        return self._core.predict_labels(classes, blocks, row_count, self._threads)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Probabilities, shaped (rows, classes), in the order of `classes`."""
        if self.classes is None:
            raise ValueError(
                "A regression tree has no probabilities. Use predict, or fit with "
                'task="classification".'
            )
        return self._core.predict_proba(*self._encode_input(X))

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The id of each row's leaf."""
        return self._core.apply(*self._encode_input(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression. `y` may name a column of `X`."""
        blocks, target, weights = self._encode_labeled(X, y, sample_weight, "score")
        predicted = self._core.predict(blocks, len(target), self._threads)
        return (compute_r2 if self.classes is None else compute_accuracy)(
            predicted, target, weights
        )

    # Pruning

    def pruning_path(self) -> PruningPath:
        """Each alpha of cost-complexity pruning, with its subtree's impurity and leaf count."""
        alphas, impurities, leaves = self._core.pruning_path()
        return PruningPath(np.array(alphas), np.array(impurities), np.array(leaves, np.int64))

    def prune(
        self,
        *,
        ccp_alpha: float | None = None,
        max_leaf_nodes: int | None = None,
        validation: tuple[Any, Any] | None = None,
        sample_weight: Any = None,
    ) -> Tree:
        """A smaller tree, with no refit. Give one of these:

        - `ccp_alpha`: the penalty for each leaf, on scikit-learn's scale.
        - `max_leaf_nodes`: the maximum leaf count.
        - `validation=(X, y)`: held-out rows. Splits that don't lower their error are removed.
          Errors count with `sample_weight`, and with the fit's class weights and costs.
        """
        count = sum(option is not None for option in (ccp_alpha, max_leaf_nodes, validation))
        if count != 1:
            raise ValueError(
                f"prune got {count} options. Give one of ccp_alpha, max_leaf_nodes and validation."
            )
        if sample_weight is not None and validation is None:
            raise ValueError("sample_weight weights the rows of validation. Pass both, or neither.")
        if ccp_alpha is not None:
            core = self._core.prune_at(check_number("ccp_alpha", ccp_alpha))
        elif max_leaf_nodes is not None:
            core = self._core.prune_to(check_integer("max_leaf_nodes", max_leaf_nodes, 1))
        elif isinstance(validation, tuple | list) and len(validation) == 2:
            core = self._core.prune_on(
                *self._encode_labeled(*validation, sample_weight, "validation")
            )
        else:
            raise TypeError(f"validation is a {type(validation).__name__}. Pass a pair, (X, y).")
        return Tree(core, self._schema, threads=self._threads)

    # Editing. The criterion, costs, class weights and constraints come from the tree. A method
    # that takes rows recounts the whole tree from them, and its `y` may name a column of `X`.

    def rank_splits(
        self,
        X: Any,
        y: Any,
        node_id: int = 0,
        *,
        all_thresholds: bool = False,
        **options: Unpack[Options],
    ) -> Ranking:
        """Each feature's best split for the rows that reach a node, as `hunt_rs.rank_splits`.

        `options` are those of `fit`, such as `sample_weight` and `min_samples_leaf`.
        """
        from ._edit.ranking import build_ranking
        from ._edit.rows import check_node_options

        node_id, checked_options = self._check_node_id(node_id), check_node_options(options)
        rows = self._read_rows(X, y, options.get("sample_weight"))
        node_input = rows.encode_node(node_id, range(self._core.n_features), checked_options)
        return build_ranking(node_input, check_flag("all_thresholds", all_thresholds))

    def split_node(
        self,
        X: Any,
        y: Any,
        node_id: int,
        feature: str | int,
        threshold: Any = None,
        values: Any = None,
        sample_weight: Any = None,
    ) -> Tree:
        """A tree in which a node has this split, with two leaves below it.

        Rows go left if `feature` is at most `threshold`, or is among the categories `values`.
        With neither argument, the split is the feature's best.
        """
        from ._edit.subtrees import split_node

        node_id, rows = self._check_node_id(node_id), self._read_rows(X, y, sample_weight)
        return Tree(*split_node(rows, node_id, feature, threshold, values), (), self._threads)

    def grow_node(self, X: Any, y: Any, node_id: int, **options: Unpack[Options]) -> Tree:
        """A tree in which a node's subtree is grown again, from the rows that reach it.

        Limits and pruning come only from `options`, named as in `fit` and counted from the node.
        """
        from ._edit.rows import check_node_options
        from ._edit.subtrees import grow_node

        node_id, checked_options = self._check_node_id(node_id), check_node_options(options)
        rows = self._read_rows(X, y, options.get("sample_weight"))
        return Tree(*grow_node(rows, node_id, checked_options), self._threads)

    def collapse_node(self, node_id: int) -> Tree:
        """A tree in which a node is a leaf."""
        core = _core.collapse_node(self._core, self._check_node_id(node_id))
        return Tree(core, self._schema, threads=self._threads)

    def merge_leaves(self) -> Tree:
        """A tree in which every subtree whose leaves all predict one class is a single leaf."""
        if self.classes is None:
            raise ValueError(
                "merge_leaves needs classes, but this is a regression tree. Use prune or "
                "collapse_node."
            )
        return Tree(_core.merge_leaves(self._core), self._schema, threads=self._threads)

    def refit_nodes(self, X: Any, y: Any, sample_weight: Any = None) -> Tree:
        """A tree with the same splits and node ids, and with counts and values from these rows.

        A node that no row reaches takes its parent's value.
        """
        rows = self._read_rows(X, y, sample_weight)
        core = rows.refit_nodes(self._core, self._encoder.encode_table(rows.table))
        return Tree(core, self._schema, threads=self._threads)

    # Explanation

    def rules(self) -> Rules:
        """One `Rule` a leaf. Every possible row meets exactly one."""
        from ._explain.rules import build_rules

        return build_rules(self._view)

    def explain(self, row: Any) -> Explanation:
        """The path of one row: a dict, a flat sequence, a pandas Series or a one-row table."""
        codes = self._row_encoder.encode_row(row)
        if codes is None:
            codes, values = self._encoder.encode_row(row)
        else:
            values = self._row_encoder.get_values(row) or []
        return self._explainer.explain_row(self._core.route_row(codes)[0], codes, values)

    def evaluate_leaves(self, X: Any, y: Any = None, sample_weight: Any = None) -> LeafTable:
        """One named tuple a leaf: its share of these rows, and the drift from training.

        With `y`, which may name a column, it adds each leaf's rate or mean, with a 95% interval
        and its lift. The result prints as a table, and its `summary` has the overall figures.
        """
        from ._evaluation.inputs import read_evaluation_input

        table, target, weights = read_evaluation_input(X, y, sample_weight)
        blocks = self._encoder.encode_table(table)
        leaf_ids = self._core.apply(blocks, table.row_count, self._threads)
        return self._evaluator.evaluate_rows(leaf_ids, target, weights)

    def shap_values(self, X: Any) -> NDArray[np.float64]:
        """Exact path-dependent SHAP values, shaped (rows, features) or (rows, features, classes).

        With `expected_value` they sum to `predict_proba`, or to `predict` for regression.
        """
        values = self._core.shap_values(*self._encode_input(X))
        return values[:, :, 0] if self.classes is None else values

    @property
    def expected_value(self) -> NDArray[np.float64] | float:
        """The mean output over the training rows: probabilities, or a number."""
        expected = self._core.expected_value()
        return float(expected[0]) if self.classes is None else expected

    def to_text(self, max_depth: int | None = None, max_leaves: int | None = None) -> str:
        """The tree as indented lines, whole unless a limit is given."""
        from ._export.text import export_text

        return export_text(self._view, max_depth, max_leaves)

    def to_svg(
        self, max_depth: int | None = None, max_leaves: int | None = _MAX_PLOTTED_LEAVES
    ) -> str:
        """A plot of the splits of highest gain. `max_leaves=None` draws them all."""
        from ._export.plot.svg import draw_svg

        return draw_svg(self._view, max_depth, max_leaves).text

    def to_html(self) -> str:
        """The whole tree as one self-contained page, with collapsible subtrees and node details."""
        from ._export.plot.html import export_html

        return export_html(self._view)

    def to_dot(self, max_depth: int | None = None, max_leaves: int | None = None) -> str:
        """The tree for Graphviz, whole unless a limit is given."""
        from ._export.plot.dot import export_dot

        return export_dot(self._view, max_depth, max_leaves)

    def save_plot(self, path: str | os.PathLike[str], **options: int | None) -> None:
        """Writes a plot as SVG, PNG, PDF or HTML, by the suffix of `path`.

        `options` are `max_depth` and `max_leaves`, as for `to_svg`. An HTML page has the whole
        tree. PNG and PDF need the `plot` extra.
        """
        from ._export.plot.render import render_plot
        from ._io import get_suffix, write_atomically

        write_atomically(
            path, render_plot(self._view, get_suffix(path), options, _MAX_PLOTTED_LEAVES)
        )

    # Export

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the tree as versioned JSON, for `hunt_rs.load`. A failure keeps any old file."""
        from ._io import serialize_model, write_model_file

        write_model_file(path, serialize_model(self._core, self._schema, self._cv_rows))

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str | None = None,
        output: str | Sequence[str] = "prediction",
        column_names: Mapping[str, str | Sequence[str]] | None = None,
    ) -> str:
        """A `SELECT` of the table's columns and the tree's outputs.

        - `table`: a name, or a tuple such as `("schema", "name")`.
        - `dialect`: "sqlite", "duckdb", "postgres", "mysql", "spark", "snowflake" or "bigquery".
          With None, the query is correct on the first three. A tree on which those differ, such
          as one that splits on dates, is then a ValueError.
        - `output`: "prediction", "leaf" or "proba", or a tuple of them.
        - `column_names`: a dict from an output to its column's name. For "proba", a prefix or
          one name for each class.
        """
        from ._export.sql import build_query

        return build_query(self._view, table, dialect, output, column_names)

    def to_onnx(self) -> onnx.ModelProto:
        """An ONNX model with one input for each feature used. Needs the `onnx` package."""
        from ._export.onnx import build_model

        return build_model(self._view)

    def __reduce__(self) -> tuple[Any, ...]:
        return loads, (self.__getstate__(),)

    # skops stores the state, and ignores `__reduce__`.
    def __getstate__(self) -> bytes:
        from ._io import serialize_pickle_state

        return serialize_pickle_state(self._core, self._schema, self._cv_rows)

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(vars(loads(state)))

    def __copy__(self) -> Tree:
        return self

    def __deepcopy__(self, memo: object) -> Tree:
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Tree is immutable. Use fit or prune to get another.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __str__(self) -> str:
        return self.to_text(max_leaves=_MAX_PRINTED_LEAVES)

    def __repr__(self) -> str:
        from ._explain.format import make_formatter

        return f"<Tree for {make_formatter(self._view).format_title()}>"

    def _repr_svg_(self) -> str:
        return self.to_svg()

    # Encoding, and state that is built on first use

    def _check_node_id(self, node_id: Any, name: str = "node_id") -> int:
        max_id = self._core.n_nodes - 1
        if check_integer(name, node_id, 0) > max_id:
            raise ValueError(f"{name} is {node_id}, which is not in this tree. Use 0 to {max_id}.")
        return int(node_id)

    def _read_rows(self, X: Any, y: Any, sample_weight: Any) -> LabeledRows:
        from ._edit.rows import LabeledRows

        return LabeledRows(self._core, self._schema, (X, y, sample_weight), self._threads)

    def _encode_input(self, X: Any) -> tuple[list[NDArray[Any]], int, int | None]:
        row = read_single_row(X)
        if row is not None and (codes := self._row_encoder.encode_row(row)) is not None:
            return [np.array([codes], np.float64)], 1, self._threads
        return *self._encoder.encode_input(X), self._threads

    def _encode_labeled(
        self, X: Any, y: Any, sample_weight: Any, caller: str
    ) -> tuple[list[NDArray[Any]], NDArray[np.float64], NDArray[np.float64] | None]:
        blocks, target, weights = self._encoder.encode_labeled(X, y, sample_weight)
        if not len(target):
            raise ValueError(f"{caller} got no rows. Pass at least one, with its target.")
        if weights is not None and not weights.any():
            raise ValueError(
                "sample_weight is zero for every row. Give some row a weight above zero."
            )
        return blocks, target, weights

    @cached_property
    def _view(self) -> TreeView:
        return TreeView(self._core, self._schema)

    @cached_property
    def _importances(self) -> dict[str, float]:
        return dict(zip(self.feature_names, self._core.compute_importances(), strict=True))

    @cached_property
    def _explainer(self) -> PathExplainer:
        from ._explain.paths import PathExplainer

        return PathExplainer(self._view)

    @cached_property
    def _evaluator(self) -> LeafEvaluator:
        from ._evaluation.evaluator import LeafEvaluator

        return LeafEvaluator(self._view, self._threads)

    @cached_property
    def _encoder(self) -> TableEncoder:
        return TableEncoder(self._schema, self._view.used_features)

    @cached_property
    def _row_encoder(self) -> RowEncoder:
        return self._encoder.row_encoder


def load(path: str | os.PathLike[str]) -> Tree:
    """Reads a tree that `Tree.save` wrote. It runs no code; a corrupt file is a ValueError."""
    from ._io import read_model_file

    return Tree(*read_model_file(path))


def loads(content: bytes) -> Tree:
    """A pickled tree is a call of this function."""
    from ._io import parse_pickle_state

    return Tree(*parse_pickle_state(content))


# The import path that pickles record, which is part of the model format.
loads.__module__ = "hunt_rs._export.file"
