"""Hold a device's conversions and NAME_argmax to numpy's, and time the conversions."""

import numpy as np

from edgernn.engines.encoding import (
    decode_outputs,
    encode_inputs,
    encode_readings,
    finish,
    row_encoding,
)
from edgernn.formats.export_folder import Export
from edgernn.graph.alarm import Alarm
from edgernn.graph.model import Encoding
from edgernn.hardware.comparison import Difference, Differs, Tally
from edgernn.hardware.device import Device
from firmware_export.interface import argmax_functions, input_slots, output_slots, row_size

ROWS = 12
LARGEST_WHOLE = 1 << 30  # that both float32 and int32 hold
# A compiler may fuse a product with a sum, and the C's softmax has its own exp, good to 6 digits.
ROUNDING, SOFTMAX_ERROR = 4e-7, 2e-5


def compare_conversions(device: Device) -> Tally:
    tally, rng = Tally(), np.random.default_rng(0)
    for row in range(ROWS):
        _compare_quantize(device, tally, row, rng)
        _compare_dequantize(device, tally, row, rng)
    for row in range(ROWS - 1) if has_quantize_int32(device.export) else []:
        _compare_quantize(device, tally, row, rng, is_whole=True)
    return tally


def conversion_ticks(device: Device) -> dict[str, int]:
    """What each conversion takes for a usual row, by its name without the export's."""
    export, graph = device.export, device.export.model.graph
    frames = [
        export.samples[port.name][0, : graph.frames_per_step, : port.width] for port in graph.inputs
    ]
    values, ticks = np.concatenate(frames, axis=None), {}
    device.quantize(values)
    ticks["quantize"] = device.last_ticks()
    if has_quantize_int32(export):
        device.quantize(_whole(values).astype(np.int32))
        ticks["quantize_int32"] = device.last_ticks()
    device.dequantize(np.arange(row_size(output_slots(graph))) % 100 + 1)
    return ticks | {"dequantize": device.last_ticks()}


def has_quantize_int32(export: Export) -> bool:
    return export.manifest.edgernn_version is not None  # the two came together


def _whole(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(-LARGEST_WHOLE, LARGEST_WHOLE)


def _compare_quantize(
    device: Device, tally: Tally, row: int, rng: np.random.Generator, is_whole: bool = False
) -> None:
    """The last row is masked, where there is a mask."""
    model, what = device.export.model, f"{device.export.name}_quantize"
    what += "_int32" if is_whole else ""
    if isinstance(model.row_spotter, Alarm) and model.row_spotter.checks_sensors:
        _compare_readings(device, tally, row, rng, is_whole, what)
        return
    floats, buffers = [], {}
    for port in model.graph.inputs:
        shape = model.graph.frames_per_step, port.width
        values = _values(model.encodings[port.name], shape, row, rng, bool(port.vocabulary))
        buffers[port.name] = values = _whole(values) if is_whole else values
        if port.mask_value is not None:
            is_padding = (values == port.mask_value).all(axis=1, keepdims=True)
            used = ~is_padding & (row != ROWS - 1)
            buffers[port.name] = np.hstack([values * used, used], dtype=np.float32)
            values = np.where(used, values, np.float32(port.mask_value))
        floats.append(values.ravel())
    expected, clipped = encode_inputs(model, buffers)
    actual, counted = device.quantize(np.concatenate(floats).astype(int if is_whole else float))
    for slot in input_slots(model.graph):
        place, name = slice(slot.offset, slot.offset + slot.size), slot.port.name
        tally.compare(row, name, what, expected[name], actual[place])
    if all(port.mask_value is None for port in model.graph.inputs):  # earlier C counted padding too
        tally.compare(row, "all inputs", f"{what}'s count", np.array(clipped), np.array(counted))


def _compare_readings(
    device: Device, tally: Tally, row: int, rng: np.random.Generator, is_whole: bool, what: str
) -> None:
    """An alarm's row. One value of the last is missing."""
    model = device.export.model
    encoding = row_encoding(model)
    (values,) = _values(encoding, (1, len(encoding.scale)), row, rng)
    values = _whole(values).astype(int) if is_whole else values
    if row == ROWS - 1:
        values[-1] = np.nan
    (expected, clipped), (actual, counted) = encode_readings(model, values), device.quantize(values)
    tally.compare(row, model.graph.inputs[0].name, what, expected, actual[: len(values)])
    tally.compare(row, "all inputs", f"{what}'s count", np.array(clipped), np.array(counted))


def _values(
    encoding: Encoding,
    shape: tuple[int, int],
    row: int,
    rng: np.random.Generator,
    are_tokens: bool = False,
) -> np.ndarray:
    """All over each element's range, where a wrong scale or offset shows; in row 0, beyond it."""
    steps = rng.uniform(encoding.low, encoding.high, shape)
    steps = steps if row else rng.choice([encoding.low - 1, encoding.high + 1], shape) * 2.0
    steps = np.rint(steps) if are_tokens else steps
    return (steps * encoding.scale[: shape[1]] + encoding.offset[: shape[1]]).astype(np.float32)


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
