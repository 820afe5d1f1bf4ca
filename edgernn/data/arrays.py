"""Users' arrays: check them against a model, and bring them to buffer shape."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edgernn.data.array_files import open_arrays
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays, input_length
from edgernn.graph.structure import Graph, Node, Port
from edgernn.messages import progress

LARGEST_VALUE = np.float32(1e30)  # sums of these still fit float32
BATCH_VALUES = 1 << 20  # read at a time, so that memory does not grow with the data


class Sliceable(Protocol):
    """An array, or something that makes its sequences only when they are asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, place: Any, /) -> np.ndarray: ...


# A .npy or .npz file, an array, or several arrays in the model's order or by name.
ArrayData = str | os.PathLike[str] | Sliceable | Sequence[np.ndarray] | Mapping[str, np.ndarray]
Shape = tuple[int | None, ...]  # without the axis of sequences; None where any size will do


class Inputs:
    """An array for each input. Shapes are checked at once, and values as they are read.

    `what` names the data in errors, unless it is a file.
    """

    def __init__(self, data: ArrayData, shapes: Mapping[str, Shape | None], what: str) -> None:
        self.given, what = opened(data, what)
        self._where = {name: what if len(shapes) == 1 else f"{what} ({name})" for name in shapes}
        items = zip(shapes, in_order(self.given, list(shapes), what, "inputs"), strict=True)
        self._arrays = {name: numbers(values, self._where[name]) for name, values in items}
        self.shapes = {
            name: _shape(array.shape, shapes[name], self._where[name])
            for name, array in self._arrays.items()
        }
        if len({array.shape[0] for array in self._arrays.values()}) > 1:
            raise InputError(f"{what} holds arrays with different numbers of sequences.")

    def __len__(self) -> int:
        return next(iter(self._arrays.values())).shape[0]

    @property
    def sequence_values(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def read(self, sequences: slice = slice(None), steps: slice | None = None) -> Arrays:
        """In float32. `steps` picks from a single sequence."""
        arrays, corner = {}, (sequences.start or 0, steps.start if steps else 0, 0)
        for name, array in self._arrays.items():
            part = np.asarray(array[(sequences, steps) if steps else sequences])
            part = part.reshape(*part.shape[:2], *self.shapes[name][1:])
            arrays[name] = _finite(part, corner, self._where[name])
        return arrays

    def batches(self, activity: str) -> Iterator[Arrays]:
        size = max(BATCH_VALUES // self.sequence_values, 1)
        for first in progress(range(0, len(self), size), activity):
            yield self.read(slice(first, first + size))


def opened(data: ArrayData, what: str) -> tuple[Any, str]:
    """The arrays, and what to call them."""
    return (
        (open_arrays(Path(data)), str(data))
        if isinstance(data, str | os.PathLike)
        else (data, what)
    )


def read_arrays(path: Path) -> Arrays:
    """All of a file's arrays, unchecked."""
    return {name: np.asarray(array) for name, array in open_arrays(path).items()}


def named_inputs(data: ArrayData, shapes: Mapping[str, Shape | None], what: str) -> Arrays:
    return Inputs(data, shapes, what).read()


def inputs_of(graph: Graph[Node], data: ArrayData) -> Inputs:
    return Inputs(data, {port.name: _shape_of(port) for port in graph.inputs}, "The input")


def input_buffers(graph: Graph[Node], arrays: Arrays) -> Arrays:
    """Named inputs as (sequences, frames, buffer width), with masks decided."""
    buffers = {port.name: buffer_of(port, arrays[port.name]) for port in graph.inputs}
    length = input_length(graph, buffers)
    if length < graph.shortest_length or (graph.fixed_length and length != graph.length):
        bound = "" if graph.fixed_length else "at least "
        raise InputError(
            f"The model needs {bound}{graph.shortest_length} steps, but the data has {length}."
        )
    for port in graph.inputs:
        wanted = (port.frames(length), port.buffer_width)
        if buffers[port.name].shape[1:] != wanted:
            takes = f"{wanted[0]} steps of {port.width}" if port.length else f"{port.width} values"
            raise InputError(
                f"The input {port.name!r} has the shape {arrays[port.name].shape}, but the model "
                f"takes {takes} for each sequence."
            )
    return buffers


def load_inputs(graph: Graph[Node], data: ArrayData) -> Arrays:
    return input_buffers(graph, inputs_of(graph, data).read())


def as_given(port: Port, buffer: np.ndarray) -> np.ndarray:
    """An input buffer as the array that it was made from."""
    if port.vocabulary:
        return buffer[..., 0]
    if port.mask_value is not None:
        return np.where(buffer[..., -1:] > 0, buffer[..., :-1], np.float32(port.mask_value))
    return buffer if port.length else buffer[..., 0, :]


def in_order(given: Any, names: list[str], what: str, side: str) -> list[Any]:
    """The item for each name. `side` is "inputs" or "outputs"."""
    if isinstance(given, Mapping):
        unnamed = [f"arr_{index}" for index in range(len(names))]  # as numpy.savez numbers them
        alone = [["x"], list(given)] if len(names) == 1 else []
        for keys in (names, unnamed, *alone):
            if len(keys) == len(names) and all(key in given for key in keys):
                return [given[key] for key in keys]
        raise InputError(f"{what} holds {list(given)}, but the model's {side} are {names}.")
    is_list = isinstance(given, list | tuple)
    if len(names) == 1:
        # A list of one array is the inputs in order. Any other list is the sequences.
        return [given[0] if is_list and len(given) == 1 and np.ndim(given[0]) > 1 else given]
    if not is_list or len(given) != len(names):
        raise InputError(f"{what} must be an array for each of the model's {side}, {names}.")
    return list(given)


def numbers(values: Any, what: str) -> Sliceable:
    try:
        is_array = isinstance(getattr(values, "dtype", None), np.dtype) and not hasattr(
            values, "iloc"
        )
        array: Sliceable = values if is_array else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} holds sequences of different lengths. Pad them.") from error
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{what} cannot be made a numpy array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} holds {array.dtype} values, not real numbers.")
    if not math.prod(array.shape):
        raise InputError(f"{what} is empty: its shape is {array.shape}.")
    return array


