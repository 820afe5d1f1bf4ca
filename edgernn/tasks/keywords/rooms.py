"""Other voices, rooms and microphones, made on a batch of (rows, frames, BANDS) features."""

import numpy as np

from edgernn.tasks.keywords.levels import BANDS, FRAME_RATE

WARP = 1.7  # bands by which a vocal tract of another length moves the highest formants, at most
WOBBLE = 0.5  # bands by which each formant also moves by itself, as a standard deviation
SWELL_DB, SWELL_FRAMES = 4.0, 8  # a speaker's loudness wanders by this deviation, and this fast
ECHO_SHARE, NOISY_SHARE, CLIPPED_SHARE, SUPPRESSED_SHARE = 0.45, 0.7, 0.08, 0.12  # of rows
ECHO_SECONDS = (0.1, 0.9)  # to die away by 60 dB
ECHO_DB = (-12.0, 8.0)  # all of the echo, against the direct sound
SIGNAL_TO_NOISE_DB = (2.0, 38.0)
CLIPPED_DB = (3, 18)  # how far the loudest frame is over what the microphone can take
SPLATTER_DB = (-28, -20)  # what clipping adds to the lowest band, against that limit
SUPPRESSED_DB = (-25, -8)  # what a noise suppressor takes off each band, against the band's mean
LEAST_KEPT = 1e-3  # the share of a band's energy that a suppressor always leaves
GAIN_DB = (-40.0, 0.0, 18.0)  # least, likeliest and most
TONE_DB = 3.0  # the standard deviation of a microphone's response
# A microphone's response falls outside two bands, of which either may lie beyond those heard.
LOWEST_BAND, HIGHEST_BAND, FALL_DB = (-6, 5), (21, 48), (1, 8)  # the fall is for each band
KNOTS = 6  # that a random smooth curve over the bands goes through
MASKS = 1  # for each row, of bands and of frames, as in SpecAugment
WIDEST_MASK = 4  # bands
LONGEST_MASK = 3  # frames
QUIETEST_SIGNAL = 1e5  # energy of a frame; noise is set against at least this

_BANDS = np.arange(BANDS, dtype=np.float32)
# Stretching all frequencies alike moves the low mel bands least.
STRETCH = 1 - np.exp(-(_BANDS + 2) / 13)


def warped(features: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each band takes what lies `shifts` bands higher."""
    sources = (_BANDS + shifts).clip(0, BANDS - 1).astype(np.float32)
    interpolation = (1 - np.abs(_BANDS[:, None] - sources[..., None, :])).clip(0)
    result: np.ndarray = features @ interpolation
    return result


def random_warps(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Shifts for `warped`, each as from another speaker."""
    length = rng.uniform(-WARP, WARP, (rows, 1))
    return (length + WOBBLE * _curves(rows, BANDS, KNOTS, rng)) * STRETCH


def recorded(sound: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From the energies of a sound and of a noise to the features that some device would have."""
    rows, frames = len(sound), sound.shape[1]

    def random_rows(share: float) -> np.ndarray:
        return np.flatnonzero(rng.random(rows) < share)

    sound *= decibels(SWELL_DB * _curves(rows, frames, frames // SWELL_FRAMES + 1, rng))[..., None]
    _echo(sound, random_rows(ECHO_SHARE), rng)
    signal = np.maximum(sound.sum(axis=(1, 2)) / frames, QUIETEST_SIGNAL)
    noise_energy = signal / decibels(rng.uniform(*SIGNAL_TO_NOISE_DB, rows))
    gain = noise_energy / np.maximum(noise.sum(axis=(1, 2)) / frames, 1)
    gain = np.where(rng.random(rows) < NOISY_SHARE, gain, 0)
    sound += noise * gain.astype(np.float32)[:, None, None]
    _clip(sound, random_rows(CLIPPED_SHARE), rng)
    _suppress(sound, random_rows(SUPPRESSED_SHARE), rng)
    sound *= decibels(_responses(rows, rng))[:, None]
    sound += 1
    return _masked(np.log2(sound, out=sound), rng)


def decibels(level: np.ndarray) -> np.ndarray:
    """As a ratio of energies."""
    return (10 ** (level / 10)).astype(np.float32)


def _curves(rows: int, length: int, knots: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth random curves, each through `knots` values with a standard deviation of 1."""
    distances = np.linspace(0, knots - 1, length) - np.arange(knots)[:, None]
    curves: np.ndarray = rng.normal(size=(rows, knots)) @ (1 - np.abs(distances)).clip(0)
    return curves


def _responses(rows: int, rng: np.random.Generator) -> np.ndarray:
    """(rows, BANDS) decibels: each microphone's gain, tone and range."""
    lowest, highest = (rng.uniform(*bands, (rows, 1)) for bands in (LOWEST_BAND, HIGHEST_BAND))
    outside = np.maximum(lowest - _BANDS, _BANDS - highest).clip(0)
    tone = TONE_DB * _curves(rows, BANDS, KNOTS, rng) - outside * rng.uniform(*FALL_DB, (rows, 1))
    return np.asarray(tone + rng.triangular(*GAIN_DB, (rows, 1)))


def _echo(sound: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> None:
    """Adds a reverberation to those rows. The highest bands die away twice as fast."""
    seconds = rng.uniform(*ECHO_SECONDS, (len(rows), 1))
    decay = decibels(-60 / FRAME_RATE / seconds * (1 + _BANDS / BANDS))  # in one frame
    dry = sound[rows].swapaxes(0, 1).copy()
    tail = dry * (decibels(rng.uniform(*ECHO_DB, (len(rows), 1))) * (1 - decay))
    for frame in range(1, len(tail)):
        tail[frame] += tail[frame - 1] * decay
    # An echo is many reflections, whose sum is as uneven as noise is.
    dry += tail * (0.4 + 1.2 * rng.random(tail.shape, np.float32))
    sound[rows] = dry.swapaxes(0, 1)


def _clip(sound: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> None:
    """A microphone that clips holds the loudest frames down, and spreads them over all bands."""
    energy = sound[rows].sum(axis=2, keepdims=True) + 1
    limit = energy.max(axis=1, keepdims=True) / decibels(
        rng.uniform(*CLIPPED_DB, (len(rows), 1, 1))
    )
    kept = np.minimum(limit / energy, 1)
    spread = decibels(rng.uniform(*SPLATTER_DB, (len(rows), 1, 1)) - _BANDS * 0.3)
    sound[rows] = sound[rows] * kept + limit * (1 - kept) * spread


def _suppress(sound: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> None:
    """A noise suppressor or a codec takes away the faint parts of speech with the noise."""
    heard = sound[rows]
    share = decibels(rng.uniform(*SUPPRESSED_DB, (len(rows), 1, 1)))
    sound[rows] = np.maximum(heard - share * heard.mean(axis=1, keepdims=True), heard * LEAST_KEPT)


def _masked(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows, frames, _ = features.shape

    def hidden(length: int, most: int) -> np.ndarray:
        offsets = np.arange(length) - rng.integers(length, size=(MASKS, rows, 1))
        widths = rng.integers(most + 1, size=(MASKS, rows, 1))
        return np.asarray(((offsets >= 0) & (offsets < widths)).any(axis=0))

    mask = hidden(frames, LONGEST_MASK)[:, :, None] | hidden(BANDS, WIDEST_MASK)[:, None]
    return np.where(mask, features.mean(axis=1, keepdims=True), features)
