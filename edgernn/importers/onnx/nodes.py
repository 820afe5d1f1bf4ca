"""A node of an ONNX graph, with the values that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from edgernn.importers import ops
from edgernn.importers.limits import checked_weights
from edgernn.importers.onnx.sizes import as_numbers
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.graph import TensorGraph

# ONNX calls a list of tensors a sequence. None is an input that the node leaves out.
Value = Operand | Sequence[Operand] | None


@dataclass(frozen=True)
class OnnxNode:
    """Inputs count from 0."""

    kind: str
    inputs: list[Value]
    attributes: dict[str, Any]
    output_count: int
    operator_set: int
    only_indexes: bool  # it is a Range whose values only index a scatter: see step_numbers.py
    graph: TensorGraph
    # The outputs of one of its branches or of its body, for these inputs.
    read_inner: Callable[[onnx.GraphProto, list[Value]], list[Value]]
    # Its outputs for these arrays as inputs, by ONNX's numpy implementation.
    evaluate: Callable[[list[Any]], list[Any]]

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def input(self, index: int, default: Any = None) -> Operand:
        """As it is, so a constant keeps its type and its Sizes."""
        if not self.has_input(index) and default is not None:
            return np.asarray(default)
        value = self.inputs[index] if self.has_input(index) else None
        if not isinstance(value, Tensor | np.ndarray):
            raise Unsupported(f"({self.kind}) needs a tensor as its input {index + 1}")
        return value

    @property
    def x(self) -> Operand:
        return self.input(0)

    def constant(self, index: int, default: Any = None) -> np.ndarray:
        """An input that may not depend on the data's values. It may hold Sizes."""
        array = ops.as_constant(self.input(index, default))
        if array is None:
            raise Unsupported(
                f"({self.kind}) computes its input {index + 1} from an input of the model, but "
                "edgernn needs a constant there",
                ops.IF_A_SETTING,
            )
        return array

    def weights(self, index: int, default: Any = None) -> np.ndarray:
        """A constant input, as finite real numbers."""
        return checked_weights(self.constant(index, default), self.graph.layer)

    def operand(self, index: int, default: Any = None) -> Operand:
        """An input to compute with: data, or else weights."""
        value = self.input(index, default)
        return value if isinstance(value, Tensor) else self.weights(index, default)

    def operands(self) -> list[Operand]:
        """Every input. On constants alone a node computes in their type, and with Sizes."""
        has_data = any(isinstance(value, Tensor) for value in self.inputs)
        return list(map(self.operand if has_data else self.input, range(len(self.inputs))))

    def option(self, name: str, default: Any = None) -> Any:
        """An attribute. Text is a str."""
        value = self.attributes.get(name, default)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def listed(self, name: str, index: int, default: Sequence[Any] = ()) -> list[Any]:
        """Numbers that are an attribute in early operator sets, and an input in later ones."""
        if self.has_input(index):
            return self.constant(index).ravel().tolist()
        return list(self.attributes.get(name, default))

    def number(self, index: int, default: Any = None) -> Any:
        """An input of one element, which is never left a Size."""
        array = as_numbers(self.constant(index, default))
        if array.size != 1:
            raise Unsupported(f"({self.kind}) needs a single number as its input {index + 1}")
        return array.item()
