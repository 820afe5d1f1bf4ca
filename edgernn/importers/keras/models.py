"""A Keras model as a program, whether it is live or a file."""

from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from edgernn.errors import InputError
from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.flat import FlatModel, batch_shapes, flattened
from edgernn.importers.keras.runtime import Judge, keras_session, tolerance_for, watchable_layers
from edgernn.importers.keras.walk import KerasWalk
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported, blaming
from edgernn.importers.source import Source
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import OTHER_SEQUENCE
from edgernn.importers.wiring.choice import source_for
from edgernn.importers.wiring.program import DeclaredInput, Program, Session, Wiring

OPEN_BATCH = 2  # where the model leaves it open. With one sequence, mixing them would not show
MOST_STREAMS = 1024  # in one call of Keras, where the model leaves the batch open


def keras_source(model: SavedLayer, judge: Judge | None, wiring: Wiring) -> Source:
    with blaming(SimpleNamespace(layer=model.name)):
        program = KerasProgram(model, judge, wiring)
    return replace(source_for(program, wiring), batch_size=program.stated_batch or 1)


class KerasProgram(Program):
    is_batch_first = True

    def __init__(self, model: SavedLayer, judge: Judge | None, wiring: Wiring) -> None:
        self._model, self._judge, self._flat = model, judge, flattened(model)
        _check_state_is_not_shared(self._flat)
        self.inputs = _declared_inputs(model, wiring)
        self.outputs, self.output_labels = list(self._flat.outputs), self._flat.output_keys
        self.runtime, self.tolerance = "keras" if judge else "", tolerance_for(model)
        self._has_long_calls = model.is_stateful and _gets_several_steps(self.inputs, wiring)
        self.stated_batch = _stated_batch(model, self._flat)
        # A stated batch of 1 is often a formality, and Keras's layers run any other as well.
        has_operations = any(call.layer.origin == "operation" for call in self._flat.calls)
        is_formality = self.stated_batch == 1 and not model.is_stateful and not has_operations
        self._needed_batch = None if is_formality else self.stated_batch
        self.most_streams = self._needed_batch or MOST_STREAMS

    def read(self, graph: TensorGraph, inputs: dict[str, Operand]) -> dict[str, Operand]:
        # A call for each step would compute something else.
        if graph.is_step and self._has_long_calls:
            raise Unsupported("gets several steps in each call, as the calibration data shows")
        graph.timeline.is_traced = False
        batch = self.stated_batch or OPEN_BATCH
        walk = KerasWalk([_in_batch(inputs[name], batch) for name in self.inputs])
        for call in self._flat.calls:
            graph.enter(call.layer.name)
            walk.read(call)
            result = _first_sequence(walk.value_on((call, 0)).tensor, batch)
            if isinstance(result, Tensor):
                graph.layer_results[call.layer.name] = result
        outputs = {}
        for name, wire in self._flat.outputs.items():
            graph.layer, output = name, _first_sequence(walk.value_on(wire).tensor, batch)
            if output is None:
                raise Unsupported(f"{ops.MIXES_SEQUENCES}, or changes the axis of sequences")
            outputs[name] = output
        return outputs

    def layers(self) -> list[str]:
        return watchable_layers(self._judge, self._model) if self._judge else []

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        assert self._judge
        return keras_session(self._judge, self._model, self.outputs, layer, self._needed_batch)


def _check_state_is_not_shared(flat: FlatModel) -> None:
    layers = [call.layer for call in flat.calls if call.layer.is_stateful and not call.enters_model]
    reused = [layer for layer, calls in Counter(layers).items() if calls > 1]
    if reused:
        raise InputError(
            f"Layer {reused[0].name!r} is stateful, and is called twice on its one state."
        )


def _declared_inputs(model: SavedLayer, wiring: Wiring) -> dict[str, DeclaredInput]:
    """Each has a batch of 1. Keras turns real numbers into whatever type an input has."""
    inputs = {}
    for name, batch_shape in batch_shapes(model).items():
        shape = batch_shape[1:] if batch_shape else _shape_from_data(name, wiring)
        inputs[name] = DeclaredInput((1, *shape), np.dtype(np.float32))
    return inputs


def _shape_from_data(name: str, wiring: Wiring) -> list[int | None]:
    """For a Sequential model that states no input. Its length stays open."""
    data = wiring.data.shapes_for([name])
    return [None, *data[name][1:]] if data else [None, None]


def _gets_several_steps(inputs: dict[str, DeclaredInput], wiring: Wiring) -> bool:
    """Whether the data fills an open length with more than one."""
    data = wiring.data.shapes_for(list(inputs)) or {}
    has_open_length = [name for name in data if inputs[name].shape[1:2] == (None,)]
    return any(data[name] and data[name][0] > 1 for name in has_open_length)


def _stated_batch(model: SavedLayer, flat: FlatModel) -> int | None:
    """An input may state it. So does `keras.ops.reshape(x, (1, 6, 4))`, which fails on others."""
    stated = [shape[0] for shape in batch_shapes(model).values() if shape and shape[0]]
    for call in flat.calls:
        target = np.ravel(call.layer.config.get("newshape", -1)).tolist()
        if target[:1] == [1] and -1 not in target:
            stated.append(1)
    return stated[0] if stated else None


def _in_batch(x: Operand, batch: int) -> Operand:
    return ops.in_batch(x, 0, batch) if isinstance(x, Tensor) else x.repeat(batch, 0)


def _first_sequence(x: Operand, batch: int) -> Operand | None:
    """x with a batch of 1, or None unless its first axis counts the sequences."""
    if not isinstance(x, Tensor):
        return x
    if ops.example_shape(x)[:1] != (batch,) or len(x.ids) != batch:
        return None
    first, others = x.ids[:1], x.ids[1:]
    if (first == OTHER_SEQUENCE).any() or (others >= 0).any():
        return None
    if x.time and x.time.axis == 0:  # a sequence of one frame may have it there
        return replace(x, ids=first, time=replace(x.time, outer=1))
    return replace(x, ids=first)
