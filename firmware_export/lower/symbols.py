"""The names and the constants of one C file. Each is named after the user's layer."""

import re
from collections.abc import Sequence
from itertools import count

import numpy as np

from edgernn.graph.integer import Activation, Depthwise, Linear
from edgernn.graph.structure import Node
from firmware_export.blob import is_packed, stored_elements
from firmware_export.kernels import PORTABLE
from firmware_export.numbers import Number, gains_role, in_whole_vectors
from firmware_export.plan import IN_USE, AddressOf, Array, Struct

LONGEST_STEM = 40


class Symbols:
    def __init__(self, changeable: Sequence[Number] = ()) -> None:
        """The C reads each of the `changeable` numbers from the update in use."""
        self.structs: dict[str, Struct] = {}
        self.matrices: dict[str, Linear] = {}
        self.filters: dict[str, Depthwise] = {}
        self.tables: dict[str, np.ndarray] = {}
        self._names: set[str] = set()
        self._known: dict[object, str] = {}  # constants by their contents, so that each stands once
        self._changeable = {number.key: number for number in changeable}
        self.members = {number.key: self.name(number.layer, number.role) for number in changeable}
        for number in (number for number in changeable if not is_packed(number)):
            name = IN_USE + self.members[number.key]
            self.tables[name] = stored_elements(number, PORTABLE)

    def name(self, layer: str, role: str) -> str:
        """A new identifier. It ends in its role, as no keyword, macro or exported name does."""
        stem = re.sub("[^a-z0-9]+", "_", layer.lower())[-LONGEST_STEM:].strip("_")
        if not stem[:1].isalpha() or stem.startswith("edgernn"):
            stem = f"layer_{stem}".rstrip("_")
        names = (f"{stem}_{role}" if n == 1 else f"{stem}_part{n}_{role}" for n in count(1))
        name = next(name for name in names if name not in self._names)
        self._names.add(name)
        return name

    def struct(self, layer: str, role: str, struct: Struct) -> AddressOf:
        name = self._named((layer, struct), layer, role)
        self.structs[name] = struct
        return AddressOf(name)

    def number(self, node: Node, role: str, value: int) -> int | str:
        if (key := f"{node.name}.{role}") not in self.members:
            return value
        return changeable_number(self.members[key], self._changeable[key])

    def table(self, node: str, layer: str, elements: np.ndarray, role: str = "table") -> Array:
        contents = elements.dtype, elements.tobytes()
        name = self._member(node, role) or self._named(contents, layer, role)
        self.tables[name] = elements
        return Array(name, "flash")

    def factors(self, node: Node, rows: np.ndarray | None, role: str) -> str:
        """The name of a table whose rows are padded to whole vectors, or NULL."""
        if rows is None:
            return "NULL"
        return self.table(node.name, node.layer, in_whole_vectors(rows), role).name

    def matrix(self, node: Node, linear: Linear, role: str = "weights") -> Struct:
        def named(term: Linear, role: str) -> str:
            name = self._member(node.name, role) or self._named(term, node.layer, role)
            self.matrices[name] = term
            return name

        weights = named(linear, role)
        residual = named(linear.residual, f"residual_{role}") if linear.residual else "NULL"
        return Struct.of(
            "edgernn_matrix",
            kernel=f"EDGERNN_KERNEL({linear.columns})",
            weights=weights,
            gates=linear.gates,
            rows=linear.rows,
            columns=linear.columns,
            gains=self.factors(node, linear.gain, gains_role(role)),
            gain_shift=linear.gain_shift,
            residual=residual,
        )

    def filter(self, node: Depthwise) -> str:
        name = self._member(node.name, "weights") or self._named(node, node.layer, "weights")
        self.filters[name] = node
        return name

    def activation(self, node: Node, activation: Activation, role: str = "activation") -> Struct:
        slope_shift = activation.slope_shift if activation.slope else 0
        return Struct.of(
            "edgernn_activation",
            function=f"EDGERNN_{activation.function.upper()}",
            input_shift=self.number(node, f"{role}_input_shift", activation.input_shift),
            output_shift=self.number(node, f"{role}_output_shift", activation.output_shift),
            slope=activation.slope,
            slope_shift=self.number(node, f"{role}_slope_shift", slope_shift),
        )

    def _member(self, node: str, role: str) -> str | None:
        member = self.members.get(f"{node}.{role}")
        return member and IN_USE + member

    def _named(self, contents: object, layer: str, role: str) -> str:
        if contents not in self._known:
            self._known[contents] = self.name(layer, role)
        return self._known[contents]


def changeable_number(member: str, number: Number) -> str:
    """The compiler is told the limits that the loader checks, and drops the cases beyond them."""
    if not number.limits:
        return IN_USE + member
    return f"edgernn_within({IN_USE}{member}, {number.limits[0]}, {number.limits[1]})"
