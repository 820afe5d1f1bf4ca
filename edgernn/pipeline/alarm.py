"""An alarm's parts: the front ends that check its sensors, and the back end that gives events.

A step goes from one to the other as the network's input, each column's fault, and the rows so far.
"""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

import numpy as np

from edgernn.engines.encoding import missing_mark, row_encoding
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import Export
from edgernn.graph.alarm import SETTLING_STEPS, Alarm
from edgernn.graph.model import IntegerModel
from edgernn.pipeline import prices
from edgernn.pipeline.parts import BackEnd, Reading, Shown
from edgernn.pipeline.rows import Rows
from edgernn.signal.alarm import AlarmEvent, moments_after
from edgernn.signal.row_events import Moment
from edgernn.signal.sensors import Steps, steps_of
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

CHECK_BYTES, CHECK_OPERATIONS = 190, 28  # the code for any number of columns; each reading
JUDGE_BYTES, EVENT_BYTES, COUNTER_BYTES, STACK_BYTES = 780, 20, 16, 48
SIGNAL_OPERATIONS, COLUMN_OPERATIONS, STEP_OPERATIONS = 62, 14, 50
LONGEST_FREEZE = 256  # steps that `verify` sends of one value


class Sensors(Rows):
    """Hands on each row once it is checked, with the last reading in place of a missing one."""

    fault_steps = 12  # that `verify` sends of a fault, with three times as many to recover

    def __init__(self, model: IntegerModel, alarm: Alarm) -> None:
        self._model, self._alarm = model, alarm

    def follow(self, chunks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Shown]]:
        parts = [chunk.reshape(-1, self._alarm.columns) for chunk in chunks]
        steps = steps_of(self._alarm, np.concatenate(parts), missing_mark(self._model))
        cuts = np.searchsorted(steps.ends, np.cumsum(list(map(len, parts)))[:-1], "right")
        joined = np.column_stack([steps.inputs, steps.faults, steps.ends])
        return ((completed, {}) for completed in np.split(joined, cuts))

    @property
    def code(self) -> PartCode:
        return PartCode("part_sensors.jinja")

    def cost(self, kernel: Kernel) -> PartCost:
        columns = self._alarm.columns
        work = Work(prices.scalar(kernel, CHECK_OPERATIONS * columns))
        return PartCost(
            code_bytes=CHECK_BYTES + 8 * columns,
            state_bytes=6 * columns,
            mean_step=work,
            worst_call=work,
        )

    def hard_input(self, export: Export) -> np.ndarray:
        """Calm rows and each fault in turn, and then the export's samples and extremes."""
        rows, shape = super().hard_input(export), (2 * SETTLING_STEPS, self._alarm.columns)
        samples = np.array(self.usual_chunks(export, len(rows) // 2))
        calm = np.median(samples, axis=0).astype(int) + np.random.default_rng(0).integers(
            -9, 9, shape
        )
        encoding = row_encoding(self._model)
        return np.concatenate([self._with_faults(calm.clip(encoding.low, encoding.high)), rows])

    def _with_faults(self, usual: np.ndarray) -> np.ndarray:
        """The usual rows; then one column freezes, creeps past a limit, dies and goes missing.

        Each fault outranks those before it, and so shows even in an event that is still open.
        """
        alarm, encoding = self._alarm, row_encoding(self._model)
        if alarm.frozen_rows is None:
            return usual
        column = int(np.where(alarm.frozen_rows > 0, alarm.frozen_rows, np.inf).argmin())
        frozen = min(alarm.frozen_rows[column] + 2, LONGEST_FREEZE * self.rows_per_step)
        length, level = self.fault_steps * self.rows_per_step, usual[-1, column]
        faults = [
            np.full(frozen + length, level),
            np.linspace(level, encoding.high, 4 * length).astype(int),
            np.full(frozen + length, encoding.low),
            np.full(length, missing_mark(self._model)),
        ]
        parts = [usual]
        for readings in faults:
            parts.append(np.resize(usual, (len(readings) + 3 * length, alarm.columns)))
            parts[-1][: len(readings), column] = readings
        return np.concatenate(parts)


class AlarmEvents(BackEnd):
    def __init__(self, model: IntegerModel, alarm: Alarm) -> None:
        self._model, self._alarm = model, alarm
        self._event_fields = 8 if alarm.checks_sensors else 6  # the last two are kind and band
        self.warm_up_steps = alarm.warm_up + (1 if alarm.spectra else 0)  # a frame is two hops

    @property
    def readings(self) -> list[Reading]:
        event = Reading("event", f"II{self._event_fields - 2}H", "spotter")
        return [event, Reading("score", f"{self._alarm.columns}H")]

    def follow(self, steps: Iterable[np.ndarray], network: Reference) -> Iterator[Shown]:
        chunks, columns = list(steps), self._alarm.columns
        inputs, faults, ends = np.split(np.concatenate(chunks), [-columns - 1, -1], axis=1)
        moments = moments_after(self._model, Steps(inputs, faults, ends[:, 0]), network)
        latest = Moment(0, np.zeros(columns, int), AlarmEvent())
        for chunk in chunks:
            for _ in chunk:
                latest = next(moments)
            event = np.array(astuple(latest.event)[: self._event_fields])
            yield {"score": latest.scores, "event": event}

    @property
    def code(self) -> PartCode:
        return PartCode("part_alarm.jinja")

    def cost(self, kernel: Kernel) -> PartCost:
        columns, signals = self._alarm.columns, len(self._alarm.level_gains)
        operations = SIGNAL_OPERATIONS * signals + COLUMN_OPERATIONS * columns + STEP_OPERATIONS
        work = Work(prices.scalar(kernel, operations), 1, 1)
        return PartCost(
            code_bytes=JUDGE_BYTES + 8 * signals,
            state_bytes=EVENT_BYTES + COUNTER_BYTES + 4 + 2 * columns + 14 * signals,
            stack_bytes=STACK_BYTES,
            mean_step=work,
            worst_call=work,
        )
