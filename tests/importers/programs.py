"""Models that are written in `ops` itself, for testing what lies between the readers and the C."""

import numpy as np

from edgernn.data.arrays import input_buffers
from edgernn.importers.schedule.scheduler import schedule
from edgernn.importers.tensors.cells import GATES, CellWeights
from edgernn.importers.wiring.choice import source_for
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import DeclaredInput, Program, Wiring
from edgernn.quantizer.distance import float_outputs


class Written(Program):
    """`function` takes x as (1, steps, features)."""

    runtime, tolerance, is_batch_first = "", 0.0, True

    def __init__(self, function, steps, features):
        self.function, self.outputs = function, ["y"]
        self.inputs = {"x": DeclaredInput((1, steps, features), np.dtype(np.float32))}

    def read(self, graph, inputs):
        return {"y": self.function(inputs["x"])}


def source_of(function, steps=20, features=3, is_open=True):
    program = Written(function, None if is_open else steps, features)
    return source_for(program, Wiring(GivenData(np.zeros((1, steps, features)))))


def tensor_graph(function, steps=20, features=3, is_open=True):
    return source_of(function, steps, features, is_open).graph_for({"x": (steps, features)})


def float_graph_of(function, **options):
    return schedule(tensor_graph(function, **options))


def outputs_of(graph, x):
    (y,) = float_outputs(graph, input_buffers(graph, {"x": x})).values()
    return y


def random_cell(kind, features, units, seed=0):
    rng, gates = np.random.default_rng(seed), GATES[kind]
    shapes = (gates, units, features), (gates, units, units), (2, gates, units)
    weights = (rng.normal(size=shape) / 2 for shape in shapes)
    return CellWeights(kind, *weights, "tanh", "sigmoid", reset_after=kind == "gru")
