"""A whole model, before and after quantization."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.audio import Audio
from edgernn.graph.cells import FloatCell, IntegerCell
from edgernn.graph.row_spotter import RowSpotter
from edgernn.graph.spotter import Spotter
from edgernn.graph.structure import Graph

# Every kind of node. A back end that matches on these cannot forget one and still pass mypy.
FloatNode = floating.PlainNode | FloatCell
IntegerNode = integer.PlainNode | IntegerCell

FloatGraph = Graph[FloatNode]


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a port's integers stand for the model's own units: q * scale + offset."""

    scale: np.ndarray  # float32, one for each element of a frame
    offset: np.ndarray
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class IntegerModel:
    graph: Graph[IntegerNode]
    encodings: dict[str, Encoding]  # by port
    bits: dict[str, int]  # by value; nominal where the scale differs by element
    io: Literal["int16", "int8"]  # how inputs and outputs are stored
    spotter: Spotter | None = None
    # What a step of each element is worth, for values that were given a scale by element.
    scales: dict[str, np.ndarray] = field(default_factory=dict)
    row_spotter: RowSpotter | None = None
    # Of an updatable export: what the quantizer decided, which its updates must keep to.
    decisions: dict[str, int] | None = None
    fixed_shifts: tuple[str, ...] = ()  # the nodes whose shifts it keeps the same in all of them
    audio: Audio | None = None

    @property
    def is_updatable(self) -> bool:
        return self.decisions is not None
