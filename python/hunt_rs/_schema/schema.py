"""The specifications of all features and of the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .feature import FeatureSpec


@dataclass(frozen=True, eq=False)
class Schema:
    features: tuple[FeatureSpec, ...]
    #: Nominal, with the classes as levels, or continuous. Its name is "" if y had none.
    target: FeatureSpec
    #: The sorted labels, read-only, in the dtype of y. None for regression.
    classes: NDArray[Any] | None
    #: False if the training table had no column names, so that the features are x0, x1...
    has_names: bool

    @property
    def target_name(self) -> str | None:
        return self.target.name or None


def build_class_array(levels: tuple[Any, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The read-only array `Schema.classes` for a target with these `levels`."""
    if dtype.kind == "S":
        levels = tuple(level.encode() for level in levels)
    classes = np.array(levels, dtype)
    classes.flags.writeable = False
    return classes
