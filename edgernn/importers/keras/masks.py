"""A tensor of a Keras model together with its mask, and what layers do with masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from edgernn.importers import ops
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported


@dataclass(frozen=True)
class UnknownMask:
    """One that edgernn cannot follow. That matters only if a later layer reads it."""

    cause: str  # to follow "a mask that"
    way: str


# A tensor has the shape (batch, steps), and is above 0 at the steps that are data.
Mask = Tensor | UnknownMask


@dataclass(frozen=True, eq=False)
class Masked:
    tensor: Operand
    mask: Mask | None = None
    is_hidden: bool = False  # from the layer that gets it, which may still pass it on

    def flags(self) -> Tensor | None:
        """The mask, for a layer whose result depends on it."""
        if self.is_hidden:
            return None
        if isinstance(self.mask, UnknownMask):
            raise Unsupported(f"gets a mask that {self.mask.cause}", self.mask.way)
        if self.mask and self.tensor.ndim != 3:
            raise Unsupported(f"gets a mask of steps for an input of the shape {self.tensor.shape}")
        return self.mask


def joined(masks: Sequence[Mask], needs_all: bool) -> Mask:
    """A step is data where all of the masks say so, or else where any does."""
    unknown = [mask for mask in masks if isinstance(mask, UnknownMask)]
    if unknown:
        return unknown[0]
    distinct: list[Operand] = [mask for mask in dict.fromkeys(masks) if isinstance(mask, Tensor)]
    flags = reduce(partial(ops.arithmetic, "minimum" if needs_all else "maximum"), distinct)
    assert isinstance(flags, Tensor)
    return flags


def where_masked(x: Operand, flags: Tensor | None, filler: Operand | float) -> Operand:
    """The sequence x, but with the filler at its masked steps."""
    if flags is None:
        return x
    other = filler if isinstance(filler, Tensor) else np.asarray(filler)
    return ops.where(ops.expand_dims(flags, -1), x, other)
