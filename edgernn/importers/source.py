"""What an importer hands over: a model that has been read, and the runtime that can judge it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from edgernn.data.arrays import Shape
from edgernn.graph.buffers import Arrays
from edgernn.importers.tensors.graph import TensorGraph

# Of an output's spread, as RMS; one value may be ten times as far off. float32 stays far below.
TOLERANCE, HALF_PRECISION_TOLERANCE = 0.003, 0.05
# For a quantized file that is run in float. Its unrolled steps each round their weights anew.
UNROUNDED_TOLERANCE = 0.02
QUANTIZED_TOLERANCE = 0.2  # the runtime rounds every activation to 8 bits, and edgernn does not

DataShapes = dict[str, tuple[int, ...]]  # by input, and without the axis of sequences


class CannotRun(Exception):
    """A model's runtime is missing, or lacks something that the model needs."""


class Rejected(CannotRun):
    """The runtime finds the model itself ill formed, so any reading of it is a guess."""


class Broken(CannotRun):
    """The runtime is installed, but does not start."""


class Runtime(Protocol):
    """The framework that a model comes from, as the judge of what the model computes."""

    name: str
    tolerance: float  # how far its rounding may take it from float64

    def outputs(self, inputs: Arrays) -> list[np.ndarray]:
        """Those of the export, in its order. Every array starts with (streams, calls)."""

    def layer_results(self, inputs: Arrays) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For each layer in turn: its name, its first result as it was read, and the true one."""


@dataclass(frozen=True)
class Source:
    """A model whose inputs are settled. Its open shapes wait for the data."""

    input_shapes: dict[str, Shape | None]
    graph_for: Callable[[DataShapes], TensorGraph]
    graph_as_read: Callable[[DataShapes], TensorGraph]  # before any rule, for looking at
    stateful: bool = False
    batch_size: int = 1  # a stateful model keeps a stream for each place in its batch
    zero_inputs: tuple[str, ...] = ()  # initial states that the export takes to be zero
    runtime: Runtime | None = None  # None for a trained model that carries its outputs
    # All its state is that of cells which the caller may as well reset before each sequence.
    may_start_afresh: bool = False
    clips_cells: bool = False  # some LSTM may clip its c
    quantized: "QuantizedFile | None" = None
    # The axes of each input's frame that are longer than 1, where the file states them.
    frame_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def is_never_reset(self) -> bool:
        """Whether the model is plainly meant to go on from each call to the next."""
        return self.stateful and not self.may_start_afresh


@dataclass(frozen=True)
class QuantizedFile:
    """For a model whose file holds integers. Its `Source.runtime` runs it with no rounding."""

    runtime: Runtime  # runs the file as it is
    unrounded: Runtime  # runs it with no rounding, and keeps every value within its range
    as_stored: Callable[[Arrays], Arrays]  # inputs, rounded as that gets them
    # A reading that clamps more of the values that have left their ranges in `unrounded`.
    with_clamps: Callable[[], Source | None]
