"""The Keras networks: one shaped for training on streams, and the plain one that is saved."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import layers

CELLS = {"gru": layers.GRU, "lstm": layers.LSTM, "rnn": layers.SimpleRNN}
DROPOUT = 0.1


@dataclass(frozen=True)
class Architecture:
    cell: str
    units: int
    layers: int
    convolutions: tuple[tuple[int, int], ...]  # filters and taps of each causal Conv1D in front

    @property
    def context(self) -> int:
        """How many earlier frames the convolutions see."""
        return sum(taps - 1 for _, taps in self.convolutions)


def _recurrent_layers(design: Architecture, stateful: bool) -> list[keras.Layer]:
    # Keras's defaults give orthogonal recurrent weights, and a forget bias of 1 to an LSTM.
    stack = []
    for index in range(1, design.layers + 1):
        name = f"{design.cell}_{index}"
        cell = CELLS[design.cell](design.units, return_sequences=True, stateful=stateful, name=name)
        stack += [cell, layers.Dropout(DROPOUT, name=f"dropout_{index}")]
    return stack


def training_network(
    design: Architecture, sample: np.ndarray, streams: int, outputs: int
) -> keras.Model:
    """A stateful network of logits, with normalization. `sample` is (frames, features)."""
    scale = 1 / np.maximum(sample.std(axis=0), 1e-3)
    stack = [
        keras.Input((None, sample.shape[1]), batch_size=streams),
        layers.Normalization(mean=sample.mean(axis=0), variance=scale**-2, name="standardize"),
    ]
    for index, (filters, taps) in enumerate(design.convolutions, 1):
        stack += [
            layers.Conv1D(filters, taps, use_bias=False, name=f"conv_{index}"),
            layers.BatchNormalization(momentum=0.9, name=f"conv_{index}_norm"),
            layers.ReLU(),
        ]
    stack += [*_recurrent_layers(design, stateful=True), layers.Dense(outputs, name="scores")]
    model = keras.Sequential(stack)
    for layer in model.layers:
        if isinstance(layer, layers.GRU):  # its update gate does the forget gate's work
            bias = layer.cell.bias.numpy()
            bias[0, : design.units] = 1
            layer.cell.bias.assign(bias)
    return model


def plain_network(design: Architecture, features: int, outputs: int) -> keras.Model:
    """The network as it is saved: causal, of any length, with probabilities at every frame."""
    convolutions = [
        layers.Conv1D(filters, taps, padding="causal", activation="relu", name=f"conv_{index}")
        for index, (filters, taps) in enumerate(design.convolutions, 1)
    ]
    return keras.Sequential(
        [
            keras.Input((None, features), name="features"),
            *convolutions,
            *_recurrent_layers(design, stateful=False),
            layers.Dense(outputs, activation="softmax", name="scores"),
        ],
        name="keywords",
    )


def copy_folded(trained: keras.Model, plain: keras.Model) -> None:
    """Give `plain` the trained weights, with each normalization folded into its neighbour."""
    for layer in plain.layers:
        weights = trained.get_layer(layer.name).get_weights()
        if isinstance(layer, layers.Conv1D):
            weights.append(np.zeros(layer.filters, np.float32))
        if layer is plain.layers[0]:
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
