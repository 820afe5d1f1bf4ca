"""ONNX files, as calls of the lowering."""
