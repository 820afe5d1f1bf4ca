"""A denoiser's network in two forms: one shaped for training, and the one that is saved."""

from typing import Any

import keras
import numpy as np
from keras import layers

from edgernn.graph.speech_bands import BANDS
from edgernn.training.quick_gru import QuickGRU

USUAL_FEATURE, FEATURE_SPREAD = 14.0, 6.0  # about the mean and deviation of the features
TAPS = 3
OWN_BAND_WEIGHT = 6.0  # at first, of a band's standardized level in its gain


def denoiser(units: int, batch: tuple[int, int] | None = None) -> keras.Model:
    """From each band's level to its gain. With a `batch` of (rows, frames), the form to train.

    A gain is sigmoid(slope * level + offset). The GRUs follow the noise and the speech, and so set
    each band's slope and offset. The levels also go straight to the gains, and bring the fine
    detail of a voice's harmonics, which the GRUs then need not carry.
    """
    rows, frames = batch or (None, None)
    x = levels = features = keras.Input((frames, BANDS), batch_size=rows, name="input")
    if batch:  # the padding stands for digital silence, so it is standardized too
        standardize = layers.Rescaling(1 / FEATURE_SPREAD, -USUAL_FEATURE / FEATURE_SPREAD)
        x, levels = standardize(layers.ZeroPadding1D((TAPS - 1, 0))(x)), standardize(levels)
    padding = "valid" if batch else "causal"
    x = layers.Conv1D(units, TAPS, padding=padding, activation="relu", name="conv")(x)
    first = _gru(units, "gru_1", is_stateful=bool(batch))(x)
    second = _gru(units, "gru_2", is_stateful=bool(batch))(first)

    # Muon leaves a layer whose name begins with "scores" to AdamW.
    own_band = keras.initializers.Constant(OWN_BAND_WEIGHT * np.eye(BANDS + units, BANDS))
    level = layers.Dense(
        BANDS, kernel_initializer=own_band if batch else "zeros", name="scores_level"
    )
    slope = layers.Dense(BANDS, activation="sigmoid", name="scores_slope")(second)
    offset = layers.Dense(BANDS, name="scores_offset")(second)
    sloped = layers.Multiply(name="sloped")([level(layers.Concatenate()([levels, first])), slope])
    gains = layers.Activation("sigmoid", name="gains")(layers.Add(name="sum")([sloped, offset]))
    return keras.Model(features, gains, name="denoiser")


def _gru(units: int, name: str, is_stateful: bool) -> Any:
    is_quick = is_stateful and keras.backend.backend() == "tensorflow"
    kind = QuickGRU if is_quick else layers.GRU
    return kind(units, return_sequences=True, stateful=is_stateful, name=name)


def copy_folded(trained: keras.Model, plain: keras.Model) -> None:
    """Give `plain` the trained weights, with the standardization folded into what reads it."""
    for layer in (layer for layer in plain.layers if layer.weights):
        weights = trained.get_layer(layer.name).get_weights()
        if layer.name in ("conv", "scores_level"):
            kernel, bias = weights
            kernel[..., :BANDS, :] /= FEATURE_SPREAD
            bias -= USUAL_FEATURE * kernel[..., :BANDS, :].reshape(-1, len(bias)).sum(axis=0)
        layer.set_weights(weights)
