"""The C and the prices of a Fourier transform and its bands, for the parts that use them."""

from dataclasses import dataclass, replace

from edgernn.graph.spectra import Bands, Transform
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode


@dataclass(frozen=True)
class _Prices:
    """Instructions, fitted to QEMU's counts with gcc 12, and then bytes of code."""

    first_pass: float  # for each point
    later_pass: float
    odd_leg: float  # of a pass with an odd radix, for each leg of its butterfly
    odd_twiddles: float  # which a first pass saves
    around: float  # the taper and the parting
    power_weight: float
    magnitude_weight: float
    magnitude: float
    band: float
    pass_bytes: int
    other_bytes: int


PRICES = {
    "thumb1": _Prices(20, 48, 25, 37, 56, 74, 30, 150, 150, 110, 1100),
    "thumb2": _Prices(9.5, 18, 7.3, 11, 18, 11, 6, 44, 48, 230, 600),
    "dsp": _Prices(9.5, 15, 6.4, 9, 16, 10, 6, 38, 48, 220, 560),
    "helium": _Prices(2.7, 4.3, 6.4, 9, 6.6, 9, 5, 36, 46, 240, 560),
    "rv32": _Prices(9.5, 21, 8.5, 12, 19, 17, 10, 72, 80, 250, 800),
}
ODD_LEG_BYTES, SPELT_OUT_RADIX = 110, 7
TAPER_SHARE = 0.4  # of `around`


def _prices(kernel: Kernel, transform: Transform) -> _Prices:
    is_scalar = kernel.name == "helium" and not transform.has_even_columns
    return PRICES.get("dsp" if is_scalar else kernel.name, PRICES["thumb2"])


def added_to(code: PartCode, transform: Transform, bands: Bands | None) -> PartCode:
    """With edgernn_transform, edgernn_inverse and any edgernn_bands."""
    code = replace(
        code,
        headers=(*code.headers, "fft"),
        inner_headers=(*code.inner_headers, "complex", "butterfly", "fft_helium"),
        generated=code.generated | {"src/edgernn_fft_tables.h": "fft_tables.h"},
        tables=(*code.tables, "FFT"),
        values=code.values | {"transform": transform},
    )
    if bands is None:
        return code
    return replace(
        code,
        headers=(*code.headers, "bands"),
        generated=code.generated | {"src/edgernn_band_tables.h": "band_tables.h"},
        tables=(*code.tables, "BANDS"),
        values=code.values | {"bands": bands},
    )


def transform_instructions(kernel: Kernel, transform: Transform, is_tapered: bool = True) -> float:
    """For one frame, in either direction."""
    prices = _prices(kernel, transform)
    per_point = prices.around * (1 if is_tapered else 1 - TAPER_SHARE)
    for each in transform.passes:
        if each.radix % 2:
            per_point += prices.odd_leg * each.radix - prices.odd_twiddles * (each.span == 1)
        else:
            whole = prices.first_pass if each.span == 1 else prices.later_pass
            per_point += whole if each.radix == 4 else 0.75 * whole
    return per_point * transform.complex_points


def band_instructions(kernel: Kernel, transform: Transform, bands: Bands) -> float:
    prices = _prices(kernel, transform)
    sums = prices.power_weight * len(bands.weights)
    if bands.power == 1:
        bins = bands.bins.max() + 1 - bands.bins.min()
        sums = prices.magnitude_weight * len(bands.weights) + prices.magnitude * bins
    return float(sums + prices.band * len(bands.counts))


def code_bytes(kernel: Kernel, transform: Transform, bands: Bands | None) -> int:
    """With the tables."""
    prices, odd = _prices(kernel, transform), [each for each in transform.passes if each.radix % 2]
    code = prices.pass_bytes * (len(transform.passes) - len(odd))
    code += sum(ODD_LEG_BYTES * min(each.radix, SPELT_OUT_RADIX) for each in odd)
    code += prices.other_bytes // (1 if bands else 2)
    twiddles = transform.complex_points + transform.points // 4 * transform.pairs_samples
    tables = 2 * transform.window + 4 * (twiddles + sum(each.radix for each in odd))
    if bands:
        band_bytes = 16 if bands.added.any() else 8
        tables += 2 * len(bands.weights) + band_bytes * len(bands.counts) + 260 // bands.power
    return code + tables


def spectrum_bytes(transform: Transform) -> int:
    """Of an edgernn_spectrum. A transform has one more on its stack."""
    return 8 * (transform.complex_points + 1)


def stack_bytes(transform: Transform) -> int:
    """Of edgernn_transform, or of edgernn_inverse with its spare spectrum."""
    return spectrum_bytes(transform) + 8 * max(each.radix for each in transform.passes) + 200
