"""What a layer's precision costs, roughly, in Cortex-M4 instructions a step."""

from collections import Counter, defaultdict

from edgernn.graph import floating
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import size_of
from edgernn.quantizer.nodes import is_large_table
from edgernn.quantizer.precision import Precision

PASS_PRICE = 7  # for each element that a gain multiplies, or that a residual is added to


def layer_prices(graph: FloatGraph) -> dict[Precision, Counter[str]]:
    """For SCALED and for RESIDUAL: what each layer with weights adds to the level below.

    A product counts as one instruction, and so does a byte of a table.
    """
    prices: dict[Precision, Counter[str]] = defaultdict(Counter)
    for node in graph.nodes:
        if isinstance(node, floating.Dense | floating.Cell):
            rows, products = _rows_and_products(node)
            prices[Precision.SCALED][node.layer] += PASS_PRICE * (rows + size_of(node.inputs[0]))
            prices[Precision.RESIDUAL][node.layer] += PASS_PRICE * rows + products
        elif isinstance(node, floating.Lookup) and is_large_table(node):
            prices[Precision.SCALED][node.layer] += node.table.size
    return prices


def _rows_and_products(node: floating.Dense | floating.Cell) -> tuple[int, int]:
    if isinstance(node, floating.Cell):
        rows = node.gates * node.size
        return rows, rows * (node.width + node.units)
    return node.size, node.size * node.weights.shape[1]
