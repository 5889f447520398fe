"""Validates `groups` and `cv`, and converts them to the core's options for cross-validation."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hunt_rs._messages import format_count, format_value

from .alignment import LabeledTable, read_row_argument
from .column import Array

Indices = NDArray[np.uint32]
#: The values of `prune` that use folds.
CROSS_VALIDATED = ("auto", "cv")
_CV_FORMS = "Use a fold count, a scikit-learn splitter, or a list of (train, test) index arrays."


def read_groups(
    data: LabeledTable, options: Mapping[str, Any]
) -> tuple[Indices | None, LabeledTable]:
    """Each row's group id, and `data` without any column that `groups` names."""
    for name in "groups", "cv":
        if name in options and options.get("prune") not in CROSS_VALIDATED:
            raise ValueError(
                f"{name} is set, but prune={options.get('prune')!r} does no cross-validation. "
                f"Set prune='auto' or prune='cv', or remove {name}."
            )
    if "groups" not in options:
        return None, data
    column, data = read_row_argument(data, options["groups"], "groups")
    codes = column.dictionary_encode().codes
    assert codes is not None
    if missing_count := int((codes < 0).sum()):
        raise ValueError(
            f"groups is missing in {format_count(missing_count, 'row')}. Give every row a group."
        )
    return codes.astype(np.uint32), data


def build_fold_options(
    cv: Any, groups: Indices | None, data: LabeledTable, target: Array
) -> dict[str, Any]:
    """The core's `FoldOptions`."""
    group_ids = None if groups is None else groups.tolist()
    if cv is None:
        return {"groups": group_ids}
    if isinstance(cv, int | np.integer) and not isinstance(cv, bool):
        if not 2 <= int(cv) <= len(target):
            raise ValueError(
                f"cv is {cv}. Use a fold count from 2 to the number of rows, {len(target):,}."
            )
        return {"groups": group_ids, "fold_count": int(cv)}
    if hasattr(cv, "split") and not isinstance(cv, str | bytes):
        # A splitter reads only the number of rows of X.
        arguments = () if groups is None else (groups,)
        pairs = cv.split(np.empty((len(target), 0)), target, *arguments)
        positions = np.arange(len(target))
    elif isinstance(cv, Iterable) and not isinstance(cv, str | bytes):
        pairs, positions = cv, _map_input_rows(data)
    else:
        raise TypeError(f"cv is {format_value(cv)}. {_CV_FORMS}")
    folds = [_read_fold(pair, index, positions, groups) for index, pair in enumerate(pairs)]
    if not folds:
        raise ValueError(f"cv has no folds; a generator can be used only once. {_CV_FORMS}")
    return {"explicit_folds": folds}


def _map_input_rows(data: LabeledTable) -> NDArray[np.intp]:
    """For each row of the input, its index in `data.table`, or -1 if it was excluded."""
    retained = data.table.row_indices
    positions = np.full(data.input_table.row_count, -1)
    positions[slice(None) if retained is None else retained] = np.arange(data.table.row_count)
    return positions


def _read_fold(
    pair: Any, index: int, positions: NDArray[np.intp], groups: Indices | None
) -> dict[str, list[int]]:
    try:
        train, test = pair
    except TypeError, ValueError:
        raise TypeError(f"Fold {index} of cv is not a (train, test) pair. {_CV_FORMS}") from None
    train = _read_indices(train, f"The train set of fold {index} of cv", len(positions))
    test = _read_indices(test, f"The test set of fold {index} of cv", len(positions))
    if len(shared := np.intersect1d(train, test, assume_unique=True)):
        raise ValueError(
            f"The train and test sets of fold {index} of cv overlap in "
            f"{format_count(len(shared), 'row')}, such as row {shared[0]}. Put each row in one."
        )
    train, test = (rows[rows >= 0] for rows in (positions[train], positions[test]))
    if groups is not None and np.isin(groups[test], groups[train]).any():
        raise ValueError(
            f"Fold {index} of cv has rows of one of the groups in both its train and test sets. "
            "Use a splitter such as GroupKFold, or remove groups."
        )
    return {"training_rows": train.tolist(), "held_out_rows": test.tolist()}


def _read_indices(rows: Any, label: str, row_count: int) -> NDArray[np.intp]:
    indices = np.asarray(rows)
    if indices.dtype == bool and indices.shape == (row_count,):
        indices = np.flatnonzero(indices)
    if indices.size == 0:
        raise ValueError(f"{label} is empty. Give it at least one row.")
    if indices.ndim != 1 or indices.dtype.kind not in "iu":
        raise TypeError(
            f"{label} has shape {indices.shape} and dtype {indices.dtype}. "
            "Pass a 1-D array of row indices."
        )
    if len(invalid := indices[(indices < 0) | (indices >= row_count)]):
        raise ValueError(
            f"{label} has the index {invalid[0]}, which is out of range. "
            f"Use indices from 0 to {row_count - 1}."
        )
    indices = indices.astype(np.intp)
    if (counts := np.bincount(indices)).max() > 1:
        raise ValueError(f"{label} repeats the index {counts.argmax()}. List each row once.")
    return indices
