"""Thresholds for a given rate of false accepts, from the peaks that held-out talk scores.

An hour of talk holds only a few peaks as high as the threshold, so counting them would be mostly
luck. But in log odds the highest peaks thin out at a steady rate, which many peaks can measure.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgernn.messages import progress
from edgernn.tasks.keywords import rooms
from edgernn.tasks.keywords.clip_scores import padded
from edgernn.tasks.keywords.levels import BANDS, FRAMING, features_of
from edgernn.tasks.keywords.talk import FRAMES_IN_AN_HOUR

Scorer = Callable[[np.ndarray], np.ndarray]  # (rows, frames, BANDS) to (rows, steps, keywords)

LOWEST, HIGHEST = 0.01, 0.999
# A keyword whose sounds are rare in the background scores low there, but other languages have those
# sounds. They fire it about once an hour at these odds, and more in proportion at lower ones.
LEAST_ODDS = 1.0
WITHOUT_TALK = (0.4, 0.9)  # the range of a threshold that only clips can set
CLIP_MARGIN = 0.85  # such a threshold is this share of the 10th percentile of the clips' peaks
# The talk is scored as it is, and as four other speakers would say it: (warp in bands, gain in
# features). These also say its pieces in another order, with pauses after some. That gives more
# peaks to judge by, and stands for talk with other words, in short turns or another language.
OTHER_VOICES = ((1.2, 0.0), (-1.2, 0.0), (0.6, 2.0), (-0.6, -2.0))
VOICE_COUNT = 1 + len(OTHER_VOICES)
PAUSE_FRAMES = (8, 30)
MOST_HOURS = 6  # of talk that is scored in each voice, from all sources together
ROW_FRAMES, ROWS = 1000, 64  # the shape of a batch
LEAD_FRAMES = 60  # of talk before each validation clip
TAIL_PEAKS = 40 * VOICE_COUNT  # the tail is fitted to at least this many peaks
TAIL_SHARE = 0.5  # but to no more of all, unless the rate needs them: the lower ones lie on no line
# The loss makes scores near to true odds, which thin out at this slope. A measured slope varies
# more by luck than networks differ, so it counts only if it is further off than this ratio.
USUAL_SLOPE, SLOPE_DOUBT = 1.0, 1.6
MOST_RAISE = 2.0  # in log odds, over the fitted level; any higher peaks may be true sayings


@dataclass(frozen=True)
class Shuffle:
    """How the other voices reorder the talk."""

    piece_frames: tuple[int, int]
    paused_share: float
    excess: float  # such talk fires a keyword this many times as often as real talk does


# Recorded words are mostly short, and fire on whole words that come between pauses.
BY_WORDS = Shuffle((15, 110), 0.3, excess=1.0)
ONE_PHRASE_BY_WORDS = replace(BY_WORDS, excess=1.4)
# A network of several typed phrases hears less talk as it learns, so it also fires where other
# words put a phrase's syllables in a row. This would set a single phrase's threshold too high.
BY_SYLLABLES = Shuffle((4, 14), 0.08, excess=1.6)


@dataclass(frozen=True)
class Peaks:
    """The highest first."""

    log_odds: np.ndarray
    keywords: np.ndarray
    rates: np.ndarray  # what each adds to the false accepts an hour
    is_as_recorded: np.ndarray  # and not in one of OTHER_VOICES
    hours: float


def shuffle_for(keyword_count: int, are_all_typed: bool) -> Shuffle:
    if not are_all_typed:
        return BY_WORDS
    return ONE_PHRASE_BY_WORDS if keyword_count == 1 else BY_SYLLABLES


def peaks_in(sources: Sequence[np.ndarray], scorer: Scorer, shuffle: Shuffle = BY_WORDS) -> Peaks:
    """A source weighs as much as its hours, up to one, so that no large source decides alone."""
    most_frames = MOST_HOURS * FRAMES_IN_AN_HOUR // len(sources)
    lengths = np.array([min(len(levels), most_frames) for levels in sources]) / FRAMES_IN_AN_HOUR
    weights = np.minimum(lengths, 1)
    scores, rates, is_as_recorded = [], [], []
    for levels, weight in zip(progress(sources, "Setting thresholds"), weights, strict=True):
        rows = _in_rows(levels, most_frames)
        hours = VOICE_COUNT * len(rows) * ROW_FRAMES / FRAMES_IN_AN_HOUR
        for turn, features in enumerate(_in_voices(rows, shuffle)):
            peaks = _peaks(scorer(features))
            scores.append(peaks)
            rates.append(np.full(len(peaks), weight / weights.sum() / hours))
            is_as_recorded.append(np.full(len(peaks), turn % VOICE_COUNT == 0))
    probabilities = np.concatenate(scores).astype(float).clip(1e-9, 1 - 1e-7)
    highest = probabilities.max(axis=1)
    order = np.argsort(-highest)
    return Peaks(
        log_odds=_log_odds(highest[order]),
        keywords=probabilities.argmax(axis=1)[order],
        rates=np.concatenate(rates)[order],
        is_as_recorded=np.concatenate(is_as_recorded)[order],
        hours=float(lengths.sum()),
    )


def as_recorded(peaks: Peaks) -> Peaks:
    return replace(peaks, rates=peaks.rates * peaks.is_as_recorded * VOICE_COUNT)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities / (1 - probabilities))


def _in_rows(levels: np.ndarray, most_frames: int) -> np.ndarray:
    """(rows, ROW_FRAMES, BANDS), evenly spaced if there are too many. The last row wraps round."""
    count = math.ceil(len(levels) / ROW_FRAMES)
    rows = np.resize(levels, (count, ROW_FRAMES, levels.shape[1]))
    kept = min(count, math.ceil(most_frames / ROW_FRAMES))
    return rows[np.linspace(0, count - 1, kept, dtype=int)]


def _in_voices(rows: np.ndarray, shuffle: Shuffle) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for start in range(0, len(rows), ROWS):
        features = features_of(rows[start : start + ROWS])
        yield features
        for warp, gain in OTHER_VOICES:
            voiced = (rooms.warped(features, warp * rooms.STRETCH) + gain).clip(0)
            yield _reordered(voiced, shuffle, rng)


def _reordered(features: np.ndarray, shuffle: Shuffle, rng: np.random.Generator) -> np.ndarray:
    """The same frames in shuffled pieces, of which some end in silence."""
    frames = features.reshape(-1, BANDS)
    cuts = np.cumsum(rng.integers(*shuffle.piece_frames, len(frames) // shuffle.piece_frames[0]))
    pieces = np.split(frames, cuts[cuts < len(frames)])
    for piece in pieces:
        if rng.random() < shuffle.paused_share:
            piece[-rng.integers(*PAUSE_FRAMES) :] = 0
    order = rng.permutation(len(pieces))
    return np.concatenate([pieces[index] for index in order]).reshape(features.shape)


def _peaks(scores: np.ndarray) -> np.ndarray:
    """The scores at each step that is the highest within the time for which the detector rests."""
    reach, best = FRAMING.refractory_steps, scores.max(axis=2)
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(best, ((0, 0), (reach, reach)), constant_values=-1), 2 * reach + 1, axis=1
    )
    peaks: np.ndarray = scores[around.argmax(axis=2) == reach]
    return peaks


def choose_thresholds(
    peaks: Peaks, keyword_count: int, rate: float, shuffle: Shuffle = BY_WORDS
) -> list[float]:
    """For `rate` false accepts an hour, of all keywords together.

    A keyword that causes more of them gets a higher threshold, but only half as much higher as
    would even them out. So one that the talk really holds does not raise the others' misses.
    """
    least_odds = LEAST_ODDS * keyword_count / rate
    rate *= shuffle.excess
    offsets = _keyword_offsets(peaks, keyword_count, rate)
    lowered = peaks.log_odds - offsets[peaks.keywords]
    order = np.argsort(-lowered)
    lowered, rates = lowered[order], peaks.rates[order]

    # Follow the fitted tail up from its lowest peak, to where it gives the rate.
    count = _tail_length(rates, rate)
    fitted = lowered[count - 1] + _slope(lowered[:count]) * np.log(rates[:count].sum() / rate)
    # Where more peaks stand above that line than luck explains, their count decides.
    too_many = lowered[np.cumsum(rates) > most_by_luck(rate, peaks.hours)]
    counted = np.max(too_many, initial=-np.inf) + 0.01
    level = np.clip(counted, fitted, fitted + MOST_RAISE)
    odds = np.maximum(np.exp(level + offsets), least_odds)
    thresholds = odds / (1 + odds)
    return [round(float(threshold), 4) for threshold in thresholds.clip(LOWEST, HIGHEST)]


def most_by_luck(rate: float, hours: float) -> float:
    """The rate that so much talk may well show, where the true one is `rate`."""
    expected = rate * hours
    return (expected + max(math.sqrt(expected), 1)) / hours


def _keyword_offsets(peaks: Peaks, keyword_count: int, rate: float) -> np.ndarray:
    """How far each keyword's threshold lies above the common level, in log odds."""
    count = _tail_length(peaks.rates, rate * keyword_count**0.5)
    prior = count / keyword_count / 2  # so that a keyword with no peak has a share too
    shares = np.bincount(peaks.keywords[:count], minlength=keyword_count) + prior
    return _slope(peaks.log_odds[:count]) / 2 * np.log(shares / shares.mean())


