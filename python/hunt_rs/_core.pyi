"""The Rust core. It sees only numbers: categories are codes, and NaN is missing.

A table is a list of *blocks*: aligned, native-order 1-D or 2-D arrays of any stride, of float32,
float64 or any integer type. Their columns, side by side, are the features. To predict, blocks
may hold either every feature or only `Tree.used_features`. A sparse table is a list of one SciPy
matrix of floats: canonical CSC or, to predict, any CSR. Values are compared as float64.

Long calls release the GIL and answer Ctrl-C. `threads=None` means the cores that the process may
use, capped by OMP_NUM_THREADS.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, final

import numpy as np
from numpy.typing import NDArray

__version__: str
MAX_ROWS: int
MAX_CLASSES: int
#: Up to this magnitude, float64 represents integers and the midpoints between them.
MAX_EXACT_INTEGER: int
#: The name of each criterion, and whether it is for regression.
CRITERIA: list[tuple[str, bool]]
MAX_COST_CLASSES: int
BINARY_PREFIX: bytes

type Blocks = Sequence[NDArray[Any]]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Int32s = NDArray[np.int32]

@final
class Split:
    """An internal node's split. By `kind`:

    - ranges: one branch for each interval between the `thresholds`. A value equal to a
      threshold takes the lower interval. An ordinal feature has ranges over its codes.
    - subset: the codes in `categories` take `subset_branch`, and all others the other branch.
    - values: one branch for each code in `categories`, and a last one for all others.
    - presence: present values take branch 0, and missing values branch 1.

    An unseen category is any code above the known ones.
    """

    feature: int
    missing_branch: int
    kind: Literal["ranges", "subset", "values", "presence"]
    thresholds: list[float]
    categories: list[int]
    subset_branch: int

@final
class Node:
    """A copy of one node. Children have consecutive ids, which exceed their parent's."""

    split: Split | None
    first_child: int
    child_count: int
    row_count: int
    weight: float
    impurity: float
    #: A class index, or a number.
    prediction: float
    #: For regression, the mean or median of the node's rows, before smoothing and constraints.
    observed_value: float

