"""scikit-learn's conventions for `X`, `y` and `categorical_features`."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import _check_categorical_features, check_array, column_or_1d

from hunt_rs import _core
from hunt_rs._data.column import has_nan
from hunt_rs._data.readers.columns import list_labels
from hunt_rs._messages import format_value


def is_frame(X: Any) -> bool:
    # The class is tested first, since the property takes time for each column.
    return hasattr(type(X), "columns") or hasattr(X, "columns")


def convert_table(X: Any) -> Any:
    """A frame or a sparse matrix unchanged, and anything else as a 2-D array."""
    if is_frame(X):
        return X
    if not sparse.issparse(X):
        X = _convert_rows(X) if type(X) is list else _convert_array(X)
    if X.ndim == 2 and all(X.shape) and X.dtype.kind != "c":
        return X
    return check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False, input_name="X")


def rename_columns(frame: Any, names: Sequence[str]) -> Any:
    """`frame` with `names` as its column labels, by position."""
    labels = get_column_labels(frame)
    if labels == list(names):
        return frame
    return nw.from_native(frame).rename(dict(zip(labels, names, strict=True))).to_native()


def convert_target(y: Any) -> Any:
    """`y` in one dimension. A Series is unchanged, since its dtype, name and index matter."""
    if sparse.issparse(y):
        raise TypeError("y is a sparse matrix, which is not supported. Pass a dense 1-D array.")
    if len(getattr(y, "shape", ())) == 1 and not isinstance(y, np.ndarray):
        return y
    y = _convert_array(y)
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(
            f"y has {y.shape[1]} columns, but several outputs are not supported. Wrap the "
            "estimator in sklearn.multioutput.MultiOutputClassifier or MultiOutputRegressor."
        )
    return y if y.ndim == 1 and y.dtype.kind != "c" else column_or_1d(y, warn=True)


def check_class_labels(y: Any) -> None:
    if isinstance(y, np.ndarray) or "float" in str(getattr(y, "dtype", "")).lower():
        labels = np.asarray(y)
        if labels.dtype.kind == "f" and (is_fractional := labels > np.floor(labels)).any():
            raise ValueError(
                f"Unknown label type: y is continuous (for example {labels[is_fractional][0]}), "
                "but a classifier needs classes. Use DecisionTreeRegressor, or convert y to text."
            )


def get_categorical_columns(X: Any, categorical_features: Any) -> list[Any]:
    """The labels of the columns that `categorical_features` selects, by mask, index or name."""
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return []  # `fit` detects categorical dtypes, and keeps the order of an ordered one.
    if np.ndim(categorical_features) != 1:
        raise ValueError(
            f"categorical_features is {format_value(categorical_features)}. Use 'from_dtype', or "
            "a list of column names, indices or booleans."
        )
    mask = _check_categorical_features(X, categorical_features)
    labels = get_column_labels(X) if is_frame(X) else range(X.shape[1])
    return [] if mask is None else list(compress(labels, mask))


def get_column_labels(frame: Any) -> list[Any]:
    if hasattr(type(frame), "column_names"):  # pyarrow's `columns` are the arrays.
        return list(frame.schema.names)
    labels = frame.columns
    return list_labels(labels) if hasattr(labels, "tolist") else list(labels)


def _convert_rows(rows: list[Any]) -> NDArray[Any]:
    """As `_convert_array`, but faster for lists of numbers."""
    if not set(map(type, rows)) <= {list, tuple} or len(set(map(len, rows))) != 1:
        return _convert_array(rows)
    numbers, value_types = _core.convert_number_columns(rows, range(len(rows[0])))
    if not value_types or None in value_types or ("integer" in value_types and has_nan(numbers)):
        return _convert_array(rows)
    return numbers.T if "float" in value_types else numbers.T.astype(np.int64)


def _convert_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return values
    array = np.asarray(values)
    # If one value is text, NumPy converts numbers and NaN to text too.
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array
