"""Refuse, all at once, the Keras layers whose config alone rules them out.

Keras may not be installed, and then nothing can show later that a file was misread. Every setting
must therefore be one that edgernn follows, one that only training uses, or switched off.
"""

from typing import Any

from edgernn.importers.keras.arguments import bound_arguments, function_name, operation_of
from edgernn.importers.keras.classes import CELLS, LAYERS, ONLY_IN_TRAINING, STACK, class_of
from edgernn.importers.keras.config import ACTIVATION_OPTIONS, MODEL_CLASSES, Layer, references
from edgernn.importers.keras.lookalikes import lookalike_sign
from edgernn.importers.keras.masks import resolve_masks
from edgernn.importers.keras.recurrent import CELL_KINDS, RECURRENT_KINDS
from edgernn.importers.keras.terms import ACTIVATIONS, CELL_ACTIVATIONS, MERGES
from edgernn.importers.keras.traced_operations import plain_name
from edgernn.importers.source import refuse

WRAPPABLE = {
    "Bidirectional": (*CELL_KINDS, "RNN"),
    "RNN": (*CELLS, STACK),
    STACK: CELLS,
    "TimeDistributed": LAYERS.keys()
    - {*CELL_KINDS, *CELLS, "RNN", "Bidirectional", "Embedding", "Masking"},
}
EVERY_LAYER = "name trainable dtype autocast seed batch_input_shape batch_shape input_length"
FOR_TRAINING = ("_initializer", "_regularizer", "_constraint")
# Any other setting must be None, False or empty, or have the default given here.
DEFAULTS: dict[str, Any] = {
    "data_format": "channels_last",
    "groups": 1,
    "score_mode": "dot",
    "threshold": 0,
}
MAY_OVERFLOW = ("add", "addv2", "subtract", "sub", "multiply", "mul", "negative", "square")
CALL_OPTIONS = ("mask", "initial_state", "states")


def check_supported(model: Layer) -> None:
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


def _integer_problems(model: Layer) -> list[str]:
    """edgernn computes in real numbers, where Keras would round or wrap an input's integers."""
    dtypes = {layer.name: dtype_of(layer) for layer in model.layers if layer.kind == "InputLayer"}
    found = []
    for layer in (layer for layer in model.leaves() if layer.origin == "operation"):
        name = plain_name(function_name(layer))
        for call in layer.calls:
            given = [dtypes.get(tensor[0], "float32") for tensor in call.tensors]
            has_float = any("int" not in dtype for dtype in given)
            if has_float or any(isinstance(argument, float) for argument in call.arguments):
                continue
            rounds = name in ("mean", "reducemean") and layer.version < (3, 0)
            wraps = name in MAY_OVERFLOW and all(dtype.endswith(("8", "16")) for dtype in given)
            if given and (rounds or wraps):
                found.append(f"layer {layer.name!r} computes in {given[0]}. Cast to float32 first")
    return found


def _nested_models(model: Layer) -> list[Layer]:
    return [m for inner in model.layers if inner.layers for m in (inner, *_nested_models(inner))]


def _problems(layer: Layer, is_wrapped: bool = False) -> list[str]:
    if layer.origin == "custom":
        return ["is a class of your own, which only its code can explain"]
    if layer.origin == "operation":
        return _operation_problems(layer)
    if not is_wrapped and layer.kind not in LAYERS:
        return ["is of a kind that edgernn does not know"]
    if sign := lookalike_sign(layer):
        return [f"seems to be a class of your own: unlike Keras's {layer.kind}, it {sign}"]
    known = f"{EVERY_LAYER} {class_of(layer).settings}".split()
    found = [
        f"has {setting}={value!r:.60}"
        for setting, value in layer.config.items()
        if setting not in known and not setting.endswith(FOR_TRAINING)
        if not _is_off(value) and value != DEFAULTS.get(setting)
    ]
    found += _function_problems(layer) + _call_problems(layer)
    # An Embedding's dtype was that of its token ids until Keras 2.2.
    if not _computes_in_float(layer) and (layer.kind != "Embedding" or layer.version >= (3, 0)):
        found.append(f"has the dtype {dtype_of(layer)!r}. Save it in float, before any quantizing")
    for inner in layer.wrapped:
        is_allowed = inner.kind in WRAPPABLE.get(layer.kind, ())
        found += _problems(inner, is_wrapped=True) if is_allowed else [f"wraps a {inner.kind}"]
    return found


def _operation_problems(layer: Layer) -> list[str]:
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


def _function_problems(layer: Layer) -> list[str]:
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


def _call_problems(layer: Layer) -> list[str]:
    has_constant = any(call.has_constant for call in layer.calls) and layer.kind not in MERGES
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


def dtype_of(layer: Layer) -> str:
    dtype = layer.config.get("dtype") or "float32"
    if isinstance(dtype, dict):  # a policy, which says how it is quantized if it is
        dtype = dtype["config"].get("mode") or dtype["config"].get("name")
    return str(dtype)


def _computes_in_float(layer: Layer) -> bool:
    floats = ("float16", "bfloat16", "float32", "float64", "_infer")
    dtype = dtype_of(layer)
    if layer.kind in ONLY_IN_TRAINING:  # Keras 3 casts even their inputs to the dtype
        return layer.version < (3, 0) or "float" in dtype
    return dtype.removeprefix("mixed_") in floats