@final
class Tree:
    @property
    def criterion(self) -> str: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_classes(self) -> int:
        """Zero for regression."""
    @property
    def n_nodes(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def used_features(self) -> list[int]: ...
    @property
    def is_weighted(self) -> bool:
        """Whether any node's weight differs from its row count."""
    @property
    def smoothing(self) -> float: ...
    @property
    def class_weights(self) -> list[float]:
        """The factor of each class that is included in the nodes' weights. Empty if none is."""
    @property
    def cost_matrix(self) -> list[tuple[int, int, float]] | None:
        """(actual, predicted, cost). An unlisted error costs 1, and a correct prediction 0."""
    @property
    def monotonic(self) -> list[int]:
        """1, -1 or 0 for each feature. Empty if there is no constraint."""
    @property
    def positive_class(self) -> int | None:
        """The class index given to `fit`, or else the rarer of two classes."""
    # Each call allocates a new array, indexed by node id. The root is node 0.
    def get_parents(self) -> Int32s:
        """-1 for the root."""
    def get_depths(self) -> Int32s: ...
    def get_leaf_counts(self) -> Int32s:
        """The number of leaves with training rows in each subtree."""
    def get_first_children(self) -> Int32s: ...
    def get_child_counts(self) -> Int32s: ...
    def get_features(self) -> Int32s:
        """-1 for a leaf."""
    def get_missing_branches(self) -> Int32s: ...
    def get_thresholds(self) -> Floats:
        """NaN unless the node's split has exactly one threshold."""
    def get_row_counts(self) -> Int32s: ...
    def get_weights(self) -> Floats: ...
    def get_impurities(self) -> Floats: ...
    def get_predictions(self) -> Floats: ...
    def get_observed_values(self) -> Floats: ...
    def compute_first_max_classes(self) -> Ints:
        """As `get_predictions` for a classifier, but a tie goes to the lowest class index."""
    def get_gains(self) -> Floats: ...
    def get_splits(self) -> list[Split | None]: ...
    def get_node(self, node_id: int) -> Node: ...
    def get_class_total(self, node_id: int, class_index: int, /) -> tuple[int, float]:
        """The row count and weight of one class in a node."""
    def get_class_counts(self, node_id: int) -> list[tuple[int, int, float]]:
        """(class index, row count, weight) for each class that occurs in a node, ascending."""
    def compute_values(self, node_ids: Sequence[int]) -> Floats:
        """Each node's class probabilities, or its number in one column."""
    def compute_importances(self) -> list[float]: ...
    def class_totals(self, id: int) -> tuple[Ints, Floats]:
        """A node's training rows, and their weight, by class."""
    def apply(self, blocks: Blocks, rows: int, threads: int | None) -> Ints: ...
    def predict(self, blocks: Blocks, rows: int, threads: int | None) -> Ints | Floats:
        """Class indices, or numbers."""
    def predict_labels(
        self, labels: NDArray[Any], blocks: Blocks, rows: int, threads: int | None
    ) -> NDArray[Any]:
        """`labels.take(predict(...))`, without the intermediate array."""
    def predict_proba(self, blocks: Blocks, rows: int, threads: int | None) -> Floats: ...
    def route_row(self, values: Sequence[float]) -> tuple[int, float]:
        """The leaf and prediction for one row's values of `used_features`."""
    def shap_values(self, blocks: Blocks, rows: int, threads: int | None) -> Floats:
        """Shaped (rows, features, classes or 1)."""
    def expected_value(self) -> Floats: ...
    def find_threshold_neighbors(
        self, feature: int, leaf_ids: Ints, values: Floats
    ) -> list[list[float]]:
        """For each threshold on `feature`, in node order, the nearest of `values` on each side,
        among the rows of its node."""
    def list_thresholds(self, feature: int) -> list[float]:
        """Every threshold on a feature, in node order."""
    def with_thresholds(self, thresholds: dict[int, list[float]]) -> Tree:
        """A copy with new thresholds for some features, in node order."""
    def pruning_path(self) -> tuple[list[float], list[float], list[int]]:
        """Alphas, total leaf impurities and leaf counts."""
    def prune_at(self, alpha: float) -> Tree: ...
    def prune_to(self, max_leaves: int) -> Tree: ...
    def prune_on(self, blocks: Blocks, target: Floats, weights: Floats | None) -> Tree:
        """Reduced-error pruning. `target` has numbers, or class indices with -1 for unknown."""
    def to_json(self, schema: str) -> bytes:
        """The model file. `schema` is JSON text, which is stored under "schema"."""
    def to_binary(self, schema: str) -> bytes:
        """As `to_json`, in the encoding of pickles, which starts with `BINARY_PREFIX`."""
    @staticmethod
    def from_binary(document: bytes) -> tuple[Tree, str]: ...
    @staticmethod
    def from_json(document: bytes) -> tuple[Tree, str]:
        """The tree and the schema. Raises ValueError for a damaged or newer file."""

@final
class KernelConfig:
    """Forces kernels in a fit, and records those that ran. See `src/kernel.rs`."""
    def __new__(cls, *, use_simd: bool = True, **fields: float) -> KernelConfig: ...
    def has_run(self, kernel: str) -> bool: ...

#: (blocks, kinds, target, class_count, weights, options). `kinds` has a letter for each feature:
#: n, o or c. `target` is uint16 class indices, or float64 with `class_count` zero. `options` has
#: any of the fields of `Options` in `src/options.rs`.
type TrainingInput = tuple[Blocks, str, NDArray[Any], int, Floats | None, dict[str, Any]]

# `progress` is called with the completed fraction, every 50 ms.
def fit(
    input: TrainingInput,
    progress: Callable[[float], object] | None,
    kernel_config: KernelConfig | None,
) -> tuple[Tree, list[tuple[float, int, float]]]:
    """The tree and, if it was cross-validated, (alpha, leaves, loss) for each size tried."""

def rank_splits(input: TrainingInput) -> list[tuple[int, Tree, float, float, float, float]]:
    """Best first: (feature, the split as a tree of depth 1, impurity, gain, split info, ratio)."""

def count_class_rows(tree: Tree, class_index: int, /) -> Int32s:
    """Each node's training rows of one class."""

def sum_weights(keys: Ints, key_count: int, weights: Floats) -> Floats:
    """By key: the row count, weight and sum of squared weights. Arrays are contiguous."""

def summarize_leaves(
    leaf_ids: Ints,
    node_count: int,
    target: Floats,
    weights: Floats | None,
    probabilities: tuple[float, float],
    thread_count: int | None,
) -> Floats:
    """By node id: the row count, weight, sum of squared weights, mean, sum of squared deviations
    and two quantiles of `target`. Arrays are contiguous, and weights in (0, 1e15]."""

def compute_impurity(criterion: str, counts: Sequence[float]) -> float: ...

@final
class ArrowColumn:
    """The chunks of an object with `__arrow_c_stream__` or `__arrow_c_array__`, without a copy.
    A table is a column of the type "struct". An unsupported schema is a TypeError."""

    def __new__(cls, source: object) -> ArrowColumn: ...
    def __len__(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def null_count(self) -> int: ...
    @property
    def type_name(self) -> str: ...
    @property
    def value_type(self) -> str:
        """As in `FeatureSpec.value_type`, or "dictionary", "struct" or "other"."""
    @property
    def unit(self) -> str | None: ...
    @property
    def timezone(self) -> str | None: ...
    @property
    def is_ordered(self) -> bool: ...
    def split_fields(self) -> list[ArrowColumn]: ...
    def read_null_mask(self) -> NDArray[np.bool_] | None: ...
    def read_values(self) -> NDArray[Any]:
        """Numbers, booleans, or int64 ticks of `unit`. A null is NaN in floats, and otherwise 0.
        One chunk without nulls gives a read-only view."""
    def read_numbers(self) -> NDArray[Any] | None:
        """`read_values` for floats, and for integers or booleans without nulls. Otherwise None."""
    def read_matrix(self) -> NDArray[Any] | None:
        """A struct's fields as rows, if all are float64, all float32, or all int64 without nulls.
        None otherwise, or if one has only nulls."""
    def factorize_decimals(self) -> tuple[NDArray[np.int32], list[str]]: ...
    def read_dictionary(self) -> tuple[NDArray[np.int32], ArrowColumn, list[int]]:
        """Codes (-1 for null) into the chunks' concatenated dictionaries; those; their lengths."""

def find_total_candidates(
    blocks: Sequence[NDArray[Any]], min_ratio: float, tolerance: float
) -> list[int]:
    """The last and the first row, each if some column has the total of the other rows there."""

def find_misread_columns(blocks: Blocks) -> list[int]:
    """The columns that look like integers whose thousands separator became a decimal point."""

def find_nan_columns(blocks: Blocks, thread_count: int | None) -> list[int]: ...
def find_inexact_columns(blocks: Blocks, thread_count: int | None) -> list[int]:
    """The columns that have an integer of magnitude above `MAX_EXACT_INTEGER`."""

def find_used_codes(codes: NDArray[Any], value_count: int) -> NDArray[np.bool_] | None:
    """Whether each code below `value_count` occurs, or None if they all do."""

def take_items(items: NDArray[np.unsignedinteger], codes: NDArray[Any]) -> NDArray[Any]:
    """`items.take(codes)` for contiguous `items`. A code out of range takes the last one."""

def has_canonical_indices(indices: NDArray[Any], indptr: NDArray[Any], minor_size: int) -> bool:
    """Whether the index arrays of a CSR or CSC matrix are valid, sorted and without duplicates."""

def convert_number_columns(rows: Any, indices: Sequence[int]) -> tuple[Floats, list[str | None]]:
    """Converts columns of a 2-D object array, or of a sequence of lists and tuples.

    Returns a row of floats for each column, with NaN for None, and each column's type: "integer",
    "float", or None if it has no number or any other value. Then its floats are meaningless."""

def factorize_strings(columns: Sequence[ArrowColumn]) -> list[tuple[NDArray[np.int32], list[str]]]:
    """Each string column's codes (-1 for null) and values, by first appearance. Parallel."""

def factorize_fixed_width(
    bytes: NDArray[np.uint8], item_size: int
) -> tuple[NDArray[np.int32], list[bytes]]:
    """Codes and values, by first appearance, of contiguous items of `item_size` bytes."""

def factorize_objects(objects: NDArray[np.object_]) -> tuple[NDArray[np.int32], list[Any]]:
    """Codes and values, by first appearance, of a 1-D array. Objects of different types stay apart
    (True, 1 and 1.0), and None and NaN are values like any other. Unhashable: TypeError."""

# Editing. After `replace_subtree` or `replace_split`, statistics are invalid until `refit_nodes`.
def refit_nodes(
    tree: Tree, blocks: Blocks, target: NDArray[Any], weights: Floats | None, threads: int | None, /
) -> Tree: ...
def find_node_rows(
    tree: Tree, node_id: int, blocks: Blocks, row_count: int, threads: int | None, /
) -> NDArray[np.bool_]:
    """Whether each row reaches the node."""

def compute_value_bounds(tree: Tree, node_id: int) -> tuple[float, float]:
    """The bounds that monotonic constraints put on the values in a node's subtree."""

def collapse_node(tree: Tree, node_id: int) -> Tree: ...
def merge_leaves(tree: Tree) -> Tree: ...
def replace_subtree(tree: Tree, node_id: int, subtree: Tree) -> Tree: ...
def replace_split(tree: Tree, node_id: int, split: Any) -> Tree:
    """`split` has the fields of `Split` but `kind`. Its children are leaves."""

def score_thresholds(input: TrainingInput) -> Floats:
    """For each threshold of the only column: it, missing branch, impurity, gain and split info."""

# Conditions and explanations
#: Ends a brief condition that also takes values that training never saw.
MARK: str
#: Low, high, codes, whether they are negated, and whether it has missing values.
type _Region = tuple[float | None, float | None, list[int], bool, bool]
#: The class `Condition`, and the function from a node id to the fields of an instance.
type _ConditionFactory[C] = tuple[type[C], Callable[[int], Any]]

@final
class ConditionFormatter:
    def __new__(
        cls,
        tree: Tree,
        features: dict[int, tuple[str, str, bool, int, Callable[[float], str] | None]],
    ) -> ConditionFormatter:
        """Each used feature has its formatted name, its kind, whether it had missing values, its
        level count, and the function that formats a code or an encoded threshold, if any."""
    def describe_branch(
        self, node_id: int, is_cumulative: bool
    ) -> tuple[int, str, str, Any, list[float], _Region, list[bool]]:
        """The feature, the comparison, the suffix of the brief text, the operator, the operands,
        the region, and whether it takes unseen values, shows missing ones and is marked."""
    def describe_steps[C](
        self, node_ids: Sequence[int], factory: _ConditionFactory[C]
    ) -> list[tuple[int, C, str, bool, bool]]:
        """For each branch: the feature, the condition, its comparison, whether that is an
        equality, and whether it takes the categories that have no branch."""
    def collect_leaves[C](
        self, factory: _ConditionFactory[C]
    ) -> tuple[list[int], list[tuple[C, ...]]]:
        """Each leaf's id, and its conditions, one for each feature, in depth-first order."""
    def build_outline(
        self, node_ids: Sequence[int] | None
    ) -> tuple[list[tuple[int, int, bool, str]], list[bool]]:
        """The entries and the three flags of `conditions::Outline`, for these nodes or for all."""
    def format_threshold_branches(
        self, feature: int, threshold: float, missing_branch: int
    ) -> list[str]:
        """The brief conditions of a split that isn't in the tree."""

def format_float(value: float) -> str:
    """`repr(value)` without a final ".0"."""

def list_branch_regions(tree: Tree, node_id: int) -> list[_Region]: ...
def summarize_path(
    tree: Tree, leaf_id: int, counted_class: int
) -> tuple[list[int], list[int], list[float], list[float]]:
    """From the root to the leaf: ids, row counts, observed rates or values, and estimates."""

# Training on partitions. A `partition` is a `hunt_rs.dask._encoding.EncodedPartition`.
@final
class Coordinator:
    """Grows the top of a tree from the merged responses of all partitions."""

    def __new__(cls, table: dict[str, Any], options: dict[str, Any]) -> Coordinator: ...
    def make_request(self) -> bytes | None:
        """None once every open node is small enough for `build_subtree`."""
    def expects_histograms(self) -> bool: ...
    def add_response(self, response: bytes) -> None: ...
    def plan_subtrees(self) -> tuple[bytes, list[tuple[int, bytes]]]:
        """The router of the small nodes, and each one's row count and root."""
    def assemble_tree(
        self, subtrees: list[bytes], max_leaf_count: int | None, smoothing: float
    ) -> Tree: ...

def compute_bin_edges(block: NDArray[Any], bin_count: int) -> list[float]: ...
def assign_bins(block: NDArray[Any], edges: list[float]) -> NDArray[np.uint16]: ...
def answer_request(partition: Any, request: bytes) -> bytes: ...
def merge_responses(responses: list[bytes], request: bytes) -> bytes: ...
def route_partition(partition: Any, router: bytes) -> list[NDArray[np.uint32]]:
    """The row indices of each node of `router`."""

def build_subtree(
    rows: Any,
    kinds: str,
    options: dict[str, Any],
    root: bytes,
    progress: Callable[[float], object] | None,
) -> bytes: ...
