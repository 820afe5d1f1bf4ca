"""Choose how to read a Keras model: directly if that works, and else by tracing."""

from collections import Counter
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from edgernn.errors import InputError
from edgernn.importers.keras.config import Layer
from edgernn.importers.keras.direct import is_direct, lower_steps
from edgernn.importers.keras.runtime import Judge, KerasRuntime
from edgernn.importers.keras.steps import Steps, batch_shapes, steps_of
from edgernn.importers.keras.traced import KerasProgram
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, blaming, build_graph
from edgernn.importers.source import Source
from edgernn.importers.tracing.program import DataShapes, Input, Wiring
from edgernn.importers.tracing.sources import traced_source


def keras_source(model: Layer, judge: Judge | None, wiring: Wiring) -> Source:
    with blaming(SimpleNamespace(layer=model.name)):
        flat, shapes = steps_of(model), batch_shapes(model)
    stateful = Counter(
        step.layer for step in flat.steps if step.layer.is_stateful and not step.is_entrance
    )
    for layer in (layer for layer, calls in stateful.items() if calls > 1):
        raise InputError(f"Layer {layer.name!r} is stateful, and is called twice on its one state.")
    batch = next((shape[0] for shape in shapes.values() if shape and shape[0]), None)
    runtime = KerasRuntime(judge, model, batch or 1) if judge else None
    declared = {name: tuple(shape[1:]) if shape else None for name, shape in shapes.items()}
    direct = Source(declared, partial(_lower, flat), bool(stateful), batch or 1, runtime=runtime)
    data = wiring.data_for([name for name in shapes if name != wiring.feedback])

    refusal = None
    is_plain = all(map(is_direct, flat.steps)) and all(
        len(own or ()) < 3 for own in declared.values()
    )
    if is_plain and not (wiring.fixed or wiring.states):
        try:
            if data or len(shapes) == 1 or wiring.feedback:
                return direct if wiring.feedback or not data else _tried(direct, data)
        except InputError as error:
            if error.__cause__:  # a fault, not a limit
                raise
            refusal = error
    inputs = {
        name: Input((1, *(own or (data or {}).get(name, (None, None)))), np.dtype(np.float32))
        for name, own in declared.items()
    }
    try:
        traced = traced_source(KerasProgram(flat, inputs, batch, runtime), wiring)
    except InputError as error:
        raise refusal or error from None
    return replace(traced, batch_size=batch or 1) if stateful else traced


def _tried(source: Source, data: DataShapes) -> Source:
    """Raises if the model cannot be lowered. Data that does not fit is left for its reader."""
    shapes = {}
    for name, declared in source.input_shapes.items():
        given = (*data[name], 1)[: len(declared or data[name])]
        if len(given) not in (1, 2) or len(given) != len(declared or given):
            return source
        shapes[name] = tuple(
            own or size for own, size in zip(declared or given, given, strict=True)
        )

    def lower(build: GraphBuilder) -> dict[str, Tensor]:
        return source.lower(build, [build.input(*own, False) for own in shapes.items()], None)

    build_graph(lower, source.stateful)
    return source


def _lower(
    flat: Steps, build: GraphBuilder, inputs: list[Tensor], layer: str | None
) -> dict[str, Tensor]:
    made = lower_steps(build, flat.steps, inputs)
    if layer is None:
        return {name: made[step][place] for name, (step, place) in flat.outputs.items()}
    return {layer: next(made[step][0] for step in flat.steps if step.layer.name == layer)}
