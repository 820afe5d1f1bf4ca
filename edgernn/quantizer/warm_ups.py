"""Find the histories of an input that no output depends on until they have filled.

A convolution with no padding has such a one. It may keep the input's offset, although the zeros
that it starts from then stand for other values.
"""

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.floating import FloatEngine
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import Delay, Stage

SEQUENCES = 4


class _Disturbed(FloatEngine):
    """Starts one state from noise."""

    def __init__(self, stage: Stage[FloatNode], state: str) -> None:
        super().__init__(stage)
        self._state = state

    def reset(self, sequences: int) -> None:
        super().reset(sequences)
        if self._state in self.states:
            shape = self.states[self._state].shape
            self.states[self._state] = np.random.default_rng(0).normal(size=shape)


def warm_ups(graph: FloatGraph, inputs: Arrays) -> frozenset[str]:
    offset_ports = {port.name for port in graph.inputs if not port.padded}
    copies = {f.name for stage in graph.stages for f in stage.feeds if f.buffer in offset_ports}
    histories = []
    for node in graph.nodes:
        if isinstance(node, Delay) and any(span.value in copies for span in node.inputs[0]):
            copies.add(node.name)
            histories.append(node.name)

    def outputs(state: str) -> np.ndarray:
        engines = [_Disturbed(stage, state) for stage in graph.stages]
        found = run_chain(graph, engines, thinned(inputs, SEQUENCES))
        return np.concatenate(list(found.values()), axis=None)

    undisturbed = outputs("") if histories else np.zeros(0)
    return frozenset(name for name in histories if np.array_equal(outputs(name), undisturbed))
