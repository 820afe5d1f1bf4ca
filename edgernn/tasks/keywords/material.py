"""What scenes are made of: words, running speech and noise, end to end in one array of levels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.tasks.keywords.levels import BANDS, energies_of, levels_of

SILENT_FRAME = 0
COLOURED_NOISE_SECONDS = 30
LONGEST_GAP = 12  # frames of quiet inside one word or phrase
LONGEST_SOUND = 150  # frames; a clip's sound is judged by this much of its end


@dataclass(frozen=True)
class Word:
    levels: np.ndarray
    label: int
    start: int  # the frames from start to end hold the sound itself
    end: int

    @classmethod
    def whole(cls, levels: np.ndarray, label: int) -> "Word":
        """A clip that has a frame of silence at each end, and no other."""
        return cls(levels, label, 1, len(levels) - 1)

    @classmethod
    def locate(cls, levels: np.ndarray, label: int) -> "Word":
        """Find the sound in a clip: the loud frames around the loudest, across short gaps."""
        if len(levels) < 3:
            return cls(levels, label, 0, len(levels))
        energy = energies_of(levels)[:, 2:].sum(axis=1) + 1
        level = 10 * np.log10(energy)
        peak, floor = level.max(), np.percentile(level, 10)
        threshold = max(peak - 28, (2 * floor + peak) / 3) if peak - floor > 6 else floor - 6
        loud = np.flatnonzero(level >= threshold)
        bursts = np.split(loud, np.flatnonzero(np.diff(loud) > LONGEST_GAP) + 1)
        burst = max(bursts, key=lambda frames: energy[frames].sum())
        end = int(burst[-1]) + 1
        return cls(levels, label, max(int(burst[0]), end - LONGEST_SOUND), end)


@dataclass(frozen=True)
class Material:
    """The labels are the keywords, then unknown if anything teaches it, then silence."""

    keyword_count: int
    label_count: int
    levels: np.ndarray
    speech: range  # of frames
    noise: range  # white, pink and brown, and then what was recorded
    # For each word: the frames of its clip, those of its sound, and its label.
    clips: np.ndarray
    sounds: np.ndarray
    labels: np.ndarray

    @classmethod
    def join(
        cls,
        keyword_count: int,
        label_count: int,
        words: Sequence[Word],
        speech: Sequence[np.ndarray] = (),
        noise: Sequence[np.ndarray] = (),
    ) -> "Material":
        groups = [[np.zeros((1, BANDS), np.uint8)], speech, [*_coloured_noise(), *noise]]
        edges = np.cumsum([sum(map(len, group)) for group in groups]).tolist()
        firsts = edges[-1] + np.cumsum([0, *(len(word.levels) for word in words)])
        return cls(
            keyword_count,
            label_count,
            np.concatenate([*(part for g in groups for part in g), *(w.levels for w in words)]),
            range(edges[0], edges[1]),
            range(edges[1], edges[2]),
            np.stack([firsts[:-1], firsts[1:]], axis=1),
            firsts[:-1, None] + [(word.start, word.end) for word in words],
            np.array([word.label for word in words]),
        )


def _coloured_noise() -> list[np.ndarray]:
    """So that a folder without recordings of noise still trains."""
    white = np.random.default_rng(0).normal(size=COLOURED_NOISE_SECONDS * SAMPLE_RATE)
    spectrum = np.fft.rfft(white)
    hertz = np.maximum(np.arange(len(spectrum)) / COLOURED_NOISE_SECONDS, 50)
    colours = [np.fft.irfft(spectrum / hertz**slope) for slope in (0, 0.5, 1)]
    return [levels_of([(noise * 1000 / noise.std()).astype(np.int16)]) for noise in colours]
