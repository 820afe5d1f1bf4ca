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
# For a quantized file that is run in float. Its unrolled steps each round their weights anew.
UNROUNDED_TOLERANCE = 0.02
QUANTIZED_TOLERANCE = 0.2  # the runtime rounds every activation to 8 bits, and edgernn does not

# The sizes and whole numbers that each operation compares or slices by, by its layer and axis.
Counts = dict[tuple[str, int], set[int]]


class CannotRun(Exception):
    """A model's own runtime is missing, or lacks something that the model needs."""


class Rejected(CannotRun):
    """The runtime finds the model itself ill formed, so any reading of it is a guess."""


class Broken(CannotRun):
    """The runtime is installed, but does not start."""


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
    zero_inputs: tuple[str, ...] = ()  # initial states that the export takes to be zero
    runtime: Runtime | None = None  # None for a trained model that carries its outputs
    # Lowering follows one length, and may take in constants that hang on it.
    is_traced: bool = False
    latest_counts: Callable[[], Counts] = dict  # of the latest lowering
    # All its state is that of cells which the caller may as well reset before each sequence.
    may_start_afresh: bool = False
    clips_cells: bool = False  # some LSTM may clip its c
    quantized: "QuantizedFile | None" = None

    @property
    def is_never_reset(self) -> bool:
        """Whether the model is plainly meant to go on from each call to the next."""
        return self.stateful and not self.may_start_afresh


@dataclass(frozen=True)
class QuantizedFile:
    """For a model whose file holds integers. Its `Source.runtime` runs it with no rounding."""

    runtime: Runtime  # runs the file as it is
    as_stored: Callable[[Arrays], Arrays]  # inputs, rounded as that gets them
    # A reading that clamps more of the values that have left their ranges in `Source.runtime`.
    with_clamps: Callable[[], Source | None]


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
