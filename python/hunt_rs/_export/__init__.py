"""A `TreeView` as text, a plot, SQL or ONNX. Each export is imported on first use."""
