"""Training batches: a clean try of each word, further tries in noise and talk, and plain talk.

Audio is (frames, bands) of log-mel features throughout, and is mixed as energies.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.front_ends import FEATURE_BITS, LOG_MEL_2
from edgernn.signal.word_bounds import word_bounds

BANDS = LOG_MEL_2.bands
FRAMES, LONGEST_WORD = 96, 60  # of a scene, and of the word in it
MARGIN = 4  # frames that a try keeps on each side of its word
# In a batch: the words of one speaker, of others, and cut from talk; and scenes with no word.
SPEAKERS_WORDS, LONE_WORDS, PIECES_OF_TALK, WORDLESS_SCENES = 12, 4, 6, 22
DB = 1 / 3.01  # in features


@dataclass(frozen=True)
class Scenes:
    """The first scenes are tries to enrol, the next as many say the same again, and so on."""

    features: np.ndarray  # (scenes, FRAMES, BANDS)
    spans: np.ndarray  # each word's first step, and the one after its last
    holds: np.ndarray  # (words, scenes): whether a scene has that word's sounds


def steps_of(frames):
    return frames[: len(frames) // 2 * 2].reshape(-1, 2 * BANDS)


def trimmed(frames):
    first, end = word_bounds((steps_of(frames) * 2**FEATURE_BITS).astype(int))
    padded = np.pad(frames, ((MARGIN, MARGIN), (0, 0)), "edge")
    return padded[2 * first : 2 * (end + MARGIN)]


def energies(frames):
    return np.exp2(frames.clip(0, 40)) - 1


def stretched(values, places):
    """The rows of `values` at fractional places."""
    places = np.clip(places, 0, len(values) - 1.001)
    below, part = places.astype(int), (places % 1).astype(np.float32)[:, None]
    return values[below] * (1 - part) + values[below + 1] * part


class Composer:
    def __init__(self, tries, lone_words, talk, noise, rng):
        """`tries` has a list of clips for each word of each speaker. `lone_words` has pairs of a
        word and its clips, by speakers who say few words."""
        self.lone_words = [(word, [trimmed(clip) for clip in clips]) for word, clips in lone_words]
        self.tries = [[[trimmed(clip) for clip in word] for word in said] for said in tries]
        self.talk, self.noise, self.rng = talk, noise, rng

    def piece(self, recording, frames=FRAMES):
        start = self.rng.integers(len(recording) - frames)
        return recording[start : start + frames]

    def curve(self, length, knots):
        """Smooth noise."""
        heights = self.rng.normal(size=knots)
        return np.interp(np.linspace(0, knots - 1, length), range(knots), heights).astype("f")

    def in_voice(self, frames, shift):
        """With its formants moved by so many bands."""
        return stretched(frames.T, np.arange(BANDS) + shift * np.linspace(0.3, 1, BANDS)).T

    def retimed(self, frames, pace):
        length = int(np.clip(len(frames) * pace, 2 * MARGIN + 8, LONGEST_WORD + 2 * MARGIN))
        places = np.cumsum(np.exp(0.22 * self.curve(length, 5)))
        return stretched(frames, (places - places[0]) / np.ptp(places) * (len(frames) - 1))

    def said_again(self, frames):
        """Talk has no second try, so this stands for the ways in which two tries differ."""
        knots = self.rng.normal(0, 3.5 * DB, (len(frames) // 5 + 2, 10)).astype("f")
        wobble = stretched(
            stretched(knots.T, np.linspace(0, 9, BANDS)).T, np.arange(len(frames)) / 5
        )
        grain = self.rng.normal(0, 2 * DB, frames.shape).astype("f")
        return self.in_voice(frames, self.rng.normal(0, 0.4)) + wobble + grain

    def words_of(self, said):
        """Whole words, and made-up ones that rhyme with them. Each has three tries."""
        rng = self.rng
        chosen, voice = rng.permutation(len(said))[:SPEAKERS_WORDS], rng.normal(0, 1)
        is_backwards = rng.random() < 0.25  # doubles the vocabulary
        for index, first in enumerate(chosen):
            kind = rng.choice(["whole", "blend", "pair"], p=[0.6, 0.3, 0.1]) if index else "whole"
            second = first if kind == "whole" else chosen[rng.integers(index)]
            if rng.random() < 0.5:
                first, second = second, first
            clips, orders = [], [rng.permutation(len(said[word]))[:3] for word in (first, second)]
            for turn, (one, other) in enumerate(zip(*orders, strict=True)):
                # Another person stands for a try in another mood, or on another day.
                is_other = turn == 2 and rng.random() < 0.2
                speaker = self.tries[rng.integers(len(self.tries))] if is_other else said
                a, b = speaker[first][one], speaker[second][other]
                if kind == "blend":
                    a = np.concatenate([a[: len(a) // 2], b[len(b) // 2 :]])
                elif kind == "pair":
                    a = np.concatenate([a[: -MARGIN - 2], b[MARGIN:]])
                clips.append(self.in_voice(a[::-1] if is_backwards else a, voice))
            halves = {(first, 0), (second, 1)} | (
                {(first, 1), (second, 0)} if kind == "pair" else set()
            )
            yield clips, {(*half, is_backwards) for half in halves}

    def in_room(self, sound):
        decay = np.exp(-0.276 / self.rng.uniform(0.15, 0.7))  # of energy in a frame, by its T60
        lags = np.subtract.outer(np.arange(FRAMES), np.arange(FRAMES))
        echo = np.where(lags > 0, decay ** lags.clip(0) * (1 - decay), 0).astype("f") @ sound
        return sound + echo * 10 ** self.rng.uniform(-1.2, 0.2)

    def some_noise(self):
        kind = self.rng.random()
        if kind < 0.12:
            noise = sum(energies(self.piece(self.talk)) for _ in range(self.rng.integers(2, 6)))
        elif kind < 0.25:
            noise = self.rng.gamma(4, size=(FRAMES, BANDS)).astype("f")
            noise *= np.exp2(self.rng.uniform(-6, 4) * np.linspace(0, 1, BANDS, dtype="f"))
        else:
            noise = energies(self.piece(self.noise))
        noise = noise * np.exp2(4 * DB * self.curve(BANDS, 5))
        return noise / (noise.mean() + 1e-3)

    def scene(self, word, is_enrolled):
        rng, span = self.rng, (0, 0)
        sound = energies(self.piece(self.talk if rng.random() < 0.8 else self.noise))
        loudness = sound.mean() + 1
        if word is not None:
            word = energies(word)
            start = rng.integers(FRAMES - len(word) - 5)
            span = (start + MARGIN) // 2, (start + len(word) - MARGIN) // 2
            sound *= word.mean() / loudness * 10 ** rng.uniform(-1, 0.2)
            loudness = word.mean() + 1
            if is_enrolled or rng.random() < 0.6:
                sound[:start] = 0
            if is_enrolled or rng.random() < 0.6:
                sound[start:] = 0
            sound[start : start + len(word)] = word
        if rng.random() < (0.15 if is_enrolled else 0.3):
            sound = self.in_room(sound)
        is_noisy = rng.random() < (0.1 if is_enrolled else 0.6)
        snr = rng.uniform(15 if is_enrolled else 2, 22) if is_noisy else rng.uniform(22, 60)
        sound = sound / loudness + self.some_noise() * 10 ** (-snr / 10)
        level = rng.uniform(50, 85) * DB + 3.5 * DB * self.curve(BANDS, 5)
        return np.log2(1 + sound * np.exp2(level)), span

    def batch(self):
        rng = self.rng
        words = list(self.words_of(self.tries[rng.integers(len(self.tries))]))
        for index in rng.integers(len(self.lone_words), size=LONE_WORDS):
            word, clips = self.lone_words[index]
            first, *others = rng.permutation(len(clips))
            way = rng.choice([1, 1, -1])
            words.append(([clips[i][::way] for i in (first, others[0], others[-1])], {(word, way)}))
        while len(words) < SPEAKERS_WORDS + LONE_WORDS + PIECES_OF_TALK:
            piece = self.piece(self.talk, rng.integers(22, 60))
            loudest = piece.max(axis=1)
            if np.quantile(loudest, 0.3) > max(loudest.max() - 20 * DB, 18):  # mostly speech
                words.append(([self.said_again(piece) for _ in range(3)], {len(words)}))
        paces = np.exp(rng.normal(-0.08, 0.15, len(words)))
        made = [
            self.scene(self.retimed(clips[turn], pace * np.exp(rng.normal(0, 0.12))), turn == 0)
            for turn in range(3)
            for (clips, _), pace in zip(words, paces, strict=True)
        ]
        made += [self.scene(None, False) for _ in range(WORDLESS_SCENES)]
        holds = np.array([[sounds <= other for _, other in words] for _, sounds in words])
        features, spans = zip(*made, strict=True)
        holds = np.pad(np.tile(holds, 3), ((0, 0), (0, WORDLESS_SCENES)))
        return Scenes(np.array(features, "f"), np.array(spans), holds)
