"""Give each input feature an offset and a scale.

A feature's scale is as coarse as it takes for its largest weight to match the other features'.
Then every column of a matrix uses all of int8, whatever units the features come in.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgernn.errors import InputError
from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, gather
from edgernn.graph.integer import OPERAND_LIMIT, TANH_BITS
from edgernn.graph.model import Encoding, FloatGraph
from edgernn.graph.structure import Delay, Port
from edgernn.quantizer import counts
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.formats import HEADROOM, Format

COARSEST = 32  # times the finest scale that its range allows; 512 levels still cover the range
COARSEST_IF_WIDE = 8
MAGNITUDE_MIDDLE = 0.9  # the share of the negative integers that a magnitude's values take
INT8_LARGEST_GAIN = 128
SPIKY_RANGE, SPIKY_ROOM = 12, 2.5  # deviations, which no normal feature spans; times the room


@dataclass(frozen=True)
class InputPlan:
    encoding: Encoding
    inside: Format | None = None  # what the network converts int8 features or counts to


def plan_input(
    graph: FloatGraph,
    port: Port,
    data: CalibrationData,
    io: str,
    grid: float,
    has_wide_range: bool = False,
) -> InputPlan:
    """`grid` is the step between the values that the input can take, or 0 if there is none."""
    if port.vocabulary:
        if port.vocabulary > np.iinfo(io).max + 1:
            raise InputError(f"{port.vocabulary} token ids do not fit {io} inputs.")
        ones = np.ones(port.width, np.float32)
        return InputPlan(Encoding(ones, 0 * ones, 0, port.vocabulary - 1))

    frames = data.sequences[port.name].reshape(-1, port.buffer_width).astype(np.float64)
    if port.mask_value is not None and frames[:, -1].any():
        frames = frames[frames[:, -1] > 0]
    # After a Reshape, several features meet the same weights, and so must be encoded alike.
    widths = [f.width for stage in graph.stages for f in stage.feeds if f.buffer == port.name]
    period = math.gcd(port.buffer_width, *widths)
    if _slides_over_features(graph, port.name, period):
        period = 1
    width = min(period, port.width)
    frames = frames[:, : port.width].reshape(-1, width)
    extremes = data.extremes[port.name][:, : port.width].reshape(-1, width).astype(np.float64)
    extremes = extremes if len(extremes) else frames  # every frame is masked
    low, high = extremes.min(axis=0), extremes.max(axis=0)
    offset = (low + high) / 2 if io == "int8" else frames.mean(axis=0)
    offset = np.rint(offset / grid) * grid if grid else offset
    offset = (0 * offset if port.padded else offset).astype(np.float32)
    reach = np.maximum(high - offset, offset - low) * (1 if io == "int8" else HEADROOM)

    # A feature such as a magnitude has no use for the integers below its zero, so that moves down.
    moves_offset = has_wide_range and io == "int16" and not grid and not port.padded
    is_magnitude = moves_offset & (low >= 0) & (low < high / 100)
    reach = np.where(is_magnitude, HEADROOM * high / (1 + MAGNITUDE_MIDDLE), reach)

    # A peak that a few frames set, as in a bin of a spectrum, says little of the next one. Such a
    # feature gets more room, up to that of the widest. A magnitude needs its faint values more.
    is_spiky = (io == "int16") & ~is_magnitude & (high - low > SPIKY_RANGE * frames.std(axis=0))
    spike_reach = np.where(is_spiky, np.minimum(SPIKY_ROOM * reach, reach.max()), 0)

    takes_counts = grid == counts.COUNTS
    if takes_counts and port.padded:
        reach = np.minimum(reach, -counts.LEAST)
    elif takes_counts:
        offset, reach = counts.within_int16(offset, reach)

    # A feature that never moved sets no limit for the others, and may move in use.
    constant = reach <= np.abs(offset) * 1e-6
    finest = np.where(constant, 0, reach / OPERAND_LIMIT)
    pull = np.zeros(width)  # each feature's largest weight, over its matrix's largest product
    for largest, floor in _readers(graph, port.name, period):
        largest = largest[:width]
        pull = np.maximum(pull, largest / max((largest * finest).max(), floor, 1e-30))
    finest = np.where(constant, np.maximum(np.abs(offset), 1e-3) / OPERAND_LIMIT / 4, finest)
    balanced = np.divide(1, pull, out=finest.copy(), where=pull > 0)
    coarsest = (COARSEST_IF_WIDE if has_wide_range else COARSEST) * finest
    scale = np.minimum(balanced, coarsest).clip(np.maximum(spike_reach / OPERAND_LIMIT, 1e-30))

    gain, limit = None, OPERAND_LIMIT
    if io == "int8":
        coarse = np.where(constant, scale * INT8_LARGEST_GAIN, reach / 127)
        gain, scale, limit = np.rint(coarse / scale).clip(1, INT8_LARGEST_GAIN), coarse, 127
    if grid:
        scale = counts.whole_factors(scale) if takes_counts else _exact_scale(scale)
    if moves_offset:  # a signal that falls silent then has no error
        offset = np.where(low * high < 0, np.rint(offset / scale) * scale, offset)
        offset = np.where(is_magnitude, MAGNITUDE_MIDDLE * OPERAND_LIMIT * scale, offset)
    scale, offset = np.resize(scale, port.width), np.resize(offset, port.width)
    if port.mask_value is not None:
        scale, offset = np.append(scale, 1), np.append(offset, 0)
        gain = None if gain is None else np.append(gain, 1)
    if takes_counts:
        ones = np.ones(port.buffer_width, np.float32)
        return InputPlan(Encoding(ones, 0 * ones, counts.LEAST, counts.MOST), Format(scale, offset))
    encoding = Encoding(scale.astype(np.float32), offset.astype(np.float32), -limit - 1, limit)
    if gain is None:
        return InputPlan(encoding)
    return InputPlan(
        encoding, Format(encoding.scale.astype(float) / gain, encoding.offset.astype(float))
    )


def _exact_scale(scale: np.ndarray) -> np.ndarray:
    """The next scales up whose inverses have 7 bits and survive float32 division exactly.

    With these, the integer front end encodes features just as the float conversion does.
    """
    inverses = np.ldexp(np.arange(64, 128), np.arange(-6, 4)[:, None]).ravel().astype(np.float32)
    inverses = inverses[1 / (1 / inverses) == inverses]
    nearest = (np.searchsorted(inverses, 1 / scale, side="right") - 1).clip(0)
    exact: np.ndarray = 1 / inverses[nearest]
    return exact


def _readers(graph: FloatGraph, port: str, period: int) -> list[tuple[np.ndarray, float]]:
    """For each matrix that reads the port: each feature's largest weight, and the largest that a
    step of a recurrent column is worth.
    """
    readers = []
    for node, features in _features_read(graph, port, period):
        if isinstance(node, floating.Depthwise):  # each channel has a multiplier
            continue
        columns = np.abs(node.matrix).max(axis=0)
        largest = np.zeros(period + 1)  # the spare element takes the -1s
        np.maximum.at(largest, features, np.resize(columns, len(features)))
        floor = 0.0
        if isinstance(node, floating.Cell) and node.joins_x_and_h:
            floor = np.abs(node.recurrent_weights).max() / 2**TANH_BITS
        readers.append((largest[:period], float(floor)))
    return readers


def _slides_over_features(graph: FloatGraph, port: str, period: int) -> bool:
    """As a convolution over frequency does, so that one column of it meets several features."""
    for node, features in _features_read(graph, port, period):
        width = len(node.bias) if isinstance(node, floating.Depthwise) else node.width
        by_column = features.reshape(-1, width)
        if ((by_column >= 0) & (by_column != by_column.max(axis=0))).any():
            return True
    return False


def _features_read(
    graph: FloatGraph, port: str, period: int
) -> Iterator[tuple[floating.Dense | floating.Cell | floating.Depthwise, np.ndarray]]:
    """Each node with weights, and which feature each element of its x is a copy of, or -1."""
    for stage in graph.stages:
        origin: Arrays = {v: np.full(node.size, -1) for node in stage.nodes for v in node.values}
        for feed in stage.feeds:
            features = np.arange(feed.size) % period
            origin[feed.name] = features if feed.buffer == port else np.full(feed.size, -1)
        for node in stage.nodes:
            if isinstance(node, Delay):
                newest = tuple(span for span in node.inputs[0] if span.value != node.name)
                origin[node.name] = np.resize(gather(origin, newest) if newest else -1, node.size)
            elif isinstance(node, floating.Dense | floating.Cell):
                yield node, gather(origin, node.inputs[0])
            elif isinstance(node, floating.Depthwise):
                yield from ((node, gather(origin, tap)) for tap in node.inputs)
