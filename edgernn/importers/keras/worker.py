"""Load a model in an installed Keras and run it, as a separate program. See installed.py.

It reads pickled requests from standard input: "load" or a method of LiveModel, and the arguments.
It answers each with the result and None, or with None and an error's text.
"""

import faulthandler
import importlib
import os
import pickle
import sys
from copy import deepcopy
from typing import Any

import h5py

from edgernn.importers.keras.live import LiveModel, flat, layers_in, summary

LONGEST_LOAD = 60  # seconds; Keras 2 waits for ever on some miswired configs
OPERATION_MODULES = ("ops.core", "ops.math", "ops.nn", "ops.numpy", "activations.activations")
LONGEST_EAGER = 32  # steps; compiling takes about a second, and an eager step a millisecond


class _LoadedModel(LiveModel):
    """Nobody else has this model, so Keras may compile it."""

    _compiled_for: list[tuple[int, ...]] | None = None

    def _outputs(self, inputs: Any) -> Any:
        shapes = [x.shape for x in flat(inputs)]
        if all(len(shape) < 2 or shape[1] <= LONGEST_EAGER for shape in shapes):
            return super()._outputs(inputs)
        if shapes != self._compiled_for:  # Keras would go on to compile for an unknown length
            self._model.predict_function, self._compiled_for = None, shapes
        return self._model.predict_on_batch(inputs)


def _loaded(package: str, config: dict[str, Any], weights: str, passes_masks: bool) -> LiveModel:
    """`passes_masks` has recurrent layers pass their masks on, as they did before Keras 3.16."""
    keras = importlib.import_module(package)
    faulthandler.dump_traceback_later(LONGEST_LOAD, exit=True)
    try:
        if package == "keras":
            classes = _keras_3_classes(keras)
            with importlib.import_module("keras.src.saving.serialization_lib").ObjectSharingScope():
                model = keras.saving.deserialize_keras_object(deepcopy(config), classes)
        else:
            model = keras.layers.deserialize(deepcopy(config), _keras_2_functions())
        if weights.endswith(".weights.h5"):
            _check_layer_order(model, config)
            model.load_weights(weights)
        else:
            model.load_weights(weights, by_name=True)
            _check_direction_order(model, weights)
    finally:
        faulthandler.cancel_dump_traceback_later()
    if passes_masks:
        kinds = keras.layers.RNN, keras.layers.Bidirectional, keras.layers.TimeDistributed
        for layer in layers_in(model):
            if isinstance(layer, kinds):
                layer.supports_masking = True
    return _LoadedModel(model)


def _keras_3_classes(keras: Any) -> dict[str, Any]:
    """Those that have no public name, under the names that harmless.py gives them."""
    functional = importlib.import_module("keras.src.models.functional").Functional
    classes = {"model>Functional": functional, "model>Sequential": keras.Sequential}
    for module in OPERATION_MODULES:
        for name, member in vars(importlib.import_module(f"keras.src.{module}")).items():
            if isinstance(member, type) and issubclass(member, keras.Operation):
                classes[f"operation>{name}"] = member
    return classes


def _keras_2_functions() -> dict[str, Any]:
    """Activations that Keras 2 saves by name, but does not load."""
    nn = importlib.import_module("tensorflow").nn
    return {name: getattr(nn, name) for name in ("leaky_relu", "log_softmax", "relu6", "silu")}


def _check_direction_order(model: Any, weights: str) -> None:
    """An HDF5 file has frozen weights last, but may not say which side of a layer was frozen."""
    with h5py.File(weights) as file:
        for layer in model.layers:
            if not layer.weights:
                continue
            saved = file["model_weights"][layer.name].attrs["weight_names"]
            are_backward = ["backward_" in str(name) for name in saved]
            loaded = [*layer.trainable_weights, *layer.non_trainable_weights]
            paths = [getattr(weight, "path", weight.name) for weight in loaded]
            if any(are_backward) and are_backward != ["backward_" in path for path in paths]:
                raise ValueError(f"it would swap the two directions in layer {layer.name!r}")


def _check_layer_order(model: Any, config: dict[str, Any]) -> None:
    """An archive files a layer's weights under its class and a count."""
    entries = {entry["config"].get("name"): entry for entry in config["config"]["layers"]}
    layers = [layer for layer in model.layers if layer.weights]
    for kind in {type(layer) for layer in layers}:
        names = [layer.name for layer in layers if type(layer) is kind]
        if names != [name for name in entries if name in names]:
            raise ValueError("it orders the layers otherwise than the Keras that saved them")
    for layer in layers:
        if "layers" in entries[layer.name]["config"]:
            _check_layer_order(layer, entries[layer.name])


def main() -> None:
    answers, model = os.fdopen(os.dup(1), "wb"), None
    os.dup2(2, 1)  # Keras prints
    while True:
        method, *arguments = pickle.load(sys.stdin.buffer)
        answer, failure = None, None
        try:
            if method == "load":
                model = _loaded(*arguments)
            else:
                answer = getattr(model, method)(*arguments)
        except Exception as error:  # each backend raises other kinds
            failure = summary(error)
        pickle.dump((answer, failure), answers)
        answers.flush()


if __name__ == "__main__":
    main()
