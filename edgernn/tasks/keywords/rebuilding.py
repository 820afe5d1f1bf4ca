"""Say a synthesized clip again with pieces of real speech.

Each step of the clip is replaced by a step of the background that sounds like it. Runs of steps
that follow one another there are preferred, so the copy has real people's moves between sounds.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from edgernn.messages import note, progress
from edgernn.tasks.keywords.levels import FRAME_RATE, FRAMING, features_of
from edgernn.tasks.keywords.material import Material
from edgernn.tasks.keywords.phonemes import SURE

EVERY = FRAMING.frames_per_step
POOL_STEPS = 240 * FRAME_RATE // EVERY  # a copy is made from four minutes, so of few speakers
CLIPS_A_POOL = 8
# A step is described by the phonemes of the step before, its own and those of the step after, and
# by the shape of its spectrum. These are their weights.
PHONEME_WEIGHTS, SPECTRUM_WEIGHT = (0.4, 0.75, 0.4), 0.55
MEAN_STEPS = 125  # the mean spectrum of so many is that of the voice and the room, and is taken off
# What each move in the pool costs, in units of likeness. Going on to the next step is free.
STAY, SKIP, JUMP = 0.15, 0.1, 0.35
# How alike the phonemes of a pool's copies and their clips must be, 1 being the same. English and
# Czech give about 0.88. Noise that is filed as speech gives 0.7, and must not be learned.
LEAST_LIKENESS = 0.8


def with_rebuilt_clips(
    material: Material, heard: np.ndarray, words: Sequence[int], rng: np.random.Generator
) -> Material:
    """Adds a copy of each of `words`. `heard` is what `phonemes_in` gives for the material."""
    speech = _steps_of(material.speech.start, material.speech.stop)
    if not (len(speech) and len(words)):
        return material
    clips = {word: _steps_of(*material.clips[word]) for word in words}
    # Clips of like length share a pool, so that few steps are padding.
    order = sorted(rng.permutation(words), key=lambda word: len(clips[word]))
    copied, copies = list[int](), list[np.ndarray]()
    for first in progress(range(0, len(order), CLIPS_A_POOL), "Rebuilding clips from real speech"):
        group = order[first : first + CLIPS_A_POOL]
        start = rng.integers(len(speech))
        pool = speech.take(start + np.arange(min(POOL_STEPS, len(speech))), mode="wrap")
        wanted = [_described(material.levels, heard, clips[word]) for word in group]
        offered = _described(material.levels, heard, pool)
        found = [pool[path] for path in best_paths(wanted, offered)]
        said = np.concatenate([clips[word] for word in group])
        if _likeness(heard[said], heard[np.concatenate(found)]) >= LEAST_LIKENESS:
            copied += group
            copies += map(_frames_of, found)
    note(f"The background's speech gave {len(copies):,} of {len(words):,} copies of clips.")
    return material.with_copies(copied, copies)


def _steps_of(first: int, end: int) -> np.ndarray:
    return np.arange(first // EVERY, end // EVERY)


def _frames_of(steps: np.ndarray) -> np.ndarray:
    return (EVERY * steps[:, None] + np.arange(EVERY)).ravel()


def _described(levels: np.ndarray, heard: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A vector for each step. The larger the dot product of two, the more alike they sound."""
    frames = features_of(levels[_frames_of(steps)])
    for part in np.array_split(frames, max(len(steps) // MEAN_STEPS, 1)):
        part -= part.mean(axis=0)
    spectra = frames.reshape(len(steps), -1)
    spectra *= SPECTRUM_WEIGHT / (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-3)
    phonemes = [
        heard.take(steps + shift, axis=0, mode="clip") * np.float32(weight / SURE)
        for shift, weight in enumerate(PHONEME_WEIGHTS, -1)
    ]
    return np.hstack([*phonemes, spectra])


def _likeness(clips: np.ndarray, copies: np.ndarray) -> float:
    """Of their phonemes. Silence, which is the first, does not count: any background has it."""
    clips, copies = clips[:, 1:].astype(float), copies[:, 1:].astype(float)
    return float((clips * copies).sum() / ((clips * clips).sum() + 1))


def best_paths(clips: Sequence[np.ndarray], pool: np.ndarray) -> list[np.ndarray]:
    """For each step of each clip, a step of the pool, by Viterbi's algorithm."""
    longest = max(map(len, clips))
    padded = np.stack([np.pad(clip, ((0, longest - len(clip)), (0, 0))) for clip in clips], axis=1)
    # (steps, clips, pool): first the likeness, and then that of the best path that ends there.
    totals = (padded.reshape(-1, pool.shape[1]) @ pool.T).reshape(longest, len(clips), -1)
    for before, total in pairwise(totals):
        best = np.maximum(before - STAY, before.max(axis=1, keepdims=True) - JUMP)
        np.maximum(best[:, 1:], before[:, :-1], out=best[:, 1:])
        np.maximum(best[:, 2:], before[:, :-2] - SKIP, out=best[:, 2:])
        total += best
    return [_traced_back(totals[: len(clip), index]) for index, clip in enumerate(clips)]


def _traced_back(totals: np.ndarray) -> np.ndarray:
    path = [int(totals[-1].argmax())]
    for before in totals[-2::-1]:
        here = path[-1]
        moves = [(here - 1, 0), (here - 2, SKIP), (here, STAY), (int(before.argmax()), JUMP)]
        possible = [(before[step] - cost, step) for step, cost in moves if step >= 0]
        path.append(max(possible)[1])
    return np.array(path[::-1])
