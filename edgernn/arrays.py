"""Users' arrays: read them, check them against a model, and bring them to buffer shape."""

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from edgernn.engines.chain import Arrays, input_length
from edgernn.errors import InputError
from edgernn.graph.structure import Graph, Node, Port

LARGEST_FILE = 4 << 30  # bytes, also when unpacked
LARGEST_VALUE = np.float32(1e30)  # sums of these still fit float32

# A .npy or .npz file, an array, or several arrays in the model's order or by name.
ArrayData = str | os.PathLike[str] | np.ndarray | Sequence[np.ndarray] | Mapping[str, np.ndarray]
Shape = tuple[int | None, ...]  # without the axis of sequences; None where any size will do

# What numpy raises for a file that is not as its format says.
_DAMAGE = (OSError, ValueError, EOFError, MemoryError, RuntimeError, SyntaxError, TokenError)


def read_arrays(path: Path) -> Arrays:
    """The one array of a .npy file has the name "x"."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Give a .npy or .npz file.")
    try:
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_FILE:
            raise InputError(f"{path} holds more than {LARGEST_FILE >> 30} GB, the limit.")
        loaded = np.load(path, mmap_mode="r")
        return {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole .npy or .npz file of numbers. Save it with numpy.save."
        ) from error


def write_arrays(path: Path, arrays: Arrays) -> None:
    """One array as .npy and several as .npz, whatever the path's suffix."""
    if len(arrays) == 1:
        with path.open("wb") as file:
            np.save(file, next(iter(arrays.values())))
        return
    with zipfile.ZipFile(path, "w") as archive:  # numpy.savez would take some names for options
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def named_inputs(data: ArrayData, shapes: Mapping[str, Shape | None], what: str) -> Arrays:
    """A float32 array for each input. `what` names the data in errors, unless it is a file."""
    given: Any = data
    if isinstance(data, str | os.PathLike):
        given, what = read_arrays(Path(data)), str(data)
    arrays = {}
    for name, values in zip(shapes, _in_order(given, list(shapes), what), strict=True):
        where = what if len(shapes) == 1 else f"{what} ({name})"
        arrays[name] = _finite(_shaped(_numbers(values, where), shapes[name], where), where)
    if len({len(array) for array in arrays.values()}) > 1:
        raise InputError(f"{what} holds arrays with different numbers of sequences.")
    return arrays


def input_buffers(graph: Graph[Node], arrays: Arrays) -> Arrays:
    """Named inputs as (sequences, frames, buffer width), with masks decided."""
    buffers = {port.name: _buffer(port, arrays[port.name]) for port in graph.inputs}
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
    shapes = {port.name: _shape_of(port) for port in graph.inputs}
    return input_buffers(graph, named_inputs(data, shapes, "The input"))


def _in_order(given: Any, names: list[str], what: str) -> list[Any]:
    """The item for each name."""
    if isinstance(given, Mapping):
        unnamed = [f"arr_{index}" for index in range(len(names))]  # as numpy.savez numbers them
        alone = [["x"], list(given)] if len(names) == 1 else []
        for keys in (names, unnamed, *alone):
            if len(keys) == len(names) and all(key in given for key in keys):
                return [given[key] for key in keys]
        raise InputError(f"{what} holds {list(given)}, but the model's inputs are {names}.")
    is_list = isinstance(given, list | tuple)
    if len(names) == 1:
        # A list of one array is the inputs in order. Any other list is the sequences.
        return [given[0] if is_list and len(given) == 1 and np.ndim(given[0]) > 1 else given]
    if not is_list or len(given) != len(names):
        raise InputError(f"{what} must be an array for each of the model's inputs, {names}.")
    return list(given)


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} holds sequences of different lengths. Pad them.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} holds {array.dtype} values, not real numbers.")
    if array.size == 0:
        raise InputError(f"{what} is empty: its shape is {array.shape}.")
    return array


def _shaped(array: np.ndarray, shape: Shape | None, what: str) -> np.ndarray:
    """The number of steps is left for input_buffers to judge."""
    if shape is None:
        wanted, fits = "steps, features", array.ndim in (2, 3)
    elif len(shape) == 1:  # a vector, or token ids
        wanted, fits = f"{shape[0] or 'steps'}", array.ndim == 2
    else:
        if array.ndim == 2 and shape[1] == 1:
            array = array[..., None]
        wanted = f"steps, {shape[1] or 'features'}"
        fits = array.ndim == 3 and shape[1] in (None, array.shape[2])
    if not fits:
        raise InputError(
            f"{what} has the shape {array.shape}, but the model takes (sequences, {wanted})."
        )
    return array


def _finite(array: np.ndarray, what: str) -> np.ndarray:
    bad = ~(np.abs(array) < LARGEST_VALUE)
    if bad.any():
        place = np.unravel_index(bad.argmax(), array.shape)
        axes = zip(("sequence", "step", "feature"), place, strict=False)
        where = ", ".join(f"{axis} {index}" for axis, index in axes)
        raise InputError(f"{what} holds {array[place]} at {where}. Remove or replace it.")
    return np.array(array, np.float32)


def _shape_of(port: Port) -> Shape:
    if port.vocabulary:
        return (None,)
    return (None, port.width) if port.length else (port.width,)


def _buffer(port: Port, array: np.ndarray) -> np.ndarray:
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
