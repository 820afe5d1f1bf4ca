"""A Sequential or Functional model as a flat list of calls, with nested models opened."""

from dataclasses import dataclass, field

from edgernn.importers.keras.config import MODEL_CLASSES, Call, Layer, Reference, references


@dataclass(eq=False)
class Step:
    """One whose layer is a model only hands that model its inputs."""

    layer: Layer
    call: Call
    inputs: "list[Slot]"

    @property
    def is_entrance(self) -> bool:
        return self.layer.kind in MODEL_CLASSES


Slot = tuple[Step | None, int]  # an output of a step, or an input of the whole model


@dataclass
class Steps:
    """In an order that they can run in."""

    steps: list[Step] = field(default_factory=list)
    outputs: dict[str, Slot] = field(default_factory=dict)
    output_keys: dict[str, str] = field(default_factory=dict)  # where the model returns a dict


def batch_shapes(model: Layer) -> dict[str, list[int | None] | None]:
    """Of the inputs, by name."""

    def declared(layer: Layer) -> list[int | None] | None:
        shape = layer.config.get("batch_shape") or layer.config.get("batch_input_shape")
        return next(iter(batch_shapes(layer).values())) if not shape and layer.layers else shape

    if model.kind == "Sequential":
        return {"input": declared(model.layers[0])}
    by_name = {layer.name: layer for layer in model.layers}
    return {
        name: declared(by_name[name]) for name, _, _ in references(model.config["input_layers"])
    }


def steps_of(model: Layer) -> Steps:
    flat = Steps()
    inputs: list[Slot] = [(None, place) for place in range(len(batch_shapes(model)))]
    for name, slot in _add_model(flat.steps, model, inputs, None):
        flat.outputs[f"{name}_{len(flat.outputs)}" if name in flat.outputs else name] = slot
    returned = model.config.get("output_layers")
    if isinstance(returned, dict) and "class_name" not in returned:  # which marks a tuple
        keys = [key for key, part in returned.items() for _ in references(part)]
        flat.output_keys = dict(zip(flat.outputs, keys, strict=False))
    return flat


def _add_model(
    steps: list[Step], model: Layer, inputs: list[Slot], outer: Call | None
) -> list[tuple[str, Slot]]:
    """`outer` is the call of a nested model."""
    if model.kind != "Sequential":
        return _add_functional(steps, model, inputs, outer)
    for layer in model.layers:
        if layer.kind != "InputLayer":
            made = _add(steps, Step(layer, Call([], {}), inputs))
            inputs = made if isinstance(made, list) else [(made, 0)]
    return [(model.layers[-1].name, slot) for slot in inputs]


def _add(steps: list[Step], step: Step) -> Step | list[Slot]:
    """For a nested model, its outputs."""
    steps.append(step)
    if not step.is_entrance:
        return step
    inputs: list[Slot] = [(step, place) for place in range(len(step.inputs))]
    return [slot for _, slot in _add_model(steps, step.layer, inputs, step.call)]


def _add_functional(
    steps: list[Step], model: Layer, inputs: list[Slot], outer: Call | None
) -> list[tuple[str, Slot]]:
    by_name = {layer.name: layer for layer in model.layers}
    given, taken = model.config["input_layers"], model.config["output_layers"]
    entries, ends = (references(side, by_key=outer is not None) for side in (given, taken))
    if outer and not isinstance(given, dict) and outer.keys == tuple(sorted(e[0] for e in entries)):
        entries = sorted(entries)  # the keys of the call name the Input layers
    done: dict[tuple[str, int], Step | list[Slot]] = {
        (name, 0): [slot] for (name, _, _), slot in zip(entries, inputs, strict=True)
    }
    # Some versions count a nested model's own definition as its first call, and some do not.
    every = [*ends, *(t for layer in model.layers for c in layer.calls for t in c.tensors)]
    first_call = {name: call for name, call, _ in sorted(every, reverse=True)}

    def key_of(reference: Reference) -> tuple[str, int]:
        return reference[0], reference[1] - first_call[reference[0]]

    def slot_of(reference: Reference) -> Slot:
        made = done[key_of(reference)]
        return made[reference[2]] if isinstance(made, list) else (made, reference[2])

    waiting, opened = (
        list(map(key_of, ends))[::-1],
        set(),
    )  # an unrolled model is too deep to recurse
    while waiting:
        name, number = key = waiting.pop()
        if key in done:
            continue
        call = by_name[name].calls[number]
        if missing := [own for own in map(key_of, call.tensors) if own not in done]:
            if key in opened:
                raise ValueError(f"layer {name!r} reads its own output")
            opened.add(key)
            waiting += [key, *missing[::-1]]
            continue
        done[key] = _add(steps, Step(by_name[name], call, list(map(slot_of, call.tensors))))
    return [(end[0], slot_of(end)) for end in ends]
