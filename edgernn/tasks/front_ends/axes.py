"""Whether a model takes a front end's frames one after another, or each feature's in turn."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgernn.data.arrays import ArrayData
from edgernn.errors import InputError
from edgernn.formats.front_end import FrontEndSpec
from edgernn.importers.source import Source
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.wiring.states import cells_in
from edgernn.importers.wiring.use_of_time import UseOfTime

FEATURES_FIRST = ("librosa", "torch")  # the libraries that give (features, frames)

Wirer = Callable[[ArrayData, str | None], Source]  # from data, and its first axis if that is known


def with_axes(
    spec: FrontEndSpec, wired: Wirer, frames: int, width: int
) -> tuple[Source, FrontEndSpec]:
    """The model as it takes so many frames. Where its input could be either way, it asks."""
    data = np.zeros((2, frames, width), np.float32)
    source = wired(data, spec.first_axis)
    if spec.first_axis or len(source.input_shapes) != 1:
        return source, spec
    ((name, shape),) = source.input_shapes.items()
    is_flat = shape == (frames * width,) or (
        shape == (frames, width) and not source.frame_shapes[name] and min(frames, width) > 1
    )
    is_square = shape == (width, width)
    if spec.like in FEATURES_FIRST and (
        is_flat or (is_square and not _recurs_along_time(source.graph_for({name: (width, width)})))
    ):
        raise InputError(
            f"The model's input {name!r} is {'flat' if is_flat else 'square'}, so it does not show "
            f'the order of its features. Give first_axis = "features" if training left them as '
            f'{spec.like} gives them, or first_axis = "time" if it transposed them.'
        )
    if shape == (frames * width,):
        spec = replace(spec, first_axis="time")
    elif shape == (width, None) or (shape == (width, frames) and frames != width):
        spec = replace(spec, first_axis="features")
    return wired(data, spec.first_axis) if spec.first_axis else source, spec


def _recurs_along_time(graph: TensorGraph) -> bool:
    """If so, the reading has taken the right side of a square for time."""
    use = UseOfTime(graph)
    return bool(cells_in(graph)) and use.has_layer_along_time and not use.is_turned
