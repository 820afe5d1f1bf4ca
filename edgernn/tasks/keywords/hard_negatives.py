"""Draw more often the speech and the other words that the network has taken for a keyword."""

import math
from collections.abc import Callable

import numpy as np

from edgernn.tasks.keywords import rooms
from edgernn.tasks.keywords.levels import features_of
from edgernn.tasks.keywords.material import Material

HARD_SHARE = 0.7  # of the speech is drawn by hardness, and the rest uniformly
CELL = 16  # frames that share one hardness: the highest keyword score that they have caused
MEMORY = 0.7  # what is left of a cell's hardness each time that it is scored again
TEMPER = 0.7  # a cell's odds are its hardness to this power
ROW_FRAMES = 512  # the material is scored in rows of this length
ROWS = 128  # in a batch
MOST_ROWS = 2560  # after each epoch, which is 7 hours
FRAMES_AFTER = (2, 20)  # that a piece of speech goes on for, after a hard cell
PEAK_OFFSETS = (-4, 4, 12)  # frames from a word's end, where its score may peak


class HardNegatives:
    def __init__(self, material: Material, rng: np.random.Generator) -> None:
        self._material, self._rng = material, rng
        self._others = np.flatnonzero(material.labels >= material.keyword_count)
        row_count = math.ceil(len(material.levels) / ROW_FRAMES)
        self._hardness = np.zeros(row_count * ROW_FRAMES // CELL)
        self._update_odds()

    def listen(self, keyword_scores: Callable[[np.ndarray], np.ndarray]) -> None:
        """Scores the speech and the other words again, and updates their hardness.

        `keyword_scores` maps (rows, frames, BANDS) features to (rows, steps, keywords).
        """
        material, rng = self._material, self._rng
        cells = self._hardness.reshape(-1, ROW_FRAMES // CELL)
        speech = np.arange(material.speech.stop // ROW_FRAMES + 1)
        rows = rng.permutation(np.union1d(speech, material.sounds[self._others] // ROW_FRAMES))
        rows = rows[:MOST_ROWS]
        for start in range(0, len(rows), ROWS):
            chosen = rows[start : start + ROWS]
            frames = chosen[:, None] * ROW_FRAMES + np.arange(ROW_FRAMES)
            features = features_of(material.levels.take(frames, axis=0, mode="clip"))
            scores = keyword_scores(rooms.warped(features, rooms.random_warps(len(chosen), rng)))
            peaks = scores.reshape(len(chosen), cells.shape[1], -1).max(axis=2)
            cells[chosen] = np.maximum(cells[chosen] * MEMORY, peaks)
        self._update_odds()

    def speech(self, lengths: np.ndarray) -> np.ndarray:
        """Where to start pieces of speech of these lengths, so that most end on a hard cell."""
        speech, rng, count = self._material.speech, self._rng, len(lengths)
        ends = (self._draw(self._speech_odds, count) + 1) * CELL
        hard = ends + rng.integers(*FRAMES_AFTER, count) - lengths
        uniform = rng.integers(speech.start, speech.stop, count)
        return np.where(rng.random(count) < HARD_SHARE, hard, uniform)

    def other_words(self, count: int, hard_share: float) -> np.ndarray:
        hard = self._others[self._draw(self._word_odds, count)]
        uniform = self._rng.choice(self._others, count)
        return np.where(self._rng.random(count) < hard_share, hard, uniform)

    def _draw(self, cumulative_odds: np.ndarray, count: int) -> np.ndarray:
        return np.searchsorted(cumulative_odds, self._rng.random(count) * cumulative_odds[-1])

    def _update_odds(self) -> None:
        odds = (self._hardness + 1e-9) ** TEMPER
        self._speech_odds = np.cumsum(odds[: self._material.speech.stop // CELL + 1])
        ends = self._material.sounds[self._others, 1:] + np.array(PEAK_OFFSETS)
        self._word_odds = np.cumsum(odds.take(ends // CELL, mode="clip").max(axis=1))
