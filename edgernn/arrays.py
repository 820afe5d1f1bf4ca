"""Users' arrays: read them, check them against a model, and bring them to buffer shape."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.engines.chain import Arrays, input_length
from edgernn.errors import InputError
from edgernn.graph.structure import Graph, Node, Port

LARGEST_FILE = 4 << 30  # bytes, also when unpacked
FLOAT32_LIMIT = 1e30

# A .npy or .npz file, an array, or several arrays in the model's order or by name.
ArrayData = str | os.PathLike[str] | np.ndarray | Sequence[np.ndarray] | Mapping[str, np.ndarray]


def read_arrays(path: Path) -> Arrays:
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    try:
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_FILE:
            raise InputError(f"{path} holds more than {LARGEST_FILE >> 30} GB, the limit.")
        loaded = np.load(path, mmap_mode="r")
        return {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole .npy or .npz file of numbers. Save it with numpy.save."
        ) from error


def named_inputs(
    data: ArrayData, shapes: Mapping[str, tuple[int | None, ...] | None], what: str
) -> Arrays:
    """An array for each input, with the declared number of axes and features."""
    given: Any = data
    if isinstance(data, str | os.PathLike):
        given, what = read_arrays(Path(data)), str(data)
    if isinstance(given, Mapping):
        keys = list(shapes) if set(shapes) <= set(given) else ["x"] if "x" in given else list(given)
        given = [given[key] for key in keys]
    elif len(shapes) == 1 and not (
        isinstance(given, list | tuple) and len(given) == 1 and np.ndim(given[0]) == 3
    ):
        given = [given]
    if len(given) != len(shapes):
        raise InputError(
            f"{what} holds {len(given)} arrays, but the model's inputs are {list(shapes)}."
        )
    arrays = {
        name: checked(array, shape, what if len(shapes) == 1 else f"{what} ({name})")
        for (name, shape), array in zip(shapes.items(), given, strict=True)
    }
    if len({len(array) for array in arrays.values()}) > 1:
        raise InputError(f"The arrays in {what} hold different numbers of sequences.")
    return arrays


def checked(data: Any, shape: tuple[int | None, ...] | None, what: str) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{what} holds sequences of different lengths. Pad them.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} holds {array.dtype} values, not real numbers.")
    if array.size == 0:
        raise InputError(f"{what} is empty: its shape is {array.shape}.")
    if shape is not None and len(shape) == 2 and shape[1] == 1 and array.ndim == 2:
        array = array[..., None]
    if shape is not None and len(shape) not in (1, 2):
        raise InputError(f"The model takes {shape}, but edgernn runs inputs of (steps, features).")
    is_sequence = array.ndim == 3
    if array.ndim not in (2, 3) or (
        shape is not None
        and (
            array.ndim != len(shape) + 1 or (is_sequence and shape[1] not in (None, array.shape[2]))
        )
    ):
        wanted = (
            "steps, features"
            if shape is None
            else f"steps, {shape[1] or 'features'}"
            if len(shape) == 2
            else shape[0] or "steps"
        )
        raise InputError(
            f"{what} has the shape {array.shape}, but the model takes (sequences, {wanted})."
        )
    bad = ~(np.abs(array) < np.float32(FLOAT32_LIMIT))
    if bad.any():
        place = np.unravel_index(bad.argmax(), array.shape)
        where = ", ".join(
            f"{axis} {i}" for axis, i in zip(("sequence", "step", "feature"), place, strict=False)
        )
        raise InputError(f"{what} holds {array[place]} at {where}. Remove or replace it.")
    return array.astype(np.float32)


def port_shapes(graph: Graph[Node]) -> dict[str, tuple[int | None, ...] | None]:
    return {
        port.name: (None,)
        if port.vocabulary
        else (None, port.width)
        if port.length
        else (port.width,)
        for port in graph.inputs
    }


def input_buffers(graph: Graph[Node], arrays: Arrays) -> Arrays:
    """Checked arrays as (sequences, frames, buffer width), with masks decided."""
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
            raise InputError(
                f"The input {port.name!r} has the shape {arrays[port.name].shape}, but the model "
                f"takes {wanted[0]} steps of {port.width}."
            )
    return buffers


def load_inputs(graph: Graph[Node], data: ArrayData) -> Arrays:
    return input_buffers(graph, named_inputs(data, port_shapes(graph), "The input"))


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
