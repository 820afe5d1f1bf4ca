"""The calls for a Depthwise. Its kernel gets each tap's address, and so copies nothing."""

from dataclasses import replace

from edgernn.graph.integer import Depthwise
from edgernn.graph.structure import Span, Vector, split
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
    calls = [
        RoutineCall(
            "edgernn_set_tap",
            ("taps", Index(place), tap),
            Effort(inlined_moves=3 if tap.frame else 1),
            header="depthwise",
        )
        for place, tap in enumerate(taps)
    ]
    read = tuple(replace(tap, size=(bands - 1) * stride + node.channels) for tap in taps)
    arguments = (memory.symbols.struct(node.layer, "filter", struct), "taps", y)
    effort = Effort(depthwise=(node, bands))
    calls.append(RoutineCall("edgernn_depthwise", arguments, effort, "depthwise", also_reads=read))
    return Scope((Local("TAPS", "taps", len(taps)),), tuple(calls))
