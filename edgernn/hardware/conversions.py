"""Hold a device's NAME_quantize, NAME_dequantize and NAME_argmax to numpy's."""

import numpy as np

from edgernn.engines.encoding import decode_outputs, encode_inputs, finish
from edgernn.graph.model import IntegerModel
from edgernn.graph.structure import Port
from edgernn.hardware.comparison import Difference, Differs, Tally
from edgernn.hardware.device import Device
from firmware_export.interface import argmax_functions, input_slots, output_slots

ROWS = 12
# A compiler may fuse a product with a sum, and the C's softmax has its own exp, good to 6 digits.
ROUNDING, SOFTMAX_ERROR = 4e-7, 2e-5


def compare_conversions(device: Device) -> Tally:
    tally, rng = Tally(), np.random.default_rng(0)
    for row in range(ROWS):
        _compare_quantize(device, tally, row, rng)
        _compare_dequantize(device, tally, row, rng)
    return tally


def _compare_quantize(device: Device, tally: Tally, row: int, rng: np.random.Generator) -> None:
    model, what = device.export.model, f"{device.export.name}_quantize"
    floats, buffers = [], {}
    for port in model.graph.inputs:
        values = _values(model, port, row, rng)
        buffers[port.name] = values
        if port.mask_value is not None:
            used = np.full((len(values), 1), row != ROWS - 1)
            buffers[port.name] = np.hstack([values * used, used], dtype=np.float32)
            values = np.where(used, values, np.float32(port.mask_value))
        floats.append(values.ravel())
    expected, clipped = encode_inputs(model, buffers)
    actual, counted = device.quantize(np.concatenate(floats))
    for slot in input_slots(model.graph):
        place, name = slice(slot.offset, slot.offset + slot.size), slot.port.name
        tally.compare(row, name, what, expected[name], actual[place])
    if all(port.mask_value is None for port in model.graph.inputs):  # earlier C counted padding too
        tally.compare(row, "all inputs", f"{what}'s count", np.array(clipped), np.array(counted))


def _values(model: IntegerModel, port: Port, row: int, rng: np.random.Generator) -> np.ndarray:
    """All over each element's range, where a wrong scale or offset shows; in row 0, beyond it."""
    encoding, shape = model.encodings[port.name], (model.graph.frames_per_step, port.width)
    steps = rng.uniform(encoding.low, encoding.high, shape)
    steps = steps if row else rng.choice([encoding.low - 1, encoding.high + 1], shape) * 2.0
    steps = np.rint(steps) if port.vocabulary else steps
    return (steps * encoding.scale[: port.width] + encoding.offset[: port.width]).astype(np.float32)


def _compare_dequantize(device: Device, tally: Tally, row: int, rng: np.random.Generator) -> None:
    model, slots = device.export.model, output_slots(device.export.model.graph)
    # Ever smaller integers, so that logits come close enough for a softmax to show their scale.
    reach = max(np.iinfo(model.io).max >> row, 2)
    integers = {slot.port.name: rng.integers(-reach, reach, (1, 1, slot.size)) for slot in slots}
    functions = argmax_functions(model.graph, device.export.name)
    if row % 2:  # two equal scores, of which an argmax must take the first
        for slot in functions:
            scores = integers[slot.port.name]
            scores[..., rng.integers(slot.size)] = scores.max()
    actual, indices = device.dequantize(np.concatenate(list(integers.values()), axis=None))
    for (slot, function), index in zip(functions.items(), indices, strict=True):
        name = slot.port.name
        tally.compare(row, name, function, integers[name].argmax(axis=-1), index)
    for slot, (name, real) in zip(slots, decode_outputs(model, integers).items(), strict=True):
        expected, given = finish(slot.port, real).ravel(), actual[slot.offset :][: slot.size]
        slack = ROUNDING * (np.abs(real).ravel() + np.abs(model.encodings[name].offset))
        slack = SOFTMAX_ERROR + 2 * slack.max() if slot.port.softmax else slack
        for unit in np.flatnonzero(~(np.abs(given - expected) <= slack))[:1].tolist():
            found = float(given[unit]) if np.isfinite(given[unit]) else None
            what, wanted = f"{device.export.name}_dequantize", float(expected[unit])
            raise Differs(
                Difference(
                    step=row, layer=name, what=what, unit=unit, expected=wanted, actual=found
                )
            )
        tally.values += slot.size
