"""Find the phoneme at each frame of transcribed speech, with nothing to start from but the text.

Phonemes are first spread evenly over the loud frames. A classifier learns that guess, the best path
through its scores is the next guess, and so on. The result is model-labelled.
"""

from dataclasses import dataclass

import keras
import numpy as np

from edgernn.data.audio.transcripts import words_in
from edgernn.messages import progress
from edgernn.tasks.keywords.levels import features_of
from edgernn.voices.phonemes import SOUNDS, phonemes_of, sounds_of

STATES = 2 * len(SOUNDS)  # the first and the second half of each; silence uses only state 0
GAUSSIAN_ROUNDS, NETWORK_ROUNDS = 8, 2
REACH = 3  # frames on each side that a classifier sees
AT_ONCE = 48  # utterances


@dataclass
class Utterance:
    features: np.ndarray
    chain: np.ndarray  # its states in order, with a silence that may be skipped around each word
    states: np.ndarray  # one for each frame

    def windows(self) -> np.ndarray:
        padded = np.pad(self.features, ((REACH, REACH), (0, 0)), "edge")
        frames = len(self.features)
        return np.hstack([padded[shift : shift + frames] for shift in range(2 * REACH + 1)])


def align(recordings: list[np.ndarray], transcripts: list[str]) -> list[np.ndarray]:
    """From levels to an index into SOUNDS for each frame; -1 where the text cannot fit."""
    lexicon = phonemes_of(word for text in transcripts for word in words_in(text))
    every = [
        _guessed(levels, text, lexicon)
        for levels, text in zip(recordings, transcripts, strict=True)
    ]
    usable = sorted((u for u in every if u.states[0] >= 0), key=lambda u: len(u.states))
    for turn in progress(range(GAUSSIAN_ROUNDS + NETWORK_ROUNDS), "Aligning"):
        scores = (_gaussians if turn < GAUSSIAN_ROUNDS else _network)(usable)
        for start in range(0, len(usable), AT_ONCE):
            _follow_best_paths(usable[start : start + AT_ONCE], scores)
    return [(utterance.states // 2).astype(np.int8) for utterance in every]


def _guessed(levels, text, lexicon):
    features, chain = features_of(levels), [0]
    for word in words_in(text):
        sounds = sounds_of(lexicon[word])
        chain += [2 * sound + half for sound in sounds for half in (0, 1)] + [0] * bool(sounds)
    spoken, loudness = np.trim_zeros(np.array(chain)), features.mean(axis=1)
    states = np.full(len(levels), -1)
    if 0 < len(spoken) < len(levels) - 2:
        is_loud = loudness >= np.percentile(loudness, [5, 95]) @ [0.7, 0.3]
        spoken = spoken[spoken > 0]
        states = spoken[(np.cumsum(is_loud) * (len(spoken) - 1)) // is_loud.sum()] * is_loud
        features = (features - features[is_loud].mean(axis=0)) / 4
    return Utterance(features, np.array(chain), states)


def _gaussians(utterances):
    """A Gaussian for each state, all of one covariance, which makes the scores linear."""
    x = np.vstack([utterance.windows() for utterance in utterances[::3]])
    states = np.concatenate([utterance.states for utterance in utterances[::3]])
    members = np.eye(STATES, dtype=np.float32)[states]
    means = members.T @ x / (members.sum(axis=0)[:, None] + 1)
    x -= means[states]
    weights = np.linalg.solve(x.T @ x / len(x) + 1e-3 * np.eye(x.shape[1]), means.T)
    bias = -0.5 * np.sum(means.T * weights, axis=0)
    return lambda windows: windows @ weights.astype(np.float32) + bias


def _network(utterances):
    x = np.vstack([utterance.windows() for utterance in utterances])
    states = np.concatenate([utterance.states for utterance in utterances])
    layers = [keras.layers.Dense(192, "relu") for _ in range(2)]
    model = keras.Sequential([*layers, keras.layers.Dense(STATES)])
    model.compile(keras.optimizers.Adam(2e-3), keras.losses.SparseCategoricalCrossentropy(True))
    model.fit(x, states, batch_size=1024, verbose=0)
    prior = np.log(np.bincount(states, minlength=STATES) + 100)
    return lambda windows: np.asarray(model(windows)) - prior


def _follow_best_paths(utterances, scores):
    """Viterbi's algorithm, for utterances side by side."""
    lengths = [len(utterance.states) for utterance in utterances]
    frames, longest = max(lengths), max(len(utterance.chain) for utterance in utterances)
    heard = np.split(scores(np.vstack([u.windows() for u in utterances])), np.cumsum(lengths)[:-1])
    gains = np.zeros((frames, len(utterances), longest), np.float32)
    skips = np.full((len(utterances), longest), -np.inf, np.float32)
    for row, (utterance, own) in enumerate(zip(utterances, heard, strict=True)):
        gains[: len(own), row, : len(utterance.chain)] = own[:, utterance.chain]
        skips[row, np.flatnonzero(utterance.chain[:-1] == 0) + 1] = 0
    best = np.full((len(utterances), longest + 2), -np.inf, np.float32)
    best[:, 2], moves = 0, np.zeros(gains.shape, np.int8)
    for frame in range(frames):
        stay, step, skip = best[:, 2:], best[:, 1:-1], best[:, :-2] + skips
        nearer = np.maximum(stay, step)
        moves[frame] = np.where(skip > nearer, 2, step > stay)
        best[:, 2:] = np.maximum(nearer, skip) + gains[frame]
    place = np.array([len(utterance.chain) - 1 for utterance in utterances])
    rows, path = np.arange(len(utterances)), np.zeros((frames, len(utterances)), int)
    for frame in reversed(range(frames)):
        path[frame] = place
        place = place - moves[frame, rows, place] * (frame < np.array(lengths))
    for row, utterance in enumerate(utterances):
        utterance.states = utterance.chain[path[: lengths[row], row]]
