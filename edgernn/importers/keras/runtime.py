"""Keras as the judge of a model, whether that is live or a file that an installed Keras loads."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.keras.config import Layer, references
from edgernn.importers.keras.installed import LoadedFile
from edgernn.importers.keras.live import LiveModel, summary
from edgernn.importers.keras.support import dtype_of
from edgernn.importers.source import HALF_PRECISION_TOLERANCE, TOLERANCE, CannotRun
from edgernn.importers.tracing.program import INSPECTED, Session

Judge = LiveModel | LoadedFile


class KerasRuntime:
    name = "keras"

    def __init__(self, judge: Judge, saved: Layer, batch_size: int) -> None:
        self._judge, self._saved, self._batch_size = judge, saved, batch_size
        cores = [core for leaf in saved.leaves() for core in (leaf, *leaf.cores())]
        is_half = any("float16" in dtype_of(core) for core in cores)
        self.tolerance = HALF_PRECISION_TOLERANCE if is_half else TOLERANCE

    def layers(self) -> list[str]:
        """Not those that are shared, whose calls could not be told apart."""
        leaves = self._saved.leaves()
        uses = Counter(leaf.name for leaf in leaves for _ in range(len(leaf.calls) or 1))
        with self._judge.opened():
            live = Counter(self._judge.layer_names())
        return [leaf.name for leaf in leaves if uses[leaf.name] == live[leaf.name] == 1]

    def outputs(self, inputs: Arrays, layer: str | None = None) -> list[np.ndarray]:
        streams, calls = next(iter(inputs.values())).shape[:2]
        size = self._batch_size if self._saved.is_stateful or self._batch_size > 1 else streams
        batches = []
        with self._judge.opened():
            for first in range(0, streams, size):
                chosen = np.arange(first, first + size) % streams  # a declared batch must be full
                self._judge.reset()
                batch = [
                    self._call({name: x[chosen, call] for name, x in inputs.items()}, layer)
                    for call in range(calls)
                ]
                batches.append([np.stack(output, axis=1) for output in zip(*batch, strict=True)])
        every = [np.concatenate(output)[:streams] for output in zip(*batches, strict=True)]
        return every[:1] if layer else every

    @contextmanager
    def session(self, outputs: list[str], layer: str | None) -> Iterator[Session]:
        """For a model that is traced, and is therefore called on one sequence at a time."""
        names = outputs if layer is None else [INSPECTED, *outputs]

        def run(inputs: Arrays) -> Arrays:
            filled = {name: x.repeat(self._batch_size, 0) for name, x in inputs.items()}
            return {name: y[:1] for name, y in zip(names, self._call(filled, layer), strict=True)}

        with self._judge.opened():
            yield SimpleNamespace(run=run, reset=self._judge.reset)

    def _call(self, inputs: Arrays, layer: str | None) -> list[np.ndarray]:
        config = self._saved.config
        given = _packed(config.get("input_layers", ["input", 0, 0]), inputs)
        try:
            return self._judge.call(given, layer, config.get("output_layers"))
        except Exception as error:  # each backend raises its own kinds
            raise CannotRun(f"Keras could not call the model: {summary(error)}") from error


def _packed(structure: Any, inputs: Arrays) -> Any:
    """The arrays in the lists and dicts that the model's config has its inputs in."""
    if isinstance(structure, dict):
        if structure.get("class_name") == "__tuple__":
            return tuple(_packed(structure["config"]["value"], inputs))
        return {key: _packed(part, inputs) for key, part in structure.items()}
    if isinstance(structure[0], str):
        return inputs[references(structure)[0][0]]
    parts = [_packed(part, inputs) for part in structure]
    return parts[0] if len(parts) == 1 else parts
