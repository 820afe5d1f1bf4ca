"""Small ONNX files that are written node by node, for what no exporter writes."""

from functools import partial

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from edgernn.data.arrays import input_buffers
from edgernn.importers.models import float_graph, open_model
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from edgernn.quantizer.distance import float_outputs

CHANNELS = 4
STEPS = 12  # of the calibration


def sequences(steps, count=2):
    return np.random.default_rng(steps).normal(size=(count, steps, CHANNELS)).astype(np.float32)


class GraphWriter:
    """`writer.Relu(x)` adds that node and gives its result. Any input but a name is a constant."""

    def __init__(self, prefix=""):
        self.prefix, self.nodes, self.constants = prefix, [], []
        self._rng = np.random.default_rng(0)

    def __getattr__(self, kind):
        return partial(self._node, kind)

    def _node(self, kind, *inputs, results=1, **attributes):
        names = [f"{self.prefix}{kind}_{len(self.nodes)}_{place}" for place in range(results)]
        self.nodes.append(helper.make_node(kind, map(self._name, inputs), names, **attributes))
        return names[0] if results == 1 else names

    def _name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = f"{self.prefix}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def weights(self, *shape):
        return self._rng.normal(size=shape) / 2

    def size(self, x, axis):
        """As a vector of one element."""
        return self.Gather(self.Shape(x), [axis])

    def body(self, inputs, outputs):
        """Of a loop. Each of its ends is a name, a type and a shape."""
        ends = [[helper.make_tensor_value_info(*end) for end in side] for side in (inputs, outputs)]
        return helper.make_graph(self.nodes, "body", *ends, self.constants)

    def save(self, path, outputs, opset=19, steps="steps", frame=(CHANNELS,)):
        """Its input is "x", of the shape (1, steps, *frame)."""
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, (1, steps, *frame))
        ends = list(map(helper.make_empty_tensor_value_info, outputs))
        graph = helper.make_graph(self.nodes, "graph", [given], ends, self.constants)
        versions = [helper.make_opsetid("", opset)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=10)
        model = onnx.shape_inference.infer_shapes(model)
        for output in model.graph.output:  # the checker wants a shape, and any will do
            output.type.tensor_type.shape.Clear()
            output.type.tensor_type.shape.SetInParent()
            output.type.tensor_type.elem_type = output.type.tensor_type.elem_type or 1
        onnx.save(model, path)
        return path


def in_onnxruntime(path, x):
    """The first output, for sequences that are run one by one."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: sequence[None]})[0] for sequence in x])


def graph_of(path, steps=STEPS):
    x = sequences(steps)
    source = open_model(path)(Wiring(GivenData(x)))
    return float_graph(source, dict.fromkeys(source.input_shapes, x.shape[1:]))


def first_output(graph, x):
    buffers = input_buffers(graph, {graph.inputs[0].name: x})
    return next(iter(float_outputs(graph, buffers).values()))
