"""The front end of an imported model or a denoiser: from samples to spectra, bands or cepstra."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edgernn.formats.export_folder import Export
from edgernn.graph import audio as formats
from edgernn.graph.audio import Audio
from edgernn.graph.model import IntegerModel
from edgernn.pipeline import prices, sounds, spectra
from edgernn.pipeline.parts import FrontEnd, Reading, Shown
from edgernn.signal.audio import RunningFrames, clip_values, encoded, spectra_of, values_of
from edgernn.signal.butterflies import Complex
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

LAYOUTS = {"int16": "h", "int8": "b"}
CODE_BYTES, CLIP_BYTES, PEAK_BYTES, CEPSTRA_BYTES = 330, 130, 160, 70
CALLS_STACK_BYTES = 90  # of the functions between the feed and the transform
RESCALING_BYTES = 7  # for each element
# On the M4: for a feature, for a product of the DCT, for a held logarithm, and to move a sample.
ENCODING_OPERATIONS, COSINE_OPERATIONS, HOLDING_OPERATIONS, MOVE_OPERATIONS = 21, 5.5, 20, 1.5


@dataclass(frozen=True)
class Frames:
    """What one chunk gives the back end."""

    inputs: np.ndarray  # the network's, for each frame that the chunk completes
    spectrum: Complex | None  # of the same frames, unless they are of a clip
    samples: int  # in the chunk

    def __len__(self) -> int:
        return len(self.inputs)


def frames_per_hop(audio: Audio) -> float:
    """A clip may have a few frames more or fewer than it has hops."""
    features = audio.features
    return features.clip_frames * features.transform.hop / (features.clip_samples or 1) or 1


class AudioFeatures(FrontEnd):
    def __init__(self, model: IntegerModel, audio: Audio) -> None:
        self._model, self._audio, self._features = model, audio, audio.features
        self._hop = audio.features.transform.hop
        self.sample_rate = audio.features.sample_rate
        self.chunks_per_step = model.graph.frames_per_step
        self.steps_per_second = self.sample_rate / self._hop / self.chunks_per_step

    @property
    def readings(self) -> list[Reading]:
        return [Reading("feature", f"{self._features.width}{LAYOUTS[self._model.io]}", "front end")]

    def follow(self, chunks: Iterable[np.ndarray]) -> Iterator[tuple[Frames, Shown]]:
        latest = np.zeros(self._features.width, int)
        for frames in (self._of_clips if self._features.clip_samples else self._of_stream)(chunks):
            latest = frames.inputs[-1] if len(frames) else latest
            yield frames, {"feature": latest}

    def _of_stream(self, chunks: Iterable[np.ndarray]) -> Iterator[Frames]:
        running = RunningFrames(self._features, streams=1)
        for chunk in chunks:
            spectrum = spectra_of(self._features, running.completed(chunk[None]))
            inputs, _ = encoded(self._model, values_of(self._features, spectrum))
            yield Frames(inputs, spectrum, len(chunk))

    def _of_clips(self, chunks: Iterable[np.ndarray]) -> Iterator[Frames]:
        """No frame depends on samples that come after it is due, so whole clips are made first."""
        features, pieces = self._features, list(chunks)
        stream, length = np.concatenate(pieces), features.clip_samples
        clips = np.pad(stream, (0, -len(stream) % length)).reshape(-1, length)
        inputs, _ = encoded(self._model, clip_values(features, clips).reshape(-1, features.width))
        ends = np.arange(features.clip_frames) * self._hop + features.transform.window
        ends = np.minimum(np.where(features.needs_peak, ends[-1], ends) - features.lead, length)
        due = (length * np.arange(len(clips))[:, None] + ends).ravel()
        done = np.searchsorted(due, np.cumsum([0, *map(len, pieces)]), side="right")
        for piece, first, last in zip(pieces, done, done[1:], strict=False):
            yield Frames(inputs[first:last], None, len(piece))

    @property
    def code(self) -> PartCode:
        features = self._features
        has_tables = features.cosines is not None or self._audio.synthesis
        code = PartCode(
            "part_features.jinja",
            headers=("features", "audio_tables") if has_tables else ("features",),
            generated={"src/edgernn_audio_tables.h": "audio_tables.h"} if has_tables else {},
            tables=("AUDIO",) if has_tables else (),
            values={"formats": formats},
        )
        return spectra.added_to(code, features.transform, features.bands)

    def cost(self, kernel: Kernel) -> PartCost:
        features, transform, graph = self._features, self._features.transform, self._model.graph
        bands = len(features.bands.counts) if features.bands else 0
        products = 0 if features.cosines is None else features.cosines.size
        held = features.clip_frames * bands * features.needs_peak
        analysing = spectra.transform_instructions(kernel, transform)
        analysing += prices.scalar(kernel, MOVE_OPERATIONS * transform.window)
        if features.bands:
            analysing += spectra.band_instructions(kernel, transform, features.bands)
        finishing = prices.scalar(
            kernel,
            ENCODING_OPERATIONS * features.width
            + COSINE_OPERATIONS * products
            + HOLDING_OPERATIONS * bands * features.needs_peak,
        ) + prices.wide_products(kernel, features.width + products)
        frames = frames_per_hop(self._audio) * (
            graph.frames_per_step if graph.streams else graph.length
        )
        at_once = frames_at_once(self._audio)
        code_bytes = CODE_BYTES + spectra.code_bytes(kernel, transform, features.bands)
        code_bytes += CLIP_BYTES * bool(features.clip_samples) + PEAK_BYTES * features.needs_peak
        code_bytes += RESCALING_BYTES * features.width + (products and CEPSTRA_BYTES + 2 * products)
        feature_bytes = np.dtype(self._model.io).itemsize * features.width
        own_spectrum = 0 if self._audio.synthesis else spectra.spectrum_bytes(transform)
        return PartCost(
            code_bytes=code_bytes,
            state_bytes=feature_bytes + 2 * (transform.window + held) + 12,
            stack_bytes=(4 * bands + CALLS_STACK_BYTES) * features.needs_peak + CALLS_STACK_BYTES,
            passing_stack_bytes=spectra.stack_bytes(transform) + own_spectrum + 4 * bands,
            mean_step=Work(frames * (analysing + finishing)),
            worst_call=Work(_last_frames(self._audio) * analysing + at_once * finishing),
        )

    def hard_input(self, export: Export) -> np.ndarray:
        """It goes on into a second clip."""
        second = sounds.hard_second(self.sample_rate)
        length = self._features.clip_samples + 3 * self._features.transform.window
        return np.resize(second, max(len(second), length))

    def awkward_chunks(self, stream: np.ndarray) -> list[np.ndarray]:
        return sounds.in_awkward_chunks(stream, self._hop)

    def usual_chunks(self, export: Export, steps: int) -> list[np.ndarray]:
        return sounds.usual_hops(steps * self.chunks_per_step, self._hop)


def _last_frames(audio: Audio) -> int:
    """The most that one hop completes. Those that reach beyond a clip all come at its end."""
    features = audio.features
    if not features.clip_samples:
        return 1
    hop = features.transform.hop
    before = (features.clip_samples - 1) // hop * hop  # the samples of the hops before its last
    return max(features.clip_frames - features.frames_in(before - features.lead), 1)


def frames_at_once(audio: Audio) -> int:
    """The most that the back end gets in one call that is fed a hop."""
    return audio.features.clip_frames if audio.features.needs_peak else _last_frames(audio)
