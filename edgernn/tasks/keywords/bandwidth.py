"""Audio that was once sampled at 8 kHz, as a telephone's is, has no sound in the highest bands.

A network would take their silence for a sign of the keyword, or of talk, and then fail on a device
that fills them. So where its training audio lacks them, it does not hear them at all.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from edgernn.messages import listed, note
from edgernn.tasks.keywords.levels import BANDS

TELEPHONE_BANDS = 23  # these end at 3.6 kHz
MIDDLE_BANDS, HIGH_BANDS = slice(19, 23), slice(27, None)  # around 3 kHz, and from 4.6 kHz
# In levels of 0.43 dB.
DULL_LEVEL = 28  # if the middle bands are quieter, empty high bands prove nothing
SILENT_LEVEL = 2
FAR_BELOW = 130  # 56 dB; high bands that are so far under the middle ones count as empty


def bands_to_hear(sounds: Mapping[str, Sequence[np.ndarray]]) -> int:
    """`sounds` has the levels of each kind of recording, by a name for the user."""
    narrow = [name for name, recordings in sounds.items() if _are_mostly_narrow(recordings)]
    if not narrow:
        return BANDS
    note(
        "The model will listen only below 3.6 kHz, since most of these have no sound above 4 kHz: "
        f"{listed(narrow)}. Record at 16 kHz or more to let it hear more."
    )
    return TELEPHONE_BANDS


def _are_mostly_narrow(recordings: Sequence[np.ndarray]) -> bool:
    """By the sound and not by the files' rate, which resampling hides."""
    narrow = wide = 0
    for levels in filter(len, recordings):
        loudest = np.percentile(levels, 90, axis=0)
        middle, high = loudest[MIDDLE_BANDS].max(), loudest[HIGH_BANDS].max()
        if high > max(SILENT_LEVEL, middle - FAR_BELOW):
            wide += 1
        elif middle >= DULL_LEVEL:
            narrow += 1
    return narrow > wide
