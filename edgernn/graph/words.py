"""The numbers of enrolled words, shared by numpy and the C emitter.

The network turns each step of audio into a frame. A word's template is the mean of the frames of
its tries, and a detection is a stretch of frames that is like the template.
"""

from dataclasses import dataclass

import numpy as np

# Of matching. Saved exports depend on these, so they never change.
FRAME_SIZE = 32
UNIT_BITS = 7  # a frame's int8 elements make a vector of length 2**7
LIKENESS_BITS = 10  # of the cosine between two frames, so that a template's sum fits 16 bits
LONGEST_TEMPLATE = 52  # frames
WAIT_STEPS = 3  # a detection comes this long after the best match, in case a better one follows

# Of finding the word in a try. A level is a Q8 feature, so 256 is 3 dB.
TRY_STEPS = 100  # that a try can hold: 4 s
SILENCE_AFTER_STEPS = 5  # end each try, since the network hears a sound some steps late
HUM_BANDS = 2  # the lowest, which do not count towards a level
CLICK_STEPS = 2  # a sound that is no longer is no speech
LONGEST_CLOSURE = 3  # steps of quiet inside a sound, as before a t
FAINT = 6 * 256  # a sound that stays so far under the peak is a breath, or far away
LONGEST_PAUSE = 8  # steps, inside a word
LATEST_END = TRY_STEPS - LONGEST_PAUSE - CLICK_STEPS - 1  # or the word might go on after the try
SHORTEST_WORD, LONGEST_WORD = 4, 50  # steps
LOWEST_PEAK = 8 * 256  # that of speech at about -70 dBFS
# The floor is the level of the quietest pause: so many steps that lie far under the peak, or a
# little under it and within a narrow range. A clip that was trimmed, or gated, may have none.
PAUSE_STEPS, FAR_UNDER, A_LITTLE_UNDER, NARROW_RANGE = 5, 6 * 256, 3 * 256, 2 * 256
ABOVE_FLOOR, MOST_RANGE = 4 * 256, 10 * 256  # a sound is so far over the floor, and near the peak
# With no floor, it is speech only if its mean feature changes by so much at every third step.
LEAST_CHANGE, CHANGING_SHARE = 96, 3

# Of making a template. Scores are in Q15.
MOST_TRIES = 20
FEWEST_FRAMES = 8  # of a good template; a shorter one gets a high threshold
LEAD_STEPS, TAIL_STEPS = 1, 2  # a template begins and ends this long after the word does
SLACK_STEPS = 2  # on each side of a word, in which another try's template may also match
# A threshold is BASE + BY_SHORTNESS / sqrt(frames) + BY_STEADINESS * the mean cosine of adjacent
# frames: other speech is more often like a short word, or one with few sounds.
THRESHOLD_BASE, THRESHOLD_BY_SHORTNESS, THRESHOLD_BY_STEADINESS = 4800, 36000, 9800
ONE_TRY_RELIEF = 600  # all speech is less like one try than like the mean of several
HIGHEST_THRESHOLD = 29500
DISAGREEMENT = 2500  # a try that scores so far under the threshold is left out
ALIKENESS = 2500  # a word is too like another whose threshold its template passes by so much


@dataclass(frozen=True, eq=False)
class Templates:
    """The words of a spotter that matches templates. Its thresholds are the spotter's."""

    frames: np.ndarray  # int8, (frames, FRAME_SIZE): each label's in turn
    lengths: np.ndarray  # for each label; 0 for one that is spare
    network_id: int  # a saved word has it too, since a template means nothing to another network

    @property
    def by_label(self) -> list[np.ndarray]:
        return np.split(self.frames, np.cumsum(self.lengths))[:-1]
