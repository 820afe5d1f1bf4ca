"""What a reader hands over for tracing, and what the user adds about a model's inputs."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.ids import Operand
from edgernn.importers.tracing.tape import Tape

DataShapes = dict[str, tuple[int, ...]]  # without the axis of sequences


@dataclass(frozen=True)
class Input:
    shape: tuple[int | None, ...]  # None where the file leaves a size open
    dtype: np.dtype[Any]
    only_starts_cells: bool = False  # as far as the reader can tell without tracing

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"


class Session(Protocol):
    """A model in its own runtime."""

    def reset(self) -> None:
        """Clear the state that the model keeps to itself."""

    def run(self, inputs: Arrays) -> Arrays:
        """One call. Raises CannotRun."""


class Program(Protocol):
    inputs: dict[str, Input]
    outputs: list[str]
    runtime: str  # its name, or "" if there is none to ask
    tolerance: float
    is_batch_first: bool = False  # the format promises (sequences, steps, ...)
    shuffles_inputs: bool = False  # their order in the file is not that in the model
    output_labels: Mapping[str, str] = {}  # the user's keys, where outputs are in a dict
    shows_states: bool = False  # a cell's h or c stays an output where it is also carried

    def output_order(self) -> list[str] | None:
        """That in which the user's model returned them, unless the file has lost it."""
        return self.outputs

    def trace(self, tape: Tape, inputs: dict[str, Operand]) -> dict[str, Operand]:
        """From the inputs of one call to its outputs."""

    def layers(self) -> list[str]:
        """Those whose first result a session can give."""

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        """It gives the layer's first result too, under the key INSPECTED."""


INSPECTED = ""


@dataclass(frozen=True)
class Wiring:
    """`data_for` gives the data's shapes, if it can be the data of just the named inputs."""

    data_for: Callable[[list[str]], DataShapes | None] = lambda names: None
    fixed: Mapping[str, Any] = field(default_factory=dict)  # --set
    states: Mapping[str, str] = field(default_factory=dict)  # --state
    feedback: str | None = None
