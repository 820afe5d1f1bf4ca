"""Run the rules over a tensor graph, in their order.

A rule looks at one operation. It gives the ids that are to replace that operation's result, or None
if it does not apply. Its docstring shows the graph before and after.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgernn.importers.rules import (
    activations,
    attention,
    carried,
    endings,
    frames,
    masks,
    rows,
    stacks,
)
from edgernn.importers.rules.cell_runs import fuse_cells
from edgernn.importers.rules.magnitudes import compressed_parts, magnitude
from edgernn.importers.rules.masked_steps import hold_outputs
from edgernn.importers.tensors import in_frame, in_time, moves
from edgernn.importers.tensors.graph import TensorGraph

Rule = Callable[[TensorGraph, Any], np.ndarray | None]

# Each rule, after the kind of operation that it looks at.
MASKS: list[tuple[Any, Rule]] = [
    (in_frame.Reduce | in_frame.Compare, masks.spelt_out_mask),
    (in_frame.Combine, masks.product_with_mask),
    (in_frame.Combine, masks.masked_mean),
    (in_frame.Where, masks.masked_input),
]
IDIOMS: list[tuple[Any, Rule]] = [
    (in_frame.Where, activations.needless_choice),
    (in_frame.ByElement, activations.spelt_out_activation),
    (in_frame.Where, activations.choice_of_slopes),
    (in_frame.Apply, magnitude),
    (in_frame.Combine, compressed_parts),
]
# These are slow to look for, and only a graph with a Reduce can have them.
ROW_IDIOMS: list[tuple[Any, Rule]] = [(in_frame.Combine, rows.spelt_out_softmax_or_normalization)]
# For what the model does along time, once its cells are found and its outputs have their shapes.
ALONG_TIME: list[tuple[Any, Rule]] = [
    (in_frame.Reduce, stacks.pooled_steps),
    (moves.Stack, stacks.rolled_up),
    (in_frame.Where | in_time.Scan | in_time.Hold | in_time.PoolAll, masks.plain_mask),
    (in_time.Scan | in_frame.CellSteps, carried.carried_cell),
    (in_frame.Combine, attention.spelt_out_softmax_in_time),
    (in_time.PoolAll, attention.attention_pooling),
    (in_time.SoftmaxInTime, attention.softmax_of_stored_frames),
    (in_time.FrameWindows, frames.padded_windows),
    (moves.Pick | moves.Last | moves.Flatten, stacks.frames_of_stack),
]


def find_cells(graph: TensorGraph) -> bool:
    """Whether any cell was spelt out. Idioms come first, since a cell's gates may be some."""
    may_have_masks = _has(graph, in_frame.Compare)
    for kind, rule in MASKS + IDIOMS if may_have_masks else IDIOMS:
        rewrite(graph, kind, rule)
    _find_row_idioms(graph)
    has_spelt_out_cells = fuse_cells(graph)
    if may_have_masks and has_spelt_out_cells:
        hold_outputs(graph)
    return has_spelt_out_cells


def prepare_for_scheduling(graph: TensorGraph) -> None:
    for kind, rule in ALONG_TIME:
        rewrite(graph, kind, rule)
    if graph.timeline.steps == 1:  # a lone frame's statistics have only now become sequences
        _find_row_idioms(graph)
    frames.flatten_picks(graph)
    endings.move_endings_last(graph)


def _find_row_idioms(graph: TensorGraph) -> None:
    for kind, rule in ROW_IDIOMS if _has(graph, in_frame.Reduce) else []:
        rewrite(graph, kind, rule)


def rewrite(graph: TensorGraph, kind: Any, rule: Rule) -> None:
    """The newest operation comes first, so that the longest spelling of an idiom wins."""
    if not _has(graph, kind):
        return
    for operation in reversed(graph.of_kind(kind)):
        graph.layer = operation.layer
        ids = rule(graph, operation)
        if ids is not None:
            graph.replace(operation.ids, ids)
    graph.settle()


def _has(graph: TensorGraph, kind: Any) -> bool:
    return any(isinstance(operation, kind) for operation in graph.operations)
