"""Small models that together use every supported Keras layer and option.

Each is a function of the Keras package, so that Keras 2 and Keras 3 build the same ones.
"""

import numpy as np

STEPS, FEATURES, VOCABULARY = 9, 3, 20
MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def build(name, keras):
    """The model, with no weight left at a default such as 0 or 1 that would hide a mistake."""
    keras.utils.set_random_seed(0)
    built, rng = MODELS[name](keras, keras.layers), np.random.default_rng(0)
    for weight in built.weights:
        if weight.name.removesuffix(":0") in ("mean", "variance"):
            continue  # Normalization works from a copy
        if len(weight.shape) == 1 or "bias" in weight.name:
            weight.assign(weight.numpy() + rng.uniform(-0.3, 0.3, weight.shape).astype("f"))
        elif "embeddings" in weight.name:
            rows = rng.normal(size=weight.shape).astype("f")
            rows[1] = 0
            weight.assign(rows)
    return built


def inputs_for(built, count, seed):
    """Noise or tokens. Inputs named "padded" have blank frames at the ends and in the middle."""
    rng, arrays = np.random.default_rng(seed), []
    for tensor in built.inputs:
        shape = (count, *(size or STEPS for size in tensor.shape[1:]))
        if "tokens" in tensor.name:
            array = rng.integers(1, VOCABULARY, shape)
        else:
            array = rng.normal(size=shape).astype(np.float32)
        if "padded" in tensor.name:
            blank = rng.random(shape[:2]) < 0.4
            blank[:, 4] = False
            array[blank] = 0 if "tokens" in tensor.name else -5
        arrays.append(array)
    return arrays


def frames(keras, name="frames", steps=STEPS):
    return keras.Input((steps, FEATURES), name=name)


def tokens(keras, name="tokens"):
    return keras.Input((STEPS,), name=name, dtype="int32")


def sequential(keras, *layers):
    return keras.Sequential([frames(keras), *layers])


@model
def stack_of_every_cell(keras, L):
    return sequential(
        keras,
        L.GaussianNoise(0.1),
        L.GRU(7, return_sequences=True, dropout=0.2),
        L.SpatialDropout1D(0.2),
        L.LSTM(5, return_sequences=True, recurrent_dropout=0.2),
        L.SimpleRNN(6),
        L.Dropout(0.5),
        L.Dense(5, activation="relu"),
        L.Dense(4, activation="softmax"),
    )


@model
def cell_options(keras, L):
    x = frames(keras, steps=None)
    layers = [
        L.GRU(4, reset_after=False),
        L.GRU(4, use_bias=False),
        L.GRU(3, use_bias=False, reset_after=False),
        L.LSTM(4, use_bias=False, return_sequences=True),
        L.SimpleRNN(1, use_bias=False),
        L.RNN(L.GRUCell(4)),
        L.RNN(L.LSTMCell(4), return_sequences=True),
        L.RNN(L.SimpleRNNCell(4)),
    ]
    return keras.Model(x, [layer(x) for layer in layers])


@model
def cell_activations(keras, L):
    x = frames(keras)
    small = {"recurrent_initializer": keras.initializers.Orthogonal(0.5, seed=1)}
    layers = [
        cell(4, activation=function, **small)
        for cell in (L.SimpleRNN, L.GRU, L.LSTM)
        for function in ("relu", "linear", "sigmoid", "hard_sigmoid")
    ]
    layers += [cell(4, recurrent_activation="hard_sigmoid") for cell in (L.GRU, L.LSTM)]
    layers += [L.LSTM(4, recurrent_activation="tanh")]
    return keras.Model(x, [layer(x) for layer in layers])


@model
def stateful_and_unrolled(keras, L):
    x = keras.Input((STEPS, FEATURES), batch_size=16)
    y = L.GRU(5, stateful=True, return_sequences=True)(x)
    return keras.Model(x, L.Dense(2, use_bias=False)(L.LSTM(4, unroll=True)(y)))


@model
def backwards(keras, L):
    x = frames(keras)
    y = L.GRU(4, go_backwards=True, return_sequences=True)(x)
    return keras.Model(x, [y, *L.LSTM(4, go_backwards=True, return_state=True)(y)])


@model
def bidirectional_merges(keras, L):
    x = frames(keras)
    outputs = [
        L.Bidirectional(L.SimpleRNN(3, return_sequences=sequences), merge_mode=mode)(x)
        for mode in ("concat", "sum", "mul", "ave")
        for sequences in (False, True)
    ]
    return keras.Model(x, [*outputs, *L.Bidirectional(L.GRU(3), merge_mode=None)(x)])


