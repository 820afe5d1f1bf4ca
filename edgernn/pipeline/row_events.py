"""The back end that turns a stream of rows into a classifier's events."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

import numpy as np

from edgernn.engines.reference import Reference
from edgernn.graph.model import IntegerModel
from edgernn.graph.row_spotter import Windows
from edgernn.pipeline import prices, probabilities
from edgernn.pipeline.parts import BackEnd, Reading, Shown
from edgernn.signal.row_events import Event, Moment, moments
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

EVENT_BYTES, COUNTER_BYTES = 16, 4
CODE_BYTES = 330  # that follows events
PROBABILITIES_BYTES, LANES_BYTES = 260, 110
LANE_OPERATIONS = 22
CLEARING_OPERATIONS, BLOCK_OPERATIONS = 8, 6  # for an element of the average; for a logit


class LabelEvents(BackEnd):
    def __init__(self, model: IntegerModel, windows: Windows) -> None:
        self._model, self._windows, self._scores = model, windows, model.graph.outputs[0].width
        self.warm_up_steps, self.period = windows.window, windows.stride

    @property
    def readings(self) -> list[Reading]:
        return [Reading("event", "IIHHHH", "spotter"), Reading("score", f"{self._scores}H")]

    def follow(self, steps: Iterable[np.ndarray], network: Reference) -> Iterator[Shown]:
        chunks = list(steps)
        answers = {m.rows: m for m in moments(self._model, np.concatenate(chunks), network)}
        latest, rows = Moment(0, np.zeros(self._scores, int), Event()), 0
        for chunk in chunks:
            for _ in chunk:
                rows += 1
                latest = answers.get(rows, latest)
            yield {"score": latest.scores, "event": np.array(astuple(latest.event))}

    @property
    def code(self) -> PartCode:
        return probabilities.added_to(PartCode("part_row_events.jinja"))

    def cost(self, kernel: Kernel) -> PartCost:
        windows, labels = self._windows, self._scores
        stepping = prices.scalar(kernel, LANE_OPERATIONS * windows.lanes)
        answering = probabilities.instructions(kernel, labels) + prices.choice(kernel, labels)
        mean_steps, answers = windows.window / windows.stride or 1, 1 / windows.stride
        earlier_logits = labels * max(windows.blocks - 1, 0)
        if windows.blocks:
            sizes = self._model.graph.stages[0].state_sizes
            restarted = sum(sizes[name] for name in windows.restarted)
            operations = CLEARING_OPERATIONS * restarted + BLOCK_OPERATIONS * earlier_logits
            mean_steps, answering = 1, answering + prices.scalar(kernel, operations)
        lanes_bytes = LANES_BYTES if windows.window else 0
        logits, padding = labels + earlier_logits, 4 * (labels % 2) + 2 * (earlier_logits % 2)
        # The event, the scores, the thresholds, the network's output and three counters.
        fixed_bytes = EVENT_BYTES + 6 * labels + 3 * COUNTER_BYTES
        return PartCost(
            code_bytes=CODE_BYTES + PROBABILITIES_BYTES + lanes_bytes + 2 * labels,
            state_bytes=fixed_bytes + 2 * logits + padding,
            more_states=windows.lanes - 1,
            mean_step=Work(stepping + answers * answering, mean_steps, answers),
            worst_call=Work(stepping + answering, windows.lanes, 1),
        )
