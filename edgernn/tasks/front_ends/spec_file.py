"""Read a front end's file, which holds only what differs from its library's defaults."""

import difflib
import math
import tomllib
from pathlib import Path
from typing import Any

from edgernn.errors import InputError
from edgernn.formats.front_end import FrontEndSpec
from edgernn.formats.options import one_of
from edgernn.graph.spectra import FEWEST_POINTS, MOST_POINTS
from edgernn.signal.conventions import CENTRES_WINDOW, LOGS, TAPERS, features_for

LARGEST_FILE = 1 << 20  # bytes
MOST_BANDS, LONGEST_CLIP_SECONDS, MOST_OVERLAPS = 256, 60, 64
LEAST_COVERAGE = 0.05  # of a sample by its frames' squared tapers, against the best covered

# What each key may be: one of some words, a whole or a real number within limits, or of a type.
KEYS: dict[str, Any] = {
    "kind": ["mfcc", "mel", "spectrum"],
    "like": ["tensorflow", "tf.signal", "librosa", "torch"],
    "sample_rate": range(1000, 192_001),
    "window": range(FEWEST_POINTS, MOST_POINTS + 1),
    "fft": range(FEWEST_POINTS, MOST_POINTS + 1),
    "hop": range(1, MOST_POINTS + 1),
    "taper": list(TAPERS),
    "center": bool,
    "power": range(1, 3),
    "bands": range(2, MOST_BANDS + 1),
    "lowest_hz": (0, 96_000),
    "highest_hz": (1, 96_000),
    "htk": bool,
    "norm": ["slaney", "none"],
    "log": [*LOGS, "none"],
    "add": (0, 1),
    "floor": (1e-20, 1),
    "ref": ["one", "max"],
    "top_db": (0, 200),
    "coefficients": range(1, MOST_BANDS + 1),
    "mean": list,
    "deviation": list,
    "parts": ["interleaved", "planar"],
    "first_axis": ["time", "features"],
    "samples": range(FEWEST_POINTS, 192_000 * LONGEST_CLIP_SECONDS),
    "gives": ["mask", "part-mask", "spectrum"],
    "labels": list,
}
LIBRARIES_NAMES = {
    "sample_rate": "sr rate",
    "window": "win_length window_size frame_length",
    "fft": "n_fft fft_length",
    "hop": "hop_length stride frame_step",
    "bands": "n_mels filterbank_channel_count num_mel_bins",
    "lowest_hz": "fmin lower_frequency_limit lower_edge_hertz",
    "highest_hz": "fmax upper_frequency_limit upper_edge_hertz",
    "coefficients": "n_mfcc dct_coefficient_count",
    "floor": "amin",
    "deviation": "std",
}

Keys = dict[str, Any]


