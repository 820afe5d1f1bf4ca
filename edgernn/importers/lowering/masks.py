"""Masks, which say of each frame whether it is data or padding."""

from dataclasses import replace
from functools import reduce

import numpy as np

from edgernn.graph import floating
from edgernn.graph.structure import Select, join, split, whole
from edgernn.importers.lowering.builder import GraphBuilder, Tensor
from edgernn.importers.lowering.frames import Operation, affine, elementwise


def mask(build: GraphBuilder, x: Tensor, mask_value: float) -> Tensor:
    """Mask and zero the frames that hold just this value, which only unrounded numbers show."""
    maker = next((n for n in x.stage.nodes if whole(n.name, n.size) == x.vector), None)
    if not isinstance(maker, floating.Lookup):
        return build.masked_input(x, mask_value)
    used = (maker.table != np.float32(mask_value)).any(axis=1, keepdims=True)
    rows = build.node(x.stage, floating.Lookup, maker.size, maker.inputs, maker.table * used)
    flags = build.node(x.stage, floating.Lookup, len(x.frames), maker.inputs, 1.0 * used)
    return replace(x.holding(rows), mask=flags)


def with_mask_of(build: GraphBuilder, y: Tensor, x: Tensor) -> Tensor:
    y, flags = build.align([y.unmasked(), replace(x.holding(x.mask), mask=())])
    return replace(y, mask=flags.vector)


def where_masked(build: GraphBuilder, x: Tensor, filler: Tensor) -> Tensor:
    """x, but with the filler's frames where x is masked."""
    choices = zip(split(x.mask, 1), x.frames, filler.frames, strict=True)
    return x.holding(join(build.node(x.stage, Select, x.width, choice) for choice in choices))


def zeroed_where_masked(build: GraphBuilder, x: Tensor) -> Tensor:
    return where_masked(build, x, affine(build, x, 0, 0))


def with_masks_of(build: GraphBuilder, y: Tensor, masked: list[Tensor], needs_all: bool) -> Tensor:
    """A frame of y is data where those of all the aligned tensors are, or else of any."""
    operation: Operation = "minimum" if needs_all else "maximum"
    flags = dict.fromkeys(x.mask for x in masked)
    return replace(y, mask=reduce(lambda a, b: elementwise(build, y, operation, a, b), flags))
