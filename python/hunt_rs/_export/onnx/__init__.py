"""A tree as an ONNX model."""

from .model import build_model

__all__ = ["build_model"]
