"""Where the word lies in a try, from its Q8 features. runtime/edgernn_word_bounds.h is its twin."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.graph import words
from edgernn.graph.front_ends import LOG_MEL_2


def word_bounds(steps: np.ndarray) -> tuple[int, int]:
    """The word's first step and the one after its last, or (0, 0) if nothing stands out."""
    _, first, end = max(bursts(steps), key=lambda burst: burst[0], default=(0, 0, 0))
    return first, end


def bursts(steps: np.ndarray) -> list[tuple[int, int, int]]:
    """The strength, first step and end of each row of sounds with only short pauses between them.

    A step's level is that of its loudest band. A click neither starts a burst nor ends one, and
    nor does a faint sound that stands apart, such as a breath.
    """
    is_counted = np.arange(steps.shape[1]) % LOG_MEL_2.bands >= words.HUM_BANDS
    levels = steps[:, is_counted].max(axis=1).astype(np.int64)
    peak = int(_spans(levels, words.CLICK_STEPS + 1).min(axis=1).max())
    floor = _floor(levels, peak)
    if peak < words.LOWEST_PEAK or (floor == 0 and _is_steady(steps)):
        return []
    quiet = max(min(floor + words.ABOVE_FLOOR, (floor + peak) // 2), peak - words.MOST_RANGE)
    is_loud = levels > quiet
    is_loud[1:-1] |= is_loud[:-2] & is_loud[2:]  # one quiet step does not end a sound
    runs = np.flatnonzero(np.diff(is_loud, prepend=0, append=0)).reshape(-1, 2).tolist()
    without_clicks = [(first, end) for first, end in runs if end - first > words.CLICK_STEPS]
    sounds = [
        (first, end)
        for first, end in _joined(without_clicks, words.LONGEST_CLOSURE)
        if levels[first:end].max() > peak - words.FAINT
    ]
    return [
        (int((levels[first:end].clip(quiet, peak) - quiet).sum()), first, end)
        for first, end in _joined(sounds, words.LONGEST_PAUSE)
    ]


def _joined(sounds: list[tuple[int, int]], longest_gap: int) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, end in sounds:
        goes_on = joined and first - joined[-1][1] <= longest_gap
        joined.append((joined.pop()[0] if goes_on else first, end))
    return joined


def _spans(levels: np.ndarray, steps: int) -> np.ndarray:
    """Each run of so many levels, with silence after the last."""
    return sliding_window_view(np.pad(levels, (0, steps)), steps)


def _floor(levels: np.ndarray, peak: int) -> int:
    """The level of the quietest pause, or 0 if there is none but digital silence."""
    spans = _spans(levels, words.PAUSE_STEPS)
    lows, highs = spans.min(axis=1), spans.max(axis=1)
    under = np.where(highs - lows <= words.NARROW_RANGE, words.A_LITTLE_UNDER, words.FAR_UNDER)
    return int(min(highs[(lows > 0) & (highs <= peak - under)], default=0))


def _is_steady(steps: np.ndarray) -> bool:
    """Whether all that is not digital silence is a noise that hardly changes."""
    means = steps.sum(axis=1, dtype=np.int64) // steps.shape[1]
    changes = np.abs(np.diff(means))[(means[:-1] > 0) & (means[1:] > 0)]
    return bool(np.sum(changes >= words.LEAST_CHANGE) * words.CHANGING_SHARE < len(changes))
