"""Small random Keras models, of layers and options that edgernn takes and of some that it must not.

A model is a function of the Keras package and a seed, so Keras 2 and Keras 3 get the same kinds.
Odd seeds leave the input's length open, unless the model is stateful with calls of several frames.
"""

import random

import numpy as np

VOCABULARY, MASK_VALUE = 12, -5.0


class RandomModel:
    def __init__(self, keras, seed):
        self.keras, self.L, self.random = keras, keras.layers, random.Random(seed)
        keras.utils.set_random_seed(seed)
        self.stateful = self.chance(0.35)
        self.batch = self.pick(1, 1, 2) if self.stateful else None
        self.steps = self.pick(1, 1, 1, 4, 6) if self.stateful else self.pick(6, 7, 8)
        self.is_open = seed % 2 == 1 and not (self.stateful and self.steps > 1)
        if self.is_open and not self.stateful:
            self.steps += 6  # Keras cannot warn that a window is longer than an open length
        self.kind = self.pick("frames", "frames", "frames", "padded", "tokens")
        given, x = self._start()
        before = [self._step for _ in range(self.pick(0, 0, 1, 2))]
        after = [self._step for _ in range(self.pick(0, 1, 2, 3))]
        for grow in [*before, lambda x: self._cell(x, self.stateful), *after]:
            x = self._tried(grow, x)
        self.model = keras.Model(given, x)
        self.stateful = bool(self._stateful_layers())  # Keras may have refused the cell
        rng = np.random.default_rng(seed)
        for weight in self.model.weights:  # so that no 0 or 1 hides a mistake
            weight.assign(weight.numpy() + rng.uniform(0, 0.3, weight.shape).astype("f"))

    def inputs(self, count, steps=None):
        rng, shape = np.random.default_rng(0), (count, steps or self.steps)
        if self.kind == "tokens":
            return rng.integers(1, VOCABULARY, shape) * (rng.random(shape) < 0.8)
        x = rng.normal(size=(*shape, 3)).astype(np.float32)
        x[(rng.random(shape) < 0.3) & (self.kind == "padded")] = MASK_VALUE
        return x

    def outputs(self, x):
        """A stateful model is reset, and then called batch after batch."""
        for layer in self._stateful_layers():
            layer.reset_states()
        batches = np.split(x, len(x) // (self.batch or len(x)))
        return np.concatenate([np.array(self.model(batch)) for batch in batches])

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def _stateful_layers(self):
        return [layer for layer in self.model.layers if getattr(layer, "stateful", False)]

    def _start(self):
        steps = None if self.is_open else self.steps
        if self.kind == "tokens":
            given = self.keras.Input((steps,), self.batch, dtype="int32")
            return given, self.L.Embedding(VOCABULARY, 3, mask_zero=self.chance(0.6))(given)
        given = self.keras.Input((steps, 3), self.batch)
        return given, self.L.Masking(MASK_VALUE)(given) if self.kind == "padded" else given

    def _tried(self, grow, x):
        try:
            y = grow(x)
        except (ValueError, TypeError):  # Keras itself refuses this layer here
            return x
        has_elements = all(size is None or size > 0 for size in y.shape[1:])
        return y if has_elements and y.shape[-1] is not None else x

    def _step(self, x):
        if len(x.shape) == 2:
            return self.pick(self._by_frame, self._by_frame, self._unflatten, self._merge)(x)
        kinds = [
            self._by_frame,
            self._window,
            self._cell,
            self._merge,
            self._whole,
            self._operation,
        ]
        return self.pick(*kinds, self._nested)(x)

    def _cell(self, x, stateful=False):
        L, kind = self.L, self.pick("GRU", "LSTM", "SimpleRNN")
        options = {
            "activation": self.pick("tanh", "tanh", "relu", "sigmoid"),
            "use_bias": self.chance(0.8),
            **({"reset_after": self.chance(0.5)} if kind == "GRU" else {}),
        }
        running = {
            "return_sequences": self.chance(0.75),
            "go_backwards": self.chance(0.15),
            "stateful": stateful,
            "trainable": self.chance(0.8),
        }
        units = self.pick(2, 3, 4)
        if self.chance(0.2):
            layer = L.RNN(getattr(L, f"{kind}Cell")(units, **options), **running)
        else:
            layer = getattr(L, kind)(units, **options, **running)
        if self.chance(0.25):
            layer = L.Bidirectional(layer, merge_mode=self.pick("concat", "sum", "mul", "ave"))
            y = layer(x)
            self.pick(layer.forward_layer, layer.backward_layer).trainable = self.chance(0.5)
            return y
        return layer(x)

    def _by_frame(self, x):
        L, width = self.L, self.pick(2, 3, 5)
        layer = self.pick(
            lambda: L.Dense(width, self.pick("linear", "relu", "tanh", "hard_sigmoid", "elu")),
            lambda: L.BatchNormalization(center=self.chance(0.7), axis=self.pick(-1, -1, -1, 1)),
            lambda: L.LayerNormalization(scale=self.chance(0.7), axis=self.pick(-1, -1, -1, 1)),
            lambda: L.ReLU(self.pick(None, None, 0.5), self.pick(0.0, 0.2)),
            lambda: L.LeakyReLU(0.3),
            lambda: L.Rescaling(0.5, 0.25),
            lambda: L.Dropout(0.5),
            lambda: L.Activation(self.pick("sigmoid", "softmax")),
        )()
        return L.TimeDistributed(layer)(x) if len(x.shape) == 3 and self.chance(0.3) else layer(x)

    def _window(self, x):
        L, size = self.L, self.pick(1, 2, 3, 4)
        stride, dilation = self.pick((1, 1), (1, 1), (2, 1), (1, 2))
        padding = self.pick("valid", "same", "causal")
        return self.pick(
            lambda: L.Conv1D(3, size, stride, padding, dilation_rate=dilation),
            lambda: L.Conv1D(3, size, stride, padding, dilation_rate=dilation),
            lambda: L.MaxPooling1D(size, stride, padding.replace("causal", "same")),
            lambda: L.AveragePooling1D(size, stride, padding.replace("causal", "same")),
            lambda: L.ZeroPadding1D((self.pick(0, 2), self.pick(0, 1))),
            lambda: L.Cropping1D((self.pick(0, 1), self.pick(0, 1))),
        )()(x)

    def _whole(self, x):
        L, keep = self.L, self.chance(0.3)
        return self.pick(
            L.Flatten(),
            L.Reshape((-1, self.pick(1, x.shape[-1]))),
            L.GlobalAveragePooling1D(keepdims=keep),
            L.GlobalMaxPooling1D(keepdims=keep),
        )(x)

    def _unflatten(self, x):
        L = self.L
        return self.pick(L.RepeatVector(self.pick(1, 3)), L.Reshape((1, x.shape[-1])))(x)

    def _merge(self, x):
        L = self.L
        shared = L.Dense(x.shape[-1], "tanh")
        other = shared(shared(x)) if self.chance(0.3) else shared(x)
        merges = (L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Concatenate)
        return self.pick(*merges)()([x, other])

    def _nested(self, x):
        inner = self.keras.Input(x.shape[1:])
        return self.keras.Model(inner, self._by_frame(self._cell(inner)))(x)

    def _operation(self, x):
        ops, size = getattr(self.keras, "ops", None), (x.shape[1] or 1) * x.shape[2]
        if ops is None:
            return x * 2
        return self.pick(
            lambda: ops.average(x, axis=self.pick(1, 1, 2)),
            lambda: ops.mean(x, axis=1, keepdims=self.chance(0.5)),
            lambda: ops.reshape(x, self.pick((-1, size), (-1, size, 1), (-1, x.shape[2]))),
            lambda: ops.concatenate([x, ops.relu(x)], axis=self.pick(-1, 2, 1)),
            lambda: x * x + x,
            lambda: x - 1,
            lambda: ops.maximum(x, self.keras.activations.relu(x, 0.1)),
        )()
