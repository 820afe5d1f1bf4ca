"""Each library's way to make features of audio, as the tables of an integer front end."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgernn.formats.front_end import FrontEndSpec
from edgernn.graph import speech_bands
from edgernn.graph.audio import HELD_LOG_BITS, Features
from edgernn.graph.spectra import LOG_BITS, WEIGHT_ONE, Bands, Transform, hann, triangles

FULL_SCALE = 32768  # the sample that stands for 1
# Each is made from a Hann window.
TAPERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "hann": lambda x: x,
    "sqrt-hann": np.sqrt,
    "hamming": lambda x: 0.08 + 0.92 * x,
    "vorbis": lambda x: np.sin(np.pi / 2 * x),
    "rectangular": np.ones_like,
}
LOGS = {"log2": 1.0, "ln": math.log(2), "log10": math.log10(2), "db": 10 * math.log10(2)}  # of 2
CENTRES_WINDOW = ("librosa", "torch")  # within a longer FFT; the others put it at the start


def features_for(spec: FrontEndSpec) -> Features:
    transform = _transform(spec)
    lead = transform.window // 2 if spec.center else 0
    if spec.gives:  # whole hops more, so that the first sample is in as many frames as any other
        lead += (transform.window - 1 - lead) // transform.hop * transform.hop
    bin_unit = 2.0**-transform.spectrum_bits / FULL_SCALE
    units, bands, cosines, depth = np.full(2 * transform.bins, bin_unit), None, None, 0
    if spec.power:
        matrix = _band_matrix(spec, transform.bins)
        bands = Bands.of(matrix, spec.power, bin_unit, spec.add or 0, spec.floor or 0)
        units = bands.units
    if spec.log:
        of_two = LOGS[spec.log] * (2 if is_amplitude_db(spec) else 1)
        units = np.full(len(units), of_two / 2**LOG_BITS)
        depth = round((spec.top_db or 0) / of_two * 2**HELD_LOG_BITS)
    if spec.coefficients:
        cosines, sizes = _cosines(spec.coefficients, len(units), spec.like == "librosa")
        units = units[0] * sizes
    features = Features(
        sample_rate=spec.sample_rate,
        transform=transform,
        lead=lead,
        bands=bands,
        units=units,
        zeros=np.zeros(len(units)),
        is_planar=spec.parts == "planar",
        has_logs=bool(spec.log),
        depth=depth,
        is_relative=spec.ref == "max",
        cosines=cosines,
        clip_samples=spec.samples or 0,
    )
    mean, deviation = np.array(spec.mean or [0]), np.array(spec.deviation or [1])
    return replace(features, units=units / deviation, zeros=(features.zeros - mean) / deviation)


def is_amplitude_db(spec: FrontEndSpec) -> bool:
    """Whether a decibel is a twentieth of a power of ten. librosa's MFCCs always take a tenth."""
    return spec.log == "db" and spec.power == 1 and spec.kind != "mfcc"


def _transform(spec: FrontEndSpec) -> Transform:
    window = hann(spec.window)
    if spec.like == "tf.signal" and spec.window % 2:  # where its periodic window is not periodic
        window = np.append(hann(spec.window - 1), 0)
    taper = TAPERS[spec.taper](window)
    if spec.like in CENTRES_WINDOW:
        spare = spec.fft - spec.window
        taper = np.pad(taper, (spare // 2, spare - spare // 2))
    return Transform.of(spec.fft, spec.hop, taper)


def _band_matrix(spec: FrontEndSpec, bins: int) -> np.ndarray:
    """(bands, bins)"""
    if spec.kind == speech_bands.NAME:
        return speech_bands.MEANS / speech_bands.FLOOR
    if spec.kind == "spectrum":
        return np.eye(bins)
    assert spec.bands and spec.lowest_hz is not None and spec.highest_hz
    hertz = np.arange(bins) * spec.sample_rate / spec.fft
    if spec.like == "librosa":  # its triangles have straight sides in Hz
        ends = _mels(np.array([spec.lowest_hz, spec.highest_hz]), bool(spec.htk))
        corners = _hertz(np.linspace(ends[0], ends[1], spec.bands + 2), bool(spec.htk))
        areas = (corners[2:] - corners[:-2]) / 2 if spec.norm == "slaney" else np.ones(spec.bands)
        return triangles(corners, hertz) / areas[:, None]
    # TensorFlow's have straight sides in mels. It takes the last bin for half the rate.
    hertz = np.linspace(0, spec.sample_rate / 2, bins)
    ends = _mels(np.array([spec.lowest_hz, spec.highest_hz]), htk=True)
    matrix = triangles(np.linspace(ends[0], ends[1], spec.bands + 2), _mels(hertz, htk=True))
    if spec.like == "tensorflow":  # its Mfcc leaves out a bin that is close above the lowest edge
        matrix[:, : int(1.5 + spec.lowest_hz / hertz[1])] = 0
    return matrix


# Slaney's scale is linear up to 1 kHz, which is 15 mels, and then has 27 mels to a factor of 6.4.
_SLANEY_STEP = math.log(6.4) / 27


def _mels(hertz: np.ndarray, htk: bool) -> np.ndarray:
    if htk:
        return np.log1p(hertz / 700)
    return np.minimum(hertz, 1000) * 0.015 + np.log(np.maximum(hertz / 1000, 1)) / _SLANEY_STEP


def _hertz(mels: np.ndarray, htk: bool) -> np.ndarray:
    if htk:
        return 700 * np.expm1(mels)
    return np.minimum(mels, 15) / 0.015 * np.exp(np.maximum(mels - 15, 0) * _SLANEY_STEP)


def _cosines(count: int, bands: int, is_orthonormal: bool) -> tuple[np.ndarray, np.ndarray]:
    """The DCT-II in Q15, and what a sum of its products, each less 16 bits, is to be scaled by."""
    angles = np.pi / bands * np.outer(np.arange(count), np.arange(bands) + 0.5)
    sizes = np.full(count, math.sqrt(2 / bands) * 2**16 / WEIGHT_ONE)
    sizes[0] /= math.sqrt(2) if is_orthonormal else 1
    return np.rint(np.cos(angles) * WEIGHT_ONE).astype(np.int64), sizes
