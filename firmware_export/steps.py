"""One stage as C: a function for each layer, and the constant data that those use."""

from dataclasses import dataclass, field
from itertools import accumulate, groupby

import numpy as np

from edgernn.graph import integer
from edgernn.graph.cells.gru import IntegerGru
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.cells.simple_rnn import IntegerSimpleRnn
from edgernn.graph.structure import (
    Delay,
    Node,
    Recurrent,
    Select,
    Stage,
    Vector,
    size_of,
    split,
    whole,
)
from firmware_export.layouts import TILE


def identifier(value: str) -> str:
    return value.replace(".", "_")


def padded(size: int) -> int:
    return -(-size // 8) * 8  # EDGERNN_PADDED


@dataclass
class Scope:
    """What one node declares on the stack."""

    elements: int = 0  # of plain int16 arrays
    operands: list[int] = field(default_factory=list)  # the columns of each


@dataclass
class Function:
    name: str
    layer: str
    statements: list[str]


class StepCode:
    """Inside a function, `state` has the states, `input` the feeds and `v` every other value."""

    def __init__(self, stage: Stage[Node], index: int) -> None:
        self.stage, self.index, self.output_size = stage, index, size_of(stage.output)
        self.matrices: dict[str, integer.Linear] = {}
        self.tables: dict[str, np.ndarray] = {}
        self.descriptions: dict[str, str] = {}  # the initializer of each layer's constant struct
        self.values: dict[str, int] = {}
        self.scopes: list[Scope] = []
        self._places: dict[str, tuple[str, int]] = {}

        start = 0
        for feed in stage.feeds:
            self._places[feed.name] = ("input", start)
            start += feed.size
        for node in stage.nodes:
            self._place(node)
        for_states = set(stage.needed_for(stage.state_sizes))
        computed = [n for n in stage.nodes if not isinstance(n, Delay | integer.Constant)]
        self.body = self._functions([node for node in computed if node in for_states])
        self.head = self._functions([node for node in computed if node not in for_states])
        # Later delays go first, since one may hold a history of an earlier one.
        delays = [node for node in reversed(stage.nodes) if isinstance(node, Delay)]
        self.updates = [line for d in delays for line in self.copies(self._at(d.name), d.inputs[0])]

    def copies(self, target: str, vector: Vector, function: str = "edgernn_copy") -> list[str]:
        return [
            f"{function}({_plus(target, start)}, {source}, {size});"
            for start, source, size in self._pieces(vector)
        ]

    def _pieces(self, vector: Vector) -> list[tuple[int, str, int]]:
        """Each span's start in the vector, its address and its size."""
        starts = accumulate((span.size for span in vector), initial=0)
        return [
            (start, self._at(span.value, span.start), span.size)
            for span, start in zip(vector, starts, strict=False)
        ]

    def _place(self, node: Node) -> None:
        for value in node.values:
            name = identifier(value)
            if isinstance(node, integer.Constant):
                self.tables[f"{name}_table"] = node.elements
                self._places[value] = (f"{name}_table", 0)
            elif node.states:
                self._places[value] = (f"state->{name}", 0)
            else:
                # Each of a Dense's frames is stored in whole vectors, wherever it starts.
                several = isinstance(node, integer.Dense) and node.size > node.linear.bias.shape[1]
                self.values[name] = padded(node.size) + 8 * several
                self._places[value] = (f"v->{name}", 0)

    def _at(self, value: str, start: int = 0) -> str:
        array, offset = self._places[value]
        return _plus(array, offset + start)

    def _functions(self, nodes: list[Node]) -> list[Function]:
        functions = []
        for layer, run in groupby(nodes, lambda node: node.layer):
            members, statements = list(run), []
            for node in members:
                lines = self._statements(node)
                statements += _braced("", lines) if len(members) > 1 and len(lines) > 1 else lines
            functions.append(Function(f"layer_{identifier(members[0].name)}", layer, statements))
        return functions

    def _statements(self, node: Node) -> list[str]:
        self.scopes.append(Scope())
        lines: list[str] = []
        name, target = identifier(node.name), self._at(node.name)
        match node:
            case integer.Dense():
                self._describe_dense(node)
                _, rows, columns = node.linear.weights.shape
                frames = split(node.inputs[0], columns)
                for index, frame in enumerate(frames):
                    self.scopes.append(Scope(TILE))
                    call = f"edgernn_dense(&{name}, &x, {_plus(target, index * rows)});"
                    block = [*self._operand("x", frame), call]
                    lines += _braced("", block) if len(frames) > 1 else block
            case Recurrent():
                lines = self._recurrent(node)
            case integer.Activate():
                self.descriptions[f"edgernn_activation {name}"] = _activation(node.activation)
                x = self._contiguous(node.inputs[0], lines)
                lines.append(f"edgernn_activate_all(&{name}, {x}, {target}, {node.size});")
            case integer.Elementwise():
                a, b = (self._contiguous(vector, lines) for vector in node.inputs)
                one_b = int(size_of(node.inputs[1]) == 1)
                lines.append(f"edgernn_elementwise(EDGERNN_{node.operation.upper()}, {node.shift},")
                lines.append(f"    {a}, {b}, {one_b}, {target}, {node.size});")
            case integer.Lookup():
                self.tables[f"{name}_table"] = node.table
                rows, width = node.table.shape
                copy = "edgernn_widen" if node.table.dtype == np.int8 else "edgernn_copy"
                for index, element in enumerate(split(node.inputs[0], 1)):
                    row = f"edgernn_clamp({self._element(element)}, 0, {rows - 1})"
                    lines.append(f"{copy}({_plus(target, index * width)},")
                    lines.append(f"    {name}_table + {width} * {row}, {width});")
            case Select():
                flag, chosen, other = node.inputs
                lines = _braced(f"if ({self._element(flag)} > 0) ", self.copies(target, chosen))
                lines += _braced("else ", self.copies(target, other))
            case _:
                raise NotImplementedError(node)
        return lines

    def _recurrent(self, node: Recurrent) -> list[str]:
        _, mask, start, *initial = node.inputs
        loads = [
            line
            for state, value in zip(node.states, initial, strict=True)
            for line in self.copies(self._at(state), value)
        ]
        lines = _braced(f"if ({self._element(start)} > 0) ", loads) if start else []
        step = self._cell(node)
        return lines + (_braced(f"if ({self._element(mask)} > 0) ", step) if mask else step)

    def _cell(self, node: Recurrent) -> list[str]:
        name, states = identifier(node.name), ", ".join(map(self._at, node.states))
        x, h, scope = node.inputs[0], whole(node.name, node.size), self.scopes[-1]
        match node:
            case IntegerSimpleRnn():
                self._describe_dense(node)
                scope.elements = TILE
                return [*self._operand("x", x + h), f"edgernn_dense(&{name}, &x, {states});"]
            case IntegerLstm():
                activations = map(_activation, (node.gate, node.candidate, node.squash))
                shifts = f"{node.gate.output_bits}, {node.write_shift}, {node.output_shift}"
                self._describe("lstm", name, self._matrix(name, node.linear), *activations, shifts)
                scope.elements = 4 * TILE
                return [*self._operand("x", x + h), f"edgernn_lstm(&{name}, &x, {states});"]
            case IntegerGru():
                from_x = self._matrix(f"{name}_x", node.input_linear)
                from_h = self._matrix(f"{name}_h", node.recurrent_linear)
                activations = map(_activation, (node.gate, node.candidate))
                numbers = f"{node.gate.output_bits}, {int(_is_bounded(node))}"
                self._describe("gru", name, from_x, from_h, *activations, numbers)
                scope.elements = (6 if node.reset_after else 4) * TILE
                lines = [*self._operand("x", x), *self._operand("h", h)]
                if node.reset_after:
                    return [*lines, f"edgernn_gru_reset_after(&{name}, &x, &h, {states});"]
                lines.append(self._declare_operand("reset_h", node.size))
                return [*lines, f"edgernn_gru_reset_before(&{name}, &x, &h, &reset_h, {states});"]
        raise NotImplementedError(node)

    def _describe(self, kind: str, name: str, *members: str) -> None:
        lines = "".join(f"    {member},\n" for member in members)
        self.descriptions[f"edgernn_{kind}_layer {name}"] = f"{{\n{lines}}}"

    def _describe_dense(self, node: integer.Dense | IntegerSimpleRnn) -> None:
        name = identifier(node.name)
        self._describe("dense", name, self._matrix(name, node.linear), _activation(node.activation))

    def _matrix(self, name: str, linear: integer.Linear) -> str:
        self.matrices[f"{name}_weights"] = linear
        gates, rows, columns = linear.weights.shape
        gains = "NULL"
        if linear.gain is not None:
            gains = f"{name}_gain_table"
            self.tables[gains] = np.pad(linear.gain, ((0, 0), (0, padded(rows) - rows)))
        shape = f"{gates}, {rows}, {columns}"
        return (
            f"{{EDGERNN_KERNEL({columns}), {name}_weights, {shape}, {gains}, {linear.gain_shift}}}"
        )

    def _declare_operand(self, name: str, columns: int) -> str:
        self.scopes[-1].operands.append(columns)
        return f"EDGERNN_OPERAND({name}, {columns});"

    def _operand(self, name: str, vector: Vector) -> list[str]:
        appends = [
            f"edgernn_append(&{name}, {start}, {source}, {size});"
            for start, source, size in self._pieces(vector)
        ]
        return [self._declare_operand(name, size_of(vector)), *appends]

    def _contiguous(self, vector: Vector, lines: list[str]) -> str:
        """A pointer to the vector's elements, which are first copied together if need be."""
        if len(vector) == 1:
            return self._at(vector[0].value, vector[0].start)
        name = f"joined{len(lines)}"
        self.scopes[-1].elements += size_of(vector)
        lines += [f"int16_t {name}[{size_of(vector)}];", *self.copies(name, vector)]
        return name

    def _element(self, vector: Vector) -> str:
        array, offset = self._places[vector[0].value]
        return f"{array}[{offset + vector[0].start}]"


def _plus(pointer: str, offset: int) -> str:
    return f"{pointer} + {offset}" if offset else pointer


def _braced(opening: str, statements: list[str]) -> list[str]:
    return [f"{opening}{{", *(f"    {statement}" for statement in statements), "}"]


def _activation(a: integer.Activation) -> str:
    slope = f"{a.slope}, {a.slope_shift}" if a.slope else "0, 0"
    return f"{{EDGERNN_{a.function.upper()}, {a.input_shift}, {a.output_shift}, {slope}}}"


def _is_bounded(node: IntegerGru) -> bool:
    """Whether h and the candidate stay within 16383 of zero, so that their mix cannot overflow."""
    has_initial_state = bool(node.inputs[2])
    tanh = node.candidate.function == "tanh" and node.candidate.output_shift >= 0
    return tanh and node.gate.function in ("sigmoid", "hard_sigmoid") and not has_initial_state