def read_front_end(path: Path) -> tuple[FrontEndSpec, list[str]]:
    """With the model's labels, if the file lists any."""
    if not path.is_file():
        raise InputError(f"There is no front end's file at {path}.")
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"It is larger than {LARGEST_FILE >> 20} MB")
        given = _checked(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        labels = given.pop("labels", [])
        spec = FrontEndSpec(**_completed(given))
        _check_whole(spec)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(
            f'{path} is not TOML in UTF-8 ({error}). Give it lines such as kind = "mfcc".'
        ) from error
    except (ValueError, OSError) as error:
        raise InputError(f"Cannot use {path}. {error}.") from error
    return spec, labels


def _checked(table: Keys) -> Keys:
    """Keys and words count in any letter case, and may stand under one heading."""
    if len(table) == 1 and isinstance(inner := next(iter(table.values())), dict):
        table = inner
    given: Keys = {}
    for spelling, value in table.items():
        key = spelling.casefold().replace("-", "_")
        if key not in KEYS:
            known = [ours for ours, theirs in LIBRARIES_NAMES.items() if key in theirs.split()]
            near = known or difflib.get_close_matches(key, KEYS, 1)
            advice = f"Write {near[0]}" if near else f"The keys are {', '.join(KEYS)}"
            raise ValueError(f"It has the key {spelling!r}. {advice}")
        if key in given:
            raise ValueError(f"It gives {key} twice")
        given[key] = _value(key, value)
    if "kind" not in given:
        raise ValueError('It must say kind = "mfcc", "mel" or "spectrum"')
    return given


def _value(key: str, value: Any) -> Any:
    rule, is_number = KEYS[key], type(value) in (int, float) and math.isfinite(value)
    if key == "labels":
        is_words = isinstance(value, list) and all(isinstance(x, str) and x for x in value)
        if is_words and len(set(value)) == len(value):
            return value
        wanted = 'a list of different words, such as ["yes", "no"]'
    elif rule is list:
        values = value if isinstance(value, list) else [value]
        if values and all(type(x) in (int, float) and abs(x) < 1e20 for x in values):
            return [float(x) for x in values]
        wanted = "a number, or a list with one for each feature"
    elif rule is bool:
        if isinstance(value, bool):
            return value
        wanted = "true or false"
    elif isinstance(rule, list):
        if isinstance(value, str) and (word := value.casefold().replace("_", "-")) in rule:
            return word
        wanted = one_of([f'"{word}"' for word in rule])
    elif isinstance(rule, range):
        if is_number and value % 1 == 0 and int(value) in rule:
            return int(value)
        unit = " of samples" if key in ("window", "fft", "hop", "samples") else ""
        wanted = f"a whole number{unit} from {rule[0]:,} to {rule[-1]:,}"
    else:
        if is_number and rule[0] <= value <= rule[1]:
            return float(value)
        wanted = f"a number from {rule[0]:g} to {rule[1]:g}"
    raise ValueError(f"Its {key} must be {wanted}, not {value!r}")


def _completed(given: Keys) -> Keys:
    kind, like = given["kind"], given.get("like", "torch")
    if kind != "spectrum" and like == "torch":
        raise ValueError(f'Libraries differ on {kind}, so say like = "tensorflow" or "librosa"')
    if (kind, like) == ("mel", "tensorflow"):  # only this part of it gives mel bands
        like = "tf.signal"
    keys = {"kind": kind, "like": like, "sample_rate": given.get("sample_rate", 16_000)}
    keys |= _framing(kind, like, given)
    keys |= _spectrum_keys(like, given) if kind == "spectrum" else _band_keys(keys, given)
    keys |= dict.fromkeys(("mean", "deviation", "first_axis", "samples", "gives"))
    if given.get("gives"):
        keys |= {"parts": None}
    if (log := given.get("log", keys.get("log"))) not in (None, "none"):
        if "power" not in keys:
            raise ValueError("Its log does not apply without power")
        keys |= _log_keys(kind, like, log, (keys | given)["power"], given)
    for key in given.keys() - keys.keys():
        needs = {"log": "power", "ref": "log", "top_db": "log", "add": "log", "floor": "log"}
        where = f"without {needs[key]}" if key in needs else f"to {kind} like {like}"
        raise ValueError(f"Its {key} does not apply {where}")
    keys |= given | {"like": like}
    return keys | {"log": None if keys.get("log") == "none" else keys.get("log")}


def _framing(kind: str, like: str, given: Keys) -> Keys:
    window = given.get("window", given.get("fft", 2048 if like == "librosa" else 0))
    if not window or not (like in CENTRES_WINDOW or "hop" in given):
        missing = "hop" if window else "window"
        raise ValueError(f"It must give the {missing}, in samples, for which {like} has no default")
    return {
        "window": window,
        "fft": window if like in CENTRES_WINDOW else 1 << (window - 1).bit_length(),
        "hop": window // 4 if kind == "spectrum" else 512,
        "taper": "rectangular" if like == "torch" else "hann",
        "center": like in CENTRES_WINDOW,
    }


def _spectrum_keys(like: str, given: Keys) -> Keys:
    if "power" in given or like == "tensorflow":  # whose AudioSpectrogram gives magnitudes
        return {"power": 1, "log": None}
    return {"parts": None}


def _band_keys(keys: Keys, given: Keys) -> Keys:
    match keys["like"]:
        case "librosa":
            found = {"bands": 128, "lowest_hz": 0.0, "highest_hz": keys["sample_rate"] / 2}
            found |= {"power": 2, "htk": False, "norm": "slaney"}
            log, coefficients = "db", 20
        case "tensorflow":
            found = {"bands": 40, "lowest_hz": 20.0, "highest_hz": 4000.0, "power": 1}
            log, coefficients = "ln", 13
        case _:
            found = {"bands": 20, "lowest_hz": 125.0, "highest_hz": 3800.0, "power": 1}
            log, coefficients = "ln", given.get("bands", 20)
    if keys["kind"] == "mel":
        return found | {"log": None}
    return found | {"log": log, "coefficients": coefficients}


def _log_keys(kind: str, like: str, log: str, power: int, given: Keys) -> Keys:
    """Decibels are librosa's, whatever made the bands."""
    if log == "db":
        floor = 1e-5 if power == 1 and kind != "mfcc" else 1e-10
        return {"add": None, "floor": floor, "ref": "one", "top_db": 80.0}
    keys: Keys = {"add": None, "floor": None}
    if given.get("add") or "floor" in given:
        return keys
    if kind == "mfcc" and like != "librosa":
        return keys | ({"floor": 1e-12} if like == "tensorflow" else {"add": 1e-6})
    raise ValueError(
        "Silence has no logarithm. Give add = 1e-6 for log(x + 1e-6), or floor = 1e-6 for "
        "log(max(x, 1e-6)), with the number that training used"
    )


def _check_whole(spec: FrontEndSpec) -> None:
    if spec.window > spec.fft:
        raise ValueError(f"Its window of {spec.window} is longer than its fft of {spec.fft}")
    if spec.bands and not (spec.lowest_hz or 0) < (spec.highest_hz or 0) <= spec.sample_rate / 2:
        raise ValueError(
            f"Its bands go from {spec.lowest_hz:g} to {spec.highest_hz:g} Hz. They must rise, and "
            f"end by half the sample rate, {spec.sample_rate / 2:g} Hz"
        )
    if spec.coefficients and (not spec.log or spec.coefficients > (spec.bands or 0)):
        raise ValueError("MFCCs need a log, and at least as many bands as coefficients")
    width = spec.coefficients or spec.bands or (spec.fft // 2 + 1) * (1 if spec.power else 2)
    for key, values in {"mean": spec.mean, "deviation": spec.deviation}.items():
        if values and len(values) not in (1, width):
            raise ValueError(f"Its {key} has {len(values)} numbers, for {width} features")
    if min(spec.deviation or [1]) < 1e-20:
        raise ValueError("Its deviation must be above 0")
    features = features_for(spec)
    transform = features.transform
    if spec.hop > transform.window:
        raise ValueError(
            f"Its hop of {spec.hop} is longer than a frame of {transform.window}, so samples would "
            "be skipped. Give the hop that training used"
        )
    if features.bands and not len(features.bands.weights):
        raise ValueError("None of its bands holds a bin. Give a longer window or a wider range")
    if spec.samples and not features.clip_frames:
        raise ValueError(f"A clip of {spec.samples} samples is shorter than a frame")
    if not spec.gives:
        return
    if spec.samples or features.needs_peak:
        raise ValueError(
            "A model that gives samples hears an endless stream, and no clips. Leave out samples, "
            'and with decibels give top_db = 0 and ref = "one"'
        )
    if spec.fft % 2 or transform.window > MOST_OVERLAPS * spec.hop:
        raise ValueError(
            f"The way back to samples needs an even fft, and at most {MOST_OVERLAPS} hops a frame"
        )
    if transform.coverage.min() < LEAST_COVERAGE * transform.coverage.max():
        raise ValueError(
            f"Under a {spec.taper} taper, frames that are {spec.hop} samples apart overlap too "
            "little to give the samples back"
        )


def described(spec: FrontEndSpec) -> str:
    """With the defaults that were filled in, as a file would spell them."""
    return ", ".join(f"{key} = {_spelt(value)}" for key, value in spec.items())


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return f"{value[0]:g}" if len(value) == 1 else f"[{value[0]:g}, ...]"
    return str(value).lower()
