"""Walk a Sequential or Functional model, lowering each layer in turn."""

from collections.abc import Iterator
from functools import partial

from edgernn.importers.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.keras_files import MODEL_CLASSES, Layer, Reference, references
from edgernn.importers.keras_layers import LOWERINGS, ONLY_IN_TRAINING, problems_of
from edgernn.importers.source import Shape, Source, refuse


def keras_source(model: Layer) -> Source:
    if model.kind not in MODEL_CLASSES:
        refuse([f"it is a subclassed {model.kind}, whose layers are joined by code"])
    refuse(
        [
            f"layer {layer.name!r} ({layer.kind}) {problem}"
            for layer in _leaves(model)
            for problem in problems_of(layer)
        ]
    )
    return Source(_input_shapes(model), partial(_lower_model, model))


def _leaves(model: Layer) -> Iterator[Layer]:
    for layer in _layers_in_use(model):
        if layer.kind in MODEL_CLASSES:
            yield from _leaves(layer)
        elif layer.kind != "InputLayer":
            yield layer


def _layers_in_use(model: Layer) -> list[Layer]:
    """Leaves out the operations that Keras 3 records for working out masks."""
    if model.kind == "Sequential":
        return model.layers
    by_name = {layer.name: layer for layer in model.layers}
    used: set[str] = set()
    waiting = references(model.config["output_layers"])
    while waiting:
        name = waiting.pop()[0]
        if name not in used:
            used.add(name)
            waiting += [reference for call in by_name[name].calls for reference in call]
    return [layer for layer in model.layers if layer.name in used]


def _input_shapes(model: Layer) -> dict[str, Shape | None]:
    def declared(layer: Layer) -> Shape | None:
        shape = layer.config.get("batch_shape") or layer.config.get("batch_input_shape")
        return tuple(shape[1:]) if shape else None

    if model.kind == "Sequential":
        return {"input": declared(model.layers[0])}
    by_name = {layer.name: layer for layer in model.layers}
    return {
        name: declared(by_name[name]) for name, _, _ in references(model.config["input_layers"])
    }


def _lower_model(model: Layer, build: GraphBuilder, inputs: list[Tensor]) -> dict[str, Tensor]:
    if model.kind == "Sequential":
        for layer in model.layers:
            inputs = inputs if layer.kind == "InputLayer" else _lower_layer(layer, build, inputs)
        return _named([(model.layers[-1].name, tensor) for tensor in inputs])

    by_name = {layer.name: layer for layer in model.layers}
    entries = references(model.config["input_layers"])
    done = {(name, 0): [tensor] for (name, _, _), tensor in zip(entries, inputs, strict=True)}

    def tensor_of(reference: Reference) -> Tensor:
        name, call, output = reference
        layer = by_name[name]
        # Keras 2 counts a nested model's own definition as its first call.
        call -= layer.is_keras_2 and layer.kind in MODEL_CLASSES
        call = call if len(layer.calls) > 1 else 0
        if (name, call) not in done:
            done[name, call] = _lower_layer(layer, build, list(map(tensor_of, layer.calls[call])))
        return done[name, call][output]

    return _named([(end[0], tensor_of(end)) for end in references(model.config["output_layers"])])


def _lower_layer(layer: Layer, build: GraphBuilder, inputs: list[Tensor]) -> list[Tensor]:
    if layer.kind in MODEL_CLASSES:
        return list(_lower_model(layer, build, inputs).values())
    build.layer = layer.name
    if any(tensor.softmax for tensor in inputs) and layer.kind not in ONLY_IN_TRAINING:
        raise Unsupported("follows a softmax, which may only end the model")
    return LOWERINGS[layer.kind](build, layer, inputs)


def _named(outputs: list[tuple[str, Tensor]]) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for name, tensor in outputs:
        named[name if name not in named else f"{name}_{len(named)}"] = tensor
    return named
