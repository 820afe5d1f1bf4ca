"""Masks as TensorFlow's converter spells them, held to LiteRT and to the Keras model's cost."""

from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import edgernn
from tests.importers import checks
from tests.importers.conversion import (
    assert_gives,
    converted,
    converted_function,
    graph_of,
    on_litert,
)

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
STEPS = 6
PADDING = -1.0
BIASED = {"bias_initializer": "normal"}  # so that a step on zeros differs from none


def padded(steps, features):
    """Padded in front, behind, in between and not at all. With no features, they are token ids."""
    rng = np.random.default_rng(steps)
    is_data = np.ones((8, steps), bool)
    is_data[0, :2] = is_data[1, -2:] = is_data[2, 1:3] = is_data[3, ::2] = False
    if not features:
        return (rng.integers(1, 10, is_data.shape) * is_data).astype(np.float32)
    values = rng.normal(size=(*is_data.shape, features))
    return np.where(is_data[..., None], values, PADDING).astype(np.float32)


def masked_model(package, make, steps, features):
    package.utils.set_random_seed(0)
    L = package.layers
    x = package.Input((steps, features) if features else (steps,), 1)
    y = L.Masking(PADDING)(x) if features else L.Embedding(10, 3, mask_zero=True)(x)
    return package.Model(x, make(L, y))


def stacked(L, x, **options):
    x = L.GRU(4, return_sequences=True, **BIASED, **options)(x)
    x = L.LSTM(4, return_sequences=True, **BIASED, **options)(x)
    return L.SimpleRNN(3, **BIASED, **options)(x)


def both_ways(L, x):
    return L.Bidirectional(L.LSTM(3, return_sequences=True, **BIASED))(x)


def averaged(L, x):
    return L.GlobalAveragePooling1D()(L.GRU(4, return_sequences=True, **BIASED)(x))


def from_a_computed_state(L, x):
    """Until its first step of data, the second layer's output is 0 and its state is not."""
    return L.GRU(4, return_sequences=True, **BIASED)(x, initial_state=L.GRU(4, **BIASED)(x))


# The package, the layers behind the mask, the declared steps, and the features.
MODELS = {
    "loops": (keras, stacked, None, 3),
    "unrolled": (tf_keras, lambda L, x: stacked(L, x, unroll=True), STEPS, 1),
    "token ids, both ways": (keras, both_ways, None, 0),
    "averaged": (tf_keras, averaged, None, 3),
    "computed state": (keras, from_a_computed_state, STEPS, 0),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_masked_model_gives_what_litert_does_and_costs_what_keras_does(name, tmp_path):
    package, make, steps, features = MODELS[name]
    model = masked_model(package, make, steps, features)
    path, calibration = converted(model, tmp_path / "m.tflite"), padded(STEPS, features)
    graph, of_keras = graph_of(path, calibration), graph_of(model, calibration)
    for x in (calibration, padded(steps or 11, features)):
        assert_gives(graph, x, on_litert(path, x))
    assert graph.streams == of_keras.streams
    assert len(graph.stages) <= len(of_keras.stages)
    assert Counter(map(type, graph.nodes)) <= Counter(map(type, of_keras.nodes))


@pytest.mark.parametrize("features", [0, 3])
def test_a_mask_that_is_used_as_a_number_is_1_on_the_device(features, tmp_path):
    """Elsewhere a mask may be any number above 0."""
    table = np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32)

    def frames_and_mask(x):
        if not features:
            mask = tf.cast(x != 0, tf.float32)[..., None]
            return tf.gather(table, tf.cast(x, tf.int32)) + mask
        mask = tf.cast(tf.reduce_any(x != PADDING, -1, keepdims=True), tf.float32)
        return x * mask + mask

    x = padded(STEPS, features)
    path = converted_function(frames_and_mask, x[:1].shape, tmp_path / "m.tflite")
    report = edgernn.export(path, calibration=x, out=tmp_path / "export")
    assert report["streams"] and report["checked_against"] == ["litert"]
    checks.assert_close(tmp_path / "export", x, [on_litert(path, x)])


def test_a_step_model_skips_its_masked_frames(tmp_path):
    """Its state is not a cell's, so it is read as one frame for each call."""
    smoothed = tf.Variable(tf.zeros([1, 1, 3]))

    def step(x):
        is_data = tf.reduce_any(x != PADDING, -1, keepdims=True)
        frame = tf.where(is_data, x, 0.0)
        return 2 * smoothed.assign(tf.where(is_data, 0.5 * smoothed + frame, smoothed))

    model = keras.Sequential([keras.Input((1, 3), 1), keras.layers.Lambda(step, (1, 3))])
    path, frames = converted(model, tmp_path / "m.tflite"), padded(STEPS, 3).reshape(-1, 1, 3)
    report = edgernn.export(path, calibration=frames, out=tmp_path / "export")
    assert report["stateful"] and report["checked_against"] == ["litert"]
    (actual,) = checks.outputs_of(tmp_path / "export", frames, stream=True)
    assert checks.distance(actual, on_litert(path, frames)) < 0.03


def test_a_mask_behind_another_layer_is_refused(tmp_path):
    def masked_late(x):
        return tf.where(tf.reduce_any(tf.tanh(x) != 0, -1, keepdims=True), x, 0.0)

    path = converted_function(masked_late, (1, STEPS, 3), tmp_path / "m.tflite")
    with pytest.raises(edgernn.InputError, match="must come straight after an input"):
        graph_of(path, padded(STEPS, 3))


def test_a_mask_value_that_quantizing_has_rounded_is_refused(tmp_path):
    """The file then masks other frames than those that hold the user's value."""
    model, x = masked_model(tf_keras, lambda L, x: L.Dense(2)(x), STEPS, 3), padded(STEPS, 3)
    path = converted(model, tmp_path / "m.tflite", "int8", samples=x)
    with pytest.raises(edgernn.InputError, match=r"quantizing has rounded.*Export the float model"):
        graph_of(path, x)
