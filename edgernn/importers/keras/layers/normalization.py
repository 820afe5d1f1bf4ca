"""Layers that scale their input, by constants or by its statistics."""

import math

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.reshaping import as_features
from edgernn.importers.keras.layers.table import general_layer, simple_layer
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.masks import Masked
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported

GAMMA_AND_BETA = "gamma?scale beta?center"
NORMALIZING = "axis epsilon center scale gamma_initializer"
LEAST_DEVIATION = 1e-7  # Keras's epsilon

Term = np.ndarray | float


@simple_layer("Rescaling", always_saved="scale offset", keeps_mask=True)
def rescaling(layer: SavedLayer, x: Operand) -> Operand:
    return ops.scale(x, layer.numbers("scale"), layer.numbers("offset"))


@simple_layer(
    "Normalization",
    always_saved="axis",
    optional="mean variance invert",
    weights="mean variance",
    keeps_mask=True,
)
def normalization(layer: SavedLayer, x: Operand) -> Operand:
    if layer.config.get("mean") is None:  # it was adapted to data
        mean, variance = layer.weights["mean"].ravel(), layer.weights["variance"].ravel()
    else:
        mean, variance = layer.numbers("mean").ravel(), layer.numbers("variance").ravel()
    deviation = np.maximum(np.sqrt(variance), LEAST_DEVIATION)
    if layer.config.get("invert"):
        return _scaled(layer, x, deviation, mean)
    return _scaled(layer, x, 1 / deviation, -mean / deviation)


@simple_layer(
    "BatchNormalization",
    "BatchNormalizationV1",  # as TensorFlow 1.13 named it
    always_saved=NORMALIZING,
    optional="momentum synchronized fused renorm renorm_clipping renorm_momentum "
    "virtual_batch_size",
    weights=f"{GAMMA_AND_BETA} moving_mean moving_variance",
    keeps_mask=True,
)
def batch_normalization(layer: SavedLayer, x: Operand) -> Operand:
    gamma, beta = _gamma_and_beta(layer)
    gain = gamma / np.sqrt(layer.weights["moving_variance"] + layer.config["epsilon"])
    return _scaled(layer, x, gain, beta - layer.weights["moving_mean"] * gain)


@simple_layer(
    "LayerNormalization", always_saved=NORMALIZING, weights=GAMMA_AND_BETA, keeps_mask=True
)
def layer_normalization(layer: SavedLayer, x: Operand) -> Operand:
    axes = layer.axes(x.ndim)
    if 1 in axes and layer.weights:  # each step then has a different gain
        x = as_features(x)
    y = ops.normalize(x, axes, layer.config["epsilon"])
    return _scaled(layer, y, *_gamma_and_beta(layer))


@general_layer("GroupNormalization", always_saved=f"groups {NORMALIZING}", weights=GAMMA_AND_BETA)
def group_normalization(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """A group's statistics take in its channels at every step, masked or not."""
    x, mask = inputs[0].tensor, inputs[0].mask
    if mask and MaskRules(layer.saver).misplaces_group_normalization_mask:
        raise Unsupported("gets a mask, which Keras 2 lays over the features", "Pass it mask=None.")
    (axis,) = layer.axes(x.ndim)
    channels = int(x.shape[axis])
    groups = channels if layer.config["groups"] == -1 else layer.config["groups"]
    grouped = ops.reshape(x, [*x.shape[:axis], groups, -1, *x.shape[axis + 1 :]])
    within_group = [other for other in range(1, grouped.ndim) if other != axis]
    y = ops.reshape(ops.normalize(grouped, within_group, layer.config["epsilon"]), x.shape)
    return [Masked(_scaled(layer, y, *_gamma_and_beta(layer)), mask)]


def _gamma_and_beta(layer: SavedLayer) -> tuple[Term, Term]:
    return layer.weights.get("gamma", 1.0), layer.weights.get("beta", 0.0)


def _scaled(layer: SavedLayer, x: Operand, gain: Term, offset: Term) -> Operand:
    """Each term is one number, or has one for each place along the layer's axes."""
    axes, given = layer.axes(x.ndim), ops.example_shape(x)
    shape = [size if axis in axes else 1 for axis, size in enumerate(given)]

    def laid_out(term: Term) -> np.ndarray:
        if np.size(term) not in (1, math.prod(shape)):
            raise Unsupported(f"has {np.size(term)} weights for the axes {axes} of {given}")
        return np.reshape(term, shape if np.size(term) > 1 else ())

    return ops.scale(x, laid_out(gain), laid_out(offset))
