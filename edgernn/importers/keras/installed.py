"""Have an installed Keras load a harmless copy of a model file, and run it.

Keras runs in worker.py, a separate process. That keeps TensorFlow's messages, its crashes and
its hold on a GPU away from the caller, and the caller's registered classes away from the model.
Starting it takes seconds, so one worker serves every export of a process.
"""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.harmless import copy_weights, harmless_config
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.saver import Saver
from edgernn.importers.keras.versions import check_activations_existed, check_same_masks
from edgernn.importers.source import CannotRun
from edgernn.messages import note

# Without a GPU, TensorFlow computes in true float32 and takes no memory from other jobs.
ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "-1", "TF_ENABLE_ONEDNN_OPTS": "0"}


class LoadedFile:
    """It has the methods of a LiveModel. Nothing is started or loaded until it is opened."""

    def __init__(self, path: Path, model: SavedLayer, is_archive: bool) -> None:
        self._path, self._is_archive, self._model = path, is_archive, model

    @contextmanager
    def opened(self) -> Iterator[Self]:
        worker = _worker(os.getpid())
        with worker.lock:
            if worker.loaded is not self:
                self._load(worker)
            yield self

    def layer_names(self) -> list[str]:
        return _worker(os.getpid()).ask("layer_names")

    def reset(self) -> None:
        _worker(os.getpid()).ask("reset")

    def call(self, inputs: Any, layer: str | None, output_layers: Any) -> list[np.ndarray]:
        return _worker(os.getpid()).ask("call", inputs, layer, output_layers)

    def _load(self, worker: "_KerasProcess") -> None:
        check_activations_existed(self._model)
        package = "keras" if self._model.version >= (3, 0) else "tf_keras"
        check_same_masks(self._model, installed_keras(package))
        config = harmless_config(self._model)
        passes_masks = not MaskRules(self._model.saver).ends_masks_at_cells
        worker.loaded = None
        with tempfile.TemporaryDirectory() as folder:
            weights = copy_weights(self._path, self._is_archive, Path(folder))
            try:
                worker.ask("load", package, config, str(weights), passes_masks)
            except CannotRun as cause:
                raise CannotRun(f"Keras could not load the model: {cause}") from cause
        worker.loaded = self


def installed_keras(package: str) -> Saver:
    try:
        return Saver.named(metadata.version(package))
    except metadata.PackageNotFoundError as error:
        need = "Keras 3 is not installed: pip install keras tensorflow"
        if package == "tf_keras":
            need = "the file is from Keras 2, which is not installed: pip install tf-keras"
        raise CannotRun(need) from error


class _KerasProcess:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.loaded: LoadedFile | None = None
        self._process: Any = None
        atexit.register(self._stop)

    def ask(self, *request: Any) -> Any:
        """A request is the name of a method in the worker, and its arguments."""
        self._process = self._process or _started()
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answer, failure = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self._stop()
            raise CannotRun("it crashed or hung") from error
        except BaseException:  # after Ctrl-C, the next request would get this one's answer
            self._stop()
            raise
        if failure:
            raise CannotRun(failure)
        return answer

    def _stop(self) -> None:
        process, self._process, self.loaded = self._process, None, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


@cache
def _worker(process_id: int) -> _KerasProcess:
    """A forked process must not share its parent's pipes."""
    return _KerasProcess()


def _started() -> subprocess.Popen[bytes]:
    note("Starting Keras, to check the model against it.")
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "edgernn.importers.keras.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
