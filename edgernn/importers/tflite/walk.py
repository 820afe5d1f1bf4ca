"""Walk a .tflite model: compute its constants, unroll its loops, and put the rest on a tape."""

from collections.abc import Collection
from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced, ids_of
from edgernn.importers.source import refuse
from edgernn.importers.tflite.calls import Call
from edgernn.importers.tflite.files import Model, Operator, Tensor
from edgernn.importers.tflite.moves import MOVES, ON_CONSTANTS, ON_LISTS
from edgernn.importers.tflite.operators import LOWERINGS, activate, fused_function
from edgernn.importers.tflite.patterns import simplified
from edgernn.importers.tflite.recurrent import CELLS, recurrent
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.tape import Tape

DEEPEST_NESTING = 16  # of loops and branches
CONTROL = ("ASSIGN_VARIABLE", "CALL_ONCE", "IF", "READ_VARIABLE", "VAR_HANDLE", "WHILE")


def check_supported(model: Model) -> None:
    known = {*CELLS, *CONTROL, *LOWERINGS, *MOVES, *ON_CONSTANTS, *ON_LISTS}
    unknown = {
        operator.kind: operator.name
        for graph in model.subgraphs
        for operator in simplified(graph)
        if operator.kind not in known
    }
    refuse(
        [
            f"layer {n!r} ({kind}) is of a kind that edgernn does not know"
            for kind, n in unknown.items()
        ]
    )


class Walk:
    """The values of the tensors in `clamped` are held to their ranges."""

    def __init__(
        self, model: Model, tape: Tape, clamped: Collection[Tensor], carries_sequences: bool
    ) -> None:
        self._clamped, self._carries_sequences = clamped, carries_sequences
        self._model, self._tape, self._depth = model, tape, 0
        self._operators = list(map(simplified, model.subgraphs))
        self._stored: dict[str, Operand] = {}  # the variables, by name
        self._firsts: dict[str, np.ndarray] = {}  # of those that last from call to call
        self._before: dict[str, np.ndarray] = {}  # their ids, once they are read

    def call(self, inputs: list[Operand]) -> list[Operand]:
        outputs = self._graph(0, inputs)
        for name, before in self._before.items():
            after = ops.scale(self._tape, self._stored[name], 1, -self._firsts[name])
            self._tape.variables.append((before, ops.real_ids(after).reshape(before.shape)))
        return outputs

    def _graph(self, number: int, inputs: list[Any]) -> list[Any]:
        if self._depth == DEEPEST_NESTING:
            raise Unsupported(f"nests loops and branches over {DEEPEST_NESTING} deep, the limit")
        graph, self._depth = self._model.subgraphs[number], self._depth + 1
        values: dict[Tensor, Any] = {}

        def keep(tensors: list[Tensor], made: list[Any]) -> None:
            for tensor, y in zip(tensors, made, strict=True):
                is_clamped = tensor in self._clamped
                values[tensor] = ops.clip(self._tape, y, *tensor.clamp) if is_clamped else y

        def value(tensor: Tensor | None) -> Any:
            if tensor in values or tensor is None:
                return tensor and values[tensor]
            if not tensor.is_constant and not tensor.is_variable:
                raise Unsupported(
                    f"reads {tensor.name!r}, which nothing makes. The file is damaged"
                )
            return tensor.value if tensor.is_constant else np.zeros(tensor.shape)

        self._tape.enter(self._tape.layer)
        keep(graph.inputs, inputs)
        for operator in self._operators[number]:
            self._tape.enter(operator.name)
            made = self._results(Call(operator, list(map(value, operator.inputs)), self._tape))
            keep(operator.outputs, made)
            if operator.name in self._tape.layers:  # it is compared as the file holds it
                self._tape.layers[operator.name] = ids_of(values[operator.outputs[0]])
        self._depth -= 1
        return list(map(value, graph.outputs))

    def _results(self, call: Call) -> list[Any]:
        if call.kind in CONTROL:
            return self._controlled(call)
        if call.kind in ON_LISTS:
            return [ON_LISTS[call.kind](call)]
        if call.kind in ON_CONSTANTS:
            constants = list(map(call.constant, range(len(call.inputs))))
            self._tape.note_counts(*constants)
            return [np.asarray(ON_CONSTANTS[call.kind](*constants))]
        if call.kind in MOVES:
            made = MOVES[call.kind](call)
            return made if isinstance(made, list) else [made]
        if call.kind in CELLS:
            y = recurrent(call, self._carries_sequences)
        else:
            y = LOWERINGS[call.kind](call)
            if fused_function(call) != "NONE":
                y = activate(self._tape, fused_function(call), y)
        if isinstance(y, Traced):
            self._tape.layers[call.operator.name] = y.ids
        return [y]

    def _controlled(self, call: Call) -> list[Any]:
        match call.kind:
            case "IF":
                branch = "then" if _known(call.x) else "else"
                return self._graph(call.option(f"{branch}SubgraphIndex"), call.inputs[1:])
            case "WHILE":
                values = call.inputs
                while _known(*self._graph(call.option("condSubgraphIndex"), values)):
                    values = self._graph(call.option("bodySubgraphIndex"), values)
                return values
            case "CALL_ONCE":
                self._start_variables(call.option("initSubgraphIndex"))
            case "VAR_HANDLE":
                return [_variable_of(call.operator)]
            case "READ_VARIABLE":
                return [self._read(*call.inputs)]
            case "ASSIGN_VARIABLE":
                self._stored[call.inputs[0]] = call.inputs[1]
        return []

    def _start_variables(self, number: int) -> None:
        """Those that no call assigns are weights."""
        self._graph(number, [])
        graphs = [g for g in self._model.subgraphs if g is not self._model.subgraphs[number]]
        operators = [operator for graph in graphs for operator in graph.operators]
        handles: dict[Tensor | None, str] = {
            own.outputs[0]: _variable_of(own) for own in operators if own.kind == "VAR_HANDLE"
        }
        assigned = {
            handles.get(own.inputs[0]) for own in operators if own.kind == "ASSIGN_VARIABLE"
        }
        for name in [name for name in self._stored if name in assigned or None in assigned]:
            self._firsts[name] = np.asarray(self._stored.pop(name), float)

    def _read(self, name: str) -> Operand:
        """State is 0 at a reset, so the tape has a variable less its first value."""
        if name not in self._stored:
            self._before[name] = self._tape.input(self._firsts[name].shape)
            self._stored[name] = ops.scale(
                self._tape, Traced(self._before[name]), 1, self._firsts[name]
            )
        return self._stored[name]


def _variable_of(handle: Operator) -> str:
    return repr((handle.options.container, handle.options.sharedName))


def _known(flag: Operand) -> bool:
    if isinstance(flag, Traced):
        raise Unsupported(ops.CHOOSES)
    return bool(np.asarray(flag).item())
