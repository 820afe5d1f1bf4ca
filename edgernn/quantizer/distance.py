"""How far an integer model is from its float graph: RMS difference over standard deviation."""

import numpy as np

from edgernn.engines.chain import by_call, keep_results, run_chain, stage_inputs
from edgernn.engines.encoding import encode_inputs, finish, real_outputs
from edgernn.engines.floating import FloatEngine
from edgernn.engines.reference import Reference
from edgernn.engines.stepper import Kind, Stepper
from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, input_length
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.structure import Graph, Node, Port

# A detector that stays near 0 has almost no spread, against which any rounding would look huge.
LEAST_PROBABILITY_SPREAD = 0.02
# An output has run away if it is this many times further out than this share of all outputs are.
RUNAWAY_BEYOND, ORDINARY_SHARE = 100, 0.9
# An output of a few values may hold unlike quantities, or a small change on a large level. One
# that is this far off by its deviation counts alone, if there are rows enough to show that.
NARROW_OUTPUT, RUINED_BEYOND, FEWEST_ROWS = 16, 0.2, 16


def float_outputs(graph: FloatGraph, inputs: Arrays) -> Arrays:
    outputs = run_chain(graph, [FloatEngine(stage) for stage in graph.stages], inputs)
    return {port.name: finish(port, outputs[port.name]) for port in graph.outputs}


def reference_outputs(model: IntegerModel, inputs: Arrays) -> Arrays:
    graph = model.graph
    raw = run_chain(graph, [Reference(s) for s in graph.stages], encode_inputs(model, inputs)[0])
    return real_outputs(model, raw)


def distance(actual: np.ndarray, expected: np.ndarray, least_spread: float = 0) -> float:
    return _rms(actual - expected) / _spread(expected, least_spread)


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))


def _spread(values: np.ndarray, least: float) -> float:
    peak = float(np.abs(values).max())
    return max(float(values.std(dtype=np.float64)), 1e-3 * peak, least, 1e-30)


def least_spread(graph: FloatGraph, port: Port) -> float:
    """What an output's errors are measured against at the least: above 0 for probabilities."""
    results = [r for stage in graph.stages for r in stage.results if r.buffer == port.name]
    values = {span.value for span in results[0].vector}
    sigmoids = {
        node.name
        for node in graph.nodes
        if isinstance(node, floating.Dense | floating.Activate) and "sigmoid" in node.function
    }
    return LEAST_PROBABILITY_SPREAD if port.softmax or values <= sigmoids else 0


def output_distance(
    graph: FloatGraph, actual: Arrays, expected: Arrays, typical: Arrays | None = None
) -> float:
    """That of the output that is furthest off.

    `typical` are float outputs on more data, for when `expected` are too few to show the spread.
    """
    distances = []
    for port in graph.outputs:
        errors, exact, usual = (
            values.reshape(-1, port.width)
            for values in (
                actual[port.name] - expected[port.name],
                expected[port.name],
                (typical or expected)[port.name],
            )
        )
        least = least_spread(graph, port)
        distances.append(_rms(errors) / _spread(usual, _spread(exact, least)))
        if not least:  # probabilities cannot run away, and all have one unit
            distances.append(_distance_without_runaways(errors, exact, usual))
            distances += ruined_columns(errors, exact, usual).values()
    return max(distances)


def ruined_columns(errors: np.ndarray, exact: np.ndarray, usual: np.ndarray) -> dict[int, float]:
    """The distance of each, by its index. All three are (rows, columns)."""
    if usual.shape[1] > NARROW_OUTPUT or len(usual) < FEWEST_ROWS:
        return {}
    peaks = np.abs(usual).max(axis=0)
    spreads = np.maximum.reduce(
        [
            usual.std(axis=0, dtype=np.float64),
            exact.std(axis=0, dtype=np.float64),
            0.05 * np.ptp(usual, axis=0),  # for one that is rarely active
            np.where(peaks <= 1, LEAST_PROBABILITY_SPREAD, 1e-6 * peaks),  # as for a stuck tanh
        ]
    )
    distances = np.sqrt(np.mean(np.square(errors, dtype=np.float64), axis=0)) / spreads
    is_ruined = (distances > RUINED_BEYOND) & (np.ptp(usual, axis=0) > 1e-6 * peaks)
    return {int(column): float(distances[column]) for column in np.flatnonzero(is_ruined)}


