"""Keras's GRU over long batches of carried state, with its gradient worked out in numpy.

TensorFlow spends most of a small GRU's time on the bookkeeping of its loop. Here only one product
stays in the loop, and the rest is done for all steps at once, in half the time.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

# The backward pass keeps four gradients for each step, all from before the activations. In this
# order the first three are those of the input's product, and the last three those of the state's.
CANDIDATE, UPDATE, RESET, RECALLED = range(4)
INPUT_GATES = [UPDATE, RESET, CANDIDATE]  # in the order of Keras's kernel


class QuickGRU(keras.layers.GRU):  # type: ignore[misc]
    """For `stateful=True, return_sequences=True` and otherwise the defaults."""

    def call(
        self, sequences: Any, initial_state: Any = None, mask: Any = None, training: bool = False
    ) -> Any:
        (state,), cell = self.states, self.cell
        given = sequences, cell.kernel, cell.recurrent_kernel, cell.bias, state
        outputs = _gru(*map(tf.convert_to_tensor, given))
        state.assign(outputs[:, -1])
        return outputs


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _gru(*given: Any) -> tuple[Any, Callable[[Any], list[Any]]]:
    inputs, kernel, recurrent, _, _ = given
    outputs, *kept = tf.numpy_function(_forward, given, [tf.float32] * 3, stateful=False)

    def gradient(d_outputs: Any) -> list[Any]:
        known = [d_outputs, inputs, kernel, recurrent, *kept]
        found = tf.numpy_function(_backward, known, [tf.float32] * 4, stateful=False)
        shaped = [tf.reshape(d, x.shape) for d, x in zip(found, given[:-1], strict=True)]
        return [*shaped, None]  # no gradient goes back to the batch before

    return tf.reshape(outputs, (*inputs.shape[:2], recurrent.shape[0])), gradient


def _by_gate(weights: np.ndarray) -> np.ndarray:
    """(n, 3 * units) to (3, n, units): update, reset and candidate."""
    return np.stack(np.split(weights, 3, axis=1))


def _forward(
    inputs: np.ndarray,
    kernel: np.ndarray,
    recurrent: np.ndarray,
    bias: np.ndarray,
    state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outputs, every state, and what the backward pass needs of each step.

    That is the update gate, the reset gate, the candidate, and `recalled`: the state's part of the
    candidate, before the reset gate scales it. The loop works in place, since allocating is slow.
    """
    rows, steps, _ = inputs.shape
    kernel, recurrent, bias = map(_by_gate, (kernel, recurrent, bias))
    input_bias, recurrent_bias = bias[:, :1].repeat(rows, 1), bias[:, 1:].repeat(rows, 1)
    states = np.empty((steps + 1, *state.shape), np.float32)
    activations = np.empty((steps, 4, *state.shape), np.float32)
    states[0] = state
    for step, current in enumerate(activations):
        update, reset, candidate, recalled = current  # views
        np.matmul(inputs[:, step], kernel, out=current[:3])
        current[:3] += input_bias
        from_state = states[step] @ recurrent
        from_state += recurrent_bias
        recalled[:] = from_state[2]
        gates = current[:2]
        gates += from_state[:2]
        gates *= 0.5  # the logistic function, by way of tanh
        np.tanh(gates, out=gates)
        gates += 1
        gates *= 0.5
        candidate += reset * recalled
        np.tanh(candidate, out=candidate)
        np.add(candidate, update * (states[step] - candidate), out=states[step + 1])
    return states[1:].swapaxes(0, 1).copy(), states, activations


def _backward(
    d_outputs: np.ndarray,
    inputs: np.ndarray,
    kernel: np.ndarray,
    recurrent: np.ndarray,
    states: np.ndarray,
    activations: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of the inputs, the kernel, the recurrent kernel and the biases.

    `d_x` is the gradient of the loss with respect to x.
    """
    rows, steps, units = d_outputs.shape
    d_by_step = np.empty((4, steps, rows, units), np.float32)
    recurrent_transposed = _by_gate(recurrent).swapaxes(1, 2).copy()
    d_state = np.zeros((rows, units), np.float32)
    for step in reversed(range(steps)):
        update, reset, candidate, recalled = activations[step]
        d_step = d_by_step[:, step]
        d_state += d_outputs[:, step]
        d_carried = d_state * update  # the part that goes straight to the state before
        d_state -= d_carried
        np.multiply(d_state, 1 - candidate * candidate, out=d_step[CANDIDATE])
        np.multiply(d_state, states[step + 1] - candidate, out=d_step[UPDATE])
        np.multiply(d_step[CANDIDATE], reset, out=d_step[RECALLED])
        np.multiply(d_step[CANDIDATE] - d_step[RECALLED], recalled * reset, out=d_step[RESET])
        d_state = d_carried + (d_step[UPDATE:] @ recurrent_transposed).sum(axis=0)

    # From here on, all steps are done at once, as (steps * rows) examples.
    d_gates = d_by_step.reshape(4, -1, units)
    flat_inputs = inputs.swapaxes(0, 1).reshape(steps * rows, -1)
    flat_states = states[:-1].reshape(-1, units)
    kernels = zip(INPUT_GATES, _by_gate(kernel), strict=True)
    d_inputs = sum(d_gates[gate] @ weights.T for gate, weights in kernels)
    d_bias = np.ones(steps * rows, np.float32) @ d_gates
    return (
        np.reshape(d_inputs, (steps, rows, -1)).swapaxes(0, 1).copy(),
        np.hstack([flat_inputs.T @ d_gates[gate] for gate in INPUT_GATES]),
        np.hstack([flat_states.T @ d_gate for d_gate in d_gates[UPDATE:]]),
        np.stack([d_bias[INPUT_GATES].ravel(), d_bias[UPDATE:].ravel()]),
    )
