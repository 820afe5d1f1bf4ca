"""Layers that make one tensor of several."""

from functools import partial, reduce

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.reshaping import as_features
from edgernn.importers.keras.layers.table import general_layer
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.masks import Mask, Masked, UnknownMask, joined, where_masked
from edgernn.importers.ops import Operand

BY_ELEMENT = ("Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract")
LEAST_SQUARE = 1e-12  # of a vector that Dot scales to unit length


@general_layer("Add", "Subtract")
def add_or_subtract(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    y = _combined("add" if layer.kind == "Add" else "subtract", [x.tensor for x in inputs])
    return [Masked(y, _merged_mask(layer, inputs))]


@general_layer("Average")
def average(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    y = ops.scale(_combined("add", [x.tensor for x in inputs]), 1 / len(inputs))
    return [Masked(y, _merged_mask(layer, inputs))]


@general_layer("Multiply")
def multiply(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """In Keras 3, a masked input counts as 1, and a step that every input masks is 0."""
    factors, mask = [x.tensor for x in inputs], _merged_mask(layer, inputs)
    if not MaskRules(layer.saver).merges_only_data:
        return [Masked(_combined("multiply", factors), mask)]
    if not _have_one_mask(inputs):
        factors = [where_masked(x.tensor, x.flags(), 1) for x in inputs]
    product = Masked(_combined("multiply", factors), mask)
    return [Masked(where_masked(product.tensor, product.flags(), 0), mask)]


@general_layer("Maximum", "Minimum")
def extreme(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """In Keras 3, a masked input is left out, and a step that every input masks has the first."""
    how: ops.Arithmetic = "maximum" if layer.kind == "Maximum" else "minimum"
    tensors, mask = [x.tensor for x in inputs], _merged_mask(layer, inputs)
    if not MaskRules(layer.saver).merges_only_data:
        return [Masked(_combined(how, tensors), mask)]
    if _have_one_mask(inputs):
        return [Masked(where_masked(_combined(how, tensors), inputs[0].flags(), tensors[0]), mask)]

    def of_two(first: Masked, second: Masked) -> Masked:
        a, b = _with_one_rank([first.tensor, second.tensor])
        b = where_masked(b, second.flags(), a)
        a = where_masked(a, first.flags(), b)
        return Masked(ops.arithmetic(how, a, b), _merged_mask(layer, [first, second]))

    return [reduce(of_two, inputs)]


@general_layer("Concatenate", always_saved="axis")
def concatenate(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    parts = [x.tensor for x in inputs]
    if parts[0].ndim == 2:  # a flattened sequence is just features here
        parts = list(map(as_features, parts))
    y = ops.concatenate(parts, layer.config["axis"])
    if layer.axes(y.ndim) == [1] and any(x.mask for x in inputs):
        cause = f"layer {layer.name!r} joins along time"
        return [Masked(y, UnknownMask(cause, "Join the data, and mask that instead."))]
    return [Masked(y, _merged_mask(layer, inputs))]


@general_layer("Dot", always_saved="axes normalize")
def dot(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """(batch, a, n) and (batch, b, n), with axes=2, give (batch, a, b)."""
    a, b = (x.tensor for x in inputs)
    of_a, of_b = layer.integers("axes", 2)
    if layer.config.get("normalize"):
        a, b = ops.unit_length(a, [of_a], LEAST_SQUARE), ops.unit_length(b, [of_b], LEAST_SQUARE)
    left, right = _dot_labels("a", a.ndim, of_a), _dot_labels("b", b.ndim, of_b)
    kept = [label for label in (*left, *right[1:]) if label != "summed"]
    y = ops.contract(a, left, b, right, kept)
    return [Masked(ops.expand_dims(y, 1) if y.ndim == 1 else y)]


def _dot_labels(name: str, ndim: int, summed: int) -> list[str]:
    others = ["summed" if axis == summed % ndim else f"{name}{axis}" for axis in range(1, ndim)]
    return ["batch", *others]


def _combined(how: ops.Arithmetic, tensors: list[Operand]) -> Operand:
    return reduce(partial(ops.arithmetic, how), _with_one_rank(tensors))


def _with_one_rank(tensors: list[Operand]) -> list[Operand]:
    """Unlike numpy, Keras puts the missing axes straight after the batch."""
    ndim = max(x.ndim for x in tensors)
    return [ops.expand_dims(x, range(1, 1 + ndim - x.ndim)) if x.ndim else x for x in tensors]


def _have_one_mask(inputs: list[Masked]) -> bool:
    """Or all have none."""
    return all(x.mask is inputs[0].mask for x in inputs)


def _merged_mask(layer: SavedLayer, inputs: list[Masked]) -> Mask | None:
    rules, masks = MaskRules(layer.saver), [x.mask for x in inputs if x.mask]
    if not masks or not rules.merges_masks:
        return None
    if len(masks) < len(inputs) and not rules.merged_step_needs_all:
        return None  # one input has data at every step
    return joined(masks, rules.merged_step_needs_all)
