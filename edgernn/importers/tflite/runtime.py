"""Call a .tflite model on LiteRT in real numbers, whether or not its tensors are quantized."""

import pickle
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Timer
from typing import Any

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.source import CannotRun, Rejected
from edgernn.importers.tflite.files import Model, Tensor
from edgernn.importers.tracing.program import INSPECTED, Session

LONGEST_CALL = 30  # seconds
MOST_OUTSIDE = 0.1  # the share of the data that may lie far outside a quantized input's range
# How LiteRT says that the lack is its own.
OWN_LIMITS = "select tensorflow op|flex|didn't find op|unresolved custom op"

Named = dict[str, Tensor]


@contextmanager
def litert_session(model: Model, inputs: Named, outputs: Named) -> Iterator[Session]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(model.path)]
    command += ["inspect"] * (INSPECTED in outputs)
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with suppress(BrokenPipeError), subprocess.Popen(command, **pipes) as worker:
        try:
            yield _Session(worker, model.subgraphs[0].tensors, inputs, outputs)
        finally:
            worker.kill()


class _Session:
    def __init__(self, worker: Any, tensors: list[Tensor], inputs: Named, outputs: Named) -> None:
        self._worker, self._inputs, self._outputs = worker, inputs, outputs
        self._numbers = {tensor: number for number, tensor in enumerate(tensors)}

    def reset(self) -> None:
        self._ask(None)

    def run(self, inputs: Arrays) -> Arrays:
        given = {
            self._numbers[own]: _stored(own, inputs[name]) for name, own in self._inputs.items()
        }
        made = self._ask((given, [self._numbers[own] for own in self._outputs.values()]))
        return {
            name: _real(own, y) for (name, own), y in zip(self._outputs.items(), made, strict=True)
        }

    def _ask(self, request: Any) -> list[np.ndarray]:
        patience = Timer(LONGEST_CALL, self._worker.kill)
        patience.start()
        try:
            pickle.dump(request, self._worker.stdin)
            self._worker.stdin.flush()
            answer = pickle.load(self._worker.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise Rejected("it crashes or hangs on the file") from error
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
