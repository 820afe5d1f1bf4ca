"""The front end of a model that is fed rows: it hands each to the network as it is."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.formats.export_folder import Export
from edgernn.pipeline.parts import FrontEnd, Reading, Shown
from edgernn.pipeline.stimuli import LONGEST_STREAM, stored_vectors
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost


class Rows(FrontEnd):
    @property
    def readings(self) -> list[Reading]:
        return []

    def follow(self, chunks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Shown]]:
        return ((row[None], {}) for row in chunks)

    @property
    def code(self) -> PartCode:
        return PartCode("part_rows.jinja")

    def cost(self, kernel: Kernel) -> PartCost:
        return PartCost()

    def hard_input(self, export: Export) -> np.ndarray:
        """The export's samples end to end, so that events begin and end, and then extremes."""
        (made,) = stored_vectors(export).values()
        length = max(LONGEST_STREAM, export.manifest.window or 0)
        parts = _samples(export)[:, :length], made[-3:]
        return np.concatenate([part.reshape(-1, part.shape[-1]) for part in parts])

    def awkward_chunks(self, stream: np.ndarray) -> list[np.ndarray]:
        return list(stream)

    def usual_chunks(self, export: Export, steps: int) -> list[np.ndarray]:
        samples = _samples(export)
        return list(np.resize(samples, (steps, samples.shape[-1])))


def _samples(export: Export) -> np.ndarray:
    (samples,) = encode_inputs(export.model, export.samples)[0].values()
    return samples
