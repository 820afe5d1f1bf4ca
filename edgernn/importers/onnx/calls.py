"""A node of an ONNX graph, and the values that it is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.source import checked_weights
from edgernn.importers.tracing.operations import shape_of
from edgernn.importers.tracing.tape import Tape

Value = Operand | list[Operand] | None  # None is an input left out


@dataclass(frozen=True)
class Call:
    kind: str
    inputs: list[Value]
    attributes: dict[str, Any]
    tape: Tape
    operator_set: int

    def input(self, index: int) -> Value:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def x(self) -> Operand:
        return self.operand(0)

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.x)

    def weights(self, index: int, default: Any = None) -> np.ndarray:
        value = self.input(index)
        if isinstance(value, Traced):
            raise Unsupported(f"({self.kind}) must get a constant as its input {index + 1}")
        return checked_weights(np.asarray(default if value is None else value), self.tape.layer)

    def operand(self, index: int, default: Any = None) -> Operand:
        value = self.input(index)
        return value if isinstance(value, Traced) else self.weights(index, default)

    def option(self, name: str, index: int, default: Any = None) -> Any:
        """One that was an attribute in early operator sets, and is an input in later ones."""
        if isinstance(value := self.input(index), Traced):
            self.weights(index)
        return np.asarray(self.attributes.get(name, default) if value is None else value).tolist()
