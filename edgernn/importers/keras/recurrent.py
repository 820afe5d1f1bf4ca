"""Keras's recurrent layers and Bidirectional, in terms of the lowering."""

from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from edgernn.importers.keras.config import Call, Layer
from edgernn.importers.lowering import frames
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.masks import with_mask_of
from edgernn.importers.lowering.recurrent import (
    GATES,
    STATE_COUNTS,
    CellWeights,
    recur,
    reversed_in_time,
)

State = TypeVar("State")

NATURAL_STATE_ORDER = (2, 2, 3)  # before this Keras, the last of stacked cells came first
CELL_KINDS = {
    "SimpleRNN": "rnn",
    "GRU": "gru",
    "LSTM": "lstm",
    "CuDNNGRU": "gru",
    "CuDNNLSTM": "lstm",
}
RECURRENT_KINDS = (*CELL_KINDS, "RNN", "Bidirectional")


def recurrent(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> list[Tensor]:
    x, config = _as_seen(layer, call, inputs), layer.config
    backwards, zero_masked = bool(config.get("go_backwards")), config.get("zero_output_for_mask")
    outputs, states = _recur(build, layer, x, inputs[1:], backwards, bool(zero_masked))
    outputs = _with_mask(build, layer, outputs, inputs[0])
    return [outputs, *states] if config.get("return_state") else [outputs]


def bidirectional(
    build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]
) -> list[Tensor]:
    x, initial = _as_seen(layer, call, inputs), inputs[1:]
    config, outputs, states = layer.wrapped[0].config, [], []
    sequences = bool(config.get("return_sequences"))
    zero_masked = sequences and layer.saver.zeroes_masked_in_bidirectional
    starts = initial[: len(initial) // 2], initial[len(initial) // 2 :]
    for is_second, (inner, start) in enumerate(zip(layer.wrapped, starts, strict=True)):
        backwards = bool(is_second) != bool(config.get("go_backwards"))
        output, final = _recur(build, inner, x, start, backwards, zero_masked)
        outputs.append(reversed_in_time(build, output) if sequences and is_second else output)
        states += final if config.get("return_state") else []

    outputs = [output.unmasked() for output in outputs]
    mode = layer.config.get("merge_mode")
    if mode == "concat":
        outputs = [frames.concatenate(build, outputs)]
    elif mode is not None:
        merged = frames.merge(build, outputs, "multiply" if mode == "mul" else "add")
        outputs = [frames.affine(build, merged, 0.5, 0) if mode == "ave" else merged]
    return [_with_mask(build, layer, output, inputs[0]) for output in outputs] + states


def _recur(
    build: GraphBuilder,
    layer: Layer,
    x: Tensor,
    initial: list[Tensor],
    backwards: bool,
    zero_masked: bool,
) -> tuple[Tensor, list[Tensor]]:
    states = list[Tensor]()
    if x.mask and backwards and zero_masked and layer.config.get("unroll"):
        raise Unsupported(
            "runs backwards under a mask with unroll=True, where Keras zeroes the wrong steps. "
            "Set unroll=False"
        )
    gives_state = x.mask and layer.saver.gives_state_when_masked and not layer.config.get("unroll")
    if gives_state and len(layer.cores()) > 1 and layer.version >= NATURAL_STATE_ORDER:
        raise Unsupported(
            f"stacks cells under a mask, where Keras {layer.saver} gave the first cell's state in "
            "place of the last one's. Use a layer for each cell"
        )
    for place, (cell, start) in enumerate(cells_of(layer, initial)):
        is_last = place == len(layer.cores()) - 1
        x, final = recur(
            build,
            x,
            cell,
            start,
            backwards and not place,
            zero_masked and is_last,
            layer.is_stateful,
        )
        states += final
        if gives_state:
            x = replace(x, vector=final[0].vector)
    return x if layer.config.get("return_sequences") else x.final(), states


def cells_of(layer: Layer, initial: list[State]) -> list[tuple[CellWeights, list[State]]]:
    """Each of the cells that a layer stacks, and its share of the initial states."""
    if layer.is_stateful and initial:  # Keras 2 and Keras 3 differ on which of the two wins
        raise Unsupported("is stateful, and is also given an initial state")
    shows_states = initial or layer.config.get("return_state")
    if shows_states and len(layer.cores()) > 1 and layer.version < NATURAL_STATE_ORDER:
        raise Unsupported(
            f"takes or gives the states of stacked cells, which Keras {layer.saver} had in "
            "reverse order. Use a layer for each cell"
        )
    cells = list(map(_cell, layer.cores()))
    edges = np.cumsum([0, *(STATE_COUNTS[cell.kind] for cell in cells)])
    if len(initial) not in (0, edges[-1]):
        raise Unsupported(f"needs {edges[-1]} initial states")
    return [(cell, initial[a:b]) for cell, (a, b) in zip(cells, pairwise(edges), strict=True)]


def _as_seen(layer: Layer, call: Call, inputs: list[Tensor]) -> Tensor:
    """Keras 3 hands a layer its input's mask only where that input is the call's one tensor."""
    is_lost = len(inputs) > 1 and layer.version >= (3, 0) and not call.options.get("mask")
    return inputs[0].unmasked() if is_lost else inputs[0]


def _with_mask(build: GraphBuilder, layer: Layer, y: Tensor, x: Tensor) -> Tensor:
    """The output with the input's mask, which Keras never turns round."""
    if y.last or not x.mask or layer.saver.ends_masks_at_cells:
        return y.unmasked()
    return with_mask_of(build, y, x)


def _cell(cell: Layer) -> CellWeights:
    kind = CELL_KINDS[cell.kind.removesuffix("Cell")]
    matrices = cell.weights["kernel"], cell.weights["recurrent_kernel"]
    kernel, recurrent = (w.T.reshape(GATES[kind], -1, len(w)) for w in matrices)
    biases = np.zeros((2, *kernel.shape[:2]))  # for x, and for h
    if "bias" in cell.weights:
        given = cell.weights["bias"].reshape(-1, *kernel.shape[:2])
        biases[: len(given)] = given
    if cell.kind.startswith("CuDNN"):  # each gate's matrix lies in memory the other way round
        kernel, recurrent = (w.swapaxes(1, 2).reshape(w.shape) for w in (kernel, recurrent))
        return CellWeights(kind, kernel, recurrent, biases, "tanh", "sigmoid", kind == "gru")
    gate_function = "sigmoid" if kind == "rnn" else cell.function("recurrent_activation")
    reset_after = bool(cell.config.get("reset_after"))  # False in files from before the option
    return CellWeights(kind, kernel, recurrent, biases, cell.function(), gate_function, reset_after)
