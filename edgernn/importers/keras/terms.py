"""The numbers and functions that a layer's config and weights come to, however it is lowered."""

from typing import Any

import numpy as np

from edgernn.importers.keras.config import Layer
from edgernn.importers.lowering import frames
from edgernn.importers.lowering.builder import Unsupported

# Keras's activations that the lowering has under another name, or with a parameter.
RENAMED = {
    "exponential": ("exp", 1.0),
    "hard_silu": ("hard_swish", 1.0),
    "leaky_relu": ("leaky_relu", 0.2),
    "silu": ("swish", 1.0),
}
CELL_ACTIVATIONS = ("linear", "relu", "tanh", "sigmoid", "hard_sigmoid")
ACTIVATIONS = (
    *(*CELL_ACTIVATIONS, *RENAMED, "elu", "gelu", "hard_swish", "log_softmax", "mish", "relu6"),
    *("selu", "softmax", "softplus", "softsign", "swish", "gelu_tanh"),
)
MERGES: dict[str, frames.Operation] = {
    "Add": "add",
    "Subtract": "subtract",
    "Multiply": "multiply",
    "Maximum": "maximum",
    "Minimum": "minimum",
}


def activation(layer: Layer) -> tuple[str, Any]:
    """One of frames.FUNCTIONS or a softmax, and its parameter."""
    layer = layer.activation or layer
    if layer.kind == "ELU":
        return "elu", float(layer.config.get("alpha", 1))  # Keras 3.0 to 3.11 omit the default
    if layer.kind == "PReLU":
        return "leaky_relu", layer.weights["alpha"]
    if layer.kind in ("ReLU", "LeakyReLU"):
        return "leaky_relu", float(layer.config.get("negative_slope", layer.config.get("alpha", 0)))
    return RENAMED.get(layer.function(), (layer.function(), 1.0))


def check_softmax_width(width: int) -> None:
    if width == 1:
        raise Unsupported(
            "takes the softmax of one value, which is always 1. If that is a function of your own "
            "over time, use Softmax(axis=1); for one probability, use a sigmoid"
        )


def ceiling(layer: Layer) -> float:
    """Of a ReLU."""
    layer = layer.activation or layer
    return np.inf if layer.config.get("max_value") is None else layer.numbers("max_value").item()


def kernel_and_bias(layer: Layer, name: str = "kernel") -> tuple[np.ndarray, np.ndarray]:
    kernel = layer.weights[name]
    return kernel, layer.weights.get("bias", np.zeros(kernel.shape[-1]))


def gamma_and_beta(layer: Layer) -> tuple[Any, Any]:
    return layer.weights.get("gamma", 1.0), layer.weights.get("beta", 0.0)


def gain_and_offset(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    """Of a Rescaling, a Normalization or a BatchNormalization."""
    if layer.kind == "Rescaling":
        return layer.numbers("scale"), layer.numbers("offset")
    if layer.kind != "Normalization":
        statistics = layer.weights["moving_mean"], layer.weights["moving_variance"]
        return frames.normalization_terms(
            *statistics, layer.config["epsilon"], *gamma_and_beta(layer)
        )
    if layer.config.get("mean") is None:  # adapted to data
        mean, variance = layer.weights["mean"].ravel(), layer.weights["variance"].ravel()
    else:
        mean, variance = layer.numbers("mean").ravel(), layer.numbers("variance").ravel()
    spread = np.maximum(np.sqrt(variance), 1e-7)
    return (spread, mean) if layer.config.get("invert") else (1 / spread, -mean / spread)
