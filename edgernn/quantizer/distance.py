"""How far an integer model is from its float graph: RMS difference over standard deviation."""

import numpy as np

from edgernn.engines.chain import Arrays, input_length, keep_results, run_chain, stage_inputs
from edgernn.engines.encoding import decode_outputs, encode_inputs, finish
from edgernn.engines.floating import FloatEngine
from edgernn.engines.reference import Reference
from edgernn.engines.stepper import Stepper
from edgernn.graph import floating
from edgernn.graph.integer import IntegerModel
from edgernn.graph.structure import Graph, Node


def float_outputs(graph: floating.FloatGraph, inputs: Arrays) -> Arrays:
    outputs = run_chain(graph, [FloatEngine(stage) for stage in graph.stages], inputs)
    return {port.name: finish(port, outputs[port.name]) for port in graph.outputs}


def reference_outputs(model: IntegerModel, inputs: Arrays) -> Arrays:
    graph = model.graph
    raw = run_chain(graph, [Reference(s) for s in graph.stages], encode_inputs(model, inputs)[0])
    outputs = decode_outputs(model, raw)
    return {port.name: finish(port, outputs[port.name]) for port in graph.outputs}


def distance(actual: np.ndarray, expected: np.ndarray) -> float:
    spread = max(float(expected.std(dtype=np.float64)), 1e-3 * float(np.abs(expected).max()), 1e-30)
    return float(np.sqrt(np.mean(np.square(actual - expected, dtype=np.float64)))) / spread


def output_distance(actual: Arrays, expected: Arrays) -> float:
    """That of the output that is furthest off."""
    return max(distance(actual[name], expected[name]) for name in expected)


def feature_distance(model: IntegerModel, actual: Arrays, expected: Arrays) -> float:
    """As output_distance, with each element standardized where each has a scale of its own."""
    distances = [0.0]
    for name, values in expected.items():
        scale = model.encodings[name].scale
        if np.ptp(scale):
            spread = np.maximum(values.reshape(-1, len(scale)).std(axis=0), 32 * scale)
            distances.append(float(np.sqrt(np.mean(((actual[name] - values) / spread) ** 2))))
    return max(distances)


def traces(graph: Graph[Node], engine: type[Stepper], inputs: Arrays) -> Arrays:
    """Every value at every step: (sequences, steps, elements)."""
    buffers, length = dict(inputs), input_length(graph, inputs)
    found: Arrays = {}
    for stage in graph.stages:
        stepper, frames = engine(stage), stage_inputs(stage.feeds, buffers, stage.steps(length))
        stepper.reset(len(frames))
        steps = [stepper.advance(frames[:, t]) for t in range(frames.shape[1])]
        found |= {name: np.stack([step[name] for step in steps], axis=1) for name in steps[0]}
        outputs = np.concatenate([found[s.value][..., s.elements] for s in stage.output], axis=2)
        buffers |= keep_results(stage.results, outputs, length)
    return found


def layer_values(
    graph: floating.FloatGraph, model: IntegerModel, inputs: Arrays
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The integer and float outputs of each layer that has a matrix, both as real values."""
    expected = traces(graph, FloatEngine, inputs)
    actual = traces(model.graph, Reference, encode_inputs(model, inputs)[0])
    own_scales = {
        r.vector[0].value: model.encodings.get(r.buffer)
        for s in model.graph.stages
        for r in s.results
    }
    layers = {}
    for node in graph.nodes:
        if isinstance(node, floating.Dense | floating.Cell | floating.Standardize):
            encoding, q = own_scales.get(node.name), actual[node.name]
            if encoding is not None and len(encoding.scale) == node.size:
                real = q * encoding.scale + encoding.offset
            else:
                real = q * 2.0 ** -model.bits[node.name]
            layers[node.layer] = (real, expected[node.name])
    return layers


def worst_layer(graph: floating.FloatGraph, model: IntegerModel, inputs: Arrays) -> str:
    """The layer at which the distance from float grows most."""
    distances = {name: distance(*pair) for name, pair in layer_values(graph, model, inputs).items()}
    growth = np.diff([0, *distances.values()])
    return list(distances)[growth.argmax()] if distances else graph.outputs[0].name
