"""The table of options: each one's type, documentation, validation and form in the core.

To add an option, add one field to `Options`.
"""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args

import numpy as np

from ._core import CRITERIA
from ._messages import format_value

SplitForm = Literal["binary", "multiway"]
Splitter = Literal["best", "random"]
Task = Literal["classification", "regression"]
Search = Literal["greedy", "lookahead"]
Pruning = Literal["auto", "cv", "pessimistic"]

CLASS_CRITERIA = tuple(name for name, is_regression in CRITERIA if not is_regression)
_MAX_INTEGER = 2**31 - 1  # No table has this many rows, so every larger limit is equivalent.


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} is {format_value(value)}. Use one of {listed}.")
    return str(value)


def check_integer(name: str, value: Any, minimum: int) -> int:
    if not _is_integer(value):
        raise TypeError(f"{name} is {format_value(value)}. Use an integer, {minimum} or more.")
    if value < minimum:
        raise ValueError(f"{name} is {value}. Use an integer, {minimum} or more.")
    return min(int(value), _MAX_INTEGER)


def check_number(name: str, value: Any, maximum: float = math.inf) -> float:
    is_number = _is_integer(value) or isinstance(value, float | np.floating)
    if not is_number or not 0 <= value <= maximum:
        bounds = ", 0 or more" if maximum == math.inf else f" from 0 to {maximum}"
        error = ValueError if is_number else TypeError
        raise error(f"{name} is {format_value(value)}. Use a number{bounds}.")
    return math.inf if _is_integer(value) and int(value) > sys.float_info.max else float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {format_value(value)}. Use True, False or None.")
    return bool(value)


def _is_integer(value: Any) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, bool)


def _is_fraction(value: Any) -> bool:
    return isinstance(value, (float, np.floating)) and bool(0 < value <= 1)


def _check_count_or_fraction(name: str, value: Any, minimum: int) -> int | float:
    return float(value) if _is_fraction(value) else check_integer(name, value, minimum)


def _check_leaf_size(name: str, value: Any) -> int | float:
    if _is_fraction(value) and value == 1:
        raise ValueError(f"{name} is 1.0, which as a fraction means all the rows. For one, use 1.")
    return _check_count_or_fraction(name, value, 1)


def _check_max_features(name: str, value: Any) -> int | float | str:
    if isinstance(value, str):
        return check_choice(name, value, ("sqrt", "log2"))
    if not (_is_fraction(value) or (_is_integer(value) and value >= 1)):
        raise ValueError(
            f"{name} is {format_value(value)}. Use a count, a fraction, 'sqrt' or 'log2'."
        )
    return _check_count_or_fraction(name, value, 1)


def _check_seed(name: str, value: Any) -> int:
    if not _is_integer(value) and isinstance(value, np.random.RandomState | np.random.Generator):
        return int.from_bytes(value.bytes(8), "little")
    check_integer(name, value, 0)
    return int(value) % 2**64


def _check_thread_count(name: str, value: Any) -> int | None:
    if _is_integer(value) and value == -1:
        return None
    if not _is_integer(value) or value < 1:
        raise ValueError(
            f"{name} is {format_value(value)}. Use 1 or more, or None or -1 for all cores."
        )
    return min(int(value), _MAX_INTEGER)


class DataShape(NamedTuple):
    row_count: int
    feature_count: int
    #: Zero for regression.
    class_count: int


def resolve_max_features(max_features: int | float | str, feature_count: int) -> int:
    if isinstance(max_features, str):
        return max(1, int((math.sqrt if max_features == "sqrt" else math.log2)(feature_count)))
    if isinstance(max_features, float):
        return max(1, int(max_features * feature_count))
    return min(max_features, feature_count)


def _resolve_row_count(size: int | float, shape: DataShape, minimum: int) -> int:
    return max(minimum, math.ceil(size * shape.row_count)) if isinstance(size, float) else size


def _resolve_pruning(prune: str, shape: DataShape) -> str:
    if prune == "pessimistic" and not shape.class_count:
        raise ValueError("prune='pessimistic' is for classification. Use 'auto' or 'cv'.")
    return prune


