"""Call a .tflite model on LiteRT in real numbers, whether or not its tensors are quantized."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.refusals import MISTAKES
from edgernn.importers.source import Rejected
from edgernn.importers.tflite.contents import FileTensor, TfliteModel
from edgernn.importers.tflite.litert import litert_process
from edgernn.importers.tflite.unrounded import unrounded
from edgernn.importers.wiring.program import INSPECTED, Session

MOST_OUTSIDE = 0.1  # the share of the data that may lie far outside a quantized input's range
LEAST_OVERFLOW = 0.01  # of a tensor's largest value; less is like its rounding

NamedTensors = dict[str, FileTensor]


@contextmanager
def file_session(
    model: TfliteModel, inputs: NamedTensors, outputs: NamedTensors
) -> Iterator[Session]:
    """On the file as it is."""
    numbers = {tensor: number for number, tensor in enumerate(model.main.tensors)}

    def run(given: Arrays) -> Arrays:
        stored = {numbers[tensor]: _stored(tensor, given[name]) for name, tensor in inputs.items()}
        made = litert.invoke(stored, [numbers[tensor] for tensor in outputs.values()])
        return {name: _real(outputs[name], y) for name, y in zip(outputs, made, strict=True)}

    with litert_process(model.path, keeps_tensors=INSPECTED in outputs) as litert:
        yield SimpleNamespace(run=run, reset=litert.reset)


@contextmanager
def unrounded_session(
    model: TfliteModel, inputs: NamedTensors, outputs: NamedTensors, overflowed: set[FileTensor]
) -> Iterator[Session]:
    """On a quantized file's float copy. Each tensor that leaves its range joins `overflowed`."""
    numbers = {tensor: number for number, tensor in enumerate(model.main.tensors)}
    try:
        copy = unrounded(model)
    except (*MISTAKES, struct.error) as error:
        raise Rejected("its tables are damaged") from error

    def run(given: Arrays) -> Arrays:
        reals = {numbers[tensor]: _clamped(tensor, given[name]) for name, tensor in inputs.items()}
        wanted = [numbers[tensor] for tensor in outputs.values()]
        made = litert.invoke(reals, [*wanted, *copy.before_clamp.values()])
        unclamped = dict(zip(copy.before_clamp, made[len(wanted) :], strict=True))
        unclamped |= {tensor: given[name] for name, tensor in inputs.items()}
        overflowed.update(tensor for tensor, x in unclamped.items() if _overflows(tensor, x))
        return dict(zip(outputs, made[: len(wanted)], strict=True))

    with TemporaryDirectory() as folder:
        path = Path(folder, "unrounded.tflite")
        path.write_bytes(copy.content)
        with litert_process(path, keeps_tensors=True) as litert:
            yield SimpleNamespace(run=run, reset=litert.reset)


def _clamped(tensor: FileTensor, x: np.ndarray) -> np.ndarray:
    return x.clip(*tensor.clamp).astype(np.float32) if tensor.is_quantized else x


def _overflows(tensor: FileTensor, x: np.ndarray) -> bool:
    if not tensor.is_quantized:
        return False
    excess = np.abs(x - _clamped(tensor, x)).max(initial=0)
    return bool(excess > LEAST_OVERFLOW * np.abs(x).max(initial=0))


def _stored(tensor: FileTensor, x: np.ndarray) -> np.ndarray:
    if not tensor.is_quantized:
        return x
    steps = x.clip(*tensor.limits) / tensor.scale.item()
    return np.round(steps + tensor.zero_point.item()).astype(tensor.dtype)


def _real(tensor: FileTensor, stored: np.ndarray) -> np.ndarray:
    if not tensor.is_quantized:
        return stored
    return (stored - tensor.zero_point.item()) * tensor.scale.item()


def rounded(tensors: NamedTensors, inputs: Arrays) -> Arrays:
    """To the nearest numbers that the model's inputs can hold."""
    for name, x in inputs.items():
        if tensors[name].is_quantized:
            _check_units(name, tensors[name], x)
    return {name: _real(tensors[name], _stored(tensors[name], x)) for name, x in inputs.items()}


def _check_units(name: str, tensor: FileTensor, x: np.ndarray) -> None:
    low, high = tensor.limits
    is_far_outside = np.abs(x - (low + high) / 2) > high - low
    if is_far_outside.mean() > MOST_OUTSIDE:
        raise InputError(
            f"The {tensor.dtype} input {name!r} stands for {low:.4g} to {high:.4g}, but its data "
            f"goes from {x.min():.4g} to {x.max():.4g}. Give the real numbers, not the integers."
        )
