"""Random chains of operations along time, held to PyTorch at several lengths.

The interpreter and the scheduled float graph must each give PyTorch's answer at every length that
the graph takes.
"""

import os
import random
import re

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from edgernn import InputError
from edgernn.formats.export_folder import open_export
from edgernn.importers import ops
from edgernn.importers.schedule.scheduler import schedule
from edgernn.importers.tensors.interpreter import GraphInterpreter
from edgernn.importers.tensors.printing import graph_text
from tests.exporter.hand_built import export_graph
from tests.importers import checks
from tests.importers.programs import float_graph_of, outputs_of, random_cell, tensor_graph

ROUNDS, CHAINS = int(os.environ.get("EDGERNN_TEST_SEEDS", 1)), 100
WIDTH = 3


def along_last(function):
    """For PyTorch's functions of (batch, channels, steps), and those of `ops` alike."""

    def turned(x):
        swap = torch.swapaxes if isinstance(x, torch.Tensor) else ops.swap_axes
        return swap(function(swap(x, 1, 2)), 1, 2)

    return turned


class Links:
    """Each method gives one operation as PyTorch has it and as `ops` has it."""

    def __init__(self, seed):
        self.pick, self.rng = random.Random(seed).choice, np.random.default_rng(seed)

    def slice(self):
        start, stop = self.pick([None, None, 1, 3, -4, -50]), self.pick([None, None, 6, 50, -1, -3])
        key = (slice(None), slice(start, stop, self.pick([1, 1, 1, 2, 3])))
        return lambda x: x[key], lambda x: ops.index(x, key)

    def flip(self):
        return lambda x: x.flip(1), lambda x: ops.flip(x, 1)

    def pad(self):
        widths, mode = (self.pick([0, 2]), self.pick([0, 1])), self.pick(["constant", "edge"])
        torch_mode, every = mode.replace("edge", "replicate"), np.array([(0, 0), widths, (0, 0)])
        return along_last(lambda x: F.pad(x, widths, torch_mode)), lambda x: ops.pad(x, every, mode)

    def join(self):
        first, second = self.pick([self.slice, self.dense])(), self.pick([self.flip, self.dense])()
        return (
            lambda x: torch.cat([first[0](x), second[0](x)], 1),
            lambda x: ops.concatenate([first[1](x), second[1](x)], 1),
        )

    def repeat(self):
        return lambda x: x.repeat_interleave(2, 1), lambda x: ops.repeat(x, 2, 1)

    def interpolate(self):
        linear = along_last(lambda x: F.interpolate(x, scale_factor=2, mode="linear"))
        return linear, lambda x: ops.interpolate(x, 1, [-0.25, 0.25])

    def dense(self):
        weights = self.rng.normal(size=(WIDTH, WIDTH))
        return (
            lambda x: (x @ torch.tensor(weights).T).tanh(),
            lambda x: ops.function("tanh", ops.dense(x, weights)),
        )

    def convolve(self):
        taps, stride, groups = self.pick([1, 2, 3, 5]), self.pick([1, 1, 2]), self.pick([1, WIDTH])
        window = ops.Window(
            taps, stride, self.pick([1, 2]), self.pick([0, 2]), self.pick([0, 0, 1])
        )
        kernel = self.rng.normal(size=(WIDTH, WIDTH // groups, taps)) / 2

        def theirs(x):
            padded = F.pad(x, (window.before, window.after))
            return F.conv1d(padded, torch.tensor(kernel), None, stride, 0, window.dilation, groups)

        return along_last(theirs), along_last(lambda x: ops.convolve(x, kernel, 0, [window]))

    def convolve_transposed(self):
        taps, stride, cut = self.pick([2, 3, 4]), self.pick([1, 2, 3]), self.pick([0, 1])
        extra, dilation = self.pick([0, stride - 1]), self.pick([1, 2])
        kernel, bias = self.rng.normal(size=(WIDTH, WIDTH, taps)) / 2, self.rng.normal(size=WIDTH)
        terms = torch.tensor(kernel), torch.tensor(bias), stride, cut, extra, 1, dilation
        window = ops.Window(taps, stride, dilation, cut, cut - extra)
        return (
            along_last(lambda x: F.conv_transpose1d(x, *terms)),
            along_last(lambda x: ops.convolve_transposed(x, kernel, bias, [window])),
        )

    def pool(self):
        taps, stride, padding = self.pick([2, 3]), self.pick([1, 2, 3]), self.pick([0, 1])
        is_max, counted, rounds_up = (self.pick([False, True]) for _ in range(3))
        window = ops.Window(taps, stride, 1, padding, padding)

        def theirs(x):
            if is_max:
                return F.max_pool1d(x, taps, stride, padding, ceil_mode=rounds_up)
            return F.avg_pool1d(x, taps, stride, padding, rounds_up, counted)

        ours = along_last(lambda x: ops.pool(x, [window], is_max, counted, rounds_up))
        return along_last(theirs), ours

    def recur(self):
        cell, backwards = random_cell("rnn", WIDTH, WIDTH), self.pick([False, False, True])
        rnn = torch.nn.RNN(WIDTH, WIDTH, batch_first=True, dtype=torch.float64)
        arrays = cell.weights[0], cell.recurrent_weights[0], *cell.biases[:, 0]
        rnn.load_state_dict(dict(zip(rnn.state_dict(), map(torch.tensor, arrays), strict=True)))
        return (
            lambda x: rnn(x.flip(1))[0].flip(1) if backwards else rnn(x)[0],
            lambda x: ops.swap_axes(
                ops.recur(ops.swap_axes(x, 0, 1), cell, (), backwards)[0], 0, 1
            ),
        )

    def centre(self):
        return (
            lambda x: x - x.mean(1, True),
            lambda x: ops.arithmetic("subtract", x, ops.reduce(x, [1], "mean", keeps_axes=True)),
        )

    def normalize(self):
        return lambda x: F.layer_norm(x, x.shape[1:]), lambda x: ops.normalize(x, [1, 2], 1e-5)

    def cumulative_sum(self):
        axis = self.pick([1, 2])
        return lambda x: x.cumsum(axis), lambda x: ops.cumulative_sum(x, axis)

    def skip(self):
        theirs, ours = self.pick([self.flip, self.dense, self.recur])()
        return lambda x: x * theirs(x), lambda x: ops.arithmetic("multiply", x, ours(x))

    def ending(self):
        step = self.pick([0, 2, -1, -1, -2])
        return self.pick(
            [
                (lambda x: x, lambda x: x),
                (lambda x: x[:, step], lambda x: ops.take(x, step, 1)),
                (lambda x: x.mean(1), lambda x: ops.reduce(x, [1], "mean")),
                (lambda x: x.amin(1), lambda x: ops.reduce(x, [1], "min")),
                (lambda x: x.flatten(1), lambda x: ops.reshape(x, [1, -1])),
                (lambda x: x.softmax(1), lambda x: ops.softmax(x, [1])),
            ]
        )

    def chain(self):
        names = [name for name in vars(Links) if name.islower() and not name.startswith("_")]
        names = [name for name in names if name not in ("ending", "chain")]
        chosen = [self.pick(names) for _ in range(self.pick([1, 2, 3, 4]))]
        theirs, ours = zip(*(getattr(self, name)() for name in [*chosen, "ending"]), strict=True)
        return chosen, chained(theirs), chained(ours)


def chained(functions):
    def run(x):
        for function in functions:
            x = function(x)
            if 0 in ops.example_shape(x):
                raise IndexError("no steps are left")
        return x

    return run


@torch.no_grad()
def on_pytorch(function, x):
    """None if the sequence is too short for it."""
    try:
        return function(torch.tensor(x)).numpy()
    except (RuntimeError, IndexError):
        return None


@pytest.mark.parametrize("first", range(0, ROUNDS * CHAINS, CHAINS))
@pytest.mark.parametrize("is_open", [True, False], ids=["open", "declared"])
def test_a_chain_is_right_at_every_length_that_it_takes(first, is_open):
    rng, other_lengths = np.random.default_rng(0), 0
    for seed in range(first, first + CHAINS):
        names, theirs, ours = Links(seed).chain()
        if on_pytorch(theirs, np.zeros((1, 20, WIDTH))) is None:
            continue
        graph = tensor_graph(ours, is_open=is_open)
        staged = schedule(graph)
        for steps in (20, 7, 19, 81) if is_open and not staged.fixed_length else (20,):
            x = rng.normal(size=(2, steps, WIDTH)).astype(np.float32)
            expected, what = on_pytorch(theirs, x.astype(float)), f"{seed} {names} {steps}"
            if expected is None:
                continue
            interpreter = GraphInterpreter(graph)
            interpreter.call({"x": x})
            interpreted = interpreter.values(graph.outputs["y"]).reshape(expected.shape)
            np.testing.assert_allclose(interpreted, expected, 1e-4, 1e-4, err_msg=what)
            scheduled = outputs_of(staged, x).reshape(expected.shape)
            np.testing.assert_allclose(scheduled, expected, 1e-4, 1e-4, err_msg=what)
            other_lengths += steps != 20
    assert other_lengths > CHAINS or not is_open


@pytest.mark.parametrize("seed", range(12 * ROUNDS))
def test_a_chain_computes_the_same_in_c_at_a_shorter_length(seed, tmp_path):
    """Joins and upsampling after a stride have lengths that are made of other lengths."""
    links, x = Links(seed), np.random.default_rng(0).normal(size=(16, 20, WIDTH)).astype("f")
    middle = links.pick([links.join, links.repeat, links.convolve_transposed])
    theirs, ours = zip(links.slice(), links.dense(), middle(), links.recur(), strict=True)
    expected = on_pytorch(chained(theirs), x[:, :15].astype(float))
    if expected is None:
        pytest.skip("Its slices leave no steps.")
    folder = export_graph(float_graph_of(chained(ours)), x, tmp_path)
    if open_export(folder).model.graph.fixed_length:
        pytest.skip("It counts one end of a slice from the start, and one from the end.")
    reference, in_c = (checks.outputs_of(folder, x[:, :15], device=d) for d in (None, "host"))
    np.testing.assert_equal(in_c, reference)
    assert checks.distance(reference[0], expected) < 0.03


def test_a_sequence_that_is_too_short_for_an_index_is_refused():
    graph = float_graph_of(lambda x: ops.take(x, 5, 1))
    assert outputs_of(graph, np.arange(18.0).reshape(1, 6, 3)).ravel().tolist() == [15, 16, 17]
    with pytest.raises(InputError, match="at least 6 steps"):
        outputs_of(graph, np.zeros((1, 5, 3)))


@pytest.mark.parametrize(
    ("function", "is_fixed"),
    [
        (lambda x: ops.reshape(x, [1, x.shape[1], 3, 1]), False),
        (lambda x: ops.reshape(ops.reshape(x, [x.shape[1] * 3, 1]), [1, -1, 3]), False),
        (lambda x: ops.index(x, (..., slice(x.shape[1] - 2), slice(None))), False),
        (lambda x: ops.arithmetic("add", x, ops.filled(x.shape, np.array(1.0))), False),
        (lambda x: x if x.shape[1] > 0 else -x, False),
        (lambda x: ops.reshape(x, [1, 20, 3, 1]), True),
        (lambda x: ops.scale(x, 1 / x.shape[1]), True),
        (lambda x: x if x.shape[1] > 10 else -x, True),
        (lambda x: ops.take(x, [3, 0, 1], 1), True),
    ],
)
def test_a_length_is_fixed_unless_it_is_proved_open(function, is_fixed):
    assert float_graph_of(function).fixed_length == is_fixed


def test_the_printed_graph_names_each_operation_and_its_length():
    def model(x):
        h, _ = ops.recur(ops.swap_axes(ops.index(x, np.s_[:, :50]), 0, 1), random_cell("gru", 3, 4))
        return ops.dense(ops.take(h, -1, 0), np.eye(2, 4))

    lines = [re.sub("  #.*", "", line) for line in graph_text(tensor_graph(model)).splitlines()]
    assert lines == [
        "v0: T x 3 = Data(name=x)",
        "v1: min(T, 50) x 3 = Shift(v0, first=0)",
        "v2: min(T, 50) x 1 x 1 x 4 = Scan(v1, none, 0, cell=gru)",
        "v3: 4 = Last(v2)",
        "v4: 1 x 2 = Product(v3, weights=<2 x 4>, bias=0)",
        "output y = v4",
    ]
