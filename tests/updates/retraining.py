"""Float graphs with other weights, and the updates that they make."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.search import quantize
from edgernn.updates import shape
from firmware_export.blob import make_blob, read_model
from firmware_export.kernels import PORTABLE


def retrained(graph, seed, octaves=1.5):
    """Every weight moves, and each layer grows or shrinks by up to so many octaves."""
    rng = np.random.default_rng(seed)

    def moved(array, gain=1.0):
        return gain * array * rng.normal(1, 0.3, array.shape)

    def changed(node):
        gain = 2 ** rng.uniform(-octaves, octaves)
        if isinstance(node, floating.Dense | floating.Depthwise | floating.Cell):
            return replace(node, weights=moved(node.weights, gain), bias=moved(node.bias))
        if isinstance(node, floating.Lookup):
            return replace(node, table=moved(node.table, gain))
        return node

    return graph.with_stages(replace(s, nodes=tuple(map(changed, s.nodes))) for s in graph.stages)


def updatable(graph, inputs, **options):
    return quantize(graph, CalibrationData(inputs, inputs, inputs), is_updatable=True, **options)


def as_update(built_in, graph, inputs):
    """What the quantizer gives, with the model that the built-in one's C makes of its blob."""
    quantized = updatable(graph, inputs, earlier=built_in.decisions, io=built_in.io)
    shape.check_same_numbers(built_in, quantized.model)
    blob = make_blob(quantized.model, "", [PORTABLE], 0)
    shape.check_same_code(built_in, quantized.model, blob)
    return replace(quantized, model=read_model(blob, built_in))
