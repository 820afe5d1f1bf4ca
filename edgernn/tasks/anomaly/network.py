"""An alarm as a Keras model, whose outputs are each signal's departure."""

import keras
import numpy as np
from keras import layers

from edgernn.graph.alarm import RELATION_LAYER
from edgernn.tasks.anomaly.fitting import LinearFit
from edgernn.tasks.sequences.batches import Spread
from edgernn.tasks.sequences.networks import normalization


def alarm_network(
    fit: LinearFit, reaches: np.ndarray, correction: keras.Model | None
) -> keras.Model:
    """`reaches` are how far the inputs go, in deviations. `correction` is from modes.py."""
    inputs, kernel, predictor = fit.inputs, fit.kernel, fit.predictor
    given = keras.Input((None, len(reaches)), name="input")
    # Each layer is scaled so that its weights are of one size, which suits int8.
    x = normalization(Spread(inputs.mean, inputs.deviation * reaches), "scale_in")(given)
    units = reaches
    if kernel is not None:
        weights = kernel * reaches[:, None]
        units = np.abs(weights).max(axis=(0, 1))
        relations = layers.Conv1D(len(units), len(kernel), use_bias=False, name=RELATION_LAYER)
        x = relations(x)
        relations.set_weights([weights / units])
    # A layer of its own keeps the difference exact. Rounded weights would let the level through.
    differences = np.stack([-1.0 * predictor.drifts, np.ones(len(units))])
    changes = _filtered(x, differences * units / fit.sizes, "change")
    departures = _filtered(changes, predictor.taps.T, "departure")
    if correction is not None:
        one_back = np.zeros_like(predictor.taps.T)
        one_back[-2] = 1
        expected = _filtered(changes, one_back, "step_before")
        for layer in correction.layers[1:]:
            expected = layer(expected)
        departures = layers.Subtract(name="corrected")([departures, expected])
    return keras.Model(given, departures)


def _filtered(x: keras.KerasTensor, taps: np.ndarray, name: str) -> keras.KerasTensor:
    """`taps` is (steps, signals), with the oldest first."""
    layer = layers.DepthwiseConv1D(len(taps), use_bias=False, name=name)
    result = layer(x)
    layer.set_weights([taps[..., None]])
    return result
