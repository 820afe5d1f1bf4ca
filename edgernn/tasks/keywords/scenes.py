"""Compose clips, speech and noise into the kind of audio that a device hears, with targets.

A frame's target is the set of labels that count as right there. A word's own label is required
just after the word ends, allowed during it and for a moment later, and wrong everywhere else.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.spotter import BANDS, FLOOR_BITS, HANN, HOP, SAMPLE_RATE, WINDOW
from edgernn.signal import front_end

SCENE_SECONDS = (3.0, 6.0)
REQUIRED_FRAMES = 8  # after a word's end, its label must be on top for this long
RELEASE_FRAMES = 12  # and may stay there this much longer
SPEED = 0.16  # clips play up to this much faster or slower
PACE = 0.15  # and whole scenes this much, at the same pitch
GAIN_DB = (-28.0, 24.0)
SIGNAL_TO_NOISE_DB = (3.0, 35.0)
SPEECH_SHARE = 0.22  # of a scene's pieces, where there is running speech
# Background speech is scarce, so it is varied more, and some is played backwards or cut together.
SPEECH_SPEED, BACKWARDS_SHARE, MOST_SPEECH_CUTS = 0.25, 0.2, 3
UNKNOWN_SHARE = 0.22  # of its words, where there are other words
LOUD_NOISE_SHARE, PAUSE_SHARE = 0.05, 0.04  # of the other pieces
NOISY_SHARE, ECHO_SHARE = 0.7, 0.3  # of scenes

_HANN = (HANN / 16384).astype(np.float32)
# The integer front end squares Q1 spectra, hence the 4; WINDOW undoes the orthonormal scaling.
_MEL = (front_end.MEL_WEIGHTS * 4 * WINDOW / 2**FLOOR_BITS).astype(np.float32)


def band_energies(samples: np.ndarray) -> np.ndarray:
    """The front end's float twin, short of the logarithm. Ten times faster, for training alone."""
    # A constant offset reaches bins 0 and 1 alone, below the lowest band, so it can stay in.
    # With "ortho", numpy computes in float32.
    spectrum = np.fft.rfft(front_end.frames_of(samples) * _HANN, norm="ortho")
    energies: np.ndarray = np.abs(spectrum[:, :-1]) ** 2 @ _MEL
    return energies


@dataclass(frozen=True)
class Word:
    samples: np.ndarray
    label: int
    start: int  # the samples from start to end hold the sound itself
    end: int

    @classmethod
    def locate(cls, samples: np.ndarray, label: int) -> "Word":
        """Find the sound in a clip: the loud frames around the loudest, across short gaps."""
        energy = band_energies(samples.astype(np.float32))[:, 2:].sum(axis=1) + 1
        if len(energy) < 3:
            return cls(samples, label, 0, len(samples))
        level = 10 * np.log10(energy)
        peak, floor = level.max(), np.percentile(level, 10)
        threshold = max(peak - 28, (2 * floor + peak) / 3) if peak - floor > 6 else floor - 6
        loud = np.flatnonzero(level >= threshold)
        bursts = np.split(loud, np.flatnonzero(np.diff(loud) > 12) + 1)
        burst = max(bursts, key=lambda frames: energy[frames].sum())
        return cls(samples, label, int(burst[0]) * HOP, int(burst[-1]) * HOP + WINDOW)

    def backwards(self, label: int) -> "Word":
        """The same voice and microphone, but no word."""
        length = len(self.samples)
        return Word(self.samples[::-1], label, length - self.end, length - self.start)


@dataclass(frozen=True)
class Material:
    """What scenes are made of. The last label is silence."""

    label_count: int
    unknown: int | None
    words: list[Word]
    speech: list[np.ndarray]
    noise: list[np.ndarray]


