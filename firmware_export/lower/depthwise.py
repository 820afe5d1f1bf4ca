"""The calls for a Depthwise. Its kernel gets each tap's address, and so copies nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from edgernn.graph.integer import Depthwise
from edgernn.graph.structure import Span, Vector, split
from firmware_export.loops import FEWEST_REPEATS
from firmware_export.lower.memory import Memory
from firmware_export.plan import (
    Effort,
    FilterKind,
    Index,
    Local,
    RoutineCall,
    Scope,
    Slice,
    Statement,
    Struct,
)


def lower_depthwise(memory: Memory, node: Depthwise) -> list[Statement]:
    statements: list[Statement] = []
    bands = _taps_by_band(memory, node, statements)
    first = 0
    while first < len(bands):
        # One call takes all the bands from here on whose taps move on together.
        count, stride = 1, _stride_after(bands, first)
        while stride is not None and _stride_after(bands, first + count - 1) == stride:
            count += 1
        y = memory.write(Span(node.name, first * node.channels, count * node.channels))
        statements.append(_call(memory, node, bands[first], count, stride or 0, y))
        first += count
    return statements


def _taps_by_band(memory: Memory, node: Depthwise, before: list[Statement]) -> list[list[Slice]]:
    """A band that lies in pieces is gathered, once for all the taps that read it."""
    by_tap = [split(tap, node.channels) for tap in node.inputs]
    scattered = {band for bands in by_tap for band in bands if len(memory.in_pieces(band)) > 1}
    in_order = sorted(scattered, key=lambda band: [(s.value, s.start, s.size) for s in band])
    places: dict[Vector, Slice] = {}
    if in_order:
        together = Slice(memory.work_array(), Index(0), node.channels)
        for index, band in enumerate(in_order):
            places[band] = replace(together, start=Index(index * node.channels))
            before += memory.copies(places[band], band)
    return [
        [places.get(band) or memory.read(band[0]) for band in taps]
        for taps in zip(*by_tap, strict=True)
    ]


def _stride_after(bands: list[list[Slice]], band: int) -> int | None:
    """How far every tap moves on to the next band, if they all move alike."""
    if band + 1 == len(bands):
        return None
    pairs = list(zip(bands[band], bands[band + 1], strict=True))
    strides = {new.start.start - old.start.start for old, new in pairs}
    stay_in_place = all((old.array, old.frame) == (new.array, new.frame) for old, new in pairs)
    return min(strides) if stay_in_place and len(strides) == 1 and min(strides) >= 0 else None


def _call(
    memory: Memory, node: Depthwise, taps: list[Slice], bands: int, stride: int, y: Slice
) -> Scope:
    struct = Struct.of(
        "edgernn_depthwise_layer",
        weights=memory.symbols.filter(node),
        bands=bands,
        stride=stride,
        channels=node.channels,
        taps=len(taps),
        has_relu=int(node.has_relu),
        kernel=f"EDGERNN_DEPTHWISE_KERNEL({FilterKind.of(node)})",
    )
    calls = list(_addresses(taps))
    read = tuple(replace(tap, size=(bands - 1) * stride + node.channels) for tap in taps)
    arguments = (memory.symbols.struct(node.layer, "filter", struct), "taps", y)
    effort = Effort(depthwise=(node, bands))
    calls.append(RoutineCall("edgernn_depthwise", arguments, effort, "depthwise", also_reads=read))
    return Scope((Local("TAPS", "taps", len(taps)),), tuple(calls))


def _addresses(taps: list[Slice]) -> Iterator[RoutineCall]:
    """The calls that fill the list of taps. One serves all that lie evenly along a ring."""
    place = 0
    while place < len(taps):
        tap, ring = taps[place], taps[place].array.ring
        count, apart = _along_ring(taps[place:])
        if ring and tap.frame and count >= FEWEST_REPEATS:
            whole = Slice(tap.array, Index(0), 0)
            where = (whole, ring.frames, ring.width, tap.frame.start, apart, tap.start)
            arguments = ("taps", place, count, *where)
            yield RoutineCall("edgernn_set_ring_taps", arguments, Effort(copied=2 * count))
            place += count
        else:
            effort = Effort(inlined_moves=3 if ring else 1)
            yield RoutineCall("edgernn_set_tap", ("taps", Index(place), tap), effort)
            place += 1


def _along_ring(taps: list[Slice]) -> tuple[int, int]:
    """How many of the first taps differ only by going on so many frames each, and those frames."""
    first = taps[0]
    alike = takewhile(lambda tap: (tap.array, tap.start) == (first.array, first.start), taps)
    steps = np.diff([tap.frame.start for tap in alike if tap.frame]).tolist()
    if not steps or steps[0] <= 0:
        return 1, 0
    return 1 + len(list(takewhile(lambda step: step == steps[0], steps))), steps[0]
