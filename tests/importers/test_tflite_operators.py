"""Single operators of .tflite files and their open lengths, held to LiteRT."""

from functools import partial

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
    kinds_in,
    on_litert,
)

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
STEPS = 8
OTHER_LENGTHS = (5, 19)


def sequences(steps):
    return np.random.default_rng(steps).normal(size=(4, steps, 6)).astype(np.float32)


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def transposed_convolution(x, taps, stride, padding, excess):
    """The result is `excess` longer than `stride` times the input."""
    shape = [1, tf.shape(x)[1] * stride + excess, 4]
    y = tf.nn.conv1d_transpose(x, weights(taps, 4, 6), shape, stride, padding)
    return tf.nn.relu(y + weights(4))


def resized(x, resize, steps, bands, **options):
    image = resize(images=tf.reshape(x, [1, -1, 3, 2]), size=[steps(x), bands], **options)
    return tf.reshape(image, [1, -1, 2 * bands])


def thrice(x):
    return 3 * tf.shape(x)[1]


def dilated(x):
    return tf.nn.convolution(x, weights(3, 6, 4), padding="SAME", dilations=3)


def counted_loop(x, **limit):
    def step(t, h):
        return t + 1, tf.tanh(tf.gather(x, t, axis=1) @ weights(6, 4) + h @ weights(4, 4))

    return tf.while_loop(lambda t, h: t < tf.shape(x)[1], step, [0, tf.zeros([1, 4])], **limit)[1]


NEAREST = partial(resized, resize=tf.raw_ops.ResizeNearestNeighbor)
LINEAR = partial(resized, resize=tf.raw_ops.ResizeBilinear)

# An operator that the file must have, and the function that is converted.
AT_ANY_LENGTH = {
    "transposed, same": ("TRANSPOSE_CONV", lambda x: transposed_convolution(x, 5, 2, "SAME", 0)),
    "transposed, cut": ("TRANSPOSE_CONV", lambda x: transposed_convolution(x, 4, 3, "SAME", -2)),
    "transposed, valid": ("TRANSPOSE_CONV", lambda x: transposed_convolution(x, 4, 2, "VALID", 3)),
    "transposed, gaps": ("TRANSPOSE_CONV", lambda x: transposed_convolution(x, 2, 3, "VALID", 0)),
    "sum so far": ("CUMSUM", lambda x: tf.cumsum(x, 1)),
    "sum still to come": ("CUMSUM", lambda x: tf.cumsum(x, 1, exclusive=True, reverse=True)),
    "sum of features": ("CUMSUM", lambda x: tf.cumsum(x, 2, exclusive=True)),
    "nearest": ("RESIZE_NEAREST_NEIGHBOR", partial(NEAREST, steps=thrice, bands=7)),
    "nearest centre": (
        "RESIZE_NEAREST_NEIGHBOR",
        partial(NEAREST, steps=thrice, bands=2, half_pixel_centers=True),
    ),
    "linear": ("RESIZE_BILINEAR", partial(LINEAR, steps=thrice, bands=7)),
    "linear centres": (
        "RESIZE_BILINEAR",
        partial(LINEAR, steps=thrice, bands=5, half_pixel_centers=True),
    ),
    "first steps": ("STRIDED_SLICE", lambda x: tf.tanh(x[:, :10])),
    "last steps": ("STRIDED_SLICE", lambda x: tf.reduce_mean(x[:, -10:], 1)),
    "dilated": ("SPACE_TO_BATCH_ND", dilated),
    "loop": ("WHILE", counted_loop),
}
AT_ONE_LENGTH = {
    "nearest corners": (
        "RESIZE_NEAREST_NEIGHBOR",
        partial(NEAREST, steps=thrice, bands=6, align_corners=True),
    ),
    "linear corners": (
        "RESIZE_BILINEAR",
        partial(LINEAR, steps=lambda x: 11, bands=2, align_corners=True),
    ),
    "loop with a limit": ("WHILE", partial(counted_loop, maximum_iterations=12)),
}


@pytest.mark.parametrize("name", [*AT_ANY_LENGTH, *AT_ONE_LENGTH])
def test_an_operator_gives_what_litert_does_at_each_length_that_it_takes(name, tmp_path):
    kind, function = (AT_ANY_LENGTH | AT_ONE_LENGTH)[name]
    path = converted_function(function, (1, None, 6), tmp_path / "m.tflite")
    assert kind in kinds_in(path)
    graph = graph_of(path, sequences(STEPS))
    assert graph.fixed_length == (name in AT_ONE_LENGTH)
    for steps in (STEPS,) if graph.fixed_length else (STEPS, *OTHER_LENGTHS):
        assert_gives(graph, sequences(steps), on_litert(path, sequences(steps)))


def test_a_loop_that_is_read_for_one_turn_takes_no_other_length(tmp_path):
    path = converted_function(counted_loop, (1, None, 6), tmp_path / "m.tflite")
    assert graph_of(path, sequences(1)).fixed_length


def test_a_last_argmax_is_exported(tmp_path):
    def best_class(x):
        return tf.argmax(tf.tanh(x) @ weights(6, 5), axis=-1)

    path, x = converted_function(best_class, (1, STEPS, 6), tmp_path / "m.tflite"), sequences(STEPS)
    assert "ARG_MAX" in kinds_in(path)
    report = edgernn.export(path, calibration=x, out=tmp_path / "export")
    assert report["streams"] and report["checked_against"] == ["litert"]
    (actual,) = checks.outputs_of(tmp_path / "export", x, engine="float")
    np.testing.assert_array_equal(actual, on_litert(path, x))


def test_an_argmax_that_is_not_last_is_refused(tmp_path):
    def doubled_class(x):
        return 2 * tf.cast(tf.argmax(x, axis=-1), tf.float32)

    path = converted_function(doubled_class, (1, STEPS, 6), tmp_path / "m.tflite")
    with pytest.raises(edgernn.InputError, match="argmax that is not the model's last"):
        graph_of(path, sequences(STEPS))


@pytest.mark.parametrize("package", [keras, tf_keras])
def test_group_normalization_is_exported(package, tmp_path):
    package.utils.set_random_seed(0)
    layer = package.layers.GroupNormalization(2, beta_initializer="normal")
    model = package.Sequential([package.Input((None, 6), 1), layer])
    path, x = converted(model, tmp_path / "m.tflite"), sequences(STEPS)
    report = edgernn.export(path, calibration=x, out=tmp_path / "export")
    assert report["checked_against"] == ["litert"]
    checks.assert_close(tmp_path / "export", x, [on_litert(path, x)])


@pytest.mark.parametrize(("batch", "keeps_lists"), [(1, False), (None, True)])
def test_a_loop_over_upsampled_steps_takes_any_length(batch, keeps_lists, tmp_path):
    """With an open batch, the axes could also be swapped, which makes it a loop of one turn."""
    keras.utils.set_random_seed(0)
    layers = [keras.layers.UpSampling1D(2), keras.layers.GRU(4, return_sequences=True)]
    model = keras.Sequential([keras.Input((None, 6), batch), *layers])
    path = converted(model, tmp_path / "m.tflite", keeps_lists=keeps_lists)
    assert ("TensorListSetItem" in kinds_in(path)) == keeps_lists
    graph = graph_of(path, sequences(STEPS))
    for x in map(sequences, (STEPS, *OTHER_LENGTHS)):
        assert_gives(graph, x, np.concatenate([model(sequence[None]) for sequence in x]))
