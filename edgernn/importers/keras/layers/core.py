"""Dense, the layers that make masks, and those that only training uses."""

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.activations import activation
from edgernn.importers.keras.layers.recurrent import RECURRENT_KINDS
from edgernn.importers.keras.layers.table import (
    KERNEL_AND_BIAS,
    LAYERS,
    LORA,
    general_layer,
    simple_layer,
)
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.masks import Masked
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported

DROPOUTS = ("Dropout", "GaussianDropout", "SpatialDropout1D", "SpatialDropout2D")
OTHER_REGULARIZERS = ("ActivityRegularization", "AlphaDropout", "Identity")
ONLY_IN_TRAINING = (*DROPOUTS, *OTHER_REGULARIZERS, "GaussianNoise")


@simple_layer(
    "Dense",
    always_saved="units activation use_bias kernel_initializer",
    optional=LORA,
    weights=KERNEL_AND_BIAS,
    keeps_mask=True,
)
def dense(layer: SavedLayer, x: Operand) -> Operand:
    y = ops.dense(x, layer.weights["kernel"].T, layer.weights.get("bias", 0.0))
    return activation(layer, y)


@simple_layer(*DROPOUTS, always_saved="rate", optional="noise_shape", keeps_mask=True)
@simple_layer("GaussianNoise", always_saved="stddev", keeps_mask=True)
@simple_layer(*OTHER_REGULARIZERS, optional="rate noise_shape l1 l2", keeps_mask=True)
def unchanged(layer: SavedLayer, x: Operand) -> Operand:
    return x


@general_layer(
    "Embedding",
    always_saved="input_dim output_dim mask_zero embeddings_initializer",
    optional=LORA,
    weights="embeddings",
)
def embedding(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    tokens = inputs[0].tensor
    rows = ops.embed(tokens, layer.weights["embeddings"])
    if not layer.makes_mask:
        return [Masked(rows)]
    if not isinstance(tokens, Tensor) or not tokens.time or tokens.ndim != 2:
        raise Unsupported("must read an input of token ids, of shape (sequences, steps)")
    return [Masked(rows, ops.token_mask(tokens))]


@general_layer("Masking", always_saved="mask_value")
def masking(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    x = inputs[0].tensor
    if x.ndim != 3:
        raise Unsupported(f"needs (sequences, steps, features), but gets {x.ndim} axes")
    return [Masked(*ops.masking(x, layer.numbers("mask_value").item()))]


@general_layer("TimeDistributed", always_saved="layer")
def time_distributed(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """A wrapped recurrent layer runs along the axis after time, as over bands."""
    x, cells = inputs[0], [inner for inner in layer.wrapped if inner.kind in RECURRENT_KINDS]
    if cells and x.mask:
        raise Unsupported("wraps a recurrent layer, and gets a mask", "Remove the mask.")
    for cell in cells:
        has_no_merge = cell.kind == "Bidirectional" and not cell.config.get("merge_mode")
        shows_states = any(part.config.get("return_state") for part in (cell, *cell.wrapped))
        if cell.is_stateful or shows_states or has_no_merge:
            raise Unsupported("wraps a recurrent layer that is stateful or has several outputs")
    mask = None if MaskRules(layer.saver).drops_mask_at(layer.kind) else x.mask
    return [Masked(_at_each_step(layer, x.tensor), mask)]


def _at_each_step(layer: SavedLayer, x: Operand) -> Operand:
    """The wrapped layers take each step for one more sequence of the batch."""
    if x.ndim < 3:
        raise Unsupported("needs a sequence, but gets a single vector")
    y = ops.merge_axes(x, 0, 2)
    for inner in layer.wrapped:
        y = LAYERS[inner.kind].read(inner, [Masked(y)])[0].tensor
    y = ops.reshape(y, [*x.shape[:2], *y.shape[1:]])
    if isinstance(x, Tensor) and isinstance(y, Tensor) and x.has_only_time_along(1):
        return ops.along_time(y, 1)  # with one step, the shape alone does not show the axis
    return y
