"""The import path that pickles name. It is part of model format 1, so it must not move."""

from hunt_rs._tree import loads

__all__ = ["loads"]
