"""The back end of an imported audio model: it hands on the network's outputs as they are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.audio import Audio
from edgernn.graph.model import IntegerModel
from edgernn.pipeline.audio_features import LAYOUTS, Frames, frames_at_once, frames_per_hop
from edgernn.pipeline.parts import BackEnd, Reading, Shown
from edgernn.pipeline.whole_runs import output_rows
from firmware_export import interface
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

CODE_BYTES, FRAME_OPERATIONS = 70, 70


@dataclass(frozen=True)
class Schedule:
    """When a streaming network steps and answers. Frames count from a reset or a clip's start."""

    answers_every_step: bool
    warm_up: int  # steps, while convolutions fill
    used_frames: int  # of a clip; a stride may leave its last few out
    first_answer: int  # the frame at which the first step that answers is taken


class Answers(BackEnd):
    memory_type, feed_function = "audio", "audio_feed"

    def __init__(self, model: IntegerModel, audio: Audio) -> None:
        self._model, self._audio, graph = model, audio, model.graph
        features, per_step, stage = audio.features, graph.frames_per_step, graph.stages[0]
        self._clip_frames, hop = features.clip_frames, features.transform.hop
        has_steps = any(port.length for port in graph.outputs) or not self._clip_frames
        warm_up = min(result.skip for result in stage.results)
        used = min(self._clip_frames, stage.steps(self._clip_frames) * per_step)
        first_answer = warm_up * per_step if has_steps else used - 1
        self._schedule = Schedule(graph.streams and has_steps, warm_up, used, first_answer)
        slots = interface.output_slots(graph)
        rows = 1 if graph.streams else interface.row_count(slots, graph.length)
        self._answer_size = rows * interface.row_size(slots)
        if self._clip_frames:
            self.period = -(-features.clip_samples // (hop * per_step))
        else:
            self.warm_up_steps = warm_up + features.transform.window // (hop * per_step) + 1

    @property
    def readings(self) -> list[Reading]:
        layout = f"{self._answer_size}{LAYOUTS[self._model.io]}"
        return [Reading("number of answers", "I"), Reading("output", layout)]

    def follow(self, steps: Iterable[Frames], network: Reference) -> Iterator[Shown]:
        graph, latest, count = self._model.graph, np.zeros(self._answer_size, int), 0
        waiting = np.zeros((graph.frames_per_step, self._audio.features.width), int)
        waiting = waiting if graph.streams else waiting.repeat(self._clip_frames, axis=0)
        for frames in steps:
            answers = 0
            for features in frames.inputs:
                frame = count % self._clip_frames if self._clip_frames else count
                waiting[frame % len(waiting)], count = features, count + 1
                if (answer := self._answer(frame, waiting, network)) is not None:
                    latest, answers = answer.ravel(), answers + 1
            yield {"number of answers": np.array([answers]), "output": latest}

    def _answer(self, frame: int, waiting: np.ndarray, network: Reference) -> np.ndarray | None:
        """The twin of take_features, once the frame is among those that wait."""
        schedule, is_full = self._schedule, (frame + 1) % len(waiting) == 0
        if not self._model.graph.streams:
            return output_rows(self._model, waiting, len(waiting)) if is_full else None
        if frame == 0:
            network.reset(1)
        is_unused = self._clip_frames and frame >= schedule.used_frames
        if is_unused or not (is_full or frame + 1 == schedule.used_frames):
            return None
        output = stored(self._model, network.step(waiting.reshape(1, -1)))
        return output if frame >= schedule.first_answer else None

    @property
    def code(self) -> PartCode:
        return PartCode("part_answers.jinja", values={"schedule": self._schedule})

    def cost(self, kernel: Kernel) -> PartCost:
        graph, width = self._model.graph, self._audio.features.width
        waiting = graph.frames_per_step if graph.streams else self._clip_frames
        elements = self._answer_size + (waiting * width if waiting > 1 else 0)
        steps, burst = frames_per_hop(self._audio), 1
        outputs, burst_outputs = steps, 1
        if graph.streams:
            burst = -(-frames_at_once(self._audio) // waiting)
            if self._schedule.answers_every_step:
                burst_outputs = burst
            else:
                outputs = steps * waiting / self._clip_frames
        return PartCost(
            code_bytes=CODE_BYTES,
            state_bytes=np.dtype(self._model.io).itemsize * elements + 4,
            mean_step=Work(FRAME_OPERATIONS * waiting, steps, outputs),
            worst_call=Work(FRAME_OPERATIONS, burst, burst_outputs),
        )
