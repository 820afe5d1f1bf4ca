"""Call a Keras 2 or Keras 3 model that is in this process, and leave it as it was found."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np


class LiveModel:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._layers = list(layers_in(model))

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """Puts the state of stateful layers back afterwards."""
        before = [(state, np.array(state.numpy())) for state in self._states()]
        try:
            yield self
        finally:
            for state, value in before:
                state.assign(value)

    def layer_names(self) -> list[str]:
        return [layer.name for layer in self._layers]

    def reset(self) -> None:
        for state in self._states():
            state.assign(np.zeros_like(state.numpy()))

    def call(self, inputs: Any, layer: str | None, output_layers: Any) -> list[np.ndarray]:
        """The layer's first output, if one is named, and the model's outputs.

        `output_layers` is the entry of that name in the model's config, which orders a dict.
        """
        seen: list[Any] = []
        with ExitStack() as watching:
            for watched in self._layers:
                if watched.name == layer:
                    watching.enter_context(_recorded(watched, seen))
            outputs = self._model(inputs, training=False) if layer else self._outputs(inputs)
        tensors = flat(seen)[:1] + flat(outputs, output_layers)
        # PyTorch's tensors must first leave their graph.
        return [np.array(t.detach().cpu() if hasattr(t, "detach") else t, float) for t in tensors]

    def _outputs(self, inputs: Any) -> Any:
        return self._model(inputs, training=False)

    def _states(self) -> list[Any]:
        cells = [layer for layer in self._layers if getattr(layer, "stateful", False)]
        return [state for cell in cells for state in flat(getattr(cell, "states", None) or [])]


def layers_in(layer: Any) -> Iterator[Any]:
    sides = [getattr(layer, side, None) for side in ("forward_layer", "backward_layer")]
    for inner in getattr(layer, "layers", None) or [side for side in sides if side is not None]:
        yield inner
        yield from layers_in(inner)


@contextmanager
def _recorded(layer: Any, outputs: list[Any]) -> Iterator[None]:
    original, users_override = layer.call, vars(layer).get("call")

    def call(*arguments: Any, **options: Any) -> Any:
        outputs.append(original(*arguments, **options))
        return outputs[-1]

    vars(layer)["call"] = call
    try:
        yield
    finally:
        del vars(layer)["call"]
        if users_override:
            vars(layer)["call"] = users_override


def flat(tensors: Any, structure: Any = None) -> list[Any]:
    """A dict's tensors come in the order of the config, which is that of the export's outputs."""
    if isinstance(tensors, dict):
        is_ordered = isinstance(structure, dict) and set(structure) == set(tensors)
        keys = structure if is_ordered else tensors
        return [tensor for key in keys for tensor in flat(tensors[key])]
    if isinstance(tensors, list | tuple):
        return [tensor for part in tensors for tensor in flat(part)]
    return [tensors]


def summary(error: Exception) -> str:
    """Keras's messages go on for a page."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))  # its bold type
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return " ".join(lines[:2])[:300] or type(error).__name__
