"""Call a .tflite model on LiteRT in real numbers, whether or not its tensors are quantized."""

import pickle
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from types import SimpleNamespace
from typing import Any

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.builder import MISTAKES
from edgernn.importers.source import Broken, CannotRun, Rejected
from edgernn.importers.tflite.files import Model, Tensor
from edgernn.importers.tflite.unrounded import unrounded
from edgernn.importers.tracing.program import INSPECTED, Session

LONGEST_CALL = 30  # seconds
MOST_OUTSIDE = 0.1  # the share of the data that may lie far outside a quantized input's range
LEAST_OVERFLOW = 0.01  # of a tensor's largest value; less is like its rounding
# How LiteRT says that the lack is its own.
OWN_LIMITS = "select tensorflow op|flex|didn't find op|unresolved custom op"

Named = dict[str, Tensor]


@contextmanager
def litert_session(model: Model, inputs: Named, outputs: Named) -> Iterator[Session]:
    """On the file as it is."""
    numbers = {tensor: number for number, tensor in enumerate(model.subgraphs[0].tensors)}

    def run(given: Arrays) -> Arrays:
        stored = {numbers[tensor]: _stored(tensor, given[name]) for name, tensor in inputs.items()}
        made = worker.ask((stored, [numbers[tensor] for tensor in outputs.values()]))
        return {name: _real(outputs[name], y) for name, y in zip(outputs, made, strict=True)}

    with _started(model.path, keeps_tensors=INSPECTED in outputs) as worker:
        yield SimpleNamespace(run=run, reset=lambda: worker.ask(None))


@contextmanager
def unrounded_session(
    model: Model, inputs: Named, outputs: Named, overflowed: set[Tensor]
) -> Iterator[Session]:
    """On a quantized file's float copy. Each tensor that leaves its range joins `overflowed`."""
    numbers = {tensor: number for number, tensor in enumerate(model.subgraphs[0].tensors)}
    try:
        copy = unrounded(model)
    except (*MISTAKES, struct.error) as error:
        raise Rejected("its tables are damaged") from error

    def clamped(tensor: Tensor, x: np.ndarray) -> np.ndarray:
        if not tensor.scale.size:
            return x
        inside = x.clip(*tensor.clamp).astype(np.float32)
        if np.abs(x - inside).max(initial=0) > LEAST_OVERFLOW * np.abs(x).max(initial=0):
            overflowed.add(tensor)
        return inside

    def run(given: Arrays) -> Arrays:
        reals = {numbers[tensor]: clamped(tensor, given[name]) for name, tensor in inputs.items()}
        wanted = [numbers[tensor] for tensor in outputs.values()]
        made = worker.ask((reals, [*wanted, *copy.before_clamp.values()]))
        for tensor, y in zip(copy.before_clamp, made[len(wanted) :], strict=True):
            clamped(tensor, y)
        return dict(zip(outputs, made, strict=False))

    with TemporaryDirectory() as folder:
        path = Path(folder, "unrounded.tflite")
        path.write_bytes(copy.content)
        with _started(path, keeps_tensors=True) as worker:
            yield SimpleNamespace(run=run, reset=lambda: worker.ask(None))


@contextmanager
def _started(path: Path, keeps_tensors: bool) -> Iterator["_Worker"]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(path)]
    command += ["inspect"] if keeps_tensors else []
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with suppress(BrokenPipeError), subprocess.Popen(command, **pipes) as process:
        try:
            yield _Worker(process)
        finally:
            process.kill()


class _Worker:
    def __init__(self, process: Any) -> None:
        self._process = process
        try:
            self.ask()
        except CannotRun as error:  # it has not opened the file yet
            raise Broken(f"{error}. Run `pip install --upgrade ai-edge-litert`") from error

    def ask(self, *requests: Any) -> list[np.ndarray]:
        """Sends a request, if there is one, and waits for an answer."""
        patience = Timer(LONGEST_CALL, self._process.kill)
        patience.start()
        try:
            for request in requests:
                pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise Rejected("it crashes or hangs") from error
        finally:
            patience.cancel()
        if answer and isinstance(answer[0], str):
            if re.search(OWN_LIMITS, answer[0], re.IGNORECASE):
                raise CannotRun("it lacks one of the operators, such as those of SELECT_TF_OPS")
            raise Rejected(answer[0].strip().partition("\n")[0])
        return answer


def _stored(tensor: Tensor, x: np.ndarray) -> np.ndarray:
    if not tensor.scale.size:
        return x
    steps = x.clip(*tensor.limits) / tensor.scale.item()
    return np.round(steps + tensor.zero_point.item()).astype(tensor.dtype)


def _real(tensor: Tensor, stored: np.ndarray) -> np.ndarray:
    return (
        (stored - tensor.zero_point.item()) * tensor.scale.item() if tensor.scale.size else stored
    )


def rounded(tensors: Named, inputs: Arrays) -> Arrays:
    """To the nearest numbers that the model's inputs can hold."""
    for name, x in inputs.items():
        low, high = tensors[name].limits if tensors[name].scale.size else (x.min(), x.max())
        if np.mean(np.abs(x - (low + high) / 2) > high - low) > MOST_OUTSIDE:
            raise InputError(
                f"The {tensors[name].dtype} input {name!r} stands for {low:.4g} to {high:.4g}, but "
                f"its data goes from {x.min():.4g} to {x.max():.4g}. Give the real numbers, not "
                "the integers."
            )
    return {name: _real(tensors[name], _stored(tensors[name], x)) for name, x in inputs.items()}
