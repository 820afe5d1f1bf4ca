"""Stretches of speech and of noise to train on. Each is float32, at no particular level."""

from collections.abc import Sequence

import numpy as np
import soxr

from edgernn.graph.speech_bands import SAMPLE_RATE

SPEECH_SPEEDS, NOISE_SPEEDS = (0.84, 1.18), (0.6, 1.5)  # which move pitch and formants alike
LEADING_PAUSE_SHARE, LONGEST_PAUSE_SECONDS = 0.6, 0.9
SPEECH_ECHO_SHARE, NOISE_ECHO_SHARE = 0.15, 0.3
TALKERS = (4, 14)  # in babble; fewer would pass for the speech that is to be kept
# How often a noise is of each kind.
NOISE_SHARES = {"recorded": 0.5, "hiss": 0.2, "babble": 0.14, "clatter": 0.08, "tones": 0.08}


class Recordings:
    """int16 recordings, of which those in a small group are drawn more often than their share."""

    def __init__(self, recordings: Sequence[tuple[np.ndarray, str]]) -> None:
        self._samples = [samples for samples, _ in recordings]
        lengths = np.array([len(samples) for samples in self._samples], float)
        _, groups = np.unique([group for _, group in recordings], return_inverse=True)
        self._cumulative = np.cumsum(lengths / np.sqrt(np.bincount(groups, lengths))[groups])

    def __len__(self) -> int:
        return len(self._samples)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        place = rng.uniform(0, self._cumulative[-1])
        return self._samples[int(np.searchsorted(self._cumulative, place))]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _at_speed(samples: np.ndarray, speed: float, length: int) -> np.ndarray:
    changed = soxr.resample(samples.astype(np.float32), speed, 1, quality="MQ")[:length]
    return np.pad(changed, (0, length - len(changed)))


