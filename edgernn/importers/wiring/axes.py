"""Choose which axis of each input is time, by what the model's operations then come to.

A wrong choice mixes the sequences of a batch, which rules it out, or has to store a whole sequence
and turn it, which counts against it.
"""

from dataclasses import dataclass, replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from edgernn.importers.refusals import Refusal
from edgernn.importers.source import DataShapes
from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.in_frame import CellSteps, InFrame
from edgernn.importers.tensors.in_time import FrameWindows, Pool, Scan
from edgernn.importers.tensors.moves import Flatten, Last, Move, Stack
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.wiring.layouts import Layout, sequence_layouts, step_layouts
from edgernn.importers.wiring.reading import Progress, Reading

MOST_LAYOUTS = 81  # combinations of them, over all the inputs


class Failure(NamedTuple):
    """A reading that was refused. The user is told of the one with the highest rank."""

    rank: tuple[Progress, bool, bool]
    refusal: Refusal

    @classmethod
    def of(cls, reading: Reading, refusal: Refusal) -> "Failure":
        """The furthest ranks highest. At a tie, a step reading wins only if it paired its state."""
        is_likely = not reading.is_step or bool(reading.first_states)
        is_paired_step = reading.is_step and reading.progress.is_paired
        return cls((reading.progress, is_likely, is_paired_step), refusal)


class Drawbacks(NamedTuple):
    """What speaks against a reading that works, the gravest first."""

    has_nothing_to_mix: bool
    has_other_length: bool  # the file declares another number of steps than the data has
    has_open_features: bool  # beside a declared number of steps. The reverse is far commoner
    ignores_time: bool  # though it is open, as the batch is, so the two may be swapped
    stored_sequences: int


@dataclass(frozen=True)
class _WorkingReading:
    reading: Reading
    drawbacks: Drawbacks
    is_turned: bool
    is_stateful: bool


Combination = tuple[Layout, ...]  # one for each input that gets data


class AxisChooser:
    """For one choice of the inputs that get data. `blank` is a reading that has no layouts yet."""

    def __init__(self, blank: Reading, names: list[str], data: DataShapes | None) -> None:
        self.names, self._data = names, data or {}
        has_streams = any(len(shape) > 1 and shape[0] > 1 for shape in self._data.values())
        self._blank = replace(blank, has_streams=has_streams)
        program = blank.program
        given = [(program.inputs[name], self._data.get(name)) for name in names]
        self._sequence_layouts = [sequence_layouts(*x, program.is_batch_first) for x in given]
        self._fitting = self._combinations(self._sequence_layouts, self._data)
        self._fitting_steps = self._combinations([step_layouts(*x) for x in given], self._data)
        self.failures: list[Failure] = []

    @property
    def fits(self) -> bool:
        """Whether the data has a shape that these inputs can take."""
        return bool(self._fitting or self._fitting_steps)

    def best(self) -> Reading | None:
        self._check_shapes()
        candidates = self._candidates(self._fitting, self._data)
        best = _least_drawbacks([each for each in candidates if not each.is_turned])
        if best and not (best.is_stateful and best.drawbacks.stored_sequences):
            return best.reading
        if not candidates or any(each.is_stateful for each in candidates):
            best = self._as_step_model() or best
        # Data with its axes the wrong way round is better refused than stored whole and turned.
        best = best or self._for_other_data() or _least_drawbacks(candidates)
        return best.reading if best else None

    def _check_shapes(self) -> None:
        for name, layouts in zip(self.names, self._sequence_layouts, strict=True):
            if not layouts and not self._data:
                raise Refusal(
                    f"The input {name!r} has the shape {self._blank.program.inputs[name].shape}, "
                    "but edgernn runs only sequences of features, token ids and vectors."
                )

    def _as_step_model(self) -> _WorkingReading | None:
        candidates = self._candidates(self._fitting_steps, self._data, is_step=True)
        return next((each for each in candidates if each.is_stateful), None)

    def _for_other_data(self) -> _WorkingReading | None:
        """A reading of sequences that the data does not fit. Its failures are not the user's."""
        if not self._fitting:
            return None
        with_time = [[x for x in layouts if "T" in x.axes] for layouts in self._sequence_layouts]
        unfit = [each for each in self._combinations(with_time, {}) if each not in self._fitting]
        failures = list(self.failures)
        candidates = self._candidates(unfit, {})
        self.failures = failures
        return _least_drawbacks([each for each in candidates if not each.is_turned])

    def _combinations(self, layouts: list[list[Layout]], data: DataShapes) -> list[Combination]:
        fitting = (
            [layout for layout in choices if layout.settled(data.get(name))]
            for name, choices in zip(self.names, layouts, strict=True)
        )
        return list(islice(product(*fitting), MOST_LAYOUTS))

    def _candidates(
        self, combinations: list[Combination], data: DataShapes, is_step: bool = False
    ) -> list[_WorkingReading]:
        """Those that work, up to the first that leaves nothing to wish for."""
        candidates = []
        for combination in combinations:
            layouts = dict(zip(self.names, combination, strict=True))
            reading = replace(self._blank, layouts=layouts, is_step=is_step)
            shapes = {name: x.settled(data.get(name)) or () for name, x in layouts.items()}
            try:
                graph = reading.wired(shapes).graph
            except Refusal as refusal:
                self.failures.append(Failure.of(reading, refusal))
                continue
            if _takes_time_for_batch(reading):
                continue
            drawbacks, is_turned = self._drawbacks(reading), _is_turned(graph)
            candidates.append(_WorkingReading(reading, drawbacks, is_turned, graph.is_stateful))
            if not any(drawbacks) and not is_turned:
                break
        return candidates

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


def _least_drawbacks(candidates: list[_WorkingReading]) -> _WorkingReading | None:
    return min(candidates, key=lambda candidate: candidate.drawbacks, default=None)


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
    if isinstance(operation, FrameWindows | Pool):
        return operation.window.after > 0
    return isinstance(operation, Move) and not isinstance(operation, Last)


def _is_turned(graph: TensorGraph) -> bool:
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
