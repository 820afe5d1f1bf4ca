"""Speech in noise, as the mean power in each band of each frame.

Making sounds costs more than training on them. So their spectra wait in pools, and each is mixed
several times, with another partner, tone and level. Only one term of a mixture needs the bins.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.graph.spectra import hann
from edgernn.graph.speech_bands import CENTRES, FLOOR, HOP, MATRIX, MEANS, SAMPLE_RATE, WINDOW
from edgernn.tasks.denoise import sounds
from edgernn.tasks.denoise.material import Material

SCENE_FRAMES = 256  # 4 s
SCENE_SAMPLES = (SCENE_FRAMES + 1) * HOP
POOL_SIZE, USES = 400, 8  # a sound is mixed about so many times
SIGNAL_TO_NOISE_DB = (-8, 6, 32)  # least, likeliest and most
LEVEL_DB = (-56, -25, -10)  # of the speech, against full scale
PAIR_SHARE = 0.4  # of scenes, where there are pairs. The rest mixes their speech and noise anew
CLEAN_SHARE, SPEECHLESS_SHARE, NARROW_SHARE = 0.06, 0.02, 0.05  # of scenes
SPEECH_TONE_DB, NOISE_TONE_DB = 3.5, 6.0  # the deviation of a random smooth curve over the bands
SPEECH_TILT_DB, NOISE_TILT_DB = (-1.5, 1.5), (-6, 1.5)  # an octave
QUIET_FRAMES = 0.08  # the share of a speech recording's frames that show its own noise
LOWEST_HEARD_HZ = 90  # rumble does not count towards a level

HERTZ = CENTRES * SAMPLE_RATE / WINDOW
WIDTHS = MATRIX.sum(axis=1).astype(np.float32)  # in bins
_LOUDNESS = WIDTHS * np.where(HERTZ < LOWEST_HEARD_HZ, 0.05, 1).astype(np.float32)
_OCTAVES = np.log2((HERTZ + 60) / 1000)
_KNOTS = np.linspace(_OCTAVES[0], _OCTAVES[-1], 8)
_CURVES = np.stack([np.interp(_OCTAVES, _KNOTS, knot) for knot in np.eye(len(_KNOTS))])
_TAPER = np.sqrt(hann(WINDOW)).astype(np.float32)
_PART_MEANS = MEANS.T.repeat(2, axis=0).astype(np.float32)

Powers = tuple[np.ndarray, np.ndarray, np.ndarray]  # as the first three fields of a Scene


@dataclass(frozen=True)
class Sound:
    parts: np.ndarray  # (frames, 2 * bins): each bin's real and imaginary part
    power: np.ndarray  # (frames, bands)

    @classmethod
    def of(cls, samples: np.ndarray) -> Self:
        frames = sliding_window_view(samples.astype(np.float32), WINDOW)[::HOP]
        parts = np.fft.rfft(frames * _TAPER).view(np.float32)
        return cls(parts, np.square(parts) @ _PART_MEANS)

    def overlap(self, other: "Sound") -> np.ndarray:
        """The power of their sum is both of theirs, and twice this."""
        return (self.parts * other.parts) @ _PART_MEANS


@dataclass(frozen=True)
class Scene:
    """Each power is (frames, bands), in units in which the speech's mean level is 1."""

    noisy: np.ndarray
    clean: np.ndarray
    shared: np.ndarray  # the mean of Re(noisy * conj(clean)), which tells how far the phase is off
    unit: float  # in the powers of samples in ±1

    @property
    def features(self) -> np.ndarray:
        return np.log2(1 + self.noisy * np.float32(self.unit / FLOOR))


class _Pool:
    def __init__(self, make: Callable[[], np.ndarray], rng: np.random.Generator) -> None:
        self._make, self._rng = make, rng
        self._sounds: list[Sound] = []

    def draw(self) -> Sound:
        if self._sounds and self._rng.random() > 1 / USES:
            return self._sounds[self._rng.integers(len(self._sounds))]
        self._sounds = [*self._sounds[1 - POOL_SIZE :], Sound.of(self._make())]
        return self._sounds[-1]


