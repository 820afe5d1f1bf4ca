"""Models as .tflite files, in the ways that people convert them, and what LiteRT makes of those."""

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgernn.data.arrays import input_buffers
from edgernn.importers.models import float_graph, open_model
from edgernn.importers.tflite.files import read_tflite
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from edgernn.quantizer.distance import float_outputs
from tests.importers import checks


def converted(model, path, numbers="float", samples=(), keeps_lists=False):
    """`numbers` is float, float16, dynamic or int8. The last needs samples of the inputs."""
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if numbers != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if numbers == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if numbers == "int8":
        converter.representative_dataset = lambda: ([np.float32(x[None])] for x in samples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    if keeps_lists:
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.TFLITE_BUILTINS,
            tf.lite.OpsSet.SELECT_TF_OPS,
        ]
        converter._experimental_lower_tensor_list_ops = False
    path.write_bytes(converter.convert())
    return path


def converted_function(function, shape, path):
    """A function of TensorFlow that takes one tensor of this shape. It converts much faster."""
    traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape))
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert())
    return path


def kinds_in(path):
    subgraphs = read_tflite(path).subgraphs
    return {operator.kind for subgraph in subgraphs for operator in subgraph.operators}


def on_litert(path, sequences, resets=False):
    """For a file of one input and one output. Each sequence is one call."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), experimental_op_resolver_type=resolver)
    (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(given["index"], sequences[:1].shape)
    interpreter.allocate_tensors()
    outputs = []
    for x in sequences:
        interpreter.set_tensor(given["index"], x[None])
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(result["index"]))
        if resets:
            interpreter.reset_all_variables()
    return np.concatenate(outputs)


def graph_of(model, x):
    source = open_model(model)(Wiring(GivenData(x)))
    return float_graph(source, dict.fromkeys(source.input_shapes, x.shape[1:]))


def assert_gives(graph, x, expected):
    buffers = input_buffers(graph, {graph.inputs[0].name: x})
    checks.assert_equal_to_framework(list(float_outputs(graph, buffers).values()), [expected])
