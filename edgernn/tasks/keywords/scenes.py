"""Compose words, speech, noise and pauses into what a device hears, a batch at a time.

A scene is a row of pieces, and a piece is a run of the material's frames at some pace. So all of a
batch is one look-up, which `rooms` then varies.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.tasks.keywords import mixes, rooms
from edgernn.tasks.keywords.hard_negatives import HardNegatives
from edgernn.tasks.keywords.levels import energies_of, features_of
from edgernn.tasks.keywords.material import NO_PHONEME, SILENT_FRAME, Material
from edgernn.tasks.keywords.mixes import KEYWORD, NOISE, OTHER_WORD, PAUSE, SPEECH

# What the loss asks of a label at a frame.
RIVAL = -1  # it must not fire, and another label's keyword has just been said
FORBIDDEN = 0  # it must not fire
ALLOWED = 1  # it may fire
WANTED = 2  # it must peak at one of these frames
# In frames from the end of a word. The detector rests for as long as a label is allowed. A late
# peak lets the network hear that the word has ended, and is not part of a longer one.
ALLOWED_FRAMES, WANTED_FRAMES = (-8, 22), (-4, 17)
SHORTEST_SCENE = 128  # frames
SCENE_MARGIN = 50  # frames that a scene has beyond its longest keyword
USUAL_PEAK = 2.0**26  # the energy that each piece's loudest frame is brought towards
LEVELLING = 0.7  # the share of the way there, in decibels
MOST_GAIN = 30  # as a ratio of energies
LEVEL_SPREAD_DB = 6
MOST_PACE_SPREADS = 2.5  # by which a piece is faster or slower, at the same pitch
ROOM_FOR_PACE = 1.2  # a scene holds the longest keywords even if they are this much slower
SWAY, SWAY_FRAMES = 0.4, (12, 36)  # within a piece its pace swings so much, over so many frames
FRAMES_BEFORE, FRAMES_AFTER = (0, 28), (2, 28)  # of a word's sound, in its piece
CLOSE_SHARE = 1 / 3  # of words, which have almost no gap around them, as within a sentence
SPEECH_FRAMES, NOISE_FRAMES, PAUSE_FRAMES = (15, 110), (25, 75), (8, 50)
BACKWARDS_SHARE = 0.1  # of speech and other words, which gives the same voices but new sounds
BABBLE_SHARE = 0.15  # of noise, which is speech from far off
WORD_KINDS = (KEYWORD, OTHER_WORD)


@dataclass(frozen=True)
class Scenes:
    features: np.ndarray  # (rows, frames, BANDS)
    demands: np.ndarray  # (rows, frames, labels): RIVAL, FORBIDDEN, ALLOWED or WANTED
    sources: np.ndarray  # (rows, frames): the material's frame; negative where it is backwards
    phonemes: np.ndarray  # (rows, frames)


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
        """The material's frame at each of `elapsed`: (rows, frames) since each piece's start."""
        shape = (len(elapsed), 1)
        length, is_backwards = self.length[:, None], self.is_backwards[:, None]
        period, phase = rng.uniform(*SWAY_FRAMES, shape), rng.random(shape)
        sway = np.sin(2 * np.pi * (elapsed / period + phase)) * period / (2 * np.pi)
        offsets = (elapsed * self.pace[:, None] + sway * rng.uniform(0, SWAY, shape)).astype(int)
        frames = self.first[:, None] + np.where(is_backwards, length - 1 - offsets, offsets)
        is_recorded = (frames >= self.bounds[:, :1]) & (frames < self.bounds[:, 1:])
        signed = np.where(is_backwards, -frames, frames)
        return np.where((offsets < length) & is_recorded, signed, SILENT_FRAME)

    def demands(self, elapsed: np.ndarray) -> np.ndarray:
        """What each piece asks of its label, at each of `elapsed`."""
        since_word = elapsed - (self.sound_end / self.pace)[:, None]
        is_allowed = (since_word >= ALLOWED_FRAMES[0]) & (since_word < ALLOWED_FRAMES[1])
        is_wanted = (since_word >= WANTED_FRAMES[0]) & (since_word < WANTED_FRAMES[1])
        of_words = np.select([is_wanted, is_allowed], [WANTED, ALLOWED], FORBIDDEN)
        # Speech and noise allow "unknown" while they last, and a little longer.
        is_sounding = elapsed < self.played_length[:, None] + ALLOWED_FRAMES[1]
        of_others = np.where(is_sounding & (self.kinds != PAUSE)[:, None], ALLOWED, FORBIDDEN)
        is_word = np.isin(self.kinds, WORD_KINDS)[:, None]
        return np.where(elapsed >= 0, np.where(is_word, of_words, of_others), FORBIDDEN)


class Composer:
    """An endless, seeded supply of scenes."""

    def __init__(
        self, material: Material, rng: np.random.Generator, mix: mixes.Mix = mixes.RECORDED
    ) -> None:
        self.material, self._rng, self._mix = material, rng, mix
        self.hard = HardNegatives(material, rng)
        is_keyword = material.labels < material.keyword_count
        self._keywords = np.flatnonzero(is_keyword)
        # Each keyword is drawn equally often, however many clips it has.
        self._keyword_odds = 1 / np.bincount(material.labels)[material.labels[is_keyword]]
        self._has_other_words = not is_keyword.all()
        self._odds = mix.odds if material.speech else mixes.ODDS_WITHOUT_SPEECH
        longest = np.percentile(np.diff(material.sounds[is_keyword]), 98)
        needed = longest * ROOM_FOR_PACE + SCENE_MARGIN
        self.frames = max(SHORTEST_SCENE, int(needed // 4 * 4))  # a whole number of steps

    def scenes(self, rows: int) -> Scenes:
        rng, material, frames = self._rng, self.material, self.frames
        sources = np.full((rows, frames), SILENT_FRAME)
        pieces = np.zeros((rows, frames), int)  # which piece of its row each frame is in
        demands = np.zeros((rows, material.label_count, frames), np.int8)
        demands[:, -1] = ALLOWED  # silence
        filled = np.zeros(rows, int)
        while (filled < frames).any():  # each round adds a piece to each row that has room
            unfinished = np.flatnonzero(filled < frames)
            elapsed = np.arange(frames) - filled[unfinished, None]
            new = self._pieces(room=elapsed[:, -1])
            has_begun = elapsed >= 0
            sources[unfinished] = np.where(
                has_begun, new.sources(elapsed, rng), sources[unfinished]
            )
            pieces[unfinished] += has_begun
            places = unfinished, new.labels
            demands[places] = np.maximum(demands[places], new.demands(elapsed))
            filled[unfinished] += new.played_length
        has_keyword = demands[:, : material.keyword_count].any(axis=1, keepdims=True)
        demands[has_keyword & (demands == FORBIDDEN)] = RIVAL
        spoken = features_of(material.levels.take(np.abs(sources), axis=0))
        sound = np.exp2(rooms.warped(spoken, rooms.random_warps(rows, rng))) - 1
        sound = _levelled(np.maximum(sound, 0), pieces, rng)
        features = rooms.recorded(sound, self._noise(rows), rng)
        phonemes = np.where(sources < 0, NO_PHONEME, material.phonemes[np.abs(sources)])
        return Scenes(features, demands.swapaxes(1, 2), sources, phonemes)

    def _pieces(self, room: np.ndarray) -> _NextPieces:
        """Each is drawn as a word, and then redrawn if it is of another kind, or does not fit."""
        rng, material, mix, count = self._rng, self.material, self._mix, len(room)
        kinds = rng.choice(len(self._odds), count, p=self._odds)
        spreads = rng.normal(size=count).clip(-MOST_PACE_SPREADS, MOST_PACE_SPREADS)
        pace = np.exp(mix.pace_spread * spreads)
        words = rng.choice(self._keywords, count, p=self._keyword_odds / self._keyword_odds.sum())
        is_backwards = np.isin(kinds, (OTHER_WORD, SPEECH)) & (rng.random(count) < BACKWARDS_SHARE)
        chosen = (kinds == OTHER_WORD) & ~is_backwards
        if self._has_other_words:
            words[chosen] = self.hard.other_words(chosen.sum(), mix.hard_word_share)
        else:
            kinds[chosen] = KEYWORD
        start, end = material.sounds[words].T
        is_close = rng.random(count) < CLOSE_SHARE
        close_gaps = np.rint(rng.uniform(*mix.close_gaps, (2, count)) * (end - start)).astype(int)
        usual_gaps = rng.integers(*FRAMES_BEFORE, count), rng.integers(*FRAMES_AFTER, count)
        before, after = np.where(is_close, close_gaps, usual_gaps)
        first = start - before
        length = before + end - start + after
        bounds = material.clips[words]
        sound_end = length - np.where(is_backwards, before, after)
        fits = sound_end / pace + WANTED_FRAMES[1] <= room
        kinds[np.isin(kinds, WORD_KINDS) & ~fits] = SPEECH if material.speech else PAUSE

        chosen = kinds == SPEECH
        if chosen.any():
            length[chosen] = rng.integers(*SPEECH_FRAMES, chosen.sum())
            first[chosen] = self.hard.speech(np.minimum(length, room * pace).astype(int)[chosen])
            bounds[chosen] = material.speech.start, material.speech.stop
        chosen = kinds == NOISE
        length[chosen] = rng.integers(*NOISE_FRAMES, chosen.sum())
        first[chosen] = rng.integers(material.noise.start, material.noise.stop, chosen.sum())
        bounds[chosen] = material.noise.start, material.noise.stop
        chosen = kinds == PAUSE
        length[chosen] = rng.integers(*PAUSE_FRAMES, chosen.sum())
        bounds[chosen] = 0  # no frame lies within them, so all are silent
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
    gains = np.minimum((USUAL_PEAK / (peaks + 1)) ** LEVELLING, MOST_GAIN)
    gains *= rooms.decibels(rng.uniform(-LEVEL_SPREAD_DB, LEVEL_SPREAD_DB, len(gains)))
    sound *= gains[np.cumsum(is_first) - 1].reshape(*pieces.shape, 1)
    return sound
