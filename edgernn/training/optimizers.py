"""AdamW and Muon, each with clipping, a short warm-up and a cosine schedule."""

from typing import Any

import keras
from keras import ops

PEAK_LEARNING_RATE = 4e-3
WARMUP_SHARE = 0.03
WEIGHT_DECAY = 0.05
GRADIENT_NORM_LIMIT = 1.0
MOMENTUM = 0.95
ADAM_STEP = 0.2  # the usual RMS of Adam's steps, so that one learning rate suits both
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # the coefficients of x, x^3 and x^5
NEWTON_SCHULZ_ROUNDS = 5  # enough to bring every singular value near 1


class Muon(keras.optimizers.AdamW):  # type: ignore[misc]
    """A hidden layer's matrix takes steps that are equally long in every direction.

    That is Jordan and others' Muon. Keras's own leaves convolutions to Adam.
    """

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        # The kernels of hidden layers. AdamW steps the biases and the last layer, "scores".
        self._velocity_of = {
            weights.path: self.add_variable_from_reference(weights, "muon")
            for weights in variables
            if weights.name.endswith("kernel") and not weights.path.startswith("scores")
        }

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        # `variable` may be TensorFlow's, which has no path.
        weights = self._trainable_variables[self._get_variable_index(variable)]
        velocity = self._velocity_of.get(weights.path)
        if velocity is None:
            super().update_step(gradient, variable, learning_rate)
            return
        self.assign(velocity, MOMENTUM * velocity + gradient)
        nesterov = gradient + MOMENTUM * velocity
        step = _orthogonal(ops.reshape(nesterov, (-1, weights.shape[-1])))
        size = learning_rate * ADAM_STEP * max(step.shape) ** 0.5
        self.assign_sub(variable, size * ops.reshape(step, weights.shape))


def _orthogonal(matrix: Any) -> Any:
    """About the nearest orthogonal matrix, by the Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:  # so that `square` is the smaller of the two products
        return ops.transpose(_orthogonal(ops.transpose(matrix)))
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (ops.norm(matrix) + 1e-7)
    for _ in range(NEWTON_SCHULZ_ROUNDS):
        square = matrix @ ops.transpose(matrix)
        matrix = linear * matrix + (cubic * square + quintic * square @ square) @ matrix
    return matrix


def scheduled(kind: type[keras.optimizers.AdamW], steps: int) -> keras.Optimizer:
    warmup = max(int(WARMUP_SHARE * steps), 1)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, alpha=0.01, warmup_target=PEAK_LEARNING_RATE, warmup_steps=warmup
    )
    optimizer = kind(schedule, weight_decay=WEIGHT_DECAY, global_clipnorm=GRADIENT_NORM_LIMIT)
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    return optimizer
