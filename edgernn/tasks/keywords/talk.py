"""The background as training uses it: speech to learn from, speech to judge by, and noise."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from edgernn.data.audio.background import BackgroundFile
from edgernn.data.splits import VALIDATION_SHARE, hold_out
from edgernn.messages import note, progress
from edgernn.tasks.keywords.levels import FRAME_RATE, levels_of

FRAMES_IN_AN_HOUR = 3600 * FRAME_RATE


@dataclass(frozen=True)
class Talk:
    """Each array is (frames, BANDS), as `levels_of` gives it."""

    speech: list[np.ndarray] = field(default_factory=list)
    held_out: list[np.ndarray] = field(default_factory=list)  # one array for each source
    noise: list[np.ndarray] = field(default_factory=list)


def read_talk(recordings: Sequence[BackgroundFile], keywords: Sequence[str]) -> Talk:
    """Each source holds out some speakers, or if it has too few, the end of each recording."""
    speech = [recording for recording in recordings if not recording.is_noise]
    held = held_out_of(recordings)
    split_by_speaker = {recording.source for recording in held}
    talk, held_out = Talk(), defaultdict(list)
    for recording in progress(recordings, "Computing the background's features"):
        levels = levels_of(recording.blocks(keywords))
        if recording.is_noise:
            talk.noise.append(levels)
            continue
        if recording.source not in split_by_speaker:
            share = VALIDATION_SHARE
        else:
            share = 1 if recording in held else 0
        first, last = np.split(levels, [len(levels) - int(len(levels) * share)])
        talk.speech.append(first)
        held_out[recording.source].append(last)
    talk.held_out.extend(filter(len, map(np.concatenate, held_out.values())))
    if speech:
        sayings = sum(len(recording.sayings(keywords)) for recording in speech)
        note(
            f"{hours(talk.speech):.2f} hours of speech train, and {hours(talk.held_out):.2f} set "
            f"the thresholds. Left out: {sayings:,} places where a transcript has a keyword."
        )
    return talk


def held_out_of(recordings: Sequence[BackgroundFile]) -> set[BackgroundFile]:
    speech = [recording for recording in recordings if not recording.is_noise]
    is_held = hold_out([file.source for file in speech], [file.speaker for file in speech])
    return set(compress(speech, is_held))


def hours(recordings: Sequence[np.ndarray]) -> float:
    return sum(map(len, recordings)) / FRAMES_IN_AN_HOUR