def _level(power: np.ndarray) -> float:
    return float((power @ _LOUDNESS).mean()) + 1e-20


def _ratio(decibels: np.ndarray | float) -> np.ndarray:
    """Of powers."""
    return np.asarray(10 ** (decibels / 10), np.float32)


def _toned(
    sound: Sound, deviation: float, tilts: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Gains of each band's power that give the sound a random tone, and a level of 1."""
    curve = rng.normal(0, deviation, len(_CURVES)) @ _CURVES + rng.uniform(*tilts) * _OCTAVES
    return _ratio(curve) / np.float32(_level(sound.power * _ratio(curve)))


def _random_unit(rng: np.random.Generator) -> float:
    return float(_ratio(rng.triangular(*LEVEL_DB))) * (WINDOW / 2) ** 2


def _without_own_noise(power: np.ndarray) -> np.ndarray:
    """Gains of power that take up to 13 dB of a recording's steady noise out of its speech."""
    totals = power @ _LOUDNESS
    sounding = np.flatnonzero(totals > 1e-6 * totals.mean())  # not the pauses that were put in
    quiet = sounding[totals[sounding].argsort()[: 1 + int(QUIET_FRAMES * len(sounding))]]
    noise = power[quiet].mean(axis=0) if len(quiet) else 0
    return np.maximum(power / (power + 3 * noise + 1e-20), 0.05)


def scenes_of(material: Material, rng: np.random.Generator) -> Iterator[Scene]:
    speeches = _Pool(lambda: sounds.speech(material.talk, SCENE_SAMPLES, rng), rng)
    noises = _Pool(lambda: sounds.noise(material.noises, material.talk, SCENE_SAMPLES, rng), rng)
    while True:
        if len(material.pairs) and rng.random() < PAIR_SHARE:
            powers = _as_recorded(sounds.looped(material.pairs.draw(rng), SCENE_SAMPLES, rng), rng)
        else:
            powers = _mixed(speeches.draw(), noises, rng)
        passed = np.ones_like(WIDTHS)
        if rng.random() < NARROW_SHARE:  # as from a telephone, or a recording at a lower rate
            passed[np.searchsorted(HERTZ, rng.uniform(3400, 7500)) :] = 1e-6
        noisy, clean, shared = (power * passed for power in powers)
        yield Scene(noisy, clean, shared, _random_unit(rng))


def _as_recorded(pair: np.ndarray, rng: np.random.Generator) -> Powers:
    """The clean side is brought to the level that its speech has in the noisy one."""
    clean, noisy = Sound.of(pair[:, 0]), Sound.of(pair[:, 1])
    shared = noisy.overlap(clean)
    gain = np.float32(_level(shared) / _level(clean.power))
    tone = _toned(noisy, SPEECH_TONE_DB, SPEECH_TILT_DB, rng)
    return noisy.power * tone, clean.power * (gain**2 * tone), shared * (gain * tone)


def _mixed(speech: Sound, noises: _Pool, rng: np.random.Generator) -> Powers:
    """With up to three noises, each fainter than the last."""
    kind = rng.random()
    tone = _toned(speech, SPEECH_TONE_DB, SPEECH_TILT_DB, rng) * (kind > SPEECHLESS_SHARE)
    clean = speech.power * tone
    if kind > 1 - CLEAN_SHARE:
        return clean, clean, clean
    noisy, shared, heard = clean.copy(), clean.copy(), [(speech, tone)]
    level = -rng.triangular(*SIGNAL_TO_NOISE_DB)
    for _ in range(rng.integers(1, 4)):
        noise = noises.draw()
        gains = _toned(noise, NOISE_TONE_DB, NOISE_TILT_DB, rng) * _ratio(level)
        # A silent sound's gains are so large that the product of two would overflow.
        overlaps = [noise.overlap(other) * np.sqrt(gains) * np.sqrt(its) for other, its in heard]
        noisy += noise.power * gains + 2 * sum(overlaps)
        shared += overlaps[0]
        heard.append((noise, gains))
        level -= rng.uniform(0, 14)
    kept = _without_own_noise(clean)
    return noisy.clip(0), clean * kept, shared * np.sqrt(kept)
