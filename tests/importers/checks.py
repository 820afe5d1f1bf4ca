"""What every imported model is held to."""

import importlib.util

import numpy as np

import edgernn
from edgernn.data.arrays import input_buffers, named_inputs
from edgernn.importers.models import float_graph, open_model
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from edgernn.quantizer.distance import float_outputs
from tests.tools import require


def require_tflite_micro():
    require(
        importlib.util.find_spec("tflite_micro"), "TFLite Micro, whose wheel is for Linux x86_64,"
    )


def imported_outputs(model, inputs, **wiring):
    """What the float graph of a file or live model computes, as a list."""
    source = open_model(model)(Wiring(GivenData(inputs), **wiring))
    arrays = named_inputs(inputs, source.input_shapes, "The input")
    graph = float_graph(source, {name: array.shape[1:] for name, array in arrays.items()})
    return list(float_outputs(graph, input_buffers(graph, arrays)).values())


def outputs_of(folder, inputs, **options):
    outputs = edgernn.run(folder, inputs, **options)["outputs"]
    return list(outputs.values()) if isinstance(outputs, dict) else [outputs]


def distance(actual, expected):
    assert actual.shape == expected.shape
    return np.sqrt(np.mean((actual - expected) ** 2.0)) / expected.std()


def assert_equal_to_framework(actual, expected):
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert ours.shape == theirs.shape, f"output {index} is {ours.shape}, not {theirs.shape}"
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4, err_msg=f"output {index}")


def assert_close(folder, inputs, expected, limit=0.03):
    distances = list(map(distance, outputs_of(folder, inputs), expected))
    assert len(distances) == len(expected) and max(distances) <= limit, distances


def assert_engines_agree(folder, inputs):
    few = (
        {k: v[:3] for k, v in inputs.items()}
        if isinstance(inputs, dict)
        else [x[:3] for x in inputs]
    )
    reference = outputs_of(folder, few, raw=True)
    assert edgernn.verify(folder, device="host")["mismatch"] is None
    np.testing.assert_equal(outputs_of(folder, few, engine="litert", raw=True), reference)
    require_tflite_micro()
    np.testing.assert_equal(outputs_of(folder, few, engine="tflm", raw=True), reference)
