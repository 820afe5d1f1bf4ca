"""Choose which axis of each input is time, by what the model's operations then come to.

A wrong choice mixes the sequences of a batch, which rules it out, or has to store a whole sequence
and turn it, which counts against it.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from edgernn.importers.refusals import Refusal
from edgernn.importers.source import DataShapes
from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.in_frame import CellSteps, InFrame
from edgernn.importers.tensors.in_time import Pool, Scan, Windows
from edgernn.importers.tensors.moves import Flatten, Last, Move, Stack
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.wiring.layouts import Layout, sequence_layouts, step_layouts
from edgernn.importers.wiring.reading import Reading

MOST_LAYOUTS = 81  # combinations of them, over all the inputs

Failure = tuple[tuple[float, ...], Refusal]  # the one that came furthest is told to the user


class Drawbacks(NamedTuple):
    """What speaks against a reading that works, the gravest first."""

    has_nothing_to_mix: bool
    has_other_length: bool  # the file declares another number of steps than the data has
    has_open_features: bool  # beside a declared number of steps. The reverse is far commoner
    ignores_time: bool  # though it is open, as the batch is, so the two may be swapped
    stored_sequences: int


class AxisChooser:
    """For one choice of the inputs that get data. `blank` is a reading that has no layouts yet."""

    def __init__(self, blank: Reading, names: list[str], data: DataShapes | None) -> None:
        has_streams = any(len(shape) > 1 and shape[0] > 1 for shape in (data or {}).values())
        self._blank, self._names = replace(blank, has_streams=has_streams), names
        self._data = data or {}
        self.failures: list[Failure] = []

    def best(self) -> Reading | None:
        program = self._blank.program
        layouts = [
            sequence_layouts(program.inputs[name], self._data.get(name), program.is_batch_first)
            for name in self._names
        ]
        for name, choices in zip(self._names, layouts, strict=True):
            if not choices and not self._data:
                raise Refusal(
                    f"The input {name!r} has the shape {program.inputs[name].shape}, but edgernn "
                    "runs only sequences of features, token ids and vectors."
                )
        fitting = self._combinations(layouts, self._data)
        readings = self._readings(fitting, self._data)
        in_order = [reading for reading in readings if not is_turned(reading.latest.graph)]
        best = min(in_order, key=self._drawbacks, default=None)
        if best and not (best.latest.graph.is_stateful and self._drawbacks(best).stored_sequences):
            return best
        may_have_state = not readings or any(r.latest.graph.is_stateful for r in readings)
        if may_have_state and (found := self._as_step_model() or best):
            return found
        # Data with its axes the wrong way round is better refused than stored whole and turned.
        if fitting and (found := self._for_other_data(layouts, fitting)):
            return found
        return min(readings, key=self._drawbacks, default=None)

    def _as_step_model(self) -> Reading | None:
        inputs = self._blank.program.inputs
        layouts = [step_layouts(inputs[name], self._data.get(name)) for name in self._names]
        readings = self._readings(self._combinations(layouts, self._data), self._data, is_step=True)
        return next((reading for reading in readings if reading.latest.graph.is_stateful), None)

    def _for_other_data(
        self, layouts: list[list[Layout]], fitting: list[tuple[Layout, ...]]
    ) -> Reading | None:
        sequences = [[layout for layout in choices if "T" in layout.axes] for choices in layouts]
        unfit = [each for each in self._combinations(sequences, {}) if each not in fitting]
        failures = list(self.failures)
        readings = self._readings(unfit, {})
        self.failures = failures
        in_order = [reading for reading in readings if not is_turned(reading.latest.graph)]
        return min(in_order, key=self._drawbacks, default=None)

    def _combinations(
        self, layouts: list[list[Layout]], data: DataShapes
    ) -> list[tuple[Layout, ...]]:
        fitting = (
            [layout for layout in choices if layout.settled(data.get(name))]
            for name, choices in zip(self._names, layouts, strict=True)
        )
        return list(islice(product(*fitting), MOST_LAYOUTS))

    def _readings(
        self, combinations: Iterable[tuple[Layout, ...]], data: DataShapes, is_step: bool = False
    ) -> list[Reading]:
        """Those that work, up to the first that leaves nothing to wish for."""
        readings = []
        for combination in combinations:
            layouts = dict(zip(self._names, combination, strict=True))
            reading = replace(self._blank, layouts=layouts, is_step=is_step)
            shapes = {
                name: layout.settled(data.get(name)) or () for name, layout in layouts.items()
            }
            try:
                reading.wired(shapes)
            except Refusal as refusal:
                is_likely = not is_step or bool(reading.first_states)
                self.failures.append(
                    ((*reading.progress, is_likely, is_step and reading.progress[1]), refusal)
                )
                continue
            if _takes_time_for_batch(reading):
                continue
            readings.append(reading)
            if not any(self._drawbacks(reading)) and not is_turned(reading.latest.graph):
                break
        return readings

    def _drawbacks(self, reading: Reading) -> Drawbacks:
        graph, layouts = reading.latest.graph, reading.layouts
        steps = [
            (layout.shape[0], self._data[name][0])
            for name, layout in layouts.items()
            if layout.has_steps and self._data.get(name)
        ]
        are_open = (layout.has_open_batch and not layout.shape[0] for layout in layouts.values())
        return Drawbacks(
            has_nothing_to_mix=any(layout.has_nothing_to_mix for layout in layouts.values()),
            has_other_length=any(declared not in (None, given) for declared, given in steps),
            has_open_features=any(
                layout.has_steps and layout.shape[0] and layout.shape[-1] is None
                for layout in layouts.values()
            ),
            ignores_time=any(are_open) and not _works_along_time(graph),
            stored_sequences=sum(_stores_frames(graph, operation) for operation in graph.live()),
        )


def _takes_time_for_batch(reading: Reading) -> bool:
    """An open batch is read with one sequence, so a model may run along it and mix nothing.

    With time first, a model that does nothing along time has done so, or else has its batch first.
    """
    graph = reading.latest.graph
    is_doubtful = any(
        layout.has_open_batch and not layout.axes.startswith("B")
        for layout in reading.layouts.values()
    )
    return is_doubtful and not graph.is_stateful and not _works_along_time(graph)


def _works_along_time(graph: TensorGraph) -> bool:
    timeline = graph.timeline
    lengths = [graph.length_of(*op.operands) for op in graph.live() if not isinstance(op, InFrame)]
    return any(timeline.count(n) > 1 or timeline.is_open(n) for n in lengths if n)


def _stores_frames(graph: TensorGraph, operation: Operation) -> bool:
    lengths = graph.length_of(*operation.operands), operation.length
    if all(graph.timeline.count(length) == 1 for length in lengths):
        return False
    if isinstance(operation, Windows | Pool):
        return operation.window.after > 0
    return isinstance(operation, Move) and not isinstance(operation, Last)


def is_turned(graph: TensorGraph) -> bool:
    """Whether a cell runs across a frame, or some frames are made from all of a sequence's."""
    for operation in graph.live():
        if isinstance(operation, Scan) and len(operation.ids) > 1:
            return True
        if isinstance(operation, CellSteps) and graph.timeline.count(operation.length) > 1:
            return True
        if isinstance(operation, Stack):
            source = graph.maker(operation.operands[0])
            if isinstance(source, Flatten) and _turns(source, operation.operands[0]):
                return True
    return False


def _turns(sequence: Flatten, rows: np.ndarray) -> bool:
    """Rows that are whole frames in any order do not, nor do neighbouring frames end to end."""
    places = places_in(sequence, rows)
    mixes_frames = np.ptp(places // sequence.shape[1], axis=1).any()
    return bool(mixes_frames and (np.diff(places.ravel()) < 0).any())
