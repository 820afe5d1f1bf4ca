"""A retrained model fits an updatable export, however its ranges have moved."""

from dataclasses import replace

import numpy as np
import pytest

from edgernn.graph import floating, integer
from edgernn.graph.cells import CELLS
from edgernn.graph.structure import Delay, size_of, whole
from edgernn.quantizer.decisions import Misfit
from firmware_export.numbers import numbers_of
from tests.engines.random_models import SEEDS
from tests.quantizer.graphs import quantized
from tests.quantizer.random_graphs import RandomSketch
from tests.updates.retraining import as_update, retrained, updatable


def residual(sketch):
    x = sketch.dense(sketch.x, 6)
    for _ in range(3):
        x = sketch.node(floating.Elementwise, 6, [x, sketch.dense(x, 6, function="relu")], "add")
    return x


def larger_of_two(sketch):
    terms = [sketch.dense(sketch.x, 6, function=function) for function in ("relu", "linear")]
    return sketch.node(floating.Elementwise, 6, terms, "maximum")


def larger_of_twins(sketch):
    """The two have the same format until they are retrained."""
    first = sketch.dense(sketch.x, 6)
    weights, bias = sketch.nodes[0].weights[::-1], sketch.nodes[0].bias[::-1]
    second = sketch.node(floating.Dense, 6, [sketch.x], weights, bias)
    return sketch.node(floating.Elementwise, 6, [first, second], "maximum")


def one_sided_curve(sketch):
    """Its table covers only positive values, until larger inputs swamp the bias."""
    x = sketch.node(
        floating.Dense, 6, [sketch.x], sketch.weights(6, size_of(sketch.x)), np.full(6, 9)
    )
    return sketch.node(floating.Curve, 6, [x], "softsign")


def faint_tanh_in_a_sum(sketch):
    """Its terms have the same format only while the sum stays faint."""
    terms = [sketch.dense(sketch.x, 6, function=function) for function in ("tanh", "linear")]
    sketch.nodes[:] = [node.with_result_scaled(np.full(6, 0.04)) for node in sketch.nodes]
    return sketch.node(floating.Elementwise, 6, terms, "add")


def normalized(sketch):
    x = sketch.node(floating.Standardize, 12, [sketch.dense(sketch.x, 12)], 1e-3)
    return sketch.node(floating.Affine, 12, [x], np.full(12, 0.7), np.zeros(12))


def cell(sketch, kind, function="tanh"):
    gates, features = CELLS[kind].gates, size_of(sketch.x)
    fields = [sketch.weights(gates, 8, features), sketch.weights(gates, 8, 8) / 2]
    fields += [sketch.weights(gates, 8) * 4, np.zeros((gates, 8)), function, "sigmoid"]
    inputs = [sketch.x, (), (), *[()] * CELLS[kind].state_count]
    return sketch.node(CELLS[kind], 8, inputs, *fields, *[True] * (kind == "gru"))


def running_maximum(sketch):
    before = sketch.node(Delay, 6, [whole("n2", 6)])
    return sketch.node(floating.Elementwise, 6, [before, sketch.dense(sketch.x, 6)], "maximum")


BLOCKS = {
    **{f.__name__: f for f in (residual, larger_of_two, faint_tanh_in_a_sum, running_maximum)},
    **{f.__name__: f for f in (larger_of_twins, one_sided_curve, normalized)},
    **{
        name: lambda sketch, name=name: getattr(sketch, name)(sketch.x)
        for name in ("curve", "masked", "leaky_sum", "spectrum")
    },
    **{kind: lambda sketch, kind=kind: cell(sketch, kind) for kind in CELLS},
    "relu_gru": lambda sketch: cell(sketch, "gru", "relu"),
}


def case(block, seed=0):
    sketch = RandomSketch(seed)
    graph = sketch.graph(sketch.dense(BLOCKS[block](sketch), 3))
    return graph, sketch.rng.normal(size=(8, 12, size_of(sketch.x))).astype(np.float32)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("block", BLOCKS)
def test_it_fits_and_stays_close_to_float(block, seed):
    graph, x = case(block, seed)
    built_in = updatable(graph, {"x": x}).model
    for turn, gain in enumerate((0.3, 1, 6)):
        new = retrained(graph, turn)
        if block == "normalized":  # which has since learnt an offset
            (stage,), affine = new.stages, replace(new.nodes[2], offset=np.ones(12))
            new = new.with_stages(
                [replace(stage, nodes=(*stage.nodes[:2], affine, stage.nodes[3]))]
            )
        assert as_update(built_in, new, {"x": x * np.float32(gain)}).distance < 0.04


def test_a_value_gives_up_bits_where_the_export_has_no_conversion():
    graph, x = case("larger_of_twins")
    (stage,), fainter = graph.stages, graph.nodes[0].with_result_scaled(np.full(6, 1 / 8))
    new = graph.with_stages([replace(stage, nodes=(fainter, *stage.nodes[1:]))])
    assert len(quantized(new, x).model.graph.nodes) > len(graph.nodes)
    assert as_update(updatable(graph, {"x": x}).model, new, {"x": x}).distance < 0.02


def test_sums_of_matrices_cost_no_more_passes_and_no_varying_shift():
    graph, x = case("residual")
    ordinary, built_in = quantized(graph, x).model, updatable(graph, {"x": x}).model
    assert [type(node) for node in built_in.graph.nodes] == list(map(type, ordinary.graph.nodes))
    assert any(isinstance(node, integer.Activate) for node in built_in.graph.nodes)
    assert not [number.key for number in numbers_of(built_in) if number.limits]


def test_a_model_that_needs_other_code_is_refused_by_its_layer():
    graph, x = case("gru")
    with pytest.raises(Misfit, match=r"layer 'n0' needs \d+ times the range for its sums"):
        as_update(updatable(graph, {"x": x}).model, graph, {"x": x * np.float32(1e5)})
