"""A Sequential or Functional model as a flat list of calls, with nested models opened."""

from __future__ import annotations

from dataclasses import dataclass, field

from edgernn.importers.keras.config import (
    MODEL_CLASSES,
    Reference,
    SavedCall,
    SavedLayer,
    references,
)


@dataclass(eq=False)
class FlatCall:
    """One run of a layer. A nested model that is called twice has two for each of its calls."""

    layer: SavedLayer
    call: SavedCall
    inputs: list[Wire]

    @property
    def enters_model(self) -> bool:
        """It only hands a nested model its inputs. That model's calls come after it."""
        return self.layer.kind in MODEL_CLASSES


Wire = tuple[FlatCall | None, int]  # an output of a call, or with None an input of the whole model
Outputs = FlatCall | list[Wire]  # the call that makes them, or else each by itself


@dataclass
class FlatModel:
    calls: list[FlatCall] = field(default_factory=list)  # in an order that they can run in
    outputs: dict[str, Wire] = field(default_factory=dict)
    output_keys: dict[str, str] = field(default_factory=dict)  # where the model returns a dict


def batch_shapes(model: SavedLayer) -> dict[str, list[int | None] | None]:
    """Of the inputs, by name."""

    def declared(layer: SavedLayer) -> list[int | None] | None:
        shape = layer.config.get("batch_shape") or layer.config.get("batch_input_shape")
        return next(iter(batch_shapes(layer).values())) if not shape and layer.layers else shape

    if model.kind == "Sequential":
        return {"input": declared(model.layers[0])}
    by_name = {layer.name: layer for layer in model.layers}
    return {
        name: declared(by_name[name]) for name, _, _ in references(model.config["input_layers"])
    }


def flattened(model: SavedLayer) -> FlatModel:
    flat = FlatModel()
    inputs: list[Wire] = [(None, place) for place in range(len(batch_shapes(model)))]
    for name, wire in _add_model(flat.calls, model, inputs, None):
        flat.outputs[f"{name}_{len(flat.outputs)}" if name in flat.outputs else name] = wire
    returned = model.config.get("output_layers")
    if isinstance(returned, dict) and "class_name" not in returned:  # which marks a tuple
        keys = [key for key, part in returned.items() for _ in references(part)]
        flat.output_keys = dict(zip(flat.outputs, keys, strict=False))
    return flat


def _add_model(
    calls: list[FlatCall], model: SavedLayer, inputs: list[Wire], outer: SavedCall | None
) -> list[tuple[str, Wire]]:
    """Gives its outputs, with their layers' names. `outer` is the call of a nested model."""
    if model.kind != "Sequential":
        return _add_functional(calls, model, inputs, outer)
    for layer in model.layers:
        if layer.kind != "InputLayer":
            made = _add(calls, FlatCall(layer, SavedCall([], {}), inputs))
            inputs = made if isinstance(made, list) else [(made, 0)]
    return [(model.layers[-1].name, wire) for wire in inputs]


def _add(calls: list[FlatCall], new: FlatCall) -> Outputs:
    calls.append(new)
    if not new.enters_model:
        return new
    inputs: list[Wire] = [(new, place) for place in range(len(new.inputs))]
    return [wire for _, wire in _add_model(calls, new.layer, inputs, new.call)]


def _add_functional(
    calls: list[FlatCall], model: SavedLayer, inputs: list[Wire], outer: SavedCall | None
) -> list[tuple[str, Wire]]:
    by_name = {layer.name: layer for layer in model.layers}
    entries = _entries(model, outer)
    ends = references(model.config["output_layers"], by_key=outer is not None)
    done: dict[tuple[str, int], Outputs] = {
        (name, 0): [wire] for (name, _, _), wire in zip(entries, inputs, strict=True)
    }
    # Some versions count a nested model's definition as its first call, and some do not.
    read = [tensor for layer in model.layers for call in layer.calls for tensor in call.tensors]
    first_call = {name: number for name, number, _ in sorted(ends + read, reverse=True)}

    def key_of(reference: Reference) -> tuple[str, int]:
        name, number, _ = reference
        return name, number - first_call[name]

    def wire_of(reference: Reference) -> Wire:
        made, place = done[key_of(reference)], reference[2]
        return made[place] if isinstance(made, list) else (made, place)

    # An unrolled model is too deep for recursion.
    waiting, opened = list(map(key_of, reversed(ends))), set()
    while waiting:
        name, number = key = waiting.pop()
        if key in done:
            continue
        call = by_name[name].calls[number]
        missing = [needed for needed in map(key_of, call.tensors) if needed not in done]
        if not missing:
            done[key] = _add(calls, FlatCall(by_name[name], call, list(map(wire_of, call.tensors))))
        elif key in opened:
            raise ValueError(f"layer {name!r} reads itself")
        else:
            opened.add(key)
            waiting += [key, *reversed(missing)]
    return [(end[0], wire_of(end)) for end in ends]


def _entries(model: SavedLayer, outer: SavedCall | None) -> list[Reference]:
    """Its Input layers, in the order of the tensors that it is called with."""
    stated = model.config["input_layers"]
    entries = references(stated, by_key=outer is not None)
    names = tuple(sorted(name for name, _, _ in entries))
    is_called_by_name = outer and outer.keys == names and not isinstance(stated, dict)
    return sorted(entries) if is_called_by_name else entries
