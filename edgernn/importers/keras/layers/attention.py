"""Attention with one query: a softmax of scores over the steps, and a sum weighted by it."""

import math

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.table import general_layer
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.masks import Masked, where_masked
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported

# Keras gives a masked step the score -1e9, which no fixed-point format holds. This far below the
# lowest score, it gets under 1e-8 of the weight of any other step.
MASKED_SCORE_GAP = 20


@general_layer(
    "AdditiveAttention",
    "Attention",
    always_saved="use_scale",
    optional="dropout",
    weights="scale?use_scale",
)
def attention(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """The inputs are the query, the values and, unless those are also the keys, the keys."""
    query, values = inputs[:2]
    if math.prod(ops.example_shape(query.tensor)[1:-1]) > 1:
        raise Unsupported(
            "has a query for each step, as a transformer does",
            "Use one query, such as the last step or the mean.",
        )
    rules, flags = MaskRules(layer.saver), values.flags()
    scores = _scores(layer, query.tensor, inputs[-1].tensor)
    summed = values.tensor
    if flags:
        if rules.misplaces_attention_mask:
            raise Unsupported(
                f"gets a mask, which Keras {layer.saver} may lay over the other sequences of a "
                "batch",
                "Load and save the model with Keras 3.12 or later.",
            )
        lowest = ops.reduce(scores, [-1], "min", keeps_axes=True)
        floor = ops.scale(lowest, 1, -MASKED_SCORE_GAP)
        scores = ops.where(ops.expand_dims(flags, 1), scores, floor)
        if rules.attends_only_to_data:
            summed = where_masked(summed, flags, 0)
    y = ops.matmul(ops.softmax(scores, [-1]), summed)
    return [Masked(where_masked(y, query.flags(), 0), query.mask)]


def _scores(layer: SavedLayer, query: Operand, keys: Operand) -> Operand:
    """(batch, 1, steps)."""
    gain = layer.weights.get("scale", np.ones(()))
    if layer.kind == "Attention":
        return ops.scale(ops.matmul(query, ops.swap_axes(keys, -1, -2)), gain)
    hidden = ops.function("tanh", ops.arithmetic("add", query, keys))
    row = np.resize(gain, (1, ops.example_shape(keys)[-1]))
    return ops.swap_axes(ops.dense(hidden, row), -1, -2)
