"""Walk a Sequential or Functional model, lowering each layer in turn."""

from dataclasses import replace
from functools import partial

from edgernn.arrays import Shape
from edgernn.importers.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.frame_layers import with_mask_of
from edgernn.importers.keras_config import MODEL_CLASSES, Layer, Reference, references
from edgernn.importers.keras_layers import LOWERINGS, ONLY_IN_TRAINING
from edgernn.importers.keras_recurrent import MASKS_END_AT_CELLS
from edgernn.importers.source import Source


def keras_source(model: Layer) -> Source:
    return Source(_input_shapes(model), partial(_lower_model, model))


def _input_shapes(model: Layer) -> dict[str, Shape | None]:
    def declared(layer: Layer) -> Shape | None:
        shape = layer.config.get("batch_shape") or layer.config.get("batch_input_shape")
        if not shape and layer.layers:
            return next(iter(_input_shapes(layer).values()))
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
    entries, ends = (references(model.config[key]) for key in ("input_layers", "output_layers"))
    done = {(name, 0): [tensor] for (name, _, _), tensor in zip(entries, inputs, strict=True)}
    # Some versions count a nested model's own definition as its first call, and some do not.
    every = [*ends, *(tensor for layer in model.layers for call in layer.calls for tensor in call)]
    first_call = {name: call for name, call, _ in sorted(every, reverse=True)}
    carriers: dict[Reference, Tensor] = {}  # for each mask that a call names, a tensor that has it

    def tensor_of(reference: Reference) -> Tensor:
        name, call, output = reference
        layer, call = by_name[name], call - first_call[name]
        if (name, call) not in done:
            arguments = list(map(tensor_of, layer.calls[call]))
            build.layer, mask = name, _named_mask(layer, by_name)
            if mask and (masked := [tensor for tensor in arguments if tensor.mask]):
                carriers[mask] = masked[0]
            elif mask in carriers:
                arguments[0] = with_mask_of(build, arguments[0], carriers[mask])
            elif mask:
                raise Unsupported("is given a mask by hand. Use Masking or mask_zero instead")
            done[name, call] = _lower_layer(layer, build, arguments)
        return done[name, call][output]

    return _named([(end[0], tensor_of(end)) for end in ends])


def _named_mask(layer: Layer, by_name: dict[str, Layer]) -> Reference | None:
    """The mask that its call names, other than the blank one that Concatenate can make up."""
    masks = references(layer.call_options.get("mask")) if len(layer.calls) == 1 else []
    is_blank = any(other.kind == "OnesLike" for other in by_name.values())
    return masks[0] if masks and not is_blank else None


def _lower_layer(layer: Layer, build: GraphBuilder, inputs: list[Tensor]) -> list[Tensor]:
    if layer.kind in MODEL_CLASSES:
        return list(_lower_model(layer, build, inputs).values())
    build.layer = layer.name
    if any(tensor.softmax for tensor in inputs) and layer.kind not in ONLY_IN_TRAINING:
        raise Unsupported("follows a softmax, which may only end the model")
    outputs = LOWERINGS[layer.kind](build, layer, inputs)
    return [replace(y, mask=()) for y in outputs] if _loses_mask(layer) else outputs


def _loses_mask(layer: Layer) -> bool:
    """Whether a layer that could pass its input's mask on does not, in the Keras that saved it."""
    if layer.version < (3, 0):
        return layer.kind in ("Normalization", "Rescaling", "Identity")
    return layer.version >= MASKS_END_AT_CELLS and layer.kind == "TimeDistributed"


def _named(outputs: list[tuple[str, Tensor]]) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for name, tensor in outputs:
        named[name if name not in named else f"{name}_{len(named)}"] = tensor
    return named
