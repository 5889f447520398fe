"""Fits and applies trees on Dask collections. Needs the extra: `pip install hunt_rs[dask]`.

_scheduler     runs map-reduce passes, with progress and cancellation
_partitions    reads the partitions of X, y and the weights
_columns       merges columns and value counts across partitions
_summary       the first pass: sizes, types and extreme values
_inference     infers one schema for all partitions, with the checks on messy tables
_budget        converts the memory budget to the sizes of tasks
_selection     runs model selection on a sample
_sort_keys     encodes times, decimals and large integers as floats
_encoding      encodes each partition for the core, and decodes the thresholds
_growth        drives the core's coordinator, and gathers the rows of small nodes
_fit, _predict the public functions
"""

from ._fit import fit
from ._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
