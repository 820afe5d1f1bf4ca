"""Keras models of expressions, wider convolutions and attention.

Each is a function of the layers, the operations (keras.ops or TensorFlow) and the input.
"""

import sys
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

STEPS, FEATURES = 10, 6
MODELS, STREAMING = {}, set()


def model(streams=True, shape=(STEPS, FEATURES)):
    def register(function):
        MODELS[function.__name__] = function, shape
        STREAMING.update([function.__name__] if streams else [])

    return register


def build(name, keras, batch_size=None):
    keras.utils.set_random_seed(0)
    function, shape = MODELS[name]
    given = keras.Input(shape, batch_size)
    built = keras.Model(given, function(keras.layers, operations_of(keras), given))
    rng = np.random.default_rng(0)
    for weight in built.weights:
        if len(weight.shape) < 2 or "bias" in weight.name or "alpha" in weight.name:
            weight.assign(weight.numpy() + rng.uniform(-0.3, 0.3, weight.shape).astype("f"))
    return built


def inputs_for(name, count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, *MODELS[name][1])).astype(np.float32)
    if "masked" in name:
        x[rng.random(x.shape[:2]) < 0.3] = 0
    return x


def operations_of(keras):
    if hasattr(keras, "ops"):
        return keras.ops
    named = {name: getattr(tf, name) for name in dir(tf)} | vars(tf.nn) | vars(tf.math)
    renamed = {name: named[f"reduce_{name}"] for name in ("max", "mean", "min", "std", "sum")}
    renamed |= {"clip": tf.clip_by_value, "concatenate": tf.concat, "take": tf.gather}
    return SimpleNamespace(**named | renamed)


def gru(L, x, units=5):
    return L.GRU(units, return_sequences=True)(x)


@model()
def arithmetic(L, ops, x):
    h = gru(L, (x - np.arange(FEATURES, dtype="f") / 9) / 2.55)
    return L.Dense(3)((1 - h + L.Dense(5)(x) * h)[:, -1]) * 255


@model()
def slices_and_joins(L, ops, x):
    a, b = ops.split(gru(L, x[..., 1:5], 6), 2, axis=-1)
    y = ops.concatenate([ops.tanh(b), -a, ops.clip(x[:, :, ::2], -0.5, 1.0)], axis=-1)
    y = ops.tensordot(ops.take(y, [0, 4, 8], axis=-1), np.tri(3, 2, dtype="f"), 1)
    return ops.squeeze(ops.expand_dims(L.LSTM(4)(ops.slice(y, [0, 0, 0], [-1, STEPS, 2])), 1), 1)


@model()
def reductions(L, ops, x):
    h = gru(L, x - ops.mean(x, axis=-1, keepdims=True))
    return ops.concatenate([ops.max(h, axis=1), ops.sum(h, axis=1) / 5, ops.min(h, axis=1)], axis=1)


@model()
def activations(L, ops, x):
    names = ("elu", "selu", "gelu", "swish", "softplus", "softsign")
    parts = [L.Dense(2, activation=name)(x * 3) for name in names]
    parts += [L.ReLU(1.5)(x), L.PReLU(shared_axes=[1])(x), L.ELU(0.5)(x), ops.relu6(x * 5)]
    parts += [L.Dense(2, activation=given)(x) for given in (tf.nn.relu, L.LeakyReLU(0.1))]
    return gru(L, L.Concatenate()([*parts, ops.gelu(x), ops.where(x > 0, x, x / 4)]))


@model()
def log_probabilities(L, ops, x):
    h = gru(L, ops.log(ops.abs(x) + 0.5))
    return ops.log_softmax(L.Dense(4)(L.Dense(3, activation="softmax")(h * 4)) * 3)


@model()
def spelt_out_normalization(L, ops, x):
    centred = x - ops.mean(x, axis=-1, keepdims=True)
    return gru(L, centred / ops.sqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + 1e-3))


@model(shape=(FEATURES, STEPS), streams=False)
def permuted(L, ops, x):
    return L.GRU(4)(L.Permute((2, 1))(x))


@model(streams=False)
def reflected(L, ops, x):
    padded = ops.pad(x, [[0, 0], [2, 2], [0, 0]], mode="reflect")
    return L.GRU(4)(L.Conv1D(4, 5)(padded))


@model(streams=False)
def flattened_with_a_slope_for_each_step(L, ops, x):
    return L.Dense(3)(ops.reshape(L.PReLU()(gru(L, x)), (-1, 5 * STEPS)))


@model()
def depthwise_and_separable(L, ops, x):
    y = L.DepthwiseConv1D(3, depth_multiplier=2, activation="relu")(x)
    return L.GRU(4)(L.SeparableConv1D(5, 6, strides=2)(y))


@model()
def grouped(L, ops, x):
    return L.GRU(4)(L.Conv1D(4, 3, groups=2, padding="causal", dilation_rate=2)(x))


@model(shape=(14, 9, 1))
def convolutional_recurrent(L, ops, x):
    y = L.BatchNormalization()(L.Conv2D(4, (3, 3), activation="relu")(x))
    y = L.SeparableConv2D(3, 2)(L.MaxPooling2D((2, 1))(y))
    y = L.Conv2D(3, (1, 2), (1, 2))(y)
    return L.Dense(3, activation="softmax")(L.GRU(5)(L.Reshape((5, 9))(y)))


