"""The limits that every importer applies, so that a huge or damaged file is refused quickly."""

import math
from collections.abc import Iterable

import numpy as np

from edgernn.errors import InputError
from edgernn.importers.refusals import Refusal, Unsupported

LARGEST_FILE = 256 << 20  # bytes, also when unpacked
MOST_WEIGHTS = 8_000_000
MOST_OPERATIONS = 100_000  # in a call, once its loops are unrolled
MOST_ELEMENTS = 32_000_000  # in a tensor graph, and in any one array
WIDEST_WINDOW = 4096  # of a convolution or a pooling, along one axis


def check_weight_count(count: int, subject: str = "The model has") -> None:
    """For use before the weights are read."""
    if count > MOST_WEIGHTS:
        raise InputError(f"{subject} {count:,} weights, and the limit is {MOST_WEIGHTS:,}.")


def check_size(shape: Iterable[float]) -> None:
    """For use before an array is made."""
    if math.prod(max(float(size), 1) for size in shape) > MOST_ELEMENTS:
        raise Unsupported(f"makes more than {MOST_ELEMENTS:,} values, the limit")


def checked_weights(array: np.ndarray, layer: str) -> np.ndarray:
    weights = np.asarray(array, np.float64)
    if not np.isfinite(weights).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(weights)))[0].tolist()
        raise Refusal(  # a wrong layout may have computed it, as the mean of nothing
            f"Layer {layer!r} has a weight that is NaN or infinite, at {place} in an array of "
            f"shape {array.shape}. Its training diverged; train it again."
        )
    return weights
