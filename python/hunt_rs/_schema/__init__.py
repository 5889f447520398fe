"""The features and target of a fitted tree. Data only: nothing here reads a table."""

from .feature import KINDS, NUMBER_TYPES, VALUE_TYPES, FeatureSpec, Kind
from .schema import Schema, build_class_array

__all__ = [
    "KINDS",
    "NUMBER_TYPES",
    "VALUE_TYPES",
    "FeatureSpec",
    "Kind",
    "Schema",
    "build_class_array",
]
