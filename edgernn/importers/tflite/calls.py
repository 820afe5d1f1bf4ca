"""An operator of a .tflite file, and the values that it is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.source import checked_weights
from edgernn.importers.tflite.files import Operator
from edgernn.importers.tracing.operations import shape_of
from edgernn.importers.tracing.tape import Tape


@dataclass(frozen=True)
class Call:
    operator: Operator
    inputs: list[Any]  # each an Operand, a list of them, a variable's name, or None if left out
    tape: Tape

    @property
    def kind(self) -> str:
        return self.operator.kind

    @property
    def x(self) -> Operand:
        return self.inputs[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.x)

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def option(self, name: str, default: Any = 0) -> Any:
        """A file may leave out options that are all at their defaults."""
        return getattr(self.operator.options, name, default)

    def constant(self, index: int) -> np.ndarray:
        if isinstance(self.inputs[index], Traced):
            raise Unsupported(f"({self.kind}) must get a constant as its input {index + 1}")
        return np.asarray(self.inputs[index])

    def integers(self, index: int) -> list[int]:
        return self.constant(index).astype(int).ravel().tolist()

    def weights(self, index: int, default: Any = None) -> np.ndarray:
        given = self.constant(index) if self.has(index) else np.asarray(default, float)
        return checked_weights(given, self.tape.layer)
