"""An alarm's front end for fast signals: it checks each sensor, and takes its spectrum."""

import numpy as np

from edgernn.formats.export_folder import Export
from edgernn.graph.alarm import FEATURE_BITS, Alarm
from edgernn.graph.model import IntegerModel
from edgernn.pipeline import prices, spectra
from edgernn.pipeline.alarm import Sensors
from edgernn.pipeline.sounds import in_awkward_chunks
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

FRAMING_BYTES, SAMPLE_OPERATIONS = 150, 5
CALM_STEPS = 16


class SensorSpectra(Sensors):
    fault_steps = 3

    def __init__(self, model: IntegerModel, alarm: Alarm) -> None:
        super().__init__(model, alarm)
        assert alarm.spectra
        self._spectra, self.rows_per_step = alarm.spectra, alarm.spectra.hop

    @property
    def code(self) -> PartCode:
        code = PartCode("part_column_spectra.jinja", headers=("column_spectra",))
        return spectra.added_to(code, self._spectra.transform, self._spectra.bands)

    def cost(self, kernel: Kernel) -> PartCost:
        checks, columns, hop = super().cost(kernel), self._alarm.columns, self._spectra.hop
        transform, bands, band_count = (
            self._spectra.transform,
            self._spectra.bands,
            self._spectra.band_count,
        )
        per_frame = spectra.transform_instructions(kernel, transform)
        per_frame += spectra.band_instructions(kernel, transform, bands)
        per_frame += prices.scalar(kernel, SAMPLE_OPERATIONS * hop)
        work = Work(columns * per_frame + hop * checks.mean_step.instructions)
        spectrum_bytes = spectra.spectrum_bytes(transform) + 4 * band_count
        return PartCost(
            code_bytes=checks.code_bytes
            + FRAMING_BYTES
            + spectra.code_bytes(kernel, transform, bands),
            state_bytes=checks.state_bytes + 2 * columns * (transform.window + band_count) + 2,
            passing_stack_bytes=spectrum_bytes + spectra.stack_bytes(transform),
            mean_step=work,
            worst_call=work,
        )

    def hard_input(self, export: Export) -> np.ndarray:
        """Usual sound and each fault in turn; then a full-scale sweep, square wave and noise."""
        rng, count = np.random.default_rng(0), 4 * self._spectra.points
        usual = self._like_normal(export, self._alarm.warm_up + CALM_STEPS)
        time = np.arange(count)[:, None] + np.arange(self._alarm.columns)
        extremes = [
            32767 * np.sin(np.pi * time**2 / (2 * count)),
            np.where(time // 20 % 2, 32767, -32767),
            rng.integers(-32767, 32768, time.shape),
        ]
        louder = (4 * usual[:count] - 3 * usual.mean(axis=0)).clip(-32767, 32767)
        return np.concatenate([usual, louder, self._with_faults(usual), *extremes]).astype(int)

    def awkward_chunks(self, stream: np.ndarray) -> list[np.ndarray]:
        return in_awkward_chunks(stream, self._spectra.hop)

    def usual_chunks(self, export: Export, steps: int) -> list[np.ndarray]:
        return np.split(self._like_normal(export, steps), steps)

    def _like_normal(self, export: Export, hops: int) -> np.ndarray:
        """Noise with about the bands of the export's samples, so that no event is open in it."""
        alarm, count = self._alarm, hops * self._spectra.hop
        assert alarm.lows is not None and alarm.highs is not None
        (features,) = export.samples.values()
        logs = np.median(features, axis=(0, 1)).reshape(alarm.columns, -1) / 2**FEATURE_BITS
        bins = np.fft.rfftfreq(count) * self._spectra.points + 0.5
        bands = np.searchsorted(self._spectra.edges[1:-1], bins, "right")
        white = np.fft.rfft(np.random.default_rng(0).normal(size=(alarm.columns, count)))
        noise = np.fft.irfft(white * 2 ** (logs[:, bands] / 2), count).T
        return np.rint(noise + (alarm.lows + alarm.highs) / 2).clip(-32767, 32767).astype(int)
