"""What the arrays of a .npz file are: tokens or measurements, padded or not, labels or values."""

import numpy as np

from edgernn.data.files import Files
from edgernn.data.guessing.doubts import in_doubt
from edgernn.data.guessing.ranges import refuse_lost_changes, thinned, usual_ranges
from edgernn.data.options import DataOptions
from edgernn.data.reading.arrays import answers_in, frames_in
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

MOST_TOKENS = 32768  # ids must fit int16
FIRST_IDS = 4  # a vocabulary starts within these, which may be kept for padding and the like
FEW_IDS = 32  # so few are no sensor's readings, whatever type they are saved as
ALIKE = 0.5  # the correlation of each step with the next
FEW_LABELS, MANY_LABELS = 16, 64  # between these, whole numbers are labels if each is common
FEWEST_EXAMPLES = 5  # of a common label


def guess_arrays(files: Files, options: DataOptions) -> Recipe:
    x, lengths = frames_in(files)
    tokens, reason = _are_tokens(files, options)
    is_real = np.arange(x.shape[1]) < lengths[:, None]
    if tokens and not (x.min() >= 0 and x.max() < MOST_TOKENS and not (x % 1).any()):
        raise InputError(
            f"x in {files.path} is to be token ids, which are whole numbers from 0 to "
            f"{MOST_TOKENS - 1:,}. For a sensor's readings, give --inputs measurements."
        )
    if tokens and not is_real.all() and not x[is_real].all():
        raise InputError(f"The token id 0 stands for padding. Add 1 to the ids in {files.path}.")
    is_padded = "lengths" not in files.arrays and is_real.all() and _is_padded_with_zeros(x)
    if is_padded:
        is_real &= x.any(axis=2)
        reason += "; zeros at one end of a sequence are padding"
    ranges = []
    if not tokens:
        as_saved = np.asarray(files.arrays["x"]).reshape(x.shape)
        values = thinned([as_saved[is_real]]).astype(float)
        refuse_lost_changes(values, (f"Feature {n}" for n in range(x.shape[2])), files.path)
        ranges = usual_ranges(values)
    return Recipe(
        layout="arrays",
        tokens=tokens,
        padding=0.0 if is_padded else None,
        ranges=ranges,
        reasons={"x": reason, "y": are_labels(files, options)[1]},
    )


def _are_tokens(files: Files, options: DataOptions) -> tuple[bool, str]:
    x = np.asarray(files.arrays["x"])
    if options.inputs:
        if options.inputs == "tokens" and x.ndim != 2:
            raise InputError(
                f"Token ids are (sequences, steps), but x in {files.path} is {x.shape}."
            )
        return options.inputs == "tokens", f"{options.inputs}, as --inputs says"
    if x.ndim != 2 or x.dtype.kind not in "iu":
        return False, "measurements"
    if x.min() < 0:
        return False, "measurements, since some are negative"
    ids = np.unique(x)
    is_a_sensors_type = x.dtype.itemsize <= 2 and len(ids) > FEW_IDS
    nonzero = ids[ids > 0]
    starts_low = not len(nonzero) or nonzero[0] <= FIRST_IDS
    is_like_readings = len(ids) > FEW_IDS and (_is_smooth(x) or _is_bell_shaped(x))
    if starts_low and not (is_a_sensors_type or is_like_readings):
        return True, "token ids: integers that count from the start"
    raise in_doubt(
        f"x in {files.path} holds integers from {ids[0]:,} to {ids[-1]:,}.",
        {
            "--inputs measurements": "they are a sensor's readings",
            "--inputs tokens": "they are ids, as of words",
        },
    )


def _is_bell_shaped(x: np.ndarray) -> bool:
    """Noise gathers about its level. Ids are spread evenly, or the low ones are commonest."""
    values = x[x != 0]
    counts, _ = np.histogram(values, bins=5, range=tuple(np.percentile(values, [0.5, 99.5])))
    return bool(counts[2] > 2 * max(counts[0], counts[-1]))


def _is_smooth(x: np.ndarray) -> bool:
    is_pair = (x[:, 1:] != 0) & (x[:, :-1] != 0)  # runs of padding are smooth too
    later, earlier = x[:, 1:][is_pair].astype(float), x[:, :-1][is_pair].astype(float)
    if len(later) < 2 or not later.std() or not earlier.std():
        return False
    return bool(np.corrcoef(later, earlier)[0, 1] > ALIKE)


def _is_padded_with_zeros(x: np.ndarray) -> bool:
    """Whether frames of zeros lie only at the sequences' ends, or only at their starts.

    Zeros on both sides, as around a pulse, say when something happened. So do those before a step.
    """
    frames = x[x.any(axis=2)]
    if (frames == frames[:1]).all():
        return False
    changes = np.diff(x.any(axis=2).astype(np.int8), axis=1)
    is_one_sided = not (changes > 0).any() or not (changes < 0).any()
    return bool(changes.any() and is_one_sided and x.any(axis=(1, 2)).all())


def are_labels(files: Files, options: DataOptions) -> tuple[bool, str]:
    """Whether y holds labels, and not values to estimate; and the reason."""
    if options.answers:
        return options.answers == "labels", f"{options.answers}, as --answers says"
    y, rule = answers_in(files, may_be_labels=True)
    if y.ndim > (2 if rule == "every" else 1):
        return False, "values: several for each answer"
    if y.dtype.kind not in "iuf" or y.ndim < np.squeeze(files.arrays["y"]).ndim:
        return True, "labels"
    distinct, counts = np.unique(y[np.isfinite(y)] if rule == "every" else y, return_counts=True)
    if y.dtype.kind == "f" and (len(distinct) > FEW_LABELS or (distinct % 1 != 0).any()):
        return False, "values"
    x = files.arrays["x"]
    are_next_tokens = x.ndim == 2 and x.dtype.kind in "iu" and _are_tokens(files, options)[0]
    are_common = len(distinct) <= MANY_LABELS and counts.min() >= FEWEST_EXAMPLES
    is_a_count = distinct[-1] - distinct[0] + 1 == len(distinct)
    if len(distinct) <= FEW_LABELS or (are_common and is_a_count and rule == "whole"):
        return True, "labels: a few whole numbers"
    if are_next_tokens and distinct[-1] <= x.max():
        return True, "labels: ids like those of x"
    raise in_doubt(
        f"y in {files.path} holds {len(distinct):,} different integers, from {distinct[0]:,} to "
        f"{distinct[-1]:,}.",
        {"--answers values": "they are amounts", "--answers labels": "each is a class"},
    )
