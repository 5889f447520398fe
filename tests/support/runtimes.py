"""Runs an exported tree on ONNX runtimes."""

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
from onnx.reference import ReferenceEvaluator


def run_onnx(tree, table, *, use_reference=False):
    """The outputs by name, for an Arrow table that is fed as each input's description says."""
    model = tree.to_onnx()
    onnx.checker.check_model(model, full_check=True)
    feeds = {info.name: build_onnx_feed(table[info.name], info) for info in model.graph.input}
    if use_reference:
        session = ReferenceEvaluator(model)
    else:
        session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [output.name for output in model.graph.output]
    return dict(zip(names, session.run(None, feeds), strict=True))


def build_onnx_feed(column, value_info):
    element_type = value_info.type.tensor_type.elem_type
    missing = value_info.doc_string.partition("missing is ")[2]
    if element_type == onnx.TensorProto.STRING:
        return np.array([missing[1:-1] if v is None else v for v in column.to_pylist()], object)
    if element_type == onnx.TensorProto.DOUBLE:
        return np.array([float(missing if v is None else v) for v in column.to_pylist()])
    if pa.types.is_temporal(column.type):
        times = column.to_numpy()
        unit = value_info.doc_string.split()[2].rstrip(";")
        return times.astype(f"{times.dtype.kind}8[{unit}]").view(np.int64)
    return column.cast(pa.int64()).fill_null(int(missing)).to_numpy()
