"""Choose which axis of each input is time, by what the model's operations then come to.

A wrong choice mixes the sequences of a batch, which rules it out, or has to store a whole sequence
and turn it, which counts against it. Where nothing decides, the data is taken as it was given.
"""

from dataclasses import dataclass, replace
from itertools import islice, product
from typing import NamedTuple

from edgernn.importers.ops import MIXES_SEQUENCES
from edgernn.importers.refusals import Refusal
from edgernn.importers.source import DataShapes
from edgernn.importers.wiring.layouts import Layout, sequence_layouts, step_layouts
from edgernn.importers.wiring.reading import Progress, Reading
from edgernn.importers.wiring.use_of_time import UseOfTime

MOST_LAYOUTS = 81  # combinations of them, over all the inputs


class Failure(NamedTuple):
    """A reading that was refused. The user is told of the one with the highest rank."""

    rank: tuple[bool, Progress, bool, bool]
    refusal: Refusal

    @classmethod
    def of(cls, reading: Reading, refusal: Refusal) -> "Failure":
        """The furthest ranks highest. At a tie, a step reading wins only if it paired its state."""
        has_late_batch = any(layout.axes.find("B") > 0 for layout in reading.layouts.values())
        is_ruled_out = has_late_batch and MIXES_SEQUENCES in str(refusal)
        is_likely = not reading.is_step or bool(reading.first_states)
        is_paired_step = reading.is_step and reading.progress.is_paired
        return cls((not is_ruled_out, reading.progress, is_likely, is_paired_step), refusal)


class Drawbacks(NamedTuple):
    """What speaks against a reading that works, the gravest first."""

    has_nothing_to_mix: bool
    has_other_length: bool  # the file declares another number of steps than the data has
    has_open_features: bool  # beside a declared number of steps. The reverse is far commoner
    ignores_time: bool  # though it is open, as the batch is, so the two may be swapped
    has_no_layer_along_time: bool
    stored_sequences: int  # 0 without such a layer, since moves alone do not show the axis


@dataclass(frozen=True)
class _WorkingReading:
    reading: Reading
    drawbacks: Drawbacks
    use: UseOfTime
    is_stateful: bool


Combination = tuple[Layout, ...]  # one for each input that gets data


class AxisChooser:
    """For one choice of the inputs that get data. `blank` is a reading that has no layouts yet."""

    def __init__(
        self,
        blank: Reading,
        names: list[str],
        data: DataShapes | None,
        first_axis: str | None = None,
    ) -> None:
        self.names, self._data = names, data or {}
        has_streams = any(len(shape) > 1 and shape[0] > 1 for shape in self._data.values())
        self._blank = replace(blank, has_streams=has_streams)
        program = blank.program
        given = [(program.inputs[name], self._data.get(name)) for name in names]
        self._sequence_layouts = [
            sequence_layouts(*x, program.is_batch_first, first_axis) for x in given
        ]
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
        best = _least_drawbacks([each for each in candidates if not each.use.is_turned])
        if best and not (best.is_stateful and best.use.stored_sequences):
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
        return _least_drawbacks([each for each in candidates if not each.use.is_turned])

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
        candidates, refused_batches = [], []
        for combination in combinations:
            layouts = dict(zip(self.names, combination, strict=True))
            reading = replace(self._blank, layouts=layouts, is_step=is_step)
            shapes = {name: x.settled(data.get(name)) or () for name, x in layouts.items()}
            try:
                graph = reading.wired(shapes).graph
            except Refusal as refusal:
                self.failures.append(Failure.of(reading, refusal))
                if self._takes_all_steps(layouts):
                    refused_batches.append(_batch_axes(combination))
                continue
            use = UseOfTime(graph)
            # A layer that edgernn cannot follow along time may pass with time and features swapped.
            swaps_refused = _batch_axes(combination) in refused_batches and _has_time(combination)
            if swaps_refused and (use.is_turned or not use.has_layer_along_time):
                continue
            if _takes_time_for_batch(reading, use):
                continue
            drawbacks = self._drawbacks(reading, use)
            candidates.append(_WorkingReading(reading, drawbacks, use, graph.is_stateful))
            if not any(drawbacks) and not use.is_turned:
                break
        return candidates

    def _takes_all_steps(self, layouts: dict[str, Layout]) -> bool:
        """Whether no layout declares another number of steps than the data has."""
        return all(
            layout.shape[0] in (None, self._data[name][0])
            for name, layout in layouts.items()
            if layout.has_steps and self._data.get(name)
        )

    def _drawbacks(self, reading: Reading, use: UseOfTime) -> Drawbacks:
        layouts = reading.layouts
        are_open = (layout.has_open_batch and not layout.shape[0] for layout in layouts.values())
        has_several_steps = reading.latest.graph.timeline.steps > 1
        return Drawbacks(
            has_nothing_to_mix=any(layout.has_nothing_to_mix for layout in layouts.values()),
            has_other_length=not self._takes_all_steps(layouts),
            has_open_features=any(
                layout.has_steps and layout.shape[0] and layout.shape[-1] is None
                for layout in layouts.values()
            ),
            ignores_time=any(are_open) and not use.crosses_frames,
            has_no_layer_along_time=has_several_steps and not use.has_layer_along_time,
            stored_sequences=use.stored_sequences if use.has_layer_along_time else 0,
        )


def _least_drawbacks(candidates: list[_WorkingReading]) -> _WorkingReading | None:
    return min(candidates, key=lambda candidate: candidate.drawbacks, default=None)


def _has_time(combination: Combination) -> bool:
    return any("T" in layout.axes for layout in combination)


def _batch_axes(combination: Combination) -> list[tuple[int, bool]]:
    """Equal for two combinations that differ only in where their time axes lie."""
    return [(layout.axes.find("B"), "T" in layout.axes) for layout in combination]


def _takes_time_for_batch(reading: Reading, use: UseOfTime) -> bool:
    """An open batch is read with one sequence, so a model may run along it and mix nothing.

    With time first, a model that does nothing along time has done so, or else has its batch first.
    """
    is_doubtful = any(
        layout.has_open_batch and not layout.axes.startswith("B")
        for layout in reading.layouts.values()
    )
    return is_doubtful and not reading.latest.graph.is_stateful and not use.crosses_frames
