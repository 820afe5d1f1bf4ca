"""Run a live Keras 2 or Keras 3 model, and leave it as it was found."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.keras.config import Layer, references
from edgernn.importers.keras.support import dtype_of
from edgernn.importers.source import HALF_PRECISION_TOLERANCE, TOLERANCE, CannotRun
from edgernn.importers.tracing.program import INSPECTED, Session


class KerasRuntime:
    name = "keras"

    def __init__(self, live: Any, saved: Layer, batch_size: int) -> None:
        self._live, self._saved, self._batch_size = live, saved, batch_size
        cores = [core for leaf in saved.leaves() for core in (leaf, *leaf.cores())]
        is_half = any("float16" in dtype_of(core) for core in cores)
        self.tolerance = HALF_PRECISION_TOLERANCE if is_half else TOLERANCE
        self._layers = list(_layers_in(live))

    def layers(self) -> list[str]:
        """Not those that are shared, whose calls could not be told apart."""
        leaves = self._saved.leaves()
        uses = Counter(leaf.name for leaf in leaves for _ in range(len(leaf.calls) or 1))
        live = Counter(layer.name for layer in self._layers)
        return [leaf.name for leaf in leaves if uses[leaf.name] == live[leaf.name] == 1]

    def outputs(self, inputs: Arrays, layer: str | None = None) -> list[np.ndarray]:
        streams, calls = next(iter(inputs.values())).shape[:2]
        size = self._batch_size if self._saved.is_stateful or self._batch_size > 1 else streams
        batches = []
        for first in range(0, streams, size):
            chosen = np.arange(first, first + size) % streams  # a declared batch must be full
            with self._from_reset():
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

        def run(inputs: Arrays) -> Arrays:
            filled = {name: x.repeat(self._batch_size, 0) for name, x in inputs.items()}
            made = self._call(filled, layer)
            names = [INSPECTED] * (layer is not None) + outputs
            return {name: y[:1] for name, y in zip(names, made, strict=True)}

        with ExitStack() as resets:
            yield SimpleNamespace(run=run, reset=lambda: resets.enter_context(self._from_reset()))

    def _call(self, inputs: Arrays, layer: str | None) -> list[np.ndarray]:
        """The layer's first output, if one is named, and the model's outputs."""
        config, seen = self._saved.config, list[Any]()
        given = _packed(config.get("input_layers", ["input", 0, 0]), inputs)
        with ExitStack() as watching:
            for watched in (live for live in self._layers if live.name == layer):
                watching.enter_context(_recorded(watched, seen))
            try:
                outputs = self._live(given, training=False)
            except Exception as error:  # each backend raises its own kinds
                lines = [line for line in str(error).splitlines() if line.strip()]
                raise CannotRun(f"Keras could not call the model: {' '.join(lines[:2])}") from error
        tensors = _flat(seen)[:1] + _flat(outputs, config.get("output_layers"))
        # PyTorch's tensors must first leave their graph.
        return [np.array(t.detach().cpu() if hasattr(t, "detach") else t, float) for t in tensors]

    @contextmanager
    def _from_reset(self) -> Iterator[None]:
        cells = [layer for layer in self._layers if getattr(layer, "stateful", False)]
        states = [state for cell in cells for state in _flat(getattr(cell, "states", None) or [])]
        before = [np.array(state.numpy()) for state in states]
        try:
            for state, value in zip(states, before, strict=True):
                state.assign(np.zeros_like(value))
            yield
        finally:
            for state, value in zip(states, before, strict=True):
                state.assign(value)


def _layers_in(layer: Any) -> Iterator[Any]:
    sides = [getattr(layer, side, None) for side in ("forward_layer", "backward_layer")]
    for inner in getattr(layer, "layers", None) or [side for side in sides if side is not None]:
        yield inner
        yield from _layers_in(inner)


@contextmanager
def _recorded(layer: Any, outputs: list[Any]) -> Iterator[None]:
    original, own = layer.call, vars(layer).get("call")

    def call(*arguments: Any, **options: Any) -> Any:
        outputs.append(original(*arguments, **options))
        return outputs[-1]

    vars(layer)["call"] = call
    try:
        yield
    finally:
        del vars(layer)["call"]
        vars(layer).update({"call": own} if own else {})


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


def _flat(tensors: Any, structure: Any = None) -> list[Any]:
    """A dict's tensors come in the order of the config, which is that of the export's outputs."""
    if isinstance(tensors, dict):
        keys = (
            structure if isinstance(structure, dict) and set(structure) == set(tensors) else tensors
        )
        return [tensor for key in keys for tensor in _flat(tensors[key])]
    if isinstance(tensors, list | tuple):
        return [tensor for part in tensors for tensor in _flat(part)]
    return [tensors]
