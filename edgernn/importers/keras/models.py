"""Walk a Sequential or Functional model, lowering each layer in turn."""

from functools import partial

from edgernn.importers.keras.config import MODEL_CLASSES, Call, Layer, Reference, references
from edgernn.importers.keras.layers import LAYERS, ONLY_IN_TRAINING
from edgernn.importers.keras.operations import lower_operation
from edgernn.importers.keras.recurrent import MASKS_END_AT_CELLS
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.masks import with_mask_of
from edgernn.importers.source import Source


def keras_source(model: Layer) -> Source:
    shapes = _batch_shapes(model)
    return Source(
        {name: tuple(shape[1:]) if shape else None for name, shape in shapes.items()},
        partial(_lower, model),
        any(layer.is_stateful for layer in model.leaves()),
        next((shape[0] for shape in shapes.values() if shape and shape[0]), None) or 1,
    )


def _batch_shapes(model: Layer) -> dict[str, list[int | None] | None]:
    def declared(layer: Layer) -> list[int | None] | None:
        shape = layer.config.get("batch_shape") or layer.config.get("batch_input_shape")
        return next(iter(_batch_shapes(layer).values())) if not shape and layer.layers else shape

    if model.kind == "Sequential":
        return {"input": declared(model.layers[0])}
    by_name = {layer.name: layer for layer in model.layers}
    return {
        name: declared(by_name[name]) for name, _, _ in references(model.config["input_layers"])
    }


def _lower(
    model: Layer, build: GraphBuilder, inputs: list[Tensor], layer: str | None
) -> dict[str, Tensor]:
    walk = _Walk(build)
    outputs = walk.model(model, inputs)
    return outputs if layer is None else {layer: walk.first_outputs[layer]}


class _Walk:
    def __init__(self, build: GraphBuilder) -> None:
        self._build = build
        self.first_outputs: dict[str, Tensor] = {}  # by layer
        self._stateful_layers: set[Layer] = set()

    def model(
        self, model: Layer, inputs: list[Tensor], call: Call | None = None
    ) -> dict[str, Tensor]:
        """`call` is that of a nested model."""
        if model.kind != "Sequential":
            return self._functional(model, inputs, call)
        for layer in model.layers:
            if layer.kind != "InputLayer":
                inputs = self._layer(layer, Call([], {}), inputs)
        return _named([(model.layers[-1].name, tensor) for tensor in inputs])

    def _functional(
        self, model: Layer, inputs: list[Tensor], outer: Call | None
    ) -> dict[str, Tensor]:
        by_name = {layer.name: layer for layer in model.layers}
        given, taken = model.config["input_layers"], model.config["output_layers"]
        entries, ends = (references(side, by_key=outer is not None) for side in (given, taken))
        if outer and outer.keys and not isinstance(given, dict):  # keys then name the Input layers
            entries = (
                sorted(entries) if outer.keys == tuple(sorted(e[0] for e in entries)) else entries
            )
        done = {(name, 0): [tensor] for (name, _, _), tensor in zip(entries, inputs, strict=True)}
        # Some versions count a nested model's own definition as its first call, and some do not.
        every = [*ends, *(t for layer in model.layers for c in layer.calls for t in c.tensors)]
        first_call = {name: call for name, call, _ in sorted(every, reverse=True)}
        carriers: dict[Reference, Tensor] = {}  # for each mask that a call names, one that has it

        def tensor_of(reference: Reference) -> Tensor:
            name, number, output = reference
            layer, number = by_name[name], number - first_call[name]
            if (name, number) not in done:
                call = layer.calls[number]
                arguments = list(map(tensor_of, call.tensors))
                self._build.layer, mask = name, _named_mask(call, by_name)
                if mask and (masked := [tensor for tensor in arguments if tensor.mask]):
                    carriers[mask] = masked[0]
                elif mask in carriers:
                    arguments[0] = with_mask_of(self._build, arguments[0], carriers[mask])
                elif mask:
                    raise Unsupported("is given a mask by hand. Use Masking or mask_zero instead")
                done[name, number] = self._layer(layer, call, arguments)
            return done[name, number][output]

        return _named([(end[0], tensor_of(end)) for end in ends])

    def _layer(self, layer: Layer, call: Call, inputs: list[Tensor]) -> list[Tensor]:
        if layer.version < (3, 0) and call.options.get("mask", True) is None:  # set by hand
            inputs = [x.unmasked() for x in inputs]
        if layer.kind in MODEL_CLASSES:
            return list(self.model(layer, inputs, call).values())
        self._build.layer = layer.name
        if any(tensor.softmax for tensor in inputs) and layer.kind not in ONLY_IN_TRAINING:
            raise Unsupported("follows a softmax, which may only end the model")
        if layer in self._stateful_layers:
            raise Unsupported("is stateful, and is called twice on its one state")
        self._stateful_layers.update([layer] if layer.is_stateful else [])
        if layer.origin == "operation":
            outputs = [lower_operation(self._build, layer, call, inputs)]
        else:
            outputs = LAYERS[layer.kind].lower(self._build, layer, call, inputs)
        self.first_outputs[layer.name] = outputs[0]
        return [y.unmasked() for y in outputs] if _loses_mask(layer) else outputs


def _named_mask(call: Call, by_name: dict[str, Layer]) -> Reference | None:
    """The mask that the call names, other than the blank one that Concatenate can make up."""
    masks = references(call.options.get("mask"))
    is_blank = any(other.kind == "OnesLike" for other in by_name.values())
    return masks[0] if masks and not is_blank else None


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
