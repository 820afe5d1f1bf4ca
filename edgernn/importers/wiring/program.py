"""What a reader hands over, and what the user adds about a model's inputs."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.tensor import Operand
from edgernn.importers.wiring.given_data import GivenData

INSPECTED = ""  # the key under which a session gives a layer's result


@dataclass(frozen=True)
class DeclaredInput:
    shape: tuple[int | None, ...]  # None where the file leaves a size open
    dtype: np.dtype[Any]
    only_starts_cells: bool = False  # as far as the file shows at a glance

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"


class Session(Protocol):
    """A model in its runtime."""

    def reset(self) -> None:
        """Clear the state that the model keeps to itself."""

    def run(self, inputs: Arrays) -> Arrays:
        """One call. Raises CannotRun."""


class Program(Protocol):
    """A model file, before anything is known of the data."""

    inputs: dict[str, DeclaredInput]
    outputs: list[str]
    runtime: str  # its name, or "" if there is none to ask
    tolerance: float
    is_batch_first: bool = False  # the format promises (sequences, steps, ...)
    most_streams: int = 1  # that a session runs at once, along the first axis of every array
    shuffles_inputs: bool = False  # their order in the file is not that in the model
    output_labels: Mapping[str, str] = {}  # the user's keys, where outputs are in a dict
    shows_states: bool = False  # a cell's h or c stays an output where it is also carried

    def output_order(self) -> list[str] | None:
        """That in which the user's model returned them, unless the file has lost it."""
        return self.outputs

    def read(self, graph: TensorGraph, inputs: dict[str, Operand]) -> dict[str, Operand]:
        """Add one call of the model to the graph, and give its outputs."""

    def layers(self) -> list[str]:
        """Those whose first result a session can give, in the order that they run."""

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        """It gives the layer's first result too, under the key INSPECTED."""


@dataclass(frozen=True)
class Wiring:
    data: GivenData = field(default_factory=GivenData)
    fixed: Mapping[str, Any] = field(default_factory=dict)  # --set
    states: Mapping[str, str] = field(default_factory=dict)  # --state
    feedback: str | None = None
    first_axis: str | None = None  # "time" or "features", where a front end says which comes first