def looped(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """From a random place. A recording that is too short goes round."""
    if len(samples) >= length:
        return samples[rng.integers(len(samples) - length + 1) :][:length]
    return samples[(rng.integers(len(samples)) + np.arange(length)) % len(samples)]


def _in_a_room(sound: np.ndarray, echo_db: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """With an echo that dies away by 60 dB in up to 0.7 s, at a level against the direct sound."""
    taps = round(rng.uniform(0.12, 0.7) * SAMPLE_RATE)
    response = rng.standard_normal(taps, np.float32) * np.geomspace(1, 1e-3, taps, dtype=np.float32)
    response *= 10 ** (rng.uniform(*echo_db) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = -(-(len(sound) + taps) // 8192) * 8192
    return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[: len(sound)]


def _from_a_lull(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `length` samples, from the quietest of a few places, so that no word is cut."""
    starts = rng.integers(max(len(samples) - length // 2, 1), size=6)
    loudness = [np.abs(samples[start : start + 400].astype(np.int32)).mean() for start in starts]
    return samples[starts[np.argmin(loudness)] :][:length]


def speech(recordings: Recordings, length: int, rng: np.random.Generator) -> np.ndarray:
    """One speaker, with pauses."""
    recording, speed = recordings.draw(rng), _log_uniform(rng, *SPEECH_SPEEDS)
    talk = np.zeros(round(length * speed), np.float32)
    place = 0
    while place < len(talk):
        if place or rng.random() < LEADING_PAUSE_SHARE:
            place += round(rng.uniform(0, LONGEST_PAUSE_SECONDS) * SAMPLE_RATE)
        piece = _from_a_lull(recording, round(rng.uniform(0.4, 1.4) * length), rng)
        room = talk[place : place + len(piece)]
        edges = np.minimum(np.arange(len(room)), len(piece) - np.arange(len(room)))
        room[:] = piece[: len(room)] * np.minimum(edges / 200, 1)  # a cut would click
        place += len(piece)
    sound = _at_speed(talk, speed, length)
    return _in_a_room(sound, (-22, -4), rng) if rng.random() < SPEECH_ECHO_SHARE else sound


def noise(
    noises: Recordings, talk: Recordings, length: int, rng: np.random.Generator
) -> np.ndarray:
    """A recorded noise, or a made-up one of a kind that the recordings may lack."""
    match rng.choice(list(NOISE_SHARES), p=list(NOISE_SHARES.values())):
        case "hiss":
            return _hiss(length, rng)
        case "babble":
            return _in_a_room(_babble(talk, length, rng), (-3, 15), rng)
        case "clatter":
            sound = _clatter(length, rng)
        case "tones":
            sound = _tones(length, rng)
        case _:
            speed = _log_uniform(rng, *NOISE_SPEEDS)
            sound = _at_speed(looped(noises.draw(rng), round(length * speed), rng), speed, length)
    return _in_a_room(sound, (-10, 10), rng) if rng.random() < NOISE_ECHO_SHARE else sound


def _wandering(length: int, hertz: float, rng: np.random.Generator) -> np.ndarray:
    """A random curve of deviation about 1, which turns so many times a second."""
    knots = rng.standard_normal(2 + int(hertz * length / SAMPLE_RATE))
    places = np.linspace(0, len(knots) - 1, length // 64 + 1)
    return np.interp(places, np.arange(len(knots)), knots).astype(np.float32).repeat(64)[:length]


def _hiss(length: int, rng: np.random.Generator) -> np.ndarray:
    """Noise with a few resonances, steady as a fan's or swelling as traffic's."""
    spectrum = rng.standard_normal(2 * (length // 2 + 1), np.float32).view(np.complex64)
    knots = rng.normal(0, rng.uniform(0, 0.6), rng.integers(8, 60))
    places = np.sqrt(np.linspace(0, 1, len(spectrum))) * (len(knots) - 1)
    spectrum *= np.exp(np.interp(places, np.arange(len(knots)), knots))
    swell = rng.uniform(-0.3, 0.8) * _wandering(length, _log_uniform(rng, 0.3, 10), rng)
    return np.fft.irfft(spectrum, length) * np.exp(swell)


def _babble(talk: Recordings, length: int, rng: np.random.Generator) -> np.ndarray:
    total = np.zeros(length, np.float32)
    for _ in range(rng.integers(*TALKERS)):
        voice = looped(talk.draw(rng), length, rng).astype(np.float32)
        total += voice * np.float32(rng.uniform(0.4, 1) / (voice.std() + 1))
    return total


def _clatter(length: int, rng: np.random.Generator) -> np.ndarray:
    """Knocks that ring, as keys, steps and dishes do."""
    taps = SAMPLE_RATE // 4
    time = np.arange(taps, dtype=np.float32) / SAMPLE_RATE
    total, lowest = np.zeros(length + taps, np.float32), _log_uniform(rng, 80, 3000)
    for _ in range(rng.integers(1, 4)):
        hertz = np.geomspace(lowest, 7500, 100, dtype=np.float32)[rng.integers(100, size=(5, 1))]
        knock = np.sin(2 * np.pi * hertz * time).mean(axis=0) * _log_uniform(rng, 0.1, 10)
        knock *= np.exp(-time / _log_uniform(rng, 0.005, 0.06))
        burst = np.exp(-time / _log_uniform(rng, 0.001, 0.03))
        count = 1 + rng.poisson(_log_uniform(rng, 0.5, 6) * length / SAMPLE_RATE)
        for start in rng.integers(length, size=count):
            hit = knock + burst * rng.standard_normal(taps, np.float32)
            total[start : start + taps] += hit * rng.lognormal(0, 0.6)
    return total[:length]


def _tones(length: int, rng: np.random.Generator) -> np.ndarray:
    """Harmonics: a steady hum or engine, or notes and beeps that come and go."""
    total, is_steady = np.zeros(length, np.float32), rng.random() < 0.5
    for _ in range(1 if is_steady else rng.integers(3, 12)):
        pitch = _log_uniform(rng, 25, 400) if is_steady else _log_uniform(rng, 60, 3000)
        size = length if is_steady else min(round(_log_uniform(rng, 0.1, 2) * SAMPLE_RATE), length)
        harmonics = np.arange(1, min(int(7500 / pitch), int(rng.integers(2, 60))) + 1)
        spectrum = np.zeros(1025, np.complex64)  # of one period
        sizes = rng.lognormal(0, 0.8, len(harmonics)) / harmonics ** rng.uniform(0.3, 2)
        spectrum[harmonics] = sizes * np.exp(2j * np.pi * rng.random(len(harmonics)))
        drift = 1 + _log_uniform(rng, 1e-4, 0.02) * is_steady * _wandering(size, 1, rng)
        turns = np.cumsum(drift, dtype=float) * (pitch / SAMPLE_RATE)
        tone = np.fft.irfft(spectrum)[(turns * 2048).astype(int) % 2048]
        fading = 0 if is_steady else rng.uniform(0, 5)
        total[rng.integers(length - size + 1) :][:size] += tone * np.exp(
            np.linspace(0, -fading, size, dtype=np.float32)
        )
    return total
