"""Compose words, speech, noise and pauses into what a device hears, a batch at a time.

A scene is a row of pieces, and a piece is a run of the material's frames at some pace. So all of a
batch is one look-up, which `rooms` then varies.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgernn.tasks.keywords import rooms
from edgernn.tasks.keywords.hard_negatives import HardNegatives
from edgernn.tasks.keywords.levels import energies_of, features_of
from edgernn.tasks.keywords.material import SILENT_FRAME, Material

# A label's part at a frame. It is a rival where another label's keyword has just been said.
RIVAL, FORBIDDEN, ALLOWED, WANTED = -1, 0, 1, 2
# In frames from the end of a word. The detector rests for as long as a label is allowed. A late
# peak lets the network hear that the word has ended, and is not part of a longer one.
ALLOWED_FRAMES, WANTED_FRAMES = (-8, 22), (-4, 17)
SHORTEST_SCENE = 128  # frames
LEVELLING, USUAL_PEAK = 0.7, 2.0**26  # how far a piece's loudest frame is brought to this energy
PACE = 0.2  # a piece is up to this much faster or slower, at the same pitch
SWAY, SWAY_FRAMES = 0.4, (12, 36)  # and within it the pace swings so much, over so many frames
FRAMES_BEFORE, FRAMES_AFTER = (0, 28), (2, 28)  # of a word's sound, in its piece
SPEECH_FRAMES, NOISE_FRAMES, PAUSE_FRAMES = (15, 110), (25, 75), (8, 50)
BACKWARDS_SHARE = 0.1  # of speech and other words, which gives the same voices but new sounds
BABBLE_SHARE = 0.15  # of noise, which is speech from far off
KEYWORD, OTHER_WORD, SPEECH, NOISE, PAUSE = range(5)
ODDS = (0.33, 0.14, 0.42, 0.04, 0.07)  # of those pieces
ODDS_WITHOUT_SPEECH = (0.4, 0.45, 0, 0.05, 0.1)


@dataclass(frozen=True)
class Scenes:
    features: np.ndarray  # (rows, frames, BANDS)
    parts: np.ndarray  # (rows, frames, labels)
    sources: np.ndarray  # (rows, frames): the material's frame; negative where it is backwards


@dataclass(frozen=True)
class _NextPieces:
    """The next piece of each row. All frames are the material's."""

    kinds: np.ndarray
    labels: np.ndarray
    first: np.ndarray
    length: np.ndarray
    sound_end: np.ndarray  # of a word, from the piece's start
    bounds: np.ndarray  # of its recording, beyond which there is silence
    pace: np.ndarray
    is_backwards: np.ndarray

    @property
    def played_length(self) -> np.ndarray:
        return np.asarray(np.ceil(self.length / self.pace), int)

    def sources(self, elapsed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`elapsed` is (rows, frames), and counts from each piece's start."""
        shape, length, backwards = (
            (len(elapsed), 1),
            self.length[:, None],
            self.is_backwards[:, None],
        )
        period, phase = rng.uniform(*SWAY_FRAMES, shape), rng.random(shape)
        sway = np.sin(2 * np.pi * (elapsed / period + phase)) * period / (2 * np.pi)
        offsets = (elapsed * self.pace[:, None] + sway * rng.uniform(0, SWAY, shape)).astype(int)
        frames = self.first[:, None] + np.where(backwards, length - 1 - offsets, offsets)
        is_inside = (
            (offsets < length) & (frames >= self.bounds[:, :1]) & (frames < self.bounds[:, 1:])
        )
        return np.where(is_inside, np.where(backwards, -frames, frames), SILENT_FRAME)

    def parts(self, elapsed: np.ndarray) -> np.ndarray:
        """Those of each piece's own label."""
        since = elapsed - (self.sound_end / self.pace)[:, None]
        of_word = sum(
            (since >= low) & (since < high) for low, high in (ALLOWED_FRAMES, WANTED_FRAMES)
        )
        of_sound = elapsed < self.played_length[:, None] + ALLOWED_FRAMES[1]
        kinds = self.kinds[:, None]
        parts: np.ndarray = np.where(kinds <= OTHER_WORD, of_word, of_sound & (kinds != PAUSE))
        return np.where(elapsed >= 0, parts, FORBIDDEN)


class Composer:
    """An endless, seeded supply of scenes."""

    def __init__(
        self, material: Material, rng: np.random.Generator, odds: Sequence[float] = ()
    ) -> None:
        self.material, self._rng = material, rng
        self.hard = HardNegatives(material, rng)
        is_keyword = material.labels < material.keyword_count
        self._keywords = np.flatnonzero(is_keyword)
        self._keyword_odds = 1 / np.bincount(material.labels)[material.labels[is_keyword]]
        self._has_other_words = not is_keyword.all()
        self._odds = odds or (ODDS if material.speech else ODDS_WITHOUT_SPEECH)
        longest = np.percentile(np.diff(material.sounds[is_keyword]), 98)
        self.frames = max(SHORTEST_SCENE, int((longest * (1 + PACE) + 50) // 4 * 4))

    def scenes(self, rows: int) -> Scenes:
        rng, material, frames = self._rng, self.material, self.frames
        sources = np.full((rows, frames), SILENT_FRAME)
        pieces = np.zeros((rows, frames), int)
        parts = np.zeros((rows, material.label_count, frames), np.int8)
        parts[:, -1] = ALLOWED
        begins = np.zeros(rows, int)
        while len(row := np.flatnonzero(begins < frames)):
            elapsed = np.arange(frames) - begins[row, None]
            new = self._pieces(room=elapsed[:, -1])
            sources[row] = np.where(elapsed >= 0, new.sources(elapsed, rng), sources[row])
            pieces[row] += elapsed >= 0
            parts[row, new.labels] = np.maximum(parts[row, new.labels], new.parts(elapsed))
            begins[row] += new.played_length
        has_keyword = parts[:, : material.keyword_count].any(axis=1, keepdims=True)
        parts[has_keyword & (parts == FORBIDDEN)] = RIVAL
        spoken = features_of(material.levels.take(np.abs(sources), axis=0))
        sound = np.exp2(rooms.warped(spoken, rooms.throats(rows, rng))) - 1
        sound = _levelled(np.maximum(sound, 0), pieces, rng)
        features = rooms.recorded(sound, self._noise(rows), rng)
        return Scenes(features, parts.swapaxes(1, 2), sources)

    def _pieces(self, room: np.ndarray) -> _NextPieces:
        """Each is drawn as a word, and then redrawn if it is of another kind, or does not fit."""
        rng, material, count = self._rng, self.material, len(room)
        kinds = rng.choice(len(ODDS), count, p=self._odds)
        pace = (1 + PACE) ** rng.uniform(-1, 1, count)
        words = rng.choice(self._keywords, count, p=self._keyword_odds / self._keyword_odds.sum())
        is_backwards = np.isin(kinds, (OTHER_WORD, SPEECH)) & (rng.random(count) < BACKWARDS_SHARE)
        chosen = (kinds == OTHER_WORD) & ~is_backwards
        if self._has_other_words:
            words[chosen] = self.hard.other_words(chosen.sum())
        else:
            kinds[chosen] = KEYWORD
        start, end = material.sounds[words].T
        before, after = (rng.integers(*own, count) for own in (FRAMES_BEFORE, FRAMES_AFTER))
        first, length, bounds = start - before, before + end - start + after, material.clips[words]
        sound_end = length - np.where(is_backwards, before, after)
        fits = sound_end / pace + WANTED_FRAMES[1] <= room
        kinds[(kinds <= OTHER_WORD) & ~fits] = SPEECH if material.speech else PAUSE

        if (chosen := kinds == SPEECH).any():
            length[chosen] = rng.integers(*SPEECH_FRAMES, chosen.sum())
            first[chosen] = self.hard.speech(np.minimum(length, room * pace).astype(int)[chosen])
            bounds[chosen] = material.speech.start, material.speech.stop
        chosen = kinds == NOISE
        length[chosen] = rng.integers(*NOISE_FRAMES, chosen.sum())
        first[chosen] = rng.integers(material.noise.start, material.noise.stop, chosen.sum())
        bounds[chosen] = material.noise.start, material.noise.stop
        chosen = kinds == PAUSE
        length[chosen], bounds[chosen] = rng.integers(*PAUSE_FRAMES, chosen.sum()), 0
        # Unknown comes after the keywords. Where there is no such label, silence stands there.
        labels = np.where(kinds == KEYWORD, material.labels[words], material.keyword_count)
        return _NextPieces(kinds, labels, first, length, sound_end, bounds, pace, is_backwards)

    def _noise(self, rows: int) -> np.ndarray:
        rng, material = self._rng, self.material

        def runs(span: range) -> np.ndarray:
            offsets = rng.integers(len(span), size=(rows, 1)) + np.arange(self.frames)
            return span.start + offsets % len(span)

        is_babble = rng.random((rows, 1)) < BABBLE_SHARE
        sources = np.where(is_babble, runs(material.speech or material.noise), runs(material.noise))
        return energies_of(material.levels.take(sources, axis=0))


def _levelled(sound: np.ndarray, pieces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Brings the pieces of a scene near one loudness, so that its noise buries none of them."""
    is_first = np.diff(pieces, axis=1, prepend=-1).ravel() != 0
    peaks = np.maximum.reduceat(sound.sum(axis=2).ravel(), np.flatnonzero(is_first))
    gains = np.minimum((USUAL_PEAK / (peaks + 1)) ** LEVELLING, 30)
    gains *= rooms.decibels(rng.uniform(-6, 6, len(gains)))
    sound *= gains[np.cumsum(is_first) - 1].reshape(*pieces.shape, 1)
    return sound
