"""Which axis of an input is which. Only Keras says so."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.data.arrays import Shape
from edgernn.importers import ops
from edgernn.importers.tensors.tensor import Operand, Tensor
from edgernn.importers.wiring.program import DeclaredInput

# By the number of axes, the likeliest first: Batch, Time, Features, a Sequence that is flattened,
# and the time of toKen ids. A Reversed sequence is flattened with its features first.
OF_REALS = {
    1: ("F", "T", "K"),
    2: ("BF", "BT", "TF", "BS", "BK"),
    3: ("BTF", "TBF", "BFT", "BFF"),
    4: ("BTFF", "BFTF", "BFFT"),
    5: ("BTFFF",),
}
OF_INTEGERS = {1: ("K", "F"), 2: ("BK", "KB", "BF", "FB")}
BATCH_FIRST = ("BF", "BK", "BTF", "BTFF", "BTFFF")
# Where it is known which comes first. In BFTF, one or two channels may come before time.
BY_FIRST_AXIS = {
    "time": ("BS", "TF", "BTF", "TBF", "BTFF", "BFTF", "BTFFF"),
    "features": ("BR", "BFT", "BFTF", "BFFT"),
}
AXIS_NAMES = {"B": "sequences", "T": "steps", "F": "features"}
TRIAL_SIZE = 240  # of an axis that neither the file nor the data settles


@dataclass(frozen=True)
class Layout:
    axes: str  # a letter for each
    declared: DeclaredInput
    shape: Shape  # of one sequence in the user's data
    is_tokens: bool = False

    @property
    def has_steps(self) -> bool:
        return self.is_tokens or len(self.shape) == 2

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The stated axes of features that are longer than 1."""
        sizes = zip(self.axes, self.declared.shape, strict=True)
        return tuple(size for axis, size in sizes if axis == "F" and size and size > 1)

    def frames_and_width(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """Of one sequence of this shape."""
        if self.is_tokens:
            return shape[0], 1
        return (shape[0], shape[1]) if self.has_steps else (1, shape[0])

    def arranged(self, frames: Operand) -> Any:
        """From (frames, width) to the axes that the model's input has.

        Where that has a batch, the other sequences of an array are zeros.
        """
        axes = self.axes.replace("K", "T")
        sizes = list(zip(axes, self.declared.shape, strict=True))
        features = _with_one_open([size for axis, size in sizes if axis in "FSR"])
        if "T" in axes:
            x = ops.reshape(frames, [frames.shape[0], *features])
            x = ops.move_axes(x, 0, axes.replace("B", "").index("T"))
        else:
            x = ops.reshape(ops.swap_axes(frames, 0, 1) if "R" in axes else frames, features)
        if "B" not in axes:
            return x
        axis = axes.index("B")
        x, size = ops.expand_dims(x, axis), self.declared.shape[axis] or 1
        if isinstance(x, Tensor):
            return ops.in_batch(x, axis, size)
        return np.concatenate([x, *[np.zeros_like(x)] * (size - 1)], axis)

    def settled(self, data: tuple[int, ...] | None) -> tuple[int, ...] | None:
        """Its shape with the open sizes filled in, or None if the data cannot be its."""
        if data is None:
            return tuple(size or TRIAL_SIZE for size in self.shape)
        if len(self.shape) == 2 and (len(data) > 1 or (data and self.shape[1] == 1)):
            data = data[0], math.prod(data[1:])
        if len(data) != len(self.shape) or self.shape[-1] not in (None, data[-1]):
            return None
        return tuple(declared or size for declared, size in zip(self.shape, data, strict=True))

    @property
    def has_open_batch(self) -> bool:
        return "B" in self.axes and self.declared.shape[self.axes.index("B")] is None

    @property
    def has_nothing_to_mix(self) -> bool:
        """With one sequence of one step, any operation passes, so passing proves nothing."""
        return self.has_open_batch and self.has_steps and self.shape[0] == 1


def _with_one_open(sizes: list[int | None]) -> list[int]:
    """For a reshape. The last open size takes what is left, and any other is 1."""
    last_open = max((place for place, size in enumerate(sizes) if size is None), default=None)
    return [-1 if place == last_open else size or 1 for place, size in enumerate(sizes)]


def sequence_layouts(
    declared: DeclaredInput,
    data: tuple[int, ...] | None,
    is_batch_first: bool,
    first_axis: str | None = None,
) -> list[Layout]:
    """The likeliest first."""
    choices = (OF_INTEGERS if declared.is_integer else OF_REALS).get(len(declared.shape), ())
    if first_axis:
        choices = tuple(
            axes
            for axes in BY_FIRST_AXIS[first_axis]
            if len(axes) == len(declared.shape)
            and (axes[0] == "B" or not is_batch_first)
            and (axes != "BFTF" or (declared.shape[1] in (1, 2)) == (first_axis == "time"))
        )
    elif is_batch_first:
        choices = tuple(axes for axes in choices if axes in BATCH_FIRST)
    layouts = []
    for axes in choices:
        sizes = list(zip(axes, declared.shape, strict=True))
        features = [size for axis, size in sizes if axis == "F"]
        width = None if None in features else math.prod(filter(None, features))
        if "K" in axes:
            layouts.append(Layout(axes, declared, (dict(sizes)["K"],), is_tokens=True))
        elif "T" in axes:
            layouts.append(Layout(axes, declared, (dict(sizes)["T"], width)))
        elif axes not in ("BS", "BR"):
            layouts.append(Layout(axes, declared, (width,)))
        elif data and len(data) == 2 and math.prod(data) == declared.shape[1]:
            layouts.append(Layout(axes, declared, data))
    return layouts


def step_layouts(declared: DeclaredInput, data: tuple[int, ...] | None) -> list[Layout]:
    """All that a call takes is one frame. Data without an axis of steps is a frame for each row."""
    width = math.prod(size or 1 for size in declared.shape)
    is_vector = data is not None and len(data) == 1
    given = math.prod(data if is_vector else data[1:]) if data else width
    if None in declared.shape[1:] and given % width == 0:
        width = given
    axes = "F" * len(declared.shape)
    layouts = [Layout(axes, declared, (width,) if is_vector else (1, width))]
    return [*layouts, Layout(axes, declared, (1,), is_tokens=True)] if width == 1 else layouts
