"""Exact, fast, readable decision trees by Hunt's algorithm. Start with `hunt_rs.fit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core import __version__

if TYPE_CHECKING:
    from . import impurity
    from ._explain.rules import Rule
    from ._fit import fit, rank_splits, trace_fit
    from ._model.node import Node
    from ._tree import Tree, load

__all__ = [
    "Node",
    "Rule",
    "Tree",
    "__version__",
    "fit",
    "impurity",
    "load",
    "rank_splits",
    "trace_fit",
]

# Each name loads on first use, so a program imports only the modules that it calls.
_MODULES = {
    "Node": "._model.node",
    "Rule": "._explain.rules",
    "Tree": "._tree",
    "fit": "._fit",
    "impurity": ".impurity",
    "load": "._tree",
    "rank_splits": "._fit",
    "trace_fit": "._fit",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'hunt_rs' has no attribute {name!r}")
        module = import_module(_MODULES[name], __name__)
        globals()[name] = module if name == "impurity" else getattr(module, name)
        return globals()[name]
