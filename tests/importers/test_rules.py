"""Each rule, on the smallest model that needs it. A rule changes the operations, and no value."""

import numpy as np
import pytest

from edgernn.importers import ops
from edgernn.importers.ops import arithmetic, function
from edgernn.importers.rules import rewriting
from edgernn.importers.tensors.interpreter import GraphInterpreter
from tests.importers.programs import random_cell, source_of, tensor_graph

STEPS, WIDTH = 6, 3
TIME, FEATURES = [1], [2]  # the axes of x
WEIGHTS = np.random.default_rng(0).normal(size=(WIDTH, WIDTH))
ZERO = np.array(0.0)


def steps_of(x):
    return ops.unstack(x, 1)


def total(x, axes):
    return ops.reduce(x, axes, "sum", keeps_axes=True)


def shares(x, axes):
    powers = function("exp", x)
    return arithmetic("divide", powers, total(powers, axes))


def mask_of(x):
    return ops.reduce(ops.compare(np.not_equal, x, ZERO), FEATURES, "max", keeps_axes=True)


def masked(x):
    return arithmetic("multiply", x, mask_of(x))


def masked_mean(x):
    terms = arithmetic("multiply", function("sigmoid", masked(x)), mask_of(x))
    return ops.squeeze(arithmetic("divide", total(terms, TIME), total(mask_of(x), TIME)), TIME)


def same_either_way(x):
    """As PyTorch's lerp, which picks the spelling that rounds less."""
    y = ops.dense(x, WEIGHTS)
    return ops.where(ops.compare(np.less, x, y), arithmetic("add", x, y), arithmetic("add", y, x))


def parametric_relu(x):
    return ops.where(ops.compare(np.less, x, ZERO), ops.scale(x, WEIGHTS[0]), x)


def size_of_pairs(x):
    first, second = (function("power", ops.index(x, np.s_[..., n : n + 1]), 2) for n in (0, 1))
    return function("power", arithmetic("add", first, second), 0.5)


def attention(x):
    weights = ops.softmax(ops.dense(x, WEIGHTS[:1]), TIME)
    return ops.reduce(arithmetic("multiply", x, weights), TIME, "sum")


def causal_convolution(x):
    padded = ops.pad(ops.swap_axes(x, 1, 2), np.array([[0, 0], [0, 0], [2, 0]]))
    return ops.swap_axes(ops.convolve(padded, WEIGHTS[None], 0, [ops.Window(3)]), 1, 2)


def unrolled_rnn(steps):
    h, outputs = np.zeros((1, WIDTH)), []
    for step in steps:
        h = function("tanh", arithmetic("add", ops.dense(step, WEIGHTS), ops.dense(h, WEIGHTS.T)))
        outputs.append(h)
    return outputs


def pooled_backward_cell(x):
    outputs = unrolled_rnn(steps_of(x)[::-1])
    return ops.reduce(ops.stack([outputs[0], *outputs[1:]], 1), TIME, "max")


def stateful_cell(x):
    kept = ops.state(x.graph, "h", (1, 4))
    h, (final,) = ops.recur(ops.swap_axes(x, 0, 1), random_cell("gru", WIDTH, 4), [kept])
    ops.carry(kept, final)
    return ops.swap_axes(h, 0, 1)


def last_of_repeats(x):
    repeats = ops.along_time(ops.stack([ops.take(x, -1, 1)] * 4, 1), 1)
    return ops.take(repeats, -1, 1)


