"""Refuse, all at once, the Keras layers whose config alone rules them out."""

from typing import Any

from edgernn.importers.keras_config import MODEL_CLASSES, Layer
from edgernn.importers.keras_layers import LOWERINGS, ONLY_IN_TRAINING
from edgernn.importers.keras_recurrent import CELL_KINDS
from edgernn.importers.source import refuse

FUNCTIONS = ("linear", "relu", "tanh", "sigmoid", "hard_sigmoid")
WRAPPABLE = {
    "Bidirectional": (*CELL_KINDS, "RNN"),
    "RNN": ("SimpleRNNCell", "GRUCell", "LSTMCell"),
    "TimeDistributed": (
        *ONLY_IN_TRAINING,
        *("Dense", "Activation", "ReLU", "LeakyReLU", "Softmax", "Rescaling"),
        *("Normalization", "BatchNormalization", "LayerNormalization"),
    ),
}
# Options that change what a layer computes, and the value of each that edgernn follows.
FIXED_OPTIONS: dict[str, Any] = {
    "time_major": False,
    "data_format": "channels_last",
    "groups": 1,
    "rms_scaling": False,
    "max_value": None,
    "threshold": 0,
}


def check_supported(model: Layer) -> None:
    if model.kind not in MODEL_CLASSES:
        refuse([f"it is a subclassed {model.kind}, whose layers are joined by code"])
    refuse(
        [
            f"layer {layer.name!r} ({layer.kind}) {problem}"
            for layer in model.leaves()
            for problem in _problems(layer, known=layer.kind in LOWERINGS)
        ]
    )


def _problems(layer: Layer, known: bool = True) -> list[str]:
    if layer.is_custom or not known:
        return ["is of a kind that edgernn does not know"]
    found = [
        f"has {option}={value!r}"
        for option, allowed in FIXED_OPTIONS.items()
        if (value := layer.config.get(option)) not in (None, allowed)
    ]
    is_cell = layer.kind.removesuffix("Cell") in CELL_KINDS
    for option in ("activation", "recurrent_activation"):
        function = layer.config.get(option) or "linear"
        if not isinstance(function, str):
            found.append(f"has a layer or a custom function as its {option}")
        elif function not in FUNCTIONS and (function != "softmax" or is_cell):
            found.append(f"has the {option} {function!r}")
    if layer.call_options.get("training"):
        found.append("is called with training=True")
    if "constant" in layer.call_options:
        found.append("is called with a constant")
    for inner in layer.wrapped():
        is_allowed = inner.kind in WRAPPABLE.get(layer.kind, ())
        found += _problems(inner) if is_allowed else [f"wraps a {inner.kind}"]
    return found
