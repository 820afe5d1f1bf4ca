"""The back end of a denoiser: from a mask or a spectrum back to samples."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.audio import Audio
from edgernn.graph.model import IntegerModel
from edgernn.pipeline import prices, spectra
from edgernn.pipeline.audio_features import MOVE_OPERATIONS, RESCALING_BYTES, Frames
from edgernn.pipeline.parts import BackEnd, Reading, Shown
from edgernn.signal.synthesis import RunningSamples, decoded, shaped
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

CODE_BYTES = 560
DECODING_OPERATIONS, SAMPLE_OPERATIONS = 15, 9.5  # on the M4: for an output, and a frame's sample
FILLING_OPERATIONS = {"helium": 2.4}  # for each bin, where it is not 17
# For each bin: operations on the M4, and products of 32 and 16 bits.
BIN_WORK: dict[str, tuple[float, int]] = {
    "band mask": (16, 2),
    "mask": (4, 2),
    "part mask": (4, 2),
    "complex mask": (10, 4),
    "spectrum": (1, 0),
}


class Samples(BackEnd):
    memory_type, feed_function = "audio", "audio_process"

    def __init__(self, model: IntegerModel, audio: Audio) -> None:
        assert audio.synthesis
        self._model, self._audio, self._synthesis = model, audio, audio.synthesis
        self._transform = audio.features.transform

    @property
    def readings(self) -> list[Reading]:
        return [Reading("sample", f"{self._transform.hop}h", "way back")]

    def follow(self, steps: Iterable[Frames], network: Reference) -> Iterator[Shown]:
        """A chunk's samples are shown with zeros after them, up to a hop."""
        running = RunningSamples(self._audio, streams=1)
        network.reset(1)
        for frames in steps:
            if len(frames):
                assert frames.spectrum is not None
                outputs = stored(self._model, network.go_on(frames.inputs[None])[0])
                values = decoded(self._synthesis, outputs)
                running.add(shaped(self._synthesis, frames.spectrum, values))
            (samples,) = running.take(frames.samples)
            yield {"sample": np.pad(samples, (0, self._transform.hop - len(samples)))}

    @property
    def code(self) -> PartCode:
        return PartCode("part_samples.jinja", headers=("synthesis",))

    def cost(self, kernel: Kernel) -> PartCost:
        transform, outputs = self._transform, self._model.graph.outputs[0].width
        operations, products = BIN_WORK[self._synthesis.kind]
        operations += FILLING_OPERATIONS.get(kernel.name, 17) if transform.has_even_columns else 17
        instructions = spectra.transform_instructions(kernel, transform, is_tapered=False)
        instructions += prices.wide_products(kernel, products * transform.bins + transform.window)
        instructions += prices.scalar(
            kernel,
            DECODING_OPERATIONS * outputs
            + operations * transform.bins
            + SAMPLE_OPERATIONS * transform.window
            + MOVE_OPERATIONS * transform.hop,
        )
        tables = 2 * transform.window + RESCALING_BYTES * outputs
        tables += 3 * transform.bins if self._synthesis.kind == "band mask" else 0
        return PartCost(
            code_bytes=CODE_BYTES + tables,
            state_bytes=spectra.spectrum_bytes(transform)
            + 4 * transform.window
            + 2 * transform.hop,
            network_stack_bytes=np.dtype(self._model.io).itemsize * outputs,
            passing_stack_bytes=spectra.stack_bytes(transform),
            mean_step=Work(instructions, 1, 1),
            worst_call=Work(instructions, 1, 1),
        )
