"""Float graphs of one stage, written out node by node."""

import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.engines.interpreters import LiteRt
from edgernn.graph.structure import Feed, Graph, Length, Port, Result, Stage, size_of, whole
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.distance import float_outputs, reference_outputs
from edgernn.quantizer.search import quantize
from edgernn.tflite.writer import build_tflite
from tests.engines.random_models import assert_same_steps
from tests.firmware_export.program import Program


class Sketch:
    """Each node is a layer of its own. The input is `x`."""

    def __init__(self, width):
        self.x, self.nodes = whole("x", width), []

    def add(self, kind, name, size, inputs, *fields):
        self.nodes.append(kind(name, name, size, tuple(inputs), *fields))
        return whole(name, size)

    def graph(self, y):
        feed = Feed("x", "x", size_of(self.x), Length())
        stage = Stage((feed,), tuple(self.nodes), (Result("y", y, size_of(y), Length()),))
        ports = Port("x", feed.width, Length()), Port("y", size_of(y), Length())
        return Graph(ports[:1], ports[1:], (stage,), 1)


def quantized(graph, x):
    return quantize(graph, data_of({"x": x.astype(np.float32)}))


def data_of(runs):
    frames = {name: x.reshape(-1, x.shape[-1]) for name, x in runs.items()}
    return CalibrationData(runs, runs, frames)


def both_outputs(graph, model, x):
    """The integer model's and the float graph's."""
    return reference_outputs(model, {"x": x})["y"], float_outputs(graph, {"x": x})["y"]


def assert_engines_agree(model, x, folder):
    rows = encode_inputs(model, {"x": x})[0]["x"][0].astype(np.int16)
    flatbuffer = build_tflite(model, model.graph.stages[0]).to_bytes()
    assert_same_steps(model, rows, LiteRt(flatbuffer).steps(rows))
    assert_same_steps(model, rows, Program(model, folder, "qemu-m4").steps(rows))
