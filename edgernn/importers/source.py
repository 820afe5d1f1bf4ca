"""What every importer hands over, and the limits that all of them apply."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgernn.arrays import Shape
from edgernn.errors import InputError
from edgernn.importers.builder import GraphBuilder, Tensor

LARGEST_FILE = 256 << 20  # bytes, also when unpacked
MOST_WEIGHTS = 8_000_000


@dataclass(frozen=True)
class Source:
    """A model that has been read and checked. Lowering waits for data to settle open shapes."""

    input_shapes: dict[str, Shape | None]
    lower: Callable[[GraphBuilder, list[Tensor]], dict[str, Tensor]]


def check_weight_count(count: int) -> None:
    """For use before the weights are read, so that a huge model is refused at once."""
    if count > MOST_WEIGHTS:
        raise InputError(f"The model has {count:,} weights, and the limit is {MOST_WEIGHTS:,}.")


def checked_weights(array: np.ndarray, layer: str) -> np.ndarray:
    bad = np.argwhere(~np.isfinite(np.atleast_1d(array)))
    if len(bad):
        raise InputError(
            f"Layer {layer!r} has a weight that is NaN or infinite, at {bad[0].tolist()} in an "
            f"array of shape {array.shape}. Its training diverged; train it again."
        )
    return np.asarray(array, np.float64)


def refuse(problems: list[str]) -> None:
    if problems:
        raise InputError(
            "The model cannot be exported:\n  "
            + "\n  ".join(dict.fromkeys(problems))
            + "\nReplace each with layers listed in docs/models.md, or cut it off and compute it "
            "in your firmware."
        )
