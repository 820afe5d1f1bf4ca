"""What turns samples into a model's input, as a trained model and an export folder keep it."""

from edgernn.formats.record import Record, optional
from edgernn.graph import speech_bands


class FrontEndSpec(Record):
    """Every key of a front end's file, with the library's defaults filled in.

    docs/front-ends.md explains each. One that does not apply to the kind is None.
    """

    kind: str
    like: str
    sample_rate: int
    window: int
    hop: int
    fft: int
    taper: str
    center: bool
    power: int | None = optional()
    bands: int | None = optional()
    lowest_hz: float | None = optional()
    highest_hz: float | None = optional()
    htk: bool | None = optional()
    norm: str | None = optional()
    log: str | None = optional()
    add: float | None = optional()
    floor: float | None = optional()
    ref: str | None = optional()
    top_db: float | None = optional()
    coefficients: int | None = optional()
    mean: list[float] | None = optional()
    deviation: list[float] | None = optional()
    parts: str | None = optional()
    first_axis: str | None = optional()
    samples: int | None = optional()
    gives: str | None = optional()


DENOISER = FrontEndSpec(
    kind=speech_bands.NAME,
    like="edgernn",
    sample_rate=speech_bands.SAMPLE_RATE,
    window=speech_bands.WINDOW,
    hop=speech_bands.HOP,
    fft=speech_bands.WINDOW,
    taper="sqrt-hann",
    center=False,
    power=2,
    log="log2",
    add=1.0,
    gives="mask",
)