@model
def bidirectional_stack(keras, L):
    backward = L.GRU(3, go_backwards=True, return_sequences=True, use_bias=False)
    return sequential(
        keras,
        L.Bidirectional(L.LSTM(4, return_sequences=True)),
        L.Bidirectional(L.GRU(3, return_sequences=True), backward_layer=backward),
        L.Bidirectional(L.RNN(L.GRUCell(3))),
        L.Dense(3),
    )


@model
def encoder_decoder(keras, L):
    source, target = frames(keras), keras.Input((4, 2), name="target")
    _, *states = L.Bidirectional(L.LSTM(3, return_state=True))(source)
    h, c = L.Concatenate()(states[::2]), L.Concatenate()(states[1::2])
    y = L.LSTM(6, return_sequences=True)(target, initial_state=[h, c])
    y = L.GRU(6, return_sequences=True)(y, initial_state=h)
    return keras.Model([source, target], L.TimeDistributed(L.Dense(2))(y))


@model
def state_as_input(keras, L):
    x, h, context = frames(keras), keras.Input((4,)), keras.Input((2,))
    y = L.Bidirectional(L.GRU(4))(x, initial_state=[h, L.Dense(4)(context)])
    return keras.Model([x, h, context], L.Dense(3)(L.Concatenate()([y, context])))


@model
def one_to_many(keras, L):
    layers = [L.Dense(5), L.RepeatVector(6), L.LSTM(5, return_sequences=True)]
    head = [L.TimeDistributed(L.Dense(3)), L.TimeDistributed(L.Activation("sigmoid"))]
    return keras.Sequential([keras.Input((4,)), *layers, *head])


@model
def context_beside_every_frame(keras, L):
    x = frames(keras)
    context = L.RepeatVector(STEPS)(L.GRU(4)(x))
    return keras.Model(x, L.GRU(4, return_sequences=True)(L.Concatenate()([x, context])))


@model
def streaming_convolutions(keras, L):
    return sequential(
        keras,
        L.Conv1D(5, 2, padding="causal", dilation_rate=2, activation="relu"),
        L.BatchNormalization(),
        L.Conv1D(6, 3, use_bias=False),
        L.MaxPooling1D(2),
        L.GRU(5, return_sequences=True),
    )


@model
def convolution_shapes(keras, L):
    x = frames(keras)
    layers = [
        L.Conv1D(2, size, strides=stride, dilation_rate=dilation, padding=padding)
        for padding in ("valid", "same", "causal")
        for size, stride, dilation in ((1, 2, 1), (2, 3, 1), (4, 2, 1), (4, 1, 1), (3, 1, 2))
    ]
    return keras.Model(x, [layer(x) for layer in layers])


@model
def pooling_shapes(keras, L):
    x = frames(keras)
    layers = [
        pooling(size, stride, padding)
        for pooling in (L.MaxPooling1D, L.AveragePooling1D)
        for padding in ("valid", "same")
        for size, stride in ((2, None), (3, 1), (4, 3))
    ]
    return keras.Model(x, [layer(x) for layer in layers])


@model
def global_pooling(keras, L):
    x = frames(keras)
    y = L.Conv1D(4, 3, activation="tanh")(L.SimpleRNN(4, return_sequences=True)(x))
    pooled = [
        pool()(t) for pool in (L.GlobalMaxPooling1D, L.GlobalAveragePooling1D) for t in (x, y)
    ]
    return keras.Model(x, pooled)


@model
def strides_after_a_cell(keras, L):
    return sequential(
        keras,
        L.ZeroPadding1D((3, 1)),
        L.Conv1D(5, 2),
        L.LSTM(5, return_sequences=True),
        L.AveragePooling1D(2),
        L.Cropping1D((1, 2)),
        L.GRU(4, return_sequences=True),
        L.GlobalAveragePooling1D(keepdims=True),
    )


@model
def reshaping(keras, L):
    layers = [L.Reshape((6, 2)), L.GRU(4, return_sequences=True), L.Reshape((-1, 8))]
    layers += [L.SimpleRNN(4, return_sequences=True), L.Flatten(), L.Dense(6), L.Reshape((3, 2))]
    return keras.Sequential([keras.Input((12,)), *layers])


@model
def embedding(keras, L):
    layers = [L.Embedding(VOCABULARY, 110), L.Conv1D(6, 3, strides=2), L.LSTM(5)]
    return keras.Sequential([tokens(keras), *layers, L.Dense(3), L.Softmax()])


