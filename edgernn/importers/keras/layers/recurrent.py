"""Recurrent layers, Bidirectional, and cells that are called by themselves."""

from itertools import accumulate, pairwise

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.cells import CELL_KINDS, CELLS, STACK, cell_weights
from edgernn.importers.keras.layers.table import general_layer
from edgernn.importers.keras.mask_rules import MaskRules
from edgernn.importers.keras.masks import Mask, Masked, where_masked
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.cells import CellWeights

RECURRENT_KINDS = (*CELL_KINDS, "RNN", "Bidirectional")
NATURAL_STATE_ORDER = (2, 2, 3)  # before this Keras, the last of stacked cells came first

RUNNING_OPTIONS = (
    "return_sequences return_state go_backwards stateful zero_output_for_mask unroll use_cudnn"
)
CELL_OPTIONS = (
    "units activation recurrent_activation use_bias dropout recurrent_dropout implementation "
    "enable_caching_device input_dim reset_after unit_forget_bias"
)
CELL_SETTINGS = "units activation recurrent_initializer"
CELL_WEIGHTS = "kernel recurrent_kernel bias?use_bias"


@general_layer(
    "SimpleRNN",
    "GRU",
    "LSTM",
    always_saved=f"{CELL_SETTINGS} return_sequences",
    optional=f"{RUNNING_OPTIONS} {CELL_OPTIONS}",
    weights=CELL_WEIGHTS,
)
@general_layer(
    "CuDNNGRU", "CuDNNLSTM", optional=f"{RUNNING_OPTIONS} {CELL_OPTIONS}", weights=CELL_WEIGHTS
)
@general_layer("RNN", always_saved="cell return_sequences", optional=RUNNING_OPTIONS)
def recurrent(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """Any inputs after the first are initial states."""
    x, config = inputs[0], layer.config
    y, states = _run(
        layer,
        x,
        [state.tensor for state in inputs[1:]],
        backwards=bool(config.get("go_backwards")),
        zeroes_masked=bool(config.get("zero_output_for_mask")),
    )
    shown = states if config.get("return_state") else []
    return [Masked(y, _output_mask(layer, x)), *map(Masked, shown)]


@general_layer("Bidirectional", always_saved="layer merge_mode", optional="backward_layer")
def bidirectional(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    x, initial = inputs[0], [state.tensor for state in inputs[1:]]
    forward, backward = layer.wrapped
    is_turned, half = bool(forward.config.get("go_backwards")), len(initial) // 2
    gives_sequences = bool(forward.config.get("return_sequences"))
    zeroes_masked = gives_sequences and MaskRules(layer.saver).zeroes_masked_in_bidirectional
    first, first_states = _run(forward, x, initial[:half], is_turned, zeroes_masked)
    second, second_states = _run(backward, x, initial[half:], not is_turned, zeroes_masked)
    if gives_sequences:
        second = ops.flip(second, 1)
    outputs = _merged_directions(first, second, layer.config.get("merge_mode"))
    shown = first_states + second_states if forward.config.get("return_state") else []
    return [*(Masked(y, _output_mask(forward, x)) for y in outputs), *map(Masked, shown)]


@general_layer(*CELLS, always_saved=CELL_SETTINGS, optional=CELL_OPTIONS, weights=CELL_WEIGHTS)
@general_layer(STACK, optional="cells")
def cell_step(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """From a vector and the states, to the output and the next states."""
    x, *initial = (given.tensor for given in inputs)
    one_step = Masked(ops.expand_dims(x, 1))
    y, states = _run(layer, one_step, initial, backwards=False, zeroes_masked=False)
    return list(map(Masked, [y, *states]))


def _merged_directions(first: Operand, second: Operand, mode: str | None) -> list[Operand]:
    if mode is None:
        return [first, second]
    if mode == "concat":
        return [ops.concatenate([first, second], -1)]
    merged = ops.arithmetic("multiply" if mode == "mul" else "add", first, second)
    return [ops.scale(merged, 0.5) if mode == "ave" else merged]


def _output_mask(layer: SavedLayer, x: Masked) -> Mask | None:
    """It is the input's, which Keras does not turn round even if the layer runs backwards."""
    if MaskRules(layer.saver).ends_masks_at_cells or not layer.config.get("return_sequences"):
        return None
    return x.mask


def _run(
    layer: SavedLayer, x: Masked, initial: list[Operand], backwards: bool, zeroes_masked: bool
) -> tuple[Operand, list[Operand]]:
    """The output, whose steps are in the order computed, and each final state."""
    if x.tensor.ndim != 3:
        raise Unsupported(f"needs (sequences, steps, features), but gets {x.tensor.ndim} axes")
    sequence, flags, is_unrolled = x.tensor, x.flags(), bool(layer.config.get("unroll"))
    gives_state = MaskRules(layer.saver).gives_state_when_masked and not is_unrolled
    if flags:
        _check_masked(layer, backwards and zeroes_masked and is_unrolled, gives_state)
    if isinstance(sequence, Tensor) and sequence.has_time_along(1):
        sequence = ops.along_time(sequence, 1)  # after upsampling, a frame holds several steps
    if backwards:
        sequence, flags = ops.flip(sequence, 1), flags and ops.flip(flags, 1)

    states: list[Operand] = []
    for cell, start in _cells_and_starts(layer, initial):
        steps_first = ops.swap_axes(sequence, 0, 1)
        if layer.is_stateful:
            outputs, finals = _recur_from_last_call(steps_first, cell, flags)
        else:
            outputs, finals = ops.recur(steps_first, cell, start, mask=flags)
        sequence = ops.swap_axes(outputs, 0, 1)
        states += finals

    # So far, a masked step has the cell's h.
    if flags and not gives_state:
        assert isinstance(sequence, Tensor)
        if zeroes_masked:
            sequence = where_masked(sequence, flags, 0)
        elif initial or layer.is_stateful:  # until the first data, the output is 0 and h is not
            sequence = ops.hold(sequence, flags)
    return sequence if layer.config.get("return_sequences") else ops.take(sequence, -1, 1), states


def _check_masked(layer: SavedLayer, zeroes_wrong_steps: bool, gives_state: bool) -> None:
    if zeroes_wrong_steps:
        raise Unsupported(
            "runs backwards under a mask with unroll=True, where Keras zeroes the wrong steps",
            "Set unroll=False.",
        )
    if gives_state and len(layer.cores()) > 1 and layer.version >= NATURAL_STATE_ORDER:
        raise Unsupported(
            f"stacks cells under a mask, where Keras {layer.saver} gave the first cell's state in "
            "place of the last one's",
            "Use a layer for each cell.",
        )


def _cells_and_starts(
    layer: SavedLayer, initial: list[Operand]
) -> list[tuple[CellWeights, list[Operand]]]:
    """Each of the cells that a layer stacks, and its share of the initial states."""
    if layer.is_stateful and initial:  # Keras 2 and Keras 3 differ on which of the two wins
        raise Unsupported(
            "is stateful, and is also given an initial state", "Remove one of the two."
        )
    shows_states = initial or layer.config.get("return_state")
    if shows_states and len(layer.cores()) > 1 and layer.version < NATURAL_STATE_ORDER:
        raise Unsupported(
            f"takes or gives the states of stacked cells, which Keras {layer.saver} had in reverse "
            "order",
            "Use a layer for each cell.",
        )
    cells = list(map(cell_weights, layer.cores()))
    edges = [0, *accumulate(cell.state_count for cell in cells)]
    if len(initial) not in (0, edges[-1]):
        raise Unsupported(f"needs {edges[-1]} initial states")
    return list(zip(cells, (initial[start:stop] for start, stop in pairwise(edges)), strict=True))


def _recur_from_last_call(
    x: Operand, cell: CellWeights, flags: Tensor | None
) -> tuple[Tensor, list[Tensor]]:
    """`ops.recur`, for a stateful layer."""
    if not isinstance(x, Tensor):
        raise Unsupported("runs on constants alone")
    graph, batch = x.graph, ops.example_shape(x)[1]
    # The number of operations so far tells the states of one layer apart.
    kept = [
        ops.state(graph, f"{graph.layer}/{len(graph.operations)}", (1, cell.units))
        for _ in range(cell.state_count)
    ]
    starts = [ops.in_batch(state, 0, batch) for state in kept]
    outputs, finals = ops.recur(x, cell, starts, mask=flags)
    for state, final in zip(kept, finals, strict=True):
        ops.carry(state, ops.take(final, 0, 0))
    return outputs, finals
