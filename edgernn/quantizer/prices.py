"""What a layer's precision costs, roughly, in Cortex-M4 instructions a step."""

from collections import Counter

from edgernn.graph import floating, integer
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.structure import size_of
from edgernn.quantizer.nodes import is_large_table
from edgernn.quantizer.precision import Precision

PASS_PRICE = 7  # for each element that a gain multiplies, or that a residual is added to


def layers_with_a_choice(graph: FloatGraph) -> list[str]:
    kinds = floating.Dense, floating.Cell
    nodes = [node for node in graph.nodes if isinstance(node, kinds) or is_large_table(node)]
    return list(dict.fromkeys(node.layer for node in nodes))


def layer_prices(model: IntegerModel, level: Precision) -> Counter[str]:
    """What each layer of the model pays for this level, if anything.

    A product counts as one instruction, and so does a byte of a table.
    """
    prices = Counter[str]()
    for node in model.graph.nodes:
        if isinstance(node, integer.Lookup) and level is Precision.SCALED:
            prices[node.layer] += node.table.size
        if isinstance(node, integer.Dense | integer.Cell):
            prices[node.layer] += _price(node, level)
    return +prices


def products_of(model: IntegerModel) -> int:
    nodes = [node for node in model.graph.nodes if isinstance(node, integer.Dense | integer.Cell)]
    return sum(rows * linear.columns for node in nodes for linear, rows in _matrices(node))


def _price(node: integer.Dense | integer.Cell, level: Precision) -> int:
    if level is Precision.RESIDUAL:
        return sum(rows * (PASS_PRICE + m.columns) for m, rows in _matrices(node) if m.residual)
    # A helper that multiplies the input by column gains is named after the node.
    passes = size_of(tuple(s for s in node.inputs[0] if s.value.startswith(f"{node.name}.")))
    if level is Precision.SCALED:
        passes += sum(rows for linear, rows in _matrices(node) if linear.gain is not None)
        passes += 2 * node.size if isinstance(node, IntegerLstm) and node.cell_shifts else 0
    return PASS_PRICE * passes


def _matrices(node: integer.Dense | integer.Cell) -> list[tuple[integer.Linear, int]]:
    """Each with the rows that it computes in a step."""
    linears = [field for field in vars(node).values() if isinstance(field, integer.Linear)]
    return [(m, node.size * (m.gates if isinstance(node, integer.Cell) else 1)) for m in linears]
