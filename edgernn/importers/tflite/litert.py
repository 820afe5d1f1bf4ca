"""LiteRT in a separate process, which `worker.py` runs."""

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

from edgernn.importers.source import Broken, CannotRun, Rejected

LONGEST_CALL = 30  # seconds
# How LiteRT says that it lacks something, and not that the file is at fault.
LACKS_AN_OPERATOR = "select tensorflow op|flex|didn't find op|unresolved custom op"


class LiteRtProcess:
    def __init__(self, process: Any) -> None:
        self._process = process
        try:
            self._answer_to()
        except CannotRun as error:  # it has not opened the file yet
            raise Broken(f"{error}. Run `pip install --upgrade ai-edge-litert`") from error

    def reset(self) -> None:
        self._answer_to(None)

    def invoke(self, inputs: dict[int, np.ndarray], wanted: list[int]) -> list[np.ndarray]:
        """Tensors go by their numbers in the main subgraph."""
        return self._answer_to((inputs, wanted))

    def _answer_to(self, *requests: Any) -> list[np.ndarray]:
        deadline = Timer(LONGEST_CALL, self._process.kill)
        deadline.start()
        try:
            for request in requests:
                pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise Rejected("it crashes or hangs") from error
        finally:
            deadline.cancel()
        if not isinstance(answer, str):
            return answer
        if re.search(LACKS_AN_OPERATOR, answer, re.IGNORECASE):
            raise CannotRun("it lacks one of the operators, such as those of SELECT_TF_OPS")
        raise Rejected(answer.strip().partition("\n")[0])


@contextmanager
def litert_process(path: Path, keeps_tensors: bool) -> Iterator[LiteRtProcess]:
    """Unless it `keeps_tensors`, it can give only the model's outputs."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(path)]
    if keeps_tensors:
        command.append("inspect")
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with suppress(BrokenPipeError), subprocess.Popen(command, **pipes) as process:
        try:
            yield LiteRtProcess(process)
        finally:
            process.kill()
