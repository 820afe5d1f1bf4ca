"""What scenes are made of: words, running speech and noise, end to end in one array of levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.tasks.keywords.levels import BANDS, energies_of, levels_of

SILENT_FRAME = 0
NO_PHONEME = -1  # stands where the phoneme is not known
COLOURED_NOISE_SECONDS = 30
HUM_BANDS = 2  # the lowest, which do not count towards loudness
STEADY_DB = 6  # a clip whose loudness varies less has no pauses
WORD_RANGE_DB = 28  # frames further below the loudest are no part of the word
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
        energy = energies_of(levels)[:, HUM_BANDS:].sum(axis=1) + 1
        level = 10 * np.log10(energy)
        peak, floor = level.max(), np.percentile(level, 10)
        if peak - floor > STEADY_DB:
            threshold = max(peak - WORD_RANGE_DB, (2 * floor + peak) / 3)  # a third of the way up
        else:  # all of the clip is the sound
            threshold = floor - STEADY_DB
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
    clips: np.ndarray  # (words, 2): the first frame of each word's clip, and one past its last
    sounds: np.ndarray  # the same for the word itself, without the quiet around it
    labels: np.ndarray
    phonemes: np.ndarray  # one for each frame

    @classmethod
    def join(
        cls,
        keyword_count: int,
        label_count: int,
        words: Sequence[Word],
        speech: Sequence[np.ndarray] = (),
        noise: Sequence[np.ndarray] = (),
    ) -> "Material":
        """The order is one frame of silence, the speech, the noise, and the words."""
        silence = np.zeros((1, BANDS), np.uint8)
        noise = [*_coloured_noise(), *noise]
        speech_start = len(silence)
        noise_start = speech_start + sum(map(len, speech))
        words_start = noise_start + sum(map(len, noise))
        edges = words_start + np.cumsum([0, *(len(word.levels) for word in words)])
        return cls(
            keyword_count,
            label_count,
            levels=np.concatenate([silence, *speech, *noise, *(word.levels for word in words)]),
            speech=range(speech_start, noise_start),
            noise=range(noise_start, words_start),
            clips=np.stack([edges[:-1], edges[1:]], axis=1),
            sounds=edges[:-1, None] + [(word.start, word.end) for word in words],
            labels=np.array([word.label for word in words]),
            phonemes=np.full(edges[-1], NO_PHONEME, np.int8),
        )

    def with_copies(self, words: list[int], copies: list[np.ndarray]) -> "Material":
        """Adds a copy of each of `words`, which is given as frames of this material."""
        frames = np.concatenate([np.zeros(0, int), *copies])
        edges = len(self.levels) + np.cumsum([0, *map(len, copies)])
        clips = np.stack([edges[:-1], edges[1:]], axis=1)
        margins = self.sounds[words] - self.clips[words]
        return replace(
            self,
            levels=np.concatenate([self.levels, self.levels[frames]]),
            clips=np.concatenate([self.clips, clips]),
            sounds=np.concatenate([self.sounds, clips + margins]),
            labels=np.concatenate([self.labels, self.labels[words]]),
            phonemes=np.concatenate([self.phonemes, self.phonemes[frames]]),
        )


def _coloured_noise() -> list[np.ndarray]:
    """So that a folder without recordings of noise still trains."""
    white = np.random.default_rng(0).normal(size=COLOURED_NOISE_SECONDS * SAMPLE_RATE)
    spectrum = np.fft.rfft(white)
    hertz = np.maximum(np.arange(len(spectrum)) / COLOURED_NOISE_SECONDS, 50)
    colours = [np.fft.irfft(spectrum / hertz**slope) for slope in (0, 0.5, 1)]
    return [levels_of([(noise * 1000 / noise.std()).astype(np.int16)]) for noise in colours]
