"""Sound files as recordings of one column, for an alarm. The values are int16 samples."""

from pathlib import Path

import numpy as np

from edgernn.data.audio.files import SUFFIXES, rate_of, read_clip
from edgernn.data.folders import name_the_rest, visible_files
from edgernn.data.guessing.ranges import thinned, usual_ranges
from edgernn.data.names import plain
from edgernn.data.reading.recordings import Recordings, end_to_end
from edgernn.data.reading.rows import NORMAL_WORDS
from edgernn.data.splits import Part, part_of
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe
from edgernn.messages import note, progress

COLUMN = "sound"
MOST_SAMPLES = 32_000_000


def holds_sound(path: Path, part: Part) -> bool:
    return bool(_sound_files(part_of(path, part)))


def read_sounds(path: Path, part: Part, rate: float | None) -> tuple[Recipe, Recordings]:
    """At `rate`, or else at the lowest of the files', above which some have no sound to learn."""
    place = part_of(path, part)
    files = _sound_files(place)
    if place.is_dir():
        name_the_rest(place, files, "sound", "audio")
    if rate is not None and rate % 1:
        raise InputError(f"--rate must be a whole number for audio, not {rate:g}.")
    hertz, clips, total = int(rate or min(map(rate_of, files))), [], 0
    for file in progress(files, "Reading sound"):
        clips.append(read_clip(file, -(-MOST_SAMPLES // hertz), hertz))
        if (total := total + len(clips[-1])) > MOST_SAMPLES:
            raise InputError(
                f"{place} has over {MOST_SAMPLES:,} samples, the limit. Give part of it."
            )
    note(f"Read {total / hertz:,.1f} s of sound from {place}, at {hertz:,} Hz.")
    values, lengths = np.concatenate(clips).astype(np.float32)[:, None], list(map(len, clips))
    names, marks = list(map(str, files)), np.repeat(_marks(place, files), lengths)
    ranges = usual_ranges(thinned([values]))
    recipe = Recipe(layout="rows", columns=[COLUMN], ranges=ranges, rate=float(hertz))
    places = np.concatenate([np.arange(length) for length in lengths])
    return recipe, Recordings(end_to_end(values, lengths, names, marks, "every", []), names, places)


def _sound_files(place: Path) -> list[Path]:
    if place.is_dir():
        return visible_files(place, SUFFIXES)
    return [place] if place.suffix.lower() in SUFFIXES else []


def _marks(place: Path, files: list[Path]) -> np.ndarray:
    """Beside a folder with a name such as `normal`, all other files hold anomalies."""
    folders = [file.relative_to(place).parts[:-1] for file in files]
    words = NORMAL_WORDS - {"0"}  # which may as well number a machine
    is_normal = np.array([any(plain(name) in words for name in names) for names in folders])
    return 1.0 - is_normal if is_normal.any() else np.full(len(files), np.nan)
