"""A softmax or an argmax that ends an output, which decoding computes in place of the device."""

from dataclasses import replace

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.in_frame import ArgMax, Softmax
from edgernn.importers.tensors.moves import FromRows, Last, Pick, Repeat, Reverse


def move_endings_last(graph: TensorGraph) -> None:
    """output = Last(Softmax(x))  ->  output = Softmax(Last(x)), and likewise for other moves."""
    for name, ids in graph.outputs.items():
        if found := _ending_of(graph, ids[None]):
            ending, scores = found
            graph.outputs[name] = graph.add(replace(ending, operands=(scores,)), like=ending)[0]


def _ending_of(graph: TensorGraph, rows: np.ndarray) -> tuple[Softmax | ArgMax, np.ndarray] | None:
    """The operation that made each row from one band, and those bands, moved as the rows were."""
    maker = graph.maker(rows)
    if isinstance(maker, Softmax | ArgMax):
        source = graph.source_of(rows)
        is_by_band = source is not None and len(source.operands[0]) == len(rows)
        return (maker, source.operands[0]) if source and is_by_band else None
    if not isinstance(maker, Last | Pick | Repeat | Reverse | FromRows):
        return None
    before = maker.operands[0][..., places_in(maker, rows)]
    found = _ending_of(graph, before.reshape(-1, rows.shape[1]))
    if not found:
        return None
    ending, scores = found
    operand = scores.reshape(*maker.operands[0].shape[:-1], -1)
    return ending, graph.add(replace(maker, operands=(operand,)), like=maker).reshape(len(rows), -1)
