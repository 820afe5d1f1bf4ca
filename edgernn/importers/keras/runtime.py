"""Keras as the judge of a model, whether that is live or a file that an installed Keras loads."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.keras.config import SavedLayer, references
from edgernn.importers.keras.installed import LoadedFile
from edgernn.importers.keras.live import LiveModel, summary
from edgernn.importers.source import HALF_PRECISION_TOLERANCE, TOLERANCE, CannotRun
from edgernn.importers.wiring.program import INSPECTED, Session

Judge = LiveModel | LoadedFile


def tolerance_for(model: SavedLayer) -> float:
    parts = [part for leaf in model.leaves() for part in (leaf, *leaf.cores())]
    return HALF_PRECISION_TOLERANCE if any("float16" in part.dtype for part in parts) else TOLERANCE


def watchable_layers(judge: Judge, model: SavedLayer) -> list[str]:
    """Not those that are shared, whose calls could not be told apart."""
    leaves = model.leaves()
    uses = Counter(leaf.name for leaf in leaves for _ in range(len(leaf.calls) or 1))
    with judge.opened():
        live = Counter(judge.layer_names())
    return [leaf.name for leaf in leaves if uses[leaf.name] == live[leaf.name] == 1]


@contextmanager
def keras_session(
    judge: Judge, model: SavedLayer, outputs: list[str], layer: str | None, batch: int | None
) -> Iterator[Session]:
    with judge.opened():
        yield KerasSession(judge, model, outputs, layer, batch)


@dataclass(frozen=True)
class KerasSession:
    judge: Judge
    model: SavedLayer
    outputs: list[str]
    layer: str | None  # whose first result is wanted too
    batch: int | None  # the number of sequences that a call must have, if there is one

    def reset(self) -> None:
        self.judge.reset()

    def run(self, inputs: Arrays) -> Arrays:
        streams = max(map(len, inputs.values()))
        rows = np.arange(self.batch or streams)
        filled = {name: x[rows % len(x)] for name, x in inputs.items()}
        config = self.model.config
        given = _packed(config.get("input_layers", ["input", 0, 0]), filled)
        try:
            made = self.judge.call(given, self.layer, config.get("output_layers"))
        except Exception as error:  # each backend raises other kinds
            raise CannotRun(f"Keras could not call the model: {summary(error)}") from error
        names = self.outputs if self.layer is None else [INSPECTED, *self.outputs]
        return {name: y[:streams] for name, y in zip(names, made, strict=True)}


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
