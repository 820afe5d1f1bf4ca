"""Make the audio that a front end is calibrated on, from the user's recordings."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.audio.background import names_noise
from edgernn.data.audio.files import read_blocks
from edgernn.data.splits import part_of
from edgernn.errors import InputError
from edgernn.formats.front_end import FrontEndSpec
from edgernn.graph.audio import Features
from edgernn.messages import note, progress
from edgernn.quantizer.calibration_data import MOST_SEQUENCES, MOST_VALUES
from edgernn.quantizer.formats import HEADROOM
from edgernn.signal.audio import clip_values
from edgernn.signal.conventions import FULL_SCALE, features_for
from edgernn.tasks.front_ends.inputs import files_to_hear
from edgernn.tasks.front_ends.spec_file import LONGEST_CLIP_SECONDS

FEWEST_PIECES = 8  # however long each is
MOST_FILE_SECONDS = 600  # that are read of all the files together, unless each is a clip
USUAL_SHARE = 0.75  # of the files: if so many are equally long, that is the model's clip
# One in so many pieces is raised to this peak. The quantizer's headroom goes on to full scale.
LOUD_EVERY, LOUD_PEAK = 8, FULL_SCALE / HEADROOM
NOISE_DB = (5, 20, 10, 40, 0)  # under the speech


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray
    is_noise: bool


def read_recordings(path: Path, features: Features) -> list[Recording]:
    """A sample of the files, evenly spaced, and of long ones the start."""
    folder = part_of(path, "train")
    if not folder.exists():
        raise InputError(f"There is no file or folder at {folder}.")
    paths = files_to_hear(folder)
    if len(paths) > MOST_SEQUENCES:
        note(f"Using {MOST_SEQUENCES} of {len(paths):,} recordings.")
        paths = [
            paths[index] for index in np.linspace(0, len(paths) - 1, MOST_SEQUENCES, dtype=int)
        ]
    most = max(MOST_FILE_SECONDS // len(paths), LONGEST_CLIP_SECONDS // 4) * features.sample_rate
    recordings = []
    for each in progress(paths, "Reading the calibration audio"):
        samples = np.zeros(0, np.int16)
        for block in read_blocks(each, features.sample_rate):
            if len(samples := np.concatenate([samples, block])) > most:
                break
        if samples.any():
            recordings.append(Recording(samples, names_noise(each.relative_to(folder))))
    if not recordings:
        raise InputError(f"{folder} holds only silence. Give audio like what the model will hear.")
    return recordings


def usual_length(recordings: list[Recording], features: Features) -> int | None:
    """In samples, if the recordings are clips of one length."""
    ((length, count),) = Counter(len(each.samples) for each in recordings).most_common(1)
    is_clip = len(recordings) > 1 and length <= LONGEST_CLIP_SECONDS // 4 * features.sample_rate
    has_frames = features.frames_in(length) > 0
    return length if is_clip and has_frames and count >= USUAL_SHARE * len(recordings) else None


def pieces_of(recordings: list[Recording], length: int, spec: FrontEndSpec) -> np.ndarray:
    """(pieces, length). Some are made loud and one half silent, as a microphone may hear."""
    features = features_for(spec)
    fitting = MOST_VALUES // 2 // (features.frames_in(length) * features.width)
    most = min(max(fitting, FEWEST_PIECES), MOST_SEQUENCES)
    noises = [each.samples for each in recordings if each.is_noise]
    others = [each.samples for each in recordings if not each.is_noise]
    if spec.gives and noises and others:  # a denoiser hears both at once
        table = _cut(others, length, most)
        noise = np.resize(_cut(noises, length, len(table)), table.shape)
        shares = 10 ** (-np.resize(NOISE_DB, (len(table), 1)) / 20)
        table += noise * shares * table.std(1, keepdims=True) / noise.std(1, keepdims=True).clip(1)
    else:
        table = _cut([each.samples for each in recordings], length, most)
    # The loud ones are spread out, so that any part that is held out to measure on has some.
    peaks = np.abs(table).max(axis=1, keepdims=True).clip(1)
    is_loud = np.arange(len(table))[:, None] % LOUD_EVERY == 1
    table *= np.clip(is_loud * LOUD_PEAK / peaks, 1, None).clip(max=(FULL_SCALE - 1) / peaks)
    half_silent = table[:1] * (np.arange(length) < length // 2)
    return np.rint(np.concatenate([half_silent, table])).astype(np.int16)


def fixed_features(spec: FrontEndSpec) -> list[int]:
    """Those that not even noise moves, such as the imaginary part of the first bin."""
    features = features_for(spec)
    noise = np.random.default_rng(0).integers(-8192, 8192, (4, 2 * features.transform.window))
    values = clip_values(features, noise.astype(np.int16))
    return np.flatnonzero(np.ptp(values, axis=(0, 1)) == 0).tolist()


def _cut(recordings: list[np.ndarray], length: int, most: int) -> np.ndarray:
    """Up to so many pieces, evenly spaced. A short recording is filled up with silence."""
    pieces = [x[start : start + length] for x in recordings for start in _starts(len(x), length)]
    chosen = [pieces[n] for n in np.linspace(0, len(pieces) - 1, min(most, len(pieces)), dtype=int)]
    return np.array([np.pad(piece, (0, length - len(piece))) for piece in chosen], float)


def _starts(samples: int, length: int) -> range:
    return range(0, max(samples - length, 0) + 1, length)