class Composer:
    """An endless, seeded supply of augmented scenes."""

    def __init__(self, material: Material, rng: np.random.Generator) -> None:
        self._material = material
        self._rng = rng
        self._by_label: dict[int, list[Word]] = {}
        for word in material.words:
            self._by_label.setdefault(word.label, []).append(word)
        self._labels = sorted(self._by_label)
        odds = np.ones(len(self._labels))
        if material.unknown in self._by_label:
            keywords = max(len(odds) - 1, 1)
            odds[self._labels.index(material.unknown)] = max(
                keywords * UNKNOWN_SHARE / (1 - UNKNOWN_SHARE), 1
            )
        self._odds = odds / odds.sum()
        self._noise = [*material.noise, *_synthetic_noise(rng)]

    def scene(self) -> tuple[np.ndarray, np.ndarray]:
        """Features (frames, BANDS) and right labels (frames, labels) of a few seconds."""
        rng, material = self._rng, self._material
        pieces, spoken, chatter = [], [], []
        length, wanted = 0, rng.uniform(*SCENE_SECONDS) * SAMPLE_RATE
        while length < wanted:
            if material.speech and rng.random() < SPEECH_SHARE:
                piece = self._running_speech()
                chatter.append((length // HOP, (length + len(piece)) // HOP))
            elif rng.random() < LOUD_NOISE_SHARE:
                piece = self._excerpt(self._noise, int(rng.uniform(0.5, 1.5) * SAMPLE_RATE))
                chatter.append((length // HOP, (length + len(piece)) // HOP))
            elif rng.random() < PAUSE_SHARE:
                piece = np.zeros(int(rng.uniform(0.3, 2.0) * SAMPLE_RATE), np.float32)
            else:
                piece, label, start, end = self._word()
                spoken.append((label, (length + start) // HOP, (length + end) // HOP))
            pieces.append(piece * _decibels(rng.uniform(-5, 5)))
            length += len(piece)
        pieces.append(np.zeros(WINDOW + (REQUIRED_FRAMES + 2) * HOP, np.float32))
        energies = band_energies(self._record(np.concatenate(pieces)))
        right = self._targets(len(energies), spoken, chatter)
        # Dropping or repeating frames changes the pace and leaves the pitch.
        pace = 1 + rng.uniform(-PACE, PACE)
        kept = np.arange(0, len(energies) - 1, pace).round().astype(int)
        return self._features(energies[kept]), right[kept]

    def _word(self) -> tuple[np.ndarray, int, int, int]:
        """A clip at a new speed, with margins of new lengths, and where its sound lies."""
        rng = self._rng
        words = self._by_label[self._labels[rng.choice(len(self._labels), p=self._odds)]]
        word = words[rng.integers(len(words))]
        if word.label == self._material.unknown and rng.random() < BACKWARDS_SHARE:
            word = self._material.words[rng.integers(len(self._material.words))].backwards(
                word.label
            )
        before, after = (rng.uniform((0.04, 0.12), (0.25, 0.3)) * SAMPLE_RATE).astype(int)
        first = max(word.start - before, 0)
        speed = 1 + rng.uniform(-SPEED, SPEED)
        piece = play(word.samples[first : word.end + after], speed)
        start, end = int((word.start - first) / speed), int((word.end - first) / speed)
        return np.pad(piece, (0, max(end + after - len(piece), 0))), word.label, start, end

    def _running_speech(self) -> np.ndarray:
        rng = self._rng
        cuts = rng.integers(1, MOST_SPEECH_CUTS + 1)
        lengths = (rng.uniform(0.4, 2.0, cuts) / cuts * SAMPLE_RATE).astype(int)
        excerpt = np.concatenate([self._excerpt(self._material.speech, n) for n in lengths])
        excerpt = excerpt[::-1] if rng.random() < BACKWARDS_SHARE else excerpt
        return play(excerpt, 1 + rng.uniform(-SPEECH_SPEED, SPEECH_SPEED))

    def _excerpt(self, recordings: list[np.ndarray], length: int) -> np.ndarray:
        recording = recordings[self._rng.integers(len(recordings))]
        start = self._rng.integers(max(len(recording) - length, 0) + 1)
        excerpt = recording[start : start + length].astype(np.float32)
        return excerpt if len(excerpt) == length else np.resize(excerpt, length)

    def _record(self, sound: np.ndarray) -> np.ndarray:
        """Add noise, and pass the sum through a 16-bit microphone of some gain."""
        rng = self._rng
        if rng.random() < NOISY_SHARE:
            noise = self._excerpt(self._noise, len(sound))
            level = max(float(sound.std()), 300) * _decibels(-rng.uniform(*SIGNAL_TO_NOISE_DB))
            sound = sound + noise * (level / max(float(noise.std()), 1))
        gain = _decibels(rng.triangular(GAIN_DB[0], 0, GAIN_DB[1]))
        return np.rint(sound * gain).clip(-32768, 32767)

    def _features(self, energies: np.ndarray) -> np.ndarray:
        """Features in some room and under a smooth equalizer, with bands and moments masked."""
        rng = self._rng
        if rng.random() < ECHO_SHARE:
            level, decay, dry = rng.uniform(0.01, 0.15), rng.uniform(0.2, 0.6), energies.copy()
            for delay in range(1, 12):
                energies[delay:] += dry[:-delay] * (level * decay ** (delay - 1))
        bands = np.arange(BANDS)
        equalizer = 10 ** (np.interp(bands, np.linspace(0, BANDS, 6), rng.normal(0, 3, 6)) / 10)
        features: np.ndarray = np.log2(1 + energies * equalizer.astype(np.float32))
        mean = features.mean(axis=0)
        for start in range(0, len(features), 40):
            second = features[start : start + 40]
            for _ in range(2):
                low, width = rng.integers(BANDS), rng.integers(6)
                second[:, low : low + width] = mean[low : low + width]
            moment = rng.integers(40)
            second[moment : moment + rng.integers(5)] = mean
        return features

    def _targets(
        self, frames: int, spoken: list[tuple[int, int, int]], chatter: list[tuple[int, int]]
    ) -> np.ndarray:
        right = np.zeros((frames, self._material.label_count), np.float32)
        right[:, -1] = 1
        for start, end in chatter if self._material.unknown is not None else []:
            right[start : end + REQUIRED_FRAMES + RELEASE_FRAMES, self._material.unknown] = 1
        for label, start, end in spoken:
            right[start : end + REQUIRED_FRAMES + RELEASE_FRAMES, label] = 1
        for label, _, end in spoken:
            right[end : end + REQUIRED_FRAMES] = np.arange(right.shape[1]) == label
        return right


def _decibels(level: float) -> float:
    return 10 ** (float(level) / 20)


def play(samples: np.ndarray, speed: float) -> np.ndarray:
    """Resample by linear interpolation, whose slight dulling is one more augmentation."""
    times = np.arange(int((len(samples) - 1) / speed), dtype=np.float32) * np.float32(speed)
    whole = np.floor(times)
    index = whole.astype(np.intp)
    source = samples.astype(np.float32)
    before, after = source.take(index, mode="clip"), source.take(index + 1, mode="clip")
    played: np.ndarray = before + (after - before) * (times - whole)
    return played


def _synthetic_noise(rng: np.random.Generator) -> list[np.ndarray]:
    """White, pink and brown noise, so that a folder without recordings of noise still trains."""
    spectrum = np.fft.rfft(rng.normal(size=10 * SAMPLE_RATE))
    hertz = np.maximum(np.arange(len(spectrum)) / 10, 50)
    colours = [np.fft.irfft(spectrum / hertz**slope) for slope in (0, 0.5, 1)]
    return [(noise * 1000 / noise.std()).astype(np.int16) for noise in colours]
