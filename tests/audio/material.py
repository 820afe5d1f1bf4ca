"""Made-up sounds, and small ONNX models that take features of them."""

import json

import numpy as np
import soundfile

import edgernn
from tests.importers.onnx_graphs import GraphWriter

RATE = 16_000
SPECTRUM = {"kind": "spectrum", "window": 64, "hop": 32, "taper": "sqrt-hann"}
MFCC = {"kind": "mfcc", "like": "tensorflow", "window": 200, "hop": 100, "bands": 12}
MFCC |= {"coefficients": 6}
LIBROSA = {"kind": "mfcc", "like": "librosa", "window": 240, "hop": 100, "bands": 12}
LIBROSA |= {"coefficients": 6}


def voice(samples, seed=0, level=3000, rate=RATE):
    """int16 harmonics that come and go, over faint noise."""
    rng, time = np.random.default_rng(seed), np.arange(samples) / rate
    turns = np.cumsum(rng.uniform(100, 250) * (1 + 0.2 * np.sin(9 * time))) / rate
    tone = sum(np.sin(2 * np.pi * n * turns) / n for n in range(1, 12))
    sound = tone * np.sin(rng.uniform(8, 20) * time + seed).clip(0) + rng.normal(0, 0.01, samples)
    return np.rint(level * sound).clip(-32768, 32767).astype(np.int16)


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return path


def read(path):
    return soundfile.read(path, dtype="int16")[0]


def clips(folder, lengths=(2000,) * 12, rate=RATE):
    for seed, length in enumerate(lengths):
        write(folder / f"{seed:02}.wav", voice(length, seed, 300 * (1 + seed), rate), rate)
    return folder


def front_end(path, keys):
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return path


def _cell(g, x, width, direction="forward"):
    """Each step's state, and the last."""
    count = 2 if direction == "bidirectional" else 1
    weights = g.weights(count, 24, width) / 100, g.weights(count, 24, 8)
    x = g.Transpose(x, perm=[1, 0, 2])
    every, last = g.GRU(x, *weights, hidden_size=8, direction=direction, results=2)
    every = g.Reshape(g.Transpose(every, perm=[2, 0, 1, 3]), [1, -1, 8 * count])
    return every, g.Reshape(last, [1, 8 * count])


def _strided(g, x, width):
    x = g.Conv(g.Transpose(x, perm=[0, 2, 1]), g.weights(width, width, 3), strides=[2])
    return g.Transpose(x, perm=[0, 2, 1])


def _constant(g, x, width, values):
    return g.Add(g.MatMul(x, np.zeros((width, len(values)))), np.array(values, float))


# From a GraphWriter, the input as (1, steps, width), and that width.
NETWORKS = {
    "last step": lambda g, x, width: g.MatMul(_cell(g, x, width)[1], g.weights(8, 3)),
    "every step": lambda g, x, width: _cell(g, x, width)[0],
    "strided": lambda g, x, width: _cell(g, _strided(g, x, width), width)[1],
    "strided, every step": lambda g, x, width: _cell(g, _strided(g, x, width), width)[0],
    "both ways": lambda g, x, width: _cell(g, x, width, "bidirectional")[0],
    "halved": lambda g, x, width: g.Mul(x, 0.5),
}


def constant(values):
    return lambda g, x, width: _constant(g, x, width, values)


def masking(outputs):
    return lambda g, x, width: g.Sigmoid(g.MatMul(_cell(g, x, width)[0], g.weights(8, outputs)))


def save_model(path, network, frame, steps="steps"):
    g, width = GraphWriter(), int(np.prod(frame))
    x = g.Reshape("x", [1, -1, width]) if np.ndim(frame) else "x"
    y = NETWORKS.get(network, network)(g, x, width)
    return g.save(path, [y], steps=steps, frame=np.atleast_1d(frame).tolist())


def exported(folder, network, frame, keys, steps="steps", lengths=(2000,) * 12, **options):
    """In folder/net, beside model.onnx, front.toml and the calibration's clips/."""
    edgernn.export(
        save_model(folder / "model.onnx", network, frame, steps),
        front_end=front_end(folder / "front.toml", keys),
        calibration=clips(folder / "clips", lengths, keys.get("sample_rate", RATE)),
        out=folder / "net",
        **options,
    )
    return folder / "net"


def decibels(wanted, heard):
    """How far what was wanted is above its difference from what was heard."""
    error = np.sum((heard.astype(float) - wanted) ** 2)
    return 10 * np.log10(np.sum(wanted.astype(float) ** 2) / error) if error else np.inf