def _distance_without_runaways(errors: np.ndarray, exact: np.ndarray, usual: np.ndarray) -> float:
    """A few huge outputs swell the spread, and would hide any error in all the others."""
    centre = np.median(usual, axis=0)
    sizes = np.abs(usual - centre).max(axis=1)
    limit = RUNAWAY_BEYOND * np.quantile(sizes, ORDINARY_SHARE)
    is_ordinary = np.abs(exact - centre).max(axis=1) <= limit
    if not limit or not is_ordinary.any():
        return 0
    spread = _spread(usual[sizes <= limit], _spread(exact[is_ordinary], 0))
    return _rms(errors[is_ordinary]) / spread


def largest_error(actual: Arrays, expected: Arrays) -> float:
    return max(float(np.abs(actual[name] - expected[name]).max()) for name in expected)


def feature_distance(model: IntegerModel, actual: Arrays, expected: Arrays) -> float:
    """As output_distance, with each element standardized where each has separate units."""
    distances = [0.0]
    for name, values in expected.items():
        scale = model.encodings[name].scale
        if np.ptp(scale) and model.encodings[name].offset.any():
            spread = np.maximum(values.reshape(-1, len(scale)).std(axis=0), 32 * scale)
            distances.append(float(np.sqrt(np.mean(((actual[name] - values) / spread) ** 2))))
    return max(distances)


def traces(graph: Graph[Kind], engine: type[Stepper[Kind]], inputs: Arrays) -> Arrays:
    """Every value at every step: (sequences, steps, elements)."""
    buffers, length = dict(inputs), input_length(graph, inputs)
    found: Arrays = {}
    for stage in graph.stages:
        stepper, frames = engine(stage), stage_inputs(stage, buffers, length)
        stepper.reset(len(frames))
        blocks = list(stepper.blocks(frames))
        for name in list(blocks[0]):
            found[name] = stepper.by_sequence(np.concatenate([block.pop(name) for block in blocks]))
        outputs = np.concatenate([found[s.value][..., s.elements] for s in stage.output], axis=2)
        buffers |= keep_results(stage.results, by_call(outputs, inputs), length)
    return found


def real_values(
    graph: FloatGraph, model: IntegerModel, inputs: Arrays, kinds: tuple[type[Node], ...]
) -> dict[Node, np.ndarray]:
    """What the integer model computes, as real values, for each float node of these kinds."""
    actual = traces(model.graph, Reference, encode_inputs(model, inputs)[0])
    encodings = {
        result.vector[0].value: model.encodings.get(result.buffer)
        for stage in model.graph.stages
        for result in stage.results
    }
    values: dict[Node, np.ndarray] = {}
    for node in graph.nodes:
        if isinstance(node, kinds):
            encoding, q = encodings.get(node.name), actual[node.name]
            if encoding is not None and len(encoding.scale) == node.size:
                values[node] = q * encoding.scale + encoding.offset
            else:
                values[node] = q * model.scales.get(node.name, 2.0 ** -model.bits[node.name])
    return values


def layer_values(
    graph: FloatGraph, model: IntegerModel, inputs: Arrays
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The integer and float outputs of each layer that has a matrix, both as real values."""
    expected = traces(graph, FloatEngine, inputs)
    actual = real_values(
        graph,
        model,
        inputs,
        (floating.Dense, floating.Depthwise, floating.Cell, floating.Standardize),
    )
    return {node.layer: (real, expected[node.name]) for node, real in actual.items()}
