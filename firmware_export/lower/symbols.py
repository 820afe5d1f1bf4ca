"""The names and the constants of one C file. Each is named after the user's layer."""

import re
from itertools import count

import numpy as np

from edgernn.graph.integer import Activation, Depthwise, Linear
from firmware_export.plan import AddressOf, Array, Struct, padded

LONGEST_STEM = 40


class Symbols:
    def __init__(self) -> None:
        self.structs: dict[str, Struct] = {}
        self.matrices: dict[str, Linear] = {}
        self.filters: dict[str, Depthwise] = {}
        self.tables: dict[str, np.ndarray] = {}
        self._names: set[str] = set()
        self._known: dict[object, str] = {}  # constants by their contents, so that each stands once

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

    def table(self, layer: str, elements: np.ndarray, role: str = "table") -> Array:
        name = self._named((elements.dtype, elements.tobytes()), layer, role)
        self.tables[name] = elements
        return Array(name, "flash")

    def factors(self, layer: str, rows: np.ndarray | None, role: str) -> str:
        """The name of a table whose rows are padded to whole vectors, or NULL."""
        if rows is None:
            return "NULL"
        spare = padded(rows.shape[1]) - rows.shape[1]
        return self.table(layer, np.pad(rows, ((0, 0), (0, spare))), role).name

    def matrix(self, layer: str, linear: Linear, role: str = "weights") -> Struct:
        weights, residual = self._named(linear, layer, role), "NULL"
        self.matrices[weights] = linear
        if linear.residual:
            residual = self._named(linear.residual, layer, f"residual_{role}")
            self.matrices[residual] = linear.residual
        return Struct.of(
            "edgernn_matrix",
            kernel=f"EDGERNN_KERNEL({linear.columns})",
            weights=weights,
            gates=linear.gates,
            rows=linear.rows,
            columns=linear.columns,
            gains=self.factors(layer, linear.gain, "gain_table"),
            gain_shift=linear.gain_shift,
            residual=residual,
        )

    def filter(self, node: Depthwise) -> str:
        name = self._named(node, node.layer, "weights")
        self.filters[name] = node
        return name

    def _named(self, contents: object, layer: str, role: str) -> str:
        if contents not in self._known:
            self._known[contents] = self.name(layer, role)
        return self._known[contents]


def activation_struct(activation: Activation) -> Struct:
    return Struct.of(
        "edgernn_activation",
        function=f"EDGERNN_{activation.function.upper()}",
        input_shift=activation.input_shift,
        output_shift=activation.output_shift,
        slope=activation.slope,
        slope_shift=activation.slope_shift if activation.slope else 0,
    )
