"""What a keyword network is asked for: peaks in the right places, and the phoneme that it hears."""

from typing import Any

import numpy as np
from keras import ops

from edgernn.tasks.keywords.levels import FRAMING
from edgernn.tasks.keywords.material import NO_PHONEME
from edgernn.tasks.keywords.networks import PHONEME_DELAY, PHONEMES
from edgernn.tasks.keywords.scenes import FORBIDDEN, RIVAL, WANTED, Scenes

# A keyword's peak in talk weighs more than one in another keyword, so that doubt between two
# keywords still leaves a score above talk's. Calling a keyword unknown weighs more too.
FALSE_WEIGHT, UNKNOWN_WEIGHT = 2.0, 2.0
# Naming phonemes keeps what the body learned of real speech, which synthetic clips would wear away.
PHONEME_WEIGHT = 1.5
NO_PEAK = -1e4  # the log score that stands for frames outside those that a peak is sought in
BEFORE_START = -30.0  # the log score of the step before a scene


def targets_of(scenes: Scenes) -> np.ndarray:
    """(rows, steps, labels + 1): the demand on each label, and then the phoneme of a moment ago."""
    late = np.pad(scenes.phonemes, ((0, 0), (PHONEME_DELAY, 0)), constant_values=NO_PHONEME)
    targets = np.concatenate([scenes.demands, late[:, :-PHONEME_DELAY, None]], axis=2)
    every = FRAMING.frames_per_step
    return targets[:, every - 1 :: every].astype(np.float32)


def loss(keyword_count: int, knows_phonemes: bool, targets: Any, logits: Any) -> Any:
    """`logits` has one for each label, and then any for the phonemes."""
    demands = targets[..., :-1]
    of_peaks = _peak_loss(keyword_count, demands, logits[..., : demands.shape[-1]])
    if not knows_phonemes:  # there is nothing to keep
        return of_peaks
    of_phonemes = phoneme_loss(targets[..., -1], logits[..., -PHONEMES:])
    return of_peaks + PHONEME_WEIGHT * ops.mean(of_phonemes, axis=1)


def phoneme_loss(phonemes: Any, logits: Any) -> Any:
    known = ops.maximum(phonemes, 0)
    surprise = ops.sparse_categorical_crossentropy(known, logits, from_logits=True)
    return ops.where(ops.equal(phonemes, NO_PHONEME), 0, surprise)


def _peak_loss(keyword_count: int, demands: Any, logits: Any) -> Any:
    """On the peaks that the detector sees: each label's where it is wanted, and where forbidden."""
    demands, logs = demands[..., :-1], ops.log_softmax(logits)[..., :-1]  # without silence
    earlier = ops.pad(logs, ((0, 0), (1, 0), (0, 0)), constant_values=BEFORE_START)[:, :-1]
    scores = ops.logsumexp(ops.stack([logs, earlier]), axis=0) - np.log(2)  # of two steps' mean

    def peak_where(demand: int) -> Any:
        return ops.max(ops.where(ops.equal(demands, demand), scores, NO_PEAK), axis=1)

    def cost_of_firing(peak: Any) -> Any:
        return -ops.log(1 + 1e-6 - ops.exp(peak))

    wanted = peak_where(WANTED)
    missed = ops.where(wanted > NO_PEAK, -wanted, 0)
    confused = cost_of_firing(peak_where(RIVAL))
    false = cost_of_firing(peak_where(FORBIDDEN))
    is_keyword = np.arange(demands.shape[-1]) < keyword_count
    confused *= np.where(is_keyword, 1, UNKNOWN_WEIGHT).astype(np.float32)
    false *= np.where(is_keyword, FALSE_WEIGHT, 1).astype(np.float32)
    return ops.sum(missed + confused + false, axis=-1)
