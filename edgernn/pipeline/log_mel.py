"""The front end of a keyword model: from samples to log-mel features."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgernn.formats.export_folder import Export
from edgernn.graph.front_ends import HOP, LOG_MEL_2, SAMPLE_RATE, WINDOW
from edgernn.graph.spotter import Spotter
from edgernn.pipeline import sounds
from edgernn.pipeline.parts import FrontEnd, Reading, Shown
from edgernn.signal.front_end import RunningFrontEnd
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

FFT_STACK_BYTES = 4 * WINDOW + 200
# By front end and kernel: the bytes of its code and tables, and the instructions for a frame.
PRICES = {
    "log-mel-1": {
        "thumb1": (6820, 86_000),
        "thumb2": (5180, 33_000),
        "dsp": (5140, 26_200),
        "helium": (5160, 25_700),
        "rv32": (5280, 37_400),
        "portable": (5180, 0),
    },
    "log-mel-2": {
        "thumb1": (3350, 48_400),
        "thumb2": (3300, 16_300),
        "dsp": (2900, 10_900),
        "helium": (2900, 7_700),
        "rv32": (3520, 18_000),
        "portable": (3300, 0),
    },
}


class LogMel(FrontEnd):
    sample_rate = SAMPLE_RATE

    def __init__(self, spotter: Spotter) -> None:
        self._framing, self._gate = spotter.framing, spotter.gate
        self.chunks_per_step = self._framing.frames_per_step
        self.steps_per_second = SAMPLE_RATE / self._framing.samples_per_step

    @property
    def readings(self) -> list[Reading]:
        return [Reading("feature", f"{self._framing.width}h", "front end")]

    def follow(self, chunks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Shown]]:
        running = RunningFrontEnd(self._framing)
        for chunk in chunks:
            steps = running.completed_steps(chunk)
            yield steps, {"feature": running.features}

    @property
    def code(self) -> PartCode:
        stem = self._framing.front_end.name.replace("-", "_")
        parts = ("butterfly", f"{stem}_helium") if self._framing.front_end is LOG_MEL_2 else ()
        return PartCode(
            "part_log_mel.jinja",
            headers=(stem,),
            inner_headers=("complex", *parts),
            generated={
                f"src/edgernn_{stem}_tables.h": f"{stem}_tables.h",
                "examples/Microphone/Microphone.ino": "Microphone.ino",
            },
            tables=("FRONT_END",),
        )

    def cost(self, kernel: Kernel) -> PartCost:
        code_bytes, per_frame = PRICES[self._framing.front_end.name][kernel.name]
        return PartCost(
            code_bytes=code_bytes,
            state_bytes=2 * (WINDOW + self._framing.width) + 4,
            passing_stack_bytes=FFT_STACK_BYTES,
            mean_step=Work(per_frame * self.chunks_per_step),
            worst_call=Work(per_frame),
        )

    def hard_input(self, export: Export) -> np.ndarray:
        """A gate is shut at the start. It gets time to shut again, and a sound that opens it."""
        rng, parts = np.random.default_rng(0), [sounds.hard_second(SAMPLE_RATE)]
        if self._gate:
            pause = (self._gate.hold_frames + 16) * HOP  # its levels take some frames to fall
            # The faintest noise leaves it shut, and makes each step that it keeps unlike the rest.
            parts += [rng.normal(0, 0.4, pause).round(), rng.normal(0, 300, SAMPLE_RATE // 6)]
        return np.concatenate(parts).astype(np.int16)

    def awkward_chunks(self, stream: np.ndarray) -> list[np.ndarray]:
        return sounds.in_awkward_chunks(stream, HOP)

    def usual_chunks(self, export: Export, steps: int) -> list[np.ndarray]:
        return sounds.usual_hops(steps * self.chunks_per_step, HOP)
