"""What every importer hands over, and the limits that all of them apply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edgernn.data.arrays import Shape
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.builder import GraphBuilder, Tensor

LARGEST_FILE = 256 << 20  # bytes, also when unpacked
MOST_WEIGHTS = 8_000_000
# Of an output's spread, as RMS; one value may be ten times as far off. float32 stays far below.
TOLERANCE, HALF_PRECISION_TOLERANCE = 0.003, 0.05
QUANTIZED_TOLERANCE = 0.2  # the runtime rounds every activation to 8 bits, and edgernn does not


class CannotRun(Exception):
    """A model's own runtime is missing, or lacks something that the model needs."""


class Rejected(CannotRun):
    """The runtime finds the model itself ill formed, so any reading of it is a guess."""


class Runtime(Protocol):
    """The framework that a model comes from, as the judge of what the model computes."""

    name: str
    tolerance: float  # how far its own rounding may take it from float64

    def layers(self) -> list[str]:
        """Those whose output can be asked for, in the order that they run."""

    def outputs(self, inputs: Arrays, layer: str | None = None) -> list[np.ndarray]:
        """The model's outputs, or the layer's first. Every array starts with (streams, calls)."""


@dataclass(frozen=True)
class Source:
    """A model that has been read and checked. Lowering waits for data to settle open shapes."""

    input_shapes: dict[str, Shape | None]
    # From the inputs to the model's outputs by name, or to the first output of the named layer.
    lower: Callable[[GraphBuilder, list[Tensor], str | None], dict[str, Tensor]]
    stateful: bool = False
    batch_size: int = 1  # a stateful model keeps a stream for each place in its batch
    is_never_reset: bool = False
    zero_inputs: tuple[str, ...] = ()  # initial states that the export takes to be zero
    runtime: Runtime | None = None  # there is none for a Keras file, which is only ever data
    # Lowering follows one length, and may take in constants that hang on it.
    is_traced: bool = False
    clips_cells: bool = False  # some LSTM may clip its c
    as_stored: Callable[[Arrays], Arrays] = dict  # inputs, rounded as the model's runtime gets them


def check_weight_count(count: int, subject: str = "The model has") -> None:
    """For use before the weights are read, so that a huge model is refused at once."""
    if count > MOST_WEIGHTS:
        raise InputError(f"{subject} {count:,} weights, and the limit is {MOST_WEIGHTS:,}.")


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
