"""The numbers between samples and a network that takes features of them, for numpy and the C."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgernn.graph.spectra import Bands, Transform

HELD_LOG_BITS = 8  # fraction bits of a logarithm that waits for its clip's peak
ENCODING_SHIFTS = {"int16": 14, "int8": 21}  # with these, 2**30 is beyond either end of an input
SHARE_BITS = 14  # of a bin's share in the gain of the next band
OVERLAP_BITS = 4  # fraction bits of the samples that wait for later frames
GAIN_LIMIT, BIN_LIMIT = 32767, (1 << 29) - 1

SynthesisKind = Literal["band mask", "mask", "part mask", "complex mask", "spectrum"]


@dataclass(frozen=True, eq=False)
class Features:
    """From samples to a frame of int32 values, each of which stands for value * unit + zero."""

    sample_rate: int
    transform: Transform
    lead: int  # zeros before the first sample
    bands: Bands | None  # without them, the values are each bin's real and imaginary part
    units: np.ndarray
    zeros: np.ndarray
    is_planar: bool = False  # all real parts come first
    has_logs: bool = False  # or else a value is a band's sum, over 2**sum_shift
    sum_shift: int = 0
    # A clip's logarithms may be raised to `depth` under their peak, and counted from that peak.
    depth: int = 0
    is_relative: bool = False
    cosines: np.ndarray | None = None  # (values, bands) in Q15, which turn logarithms into cepstra
    # If above 0, each so many samples are a clip, which has `lead` zeros at either end.
    clip_samples: int = 0

    @property
    def width(self) -> int:
        return len(self.units)

    @property
    def needs_peak(self) -> bool:
        return bool(self.depth or self.is_relative)

    @property
    def clip_frames(self) -> int:
        return self.frames_in(self.clip_samples) if self.clip_samples else 0

    def frames_in(self, samples: int) -> int:
        """Of a recording of that length, with the zeros at its ends."""
        return max((samples + 2 * self.lead - self.transform.window) // self.transform.hop + 1, 0)


@dataclass(frozen=True, eq=False)
class Rescaling:
    """For each element. signal/audio.py encodes with it, and signal/synthesis.py decodes."""

    offsets: np.ndarray
    gains: np.ndarray
    shifts: np.ndarray


@dataclass(frozen=True, eq=False)
class Synthesis:
    """The way back from a network's outputs to samples."""

    kind: SynthesisKind
    decoding: Rescaling
    taper: np.ndarray  # undoes the front end's, where the frames overlap
    shift: int  # from a frame under that taper to OVERLAP_BITS, beside the frame's own shift
    is_planar: bool = False
    # For a band mask: each bin's band, and its share in the gain of the next one.
    lower_bands: np.ndarray | None = None
    shares: np.ndarray | None = None

    @property
    def limit(self) -> int:
        """Of a decoded value."""
        return BIN_LIMIT if self.kind == "spectrum" else GAIN_LIMIT


@dataclass(frozen=True, eq=False)
class Audio:
    """What a model adds to its network in order to take samples."""

    features: Features
    encoding: Rescaling
    synthesis: Synthesis | None = None

    @property
    def delay(self) -> int:
        """Samples from one that goes in to the same one as it comes out."""
        return self.features.transform.window
