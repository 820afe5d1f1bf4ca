"""Make a stream of steps equal a stateful model's series of calls.

Between calls, a framework keeps only the state of its stateful cells. A convolution pads anew, and
any other cell or running average starts from nothing. A stream keeps everything, so whatever is
not carried has to be cleared as each call ends.
"""

from dataclasses import replace

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.floating import Counter, Lookup
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import Delay, Recurrent, Select, Stage, Vector, whole

LONGEST_CALL = 32766  # steps; they are counted in int16
_STEP, _ENDS, _STARTS = "call_step", "call_ends", "call_starts"


def in_calls(graph: FloatGraph, carried: set[str]) -> FloatGraph:
    """`carried` are the state values that last from one call to the next.

    Where the model leaves the length of a call open, it is that of the calibration sequences.
    """
    keepers = [node for node in graph.nodes if carried.intersection(node.states)]
    if not keepers:
        return graph
    layer, stage = keepers[0].layer, graph.stages[0]
    if not graph.streams:
        raise InputError(
            f"Layer {layer!r} keeps its state between calls, but the model cannot stream, because "
            f"{graph.whole_sequence_reason}. Give it one frame a call. Or, if each sequence "
            "starts afresh, turn `stateful` off, or fix each state's input with --set NAME=0."
        )
    cleared = {node for node in stage.nodes if node.states}.difference(keepers)
    steps = stage.steps(graph.length)
    if steps * graph.frames_per_step != graph.length:
        raise InputError(
            f"Layer {layer!r} keeps its state between calls, but a call of {graph.length} frames "
            f"is not a whole number of strides of {graph.frames_per_step}. Change its length."
        )
    if cleared and steps > LONGEST_CALL:
        raise InputError(f"A call of a stateful model may have at most {LONGEST_CALL:,} steps.")
    stage = _clearing(stage, cleared, steps, layer) if cleared else stage
    return replace(graph, stages=(stage,), fixed_length=False, stateful=True)


def _clearing(
    stage: Stage[FloatNode], cleared: set[FloatNode], steps: int, layer: str
) -> Stage[FloatNode]:
    step, ends, starts = (whole(name, 1) for name in (_STEP, _ENDS, _STARTS))
    nodes: list[FloatNode] = [
        Delay(_STARTS, layer, 1, (ends,)),
        Counter(_STEP, layer, 1, (starts,), steps, restarts=True),
        Lookup(_ENDS, layer, 1, (step,), (np.arange(steps + 1) == steps).astype(float)[:, None]),
    ]
    afterwards: list[FloatNode] = []

    def zeros(node: FloatNode) -> Vector:
        name = f"{node.name}_zeros"
        nodes.append(Lookup(name, node.layer, node.size, (step,), np.zeros((1, node.size))))
        return whole(name, node.size)

    for node in stage.nodes:
        if node in cleared and isinstance(node, Counter):
            node = replace(node, inputs=(*node.inputs, starts), restarts=True)
        elif node in cleared and isinstance(node, Delay):
            choice = (ends, zeros(node), node.inputs[0])
            afterwards.append(Select(f"{node.name}_kept", node.layer, node.size, choice))
            node = replace(node, inputs=(whole(afterwards[-1].name, node.size),))
        elif node in cleared and isinstance(node, Recurrent) and not node.inputs[2]:
            # A cell that has a start flag already gets it from a Counter, which now restarts.
            node = replace(
                node, inputs=(*node.inputs[:2], starts, *[zeros(node)] * len(node.states))
            )
        nodes.append(node)
    return replace(stage, nodes=(*nodes, *afterwards))
