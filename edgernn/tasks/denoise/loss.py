"""How bad a denoiser's gains are, from the powers of the bands alone."""

from typing import Any

import numpy as np
from keras import ops

from edgernn.graph.speech_bands import MATRIX, MEANS, SAMPLE_RATE, WINDOW
from edgernn.tasks.denoise.scenes import HERTZ, WIDTHS, Scene

COMPRESSION = 0.3  # magnitudes are compared to this power, which is about how loud they sound
PHASE_WEIGHT = 0.3
REMOVED_SPEECH_WEIGHT = 0.5  # on top of the weight that any error has
SPECTRAL_WEIGHT, DISTURBANCE_WEIGHT, ENVELOPE_WEIGHT = 60.0, 1.0, 6.0
SYLLABLE_FRAMES = 16  # a batch's steps must be a multiple of twice this
TINY = 1e-9

# The ear's scale, in cells of equal width, and the quietest sound that it hears in each.
CELLS, TOP_BARK = 48, 21.3
_fine_hertz = (np.arange(8 * len(MATRIX.T)) / 8 - 0.5).clip(0) * SAMPLE_RATE / WINDOW
_barks = 13 * np.arctan(0.00076 * _fine_hertz) + 3.5 * np.arctan((_fine_hertz / 7500) ** 2)
_in_cell = np.eye(CELLS)[(_barks / TOP_BARK * CELLS).astype(int).clip(0, CELLS - 1)]
_khz = (_fine_hertz @ _in_cell / _in_cell.sum(axis=0)) / 1000
THRESHOLDS = (10 ** ((3.64 * _khz**-0.8 - 8) / 10)).clip(0.3, 1e6).astype(np.float32)
LISTENING_LEVEL = 2e9  # of speech at level 1, in the units of those thresholds
_above_100_hz = _fine_hertz**4 / (_fine_hertz**4 + 100**4)
TO_CELLS = (LISTENING_LEVEL * MATRIX.repeat(8, axis=1) * _above_100_hz / 8 @ _in_cell).astype("f")
CELL_BARKS = TOP_BARK / CELLS

# A band's bins also get some of its neighbours' gains.
SPREAD = (MATRIX @ MEANS.T).astype(np.float32)
BAND_WEIGHTS = np.sqrt(WIDTHS) / np.sqrt(WIDTHS).sum()
_thirds = np.rint(3 * np.log2(HERTZ.clip(1) / 150))  # of an octave, from 150 Hz to 4 kHz
TO_THIRDS = ((_thirds[:, None] == np.arange(15)) * WIDTHS[:, None]).astype(np.float32)


def targets_of(scene: Scene) -> np.ndarray:
    """(frames, 3 * bands): the noisy and the clean power, and the cosine between their phases."""
    cosine = scene.shared / (np.sqrt(scene.noisy * scene.clean) + TINY)
    return np.hstack([scene.noisy, scene.clean, cosine])


def loss(targets: Any, gains: Any) -> Any:
    """For each sequence."""
    noisy, clean, cosine = ops.split(targets, 3, axis=-1)
    cleaned = ops.square(gains @ SPREAD) * noisy
    return (
        SPECTRAL_WEIGHT * _spectral_error(cleaned, clean, cosine)
        + DISTURBANCE_WEIGHT * disturbance(cleaned @ TO_CELLS, clean @ TO_CELLS)
        + ENVELOPE_WEIGHT * _envelope_error(cleaned @ TO_THIRDS, clean @ TO_THIRDS)
    )


def _power(x: Any, exponent: float) -> Any:
    """Several times quicker than ops.power, and so is its gradient."""
    return ops.exp(exponent * ops.log(x + TINY))


def _spectral_error(cleaned: Any, clean: Any, cosine: Any) -> Any:
    given, wanted = _power(cleaned, COMPRESSION / 2), _power(clean, COMPRESSION / 2)
    error = ops.square(given - wanted) + REMOVED_SPEECH_WEIGHT * ops.square(
        ops.relu(wanted - given)
    )
    error += given * (2 * PHASE_WEIGHT * wanted * (1 - cosine))
    return ops.sum(ops.mean(error, axis=1) * BAND_WEIGHTS, axis=-1)


def _loudness(cells: Any) -> Any:
    """Zwicker's law, in sones."""
    above = ops.relu(_power(0.5 + cells * (0.5 / THRESHOLDS), 0.23) - 1)
    return above * (0.19 * (2 * THRESHOLDS) ** 0.23)


def _over_time(frames: Any) -> Any:
    """The worst frames of a syllable stand for it, and the worse syllables count more."""
    syllables = ops.reshape(ops.minimum(frames, 45), (frames.shape[0], -1, SYLLABLE_FRAMES))
    squares = ops.square(syllables)
    worst = _power(ops.mean(squares * ops.square(squares), axis=2), 1 / 3)
    return ops.sqrt(ops.mean(worst, axis=1))


def disturbance(cleaned: Any, clean: Any) -> Any:
    """The audible difference, after the method of ITU-T P.862: about 4.5 less a raw PESQ score.

    It forgives a change of level, and minds added sound more than missing sound.
    """
    total = ops.sum(clean, axis=-1, keepdims=True)
    cleaned *= ops.clip((total + 5e3) / (ops.sum(cleaned, axis=-1, keepdims=True) + 5e3), 3e-4, 5)
    given, wanted = _loudness(cleaned), _loudness(clean)
    heard = ops.relu(ops.abs(given - wanted) - 0.25 * ops.minimum(given, wanted))
    added = _power((cleaned + 50) / (clean + 50), 1.2)
    added = ops.minimum(added, 12) * ops.clip(added - 2.5, 0, 1)
    emphasis = _power((total[..., 0] + 1e5) / 1e7, -0.04)  # on quiet frames
    any_change = ops.sqrt(ops.sum(ops.square(heard), axis=-1) * TOP_BARK + TINY) * CELL_BARKS
    additions = ops.sum(heard * added, axis=-1) * CELL_BARKS
    return 0.1 * _over_time(emphasis * any_change) + 0.031 * _over_time(emphasis * additions)


def _envelope_error(cleaned: Any, clean: Any) -> Any:
    """1 less the correlation of the bands' envelopes over half a second, which words depend on."""

    def swings(power: Any) -> Any:
        shape = power.shape[0], -1, 2 * SYLLABLE_FRAMES, power.shape[-1]
        envelopes = ops.reshape(ops.sqrt(power + TINY), shape)
        return envelopes - ops.mean(envelopes, axis=2, keepdims=True)

    given, wanted = swings(cleaned), swings(clean)
    energy = ops.sum(ops.square(wanted), axis=2)
    sizes = ops.sqrt(ops.sum(ops.square(given), axis=2) * energy + TINY)
    has_speech = ops.cast(ops.sum(energy, axis=-1, keepdims=True) > 0.01, "float32")
    return ops.mean(has_speech * (1 - ops.sum(given * wanted, axis=2) / sizes), axis=(1, 2))