# By rule: a model, and the kinds of operation that are left of it after its input.
MODELS = {
    "spelt_out_mask": (masked, "Masking"),
    "product_with_mask": (masked, "Masking"),
    "masked_input": (masked, "Masking"),
    "masked_mean": (masked_mean, "Masking Apply PoolAll"),
    "plain_mask": (masked_mean, "Masking Apply PoolAll"),
    "needless_choice": (same_either_way, "Product Combine"),
    "spelt_out_activation": (lambda x: arithmetic("multiply", x, function("sigmoid", x)), "Apply"),
    "choice_of_slopes": (parametric_relu, "Apply"),
    "magnitude": (size_of_pairs, "Hypotenuse"),
    "compressed_parts": (
        lambda x: arithmetic("divide", size_of_pairs(x), function("power", size_of_pairs(x), 0.7)),
        "Hypotenuse Hypotenuse Apply Combine Combine",
    ),
    "spelt_out_softmax_or_normalization": (lambda x: shares(x, FEATURES), "Softmax"),
    "pooled_steps": (pooled_backward_cell, "Reverse Scan PoolAll"),
    "rolled_up": (lambda x: ops.stack([function("tanh", y) for y in steps_of(x)], 1), "Apply"),
    "carried_cell": (stateful_cell, "Scan"),
    "spelt_out_softmax_in_time": (lambda x: shares(x, TIME), "Flatten Softmax Stack"),
    "attention_pooling": (attention, "Product Attend"),
    "softmax_of_stored_frames": (lambda x: ops.softmax(x, TIME), "Flatten Softmax Stack"),
    "padded_windows": (causal_convolution, "FrameWindows Product"),
    "frames_of_stack": (last_of_repeats, "Last"),
}
LISTS = ("MASKS", "IDIOMS", "ROW_IDIOMS", "ALONG_TIME")


def kinds_in(graph):
    return " ".join(type(operation).__name__ for operation in graph.live()[1:])


def values_of(graph):
    x = np.random.default_rng(1).normal(size=(2, STEPS, WIDTH))
    x[:, 2] = 0  # a masked frame
    interpreter = GraphInterpreter(graph)
    interpreter.call({"x": x})
    return interpreter.values(graph.outputs["y"]).reshape(2, -1)


def graphs_of(model):
    """Before the rules, and after them."""
    source, shapes = source_of(model, STEPS, WIDTH, is_open=False), {"x": (STEPS, WIDTH)}
    return source.graph_as_read(shapes), source.graph_for(shapes)


@pytest.mark.parametrize("name", [r.__name__ for n in LISTS for _, r in getattr(rewriting, n)])
def test_a_rule_is_needed_and_changes_no_value(name, monkeypatch):
    model, kinds = MODELS[name]
    before, after = graphs_of(model)
    assert kinds_in(after) == kinds
    np.testing.assert_allclose(values_of(after), values_of(before), atol=1e-6)

    for listed in LISTS:
        others = [entry for entry in getattr(rewriting, listed) if entry[1].__name__ != name]
        monkeypatch.setattr(rewriting, listed, others)
    monkeypatch.setattr("edgernn.importers.wiring.states.check_only_cells_keep_state", id)
    assert kinds_in(graphs_of(model)[1]) != kinds


def test_a_normalization_over_the_one_step_and_its_features_is_found():
    def model(x):
        centred = arithmetic("subtract", x, ops.reduce(x, [0, 1, 2], "mean"))
        variance = ops.reduce(function("power", centred, 2), [0, 1, 2], "mean")
        return arithmetic("divide", centred, function("power", ops.scale(variance, 1, 1e-7), 0.5))

    assert kinds_in(tensor_graph(model, steps=1, is_open=False)) == "Normalize Scale"


@pytest.mark.parametrize(
    ("model", "kinds"),
    [
        (lambda x: ops.stack(unrolled_rnn(steps_of(x)), 1), "Scan"),
        (lambda x: ops.concatenate(steps_of(x)[::2], 1), "Flatten"),
        (lambda x: ops.take(ops.softmax(x, FEATURES), -1, 1), "Last Softmax"),
    ],
    ids=["fuse_cells", "flatten_picks", "move_endings_last"],
)
def test_a_rewrite_of_the_whole_graph_changes_no_value(model, kinds):
    before, after = graphs_of(model)
    assert kinds_in(before) != kinds_in(after) == kinds
    np.testing.assert_allclose(values_of(after), values_of(before), atol=1e-6)
