"""Small updatable models of every kind, and other numbers for them."""

from dataclasses import replace

import numpy as np

from edgernn.exporter.known_answer import known_answer
from edgernn.graph import integer
from edgernn.graph.alarm import Alarm
from edgernn.graph.front_ends import LOG_MEL_2
from edgernn.graph.integer import Activation
from edgernn.graph.row_spotter import Windows
from edgernn.graph.spotter import Gate, Spotter
from edgernn.graph.structure import part, whole
from firmware_export.blob import is_packed, make_blob
from firmware_export.numbers import exchanged
from tests.engines.random_models import Builder
from tests.firmware_export.program import FINGERPRINT, Order


def updatable(model):
    return replace(model, decisions={})


def network():
    """Every kind of number that an update has."""
    build = Builder(0, input_size=19)
    rng, x = build.rng, whole("x", 19)
    factors = build.add(integer.Constant, 19, [], rng.integers(-9999, 9999, 19).astype(np.int16))
    build.add(integer.Elementwise, 19, [x, factors], "multiply", 12)
    for function in ("linear", "tanh", "hard_sigmoid"):
        build.add(integer.Activate, 19, [x], build.activation(function))
    index = build.add(integer.Activate, 2, [build.vector(2)], Activation("linear", 12, 0))
    build.add(integer.Lookup, 6, [index], rng.integers(-127, 128, (5, 3), np.int8))
    build.dense(1, 11)
    build.dense(5, 7, gains=True, groups=2)
    build.gru_with_residual("gru", 9, 7)
    for kind in ("rnn", "lstm"):
        build.cell(kind, 9, 7)
    build.lstm_with_cell_shifts(3, 7)
    for channels in (3, 11):  # too few for a tuned kernel, and a last block that overlaps
        build.depthwise(build.history(2, part(x, 1, channels)), channels)
    return updatable(build.model())


def _one_layer(inputs, outputs):
    build = Builder(1, input_size=inputs)
    build.cell("gru", outputs, inputs)
    return build.model()


def keyword_spotter():
    bands, thresholds = LOG_MEL_2.bands, np.array([9000, 9000, 65535])
    offsets, gains = np.full(bands, 900), np.full(bands, 20000)
    spotter = Spotter(offsets, gains, 47000, 22, thresholds, 30, LOG_MEL_2.name, Gate())
    return replace(_one_layer(bands, 3), spotter=spotter)


def row_classifier():
    spotter = Windows(8, 2, 6, 2, 47000, 22, np.array([9000, 9000, 65535]))
    model = _one_layer(4, 3)
    outputs = (replace(model.graph.outputs[0], softmax=True),)
    return replace(model, graph=replace(model.graph, outputs=outputs), row_spotter=spotter)


def alarm():
    gains, sizes = np.array([300, 500, 700]), np.array([100, 200, 300])
    limits = {"lows": -20 * gains, "highs": 50 * sizes, "frozen_rows": np.array([0, 2, 9])}
    limits["rests"] = limits["highs"]
    spotter = Alarm(gains, gains, sizes, 12, np.array([900]), 2, wanders=sizes, **limits)
    return replace(_one_layer(3, 3), row_spotter=spotter)


def with_other_numbers(model, seed):
    """Each shift goes to one of its limits, to a value near 0, or to any other."""
    rng = np.random.default_rng(seed)

    def other(number):
        value = number.value
        if is_packed(number):  # no sum gets nearer to overflow
            signs = rng.choice([-1, 1], value.weights.shape).astype(np.int8)
            return replace(value, weights=signs * value.weights, bias=-value.bias)
        if isinstance(value, int) and number.limits:
            low, high = number.limits
            near_zero = np.clip(rng.integers(-1, 3), low, high)
            return rng.choice([low, high, near_zero, rng.integers(low, high + 1)])
        if isinstance(value, int):
            return -value
        if value.dtype.kind == "f":
            return value * np.float32(rng.uniform(0.5, 2))
        return value if number.role == "cell_table" else np.flip(value, axis=0)

    return exchanged(model, other)


def blob_of(model, *kernels):
    return make_blob(model, FINGERPRINT, kernels, known_answer(model))


def using(data, misalignment=0):
    """The order that hands a program these bytes."""
    return Order.USE_WEIGHTS, misalignment, np.frombuffer(data, np.uint8)
