"""Between the model's own units and integers, as NAME_quantize and NAME_dequantize do it."""

import numpy as np
from numpy.typing import ArrayLike

from edgernn.graph.alarm import Alarm
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import Encoding, IntegerModel
from edgernn.graph.structure import Graph, Node, Port


def encode(
    encoding: Encoding, values: np.ndarray, real: np.ndarray | bool = True
) -> tuple[np.ndarray, int]:
    """The nearest integers, ties away from zero, and how many `real` values had to be clipped.

    Given whole numbers, this is also the twin of NAME_quantize_int32, which rounds as float32 does.
    """
    # Counting in half steps lets C round with no float addition that a compiler could fuse.
    with np.errstate(over="ignore"):
        halves = (values.astype(np.float32) - encoding.offset) * (np.float32(2) / encoding.scale)
    clipped = (halves <= 2 * encoding.low - 1) | (halves >= 2 * encoding.high + 1)
    whole_halves = halves.clip(2 * encoding.low, 2 * encoding.high).astype(np.int32)
    return (whole_halves + (whole_halves > 0)) >> 1, int(clipped.sum(where=real))


def encode_inputs(model: IntegerModel, inputs: Arrays) -> tuple[Arrays, int]:
    """The integers, and how many values were clipped. A masked frame is padding, not values."""
    encoded, total = {}, 0
    for port in (port for port in model.graph.inputs if port.name in inputs):
        values = inputs[port.name]
        real = port.mask_value is None or values[..., -1:] > 0
        encoded[port.name], clipped = encode(model.encodings[port.name], values, real)
        total += clipped
    return encoded, total


def missing_mark(model: IntegerModel) -> int:
    """What an alarm's row holds where there is no reading. No value is encoded as that."""
    return int(np.iinfo(model.io).min)


def sample_encoding(offsets: ArrayLike, scales: ArrayLike) -> Encoding:
    """Of the rows that an alarm takes spectra of. It leaves out the mark of a missing value."""
    return Encoding(np.asarray(scales, np.float32), np.asarray(offsets, np.float32), -32767, 32767)


def row_encoding(model: IntegerModel) -> Encoding:
    """Of the rows that a spotter is fed."""
    alarm = model.row_spotter
    if isinstance(alarm, Alarm) and alarm.spectra:
        assert alarm.row_offsets is not None and alarm.row_halves_per_unit is not None
        return sample_encoding(alarm.row_offsets, 2 / alarm.row_halves_per_unit)
    return model.encodings[model.graph.inputs[0].name]


def encode_readings(model: IntegerModel, values: np.ndarray) -> tuple[np.ndarray, int]:
    """As an alarm's NAME_quantize, for which NaN and infinity are missing, and count as clipped."""
    is_missing = ~np.isfinite(values)
    rows, clipped = encode(row_encoding(model), np.where(is_missing, np.inf, values))
    rows[is_missing] = missing_mark(model)
    return rows, clipped


def stored(model: IntegerModel, integers: np.ndarray) -> np.ndarray:
    """Outputs in the type that holds them, which for int8 saturates."""
    limits = np.iinfo(model.io)
    return integers.clip(limits.min, limits.max).astype(model.io)


def decode_outputs(model: IntegerModel, outputs: Arrays) -> Arrays:
    """Real values, but still logits where a port has a softmax."""
    return {
        name: stored(model, q) * model.encodings[name].scale + model.encodings[name].offset
        for name, q in outputs.items()
    }


def real_outputs(model: IntegerModel, integers: Arrays) -> Arrays:
    """Output buffers as `finish` leaves them."""
    values = decode_outputs(model, integers)
    return {port.name: finish(port, values[port.name]) for port in model.graph.outputs}


def finish(port: Port, values: np.ndarray) -> np.ndarray:
    """A buffer of real values as Keras would return it, but still scores before an argmax."""
    if port.softmax:
        values = np.exp(values - values.max(axis=-1, keepdims=True))
        values = values / values.sum(axis=-1, keepdims=True)
    return keras_shape(port, values).astype(np.float32)


def with_indices(graph: Graph[Node], outputs: Arrays) -> Arrays:
    """Finished outputs as the model returns them: an argmax gives its first largest score's index.

    It is a step apart from `finish` because errors can be measured only on the scores.
    """
    return {
        port.name: outputs[port.name].argmax(axis=-1) if port.argmax else outputs[port.name]
        for port in graph.outputs
    }


def keras_shape(port: Port, buffer: np.ndarray) -> np.ndarray:
    return buffer if port.length else buffer[..., 0, :]
