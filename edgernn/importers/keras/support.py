"""Refuse, all at once, the Keras layers whose config alone rules them out.

Keras may not be installed, and then nothing can show later that a file was misread. Every setting
must therefore be one that edgernn follows, one that only training uses, or switched off.
"""

from typing import Any

from edgernn.importers.keras.arguments import bound_arguments, function_name, operation_of
from edgernn.importers.keras.config import ACTIVATION_OPTIONS, MODEL_CLASSES, SavedLayer, references
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.layers.activations import ACTIVATIONS, CELL_ACTIVATIONS
from edgernn.importers.keras.layers.cells import CELL_KINDS, CELLS, STACK
from edgernn.importers.keras.layers.core import ONLY_IN_TRAINING
from edgernn.importers.keras.layers.merging import BY_ELEMENT
from edgernn.importers.keras.layers.recurrent import RECURRENT_KINDS
from edgernn.importers.keras.layers.table import FOR_TRAINING
from edgernn.importers.keras.lookalikes import lookalike_sign
from edgernn.importers.keras.named_masks import resolve_masks
from edgernn.importers.keras.operations import plain_name
from edgernn.importers.refusals import refuse

WRAPPABLE = {
    "Bidirectional": (*CELL_KINDS, "RNN"),
    "RNN": (*CELLS, STACK),
    STACK: CELLS,
    "TimeDistributed": LAYERS.keys() - {*CELLS, STACK, "Embedding", "Masking"},
}
# A setting that a layer's entry does not list must be None, False or empty, or have this default.
DEFAULTS: dict[str, Any] = {
    "data_format": "channels_last",
    "groups": 1,
    "score_mode": "dot",
    "threshold": 0,
}
MAY_OVERFLOW = ("add", "addv2", "subtract", "sub", "multiply", "mul", "negative", "square")
CALL_OPTIONS = ("mask", "initial_state", "states")


def check_supported(model: SavedLayer) -> None:
    if model.kind not in MODEL_CLASSES or model.origin == "custom":
        refuse([f"it is a subclassed {model.kind}, whose layers are joined by code"])
    refuse(
        [
            f"layer {layer.name!r} ({layer.kind}) {problem}"
            for layer in model.leaves()
            for problem in _problems(layer)
        ]
        + [
            f"the model {inner.name!r} {problem}"
            for inner in _nested_models(model)
            for problem in _call_problems(inner)
        ]
        + resolve_masks(model)
        + _integer_problems(model)
    )


def _integer_problems(model: SavedLayer) -> list[str]:
    """edgernn computes in real numbers, where Keras would round or wrap an input's integers."""
    dtypes = {layer.name: layer.dtype for layer in model.layers if layer.kind == "InputLayer"}
    found = []
    for layer in (layer for layer in model.leaves() if layer.origin == "operation"):
        name = plain_name(function_name(layer))
        for call in layer.calls:
            given = [dtypes.get(tensor[0], "float32") for tensor in call.tensors]
            has_float = any("int" not in dtype for dtype in given)
            if has_float or any(isinstance(argument, float) for argument in call.arguments):
                continue
            rounds = name in ("mean", "reducemean") and layer.saver.is_keras_2
            wraps = name in MAY_OVERFLOW and all(dtype.endswith(("8", "16")) for dtype in given)
            if given and (rounds or wraps):
                found.append(f"layer {layer.name!r} computes in {given[0]}. Cast to float32 first")
    return found


def _nested_models(model: SavedLayer) -> list[SavedLayer]:
    inner = [layer for layer in model.layers if layer.layers]
    return inner + [deeper for nested in inner for deeper in _nested_models(nested)]


def _problems(layer: SavedLayer, is_wrapped: bool = False) -> list[str]:
    if layer.origin == "custom":
        return ["is a custom class, which only its code can explain"]
    if layer.origin == "operation":
        return _operation_problems(layer)
    if layer.kind not in LAYERS or (layer.kind == STACK and not is_wrapped):
        return ["is of a kind that edgernn does not know"]
    if sign := lookalike_sign(layer):
        return [f"seems to be a custom class: unlike Keras's {layer.kind}, it {sign}"]
    known = LAYERS[layer.kind].settings
    found = [
        f"has {setting}={value!r:.60}"
        for setting, value in layer.config.items()
        if setting not in known and not setting.endswith(FOR_TRAINING)
        if not _is_off(value) and value != DEFAULTS.get(setting)
    ]
    found += _function_problems(layer) + _call_problems(layer)
    # An Embedding's dtype was that of its token ids until Keras 2.2.
    may_be_of_tokens = layer.kind == "Embedding" and layer.saver.is_keras_2
    if not _computes_in_float(layer) and not may_be_of_tokens:
        found.append(f"has the dtype {layer.dtype!r}. Save it in float, before any quantizing")
    for inner in layer.wrapped:
        is_allowed = inner.kind in WRAPPABLE.get(layer.kind, ())
        found += _problems(inner, is_wrapped=True) if is_allowed else [f"wraps a {inner.kind}"]
    return found


def _operation_problems(layer: SavedLayer) -> list[str]:
    if not operation_of(layer):
        return [f"calls {function_name(layer)}, which edgernn does not know"]
    try:
        for call in layer.calls:
            bound_arguments(layer, call, lambda reference: reference)
    except TypeError as error:
        return [f"is called in a way that edgernn does not follow: it {error}"]
    return []


def _is_off(value: Any) -> bool:
    return value is None or value is False or value in ("", [], {})


def _function_problems(layer: SavedLayer) -> list[str]:
    found, is_cell = [], layer.kind.removesuffix("Cell") in CELL_KINDS
    for option in ACTIVATION_OPTIONS:
        function = layer.config.get(option) or "linear"
        if option == "activation" and layer.activation and not is_cell:
            found += _problems(layer.activation)
        elif not isinstance(function, str):
            found.append(f"has a layer or a custom function as its {option}")
        elif function not in (CELL_ACTIVATIONS if is_cell else ACTIVATIONS):
            found.append(f"has the {option} {function!r}")
    return found


def _call_problems(layer: SavedLayer) -> list[str]:
    has_constant = any(call.has_constant for call in layer.calls) and layer.kind not in BY_ELEMENT
    found = ["is called with a constant"] if has_constant else []
    takes_state = layer.kind in (*RECURRENT_KINDS, *CELLS)
    for call in layer.calls:
        if len(call.arguments) > (2 if takes_state else 1):
            found.append("is given a mask or another option by position. Give it by its name")
        found += [
            f"is called with {option}={value!r:.60}"
            for option, value in call.options.items()
            if not _is_off(value) and (option not in CALL_OPTIONS or not _are_tensors(value))
        ]
    return found


def _are_tensors(value: Any) -> bool:
    """Whether an argument is made of earlier layers' outputs, with no constant among them."""
    if isinstance(value, list) and not isinstance(value[0], str):
        return all(part is None or _are_tensors(part) for part in value)
    return bool(references(value))


def _computes_in_float(layer: SavedLayer) -> bool:
    floats = ("float16", "bfloat16", "float32", "float64", "_infer")
    if layer.kind in ONLY_IN_TRAINING:  # Keras 3 casts even their inputs to the dtype
        return layer.saver.is_keras_2 or "float" in layer.dtype
    return layer.dtype.removeprefix("mixed_") in floats
