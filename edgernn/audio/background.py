"""A folder of recordings that hold no keyword: running speech, and noise."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from edgernn.audio.clips import speaker_in
from edgernn.audio.files import SUFFIXES, read_clip
from edgernn.errors import InputError
from edgernn.graph.spotter import SAMPLE_RATE
from edgernn.messages import progress
from edgernn.splits import Part, hold_out, part_of, visible_files

LONGEST_HOURS = 10  # in all; it is held in memory, at 115 MB an hour


@dataclass(frozen=True)
class Background:
    speech: list[np.ndarray]
    speakers: list[str]
    noise: list[np.ndarray]  # the files with "noise" in their own or their folder's name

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
    background, length = Background([], [], []), 0
    for path in progress(paths, "Reading the background"):
        samples = read_clip(path, LONGEST_HOURS * 3600)
        length += len(samples)
        if length > LONGEST_HOURS * 3600 * SAMPLE_RATE:
            raise InputError(f"{root} holds more than {LONGEST_HOURS} hours of audio, the limit.")
        if "noise" in str(path.relative_to(root.parent)).casefold():
            background.noise.append(samples)
        else:
            background.speech.append(samples)
            background.speakers.append(speaker_in(path.stem))
    return background
