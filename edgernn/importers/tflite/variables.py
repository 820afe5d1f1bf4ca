"""The variables of a .tflite file, in which a stateful Keras layer keeps its state."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tflite.contents import FileOperator, FileTensor, TfliteModel


def variable_name(handle: FileOperator) -> str:
    """Of the variable that a VAR_HANDLE stands for."""
    return repr((handle.options.container, handle.options.sharedName))


class FileVariables:
    """Their values during one call.

    The graph's state is 0 at a reset, so it holds a variable less that variable's first value.
    """

    def __init__(self, model: TfliteModel, graph: TensorGraph) -> None:
        self._model = model
        self._graph = graph
        self._values: dict[str, Operand] = {}
        self._first_values: dict[str, np.ndarray] = {}  # of those that calls assign
        self._states: dict[str, ops.Tensor] = {}  # of those that are read before they are assigned

    def assign(self, name: str, value: Operand) -> None:
        self._values[name] = value

    def read(self, name: str) -> Operand:
        if name not in self._values:
            if name not in self._first_values:
                raise Unsupported("reads a variable that has no first value")
            first_value = self._first_values[name]
            self._states[name] = ops.state(self._graph, self._graph.layer, first_value.shape)
            self._values[name] = ops.scale(self._states[name], 1, first_value)
        return self._values[name]

    def end_initialization(self, initializer: int) -> None:
        """After that subgraph has run. A variable that no other one assigns stays a constant."""
        assigned = self._assigned_outside(initializer)
        for name in list(self._values):
            if name in assigned or None in assigned:
                self._first_values[name] = np.asarray(self._values.pop(name), float)

    def _assigned_outside(self, initializer: int) -> set[str | None]:
        """None stands for a handle that is passed into a subgraph, which may be any variable's."""
        operators = [
            operator
            for number, subgraph in enumerate(self._model.subgraphs)
            if number != initializer
            for operator in subgraph.operators
        ]
        names: dict[FileTensor | None, str] = {
            operator.outputs[0]: variable_name(operator)
            for operator in operators
            if operator.kind == "VAR_HANDLE"
        }
        handles = (op.inputs[0] for op in operators if op.kind == "ASSIGN_VARIABLE")
        return {names.get(handle) for handle in handles}

    def end_call(self) -> None:
        for name, state in self._states.items():
            ops.carry(state, ops.scale(self._values[name], 1, -self._first_values[name]))
