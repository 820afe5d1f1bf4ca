"""Which axis of an input is which. Only Keras says so."""

import math
from dataclasses import dataclass

import numpy as np

from edgernn.data.arrays import Shape
from edgernn.importers.lowering.ids import in_batch
from edgernn.importers.tracing.program import Input

# By the number of axes: Batch, Time, Features, and a Sequence that is flattened.
# Token ids count as features until an embedding reads them.
OF_REALS = {
    1: ("F", "T"),
    2: ("BF", "BT", "TF", "BS"),
    3: ("BTF", "TBF", "BFT", "BFF"),
    4: ("BTFF", "BFTF", "BFFT"),
    5: ("BTFFF",),
}
OF_INTEGERS = {1: ("F",), 2: ("BF", "FB")}
AXES = {"B": "sequences", "T": "steps", "F": "features"}
TRIAL_SIZE = 240  # of an axis that neither the file nor the data settles


@dataclass(frozen=True)
class Layout:
    axes: str
    given: Input
    shape: Shape  # of one sequence in the user's data

    def arranged(self, ids: np.ndarray) -> np.ndarray:
        """From (frames, width) to the axes that the file's input has."""
        sizes = [(axis, size) for axis, size in zip(self.axes, self.given.shape, strict=True)]
        features = [size for axis, size in sizes if axis in "FS"]
        if None in features:  # the last that is open takes what is left
            last = len(features) - 1 - features[::-1].index(None)
            features = [-1 if place == last else size or 1 for place, size in enumerate(features)]
        own = self.axes.replace("B", "")
        if "T" in own:
            ids = np.moveaxis(ids.reshape(len(ids), *features), 0, own.index("T"))
        else:
            ids = ids.reshape(features)  # type: ignore[arg-type]
        batch = self.axes.find("B")
        return ids if batch < 0 else in_batch(ids, batch, self.given.shape[batch] or 1)

    def settled(self, data: tuple[int, ...] | None) -> tuple[int, ...] | None:
        """Its shape with the open sizes filled in, or None if the data cannot be its."""
        if data is None:
            return tuple(size or TRIAL_SIZE for size in self.shape)
        if len(self.shape) == 2:
            data = (data[0], math.prod(data[1:])) if len(data) > 1 or self.shape[1] == 1 else ()
        if len(data) != len(self.shape) or self.shape[-1] not in (None, data[-1]):
            return None
        return tuple(own or size for own, size in zip(self.shape, data, strict=True))

    @property
    def is_hollow(self) -> bool:
        """A batch of open size is traced with one sequence, in which any reading passes."""
        sizes = dict(zip(self.axes, self.given.shape, strict=True))
        return sizes.get("B", 1) is None and sizes.get("T") == 1


def sequence_layouts(
    given: Input, data: tuple[int, ...] | None, is_batch_first: bool
) -> list[Layout]:
    """The likeliest first."""
    choices = (OF_INTEGERS if given.is_integer else OF_REALS).get(len(given.shape), ())
    layouts = []
    for axes in choices[:1] if is_batch_first else choices:
        features = [size for axis, size in zip(axes, given.shape, strict=True) if axis == "F"]
        width = None if None in features else math.prod(features)  # type: ignore[arg-type]
        if "S" not in axes:
            shape = (given.shape[axes.index("T")], width) if "T" in axes else (width,)
            layouts.append(Layout(axes, given, shape))
        elif data and len(data) == 2 and math.prod(data) == given.shape[1]:
            layouts.append(Layout(axes, given, data))
    return layouts


def step_layout(given: Input, data: tuple[int, ...] | None) -> Layout:
    """All that a call takes is one frame. Data without an axis of steps is a frame for each row."""
    known = math.prod(size or 1 for size in given.shape)
    is_vector = data is not None and len(data) == 1
    width = math.prod(data[not is_vector :]) if data else known
    width = width if None in given.shape[1:] and width % known == 0 else known
    return Layout("F" * len(given.shape), given, (width,) if is_vector else (1, width))
