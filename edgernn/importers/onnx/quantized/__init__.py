"""Quantized ONNX files, which are rewritten in float before they are read."""
