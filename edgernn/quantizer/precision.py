"""How much each layer pays at run time for accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum


class Precision(IntEnum):
    """Each level has all that the ones before it have."""

    PLAIN = 0  # only what costs nothing
    BALANCED = 1  # a gain for each column of a matrix, if that halves its rounding noise
    # A scale for each row of a matrix, each unit of a state and each element of a product. Column
    # gains wherever they help, and int16 for a large table.
    SCALED = 2
    RESIDUAL = 3  # a second matrix, which holds what rounding took from the first


@dataclass(frozen=True)
class FormatChoice:
    precisions: Mapping[str, Precision]  # of the layers that have a matrix or a large table
    narrowing: int = 1  # an unbounded GRU's state gets this many times less range than it took
    caps_surges: bool = False  # a value that surges in the first step after a reset saturates there

    @property
    def shared(self) -> Precision:
        """That of all other layers. It follows the highest, up to SCALED."""
        return min(max(self.precisions.values(), default=Precision.BALANCED), Precision.SCALED)

    def of(self, layer: str) -> Precision:
        return self.precisions.get(layer, self.shared)