def without_talk(peaks: np.ndarray) -> float:
    """From the peaks of a keyword's clips: a threshold at which a little over 90% of them fire."""
    return round(float(np.clip(CLIP_MARGIN * np.percentile(peaks, 10), *WITHOUT_TALK)), 4)


def _tail_length(rates: np.ndarray, rate: float) -> int:
    """How many of the highest peaks to fit: those that add up to twice the rate, or more."""
    enough = int(np.searchsorted(np.cumsum(rates), 2 * rate))
    fewest = min(TAIL_PEAKS, math.ceil(TAIL_SHARE * len(rates)))
    return min(max(enough, fewest), len(rates))


def _slope(log_odds: np.ndarray) -> float:
    """The rise in log odds that leaves 1/e of the peaks.

    It is estimated from their median, which a few true sayings of the keyword hardly move.
    """
    measured = (np.median(log_odds) - log_odds[-1]) / np.log(2)
    return float(np.clip(USUAL_SLOPE, measured / SLOPE_DOUBT, measured * SLOPE_DOUBT))


def rates_at(peaks: Peaks, thresholds: Sequence[float]) -> list[float]:
    """Each keyword's false accepts an hour, as counted."""
    fired = peaks.log_odds >= _log_odds(np.array(thresholds)[peaks.keywords])
    return [float(peaks.rates[fired & (peaks.keywords == k)].sum()) for k in range(len(thresholds))]


def peaks_of_clips(
    clips: Sequence[np.ndarray], sources: Sequence[np.ndarray], scorer: Scorer
) -> np.ndarray:
    """(clips, keywords), for clips of features in steps, each heard straight after some talk."""
    talk = np.concatenate([np.zeros((LEAD_FRAMES, BANDS), np.uint8), *sources])
    starts = np.linspace(0, len(talk) - LEAD_FRAMES, len(clips), dtype=int)
    rows = [
        np.concatenate([features_of(talk[start : start + LEAD_FRAMES]), clip.reshape(-1, BANDS)])
        for start, clip in zip(starts, clips, strict=True)
    ]
    heard = [scorer(padded(rows[start : start + ROWS])) for start in range(0, len(rows), ROWS)]
    lead_steps = FRAMING.steps_for(LEAD_FRAMES)
    return np.concatenate([scores[:, lead_steps:].max(axis=1) for scores in heard])
