"""A folder of recordings that hold no keyword: running speech, and noise."""

import re
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from edgernn.data.audio.clips import speaker_in
from edgernn.data.audio.files import SUFFIXES, read_clip
from edgernn.data.folders import name_the_rest, visible_files
from edgernn.data.splits import Part, hold_out, part_of
from edgernn.errors import InputError
from edgernn.graph.spotter import SAMPLE_RATE
from edgernn.messages import note, progress

LONGEST_HOURS = 10  # in all; it is held in memory, at 115 MB an hour


@dataclass(frozen=True)
class Background:
    speech: list[np.ndarray]
    speakers: list[str]
    noise: list[np.ndarray]

    def split_speech(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For training and for validation: by speaker, or else the end of each recording."""
        held = hold_out([0] * len(self.speakers), self.speakers)
        if any(held):
            kept = [not is_held for is_held in held]
            return list(compress(self.speech, kept)), list(compress(self.speech, held))
        halves = [np.split(samples, [len(samples) * 4 // 5 + 1]) for samples in self.speech]
        return [first for first, _ in halves], [last for _, last in halves]


def read_background(folder: Path, part: Part) -> Background:
    root = part_of(folder, part)
    paths = [root] if root.is_file() else visible_files(root, SUFFIXES)
    if not paths:
        raise InputError(f"{root} holds no audio. Give --background a folder of speech and noise.")
    if root.is_dir():
        name_the_rest(root, paths, "audio")
    background, length = Background([], [], []), 0
    for path in progress(paths, "Reading the background"):
        samples = read_clip(path, LONGEST_HOURS * 3600)
        length += len(samples)
        if length > LONGEST_HOURS * 3600 * SAMPLE_RATE:
            raise InputError(f"{root} holds more than {LONGEST_HOURS} hours of audio, the limit.")
        if _is_noise(path.relative_to(root.parent)):
            background.noise.append(samples)
        else:
            background.speech.append(samples)
            background.speakers.append(speaker_in(path.stem))
    speech, noise = len(background.speech), len(background.noise)
    note(f"The background has {speech:,} files of speech and {noise:,} of noise.")
    return background


def _is_noise(path: Path) -> bool:
    """By the innermost name that says noise or speech. "denoised" and "noise_free" say neither."""
    for name in map(str.casefold, reversed(path.parts)):
        says_noise = bool(re.search("(?<!de)(?<!no[-_ ])noise(?!d|less|[-_ ]?free)", name))
        if says_noise or "speech" in name:
            return says_noise and "speech" not in name
    return False
