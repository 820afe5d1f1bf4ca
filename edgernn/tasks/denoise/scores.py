"""Score a denoiser on pairs: SI-SDR, and with their libraries PESQ and STOI."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soxr

from edgernn.data.audio.files import seconds_in
from edgernn.data.audio.pairs import open_pairs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.record import optional
from edgernn.messages import note, progress
from edgernn.quantizer.saturation import warn_of_range
from edgernn.tasks.denoise.cleaning import Cleaner, cleaned_whole, side_by_side
from edgernn.tasks.task import Evaluation

MOST_DB = 100  # of an SI-SDR, either way; that of two equal recordings has no end
PIECE_SECONDS = 20  # PESQ's library crashes on long recordings, so each is scored in pieces

Metric = Callable[[np.ndarray, np.ndarray, int], float]  # NaN where the clean side allows no score


class DenoiserEvaluation(Evaluation):
    """Means over the pairs: of the cleaned recordings, and of the noisy ones as they are."""

    pesq: float | None = optional()
    stoi: float | None = optional()
    float_si_sdr: float | None = optional()
    float_pesq: float | None = optional()
    float_stoi: float | None = optional()
    noisy_si_sdr: float
    noisy_pesq: float | None = optional()
    noisy_stoi: float | None = optional()


def si_sdr(clean: np.ndarray, heard: np.ndarray, rate: int) -> float:
    """The scale-invariant ratio of signal to distortion, in dB."""
    clean, heard = clean - clean.mean(), heard - heard.mean()
    if not clean.any():
        return np.nan
    speech = clean * (clean @ heard / (clean @ clean))
    ratio = (speech @ speech) / max(np.sum((heard - speech) ** 2), 1e-30)
    return float(10 * np.log10(np.clip(ratio, 10.0 ** (-MOST_DB / 10), 10.0 ** (MOST_DB / 10))))


def _pesq(clean: np.ndarray, heard: np.ndarray, rate: int) -> float:
    """Wide-band, or narrow-band for audio at 8 kHz or less."""
    import pesq

    wanted, mode = (8000, "nb") if rate <= 8000 else (16_000, "wb")
    if rate != wanted:
        clean, heard = (soxr.resample(x, rate, wanted) for x in (clean, heard))
    try:  # it has no score for silence, which is as bad as can be
        return float(pesq.pesq(wanted, clean, heard, mode)) if heard.any() else 1.0
    except (pesq.NoUtterancesError, pesq.BufferTooShortError):
        return np.nan


def _stoi(clean: np.ndarray, heard: np.ndarray, rate: int) -> float:
    import pystoi

    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # of too little speech
        try:
            return float(pystoi.stoi(clean, heard, rate))
        except (RuntimeWarning, ValueError):
            return np.nan


def _in_pieces(metric: Metric) -> Metric:
    def mean(clean: np.ndarray, heard: np.ndarray, rate: int) -> float:
        count = -(-len(clean) // (PIECE_SECONDS * rate))
        pieces = zip(np.array_split(clean, count), np.array_split(heard, count), strict=True)
        scores = np.array([metric(x, y, rate) if x.any() else np.nan for x, y in pieces])
        return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))

    return mean


def _metrics() -> dict[str, Metric]:
    libraries = {"pesq": ("pesq", _pesq), "stoi": ("pystoi", _stoi)}
    found = {
        key: _in_pieces(metric) for key, (name, metric) in libraries.items() if find_spec(name)
    }
    if len(found) < len(libraries):
        note('For PESQ and STOI too, in edgernn\'s folder: pip install ".[speech]"')
    return {"si_sdr": si_sdr, **found}


def evaluation_on_pairs(export: Export, folder: Path) -> DenoiserEvaluation:
    assert export.model.audio
    pairs, rate = open_pairs(folder, "test"), export.model.audio.features.sample_rate
    cleaners = {"": Cleaner(export)} | ({} if export.update else {"float_": Cleaner(export, True)})
    metrics, scores = _metrics(), defaultdict[str, list[float]](list)
    gaps = np.zeros(2)  # the energy of the int8 samples' difference from float, and of float's
    for batch in progress(side_by_side([seconds_in(pair.noisy) for pair in pairs]), "Scoring"):
        cleans, noisy = zip(*(pairs[place].read(rate) for place in batch), strict=True)
        sides = {prefix: cleaned_whole(export, each, noisy) for prefix, each in cleaners.items()}
        for int8, original in zip(sides[""], sides.get("float_", []), strict=False):
            gaps += [
                np.sum((int8.astype(float) - original) ** 2),
                np.sum(original.astype(float) ** 2),
            ]
        for prefix, recordings in {**sides, "noisy_": noisy}.items():
            for clean, heard in zip(cleans, recordings, strict=True):
                for key, metric in metrics.items():
                    scores[prefix + key].append(metric(clean / 32768, heard / 32768, rate))
    reference = cleaners[""]
    warn_of_range(reference.clipped, [])
    return DenoiserEvaluation(
        examples=len(pairs),
        distance_from_float=None if export.update else float(np.sqrt(gaps[0] / max(gaps[1], 1))),
        clipped=reference.clipped,
        **_means(scores, list(metrics), folder),  # type: ignore[arg-type]
    )


def _means(scores: dict[str, list[float]], keys: list[str], folder: Path) -> dict[str, float]:
    """A pair that one side has no score for is left out of all, so that they compare."""
    means: dict[str, float] = {}
    for key in keys:
        names = [name for name in scores if name.endswith(key)]
        table = np.array([scores[name] for name in names])
        is_scored = ~np.isnan(table).any(axis=0)
        if key == "si_sdr" and not is_scored.any():
            raise InputError(f"Every clean recording in {folder} is silent.")
        if not is_scored.all():
            title = key.upper().replace("_", "-")
            note(f"{np.sum(~is_scored):,} pairs with too little speech are left out of {title}.")
        if is_scored.any():
            means |= dict(
                zip(names, table[:, is_scored].mean(axis=1).round(4).tolist(), strict=True)
            )
    return means
