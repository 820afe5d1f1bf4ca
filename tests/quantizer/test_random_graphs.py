"""Whatever formats the search may choose, the result is close to float and the same everywhere."""

from functools import cache

import numpy as np
import pytest

from edgernn.engines.interpreters import LiteRt, TfliteMicro
from edgernn.formats.graphs import from_bytes, to_bytes
from edgernn.quantizer.calibration import calibrate
from edgernn.quantizer.distance import distance, layer_values
from edgernn.quantizer.inputs import plan_input
from edgernn.quantizer.precision import FormatChoice, Precision
from edgernn.quantizer.translate import translate
from edgernn.tflite.writer import build_tflite
from tests.engines.random_models import SEEDS, assert_same_steps, hard_rows
from tests.firmware_export.program import Program
from tests.importers.checks import require_tflite_micro
from tests.quantizer.graphs import both_outputs, data_of
from tests.quantizer.random_graphs import random_graph


@cache
def case(seed):
    """The graph, its model, and inputs that it has not seen. Odd seeds have higher precisions."""
    graph, rng = random_graph(seed), np.random.default_rng(seed)
    x = 0.3 + rng.normal(size=(24, 50, graph.inputs[0].width)).astype(np.float32)
    seen = {"x": x[:20]}
    data = data_of(seen)
    levels = rng.integers(1 + seed % 2, 3 + seed % 2, len(graph.nodes))
    choice = FormatChoice({n.layer: Precision(k) for n, k in zip(graph.nodes, levels, strict=True)})
    plans = {"x": plan_input(graph, graph.inputs[0], data, "int16", 0, seed % 2 == 1)}
    model = translate(graph, calibrate(graph, seen), plans, "int16", choice)
    return graph, from_bytes(to_bytes(model)), x[20:]


@pytest.mark.parametrize("seed", range(6 * len(SEEDS)))
def test_it_is_close_to_float_and_so_is_each_layer(seed):
    graph, model, x = case(seed)
    assert distance(*both_outputs(graph, model, x)) < 0.03
    for layer, pair in layer_values(graph, model, {"x": x}).items():
        assert distance(*pair) < 0.1, layer


@pytest.mark.parametrize("seed", range(6 * len(SEEDS)))
def test_the_tflite_gives_the_references_bits(seed):
    model = case(seed)[1]
    rows, (stage,) = hard_rows(model, seed, steps=16), model.graph.stages
    flatbuffer = build_tflite(model, stage).to_bytes()
    assert_same_steps(model, rows, LiteRt(flatbuffer).steps(rows))
    require_tflite_micro()
    assert_same_steps(model, rows, TfliteMicro(flatbuffer, len(stage.state_sizes)).steps(rows))


@pytest.mark.parametrize("device", ["host", "qemu-m0", "qemu-m3", "qemu-m4", "qemu-m55"])
@pytest.mark.parametrize("seed", range(2 * len(SEEDS)))
def test_the_c_gives_the_references_bits(seed, device, tmp_path):
    model = case(seed)[1]
    rows = hard_rows(model, seed, steps=16)
    assert_same_steps(model, rows, Program(model, tmp_path, device).steps(rows))
