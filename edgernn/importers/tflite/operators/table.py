"""The table of operators, and what the function of each is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from edgernn.importers import ops
from edgernn.importers.limits import checked_weights
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.timeline import Size
from edgernn.importers.tflite.contents import FileOperator, FileTensor, TfliteModel
from edgernn.importers.tflite.variables import FileVariables


class ModelCall(Protocol):
    """The call of the whole model that an operator is part of. Few operators need it."""

    model: TfliteModel
    graph: TensorGraph
    variables: FileVariables
    carries_sequences: bool  # a fused cell of several steps goes on from the call before
    # A loop gets each sequence step by step. These are the shapes that they had outside it.
    open_shapes: dict[ops.Tensor, tuple[Any, ...]]

    def read(self, number: int, inputs: list[Any]) -> list[Any]:
        """The outputs of the subgraph of this number."""


@dataclass(frozen=True)
class OperatorCall:
    """An operator of the file, and the values that it is given."""

    operator: FileOperator
    inputs: list[Any]  # each an Operand, a TensorList, a variable's name, or None if left out
    reader: ModelCall

    @property
    def kind(self) -> str:
        return self.operator.kind

    @property
    def x(self) -> ops.Operand:
        return self.inputs[0]

    @property
    def result(self) -> FileTensor:
        """What the file says of the first result."""
        return self.operator.outputs[0]

    def has(self, place: int) -> bool:
        return place < len(self.inputs) and self.inputs[place] is not None

    def option(self, name: str, default: Any = 0) -> Any:
        """By its name in the schema's Python. A file may leave out options at their defaults."""
        return getattr(self.operator.options, name, default)

    def constant(self, place: int) -> np.ndarray:
        """An input that does not depend on the data. It may hold Sizes."""
        values = ops.as_constant(self.inputs[place])
        if values is None:
            raise Unsupported(f"({self.kind}) must get a constant as its input {place + 1}")
        return values

    def sizes(self, place: int) -> list[Any]:
        """A shape or indices. Those that follow an open length stay Sizes."""
        return [n if isinstance(n, Size) else int(n) for n in self.constant(place).flat]

    def integers(self, place: int) -> list[int]:
        """Axes and the like. A Size among them fixes the model's length."""
        return [int(n) for n in self.constant(place).flat]

    def weights(self, place: int, default: float | None = None) -> np.ndarray:
        if default is not None and not self.has(place):
            return np.array(default, float)
        return checked_weights(self.constant(place), self.operator.name)


# It gives the operator's result, or a tuple if there are none or several.
Meaning = TypeVar("Meaning", bound=Callable[[OperatorCall], Any])

OPERATORS: dict[str, Callable[[OperatorCall], Any]] = {}


def reads(*kinds: str) -> Callable[[Meaning], Meaning]:
    """Enter a function in OPERATORS, as the meaning of the operators of these names."""

    def enter(meaning: Meaning) -> Meaning:
        OPERATORS.update(dict.fromkeys(kinds, meaning))
        return meaning

    return enter
