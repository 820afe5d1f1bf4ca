"""Vary measurements as another sensor, worn another way by someone else, would see them."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from edgernn.data.names import plain
from edgernn.data.tables.sequences import Sequences
from edgernn.errors import InputError
from edgernn.tasks.sequences.batches import Spread

# How far --augment 1 varies a sequence. Levels are in standard deviations of each feature.
GAIN, OFFSET, NOISE, SPEED, SHIFT = 0.15, 0.15, 0.1, 0.12, 0.03
TILT = np.radians(30)  # at most, away from the axis of --rotate
NOISE_SAMPLES = 20_000  # pairs of rows
MEDIAN_OF_NORMAL = 0.6745  # the median of |x|, where x is standard normal
ANGLE_NAMES = r"(?<![a-z])(roll|pitch|yaw|heading|azimuth)(?![a-z]|.*rate)"


@dataclass(frozen=True)
class Variation:
    """The options of these names, once the task has filled in those that were left open."""

    augment: float = 0.0
    rotate: str | None = None  # an axis, or "any"
    mirror: Sequence[str] = ()
    vigour: float = 0.0
    sensor_noise: float = 0.0  # more noise, as a multiple of what each column already has


class Augmenter:
    """Takes and gives (sequences, steps, features). Padding stays as it is."""

    def __init__(
        self,
        variation: Variation,
        sequences: Sequences,
        columns: list[str],
        spread: Spread,
        seed: int,
    ) -> None:
        self._variation, self._sequences, self._spread = variation, sequences, spread
        self._rng = np.random.default_rng([seed, 1])  # not the stream that draws the batches
        names = list(map(plain, columns))
        self._vectors = vector_columns(names)
        if variation.rotate and not len(self._vectors):
            raise InputError("--rotate needs columns that come in threes, such as ax, ay and az.")
        mirrored = list(map(plain, variation.mirror))
        if unknown := [name for name in mirrored if name not in names]:
            raise InputError(f"--mirror names {unknown[0]!r}, which is not a feature.")
        self._angles = np.array([bool(re.search(ANGLE_NAMES, name)) for name in names], bool)
        self._mirrored = np.isin(names, mirrored)
        self._noise = noise_in(sequences) if variation.sensor_noise else None
        self._gain = self._offset = np.zeros(())  # of each sequence in the last batch

    def __call__(self, original: np.ndarray, reset: np.ndarray | None = None) -> np.ndarray:
        """With carried state, a stream keeps its gain and offset until it is `reset`."""
        variation, rng, x = self._variation, self._rng, original
        if not any(astuple(variation)):
            return original
        is_real = (original != self._sequences.padding).any(axis=2, keepdims=True)
        if self._sequences.rule == "whole" and self._sequences.padding is None:
            x = self._retimed(x)
        if variation.vigour:
            mean = x.mean(axis=1, keepdims=True, where=is_real)
            x = mean + (x - mean) * np.exp(rng.normal(0, variation.vigour, (len(x), 1, 1)))
        if variation.mirror:
            x = np.where(self._mirrored & (rng.random((len(x), 1, 1)) < 0.5), -x, x)
        if variation.rotate:
            x = self._rotated(x, variation.rotate)
        if variation.augment:
            x = self._miscalibrated(x, variation.augment, reset)
        if self._noise is not None:
            x = x + rng.standard_normal(x.shape, np.float32) * variation.sensor_noise * self._noise
        return np.where(is_real, x, original).astype(np.float32)

    def _retimed(self, x: np.ndarray) -> np.ndarray:
        """Each sequence is played faster or slower about its middle, and shifted a little."""
        count, steps, _ = x.shape
        most_speed = max(SPEED * self._variation.augment, self._variation.vigour)  # a logarithm
        most_shift = SHIFT * self._variation.augment  # a share of the length
        speed = self._rng.uniform(-most_speed, most_speed, (count, 1))
        shift = self._rng.uniform(-most_shift, most_shift, (count, 1))
        times = (np.arange(steps) - steps / 2) * np.exp(speed) + steps * (0.5 + shift)
        return x[np.arange(count)[:, None], np.rint(times.clip(0, steps - 1)).astype(int)]

    def _rotated(self, x: np.ndarray, about: str) -> np.ndarray:
        """Each sequence gets one rotation for all its vectors."""
        rng, count = self._rng, len(x)
        axes = rng.normal(size=(count, 3))
        if about != "any":
            axes = np.tile(np.eye(3)["xyz".index(about)], (count, 1))
        tilt = _rotations(rng.normal(size=(count, 3)), rng.uniform(-TILT, TILT, count))
        turn = tilt @ _rotations(axes, rng.uniform(-np.pi, np.pi, count))
        turned = x.copy()
        turned[..., self._vectors] = x[..., self._vectors] @ turn[:, None]
        # Angles of the pose would now contradict the vectors, so they come from another sequence.
        turned[..., self._angles] = x[rng.permutation(count)][..., self._angles]
        return turned

    def _miscalibrated(
        self, x: np.ndarray, strength: float, reset: np.ndarray | None
    ) -> np.ndarray:
        rng, mean, shape = self._rng, self._spread.mean, (len(x), 1, x.shape[2])
        gain = rng.normal(0, GAIN * strength, shape)
        offset = rng.normal(0, OFFSET * strength, shape)
        if reset is not None:
            gain = np.where(reset[:, None, None], gain, self._gain)
            offset = np.where(reset[:, None, None], offset, self._offset)
            self._gain, self._offset = gain, offset
        noise = rng.standard_normal(x.shape, np.float32) * NOISE * strength
        return mean + (x - mean) * np.exp(gain) + (offset + noise) * self._spread.deviation


def noise_in(recordings: Sequences) -> np.ndarray:
    """The standard deviation of each column's white noise, from its changes between rows.

    Medians keep a steady trend, a counter and the odd jump from counting as noise.
    """
    pairs = recordings.cut(2, 1).thinned(NOISE_SAMPLES)
    x = pairs.batch(np.arange(len(pairs)), 2)[0]
    changes = x[:, 1] - x[:, 0]
    typical = np.median(np.abs(changes - np.median(changes, axis=0)), axis=0)
    return typical / MEDIAN_OF_NORMAL / np.sqrt(2)  # a change holds the noise of two rows


def vector_columns(names: list[str]) -> np.ndarray:
    """The indices (vectors, 3) of the columns whose names differ only in an x, a y and a z."""
    triples = [
        [name[:place] + axis + name[place + 1 :] for axis in "xyz"]
        for name in names
        for place, letter in enumerate(name)
        if letter == "x"
    ]
    complete = [triple for triple in triples if set(triple) <= set(names)]
    return np.array([[names.index(name) for name in triple] for triple in complete])


def _rotations(axes: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Rodrigues' formula."""
    cross = np.cross((axes / np.linalg.norm(axes, axis=1, keepdims=True))[:, None], np.eye(3))
    angles = angles[:, None, None]
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * cross @ cross