@model
def masked_tokens(keras, L):
    x = tokens(keras, "padded_tokens")
    y = L.Embedding(VOCABULARY, 4, mask_zero=True)(x)
    both_ways = L.Bidirectional(L.GRU(3, return_sequences=True))(y)
    outputs = [L.LSTM(4, return_sequences=True)(y), L.GlobalAveragePooling1D()(y)]
    outputs += [both_ways, L.Bidirectional(L.LSTM(3))(both_ways), L.GRU(3)(L.Masking()(y))]
    return keras.Model(x, outputs)


@model
def masked_frames(keras, L):
    x = frames(keras, "padded")
    y = L.LayerNormalization()(L.Dense(5)(L.Masking(-5.0)(x)))
    backward, state = L.GRU(4, go_backwards=True, return_sequences=True, return_state=True)(y)
    outputs = [L.SimpleRNN(4)(backward), L.GRU(4, return_sequences=True)(y, initial_state=state)]
    outputs += [L.RNN(L.GRUCell(3), return_sequences=True, zero_output_for_mask=True)(y)]
    outputs += [L.GlobalMaxPooling1D()(y), L.GRU(3)(L.TimeDistributed(L.Dense(3))(y))]
    return keras.Model(x, outputs)


@model
def merged_masks(keras, L):
    inputs = [frames(keras, "padded"), tokens(keras, "padded_tokens"), frames(keras)]
    a = L.Masking(-5.0)(inputs[0])
    b = L.Embedding(VOCABULARY, FEATURES, mask_zero=True)(inputs[1])
    merged = [L.Add()([a, b]), L.Concatenate()([a, b]), L.Concatenate()([b, inputs[2]])]
    merged += [L.Add()([a, inputs[2]]), L.Rescaling(0.5)(a)]
    outputs = [L.GRU(3)(y) for y in merged]
    outputs += [merge()([a, L.Dense(FEATURES)(a)]) for merge in (L.Multiply, L.Maximum)]
    return keras.Model(inputs, outputs)


@model
def merges_and_activations(keras, L):
    x = frames(keras)
    a, b = L.GRU(FEATURES, return_sequences=True)(x), L.Dense(FEATURES)(x)
    outputs = [merge()([a, b, x]) for merge in (L.Add, L.Average, L.Concatenate)]
    outputs += [merge()([a, b]) for merge in (L.Subtract, L.Multiply, L.Maximum, L.Minimum)]
    outputs += [L.Activation(name)(b) for name in ("tanh", "sigmoid", "hard_sigmoid", "relu")]
    return keras.Model(x, [*outputs, L.ReLU()(x), L.LeakyReLU(0.1)(b)])


@model
def normalizations(keras, L):
    adapted = L.Normalization()
    adapted.adapt(np.random.default_rng(0).normal(0.5, 2, (4, STEPS, FEATURES)))
    return sequential(
        keras,
        adapted,
        L.Conv1D(6, 3, padding="causal"),
        L.BatchNormalization(scale=False),
        L.GRU(8, return_sequences=True),
        L.LayerNormalization(),
        L.TimeDistributed(L.BatchNormalization(center=False)),
        L.LSTM(8),
        L.LayerNormalization(center=False, scale=False, epsilon=0.05),
        L.Dense(2),
        L.Rescaling([2.0, 3.0], [-1.0, 1.0]),
        L.Normalization(mean=[1.0, 2.0], variance=[4.0, 0.25], invert=True),
    )


@model
def nested_and_shared(keras, L):
    first, second = frames(keras, "first"), frames(keras, "second")
    shared = L.Dense(FEATURES, activation="tanh")
    frozen = L.GRU(4, return_sequences=True, trainable=False)
    inner = keras.Sequential([frames(keras, "inner"), frozen, L.BatchNormalization(), L.LSTM(4)])
    x = frames(keras, "middle")
    # Keras 2 cannot load its own files where nested models share a layer.
    encoder = keras.Model(x, inner(x if keras.__version__ < "3" else shared(x)))
    difference = L.Subtract()([encoder(first), encoder(shared(second))])
    return keras.Model([first, second], [L.Dense(2)(difference), shared(first)])


@model
def inputs_and_outputs_by_name(keras, L):
    inputs = {"b": frames(keras, "b"), "a": keras.Input((STEPS, 1), name="a")}
    y = L.GRU(4)(L.Concatenate()(list(inputs.values())))
    return keras.Model(inputs, {"p": L.Dense(2, name="p")(y), "q": L.Dense(3, name="q")(y)})
