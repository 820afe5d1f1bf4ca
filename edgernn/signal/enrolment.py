"""From a word's tries to its template and threshold.

runtime/edgernn_enrolment.h and templates/enrolment.c.jinja are its twin.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph import words
from edgernn.graph.model import IntegerModel
from edgernn.graph.words import LEAD_STEPS, LIKENESS_BITS, SLACK_STEPS, TAIL_STEPS, TRY_STEPS
from edgernn.signal.detector import encode_features
from edgernn.signal.front_end import in_steps, integer_features
from edgernn.signal.word_bounds import word_bounds
from edgernn.signal.words import likeness, scores_of, unit_frames, warped, ways_to


@dataclass(frozen=True)
class Try:
    frames: np.ndarray  # one for each step
    first: int  # step of the word
    end: int  # the step after its last

    @property
    def has_word(self) -> bool:
        return self.end - self.first >= words.SHORTEST_WORD

    @property
    def is_too_long(self) -> bool:
        """For a template, or for the memory that holds a try."""
        return self.end > words.LATEST_END or self.end - self.first > words.LONGEST_WORD

    @property
    def template(self) -> np.ndarray:
        return self.frames[self.first + LEAD_STEPS : self.end + TAIL_STEPS]

    @property
    def around_word(self) -> np.ndarray:
        return self.frames[max(self.first - SLACK_STEPS, 0) : self.end + TAIL_STEPS + SLACK_STEPS]


@dataclass(frozen=True)
class Word:
    template: np.ndarray
    threshold: int
    left_out: tuple[int, ...] = ()  # the tries that disagree


def steps_of(model: IntegerModel, samples: np.ndarray) -> np.ndarray:
    """The Q8 features of a try, and of the silence that ends it."""
    assert model.spotter
    framing = model.spotter.framing
    ended = np.pad(samples, (0, words.SILENCE_AFTER_STEPS * framing.samples_per_step))
    return in_steps(integer_features(ended, framing.front_end), framing)


def hear_try(model: IntegerModel, samples: np.ndarray) -> Try:
    steps = steps_of(model, samples)[:TRY_STEPS]
    outputs = Reference(model.graph.stages[0]).run(encode_features(model, steps)[None])[0]
    return Try(unit_frames(stored(model, outputs)), *word_bounds(steps))


def enrolled(tries: Sequence[Try]) -> Word | None:
    """The most typical try is the pattern. Each that agrees with it is warped to it, and added.

    None unless most of the tries agree, since nothing then shows which of them is the word.
    """

    def merit(pattern: Try) -> int:
        scores = (best_score(pattern.template, other.around_word) for other in tries)
        return sum(scores) - len(tries) * threshold_of(pattern.template)

    pattern = max(tries, key=merit).template
    least = threshold_of(pattern) - words.DISAGREEMENT
    left_out = [n for n, each in enumerate(tries) if best_score(pattern, each.around_word) < least]
    if 2 * len(left_out) >= len(tries):
        return None
    paired = [
        _paired(pattern, each.around_word) for n, each in enumerate(tries) if n not in left_out
    ]
    template = unit_frames(np.stack(paired).sum(axis=0))
    relief = words.ONE_TRY_RELIEF if len(paired) == 1 else 0
    return Word(template, threshold_of(template) - relief, tuple(left_out))


def best_score(template: np.ndarray, heard: np.ndarray) -> int:
    return int(scores_of(warped(likeness(template, heard))).max())


def threshold_of(template: np.ndarray) -> int:
    steadiness = int(likeness(template[1:], template[:-1]).trace()) // (len(template) - 1)
    threshold = words.THRESHOLD_BASE + (words.THRESHOLD_BY_STEADINESS * steadiness >> LIKENESS_BITS)
    threshold += (words.THRESHOLD_BY_SHORTNESS << 8) // math.isqrt(len(template) << 16)
    return min(threshold, words.HIGHEST_THRESHOLD)


def are_alike(one: Word, other: Word) -> bool:
    """Whether either would often fire for the other, or for a part of it."""
    return any(
        best_score(word.template, said.template) >= word.threshold + words.ALIKENESS
        for word, said in ((one, other), (other, one))
    )


def repeats_itself(word: Word) -> bool:
    """Whether its start comes again, as when each try says it twice with hardly a pause."""
    start, rest = np.split(word.template, [max(len(word.template) // 3, words.FEWEST_FRAMES)])
    if len(rest) < len(start):
        return False
    return best_score(start, rest) >= threshold_of(start) - words.DISAGREEMENT


def _paired(template: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """The heard frame that the best match pairs with each frame of the template."""
    cosines = likeness(template, heard)
    sums = warped(cosines)
    steps, is_second_at_step = [int(sums[-1, 2:].argmax())], False
    for i in range(len(template) - 1, 0, -1):
        step = steps[-1]
        way = 0 if is_second_at_step else np.argmax([w[step] for w in ways_to(i, cosines, sums)])
        is_second_at_step = way == 2
        steps.append(max(step - (1, 2, 0)[way], 0))
    return heard[steps[::-1]]
