"""A builder of ONNX graphs. Only this module imports the onnx package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("to_onnx needs the onnx package: pip install onnx") from error

__all__ = ["GraphBuilder", "ModelProto"]

_ML_DOMAIN = "ai.onnx.ml"
_OPSETS = {"": 21, _ML_DOMAIN: 5}
_IR_VERSION = 10


class GraphBuilder:
    """Each `add_` method returns its tensor's name. Only inputs use the `reserved_names`."""

    def __init__(self, reserved_names: set[str]) -> None:
        self._used_names = set(reserved_names)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def add_input(self, name: str, dtype: np.dtype[Any], description: str) -> str:
        self._inputs.append(_make_value_info(name, dtype, [], description))
        return name

    def add_output(self, name: str, tensor: str, dtype: np.dtype[Any], *row_shape: int) -> str:
        name = self._allocate_name(name)
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(_make_value_info(name, dtype, list(row_shape), ""))
        return name

    def add_constant(self, value: NDArray[Any] | np.generic) -> str:
        name = self._allocate_name(f"constant_{len(self._constants)}")
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add_operator(
        self, operator: str, *operands: str | NDArray[Any] | np.generic, **options: Any
    ) -> str:
        """An operand is a tensor's name or a constant. `options` are the ONNX attributes."""
        result = self._allocate_name(f"{operator}_{len(self._nodes)}")
        names = [
            operand if isinstance(operand, str) else self.add_constant(operand)
            for operand in operands
        ]
        for key, value in options.items():
            if isinstance(value, np.ndarray):
                options[key] = numpy_helper.from_array(value)
        domain = _ML_DOMAIN if operator in ("LabelEncoder", "TreeEnsemble") else ""
        self._nodes.append(helper.make_node(operator, names, [result], domain=domain, **options))
        return result

    def add_cast(self, tensor: str, dtype: type[np.generic]) -> str:
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.add_operator("Cast", tensor, to=element_type)

    def add_lookup(
        self, tensor: str, keys: NDArray[Any], values: list[float], default: float
    ) -> str:
        """Maps each element of `tensor` from `keys` to `values`, or else to `default`."""
        return self.add_operator(
            "LabelEncoder",
            tensor,
            keys_tensor=keys,
            values_tensor=np.array(values, np.float64),
            default_tensor=np.array([default], np.float64),
        )

    def build_model(self, producer_version: str) -> ModelProto:
        return helper.make_model(
            helper.make_graph(self._nodes, "tree", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="hunt_rs",
            producer_version=producer_version,
        )

    def _allocate_name(self, name: str) -> str:
        while name in self._used_names:
            name += "_"
        self._used_names.add(name)
        return name


def _make_value_info(
    name: str, dtype: np.dtype[Any], row_shape: list[int], description: str
) -> ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_value_info(name, element_type, ["rows", *row_shape], description)
