"""One stage as C: a function for each layer, and the constant data that those use."""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from edgernn.graph import integer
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

PER_LAYER_FUNCTION = "layer_"  # `edgernn bench` finds each layer's code by this prefix


def identifier(value: str) -> str:
    return value.replace(".", "_")


def padded(size: int) -> int:
    return -(-size // 8) * 8  # EDGERNN_PADDED


@dataclass
class Function:
    name: str
    layer: str
    statements: list[str] = field(default_factory=list)
    stack_bytes: int = 0  # the most that its arrays take at once


class StepCode:
    """Inside a function, `state` has the states, `input` the feeds and `v` every other value."""

    def __init__(self, stage: Stage[Node], index: int) -> None:
        self.stage, self.index, self.output_size = stage, index, size_of(stage.output)
        self.matrices: dict[str, integer.Linear] = {}
        self.tables: dict[str, np.ndarray] = {}
        self.descriptions: dict[str, str] = {}  # the initializer of each layer's constant struct
        self.values: dict[str, int] = {}
        self._places: dict[str, tuple[str, int]] = {}
        self._function = Function("", "")
        self._stack_bytes = 0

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
        starts = np.cumsum([0, *(span.size for span in vector)])
        return [
            f"{function}({_plus(target, start)}, {self._at(span.value, span.start)}, {span.size});"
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
            members = list(run)
            self._function = Function(PER_LAYER_FUNCTION + identifier(members[0].name), layer)
            for node in members:
                lines = self._statements(node)
                needs_scope = len(members) > 1 and len(lines) > 1
                self._function.statements += _braced("", lines) if needs_scope else lines
            functions.append(self._function)
        return functions

    def _statements(self, node: Node) -> list[str]:
        self._stack_bytes = 0
        lines: list[str] = []
        name, target = identifier(node.name), self._at(node.name)
        match node:
            case integer.Dense():
                self._describe_dense(node)
                _, rows, columns = node.linear.weights.shape
                frames = split(node.inputs[0], columns)
                for index, frame in enumerate(frames):
                    self._stack_bytes = 2 * TILE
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
                arguments = f"{node.shift}, {a}, {b}, {one_b}, {target}, {node.size}"
                lines.append(f"edgernn_elementwise(EDGERNN_{node.operation.upper()}, {arguments});")
            case integer.Lookup():
                self.tables[f"{name}_table"] = node.table
                rows, width = node.table.shape
                copy = "edgernn_widen" if node.table.dtype == np.int8 else "edgernn_copy"
                for index, element in enumerate(split(node.inputs[0], 1)):
                    row = f"{name}_table + {width} * edgernn_clamp({self._element(element)}, 0, {rows - 1})"
                    lines.append(f"{copy}({_plus(target, index * width)}, {row}, {width});")
            case Select():
                flag, a, b = node.inputs
                lines = _braced(f"if ({self._element(flag)} > 0) ", self.copies(target, a))
                lines += _braced("else ", self.copies(target, b))
            case _:
                raise NotImplementedError(node)
        self._function.stack_bytes = max(self._function.stack_bytes, self._stack_bytes)
        return lines

    def _recurrent(self, node: Recurrent) -> list[str]:
        x, mask, start, *initial = node.inputs
        name, states = identifier(node.name), [self._at(state) for state in node.states]
        h = whole(node.name, node.size)
        match node:
            case integer.SimpleRnn():
                self._describe_dense(node)
                tiles, step = (
                    1,
                    [*self._operand("x", x + h), f"edgernn_dense(&{name}, &x, {states[0]});"],
                )
            case integer.Lstm():
                activations = map(_activation, (node.gate, node.candidate, node.squash))
                shifts = f"{node.gate.output_bits}, {node.write_shift}, {node.output_shift}"
                self._describe("lstm", name, self._matrix(name, node.linear), *activations, shifts)
                tiles, step = (
                    4,
                    [
                        *self._operand("x", x + h),
                        f"edgernn_lstm(&{name}, &x, {', '.join(states)});",
                    ],
                )
            case integer.Gru():
                matrices = (
                    self._matrix(f"{name}_x", node.input_linear),
                    self._matrix(f"{name}_h", node.recurrent_linear),
                )
                numbers = f"{node.gate.output_bits}, {int(_is_bounded(node))}"
                self._describe(
                    "gru",
                    name,
                    *matrices,
                    _activation(node.gate),
                    _activation(node.candidate),
                    numbers,
                )
                step = [*self._operand("x", x), *self._operand("h", h)]
                if node.reset_after:
                    tiles, call = 6, f"edgernn_gru_reset_after(&{name}, &x, &h, {states[0]});"
                else:
                    step.append(self._operand("reset_h", h)[0])
                    tiles, call = (
                        4,
                        f"edgernn_gru_reset_before(&{name}, &x, &h, &reset_h, {states[0]});",
                    )
                step.append(call)
            case _:
                raise NotImplementedError(node)
        self._stack_bytes += tiles * 2 * TILE
        loads = [
            line
            for state, value in zip(states, initial, strict=True)
            for line in self.copies(state, value)
        ]
        lines = _braced(f"if ({self._element(start)} > 0) ", loads) if start else []
        return lines + (_braced(f"if ({self._element(mask)} > 0) ", step) if mask else step)

    def _describe(self, kind: str, name: str, *members: str) -> None:
        lines = "".join(f"    {member},\n" for member in members)
        self.descriptions[f"edgernn_{kind}_layer {name}"] = f"{{\n{lines}}}"

    def _describe_dense(self, node: integer.Dense | integer.SimpleRnn) -> None:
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

    def _operand(self, name: str, vector: Vector) -> list[str]:
        self._stack_bytes += 2 * size_of(vector) + 32
        starts = np.cumsum([0, *(span.size for span in vector)])
        return [
            f"EDGERNN_OPERAND({name}, {size_of(vector)});",
            *(
                f"edgernn_append(&{name}, {start}, {self._at(span.value, span.start)}, {span.size});"
                for span, start in zip(vector, starts, strict=False)
            ),
        ]

    def _contiguous(self, vector: Vector, lines: list[str]) -> str:
        """A pointer to the vector's elements, which are first copied together if need be."""
        if len(vector) == 1:
            return self._at(vector[0].value, vector[0].start)
        name = f"joined{len(lines)}"
        self._stack_bytes += 2 * size_of(vector)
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


def _is_bounded(node: integer.Gru) -> bool:
    has_initial_state = bool(node.inputs[2])
    tanh = node.candidate.function == "tanh" and node.candidate.output_shift >= 0
    return tanh and node.gate.function in ("sigmoid", "hard_sigmoid") and not has_initial_state
