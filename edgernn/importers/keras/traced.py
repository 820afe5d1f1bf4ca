"""A Keras model as a program to trace.

A tape knows no masks. The steps that have them are lowered directly, as one entry.
"""

from contextlib import AbstractContextManager

import numpy as np

from edgernn.importers.keras.arguments import bound_arguments, decoded, function_name, operation_of
from edgernn.importers.keras.classes import END_MASKS, LAYERS
from edgernn.importers.keras.config import NO_MASK
from edgernn.importers.keras.direct import Made, is_direct, lower_steps
from edgernn.importers.keras.recurrent import RECURRENT_KINDS
from edgernn.importers.keras.runtime import KerasRuntime
from edgernn.importers.keras.steps import Slot, Step, Steps
from edgernn.importers.keras.traced_operations import plain_name
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported, build_graph
from edgernn.importers.lowering.elements import Elements
from edgernn.importers.lowering.ids import (
    MIXES_SEQUENCES,
    OTHER_SEQUENCE,
    Operand,
    Traced,
    first_of_batch,
    in_batch,
)
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.entries import Other
from edgernn.importers.tracing.program import Input, Program, Session
from edgernn.importers.tracing.tape import Tape

TRACED_BATCH = 2  # where the model leaves it open; with one, mixing sequences would not show
READ_MASKS = (*RECURRENT_KINDS, "GlobalAveragePooling1D")
ALSO_READ_MASKS = ("AdditiveAttention", "Attention", "Softmax")
READ_MASKS_IN_KERAS_3 = ("Maximum", "Minimum", "Multiply")
MAY_GIVE_INPUT_BACK = ("cast", "converttotensor")  # the very same tensor, and so with its mask


class KerasProgram(Program):
    is_batch_first = True

    def __init__(
        self, flat: Steps, inputs: dict[str, Input], batch: int | None, live: KerasRuntime | None
    ) -> None:
        """Each input's shape starts with 1. `batch` is the size that the model declares."""
        self._flat, self._batch, self._live = flat, batch or TRACED_BATCH, live
        self.inputs, self.outputs = inputs, list(flat.outputs)
        self.output_labels = flat.output_keys
        self.runtime = live.name if live else ""
        self.tolerance = live.tolerance if live else 0.0

    def trace(self, tape: Tape, inputs: dict[str, Operand]) -> dict[str, Operand]:
        given = [inputs[name] for name in self.inputs]
        made: dict[Step | None, list[Operand]] = {None: list(map(self._in_batch, given))}
        masked = self._trace_masked(tape, given, made)
        for step in (step for step in self._flat.steps if step not in made):
            tape.enter(step.layer.name)
            values = [made[maker][place] for maker, place in step.inputs]
            if any(mask not in (None, NO_MASK) for mask in step.call.masks):
                masked.add(step.inputs[0])
            made[step] = _traced(tape, step, values)
            if masked.intersection(step.inputs) and _passes_mask(step):
                masked |= {(step, place) for place in range(len(made[step]))}
            first = made[step][0]
            if isinstance(first, Traced) and first.ids.shape[:1] == (self._batch,):
                tape.layers[step.layer.name] = first.ids[:1]
        outputs = {}
        for tape.layer, (maker, place) in self._flat.outputs.items():
            outputs[tape.layer] = ops.moved(made[maker][place], self._first_sequence)
        return outputs

    def _in_batch(self, x: Operand) -> Operand:
        if isinstance(x, Traced):
            return ops.moved(x, lambda ids: in_batch(ids[0], 0, self._batch))
        return x.repeat(self._batch, 0)

    def _first_sequence(self, ids: np.ndarray) -> np.ndarray:
        if ids.shape[:1] != (self._batch,) or (ids[0] == OTHER_SEQUENCE).any():
            raise Unsupported(f"{MIXES_SEQUENCES}, or changes the axis of sequences")
        return first_of_batch(ids, 0)[None]

    def _trace_masked(
        self, tape: Tape, given: list[Operand], made: dict[Step | None, list[Operand]]
    ) -> set[Slot]:
        """Adds the results of the steps that are lowered directly. Gives those that have masks."""
        steps = _masked_steps(self._flat.steps)
        if not steps:
            return set()
        tape.enter(steps[0].layer.name)
        inputs = tuple(np.atleast_2d(ops.real_ids(x)[0]) for x in given)
        are_sequences = [len(ops.shape_of(x)) > 2 for x in given]
        shapes, masked = _dry_run(steps, [ops.shape_of(x)[1:] for x in given])

        def lower(elements: Elements, *ids: np.ndarray) -> np.ndarray:
            tensors = list(map(elements.tensor, ids, are_sequences))
            results = lower_steps(elements.build, steps, tensors)
            every = (results[step][place].unmasked() for step, place in shapes)
            return np.concatenate([elements.ids_of(y).ravel() for y in every])

        sizes = [np.prod(shape) for shape in shapes.values()]
        ids = tape.add(Other(inputs, lower), np.zeros(sum(sizes), bool))
        for ((step, _), shape), own in zip(
            shapes.items(), np.split(ids, np.cumsum(sizes)), strict=False
        ):
            made.setdefault(step, []).append(Traced(in_batch(own.reshape(shape), 0, self._batch)))
        return masked

    def layers(self) -> list[str]:
        return self._live.layers() if self._live else []

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        assert self._live
        return self._live.session(self.outputs, layer)


