"""Join a front end, and any way back to samples, to the formats of an integer network."""

from dataclasses import replace

import numpy as np

from edgernn.errors import InputError
from edgernn.formats.front_end import FrontEndSpec
from edgernn.graph import speech_bands
from edgernn.graph.audio import (
    BIN_LIMIT,
    ENCODING_SHIFTS,
    GAIN_LIMIT,
    OVERLAP_BITS,
    SHARE_BITS,
    Audio,
    Features,
    Rescaling,
    Synthesis,
    SynthesisKind,
)
from edgernn.graph.model import Encoding, IntegerModel
from edgernn.graph.spectra import TAPER_BITS, Transform
from edgernn.signal.conventions import features_for

MOST_GAIN_BITS = 14  # of a mask, so that 1 is held exactly
SAMPLE_BITS = 15
KINDS_WITH_PARTS: dict[str | None, SynthesisKind] = {
    "mask": "complex mask",
    "part-mask": "part mask",
    "spectrum": "spectrum",
}


def audio_for(model: IntegerModel, spec: FrontEndSpec, kind: SynthesisKind | None = None) -> Audio:
    """`kind` is what the network gives, if it ends short of what the model does."""
    features, encoding = features_for(spec), model.encodings[model.graph.inputs[0].name]
    if features.bands and not features.has_logs:  # the sums must fit, as far as the input goes
        largest = (_reach(encoding) + np.abs(features.zeros)) / features.units
        shift = np.ceil(np.log2(largest.max() / BIN_LIMIT))
        features = replace(features, sum_shift=int(shift.clip(0, 63)))
    synthesis = _synthesis(model, spec, features.transform, kind) if spec.gives else None
    return Audio(features, _encoding(features, encoding, ENCODING_SHIFTS[model.io]), synthesis)


def synthesis_kind(spec: FrontEndSpec, outputs: int) -> SynthesisKind:
    bins = spec.fft // 2 + 1
    if spec.kind == speech_bands.NAME and outputs == speech_bands.BANDS:
        return "band mask"
    if outputs == 2 * bins:
        return KINDS_WITH_PARTS[spec.gives]
    if outputs == bins and spec.gives == "mask":
        return "mask"
    wanted = f"{bins} gains, or " if spec.gives == "mask" else ""
    raise InputError(
        f"The model gives {outputs} values a frame, but a {spec.gives} has {wanted}{2 * bins} "
        f"values: a real and an imaginary part for each of {bins} bins."
    )


def _reach(encoding: Encoding) -> np.ndarray:
    """The largest size that each element can stand for."""
    return np.abs(encoding.offset) - encoding.low * encoding.scale.astype(float)


def _encoding(features: Features, encoding: Encoding, last_shift: int) -> Rescaling:
    units = features.units * 2.0**features.sum_shift
    factors = units / encoding.scale * 2.0 ** (16 + last_shift)
    shifts = np.ceil(np.log2(factors / GAIN_LIMIT)).clip(0, 30)
    gains = np.rint(factors / 2**shifts).clip(1, GAIN_LIMIT)
    offsets = np.rint((encoding.offset - features.zeros) / units).clip(-BIN_LIMIT, BIN_LIMIT)
    return Rescaling(*(x.astype(np.int64) for x in (offsets, gains, shifts)))


def _synthesis(
    model: IntegerModel, spec: FrontEndSpec, transform: Transform, kind: SynthesisKind | None
) -> Synthesis:
    port = model.graph.outputs[0]
    kind, encoding = kind or synthesis_kind(spec, port.width), model.encodings[port.name]
    if kind == "spectrum":
        # As if the outputs were int16 in any case, since a gain has 15 bits.
        bits = int(np.log2(BIN_LIMIT / _reach(replace(encoding, low=-32768)).max()) // 1) - 1
        spectrum_bits = bits - SAMPLE_BITS
    else:
        bits = min(int(np.log2((GAIN_LIMIT + 1) / _reach(encoding).max()) // 1), MOST_GAIN_BITS)
        spectrum_bits = transform.spectrum_bits + bits - 16
    factors = 2 * encoding.scale.astype(float) * 2.0**bits
    shifts = np.floor(np.log2(GAIN_LIMIT / factors)).clip(0, 31)
    gains = np.rint(factors * 2**shifts).clip(0, GAIN_LIMIT)
    offsets = np.rint(encoding.offset.astype(float) * 2.0**bits)
    decoding = Rescaling(*(x.astype(np.int64) for x in (offsets, gains, shifts)))

    # See signal.spectra.inverses for the size and the signs of the values that this tapers.
    taper = transform.taper / (1 << TAPER_BITS) / transform.coverage / transform.points
    taper_bits = int(np.log2(GAIN_LIMIT / taper.max()))
    taper = np.rint(taper * 2.0**taper_bits).astype(np.int64) * np.resize([1, -1], len(taper))
    shift = spectrum_bits - (transform.scaled_bits + 2) + (taper_bits - 16) - OVERLAP_BITS
    synthesis = Synthesis(kind, decoding, taper, shift, is_planar=spec.parts == "planar")
    if kind != "band mask":
        return synthesis
    places = np.arange(speech_bands.BANDS) @ speech_bands.MATRIX  # of each bin, among the bands
    lower = places.astype(np.int64).clip(max=speech_bands.BANDS - 2)
    shares = np.rint((places - lower) * (1 << SHARE_BITS)).astype(np.int64)
    return replace(synthesis, lower_bands=lower, shares=shares)