class Option(NamedTuple):
    #: The option's entry in the docstring of `fit`.
    description: str
    #: Validates (name, value) and normalizes the value. None if validation needs the data.
    check: Callable[[str, Any], Any] | None = None
    #: The option's key in the core, if that isn't its name.
    core_key: str | None = None
    #: Converts the checked value to the core's, given the shape of the data.
    resolve: Callable[[Any, DataShape], Any] | None = None
    #: True if only the Python layer uses the value.
    is_python_only: bool = False


class Options(TypedDict, total=False):
    """The options of `fit`. None always means the default."""

    criterion: Annotated[
        str | None,
        Option(
            '"gini" (the default for classes), "entropy", "gain_ratio", "misclassification", '
            'or for regression "squared_error" (the default), "poisson" or "absolute_error".',
            partial(check_choice, choices=tuple(name for name, _ in CRITERIA)),
        ),
    ]
    task: Annotated[
        Task | None,
        Option(
            '"classification" or "regression". By default, inferred from `y`.',
            partial(check_choice, choices=get_args(Task)),
            is_python_only=True,
        ),
    ]
    types: Annotated[
        Mapping[Any, str | Sequence[Any]] | None,
        Option(
            'By column name or position: "nominal", "ordinal", "continuous", or a list of levels.',
            is_python_only=True,
        ),
    ]
    sample_weight: Annotated[Any, Option("A weight for each row.", is_python_only=True)]
    class_weight: Annotated[
        Mapping[Any, float] | Literal["balanced"] | None,
        Option('A dict of weights by class, or "balanced".', is_python_only=True),
    ]
    positive_class: Annotated[
        Any,
        Option(
            "The class whose rate the text, rules, plots and evaluate_leaves report. By default, "
            "the rarer of two classes.",
            is_python_only=True,
        ),
    ]
    cost_matrix: Annotated[
        Mapping[tuple[Any, Any], float] | None,
        Option(
            "{(actual, predicted): cost}. Unlisted errors cost 1. A node predicts the class of "
            "least expected cost.",
            is_python_only=True,
        ),
    ]
    monotonic_cst: Annotated[
        Mapping[Any, int] | Sequence[int] | None,
        Option(
            "1 (increasing) or -1 (decreasing), by feature name or for each position. It "
            "constrains the predicted number, or the probability of the second class.",
            is_python_only=True,
        ),
    ]
    threshold_step: Annotated[
        Mapping[Any, Any] | None,
        Option(
            "By feature name, a number or duration of which every threshold is a multiple.",
            is_python_only=True,
        ),
    ]
    split: Annotated[
        SplitForm | None,
        Option(
            '"binary" (the default) or "multiway", for nominal and ordinal features.',
            partial(check_choice, choices=get_args(SplitForm)),
            core_key="multiway",
            resolve=lambda split, _: split == "multiway",
        ),
    ]
    max_intervals: Annotated[
        int | None,
        Option(
            "The maximum number of branches of a split on a continuous feature (2).",
            partial(check_integer, minimum=2),
        ),
    ]
    max_depth: Annotated[
        int | None, Option("The maximum depth of a leaf.", partial(check_integer, minimum=0))
    ]
    max_leaf_nodes: Annotated[
        int | None,
        Option(
            "The maximum number of leaves. The tree then grows best first.",
            partial(check_integer, minimum=1),
        ),
    ]
    min_samples_split: Annotated[
        int | float | None,
        Option(
            "The minimum count, or fraction, of rows in a node that is split.",
            partial(_check_count_or_fraction, minimum=2),
            resolve=partial(_resolve_row_count, minimum=2),
        ),
    ]
    min_samples_leaf: Annotated[
        int | float | None,
        Option(
            "The minimum count, or fraction, of rows in a leaf.",
            _check_leaf_size,
            resolve=partial(_resolve_row_count, minimum=1),
        ),
    ]
    min_weight_fraction_leaf: Annotated[
        float | None,
        Option(
            "The minimum fraction of the total weight in a leaf.",
            partial(check_number, maximum=0.5),
        ),
    ]
    min_impurity_decrease: Annotated[
        float | None,
        Option("The minimum weighted impurity decrease of a split.", check_number),
    ]
    search: Annotated[
        Search | None,
        Option(
            '"greedy" is Hunt\'s algorithm. "lookahead" searches for the least total impurity '
            'within `max_leaf_nodes` or `max_depth`. By default greedy, but prune="auto" may '
            "select lookahead.",
            partial(check_choice, choices=get_args(Search)),
        ),
    ]
    prune: Annotated[
        Pruning | None,
        Option(
            '"auto", "cv" or "pessimistic". By default the tree grows until its leaves are pure.',
            partial(check_choice, choices=get_args(Pruning)),
            resolve=_resolve_pruning,
        ),
    ]
    groups: Annotated[
        Any,
        Option(
            "A column name, or a value for each row. Rows with equal values stay in one fold. "
            "A named column is not a feature.",
            is_python_only=True,
        ),
    ]
    cv: Annotated[
        Any,
        Option(
            "A fold count (5), a scikit-learn splitter, or (train, test) pairs of index arrays.",
            is_python_only=True,
        ),
    ]
    ccp_alpha: Annotated[
        float | None, Option("Cost-complexity pruning, on scikit-learn's scale.", check_number)
    ]
    max_features: Annotated[
        int | float | Literal["sqrt", "log2"] | None,
        Option(
            'Features sampled at each node: a count, a fraction, "sqrt" or "log2".',
            _check_max_features,
            resolve=lambda value, shape: resolve_max_features(value, shape.feature_count),
        ),
    ]
    splitter: Annotated[
        Splitter | None,
        Option(
            '"best" (the default), or "random" for one random split of each feature.',
            partial(check_choice, choices=get_args(Splitter)),
        ),
    ]
    random_state: Annotated[
        Any,
        Option(
            "The seed for random splits, feature sampling and folds. With None, it is fixed.",
            _check_seed,
            core_key="seed",
        ),
    ]
    n_jobs: Annotated[
        int | None,
        Option(
            "Threads. By default, the cores that the process may use, up to OMP_NUM_THREADS.",
            _check_thread_count,
            core_key="threads",
        ),
    ]
    progress: Annotated[
        bool | None,
        Option(
            "Whether to show a progress bar. By default, only on a terminal or in a notebook, "
            "after two seconds.",
            check_flag,
            is_python_only=True,
        ),
    ]


