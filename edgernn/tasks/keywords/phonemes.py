"""The phonemes that the large body hears in any sound. They are model-labelled."""

import math
from collections.abc import Sequence

import numpy as np

from edgernn.messages import progress
from edgernn.tasks.keywords import networks
from edgernn.tasks.keywords.levels import BANDS, FRAMING, features_of, in_steps

ROWS, MOST_STEPS = 64, 250  # the shape of a batch
SURE = 255  # the byte that stands for a probability of 1
# The body often mishears a synthetic voice, so what the voice was given to say counts this much.
SCRIPT_SHARE = 0.7
LEAST_PROBABILITY, TEMPER = 0.002, 0.7  # these soften what the body is sure of
SKIP_ODDS = 0.1  # of passing over a sound, which may be shorter than a step


def phonemes_in(levels: np.ndarray) -> np.ndarray:
    """(steps, PHONEMES) bytes: the square root of each phoneme's probability, times SURE.

    As roots, a step's values have a length of 1, so a dot product says how alike two steps sound.
    """
    every = FRAMING.frames_per_step
    steps, late = math.ceil(len(levels) / every), networks.PHONEME_DELAY // every
    batch_count = math.ceil((steps + late) / (ROWS * MOST_STEPS))
    batch_steps = math.ceil((steps + late) / (ROWS * batch_count))
    padding = ROWS * batch_count * batch_steps * every - len(levels)
    # Each row is one stretch of the sound, so the state that it carries between batches is right.
    rows = np.pad(levels, ((0, padding), (0, 0))).reshape(ROWS, batch_count, -1, BANDS)
    model = networks.phoneme_network("large", ROWS, batch_steps)
    heard = np.empty((ROWS, batch_count, batch_steps, networks.PHONEMES), np.uint8)
    for batch in progress(range(batch_count), "Listening for phonemes"):
        logits = model.predict_on_batch(in_steps(features_of(rows[:, batch])))
        logits = logits[..., : networks.PHONEMES]
        roots = np.exp((logits - logits.max(axis=2, keepdims=True)) / 2)
        heard[:, batch] = np.rint(SURE * roots / np.linalg.norm(roots, axis=2, keepdims=True))
    return heard.reshape(-1, networks.PHONEMES)[late : late + steps]


def with_script(heard: np.ndarray, script: Sequence[int]) -> np.ndarray:
    """What `phonemes_in` gave for a clip, drawn towards the sounds that are known to be in it."""
    probabilities, chain = (heard / SURE) ** 2, [0, *script, 0]  # with silence at each end
    fits = (probabilities[:, chain] + LEAST_PROBABILITY) ** TEMPER
    # Where in the chain each step is, by the forward-backward algorithm.
    places = _reached(fits) * fits * _reached(fits[::-1, ::-1])[::-1, ::-1]
    totals = places.sum(axis=1, keepdims=True)
    if not totals.all():  # the clip has too few steps for so many sounds
        return heard
    scripted = places / totals @ np.eye(networks.PHONEMES)[chain]
    mixed = SCRIPT_SHARE * scripted + (1 - SCRIPT_SHARE) * probabilities
    return np.asarray(np.rint(SURE * np.sqrt(mixed)), np.uint8)


def _reached(fits: np.ndarray) -> np.ndarray:
    """(steps, places): the odds of coming to each place at each step, given the steps before."""
    count = fits.shape[1]
    moves = np.eye(count) + np.eye(count, k=1) + SKIP_ODDS * np.eye(count, k=2)
    reached, odds = np.empty_like(fits), np.eye(count)[0]
    for step, fit in enumerate(fits):
        reached[step] = odds @ moves / odds.sum()
        odds = reached[step] * fit
    return reached
