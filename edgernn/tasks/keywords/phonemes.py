"""The phonemes that the large body hears in any sound. They are model-labelled, with no text."""

import math

import numpy as np

from edgernn.messages import progress
from edgernn.tasks.keywords import networks
from edgernn.tasks.keywords.levels import BANDS, FRAMING, features_of, in_steps

ROWS, MOST_STEPS = 64, 250  # the shape of a batch
SURE = 255  # the byte that stands for a probability of 1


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
