"""A keyword network in two forms: one shaped for training on streams, and the one that is saved."""

from typing import Any

import keras
import numpy as np
from keras import layers

from edgernn.training.cells import after_cell, recurrent_layer, start_remembering
from edgernn.training.settings import Settings

UNITS, FILTERS = 80, 64


def _convolutions(settings: Settings) -> list[tuple[int, int]]:
    """Filters and taps. The last is narrower, because each of its outputs feeds every gate."""
    filters = FILTERS if settings.filters is None else settings.filters
    return [(filters, 3), (filters, 5), (-(-filters * 3 // 4), 5)] if filters else []


def context(settings: Settings) -> int:
    """How many earlier frames the convolutions see."""
    return sum(taps - 1 for _, taps in _convolutions(settings))


def _recurrent_layers(settings: Settings, x: Any, stateful: bool) -> Any:
    for index in range(1, settings.layers + 1):
        name = f"{settings.cell}_{index}"
        cell = recurrent_layer(settings, UNITS, name, return_sequences=True, stateful=stateful)
        x = after_cell(settings, name)(cell(x))
    return x


def training_network(
    settings: Settings, sample: np.ndarray, streams: int, labels: int
) -> keras.Model:
    """A stateful network of logits, with normalization. `sample` is (frames, features)."""
    features = keras.Input((None, sample.shape[1]), batch_size=streams)
    mean, variance = sample.mean(axis=0), sample.var(axis=0).clip(1e-6)
    x = layers.Normalization(mean=mean, variance=variance, name="standardize")(features)
    for index, (filters, taps) in enumerate(_convolutions(settings), 1):
        x = layers.Conv1D(filters, taps, use_bias=False, name=f"conv_{index}")(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9, name=f"conv_{index}_norm")(x))
    x = _recurrent_layers(settings, x, stateful=True)
    model = keras.Model(features, layers.Dense(labels, name="scores")(x))
    start_remembering(model)
    return model


def plain_network(settings: Settings, bands: int, labels: int) -> keras.Model:
    """The network as it is saved: causal, of any length, with probabilities at every frame."""
    x = features = keras.Input((None, bands), name="input")
    for index, shape in enumerate(_convolutions(settings), 1):
        x = layers.Conv1D(*shape, padding="causal", activation="relu", name=f"conv_{index}")(x)
    x = _recurrent_layers(settings, x, stateful=False)
    scores = layers.Dense(labels, activation="softmax", name="scores")(x)
    return keras.Model(features, scores, name="keywords")


def copy_folded(trained: keras.Model, plain: keras.Model) -> None:
    """Give `plain` the trained weights, with each normalization folded into its neighbour."""
    for index, layer in enumerate(layer for layer in plain.layers if layer.weights):
        weights = trained.get_layer(layer.name).get_weights()
        if isinstance(layer, layers.Conv1D):
            weights.append(np.zeros(layer.filters, np.float32))
        if index == 0:
            standardize = trained.get_layer("standardize")
            mean, variance = np.ravel(standardize.mean), np.ravel(standardize.variance)
            weights[0] = weights[0] / np.sqrt(variance)[:, None]
            input_bias = np.atleast_2d(weights[-1])[0]  # a GRU has a second, recurrent row
            input_bias -= np.atleast_2d(mean @ weights[0]).sum(axis=0)
        if isinstance(layer, layers.Conv1D):
            norm = trained.get_layer(f"{layer.name}_norm")
            gamma, beta, mean, variance = norm.get_weights()
            gain = gamma / np.sqrt(variance + norm.epsilon)
            weights = [weights[0] * gain, (weights[1] - mean) * gain + beta]
        layer.set_weights(weights)