@model(shape=(8, 6, 2), streams=False)
def convolutional_with_same_padding(L, ops, x):
    y = L.AveragePooling2D(3, 2, padding="same")(L.Conv2D(3, 3, padding="same")(x))
    y = L.DepthwiseConv2D(2)(L.ZeroPadding2D(((1, 0), (0, 2)))(y))
    return L.Bidirectional(L.LSTM(3))(L.TimeDistributed(L.Flatten())(y))


@model(shape=(5, 8, 2))
def convolution_at_each_step(L, ops, x):
    y = L.TimeDistributed(L.MaxPooling1D(2))(L.TimeDistributed(L.Conv1D(3, 3))(x))
    return L.LSTM(4)(L.TimeDistributed(L.Flatten())(y))


@model(shape=(5, 8, 2))
def cells_along_bands(L, ops, x):
    y = L.TimeDistributed(L.Bidirectional(L.LSTM(2, return_sequences=True)))(x)
    package = sys.modules[L.__name__.partition(".")[0]]
    chain = package.Sequential([L.GRU(3, go_backwards=True), L.Dense(3)])
    return L.GRU(4)(L.TimeDistributed(chain)(y))


@model(shape=(5, 8, 2))
def model_at_each_step(L, ops, x):
    package = sys.modules[L.__name__.partition(".")[0]]
    inner = package.Sequential([L.Conv1D(3, 3), L.Conv1D(2, 3), L.Flatten()])
    given = package.Input((8,))
    outer = package.Model(given, L.Dense(3)(L.Dense(5, "relu")(given)))
    return L.GRU(4)(L.TimeDistributed(outer)(L.TimeDistributed(inner)(x)))


@model()
def features_of_each_step(L, ops, x):
    y = L.TimeDistributed(L.RepeatVector(2))(L.TimeDistributed(L.LayerNormalization())(x))
    return gru(L, L.TimeDistributed(L.Flatten())(y))


@model()
def masked_until_a_convolution(L, ops, x):
    return L.GRU(4)(L.DepthwiseConv1D(2)(L.Masking()(x)))


@model()
def stacked_cells(L, ops, x):
    return L.RNN([L.GRUCell(4), L.LSTMCell(3), L.GRUCell(5)])(x * 2)


@model()
def attention_by_sum(L, ops, x):
    h = gru(L, x)
    scores = L.Dense(1)(L.Dense(4, activation="tanh")(h * 3)) * 3
    return L.Dense(3)(ops.sum(h * ops.softmax(scores, axis=1), axis=1))


@model()
def attention_by_dot(L, ops, x):
    h = gru(L, x)
    return L.Dot(1)([L.Softmax()(L.Flatten()(L.Dense(1)(h))), h])


@model()
def attention_by_repeating(L, ops, x):
    h = gru(L, x)
    shares = L.Activation("softmax")(L.Flatten()(L.Dense(1, activation="tanh")(h)))
    spread = L.Permute((2, 1))(L.RepeatVector(5)(shares))
    return L.GlobalAveragePooling1D()(L.Multiply()([h, spread]))


@model(streams=False)
def attention_from_the_last_state(L, ops, x):
    h = gru(L, x)
    layers = L.Attention(use_scale=True), L.AdditiveAttention()
    return L.Flatten()(L.Concatenate()([layer([h[:, -1:], h]) for layer in layers]))


@model()
def masked_and_then_sliced(L, ops, x):
    return L.Dense(2)(gru(L, L.Masking()(x))[:, -1, :4] / 2)


@model(streams=False)
def transposed_convolutions(L, ops, x):
    shapes = [(3, 2, "same"), (4, 3, "valid"), (2, 3, "valid"), (1, 2, "same"), (4, 1, "same")]
    layers = [L.Conv1DTranspose(2, *shape, activation="tanh") for shape in shapes]
    layers += [L.Conv1DTranspose(2, 3, use_bias=False)]
    layers += [
        L.Conv1DTranspose(2, size, 2, padding, output_padding=extra)
        for size, padding, extra in ((3, "same", 0), (4, "same", 1), (3, "valid", 1))
    ]
    return L.Concatenate(axis=1)([layer(x) for layer in layers])


@model(shape=(5, 4, 2), streams=False)
def decoder_in_two_dimensions(L, ops, x):
    y = L.Conv2DTranspose(2, (3, 2), (2, 1), "same")(x)
    wide = [L.UpSampling2D((2, 3), interpolation=how)(y) for how in ("nearest", "bilinear")]
    return L.GRU(4, return_sequences=True)(L.Reshape((20, -1))(L.Concatenate()(wide)))


@model()
def groups_within_a_step(L, ops, x):
    return L.GroupNormalization(2)(L.GRU(8)(L.TimeDistributed(L.GroupNormalization(2))(x)))


@model(streams=False)
def groups_across_steps(L, ops, x):
    layers = L.GroupNormalization(3), L.GroupNormalization(-1, center=False)
    by_steps = L.GroupNormalization(2, axis=1, epsilon=0.1)
    return gru(L, L.Concatenate()([layer(x) for layer in (*layers, by_steps)]))


@model()
def running_sums(L, ops, x):
    return ops.cumsum(gru(L, ops.cumsum(x, axis=-1)), axis=1)


@model()
def cosine(L, ops, x):
    return L.Dot(1, normalize=True)([L.GRU(8)(x), L.Dense(8)(x[:, -1]) + 1])
