"""Small random step models, in which the data, the result and each state have one shape.

A model is written once, against `Torch` or `Keras` below. Its names and its order are as awkward as
people's are, but never both at once with nothing else to go by, which no reader could see through.
"""

import random

import numpy as np
import torch

WIDTH = 4
# The data, the result, each state, and its next value.
NAMINGS = [
    ("x", "output", ["hidden", "cell"], ["next_hidden", "next_cell"]),
    ("audio", "audio_out", ["h_in", "c_in"], ["h_out", "c_out"]),
    ("input", "y", ["h0", "c0"], ["hn", "cn"]),
    ("frame", "mask", ["state_0", "state_1"], ["stateN_0", "stateN_1"]),
    ("hidden_states", "next_value", ["mem", "acc"], ["memOut", "accOut"]),
    ("zeta", "alpha", ["prev_b", "prev_a"], ["new_b", "new_a"]),
]
MEANINGLESS = [
    ("in_9", "out_9", ["in_10", "in_11"], ["out_10", "out_11"]),
    ("input_1", "output_1", ["input_2", "input_3"], ["output_2", "output_3"]),
]


def plain(f, x, h):
    return [f.tanh(f.dense(x, h))]


def linear_then_relu(f, x, h):
    return [f.relu(f.dense(x) + 0.5 * f.dense(h))]


def gru(f, x, h):
    z, r = f.sigmoid(f.dense(x, h)), f.sigmoid(f.dense(x, h))
    return [z * h + (1 - z) * f.tanh(f.dense(x) + r * f.dense(h))]


def leaky(f, x, h):
    return [0.75 * h + 0.25 * f.tanh(f.dense(x, h))]


def lstm(f, x, h, c):
    i, forget, o = (f.sigmoid(f.dense(x, h)) for _ in range(3))
    c = forget * c + i * f.tanh(f.dense(x, h))
    return [o * f.tanh(c), c]


def stacked(f, x, top, bottom):
    (bottom,) = plain(f, x, bottom)
    return [*gru(f, bottom, top), bottom]


def cached(f, x, h, frame_before):
    frame = f.tanh(f.dense(x))
    return [*plain(f, f.dense(frame_before, frame), h), frame]


CELLS = {plain: 1, linear_then_relu: 1, gru: 1, leaky: 1, lstm: 2, stacked: 2, cached: 2}
# From the data, the first state and its next value.
RESULTS = [
    lambda f, x, h, following: f.dense(following),
    lambda f, x, h, following: f.tanh(f.dense(following)),
    lambda f, x, h, following: following + x,
    lambda f, x, h, following: x * f.sigmoid(f.dense(following)),
    lambda f, x, h, following: f.dense(x, h),
    lambda f, x, h, following: f.dense(h),
]


class RandomStep:
    def __init__(self, seed):
        self.seed, choice = seed, random.Random(seed)
        self.cell, self.result = choice.choice(list(CELLS)), choice.choice(RESULTS)
        naming = choice.choice(NAMINGS + MEANINGLESS)
        self.data, self.answer, states, following = naming
        self.pairs = dict(list(zip(states, following, strict=True))[: CELLS[self.cell]])
        self.inputs, self.outputs = [self.data, *self.pairs], [self.answer, *self.pairs.values()]
        if choice.random() < (0.6 if naming in NAMINGS else 0.15):
            choice.shuffle(self.outputs)
        if naming in NAMINGS and choice.random() < 0.3:
            choice.shuffle(self.inputs)

    def __repr__(self):
        result = RESULTS.index(self.result)
        return f"seed {self.seed}: {self.cell.__name__}, {result}, {self.inputs} to {self.outputs}"

    def __call__(self, f, *tensors):
        given = dict(zip(self.inputs, tensors, strict=True))
        x, states = given[self.data], [given[name] for name in self.pairs]
        following = self.cell(f, x, *states)
        made = dict(zip(self.pairs.values(), following, strict=True))
        made[self.answer] = self.result(f, x, states[0], following[0])
        return [made[name] for name in self.outputs]

    def answers(self, call, frames):
        """With the true wiring. `call` takes arrays by name, and gives them by name."""
        states, answers = {name: np.zeros((1, WIDTH), "f") for name in self.pairs}, []
        for frame in frames:
            made = call({self.data: frame[None]} | states)
            states = {name: made[following] for name, following in self.pairs.items()}
            answers.append(made[self.answer])
        return np.concatenate(answers)


def _weights(rng, inputs):
    kernel = rng.normal(size=(WIDTH * len(inputs), WIDTH)) / np.sqrt(WIDTH * len(inputs))
    return np.float32(kernel), np.float32(rng.normal(size=WIDTH) / 4)


class Torch:
    tanh, sigmoid, relu = torch.tanh, torch.sigmoid, torch.relu

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def dense(self, *inputs):
        kernel, bias = map(torch.tensor, _weights(self.rng, inputs))
        return torch.cat(inputs, 1) @ kernel + bias


class Keras:
    def __init__(self, seed, package):
        self.rng, self.layers = np.random.default_rng(seed), package.layers

    def __getattr__(self, activation):
        return self.layers.Activation(activation)

    def dense(self, *inputs):
        layer = self.layers.Dense(WIDTH)
        y = layer(self.layers.Concatenate()(list(inputs)) if len(inputs) > 1 else inputs[0])
        layer.set_weights(_weights(self.rng, inputs))
        return y