OPTIONS: dict[str, Option] = {
    name: annotation.__metadata__[0] for name, annotation in Options.__annotations__.items()
}


def format_option_docs() -> str:
    return "Options:\n" + "".join(
        f"    {name}: {option.description}\n" for name, option in OPTIONS.items()
    )


def check_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The validated options that aren't None, with the task that the criterion implies."""
    options = {}
    for name, value in arguments.items():
        if name not in OPTIONS:
            raise TypeError(_format_unknown_option(name))
        if value is not None:
            check = OPTIONS[name].check
            options[name] = value if check is None else check(name, value)
    if options.get("splitter") == "random" and options.get("max_intervals", 2) > 2:
        raise ValueError(
            f"splitter='random' draws one threshold, but max_intervals={options['max_intervals']}. "
            "Remove one of them."
        )
    criterion = options.get("criterion")
    if criterion is not None:
        implied_task = "classification" if criterion in CLASS_CRITERIA else "regression"
        if options.setdefault("task", implied_task) != implied_task:
            raise ValueError(
                f"criterion={criterion!r} is for {implied_task}, but task is {options['task']!r}. "
                "Change one of them."
            )
    return options


def build_core_options(options: Mapping[str, Any], shape: DataShape) -> dict[str, Any]:
    """Converts the result of `check_options` to the options of the core."""
    core_options = {}
    for name, value in options.items():
        _, _, core_key, resolve, is_python_only = OPTIONS[name]
        if not is_python_only:
            core_options[core_key or name] = value if resolve is None else resolve(value, shape)
    return core_options


def _format_unknown_option(name: str) -> str:
    from difflib import get_close_matches

    matches = get_close_matches(name, OPTIONS, n=1)
    remedy = f"Did you mean {matches[0]}?" if matches else f"They are {', '.join(OPTIONS)}."
    return f"{name} isn't one of the options. {remedy}"
