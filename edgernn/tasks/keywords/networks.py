"""A keyword network in two forms: one shaped for training on streams, and the one that is saved."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from edgernn.messages import note
from edgernn.tasks.keywords.levels import BANDS, FRAMING
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.training.cells import CLASSES, after_cell, start_remembering
from edgernn.training.quick_gru import QuickGRU
from edgernn.voices.phonemes import SOUNDS

# A body is a network that was pretrained on phonemes, by examples/phoneme_body.
BODIES = Path(__file__).with_name("bodies")
PHONEMES = len(SOUNDS)
REMEMBERED = 3  # a body names so many of the latest phonemes, the newest first
PHONEME_DELAY = 4  # frames that it hears beyond the one that it names
USUAL_FEATURE, FEATURE_SPREAD = 10.0, 6.0  # about the mean and deviation of features in speech


@dataclass(frozen=True)
class NetworkSize:
    convolutions: tuple[tuple[int, int], ...]  # filters and taps
    units: int


# Small fills 32 KB of flash, and medium 64 KB. A new shape needs a new body.
SIZES = {
    "small": NetworkSize(((40, 2), (32, 3)), 48),
    "medium": NetworkSize(((64, 2), (48, 3)), 80),
    "large": NetworkSize(((96, 2), (64, 3)), 112),
}


def size_of(settings: KeywordSettings) -> NetworkSize:
    """--filters sets the first convolution's width, and the others keep their proportions."""
    size = SIZES[settings.size]
    widest = size.convolutions[0][0]
    filters = widest if settings.filters is None else settings.filters
    scaled = tuple((math.ceil(width * filters / widest), taps) for width, taps in size.convolutions)
    return NetworkSize(scaled if filters else (), settings.units or size.units)


def _recurrent_layers(settings: KeywordSettings, x: Any, stateful: bool) -> Any:
    units = size_of(settings).units
    is_quick = stateful and settings.cell == "gru" and keras.backend.backend() == "tensorflow"
    kind = QuickGRU if is_quick else CLASSES[settings.cell]
    for index in range(1, settings.layers + 1):
        name = f"{settings.cell}_{index}"
        cell = kind(units, return_sequences=True, stateful=stateful, name=name)
        x = after_cell(settings, name)(cell(x))
    return x


def training_network(
    settings: KeywordSettings, rows: int, steps: int, labels: int, heard_bands: int = BANDS
) -> keras.Model:
    """A stateful network of logits, on standardized features. Higher bands become zeros."""
    x = features = keras.Input((steps, FRAMING.width), batch_size=rows)
    scales = np.where(np.arange(FRAMING.width) % BANDS < heard_bands, 1 / FEATURE_SPREAD, 0)
    offsets = -USUAL_FEATURE * scales
    standardize = layers.Rescaling(scales.tolist(), offsets.tolist(), name="standardize")
    convolutions = size_of(settings).convolutions
    if not convolutions:
        x = standardize(x)
    for index, (filters, taps) in enumerate(convolutions, 1):
        x = layers.ZeroPadding1D((taps - 1, 0))(x)
        if index == 1:  # after the padding, which stands for digital silence
            x = standardize(x)
        x = layers.Conv1D(filters, taps, activation="relu", name=f"conv_{index}")(x)
    x = _recurrent_layers(settings, x, stateful=True)
    model = keras.Model(features, layers.Dense(labels, name="scores")(x))
    start_remembering(model)
    return model


def plain_network(settings: KeywordSettings, labels: int) -> keras.Model:
    """The network as it is saved: causal, of any length, with probabilities at every step."""
    x = features = keras.Input((None, FRAMING.width), name="input")
    for index, shape in enumerate(size_of(settings).convolutions, 1):
        x = layers.Conv1D(*shape, padding="causal", activation="relu", name=f"conv_{index}")(x)
    x = _recurrent_layers(settings, x, stateful=False)
    scores = layers.Dense(labels, activation="softmax", name="scores")(x)
    return keras.Model(features, scores, name="keywords")


def phoneme_network(size: str, rows: int, steps: int) -> keras.Model:
    """That size's body, with the last layer that it was trained with."""
    model = training_network(KeywordSettings(size=size), rows, steps, REMEMBERED * PHONEMES)
    model.set_weights(_body(size))
    return model


def copy_folded(trained: keras.Model, plain: keras.Model) -> None:
    """Give `plain` the trained weights, with the standardization folded into its first layer.

    The outputs that name phonemes are left behind.
    """
    for index, layer in enumerate(layer for layer in plain.layers if layer.weights):
        weights = trained.get_layer(layer.name).get_weights()
        if layer.name == "scores":
            weights = [values[..., : layer.units] for values in weights]
        if index == 0:
            scales = np.array(trained.get_layer("standardize").scale, np.float32)
            weights[0] = weights[0] * scales[:, None]
            input_bias = np.atleast_2d(weights[-1])[0]  # a GRU has a second, recurrent row
            input_bias -= USUAL_FEATURE * weights[0].reshape(-1, len(input_bias)).sum(axis=0)
        layer.set_weights(weights)


def save_body(trained: keras.Model, size: str) -> None:
    halves = [weights.astype(np.float16) for weights in trained.get_weights()]
    np.savez(BODIES / f"{size}.npz", *halves)


def _body(size: str) -> list[np.ndarray]:
    with np.load(BODIES / f"{size}.npz") as saved:
        return list(saved.values())


def start_from_body(model: keras.Model, settings: KeywordSettings, phoneme_count: int) -> bool:
    """Gives the model the weights of its size's body, and returns whether their shapes fit.

    Its last `phoneme_count` outputs get the weights with which the body names the latest phoneme.
    """
    *body, kernel, bias = _body(settings.size)
    *initial, last_kernel, last_bias = model.get_weights()
    if [weights.shape for weights in body] != [weights.shape for weights in initial]:
        note(
            f"The {settings.size} body has another shape, so this network starts with no phonemes "
            "learned."
        )
        return False
    first = len(last_bias) - phoneme_count
    last_kernel[:, first:], last_bias[first:] = kernel[:, :phoneme_count], bias[:phoneme_count]
    model.set_weights([*body, last_kernel, last_bias])
    return True
