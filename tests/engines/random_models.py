"""Integer models drawn at random, which reach corners that no trained model does.

Set EDGERNN_TEST_SEEDS to a number to try that many models of each kind, in place of one.
"""

import os
from dataclasses import replace
from functools import partial

import numpy as np

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph import integer
from edgernn.graph.cells.gru import IntegerGru
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.cells.simple_rnn import IntegerSimpleRnn
from edgernn.graph.integer import Activation, Linear
from edgernn.graph.model import Encoding, IntegerModel
from edgernn.graph.structure import (
    Delay,
    Feed,
    Graph,
    Length,
    Port,
    Result,
    Select,
    Span,
    Stage,
    cell_state,
    join,
    part,
    size_of,
    split,
    whole,
)
from edgernn.quantizer.matrices import SUM_LIMIT

SEEDS = range(int(os.environ.get("EDGERNN_TEST_SEEDS", "1")))
FUNCTIONS = ("linear", "relu", "tanh", "sigmoid", "hard_sigmoid")
OPERATIONS = ("add", "subtract", "multiply", "maximum", "minimum")
CELLS = ("rnn", "lstm", "gru", "gru_reset_before")


class Builder:
    """Each node reads random pieces of the input and of earlier nodes. All of them are output."""

    def __init__(self, seed, input_size=67, io="int16"):
        self.rng, self.io = np.random.default_rng(seed), io
        self.sizes, self.nodes = {"x": input_size}, []

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, options):
        return options[self.between(0, len(options) - 1)]

    def vector(self, size):
        spans = []
        while size:
            value = self.pick(["x", self.pick(list(self.sizes))])
            count = min(size, self.between(-(-self.sizes[value] // 2), self.sizes[value]))
            spans.append(Span(value, self.between(0, self.sizes[value] - count), count))
            size -= count
        return tuple(spans)

    def flag(self):
        return (Span("x", self.between(0, self.sizes["x"] - 1), 1),)

    def add(self, kind, size, inputs, *fields, **options):
        name = f"n{len(self.nodes)}"
        self.nodes.append(kind(name, name, size, tuple(inputs), *fields, **options))
        self.sizes |= dict.fromkeys(self.nodes[-1].values, size)
        return whole(name, size)

    def linear(self, gates, rows, columns, gains=False):
        """Typical sums lie on the slope of a sigmoid in some gates, and saturate in others."""
        rng = self.rng
        largest = min(127, SUM_LIMIT // 32768 // columns - 1)
        weights = rng.integers(-127, 128, (gates, rows, columns))
        weights[:, 0], weights[:, -1] = largest, -largest  # the sums nearest to overflow
        while np.abs(weights).sum(axis=2).max() * 32768 > SUM_LIMIT - 32768:
            weights = weights * 9 // 10
        typical = 2**20 * columns**0.5
        room = SUM_LIMIT - 32768 * np.abs(weights).sum(axis=2)
        bias = rng.normal(0, typical / 2, (gates, rows)).clip(1 - room, room - 1).astype(np.int32)
        shift = np.rint(np.log2(typical) + rng.uniform(-7, -2, gates)).astype(np.int32)
        gain = rng.integers(1, 16384, (gates, rows)).astype(np.int16) if gains else None
        mantissa = rng.integers(128, 256, gates)
        return Linear(weights.astype(np.int8), bias | 1, mantissa, shift, gain, 11 * gains)

    def activation(self, function, input_bits=None, output_bits=None):
        input_bits = self.between(7, 12) if input_bits is None else input_bits
        output_bits = self.between(9, 15) if output_bits is None else output_bits
        slope = self.pick([21845, 26214]) * (function == "hard_sigmoid")
        return Activation(function, input_bits, output_bits, slope)

    def dense(self, rows, columns, frames=1, function="linear", gains=False, groups=1, x=None):
        linear = self.linear(groups, rows, columns, gains)
        x = x or self.vector(frames * groups * columns)
        size = frames * groups * rows
        return self.add(integer.Dense, size, [x], linear, self.activation(function))

    def depthwise(self, taps, channels):
        """Some channels saturate, and some round at every shift."""
        rng, count = self.rng, len(taps)
        weights = rng.integers(-127, 128, (count, channels))
        weights[:, 0], weights[:, -1] = 127, -127
        room = SUM_LIMIT - 32768 * np.abs(weights).sum(axis=0)
        bias = (rng.uniform(-1, 1, channels) * room / 2.0 ** rng.integers(0, 16, channels)).round()
        shift = np.where(rng.random(channels) < 0.7, 16, rng.integers(9, 32, channels))
        fields = (weights.astype(np.int8), bias.astype(np.int32), rng.integers(128, 256, channels))
        size, has_relu = size_of(taps[0]), self.rng.random() < 0.4
        return self.add(integer.Depthwise, size, taps, *fields, shift, has_relu)

    def history(self, frames, newest):
        """Its frames and then the newest."""
        width = size_of(newest)
        older = part(whole(f"n{len(self.nodes)}", frames * width), width, frames * width)
        return [*split(self.add(Delay, frames * width, [older + newest]), width), newest]

    def cell(self, kind, units, features, usual=True, bands=1, inner_steps=0):
        """The usual cell has sigmoid and tanh in their own formats. Others have anything."""
        coin = lambda: not usual and self.rng.random() < 0.5  # noqa: E731
        mask, start = (self.flag() if coin() and not inner_steps else () for _ in range(2))
        first, repeats = units * bands * bool(start or inner_steps), bands * max(inner_steps, 1)
        initial = [self.vector(first) for _ in range(1 + (kind == "lstm"))]
        inputs, gains = [self.vector(features * repeats), mask, start, *initial], coin()
        add = partial(self.add, bands=bands, inner_steps=inner_steps)
        gate, body, squash = Activation("sigmoid", 9, 15), *[Activation("tanh", 10, 14)] * 2
        if not usual:
            function = self.pick(["sigmoid", "hard_sigmoid", self.pick(FUNCTIONS)])
            gate = self.activation(function, None, 15 if "sigmoid" in function else None)
            body, squash = (self.activation(self.pick(["tanh", *FUNCTIONS])) for _ in range(2))
        if kind == "rnn":
            linear = self.linear(1, units, features + units, gains)
            return add(IntegerSimpleRnn, repeats * units, inputs, linear, body)
        if kind == "lstm":
            linear, bits = self.linear(4, units, features + units, gains), self.between(11, 14)
            return add(IntegerLstm, repeats * units, inputs, linear, gate, body, squash, bits)
        linears = (self.linear(3, units, columns, gains) for columns in (features, units))
        return add(IntegerGru, repeats * units, inputs, *linears, gate, body, kind == "gru")

    def lstm_with_cell_shifts(self, units, features):
        self.cell("lstm", units, features)
        shifts = tuple(self.rng.permutation(np.arange(units) % 15).tolist())
        squash = Activation("tanh", self.between(10, 12), 14)
        self.nodes[-1] = replace(self.nodes[-1], squash=squash, cell_shifts=shifts)

    def gru_with_residual(self, kind, units, features):
        self.cell(kind, units, features, usual=False)
        linear = replace(self.linear(3, units, units, True), residual=self.linear(3, units, units))
        self.nodes[-1] = replace(self.nodes[-1], recurrent_linear=linear)

    def model(self):
        output = join(whole(node.name, node.size) for node in self.nodes)
        widths = {"x": self.sizes["x"], "y": size_of(output)}
        stage = Stage(
            (Feed("x", "x", widths["x"], Length()),),
            tuple(self.nodes),
            (Result("y", output, widths["y"], Length()),),
        )
        x, y = (Port(name, width, Length()) for name, width in widths.items())
        high = np.iinfo(self.io).max
        encodings = {
            name: Encoding(np.ones(n, np.float32), np.zeros(n, np.float32), -high - 1, high)
            for name, n in widths.items()
        }
        bits = {name: self.between(8, 14) for name in self.sizes}
        bits |= {cell_state(name): 10 for name in self.sizes}
        return IntegerModel(Graph((x,), (y,), (stage,), 1), encodings, bits, self.io)


def every_node(seed, io="int16"):
    """Every kind of node, small and at odd sizes."""
    build = Builder([seed, 1], io=io)
    rng, size = build.rng, lambda: build.between(1, 40)
    if io == "int8":  # as an export does, so that later nodes see more than eight bits
        gains = build.add(integer.Constant, 67, [], rng.integers(1, 257, 67).astype(np.int16))
        build.add(integer.Elementwise, 67, [whole("x", 67), gains], "multiply", 0)
    newest = build.vector(width := build.between(1, 20))
    older = part(whole(f"n{len(build.nodes)}", 3 * width), width, 2 * width)
    build.add(Delay, 3 * width, [older + newest])
    build.add(integer.Constant, n := size(), [], rng.integers(-32768, 32768, n).astype(np.int16))
    for function in FUNCTIONS:
        build.add(integer.Activate, n := size(), [build.vector(n)], build.activation(function))
    for operation in OPERATIONS:
        n, shift = size(), build.between(8, 16) * (operation == "multiply")
        inputs = [build.vector(n), build.vector(build.pick([n, 1]))]
        build.add(integer.Elementwise, n, inputs, operation, shift)
    build.add(Select, n := size(), [build.flag(), build.vector(n), build.vector(n)])
    index = build.add(integer.Activate, 2, [build.vector(2)], Activation("linear", 12, 0))
    for dtype in (np.int8, np.int16):
        limits = np.iinfo(dtype)
        table = rng.integers(limits.min, limits.max + 1, (6, n := build.between(1, 9)), dtype)
        build.add(integer.Lookup, 2 * n, [index], table)
    index = build.add(integer.Activate, n := size(), [build.vector(n)], Activation("linear", 9, 0))
    table = rng.integers(-32768, 32768, (build.between(2, 40), 1), np.int16)
    build.add(integer.Lookup, n, [index], table)
    build.dense(size(), size(), function=build.pick(FUNCTIONS), gains=True)
    build.dense(build.between(1, 12), size(), frames=3, function="relu")
    for kind in CELLS:
        build.cell(kind, size(), size(), usual=False)
    build.lstm_with_cell_shifts(build.between(33, 47), size())
    for kind in CELLS[2:]:
        build.gru_with_residual(kind, build.between(25, 47), size())
    return build.model()


def tangled_delays(seed):
    """States whose next values are pieces of themselves, of each other, and of a constant."""
    build = Builder([seed, 5], input_size=9)
    fixed = build.add(integer.Constant, 5, [], np.arange(1, 6, dtype=np.int16))
    build.add(Delay, 5, [fixed])
    build.add(Delay, 24, [build.vector(3) + part(whole("n2", 24), 0, 21)])  # newest first
    build.add(Delay, 9, [part(whole("n4", 9), 1, 8) + build.vector(1)])  # these two swap
    build.add(Delay, 9, [build.vector(1) + part(whole("n3", 9), 1, 8)])
    for ring, other in (("n5", "n6"), ("n6", "n5")):  # and each of these rings feeds the other
        newest = (Span(other, 7, 16), *build.vector(4))
        build.add(Delay, 200, [(Span(ring, 20, 180), *newest)])
    first = len(build.nodes)
    for _ in range(6):
        build.add(Delay, build.between(2, 20), [()])
        build.add(integer.Activate, 7, [build.vector(7)], build.activation("tanh"))
    for index in range(first, len(build.nodes), 2):
        size = build.nodes[index].size
        update = join(build.vector(n) for n in np.diff([0, size // 3, size // 2, size]).tolist())
        build.nodes[index] = replace(build.nodes[index], inputs=(update,))
    return build.model()


def usual_cells(seed):
    """What most exports are made of, at the sizes 1, 3, 17 and 63 and at whole tiles."""
    build = Builder([seed, 2])
    for sizes in ([1, 3, 17, 63], [32, 64, 33, build.between(65, 100)]):
        sizes = np.resize(sizes, len(CELLS))
        units, features = (build.rng.permutation(sizes).tolist() for _ in range(2))
        for kind, *shape in zip(CELLS, units, features, strict=True):
            build.cell(kind, *shape)
    return build.model()


def banded(seed):
    """Nodes that repeat over bands or run along them, and inputs that lie in many short pieces."""
    build = Builder([seed, 6], input_size=96)
    for kind in CELLS:
        sizes = build.rng.permutation([8, 3, build.between(1, 7), build.between(9, 15)]).tolist()
        for inner_steps, units in zip((0, 0, 1, 4), sizes, strict=True):
            usual, bands = build.pick([True, False]), build.between(1 + (not inner_steps), 3)
            build.cell(kind, units, build.between(1, 9), usual, bands, inner_steps)
    build.dense(build.between(2, 40), 5, frames=3, groups=3, gains=True)
    for rows in (3, 4, 38):  # with no activation, a kernel may write straight to the result
        build.dense(rows, 6, frames=3, gains=rows != 3)
        build.nodes[-1] = replace(build.nodes[-1], activation=Activation("linear", 10, 10))
    build.dense(1, 4, frames=2, function="relu", groups=5)
    build.dense(1, build.between(30, 90), frames=4, function="sigmoid")
    x = whole("x", 96)
    for operation in OPERATIONS:
        shift = 12 * (operation == "multiply")
        build.add(integer.Elementwise, 60, [build.vector(60), build.vector(5)], operation, shift)
    build.add(integer.Elementwise, 90, [part(x, 3, 90), part(x, 0, 9) * 10], "add", 0)
    shuffled = tuple(Span("x", 16 * band + n * 7 % 16, 1) for band in range(6) for n in range(16))
    build.add(integer.Elementwise, 96, [x, shuffled], "subtract", 0)
    build.dense(6, 16, frames=6, x=shuffled)
    return build.model()


def depthwise_layers(seed):
    """Each number of taps and channels at which a kernel differs, over rings and padded bands."""
    build = Builder([seed, 7], input_size=160)
    counts = build.rng.permutation([1, 2, 3, 4, 9, 23, 24, 37]).tolist()
    for taps, channels in zip(counts, [1, 3, 4, 7, 8, 16, 27, 48], strict=True):
        frames = build.history(taps, build.vector(channels))
        build.depthwise(frames[:-1] if taps == 1 else frames[:-2] + frames[-1:], channels)
    long = build.history(6, part(whole("x", 160), 1, 70))
    build.dense(1, 490, x=join(long))
    build.add(Delay, 100, [part(join(long), 50, 100)])
    for channels, stride in [(16, 1), (10, 2), (3, 1)]:
        zeros = build.add(integer.Constant, channels, [], np.zeros(channels, np.int16))
        times = build.history(4, part(whole("x", 160), 5, 9 * channels))[::2]
        padded = [[zeros, *split(frame, channels), zeros] for frame in times]
        taps = [join(bands[tap : tap + 9 : stride]) for bands in padded for tap in range(3)]
        build.depthwise(taps, channels)
    build.depthwise([build.vector(45) for _ in range(3)], 9)
    return build.model()


def every_width(seed):
    """Matrices that end each kernel's loop at every place, with every rescaling shift."""
    build = Builder([seed, 3], input_size=700)
    widths = [*range(1, 18), 31, 48, 49, 56, 104, 177, 192, 353, 515, build.between(18, 700)]
    shifts = build.rng.permutation(np.resize(np.arange(9, 32), len(widths)))
    for columns, shift in zip(widths, shifts, strict=True):
        linear = replace(build.linear(1, rows := build.between(2, 9), columns), shift=shift[None])
        x = (Span("x", build.between(0, 700 - columns), columns),)
        build.add(integer.Dense, rows, [x], linear, Activation("linear", 10, 10))
    return build.model()


def every_shift(seed):
    build = Builder([seed, 4], input_size=32)
    a, b = part(whole("x", 32), 0, 16), part(whole("x", 32), 16, 16)
    for shift in range(31):
        build.add(integer.Elementwise, 16, [a, b], "multiply", shift)
    for shift in [*range(-14, 18), 30]:
        build.add(integer.Activate, 16, [a], Activation("linear", 10, 10 - shift))
    return build.model()


def every_sigmoid_input():
    """A model, and rows that hold all 65,536 values."""
    build = Builder(0, input_size=512)
    for activation in (Activation("sigmoid", 9, 15), Activation("tanh", 10, 14)):
        build.add(integer.Activate, 512, [whole("x", 512)], activation)
    return build.model(), np.arange(-32768, 32768, dtype=np.int16).reshape(-1, 512)


def hard_rows(model, seed, steps=32):
    """Inputs at every magnitude, at the limits of their type, and around rounding ties."""
    rng, limits = np.random.default_rng(seed), np.iinfo(model.io)
    shape = (steps, model.graph.stages[0].input_size)
    rows = rng.integers(limits.min, limits.max + 1, shape)
    rows[::2] >>= rng.integers(0, limits.bits - 3, (len(rows[::2]), 1))
    powers = rng.choice([-3, -1, 1, 3], shape) << rng.integers(0, limits.bits, shape)
    rows[1::4] = (powers + rng.choice([-1, 0, 0, 1], shape))[1::4]
    rows[3], rows[7], rows[8] = limits.max, limits.min, 0
    rows[11] = rng.choice([limits.min, limits.max], shape[1])
    return rows.clip(limits.min, limits.max).astype(model.io)


def case(kind, seed):
    """The model and the input rows that a test's parameters name."""
    if kind == "every_sigmoid_input":
        return every_sigmoid_input()
    model = every_node(seed, "int8") if kind == "int8_io" else MAKERS[kind](seed)
    return model, hard_rows(model, seed, 200 if kind == "every_shift" else 32)


MAKERS = {
    make.__name__: make
    for make in (
        *(every_node, tangled_delays, usual_cells, banded),
        *(depthwise_layers, every_width, every_shift),
    )
}
KINDS = (*MAKERS, "int8_io")
CASES = [("every_sigmoid_input", 0), *((kind, seed) for seed in SEEDS for kind in KINDS)]


def expected_steps(model, rows):
    """For each step from a reset, the reference's output and then each of its states."""
    reference = Reference(model.graph.stages[0])
    reference.reset(1)
    return [[stored(model, reference.step(row[None])), *reference.states.values()] for row in rows]


def assert_same_steps(model, rows, actual):
    stage = model.graph.stages[0]
    owners = [span.value for span in stage.output for _ in range(span.size)]
    for step, (wanted, found) in enumerate(zip(expected_steps(model, rows), actual, strict=True)):
        for name, a, b in zip(["output", *stage.state_sizes], wanted, found, strict=True):
            for unit in np.flatnonzero(a.ravel() != b.ravel()):
                place = f"{name}[{unit}]" + (f", from {owners[unit]}" if name == "output" else "")
                raise AssertionError(f"step {step}, {place}: {b.flat[unit]}, not {a.flat[unit]}")