def _traced(tape: Tape, step: Step, inputs: list[Operand]) -> list[Operand]:
    layer, tensor = step.layer, dict(zip(step.call.tensors, inputs, strict=False)).__getitem__
    if step.is_entrance:
        return inputs
    if layer.origin == "operation":
        arguments, operation = bound_arguments(layer, step.call, tensor), operation_of(layer)
        assert operation
        made = operation(tape, *arguments.args[1:], **arguments.kwargs)
        return made if isinstance(made, list) else [made]
    if step.call.has_constant:
        inputs = [
            x if isinstance(x, Traced) else np.asarray(x)
            for x in decoded(step.call.arguments[0], tensor)
        ]
    return LAYERS[layer.kind].trace(tape, layer, inputs)


def _masked_steps(steps: list[Step]) -> list[Step]:
    """Each that makes or reads a mask and can be lowered directly, with all that it needs."""
    direct, after_mask, wanted = {None}, set[Step | None](), set[Step | None]()
    for step in steps:
        makers = {maker for maker, _ in step.inputs}
        makes_mask = step.layer.makes_mask
        if makes_mask or step.call.masks or makers & after_mask:
            after_mask.add(step)
        if makers <= direct and is_direct(step) and not step.layer.is_stateful:
            direct.add(step)  # type: ignore[arg-type]
            if makes_mask or (step in after_mask and step.layer.kind in READ_MASKS):
                wanted.add(step)
    for step in reversed(steps):
        wanted |= {maker for maker, _ in step.inputs if step in wanted}
    return [step for step in steps if step in wanted]


def _dry_run(
    steps: list[Step], inputs: list[tuple[int, ...]]
) -> tuple[dict[Slot, tuple[int, ...]], set[Slot]]:
    """The shape of each result, and those that have masks."""
    shapes: dict[Slot, tuple[int, ...]] = {}
    masked = set[Slot]()

    def lower(build: GraphBuilder) -> dict[str, Tensor]:
        build.is_partial = True
        tensors = [build.input(f"input{n}", shape, False) for n, shape in enumerate(inputs)]
        made: Made = lower_steps(build, steps, tensors)
        for step in steps:
            for place, y in enumerate(made[step]):
                shapes[step, place] = (y.length.of(build.length), y.width)[y.last :]
                masked.update([(step, place)] if y.mask else [])
        return {"output": y}

    build_graph(lower)
    return shapes, masked


def _passes_mask(step: Step) -> bool:
    kind = step.layer.kind
    if step.layer.origin == "operation":
        return plain_name(function_name(step.layer)) in MAY_GIVE_INPUT_BACK
    if kind in END_MASKS:
        return False
    if kind in (
        *READ_MASKS,
        *ALSO_READ_MASKS,
        *READ_MASKS_IN_KERAS_3 * (step.layer.version >= (3, 0)),
    ):
        raise Unsupported(
            "gets a mask, which edgernn follows only through the layers that docs/models.md marks"
        )
    return True