def _shape(given: tuple[int, ...], shape: Shape | None, what: str) -> tuple[int, ...]:
    """Of one sequence. The number of steps is left for input_buffers to judge."""
    if shape is None:
        wanted, fits = "steps, features", len(given) in (2, 3)
    elif len(shape) == 1:  # a vector, or token ids
        wanted, fits = f"{shape[0] or 'steps'}", len(given) == 2
    else:
        if len(given) > 3 or (len(given) == 2 and shape[1] == 1):  # a frame is flattened
            given = (*given[:2], math.prod(given[2:]))
        wanted = f"steps, {shape[1] or 'features'}"
        fits = len(given) == 3 and shape[1] in (None, given[2])
    if not fits:
        raise InputError(
            f"{what} has the shape {given}, but the model takes (sequences, {wanted})."
        )
    return given[1:]


def _finite(array: np.ndarray, corner: tuple[int, ...], what: str) -> np.ndarray:
    """`corner` is where the array starts within all of the data."""
    bad = ~(np.abs(array) < LARGEST_VALUE)
    if bad.any():
        place = np.unravel_index(bad.argmax(), array.shape)
        axes = zip(("sequence", "step", "feature"), corner, place, strict=False)
        where = ", ".join(f"{axis} {start + index}" for axis, start, index in axes)
        raise InputError(f"{what} holds {array[place]} at {where}. Remove or replace it.")
    return np.array(array, np.float32)


def _shape_of(port: Port) -> Shape:
    if port.vocabulary:
        return (None,)
    return (None, port.width) if port.length else (port.width,)


def buffer_of(port: Port, array: np.ndarray) -> np.ndarray:
    if port.vocabulary:
        bad = np.argwhere((array < 0) | (array >= port.vocabulary) | (array % 1 != 0))
        if len(bad):
            sequence, step = bad[0]
            raise InputError(
                f"Sequence {sequence}, step {step} holds {array[sequence, step]:g}, which is not a "
                f"token id from 0 to {port.vocabulary - 1}."
            )
        return array[..., None]
    if port.mask_value is not None:
        used = (array != np.float32(port.mask_value)).any(axis=2, keepdims=True)
        return np.concatenate([array * used, used], axis=2, dtype=np.float32)
    return array if port.length else array[:, None]
